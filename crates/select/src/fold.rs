//! Operations that take no instruction: those on constants, and identities such as adding zero.

use tinsel_mir::{Function, IntCond, Node, Op, Value};

/// The value of `node`, if that takes no instruction. Its operands must not be aliases.
#[inline]
pub(crate) fn fold(function: &mut Function, node: Node) -> Option<Value> {
    use Op::*;
    let [a, b, c] = node.args;
    match node.op {
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | UDiv | URem | SDiv | SRem => {
            binary(function, node)
        }
        ICmp => comparison(function, node).map(|holds| function.constant(node.ty, -i64::from(holds))),
        Select if b == c || function[b].op == Const && function[b] == function[c] => Some(b),
        Select => Some(if function.as_const(a)? != 0 { b } else { c }),
        Trunc | ZExt | SExt | AnyExt | Bitcast | Splat => conversion(function, node),
        _ => None,
    }
}

/// The lane of a `const` as an unsigned number, if that fits.
fn unsigned(function: &Function, value: Value) -> Option<u64> {
    let (number, bits) = (function.as_const(value)?, function.ty(value).lane_bits());
    if bits > 64 { number.try_into().ok() } else { Some(number as u64 & u64::MAX >> (64 - bits)) }
}

fn comparison(function: &Function, node: Node) -> Option<bool> {
    use IntCond::*;
    let [a, b, _] = node.args;
    let order = if node.int_cond().is_signed() {
        function.as_const(a)?.cmp(&function.as_const(b)?)
    } else {
        unsigned(function, a)?.cmp(&unsigned(function, b)?)
    };
    Some(match node.int_cond() {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    })
}

#[inline]
fn binary(function: &mut Function, node: Node) -> Option<Value> {
    use Op::*;
    let [a, b, _] = node.args;
    let number = match (node.op, function.as_const(a), function.as_const(b)) {
        (_, None, None) => return None,
        (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
        | (And, _, Some(-1))
        | (Mul | UDiv | SDiv, _, Some(1)) => return Some(a),
        (And | Mul, _, Some(0)) | (Shl | LShr | AShr, Some(0), _) => 0,
        (Add | Or | Xor, Some(0), _) if function.ty(b) == node.ty => return Some(b),
        (op, Some(x), Some(y)) if node.ty.lane_bits() <= 64 => {
            let (ux, uy) = (unsigned(function, a)?, unsigned(function, b)?);
            match op {
                Add => x.wrapping_add(y),
                Sub => x.wrapping_sub(y),
                Mul => x.wrapping_mul(y),
                And => x & y,
                Or => x | y,
                Xor => x ^ y,
                Shl => x.wrapping_shl(uy as u32),
                AShr => x.wrapping_shr(uy as u32),
                LShr => ux.wrapping_shr(uy as u32) as i64,
                UDiv => ux.checked_div(uy)? as i64,
                URem => ux.checked_rem(uy)? as i64,
                SDiv => x.checked_div(y)?,
                _ => x.checked_rem(y)?,
            }
        }
        _ => return None,
    };
    Some(function.constant(node.ty, number))
}

#[inline]
fn conversion(function: &mut Function, node: Node) -> Option<Value> {
    use Op::*;
    let (ty, source) = (node.ty, function[node.args[0]]);
    match (node.op, source.op) {
        (Trunc | AnyExt | Bitcast | Splat, Undef) => Some(function.undef(ty)),
        (ZExt, Const) => {
            let lane = u128::from(unsigned(function, node.args[0])?).to_le_bytes();
            let lane = lane.into_iter().chain(std::iter::repeat(0)).take(ty.scalar().store_bytes() as usize);
            let lanes: Vec<u8> = (0..ty.lanes()).flat_map(|_| lane.clone()).collect();
            Some(function.constant_from_bytes(ty, &lanes))
        }
        (Bitcast, Const) if ty.lanes() != source.ty.lanes() && !matches!(source.immediate(), 0 | -1) => None,
        (_, Const) => Some(function.constant(ty, source.immediate())),
        (Trunc, ZExt | SExt | AnyExt) | (Bitcast, Bitcast) if function.ty(source.args[0]) == ty => {
            Some(function.resolve(source.args[0]))
        }
        _ => None,
    }
}
