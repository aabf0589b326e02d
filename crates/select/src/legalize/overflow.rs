//! Arithmetic that looks past the width of its type: overflow, saturation and high products.

use tinsel_mir::{Cursor, IntCond, Llt, Node, Op, Value};

use super::Rewriter;
use super::types::{Shape, int_lanes};

impl Rewriter<'_> {
    pub(super) fn expand_overflow(&mut self, node: Node) -> Value {
        let [a, b, carry] = node.args;
        let (result, overflow) = match node.op {
            Op::UAddO => {
                let sum = self.add(a, b);
                (sum, self.icmp(IntCond::Ult, sum, a))
            }
            Op::USubO => (self.sub(a, b), self.icmp(IntCond::Ult, a, b)),
            Op::SAddO | Op::SSubO => {
                let (result, in_top_bit) = self.signed_overflow(node.op == Op::SAddO, a, b);
                (result, self.compare(IntCond::Slt, in_top_bit, 0))
            }
            Op::AddCarry | Op::SubBorrow => {
                let op = if node.op == Op::AddCarry { Op::UAddO } else { Op::USubO };
                let carry = self.resize(Op::ZExt, node.ty, carry);
                let (partial, first) = self.with_flag(op, &[a, b]);
                let (result, second) = self.with_flag(op, &[partial, carry]);
                (result, self.or(first, second))
            }
            Op::UMulO => {
                let (low, high) = self.mul_wide(a, b);
                (low, self.compare(IntCond::Ne, high, 0))
            }
            _ => {
                let (low, high) = (self.mul(a, b), self.binary(Op::SMulHi, a, b));
                let sign = self.sign_mask(low);
                (low, self.icmp(IntCond::Ne, high, sign))
            }
        };
        self.pair(result, overflow)
    }

    /// The sum or difference, and a value whose top bit says whether it overflowed.
    fn signed_overflow(&mut self, is_sum: bool, a: Value, b: Value) -> (Value, Value) {
        let result = self.binary(if is_sum { Op::Add } else { Op::Sub }, a, b);
        let (changed, possible) = (self.xor(a, result), self.xor(b, if is_sum { result } else { a }));
        (result, self.and(changed, possible))
    }

    pub(super) fn expand_saturation(&mut self, node: Node) -> Value {
        let ([a, b, _], ty) = (node.args, node.ty);
        let (result, overflow) = match node.op {
            Op::UAddSat if ty.is_vector() && self.types.has(Op::UMin, ty) => {
                let room = self.not(b);
                let fitting = self.binary(Op::UMin, a, room);
                return self.add(fitting, b);
            }
            Op::USubSat if ty.is_vector() && self.types.has(Op::UMax, ty) => {
                let enough = self.binary(Op::UMax, a, b);
                return self.sub(enough, b);
            }
            Op::UAddSat => self.with_flag(Op::UAddO, &[a, b]),
            Op::USubSat => self.with_flag(Op::USubO, &[a, b]),
            Op::SAddSat => self.with_flag(Op::SAddO, &[a, b]),
            Op::SSubSat => self.with_flag(Op::SSubO, &[a, b]),
            op => {
                let shifted = self.shl(a, b);
                let back = self.binary(if op == Op::SShlSat { Op::AShr } else { Op::LShr }, shifted, b);
                (shifted, self.icmp(IntCond::Ne, back, a))
            }
        };
        let limit = match node.op {
            Op::UAddSat | Op::UShlSat => self.constant(ty, -1),
            Op::USubSat => self.constant(ty, 0),
            // A signed result overflows toward the sign of the first operand.
            _ => {
                let (sign, greatest) = (self.sign_mask(a), self.all_but_sign(ty));
                self.xor(sign, greatest)
            }
        };
        self.select(overflow, limit, result)
    }

    /// A type that holds any product of two of `ty`, if multiplying in it is the best way to the high half.
    fn product_type(&self, ty: Llt) -> Option<Llt> {
        let double = int_lanes(ty, 2 * ty.lane_bits());
        match self.types.shape(ty) {
            _ if ty.is_vector() => self.types.has(Op::Mul, double).then_some(double),
            Shape::Legal => {
                let mut wider = self.types.wider_integers(ty);
                wider.find(|&wide| wide.bits() >= double.bits() && self.types.is_native(Op::Mul, wide))
            }
            _ => Some(double),
        }
    }

    pub(super) fn expand_high_product(&mut self, node: Node) -> Option<Value> {
        let ([a, b, _], ty) = (node.args, node.ty);
        let is_signed = node.op == Op::SMulHi;
        if node.op == Op::UMulWide && self.types.has(Op::UMulHi, ty) {
            let (low, high) = (self.mul(a, b), self.binary(Op::UMulHi, a, b));
            return Some(self.pair(low, high));
        }
        if node.op == Op::UMulHi && self.types.is_native(Op::UMulWide, ty) {
            return Some(self.mul_wide(a, b).1);
        }
        let corrects_unsigned = is_signed && ty.is_vector() && self.types.has(Op::UMulHi, ty);
        let (product, high) = if let Some(wide) = self.product_type(ty).filter(|_| !corrects_unsigned) {
            let [a, b] =
                [a, b].map(|factor| self.convert(if is_signed { Op::SExt } else { Op::ZExt }, wide, factor));
            let product = self.mul(a, b);
            let high = self.lshr(product, ty.lane_bits());
            (Some(product), self.convert(Op::Trunc, ty, high))
        } else if ty.is_vector()
            && !corrects_unsigned
            && (ty.lane_bits() == 64 || !self.types.has(Op::Mul, ty))
        {
            return None;
        } else if is_signed {
            // Reading a negative factor as unsigned adds the other factor to the high half.
            let unsigned = self.binary(Op::UMulHi, a, b);
            let corrected = [(a, b), (b, a)].into_iter().fold(unsigned, |high, (factor, other)| {
                let sign = self.sign_mask(factor);
                let excess = self.and(other, sign);
                self.sub(high, excess)
            });
            (None, corrected)
        } else {
            (None, self.high_product_by_halves(a, b, ty))
        };
        if node.op != Op::UMulWide {
            return Some(high);
        }
        let low = match product {
            Some(product) => self.convert(Op::Trunc, ty, product),
            None => self.mul(a, b),
        };
        Some(self.pair(low, high))
    }

    fn high_product_by_halves(&mut self, a: Value, b: Value, ty: Llt) -> Value {
        let half = ty.lane_bits() / 2;
        let low_half = self.ones(ty, 0..half);
        let [(a0, a1), (b0, b1)] = [a, b].map(|factor| (self.and(factor, low_half), self.lshr(factor, half)));
        let [p00, p01, p10, p11] = [(a0, b0), (a0, b1), (a1, b0), (a1, b1)].map(|(x, y)| self.mul(x, y));
        let carry = self.lshr(p00, half);
        let first = self.add(p10, carry);
        let kept = self.and(first, low_half);
        let second = self.add(p01, kept);
        [first, second].into_iter().fold(p11, |high, middle| {
            let carry = self.lshr(middle, half);
            self.add(high, carry)
        })
    }
}
