//! One depth-first search that finds the reachable blocks, their loops and their order.
//!
//! When the search leaves the target of a back edge, the blocks under it that reach such an edge are its loop,
//! and a union-find forest merges them into it. A later edge into the loop counts as an edge to the header,
//! which keeps irreducible flow linear too.

use cranelift_entity::EntityRef;

use super::{Predecessor, odds};
use crate::machine::MachineBlock;
use crate::{Block, Edge, Function, List};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Unseen,
    Open,
    Done,
}

#[derive(Clone, Copy, Debug)]
struct Visit {
    progress: Progress,
    /// The newest of the back edges to the block, in `links`.
    back: u32,
    /// The newest of the other edges to the block or into its loop.
    forward: u32,
    /// The header of the innermost loop that holds the block and is not its own.
    header: u32,
    /// A header further out: `header`, shortened by the union-find.
    merged: u32,
    /// The number of blocks in the loop that it heads, or 1.
    len: u32,
    position: u32,
    /// The next free position in the loop that it heads.
    cursor: u32,
    /// The number of edges to it, where they start among all predecessors, and how many are in place there.
    ways_in: u32,
    first_way_in: u32,
    arrived: u32,
    /// See [`odds::own_heat`]. Once the block is done, no more than that of its hottest successor.
    heat: f32,
    /// See [`odds::bias`].
    bias: f32,
}

const UNSEEN: Visit = Visit {
    progress: Progress::Unseen,
    back: NONE,
    forward: NONE,
    header: NONE,
    merged: NONE,
    len: 1,
    position: NONE,
    cursor: 0,
    ways_in: 0,
    first_way_in: 0,
    arrived: 0,
    heat: 1.0,
    bias: 1.0,
};

/// An edge in a list of the edges to one block.
#[derive(Clone, Copy, Debug)]
struct Link {
    source: u32,
    next: u32,
}

/// A block whose edges are being followed. The edge followed last leads to the next position.
#[derive(Clone, Copy, Debug)]
struct Frame {
    block: u32,
    first_edge: u32,
    edges_left: u32,
    /// 1 to follow two edges from the first, and 0 to follow the edges from the last.
    flip: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    visits: Vec<Visit>,
    links: Vec<Link>,
    stack: Vec<Frame>,
    postorder: Vec<u32>,
    unwalked: Vec<u32>,
    has_side_entries: bool,
}

impl Search {
    /// With `WEIGHS`, likely successors come first.
    pub(super) fn run<const WEIGHS: bool>(&mut self, function: &Function, order: &mut Vec<Block>) {
        self.visits.clear();
        self.visits.resize(function.blocks.len(), UNSEEN);
        self.links.clear();
        self.postorder.clear();
        self.has_side_entries = false;
        if !function.blocks.is_empty() {
            self.explore::<WEIGHS>(function);
        }
        self.place(order);
    }

    fn explore<const WEIGHS: bool>(&mut self, function: &Function) {
        if WEIGHS {
            let has_cold_calls = odds::has_cold_calls(function);
            for (block, visit) in function.blocks.keys().zip(&mut self.visits) {
                visit.heat = odds::own_heat(function, block, has_cold_calls);
            }
        }
        let mut frame = self.open::<WEIGHS>(function, Block::ENTRY);
        loop {
            if frame.edges_left == 0 {
                self.close::<WEIGHS>(function, frame.block);
                let Some(parent) = self.stack.pop() else { return };
                frame = parent;
                continue;
            }
            frame.edges_left -= 1;
            let target =
                function.edges.items[(frame.first_edge + (frame.edges_left ^ frame.flip)) as usize].target;
            let mut visit = &mut self.visits[target.index()];
            let progress = visit.progress;
            visit.ways_in += 1;
            if visit.merged != NONE {
                self.has_side_entries = true;
                let header = self.find(target.as_u32());
                visit = &mut self.visits[header as usize];
            }
            let list = if progress == Progress::Open { &mut visit.back } else { &mut visit.forward };
            let next = std::mem::replace(list, self.links.len() as u32);
            self.links.push(Link { source: frame.block, next });
            if progress == Progress::Unseen {
                self.stack.push(frame);
                frame = self.open::<WEIGHS>(function, target);
            }
        }
    }

    #[inline]
    fn open<const WEIGHS: bool>(&mut self, function: &Function, block: Block) -> Frame {
        self.visits[block.index()].progress = Progress::Open;
        let edges = function.blocks[block].edges;
        let mut flip = false;
        if let [first, second] = &function.edges[edges] {
            flip = if WEIGHS {
                self.prefers_second(function, block, first, second)
            } else {
                second.target < first.target
            };
        }
        Frame {
            block: block.as_u32(),
            first_edge: edges.start() as u32,
            edges_left: edges.len() as u32,
            flip: flip.into(),
        }
    }

