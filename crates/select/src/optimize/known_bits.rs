//! Which bits of an integer can be set.

use tinsel_mir::{Function, Llt, Op, Value};

/// How many instructions deep a query looks, so that it takes constant time.
const MAX_DEPTH: u32 = 4;

/// The bits of one lane of `ty`, up to 64.
#[inline]
pub(super) fn lane_mask(ty: Llt) -> u64 {
    u64::MAX >> (64 - ty.lane_bits().clamp(1, 64))
}

/// The bits that may be set in some lane of `value`. Of a lane wider than 64 bits, nothing is known.
pub(super) fn possible_ones(function: &Function, value: Value) -> u64 {
    ones_within(function, value, MAX_DEPTH)
}

/// All the bits up to the highest of `bits`.
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

fn ones_within(function: &Function, value: Value, depth: u32) -> u64 {
    let node = &function[value];
    let all = lane_mask(node.ty);
    let operand = |index: usize| ones_within(function, node.args[index], depth - 1);
    let count =
        || function.as_const(node.args[1]).filter(|count| (0..node.ty.lane_bits().into()).contains(count));
    all & match node.op {
        _ if node.ty.lane_bits() > 64 => all,
        Op::Const => node.immediate() as u64,
        _ if depth == 0 => all,
        Op::ZExt | Op::Trunc => operand(0),
        Op::And => operand(0) & operand(1),
        Op::Or | Op::Xor => operand(0) | operand(1),
        Op::Select => operand(1) | operand(2),
        Op::Add => operand(0).checked_add(operand(1)).map_or(all, smear),
        Op::Mul => operand(0).checked_mul(operand(1)).map_or(all, smear),
        Op::Shl => count().map_or(all, |count| operand(0) << count),
        Op::LShr => count().map_or(all, |count| operand(0) >> count),
        Op::UDiv => smear(operand(0)),
        Op::URem | Op::UMin => smear(operand(0).min(operand(1))),
        Op::Ctpop => smear(node.ty.lane_bits().into()),
        // A value outside its stated range is unspecified, so any reading of it will do.
        Op::Load => match function.access_facts(value).range {
            Some((low, high)) if 0 <= low && low < high => smear(high as u64 - 1),
            _ => all,
        },
        _ => all,
    }
}
