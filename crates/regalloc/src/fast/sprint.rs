//! A tight loop for the commonest instructions: those that find their uses in registers and a free one for their
//! def. It makes no edits and calls nothing, so its state stays in the machine's registers.

use tinsel_mir::machine::{InstFlags, MachineInst, Operand, Role};
use tinsel_regbank::{PReg, RegSet};

use super::Fast;
use crate::state::set_if;
use crate::values::Values;
use crate::walk::Walk;

impl Walk<'_, Fast<'_>> {
    /// Gives the rest of `insts`, from the first that needs more.
    #[inline(always)]
    pub(super) fn sprint<'i>(&mut self, mut insts: &'i [MachineInst]) -> &'i [MachineInst] {
        let (operands, values) = (&mut *self.operands, &mut Values(self.values.0));
        let (mut occupied, mut at) = (self.now.occupied, self.at);
        'insts: while let [inst, rest @ ..] = insts
            && inst.clobbers == 0
        {
            let operands = &mut operands[inst.operands.range()];
            let defs = usize::from(operands.first().is_some_and(Operand::is_def));
            let (defs, uses) = operands.split_at_mut(defs);
            let mut surviving = occupied;
            for operand in &mut *uses {
                let value = &values[operand.vreg];
                let register = value.register;
                // A second def is in no register yet.
                if self.now.holder(register) != operand.vreg
                    || !(occupied & self.classes[usize::from(operand.class.0)]).contains(register)
                    || operand.constraint != Operand::NONE
                {
                    break 'insts;
                }
                operand.assigned = register.0;
                surviving -= set_if(value.end <= at + 1, register);
            }
            if let [def] = defs {
                let free = self.classes[usize::from(def.class.0)] - surviving;
                let value = &values[def.vreg];
                let register = if def.role == Role::TiedDef {
                    let register = PReg(uses[usize::from(def.constraint) - 1].assigned);
                    let may_be_better_swapped =
                        (value.web != def.vreg) & inst.flags.contains(InstFlags::COMMUTES);
                    if !free.contains(register) | may_be_better_swapped {
                        break;
                    }
                    register
                } else if (def.role == Role::Def) & (def.constraint == Operand::NONE) & !free.is_empty() {
                    self.strategy.choose(values, def.vreg, free, self.reserved)
                } else {
                    break;
                };
                def.assigned = register.0;
                self.now.holders[register.index()] = def.vreg;
                self.written |= RegSet::only(register);
                let value = &mut values[def.vreg];
                (value.register, value.birthplace, value.def, value.block) =
                    (register, register, at + 1, self.block);
                surviving |= set_if(value.end > at + 1, register);
                if value.web != def.vreg {
                    values.lead_web(def.vreg, register);
                }
            }
            (occupied, at, insts) = (surviving, at + 1, rest);
        }
        (self.now.occupied, self.at) = (occupied, at);
        insts
    }
}