    #[inline]
    fn prefers_second(&mut self, function: &Function, block: Block, first: &Edge, second: &Edge) -> bool {
        let bias = odds::bias(function, block);
        self.visits[block.index()].bias = bias;
        let (first_odds, second_odds) = if first.weight | second.weight != 0 {
            (first.weight as f32, second.weight as f32)
        } else {
            (bias * self.heat(first.target), self.heat(second.target))
        };
        (second_odds > first_odds) | ((second_odds == first_odds) & (second.target < first.target))
    }

    #[inline]
    fn close<const WEIGHS: bool>(&mut self, function: &Function, block: u32) {
        if WEIGHS {
            let heats = function.successors(Block::from_u32(block)).iter().map(|edge| self.heat(edge.target));
            let onward = heats.reduce(|a, b| if a > b { a } else { b }).unwrap_or(1.0);
            let heat = &mut self.visits[block as usize].heat;
            *heat = if onward < *heat { onward } else { *heat };
        }
        let visit = &mut self.visits[block as usize];
        visit.progress = Progress::Done;
        self.postorder.push(block);
        if visit.back != NONE {
            self.merge_loop(block);
        }
    }

    /// Walks backwards from the back edges of `header`.
    fn merge_loop(&mut self, header: u32) {
        self.unwalked.push(self.visits[header as usize].back);
        while let Some(mut link) = self.unwalked.pop() {
            while let Some(&Link { source, next }) = self.links.get(link as usize) {
                link = next;
                let member = self.find(source);
                if member != header {
                    let visit = &mut self.visits[member as usize];
                    (visit.header, visit.merged) = (header, header);
                    self.unwalked.push(visit.forward);
                    self.visits[header as usize].len += self.visits[member as usize].len;
                }
            }
        }
    }

    /// The header of the outermost loop found so far around `block`, or else `block`.
    #[inline]
    fn find(&mut self, mut block: u32) -> u32 {
        loop {
            let parent = self.visits[block as usize].merged;
            let Some(&Visit { merged: grandparent, .. }) = self.visits.get(parent as usize) else {
                return block;
            };
            if grandparent == NONE {
                return parent;
            }
            self.visits[block as usize].merged = grandparent;
            block = grandparent;
        }
    }

    /// Lays the blocks out in reverse postorder, with each loop whole at its header's place.
    fn place(&mut self, order: &mut Vec<Block>) {
        order.clear();
        order.resize(self.postorder.len(), Block::ENTRY);
        let (mut outermost_cursor, mut edges) = (0, 0);
        for &block in self.postorder.iter().rev() {
            let Visit { header, len, .. } = self.visits[block as usize];
            let cursor =
                self.visits.get_mut(header as usize).map_or(&mut outermost_cursor, |it| &mut it.cursor);
            let position = *cursor;
            *cursor += len;
            let visit = &mut self.visits[block as usize];
            (visit.position, visit.cursor, visit.first_way_in) = (position, position + 1, edges);
            edges += visit.ways_in;
            order[position as usize] = Block::from_u32(block);
        }
    }

    #[inline]
    pub(super) fn position(&self, block: Block) -> Option<MachineBlock> {
        let position = self.visits.get(block.index())?.position;
        (position != NONE).then(|| MachineBlock::from_u32(position))
    }

    #[inline]
    pub(super) fn reached_position(&self, block: Block) -> MachineBlock {
        MachineBlock::from_u32(self.visits[block.index()].position)
    }

    /// The position of `target`, and the place among all predecessors of the next edge to it.
    #[inline]
    pub(super) fn arrive(&mut self, target: Block) -> (MachineBlock, usize) {
        let visit = &mut self.visits[target.index()];
        visit.arrived += 1;
        (MachineBlock::from_u32(visit.position), (visit.first_way_in + visit.arrived - 1) as usize)
    }

    #[inline]
    pub(super) fn predecessors(&self, block: Block) -> List<Predecessor> {
        let visit = &self.visits[block.index()];
        List::new(visit.first_way_in, visit.ways_in)
    }

    pub(super) fn edge_count(&self) -> usize {
        self.links.len()
    }

    pub(super) fn has_side_entries(&self) -> bool {
        self.has_side_entries
    }

    /// The number of blocks in the loop that `block` heads.
    #[inline]
    pub(super) fn loop_len(&self, block: Block) -> Option<usize> {
        let visit = &self.visits[block.index()];
        (visit.back != NONE).then_some(visit.len as usize)
    }

    #[inline]
    pub(super) fn heat(&self, block: Block) -> f32 {
        self.visits[block.index()].heat
    }

    #[inline]
    pub(super) fn bias(&self, block: Block) -> f32 {
        self.visits[block.index()].bias
    }
}
