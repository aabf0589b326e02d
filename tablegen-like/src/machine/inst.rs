//! Instructions: their operands, and where a `MachineInst` keeps each one.

use std::ops::RangeInclusive;

use tinsel_mir::machine::Role;

use super::{Machine, View};
use crate::source::Result;
use crate::syntax::ast::{self, Direction, Name};

/// How many immediates of a byte a `MachineInst` has room for.
const SMALL_IMMEDIATES: usize = 2;

pub(crate) struct Inst<'a> {
    pub syntax: &'a ast::Inst,
    /// As declared.
    pub operands: Vec<Operand<'a>>,
    pub needs: u64,
    pub properties: u64,
}

pub(crate) struct Operand<'a> {
    pub syntax: &'a ast::Operand,
    pub kind: OperandKind,
}

#[derive(Clone, Copy)]
pub(crate) enum OperandKind {
    Register {
        view: View,
        role: Role,
        /// Its index among the register operands.
        position: usize,
        /// The fixed register, or the position of a tied def's use.
        constraint: Option<usize>,
        memory: Option<Memory>,
    },
    Memory(Memory),
    Immediate {
        number: usize,
        slot: Slot,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// 0 for an address that is not accessed.
    pub bits: i64,
    pub align: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Small(usize),
    Wide,
}

impl Operand<'_> {
    pub(crate) fn is_input(&self) -> bool {
        self.syntax.direction == Direction::In
    }

    pub(crate) fn is_result(&self) -> bool {
        matches!(self.syntax.direction, Direction::Out | Direction::Early)
    }

    pub(crate) fn memory(&self) -> Option<Memory> {
        match self.kind {
            OperandKind::Register { memory, .. } => memory,
            OperandKind::Memory(memory) => Some(memory),
            OperandKind::Immediate { .. } => None,
        }
    }

    pub(crate) fn position(&self) -> Option<usize> {
        if let OperandKind::Register { position, .. } = self.kind { Some(position) } else { None }
    }

    /// What a rule sees of the operand. An instruction's variants must agree on it.
    fn interface(&self) -> (bool, bool, Option<usize>, bool, Option<usize>) {
        let immediate =
            if let OperandKind::Immediate { number, .. } = self.kind { Some(number) } else { None };
        (self.is_input(), self.is_result(), self.position(), self.memory().is_some(), immediate)
    }
}

impl<'a> Inst<'a> {
    pub(crate) fn operand(&self, name: &str) -> Option<&Operand<'a>> {
        self.operands.iter().find(|operand| *operand.syntax.name.text == *name)
    }

    /// The register operands in the order of a `MachineInst`.
    pub(crate) fn registers(&self) -> Vec<&Operand<'a>> {
        let mut registers: Vec<_> =
            self.operands.iter().filter(|operand| operand.position().is_some()).collect();
        registers.sort_by_key(|operand| operand.position());
        registers
    }
}

impl<'a> Machine<'a> {
    pub(super) fn declare_inst(&mut self, syntax: &'a ast::Inst) -> Result<()> {
        let name = &syntax.name;
        Name::check_distinct(syntax.operands.iter().map(|operand| &operand.name), "operand")?;
        let mut operands =
            syntax.operands.iter().map(|operand| self.operand(operand)).collect::<Result<Vec<_>>>()?;
        if let Some(second) = operands.iter().filter(|operand| operand.memory().is_some()).nth(1) {
            return Err(second.syntax.name.span.error("an instruction has at most one memory operand"));
        }
        let inputs = operands.iter().filter(|operand| operand.is_input() && operand.position().is_some());
        if syntax.commutes && inputs.count() < 2 {
            return Err(name.span.error("an instruction that `commutes` has two register inputs"));
        }
        place_registers(&mut operands)?;
        self.place_immediates(&mut operands)?;
        let (needs, properties) =
            (self.features.mask(&syntax.needs)?, self.properties.mask(&syntax.properties)?);
        let inst = Inst { syntax, operands, needs, properties };

        let Some(number) = self.insts.find(&name.text) else {
            return self.insts.declare(name, vec![inst]).map(drop);
        };
        for earlier in &self.insts[number] {
            let problem = if !earlier
                .operands
                .iter()
                .map(Operand::interface)
                .eq(inst.operands.iter().map(Operand::interface))
            {
                "has other operands than"
            } else if earlier.needs & !self.closure(needs) == 0 {
                "needs all the features of, and so always loses to,"
            } else {
                continue;
            };
            let error = name.span.error(format!("this variant of `{name}` {problem} an earlier one"));
            return Err(error.note(earlier.syntax.name.span, "the earlier one"));
        }
        self.insts[number].push(inst);
        Ok(())
    }

