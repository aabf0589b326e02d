//! One lane of each integer operation, in terms of unbounded numbers.

use num_bigint::{BigInt, BigUint};

use super::datum::{Lane, ones};
use crate::{Error, Flags, IntCond, Node, Op, Result};

/// The least and the greatest number of a type.
pub(super) fn range(width: u32, is_signed: bool) -> (BigInt, BigInt) {
    let greatest = BigInt::from(ones(width - u32::from(is_signed)));
    (if is_signed { -&greatest - 1 } else { BigInt::ZERO }, greatest)
}

fn reverse_fields(bits: &BigUint, width: u32, field: u32) -> BigInt {
    (0..width / field)
        .fold(BigUint::ZERO, |reversed, at| reversed << field | (bits >> (at * field)) & ones(field))
        .into()
}

/// The results of `node` on lanes of `width` bits, or `None` if they are unspecified.
pub(super) fn evaluate(node: &Node, width: u32, lanes: &[&Lane]) -> Result<Option<(Lane, Option<Lane>)>> {
    use Op::*;
    let is_signed = match node.op {
        ICmp => node.int_cond().is_signed(),
        op => matches!(
            op,
            SDiv | SRem
                | AShr
                | AShrAll
                | SMin
                | SMax
                | Abs
                | SAddSat
                | SSubSat
                | SShlSat
                | SMulHi
                | SAddO
                | SSubO
                | SMulO
                | SExt
        ),
    };
    let number = |at: usize| match lanes.get(at) {
        Some(lane) if is_signed => lane.signed(width),
        lane => lane.map_or(BigInt::ZERO, |lane| lane.unsigned()),
    };
    let (a, b, (least, greatest)) = (number(0), number(1), range(width, is_signed));
    let count = lanes.get(1).and_then(|count| u32::try_from(&count.bits).ok()).filter(|&count| count < width);
    let is_shift = matches!(node.op, Shl | LShr | AShr | ShlAll | LShrAll | AShrAll | SShlSat | UShlSat);
    let is_division = matches!(node.op, SDiv | UDiv | SRem | URem);
    if is_division && (b == BigInt::ZERO || &a / &b > greatest && width > 1) {
        return Err(Error::invalid("a division by zero, or one that overflows"));
    }
    if is_shift && count.is_none() || node.flags().contains(Flags::NONZERO) && a == BigInt::ZERO {
        return Ok(None);
    }
    let count = count.unwrap_or(0);
    let is_exact = || {
        if is_division {
            &a % &b == BigInt::ZERO
        } else {
            a.trailing_zeros().is_none_or(|zeros| zeros >= count.into())
        }
    };
    if node.flags().contains(Flags::EXACT) && !is_exact() {
        return Ok(None);
    }
    let exact = match node.op {
        Add | SAddO | UAddO | SAddSat | UAddSat | AddCarry => a + b + number(2),
        Sub | SSubO | USubO | SSubSat | USubSat | SubBorrow => a - b - number(2),
        Mul | SMulO | UMulO | UMulWide => a * b,
        SMulHi | UMulHi => (a * b) >> width,
        UAvg => (a + b + 1) >> 1,
        SDiv | UDiv => a / b,
        SRem | URem => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl | ShlAll | SShlSat | UShlSat => a << count,
        LShr | AShr | LShrAll | AShrAll => a >> count,
        RotL | RotR | FShl | FShr => {
            let count = (&lanes[lanes.len() - 1].bits % width).iter_u32_digits().next().unwrap_or(0);
            let both = a << width | number(lanes.len() - 2);
            both >> if matches!(node.op, RotL | FShl) { width - count } else { count }
        }
        SMin | UMin => a.min(b),
        SMax | UMax => a.max(b),
        Abs => a.into_parts().1.into(),
        Ctpop => lanes[0].bits.count_ones().into(),
        Ctlz => (u64::from(width) - a.bits()).into(),
        Cttz => a.trailing_zeros().unwrap_or(width.into()).into(),
        Bswap => reverse_fields(&lanes[0].bits, width, 8),
        BitReverse => reverse_fields(&lanes[0].bits, width, 1),
        Trunc if node.flags().contains(Flags::NSW) => {
            let (least, greatest) = range(node.ty.lane_bits(), true);
            let Some(fitting) = Some(lanes[0].signed(width)).filter(|a| (least..=greatest).contains(a))
            else {
                return Ok(None);
            };
            fitting
        }
        Trunc | ZExt | SExt | AddrSpaceCast => a,
        ICmp => BigInt::from(-i8::from(match node.int_cond() {
            IntCond::Eq => a == b,
            IntCond::Ne => a != b,
            IntCond::Ugt | IntCond::Sgt => a > b,
            IntCond::Uge | IntCond::Sge => a >= b,
            IntCond::Ult | IntCond::Slt => a < b,
            IntCond::Ule | IntCond::Sle => a <= b,
        })),
        op => return Err(Error::invalid(format_args!("`{op}` of integers"))),
    };
    let clamped = exact.clone().clamp(least, greatest);
    let second = match node.op {
        UMulWide => Some(Lane::wrapping(&exact >> width, width)),
        SAddO | UAddO | SSubO | USubO | SMulO | UMulO | AddCarry | SubBorrow => {
            Some(Lane::truth(clamped != exact, 1))
        }
        _ => None,
    };
    let saturates = matches!(node.op, SAddSat | UAddSat | SSubSat | USubSat | SShlSat | UShlSat);
    Ok(Some((Lane::wrapping(if saturates { clamped } else { exact }, node.ty.lane_bits()), second)))
}
