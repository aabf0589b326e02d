//! The edits that turn the state at the end of a block into the one at the start of its successor.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_mir::{Error, Result};
use tinsel_regbank::{PReg, RegSet};

use super::{Occupancy, State, States, Walk};
use crate::shuffle::{Origin, Place, Room, family_slot};
use crate::spill::{Site, Store};
use crate::values::{Kind, NO_REGISTER, Point};

/// An edge while its edits are gathered.
struct Crossing<'s> {
    edge: Predecessor,
    from: State<'s>,
    to: State<'s>,
    /// The registers that already hold what the target expects.
    kept: RegSet,
    /// The registers whose values the target does not expect in their slots.
    carried: RegSet,
    /// The registers whose values the target expects in their slots.
    stored: RegSet,
}

impl Walk<'_> {
    /// Resolves an edge into the current block.
    pub(super) fn resolve_forward_edge(&mut self, edge: Predecessor) -> Result<()> {
        let holders = self.holders;
        let states = std::mem::take(&mut self.record.states);
        let to = State { occupancy: self.occupancy(), holders: &holders };
        let result = self.resolve(edge, &states, to, self.block_facts.start);
        self.record.states = states;
        result
    }

    /// Resolves an edge from the current block.
    pub(super) fn resolve_back_edge(&mut self, edge: usize, header: MachineBlock) -> Result<()> {
        let Some(id) = self.cfg.loop_headed_by(header) else { return Ok(()) };
        let states = std::mem::take(&mut self.record.states);
        let edge = Predecessor { block: self.block, edge: edge as u32 };
        let result = self.resolve(
            edge,
            &states,
            states.get(self.header_state(id)),
            self.facts.loops[id.index()].start,
        );
        self.record.states = states;
        result
    }

    /// `start` is the point where the target starts.
    fn resolve(&mut self, edge: Predecessor, states: &States, to: State, start: Point) -> Result<()> {
        let from = states.get(edge.block.index());
        let mut crossing =
            Crossing { edge, from, to, kept: RegSet::EMPTY, carried: RegSet::EMPTY, stored: RegSet::EMPTY };
        let params = self.pass_arguments(&mut crossing)?;
        self.carry_values(&mut crossing, params);

        let Occupancy { dirty, .. } = from.occupancy;
        let is_back_edge = start != self.at;
        for register in (dirty - crossing.carried).iter() {
            let value = &self.values[from.holders[register.index()]];
            if if is_back_edge { value.def < start } else { self.is_live_on_entry(value) } {
                crossing.stored.insert(register);
            }
        }
        for register in (dirty & crossing.stored).iter() {
            let (vreg, site) = (from.holders[register.index()], Site::Edge(edge.edge));
            self.record.stores.push(Store {
                vreg,
                block: edge.block,
                site,
                from: register,
                cost: self.weight(edge),
            });
        }

        if !self.record.shuffle.is_empty() {
            let unsaved = if from.occupancy.is_framed { self.written } else { RegSet::EMPTY };
            let cheap = self.environment.allocatable - (self.environment.callee_saved - unsaved);
            let class_in = &|register: PReg| {
                from.occupancy
                    .occupied
                    .contains(register)
                    .then(|| self.values[from.holders[register.index()]].class)
            };
            let room = Room { classes: self.classes, cheap, kept: crossing.kept, class_in };
            let edits = self.record.shuffle.finish(&room).iter().copied();
            self.allocation.edges[edge.edge as usize] = self.allocation.edge_edits.add(edits);
        }
        Ok(())
    }

    /// Gives the registers of the parameters.
    #[inline]
    fn pass_arguments(&mut self, crossing: &mut Crossing) -> Result<RegSet> {
        let function = self.function;
        let edge = &function.edges.items[crossing.edge.edge as usize];
        let mut registers = RegSet::EMPTY;
        for (&param, &arg) in
            function.lists[function.blocks[edge.target].params].iter().zip(&function.lists[edge.args])
        {
            let target = self.values[param];
            let source = self.values[arg];
            let is_in_memory = target.birthplace == NO_REGISTER;
            if !is_in_memory {
                registers.insert(target.birthplace);
            }
            if target.end == 0 || source.kind == Kind::Undefined {
                continue;
            }
            let held =
                if source.kind == Kind::Defined { crossing.from.find(arg, source.register) } else { None };
            let is_clean = is_in_memory || !crossing.to.occupancy.dirty.contains(target.birthplace);
            if is_clean && source.family == target.family {
                self.note_read(arg, crossing.edge.block);
                crossing.stored |= held.map_or(RegSet::EMPTY, RegSet::only);
            } else if is_clean {
                if source.kind == Kind::Constant && self.registers_of(target.class).is_empty() {
                    return Err(Error::internal(
                        "a constant of a class without registers is an edge's argument",
                    ));
                }
                self.values[param].is_read = true;
                let origin = self.origin(arg, held, crossing.edge.block);
                self.record.shuffle.add(origin, Place::slot(family_slot(target.family)), target.class);
            }
            if held == Some(target.birthplace) {
                crossing.kept.insert(target.birthplace);
            } else if !is_in_memory {
                let origin = self.origin(arg, held, crossing.edge.block);
                self.record.shuffle.add(origin, Place::register(target.birthplace), target.class);
            }
        }
        Ok(registers)
    }

    /// Brings the values other than parameters to their registers.
    #[inline]
    fn carry_values(&mut self, crossing: &mut Crossing, params: RegSet) {
        let Crossing { from, to, .. } = *crossing;
        let wanted = to.occupancy.occupied - params;
        let holds = |register: PReg| from.holders[register.index()] == to.holders[register.index()];
        let shared = wanted & from.occupancy.occupied;
        let same = RegSet(
            shared.iter().fold(0, |same, register| same | u64::from(holds(register)) << register.index()),
        );
        crossing.kept |= same;
        crossing.carried |= same & to.occupancy.dirty;
        for register in (wanted - same).iter() {
            let vreg = to.holders[register.index()];
            let held = from.find(vreg, NO_REGISTER);
            if let Some(held) = held.filter(|_| to.occupancy.dirty.contains(register)) {
                crossing.carried.insert(held);
            }
            let origin = self.origin(vreg, held, crossing.edge.block);
            self.record.shuffle.add(origin, Place::register(register), self.values[vreg].class);
        }
    }

    #[inline]
    fn origin(&mut self, vreg: VReg, held: Option<PReg>, block: MachineBlock) -> Origin {
        match held {
            Some(register) => Origin::Place(Place::register(register), self.values[vreg].class),
            None => self.origin_in_memory(vreg, block),
        }
    }
}
