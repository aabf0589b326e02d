//! Exponential and hyperbolic functions.

use std::f64::consts;

use super::exact::{Constant, LN_2, LOG10_2, Nearest, Pair};
use super::series;
use crate::term::Term;

/// From here on `exp(-x)` is lost beside `exp(x)`, in either format.
const ONE_SIDED: f64 = 20.0;

/// `2ⁿ (1 + growth)`.
struct Power<'e> {
    /// `n` plus twice the bias, in the low bits.
    exponent: Term<'e>,
    growth: Term<'e>,
}

impl<'e> Power<'e> {
    /// `2ⁿ exp(r)`.
    fn new(n: Nearest<'e>, r: Term<'e>) -> Power<'e> {
        Power { exponent: n.low_bits, growth: (r * r).mul_add(series::EXP.at(r), r) }
    }

    fn of_e(x: Term<'e>) -> Power<'e> {
        let (n, r) = reduce(x, LN_2);
        Power::new(n, r)
    }

    fn halved(&self) -> Power<'e> {
        Power { exponent: self.exponent - 1, ..*self }
    }

    /// The value. 2ⁿ comes as two factors, since it may be out of range, and only the second rounds.
    fn value(&self) -> Term<'e> {
        let first = self.exponent >> 1;
        let [first, second] = [first, self.exponent - first].map(|n| (n << n.fraction_bits()).float());
        self.growth.mul_add(first, first) * second
    }

    /// The value less one, if 2ⁿ is in range.
    fn less_one(&self) -> Term<'e> {
        let n = self.exponent;
        let scale = ((n - n.bias()) << n.fraction_bits()).float();
        self.growth.mul_add(scale, scale - 1.0)
    }
}

/// The magnitude past which a power overflows or vanishes, for a base in which 2 has this `logarithm`.
pub(super) fn limit(x: Term, logarithm: f64) -> f64 {
    (x.bias() + x.fraction_bits() + 3) as f64 * logarithm
}

/// `x` as `n` times the `logarithm` of 2 in some base, and the rest.
fn reduce<'e>(x: Term<'e>, logarithm: Constant) -> (Nearest<'e>, Term<'e>) {
    let [high, low] = logarithm.for_exponents(x);
    let limit = limit(x, high);
    let x = x.at_least(-limit).at_most(limit);
    let n = Nearest::to_product(x, 1.0 / (high + low), 2 * x.bias());
    (n, n.float.mul_add(-low, n.float.mul_add(-high, x)))
}

pub(super) fn exp(x: Term) -> Term {
    Power::of_e(x).value()
}

/// `exp` of a pair whose high part is below the [`limit`], and whose low part is below 0.02.
pub(super) fn exp_of_pair(x: Pair) -> Term {
    let [high, low] = LN_2.for_exponents(x.high);
    let n = Nearest::to_product(x.high, consts::LOG2_E, 2 * x.high.bias());
    Power::new(n, n.float.mul_add(-high, x.high) + n.float.mul_add(-low, x.low)).value()
}

pub(super) fn exp2(x: Term) -> Term {
    let limit = limit(x, 1.0);
    let x = x.at_least(-limit).at_most(limit);
    let n = Nearest::to_product(x, 1.0, 2 * x.bias());
    Power::new(n, (x - n.float) * consts::LN_2).value()
}

pub(super) fn exp10(x: Term) -> Term {
    let (n, r) = reduce(x, LOG10_2);
    Power::new(n, r * consts::LN_10).value()
}

pub(super) fn sinh(x: Term) -> Term {
    let magnitude = x.abs();
    let power = Power::of_e(magnitude);
    let u = power.less_one();
    let near = (u + u / (u + 1.0)) * 0.5;
    magnitude.lt(ONE_SIDED).select(near, power.halved().value()).copysign(x)
}

pub(super) fn cosh(x: Term) -> Term {
    let half = Power::of_e(x.abs()).halved().value();
    half + x.number(0.25) / half
}

pub(super) fn tanh(x: Term) -> Term {
    let magnitude = x.abs().at_most(ONE_SIDED);
    let u = Power::of_e(magnitude + magnitude).less_one();
    (u / (u + 2.0)).copysign(x)
}
