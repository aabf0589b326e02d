//! What is known of a vector's lanes, and how one is built from scalars.

use tinsel_mir::{Function, IntCond, Llt, Op, OpTraits, Value};
use tinsel_select::{Address, Reg, Subject};

use crate::tables::feature;
use crate::{Selector, rules};

/// How many operations deep the range of a value is traced.
const MAX_RANGE_DEPTH: u32 = 4;

/// How many of the top bits of every lane are known to be zero, and how many to equal the sign.
#[derive(Clone, Copy)]
struct TopBits {
    zeros: u32,
    signs: u32,
}

impl TopBits {
    const UNKNOWN: TopBits = TopBits { zeros: 0, signs: 1 };

    fn zeros(zeros: u32) -> TopBits {
        TopBits { zeros, signs: zeros.max(1) }
    }

    fn of_number(number: i64, bits: u32) -> TopBits {
        let (top, cap) = (number << (64 - bits), |count: u32| count.min(bits));
        TopBits { zeros: cap(top.leading_zeros()), signs: cap(top.leading_zeros().max(top.leading_ones())) }
    }

    /// What holds of both.
    fn meet(self, other: TopBits) -> TopBits {
        TopBits { zeros: self.zeros.min(other.zeros), signs: self.signs.min(other.signs) }
    }

    fn less(self, lost: u32) -> TopBits {
        TopBits { zeros: self.zeros.saturating_sub(lost), signs: self.signs.saturating_sub(lost).max(1) }
    }

    fn of(function: &Function, value: Value, depth: u32) -> TopBits {
        let node = &function[value];
        let bits = node.ty.lane_bits();
        let arg = |at: usize| match depth {
            0 => TopBits::UNKNOWN,
            _ => TopBits::of(function, node.args[at], depth - 1),
        };
        let count =
            || function.as_const(node.args[1]).filter(|&k| (0..bits.into()).contains(&k)).map(|k| k as u32);
        let source_bits = || function.ty(node.args[0]).lane_bits();
        match node.op {
            _ if bits > 64 => TopBits::UNKNOWN,
            // Selection makes it zero.
            Op::Undef => TopBits::zeros(bits),
            Op::Const => TopBits::of_number(node.immediate(), bits),
            Op::Bytes => function
                .constant_bytes(value)
                .unwrap_or_default()
                .chunks(bits as usize / 8)
                .map(|lane| lane.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte)))
                .fold(TopBits::zeros(bits), |all, number| all.meet(TopBits::of_number(number, bits))),
            Op::ICmp | Op::FCmp => TopBits { zeros: 0, signs: bits },
            Op::ZExt | Op::ZExtLow => TopBits::zeros(bits - source_bits() + arg(0).zeros),
            Op::SExt | Op::SExtLow => TopBits { zeros: 0, signs: bits - source_bits() + arg(0).signs },
            Op::TruncPair => arg(0).meet(arg(1)).less(bits),
            Op::Splat | Op::Subvector => arg(0),
            Op::Bitcast if source_bits() == bits => arg(0),
            Op::And | Op::UMin => {
                let (a, b) = (arg(0), arg(1));
                let zeros = a.zeros.max(b.zeros);
                TopBits { zeros, signs: zeros.max(a.meet(b).signs) }
            }
            Op::Or | Op::Xor | Op::SMin | Op::SMax | Op::UMax | Op::Concat => arg(0).meet(arg(1)),
            Op::Shuffle if !function.shuffle_mask(value).contains(&-1) => arg(0).meet(arg(1)),
            Op::Select => arg(1).meet(arg(2)),
            Op::Add => arg(0).meet(arg(1)).less(1),
            Op::Sub => TopBits { zeros: 0, ..arg(0).meet(arg(1)).less(1) },
            Op::LShr | Op::LShrAll if let Some(k) = count() => TopBits::zeros(bits.min(arg(0).zeros + k)),
            Op::AShr | Op::AShrAll if let Some(k) = count() => {
                TopBits { zeros: 0, signs: bits.min(arg(0).signs + k) }
            }
            _ => TopBits::UNKNOWN,
        }
    }
}

pub(crate) fn fits_unsigned(s: &Selector, value: Value, bits: i64) -> bool {
    s.function.ty(value).lane_bits() - TopBits::of(s.function, value, MAX_RANGE_DEPTH).zeros <= bits as u32
}

pub(crate) fn fits_signed(s: &Selector, value: Value, bits: i64) -> bool {
    s.function.ty(value).lane_bits() - TopBits::of(s.function, value, MAX_RANGE_DEPTH).signs < bits as u32
}

