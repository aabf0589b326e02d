//! Machine MIR: a target's opcodes over virtual registers, in SSA form.
//!
//! Operands carry their own constraints, so register allocation needs no knowledge of opcodes.

use cranelift_entity::PrimaryMap;
use tinsel_regbank::{ClassId, PReg, RegSet};

use crate::{Align, Block, List, Node, Op, Pool, StackSlot, StackSlotData, Symbol, Value, entity};

entity! {
    /// A virtual register.
    VReg, "r"
}

entity! {
    /// A block of a machine function. The numbers follow the order of [`MachineFunction::blocks`].
    MachineBlock, "m"
}

/// An index into a target's instruction table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Opcode(pub u16);

/// What an instruction does with a register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it, before any `Def` is written.
    Use,
    /// A `Use` that can also read the value from memory: its spill slot, or where its
    /// [`Constant`] loads it from. An instruction has at most one, as its last operand.
    UseOrMemory,
    /// Writes it, after reading every use. It may share a register with a use.
    Def,
    /// Writes it while the uses are still needed, so it shares a register with none of them.
    EarlyDef,
    /// Writes the register of the use whose position is [`Operand::constraint`].
    TiedDef,
}

/// A register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The value.
    pub vreg: VReg,
    /// What the instruction does with it.
    pub role: Role,
    /// The registers that the instruction accepts: a class in the same bank as the value's own.
    pub class: ClassId,
    /// For a `TiedDef`, the position of its use. Otherwise the one register accepted, or [`Operand::NONE`].
    pub constraint: u8,
    /// The register that allocation chose, or [`Operand::NONE`] if the value is in memory.
    pub assigned: u8,
}

impl Operand {
    /// No register.
    pub const NONE: u8 = u8::MAX;

    /// An operand in any register of `class`.
    #[inline]
    pub const fn new(vreg: VReg, role: Role, class: ClassId) -> Operand {
        Operand { vreg, role, class, constraint: Operand::NONE, assigned: Operand::NONE }
    }

    /// The same operand, in `register` only.
    #[inline]
    #[must_use]
    pub const fn in_register(self, register: PReg) -> Operand {
        Operand { constraint: register.0, ..self }
    }

    /// Whether the instruction writes it.
    #[inline]
    pub fn is_def(&self) -> bool {
        self.role as u8 >= Role::Def as u8
    }

    /// The one register that it must be in, if there is one.
    #[inline]
    pub fn fixed(&self) -> Option<PReg> {
        (self.constraint != Operand::NONE && self.role != Role::TiedDef).then_some(PReg(self.constraint))
    }

    /// The register that allocation chose, or `None` if the value is in memory.
    #[inline]
    pub fn register(&self) -> Option<PReg> {
        (self.assigned != Operand::NONE).then_some(PReg(self.assigned))
    }
}

impl VReg {
    /// Stands where a table has no register yet.
    pub const PLACEHOLDER: VReg = VReg(0);
}

/// The part of an address that is known only once the frame is laid out or the program is linked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// Zero.
    #[default]
    None,
    /// A stack object.
    Slot(StackSlot),
    /// The first argument that the caller passed on the stack.
    Incoming,
    /// The first stack argument of the calls that this function makes.
    Outgoing,
    /// A symbol of the module.
    Symbol(Symbol),
    /// An index into the generic function's `externals`.
    External(u32),
    /// The start of [`MachineFunction::constant_pool`].
    ConstantPool,
    /// An index into [`MachineFunction::jump_tables`].
    JumpTable(u32),
}

impl Anchor {
    /// What a `symbol`, `external` or `slot` is the address of. For any other node, nothing.
    #[inline]
    pub fn of(node: &Node) -> Anchor {
        match node.op {
            Op::Symbol => Anchor::Symbol(Symbol::from_u32(node.payload())),
            Op::External => Anchor::External(node.payload()),
            Op::Slot => Anchor::Slot(StackSlot::from_u32(node.payload())),
            _ => Anchor::None,
        }
    }
}

bitflags::bitflags! {
    /// Facts about one machine instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstFlags: u8 {
        /// It has an address: `anchor + offset + base + (index << scale)`.
        const ADDRESS = 1 << 0;
        /// The address has a base register. Address registers are the last operands, base first.
        const BASE = 1 << 1;
        /// The address has an index register.
        const INDEX = 1 << 2;
        /// Its first two uses can be swapped. Their roles stay where they are.
        const COMMUTES = 1 << 3;
    }
}

