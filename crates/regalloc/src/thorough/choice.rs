//! Which free register a value should take, and which value should give one up.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::scan::Demand;
use super::sink::Eviction;
use super::{Outlook, Thorough, discount};
use crate::spill::{Site, Store};
use crate::state::{best_of, prefer, set_of, shun};
use crate::values::{Kind, Point, Value};
use crate::walk::{Strategy, Walk};

/// A value that is less urgent than this is not worth a move.
const WORTH_MOVING: f32 = 0.1;

impl Walk<'_, Thorough<'_>> {
    /// The outlook of `value` at the end of the block.
    #[inline]
    pub(super) fn outlook_at_end(&self, value: &Value) -> Outlook {
        let outlook = self.strategy.outlooks[value.lane.index()];
        if value.end >= self.strategy.block.end { outlook } else { Outlook::DEAD }
    }

    /// What the back edges add to the urgency of `value` at the end of the block.
    #[inline]
    pub(super) fn duty(&self, value: &Value) -> f32 {
        if self.values[value.web].is_resident & !self.strategy.is_rehearsing { 0.5 } else { 0.0 }
    }

    /// The registers that the instructions of the innermost loop name, other than calls.
    #[inline]
    pub(super) fn contested(&self) -> RegSet {
        self.around.map_or(RegSet::EMPTY, |id| self.strategy.facts.loops[id.index()].demanded)
    }

    /// Whether the frame is set up here, or so few paths from here do without it that it may as well be.
    #[inline]
    fn has_frame(&self) -> bool {
        const LIKELY: f32 = 0.7;
        self.now.is_framed | (self.strategy.block.call_chance > LIKELY)
    }

    /// Moves the values that calls are about to displace to safety before paths part, rather than on each of them.
    pub(super) fn promote(&mut self) {
        let callee_saved = self.environment.callee_saved;
        let mut free = (callee_saved & self.environment.allocatable) - self.now.occupied - self.unworthy();
        if free.is_empty() || !self.has_frame() || self.strategy.block.last_call >= self.at {
            return;
        }
        for from in (self.now.occupied - callee_saved).iter() {
            let value = &self.values[self.now.holder(from)];
            let (outlook, refuges) = (self.outlook_at_end(value), free & self.registers_of(value.class));
            let is_due = outlook.crosses_call() && outlook.urgency() >= WORTH_MOVING && !value.is_resident;
            if is_due && self.now.dirty.contains(from) && !refuges.is_empty() {
                let to = best_of(prefer(shun(refuges, self.reserved), set_of(self.values[value.web].hint)));
                free.remove(to);
                self.relocate(from, to);
                self.now.is_framed = true;
            }
        }
        if !self.shuffle.is_empty() {
            self.finish_shuffle(RegSet::EMPTY);
        }
    }

    #[inline]
    fn next_demand(&self) -> &Demand {
        &self.strategy.facts.demands[self.strategy.next_demand]
    }

    /// The callee-saved registers that are not worth saving for the sake of this block.
    #[inline]
    fn unworthy(&self) -> RegSet {
        /// Saving one pays if the code that needs it runs this often, against the frame.
        const WORTH_SAVING: f32 = 0.3;
        let is_rare = self.strategy.frequency < WORTH_SAVING * self.strategy.facts.call_frequency.min(1.0);
        if is_rare { self.environment.callee_saved - self.written } else { RegSet::EMPTY }
    }

    /// The members of `free` that `value` is least likely to be driven out of.
    fn lasting(&self, value: &Value, mut free: RegSet) -> RegSet {
        const LOOKAHEAD: usize = 3;
        let block = &self.strategy.block;
        let outlook = self.outlook_at_end(value);
        let calls_ahead = block.last_call > self.at;

        let crosses_call = outlook.crosses_call() & self.has_frame() | outlook.is_live() & calls_ahead;
        let end = if outlook.is_live() { block.end } else { value.end.min(block.end) };
        let mut demanded = RegSet::EMPTY;
        for demand in self.strategy.facts.demands[..=self.strategy.next_demand].iter().rev().take(LOOKAHEAD) {
            if demand.at >= end {
                break;
            }
            demanded |= demand.written | (demand.read - set_of(value.hint));
        }
        if value.kind != Kind::Defined {
            free = shun(free, self.costly());
        } else if crosses_call {
            free = prefer(free, self.environment.callee_saved);
        }
        if outlook.is_live() {
            free = shun(free, self.contested() - set_of(value.hint));
        }
        shun(free, demanded)
    }
}

impl Strategy for Walk<'_, Thorough<'_>> {
    const IS_THOROUGH: bool = true;

    #[inline]
    fn outlives(&self, value: &Value, next_use: Point) -> bool {
        (next_use < self.strategy.block.end) | self.outlook_at_end(value).is_live()
    }

