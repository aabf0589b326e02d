//! Values of 128 bits, which few instructions take, and rules see as two halves.

use tinsel_mir::{Access, Cursor, IntCond, Llt, Op, Value};
use tinsel_select::legalize::Rewriter;

use crate::lower::intrinsic;
use crate::space;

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
    let ([a, b], [c, d]) = (rewriter.split_i128(expected), rewriter.split_i128(new));
    let exchange = intrinsic(rewriter, "ptx.cmpxchg", &[address, a, b, c, d], &[Llt::I64; 2], node.access());
    let parts = [0, 1].map(|at| rewriter.function().result(exchange, at));
    let old = rewriter.join_i128(parts);
    let is_found = rewriter.icmp(IntCond::Eq, old, expected);
    Some(rewriter.pair(old, is_found))
}
