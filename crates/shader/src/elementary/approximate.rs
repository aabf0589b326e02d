//! The functions in terms of a machine's approximate instructions.

use std::f64::consts;

use tinsel_mir::{CallFlags, Cursor, Flags, Llt, Op};

use super::power;
use crate::term::Term;

/// The function `op` of `operands`, if the machine has the instructions that it takes.
pub(super) fn evaluate<'e>(op: Op, operands: &[Term<'e>]) -> Option<Term<'e>> {
    let x = operands[0];
    let instruction = |op| {
        let row =
            x.emitter.machine.approximations.iter().find(|row| row.0 == op && x.ty.scalar() == Llt::F32)?;
        Some(move |x| lane_by_lane(row.1, x))
    };
    Some(match op {
        Op::Exp => instruction(Op::Exp2)?(x * consts::LOG2_E),
        Op::Exp10 => instruction(Op::Exp2)?(x * consts::LOG2_10),
        Op::Log => instruction(Op::Log2)?(x) * consts::LN_2,
        Op::Log10 => instruction(Op::Log2)?(x) * consts::LOG10_2,
        Op::Tan => {
            let (sin, cos) = (instruction(Op::Sin)?, instruction(Op::Cos)?);
            (sin(x) / cos(x)).with_flags(Flags::AFN)
        }
        Op::Pow => {
            let (exp2, log2, y) = (instruction(Op::Exp2)?, instruction(Op::Log2)?, operands[1]);
            power::with_any_base(x, y, exp2(y * log2(x.abs())))
        }
        _ => instruction(op)?(x),
    })
}

fn lane_by_lane<'e>(intrinsic: &'static str, x: Term<'e>) -> Term<'e> {
    Term::from_lanes(x.lanes().into_iter().map(|lane| {
        let flags = CallFlags::NO_READS | CallFlags::NO_WRITES;
        x.emitter.term(|place| place.call_intrinsic(intrinsic, &[lane.value], &[lane.ty], flags))
    }))
}
