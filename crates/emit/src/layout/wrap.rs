//! Shrink-wrapping: the early exits of a function run without its frame.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{Anchor, MachineBlock, MachineFunction, MachineInst, Operand};
use tinsel_regalloc::{Allocation, Edit};
use tinsel_regbank::RegSet;

/// The most copies of the prologue in one function.
const MAX_PROLOGUES: usize = 2;
/// The least share of calls that must get by without the frame.
const MIN_SAVING: f32 = 0.05;
/// The most instructions in a returning block that is copied, so that paths without the frame need not join
/// those with it.
const MAX_COPIED_INSTS: usize = 4;

/// What happens on an edge that leaves the blocks without a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Crossing {
    /// The frame is built, before the edge's edits.
    Prologue,
    /// The target leaves the function, and the edge gets a copy of it.
    CopiedExit,
}

/// Which blocks run before the frame is built. By default none do.
#[derive(Default)]
pub(crate) struct Wrapping {
    /// By rising position.
    bare: Vec<MachineBlock>,
    /// By rising edge number.
    crossings: Vec<(usize, Crossing)>,
}

/// What the analysis reads.
#[derive(Clone, Copy)]
pub(crate) struct Allocated<'a> {
    pub machine: &'a MachineFunction,
    pub allocation: &'a Allocation,
    pub cfg: &'a Cfg,
    pub callee_saved: RegSet,
}

impl Wrapping {
    /// The most blocks that are considered.
    const MAX_BARE_BLOCKS: usize = 32;

    pub(crate) fn clear(&mut self) {
        self.bare.clear();
        self.crossings.clear();
    }

    #[inline]
    pub(crate) fn is_bare(&self, block: MachineBlock) -> bool {
        self.bare.binary_search(&block).is_ok()
    }

    #[inline]
    pub(crate) fn crossing(&self, edge: usize) -> Option<Crossing> {
        self.crossings.binary_search_by_key(&edge, |crossing| crossing.0).ok().map(|at| self.crossings[at].1)
    }

    pub(crate) fn plan(&mut self, function: Allocated) {
        self.grow(function);
        self.prune(function);
        let Allocated { machine, cfg, .. } = function;
        let mut saving = 0.0;
        for &block in &self.bare {
            let edges = machine.blocks[block].edges;
            saving += if edges.is_empty() { cfg.frequency(block) } else { 0.0 };
            for (edge, probability) in edges.range().zip(cfg.probabilities(block)) {
                if self.bare.binary_search(&machine.edges.items[edge].target).is_err() {
                    let is_exit = function.leads_to_bare_exit(edge);
                    saving += if is_exit { cfg.frequency(block) * probability } else { 0.0 };
                    self.crossings
                        .push((edge, if is_exit { Crossing::CopiedExit } else { Crossing::Prologue }));
                }
            }
        }
        let prologues = self.crossings.iter().filter(|crossing| crossing.1 == Crossing::Prologue).count();
        if saving < MIN_SAVING || prologues > MAX_PROLOGUES {
            self.clear();
        }
    }

    /// Finds the blocks that need no frame and that only such blocks lead to.
    fn grow(&mut self, function: Allocated) {
        let Allocated { machine, cfg, .. } = function;
        let entry = MachineBlock::new(0);
        self.bare.extend((!function.block_needs_frame(entry)).then_some(entry));
        let mut visited = 0;
        while visited < self.bare.len() && self.bare.len() < Self::MAX_BARE_BLOCKS {
            for edge in &machine.edges[machine.blocks[self.bare[visited]].edges] {
                let mut ways_in = cfg.predecessors(edge.target).iter();
                if !self.bare.contains(&edge.target)
                    && ways_in.all(|way| {
                        self.bare.contains(&way.block) && !function.edge_needs_frame(way.edge as usize)
                    })
                    && !function.block_needs_frame(edge.target)
                {
                    self.bare.push(edge.target);
                }
            }
            visited += 1;
        }
        self.bare.sort_unstable();
    }

    /// Drops the blocks from which every way builds the frame, since doing so earlier takes fewer prologues.
    fn prune(&mut self, function: Allocated) {
        let machine = function.machine;
        for at in (0..self.bare.len()).rev() {
            let edges = machine.blocks[self.bare[at]].edges;
            let stays_bare = |edge: usize| {
                self.is_bare(machine.edges.items[edge].target) || function.leads_to_bare_exit(edge)
            };
            if !edges.is_empty() && !edges.range().any(stays_bare) {
                self.bare.remove(at);
            }
        }
    }
}

impl Allocated<'_> {
    fn leads_to_bare_exit(&self, edge: usize) -> bool {
        let target = self.machine.edges.items[edge].target;
        let data = &self.machine.blocks[target];
        data.edges.is_empty()
            && data.insts.len() <= MAX_COPIED_INSTS
            && !self.edge_needs_frame(edge)
            && !self.block_needs_frame(target)
    }

    fn block_needs_frame(&self, block: MachineBlock) -> bool {
        let data = &self.machine.blocks[block];
        data.edges.len() > 2
            || self.allocation.block_edits(block).iter().any(|edit| self.edit_needs_frame(&edit.edit))
            || self.machine.insts[data.insts].iter().any(|inst| self.inst_needs_frame(inst))
    }

    fn edge_needs_frame(&self, edge: usize) -> bool {
        self.allocation.edge_edits(edge).iter().any(|edit| self.edit_needs_frame(edit))
    }

    fn inst_needs_frame(&self, inst: &MachineInst) -> bool {
        let is_unsaved = |operand: &Operand| {
            operand.register().is_some_and(|register| !self.callee_saved.contains(register))
        };
        inst.clobbers != 0
            || is_in_frame(inst.anchor)
            || !self.machine.operands[inst.operands].iter().all(is_unsaved)
    }

    fn edit_needs_frame(&self, edit: &Edit) -> bool {
        match *edit {
            Edit::Move { to, .. } => self.callee_saved.contains(to),
            Edit::Materialize { constant, to } => {
                self.callee_saved.contains(to)
                    || is_in_frame(self.machine.constants[constant as usize].inst.anchor)
            }
            Edit::Spill { .. } | Edit::Reload { .. } | Edit::Copy { .. } => true,
        }
    }
}

fn is_in_frame(anchor: Anchor) -> bool {
    matches!(anchor, Anchor::Slot(_) | Anchor::Incoming | Anchor::Outgoing)
}
