//! What the registers hold at the start of a block.
//!
//! A block takes over the state of its most frequent predecessor. Where paths join, a value stays in its register
//! if reloading it on the edges that lack it costs less than reloading it when it is next used.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::Result;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::sink::Eviction;
use super::{Lane, Outlook, Thorough};
use crate::spill::{Site, Store};
use crate::state::set_if;
use crate::values::{NO_REGISTER, Value, start_of};
use crate::walk::{Target, Walk};

/// An edit on an edge that leaves a branch costs this many, since it may need a jump as well.
const BRANCH_EDGE: f32 = 2.0;
/// What an edit costs for its size alone, as a share of running it each time that its block is entered.
const BULK: f32 = 0.01;
/// The chance that a value in a register that calls overwrite is used first, where no likely path does so.
const UNLIKELY_USE: f32 = 0.125;
/// An edge with less than this share of a block's entries has no say in where its values are.
const MIN_SAY: f32 = 0.1;

/// The forward edges into the current block.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub edges: &'a [Predecessor],
    /// The one that edits are dearest on.
    pub main: Predecessor,
    /// The sum of their [weights](Walk::weight).
    pub weight: f32,
}

impl<'a> Walk<'a, Thorough<'_>> {
    /// The outlook of `value` at the start of the block.
    #[inline]
    pub(super) fn outlook_at_start(&self, value: &Value) -> Outlook {
        let block = &self.strategy.block;
        let unused = self.outlook_at_end(value).before(block);
        if value.next_use >= block.end {
            return unused;
        }
        let crosses_call = block.first_call < value.end.min(block.end) && value.end < block.end;
        Outlook::of_use(value.next_use - block.start, value.next_use <= block.first_call, crosses_call)
            .then(unused)
    }

    /// What one edit on `edge` costs.
    #[inline]
    pub(super) fn weight(&self, edge: Predecessor) -> f32 {
        self.cfg.edge_frequency(edge) * if self.cfg.edges(edge.block).len() > 1 { BRANCH_EDGE } else { 1.0 }
    }

    /// What one more edit on an edge to this block costs for its size alone.
    #[inline]
    pub(super) fn bulk(&self) -> f32 {
        BULK * self.strategy.frequency
    }

    pub(super) fn join(&mut self, predecessors: &'a [Predecessor], params: &[VReg]) -> Result<()> {
        let headed = self.cfg.loop_headed_by(self.block);
        let edges = &predecessors[..predecessors.partition_point(|edge| edge.block < self.block)];
        let mut entries = Entries { edges, main: edges[0], weight: 0.0 };
        let mut most = 0.0;
        for &edge in edges {
            let weight = self.weight(edge);
            entries.weight += weight;
            if weight >= most {
                (entries.main, most) = (edge, weight);
            }
        }
        self.take_over(entries.main.block);
        if edges.len() > 1 {
            self.reconcile(entries);
        }
        if !params.is_empty() {
            self.place_params(params, entries, headed.is_some());
        }
        if let Some(id) = headed {
            self.choose_residents(id, params);
        }
        for &param in params {
            let birthplace = self.register_of(param).unwrap_or(NO_REGISTER);
            self.values[param].birthplace = birthplace;
        }
        if self.strategy.is_rehearsing {
            return Ok(());
        }
        self.save_state();
        let target = self.target(self.block, self.block.index());
        edges.iter().try_for_each(|&edge| self.cross(edge, self.block, target))
    }

    /// Makes the edits of `edge`, which leads to `block`, and notes the dirty registers that it gives up.
    pub(super) fn cross(&mut self, edge: Predecessor, block: MachineBlock, target: Target) -> Result<()> {
        let crossing = self.resolve(edge, target, RegSet::EMPTY)?;
        let from = &self.states[edge.block.index()];
        let (is_back_edge, start) = (block <= edge.block, start_of(self.function, block));
        for register in (from.occupied & from.dirty & (crossing.stored | RegSet(!crossing.carried.0))).iter()
        {
            let vreg = from.holder(register);
            let value = &self.values[vreg];
            let is_live = if is_back_edge { value.def < start } else { self.is_live(value) };
            if is_live || crossing.stored.contains(register) {
                let store = Store { vreg, block: edge.block, site: Site::Edge(edge.edge), from: register };
                let cost = self.weight(edge);
                self.strategy.notes.evictions.push(Eviction { store, cost });
            }
        }
        Ok(())
    }

    /// Whether a value is worth having in `register` if `lacking` of the `entries` would have to load it.
    #[inline]
    pub(super) fn is_worth_loading(
        &self,
        outlook: Outlook,
        register: PReg,
        lacking: f32,
        entries: Entries,
    ) -> bool {
        let will_last = outlook.is_used_before_call() | self.environment.callee_saved.contains(register);
        lacking < entries.weight * outlook.urgency() * if will_last { 1.0 } else { UNLIKELY_USE }
    }

    /// Drops the values that too many of the other edges lack.
    fn reconcile(&mut self, entries: Entries) {
        let mut lacking = [0.0; PReg::LIMIT];
        let mut disputed = RegSet::EMPTY;
        let mut better_homes = SmallVec::<[(PReg, PReg); 8]>::new();
        for &edge in entries.edges.iter().filter(|edge| edge.block != entries.main.block) {
            let state = &self.states[edge.block.index()];
            self.now.is_framed |= state.is_framed;
            let same = self.now.agreement(state, self.now.occupied);
            self.now.dirty |= same & state.dirty;
            for register in (self.now.occupied - same).iter() {
                match state.find(self.now.holder(register), NO_REGISTER) {
                    Some(other) => {
                        self.now.dirty |= set_if(state.dirty.contains(other), register);
                        if self.is_better_home(other, register, self.weight(edge) / entries.weight) {
                            better_homes.push((register, other));
                        }
                    }
                    None => {
                        lacking[register.index()] += self.weight(edge) + self.bulk();
                        disputed.insert(register);
                    }
                }
            }
        }
        for register in disputed.iter() {
            if !self.is_worth_keeping(register, lacking[register.index()], entries) {
                if self.strategy.is_rehearsing {
                    self.note_loss(register);
                }
                self.now.occupied.remove(register);
            }
        }
        let mut unmoved = self.now.occupied;
        for (from, to) in better_homes {
            if unmoved.contains(from) && !self.now.occupied.contains(to) {
                unmoved.remove(from);
                self.now.occupied.remove(from);
                self.occupy(to, self.now.holder(from), self.now.dirty.contains(from));
            }
        }
    }

    fn is_worth_keeping(&self, register: PReg, lacking: f32, entries: Entries) -> bool {
        let value = &self.values[self.now.holder(register)];
        // A value without a lane of its own may be dead, and then the other edges have nothing to load.
        if value.lane == Lane::OVERFLOW && value.next_use >= self.strategy.block.end {
            return false;
        }
        // Dropping a dirty one would add a store on the main edge.
        let lacking = if self.now.dirty.contains(register) { lacking / 2.0 } else { lacking };
        lacking < entries.weight * self.duty(value)
            || self.is_worth_loading(self.outlook_at_start(value), register, lacking, entries)
    }

    /// Whether the value in `register` is bound for `other`, where this `share` of the edges has it already.
    fn is_better_home(&self, other: PReg, register: PReg, share: f32) -> bool {
        let (value, callee_saved) = (&self.values[self.now.holder(register)], self.environment.callee_saved);
        if value.is_resident {
            return value.hint == other;
        }
        let is_safer = callee_saved.contains(other) && !callee_saved.contains(register);
        is_safer && share > MIN_SAY && self.outlook_at_start(value).crosses_call()
    }
}
