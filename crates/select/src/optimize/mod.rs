//! Passes that improve generic MIR for any target. Each keeps its memory from one function to the next.

mod grouping;
mod numbering;
mod offsets;
mod origins;

use std::ops::Range;

pub use grouping::{Grouping, VectorAccess};
pub use numbering::Numbering;
pub use offsets::Offsets;
pub use origins::{AddressSpaces, Origin, Origins};
use tinsel_mir::{Block, Function, Op};

/// Empties `block`, for a pass to fill again. Its instructions stay at this range of [`Function::order`].
pub fn take_insts(function: &mut Function, block: Block) -> Range<usize> {
    std::mem::take(&mut function.blocks[block].insts).range()
}

/// The positions of the operands that are addresses which `op` accesses.
pub fn address_operands(op: Op) -> Range<usize> {
    match op {
        Op::Load | Op::AtomicLoad | Op::MemSet => 0..1,
        Op::Store | Op::AtomicStore | Op::AtomicRmw => 1..2,
        Op::MaskedLoad | Op::MaskedStore | Op::ExpandLoad | Op::CompressStore => 1..2,
        Op::CmpXchg => 2..3,
        Op::MemCopy | Op::MemMove => 0..2,
        _ => 0..0,
    }
}
