//! LLVM's constants, as the input spells them.

use std::sync::Arc;

use tinsel_mir::{InlineAsm, List, Op, Pool, Result};

use super::opcodes::{Cast, Predicate};
use super::types::Type;

/// A value's number, as bitcode counts them: the module's globals, its other constants, and then one
/// function's parameters, constants and instructions.
pub(crate) type ValueId = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ConstantKind {
    /// The id belongs to a parameter or an instruction.
    NotConstant,
    /// The address of the global with the same number.
    Global,
    /// `undef` or `poison`.
    Undef,
    /// These bits, sign-extended, in every lane. With zero, the type may be an aggregate.
    Bits(i64),
    /// The lanes of a scalar or a vector, or the elements of an array, each padded to whole bytes.
    Bytes(List<u8>),
    /// The members of a structure, an array or a vector.
    Members(List<ValueId>),
    /// An operation on other constants.
    Expression(Operator, List<ValueId>),
    /// `blockaddress`. The text reader numbers a block by its name, and bitcode by its position.
    Label { function: ValueId, block: u32 },
    /// An index for [`Constants::asm`].
    Asm(u32),
    /// Something that is an error only if it is used.
    Refused(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Binary(Op),
    FNeg,
    Cast(Cast),
    /// `getelementptr` over this type.
    Gep(Type),
    Compare(Predicate),
    Select,
    ExtractElement,
    InsertElement,
    Shuffle,
}

/// The constants of a module, or those that one function adds to them.
#[derive(Debug, Default)]
pub(crate) struct Constants {
    parent: Option<Arc<Constants>>,
    /// The id of `own[0]`.
    first: ValueId,
    own: Vec<Constant>,
    pub bytes: Pool<u8>,
    pub operands: Pool<ValueId>,
    pub asm: Vec<InlineAsm>,
}

impl Constants {
    /// Makes this an empty extension of `parent`.
    pub(crate) fn extend(&mut self, parent: &Arc<Constants>) {
        if !self.parent.as_ref().is_some_and(|current| Arc::ptr_eq(current, parent)) {
            self.parent = Some(parent.clone());
        }
        self.first = parent.next_id();
        self.own.clear();
        self.bytes.clear();
        self.operands.clear();
        self.asm.clear();
    }

    pub(crate) fn next_id(&self) -> ValueId {
        self.first + self.own.len() as u32
    }

    #[inline]
    pub(crate) fn push(&mut self, ty: Type, kind: ConstantKind) -> ValueId {
        self.own.push(Constant { ty, kind });
        self.next_id() - 1
    }

    pub(crate) fn since(&self, id: ValueId) -> &[Constant] {
        &self.own[(id - self.first) as usize..]
    }

    /// Drops the constants from `id` on.
    pub(crate) fn truncate(&mut self, id: ValueId) {
        self.own.truncate((id - self.first) as usize);
    }

    pub(crate) fn set_type(&mut self, id: ValueId, ty: Type) {
        self.own[(id - self.first) as usize].ty = ty;
    }

    /// Leaves the ids below `id` to values that are not constants.
    pub(crate) fn skip_to(&mut self, id: ValueId) {
        let filler = Constant { ty: Type::VOID, kind: ConstantKind::NotConstant };
        self.own.resize(self.own.len().max((id - self.first) as usize), filler);
    }

    /// The table that holds constant `id`, and so its lists.
    #[inline]
    fn owner(&self, id: ValueId) -> &Constants {
        match &self.parent {
            Some(parent) if id < self.first => parent,
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn find(&self, id: ValueId) -> Option<&Constant> {
        let owner = self.owner(id);
        let constant = owner.own.get((id - owner.first) as usize)?;
        (!matches!(constant.kind, ConstantKind::NotConstant)).then_some(constant)
    }

    #[inline]
    pub(crate) fn get(&self, id: ValueId) -> Result<Constant> {
        self.find(id).copied().ok_or_else(|| invalid!("value {id} is not a constant, or is not defined"))
    }

    /// The members or operands of constant `id`, if it has any.
    pub(crate) fn operands_of(&self, id: ValueId) -> &[ValueId] {
        match self.find(id).map(|constant| constant.kind) {
            Some(ConstantKind::Members(list) | ConstantKind::Expression(_, list)) => {
                &self.owner(id).operands[list]
            }
            _ => &[],
        }
    }

    /// The bytes of constant `id`, if it is [`ConstantKind::Bytes`].
    pub(crate) fn bytes_of(&self, id: ValueId) -> &[u8] {
        match self.find(id).map(|constant| constant.kind) {
            Some(ConstantKind::Bytes(list)) => &self.owner(id).bytes[list],
            _ => &[],
        }
    }

    /// The inline assembly that `id` names, if it names any.
    pub(crate) fn asm_of(&self, id: ValueId) -> Option<&InlineAsm> {
        let ConstantKind::Asm(index) = self.find(id)?.kind else { return None };
        Some(&self.owner(id).asm[index as usize])
    }

    /// Adds inline assembly, with the bits that bitcode has for its keywords.
    pub(crate) fn add_asm(&mut self, template: Vec<u8>, constraints: Vec<u8>, keywords: u64) -> ConstantKind {
        let (Ok(template), Ok(constraints)) = (String::from_utf8(template), String::from_utf8(constraints))
        else {
            return ConstantKind::Refused("inline assembly that is not UTF-8");
        };
        let [side_effects, align_stack, intel] = [1, 2, 4].map(|bit| keywords & bit != 0);
        self.asm.push(InlineAsm { template, constraints, side_effects, intel, align_stack });
        ConstantKind::Asm(self.asm.len() as u32 - 1)
    }

    /// The number with these little-endian `bytes`, in every lane of `ty`. Missing bytes are zero.
    pub(crate) fn add_wide(&mut self, ty: Type, bytes: &[u8]) -> ConstantKind {
        let lane =
            bytes.iter().copied().chain(std::iter::repeat(0)).take(ty.llt.scalar().store_bytes() as usize);
        ConstantKind::Bytes(self.bytes.add((0..ty.llt.lanes()).flat_map(|_| lane.clone())))
    }

    /// The function and the block of each `blockaddress` in this table.
    pub(crate) fn labels(&self) -> impl Iterator<Item = (ValueId, u32)> {
        self.own.iter().filter_map(|constant| match constant.kind {
            ConstantKind::Label { function, block } => Some((function, block)),
            _ => None,
        })
    }

    /// The global that `id` names, through the casts and zero offsets that typed pointers call for.
    pub(crate) fn underlying_global(&self, mut id: ValueId) -> Option<ValueId> {
        // Front ends nest three at most. The bound is for cycles.
        for _ in 0..8 {
            let operands = self.operands_of(id);
            let is_zero =
                |&index| matches!(self.find(index), Some(Constant { kind: ConstantKind::Bits(0), .. }));
            match self.find(id)?.kind {
                ConstantKind::Global => return Some(id),
                ConstantKind::Expression(Operator::Cast(Cast::Bitcast | Cast::AddrSpace), _) => {}
                ConstantKind::Expression(Operator::Gep(_), _) if operands.get(1..)?.iter().all(is_zero) => {}
                _ => return None,
            }
            id = *operands.first()?;
        }
        None
    }
}

/// The number in up to eight little-endian `bytes`, zero-extended.
pub(crate) fn from_le_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |high, &byte| high << 8 | u64::from(byte))
}

/// The low `width` bits of `bits`, sign-extended.
pub(crate) fn sign_extend(bits: i64, width: u32) -> i64 {
    let unused = 64u32.saturating_sub(width) % 64;
    bits << unused >> unused
}

/// The low `width` bits of `bits`, zero-extended.
pub(crate) fn zero_extend(bits: i64, width: u32) -> u64 {
    let unused = 64u32.saturating_sub(width) % 64;
    (bits as u64) << unused >> unused
}
