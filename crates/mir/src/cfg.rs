//! Control-flow analysis: a block order, predecessors, loops, frequencies and dominators.
//!
//! A block's place in the order is its *position*, a [`MachineBlock`], and everything here is indexed by it.
//! Edges are numbered likewise: block by block, and in each block as its terminator lists them. Every step
//! takes near-linear time and none recurses.

mod dominators;
mod frequency;
mod odds;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};

pub use dominators::Dominators;

use crate::machine::MachineBlock;
use crate::{Block, Function, List, entity};

entity! {
    /// A loop. Loops are numbered in the order of their headers, so a loop comes before those inside it.
    Loop, "loop"
}

/// A loop, which is the blocks at the positions `header..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopData {
    /// Its first block, and the target of its back edges. An irreducible loop has other ways in.
    pub header: MachineBlock,
    /// The position after its last block.
    pub end: MachineBlock,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The loop around it.
    pub parent: Option<Loop>,
}

impl LoopData {
    /// Whether `block` is in this loop, or in one inside it.
    #[inline]
    pub fn contains(&self, block: MachineBlock) -> bool {
        (self.header..self.end).contains(&block)
    }
}

/// An edge, as its target sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predecessor {
    /// The block that it leaves.
    pub block: MachineBlock,
    /// Its number.
    pub edge: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Place {
    edges: List<MachineBlock>,
    predecessors: List<Predecessor>,
    innermost: PackedOption<Loop>,
    frequency: f32,
}

/// The control-flow graph of a function's reachable blocks. It keeps its memory from one function to the next.
///
/// The order is a reverse postorder in which each loop is contiguous: an edge leads to a later position, or
/// else to the header of a loop that holds its source. Where that leaves a choice, the likelier successor comes
/// first, and then the one with the lower number.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    search: search::Search,
    estimator: frequency::Estimator,
    order: Vec<Block>,
    places: Vec<Place>,
    targets: Vec<MachineBlock>,
    probabilities: Vec<f32>,
    predecessors: Vec<Predecessor>,
    loops: PrimaryMap<Loop, LoopData>,
    side_entries: Vec<(Loop, MachineBlock)>,
}

impl Cfg {
    /// Analyses `function`, whose edges and operands must name blocks and values that exist.
    pub fn compute(&mut self, function: &Function) {
        self.search.run::<true>(function, &mut self.order);
        self.link(function);
        self.probabilities.clear();
        for (&block, place) in self.order.iter().zip(&self.places) {
            let around = place.innermost.map(|id| &self.loops[id]);
            odds::push_probabilities(
                &mut self.probabilities,
                function.successors(block),
                &self.search,
                block,
                around,
            );
        }
        self.estimate_frequencies();
    }

    /// [`compute`](Self::compute) in half the time, without weighing any branch. The order follows the blocks'
    /// numbers, every frequency is 1, and every probability is a half.
    pub fn compute_shape(&mut self, function: &Function) {
        self.search.run::<false>(function, &mut self.order);
        self.link(function);
        self.probabilities.clear();
        self.probabilities.resize(self.targets.len(), 0.5);
    }

    /// Numbers the edges and the loops.
    fn link(&mut self, function: &Function) {
        self.places.clear();
        self.targets.clear();
        self.loops.clear();
        self.predecessors.resize(self.search.edge_count(), Predecessor::default());
        let (mut innermost, mut loop_end) = (None::<Loop>, usize::MAX);
        for (at, &block) in self.order.iter().enumerate() {
            while at == loop_end {
                innermost = innermost.and_then(|ended| self.loops[ended].parent);
                loop_end = innermost.map_or(usize::MAX, |id| self.loops[id].end.index());
            }
            let position = MachineBlock::new(at);
            if let Some(len) = self.search.loop_len(block) {
                let depth = innermost.map_or(1, |parent| self.loops[parent].depth + 1);
                loop_end = at + len;
                let end = MachineBlock::new(loop_end);
                innermost =
                    Some(self.loops.push(LoopData { header: position, end, depth, parent: innermost }));
            }
            let (edges, first) = (function.successors(block), self.targets.len() as u32);
            self.targets.extend(edges.iter().zip(first..).map(|(edge, number)| {
                let (target, place) = self.search.arrive(edge.target);
                self.predecessors[place] = Predecessor { block: position, edge: number };
                target
            }));
            let (edges, predecessors) =
                (List::new(first, edges.len() as u32), self.search.predecessors(block));
            self.places.push(Place { edges, predecessors, innermost: innermost.into(), frequency: 1.0 });
        }
        self.side_entries.clear();
        if self.search.has_side_entries() {
            self.find_side_entries();
        }
    }

