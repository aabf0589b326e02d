//! The forward walk that chooses registers.
//!
//! Its whole state is what each register holds. A live value that no register holds is in its slot. A register
//! is *dirty* while its value may not be in its slot yet; giving such a value up only notes a [`Store`], and
//! [`spill`](crate::spill) decides afterwards where the stores go.

mod choice;
mod constrained;
mod edge;
mod header;
mod join;
mod plain;

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineBlock, MachineFunction, Operand, Source, VReg};
use tinsel_mir::{List, Result};
use tinsel_regbank::{ClassId, PReg, RegSet};

use crate::outlook::{Outlook, Table};
use crate::scan::{BlockFacts, Facts};
use crate::shuffle::{Origin, Place, Shuffle, family_slot};
use crate::spill::{Site, Store};
use crate::values::{Kind, NO_REGISTER, Point, Value, Values};
use crate::{Allocation, BlockEdit, Edit, Environment};

/// Which registers hold values, without saying which values.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occupancy {
    pub occupied: RegSet,
    /// Meaningless for a register that is not occupied.
    pub dirty: RegSet,
    /// Whether a path here has made a call, so that the frame is set up and callee-saved registers are at hand.
    pub is_framed: bool,
}

/// What the registers hold at one point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct State<'a> {
    pub occupancy: Occupancy,
    pub holders: &'a [VReg],
}

impl State<'_> {
    #[inline]
    pub(crate) fn holds(&self, register: PReg, vreg: VReg) -> bool {
        self.occupancy.occupied.contains(register) & (self.holders.get(register.index()) == Some(&vreg))
    }

    /// The register that holds `vreg`, which is probably `guess`.
    #[inline]
    pub(crate) fn find(&self, vreg: VReg, guess: PReg) -> Option<PReg> {
        if guess != NO_REGISTER && self.holds(guess, vreg) {
            return Some(guess);
        }
        self.occupancy.occupied.iter().find(|register| self.holders[register.index()] == vreg)
    }
}

/// A [`State`] for each block, and after those one for each loop.
#[derive(Debug, Default)]
pub(crate) struct States {
    /// The registers from this one on are never occupied.
    span: usize,
    occupancies: Vec<Occupancy>,
    holders: Vec<VReg>,
}

impl States {
    fn prepare(&mut self, count: usize, span: usize) {
        self.span = span;
        if self.occupancies.len() < count {
            self.occupancies.resize(count, Occupancy::default());
        }
        if self.holders.len() < count * span {
            self.holders.resize(count * span, VReg::PLACEHOLDER);
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> State<'_> {
        State { occupancy: self.occupancies[index], holders: &self.holders[index * self.span..][..self.span] }
    }

    #[inline]
    fn set(&mut self, index: usize, occupancy: Occupancy, holders: &[VReg]) {
        self.occupancies[index] = occupancy;
        self.holders[index * self.span..][..self.span].copy_from_slice(&holders[..self.span]);
    }
}

/// What a walk leaves for the later steps, and the memory that it works in.
#[derive(Debug, Default)]
pub(crate) struct Record {
    /// The state at the end of each block, and then at the start of each loop.
    pub states: States,
    pub stores: Vec<Store>,
    /// The values that are read from their slots, and where.
    pub reads: Vec<(VReg, MachineBlock)>,
    /// Whether a value is read before its definition.
    pub is_read_too_early: bool,
    classes: Vec<RegSet>,
    shuffle: Shuffle,
    /// The value that has each lane at the current point.
    lane_owners: Vec<VReg>,
    applicants: Vec<header::Applicant>,
    /// By family: the last block where a parameter joined it, as a count of the blocks entered.
    claims: Vec<u32>,
    joins: u32,
}

pub(crate) struct Walk<'a> {
    function: &'a MachineFunction,
    operands: &'a mut [Operand],
    cfg: &'a Cfg,
    facts: &'a Facts,
    next_uses: &'a mut [Point],
    table: &'a Table,
    environment: &'a Environment<'a>,
    values: Values<'a>,
    record: &'a mut Record,
    allocation: &'a mut Allocation,
    /// The allocatable registers of each class.
    classes: &'a [RegSet],

    holders: [VReg; PReg::LIMIT],
    occupied: RegSet,
    dirty: RegSet,
    is_framed: bool,
    written: RegSet,

    block: MachineBlock,
    block_facts: BlockFacts,
    frequency: f32,
    /// The outlook of each lane at the block's end.
    outlooks: &'a [Outlook],
    /// The registers that the innermost loop needs back at its header.
    reserved: RegSet,
    /// The registers that the innermost loop's instructions name.
    contested: RegSet,
    /// The current instruction, as a point and as an index.
    at: Point,
    inst: u32,
    /// The index in `facts.demands` of the first at or after the current instruction.
    next_demand: usize,
}

/// What the analyses found.
pub(crate) struct Analyses<'a> {
    pub cfg: &'a Cfg,
    pub facts: &'a mut Facts,
    pub table: &'a Table,
    pub values: Values<'a>,
}

