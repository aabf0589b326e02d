//! Rotations, funnel shifts, and the vector shifts that a CPU lacks.

use tinsel_mir::{Cursor, IntCond, Llt, Node, Op, Value};

use super::Rewriter;

const SHIFTS: [(Op, Op); 3] = [(Op::Shl, Op::ShlAll), (Op::LShr, Op::LShrAll), (Op::AShr, Op::AShrAll)];

/// The form of a shift that takes one count for all lanes.
pub(super) fn by_one_count(op: Op) -> Op {
    SHIFTS.into_iter().find(|forms| forms.0 == op).map_or(op, |forms| forms.1)
}

/// The form of a shift that takes a count for each lane. Other operations stay as they are.
pub(super) fn by_each_count(op: Op) -> Op {
    SHIFTS.into_iter().find(|forms| forms.1 == op).map_or(op, |forms| forms.0)
}

impl Rewriter<'_> {
    pub(super) fn expand_funnel_shift(&mut self, node: Node) -> Value {
        let (ty, bits) = (node.ty, node.ty.lane_bits());
        let is_left = matches!(node.op, Op::RotL | Op::FShl);
        let [high, low, count] =
            if node.op.arity() == 2 { [0, 0, 1].map(|at| node.args[at]) } else { node.args };
        let [rotate, opposite, funnel] =
            if is_left { [Op::RotL, Op::RotR, Op::FShl] } else { [Op::RotR, Op::RotL, Op::FShr] };
        if high == low {
            if self.types.has(rotate, ty) {
                return self.binary(rotate, high, count);
            } else if self.types.has(opposite, ty) {
                let count = self.neg(count);
                return self.binary(opposite, high, count);
            } else if self.types.has(funnel, ty) {
                return self.ternary(funnel, [high, high, count]);
            }
        }
        let count = self.modulo_width(count);
        let (from_high, from_low) = match self.unsigned(count) {
            Some(0) => return if is_left { high } else { low },
            Some(count) => {
                let left = if is_left { count as u32 } else { bits - count as u32 };
                (self.shl(high, left), self.lshr(low, bits - left))
            }
            // The other operand moves in two steps, since one would be by the whole width if the count is 0.
            None => {
                let rest = if bits.is_power_of_two() {
                    self.xor(count, bits - 1)
                } else {
                    self.subtract_from((bits - 1).into(), count)
                };
                if is_left {
                    let low = self.lshr(low, 1);
                    (self.shl(high, count), self.lshr(low, rest))
                } else {
                    let high = self.shl(high, 1);
                    (self.shl(high, rest), self.lshr(low, count))
                }
            }
        };
        self.or(from_high, from_low)
    }

    fn modulo_width(&mut self, count: Value) -> Value {
        let ty = self.ty(count);
        let bits = ty.lane_bits();
        match self.unsigned(count) {
            Some(count) => self.constant(ty, (count % u64::from(bits)) as i64),
            None if bits.is_power_of_two() => self.and(count, bits - 1),
            None => self.apply(Op::URem, count, bits),
        }
    }

    /// The scalar that is in every lane of `vector`, if one is known.
    fn common_lane(&mut self, vector: Value) -> Option<Value> {
        let mut node = self.node(vector);
        if node.op == Op::Parts {
            let parts = self.parts(vector);
            node = self.node(parts.iter().all(|&part| part == parts[0]).then_some(parts[0])?);
        }
        match node.op {
            Op::Const => Some(self.constant(node.ty.scalar(), node.immediate())),
            Op::Splat => Some(node.args[0]),
            _ => None,
        }
    }

    pub(super) fn expand_vector_shift(&mut self, node: Node) -> Option<Value> {
        let ([a, count, _], ty) = (node.args, node.ty);
        let (each, all) = (by_each_count(node.op), by_one_count(node.op));
        if !ty.is_vector() {
            return None;
        }
        if node.op == all {
            return self.expand_uniform_shift(node);
        }
        if let Some(count) = self.common_lane(count) {
            let count = self.resize(Op::ZExt, Llt::I32, count);
            return Some(self.binary(all, a, count));
        }
        if each == Op::AShr && self.types.has(Op::LShr, ty) {
            return Some(self.signed_from_unsigned_shift(Op::LShr, a, count));
        }
        if each == Op::Shl && self.is_constant(count) && ty.lane_bits() < 64 {
            let counts = self.function.constant_bytes(self.function.resolve(count))?.into_owned();
            let lane_bytes = ty.lane_bits() as usize / 8;
            let factors = self.constant_lanes(ty, |lane| 1 << (counts[lane as usize * lane_bytes] & 63));
            return Some(self.mul(a, factors));
        }
        if ty.lane_bits() >= 32 {
            // Shifts all lanes by each count in turn, and keeps the lane that the count belongs to.
            return Some((0..ty.lanes()).fold(a, |result, index| {
                let count = self.lane(count, index);
                let count = self.resize(Op::ZExt, Llt::I32, count);
                let shifted = self.binary(all, a, count);
                let source = |lane| (if lane == index { lane + ty.lanes() } else { lane }) as i32;
                if index == 0 { shifted } else { self.pick(result, shifted, ty.lanes(), source) }
            }));
        }
        // Takes one bit of the counts at a time.
        Some((0..ty.lane_bits().ilog2()).fold(a, |result, step| {
            let in_top_bit = self.shl(count, ty.lane_bits() - 1 - step);
            let (moves, shifted) =
                (self.compare(IntCond::Slt, in_top_bit, 0), self.apply(each, result, 1u32 << step));
            self.select(moves, shifted, result)
        }))
    }

    fn expand_uniform_shift(&mut self, node: Node) -> Option<Value> {
        let ([a, count, _], ty) = (node.args, node.ty);
        let (each, known) = (by_each_count(node.op), self.unsigned(count));
        if self.types.has(each, ty) {
            let count = self.resize(Op::ZExt, ty.scalar(), count);
            let counts = self.splat(ty, count);
            return Some(self.binary(each, a, counts));
        }
        let is_sign_mask = each == Op::AShr && known == Some((ty.lane_bits() - 1).into());
        if is_sign_mask && self.types.has(Op::ICmp, ty) {
            let is_negative = self.compare(IntCond::Slt, a, 0);
            return Some(self.convert(Op::SExt, ty, is_negative));
        }
        if is_sign_mask && ty.lane_bits() == 64 {
            let halves = self.bitcast(Llt::I32.with_lanes(2 * ty.lanes()), a);
            let signs = self.sign_mask(halves);
            let signs = self.pick(signs, signs, 2 * ty.lanes(), |lane| lane as i32 | 1);
            return Some(self.bitcast(ty, signs));
        }
        if each == Op::AShr {
            return Some(self.signed_from_unsigned_shift(Op::LShrAll, a, count));
        }
        if each == Op::Shl && known == Some(1) {
            return Some(self.add(a, a));
        }
        if ty.lane_bits() != 8 || !ty.lanes().is_multiple_of(2) {
            return None;
        }
        // Shifts pairs of bytes, and clears the bits that crossed over.
        let words = self.bitcast(Llt::I16.with_lanes(ty.lanes() / 2), a);
        let shifted = self.binary(node.op, words, count);
        let (shifted, byte) = (self.bitcast(ty, shifted), self.constant(Llt::I32, 255));
        let kept = self.binary(each, byte, count);
        let kept = self.convert(Op::Trunc, Llt::I8, kept);
        let kept = self.splat(ty, kept);
        Some(self.and(shifted, kept))
    }

    /// `ashr` from the unsigned shift `op`: flipping the moved sign bit and subtracting it spreads it.
    fn signed_from_unsigned_shift(&mut self, op: Op, a: Value, count: Value) -> Value {
        let ty = self.ty(a);
        let sign = match self.unsigned(count).filter(|&count| count < ty.lane_bits().into()) {
            Some(count) => self.constant(ty, 1 << (u64::from(ty.lane_bits()) - 1 - count)),
            None => {
                let sign = self.sign_bit(ty);
                self.binary(op, sign, count)
            }
        };
        let shifted = self.binary(op, a, count);
        self.negate_where(sign, shifted)
    }
}
