//! The quick way through an instruction with at most one def and no particular registers.

use tinsel_mir::machine::{InstFlags, MachineInst, Operand, Role, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::Walk;
use super::choice::set_of;
use crate::Edit;
use crate::values::Kind;

/// A value in memory that is this urgent after a use is worth a free register.
const WORTH_LOADING: f32 = 0.5;

impl Walk<'_> {
    /// Gives up, with the state still sound, if the instruction needs [`constrained`](Self::constrained).
    #[inline]
    pub(super) fn plain(&mut self, inst: &MachineInst) -> bool {
        let range = inst.operands.range();
        let Some(&def) = self.operands[range.clone()].first() else { return true };
        let first_use = range.start + usize::from(def.is_def());
        if self.operands[first_use..range.end].first().is_some_and(Operand::is_def) {
            return false;
        }
        let tied =
            if def.role == Role::TiedDef { range.start + usize::from(def.constraint) } else { usize::MAX };
        if inst.flags.contains(InstFlags::COMMUTES) && self.is_better_swapped(first_use, tied, def.vreg) {
            self.commute(first_use);
        }

        let (mut read, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for index in first_use..range.end {
            let Operand { vreg, class, .. } = self.operands[index];
            let value = &mut self.values[vreg];
            value.next_use = self.next_uses[index];
            let mut register = value.register;
            if !((self.occupied & self.registers_of(class)).contains(register)
                & (self.holder(register) == vreg))
            {
                if self.register_of(vreg).is_some() {
                    return self.give_up(inst);
                }
                if index == tied || self.is_better_folded(index) {
                    self.fold_unless(index == tied, index);
                    continue;
                }
                let Some(loaded) = self.bring(vreg, self.registers_of(class) - read) else {
                    return self.give_up(inst);
                };
                register = loaded;
            }
            self.operands[index].assigned = register.0;
            read.insert(register);
            dying |= RegSet(u64::from(!self.is_live(&self.values[vreg])) << register.index());
        }

        if !def.is_def() {
            self.occupied -= dying;
            return true;
        }
        let allowed = self.registers_of(def.class);
        let register = match def.role {
            Role::TiedDef => self.tie(def.vreg, tied, allowed, read, dying),
            Role::EarlyDef => self.acquire(def.vreg, allowed - read, RegSet::EMPTY),
            _ if allowed.is_empty() => None,
            _ => {
                self.occupied -= dying;
                self.acquire(def.vreg, allowed, dying)
            }
        };
        let Some(register) = register else { return self.give_up(inst) };
        self.occupied -= dying;
        self.operands[range.start].assigned = register.0;
        self.define(register, def.vreg);
        if self.values[def.vreg].web != def.vreg {
            self.inherit_family(def.vreg, first_use..range.end);
        }
        true
    }

    /// Makes the instruction's uses current again.
    #[cold]
    fn give_up(&mut self, inst: &MachineInst) -> bool {
        for operand in self.operands[inst.operands.range()].iter().filter(|operand| !operand.is_def()) {
            self.values[operand.vreg].next_use = self.at;
        }
        false
    }

    #[inline]
    fn fold_unless(&mut self, is_tied: bool, index: usize) {
        if !is_tied {
            self.fold(index);
        }
    }

    /// Loads `vreg` into one of the `allowed` registers, where it stays.
    fn bring(&mut self, vreg: VReg, allowed: RegSet) -> Option<PReg> {
        let register = self.acquire(vreg, allowed, set_of(self.values[vreg].register))?;
        self.load(vreg, register);
        self.occupy(register, vreg, false);
        Some(register)
    }

    fn is_better_folded(&self, index: usize) -> bool {
        let operand = &self.operands[index];
        if operand.role != Role::UseOrMemory || !self.can_fold(operand) {
            return false;
        }
        // One free register is left for the instruction's def.
        let free = self.registers_of(operand.class) - self.occupied - self.costly();
        free.len() < 2 || self.urgency(&self.values[operand.vreg]) < WORTH_LOADING
    }

    /// Whether the two uses from `first` should change places. `tied` is the use that `def` overwrites.
    #[inline]
    pub(super) fn is_better_swapped(&self, first: usize, tied: usize, def: VReg) -> bool {
        let (a, b) = (self.operands[first], self.operands[first + 1]);
        let (in_a, in_b) = (self.register_of(a.vreg), self.register_of(b.vreg));
        let folds = |vreg| b.role == Role::UseOrMemory && self.can_fold(&Operand { vreg, ..b });
        if tied != first {
            return in_a.is_none() && (in_b.is_some() || !folds(b.vreg)) && folds(a.vreg);
        }
        let dies = |index: usize| {
            let value = &self.values[self.operands[index].vreg];
            (self.next_uses[index] >= self.block_facts.end) & !self.outlook_at_end(value).is_live()
        };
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
    fn tie(&mut self, def: VReg, tied: usize, allowed: RegSet, read: RegSet, dying: RegSet) -> Option<PReg> {
        let source = self.operands[tied];
        let allowed = allowed & self.registers_of(source.class);
        let register = match self.register_of(source.vreg) {
            Some(held) if (dying & allowed).contains(held) => held,
            Some(held) => self.copy_for_tie(def, held, allowed, read)?,
            None => {
                let register = self.acquire(def, allowed - read, RegSet::EMPTY)?;
                self.load(source.vreg, register);
                register
            }
        };
        self.operands[tied].assigned = register.0;
        Some(register)
    }

    /// Copies the value in `held`, which lives on, and gives the one of the two registers that `def` should take.
    fn copy_for_tie(&mut self, def: VReg, held: PReg, allowed: RegSet, read: RegSet) -> Option<PReg> {
        let source = self.holder(held);
        let class = self.values[source].class;
        let free = allowed - self.occupied;
        let may_stay = allowed.contains(held);
        if free.is_empty() {
            let (victim, _) = self.cheapest(allowed - (read - RegSet::only(held)))?;
            self.evict(victim);
            if victim != held {
                self.emit(Edit::Move { class, from: held, to: victim });
            }
            return Some(victim);
        }
        let is_wanted = self.values[self.values[def].web].hint == held;
        let is_at_home = self.values[source].is_pinned && self.values[source].web != self.values[def].web;
        if may_stay && is_wanted && !is_at_home {
            let refuge = self.choose(source, free, RegSet::EMPTY);
            self.emit(Edit::Move { class, from: held, to: refuge });
            self.occupy(refuge, source, self.dirty.contains(held));
            return Some(held);
        }
        let register = self.choose(def, free, RegSet::EMPTY);
        self.emit(Edit::Move { class, from: held, to: register });
        Some(register)
    }

    /// Lets `def` share the slot of a use that dies here and belongs to the same web.
    fn inherit_family(&mut self, def: VReg, uses: std::ops::Range<usize>) {
        let heir = self.values[def];
        let ancestor = self.operands[uses].iter().map(|operand| &self.values[operand.vreg]).find(|value| {
            value.web == heir.web
                && value.class == heir.class
                && value.kind == Kind::Defined
                && !self.is_live(value)
        });
        if let Some(ancestor) = ancestor.filter(|_| !self.function.returns_twice) {
            self.values[def].family = ancestor.family;
        }
    }
}
