//! How rules and hooks add machine instructions.

use cranelift_entity::EntityRef;
use tinsel_mir::machine::{Anchor, InstFlags, MachineInst, Opcode, Operand, Role, Source, VReg, VRegData};
use tinsel_mir::{Error, List, Op, OpTraits, Value};
use tinsel_regbank::{ClassId, RegSet};

use super::Selector;
use crate::{Subject, Target};

/// A register during selection: a virtual register, or the one that a value will get once it is selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(u32);

impl Reg {
    pub(super) const NONE: Reg = Reg(u32::MAX);

    #[inline]
    pub(super) fn of_value(value: Value) -> Reg {
        Reg(value.as_u32())
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    /// What stands for this register in an [`Operand`] until selection ends.
    #[inline]
    pub fn placeholder(self) -> VReg {
        VReg::from_bits(self.0)
    }
}

/// The address `anchor + offset + base + (index << scale)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// The base register.
    pub base: Option<Reg>,
    /// The index register.
    pub index: Option<Reg>,
    /// The logarithm of the factor on the index.
    pub scale: u8,
    /// As [`MachineInst::qualifier`].
    pub qualifier: u8,
    /// The constant part.
    pub offset: i32,
    /// The symbolic part.
    pub anchor: Anchor,
}

impl Address {
    /// The address `offset` bytes past `anchor`.
    #[inline]
    pub fn anchored(anchor: Anchor, offset: i32) -> Address {
        Address { anchor, offset, ..Address::default() }
    }

    /// The address `offset` bytes past the one in `base`.
    #[inline]
    pub fn based(base: Reg, offset: i32) -> Address {
        Address { base: Some(base), offset, ..Address::default() }
    }
}

/// An operand after [`Selector::fold`].
#[derive(Clone, Copy, Debug)]
pub enum Folded {
    /// The value is in a register.
    Register(Reg),
    /// The instruction loads it.
    Memory(Address),
}

