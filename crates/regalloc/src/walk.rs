//! The forward walk that chooses registers: what both efforts share of it.
//!
//! Its whole state is what each register holds. A live value that no register holds is in its slot, and
//! [`spill`](crate::spill) adds the stores afterwards that make this so. A [`Strategy`] leads the walk from block to
//! block, and answers its questions about the future.

mod constrained;
mod edge;
mod plain;
mod residents;

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::{Cfg, Loop};
use tinsel_mir::machine::{MachineBlock, MachineFunction, MachineInst, Operand, Source, VReg};
use tinsel_mir::{List, Result};
use tinsel_regbank::{ClassId, PReg, RegSet};

pub(crate) use edge::Target;
pub(crate) use residents::{Applicant, Seat};

use crate::shuffle::{Origin, Shuffle, family_slot};
use crate::state::{State, set_if};
use crate::values::{Kind, NEVER, Point, Value, Values};
use crate::{Allocation, BlockEdit, Edit, Environment};

/// The choices that depend on the effort. Each [`Walk`] is one.
pub(crate) trait Strategy {
    /// Whether the walk keeps track of [`State::dirty`] and [`Value::next_use`].
    const IS_THOROUGH: bool;

    /// Whether `value` is worth a register after the current instruction, given its next use then.
    fn outlives(&self, value: &Value, next_use: Point) -> bool;

    /// The best of the registers in `free`, which has some, for `vreg` to live in from after the current
    /// instruction. Those in `near` would save something there.
    fn choose(&self, vreg: VReg, free: RegSet, near: RegSet) -> PReg;

    /// How urgent the next use of `value` is: its chance, less a discount for its distance.
    fn urgency(&self, value: &Value) -> f32;

    /// What it would cost to give up the value in `register`, where 1 is one reload right here.
    fn eviction_cost(&self, register: PReg) -> f32;

    /// Notes that the value in `register` is given up before the current instruction.
    fn note_eviction(&mut self, _register: PReg) {}

    /// Notes that a plain instruction has defined `def` from the operands with these indices.
    fn note_def(&mut self, _def: VReg, _uses: std::ops::Range<usize>) {}

    /// Whether an instruction soon wants `def` in its `hint`.
    fn is_awaited(&self, _def: VReg) -> bool {
        false
    }

    /// If an instruction soon drives the value out of `register`, and it may as well go now: the registers that are
    /// no refuge.
    fn is_doomed(&self, _register: PReg) -> Option<RegSet> {
        None
    }

    /// The callee-saved registers that would cost something to write here.
    fn costly(&self) -> RegSet;

    /// Evicts each value in `displaced`, or [relocates](Walk::relocate) it to a register outside `barred`.
    fn rescue(&mut self, displaced: RegSet, barred: RegSet);
}

/// The memory that walks work in, and what they leave for the later steps.
#[derive(Debug)]
pub(crate) struct Record {
    /// For each operand, its value's `next_use` after it.
    pub next_uses: Vec<Point>,
    /// The state at the end of each block, and then at the start of each loop.
    pub states: Vec<State>,
    /// The values that need slots.
    pub spilled: Vec<VReg>,
    pub shuffle: Shuffle,
    /// The allocatable registers of each class.
    classes: Box<[RegSet; 256]>,
    applicants: Vec<Applicant>,
    /// By family: the last block where it was claimed, as a count of all such blocks.
    claims: Vec<u64>,
    round: u64,
}

impl Default for Record {
    fn default() -> Record {
        Record {
            next_uses: Vec::new(),
            states: Vec::new(),
            spilled: Vec::new(),
            shuffle: Shuffle::default(),
            classes: Box::new([RegSet::EMPTY; 256]),
            applicants: Vec::new(),
            claims: Vec::new(),
            round: 0,
        }
    }
}

/// A function to allocate, and the memory for it.
pub(crate) struct Job<'a> {
    /// Its operands have been taken out.
    pub function: &'a MachineFunction,
    pub operands: &'a mut [Operand],
    pub cfg: &'a Cfg,
    pub environment: Environment<'a>,
    pub values: Values<'a>,
    pub record: &'a mut Record,
    pub allocation: &'a mut Allocation,
}

impl Job<'_> {
    pub(crate) fn prepare(&mut self) {
        let (function, record, allocation) = (self.function, &mut *self.record, &mut *self.allocation);
        if record.claims.len() < function.vregs.len() {
            record.claims = vec![0; function.vregs.len().next_power_of_two()];
        }
        let states = function.blocks.len() + self.cfg.loops().len();
        if record.states.len() < states {
            record.states.resize(states, State::EMPTY);
        }
        record.spilled.clear();
        record.shuffle.prepare(function.vregs.len());
        for (registers, class) in record.classes.iter_mut().zip(self.environment.file.classes) {
            *registers = class.registers & self.environment.allocatable;
        }
        allocation.edits.clear();
        allocation.block_starts.clear();
        allocation.edge_edits.clear();
        allocation.edges.clear();
        allocation.edges.resize(function.edges.items.len(), List::EMPTY);
    }
}

