//! A proof that an allocation is right, which shares nothing with the allocator.
//!
//! Each use *expects* its value in some location. Expectations flow backwards: through an edit to its source,
//! and through an edge from a parameter to its argument. A def or a constant meets an expectation of itself and
//! refutes any other, and so does a clobber or the start of the function.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use tinsel_mir::machine::{MachineBlock, MachineFunction, MachineInst, Operand, Role, Source, VReg};
use tinsel_mir::{Error, Result, StackSlot};
use tinsel_regbank::{ClassId, PReg, RegSet};

use crate::{Allocation, Edit, Environment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Register(PReg),
    Slot(StackSlot),
}

/// The low `bytes` of `vreg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Expected {
    vreg: VReg,
    bytes: u8,
}

type Expectations = BTreeMap<Location, Vec<Expected>>;

/// What is wrong, without where.
type Verdict<T = ()> = std::result::Result<T, String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

struct Checker<'a> {
    function: &'a MachineFunction,
    allocation: &'a Allocation,
    environment: &'a Environment<'a>,
}

/// Proves that each operand of `function` is where its instruction accepts it and, on every path, finds its value
/// there after the edits of `allocation`.
pub fn check(function: &MachineFunction, allocation: &Allocation, environment: &Environment) -> Result<()> {
    let checker = Checker { function, allocation, environment };
    let fault =
        |block: MachineBlock, fault| Error::internal(format_args!("wrong registers in {block}: {fault}"));
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for (block, data) in &function.blocks {
        for edge in data.edges.range() {
            predecessors[function.edges.items[edge].target.index()].push((block, edge));
        }
    }
    for block in function.blocks.keys() {
        checker.check_shape(block, &predecessors[block.index()]).map_err(|it| fault(block, it))?;
    }

    // For each block, the expectations at its end that have yet to flow through it.
    let mut pending: BTreeMap<_, _> =
        function.blocks.keys().map(|block| (block, Expectations::new())).collect();
    let mut seen = vec![BTreeSet::new(); function.blocks.len()];
    let mut has_run = vec![false; function.blocks.len()];
    while let Some((block, mut expectations)) = pending.pop_last() {
        let is_first_run = !std::mem::replace(&mut has_run[block.index()], true);
        checker.flow_through_block(block, is_first_run, &mut expectations).map_err(|it| fault(block, it))?;
        if let (0, Some((location, expected))) = (block.index(), expectations.first_key_value()) {
            return Err(fault(block, format!("nothing puts {} in {location:?}", expected[0].vreg)));
        }
        for &(source, edge) in &predecessors[block.index()] {
            let at_end = checker.flow_through_edge(edge, &expectations).map_err(|it| fault(source, it))?;
            for (location, expected) in at_end {
                for new in expected.into_iter().filter(|&it| seen[source.index()].insert((location, it))) {
                    pending.entry(source).or_default().entry(location).or_default().push(new);
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn bytes(&self, class: ClassId) -> u8 {
        self.environment.file.class(class).bytes
    }

    /// Checks what does not depend on values.
    fn check_shape(&self, block: MachineBlock, predecessors: &[(MachineBlock, usize)]) -> Verdict {
        let data = &self.function.blocks[block];
        let edits = self.allocation.block_edits(block);
        let last = data.insts.range().end - usize::from(data.edges.len() != 1 && !data.insts.is_empty());
        let is_inside = |before: u32| (data.insts.start()..=last).contains(&(before as usize));
        let is_in_order =
            edits.is_sorted_by_key(|it| it.before) && edits.iter().all(|it| is_inside(it.before));
        require(is_in_order, || "an edit is out of place".into())?;
        if let ([(_, edge)], true) = (predecessors, data.params.is_empty()) {
            require(self.allocation.edge_edits(*edge).is_empty(), || "the only way in has edits".into())?;
        }
        if let Some(first) = self.function.insts[data.insts].first() {
            let operands = &self.function.operands[first.operands];
            let ends_in_call = |&(from, _): &(MachineBlock, _)| {
                let from = &self.function.blocks[from];
                from.edges.len() > 1
                    && self.function.insts[from.insts].last().is_some_and(|it| it.clobbers != 0)
            };
            let receives = predecessors.iter().all(ends_in_call)
                && first.clobbers == 0
                && !operands.is_empty()
                && operands.iter().all(|operand| operand.is_def() && operand.fixed().is_some());
            let mut early = edits.iter().take_while(|it| it.before as usize == data.insts.start());
            let is_disturbed = receives && early.any(|it| it.edit.written().is_some());
            require(!is_disturbed, || "an edit overwrites values that are arriving".into())?;
        }
        let on_edges = data.edges.range().flat_map(|edge| self.allocation.edge_edits(edge));
        edits.iter().map(|it| &it.edit).chain(on_edges).try_for_each(|&edit| self.check_edit(edit))?;
        self.function.insts[data.insts].iter().try_for_each(|inst| self.check_operands(inst))
    }

    fn check_edit(&self, mut edit: Edit) -> Verdict {
        let is_declared = edit.written().is_none_or(|register| self.allocation.written().contains(register));
        require(is_declared, || format!("{edit:?} writes a register that is not declared"))?;
        let (Edit::Move { class, .. }
        | Edit::Spill { class, .. }
        | Edit::Reload { class, .. }
        | Edit::Copy { class, .. }) = edit
        else {
            return Ok(());
        };
        let mut fits =
            matches!(edit, Edit::Copy { .. }) == self.environment.file.class(class).registers.is_empty();
        edit.for_each_slot(|slot| fits &= self.function.slots[*slot].bytes >= self.bytes(class).into());
        require(fits, || format!("{edit:?} does not suit its class"))
    }

    fn check_operands(&self, inst: &MachineInst) -> Verdict {
        let operands = &self.function.operands[inst.operands];
        let (mut written, mut early, mut read) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for operand in operands {
            let class = self.environment.file.class(operand.class).registers;
            let is_accepted = match (operand.register(), operand.fixed()) {
                (assigned, Some(fixed)) => assigned == Some(fixed),
                (assigned, _) if operand.role == Role::TiedDef => {
                    let source = &operands[usize::from(operand.constraint)];
                    assigned.is_some_and(|it| class.contains(it)) && assigned == source.register()
                }
                (Some(assigned), _) => (class & self.environment.allocatable).contains(assigned),
                (None, _) => class.is_empty() || operand.role == Role::UseOrMemory,
            };
            require(is_accepted, || format!("{operand:?} is not where its instruction accepts it"))?;
            let Some(register) = operand.register() else { continue };
            if operand.is_def() {
                require(!written.contains(register), || {
                    format!("{operand:?} shares its register with a def")
                })?;
                written.insert(register);
            } else {
                read.insert(register);
            }
            if operand.role == Role::EarlyDef {
                early.insert(register);
            }
        }
        require((early & read).is_empty(), || format!("an early def of {operands:?} overwrites a use"))?;
        written |= self.function.clobber_sets[usize::from(inst.clobbers)];
        require((written - self.allocation.written()).is_empty(), || {
            format!("{operands:?} write undeclared registers")
        })
    }

    /// Only the first run adds the block's own uses.
    fn flow_through_block(
        &self,
        block: MachineBlock,
        is_first_run: bool,
        expectations: &mut Expectations,
    ) -> Verdict {
        let insts = self.function.blocks[block].insts.range();
        let mut edits = self.allocation.block_edits(block).iter().rev().peekable();
        for index in (insts.start..=insts.end).rev() {
            if index < insts.end {
                self.flow_through_inst(&self.function.insts.items[index], is_first_run, expectations)
                    .map_err(|fault| format!("instruction {index}: {fault}"))?;
            }
            while let Some(placed) = edits.next_if(|placed| placed.before as usize == index) {
                self.flow_through_edit(placed.edit, expectations)?;
            }
        }
        Ok(())
    }

    fn flow_through_inst(
        &self,
        inst: &MachineInst,
        adds_uses: bool,
        expectations: &mut Expectations,
    ) -> Verdict {
        let operands = &self.function.operands[inst.operands];
        for def in operands.iter().filter(|operand| operand.is_def()) {
            let location = self.location(def)?;
            for expected in expectations.remove(&location).unwrap_or_default() {
                require(expected.vreg == def.vreg, || format!("{} overwrites {}", def.vreg, expected.vreg))?;
            }
        }
        for register in self.function.clobber_sets[usize::from(inst.clobbers)].iter() {
            if let Some(expected) = expectations.get(&Location::Register(register)) {
                return Err(format!("{} is clobbered", expected[0].vreg));
            }
        }
        for operand in operands.iter().filter(|operand| adds_uses && !operand.is_def()) {
            let data = &self.function.vregs[operand.vreg];
            let bytes = self.bytes(operand.class);
            if operand.register().is_none() {
                require(bytes <= self.bytes(data.class), || format!("{operand:?} reads past its value"))?;
                if let Source::Constant(constant) = data.source {
                    let is_load = self.function.constants[constant as usize].is_load;
                    require(is_load, || format!("the constant {} is not in memory", operand.vreg))?;
                    continue;
                }
            }
            self.expect(self.location(operand)?, operand.vreg, bytes, expectations);
        }
        Ok(())
    }

    fn location(&self, operand: &Operand) -> Verdict<Location> {
        let slot = || self.allocation.slot(operand.vreg).map(Location::Slot);
        operand
            .register()
            .map(Location::Register)
            .or_else(slot)
            .ok_or_else(|| format!("{operand:?} is nowhere"))
    }

    fn expect(&self, location: Location, vreg: VReg, bytes: u8, expectations: &mut Expectations) {
        let data = &self.function.vregs[vreg];
        if data.source != Source::Undefined {
            let expected = Expected { vreg, bytes: bytes.min(self.bytes(data.class)) };
            let known = expectations.entry(location).or_default();
            if !known.contains(&expected) {
                known.push(expected);
            }
        }
    }

    fn flow_through_edit(&self, edit: Edit, expectations: &mut Expectations) -> Verdict {
        use Location::{Register, Slot};
        let (class, from, to) = match edit {
            Edit::Move { class, from, to } => (class, Register(from), Register(to)),
            Edit::Spill { class, from, slot } => (class, Register(from), Slot(slot)),
            Edit::Reload { class, slot, to } => (class, Slot(slot), Register(to)),
            Edit::Copy { class, from_slot, to_slot } => (class, Slot(from_slot), Slot(to_slot)),
            Edit::Materialize { constant, to } => {
                return expectations.remove(&Register(to)).unwrap_or_default().iter().try_for_each(
                    |expected| {
                        let is_met = self.function.vregs[expected.vreg].source == Source::Constant(constant);
                        require(is_met, || format!("{edit:?} overwrites {}", expected.vreg))
                    },
                );
            }
        };
        for expected in expectations.remove(&to).unwrap_or_default() {
            require(expected.bytes <= self.bytes(class), || {
                format!("{edit:?} cuts {} short", expected.vreg)
            })?;
            self.expect(from, expected.vreg, expected.bytes, expectations);
        }
        Ok(())
    }

    fn flow_through_edge(&self, index: usize, at_target: &Expectations) -> Verdict<Expectations> {
        let edge = &self.function.edges.items[index];
        let params = &self.function.lists[self.function.blocks[edge.target].params];
        let arguments: BTreeMap<_, _> = params.iter().zip(&self.function.lists[edge.args]).collect();
        let mut expectations = Expectations::new();
        for (&location, all) in at_target {
            for expected in all {
                let vreg = arguments.get(&expected.vreg).map_or(expected.vreg, |&&arg| arg);
                self.expect(location, vreg, expected.bytes, &mut expectations);
            }
        }
        for &edit in self.allocation.edge_edits(index).iter().rev() {
            self.flow_through_edit(edit, &mut expectations)
                .map_err(|fault| format!("edge {index}: {fault}"))?;
        }
        Ok(expectations)
    }
}
