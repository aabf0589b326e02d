//! Intrinsics that work across lanes. Most are shuffles.

use tinsel_mir::{Cursor, Flags, IntCond, Llt, Node, Op, ReduceOp, Result};

use super::arguments;
use crate::body::aggregates::Values;
use crate::body::{Body, Operand};
use crate::ir::constants::sign_extend;
use crate::ir::types::{Shape, Type};

fn lanes(operand: Operand) -> i32 {
    operand.ty.llt.lanes() as i32
}

impl Body<'_> {
    pub(super) fn reduce(&mut self, op: ReduceOp, flags: Flags, args: &[Operand]) -> Result<Operand> {
        let (start, vector) = if matches!(op, ReduceOp::FAdd | ReduceOp::FMul) {
            arguments(args).map(|[start, vector]| (Some(start), vector))?
        } else {
            arguments(args).map(|[vector]| (None, vector))?
        };
        if op >= ReduceOp::FAdd { self.require_float(vector) } else { self.require_integer(vector) }?;
        let (llt, is_vector) = (vector.ty.llt.scalar(), vector.ty.llt.is_vector());
        start.into_iter().try_for_each(|start| self.expect(start, Type::of(llt)))?;
        let reduction =
            |kind, operands: &[_]| Node::new(kind, llt, operands).with_attribute(op).with_flags(flags);
        if let Some(start) = start.filter(|_| is_vector && !flags.contains(Flags::REASSOC)) {
            return Ok(self.produce(reduction(Op::ReduceInOrder, &[vector.value, start.value])));
        }
        let combined = if is_vector { self.produce(reduction(Op::Reduce, &[vector.value])) } else { vector };
        Ok(start.map_or(combined, |start| self.combine(op.op(), flags, llt, start.value, combined.value)))
    }

    fn permute(&mut self, a: Operand, b: Operand, mask: impl Iterator<Item = i32>) -> Result<Operand> {
        self.require_single(a)?;
        self.expect(b, a.ty)?;
        let mask: Vec<i32> = mask.collect();
        self.budget.spend(mask.len() as u64 / 8)?;
        self.pick_lanes(a, b, &mask)
    }

    pub(super) fn reverse(&mut self, [a]: [Operand; 1]) -> Result<Operand> {
        self.permute(a, a, (0..lanes(a)).rev())
    }

    /// The first lane of a part of `whole` that has `part` lanes and starts at `index`.
    fn first_lane(&self, whole: Operand, part: u32, index: Operand) -> Result<i32> {
        let first = self.immediate(index)?;
        ensure!(first.saturating_add(part.into()) <= lanes(whole) as u64, "the part does not fit the vector");
        Ok(first as i32)
    }

    pub(super) fn extract_vector(&mut self, ty: Type, [whole, index]: [Operand; 2]) -> Result<Operand> {
        let first = self.first_lane(whole, ty.llt.lanes(), index)?;
        self.permute(whole, whole, first..first + ty.llt.lanes() as i32)
    }

    pub(super) fn insert_vector(&mut self, [whole, part, index]: [Operand; 3]) -> Result<Operand> {
        let first = self.first_lane(whole, part.ty.llt.lanes(), index)?;
        let (count, inside) = (lanes(whole), first..first + lanes(part));
        let widened = self.widen(part, count)?;
        self.permute(
            whole,
            widened,
            (0..count).map(|lane| if inside.contains(&lane) { count + lane - first } else { lane }),
        )
    }

    /// `part`, and then undefined lanes up to `count`.
    fn widen(&mut self, part: Operand, count: i32) -> Result<Operand> {
        self.permute(part, part, (0..count).map(|lane| if lane < lanes(part) { lane } else { -1 }))
    }

    /// A window into `a` and `b` side by side. Without a stated direction, a negative offset is from the end.
    pub(super) fn splice(&mut self, from_end: Option<bool>, [a, b, offset]: [Operand; 3]) -> Result<Operand> {
        let (count, offset) = (i64::from(lanes(a)), sign_extend(self.immediate(offset)? as i64, 32));
        let first = match from_end {
            Some(true) => count - offset,
            None if offset < 0 => count + offset,
            _ => offset,
        };
        ensure!((0..=count).contains(&first), "the offset is out of range");
        self.permute(a, b, first as i32..(first + count) as i32)
    }

    pub(super) fn interleave(&mut self, factor: i32, args: &[Operand]) -> Result<Operand> {
        ensure!(args.len() == factor as usize, "expected {factor} arguments, found {}", args.len());
        let (each, count) = (lanes(args[0]), lanes(args[0]) * factor);
        let pick = |lane: i32| {
            [lane / factor, each + lane / factor].get((lane % factor) as usize).copied().unwrap_or(-1)
        };
        let mut result = self.permute(args[0], args[1], (0..count).map(pick))?;
        for (turn, &arg) in (2..).zip(&args[2..]) {
            self.expect(arg, args[0].ty)?;
            let widened = self.widen(arg, count)?;
            let mask =
                (0..count).map(|lane| if lane % factor == turn { count + lane / factor } else { lane });
            result = self.permute(result, widened, mask)?;
        }
        Ok(result)
    }

    pub(super) fn deinterleave(&mut self, factor: i32, [whole]: [Operand; 1]) -> Result<Operand> {
        ensure!(lanes(whole) % factor == 0, "the lanes do not divide by {factor}");
        let part = |first| self.permute(whole, whole, (first..lanes(whole)).step_by(factor as usize));
        let parts = (0..factor).map(part).collect::<Result<Vec<_>>>()?;
        let ty = self
            .buffers
            .types
            .intern(Shape::Struct { fields: parts.iter().map(|part| part.ty).collect(), packed: false });
        Ok(self.join(ty, &parts.iter().map(|part| part.value).collect::<Values>()))
    }

    /// Each lane's number.
    pub(super) fn steps(&mut self, ty: Type) -> Result<Operand> {
        self.require(ty.is_integer(), ty, "a vector of integers")?;
        self.budget.spend(u64::from(ty.llt.store_bytes()) / 16)?;
        let lane_bytes = ty.llt.scalar().store_bytes() as usize;
        let padded = |lane: u32| lane.to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(lane_bytes);
        let bytes: Vec<u8> = (0..ty.llt.lanes()).flat_map(padded).collect();
        Ok(Operand { value: self.function.constant_from_bytes(ty.llt, &bytes), ty })
    }

    /// The number of the first lane that is not zero, or else the number of lanes.
    pub(super) fn first_lane_on(
        &mut self,
        ty: Type,
        [vector, _zero_is_poison]: [Operand; 2],
    ) -> Result<Operand> {
        self.require_integer(vector)?;
        self.require(ty.is_scalar_integer(), ty, "an integer")?;
        let (lanes, mut on) = (vector.ty.llt.lanes(), vector.value);
        if vector.ty.llt.lane_bits() > 1 {
            on = self.icmp_const(IntCond::Ne, on, 0);
        }
        let bits = self.bitcast(Llt::int(lanes), on);
        let count = self.unary(Op::Cttz, bits);
        Ok(Operand { value: self.resize(Op::ZExt, ty.llt, count), ty })
    }

    /// Whether `base` plus each lane's number is below `end`.
    pub(super) fn active_lanes(&mut self, ty: Type, [base, end]: [Operand; 2]) -> Result<Operand> {
        self.require_scalar_integer(base)?;
        self.expect(end, base.ty)?;
        let counts = self.buffers.types.vector(base.ty, ty.llt.lanes().into())?;
        let steps = self.steps(counts)?;
        let left = self.combine(Op::USubSat, Flags::empty(), base.ty.llt, end.value, base.value);
        let left = self.spread(counts.llt, left.value);
        let truth = counts.llt.as_truth();
        Ok(Operand::single(self.icmp(IntCond::Ult, steps.value, left), truth))
    }
}
