//! Seeded operands: special values, the whole range, and the places where each function is hardest.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, SQRT_2};

use fastrand::Rng;
use tinsel::Llt;

use crate::runner::{Column, decode, encode};

/// The numbers that have cases of their own in C's functions or in a format.
pub(crate) fn special_values(ty: Llt) -> Column {
    let (format, infinity) = (ty.float_format().unwrap(), encode(ty, f64::INFINITY));
    let ones = 2f64.powi(format.fraction_bits() as i32);
    let plain = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 10.0, ones - 1.0, ones + 1.0, 2.0 * ones + 2.0, f64::NAN];
    let edges = [
        1,
        2,
        3,
        1 << format.fraction_bits(),
        encode(ty, 1.0) - 1,
        encode(ty, 1.0) + 1,
        infinity - 1,
        infinity,
    ];
    let magnitudes = plain.map(|number| encode(ty, number)).into_iter().chain(edges);
    magnitudes.flat_map(|bits| [bits, bits | 1 << (format.bits() - 1)]).collect()
}

/// Each combination of `values` for `count` operands.
pub(crate) fn combinations(values: &[u64], count: usize) -> Vec<Column> {
    let column = |operand| {
        let run = values.len().pow(operand as u32);
        (0..values.len().pow(count as u32)).map(|row| values[row / run % values.len()]).collect()
    };
    (0..count).map(column).collect()
}

struct Sampler {
    rng: Rng,
    ty: Llt,
}

impl Sampler {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        decode(self.ty, encode(self.ty, low + self.rng.f64() * (high - low)))
    }

    /// A number of either sign below 2 to one of these powers.
    fn below(&mut self, low: i32, high: i32) -> f64 {
        let limit = 2f64.powi(self.rng.i32(low..=high));
        self.between(-limit, limit)
    }

    fn anything(&mut self) -> f64 {
        let number = decode(self.ty, self.rng.u64(..) >> (64 - self.ty.lane_bits()));
        if number.is_nan() { f64::NAN } else { number }
    }

    fn general(&mut self) -> f64 {
        if self.rng.u8(..4) == 0 { self.anything() } else { self.below(-3, 10) }
    }

    /// A logarithm for which a power is in range, or just outside it.
    fn exponent(&mut self) -> f64 {
        let format = self.ty.float_format().unwrap();
        self.between(
            -f64::from(format.bias() + format.precision()) * LN_2,
            f64::from(format.bias() + 2) * LN_2,
        )
    }

    fn operands(&mut self, name: &str) -> [f64; 3] {
        let (kind, others) = (self.rng.u8(..4), [self.general(), self.general()]);
        let first = match (name, kind) {
            ("exp" | "sinh" | "cosh", 0) => self.exponent(),
            ("log" | "log2" | "log10", 0) => 1.0 + self.below(-20, -1),
            ("log" | "log2" | "log10" | "rsqrt", 1 | 2) => self.general().abs(),
            ("sin" | "cos" | "tan", 0) => self.below(0, 45).round() * FRAC_PI_2,
            ("sin" | "cos" | "tan", 1) => self.below(5, 45),
            ("asin" | "acos", 0 | 1) => self.between(-1.0, 1.0),
            ("asin" | "acos", 2) => 1.0 - self.below(-30, -1).abs(),
            ("atan" | "sinh" | "tanh", 1 | 2) => self.between(-2.5, 2.5),
            ("atan2", 0 | 1) => others[0] * self.between(-2.5, 2.5),
            ("pow", 0) => return [self.below(0, 5), self.below(0, 5).round(), 0.0],
            ("pow", 1 | 2) => {
                let base = if kind == 1 {
                    self.between(FRAC_1_SQRT_2 - 0.01, SQRT_2 + 0.01)
                } else {
                    self.general().abs()
                };
                return [base, self.exponent() / base.ln(), 0.0];
            }
            // Their terms must not overflow, or else there is no bound.
            ("dot" | "cross" | "lerp" | "mad" | "sum", _) => return [(); 3].map(|()| self.below(-4, 4)),
            ("length" | "normalize", _) => self.below(-4, 4),
            _ => self.general(),
        };
        [first, others[0], others[1]]
    }
}

/// About `count` lanes for each of the `arity` operands of the function `name`, in whole values of type `ty`.
pub(crate) fn for_function(name: &str, arity: usize, ty: Llt, count: usize) -> Vec<Column> {
    let mut columns = match name {
        "dot" | "cross" | "lerp" | "mad" | "sum" | "length" | "normalize" => vec![Column::new(); arity],
        _ => combinations(&special_values(ty), arity),
    };
    if let "sin" | "cos" | "tan" = name {
        // The float and the double that are nearest to a multiple of π/2.
        columns[0]
            .extend([16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)].map(|x| encode(ty, x)));
    }
    let (mut sampler, lanes) = (Sampler { rng: Rng::with_seed(count as u64), ty }, ty.lanes() as usize);
    let mut scale = 1.0;
    for index in columns[0].len()..(columns[0].len() + count).next_multiple_of(lanes) {
        if matches!(name, "length" | "normalize") && index % lanes == 0 {
            scale = Some(sampler.anything() / 16.0).filter(|scale| scale.is_finite()).unwrap_or(0.0);
        }
        for (column, number) in columns.iter_mut().zip(sampler.operands(name)) {
            column.push(encode(ty, number * scale));
        }
    }
    columns
}
