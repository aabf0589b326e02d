//! A made-up machine, and a way to write functions for it.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::*;
use tinsel_mir::{Block, BlockEnd, Edge, Function, Llt, Node, Op, Result};
use tinsel_regalloc::{Allocation, Allocator, Edit, Effort, Environment, check};
use tinsel_regbank::*;

pub(crate) const WORD: ClassId = ClassId(0);
/// The first three general registers.
pub(crate) const LOW: ClassId = ClassId(1);
pub(crate) const FLOAT: ClassId = ClassId(2);
pub(crate) const VECTOR: ClassId = ClassId(3);
/// A class without registers.
pub(crate) const STACKED: ClassId = ClassId(4);

const GENERAL: RegSet = RegSet(0x00ff);
const WIDE: RegSet = RegSet(0x1f00);
pub(crate) const CALLEE_SAVED: RegSet = RegSet(0x00e0);

static FILE: RegisterFile = RegisterFile {
    registers: &[Register { name: "r", encoding: 0, dwarf: 0 }; 13],
    banks: &["general", "vector", "stacked"],
    classes: &[
        Class { name: "word", bank: BankId(0), registers: GENERAL, bytes: 8 },
        Class { name: "low", bank: BankId(0), registers: RegSet(0x0007), bytes: 8 },
        Class { name: "float", bank: BankId(1), registers: WIDE, bytes: 4 },
        Class { name: "vector", bank: BankId(1), registers: WIDE, bytes: 32 },
        Class { name: "stacked", bank: BankId(2), registers: RegSet::EMPTY, bytes: 10 },
    ],
    homes: &[],
};

pub(crate) static ENVIRONMENT: Environment =
    Environment { file: &FILE, allocatable: RegSet(GENERAL.0 | WIDE.0), callee_saved: CALLEE_SAVED };

pub(crate) const EFFORTS: [Effort; 2] = [Effort::Fast, Effort::Thorough];

/// A function whose graph is settled first. Its blocks are then filled in order of position.
#[derive(Clone)]
pub(crate) struct Program {
    pub cfg: Cfg,
    pub function: MachineFunction,
    current: usize,
}

impl Program {
    /// Block `i` has an edge for each target and weight in `graph[i]`.
    pub(crate) fn new(graph: &[Vec<(usize, u32)>]) -> Program {
        let mut generic = Function::default();
        for edges in graph {
            let block = generic.add_block();
            let edges: Vec<_> =
                edges.iter().map(|&(to, weight)| Edge { weight, ..Edge::to(Block::new(to)) }).collect();
            BlockEnd { function: &mut generic, block }
                .terminate(Node::new(Op::Switch, Llt::VOID, &[]), &edges);
        }
        let (mut cfg, mut function) = (Cfg::default(), MachineFunction::default());
        cfg.compute(&generic);
        function.clear();
        function.clobber_sets.push(ENVIRONMENT.allocatable - CALLEE_SAVED);
        for block in cfg.positions() {
            let edges =
                cfg.successors(block).iter().map(|&target| MachineEdge { target, args: Default::default() });
            let edges = function.edges.add(edges);
            function.blocks.push(MachineBlockData { edges, ..Default::default() });
        }
        Program { cfg, function, current: 0 }
    }

    pub(crate) fn value(&mut self, class: ClassId) -> VReg {
        self.function.vregs.push(VRegData { class, source: Source::Defined })
    }

    pub(crate) fn constant(&mut self, class: ClassId, is_load: bool) -> VReg {
        self.function.constants.push(Constant { inst: MachineInst::default(), is_load });
        self.function
            .vregs
            .push(VRegData { class, source: Source::Constant(self.function.constants.len() as u32 - 1) })
    }

    pub(crate) fn set_params(&mut self, block: usize, params: &[VReg]) {
        self.function.blocks[MachineBlock::new(block)].params =
            self.function.lists.add(params.iter().copied());
    }

    /// Sets the arguments of edge `nth` of the current block.
    pub(crate) fn set_args(&mut self, nth: usize, args: &[VReg]) {
        let edges = self.function.blocks[MachineBlock::new(self.current)].edges;
        self.function.edges[edges][nth].args = self.function.lists.add(args.iter().copied());
    }

    pub(crate) fn inst(&mut self, operands: &[Operand]) -> &mut MachineInst {
        let inst = MachineInst {
            operands: self.function.operands.add(operands.iter().copied()),
            ..Default::default()
        };
        self.function.insts.push(&mut self.function.blocks[MachineBlock::new(self.current)].insts, inst);
        self.function.insts.items.last_mut().unwrap()
    }

    pub(crate) fn call(&mut self, operands: &[Operand]) {
        self.inst(operands).clobbers = 1;
    }

    /// A new word, computed from `uses`.
    pub(crate) fn compute(&mut self, uses: &[VReg]) -> VReg {
        let def = self.value(WORD);
        let uses = uses.iter().map(|&vreg| Operand::new(vreg, Role::Use, WORD));
        self.inst(&[Operand::new(def, Role::Def, WORD)].into_iter().chain(uses).collect::<Vec<_>>());
        def
    }

    /// Ends the current block, with a terminator if it needs one.
    pub(crate) fn next_block(&mut self) {
        if self.function.blocks[MachineBlock::new(self.current)].edges.len() != 1 {
            self.inst(&[]);
        }
        self.skip_terminator();
    }

    /// Ends the current block, whose last instruction is its terminator.
    pub(crate) fn skip_terminator(&mut self) {
        self.current += 1;
        if let Some(next) = self.function.blocks.get_mut(MachineBlock::new(self.current)) {
            next.insts = self.function.insts.add([]);
        }
    }

    /// Allocates registers and checks the result.
    pub(crate) fn allocate(&mut self, allocator: &mut Allocator, effort: Effort) -> Result<Allocation> {
        allocator.allocate(&mut self.function, &self.cfg, &ENVIRONMENT, effort)?;
        check(&self.function, allocator.allocation(), &ENVIRONMENT)?;
        Ok(allocator.allocation().clone())
    }

    /// The edits in `block` and on the edges from it that `on_edge` accepts the target of.
    pub(crate) fn edits(
        &self,
        allocation: &Allocation,
        block: usize,
        on_edge: impl Fn(usize) -> bool,
    ) -> Vec<Edit> {
        let block = MachineBlock::new(block);
        let edges =
            self.cfg.edges(block).filter(|&edge| on_edge(self.function.edges.items[edge].target.index()));
        let inside = allocation.block_edits(block).iter().map(|placed| placed.edit);
        inside.chain(edges.flat_map(|edge| allocation.edge_edits(edge)).copied()).collect()
    }
}
