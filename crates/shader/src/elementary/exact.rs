//! Arithmetic that keeps what rounding would lose.

use std::f64::consts;

use crate::term::{Term, two_to};

/// A number as the sum of three doubles, each the rounding of what those before it leave.
#[derive(Clone, Copy)]
pub(super) struct Constant([f64; 3]);

pub(super) const HALF_PI: Constant =
    Constant([consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33]);
pub(super) const LN_2: Constant = Constant([consts::LN_2, 2.3190468138462996e-17, 5.707708438416212e-34]);
pub(super) const LOG10_2: Constant =
    Constant([consts::LOG10_2, -2.8037281277851704e-18, 5.471948402314639e-35]);
pub(super) const TWO_THIRDS: Constant = Constant([2.0 / 3.0, 3.700743415417188e-17, 2.0543252740130515e-33]);

impl Constant {
    /// The number as a sum in the format of `x`.
    pub(super) fn parts<const N: usize>(mut self, x: Term) -> [f64; N] {
        [(); N].map(|()| self.take(x.rounded(self.0[0])))
    }

    /// The number as a sum in the format of `x`, whose first part times any exponent of that format is exact.
    pub(super) fn for_exponents(mut self, x: Term) -> [f64; 2] {
        let dropped = 52 - x.fraction_bits() + i64::from(x.format().exponent_bits());
        [self.take(f64::from_bits(self.0[0].to_bits() >> dropped << dropped)), self.0[0]]
    }

    /// Subtracts `part`, which is the first double with some low bits rounded away.
    fn take(&mut self, part: f64) -> f64 {
        let [first, second, third] = self.0;
        self.0 = if part == first { [second, third, 0.0] } else { [first - part + second, 0.0, 0.0] };
        part
    }
}

/// A number with about twice the format's precision: `high + low`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'e> {
    pub(super) high: Term<'e>,
    pub(super) low: Term<'e>,
}

impl<'e> Pair<'e> {
    /// `a + b`, where `a` is a multiple of the last place of `b`, as it is if it is zero or the larger.
    pub(super) fn sum(a: Term<'e>, b: Term<'e>) -> Pair<'e> {
        let high = a + b;
        Pair { high, low: (a - high) + b }
    }

    /// `a * b`.
    pub(super) fn product(a: Term<'e>, b: Term<'e>) -> Pair<'e> {
        let high = a * b;
        Pair { high, low: cancelling_mul_add(a, b, -high) }
    }
}

/// `a * b + c` where `c` nearly cancels the product, with none of the product's bits lost.
pub(super) fn cancelling_mul_add<'e>(a: Term<'e>, b: Term<'e>, c: Term<'e>) -> Term<'e> {
    if a.emitter.machine.fuses {
        return a.mul_add(b, c);
    }
    // The products of halves fit.
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
        let high = (x.bits() & (-1 << (x.fraction_bits() / 2 + 1))).float();
        (high, x - high)
    });
    a_high * b_high + c + a_high * b_low + a_low * b_high + a_low * b_low
}

/// An integer of at most a quarter of the floats' range of integers, both as a float and in integer lanes.
#[derive(Clone, Copy)]
pub(super) struct Nearest<'e> {
    pub(super) float: Term<'e>,
    /// It is in the low bits, plus the offset that was asked for. Those from the fraction's top one up are junk.
    pub(super) low_bits: Term<'e>,
}

impl<'e> Nearest<'e> {
    /// The integer nearest to `x * factor`.
    pub(super) fn to_product(x: Term<'e>, factor: f64, offset: i64) -> Nearest<'e> {
        // Floats of this size have no fraction, so the addition does the rounding.
        let shift = 1.5 * two_to(x.fraction_bits()) + offset as f64;
        let shifted = if factor == 1.0 { x + shift } else { x.mul_add(factor, shift) };
        Nearest { float: shifted - shift, low_bits: shifted.bits() }
    }
}
