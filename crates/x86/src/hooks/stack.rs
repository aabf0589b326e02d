//! Requests on the frame.

use tinsel_mir::machine::Anchor;
use tinsel_mir::{Align, Error, StackSlotData};
use tinsel_select::{Address, Reg};

use crate::tables::op;
use crate::{Selector, abi, rules};

/// The most callers that `frame_address` and `return_address` look past.
const MAX_FRAME_DEPTH: i64 = 1 << 10;

pub(crate) fn scratch_at(s: &mut Selector, offset: i64) -> Address {
    let slot = s
        .state
        .scratch
        .get_or_insert_with(|| s.machine.slots.push(StackSlotData { bytes: 16, align: Align::covering(8) }));
    Address::anchored(Anchor::Slot(*slot), offset as i32)
}

pub(crate) fn use_dynamic_stack(s: &mut Selector) {
    s.state.has_dynamic_stack = true;
}

pub(crate) fn frame_pointer(s: &mut Selector, depth: i64) -> Reg {
    if depth > MAX_FRAME_DEPTH {
        s.fail(Error::unsupported(format_args!("a frame more than {MAX_FRAME_DEPTH} calls up")));
    }
    s.state.reads_frame_pointer = true;
    let own = rules::own_frame_pointer(s);
    (0..depth.min(MAX_FRAME_DEPTH)).fold(own, |frame, _| rules::load_word(s, Address::based(frame, 0)))
}

pub(crate) fn return_address_slot(_: &mut Selector) -> Address {
    Address::anchored(Anchor::Incoming, -8)
}

pub(crate) fn canonical_frame_address(_: &mut Selector) -> Address {
    Address::anchored(Anchor::Incoming, 0)
}

/// Puts every callee-saved register in the frame, where an unwinder or a garbage collector finds it.
pub(crate) fn save_all_registers(s: &mut Selector) {
    s.emit_operands(op::RECEIVE, &[], None, abi::callee_saved(s.function.signature.conv));
}