    fn operand(&self, syntax: &'a ast::Operand) -> Result<Operand<'a>> {
        let align = syntax.align.as_ref().map_or(Ok(1), |align| self.evaluate_in(align, 1..=128))?;
        let memory = |kind: &Name| {
            let digits = kind.text.strip_prefix("mem")?;
            Some(Memory {
                bits: if digits.is_empty() { 0 } else { digits.parse::<u16>().ok()?.into() },
                align,
            })
        };
        let register = |kind: &Name, memory: Option<Memory>| {
            let role = match syntax.direction {
                Direction::In if memory.is_some() => Role::UseOrMemory,
                Direction::In => Role::Use,
                _ if syntax.tied.is_some() => Role::TiedDef,
                Direction::Out | Direction::Clobber => Role::Def,
                Direction::Early | Direction::Scratch => Role::EarlyDef,
            };
            let view = *self.views.lookup(kind)?;
            let fixed = |name: &Name| match self.registers.number(name)? {
                number if self.classes[view.class].registers >> number & 1 != 0 => Ok(number),
                _ => Err(name.span.error(format!("`{name}` is not in `{kind}`"))),
            };
            let constraint = syntax.register.as_ref().map(fixed).transpose()?;
            Ok(OperandKind::Register { view, role, position: 0, constraint, memory })
        };
        let kind = match syntax.kinds.as_slice() {
            [only] => match (memory(only), self.immediates.find(&only.text)) {
                (Some(memory), _) => OperandKind::Memory(memory),
                (None, Some(number)) => OperandKind::Immediate { number, slot: Slot::Wide },
                (None, None) => register(only, None)?,
            },
            [class, other] if memory(other).is_some() => register(class, memory(other))?,
            kinds => return Err(kinds[1].span.error("only a register and `memN` can be alternatives")),
        };
        let operand = Operand { syntax, kind };
        let is_plain_register = operand.position().is_some() && operand.memory().is_none();
        let is_constrained = !operand.is_input() || syntax.register.is_some() || syntax.tied.is_some();
        if is_constrained && !is_plain_register
            || syntax.tied.is_some() && (operand.is_input() || syntax.register.is_some())
        {
            return Err(syntax
                .name
                .span
                .error("only a register can be written, and be either `tied` as an output or `at` a place"));
        }
        Ok(operand)
    }

    /// Gives each immediate that fits a byte a small slot, and one other the wide one.
    fn place_immediates(&self, operands: &mut [Operand]) -> Result<()> {
        let mut free: Vec<_> = (0..SMALL_IMMEDIATES).map(Slot::Small).chain([Slot::Wide]).collect();
        for operand in operands {
            let OperandKind::Immediate { number, slot } = &mut operand.kind else { continue };
            let is_small = fits_byte(&self.immediates[*number].range);
            let found = free.iter().position(|&slot| is_small || slot == Slot::Wide);
            *slot = free.remove(found.ok_or_else(|| {
                let limit = format!(
                    "an instruction has room for {SMALL_IMMEDIATES} immediates in 0..255, and one other"
                );
                operand.syntax.name.span.error(limit)
            })?);
        }
        Ok(())
    }
}

fn fits_byte(range: &RangeInclusive<i64>) -> bool {
    *range.start() >= 0 && *range.end() <= 255
}

/// Numbers the register operands: defs, then uses, then the use that may be in memory.
fn place_registers(operands: &mut [Operand]) -> Result<()> {
    let mut order: Vec<usize> = (0..operands.len()).filter(|&at| operands[at].position().is_some()).collect();
    order.sort_by_key(|&at| (operands[at].is_input(), operands[at].memory().is_some()));
    for (place, &at) in order.iter().enumerate() {
        let find_use = |name: &Name| {
            let is_it = |use_: &Operand| {
                use_.syntax.name.text == name.text && use_.is_input() && use_.memory().is_none()
            };
            let found = order.iter().position(|&other| is_it(&operands[other]));
            found
                .ok_or_else(|| name.span.error(format!("`{name}` is not an input that is always a register")))
        };
        let tied = operands[at].syntax.tied.as_ref().map(find_use).transpose()?;
        if let OperandKind::Register { position, constraint, .. } = &mut operands[at].kind {
            (*position, *constraint) = (place, tied.or(*constraint));
        }
    }
    Ok(())
}
