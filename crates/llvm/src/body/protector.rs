//! Decides whether a frame gets a stack protector, by the rules that LLVM documents for `ssp`, `sspstrong` and
//! `sspreq`.

use tinsel_mir::{Function, FunctionFlags, Op, Value};

use super::Body;
use crate::ir::attributes::Protector;

const DEFAULT_BUFFER_BYTES: u32 = 8;

impl Body<'_> {
    pub(super) fn decide_protector(&mut self) {
        let unit = self.context.unit;
        let attributes = &unit.attributes[unit.globals[self.global as usize].attributes as usize];
        let Some(traits) = &attributes.function else { return };
        let threshold = traits.protected_buffer_bytes.unwrap_or(DEFAULT_BUFFER_BYTES);
        let applies = match traits.protector {
            Protector::None => false,
            Protector::Buffers => self.stack_buffer_bytes >= Some(threshold),
            Protector::Strong => self.stack_buffer_bytes.is_some() || takes_stack_address(self.function),
            Protector::Always => true,
        };
        let is_naked = traits.flags.contains(FunctionFlags::NAKED);
        self.function.attributes.flags.set(FunctionFlags::STACK_PROTECTOR, applies && !is_naked);
    }
}

/// Whether a stack address is used for anything but a load or a store within its object.
fn takes_stack_address(function: &Function) -> bool {
    let is_slot = |&value: &Value| function[value].op == Op::Slot;
    let escapes = |&inst: &Value| match (function[inst].op, function.operands(inst)) {
        (Op::DynamicAlloca, _) => true,
        (Op::Load, &[address]) => overruns(function, address, inst),
        (Op::Store, &[value, address]) => is_slot(&value) || overruns(function, address, value),
        (_, operands) => operands.iter().any(is_slot),
    };
    function.blocks.keys().any(|block| {
        function.insts(block).iter().any(escapes)
            || function.successors(block).iter().any(|edge| function.lists[edge.args].iter().any(is_slot))
    })
}

/// Whether `address` is in a stack object that `value` does not fit into there.
fn overruns(function: &Function, address: Value, value: Value) -> bool {
    let node = &function[address];
    node.op == Op::Slot && {
        let end = (node.immediate() as u64).saturating_add(function.ty(value).store_bytes().into());
        end > function.slots[tinsel_mir::StackSlot::from_u32(node.payload())].bytes
    }
}