/// Assigns `operands`, which have been taken out of `function`, and puts the edits in `allocation`.
pub(crate) fn run(
    function: &MachineFunction,
    operands: &mut [Operand],
    analyses: Analyses,
    environment: &Environment,
    record: &mut Record,
    allocation: &mut Allocation,
) -> Result<()> {
    let Analyses { cfg, facts, table, values } = analyses;
    let mut classes = std::mem::take(&mut record.classes);
    classes.clear();
    classes.extend(environment.file.classes.iter().map(|class| class.registers & environment.allocatable));
    let mut next_uses = std::mem::take(&mut facts.next_uses);
    let mut walk = Walk {
        function,
        operands,
        cfg,
        facts,
        next_uses: &mut next_uses,
        table,
        environment,
        values: Values(values.0),
        record,
        allocation,
        classes: &classes,
        holders: [VReg::PLACEHOLDER; PReg::LIMIT],
        occupied: RegSet::EMPTY,
        dirty: RegSet::EMPTY,
        is_framed: false,
        written: RegSet::EMPTY,
        block: MachineBlock::new(0),
        block_facts: BlockFacts::default(),
        frequency: 1.0,
        outlooks: &[],
        reserved: RegSet::EMPTY,
        contested: RegSet::EMPTY,
        at: 0,
        inst: 0,
        next_demand: facts.demands.len() - 1,
    };
    let result = walk.walk_function();
    (record.classes, facts.next_uses) = (classes, next_uses);
    result
}

impl<'a> Walk<'a> {
    fn walk_function(&mut self) -> Result<()> {
        self.prepare();
        for block in self.cfg.positions() {
            self.walk_block(block)?;
        }
        self.allocation.block_starts.push(self.allocation.edits.len() as u32);
        self.allocation.written = self.written | self.record.shuffle.written;
        Ok(())
    }

    fn prepare(&mut self) {
        let (function, record) = (self.function, &mut *self.record);
        let file = self.environment.file;
        let banks = self.values.0.iter().fold(0u64, |used, value| used | 1 << (value.class.0 % 64));
        let banks =
            RegSet(banks).iter().fold(0u64, |used, class| used | 1 << file.class(ClassId(class.0)).bank.0);
        let in_use = file.classes.iter().filter(|class| banks >> class.bank.0 & 1 != 0);
        let usable = in_use.fold(RegSet::EMPTY, |usable, class| usable | class.registers);
        let span = PReg::LIMIT - usable.0.leading_zeros() as usize;
        record.states.prepare(function.blocks.len() + self.cfg.loops().len(), span);
        record.stores.clear();
        record.reads.clear();
        record.is_read_too_early = false;
        record.shuffle.prepare(function.vregs.len(), self.classes.len());
        record.lane_owners.clear();
        record.lane_owners.resize(self.table.width(), VReg::PLACEHOLDER);
        for &constant in &self.table.constants {
            record.lane_owners[self.values[constant].lane.index()] = constant;
        }
        if record.claims.len() < function.vregs.len() || record.joins > u32::MAX / 2 {
            (record.claims, record.joins) = (vec![0; function.vregs.len().next_power_of_two()], 0);
        }
        self.allocation.edits.clear();
        self.allocation.block_starts.clear();
        self.allocation.edge_edits.clear();
        self.allocation.edges.clear();
        self.allocation.edges.resize(function.edges.items.len(), List::EMPTY);
    }

    fn walk_block(&mut self, block: MachineBlock) -> Result<()> {
        let (function, facts) = (self.function, self.facts);
        let data = &function.blocks[block];
        self.block = block;
        self.block_facts = facts.blocks[block.index()];
        self.frequency = self.cfg.frequency(block);
        self.outlooks = self.table.at_end(block);
        self.at = self.block_facts.start;
        self.allocation.block_starts.push(self.allocation.edits.len() as u32);
        self.enter_block()?;

        for (index, inst) in data.insts.range().zip(&function.insts[data.insts]) {
            self.at += 1;
            self.inst = index as u32;
            let is_demanding = facts.demands[self.next_demand].at == self.at;
            self.next_demand -= usize::from(is_demanding);
            if is_demanding || !self.plain(inst) {
                self.constrained(inst)?;
            }
        }
        self.at += 1;
        self.leave_block()
    }

