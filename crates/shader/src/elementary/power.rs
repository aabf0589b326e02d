//! `pow`.

use std::f64::consts::LN_2;

use tinsel_mir::{FloatCond, FloatFormat};

use super::exact::Pair;
use super::{exponential, logarithm};
use crate::term::{Term, two_to};

pub(super) fn pow<'e>(x: Term<'e>, y: Term<'e>) -> Term<'e> {
    // The exponent's rounding error is the result's relative error, so it needs more bits than the format's.
    let base = x.abs();
    let mut ln = logarithm::precise_log(base);
    if x.format() == FloatFormat::Double {
        // Over a double's range of exponents, the low part would grow too large.
        ln = Pair::sum(ln.high, ln.low);
    }
    let Pair { high, low } = Pair::product(y, ln.high);
    let usual = exponential::exp_of_pair(Pair { high, low: y.mul_add(ln.low, low) });

    let limit = exponential::limit(x, LN_2);
    let is_special = x.compare(FloatCond::Ule, 0.0) | x.eq(f64::INFINITY);
    let in_general = || {
        let exponent = y * logarithm::with_limits(base, ln.high);
        let beyond = (exponent * f64::INFINITY).at_least(0.0);
        [with_any_base(x, y, exponent.abs().lt(limit).select(usual, beyond))]
    };
    let [power] =
        x.emitter.rarely(is_special | high.abs().compare(FloatCond::Uge, limit), in_general, [usual]);
    power
}

/// C's `pow`, given the `power` that `exp(y ln |x|)` is.
pub(super) fn with_any_base<'e>(x: Term<'e>, y: Term<'e>, power: Term<'e>) -> Term<'e> {
    let magnitude = (x.abs().ne(1.0) & y.ne(0.0)).select(power, 1.0);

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
