//! Drops the trivial instructions that general expansions produce, such as those on a limb that is zero.

use tinsel_mir::{Cursor, IntCond, Node, Op, Value};

use super::Rewriter;

impl Rewriter<'_> {
    /// The value of `node`, if that takes no instruction.
    pub(super) fn fold(&mut self, node: Node) -> Option<Value> {
        use Op::*;
        let [a, b, c] = node.args;
        match node.op {
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr => self.fold_binary(node),
            ICmp if self.ty(a).lane_bits() <= 64 => {
                let order = if node.int_cond().is_signed() {
                    self.signed(a)?.cmp(&self.signed(b)?)
                } else {
                    self.unsigned(a)?.cmp(&self.unsigned(b)?)
                };
                let holds = match node.int_cond() {
                    IntCond::Eq => order.is_eq(),
                    IntCond::Ne => order.is_ne(),
                    IntCond::Ugt | IntCond::Sgt => order.is_gt(),
                    IntCond::Uge | IntCond::Sge => order.is_ge(),
                    IntCond::Ult | IntCond::Slt => order.is_lt(),
                    IntCond::Ule | IntCond::Sle => order.is_le(),
                };
                Some(self.constant(node.ty, -i64::from(holds)))
            }
            Select if b == c || self.signed(b).is_some() && self.node(b) == self.node(c) => Some(b),
            Select => Some(if self.signed(a)? != 0 { b } else { c }),
            Trunc | ZExt | SExt | AnyExt | Bitcast | Splat => self.fold_conversion(node),
            _ => None,
        }
    }

    fn fold_binary(&mut self, node: Node) -> Option<Value> {
        use Op::*;
        let [a, b, _] = node.args;
        let number = match (node.op, self.signed(a), self.signed(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
            | (And, _, Some(-1))
            | (Mul, _, Some(1)) => {
                return Some(a);
            }
            (And | Mul, _, Some(0)) | (Shl | LShr | AShr, Some(0), _) => 0,
            (Add | Or | Xor, Some(0), _) if self.ty(b) == node.ty => return Some(b),
            (op, Some(x), Some(y)) if node.ty.lane_bits() <= 64 => match op {
                Add => x.wrapping_add(y),
                Sub => x.wrapping_sub(y),
                Mul => x.wrapping_mul(y),
                And => x & y,
                Or => x | y,
                Xor => x ^ y,
                Shl => x.wrapping_shl(self.unsigned(b)? as u32),
                AShr => x.wrapping_shr(self.unsigned(b)? as u32),
                _ => self.unsigned(a)?.wrapping_shr(self.unsigned(b)? as u32) as i64,
            },
            _ => return None,
        };
        Some(self.constant(node.ty, number))
    }

    fn fold_conversion(&mut self, node: Node) -> Option<Value> {
        use Op::*;
        let (ty, source) = (node.ty, self.node(node.args[0]));
        match (node.op, source.op) {
            (Trunc | AnyExt | Bitcast | Splat, Undef) => Some(self.function.undef(ty)),
            (ZExt, Const) => {
                let number = self.unsigned(node.args[0])?;
                Some(self.wide_constant(ty, number.into()))
            }
            (Bitcast, Const) if ty.lanes() != source.ty.lanes() && !matches!(source.immediate(), 0 | -1) => {
                None
            }
            (_, Const) => Some(self.constant(ty, source.immediate())),
            (Bitcast, Bytes) if (ty.lane_bits() | source.ty.lane_bits()).is_multiple_of(8) => {
                Some(self.constant_at(ty, node.args[0], 0))
            }
            (Trunc, ZExt | SExt | AnyExt) | (Bitcast, Bitcast) if self.ty(source.args[0]) == ty => {
                Some(self.function.resolve(source.args[0]))
            }
            _ => None,
        }
    }
}