    #[inline]
    fn leave_block(&mut self) -> Result<()> {
        if !self.facts.loops.is_empty() {
            for &export in &self.facts.exports[self.block_facts.exports.range()] {
                self.record.lane_owners[self.values[export].lane.index()] = export;
            }
        }
        let successors = self.cfg.successors(self.block);
        if !successors.is_empty() {
            self.save_state(self.block.index());
        }
        for (edge, &target) in self.cfg.edges(self.block).zip(successors) {
            if target <= self.block {
                self.resolve_back_edge(edge, target)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn occupancy(&self) -> Occupancy {
        Occupancy { occupied: self.occupied, dirty: self.dirty & self.occupied, is_framed: self.is_framed }
    }

    #[inline]
    fn save_state(&mut self, index: usize) {
        let occupancy = self.occupancy();
        self.record.states.set(index, occupancy, &self.holders);
    }

    #[inline]
    fn registers_of(&self, class: ClassId) -> RegSet {
        self.classes[usize::from(class.0)]
    }

    #[inline]
    fn holder(&self, register: PReg) -> VReg {
        self.holders[register.index()]
    }

    /// The register that holds `vreg` now.
    #[inline]
    fn register_of(&self, vreg: VReg) -> Option<PReg> {
        let register = self.values[vreg].register;
        (self.occupied.contains(register) & (self.holder(register) == vreg)).then_some(register)
    }

    #[inline]
    fn occupy(&mut self, register: PReg, vreg: VReg, is_dirty: bool) {
        self.holders[register.index()] = vreg;
        self.values[vreg].register = register;
        self.occupied.insert(register);
        self.written.insert(register);
        self.dirty = (self.dirty - RegSet::only(register)) | RegSet(u64::from(is_dirty) << register.index());
    }

    /// Makes `register` the birthplace of `vreg`, and occupies it unless nothing uses the value.
    #[inline]
    fn define(&mut self, register: PReg, vreg: VReg) {
        self.occupy(register, vreg, true);
        let value = &mut self.values[vreg];
        value.birthplace = register;
        self.occupied -= RegSet(u64::from(value.end <= self.at) << register.index());
        let web = value.web;
        let root = &mut self.values[web];
        if (web != vreg) & !root.is_pinned {
            root.hint = register;
        }
    }

    /// The outlook of `value` at the end of the block.
    #[inline]
    fn outlook_at_end(&self, value: &Value) -> Outlook {
        let outlook = self.outlooks[value.lane.index()];
        if value.end >= self.block_facts.end { outlook } else { Outlook::DEAD }
    }

    /// Whether `value` is needed after the uses that the walk has passed.
    #[inline]
    fn is_live(&self, value: &Value) -> bool {
        (value.next_use < self.block_facts.end) | self.outlook_at_end(value).is_live()
    }

    #[inline]
    fn emit(&mut self, edit: Edit) {
        self.allocation.edits.push(BlockEdit { before: self.inst, edit });
    }

    /// Gives up the value in `register`, before the current instruction.
    #[inline]
    fn evict(&mut self, register: PReg) {
        self.occupied.remove(register);
        if self.dirty.contains(register) {
            let site = Site::Inst { edit: self.allocation.edits.len() as u32, before: self.inst };
            let vreg = self.holder(register);
            self.record.stores.push(Store {
                vreg,
                block: self.block,
                site,
                from: register,
                cost: self.frequency,
            });
        }
    }

    /// Where to get `vreg`, which no register holds, in `block`. It is not undefined.
    #[inline]
    fn origin_in_memory(&mut self, vreg: VReg, block: MachineBlock) -> Origin {
        if let Source::Constant(constant) = self.function.vregs[vreg].source {
            return Origin::Constant(constant);
        }
        self.note_read(vreg, block);
        let value = &self.values[vreg];
        Origin::Place(Place::slot(family_slot(value.family)), value.class)
    }

    #[inline]
    fn note_read(&mut self, vreg: VReg, block: MachineBlock) {
        let value = &mut self.values[vreg];
        value.is_read = true;
        self.record.is_read_too_early |= value.def >= self.at;
        if value.block != block {
            self.record.reads.push((vreg, block));
        }
    }

    /// Puts `vreg`, which no register holds, in `to` before the current instruction.
    #[inline]
    fn load(&mut self, vreg: VReg, to: PReg) {
        let edit = match self.function.vregs[vreg].source {
            Source::Undefined => return,
            Source::Constant(constant) => Edit::Materialize { constant, to },
            Source::Defined => {
                self.note_read(vreg, self.block);
                let value = &self.values[vreg];
                Edit::Reload { class: value.class, slot: family_slot(value.family), to }
            }
        };
        self.emit(edit);
    }

    /// Whether `operand` can read its value from memory.
    #[inline]
    fn can_fold(&self, operand: &Operand) -> bool {
        let data = &self.function.vregs[operand.vreg];
        let bytes = |class| self.environment.file.class(class).bytes;
        let is_in_memory = match data.source {
            Source::Defined => true,
            Source::Constant(constant) => self.function.constants[constant as usize].is_load,
            Source::Undefined => false,
        };
        is_in_memory && (operand.class == data.class || bytes(operand.class) <= bytes(data.class))
    }

    /// Has the operand at `index` read its value from memory.
    #[inline]
    fn fold(&mut self, index: usize) {
        self.operands[index].assigned = Operand::NONE;
        let vreg = self.operands[index].vreg;
        match self.values[vreg].kind {
            Kind::Defined => self.note_read(vreg, self.block),
            Kind::Undefined => self.values[vreg].is_read = true,
            Kind::Constant => {}
        }
    }

    /// Swaps the values of the two uses that start at `first`.
    #[inline]
    fn commute(&mut self, first: usize) {
        let (a, b) = (self.operands[first].vreg, self.operands[first + 1].vreg);
        if a != b {
            (self.operands[first].vreg, self.operands[first + 1].vreg) = (b, a);
            self.next_uses.swap(first, first + 1);
        }
    }
}
