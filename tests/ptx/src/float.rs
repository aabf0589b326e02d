//! Floating-point instructions and conversions.
//!
//! Every format's values are also values of `f64`, so operands are handled as those. A result is computed in
//! quadruple precision, rounded to odd, and then rounded to its format, which is the same as rounding once.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use crate::instruction::{Instruction, Modifier, Opcode, Type};
use crate::{Result, fault, integer};

const NEAREST: Round = Round::NearestTiesToEven;

fn reformat<From: FloatConvert<To>, To: Float>(bits: u128, round: Round) -> u128 {
    From::from_bits(bits).convert_r(round, &mut false).value.to_bits()
}

fn decode(ty: Type, bits: u128) -> f64 {
    match ty {
        Type::F16 => f64::from_bits(reformat::<Half, Double>(bits & 0xffff, NEAREST) as u64),
        Type::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

fn quad(value: f64) -> Quad {
    Quad::from_bits(reformat::<Double, Quad>(value.to_bits().into(), NEAREST))
}

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.bits() - 1)
}

/// Rounds to `ty`. A NaN becomes the canonical one.
fn encode(ty: Type, value: Quad, round: Round) -> u128 {
    match ty {
        _ if value.is_nan() => sign_bit(ty) - 1,
        Type::F16 => reformat::<Quad, Half>(value.to_bits(), round),
        Type::Bf16 => reformat::<Quad, BFloat>(value.to_bits(), round),
        Type::F32 => reformat::<Quad, Single>(value.to_bits(), round),
        _ => reformat::<Quad, Double>(value.to_bits(), round),
    }
}

fn encode_nearest(ty: Type, value: f64) -> u128 {
    match ty {
        Type::F32 if !value.is_nan() => (value as f32).to_bits().into(),
        Type::F64 if !value.is_nan() => value.to_bits().into(),
        _ => encode(ty, quad(value), NEAREST),
    }
}

fn is_subnormal(ty: Type, value: f64) -> bool {
    let least_normal = match ty {
        Type::F16 => 2f64.powi(-14),
        Type::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    };
    value != 0.0 && value.abs() < least_normal
}

fn flush(ty: Type, bits: u128, on: bool) -> u128 {
    if on && is_subnormal(ty, decode(ty, bits)) { bits & sign_bit(ty) } else { bits }
}

/// `a * b + c`, or `a / b` without a `c`, rounded once.
fn arithmetic(ty: Type, a: f64, b: f64, c: Option<f64>, round: Round) -> u128 {
    match (ty, c, round) {
        (Type::F64, Some(c), NEAREST) => return encode_nearest(ty, a.mul_add(b, c)),
        (Type::F32, Some(c), NEAREST) => {
            return encode_nearest(ty, (a as f32).mul_add(b as f32, c as f32).into());
        }
        (_, None, NEAREST) => return encode_nearest(ty, a / b),
        _ => {}
    }
    let compute = |round| match c {
        Some(c) => quad(a).mul_add_r(quad(b), quad(c), round),
        None => quad(a).div_r(quad(b), round),
    };
    let StatusAnd { status, value } = compute(Round::TowardZero);
    // The sign of an exact zero depends on the direction.
    let value = if status.contains(Status::INEXACT) {
        Quad::from_bits(value.to_bits() | 1)
    } else {
        compute(round).value
    };
    encode(ty, value, round)
}

fn square_root(ty: Type, a: f64, round: Round) -> u128 {
    let nearest = encode_nearest(ty, a.sqrt());
    let root = quad(decode(ty, nearest));
    match (round, (root * root).value.partial_cmp(&quad(a))) {
        (Round::TowardPositive, Some(std::cmp::Ordering::Less)) => nearest + 1,
        (Round::TowardNegative | Round::TowardZero, Some(std::cmp::Ordering::Greater)) => nearest - 1,
        _ => nearest,
    }
}

fn rounding(inst: &Instruction) -> Round {
    use Modifier::*;
    let directed = [(Rz, Round::TowardZero), (Rm, Round::TowardNegative), (Rp, Round::TowardPositive)];
    inst.pick(&directed).unwrap_or(NEAREST)
}

/// Applies `.ftz`, `.sat` and `.relu` to a result.
fn finish(inst: &Instruction, ty: Type, bits: u128, flushes: bool) -> u128 {
    if !(flushes || inst.has(Modifier::Sat) || inst.has(Modifier::Relu)) {
        return bits;
    }
    match decode(ty, bits) {
        value if inst.has(Modifier::Sat) && value.is_nan() => 0,
        1.0.. if inst.has(Modifier::Sat) => encode_nearest(ty, 1.0),
        ..=0.0 if inst.has(Modifier::Sat) || inst.has(Modifier::Relu) => 0,
        _ => flush(ty, bits, flushes),
    }
}

fn each_half(
    ty: Type,
    sources: [u128; 4],
    operation: impl Fn(Type, [u128; 4]) -> Result<u128>,
) -> Result<u128> {
    let Some(half) = ty.half() else { return operation(ty, sources) };
    let [low, high] = [0, 16].map(|shift| operation(half, sources.map(|source| source >> shift & 0xffff)));
    Ok(low? | high? << 16)
}

