//! Moves the instructions that compute the same in every turn to before their loop.

use tinsel_mir::machine::MachineBlock;
use tinsel_mir::{Cursor, List, Op, OpTraits, Value};

use super::Site;

/// An instruction moves only if it runs this many times as often as the loop is entered.
const MIN_GAIN: f32 = 2.0;
/// The most values moved out of one loop, each of which takes a register throughout it.
const MAX_HOISTED: usize = 24;
/// The largest loop that loads are moved out of, in blocks and in stores.
const MAX_BLOCKS: usize = 64;
const MAX_STORES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Hoister {
    stores: Vec<Value>,
    /// The blocks that leave the loop, or start a next turn of it or of a loop inside.
    ends: Vec<MachineBlock>,
    /// Whether `stores` is all that the loop does to memory, once a load has asked.
    writes_are_known: Option<bool>,
}

impl Hoister {
    pub(super) fn run(&mut self, site: &mut Site) {
        self.writes_are_known = None;
        for position in site.own_blocks() {
            if site.cfg.frequency(position) < MIN_GAIN * site.entry_frequency {
                continue;
            }
            let block = site.cfg.block(position);
            let insts = site.function.blocks[block].insts;
            let mut kept = insts.start();
            for at in insts.range() {
                let inst = site.function.order.items[at];
                if site.preheader.len() < MAX_HOISTED && self.can_hoist(site, position, inst) {
                    site.place(inst);
                } else {
                    site.function.order.items[kept] = inst;
                    kept += 1;
                }
            }
            site.function.blocks[block].insts =
                List::new(insts.start() as u32, (kept - insts.start()) as u32);
        }
    }

    #[inline]
    fn can_hoist(&mut self, site: &Site, position: MachineBlock, inst: Value) -> bool {
        let node = &site.function[inst];
        if node.op.has(OpTraits::PAIR)
            || node.has_effects()
            || !site.function.operands(inst).iter().all(|&operand| site.is_invariant(operand))
        {
            return false;
        }
        match node.op {
            // A branch or a select repeats its comparison anyway.
            Op::ICmp | Op::FCmp => node.ty.is_vector(),
            Op::Load => self.always_reads_the_same(site, position, inst),
            op => !op.has(OpTraits::READS | OpTraits::TRAPS),
        }
    }

    /// Whether `load` runs in every turn, and so may run before the first, and nothing changes what it reads.
    fn always_reads_the_same(&mut self, site: &Site, position: MachineBlock, load: Value) -> bool {
        if self.writes_are_known.is_none() {
            self.writes_are_known = Some(self.survey(site));
        }
        self.writes_are_known == Some(true)
            && self.ends.iter().all(|&end| site.dominators.dominates(position, end))
            && !self.stores.iter().any(|&store| site.function.may_alias(store, load))
    }

    /// Lists the loop's stores and ends. Says whether it is small and writes in no other way.
    fn survey(&mut self, site: &Site) -> bool {
        self.stores.clear();
        self.ends.clear();
        let positions = (site.data.header.as_u32()..site.data.end.as_u32()).map(MachineBlock::from_u32);
        positions.len() <= MAX_BLOCKS
            && positions.into_iter().all(|position| {
                let ends_turn = |&next: &MachineBlock| next <= position || !site.data.contains(next);
                self.ends.extend(site.cfg.successors(position).iter().any(ends_turn).then_some(position));
                let insts = site.function.insts(site.cfg.block(position)).iter().copied();
                self.stores.extend(insts.filter(|&inst| site.function[inst].op.has(OpTraits::WRITES)));
                self.stores.len() <= MAX_STORES
            })
            && self.stores.iter().all(|&store| site.function[store].op == Op::Store)
    }
}
