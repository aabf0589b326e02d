//! Which values apply for registers at the header of a loop.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Loop;
use tinsel_mir::machine::VReg;
use tinsel_regbank::PReg;

use super::{Lane, Thorough};
use crate::values::{Kind, NO_REGISTER};
use crate::walk::{Applicant, Seat, Walk};

impl Walk<'_, Thorough<'_>> {
    /// Changes the state that arrives at the header of a loop into the one that its back edges restore.
    pub(super) fn choose_residents(&mut self, id: Loop, params: &[VReg]) {
        let entering = self.cfg.predecessors(self.block).iter().take_while(|edge| edge.block < self.block);
        let trips =
            self.strategy.frequency / entering.map(|&edge| self.cfg.edge_frequency(edge)).sum::<f32>();
        for &param in params {
            let value = &self.values[param];
            let register = self.register_of(param);
            // One whose arguments arrive in memory stays there unless the loop reads it.
            if value.end != 0
                && (register.is_some() || value.family == param || value.outlook.urgency() * trips >= 1.0)
            {
                self.apply(id, param, register.unwrap_or(NO_REGISTER));
            }
        }
        for register in self.now.occupied.iter() {
            let vreg = self.now.holder(register);
            let value = &self.values[vreg];
            let may_be_dead = value.lane == Lane::OVERFLOW && !self.cfg.is_reducible();
            if value.def != self.at && value.lane != Lane::DEAD && !may_be_dead {
                self.apply(id, vreg, register);
            }
        }
        let end = self.strategy.facts.loops[id.index()].end;
        for (lane, outlook) in self.strategy.table.invariants(id).iter().enumerate() {
            if outlook.is_live() && outlook.urgency() * trips >= 1.0 {
                let vreg = self.strategy.notes.lane_owners[lane];
                if self.values[vreg].next_use < end && self.register_of(vreg).is_none() {
                    self.apply(id, vreg, NO_REGISTER);
                }
            }
        }
        self.seat_applicants(id, self.contested());
        if self.strategy.is_rehearsing {
            self.open_trials(id);
        }
    }

    fn apply(&mut self, id: Loop, vreg: VReg, register: PReg) {
        let calls = self.strategy.facts.loops[id.index()].calls;
        let value = &self.values[vreg];
        let outlook = self.outlook_at_start(value);
        let is_param = value.def == self.at;
        let urgency = outlook.urgency() * if is_param { 2.0 } else { 1.0 };
        if !self.strategy.is_rehearsing && !self.has_passed_trial(id, vreg, urgency) {
            return;
        }
        let is_worth_reloading =
            calls < 0.02 || outlook.urgency() > calls || is_param && outlook.is_used_before_call();
        let seat = match (outlook.crosses_call(), is_worth_reloading) {
            (true, true) => Seat::PreferablySaved,
            (true, false) => Seat::Saved,
            (false, true) => Seat::Any,
            (false, false) => Seat::Own,
        };
        let worth = urgency * if value.kind == Kind::Constant { 0.5 } else { 1.0 };
        let is_read = value.next_use < self.strategy.facts.loops[id.index()].end;
        let is_dirty = is_param && (is_read || register == NO_REGISTER)
            || register != NO_REGISTER && self.now.dirty.contains(register);
        self.applicants.push(Applicant { seat, is_dirty, ..Applicant::new(vreg, worth, register) });
    }
}