pub(crate) fn evaluate(inst: &Instruction, sources: [u128; 4]) -> Result<u128> {
    let [to, from] = inst.types;
    match (inst.opcode, to.half()) {
        (Opcode::Cvt, Some(half)) => {
            Ok(convert(inst, half, from, sources[0]) << 16 | convert(inst, half, from, sources[1]))
        }
        (Opcode::Cvt, None) => Ok(convert(inst, to, from, sources[0])),
        _ => each_half(from, sources, |ty, sources| scalar(inst, ty, sources)),
    }
}

fn scalar(inst: &Instruction, ty: Type, sources: [u128; 4]) -> Result<u128> {
    use Opcode::*;
    let (flushes, round, sign) = (inst.has(Modifier::Ftz), rounding(inst), sign_bit(ty));
    let [x, y, z] = [0, 1, 2].map(|at| flush(ty, sources[at], flushes));
    let [a, b, c] = [x, y, z].map(|bits| decode(ty, bits));
    // The flushing approximations of doubles work on the high word alone.
    let coarse = |function: fn(f64) -> f64| match ty {
        Type::F64 if flushes => encode_nearest(ty, function(decode(ty, x >> 32 << 32))) >> 32 << 32,
        _ => encode_nearest(ty, function(a)),
    };
    let bits = match inst.opcode {
        Add => arithmetic(ty, a, 1.0, Some(b), round),
        Sub => arithmetic(ty, a, 1.0, Some(-b), round),
        Mul => arithmetic(ty, a, b, Some(0f64.copysign(a * b)), round),
        Fma | Mad => arithmetic(ty, a, b, Some(c), round),
        Div => arithmetic(ty, a, b, None, round),
        Rcp if inst.has(Modifier::Approx) => coarse(f64::recip),
        Rcp => arithmetic(ty, 1.0, a, None, round),
        Sqrt => square_root(ty, a, round),
        Rsqrt => coarse(|a| a.sqrt().recip()),
        Sin => coarse(f64::sin),
        Cos => coarse(f64::cos),
        Tanh => coarse(f64::tanh),
        Ex2 => coarse(f64::exp2),
        Lg2 => coarse(f64::log2),
        Neg => x ^ sign,
        Abs => x & (sign - 1),
        Copysign => x & sign | y & (sign - 1),
        Min | Max => match (a.is_nan(), b.is_nan()) {
            (false, false) => [x, y][usize::from(a.total_cmp(&b).is_lt() == (inst.opcode == Max))],
            (false, true) if !inst.has(Modifier::NaN) => x,
            (true, false) if !inst.has(Modifier::NaN) => y,
            _ => sign - 1,
        },
        Setp => return integer::compare(inst, a.partial_cmp(&b), sources[2]).map(u128::from),
        Testp => {
            let tests = [
                (Modifier::Finite, a.is_finite()),
                (Modifier::Infinite, a.is_infinite()),
                (Modifier::Number, !a.is_nan()),
                (Modifier::Notanumber, a.is_nan()),
                (Modifier::Normal, a.is_finite() && !is_subnormal(ty, a)),
                (Modifier::Subnormal, is_subnormal(ty, a)),
            ];
            return inst.pick(&tests).map(u128::from).ok_or_else(|| fault!("the test is missing"));
        }
        opcode => return Err(fault!("{opcode:?} does not take {ty:?}")),
    };
    Ok(finish(inst, ty, bits, flushes))
}

fn convert(inst: &Instruction, to: Type, from: Type, bits: u128) -> u128 {
    let flushes = |ty| ty == Type::F32 && inst.has(Modifier::Ftz);
    let exact = if from.is_float() {
        let a = decode(from, flush(from, bits, flushes(from)));
        let whole = [
            (Modifier::Rni, a.round_ties_even()),
            (Modifier::Rzi, a.trunc()),
            (Modifier::Rmi, a.floor()),
            (Modifier::Rpi, a.ceil()),
        ];
        let a = inst.pick(&whole).unwrap_or(a);
        if a.is_nan() && !to.is_float() && (from == Type::F64 || to.bits() == 64) {
            return to.extend(sign_bit(to)) as u128;
        } else if !to.is_float() {
            return integer::clamp(to, a as i128) as u128;
        }
        quad(a)
    } else {
        Quad::from_i128(from.extend(bits)).value
    };
    finish(inst, to, encode(to, exact, rounding(inst)), flushes(to))
}

/// `atom.add`, which flushes subnormal `f32` numbers in global memory.
pub(crate) fn atomic_sum(ty: Type, old: u128, operand: u128, global: bool) -> u128 {
    let flushes = global && ty == Type::F32;
    let sum = each_half(ty, [old, operand, 0, 0], |ty, [a, b, ..]| {
        let [a, b] = [a, b].map(|bits| decode(ty, flush(ty, bits, flushes)));
        Ok(flush(ty, arithmetic(ty, a, 1.0, Some(b), NEAREST), flushes))
    });
    sum.unwrap_or_default()
}
