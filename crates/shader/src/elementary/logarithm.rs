//! Logarithms, from `ln(1 + f) = 2 atanh s` with `s = f / (2 + f)`.

use std::f64::consts;

use super::exact::{Constant, LN_2, LOG10_2, Pair, TWO_THIRDS, cancelling_mul_add};
use super::series;
use crate::term::{Term, two_to};

/// The integer `e` and the `f` for which a positive `x` is `2ᵉ (1 + f)`, with `1 + f` from √½ to √2.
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
    (biased - is_subnormal.select(x.number(zero + places as f64), zero), fraction - 1.0)
}

fn ln_of_one_plus(f: Term) -> Term {
    let s = f / (f + 2.0);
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
    let ((e, f), [high, low]) = (decompose(x), of_two.for_exponents(x));
    let ln = ln_of_one_plus(f);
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
    let (e, f) = decompose(x);
    with_special_cases(x, ln_of_one_plus(f).mul_add(consts::LOG2_E, e))
}

/// The logarithm of a positive, finite `x`, with as many further bits as an exponent has.
pub(super) fn precise_log(x: Term) -> Pair {
    let (e, f) = decompose(x);
    let reciprocal = x.number(1.0) / (f + 2.0);
    let s = f * reciprocal;
    let (twice, square) = (s + s, Pair::product(s, s));
    let (z, cube) = (square.high, Pair::product(square.high, s));

    let [two_thirds, two_thirds_low] = TWO_THIRDS.parts(x);
    let cubic = Pair::product(cube.high, x.number(two_thirds));
    let cube_low = square.low.mul_add(s, cube.low);
    let tail = z.mul_add(series::ATANH_TAIL.at(z), two_thirds_low);
    let mut low = cube.high.mul_add(tail, cube_low.mul_add(two_thirds, cubic.low));

    // What rounding took from s counts by the derivative, 2 / (1 - s²).
    let s_low = cancelling_mul_add(-s, f, f - twice) * reciprocal;
    low = s_low.mul_add(z.mul_add(z.mul_add(2.0, 2.0), 2.0), low);

    let [ln_2, ln_2_low] = LN_2.for_exponents(x);
    let linear = Pair::sum(e * ln_2, twice);
    let total = Pair::sum(linear.high, cubic.high);
    Pair::sum(total.high, e.mul_add(ln_2_low, linear.low + total.low) + low)
}
