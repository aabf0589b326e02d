//! A loop's *residents*: the values that have registers at its header, and so get them back on each back edge.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Loop;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::{Strategy, Walk};
use crate::state::{best_of, prefer, set_of, shun};

/// The registers that are of use to a resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seat {
    Any,
    /// A callee-saved one if there is one left, and else any.
    PreferablySaved,
    /// Only a callee-saved one.
    Saved,
    /// Only the callee-saved one that it arrives in.
    Own,
}

/// A value that would like a register at the start of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Applicant {
    pub vreg: VReg,
    pub worth: f32,
    pub seat: Seat,
    /// How many registers of its class it must leave for the loop's own values.
    pub headroom: u8,
    pub is_dirty: bool,
    /// Where it arrives, if anywhere.
    pub register: PReg,
    /// The registers that it has been admitted to.
    pub allowed: RegSet,
}

impl Applicant {
    #[inline]
    pub(crate) fn new(vreg: VReg, worth: f32, register: PReg) -> Applicant {
        Applicant {
            vreg,
            worth,
            seat: Seat::Any,
            headroom: 0,
            is_dirty: false,
            register,
            allowed: RegSet::EMPTY,
        }
    }
}

impl<S> Walk<'_, S>
where
    Self: Strategy,
{
    /// The index of the state at the start of a loop.
    #[inline]
    pub(crate) fn header_state(&self, id: Loop) -> usize {
        self.function.blocks.len() + id.index()
    }

    /// Enters a loop, or comes back to one from a loop inside it.
    pub(crate) fn change_loop(&mut self) {
        self.unpin_residents();
        self.around = self.cfg.innermost_loop(self.block);
        if let Some(id) = self.around.filter(|&id| self.cfg.loops()[id].header != self.block) {
            self.pin_residents(id);
        }
    }

    pub(crate) fn unpin_residents(&mut self) {
        let Some(id) = self.around.take() else { return };
        let header = &self.states[self.header_state(id)];
        for register in std::mem::take(&mut self.reserved).iter() {
            self.values[header.holder(register)].is_resident = false;
        }
    }

    fn pin_residents(&mut self, id: Loop) {
        let header = &self.states[self.header_state(id)];
        self.reserved = header.occupied;
        for register in self.reserved.iter() {
            let vreg = header.holder(register);
            let value = &mut self.values[vreg];
            (value.web, value.hint, value.is_resident) = (vreg, register, true);
        }
    }

    /// Makes residents of the worthiest `applicants`, and gives the other registers up. Those in `contested` are
    /// needed for particular instructions in the loop.
    pub(crate) fn seat_applicants(&mut self, id: Loop, contested: RegSet) {
        let mut applicants = std::mem::take(self.applicants);
        // Positive floats order as their bits do.
        applicants.sort_unstable_by_key(|applicant| !applicant.worth.to_bits());
        self.admit(&mut applicants);

        self.now.occupied = RegSet::EMPTY;
        applicants.retain(|applicant| {
            let stays = !(shun(applicant.allowed, contested) & set_of(applicant.register)).is_empty();
            if stays {
                self.occupy(applicant.register, applicant.vreg, applicant.is_dirty);
            }
            !stays
        });
        for applicant in applicants.drain(..) {
            let free = applicant.allowed - self.now.occupied;
            if !free.is_empty() {
                let hint = set_of(self.values[applicant.vreg].hint);
                let quiet = shun(shun(free, contested - hint), self.costly());
                let register = best_of(prefer(quiet, hint | set_of(applicant.register)));
                self.occupy(register, applicant.vreg, applicant.is_dirty);
            }
        }
        *self.applicants = applicants;
        self.now.is_framed |= !(self.now.occupied & self.environment.callee_saved).is_empty();
        self.states[self.header_state(id)].copy_from(&self.now);
        self.pin_residents(id);
    }

    /// Says which registers each applicant may have, in order and while they last.
    fn admit(&self, applicants: &mut Vec<Applicant>) {
        let callee_saved = self.environment.callee_saved;
        let has_calls = applicants.iter().any(|applicant| applicant.seat != Seat::Any);
        let mut left = self.environment.allocatable;
        applicants.retain_mut(|applicant| {
            let registers = self.registers_of(self.values[applicant.vreg].class);
            let saved = registers & left & callee_saved;
            if (registers & left).len() <= applicant.headroom.into() {
                return false;
            }
            applicant.allowed = match applicant.seat {
                Seat::Saved | Seat::PreferablySaved if !saved.is_empty() => registers & callee_saved,
                Seat::Own if !saved.is_empty() => callee_saved & set_of(applicant.register),
                Seat::Saved | Seat::Own => RegSet::EMPTY,
                _ if has_calls && saved != registers & left => registers - callee_saved,
                _ => registers,
            };
            // Which register is counted off does not matter, only which kind.
            let is_saved = (applicant.allowed - callee_saved).is_empty();
            if !applicant.allowed.is_empty() {
                left.remove(best_of(if is_saved { saved } else { shun(registers & left, callee_saved) }));
            }
            !applicant.allowed.is_empty()
        });
    }
}
