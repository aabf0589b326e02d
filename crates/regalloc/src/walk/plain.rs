//! The quick way through an instruction with at most one def and no particular registers.

use tinsel_mir::machine::{InstFlags, MachineInst, Operand, Role, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::{Strategy, Walk};
use crate::Edit;
use crate::state::{set_if, set_of};

/// A value in memory that is this urgent after a use is worth a free register.
const WORTH_LOADING: f32 = 0.5;

/// The registers of an instruction's uses.
#[derive(Clone, Copy)]
struct Uses {
    read: RegSet,
    /// Those whose values it uses for the last time.
    dying: RegSet,
}

impl<S> Walk<'_, S>
where
    Self: Strategy,
{
    /// Gives up, with the state still sound, if the instruction needs [`constrained`](Self::constrained).
    #[inline(always)]
    pub(super) fn plain(&mut self, inst: &MachineInst) -> bool {
        if inst.operands.is_empty() {
            return true;
        }
        let (start, end) = (inst.operands.start(), inst.operands.range().end);
        let def = self.operands[start];
        let first_use = start + usize::from(def.is_def());
        let tied = if def.role == Role::TiedDef { start + usize::from(def.constraint) } else { usize::MAX };
        if def.fixed().is_some() {
            return false;
        }
        if inst.flags.contains(InstFlags::COMMUTES) && self.is_better_swapped(first_use, tied, def.vreg) {
            self.commute(first_use);
        }

        let mut uses = Uses { read: RegSet::EMPTY, dying: RegSet::EMPTY };
        for index in first_use..end {
            let Operand { vreg, class, constraint, role, .. } = self.operands[index];
            self.pass(index, vreg);
            let mut register = self.values[vreg].register;
            let is_at_hand = (self.now.occupied & self.registers_of(class)).contains(register)
                && self.now.holder(register) == vreg;
            // A second def is in no register yet.
            if !is_at_hand || constraint != Operand::NONE {
                if constraint != Operand::NONE || role as u8 >= Role::Def as u8 {
                    return false;
                }
                match self.fetch(index, tied, uses.read) {
                    Fetched::Into(loaded) => register = loaded,
                    Fetched::Not => continue,
                    Fetched::Impossibly => return false,
                }
            }
            self.operands[index].assigned = register.0;
            uses.read.insert(register);
            uses.dying |= set_if(!self.is_live(&self.values[vreg]), register);
        }

        let allowed = self.registers_of(def.class);
        let register = match def.role {
            Role::Use | Role::UseOrMemory => {
                self.now.occupied -= uses.dying;
                return true;
            }
            Role::Def if allowed.is_empty() => None,
            Role::Def => {
                self.now.occupied -= uses.dying;
                self.clear_hint(def.vreg, allowed, uses.read);
                self.acquire(def.vreg, allowed, uses.dying)
            }
            Role::TiedDef => self.tie(def.vreg, tied, allowed, uses),
            Role::EarlyDef => None,
        };
        let Some(register) = register else { return false };
        self.now.occupied -= uses.dying;
        self.define(start, register);
        self.note_def(def.vreg, first_use..end);
        true
    }

    /// Frees the register that `def` is about to be needed in, if that costs nothing.
    #[inline]
    fn clear_hint(&mut self, def: VReg, allowed: RegSet, read: RegSet) {
        if self.is_awaited(def)
            && let Some(hint) = (set_of(self.values[def].hint) & allowed & self.now.occupied).first()
        {
            self.vacate_early(hint, read);
        }
    }

    /// Drives the value out of `register` now if that is soon due, without overwriting the registers in `read`.
    #[inline]
    fn vacate_early(&mut self, register: PReg, read: RegSet) -> bool {
        let Some(barred) = self.is_doomed(register) else { return false };
        self.rescue(RegSet::only(register), barred | read);
        self.finish_shuffle(read);
        true
    }

    /// Deals with the use at `index`, whose value is not in a register that it accepts.
    #[inline(never)]
    fn fetch(&mut self, index: usize, tied: usize, read: RegSet) -> Fetched {
        let operand = self.operands[index];
        if self.register_of(operand.vreg).is_some() {
            return Fetched::Impossibly;
        }
        if index == tied {
            return Fetched::Not;
        }
        let allowed = self.registers_of(operand.class);
        if operand.role == Role::UseOrMemory && self.can_fold(&operand) {
            // One free register is left for the instruction's def.
            let free = (allowed - self.now.occupied - self.costly()).0;
            if free & free.wrapping_sub(1) == 0 || self.urgency(&self.values[operand.vreg]) < WORTH_LOADING {
                self.fold(index);
                return Fetched::Not;
            }
        }
        let last = set_of(self.values[operand.vreg].register);
        let Some(register) = self.acquire(operand.vreg, allowed - read, last) else {
            return Fetched::Impossibly;
        };
        self.load(operand.vreg, register);
        self.occupy(register, operand.vreg, false);
        Fetched::Into(register)
    }

    /// Whether the two uses from `first` should change places. `tied` is the use that `def` overwrites.
    #[inline]
    fn is_better_swapped(&self, first: usize, tied: usize, def: VReg) -> bool {
        let (a, b) = (self.operands[first], self.operands[first + 1]);
        let (in_a, in_b) = (self.register_of(a.vreg), self.register_of(b.vreg));
        let folds = |vreg| b.role == Role::UseOrMemory && self.can_fold(&Operand { vreg, ..b });
        if a.constraint != Operand::NONE {
            return false;
        }
        if tied != first {
            return in_a.is_none() && (in_b.is_some() || !folds(b.vreg)) && folds(a.vreg);
        }
        let dies =
            |index: usize| !self.outlives(&self.values[self.operands[index].vreg], self.next_use(index));
        let hint = self.values[self.values[def].web].hint;
        match (in_a, in_b) {
            (Some(_), Some(register)) => dies(first + 1) & (!dies(first) | (register == hint)),
            (None, Some(_)) => dies(first + 1) && folds(a.vreg),
            (Some(_), None) => !dies(first) && !folds(b.vreg),
            (None, None) => !folds(b.vreg) && folds(a.vreg),
        }
    }

    /// Gets the use at `tied` into a register that `def` may overwrite.
    #[inline]
    fn tie(&mut self, def: VReg, tied: usize, allowed: RegSet, uses: Uses) -> Option<PReg> {
        let source = self.operands[tied];
        let allowed = allowed & self.registers_of(source.class);
        let register = match self.register_of(source.vreg) {
            Some(held) if (uses.dying & allowed).contains(held) => held,
            Some(held) => self.copy_for_tie(def, held, allowed, uses.read)?,
            None => self.load_for_tie(def, source.vreg, allowed - uses.read, uses.read)?,
        };
        self.operands[tied].assigned = register.0;
        Some(register)
    }

    #[inline(never)]
    fn load_for_tie(&mut self, def: VReg, source: VReg, allowed: RegSet, read: RegSet) -> Option<PReg> {
        self.clear_hint(def, allowed, read);
        let register = self.acquire(def, allowed, RegSet::EMPTY)?;
        self.load(source, register);
        Some(register)
    }

    /// Copies the value in `held`, which lives on, and gives the one of the two registers that `def` should take.
    #[inline(never)]
    fn copy_for_tie(&mut self, def: VReg, held: PReg, allowed: RegSet, read: RegSet) -> Option<PReg> {
        if allowed.contains(held) && self.vacate_early(held, read) {
            return Some(held);
        }
        self.clear_hint(def, allowed - read, read);
        let (source, values) = (self.now.holder(held), &self.values);
        let (class, web) = (values[source].class, values[def].web);
        let is_wanted = values[web].hint == held
            && allowed.contains(held)
            && (!values[source].is_resident || source == web);
        let free = allowed - self.now.occupied;
        if is_wanted && !free.is_empty() {
            let refuge = self.choose(source, free, RegSet::EMPTY);
            self.emit(Edit::Move { class, from: held, to: refuge });
            self.occupy(refuge, source, self.now.dirty.contains(held));
            return Some(held);
        }
        let register = self.acquire(def, allowed - (read - RegSet::only(held)), RegSet::EMPTY)?;
        if register != held {
            self.emit(Edit::Move { class, from: held, to: register });
        }
        Some(register)
    }
}

/// What became of a use that was not at hand.
enum Fetched {
    Into(PReg),
    /// It stays in memory, or is left to the def that is tied to it.
    Not,
    Impossibly,
}