    fn find_side_entries(&mut self) {
        let mut open: Vec<Loop> = Vec::new();
        for block in self.positions() {
            open.truncate(
                self.loop_depth(block) as usize - usize::from(self.loop_headed_by(block).is_some()),
            );
            for edge in &self.predecessors[self.places[block.index()].predecessors.range()] {
                let inside = open.partition_point(|&id| self.loops[id].header <= edge.block);
                self.side_entries.extend(open.get(inside).map(|&entered| (entered, edge.block)));
            }
            open.extend(self.loop_headed_by(block));
        }
        self.side_entries.sort_unstable();
    }

    /// The reachable blocks, by position.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Every position, in order.
    #[inline]
    pub fn positions(&self) -> impl DoubleEndedIterator<Item = MachineBlock> + ExactSizeIterator + use<> {
        (0..self.order.len() as u32).map(MachineBlock::from_u32)
    }

    /// The position of `block`, or `None` if it is unreachable or newer than the analysis.
    #[inline]
    pub fn position(&self, block: Block) -> Option<MachineBlock> {
        self.search.position(block)
    }

    /// The block at `position`.
    #[inline]
    pub fn block(&self, position: MachineBlock) -> Block {
        self.order[position.index()]
    }

    /// The numbers of the edges that leave `block`.
    #[inline]
    pub fn edges(&self, block: MachineBlock) -> Range<usize> {
        self.places[block.index()].edges.range()
    }

    /// The index in [`Function::edges`] of `edge`.
    #[inline]
    pub fn edge_index(&self, function: &Function, edge: Predecessor) -> usize {
        function.blocks[self.block(edge.block)].edges.start() + edge.edge as usize
            - self.edges(edge.block).start
    }

    /// The target of each edge that leaves `block`.
    #[inline]
    pub fn successors(&self, block: MachineBlock) -> &[MachineBlock] {
        &self.targets[self.edges(block)]
    }

    /// The probability of each edge that leaves `block`. They are positive and sum to 1.
    #[inline]
    pub fn probabilities(&self, block: MachineBlock) -> &[f32] {
        &self.probabilities[self.edges(block)]
    }

    /// The edges from reachable blocks to `block`, by rising number, so back edges are last.
    #[inline]
    pub fn predecessors(&self, block: MachineBlock) -> &[Predecessor] {
        &self.predecessors[self.places[block.index()].predecessors.range()]
    }

    /// How often `block` is expected to run in one call of the function. It is positive and finite.
    #[inline]
    pub fn frequency(&self, block: MachineBlock) -> f32 {
        self.places[block.index()].frequency
    }

    /// How often `edge` is expected to be taken in one call of the function.
    #[inline]
    pub fn edge_frequency(&self, edge: Predecessor) -> f32 {
        self.frequency(edge.block) * self.probabilities[edge.edge as usize]
    }

    /// Every loop.
    #[inline]
    pub fn loops(&self) -> &PrimaryMap<Loop, LoopData> {
        &self.loops
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn innermost_loop(&self, block: MachineBlock) -> Option<Loop> {
        self.places[block.index()].innermost.expand()
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn loop_headed_by(&self, block: MachineBlock) -> Option<Loop> {
        self.innermost_loop(block).filter(|&id| self.loops[id].header == block)
    }

    /// How many loops hold `block`.
    #[inline]
    pub fn loop_depth(&self, block: MachineBlock) -> u32 {
        self.innermost_loop(block).map_or(0, |id| self.loops[id].depth)
    }

    /// Whether every loop is entered only through its header.
    #[inline]
    pub fn is_reducible(&self) -> bool {
        self.side_entries.is_empty()
    }

    /// For each edge that enters loops elsewhere than at their headers, the outermost of them and the edge's
    /// source, in rising order.
    #[inline]
    pub fn side_entries(&self) -> &[(Loop, MachineBlock)] {
        &self.side_entries
    }
}
