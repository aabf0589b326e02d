//! Indirect jumps, whose edges cannot be split later.
//!
//! Afterwards a function has at most one `indirect_jump`. Each of its targets is a fresh block with a label, no
//! parameters and no other predecessor, so code for the edge can go at the start of the target.

use std::collections::BTreeMap;

use tinsel_mir::{Block, BlockEnd, Cursor, Edge, Function, IntCond, List, Llt, Node, Op, Value};

use super::Reachable;

/// An `indirect_jump`, taken out of its block.
struct Jump {
    block: Block,
    address: Value,
    /// The arguments for each target.
    targets: BTreeMap<Block, List<Value>>,
}

pub(super) fn normalize(function: &mut Function, reachable: &mut Reachable) {
    reachable.find(function);
    reachable.empty_the_rest(function);
    let jumps: Vec<Jump> = reachable.blocks.iter().filter_map(|&block| take_jump(function, block)).collect();
    let Some(widest) = jumps.iter().max_by_key(|jump| jump.targets.len()) else {
        // Nothing can go to these labels, so any address in the function will do.
        for (_, block) in function.labels.iter_mut().filter(|(_, block)| !reachable.set.contains(*block)) {
            *block = Block::ENTRY;
        }
        return;
    };
    // Merging jumps with other targets would add paths, on which values are not defined.
    let (alike, others): (Vec<&Jump>, _) =
        jumps.iter().partition(|jump| jump.targets.keys().eq(widest.targets.keys()));
    others.into_iter().for_each(|jump| compare_with_labels(function, jump));
    if let [only] = alike[..] {
        dispatch(function, only);
    } else {
        let merged = merge(function, &alike);
        dispatch(function, &merged);
    }
}

fn take_jump(function: &mut Function, block: Block) -> Option<Jump> {
    let terminator = function[*function.insts(block).last()?];
    (terminator.op == Op::IndirectJump).then(|| {
        let insts = &mut function.blocks[block].insts;
        *insts = List::new(insts.start() as u32, insts.len() as u32 - 1);
        let targets = function.successors(block).iter().map(|edge| (edge.target, edge.args)).collect();
        Jump { block, address: terminator.args[0], targets }
    })
}

fn bare(op: Op) -> Node {
    Node::new(op, Llt::VOID, &[])
}

/// An edge with its own copy of `args`.
fn edge_with(function: &mut Function, target: Block, args: List<Value>) -> Edge {
    let start = function.lists.items.len();
    function.lists.items.extend_from_within(args.range());
    Edge { args: function.lists.since(start), ..Edge::to(target) }
}

/// Leads `jumps` to one new block, which takes the address and the arguments for all their targets.
fn merge(function: &mut Function, jumps: &[&Jump]) -> Jump {
    let block = function.add_block();
    let address = function.add_param(block, function.ty(jumps[0].address));
    let mut targets = jumps[0].targets.clone();
    for args in targets.values_mut() {
        let start = function.lists.items.len();
        for at in args.range() {
            function.add_param(block, function.ty(function.lists.items[at]));
        }
        *args = function.lists.since(start);
    }
    for jump in jumps {
        let args = jump.targets.values().flat_map(|&args| &function.lists[args]);
        let args: Vec<Value> = std::iter::once(&jump.address).chain(args).copied().collect();
        let edge = Edge { args: function.lists.add(args), ..Edge::to(block) };
        BlockEnd { function, block: jump.block }.terminate(bare(Op::Jump), &[edge]);
    }
    Jump { block, address, targets }
}

/// Ends the block of `jump` with the function's only `indirect_jump`, and moves every label.
fn dispatch(function: &mut Function, jump: &Jump) {
    let mut landings = BTreeMap::new();
    for at in 0..function.labels.len() {
        let target = function.labels[at].1;
        function.labels[at].1 = *landings.entry(target).or_insert_with(|| {
            let block = function.add_block();
            let mut end = BlockEnd { function, block };
            if let Some(&args) = jump.targets.get(&target) {
                let edge = edge_with(end.function, target, args);
                end.terminate(bare(Op::Jump), &[edge]);
            } else {
                // The trap keeps this label's address apart from the next one's.
                end.emit(bare(Op::Trap));
                end.terminate(bare(Op::Unreachable), &[]);
            }
            block
        });
    }
    let edges: Vec<Edge> = landings.into_values().map(Edge::to).collect();
    BlockEnd { function, block: jump.block }
        .terminate(Node::new(Op::IndirectJump, Llt::VOID, &[jump.address]), &edges);
}

/// Ends the block of `jump` with one comparison for each label that it may go to.
fn compare_with_labels(function: &mut Function, jump: &Jump) {
    let mut end = BlockEnd { function, block: jump.block };
    let ty = end.ty(jump.address);
    for at in 0..end.function.labels.len() {
        let (label, target) = end.function.labels[at];
        let Some(&args) = jump.targets.get(&target) else { continue };
        let edge = edge_with(end.function, target, args);
        let (label, next) = (end.function.symbol_address(ty, label, 0), end.function.add_block());
        let is_here = end.icmp(IntCond::Eq, jump.address, label);
        end.terminate(Node::new(Op::Branch, Llt::VOID, &[is_here]), &[edge, Edge::to(next)]);
        end.block = next;
    }
    end.terminate(bare(Op::Unreachable), &[]);
}
