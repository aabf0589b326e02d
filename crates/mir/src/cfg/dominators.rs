//! The dominator tree.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::machine::MachineBlock;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
struct TreeNode {
    parent: u32,
    /// An ancestor, spaced as the digits of a skew binary number are, so that any is reached in few steps.
    skip: u32,
    depth: u32,
    /// The subtree is `first..first + len` in preorder.
    first: u32,
    len: u32,
}

/// The dominator tree of a [`Cfg`]. A block's dominators all have earlier positions.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: Vec<TreeNode>,
    preorder: Vec<MachineBlock>,
    irreducible: Semidominators,
}

impl Dominators {
    /// Builds the tree for `cfg`, and keeps the memory of the last one.
    pub fn compute(&mut self, cfg: &Cfg) {
        self.nodes.clear();
        self.preorder.clear();
        if cfg.order().is_empty() {
            return;
        }
        self.nodes.push(TreeNode { len: 1, ..TreeNode::default() });
        if !cfg.is_reducible() {
            self.irreducible.compute(cfg);
        }
        for block in cfg.positions().skip(1) {
            let parent = if cfg.is_reducible() {
                // A header dominates the sources of its back edges, so they change nothing.
                let forward =
                    cfg.predecessors(block).iter().map(|edge| edge.block).filter(|&from| from < block);
                forward.reduce(|a, b| self.common(a, b)).unwrap_or_default()
            } else {
                self.irreducible.immediate(block)
            };
            self.add_leaf(parent.as_u32());
        }
        self.number();
    }

    #[inline]
    fn add_leaf(&mut self, parent: u32) {
        let above = self.nodes[parent as usize];
        let once = self.nodes[above.skip as usize];
        let is_even = above.depth - once.depth == once.depth - self.nodes[once.skip as usize].depth;
        let skip = if is_even { once.skip } else { parent };
        self.nodes.push(TreeNode { parent, skip, depth: above.depth + 1, first: 0, len: 1 });
    }

    fn number(&mut self) {
        // Going backwards, each block takes the last free range under its parent.
        for at in (1..self.nodes.len()).rev() {
            let TreeNode { parent, len, .. } = self.nodes[at];
            self.nodes[parent as usize].len += len;
            self.nodes[at].first = self.nodes[parent as usize].len - 1;
        }
        self.preorder.resize(self.nodes.len(), MachineBlock::new(0));
        for at in 1..self.nodes.len() {
            let parent = self.nodes[self.nodes[at].parent as usize];
            let first = parent.first + parent.len - self.nodes[at].first;
            self.nodes[at].first = first;
            self.preorder[first as usize] = MachineBlock::new(at);
        }
    }

    /// The nearest other block that dominates `block`. The entry has none.
    #[inline]
    pub fn immediate(&self, block: MachineBlock) -> Option<MachineBlock> {
        (block.index() != 0).then(|| MachineBlock::from_u32(self.nodes[block.index()].parent))
    }

    /// Whether every path to `block` passes through `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: MachineBlock, block: MachineBlock) -> bool {
        let above = &self.nodes[dominator.index()];
        self.nodes[block.index()].first.wrapping_sub(above.first) < above.len
    }

    /// How many other blocks dominate `block`.
    #[inline]
    pub fn depth(&self, block: MachineBlock) -> u32 {
        self.nodes[block.index()].depth
    }

    /// The nearest block that dominates both `a` and `b`, in logarithmic time.
    pub fn common(&self, a: MachineBlock, b: MachineBlock) -> MachineBlock {
        let node = |at: u32| &self.nodes[at as usize];
        let (mut deep, mut shallow) = (a.as_u32(), b.as_u32());
        if node(deep).depth < node(shallow).depth {
            std::mem::swap(&mut deep, &mut shallow);
        }
        while node(deep).depth > node(shallow).depth {
            let TreeNode { parent, skip, .. } = *node(deep);
            deep = if node(skip).depth >= node(shallow).depth { skip } else { parent };
        }
        while deep != shallow {
            let (a, b) = (node(deep), node(shallow));
            (deep, shallow) = if a.skip != b.skip { (a.skip, b.skip) } else { (a.parent, b.parent) };
        }
        MachineBlock::from_u32(deep)
    }

    /// Every block, each followed at once by those that it dominates. Siblings are in the order of their positions.
    #[inline]
    pub fn preorder(&self) -> &[MachineBlock] {
        &self.preorder
    }
}

