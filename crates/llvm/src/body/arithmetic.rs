//! Instructions that compute: operators, conversions, comparisons, selects and vector lanes.

use smallvec::SmallVec;
use tinsel_mir::{Cursor, Element, Flags, Llt, Node, Op, Result, Value};

use super::aggregates::Values;
use super::{Body, Operand};
use crate::ir::constants::{ConstantKind, ValueId, from_le_bytes, zero_extend};
use crate::ir::opcodes::{Cast, Predicate};
use crate::ir::types::Type;

impl Body<'_> {
    /// An operator of two operands of one type.
    #[inline(always)]
    pub(crate) fn operator(&mut self, op: Op, flags: Flags, a: Operand, b: Operand) -> Result<Operand> {
        self.expect(b, a.ty)?;
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem) {
            self.require_float(a)?;
        } else {
            self.require_integer(a)?;
        }
        Ok(self.combine(op, flags, a.ty.llt, a.value, b.value))
    }

    /// [`Cursor::binary`] with flags, and with the result's type stated, since `a` may be a pointer in disguise.
    #[inline(always)]
    pub(super) fn combine(&mut self, op: Op, flags: Flags, llt: Llt, a: Value, b: Value) -> Operand {
        self.produce(self.function.binary_node(op, llt, a, b).with_flags(flags))
    }

    #[inline]
    pub(super) fn require_integer(&self, a: Operand) -> Result<()> {
        self.require(a.ty.is_integer(), a.ty, "an integer or a vector of integers")
    }

    #[inline]
    pub(super) fn require_float(&self, a: Operand) -> Result<()> {
        self.require(a.ty.llt.is_float(), a.ty, "a float or a vector of floats")
    }

    #[inline]
    pub(super) fn require_scalar_integer(&self, a: Operand) -> Result<()> {
        self.require(a.ty.is_scalar_integer(), a.ty, "an integer")
    }

    #[inline]
    pub(super) fn require_single(&self, a: Operand) -> Result<()> {
        self.require(a.ty.is_single(), a.ty, "a scalar or a vector")
    }

    pub(crate) fn negate(&mut self, flags: Flags, a: Operand) -> Result<Operand> {
        self.require_float(a)?;
        Ok(self.produce(Node::new(Op::FNeg, a.ty.llt, &[a.value]).with_flags(flags)))
    }

    #[inline]
    pub(crate) fn cast(&mut self, cast: Cast, flags: Flags, a: Operand, ty: Type) -> Result<Operand> {
        let (from, to) = (a.ty.llt, ty.llt);
        let integers = a.ty.is_integer() && ty.is_integer();
        let floats = from.is_float() && to.is_float();
        let (op, is_valid) = match cast {
            Cast::Trunc => (Op::Trunc, integers && from.lane_bits() > to.lane_bits()),
            Cast::ZExt => (Op::ZExt, integers && from.lane_bits() < to.lane_bits()),
            Cast::SExt => (Op::SExt, integers && from.lane_bits() < to.lane_bits()),
            Cast::FpToUi => (Op::FpToUi, from.is_float() && ty.is_integer()),
            Cast::FpToSi => (Op::FpToSi, from.is_float() && ty.is_integer()),
            Cast::UiToFp => (Op::UiToFp, a.ty.is_integer() && to.is_float()),
            Cast::SiToFp => (Op::SiToFp, a.ty.is_integer() && to.is_float()),
            Cast::FpTrunc => (Op::FpTrunc, floats && from.lane_bits() > to.lane_bits()),
            Cast::FpExt => (Op::FpExt, floats && from.lane_bits() < to.lane_bits()),
            Cast::PtrToInt => (Op::Bitcast, from.is_pointer() && ty.is_integer()),
            Cast::IntToPtr => (Op::Bitcast, a.ty.is_integer() && to.is_pointer()),
            Cast::Bitcast => {
                let sizes_agree = a.ty.is_single() && from.bits() == to.bits();
                (Op::Bitcast, sizes_agree && from.address_space() == to.address_space())
            }
            Cast::AddrSpace => {
                let pointers = from.is_pointer() && to.is_pointer();
                (Op::AddrSpaceCast, pointers && from.address_space() != to.address_space())
            }
        };
        if !is_valid || from.lanes() != to.lanes() && cast != Cast::Bitcast {
            return Err(self.invalid_cast(a.ty, ty));
        }
        let value = match cast {
            Cast::PtrToInt => self.pointer_to_integer(a, to),
            Cast::IntToPtr => self.integer_to_pointer(a, to),
            _ if from == to => a.value,
            _ => self.emit(Node::new(op, to, &[a.value]).with_flags(flags)),
        };
        Ok(Operand { value, ty })
    }

    #[cold]
    fn invalid_cast(&self, from: Type, to: Type) -> tinsel_mir::Error {
        let types = &self.buffers.types;
        let unusable = [from, to].into_iter().find_map(|ty| types.layout(ty).err());
        unusable
            .unwrap_or_else(|| invalid!("this cast cannot turn {} into {}", types.show(from), types.show(to)))
    }

    fn pointer_to_integer(&mut self, pointer: Operand, to: Llt) -> Value {
        // A scalar pointer serves as its integer, but vector operations take their lanes' type from operands.
        let bits =
            if to.is_vector() { self.bitcast(pointer.ty.llt.as_int(), pointer.value) } else { pointer.value };
        self.resize(Op::ZExt, to, bits)
    }

    fn integer_to_pointer(&mut self, integer: Operand, to: Llt) -> Value {
        if let Some(bits) = self.function.as_const(integer.value) {
            return self.constant(to, zero_extend(bits, integer.ty.llt.lane_bits()) as i64);
        }
        let bits = self.resize(Op::ZExt, to.as_int(), integer.value);
        self.bitcast(to, bits)
    }

    #[inline(always)]
    pub(crate) fn compare(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        a: Operand,
        b: Operand,
    ) -> Result<Operand> {
        self.expect(b, a.ty)?;
        let truth = a.ty.llt.as_truth();
        let value = match predicate {
            Predicate::Int(cond) => {
                self.require(a.ty.llt.is_integral(), a.ty, "integers or pointers")?;
                let (cond, operands) = match self.function[a.value].op {
                    Op::Const => (cond.swapped(), [b.value, a.value]),
                    _ => (cond, [a.value, b.value]),
                };
                self.emit(Node::new(Op::ICmp, truth, &operands).with_attribute(cond))
            }
            Predicate::Float(cond) => {
                self.require_float(a)?;
                self.emit(
                    Node::new(Op::FCmp, truth, &[a.value, b.value]).with_attribute(cond).with_flags(flags),
                )
            }
            Predicate::Always(holds) => {
                self.require_float(a)?;
                self.constant(truth, -i64::from(holds))
            }
        };
        Ok(Operand::single(value, truth))
    }

    pub(crate) fn choose(
        &mut self,
        flags: Flags,
        condition: Operand,
        a: Operand,
        b: Operand,
    ) -> Result<Operand> {
        self.expect(b, a.ty)?;
        if condition.ty != Type::I1 {
            self.expect(condition, Type::of(a.ty.llt.as_truth()))?;
        }
        let select = |llt, a, b| Node::new(Op::Select, llt, &[condition.value, a, b]);
        if a.ty.is_single() {
            return Ok(self.produce(select(a.ty.llt, a.value, b.value).with_flags(flags)));
        }
        let pairs = self.parts(a)?.into_iter().zip(self.parts(b)?);
        let parts: Values = pairs.map(|(a, b)| self.emit(select(self.function.ty(a), a, b))).collect();
        Ok(self.join(a.ty, &parts))
    }

    pub(crate) fn freeze(&mut self, a: Operand) -> Result<Operand> {
        let mut parts = self.parts(a)?;
        for part in &mut parts {
            if !matches!(self.function[*part].op, Op::Const | Op::Bytes | Op::Symbol | Op::Slot) {
                *part = self.unary(Op::Freeze, *part);
            }
        }
        Ok(self.join(a.ty, &parts))
    }

    pub(crate) fn extract_element(&mut self, vector: Operand, index: Operand) -> Result<Operand> {
        self.require_single(vector)?;
        self.require_scalar_integer(index)?;
        if !vector.ty.llt.is_vector() {
            return Ok(vector);
        }
        Ok(self.produce(Node::new(Op::ExtractLane, vector.ty.llt.scalar(), &[vector.value, index.value])))
    }

    pub(crate) fn insert_element(
        &mut self,
        vector: Operand,
        new: Operand,
        index: Operand,
    ) -> Result<Operand> {
        self.require_single(vector)?;
        self.expect(new, Type::of(vector.ty.llt.scalar()))?;
        self.require_scalar_integer(index)?;
        if !vector.ty.llt.is_vector() {
            return Ok(new);
        }
        Ok(self.produce(Node::new(Op::InsertLane, vector.ty.llt, &[vector.value, new.value, index.value])))
    }

    /// `shufflevector`, whose mask is the constant `mask`.
    pub(crate) fn shuffle_vector(&mut self, a: Operand, b: Operand, mask: ValueId) -> Result<Operand> {
        self.require_single(a)?;
        self.expect(b, a.ty)?;
        let mask = self.shuffle_mask(mask, 2 * a.ty.llt.lanes())?;
        self.pick_lanes(a, b, &mask)
    }

    /// The lanes of the constant `id`, which are below `bound`, with -1 for an undefined one.
    fn shuffle_mask(&mut self, id: ValueId, bound: u32) -> Result<SmallVec<[i32; 32]>> {
        let constants = &self.buffers.constants;
        let mask = constants.get(id)?;
        self.require(mask.ty.llt.element() == Element::Int(32), mask.ty, "a mask of `i32` lanes")?;
        let lanes = mask.ty.llt.lanes() as usize;
        self.budget.spend(lanes as u64 / 8)?;
        let checked = |lane: u64| {
            ensure!(lane < bound.into(), "a shuffle's mask picks lane {lane} of {bound}");
            Ok(lane as i32)
        };
        let lane = |kind| match kind {
            ConstantKind::Undef => Ok(-1),
            ConstantKind::Bits(bits) => checked(zero_extend(bits, 32)),
            _ => Err(invalid!("a shuffle's mask must consist of numbers")),
        };
        let mask: SmallVec<[i32; 32]> = match mask.kind {
            ConstantKind::Bytes(_) => {
                constants.bytes_of(id).chunks(4).map(from_le_bytes).map(checked).collect()
            }
            ConstantKind::Members(_) => {
                constants.operands_of(id).iter().map(|&member| lane(constants.get(member)?.kind)).collect()
            }
            kind => lane(kind).map(|lane| smallvec::smallvec![lane; lanes]),
        }?;
        ensure!(mask.len() == lanes, "a shuffle's mask has {} lanes in place of {lanes}", mask.len());
        Ok(mask)
    }

    /// The lanes of `a` and `b` that `mask` picks. Either side may have one lane, and so be a scalar.
    pub(super) fn pick_lanes(&mut self, a: Operand, b: Operand, mask: &[i32]) -> Result<Operand> {
        let (source, lanes) = (a.ty.llt, a.ty.llt.lanes() as i32);
        let llt = self.buffers.types.vector(Type::of(source.scalar()), mask.len() as u64)?;
        self.require(llt.is_single(), llt, "a vector")?;
        let llt = llt.llt;
        if source.is_vector() && llt.is_vector() {
            let first = self.function[a.value];
            let starts_with_scalar =
                first.op == Op::InsertLane && self.function.as_const(first.args[2]) == Some(0);
            if starts_with_scalar && mask.iter().all(|&lane| lane <= 0) {
                return Ok(self.produce(Node::new(Op::Splat, llt, &[first.args[1]])));
            }
            return Ok(Operand::single(self.shuffle(a.value, b.value, mask), llt));
        }
        let pick = |&lane: &i32| {
            let from = if lane < lanes { a.value } else { b.value };
            match lane {
                -1 => self.function.undef(source.scalar()),
                _ if source.is_vector() => self.extract_lane(from, (lane % lanes) as u32),
                _ => from,
            }
        };
        let scalars: Values = mask.iter().map(pick).collect();
        let value = if llt.is_vector() { self.emit_list(Op::BuildVector, llt, &scalars) } else { scalars[0] };
        Ok(Operand::single(value, llt))
    }

    /// `value` in every lane of `llt`, unless it has that many lanes already.
    pub(super) fn spread(&mut self, llt: Llt, value: Value) -> Value {
        match self.function.as_const(value) {
            _ if self.function.ty(value).lanes() == llt.lanes() => value,
            Some(bits) => self.constant(llt, bits),
            None => self.convert(Op::Splat, llt, value),
        }
    }
}
