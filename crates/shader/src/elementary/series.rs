//! The polynomials, which are derived from Taylor series while this crate compiles.
//!
//! Taking multiples of Chebyshev polynomials from a long series shortens it, and leaves an error that is spread
//! nearly as evenly over the interval as the best polynomial's.

use crate::term::Term;

/// Enough terms for every series here to reach double precision on its interval.
const TAYLOR_TERMS: usize = 32;

/// A polynomial's coefficients for each format, from the constant one up.
pub(super) struct Series {
    single: &'static [f64],
    double: &'static [f64],
}

impl Series {
    pub(super) fn at<'e>(&self, x: Term<'e>) -> Term<'e> {
        let horner = |x: Term<'e>, terms: &mut dyn DoubleEndedIterator<Item = Term<'e>>| {
            terms.rev().reduce(|sum, term| sum.mul_add(x, term)).unwrap_or(x)
        };
        let linear = |terms: &[f64]| horner(x, &mut terms.iter().map(|&term| x.number(term)));
        match x.pick(self.single, self.double) {
            short if short.len() < 4 => linear(short),
            // Taking the terms in pairs halves the chain of steps that wait for each other.
            long => horner(x * x, &mut long.chunks(2).map(linear)),
        }
    }
}

macro_rules! series {
    ($($(#[$doc:meta])* $name:ident: |$k:ident| $term:expr, on $low:literal..$high:literal, terms $single:literal $double:literal;)+) => {$(
        $(#[$doc])*
        pub(super) const $name: Series = {
            const TAYLOR: [f64; TAYLOR_TERMS] = {
                let (mut terms, mut $k) = ([0.0; TAYLOR_TERMS], 0);
                while $k < TAYLOR_TERMS {
                    terms[$k] = $term;
                    $k += 1;
                }
                terms
            };
            Series { single: &shorten::<$single>(TAYLOR, $low, $high), double: &shorten::<$double>(TAYLOR, $low, $high) }
        };
    )+};
}

series! {
    /// `exp r = 1 + r + r² EXP(r)`.
    EXP: |k| 1.0 / factorial(k + 2), on -0.367..0.367, terms 5 11;
    /// `2 atanh s = 2s + s³ ATANH(s²)`.
    ATANH: |k| 2.0 / (2 * k + 3) as f64, on 0.0..0.0295, terms 3 7;
    /// `2 atanh s = 2s + ⅔s³ + s⁵ ATANH_TAIL(s²)`, to about ten bits more than the format holds.
    ATANH_TAIL: |k| 2.0 / (2 * k + 5) as f64, on 0.0..0.0295, terms 3 8;
    /// `sin r = r + r³ SIN(r²)`.
    SIN: |k| -alternating(k) / factorial(2 * k + 3), on 0.0..0.63, terms 3 6;
    /// `cos r = 1 - r²/2 + r⁴ COS(r²)`.
    COS: |k| alternating(k) / factorial(2 * k + 4), on 0.0..0.63, terms 3 6;
    /// `atan t = t + t³ ATAN(t²)`.
    ATAN: |k| -alternating(k) / (2 * k + 3) as f64, on 0.0..0.25, terms 5 13;
}

const fn factorial(n: usize) -> f64 {
    if n == 0 { 1.0 } else { n as f64 * factorial(n - 1) }
}

const fn alternating(k: usize) -> f64 {
    if k.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// The polynomial of `N` terms that stays close to `terms` from `low` to `high`.
const fn shorten<const N: usize>(mut terms: [f64; TAYLOR_TERMS], low: f64, high: f64) -> [f64; N] {
    let mut degree = TAYLOR_TERMS - 1;
    while degree >= N {
        let (chebyshev, leading, mut k) = (chebyshev(degree, low, high), terms[degree], 0);
        while k < degree {
            terms[k] -= leading * chebyshev[k];
            k += 1;
        }
        degree -= 1;
    }
    *terms.first_chunk().expect("no more terms than the series has")
}

/// Of the polynomials with this `degree` and a leading coefficient of 1, the least from `low` to `high`.
const fn chebyshev(degree: usize, low: f64, high: f64) -> [f64; TAYLOR_TERMS] {
    let (middle, radius) = ((low + high) / 2.0, (high - low) / 2.0);
    let (mut previous, mut current, mut reached) = ([0.0; TAYLOR_TERMS], [0.0; TAYLOR_TERMS], 0);
    current[0] = 1.0;
    while reached < degree {
        let weight = radius * radius / if reached == 1 { 2.0 } else { 4.0 };
        let (mut next, mut k) = ([0.0; TAYLOR_TERMS], 0);
        while k <= reached {
            next[k] -= middle * current[k] + weight * previous[k];
            next[k + 1] += current[k];
            k += 1;
        }
        (previous, current, reached) = (current, next, reached + 1);
    }
    current
}