pub(crate) fn is_number(s: &Selector, value: Value) -> bool {
    s.function.as_const(value).is_some_and(|bits| match s.function.ty(value).lane_bits() {
        32 => !f32::from_bits(bits as u32).is_nan(),
        _ => !f64::from_bits(bits as u64).is_nan(),
    })
}

pub(crate) fn is_spent(s: &Selector, value: Value) -> bool {
    let op = s.op(value);
    op == Op::Param || !op.has(OpTraits::CONSTANT) && op != Op::Load && s.can_merge(value)
}

pub(crate) fn inverse(_: &Selector, cond: i64) -> i64 {
    IntCond::ALL[cond as usize].inverse() as i64
}

pub(crate) fn repeated(s: &mut Selector, ty: Llt, low: i64, high: i64) -> Value {
    let bytes: [_; 8] = std::array::from_fn(|at| [low, high][at % 2].to_le_bytes());
    s.add_constant(|function| function.constant_from_bytes(ty, bytes.as_flattened()))
}

pub(crate) fn loaded_low(s: &Selector, mut value: Value) -> Option<(Value, i64)> {
    if s.op(value) == Op::Bitcast && s.can_merge(value) {
        value = s.arg(value, 0);
    }
    if s.op(value) == Op::InsertLane && s.can_merge(value) && s.function.as_const(s.arg(value, 2)) == Some(0)
    {
        value = s.arg(value, 1);
    }
    (s.op(value) == Op::Load && s.can_fold(value)).then(|| (value, s.function.ty(value).bits().into()))
}

pub(crate) fn loaded_from(s: &mut Selector, load: Value) -> Address {
    super::match_address(s, s.arg(load, 0))
}

pub(crate) fn build_lanes(s: &mut Selector, inst: Value) -> Reg {
    let ty = s.function.ty(inst);
    build_part(s, inst, 0, ty)
}

/// The lanes of `inst` from number `start` on, as a vector of type `ty`.
fn build_part(s: &mut Selector, inst: Value, start: usize, ty: Llt) -> Reg {
    let lanes = ty.lanes() as usize;
    if ty.bits() > 128 {
        let half = ty.with_lanes(ty.lanes() / 2);
        let (low, high) = (build_part(s, inst, start, half), build_part(s, inst, start + lanes / 2, half));
        return rules::join256(s, low, high);
    }
    if ty.lane_bits() == 16 || s.has_features(feature::SSE4_1.0) {
        return insert_each(s, inst, start, ty);
    }
    interleave_all(s, inst, start, lanes).unwrap_or_else(|| rules::zero_xmm(s))
}

/// Starts from the constant lanes, or else from lane 0, and inserts the others.
fn insert_each(s: &mut Selector, inst: Value, start: usize, ty: Llt) -> Reg {
    let (size, mut bytes, mut has_constants) = (ty.lane_bits() as usize / 8, [0; 16], false);
    for (lane, &scalar) in bytes.chunks_mut(size).zip(&s.function.operands(inst)[start..]) {
        if let Some(number) = s.function.as_const(scalar) {
            lane.copy_from_slice(&number.to_le_bytes()[..size]);
            has_constants = true;
        }
    }
    let mut vector = if has_constants {
        let constant = s.add_constant(|function| function.constant_from_bytes(ty, &bytes));
        s.reg(constant)
    } else {
        rules::in_lane_zero(s, s.operand(inst, start))
    };
    for at in usize::from(!has_constants)..ty.lanes() as usize {
        let scalar = s.operand(inst, start + at);
        if !matches!(s.op(scalar), Op::Const | Op::Undef) {
            vector = rules::insert128(s, vector, scalar, at as i64);
        }
    }
    vector
}

/// A register that starts with `count` lanes of `inst`, unless all of them are unspecified.
fn interleave_all(s: &mut Selector, inst: Value, start: usize, count: usize) -> Option<Reg> {
    if count == 1 {
        let scalar = s.operand(inst, start);
        return (s.op(scalar) != Op::Undef).then(|| rules::in_lane_zero(s, scalar));
    }
    let half = count / 2;
    let (low, high) = (interleave_all(s, inst, start, half), interleave_all(s, inst, start + half, half));
    let bits = i64::from(s.function.ty(inst).lane_bits()) * half as i64;
    high.map(|high| rules::interleave128(s, bits, false, low.unwrap_or(high), high)).or(low)
}
