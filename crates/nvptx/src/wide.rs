//! Values of 128 bits, which few instructions take, and rules see as two halves.

use tinsel_mir::{Access, Cursor, IntCond, Llt, Op, Value};
use tinsel_select::legalize::Rewriter;

use crate::lower::intrinsic;
use crate::space;

/// The low and the high half of an `i128`.
pub(crate) fn halves(cursor: &mut impl Cursor, whole: Value) -> [Value; 2] {
    let high = cursor.binary_const(Op::LShr, whole, 64);
    [whole, high].map(|half| cursor.convert(Op::Trunc, Llt::I64, half))
}

/// The inverse of [`halves`].
pub(crate) fn join(cursor: &mut impl Cursor, halves: [Value; 2]) -> Value {
    let [low, high] = halves.map(|half| cursor.convert(Op::ZExt, Llt::I128, half));
    let high = cursor.binary_const(Op::Shl, high, 64);
    cursor.binary(Op::Or, low, high)
}

/// The legalizer's hook on a GPU that has a 128-bit `cmpxchg`.
pub(crate) fn rewrite(rewriter: &mut Rewriter, inst: Value) -> Option<Value> {
    let node = rewriter.function()[inst];
    let [expected, new, address] = node.args;
    if node.op != Op::CmpXchg || node.ty != Llt::I128 || node.access().align().bytes() < 16 {
        return None;
    }
    if space::is_private(space::of(rewriter.function(), address)) {
        let old = rewriter.load(Llt::I128, address, Access::new(node.access().align()));
        let is_found = rewriter.icmp(IntCond::Eq, old, expected);
        let stored = rewriter.select(is_found, new, old);
        rewriter.store(stored, address, Access::new(node.access().align()));
        return Some(rewriter.pair(old, is_found));
    }
    let ([a, b], [c, d]) = (halves(rewriter, expected), halves(rewriter, new));
    let exchange = intrinsic(rewriter, "ptx.cmpxchg", &[address, a, b, c, d], &[Llt::I64; 2], node.access());
    let parts = [0, 1].map(|at| rewriter.function().result(exchange, at));
    let old = join(rewriter, parts);
    let is_found = rewriter.icmp(IntCond::Eq, old, expected);
    Some(rewriter.pair(old, is_found))
}
