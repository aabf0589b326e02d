//! Value numbering: an instruction gives way to an equal one that dominates it.

use rustc_hash::FxHashMap;
use tinsel_mir::cfg::{Cfg, Dominators};
use tinsel_mir::machine::MachineBlock;
use tinsel_mir::{Function, Node, Op, OpTraits, Value};

use super::take_insts;

/// The value-numbering pass.
#[derive(Debug, Default)]
pub struct Numbering {
    dominators: Dominators,
    /// The latest of each distinct node, and its block.
    seen: FxHashMap<Node, (Value, MachineBlock)>,
}

impl Numbering {
    /// Removes the instructions of `function` that repeat a pure computation or an invariant load.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        self.dominators.compute(cfg);
        self.seen.clear();
        self.seen.shrink_to(4 * function.nodes.len() + 1024);
        for &position in self.dominators.preorder() {
            let block = cfg.block(position);
            for at in take_insts(function, block) {
                let inst = function.order.items[at];
                if is_repeatable(&function[inst]) {
                    let mut node = function[inst];
                    for operand in &mut node.args[..node.op.arity()] {
                        *operand = function.resolve(*operand);
                        if function[*operand].op.has(OpTraits::CONSTANT) {
                            *operand = self.seen.entry(function[*operand]).or_insert((*operand, position)).0;
                        }
                    }
                    let earlier = self.seen.entry(node).or_insert((inst, position));
                    if earlier.0 != inst && self.dominators.dominates(earlier.1, position) {
                        function.replace(inst, earlier.0);
                        continue;
                    }
                    // In this order, a block that does not dominate this one dominates no later one.
                    *earlier = (inst, position);
                }
                function.append(block, inst);
            }
        }
        function.resolve_aliases();
    }
}

fn is_repeatable(node: &Node) -> bool {
    let excluded =
        OpTraits::LIST | OpTraits::PAIR | OpTraits::READS | OpTraits::WRITES | OpTraits::TERMINATOR;
    !node.op.has(excluded) || node.op == Op::Load && node.access().is_invariant() && !node.has_effects()
}
