//! Which blocks are reachable, and which dominate which.
//!
//! Every function pays for this, so the usual graph gets one search and one pass over its edges. One that is
//! too tangled or too deep for that goes to the general analysis in [`tinsel_mir::cfg`].

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::{Cfg, Dominators};
use tinsel_mir::{Block, Function};

use super::control::{BlockFacts, InEdge, NO_EDGE};

const UNREACHED: u32 = u32::MAX;
/// How many steps up the tree an edge may cost, on average, before the general analysis is cheaper.
const STEPS_PER_EDGE: usize = 32;

/// A reachable block in the dominator tree.
#[derive(Clone, Copy, Debug)]
struct TreeNode {
    block: Block,
    /// The rank of its immediate dominator.
    parent: u32,
    /// Its subtree is `first..first + len` in a preorder.
    first: u32,
    len: u32,
}

#[derive(Debug, Default)]
pub(super) struct Dominance {
    /// Each block's place in `tree`, where a block comes before its dominators.
    ranks: Vec<u32>,
    tree: Vec<TreeNode>,
    /// The search's path: each block, and the range of its edges that is left.
    path: Vec<(Block, u32, u32)>,
    /// The ranks of the source and the target of each edge that closes a cycle.
    back_edges: Vec<(u32, u32)>,
    cfg: Cfg,
    general: Dominators,
}

impl Dominance {
    pub(super) fn compute(&mut self, function: &Function, blocks: &[BlockFacts], in_edges: &[InEdge]) {
        self.search(function);
        if !self.link_forward(blocks, in_edges) {
            self.link_general(function);
        }
    }

    /// Ranks the reachable blocks in postorder. That is all that [`is_reachable`](Self::is_reachable) needs.
    pub(super) fn search(&mut self, function: &Function) {
        self.ranks.clear();
        self.ranks.resize(function.blocks.len(), UNREACHED);
        self.tree.clear();
        let visit = |block: Block| {
            let edges = function.blocks[block].edges.range();
            (block, edges.start as u32, edges.end as u32)
        };
        self.ranks[0] = 0;
        let (mut block, mut next, mut end) = visit(Block::ENTRY);
        loop {
            if next < end {
                let target = function.edges.items[next as usize].target;
                next += 1;
                if self.ranks[target.index()] == UNREACHED {
                    self.ranks[target.index()] = 0;
                    self.path.push((block, next, end));
                    (block, next, end) = visit(target);
                }
                continue;
            }
            let rank = self.tree.len() as u32;
            self.ranks[block.index()] = rank;
            self.tree.push(TreeNode { block, parent: rank, first: 0, len: 1 });
            let Some(caller) = self.path.pop() else { return };
            (block, next, end) = caller;
        }
    }

    /// Builds the tree from the forward edges alone, which is right if no back edge avoids its target's parent.
    fn link_forward(&mut self, blocks: &[BlockFacts], in_edges: &[InEdge]) -> bool {
        let mut steps_left = STEPS_PER_EDGE * in_edges.len();
        self.back_edges.clear();
        for rank in (0..self.tree.len() as u32 - 1).rev() {
            let mut parent = UNREACHED;
            let mut edge = blocks[self.tree[rank as usize].block.index()].first_in;
            while edge != NO_EDGE {
                let link = in_edges[edge as usize];
                edge = link.next;
                let mut source = self.ranks[link.source.index()];
                if source <= rank {
                    self.back_edges.push((source, rank));
                } else if parent == UNREACHED {
                    parent = source;
                } else if source != UNREACHED {
                    while source != parent && steps_left > 0 {
                        (source, parent) =
                            (self.tree[source.min(parent) as usize].parent, source.max(parent));
                        steps_left -= 1;
                    }
                }
            }
            self.tree[rank as usize].parent = parent;
        }
        if steps_left == 0 && !in_edges.is_empty() {
            return false;
        }
        self.number();
        self.back_edges
            .iter()
            .all(|&(source, target)| self.contains(self.tree[target as usize].parent, source))
    }

    #[cold]
    fn link_general(&mut self, function: &Function) {
        self.cfg.compute_shape(function);
        self.general.compute(&self.cfg);
        let order = self.cfg.order();
        for position in self.cfg.positions() {
            let rank = self.ranks[order[position.index()].index()];
            let parent = self.general.immediate(position).unwrap_or(position);
            let node = &mut self.tree[rank as usize];
            (node.parent, node.len) = (self.ranks[order[parent.index()].index()], 1);
        }
        self.number();
    }

    /// Lays the subtrees out in a preorder.
    fn number(&mut self) {
        let root = self.tree.len() - 1;
        // First relative to the parent: each child takes the next free range under it.
        for rank in 0..root {
            let TreeNode { parent, len, .. } = self.tree[rank];
            let taken = self.tree[parent as usize].len;
            self.tree[parent as usize].len += len;
            self.tree[rank].first = taken;
        }
        for rank in (0..root).rev() {
            self.tree[rank].first += self.tree[self.tree[rank].parent as usize].first;
        }
    }

    #[inline]
    fn contains(&self, above: u32, below: u32) -> bool {
        self.tree.get(below as usize).is_none_or(|below| {
            self.tree
                .get(above as usize)
                .is_some_and(|above| below.first.wrapping_sub(above.first) < above.len)
        })
    }

    /// Whether every path from the entry to `block` passes through `dominator`. There may be no such path.
    #[inline]
    pub(super) fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.contains(self.ranks[dominator.index()], self.ranks[block.index()])
    }

    pub(super) fn is_reachable(&self, block: Block) -> bool {
        self.ranks[block.index()] != UNREACHED
    }

    pub(super) fn reaches_all(&self) -> bool {
        self.tree.len() == self.ranks.len()
    }

    /// The reachable blocks, each after its dominators.
    pub(super) fn order(&self) -> impl Iterator<Item = Block> {
        self.tree.iter().rev().map(|node| node.block)
    }
}
