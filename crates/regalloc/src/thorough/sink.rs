//! Where values are stored to their slots.
//!
//! A value never changes, so one store anywhere above its reloads will do. The walk notes each place where it
//! gave up a dirty register. The store happens at all of those, or at the start of one block that dominates them,
//! or right after the definition: whichever runs least often.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Dominators;

use super::Thorough;
use crate::spill::Store;
use crate::values::start_of;
use crate::walk::Walk;

/// A place where a dirty register was given up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Eviction {
    pub store: Store,
    /// How often a store there would run.
    pub cost: f32,
}

#[derive(Debug, Default)]
pub(super) struct Sinker {
    dominators: Dominators,
}

impl Sinker {
    pub(super) fn run(&mut self, walk: &mut Walk<Thorough>, stores: &mut Vec<Store>) {
        let evictions = &mut walk.strategy.notes.evictions;
        evictions.retain(|eviction| walk.values[eviction.store.vreg].is_spilled);
        if evictions.is_empty() {
            return;
        }
        evictions.sort_unstable_by_key(|eviction| eviction.store.vreg);
        self.dominators.compute(walk.cfg);
        for evictions in walk.strategy.notes.evictions.chunk_by(|a, b| a.store.vreg == b.store.vreg) {
            match self.single_store(walk, evictions) {
                Some(store) => stores.push(store),
                None => stores.extend(evictions.iter().map(|eviction| eviction.store)),
            }
        }
    }

    /// One store that is better than one at each of a value's `evictions`, if there is one.
    fn single_store(&self, walk: &Walk<Thorough>, evictions: &[Eviction]) -> Option<Store> {
        /// How far to climb the dominator tree.
        const REACH: usize = 12;
        /// What each further instruction adds to the cost, as a share of a store at the definition.
        const SIZE: f32 = 0.02;
        /// A later place must be at most this frequent to be better.
        const MARGIN: f32 = 0.99;

        let (cfg, vreg) = (walk.cfg, evictions[0].store.vreg);
        let value = &walk.values[vreg];
        let at_def = cfg.frequency(value.block);
        let scattered = evictions.iter().map(|it| it.cost + SIZE * at_def).sum::<f32>() - SIZE * at_def;
        let mut least = scattered.min(at_def) * MARGIN;
        let mut best = (scattered >= at_def * MARGIN).then_some((value.block, value.def, value.birthplace));
        let mut block =
            evictions.iter().map(|it| it.store.block).reduce(|a, b| self.dominators.common(a, b))?;
        for _ in 0..REACH {
            if block <= value.block {
                break;
            }
            if cfg.frequency(block) < least
                && let [only] = cfg.predecessors(block)
                && walk.params(block).is_empty()
                && let Some(from) = walk.states[only.block.index()].find(vreg, value.birthplace)
            {
                (least, best) =
                    (cfg.frequency(block) * MARGIN, Some((block, start_of(walk.function, block), from)));
            }
            // Little in a loop is rarer than its entry.
            let around = cfg.innermost_loop(block).map(|id| cfg.loops()[id].header);
            block =
                self.dominators.immediate(around.filter(|&header| header > value.block).unwrap_or(block))?;
        }
        best.map(|(block, point, from)| Store::after(point, block, vreg, from, walk.allocation))
    }
}
