//! Removes the code that a settled query rules out.
//!
//! Programs branch on `llvm.is.constant`, `llvm.objectsize` and `__nvvm_reflect`, and the side that is not
//! taken may hold what cannot be compiled or linked. So this is not an optimization, and runs at every tier.

use cranelift_entity::EntityRef;
use tinsel_mir::{Block, Function, List, Op, Value};

use super::Body;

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
        if let Some(value) = function.fold(function[inst]) {
            function.replace(inst, value);
            continue;
        }
        function.order.items[kept] = inst;
        kept += 1;
    }
    function.blocks[block].insts = List::new(insts.start() as u32, (kept - insts.start()) as u32);
    function.fold_terminator(block);
}