impl<T: Target> Selector<'_, T> {
    /// The register that holds `value`. Asking for it is what gets its producer selected.
    #[inline]
    pub fn reg(&mut self, value: Value) -> Reg {
        let state = &mut self.buffers.values[value.index()];
        state.is_wanted = true;
        if state.register != Reg::NONE { state.register } else { self.leaf_reg(value) }
    }

    #[inline(never)]
    fn leaf_reg(&mut self, value: Value) -> Reg {
        let node = &self.function[value];
        if node.op.has(OpTraits::CONSTANT) {
            return self.constant_reg(value);
        }
        match node.op {
            Op::Result => self.force(node.args[0]),
            _ if self.buffers.values[value.index()].epoch != 0 => {}
            _ => {
                self.fail(Error::invalid(format_args!("{value} is used where its definition does not reach")))
            }
        }
        self.buffers.values[value.index()].register = Reg::of_value(value);
        Reg::of_value(value)
    }

    /// Has `inst` selected even if nothing reads its results from registers.
    #[inline]
    pub fn force(&mut self, inst: Value) {
        self.buffers.values[inst.index()].is_forced = true;
    }

    /// Says that `register` holds `value`, a result of the instruction being selected.
    #[inline]
    pub fn define(&mut self, value: Value, register: Reg) {
        if value.index() >= self.value_count || self.op(value).has(OpTraits::CONSTANT) {
            self.buffers.values[value.index()].register = register;
        } else if register.index() < self.value_count {
            self.buffers.copies.push((value, register));
        } else {
            self.buffers.renames[value.index()] = self.vreg(register);
        }
    }

    /// A new virtual register, for a hook to define with [`emit_operands`](Self::emit_operands).
    #[inline]
    pub fn new_reg(&mut self, class: ClassId) -> Reg {
        self.new_reg_from(class, Source::Defined)
    }

    #[inline]
    pub(super) fn new_reg_from(&mut self, class: ClassId, source: Source) -> Reg {
        self.buffers.renames.push(self.machine.vregs.push(VRegData { class, source }));
        Reg(self.buffers.renames.len() as u32 - 1)
    }

    /// The virtual register behind a `register` that does not stand for a value.
    #[inline]
    pub(super) fn vreg(&self, register: Reg) -> VReg {
        VReg::new(register.index() - self.value_count)
    }

    /// `value` as the memory operand of `opcode` if it is a load that can be folded, and else in a register.
    #[inline]
    pub fn fold(&mut self, value: Value, opcode: Opcode) -> Folded {
        if self.op(value) == Op::Load && self.fits_memory_operand(value, opcode) {
            Folded::Memory(T::address(self, self.arg(value, 0)))
        } else {
            Folded::Register(self.reg(value))
        }
    }

    /// [`fold`](Self::fold) for an instruction that commutes: `b` if it can be folded, or else `a`.
    pub fn fold_either(&mut self, a: Value, b: Value, opcode: Opcode) -> (Reg, Folded) {
        let folds = |value| self.op(value) == Op::Load && self.fits_memory_operand(value, opcode);
        let (a, b) = if folds(a) && !folds(b) { (b, a) } else { (a, b) };
        (self.reg(a), self.fold(b, opcode))
    }

    fn fits_memory_operand(&self, load: Value, opcode: Opcode) -> bool {
        let (node, (_, form)) = (&self.function[load], self.cpu.variant(opcode));
        self.can_fold(load)
            && node.ty.store_bytes() == u32::from(form.memory_bytes)
            && node.access().align().bytes() >= u64::from(form.memory_align)
    }

    /// Adds an instruction with registers for all its operands, and gives its defs.
    #[inline(never)]
    pub fn emit<const DEFS: usize, const USES: usize>(
        &mut self,
        opcode: Opcode,
        uses: [Reg; USES],
    ) -> [Reg; DEFS] {
        let (inst, defs) = self.start_inst(opcode, uses);
        self.machine.insts.items.push(inst);
        defs
    }

    /// Adds an instruction with a memory operand, and gives its defs.
    #[inline(never)]
    pub fn emit_memory<const DEFS: usize, const USES: usize>(
        &mut self,
        opcode: Opcode,
        uses: [Reg; USES],
        address: &Address,
    ) -> [Reg; DEFS] {
        let (mut inst, defs) = self.start_inst(opcode, uses);
        inst.flags.remove(InstFlags::COMMUTES);
        self.finish_with_address(inst, address);
        defs
    }

    /// Adds an instruction whose last use is the outcome of [`fold`](Self::fold), and gives its defs.
    #[inline(never)]
    pub fn emit_folded<const DEFS: usize, const USES: usize>(
        &mut self,
        opcode: Opcode,
        uses: [Reg; USES],
        last: &Folded,
    ) -> [Reg; DEFS] {
        let register = match last {
            Folded::Memory(address) => return self.emit_memory(opcode, uses, address),
            Folded::Register(register) => register,
        };
        let (mut inst, defs) = self.start_inst(opcode, uses);
        let template = self.cpu.variant(opcode).1.operands[DEFS + USES];
        self.machine.operands.items.push(Operand { vreg: register.placeholder(), ..template });
        inst.operands = List::new(inst.operands.start() as u32, (DEFS + USES + 1) as u32);
        self.machine.insts.items.push(inst);
        defs
    }

    /// Adds an instruction with operands of a hook's own making, such as a call: all the defs, then the uses.
    /// It overwrites `clobbers` as well.
    pub fn emit_operands(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        address: Option<&Address>,
        clobbers: RegSet,
    ) {
        let sets = &mut self.machine.clobber_sets;
        let number = sets.iter().position(|&set| set == clobbers).unwrap_or_else(|| {
            sets.push(clobbers);
            sets.len() - 1
        });
        let Ok(clobbers) = u8::try_from(number) else {
            return self.fail(Error::unsupported("more than 255 different sets of clobbered registers"));
        };
        let (opcode, operands) =
            (self.cpu.variant(opcode).0, self.machine.operands.add(operands.iter().copied()));
        let inst = MachineInst { opcode, clobbers, operands, origin: self.current, ..MachineInst::default() };
        match address {
            Some(address) => self.finish_with_address(inst, address),
            None => self.machine.insts.items.push(inst),
        }
    }

    #[inline(always)]
    fn start_inst<const DEFS: usize, const USES: usize>(
        &mut self,
        opcode: Opcode,
        uses: [Reg; USES],
    ) -> (MachineInst, [Reg; DEFS]) {
        let (opcode, form) = self.cpu.variant(opcode);
        let templates = &form.operands[..DEFS + USES];
        let defs: [Reg; DEFS] = std::array::from_fn(|at| self.new_reg(templates[at].class));
        let operands = self.machine.operands.add(templates.iter().enumerate().map(|(at, &template)| {
            let register = if at < DEFS { defs[at] } else { uses[at - DEFS] };
            Operand { vreg: register.placeholder(), ..template }
        }));
        let flags = if form.commutes { InstFlags::COMMUTES } else { InstFlags::empty() };
        (MachineInst { opcode, flags, operands, origin: self.current, ..MachineInst::default() }, defs)
    }

    #[inline(always)]
    fn finish_with_address(&mut self, mut inst: MachineInst, address: &Address) {
        let Address { base, index, scale, qualifier, offset, anchor } = *address;
        let class = self.cpu.banks.class_of(self.cpu.conventions.pointer).unwrap_or_default();
        inst.flags |= InstFlags::ADDRESS;
        for (register, flag) in [(base, InstFlags::BASE), (index, InstFlags::INDEX)] {
            if let Some(register) = register {
                self.machine.operands.items.push(Operand::new(register.placeholder(), Role::Use, class));
                inst.flags |= flag;
            }
        }
        let operands = self.machine.operands.since(inst.operands.start());
        self.machine.insts.items.push(MachineInst { operands, scale, qualifier, offset, anchor, ..inst });
    }

    /// Sets the wide immediate of the instruction just added.
    #[inline]
    pub fn set_immediate(&mut self, value: i64) {
        if let Some(inst) = self.machine.insts.items.last_mut() {
            inst.immediate = value;
        }
    }

    /// Sets a small immediate of the instruction just added.
    #[inline]
    pub fn set_small(&mut self, index: usize, value: i64) {
        if let Some(inst) = self.machine.insts.items.last_mut() {
            inst.small[index] = value as u8;
        }
    }
}
