//! Logarithms, from `ln(1 + f) = 2 atanh s` with `s = f / (2 + f)`.

use std::f64::consts;

use super::exact::{Constant, LN_2, LOG10_2, Pair, TWO_THIRDS, cancelling_mul_add};
use super::series;
use crate::term::{Term, two_to};

/// The integer `e` and the `m` for which a positive `x` is `2ᵉ m`, with `m` from √½ to √2.
fn decompose(x: Term) -> (Term, Term) {
    let (places, root) = (x.fraction_bits(), x.bits_of(consts::FRAC_1_SQRT_2));
    let is_subnormal = x.lt(two_to(1 - x.bias()));
    let normal = is_subnormal.select(x * two_to(places), x);
    // Fractions from √2 up carry into the exponent.
    let carried = normal.bits() + (x.bits_of(1.0) - root);
    let fraction = ((carried & ((1 << places) - 1)) + root).float();
    // The last place of this float counts ones, so an integer can be put into it.
    let holder = two_to(places);
    let biased = ((carried >> places) | x.bits_of(holder)).float();
    let zero = holder + x.bias() as f64;
    (biased - is_subnormal.select(x.number(zero + places as f64), zero), fraction)
}

/// `f` and `s` for `m = 1 + f`.
fn ratio(m: Term) -> (Term, Term) {
    let f = m - 1.0;
    (f, f / (m + 1.0))
}

fn ln_near_one(m: Term) -> Term {
    let (f, s) = ratio(m);
    let z = s * s;
    // 2s is f - sf, which keeps the error of s out of the leading term.
    s.mul_add(z.mul_add(series::ATANH.at(z), -f), f)
}

/// `usual` where `magnitude` is finite and not zero, and any logarithm of it elsewhere.
pub(super) fn with_limits<'e>(magnitude: Term<'e>, usual: Term<'e>) -> Term<'e> {
    let usual = magnitude.lt(f64::INFINITY).select(usual, magnitude);
    magnitude.ne(0.0).select(usual, f64::NEG_INFINITY)
}

fn with_special_cases<'e>(x: Term<'e>, usual: Term<'e>) -> Term<'e> {
    x.lt(0.0).select(x.number(f64::NAN), with_limits(x, usual))
}

/// The logarithm to the base in which 2 has the logarithm `of_two`, and e has `of_e`.
fn scaled(x: Term, of_two: Constant, of_e: f64) -> Term {
    let ((e, m), [high, low]) = (decompose(x), of_two.for_exponents(x));
    let ln = ln_near_one(m);
    let rest = e.mul_add(low, if of_e == 1.0 { ln } else { ln * of_e });
    with_special_cases(x, e.mul_add(high, rest))
}

pub(super) fn log(x: Term) -> Term {
    scaled(x, LN_2, 1.0)
}

pub(super) fn log10(x: Term) -> Term {
    scaled(x, LOG10_2, consts::LOG10_E)
}

pub(super) fn log2(x: Term) -> Term {
    let (e, m) = decompose(x);
    with_special_cases(x, ln_near_one(m).mul_add(consts::LOG2_E, e))
}

/// The logarithm of a positive, finite `x`, with as many further bits as an exponent has. The low part may be as
/// much as 2⁻¹² of the high one.
pub(super) fn precise_log(x: Term) -> Pair {
    let (e, m) = decompose(x);
    let (f, s) = ratio(m);
    let (twice, square) = (s + s, Pair::product(s, s));
    let (z, cube) = (square.high, Pair::product(square.high, s));

    let [two_thirds, two_thirds_low] = TWO_THIRDS.parts(x);
    let cubic = Pair::product(cube.high, x.number(two_thirds));
    let cubic_low = square.low.mul_add(s, cube.low).mul_add(two_thirds, cubic.low);
    let tail = z.mul_add(series::ATANH_TAIL.at(z), two_thirds_low);

    // The division's remainder counts by 1 / (1 + s), which is (1 - s)(1 + z + z² + ...).
    let remainder = cancelling_mul_add(-s, f, f - twice);
    let remainder = (-s).mul_add(remainder, remainder);
    let lost = remainder.mul_add(z.mul_add(z, z), remainder);

    let [ln_2, ln_2_low] = LN_2.for_exponents(x);
    let linear = Pair::sum(e * ln_2, twice);
    let total = Pair::sum(linear.high, cubic.high);
    let small = (e.mul_add(ln_2_low, linear.low) + lost) + (cubic_low + total.low);
    Pair { high: total.high, low: cube.high.mul_add(tail, small) }
}