/// A block in [`Semidominators`]. The links are numbers in the search's preorder.
#[derive(Clone, Copy, Debug)]
struct Vertex {
    block: MachineBlock,
    parent: u32,
    /// `parent`, shortened past the vertices that are done.
    ancestor: u32,
    semi: u32,
    /// The vertex with the least `semi` on the path up to `ancestor`.
    least: u32,
    immediate: u32,
    /// The first vertex that waits for this one as its semidominator, and the next that waits with this one.
    first_waiting: u32,
    next_waiting: u32,
}

/// Lengauer and Tarjan's algorithm, for irreducible graphs.
#[derive(Clone, Debug, Default)]
struct Semidominators {
    numbers: Vec<u32>,
    vertices: Vec<Vertex>,
    unvisited: Vec<(MachineBlock, u32)>,
    path: Vec<usize>,
}

impl Semidominators {
    fn compute(&mut self, cfg: &Cfg) {
        self.search(cfg);
        for at in (0..self.vertices.len()).rev() {
            let mut waiting = self.vertices[at].first_waiting;
            while waiting != NONE {
                let least = self.least_above(waiting as usize, at);
                let is_settled = self.vertices[least].semi == at as u32;
                let vertex = &mut self.vertices[waiting as usize];
                vertex.immediate = if is_settled { at } else { least } as u32;
                waiting = vertex.next_waiting;
            }
            let mut semi = self.vertices[at].parent;
            for edge in cfg.predecessors(self.vertices[at].block) {
                let least = self.least_above(self.numbers[edge.block.index()] as usize, at);
                semi = semi.min(self.vertices[least].semi);
            }
            self.vertices[at].semi = semi;
            self.vertices[at].next_waiting =
                std::mem::replace(&mut self.vertices[semi as usize].first_waiting, at as u32);
        }
        for at in 1..self.vertices.len() {
            let Vertex { immediate, semi, .. } = self.vertices[at];
            if immediate != semi {
                self.vertices[at].immediate = self.vertices[immediate as usize].immediate;
            }
        }
    }

    fn search(&mut self, cfg: &Cfg) {
        self.numbers.clear();
        self.numbers.resize(cfg.order().len(), NONE);
        self.vertices.clear();
        self.unvisited.push((MachineBlock::new(0), 0));
        while let Some((block, parent)) = self.unvisited.pop() {
            if self.numbers[block.index()] != NONE {
                continue;
            }
            let own = self.vertices.len() as u32;
            self.numbers[block.index()] = own;
            self.vertices.push(Vertex {
                block,
                parent,
                ancestor: parent,
                semi: own,
                least: own,
                immediate: 0,
                first_waiting: NONE,
                next_waiting: NONE,
            });
            self.unvisited.extend(cfg.successors(block).iter().map(|&target| (target, own)));
        }
    }

    /// The vertex with the least semidominator among `start` and its ancestors after `current`.
    fn least_above(&mut self, start: usize, current: usize) -> usize {
        let mut top = start;
        while self.vertices[top].ancestor as usize > current {
            self.path.push(top);
            top = self.vertices[top].ancestor as usize;
        }
        while let Some(below) = self.path.pop() {
            let Vertex { ancestor, least, .. } = self.vertices[top];
            if self.vertices[least as usize].semi < self.vertices[self.vertices[below].least as usize].semi {
                self.vertices[below].least = least;
            }
            self.vertices[below].ancestor = ancestor;
            top = below;
        }
        self.vertices[start].least as usize
    }

    fn immediate(&self, block: MachineBlock) -> MachineBlock {
        self.vertices[self.vertices[self.numbers[block.index()] as usize].immediate as usize].block
    }
}
