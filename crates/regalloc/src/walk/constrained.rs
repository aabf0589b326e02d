//! The general way through an instruction: calls, fixed registers, several defs, narrow classes.
//!
//! Each operand first gets a register, whatever that holds. The values in the way then move or are given up, and
//! one parallel copy puts everything in place.

use smallvec::SmallVec;
use tinsel_mir::machine::{InstFlags, MachineInst, Operand, Role, VReg};
use tinsel_mir::{Error, Result};
use tinsel_regbank::{PReg, RegSet};

use super::Walk;
use super::choice::{best_of, prefer, set_of, shun};
use crate::BlockEdit;
use crate::shuffle::{Origin, Place, Room};
use crate::values::Kind;

/// The registers that an instruction's operands have been given so far.
#[derive(Default)]
struct Claims {
    /// Those that it reads, or writes early.
    before: RegSet,
    /// Those that it writes.
    after: RegSet,
    /// Those that it reads and that already hold the right value.
    in_place: RegSet,
    /// Those whose values it uses for the last time.
    dying: RegSet,
}

#[cold]
fn over_constrained() -> Error {
    Error::unsupported("an instruction that needs more registers than there are, or one register twice")
}

impl Walk<'_> {
    pub(super) fn constrained(&mut self, inst: &MachineInst) -> Result<()> {
        let range = inst.operands.range();
        let first_use =
            range.start + self.operands[range.clone()].iter().take_while(|it| it.is_def()).count();
        if inst.flags.contains(InstFlags::COMMUTES) {
            self.commute_toward_fixed(first_use);
        }
        let mut claims = Claims::default();
        let mut unplaced = SmallVec::<[usize; 8]>::new();
        for index in (first_use..range.end).chain(range.start..first_use) {
            let operand = self.operands[index];
            self.operands[index].assigned = Operand::NONE;
            if index >= first_use {
                self.values[operand.vreg].next_use = self.next_uses[index];
                if let Some(held) = self.register_of(operand.vreg) {
                    claims.dying |=
                        RegSet(u64::from(!self.is_live(&self.values[operand.vreg])) << held.index());
                }
            }
            match operand.fixed() {
                Some(register) => self.claim(inst, index, register, &mut claims)?,
                None if operand.role != Role::TiedDef => unplaced.push(index),
                None => {}
            }
        }
        self.tie_to_fixed(inst, first_use, &mut claims)?;
        let clobbers = self.function.clobber_sets[usize::from(inst.clobbers)];
        if unplaced.len() > 1 {
            unplaced.sort_by_key(|&index| self.accepted(inst, index).len());
        }
        for index in unplaced {
            self.place(inst, index, clobbers, &mut claims)?;
        }

        self.arrange(first_use..range.end, clobbers, &claims);
        self.is_framed |= inst.clobbers != 0;
        self.written |= clobbers | claims.after;
        for index in range.start..first_use {
            let def = self.operands[index];
            match def.register() {
                Some(register) => self.define(register, def.vreg),
                None => self.values[def.vreg].is_read = true,
            }
        }
        Ok(())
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

    /// The def that is tied to the use at `index`.
    #[inline]
    fn tied_def(&self, inst: &MachineInst, index: usize) -> Option<usize> {
        let position = index - inst.operands.start();
        let defs = self.operands[inst.operands.range()].iter().take_while(|operand| operand.is_def());
        let mut defs = defs.map(|def| def.role == Role::TiedDef && usize::from(def.constraint) == position);
        defs.position(|is_tied| is_tied).map(|def| inst.operands.start() + def)
    }

    /// The registers that the operand at `index` could have.
    #[inline]
    fn accepted(&self, inst: &MachineInst, index: usize) -> RegSet {
        let own = self.registers_of(self.operands[index].class);
        self.tied_def(inst, index).map_or(own, |def| own & self.registers_of(self.operands[def].class))
    }

    /// Gives `register` to the operand at `index`.
    #[inline]
    fn claim(&mut self, inst: &MachineInst, index: usize, register: PReg, claims: &mut Claims) -> Result<()> {
        let Operand { vreg, role, .. } = self.operands[index];
        let is_taken = match role {
            Role::Use | Role::UseOrMemory => {
                if self.register_of(vreg) == Some(register) {
                    claims.in_place.insert(register);
                }
                let shares =
                    |other: &Operand| !other.is_def() && other.vreg == vreg && other.assigned == register.0;
                claims.before.contains(register) && !self.operands[inst.operands.range()].iter().any(shares)
            }
            Role::EarlyDef => (claims.before | claims.after).contains(register),
            Role::Def | Role::TiedDef => claims.after.contains(register),
        };
        if is_taken {
            return Err(over_constrained());
        }
        if !matches!(role, Role::Def | Role::TiedDef) {
            claims.before.insert(register);
        }
        if self.operands[index].is_def() {
            claims.after.insert(register);
        }
        self.operands[index].assigned = register.0;
        Ok(())
    }

    #[inline]
    fn tie_to_fixed(&mut self, inst: &MachineInst, first_use: usize, claims: &mut Claims) -> Result<()> {
        for index in inst.operands.start()..first_use {
            let def = self.operands[index];
            if def.role == Role::TiedDef
                && let Some(fixed) =
                    self.operands[inst.operands.start() + usize::from(def.constraint)].fixed()
            {
                self.claim(inst, index, fixed, claims)?;
            }
        }
        Ok(())
    }

    /// Finds a register for the operand at `index`, and for the def that is tied to it.
    fn place(
        &mut self,
        inst: &MachineInst,
        index: usize,
        clobbers: RegSet,
        claims: &mut Claims,
    ) -> Result<()> {
        let operand = self.operands[index];
        let tied = self.tied_def(inst, index);
        let accepted = self.accepted(inst, index);
        if self.environment.file.class(operand.class).registers.is_empty() {
            if !operand.is_def() {
                if self.values[operand.vreg].kind == Kind::Constant && !self.can_fold(&operand) {
                    return Err(Error::internal("a constant of a class without registers is not in memory"));
                }
                self.fold(index);
            }
            return Ok(());
        }
        let surviving = self.occupied - claims.dying;
        let (owner, allowed) = match (operand.role, tied) {
            (Role::Def, _) => (operand.vreg, accepted - claims.after),
            (Role::EarlyDef, _) => (operand.vreg, accepted - claims.before - claims.after),
            (_, Some(def)) => (self.operands[def].vreg, accepted - claims.before - claims.after),
            (_, None) => (operand.vreg, accepted - claims.before),
        };
        let held = if operand.is_def() { None } else { self.register_of(operand.vreg) };
        let is_plain_use = !operand.is_def() && tied.is_none();
        let copies =
            self.operands[inst.operands.range()].iter().filter(|it| !it.is_def() && it.vreg == operand.vreg);
        let copies = copies.filter_map(Operand::register).collect::<RegSet>() & accepted;
        let may_fold = is_plain_use && operand.role == Role::UseOrMemory && self.can_fold(&operand);

        let register = if let Some(held) = held.filter(|&held| allowed.contains(held))
            && (is_plain_use || claims.dying.contains(held) || (allowed - surviving).is_empty())
        {
            held
        } else if is_plain_use && let Some(copy) = copies.first() {
            copy
        } else if may_fold && held.is_none() {
            self.fold(index);
            return Ok(());
        } else {
            // What the instruction clobbers has to leave in any case.
            let free = allowed - (surviving - clobbers - claims.after);
            if free.is_empty() {
                self.cheapest(allowed).ok_or_else(over_constrained)?.0
            } else if operand.role == Role::Def {
                self.choose(owner, free, claims.dying)
            } else {
                self.choose(owner, shun(free, self.occupied), RegSet::EMPTY)
            }
        };
        self.claim(inst, index, register, claims)?;
        tied.map_or(Ok(()), |def| self.claim(inst, def, register, claims))
    }

    /// Clears the claimed and clobbered registers, and fills those of the `uses`.
    fn arrange(&mut self, uses: std::ops::Range<usize>, clobbers: RegSet, claims: &Claims) {
        let overwritten = clobbers | claims.after;
        let mut filled = claims.in_place;
        let mut loaded = SmallVec::<[(PReg, VReg); 4]>::new();
        for index in uses {
            let operand = self.operands[index];
            let Some(register) = operand.register().filter(|&register| !filled.contains(register)) else {
                continue;
            };
            filled.insert(register);
            let value = &self.values[operand.vreg];
            let class = value.class;
            let origin = match self.register_of(operand.vreg) {
                Some(held) => Origin::Place(Place::register(held), class),
                None if value.kind == Kind::Undefined => continue,
                None => {
                    if !overwritten.contains(register) && self.is_live(value) {
                        loaded.push((register, operand.vreg));
                    }
                    self.origin_in_memory(operand.vreg, self.block)
                }
            };
            self.record.shuffle.add(origin, Place::register(register), class);
        }

        let displaced = (self.occupied - claims.dying) & (overwritten | (claims.before - claims.in_place));
        self.occupied -= claims.dying;
        let mut moved = SmallVec::new();
        if !displaced.is_empty() {
            self.rescue(displaced, overwritten | claims.before, &mut moved);
        }
        if !self.record.shuffle.is_empty() {
            let cheap = self.environment.allocatable - self.costly();
            let class_in = &|_| None;
            let room = Room { classes: self.classes, cheap, kept: self.occupied | claims.in_place, class_in };
            let edits = self.record.shuffle.finish(&room).iter();
            self.allocation.edits.extend(edits.map(|&edit| BlockEdit { before: self.inst, edit }));
        }
        for (register, vreg, is_dirty) in moved {
            self.occupy(register, vreg, is_dirty);
        }
        for (register, vreg) in loaded {
            if self.register_of(vreg).is_none() && self.environment.allocatable.contains(register) {
                self.occupy(register, vreg, false);
            }
        }
    }

    /// Moves the values in `displaced` to registers outside `barred`, the dearest first, and gives up the rest.
    fn rescue(&mut self, displaced: RegSet, barred: RegSet, moved: &mut SmallVec<[(PReg, VReg, bool); 8]>) {
        /// Saving and restoring a register pays if the code that needs it runs this often, against the frame.
        const WORTH_SAVING: f32 = 0.2;
        /// A move is not worth its cost below this.
        const WORTH_MOVING: f32 = 0.1;

        let mut queue = SmallVec::<[(PReg, f32); 16]>::new();
        for register in displaced.iter() {
            let value = &self.values[self.holder(register)];
            if value.kind == Kind::Defined && !(self.registers_of(value.class) - barred).is_empty() {
                queue.push((register, self.eviction_cost(register)));
            } else {
                self.evict(register);
            }
        }
        queue.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let is_rare = self.frequency < WORTH_SAVING * self.facts.call_frequency.min(1.0);
        let unsaved = self.environment.callee_saved - self.written;
        let mut barred = if is_rare { barred | unsaved } else { barred };
        for (from, cost) in queue {
            let vreg = self.holder(from);
            let class = self.values[vreg].class;
            let allowed = self.registers_of(class) - barred;
            let free = allowed - self.occupied;
            let to = if cost < WORTH_MOVING {
                None
            } else if !free.is_empty() {
                let last_home = set_of(self.values[self.values[vreg].web].hint);
                Some(best_of(prefer(
                    set_of(self.choose(vreg, free, RegSet::EMPTY)) | (last_home & free),
                    last_home,
                )))
            } else {
                let victim = self.cheapest(allowed).filter(|victim| 2.0 * victim.1 + WORTH_MOVING < cost);
                victim.map(|(victim, _)| victim).inspect(|&victim| self.evict(victim))
            };
            let Some(to) = to else {
                self.evict(from);
                continue;
            };
            barred.insert(to);
            self.occupied.remove(from);
            self.record.shuffle.add(Origin::Place(Place::register(from), class), Place::register(to), class);
            moved.push((to, vreg, self.dirty.contains(from)));
        }
    }
}
