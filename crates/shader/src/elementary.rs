//! The exponential, logarithmic and trigonometric functions of C, on `f32` or `f64` lanes.
//!
//! Each reduces its argument to a short interval and evaluates a polynomial there. They use no tables and
//! no conversions between integers and floats on their usual paths, so that each step is one vector instruction.

mod approximate;
mod arc;
mod exact;
mod exponential;
mod logarithm;
mod power;
mod series;
mod trigonometric;

use tinsel_mir::{Flags, Op};

use crate::term::Term;

/// Whether `op` is one of these functions.
#[inline]
pub(crate) fn is_elementary(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Sin | Cos
            | Tan
            | Asin
            | Acos
            | Atan
            | Atan2
            | Sinh
            | Cosh
            | Tanh
            | Exp
            | Exp2
            | Exp10
            | Log
            | Log2
            | Log10
            | Pow
    )
}

/// The function `op`, which [is elementary](is_elementary), of as many `operands` as it takes.
pub(crate) fn evaluate<'e>(op: Op, operands: &[Term<'e>], flags: Flags) -> Term<'e> {
    if flags.contains(Flags::AFN)
        && let Some(approximation) = approximate::evaluate(op, operands)
    {
        return approximation;
    }
    let x = operands[0];
    match op {
        Op::Sin => trigonometric::sin(x),
        Op::Cos => trigonometric::cos(x),
        Op::Tan => trigonometric::tan(x),
        Op::Asin => arc::asin(x),
        Op::Acos => arc::acos(x),
        Op::Atan => arc::atan2(x, x.number(1.0)),
        Op::Atan2 => arc::atan2(x, operands[1]),
        Op::Sinh => exponential::sinh(x),
        Op::Cosh => exponential::cosh(x),
        Op::Tanh => exponential::tanh(x),
        Op::Exp => exponential::exp(x),
        Op::Exp2 => exponential::exp2(x),
        Op::Exp10 => exponential::exp10(x),
        Op::Log => logarithm::log(x),
        Op::Log2 => logarithm::log2(x),
        Op::Log10 => logarithm::log10(x),
        _ => power::pow(x, operands[1]),
    }
}