pub(crate) struct Walk<'a, S> {
    pub function: &'a MachineFunction,
    pub operands: &'a mut [Operand],
    pub cfg: &'a Cfg,
    pub environment: Environment<'a>,
    pub values: Values<'a>,
    pub allocation: &'a mut Allocation,
    /// As in [`Record`].
    next_uses: &'a mut [Point],
    pub states: &'a mut [State],
    pub spilled: &'a mut Vec<VReg>,
    pub shuffle: &'a mut Shuffle,
    pub classes: &'a [RegSet; 256],
    pub applicants: &'a mut Vec<Applicant>,
    claims: &'a mut [u64],
    round: &'a mut u64,

    pub now: State,
    pub written: RegSet,
    pub block: MachineBlock,
    /// The current point.
    pub at: Point,
    /// The innermost loop around the block, and the registers that it needs back at its header.
    pub around: Option<Loop>,
    pub reserved: RegSet,
    pub strategy: S,
}

impl<'a, S> Walk<'a, S>
where
    Self: Strategy,
{
    pub(crate) fn new(job: Job<'a>, strategy: S) -> Self {
        let Job { function, operands, cfg, environment, values, record, allocation } = job;
        let Record { next_uses, states, spilled, shuffle, classes, applicants, claims, round } = record;
        Walk {
            function,
            next_uses,
            operands,
            cfg,
            environment,
            values,
            allocation,
            states,
            spilled,
            shuffle,
            classes,
            applicants,
            claims,
            round,
            now: State::EMPTY,
            written: RegSet::EMPTY,
            block: MachineBlock::new(0),
            at: 0,
            around: None,
            reserved: RegSet::EMPTY,
            strategy,
        }
    }

    pub(crate) fn finish(&mut self) {
        self.allocation.block_starts.push(self.allocation.edits.len() as u32);
        self.allocation.written = self.written | self.shuffle.written;
    }

    /// Enters `block`, whose start is the current point.
    #[inline]
    pub(crate) fn open_block(&mut self, block: MachineBlock) {
        self.block = block;
        self.allocation.block_starts.push(self.allocation.edits.len() as u32);
        if self.cfg.innermost_loop(block) != self.around {
            self.change_loop();
        }
    }

    /// Gives the operands of the current instruction their registers.
    #[inline]
    pub(crate) fn step(&mut self, inst: &MachineInst) -> Result<()> {
        if inst.clobbers == 0 && self.plain(inst) { Ok(()) } else { self.constrained(inst) }
    }

    /// Takes the state at the end of `predecessor`, without the values that are dead here.
    #[inline]
    pub(crate) fn take_over(&mut self, predecessor: MachineBlock) {
        self.now.copy_from(&self.states[predecessor.index()]);
        let mut live = RegSet::EMPTY;
        for register in self.now.occupied.iter() {
            let vreg = self.now.holder(register);
            self.values[vreg].register = register;
            live |= set_if(self.is_live(&self.values[vreg]), register);
        }
        self.now.occupied = live;
    }

    #[inline]
    pub(crate) fn save_state(&mut self) {
        self.states[self.block.index()].copy_from(&self.now);
    }

    #[inline]
    pub(crate) fn params(&self, block: MachineBlock) -> &'a [VReg] {
        &self.function.lists[self.function.blocks[block].params]
    }

    /// The arguments of the edge with this number.
    #[inline]
    pub(crate) fn arguments(&self, edge: u32) -> &'a [VReg] {
        &self.function.lists[self.function.edges.items[edge as usize].args]
    }

    #[inline]
    pub(crate) fn is_live(&self, value: &Value) -> bool {
        self.outlives(value, value.next_use)
    }

    #[inline]
    pub(crate) fn registers_of(&self, class: ClassId) -> RegSet {
        self.classes[usize::from(class.0)]
    }

    /// The register that holds `vreg` now.
    #[inline]
    pub(crate) fn register_of(&self, vreg: VReg) -> Option<PReg> {
        let register = self.values[vreg].register;
        self.now.holds(register, vreg).then_some(register)
    }

    #[inline]
    pub(crate) fn occupy(&mut self, register: PReg, vreg: VReg, is_dirty: bool) {
        self.now.holders[register.index()] = vreg;
        self.values[vreg].register = register;
        self.now.occupied.insert(register);
        self.written.insert(register);
        if Self::IS_THOROUGH {
            self.now.dirty = (self.now.dirty - RegSet::only(register)) | set_if(is_dirty, register);
        }
    }

    /// The next use of the value of the operand at `index` after it.
    #[inline]
    fn next_use(&self, index: usize) -> Point {
        if Self::IS_THOROUGH { self.next_uses[index] } else { NEVER }
    }

    /// Moves the next use of `vreg` past the operand at `index`.
    #[inline]
    fn pass(&mut self, index: usize, vreg: VReg) {
        if Self::IS_THOROUGH {
            self.values[vreg].next_use = self.next_uses[index];
        }
    }

    /// Makes `register` the birthplace of the def at `index`, and occupies it unless nothing uses the value.
    #[inline]
    fn define(&mut self, index: usize, register: PReg) {
        let operand = &mut self.operands[index];
        operand.assigned = register.0;
        let vreg = operand.vreg;
        self.pass(index, vreg);
        self.occupy(register, vreg, true);
        let value = &mut self.values[vreg];
        (value.def, value.block, value.birthplace) = (self.at, self.block, register);
        self.now.occupied -= set_if(value.end <= self.at, register);
        if value.web != vreg {
            self.values.lead_web(vreg, register);
        }
    }

    /// The index of the current instruction.
    #[inline]
    pub(crate) fn inst_index(&self) -> u32 {
        self.at - self.block.as_u32() - 1
    }

    #[inline]
    fn emit(&mut self, edit: Edit) {
        self.allocation.edits.push(BlockEdit { before: self.inst_index(), edit });
    }

    /// Gives up the value in `register`, before the current instruction.
    #[inline]
    pub(crate) fn evict(&mut self, register: PReg) {
        self.note_eviction(register);
        self.now.occupied.remove(register);
    }

    /// The cheapest to evict of the occupied `candidates`, and its cost.
    pub(crate) fn cheapest(&self, candidates: RegSet) -> Option<(PReg, f32)> {
        let costs = candidates.iter().map(|register| (register, self.eviction_cost(register)));
        costs.reduce(|best, other| if other.1 < best.1 { other } else { best })
    }

    /// Finds `vreg` one of the `allowed` registers, and evicts its value if none is free.
    #[inline(always)]
    fn acquire(&mut self, vreg: VReg, allowed: RegSet, near: RegSet) -> Option<PReg> {
        let free = allowed - self.now.occupied;
        if free.is_empty() { self.make_room(allowed) } else { Some(self.choose(vreg, free, near)) }
    }

    #[inline(never)]
    fn make_room(&mut self, allowed: RegSet) -> Option<PReg> {
        let (victim, _) = self.cheapest(allowed)?;
        self.evict(victim);
        Some(victim)
    }

    /// Where to get `vreg`, which no register holds, unless it is undefined.
    #[inline]
    fn origin_in_memory(&mut self, vreg: VReg) -> Option<Origin> {
        match self.function.vregs[vreg].source {
            Source::Undefined => None,
            Source::Constant(constant) => Some(Origin::Constant(constant)),
            Source::Defined => {
                self.need_slot(vreg);
                Some(Origin::Slot(family_slot(self.values[vreg].family), self.values[vreg].class))
            }
        }
    }

    #[inline]
    fn need_slot(&mut self, vreg: VReg) {
        if !std::mem::replace(&mut self.values[vreg].is_spilled, true) {
            self.spilled.push(vreg);
        }
    }

    /// Puts `vreg`, which no register holds, in `to` before the current instruction.
    #[inline]
    fn load(&mut self, vreg: VReg, to: PReg) {
        if let Some(origin) = self.origin_in_memory(vreg) {
            self.emit(origin.edit(to, self.values[vreg].class));
        }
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

    /// Leaves the value of the operand at `index` in memory.
    #[inline]
    fn fold(&mut self, index: usize) {
        self.operands[index].assigned = Operand::NONE;
        let vreg = self.operands[index].vreg;
        if self.values[vreg].kind != Kind::Constant {
            self.need_slot(vreg);
        }
    }

    /// Swaps the values of the two uses that start at `first`.
    #[inline]
    fn commute(&mut self, first: usize) {
        let (a, b) = (self.operands[first].vreg, self.operands[first + 1].vreg);
        if a != b {
            (self.operands[first].vreg, self.operands[first + 1].vreg) = (b, a);
            if Self::IS_THOROUGH {
                self.next_uses.swap(first, first + 1);
            }
        }
    }

    /// Starts a block, where each family may be claimed once.
    #[inline]
    pub(crate) fn open_families(&mut self) {
        *self.round += 1;
    }

    /// Whether `param` could share the slot of its argument `arg`, if that is dead once the edge is taken.
    ///
    /// That is enough. Any other member of the family that were live at the parameter's definition would also be
    /// live at the end of the edge's source, along with the argument.
    #[inline]
    pub(crate) fn may_join_family(&self, param: &Value, arg: &Value) -> bool {
        arg.kind == Kind::Defined
            && arg.class == param.class
            && !self.is_claimed(arg.family)
            && !self.function.returns_twice
    }

    #[inline]
    pub(crate) fn join_family(&mut self, param: VReg, family: VReg) {
        self.values[param].family = family;
        self.claim_family(family);
    }

    #[inline]
    pub(crate) fn claim_family(&mut self, family: VReg) {
        self.claims[family.index()] = *self.round;
    }

    #[inline]
    pub(crate) fn is_claimed(&self, family: VReg) -> bool {
        self.claims[family.index()] == *self.round
    }
}
