//! What the vector rules ask about their operands, and how a vector is built from scalars.

use tinsel_mir::{IntCond, Llt, Op, OpTraits, Value};
use tinsel_select::{Address, Reg, Subject};

use crate::tables::{TABLES, class, feature, op};
use crate::{Selector, rules};

/// How many operations may lie between a load and the instruction that reads a part of it.
const MAX_SLICE_DEPTH: usize = 5;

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

pub(crate) fn even_then_odd(s: &mut Selector, ty: Llt) -> Value {
    let bytes = [0u64, 2, 4, 6, 1, 3, 5, 7].map(u64::to_le_bytes);
    s.add_constant(|function| function.constant_from_bytes(ty, bytes.as_flattened()))
}

pub(crate) fn is_in_block(s: &Selector, value: Value) -> bool {
    s.is_in_block(value)
}

/// The load that holds the low lanes of `value`, their offset in it, and how many of their bytes it holds.
fn loaded_part(s: &Selector, mut value: Value) -> Option<(Value, u32, u32)> {
    let (mut offset, mut bytes) = (0, s.function.ty(value).store_bytes());
    for _ in 0..MAX_SLICE_DEPTH {
        let node = &s.function[value];
        let lane_bytes = node.ty.lane_bits() / 8;
        value = match node.op {
            Op::Load => {
                let held = node.ty.store_bytes().checked_sub(offset)?.min(bytes);
                return s.can_reread(value).then_some((value, offset, held));
            }
            Op::Bitcast => node.args[0],
            Op::InsertLane if s.function.as_const(node.args[2]) == Some(0) => node.args[1],
            Op::Subvector => {
                offset += node.payload() * lane_bytes;
                node.args[0]
            }
            Op::Shuffle if offset == 0 => {
                let mask = s.function.shuffle_mask(value);
                let first = u32::try_from(mask[0]).ok()?;
                let run = mask
                    .iter()
                    .zip(first..node.ty.lanes())
                    .take_while(|&(&lane, next)| lane == next as i32)
                    .count();
                (offset, bytes) = (first * lane_bytes, bytes.min(run as u32 * lane_bytes));
                node.args[0]
            }
            _ => return None,
        };
    }
    None
}

pub(crate) fn loaded_low(s: &Selector, value: Value) -> Option<(Value, i64)> {
    loaded_part(s, value).map(|(_, _, bytes)| (value, i64::from(bytes) * 8))
}

pub(crate) fn loaded_from(s: &mut Selector, value: Value) -> Address {
    let Some((load, offset, _)) = loaded_part(s, value) else { return Address::default() };
    let address = super::match_address(s, s.arg(load, 0));
    match address.offset.checked_add(offset as i32) {
        Some(offset) => Address { offset, ..address },
        None => {
            Address { qualifier: address.qualifier, ..Address::based(s.reg(s.arg(load, 0)), offset as i32) }
        }
    }
}

/// A constant with 2 to the power of each dword of the constant `counts`.
pub(crate) fn powers_of_two(s: &mut Selector, counts: Value) -> Value {
    let bytes = s.function.constant_bytes(counts).unwrap_or_default();
    let powers: [_; 4] = std::array::from_fn(|lane| (1u32 << (bytes[4 * lane] & 31)).to_le_bytes());
    s.add_constant(|function| function.constant_from_bytes(function.ty(counts), powers.as_flattened()))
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
        return if ty.bits() == 256 { rules::join256(s, low, high) } else { rules::join512(s, low, high) };
    }
    if ty.lane_bits() == 16 || s.has_features(feature::SSE4_1.0) {
        return insert_each(s, inst, start, ty);
    }
    if ty.lane_bits() == 8 {
        return (0..8).fold(rules::zero_xmm(s), |vector, word| {
            let [low, high] = [0, 1].map(|byte| s.operand(inst, start + 2 * word + byte));
            let is_unspecified = s.op(low) == Op::Undef && s.op(high) == Op::Undef;
            if is_unspecified { vector } else { rules::insert_two_bytes(s, vector, low, high, word as i64) }
        });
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

pub(crate) fn compares_to_mask(s: &Selector, value: Value) -> bool {
    let ty = s.function.ty(value);
    (ty.bits() == 512 || s.has_features(feature::AVX512VL.0))
        && (ty.lane_bits() >= 32 || s.has_features(feature::AVX512BW.0))
        && !ty.is_float()
}

pub(crate) fn overwriting_vectors(s: &mut Selector, low_lanes_too: bool) {
    let opcode = if low_lanes_too { op::VZEROALL } else { op::VZEROUPPER };
    s.emit_operands(opcode, &[], None, TABLES.registers.class(class::XMM).registers);
}

pub(crate) fn starts_as_mask(s: &Selector, mut value: Value) -> bool {
    if !compares_to_mask(s, value) {
        return false;
    }
    for _ in 0..2 {
        if matches!(s.op(value), Op::SExt | Op::SExtLow | Op::Subvector | Op::Trunc) {
            value = s.arg(value, 0);
        }
    }
    let is_wide_comparison = matches!(s.op(value), Op::ICmp | Op::FCmp) && s.function.ty(value).bits() == 512;
    (is_wide_comparison || s.op(value) == Op::SpreadBits) && s.is_in_block(value)
}

/// Matches addresses that are one base plus scaled indices, and gives the scale's logarithm.
pub(crate) fn scaled_indices(s: &Selector, addresses: Value) -> Option<(Value, Value, i64)> {
    let [base, offsets] = (s.op(addresses) == Op::Add).then(|| [0, 1].map(|at| s.arg(addresses, at)))?;
    let base = (s.op(base) == Op::Splat).then(|| s.arg(base, 0))?;
    let count = (s.op(offsets) == Op::ShlAll).then(|| s.function.as_const(s.arg(offsets, 1))).flatten();
    Some(match count {
        Some(count @ 0..=3) => (base, s.arg(offsets, 0), count),
        _ => (base, offsets, 0),
    })
}

pub(crate) fn no_base(_: &mut Selector) -> Address {
    Address::default()
}
