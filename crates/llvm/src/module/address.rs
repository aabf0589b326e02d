//! Evaluates the constant expressions of initializers to what a linker can compute.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tinsel_mir::{Error, IntCond, Llt, Op, Result, Symbol};

use super::Bindings;
use crate::ir::Unit;
use crate::ir::constants::{Constant, ConstantKind, Operator, ValueId, sign_extend, zero_extend};
use crate::ir::opcodes::{Cast, Predicate};
use crate::ir::types::{Shape, Type};

/// `plus + number - minus`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Address {
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
    /// Sign-extended from its type's width.
    pub number: i64,
    /// The address space that `plus` is cast to.
    pub space: u32,
}

impl Address {
    fn number(number: i64) -> Address {
        Address { number, ..Address::default() }
    }

    pub(super) fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    fn negated(self) -> Address {
        Address { plus: self.minus, minus: self.plus, number: self.number.wrapping_neg(), space: self.space }
    }

    fn add(self, other: Address) -> Option<Address> {
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        for added in &mut plus {
            if let Some(subtracted) = minus.iter_mut().find(|subtracted| *subtracted == added) {
                (*added, *subtracted) = (None, None);
            }
        }
        let only = |[a, b]: [Option<Symbol>; 2]| (a.is_none() || b.is_none()).then_some(a.or(b));
        let space = if self.plus.is_some() { self.space } else { other.space };
        Some(Address {
            plus: only(plus)?,
            minus: only(minus)?,
            number: self.number.wrapping_add(other.number),
            space,
        })
    }
}

pub(super) struct Evaluator<'e> {
    unit: &'e Unit<'e>,
    bindings: &'e Bindings,
    /// The expressions met so far. One whose operands are being evaluated has no value yet.
    values: FxHashMap<ValueId, Option<Address>>,
}

fn too_complex() -> Error {
    unsupported!("a constant expression that a linker cannot compute")
}

