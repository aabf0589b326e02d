//! Functions that read the lanes of a value as one vector in space.

use tinsel_mir::{Cursor, Flags, Op, ReduceOp};

use crate::term::Term;

/// The lanes added from the first to the last.
pub(crate) fn sum(v: Term) -> Term {
    if !v.ty.is_float() {
        return v.reduce(ReduceOp::Add);
    }
    let lanes = v.lanes();
    lanes[1..].iter().fold(lanes[0], |sum, &lane| sum + lane)
}

pub(crate) fn dot<'e>(a: Term<'e>, b: Term<'e>) -> Term<'e> {
    if a.ty.is_float() { dot_of_scalars(&a.lanes(), &b.lanes()) } else { sum(a * b) }
}

pub(crate) fn dot_of_scalars<'e>(a: &[Term<'e>], b: &[Term<'e>]) -> Term<'e> {
    a.iter().zip(b).skip(1).fold(a[0] * b[0], |sum, (&a, &b)| a.mul_add(b, sum))
}

/// Nothing here fuses, so that the product of a vector with itself is exactly zero.
pub(crate) fn cross<'e>(a: Term<'e>, b: Term<'e>) -> Term<'e> {
    let rotated = |v: Term<'e>| v.emitter.term(|place| place.shuffle(v.value, v.value, &[1, 2, 0]));
    rotated(a * rotated(b) - rotated(a) * b)
}

/// A vector over the power of two that brings its largest lane near 1, so that no square overflows or vanishes.
struct Scaled<'e> {
    vector: Term<'e>,
    length: Term<'e>,
    scale: Term<'e>,
}

impl<'e> Scaled<'e> {
    fn new(v: Term<'e>, flags: Flags) -> Scaled<'e> {
        let (unit, bias) = (1 << v.fraction_bits(), v.bias());
        let exponent = (v.bits() & ((2 * bias + 1) * unit)).reduce(ReduceOp::SMax);
        // Both the scale and its reciprocal must be normal numbers.
        let scale = exponent.binary(Op::SMax, unit).binary(Op::SMin, (2 * bias - 1) * unit);
        let vector = v * (scale.number(2 * bias * unit) - scale).float().splat_like(v);
        let lanes = vector.lanes();
        Scaled {
            vector,
            length: dot_of_scalars(&lanes, &lanes).sqrt().with_flags(flags),
            scale: scale.float(),
        }
    }
}

pub(crate) fn length(v: Term, flags: Flags) -> Term {
    if !v.ty.is_vector() {
        return v.abs();
    }
    let Scaled { length, scale, .. } = Scaled::new(v, flags);
    length * scale
}

pub(crate) fn normalize(v: Term, flags: Flags) -> Term {
    if !v.ty.is_vector() {
        return v.abs().gt(0.0).select(v.number(1.0).copysign(v), v);
    }
    let Scaled { vector, length, .. } = Scaled::new(v, flags);
    (vector / length.ne(0.0).select(length, 1.0).splat_like(v)).with_flags(flags)
}
