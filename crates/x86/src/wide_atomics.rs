//! Atomic accesses of 128 bits, as intrinsics of `rules/atomics.isel`. The legalizer builds the rest of them
//! from `cmpxchg`.

use tinsel_mir::{CallFlags, Cursor, Llt, Node, Op, Ordering, Value};
use tinsel_select::legalize::Rewriter;

const VECTOR: Llt = tinsel_mir::Mvt::V2I64.llt();

/// Rewrites `inst` for a CPU with `cmpxchg16b`, if it is an aligned access of an `i128`. A CPU that `has_avx`
/// loads and stores an aligned vector indivisibly.
pub(crate) fn rewrite(b: &mut Rewriter, inst: Value, has_avx: bool) -> Option<Value> {
    let node = b.function()[inst];
    let is_wide = |b: &mut Rewriter| node.ty == Llt::I128 || b.ty(node.args[0]) == Llt::I128;
    if !matches!(node.op, Op::CmpXchg | Op::AtomicLoad | Op::AtomicStore)
        || !is_wide(b)
        || node.access().align().bytes() < 16
    {
        return None;
    }
    let ([first, second, third], flags) = (node.args, CallFlags::default());
    match node.op {
        Op::CmpXchg if b.ty(third) == Llt::PTR => {
            let [[low, high], [new_low, new_high]] = [first, second].map(|value| b.split_i128(value));
            let results = [Llt::I64, Llt::I64, Llt::I1];
            let call = b.call_intrinsic(
                "tinsel.x86.cmpxchg16b",
                &[low, high, new_low, new_high, third],
                &results,
                flags,
            );
            let [low, high, replaced] = [0, 1, 2].map(|index| b.function().result(call, index));
            let old = b.join_i128([low, high]);
            Some(b.pair(old, replaced))
        }
        Op::AtomicLoad if has_avx => {
            let vector = b.call_intrinsic("tinsel.x86.load16b", &[first], &[VECTOR], flags);
            Some(b.bitcast(Llt::I128, vector))
        }
        Op::AtomicStore if has_avx => {
            let vector = b.bitcast(VECTOR, first);
            b.call_intrinsic("tinsel.x86.store16b", &[vector, second], &[], flags);
            if node.access().ordering() == Ordering::SeqCst {
                b.emit(Node::new(Op::Fence, Llt::VOID, &[]).with_access(node.access()));
            }
            Some(inst)
        }
        _ => None,
    }
}