    #[inline]
    fn choose(&self, vreg: VReg, free: RegSet, near: RegSet) -> PReg {
        let value = &self.values[vreg];
        let root = &self.values[value.web];
        let hinted = set_of(root.hint) & free;
        let is_brief = value.end < self.strategy.block.end.min(self.next_demand().at);
        let good =
            if is_brief | (root.is_resident & !hinted.is_empty()) { free } else { self.lasting(value, free) };
        if !(hinted & good).is_empty() {
            return root.hint;
        }
        best_of(prefer(shun(shun(good, self.costly()), self.reserved), near))
    }

    #[inline]
    fn urgency(&self, value: &Value) -> f32 {
        let end = self.strategy.block.end;
        let beyond =
            if value.next_use < end { 1.0 } else { self.outlook_at_end(value).urgency() + self.duty(value) };
        beyond * discount(value.next_use.min(end).saturating_sub(self.at))
    }

    #[inline]
    fn eviction_cost(&self, register: PReg) -> f32 {
        let value = &self.values[self.now.holder(register)];
        let urgency = self.urgency(value);
        if value.kind == Kind::Constant {
            0.5 * urgency
        } else if self.now.dirty.contains(register) {
            // The store can go back to the definition, if that is rarer.
            let store =
                self.cfg.frequency(value.block).min(self.strategy.frequency) / self.strategy.frequency;
            urgency + store * (0.15 + urgency)
        } else {
            urgency
        }
    }

    #[inline]
    fn note_eviction(&mut self, register: PReg) {
        if self.strategy.is_rehearsing {
            self.note_loss(register);
        } else if self.now.dirty.contains(register) {
            let site = Site::Inst { edit: self.allocation.edits.len() as u32, before: self.inst_index() };
            let store = Store { vreg: self.now.holder(register), block: self.block, site, from: register };
            self.strategy.notes.evictions.push(Eviction { store, cost: self.strategy.frequency });
        }
    }

    #[inline]
    fn note_def(&mut self, def: VReg, uses: std::ops::Range<usize>) {
        if self.values[def].web != def && !self.strategy.is_rehearsing && !self.function.returns_twice {
            self.inherit_family(def, uses);
        }
    }

    #[inline]
    fn is_awaited(&self, def: VReg) -> bool {
        let value = &self.values[def];
        value.web == def
            && value.end >= self.next_demand().at
            && self.next_demand().read.contains(value.hint)
            && value.end < self.strategy.block.end
    }

    fn is_doomed(&self, register: PReg) -> Option<RegSet> {
        let (demand, value) = (self.next_demand(), &self.values[self.now.holder(register)]);
        let is_in_the_way = demand.at < self.strategy.block.end && demand.written.contains(register);
        let survives = if value.end < self.strategy.block.end {
            value.end > demand.at
        } else {
            self.outlook_at_end(value).is_live()
        };
        let barred = demand.read | demand.written;
        let has_refuge =
            !(self.registers_of(value.class) - self.now.occupied - barred - self.unworthy()).is_empty();
        (is_in_the_way
            && survives
            && (value.next_use > demand.at || has_refuge && value.kind == Kind::Defined))
            .then_some(barred)
    }

    /// That is a save and a restore, or setting up the frame on a path that may do without one.
    #[inline]
    fn costly(&self) -> RegSet {
        let at_hand = if self.has_frame() { self.written } else { RegSet::EMPTY };
        self.environment.callee_saved - at_hand
    }

    /// The dearest values go first, and may drive out much cheaper ones.
    fn rescue(&mut self, displaced: RegSet, barred: RegSet) {
        let mut queue = SmallVec::<[(PReg, f32); 16]>::new();
        for register in displaced.iter() {
            let value = &self.values[self.now.holder(register)];
            if value.kind == Kind::Defined && !(self.registers_of(value.class) - barred).is_empty() {
                queue.push((register, self.eviction_cost(register)));
            } else {
                self.evict(register);
            }
        }
        queue.sort_unstable_by_key(|entry| !entry.1.to_bits());
        let mut barred = barred | self.unworthy();
        for (from, cost) in queue {
            let vreg = self.now.holder(from);
            let allowed = self.registers_of(self.values[vreg].class) - barred;
            let free = allowed - self.now.occupied;
            let to = if cost < WORTH_MOVING {
                None
            } else if !free.is_empty() {
                let home = set_of(self.values[self.values[vreg].web].hint);
                Some(self.choose(vreg, prefer(free, home), RegSet::EMPTY))
            } else {
                let victim = self.cheapest(allowed).filter(|victim| 2.0 * victim.1 + WORTH_MOVING < cost);
                victim.map(|(victim, _)| victim).inspect(|&victim| self.evict(victim))
            };
            match to {
                Some(to) => {
                    barred.insert(to);
                    self.relocate(from, to);
                }
                None => self.evict(from),
            }
        }
    }
}
