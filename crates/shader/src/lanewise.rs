//! The shader functions that work on each lane by itself and need no polynomial.

use tinsel_mir::{FloatFormat, Llt, Op};

use crate::term::{Term, two_to};

/// `x` between `low` and `high` by the `max` and `min` of its type.
pub(crate) fn clamp<'e>([max, min]: [Op; 2], x: Term<'e>, low: Term<'e>, high: Term<'e>) -> Term<'e> {
    x.binary(max, low).binary(min, high)
}

pub(crate) fn saturate(x: Term) -> Term {
    x.gt(0.0).select(x, 0.0).at_most(1.0)
}

pub(crate) fn lerp<'e>(x: Term<'e>, y: Term<'e>, s: Term<'e>) -> Term<'e> {
    // The rounded difference need not lead back to y.
    s.eq(1.0).select(y, s.mul_add(y - x, x))
}

pub(crate) fn step<'e>(edge: Term<'e>, x: Term<'e>) -> Term<'e> {
    x.lt(edge).select(x.number(0.0), 1.0)
}

pub(crate) fn sign(x: Term) -> Term {
    x.gt(0).resize(Op::ZExt, Llt::I32) - x.lt(0).resize(Op::ZExt, Llt::I32)
}

/// The fractional part, which stays below 1 when it is rounded to `format`.
pub(crate) fn frac(x: Term, format: FloatFormat) -> Term {
    (x - x.unary(Op::Floor)).at_most(1.0 - two_to(-i64::from(format.precision())))
}

pub(crate) fn as_double<'e>(low: Term<'e>, high: Term<'e>) -> Term<'e> {
    (low.resize(Op::ZExt, Llt::I64) | high.resize(Op::ZExt, Llt::I64) << 32).float()
}

pub(crate) fn split_double(x: Term) -> [Term; 2] {
    [x.bits(), x.bits() >> 32].map(|half| half.resize(Op::ZExt, Llt::I32))
}

pub(crate) fn half_to_float(bits: Term) -> Term {
    bits.resize(Op::ZExt, Llt::I16).convert(Op::Bitcast, Llt::F16).convert(Op::FpExt, Llt::F32)
}

/// The zeros that `count` finds before a set bit, or -1 if there is none.
pub(crate) fn first_bit(count: Op, x: Term) -> Term {
    x.ne(0).select(x.unary(count).resize(Op::ZExt, Llt::I32), -1)
}

/// `x` with the bits that equal its sign cleared, and the others set.
pub(crate) fn unlike_sign(x: Term) -> Term {
    x ^ x.binary(Op::AShr, x.width() - 1)
}

/// `sum` plus the products of the bytes of `a` and `b`, which `shift` extends.
pub(crate) fn dot_of_bytes<'e>(shift: Op, sum: Term<'e>, a: Term<'e>, b: Term<'e>) -> Term<'e> {
    let byte = |word: Term<'e>, number: i64| (word << (24 - 8 * number)).binary(shift, 24);
    (0..4).fold(sum, |sum, number| sum + byte(a, number) * byte(b, number))
}
