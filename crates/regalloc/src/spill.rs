//! Where values are stored to their slots.
//!
//! A value never changes, so one store anywhere above its reloads will do. The walk notes each place where it
//! gave up a dirty register. The store happens at all of those, or at the start of one block that dominates them,
//! or right after the definition: whichever runs least often.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::{Cfg, Dominators};
use tinsel_mir::machine::{MachineBlock, MachineFunction, VReg};
use tinsel_regbank::PReg;

use crate::scan::Facts;
use crate::shuffle::family_slot;
use crate::values::Values;
use crate::walk::{Record, States};
use crate::{Allocation, BlockEdit, Edit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Site {
    /// Before this entry of `Allocation::edits`, and before this instruction.
    Inst { edit: u32, before: u32 },
    /// Before the other edits of this edge.
    Edge(u32),
}

/// A place where a value is in a register and could be stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Store {
    pub vreg: VReg,
    pub block: MachineBlock,
    pub site: Site,
    pub from: PReg,
    /// How often it would run.
    pub cost: f32,
}

pub(crate) struct Context<'a> {
    pub function: &'a MachineFunction,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub facts: &'a Facts,
    pub values: &'a Values<'a>,
}

#[derive(Debug, Default)]
pub(crate) struct Spiller {
    chosen: Vec<Store>,
    edits: Vec<BlockEdit>,
}

impl Spiller {
    /// Adds the stores to `allocation`.
    pub(crate) fn run(&mut self, context: &Context, record: &mut Record, allocation: &mut Allocation) {
        self.chosen.clear();
        record.stores.retain(|store| context.values[store.vreg].is_read);
        record.stores.sort_unstable_by_key(|store| store.vreg);
        for stores in record.stores.chunk_by(|a, b| a.vreg == b.vreg) {
            match context.single_store(stores, &record.states, allocation) {
                Some(store) => self.chosen.push(store),
                None => self.chosen.extend_from_slice(stores),
            }
        }
        self.chosen
            .sort_unstable_by_key(|store| (matches!(store.site, Site::Edge(_)), store.block, store.site));
        let in_blocks = self.chosen.partition_point(|store| !matches!(store.site, Site::Edge(_)));
        let (in_blocks, on_edges) = self.chosen.split_at(in_blocks);
        for stores in on_edges.chunk_by(|a, b| a.site == b.site) {
            let Site::Edge(edge) = stores[0].site else { continue };
            let pool = &mut allocation.edge_edits;
            let start = pool.items.len();
            pool.items.extend(stores.iter().map(|store| context.edit(store)));
            pool.items.extend_from_within(allocation.edges[edge as usize].range());
            allocation.edges[edge as usize] = pool.since(start);
        }

        self.edits.clear();
        let (mut copied, mut next_block) = (0, 0);
        for (count, store) in in_blocks.iter().enumerate() {
            let Site::Inst { edit, before } = store.site else { continue };
            allocation.block_starts[next_block..=store.block.index()]
                .iter_mut()
                .for_each(|it| *it += count as u32);
            next_block = store.block.index() + 1;
            self.edits.extend_from_slice(&allocation.edits[copied..edit as usize]);
            self.edits.push(BlockEdit { before, edit: context.edit(store) });
            copied = edit as usize;
        }
        allocation.block_starts[next_block..].iter_mut().for_each(|it| *it += in_blocks.len() as u32);
        self.edits.extend_from_slice(&allocation.edits[copied..]);
        std::mem::swap(&mut self.edits, &mut allocation.edits);
    }
}

impl Context<'_> {
    fn edit(&self, store: &Store) -> Edit {
        let value = &self.values[store.vreg];
        Edit::Spill { class: value.class, from: store.from, slot: family_slot(value.family) }
    }

    /// One store that is better than the `stores` of a value, if there is one.
    fn single_store(&self, stores: &[Store], states: &States, allocation: &Allocation) -> Option<Store> {
        /// How far to climb the dominator tree.
        const REACH: usize = 12;
        /// What each further instruction adds to the cost, as a share of a store at the definition.
        const SIZE: f32 = 0.02;

        let vreg = stores[0].vreg;
        let value = &self.values[vreg];
        let at_def = self.cfg.frequency(value.block);
        let scattered = stores.iter().map(|store| store.cost + SIZE * at_def).sum::<f32>() - SIZE * at_def;
        let mut best = (scattered.min(at_def) * 0.99, None);
        let mut block = stores.iter().map(|store| store.block).reduce(|a, b| self.dominators.common(a, b))?;
        for _ in 0..REACH {
            if block <= value.block {
                break;
            }
            if self.cfg.frequency(block) < best.0
                && let [only] = self.cfg.predecessors(block)
                && self.function.blocks[block].params.is_empty()
                && let Some(from) = states.get(only.block.index()).find(vreg, value.birthplace)
            {
                best = (self.cfg.frequency(block) * 0.99, Some((block, from)));
            }
            // Nothing in a loop is rarer than its entry for long, unless the value is defined there.
            let around = self.cfg.innermost_loop(block).map(|id| self.cfg.loops()[id].header);
            block =
                self.dominators.immediate(around.filter(|&header| header > value.block).unwrap_or(block))?;
        }
        let (block, from, offset) = match best.1 {
            Some((block, from)) => (block, from, 0),
            None if scattered < at_def * 0.99 => return None,
            None => (value.block, value.birthplace, value.def - self.facts.blocks[value.block.index()].start),
        };
        let before = self.function.blocks[block].insts.start() as u32 + offset;
        let earlier = allocation.block_edits(block).partition_point(|edit| edit.before < before) as u32;
        let site = Site::Inst { edit: allocation.block_starts[block.index()] + earlier, before };
        Some(Store { vreg, block, site, from, cost: best.0 })
    }
}
