//! The Rust that the rule files call.

use tinsel_mir::machine::Anchor;
use tinsel_mir::{Op, Value};
use tinsel_select::{Address, Reg, Subject};

use crate::Selector;
pub(crate) use crate::calls::{call, return_values, variable_arguments};

/// A register or a stack slot, plus a constant.
pub(crate) fn match_address(s: &mut Selector, pointer: Value) -> Address {
    let fits = |number: i64| (-2048..2048).contains(&number);
    match s.op(pointer) {
        Op::Slot if fits(s.immediate(pointer)) => link_address(s, pointer),
        Op::Add if let Some(offset) = s.function.as_const(s.arg(pointer, 1)).filter(|&k| fits(k)) => {
            Address::based(s.reg(s.arg(pointer, 0)), offset as i32)
        }
        _ => Address::based(s.reg(pointer), 0),
    }
}

pub(crate) fn offset_by(_: &mut Selector, base: Reg, offset: i64) -> Address {
    Address::based(base, offset as i32)
}

pub(crate) fn link_address(s: &mut Selector, constant: Value) -> Address {
    Address::anchored(Anchor::of(&s.function[constant]), s.immediate(constant) as i32)
}
