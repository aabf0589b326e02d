//! Which free register a value should take, and which value should give one up.

use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::Walk;
use crate::outlook::discount;
use crate::values::{Kind, NO_REGISTER, Value};

/// The members of `set` that are in `liked`, or all of them if none is.
#[inline]
pub(super) fn prefer(set: RegSet, liked: RegSet) -> RegSet {
    if (set & liked).is_empty() { set } else { set & liked }
}

/// The members of `set` that are not in `disliked`, or all of them if none is left.
#[inline]
pub(super) fn shun(set: RegSet, disliked: RegSet) -> RegSet {
    prefer(set, RegSet(!disliked.0))
}

/// The set of `register`, which may be [`NO_REGISTER`].
#[inline]
pub(super) fn set_of(register: PReg) -> RegSet {
    RegSet(u64::from(register != NO_REGISTER) << register.index())
}

/// The most preferred member of a set that has one.
#[inline]
pub(super) fn best_of(set: RegSet) -> PReg {
    PReg(set.0.trailing_zeros() as u8)
}

impl Walk<'_> {
    /// The callee-saved registers that would cost something to write here: a save and a restore, or setting up
    /// the frame on a path that may do without one.
    #[inline]
    pub(super) fn costly(&self) -> RegSet {
        let at_hand = if self.is_framed | self.block_facts.must_call { self.written } else { RegSet::EMPTY };
        self.environment.callee_saved - at_hand
    }

    /// The best of the registers in `free`, which has some, for `vreg` to live in from after the current
    /// instruction. Those in `near` would save something there.
    #[inline]
    pub(super) fn choose(&self, vreg: VReg, free: RegSet, near: RegSet) -> PReg {
        let value = &self.values[vreg];
        let root = &self.values[value.web];
        let hinted = set_of(root.hint) & free;
        let is_brief = value.end < self.block_facts.end.min(self.facts.demands[self.next_demand].at);
        let good =
            if is_brief | (root.is_pinned & !hinted.is_empty()) { free } else { self.lasting(value, free) };
        if !(hinted & good).is_empty() {
            return root.hint;
        }
        best_of(prefer(shun(shun(good, self.costly()), self.reserved), near))
    }

    /// The members of `free` that `value` is least likely to be driven out of.
    fn lasting(&self, value: &Value, mut free: RegSet) -> RegSet {
        const LOOKAHEAD: usize = 3;
        let block = &self.block_facts;
        let outlook = self.outlook_at_end(value);
        let calls_ahead = block.last_call > self.at;
        let may_use_frame = self.is_framed | block.must_call;
        let mut crosses_call = outlook.crosses_call() & may_use_frame | outlook.is_live() & calls_ahead;
        let end = if outlook.is_live() { block.end } else { value.end.min(block.end) };
        let mut demanded = RegSet::EMPTY;
        for demand in self.facts.demands[..=self.next_demand].iter().rev().take(LOOKAHEAD) {
            if demand.at >= end {
                break;
            }
            demanded |= demand.registers;
        }
        crosses_call &= value.kind == Kind::Defined;
        if crosses_call {
            free = prefer(free, self.environment.callee_saved);
        } else if value.kind != Kind::Defined {
            free = shun(free, self.costly());
        }
        if outlook.is_live() {
            free = shun(free, self.contested - set_of(value.hint));
        }
        shun(free, demanded)
    }

    /// How urgent the next use of `value` is: see [`Outlook::urgency`](crate::outlook::Outlook::urgency).
    #[inline]
    pub(super) fn urgency(&self, value: &Value) -> f32 {
        let end = self.block_facts.end;
        let beyond = if value.next_use < end { 1.0 } else { self.outlook_at_end(value).urgency() };
        beyond * discount(value.next_use.min(end).saturating_sub(self.at))
    }

    /// What it would cost to give up the value in `register`, where 1 is one reload right here.
    #[inline]
    pub(super) fn eviction_cost(&self, register: PReg) -> f32 {
        let value = &self.values[self.holder(register)];
        let urgency = self.urgency(value);
        if value.kind == Kind::Constant {
            0.5 * urgency
        } else if self.dirty.contains(register) {
            // The store can go back to the definition, if that is rarer.
            let store = self.cfg.frequency(value.block).min(self.frequency) / self.frequency;
            urgency + store * (0.1 + urgency)
        } else {
            urgency
        }
    }

    /// The cheapest to evict of the occupied `candidates`, and its cost.
    pub(super) fn cheapest(&self, candidates: RegSet) -> Option<(PReg, f32)> {
        let costs = candidates.iter().map(|register| (register, self.eviction_cost(register)));
        costs.reduce(|best, other| if other.1 < best.1 { other } else { best })
    }

    /// Finds `vreg` one of the `allowed` registers, and evicts its value if none is free.
    #[inline]
    pub(super) fn acquire(&mut self, vreg: VReg, allowed: RegSet, near: RegSet) -> Option<PReg> {
        let free = allowed - self.occupied;
        if !free.is_empty() {
            return Some(self.choose(vreg, free, near));
        }
        let (victim, _) = self.cheapest(allowed)?;
        self.evict(victim);
        Some(victim)
    }
}
