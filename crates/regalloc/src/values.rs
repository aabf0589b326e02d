//! What the allocator knows of each virtual register.

use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;
use tinsel_mir::machine::{MachineBlock, Source, VReg, VRegData};
use tinsel_regbank::{ClassId, PReg};

use crate::outlook::{Lane, Outlook};

/// A place in the function. Each instruction has one, and so has each boundary between blocks: the first block
/// ends there, its edges are taken, and the second block's parameters are defined.
pub(crate) type Point = u32;

/// A point after all others.
pub(crate) const NEVER: Point = Point::MAX;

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
    /// Its next use by an instruction, in the order of the blocks.
    pub next_use: Point,
    /// The last point where it may be live, or 0 if nothing uses it.
    pub end: Point,
    /// Where it is defined.
    pub def: Point,
    /// The block that defines it.
    pub block: MachineBlock,
    /// The parameter that it flows into, or else itself. It wants that one's `hint`.
    pub web: VReg,
    /// The value whose spill slot it shares, or else itself. No two of a family are live at once.
    pub family: VReg,
    /// The frequency of the use that `web` or `hint` comes from.
    pub pull: f32,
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
    /// Whether `hint` is its register at a loop's header, and so is not to be changed.
    pub is_pinned: bool,
    /// Whether something reads its slot.
    pub is_read: bool,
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
            pull: 0.0,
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
            is_pinned: false,
            is_read: false,
        }
    }
}

/// Every value of a function.
#[derive(Debug)]
pub(crate) struct Values<'a>(pub &'a mut [Value]);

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
