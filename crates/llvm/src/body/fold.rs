//! Removes the code that a settled query rules out.
//!
//! Programs branch on `llvm.is.constant`, `llvm.objectsize` and `__nvvm_reflect`, and the side that is not
//! taken may hold what cannot be compiled or linked. So this is not an optimization, and runs at every tier.

use cranelift_entity::EntityRef;
use tinsel_mir::{Block, Function, IntCond, List, Llt, Node, Op, Value};

use super::Body;
use crate::ir::constants::zero_extend;

impl Body<'_> {
    pub(super) fn fold_branches(&mut self) {
        let function = &mut *self.function;
        // Per block: whether a live edge was seen to lead there, and how many edges have yet to be seen.
        let mut states: Vec<Arrivals> = vec![Arrivals::default(); function.blocks.len()];
        for block in self.buffers.dominance.order() {
            function.successors(block).iter().for_each(|edge| states[edge.target.index()].unseen += 1);
        }
        states[0].live = 1;
        for block in self.buffers.dominance.order() {
            let state = states[block.index()];
            let all_edges = function.blocks[block].edges;
            // In an irreducible loop, a live edge may be among the unseen ones.
            if state.live > 0 || state.unseen > 0 {
                if (state.live, state.unseen) == (1, 0) {
                    adopt_constant_arguments(function, block, state.args);
                }
                fold_block(function, block);
                for edge in function.successors(block) {
                    let target = &mut states[edge.target.index()];
                    (target.live, target.args) = (target.live + 1, edge.args);
                }
            }
            function.edges[all_edges].iter().for_each(|edge| states[edge.target.index()].unseen -= 1);
        }
        function.resolve_aliases();
        self.buffers.dominance.search(function);
        self.empty_unreachable_blocks();
    }
}

/// What is known of the edges that lead to a block.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    unseen: u32,
    live: u32,
    /// The arguments of the last live one.
    args: List<Value>,
}

/// Replaces the uses of each parameter whose only argument is a number. A new parameter takes its place.
fn adopt_constant_arguments(function: &mut Function, block: Block, args: List<Value>) {
    for (param_at, arg_at) in function.blocks[block].params.range().zip(args.range()) {
        let (param, arg) = (function.lists.items[param_at], function.resolve(function.lists.items[arg_at]));
        if function[arg].op == Op::Const {
            function.lists.items[param_at] = function.nodes.push(function[param]);
            function.replace(param, arg);
        }
    }
}

fn fold_block(function: &mut Function, block: Block) {
    let insts = function.blocks[block].insts;
    let mut kept = insts.start();
    for at in insts.range() {
        let inst = function.order.items[at];
        if let Some(value) = fold(function, inst) {
            function.replace(inst, value);
            continue;
        }
        if let Some(taken) = taken_edge(function, inst) {
            function[inst] = Node::new(Op::Jump, Llt::VOID, &[]);
            function.blocks[block].edges =
                List::new((function.blocks[block].edges.start() + taken) as u32, 1);
        }
        function.order.items[kept] = inst;
        kept += 1;
    }
    function.blocks[block].insts = List::new(insts.start() as u32, (kept - insts.start()) as u32);
}

/// A scalar operand's value, if it is known and fits 64 bits.
fn known(function: &Function, value: Value) -> Option<i64> {
    let value = function.resolve(value);
    let llt = function.ty(value);
    function.as_const(value).filter(|_| !llt.is_vector() && llt.bits() <= 64)
}

fn fold(function: &mut Function, inst: Value) -> Option<Value> {
    let node = function[inst];
    let operand = |at: usize| known(function, *node.args[..node.op.arity()].get(at)?);
    let bits = match (node.op, operand(0), operand(1)) {
        _ if node.ty.bits() > 64 && node.op != Op::Select => return None,
        (Op::Select, Some(condition), _) => return Some(node.args[if condition != 0 { 1 } else { 2 }]),
        (Op::And, Some(0), _) | (Op::And, _, Some(0)) => 0,
        (Op::Or, Some(-1), _) | (Op::Or, _, Some(-1)) => -1,
        (Op::And, Some(a), Some(b)) => a & b,
        (Op::Or, Some(a), Some(b)) => a | b,
        (Op::Xor, Some(a), Some(b)) => a ^ b,
        (Op::Add, Some(a), Some(b)) => a.wrapping_add(b),
        (Op::Trunc | Op::SExt | Op::Freeze, Some(a), _) => a,
        (Op::ZExt, Some(a), _) => zero_extend(a, function.ty(node.args[0]).bits()) as i64,
        (Op::ICmp, Some(a), Some(b)) => -i64::from(holds(node.int_cond(), a, b)),
        _ => return None,
    };
    Some(function.constant(node.ty, bits))
}

/// Sign extension keeps the unsigned order too, so the operands' width does not matter.
fn holds(cond: IntCond, a: i64, b: i64) -> bool {
    let order = if cond.is_signed() { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) };
    match cond {
        IntCond::Eq => order.is_eq(),
        IntCond::Ne => order.is_ne(),
        IntCond::Ugt | IntCond::Sgt => order.is_gt(),
        IntCond::Uge | IntCond::Sge => order.is_ge(),
        IntCond::Ult | IntCond::Slt => order.is_lt(),
        IntCond::Ule | IntCond::Sle => order.is_le(),
    }
}

fn taken_edge(function: &Function, inst: Value) -> Option<usize> {
    match (function[inst].op, function.operands(inst)) {
        (Op::Branch, &[condition]) => known(function, condition).map(|holds| usize::from(holds == 0)),
        (Op::Switch, &[selector, ref cases @ ..]) => {
            let selector = known(function, selector)?;
            Some(
                cases
                    .iter()
                    .position(|&case| function.as_const(case) == Some(selector))
                    .map_or(0, |at| at + 1),
            )
        }
        _ => None,
    }
}
