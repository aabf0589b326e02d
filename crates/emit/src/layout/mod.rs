//! The order of a function's code: its blocks, and the stubs that hold the edits of critical edges.

mod chains;
mod wrap;

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineBlock, MachineFunction};
use tinsel_mir::{Function, FunctionFlags, Op};
use tinsel_regalloc::Allocation;
use tinsel_select::Tier;

pub(crate) use self::wrap::{Allocated, Crossing};
use crate::Label;

/// A run of code with one way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// A block. If it has one edge, the piece ends with that edge's edits.
    Block(MachineBlock),
    /// The edits of this edge, which is one of several from its block.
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
        self.connect(machine, allocation);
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

    /// Finds the pieces and where each edge leads. A block that would only jump is left out.
    fn connect(&mut self, machine: &MachineFunction, allocation: &Allocation) {
        let blocks = machine.blocks.len() as u32;
        self.entries.clear();
        self.entries.extend((0..blocks).map(Label));
        self.destinations.clear();
        self.destinations.resize(machine.edges.items.len(), Label(0));
        let has_code =
            |edge| !allocation.edge_edits(edge).is_empty() || self.wrapping.crossing(edge).is_some();
        let is_empty = |block: MachineBlock| {
            let data = &machine.blocks[block];
            data.insts.is_empty()
                && data.edges.len() == 1
                && allocation.block_edits(block).is_empty()
                && !has_code(data.edges.start())
        };
        for (block, data) in machine.blocks.iter().skip(1).rev() {
            if is_empty(block) {
                let target = machine.edges.items[data.edges.start()].target;
                // A loop's header is settled later, and must not be left out after all.
                if target > block || !is_empty(target) {
                    self.entries[block.index()] = self.entries[target.index()];
                }
            }
        }
        for data in machine.blocks.values() {
            for edge in data.edges.range() {
                let needs_stub = data.edges.len() > 1 && has_code(edge);
                self.destinations[edge] = if needs_stub {
                    Label(blocks + edge as u32)
                } else {
                    self.entry(machine.edges.items[edge].target)
                };
            }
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
    /// likely way on, and otherwise waits for the end.
    fn keep_order(&mut self, machine: &MachineFunction, cfg: &Cfg) {
        self.order.clear();
        self.deferred.clear();
        for (block, data) in &machine.blocks {
            if self.entry(block).0 != block.as_u32() {
                continue;
            }
            self.order.push(self.entry(block));
            let mut inline = None;
            for (edge, &probability) in data.edges.range().zip(cfg.probabilities(block)) {
                let stub = self.destinations[edge];
                if self.piece(stub) == Piece::Stub(edge) {
                    let falls_through = machine.edges.items[edge].target.index() == block.index() + 1;
                    let displaced =
                        if falls_through || probability > 0.5 { inline.replace(stub) } else { Some(stub) };
                    self.deferred.extend(displaced);
                }
            }
            self.order.extend(inline);
        }
        self.order.append(&mut self.deferred);
    }
}
