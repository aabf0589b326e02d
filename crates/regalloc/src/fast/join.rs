//! The state where paths join, with little effort: that of the first predecessor, less what the others lack.

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::{Loop, Predecessor};
use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::Fast;

use crate::state::set_if;
use crate::values::{Kind, NO_REGISTER, start_of};
use crate::walk::{Applicant, Seat, Strategy, Walk};

impl Walk<'_, Fast<'_>> {
    #[inline(never)]
    pub(super) fn join(&mut self, mut edges: &[Predecessor], params: &[VReg]) -> Result<()> {
        while let [forward @ .., last] = edges
            && last.block >= self.block
        {
            edges = forward;
        }
        let main = edges[0];
        self.take_over(main.block);
        let mut agreed = self.now.occupied;
        for &edge in &edges[1..] {
            agreed = self.now.agreement(&self.states[edge.block.index()], agreed);
        }
        for register in (self.now.occupied - agreed).iter() {
            // The back edges would only reload a resident.
            self.now.occupied -= set_if(!self.values[self.now.holder(register)].is_resident, register);
        }
        let headed = self.cfg.loop_headed_by(self.block);
        if params.is_empty() && headed.is_none() && (self.now.occupied - agreed).is_empty() {
            return Ok(());
        }

        self.place_params(params, main, headed.is_some());
        if let Some(id) = headed {
            self.choose_residents(id, params);
            agreed = RegSet::EMPTY;
        }
        self.open_families();
        for (nth, &param) in params.iter().enumerate() {
            let birthplace = self.register_of(param).unwrap_or(NO_REGISTER);
            self.values[param].birthplace = birthplace;
            if birthplace == NO_REGISTER {
                self.choose_family(param, nth, edges, headed);
            }
        }
        self.save_state();
        let target = self.target(self.block, self.block.index());
        for &edge in edges {
            let is_model = edge.block == main.block && headed.is_none();
            self.resolve(edge, target, if is_model { self.now.occupied } else { agreed })?;
        }
        Ok(())
    }

    /// Each parameter takes the register of its argument on the `main` edge, or else a free one.
    #[inline]
    fn place_params(&mut self, params: &[VReg], main: Predecessor, is_header: bool) {
        let mut is_anyone_homeless = false;
        for (&param, &arg) in params.iter().zip(self.arguments(main.edge)) {
            let value = &mut self.values[param];
            (value.def, value.block) = (self.at, self.block);
            let (allowed, is_used) =
                (self.registers_of(self.values[param].class), self.values[param].end != 0);
            let held = self.locate(arg, main.block.index());
            match held.filter(|&held| (allowed - self.now.occupied).contains(held)) {
                Some(register) if is_used && (is_header || !self.is_bound_for_memory(param)) => {
                    self.seat(param, register)
                }
                _ => is_anyone_homeless = true,
            }
        }
        if is_header || !is_anyone_homeless {
            return;
        }
        for (&param, &arg) in params.iter().zip(self.arguments(main.edge)) {
            let free = self.registers_of(self.values[param].class) - self.now.occupied;
            let is_wanted = self.values[param].end != 0 && self.register_of(param).is_none();
            let was_in_memory =
                self.values[arg].kind == Kind::Defined && self.values[arg].birthplace == NO_REGISTER;
            if is_wanted && !free.is_empty() && !was_in_memory && !self.is_bound_for_memory(param) {
                self.seat(param, self.choose(param, free, RegSet::EMPTY));
            }
        }
    }

    #[inline]
    fn seat(&mut self, param: VReg, register: PReg) {
        self.occupy(register, param, true);
        self.values.lead_web(param, register);
    }

    /// Whether `param` flows back to a loop's parameter that has no register.
    #[inline]
    fn is_bound_for_memory(&self, param: VReg) -> bool {
        let root = &self.values[self.values[param].web];
        root.def < self.at && root.birthplace == NO_REGISTER
    }

    /// Has `param`, which is in memory, share the slot of an argument that is there too, if one dies here.
    #[inline(never)]
    fn choose_family(&mut self, param: VReg, nth: usize, edges: &[Predecessor], headed: Option<Loop>) {
        // An argument from outside the loop around the edge is needed again in its next trip.
        let around = headed.map_or(self.around, |id| self.cfg.loops()[id].parent);
        let loop_start = around.map_or(0, |id| start_of(self.function, self.cfg.loops()[id].header));
        let args = edges.iter().map(|edge| &self.values[self.arguments(edge.edge)[nth]]);
        let mut kin = args.filter(|arg| {
            arg.end <= self.at && arg.def >= loop_start && self.may_join_family(&self.values[param], arg)
        });
        if let Some(arg) = kin.find(|arg| arg.is_spilled) {
            self.join_family(param, arg.family);
        }
    }

    #[inline(never)]
    fn choose_residents(&mut self, id: Loop, params: &[VReg]) {
        let end = start_of(self.function, self.cfg.loops()[id].end);
        let seat = if self.strategy.next_call_at < end { Seat::Saved } else { Seat::Any };
        for &param in params {
            let register = self.register_of(param).unwrap_or(NO_REGISTER);
            let value = &mut self.values[param];
            value.web = param;
            if value.end != 0 && (value.weight > 0.0 || register != NO_REGISTER) {
                self.applicants.push(Applicant {
                    seat,
                    headroom: 2,
                    ..Applicant::new(param, 2.0 * value.weight, register)
                });
            }
        }
        for register in self.now.occupied.iter() {
            let vreg = self.now.holder(register);
            let value = &self.values[vreg];
            if value.def < self.at {
                self.applicants.push(Applicant {
                    seat,
                    headroom: 4,
                    ..Applicant::new(vreg, value.weight, register)
                });
            }
        }
        self.seat_applicants(id, RegSet::EMPTY);
        for register in self.now.occupied.iter() {
            let value = &mut self.values[self.now.holder(register)];
            if value.def != self.at {
                value.end = value.end.max(end);
            }
        }
    }
}
