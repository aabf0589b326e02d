//! Inverse trigonometric functions.

use tinsel_mir::FloatCond;

use super::exact::HALF_PI;
use super::series;
use crate::term::Term;

pub(super) fn atan2<'e>(y: Term<'e>, x: Term<'e>) -> Term<'e> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let (lesser, greater) = (is_steep.select(run, rise), is_steep.select(rise, run));

    // Past a slope of ½, measure from the diagonal. Two infinities lie on it, and two zeros do not.
    let gap = lesser - greater;
    let is_diagonal = (-gap).compare(FloatCond::Ult, lesser);
    // Halving keeps the sum finite, and would round a subnormal number.
    let scale = greater.gt(1.0).select(x.number(0.5), 1.0);
    let numerator = is_diagonal.select(gap * scale, lesser);
    let denominator = is_diagonal.select(lesser.mul_add(scale, greater * scale), greater);
    let t = rise.ne(run).select(numerator / denominator, 0.0);
    let z = t * t;
    let angle = (t * z).mul_add(series::ATAN.at(z), t);

    // Each reflection counts the angle backward from another multiple of π/2.
    let quarters = is_diagonal.select(x.number(0.5), 0.0);
    let (quarters, angle) =
        (is_steep.select(x.number(1.0) - quarters, quarters), is_steep.select(-angle, angle));
    let left = x.sign_bit();
    let quarters = quarters.flipped_by(left) + (x.number(1.0) - x.number(1.0).flipped_by(left));
    let [high, low] = HALF_PI.parts(x);
    quarters.mul_add(high, quarters.mul_add(low, angle.flipped_by(left))).copysign(y)
}

/// `√(1 - x²)`, in a form that does not cancel near ±1.
fn other_leg(x: Term) -> Term {
    let rest = x.number(1.0) - x.abs();
    if x.emitter.machine.fuses { x.mul_add(-x, 1.0) } else { rest.mul_add(x.abs(), rest) }.sqrt()
}

pub(super) fn asin(x: Term) -> Term {
    atan2(x, other_leg(x))
}

pub(super) fn acos(x: Term) -> Term {
    atan2(other_leg(x), x)
}
