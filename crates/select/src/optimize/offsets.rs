//! Moves the constants in an address to its outermost addition.
//!
//! `p + 4 * sext(i + 1)` becomes `(p + 4 * sext(i)) + 4`. The constant then folds into the access, and after
//! value numbering, neighbouring accesses have one base.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{BlockEnd, Cursor, Flags, Function, Node, Op, Value};

use super::{address_operands, take_insts};

/// A value as `rest + offset`, modulo its width.
#[derive(Clone, Copy, Debug)]
struct Split {
    rest: Value,
    offset: i32,
}

/// The pass that separates constant offsets from addresses.
#[derive(Debug, Default)]
pub struct Offsets {
    in_address: Vec<bool>,
    splits: Vec<Option<Split>>,
}

impl Offsets {
    /// Rewrites the addresses in `function`. What they were computed from may be left dead.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        self.mark_addresses(function, cfg);
        self.splits.clear();
        self.splits.resize(function.nodes.len(), None);
        for &block in cfg.order() {
            let insts = take_insts(function, block);
            let mut cursor = BlockEnd { function, block };
            for at in insts {
                let inst = cursor.function.order.items[at];
                if self.in_address[inst.index()]
                    && let Some(split) = self.split(&mut cursor, inst)
                {
                    self.splits[inst.index()] = Some(split);
                    let ty = cursor.ty(inst);
                    if ty.is_pointer() {
                        let offset = cursor.constant(ty.as_int(), split.offset.into());
                        cursor.function[inst] = Node::new(Op::Add, ty, &[split.rest, offset]);
                    }
                }
                cursor.place(inst);
            }
        }
    }

    fn mark_addresses(&mut self, function: &Function, cfg: &Cfg) {
        self.in_address.clear();
        self.in_address.resize(function.nodes.len(), false);
        for &inst in cfg.order().iter().rev().flat_map(|&block| function.insts(block).iter().rev()) {
            let node = &function[inst];
            let operands = match node.op {
                Op::Add | Op::Sub | Op::Or | Op::Mul | Op::Shl if self.in_address[inst.index()] => 0..2,
                op => address_operands(op),
            };
            node.args[operands].iter().for_each(|operand| self.in_address[operand.index()] = true);
        }
    }

    fn split_of(&self, function: &mut Function, value: Value) -> Split {
        let node = function[value];
        match (node.op, i32::try_from(node.immediate())) {
            (Op::Symbol | Op::Slot, Ok(offset)) if offset != 0 => {
                Split { rest: function.nodes.push(node.with_immediate(0)), offset }
            }
            _ => self.splits[value.index()].unwrap_or(Split { rest: value, offset: 0 }),
        }
    }

    /// Emits what is left of `inst` without its constants, if it has any.
    fn split(&self, cursor: &mut BlockEnd, inst: Value) -> Option<Split> {
        let node = cursor.function[inst];
        let op = match node.op {
            Op::SExt | Op::ZExt => return split_extension(cursor, node),
            Op::Or if node.flags().contains(Flags::DISJOINT) => Op::Add,
            Op::Add | Op::Sub | Op::Mul | Op::Shl => node.op,
            _ => return None,
        };
        let [a, b] = [0, 1].map(|at| self.split_of(cursor.function, node.args[at]));
        let constant = cursor.function.as_const(b.rest).and_then(|number| i32::try_from(number).ok());
        let offset = match (op, constant) {
            (Op::Add, Some(number)) => return Some(Split { offset: a.offset.checked_add(number)?, ..a }),
            (Op::Sub, Some(number)) => return Some(Split { offset: a.offset.checked_sub(number)?, ..a }),
            _ if a.offset == 0 && b.offset == 0 => return None,
            (Op::Add, None) => a.offset.checked_add(b.offset)?,
            (Op::Sub, None) => a.offset.checked_sub(b.offset)?,
            (Op::Mul, Some(factor)) => a.offset.checked_mul(factor)?,
            (Op::Shl, Some(count @ 0..31)) => a.offset.checked_mul(1 << count)?,
            _ => return None,
        };
        Some(Split { rest: cursor.emit(Node::new(op, node.ty, &[a.rest, b.rest])), offset })
    }
}

/// An extension distributes over an addition that does not wrap.
fn split_extension(cursor: &mut BlockEnd, extension: Node) -> Option<Split> {
    let sum = cursor.function[extension.args[0]];
    let promises = match sum.op {
        Op::Add => sum.flags(),
        Op::Or if sum.flags().contains(Flags::DISJOINT) => Flags::NSW | Flags::NUW,
        _ => return None,
    };
    let offset = i32::try_from(cursor.function.as_const(sum.args[1])?).ok()?;
    let is_signed = extension.op == Op::SExt || extension.flags().contains(Flags::NNEG);
    let op = match extension.op {
        Op::ZExt if promises.contains(Flags::NUW) && offset >= 0 => Op::ZExt,
        _ if is_signed && promises.contains(Flags::NSW) => Op::SExt,
        _ => return None,
    };
    Some(Split { rest: cursor.convert(op, extension.ty, sum.args[0]), offset })
}
