//! What the allocator knows of each virtual register.

use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;
use tinsel_mir::machine::{MachineBlock, MachineFunction, Source, VReg, VRegData};
use tinsel_regbank::{ClassId, PReg};

use crate::thorough::{Lane, Outlook};

/// A place in the function. Each instruction has one, and so has each boundary between blocks: the first block
/// ends there, its edges are taken, and the second block's parameters are defined.
pub(crate) type Point = u32;

/// A point after all others.
pub(crate) const NEVER: Point = Point::MAX;

/// The point where `block` starts, which may be the one past the last.
#[inline]
pub(crate) fn start_of(function: &MachineFunction, block: MachineBlock) -> Point {
    let first = function.blocks.get(block).map_or(function.insts.items.len(), |data| data.insts.start());
    (first + block.index()) as Point
}

/// The point where `block` ends.
#[inline]
pub(crate) fn end_of(function: &MachineFunction, block: MachineBlock) -> Point {
    (function.blocks[block].insts.range().end + block.index() + 1) as Point
}

/// Stands for no register where a test against a [`RegSet`](tinsel_regbank::RegSet) is cheaper than an `Option`.
pub(crate) const NO_REGISTER: PReg = PReg(u8::MAX);

/// [`Source`] without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Defined,
    Constant,
    Undefined,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    /// Its next use by an instruction, in the order of the blocks. The fast effort knows none.
    pub next_use: Point,
    /// The last point where it is used or may be live. It is 0 for a parameter that nothing uses.
    pub end: Point,
    /// Where it is defined.
    pub def: Point,
    /// The block that defines it.
    pub block: MachineBlock,
    /// The parameter that it flows into, or else itself. It wants that one's `hint`.
    pub web: VReg,
    /// The value whose spill slot it shares, or else itself. No two of a family are live at once.
    pub family: VReg,
    /// With fast effort, how many operands name it. Otherwise the frequency of the use that `web` or `hint` is from.
    pub weight: f32,
    pub lane: Lane,
    /// For a parameter, its outlook at the start of its block.
    pub outlook: Outlook,
    pub class: ClassId,
    pub kind: Kind,
    /// The register that holds it, or that held it last.
    pub register: PReg,
    /// The register that it was defined in.
    pub birthplace: PReg,
    pub hint: PReg,
    /// Whether it has a register, its `hint`, at the header of the current loop.
    pub is_resident: bool,
    /// Whether it needs a slot.
    pub is_spilled: bool,
}

impl Value {
    #[inline]
    pub(crate) fn new(vreg: VReg, data: &VRegData) -> Value {
        Value {
            next_use: NEVER,
            end: 0,
            def: NEVER,
            block: MachineBlock::new(0),
            web: vreg,
            family: vreg,
            weight: 0.0,
            lane: Lane::DEAD,
            outlook: Outlook::DEAD,
            class: data.class,
            kind: match data.source {
                Source::Defined => Kind::Defined,
                Source::Constant(_) => Kind::Constant,
                Source::Undefined => Kind::Undefined,
            },
            register: NO_REGISTER,
            birthplace: NO_REGISTER,
            hint: NO_REGISTER,
            is_resident: false,
            is_spilled: false,
        }
    }
}

/// Every value of a function.
#[derive(Debug)]
pub(crate) struct Values<'a>(pub &'a mut [Value]);

impl Values<'_> {
    /// Draws the rest of the web of `vreg` to `register`.
    #[inline]
    pub(crate) fn lead_web(&mut self, vreg: VReg, register: PReg) {
        let web = self[vreg].web;
        let root = &mut self[web];
        if !root.is_resident {
            root.hint = register;
        }
    }
}

impl Index<VReg> for Values<'_> {
    type Output = Value;

    #[inline]
    fn index(&self, vreg: VReg) -> &Value {
        &self.0[vreg.index()]
    }
}

impl IndexMut<VReg> for Values<'_> {
    #[inline]
    fn index_mut(&mut self, vreg: VReg) -> &mut Value {
        &mut self.0[vreg.index()]
    }
}
