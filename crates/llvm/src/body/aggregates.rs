//! Structures and arrays as values, which MIR does not have.
//!
//! An aggregate consists of *parts*, which lie side by side in `Buffers::parts` from the index in its operand.
//! A small one's parts are its leaves. A large one's only part is the address of a stack slot that holds it,
//! and that nothing writes to again until the defining instruction runs again.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::{Access, Align, Cursor, Function, Llt, Node, Op, Result, StackSlotData, Value};

use super::{Body, Operand};
use crate::ir::types::{Layout, Member, Type};
use crate::limits;

/// The most leaves in a small aggregate.
const MAX_PARTS: u32 = 32;

pub(super) type Values = SmallVec<[Value; 8]>;

pub(super) fn is_large(layout: Layout) -> bool {
    layout.leaves > MAX_PARTS
}

impl Body<'_> {
    #[inline]
    pub(super) fn layout(&self, ty: Type) -> Result<Layout> {
        self.buffers.types.layout(ty)
    }

    /// The pointer type of stack objects.
    pub(super) fn stack_pointer(&self) -> Llt {
        let types = &self.buffers.types;
        match types.data_layout().stack_space() {
            0 => types.default_pointer(),
            space => types.data_layout().pointer(space).unwrap_or(Llt::PTR),
        }
    }

    /// The address of a new stack slot, as a pointer of type `pointer`.
    pub(super) fn add_slot(&mut self, pointer: Llt, bytes: u64, align: Align) -> Result<Value> {
        if bytes > limits::STACK_OBJECT_BYTES {
            return Err(unsupported!("a stack object of {bytes} bytes"));
        }
        // Distinct objects have distinct addresses.
        let slot = self.function.slots.push(StackSlotData { bytes: bytes.max(1), align });
        Ok(self.function.slot_address(pointer, slot, 0))
    }

    pub(super) fn temporary(&mut self, layout: Layout) -> Result<Value> {
        self.add_slot(self.stack_pointer(), layout.bytes, layout.align)
    }

    /// The leaves of `ty` with their offsets, charged to the budget.
    pub(super) fn leaves_of(&mut self, ty: Type) -> Result<SmallVec<[(Llt, u64); 8]>> {
        self.budget.spend(self.layout(ty)?.members.into())?;
        self.buffers.types.leaves(ty)
    }

    pub(super) fn parts(&self, operand: Operand) -> Result<Values> {
        if operand.ty.is_single() {
            return Ok([operand.value].into_iter().collect());
        }
        let layout = self.layout(operand.ty)?;
        let count = if is_large(layout) { 1 } else { layout.leaves as usize };
        Ok(self.buffers.parts[operand.value.index()..][..count].into())
    }

    /// The value of type `ty` that consists of `parts`.
    pub(super) fn join(&mut self, ty: Type, parts: &[Value]) -> Operand {
        if ty.is_single() {
            return Operand { value: parts[0], ty };
        }
        let value = Value::new(self.buffers.parts.len());
        self.buffers.parts.extend_from_slice(parts);
        Operand { value, ty }
    }

    /// A value of type `ty`, each of whose parts `make` gives.
    #[inline]
    pub(super) fn build(
        &mut self,
        ty: Type,
        mut make: impl FnMut(&mut Function, Llt) -> Value,
    ) -> Result<Operand> {
        if ty.is_single() {
            return Ok(Operand { value: make(self.function, ty.llt), ty });
        }
        let types = if is_large(self.layout(ty)?) {
            [(self.stack_pointer(), 0)].into_iter().collect()
        } else {
            self.leaves_of(ty)?
        };
        let parts: Values = types.iter().map(|&(llt, _)| make(self.function, llt)).collect();
        Ok(self.join(ty, &parts))
    }

    /// The value of type `ty` that has the next `leaves`, as a call or the entry block receives them.
    #[inline]
    pub(super) fn assemble(&mut self, ty: Type, leaves: &mut impl Iterator<Item = Value>) -> Result<Operand> {
        if ty.is_single() {
            return Ok(Operand { value: leaves.next().unwrap_or_default(), ty });
        }
        let layout = self.layout(ty)?;
        let leaves: Values = leaves.take(layout.leaves as usize).collect();
        if !is_large(layout) {
            return Ok(self.join(ty, &leaves));
        }
        let home = self.temporary(layout)?;
        self.store_leaves(ty, &leaves, home, Access::new(layout.align))?;
        Ok(self.join(ty, &[home]))
    }

    /// The leaves of `operand`, as a call or a return passes them.
    pub(super) fn flatten(&mut self, operand: Operand) -> Result<Values> {
        let (layout, parts) = (self.layout(operand.ty)?, self.parts(operand)?);
        if is_large(layout) {
            self.load_leaves(operand.ty, parts[0], Access::new(Align::ONE))
        } else {
            Ok(parts)
        }
    }

    fn load_leaves(&mut self, ty: Type, address: Value, access: Access) -> Result<Values> {
        let leaves = self.leaves_of(ty)?;
        let load = |(llt, offset)| {
            let address = self.offset(address, offset as i64);
            self.load(llt, address, access.at_offset(offset))
        };
        Ok(leaves.into_iter().map(load).collect())
    }

    fn store_leaves(&mut self, ty: Type, leaves: &[Value], address: Value, access: Access) -> Result<()> {
        for ((_, offset), &leaf) in self.leaves_of(ty)?.into_iter().zip(leaves) {
            let address = self.offset(address, offset as i64);
            self.store(leaf, address, access.at_offset(offset));
        }
        Ok(())
    }

    /// The size of `layout`, as an operand of `memcpy` or `memset`.
    pub(super) fn length(&mut self, layout: Layout) -> Value {
        self.constant(self.buffers.types.default_pointer().as_int(), layout.bytes as i64)
    }

    /// Copies a large aggregate. A member of a packed structure may lie anywhere, so no alignment is promised.
    pub(super) fn copy(&mut self, to: Value, from: Value, layout: Layout, volatile: bool) {
        let length = self.length(layout);
        let access = Access::new(Align::ONE).volatile(volatile);
        self.emit(Node::new(Op::MemCopy, Llt::VOID, &[to, from, length]).with_access(access));
    }

    pub(super) fn load_aggregate(&mut self, ty: Type, address: Value, access: Access) -> Result<Operand> {
        let layout = self.layout(ty)?;
        if !is_large(layout) {
            let leaves = self.load_leaves(ty, address, access)?;
            return Ok(self.join(ty, &leaves));
        }
        let home = self.temporary(layout)?;
        self.copy(home, address, layout, access.is_volatile());
        Ok(self.join(ty, &[home]))
    }

    /// Stores a value of any type that has a size.
    pub(super) fn store_aggregate(&mut self, operand: Operand, address: Value, access: Access) -> Result<()> {
        let (layout, parts) = (self.layout(operand.ty)?, self.parts(operand)?);
        if !is_large(layout) {
            return self.store_leaves(operand.ty, &parts, address, access);
        }
        self.copy(address, parts[0], layout, access.is_volatile());
        Ok(())
    }

    /// The member of `aggregate` that `indices` lead to, relative to the whole.
    fn locate(&self, aggregate: Type, indices: &[u64]) -> Result<Member> {
        self.layout(aggregate)?;
        ensure!(!indices.is_empty(), "an aggregate's member needs an index");
        indices.iter().try_fold(Member { ty: aggregate, offset: 0, first_leaf: 0 }, |outer, &index| {
            let inner = self.buffers.types.member(outer.ty, index)?;
            let first_leaf = outer.first_leaf.saturating_add(inner.first_leaf);
            Ok(Member { ty: inner.ty, offset: outer.offset + inner.offset, first_leaf })
        })
    }

    pub(crate) fn extract_value(&mut self, aggregate: Operand, indices: &[u64]) -> Result<Operand> {
        let (member, parts) = (self.locate(aggregate.ty, indices)?, self.parts(aggregate)?);
        let layout = self.layout(member.ty)?;
        if !is_large(self.layout(aggregate.ty)?) {
            return Ok(self.join(member.ty, &parts[member.first_leaf as usize..][..layout.leaves as usize]));
        }
        let address = self.offset(parts[0], member.offset as i64);
        if is_large(layout) {
            return Ok(self.join(member.ty, &[address]));
        }
        self.load_aggregate(member.ty, address, Access::new(Align::ONE))
    }

    pub(crate) fn insert_value(
        &mut self,
        aggregate: Operand,
        new: Operand,
        indices: &[u64],
    ) -> Result<Operand> {
        let (member, mut parts) = (self.locate(aggregate.ty, indices)?, self.parts(aggregate)?);
        self.expect(new, member.ty)?;
        let layout = self.layout(aggregate.ty)?;
        if is_large(layout) {
            let home = self.temporary(layout)?;
            self.copy(home, parts[0], layout, false);
            let address = self.offset(home, member.offset as i64);
            self.store_aggregate(new, address, Access::new(layout.align).at_offset(member.offset))?;
            parts[0] = home;
        } else {
            let leaves = self.parts(new)?;
            parts[member.first_leaf as usize..][..leaves.len()].copy_from_slice(&leaves);
        }
        Ok(self.join(aggregate.ty, &parts))
    }

    /// The structure `{ first, second }` of two single values.
    pub(super) fn pair(&mut self, first: Operand, second: Operand) -> Operand {
        let ty = self.buffers.types.pair(first.ty.llt, second.ty.llt);
        self.join(ty, &[first.value, second.value])
    }
}
