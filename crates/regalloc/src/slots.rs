//! Gives stack slots to the families of values that need one. Families that are never live at once share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineFunction, VReg};
use tinsel_mir::{Align, StackSlot, StackSlotData};
use tinsel_regbank::{ClassId, RegisterFile};

use crate::Allocation;
use crate::scan::Facts;
use crate::shuffle::SCRATCH_SLOTS;
use crate::values::{Kind, NEVER, Point, Value};

/// Wider values are not aligned to their size, which would take a realigned frame.
const MAX_ALIGN: u64 = 16;

#[derive(Clone, Copy, Debug)]
struct Life {
    family: VReg,
    start: Point,
    end: Point,
}

#[derive(Debug, Default)]
pub(crate) struct SlotPacker {
    lives: Vec<Life>,
    /// For each size's logarithm, its slots and when each comes free.
    taken: [BinaryHeap<Reverse<(Point, StackSlot)>>; 9],
}

fn slot_data(file: &RegisterFile, class: ClassId) -> StackSlotData {
    let bytes = u64::from(file.class(class).bytes).next_power_of_two();
    StackSlotData { bytes, align: Align::covering(bytes.min(MAX_ALIGN)) }
}

impl SlotPacker {
    /// Adds the slots to `function`, and puts them in `allocation` in place of the families that it names.
    pub(crate) fn run(
        &mut self,
        function: &mut MachineFunction,
        cfg: &Cfg,
        facts: &Facts,
        values: &[Value],
        file: &RegisterFile,
        allocation: &mut Allocation,
    ) {
        self.find_lives(cfg, facts, values);
        let slots = &mut allocation.slots;
        slots.clear();
        slots.resize(values.len() + file.classes.len() * SCRATCH_SLOTS, PackedOption::default());
        self.taken.iter_mut().for_each(BinaryHeap::clear);
        for life in &self.lives {
            let data = slot_data(file, values[life.family.index()].class);
            let taken = &mut self.taken[data.bytes.ilog2() as usize];
            let has_ended = taken.peek().is_some_and(|Reverse((end, _))| *end < life.start);
            let reused = if has_ended && !function.returns_twice { taken.pop() } else { None };
            let slot = reused.map_or_else(|| function.slots.push(data), |Reverse((_, slot))| slot);
            taken.push(Reverse((life.end, slot)));
            slots[life.family.index()] = slot.into();
        }
        if !self.lives.is_empty() {
            for (vreg, value) in values.iter().enumerate() {
                slots[vreg] = slots[value.family.index()];
            }
        }

        let mut rename = |name: &mut StackSlot| {
            let slot = &mut slots[name.index()];
            if slot.is_none() {
                let scratch_class = name.index().checked_sub(values.len()).map(|nth| nth / SCRATCH_SLOTS);
                let class =
                    scratch_class.map_or_else(|| values[name.index()].class, |class| ClassId(class as u8));
                *slot = function.slots.push(slot_data(file, class)).into();
            }
            *name = slot.unwrap();
        };
        allocation.edits.iter_mut().for_each(|placed| placed.edit.for_each_slot(&mut rename));
        allocation.edge_edits.items.iter_mut().for_each(|edit| edit.for_each_slot(&mut rename));
    }

    /// Finds the span of each family whose slot is used, in order of their starts.
    fn find_lives(&mut self, cfg: &Cfg, facts: &Facts, values: &[Value]) {
        self.lives.clear();
        for value in values.iter().filter(|value| value.is_read) {
            let (mut start, mut end) = (value.def, value.end.max(value.def));
            if value.kind == Kind::Undefined {
                (start, end) = (0, NEVER);
            } else if value.def == facts.blocks[value.block.index()].start {
                // A parameter's slot is written on the edges to its block.
                let edges = cfg.predecessors(value.block);
                for edge in [edges.first(), edges.last()].into_iter().flatten() {
                    let point = facts.blocks[edge.block.index()].end;
                    (start, end) = (start.min(point), end.max(point));
                }
            }
            self.lives.push(Life { family: value.family, start, end });
        }
        self.lives.sort_unstable_by_key(|life| life.family);
        self.lives.dedup_by(|life, kept| {
            let is_kin = life.family == kept.family;
            if is_kin {
                (kept.start, kept.end) = (kept.start.min(life.start), kept.end.max(life.end));
            }
            is_kin
        });
        self.lives.sort_unstable_by_key(|life| (life.start, life.family));
    }
}
