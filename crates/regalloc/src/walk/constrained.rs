//! The general way through an instruction: calls, fixed registers, several defs, narrow classes.
//!
//! Each operand first gets a register, whatever that holds. The values in the way then move or are given up, and
//! one parallel copy puts everything in place.

use smallvec::SmallVec;
use tinsel_mir::machine::{InstFlags, MachineInst, Operand, Role};
use tinsel_mir::{Error, Result};
use tinsel_regbank::{PReg, RegSet};

use super::{Strategy, Walk};
use crate::BlockEdit;
use crate::shuffle::{Origin, Room};
use crate::state::{set_if, shun};
use crate::values::Kind;

/// The registers that an instruction's operands have been given so far.
#[derive(Clone, Copy, Default)]
struct Claims {
    /// Those that it reads, or writes early.
    before: RegSet,
    /// Those that it writes.
    after: RegSet,
    /// Those that it reads and that already hold the right value.
    in_place: RegSet,
    /// Those that it reads and that are filled from memory.
    loaded: RegSet,
    /// Those whose values it uses for the last time.
    dying: RegSet,
}

#[cold]
fn over_constrained() -> Error {
    Error::unsupported("an instruction that needs more registers than there are, or one register twice")
}

impl<S> Walk<'_, S>
where
    Self: Strategy,
{
    #[inline(never)]
    pub(super) fn constrained(&mut self, inst: &MachineInst) -> Result<()> {
        let range = inst.operands.range();
        let first_use =
            range.start + self.operands[range.clone()].iter().take_while(|it| it.is_def()).count();
        if inst.flags.contains(InstFlags::COMMUTES) {
            self.commute_toward_fixed(first_use);
        }
        let mut claims = Claims::default();
        let mut is_open = false;
        for index in first_use..range.end {
            let Operand { vreg, constraint, .. } = self.operands[index];
            self.pass(index, vreg);
            let held = self.register_of(vreg);
            if let Some(held) = held {
                claims.dying |= set_if(!self.is_live(&self.values[vreg]), held);
            }
            self.operands[index].assigned = Operand::NONE;
            if constraint == Operand::NONE {
                is_open = true;
            } else {
                self.claim_use(first_use, index, held, PReg(constraint), &mut claims)?;
            }
        }
        for index in range.start..first_use {
            let def = self.operands[index];
            self.operands[index].assigned = Operand::NONE;
            let model = if def.role == Role::TiedDef {
                self.operands[range.start + usize::from(def.constraint)]
            } else {
                def
            };
            match model.fixed() {
                Some(register) => self.claim_def(index, register, &mut claims)?,
                None => is_open = true,
            }
        }
        let clobbers = self.function.clobber_sets[usize::from(inst.clobbers)];
        if is_open {
            claims = self.place_open_operands(inst, first_use, clobbers, claims)?;
        }

        let overwritten = clobbers | claims.after;
        self.now.occupied -= claims.dying;
        let displaced = self.now.occupied & (overwritten | (claims.before - claims.in_place));
        if !displaced.is_empty() {
            self.rescue(displaced, overwritten | claims.before);
        }
        if !self.shuffle.is_empty() {
            self.finish_shuffle(claims.in_place);
        }
        if !(claims.loaded - overwritten).is_empty() {
            self.keep_loaded(first_use..range.end, claims.loaded - overwritten);
        }
        self.now.is_framed |= inst.clobbers != 0;
        self.written |= overwritten;
        for index in range.start..first_use {
            match self.operands[index].register() {
                Some(register) => self.define(index, register),
                None => self.define_in_memory(index),
            }
        }
        Ok(())
    }

    /// Runs the shuffle before the current instruction, which also needs the values in `kept`.
    #[inline]
    pub(crate) fn finish_shuffle(&mut self, kept: RegSet) {
        let spare = self.environment.allocatable - self.costly() - self.now.occupied - kept;
        let room = Room { classes: self.classes, spare, class_in: &|_| None };
        let before = self.inst_index();
        self.shuffle.finish(&room, |edit| self.allocation.edits.push(BlockEdit { before, edit }));
    }

    /// Swaps two uses, of which the first is fixed, if the second value is nearer to its register.
    fn commute_toward_fixed(&mut self, first: usize) {
        let (a, b) = (self.operands[first], self.operands[first + 1]);
        let Some(fixed) = a.fixed().filter(|_| b.fixed().is_none()) else { return };
        let (in_a, in_b) = (self.register_of(a.vreg), self.register_of(b.vreg));
        if in_b == Some(fixed) || in_b.is_none() && in_a != Some(fixed) && !self.can_fold(&b) {
            self.commute(first);
        }
    }

    /// Gives `register` to the use at `index`, whose value is in `held`, and has it filled.
    #[inline(always)]
    fn claim_use(
        &mut self,
        first_use: usize,
        index: usize,
        held: Option<PReg>,
        register: PReg,
        claims: &mut Claims,
    ) -> Result<()> {
        let vreg = self.operands[index].vreg;
        self.operands[index].assigned = register.0;
        if claims.before.contains(register) {
            let is_shared =
                self.operands[first_use..index].iter().any(|it| it.vreg == vreg && it.assigned == register.0);
            return if is_shared { Ok(()) } else { Err(over_constrained()) };
        }
        claims.before.insert(register);
        let class = self.values[vreg].class;
        match held {
            Some(held) if held == register => claims.in_place.insert(register),
            Some(held) => self.shuffle.fill(Origin::Register(held), register, class),
            None => {
                if let Some(origin) = self.origin_in_memory(vreg) {
                    claims.loaded.insert(register);
                    self.shuffle.fill(origin, register, class);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn claim_def(&mut self, index: usize, register: PReg, claims: &mut Claims) -> Result<()> {
        let early = set_if(self.operands[index].role == Role::EarlyDef, register);
        if (claims.after | (claims.before & early)).contains(register) {
            return Err(over_constrained());
        }
        claims.before |= early;
        claims.after.insert(register);
        self.operands[index].assigned = register.0;
        Ok(())
    }

    /// The def that is tied to the use at `index`.
    fn tied_def(&self, inst: &MachineInst, index: usize) -> Option<usize> {
        let position = index - inst.operands.start();
        let defs = self.operands[inst.operands.range()].iter().take_while(|operand| operand.is_def());
        let mut defs = defs.map(|def| def.role == Role::TiedDef && usize::from(def.constraint) == position);
        defs.position(|is_tied| is_tied).map(|def| inst.operands.start() + def)
    }

    /// The registers that the operand at `index` could have.
    fn accepted(&self, inst: &MachineInst, index: usize) -> RegSet {
        let own = self.registers_of(self.operands[index].class);
        self.tied_def(inst, index).map_or(own, |def| own & self.registers_of(self.operands[def].class))
    }

    /// Finds registers for the operands that are not fixed. Those with the fewest to choose from go first.
    #[inline(never)]
    fn place_open_operands(
        &mut self,
        inst: &MachineInst,
        first_use: usize,
        clobbers: RegSet,
        mut claims: Claims,
    ) -> Result<Claims> {
        let indices = (first_use..inst.operands.range().end).chain(inst.operands.start()..first_use);
        let mut open: SmallVec<[usize; 8]> =
            indices.filter(|&it| self.operands[it].constraint == Operand::NONE).collect();
        if open.len() > 1 {
            open.sort_by_key(|&index| self.accepted(inst, index).len());
        }
        for index in open {
            let (operand, tied) = (self.operands[index], self.tied_def(inst, index));
            if self.environment.file.class(operand.class).registers.is_empty() {
                if self.values[operand.vreg].kind == Kind::Constant && !self.can_fold(&operand) {
                    return Err(Error::internal("a constant of a class without registers is not in memory"));
                }
                self.fold(index);
                continue;
            }
            let held = self.register_of(operand.vreg);
            if !operand.is_def() && tied.is_none() && self.is_served(inst, index, held) {
                continue;
            }
            let register = self.pick(inst, index, tied, clobbers, &claims).ok_or_else(over_constrained)?;
            if operand.is_def() {
                self.claim_def(index, register, &mut claims)?;
            } else {
                self.claim_use(first_use, index, held, register, &mut claims)?;
            }
            tied.map_or(Ok(()), |def| self.claim_def(def, register, &mut claims))?;
        }
        Ok(claims)
    }

    /// Has the use at `index` share another's register or read memory, if it can.
    fn is_served(&mut self, inst: &MachineInst, index: usize, held: Option<PReg>) -> bool {
        let operand = self.operands[index];
        let twins = self.operands[inst.operands.range()].iter().filter(|other| other.vreg == operand.vreg);
        let copies =
            twins.filter_map(Operand::register).collect::<RegSet>() & self.registers_of(operand.class);
        match copies.first() {
            Some(copy) => self.operands[index].assigned = copy.0,
            None if held.is_none() && operand.role == Role::UseOrMemory && self.can_fold(&operand) => {
                self.fold(index)
            }
            None => return false,
        }
        true
    }

    /// A register of its own for the operand at `index`, and for the def that is `tied` to it.
    fn pick(
        &self,
        inst: &MachineInst,
        index: usize,
        tied: Option<usize>,
        clobbers: RegSet,
        claims: &Claims,
    ) -> Option<PReg> {
        let operand = self.operands[index];
        let (owner, taken) = match (operand.role, tied) {
            (Role::Def, _) => (operand.vreg, claims.after),
            (Role::EarlyDef, _) => (operand.vreg, claims.before | claims.after),
            (_, Some(def)) => (self.operands[def].vreg, claims.before | claims.after),
            (_, None) => (operand.vreg, claims.before),
        };
        let allowed = self.accepted(inst, index) - taken;
        // What the instruction overwrites has to leave in any case.
        let free = allowed - (self.now.occupied - claims.dying - clobbers - claims.after);
        let held = self.register_of(operand.vreg).filter(|&held| allowed.contains(held));
        if held.is_some_and(|held| tied.is_none() || free.contains(held) || free.is_empty()) {
            held
        } else if free.is_empty() {
            Some(self.cheapest(allowed)?.0)
        } else if operand.role == Role::Def {
            Some(self.choose(owner, free, claims.dying))
        } else {
            Some(self.choose(owner, shun(free, self.now.occupied), RegSet::EMPTY))
        }
    }

    /// Has the shuffle before the current instruction move the value in `from` to the free register `to`.
    #[inline]
    pub(crate) fn relocate(&mut self, from: PReg, to: PReg) {
        let vreg = self.now.holder(from);
        self.shuffle.fill(Origin::Register(from), to, self.values[vreg].class);
        self.now.occupied.remove(from);
        self.occupy(to, vreg, self.now.dirty.contains(from));
    }

    /// Lets the values of the `uses` that were loaded into `registers` stay there.
    fn keep_loaded(&mut self, uses: std::ops::Range<usize>, registers: RegSet) {
        for index in uses {
            let operand = self.operands[index];
            if let Some(register) = operand.register()
                && (registers & self.environment.allocatable).contains(register)
                && self.is_live(&self.values[operand.vreg])
                && self.register_of(operand.vreg).is_none()
            {
                self.occupy(register, operand.vreg, false);
            }
        }
    }

    fn define_in_memory(&mut self, index: usize) {
        let vreg = self.operands[index].vreg;
        self.pass(index, vreg);
        let value = &mut self.values[vreg];
        (value.def, value.block) = (self.at, self.block);
    }
}
