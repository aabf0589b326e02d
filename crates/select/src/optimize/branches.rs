//! Reshapes the ends of blocks for the selector.

use tinsel_mir::{Block, CallFlags, Edge, Function, List, Llt, Node, Op, Value};

/// How many conditions of one branch become branches of their own.
const MAX_SPLITS: usize = 6;

/// Turns a branch on the `and` or `or` of comparisons into one branch for each, which need no truth values in
/// registers. `uses` counts each value's uses.
pub(super) fn split_conditions(function: &mut Function, uses: &[u8], mut block: Block) {
    let mut pending = smallvec::SmallVec::<[Block; 4]>::new();
    let mut splits = 0;
    loop {
        if splits < MAX_SPLITS
            && let Some(second) = split_once(function, uses, block)
        {
            splits += 1;
            pending.push(second);
        } else if let Some(next) = pending.pop() {
            block = next;
        } else {
            return;
        }
    }
}

/// Gives the new block, which tests the second condition.
fn split_once(function: &mut Function, uses: &[u8], block: Block) -> Option<Block> {
    let terminator = *function.insts(block).last()?;
    let condition = (function[terminator].op == Op::Branch).then(|| function[terminator].args[0])?;
    let Node { op, args: [first, second, _], .. } = function[condition];
    let is_test = |value: Value| matches!(function[value].op, Op::ICmp | Op::FCmp | Op::And | Op::Or);
    if !matches!(op, Op::And | Op::Or)
        || uses.get(condition.as_u32() as usize) != Some(&1)
        || !(is_test(first) || is_test(second))
    {
        return None;
    }
    let (rest, edges) = (function.add_block(), function.blocks[block].edges);
    let mut copies = [function.edges.items[edges.start()], function.edges.items[edges.start() + 1]];
    // The edge that either condition alone can take is shared, and so is its weight.
    let (shared, onward) = if op == Op::Or { (0, 1) } else { (1, 0) };
    copies[shared].weight = copies[shared].weight.div_ceil(2);
    function.edges[edges][shared].weight = copies[shared].weight;
    function.edges[edges][onward] =
        Edge { weight: copies[0].weight.saturating_add(copies[1].weight), ..Edge::to(rest) };
    let start = function.lists.items.len();
    function.lists.items.extend_from_within(copies[shared].args.range());
    copies[shared].args = function.lists.since(start);
    function.blocks[rest].edges = function.edges.add(copies);
    let branch = function.nodes.push(Node::new(Op::Branch, Llt::VOID, &[second]));
    function.append(rest, branch);
    function[terminator].args[0] = first;
    Some(rest)
}

/// Gives `block` its own `return` if it ends in a call that may become a jump, and then only goes on to return
/// that call's result.
pub(super) fn return_after_tail_call(function: &mut Function, block: Block) {
    let (&[.., call, jump], &[edge]) = (function.insts(block), function.successors(block)) else { return };
    let &[exit] = function.insts(edge.target) else { return };
    if function[call].op != Op::Call
        || function[exit].op != Op::Return
        || !function.call_site(call).flags.contains(CallFlags::TAIL)
    {
        return;
    }
    let results = match (function.operands(exit), function.params(edge.target), &function.lists[edge.args]) {
        ([], ..) => List::EMPTY,
        ([returned], [param], &[argument]) if returned == param && argument == call => edge.args,
        _ => return,
    };
    function[jump] = Node::new(Op::Return, Llt::VOID, &[]).with_list(results);
    function.blocks[block].edges = List::EMPTY;
}