/// A machine instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MachineInst {
    /// Which instruction it is.
    pub opcode: Opcode,
    /// Facts about it.
    pub flags: InstFlags,
    /// An index into [`MachineFunction::clobber_sets`]: what it overwrites after reading its uses and before
    /// writing its `Def`s. 0 is the empty set.
    pub clobbers: u8,
    /// Its register operands, in [`MachineFunction::operands`]: all the defs, then all the uses.
    pub operands: List<Operand>,
    /// The generic instruction that it was selected for.
    pub origin: Value,
    /// Its immediate operand that is wider than a byte.
    pub immediate: i64,
    /// Its immediate operands of a byte or less, such as condition codes.
    pub small: [u8; 2],
    /// The logarithm of the factor on the address's index.
    pub scale: u8,
    /// The target's own qualifier on the address, such as a segment or a relocation.
    pub qualifier: u8,
    /// The address's constant part.
    pub offset: i32,
    /// The address's symbolic part.
    pub anchor: Anchor,
}

/// A block of machine instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct MachineBlockData {
    /// The generic block that it was selected for.
    pub origin: Block,
    /// Its parameters, in [`MachineFunction::lists`].
    pub params: List<VReg>,
    /// Its instructions, in [`MachineFunction::insts`]. With other than one edge, the last is the terminator,
    /// which picks an edge or leaves the function. With one edge, there is no instruction for the jump.
    pub insts: List<MachineInst>,
    /// Its edges, in [`MachineFunction::edges`], in the generic block's order.
    pub edges: List<MachineEdge>,
}

/// A way from one machine block to another.
#[derive(Clone, Copy, Debug)]
pub struct MachineEdge {
    /// Where it leads.
    pub target: MachineBlock,
    /// The values for the target's parameters, in [`MachineFunction::lists`].
    pub args: List<VReg>,
}

/// How a virtual register gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// From one instruction or block parameter, which dominates its uses.
    Defined,
    /// From this entry of [`MachineFunction::constants`], run wherever the value is needed.
    Constant(u32),
    /// It has no particular value: any register or slot will do as it is.
    Undefined,
}

/// A virtual register's description.
#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    /// Its class, which says how it is moved and spilled.
    pub class: ClassId,
    /// How it gets its value.
    pub source: Source,
}

/// An instruction that makes a value from nothing, and so can run anywhere, any number of times.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// The instruction. Its one operand is its def.
    pub inst: MachineInst,
    /// Whether it only loads a whole register from its address, which a [`Role::UseOrMemory`] can read instead.
    pub is_load: bool,
}

/// A function after selection.
///
/// Blocks are in the order of [`Cfg`](crate::cfg::Cfg), so a definition comes before its uses, and a block's
/// number is its position there. Instructions and edges are stored in that order too, without gaps, and even an
/// empty list starts where the one before it ends.
///
/// The function's arguments, an invoke's results and an exception arrive in fixed registers: the first
/// instruction of the block that receives them has a fixed def for each.
#[derive(Clone, Debug, Default)]
pub struct MachineFunction {
    /// The blocks.
    pub blocks: PrimaryMap<MachineBlock, MachineBlockData>,
    /// Every block's instructions.
    pub insts: Pool<MachineInst>,
    /// Every instruction's register operands.
    pub operands: Pool<Operand>,
    /// Every block's edges.
    pub edges: Pool<MachineEdge>,
    /// Block parameters and edge arguments.
    pub lists: Pool<VReg>,
    /// The virtual registers.
    pub vregs: PrimaryMap<VReg, VRegData>,
    /// The instructions behind [`Source::Constant`].
    pub constants: Vec<Constant>,
    /// The sets that [`MachineInst::clobbers`] indexes. The first is empty.
    pub clobber_sets: Vec<RegSet>,
    /// The generic function's stack objects, then those that selection and allocation added.
    pub slots: PrimaryMap<StackSlot, StackSlotData>,
    /// Read-only data.
    pub constant_pool: Vec<u8>,
    /// The alignment that the read-only data needs.
    pub constant_pool_align: Align,
    /// The blocks that end in a table jump, and the generic `jump_table` of each.
    pub jump_tables: Vec<(MachineBlock, Value)>,
    /// Whether some call may return twice, so that no two values may share a spill slot.
    pub returns_twice: bool,
}

impl MachineFunction {
    /// Makes this an empty function, and keeps the memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.lists.clear();
        self.vregs.clear();
        self.constants.clear();
        self.clobber_sets.clear();
        self.clobber_sets.push(RegSet::EMPTY);
        self.slots.clear();
        self.constant_pool.clear();
        self.constant_pool_align = Align::ONE;
        self.jump_tables.clear();
        self.returns_twice = false;
    }
}
