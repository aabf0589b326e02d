//! Which values stay in registers around a loop.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Loop;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::Walk;
use super::choice::{best_of, prefer, set_of, shun};
use crate::outlook::Lane;
use crate::values::{Kind, NO_REGISTER};

/// A value that would like a register at the start of a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Applicant {
    pub vreg: VReg,
    pub worth: f32,
    pub is_dirty: bool,
    /// Where it arrives, if anywhere.
    pub register: PReg,
    /// The registers that it has been admitted to.
    allowed: RegSet,
}

impl Applicant {
    pub(super) fn new(vreg: VReg, worth: f32, is_dirty: bool, register: PReg) -> Applicant {
        Applicant { vreg, worth, is_dirty, register, allowed: RegSet::EMPTY }
    }
}

impl Walk<'_> {
    /// The index of the state at the start of a loop.
    #[inline]
    pub(super) fn header_state(&self, id: Loop) -> usize {
        self.facts.blocks.len() + id.index()
    }

    /// Changes the state that arrives at the header of a loop into the one that its back edges restore.
    pub(super) fn choose_residents(&mut self, id: Loop, params: &[VReg]) {
        let mut applicants = std::mem::take(&mut self.record.applicants);
        applicants.clear();
        self.gather_applicants(id, params, &mut applicants);
        applicants.sort_unstable_by(|a, b| b.worth.total_cmp(&a.worth));
        self.admit(id, &mut applicants);

        // Those that may stay where they are go first.
        self.occupied = RegSet::EMPTY;
        for applicant in &mut applicants {
            if let Some(register) =
                (shun(applicant.allowed, self.contested) & set_of(applicant.register)).first()
            {
                self.settle(applicant, register);
            }
        }
        for applicant in &mut applicants {
            let free = applicant.allowed - self.occupied;
            if !free.is_empty() {
                let hint = set_of(self.values[applicant.vreg].hint);
                let quiet = shun(shun(free, self.contested - hint), self.costly());
                self.settle(applicant, best_of(prefer(quiet, hint | set_of(applicant.register))));
            }
        }
        self.record.applicants = applicants;
        self.is_framed |= !(self.occupied & self.environment.callee_saved).is_empty();
        self.reserved = self.occupied;
        self.save_state(self.header_state(id));
    }

    fn settle(&mut self, applicant: &mut Applicant, register: PReg) {
        applicant.allowed = RegSet::EMPTY;
        self.occupy(register, applicant.vreg, applicant.is_dirty);
        let value = &mut self.values[applicant.vreg];
        (value.web, value.hint, value.is_pinned) = (applicant.vreg, register, true);
    }

    fn gather_applicants(&self, id: Loop, params: &[VReg], applicants: &mut Vec<Applicant>) {
        let end = self.facts.loops[id.index()].end;
        for &param in params {
            let value = &self.values[param];
            if value.end != 0 {
                let register = self.register_of(param).unwrap_or(NO_REGISTER);
                applicants.push(Applicant::new(
                    param,
                    2.0 * self.outlook_at_start(value).urgency(),
                    true,
                    register,
                ));
            }
        }
        for register in self.occupied.iter() {
            let vreg = self.holder(register);
            let value = &self.values[vreg];
            let may_be_dead = value.lane == Lane::OVERFLOW && !self.cfg.is_reducible();
            if value.def != self.at && value.lane != Lane::DEAD && !may_be_dead {
                let worth = self.outlook_at_start(value).urgency();
                let worth = if value.kind == Kind::Constant { 0.5 * worth } else { worth };
                applicants.push(Applicant::new(vreg, worth, self.dirty.contains(register), register));
            }
        }
        let entering = self.cfg.predecessors(self.block).iter().take_while(|edge| edge.block < self.block);
        let trips = self.frequency / entering.map(|&edge| self.cfg.edge_frequency(edge)).sum::<f32>();
        for (outlook, &vreg) in self.table.invariants(id).iter().zip(&self.record.lane_owners) {
            if !outlook.is_live() || outlook.urgency() * trips < 1.0 {
                continue;
            }
            let value = &self.values[vreg];
            if value.next_use < end && self.register_of(vreg).is_none() {
                let worth = if value.kind == Kind::Constant { 0.5 } else { 1.0 } * outlook.urgency();
                applicants.push(Applicant::new(vreg, worth, false, NO_REGISTER));
            }
        }
    }

    /// Says which registers each applicant may have, in order of worth and while they last.
    fn admit(&self, id: Loop, applicants: &mut [Applicant]) {
        let facts = &self.facts.loops[id.index()];
        let callee_saved = self.environment.callee_saved;
        let mut left = self.environment.allocatable;
        for applicant in applicants {
            let value = &self.values[applicant.vreg];
            let registers = self.registers_of(value.class);
            let outlook = self.outlook_at_start(value);
            let is_param = value.def == self.at;
            // The loop's own values need registers too.
            let headroom = if is_param {
                1
            } else if value.next_use < facts.end {
                2
            } else {
                4
            };
            if (registers & left).len() <= headroom {
                continue;
            }
            let is_safe_wanted = outlook.crosses_call() && value.kind == Kind::Defined;
            let token = if is_safe_wanted && !(registers & left & callee_saved).is_empty() {
                applicant.allowed = registers & callee_saved;
                best_of(registers & left & callee_saved)
            } else if outlook.urgency() > facts.calls
                || is_param && outlook.is_used_before_call()
                || facts.calls == 0.0
            {
                let token = best_of(shun(registers & left, callee_saved));
                applicant.allowed = if facts.calls > 0.0 && !callee_saved.contains(token) {
                    registers - callee_saved
                } else {
                    registers
                };
                token
            } else if let Some(token) = (registers & left & callee_saved & set_of(applicant.register)).first()
            {
                applicant.allowed = RegSet::only(token);
                token
            } else if facts.calls < 0.02 && applicant.register != NO_REGISTER {
                applicant.allowed = registers;
                best_of(shun(registers & left, callee_saved))
            } else {
                continue;
            };
            left.remove(token);
        }
    }
}
