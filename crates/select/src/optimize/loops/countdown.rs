//! A counter that only decides when its loop ends counts down instead, so that its step is also the test.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{Block, BlockEnd, Cursor, Function, IntCond, Llt, Node, Op, OpTraits, Value};

use super::insert_before_terminator;
use crate::optimize::take_insts;

/// In a longer loop, one instruction makes no difference.
const MAX_INSTS: usize = 32;
/// How often the block before a loop may run for each time that the loop does.
const MAX_BYPASSES: f32 = 4.0;

/// A loop of one block that goes on while `counter + 1` is below `end`, or is not `end`.
struct CountedLoop {
    block: Block,
    /// The counter's position among the block's parameters.
    position: usize,
    next: Value,
    test: Value,
    end: Value,
    /// The maximum that suits the test's order, if it has one.
    maximum: Option<Op>,
}

/// Rewrites the loops of `function`, whose values have these `uses`. Says whether any changed.
pub(in crate::optimize) fn count_down(function: &mut Function, cfg: &Cfg, uses: &[u8]) -> bool {
    let mut changed = false;
    for data in cfg.loops().values() {
        let &[way_in, back] = cfg.predecessors(data.header) else { continue };
        let (entry, back_edge) = (cfg.edge_index(function, way_in), cfg.edge_index(function, back));
        // The count is worked out in the block before. If that is such a loop too, its edges may have moved.
        let from = cfg.block(way_in.block);
        let leads_here = cfg.frequency(way_in.block) <= MAX_BYPASSES * cfg.edge_frequency(way_in)
            && function.successors(from).iter().all(|edge| edge.target != from);
        if back.block == data.header
            && leads_here
            && let Some(counted) = CountedLoop::find(function, cfg.block(data.header), back_edge, uses)
        {
            counted.start(function, from, entry);
            counted.step(function, back_edge);
            changed = true;
        }
    }
    changed
}

impl CountedLoop {
    fn find(function: &Function, block: Block, back_edge: usize, uses: &[u8]) -> Option<CountedLoop> {
        let (insts, params) = (function.insts(block), function.params(block));
        let branch = function[*insts.last()?];
        (branch.op == Op::Branch && insts.len().max(params.len()) <= MAX_INSTS).then_some(())?;
        let test = branch.args[0];
        let Node { op: Op::ICmp, args: [next, end, _], .. } = function[test] else { return None };
        let Node { op: Op::Add, ty: Llt::I32 | Llt::I64, args: [counter, step, _], .. } = function[next]
        else {
            return None;
        };
        let (cond, repeats_if_true) =
            (function[test].int_cond(), back_edge == function.blocks[block].edges.start());
        let maximum = match if repeats_if_true { cond } else { cond.inverse() } {
            IntCond::Ne => None,
            IntCond::Slt => Some(Op::SMax),
            IntCond::Ult => Some(Op::UMax),
            _ => return None,
        };
        let position = params.iter().position(|&param| param == counter)?;
        let is_counted = function.as_const(step) == Some(1)
            && function.lists[function.edges.items[back_edge].args].get(position) == Some(&next)
            && [counter, next, test].map(|value| uses.get(value.index()).copied())
                == [Some(1), Some(2), Some(1)]
            && function.ty(end) == function.ty(next)
            && !params.contains(&end)
            && !insts.iter().any(|&inst| function.results(inst).any(|result| result == end));
        is_counted.then_some(CountedLoop { block, position, next, test, end, maximum })
    }

    /// Passes the number of turns after the first along the edge `entry`, which leaves `from`.
    fn start(&self, function: &mut Function, from: Block, entry: usize) {
        let argument = function.edges.items[entry].args.start() + self.position;
        let (start, ty) = (function.lists.items[argument], function.ty(self.next));
        let (one, mut insts) = (function.constant(ty, 1), Vec::new());
        let mut emit = |op, a, b| {
            let mut node = Node::new(op, ty, &[a, b]);
            // Rules expect a number second.
            if op.has(OpTraits::COMMUTES) && function[a].op == Op::Const {
                node.args.swap(0, 1);
            }
            function.fold(node).unwrap_or_else(|| *insts.push_mut(function.nodes.push(node)))
        };
        let first = emit(Op::Add, start, one);
        let end = self.maximum.map_or(self.end, |maximum| emit(maximum, self.end, first));
        function.lists.items[argument] = emit(Op::Sub, end, first);
        insert_before_terminator(function, from, &mut insts);
    }

    /// Makes the loop go on until taking one from the counter borrows.
    fn step(&self, function: &mut Function, back_edge: usize) {
        let (block, counter) = (self.block, function[self.next].args[0]);
        let insts = take_insts(function, block);
        let branch = function.order.items[insts.end - 1];
        for at in insts {
            let inst = function.order.items[at];
            if ![self.next, self.test, branch].contains(&inst) {
                function.append(block, inst);
            }
        }
        let mut b = BlockEnd { function, block };
        let ty = b.ty(counter);
        let one = b.constant(ty, 1);
        let (left, is_done) = b.emit_pair(Node::new(Op::USubO, ty, &[counter, one]), Llt::I1);
        function[branch].args[0] = is_done;
        function.append(block, branch);
        function.lists.items[function.edges.items[back_edge].args.start() + self.position] = left;
        let edges = function.blocks[block].edges;
        if back_edge == edges.start() {
            function.edges[edges].swap(0, 1);
        }
    }
}
