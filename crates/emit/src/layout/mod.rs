//! The order of a function's code: its blocks, and the stubs that hold the edits of critical edges.

mod chains;
mod wrap;

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineBlock, MachineBlockData, MachineFunction};
use tinsel_mir::{Function, FunctionFlags, Op};
use tinsel_regalloc::Allocation;
use tinsel_select::Tier;

pub(crate) use self::wrap::{Allocated, Crossing};
use crate::Label;

/// How many different stubs to one block are compared with each new one.
const SHARING_WINDOW: usize = 6;

/// A run of code with one way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// A block. If it has one edge and that has no stub, the piece ends with the edge's edits.
    Block(MachineBlock),
    /// The edits of this edge, and of any others that have the same ones and the same target.
    Stub(usize),
}

/// Pieces are named by labels: a block's is its position, and a stub's follows those by the edge's number.
#[derive(Default)]
pub(crate) struct Layout {
    /// The pieces to emit, the entry first.
    pub order: Vec<Label>,
    /// For each block, the piece that control really reaches: itself, unless it would only jump.
    entries: Vec<Label>,
    /// For each edge, where its block's terminator goes.
    pub destinations: Vec<Label>,
    /// The pieces that exceptions or indirect jumps reach, sorted, if the function wants them marked.
    pub indirect_targets: Vec<Label>,
    /// The pieces to align, sorted.
    pub aligned: Vec<Label>,
    /// Whether a jump to a short dispatch or return becomes a copy of it.
    pub copies_tails: bool,
    pub wrapping: wrap::Wrapping,
    deferred: Vec<Label>,
    chains: chains::Chains,
}

impl Layout {
    /// Lays a function out. With `defer_frame`, its early exits may run without a frame.
    pub(crate) fn plan(&mut self, generic: &Function, function: Allocated, tier: Tier, defer_frame: bool) {
        let Allocated { machine, allocation, cfg, .. } = function;
        let optimizing = tier == Tier::Optimizing;
        self.wrapping.clear();
        self.aligned.clear();
        if optimizing && defer_frame {
            self.wrapping.plan(function);
        }
        self.make_stubs(machine, allocation);
        if optimizing {
            self.share_stubs(function);
        }
        self.skip_empty_blocks(machine, allocation);
        self.find_indirect_targets(generic, machine);
        self.keep_order(machine, cfg);
        self.copies_tails = optimizing && !generic.attributes.flags.contains(FunctionFlags::OPTIMIZE_SIZE);
        if self.copies_tails && self.order.len() > 2 {
            self.follow_hot_edges(machine, cfg);
        }
    }

    /// Whether `piece` starts before the frame is built.
    #[inline]
    pub(crate) fn is_bare(&self, piece: Piece, machine: &MachineFunction) -> bool {
        match piece {
            Piece::Block(block) => self.wrapping.is_bare(block),
            Piece::Stub(edge) => {
                self.wrapping.crossing(edge).is_some()
                    || self.wrapping.is_bare(machine.edges.items[edge].target)
            }
        }
    }

    pub(crate) fn label_count(&self) -> usize {
        self.entries.len() + self.destinations.len()
    }

    #[inline]
    pub(crate) fn piece(&self, label: Label) -> Piece {
        match (label.0 as usize).checked_sub(self.entries.len()) {
            Some(edge) => Piece::Stub(edge),
            None => Piece::Block(MachineBlock::from_u32(label.0)),
        }
    }

    #[inline]
    pub(crate) fn entry(&self, block: MachineBlock) -> Label {
        self.entries[block.index()]
    }

    /// Where an indirect jump to `block` goes: the code of its edge, such as a prologue, must run too.
    pub(crate) fn landing(&self, block: MachineBlock, cfg: &Cfg) -> Label {
        match cfg.predecessors(block) {
            [only] => self.destinations[only.edge as usize],
            _ => self.entry(block),
        }
    }

    /// Gives a stub to each edge that has code and is one of several from its block.
    fn make_stubs(&mut self, machine: &MachineFunction, allocation: &Allocation) {
        self.entries.clear();
        self.entries.extend((0..machine.blocks.len() as u32).map(Label));
        self.destinations.clear();
        for data in machine.blocks.values() {
            for edge in data.edges.range() {
                let needs_stub = (data.edges.len() > 1) & self.has_code(allocation, edge);
                self.destinations.push(if needs_stub {
                    self.stub(edge)
                } else {
                    Label(machine.edges.items[edge].target.as_u32())
                });
            }
        }
    }

    /// Whether `edge`, the only one from its block, leads to a stub that holds its edits.
    #[inline]
    pub(crate) fn shares_stub(&self, edge: usize, machine: &MachineFunction) -> bool {
        self.destinations[edge] != self.entry(machine.edges.items[edge].target)
    }