impl<'e> Evaluator<'e> {
    pub(super) fn new(unit: &'e Unit, bindings: &'e Bindings) -> Evaluator<'e> {
        Evaluator { unit, bindings, values: FxHashMap::default() }
    }

    /// The value of a scalar constant.
    pub(super) fn evaluate(&mut self, root: ValueId) -> Result<Address> {
        let constants = &self.unit.constants;
        let mut pending: SmallVec<[(ValueId, bool); 8]> = smallvec::smallvec![(root, false)];
        while let Some((id, has_operands)) = pending.pop() {
            let Constant { ty, kind: ConstantKind::Expression(operator, _) } = constants.get(id)? else {
                continue;
            };
            if has_operands {
                let mut value = self.apply(operator, ty, constants.operands_of(id))?;
                value.number = sign_extend(value.number, ty.llt.bits());
                self.values.insert(id, Some(value));
            } else if let Some(known) = self.values.get(&id) {
                ensure!(known.is_some(), "a constant contains itself");
            } else {
                self.values.insert(id, None);
                pending.push((id, true));
                pending.extend(constants.operands_of(id).iter().map(|&operand| (operand, false)));
            }
        }
        self.known(root).map(|(value, _)| value)
    }

    /// The value and the type of a constant whose operands have been evaluated.
    fn known(&self, id: ValueId) -> Result<(Address, Llt)> {
        let Constant { ty, kind } = self.unit.constants.get(id)?;
        if !ty.is_single() || ty.llt.is_vector() || ty.llt.bits() > 64 {
            return Err(too_complex());
        }
        let symbol = |symbol| Address {
            plus: Some(symbol),
            space: ty.llt.address_space().unwrap_or(0),
            ..Address::default()
        };
        let value = match kind {
            ConstantKind::Undef => Address::default(),
            ConstantKind::Bits(bits) => Address::number(sign_extend(bits, ty.llt.bits())),
            ConstantKind::Global => symbol(self.bindings.symbol(self.unit, id)?),
            ConstantKind::Label { function, block } => symbol(self.bindings.label(function, block)?),
            ConstantKind::Expression(..) => {
                self.values.get(&id).copied().flatten().ok_or_else(too_complex)?
            }
            ConstantKind::Refused(what) => return Err(unsupported!("{what}")),
            _ => return Err(too_complex()),
        };
        Ok((value, ty.llt))
    }

    fn apply(&self, operator: Operator, ty: Type, operands: &[ValueId]) -> Result<Address> {
        let operands = operands.iter().map(|&id| self.known(id)).collect::<Result<SmallVec<[_; 4]>>>()?;
        let value = match (operator, &operands[..]) {
            (Operator::Cast(cast), &[(a, from)]) => convert(cast, a, from, ty.llt),
            (Operator::Gep(source), &[(base, _), ref indices @ ..]) => {
                base.add(Address::number(self.displacement(source, indices)?))
            }
            (Operator::Binary(Op::Add), &[(a, _), (b, _)]) => a.add(b),
            (Operator::Binary(Op::Sub), &[(a, _), (b, _)]) => a.add(b.negated()),
            (Operator::Binary(op), &[(a, llt), (b, _)]) => a
                .as_number()
                .zip(b.as_number())
                .and_then(|(a, b)| arithmetic(op, llt.bits(), a, b))
                .map(Address::number),
            (Operator::Compare(Predicate::Int(cond @ (IntCond::Eq | IntCond::Ne))), &[(a, _), (b, _)]) => {
                let difference = a.add(b.negated()).and_then(Address::as_number);
                difference
                    .map(|difference| Address::number(((difference == 0) == (cond == IntCond::Eq)).into()))
            }
            (Operator::Select, &[(condition, _), (a, _), (b, _)]) => {
                condition.as_number().map(|holds| if holds != 0 { a } else { b })
            }
            _ => None,
        };
        value.ok_or_else(too_complex)
    }

    fn displacement(&self, source: Type, indices: &[(Address, Llt)]) -> Result<i64> {
        let types = &self.unit.types;
        let (mut current, mut total) = (source, 0u64);
        for (depth, &(index, _)) in indices.iter().enumerate() {
            let index = index.as_number().ok_or_else(too_complex)? as u64;
            current = match *types.shape(current) {
                _ if depth == 0 => current,
                Shape::Array { element, .. } => element,
                _ if current.is_single() => Type::of(current.llt.scalar()),
                _ => {
                    let member = types.member(current, index)?;
                    (current, total) = (member.ty, total.wrapping_add(member.offset));
                    continue;
                }
            };
            total = total.wrapping_add(types.layout(current)?.bytes.wrapping_mul(index));
        }
        Ok(total as i64)
    }
}

fn convert(cast: Cast, a: Address, from: Llt, to: Llt) -> Option<Address> {
    match cast {
        Cast::AddrSpace => Some(Address { space: to.address_space()?, ..a }),
        // A narrower field truncates, and the linker checks that nothing is lost.
        Cast::Bitcast | Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr if to.bits() <= from.bits() => Some(a),
        Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr => {
            Some(Address::number(zero_extend(a.as_number()?, from.bits()) as i64))
        }
        Cast::SExt => a.as_number().map(Address::number),
        _ => None,
    }
}

fn arithmetic(op: Op, bits: u32, a: i64, b: i64) -> Option<i64> {
    let (unsigned_a, unsigned_b) = (zero_extend(a, bits), zero_extend(b, bits));
    let count = u32::try_from(unsigned_b).ok();
    match op {
        Op::Mul => Some(a.wrapping_mul(b)),
        Op::And => Some(a & b),
        Op::Or => Some(a | b),
        Op::Xor => Some(a ^ b),
        Op::SDiv => a.checked_div(b),
        Op::SRem => a.checked_rem(b),
        Op::UDiv => unsigned_a.checked_div(unsigned_b).map(|quotient| quotient as i64),
        Op::URem => unsigned_a.checked_rem(unsigned_b).map(|remainder| remainder as i64),
        Op::Shl => a.checked_shl(count?),
        Op::AShr => a.checked_shr(count?),
        Op::LShr => unsigned_a.checked_shr(count?).map(|shifted| shifted as i64),
        _ => None,
    }
}
