//! `pow`.

use super::exact::Pair;
use super::{exponential, logarithm};
use crate::term::{Term, two_to};

pub(super) fn pow<'e>(x: Term<'e>, y: Term<'e>) -> Term<'e> {
    with_any_base(x, y, |base| {
        // The exponent's rounding error is the result's relative error, so it needs more bits than the format's.
        let ln = logarithm::precise_log(base);
        let Pair { high, low } = Pair::product(y, logarithm::with_limits(base, ln.high));
        exponential::exp_of_pair(Pair { high, low: y.mul_add(ln.low, low) })
    })
}

/// C's `pow`, given `exp(y ln base)` for a base without a sign.
pub(super) fn with_any_base<'e>(
    x: Term<'e>,
    y: Term<'e>,
    power: impl FnOnce(Term<'e>) -> Term<'e>,
) -> Term<'e> {
    let base = x.abs();
    let magnitude = (base.ne(1.0) & y.ne(0.0)).select(power(base), 1.0);

    // Bring |y| to where floats count ones. Those above that are even, like 0.
    let (size, whole) = (y.abs(), two_to(y.fraction_bits()));
    let size = size.ge(2.0 * whole).select(y.number(0.0), size);
    let shift = size.lt(whole).select(y.number(whole), 0.0);
    let rounded = size + shift;
    let is_integer = (rounded - shift).eq(size);

    let signed = magnitude.flipped_by(x.bits() & (rounded.bits() << (y.width() - 1)));
    let has_no_root = x.lt(0.0) & x.gt(f64::NEG_INFINITY);
    is_integer.select(signed, has_no_root.select(x.number(f64::NAN), magnitude))
}