    #[inline]
    fn stub(&self, edge: usize) -> Label {
        Label((self.entries.len() + edge) as u32)
    }

    #[inline]
    fn has_code(&self, allocation: &Allocation, edge: usize) -> bool {
        !allocation.edge_edits(edge).is_empty() | self.wrapping.crossing(edge).is_some()
    }

    /// Lets edges to one block that have the same edits use one stub, unless that adds a jump to a hot path.
    fn share_stubs(&mut self, Allocated { allocation, cfg, .. }: Allocated) {
        for target in cfg.positions().filter(|&target| cfg.predecessors(target).len() > 1) {
            let mut recent = [None; SHARING_WINDOW];
            for &way in cfg.predecessors(target) {
                let (edge, edits) = (way.edge as usize, allocation.edge_edits(way.edge as usize));
                let is_hot =
                    || cfg.edge_frequency(way) > 1.0 && cfg.edge_frequency(way) > cfg.frequency(target) / 8.0;
                if edits.is_empty() || self.wrapping.crossing(edge).is_some() || is_hot() {
                    continue;
                }
                match recent.into_iter().flatten().find(|&other| allocation.edge_edits(other) == edits) {
                    Some(twin) => {
                        (self.destinations[twin], self.destinations[edge]) =
                            (self.stub(twin), self.stub(twin))
                    }
                    None => {
                        recent.rotate_right(1);
                        recent[0] = Some(edge);
                    }
                }
            }
        }
    }

    /// Leaves out the blocks that would only jump.
    fn skip_empty_blocks(&mut self, machine: &MachineFunction, allocation: &Allocation) {
        let only_jumps = |this: &Layout, block: MachineBlock| {
            let MachineBlockData { insts, edges, .. } = machine.blocks[block];
            insts.is_empty()
                && edges.len() == 1
                && allocation.block_edits(block).is_empty()
                && (!this.has_code(allocation, edges.start())
                    || matches!(this.piece(this.destinations[edges.start()]), Piece::Stub(_)))
        };
        for (block, data) in machine.blocks.iter().skip(1).rev() {
            if only_jumps(self, block) {
                let destination = self.destinations[data.edges.start()];
                self.entries[block.index()] = match self.piece(destination) {
                    Piece::Stub(_) => destination,
                    // A loop's header is settled later, and must not be left out after all.
                    Piece::Block(target) if target <= block && only_jumps(self, target) => continue,
                    Piece::Block(target) => self.entry(target),
                };
            }
        }
        for destination in &mut self.destinations {
            *destination = self.entries.get(destination.0 as usize).copied().unwrap_or(*destination);
        }
    }

    /// Fills [`indirect_targets`](Self::indirect_targets).
    fn find_indirect_targets(&mut self, function: &Function, machine: &MachineFunction) {
        self.indirect_targets.clear();
        if !function.attributes.flags.contains(FunctionFlags::BRANCH_PROTECTION) {
            return;
        }
        for block in machine.blocks.values() {
            let destinations = &self.destinations[block.edges.range()];
            match function.insts(block.origin).last().map(|&terminator| function[terminator].op) {
                Some(Op::Invoke) => self.indirect_targets.extend(destinations.last()),
                Some(Op::IndirectJump) => self.indirect_targets.extend(destinations),
                _ => {}
            }
        }
        self.indirect_targets.sort_unstable();
    }

    /// Keeps the blocks in their order. A stub follows its block if it falls through to the next one or is the
    /// likely way on. Any other waits for a place that nothing falls through.
    fn keep_order(&mut self, machine: &MachineFunction, cfg: &Cfg) {
        self.order.clear();
        self.deferred.clear();
        for (block, data) in &machine.blocks {
            if self.entry(block).0 == block.as_u32() {
                self.order.push(self.entry(block));
            }
            let (mut inline, mut falls_through) = (None, false);
            for edge in data.edges.range() {
                let is_next = machine.edges.items[edge].target.index() == block.index() + 1;
                falls_through |= is_next;
                if self.destinations[edge] == self.stub(edge) {
                    let is_likely = machine.edges.items[edge].target <= block
                        || cfg.probabilities(block)[edge - data.edges.start()] > 0.5;
                    self.deferred.extend(if is_next || is_likely {
                        inline.replace(self.stub(edge))
                    } else {
                        Some(self.stub(edge))
                    });
                }
            }
            self.order.extend(inline);
            if !falls_through && !self.deferred.is_empty() {
                self.order.append(&mut self.deferred);
            }
        }
    }
}
