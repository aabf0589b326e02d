//! Loads and stores of any type and alignment. They touch exactly the bytes of their type.

use tinsel_mir::{Cursor, Llt, Node, Op, Value};

use super::Rewriter;
use super::check::is_aligned;
use super::types::{Shape, larger_half};

/// How an access is broken up.
#[derive(Clone, Copy)]
enum Plan {
    /// The same bits as another type.
    Bitcast(Llt),
    /// An integer of whole bytes, with zeros above.
    Extend(Llt),
    /// One access for each part.
    Parts,
    /// An integer, as its low bits and the rest.
    SplitBits(u32),
    /// A vector, as its first lanes and the rest.
    SplitLanes(u32),
    Refuse,
}

impl Rewriter<'_> {
    fn plan_access(&self, node: Node, ty: Llt) -> Plan {
        let whole = Llt::int(ty.bits());
        let misaligned = !self.conventions.misaligned_access && !is_aligned(self.function, &node);
        match self.types.shape(ty) {
            _ if ty.is_vector() && !ty.lane_bits().is_multiple_of(8) => Plan::Bitcast(whole),
            _ if !ty.bits().is_multiple_of(8) => Plan::Extend(Llt::int(ty.store_bytes() * 8)),
            Shape::Limbs | Shape::Lanes => Plan::Parts,
            Shape::Chunks(chunk) if ty.lanes().is_multiple_of(chunk.lanes()) => Plan::Parts,
            Shape::Chunks(chunk) if ty.lanes() > chunk.lanes() => {
                Plan::SplitLanes(ty.lanes() - ty.lanes() % chunk.lanes())
            }
            Shape::Chunks(_) if self.types.is_legal(whole) => Plan::Bitcast(whole),
            _ if ty.is_vector() => Plan::SplitLanes(larger_half(ty.lanes())),
            _ if ty.is_float() => Plan::Bitcast(whole),
            Shape::Promoted(_) if ty.bits() > self.types.limb.bits() => {
                Plan::SplitBits(ty.bits() - ty.bits() % self.types.limb.bits())
            }
            _ if misaligned || !ty.bits().is_power_of_two() => Plan::SplitBits(larger_half(ty.bits())),
            _ => Plan::Refuse,
        }
    }

    /// What the load `node` would give as `ty`, `offset` bytes further on.
    fn load_piece(&mut self, node: Node, ty: Llt, offset: u32) -> Value {
        let address = self.offset(node.args[0], offset.into());
        let access = node.access().at_offset(offset.into());
        self.emit(Node::new(Op::Load, ty, &[address]).with_access(access).with_payload(node.payload()))
    }

    /// Stores `value` as the store `node` would, `offset` bytes further on.
    fn store_piece(&mut self, node: Node, value: Value, offset: u32) {
        let address = self.offset(node.args[1], offset.into());
        let access = node.access().at_offset(offset.into());
        self.emit(
            Node::new(Op::Store, Llt::VOID, &[value, address])
                .with_access(access)
                .with_payload(node.payload()),
        );
    }

    pub(super) fn lower_load(&mut self, node: Node) -> Value {
        let ty = node.ty;
        match self.plan_access(node, ty) {
            Plan::Bitcast(other) => {
                let bits = self.load_piece(node, other, 0);
                self.bitcast(ty, bits)
            }
            Plan::Extend(bytes) => {
                let bits = self.load_piece(node, bytes, 0);
                self.convert(Op::Trunc, ty, bits)
            }
            Plan::Parts => {
                self.build_parts(ty, |this, part, at| this.load_piece(node, part, at * part.store_bytes()))
            }
            Plan::SplitBits(bits) => {
                let low = self.load_piece(node, Llt::int(bits), 0);
                let high = self.load_piece(node, Llt::int(ty.bits() - bits), bits / 8);
                self.concat_bits(low, high)
            }
            Plan::SplitLanes(lanes) => {
                let low = self.load_piece(node, ty.with_lanes(lanes), 0);
                let high =
                    self.load_piece(node, ty.with_lanes(ty.lanes() - lanes), lanes * ty.lane_bits() / 8);
                self.concat_lanes(low, high)
            }
            Plan::Refuse => self.refuse_node(node),
        }
    }

    pub(super) fn lower_store(&mut self, node: Node) -> Value {
        let value = node.args[0];
        let ty = self.ty(value);
        match self.plan_access(node, ty) {
            Plan::Bitcast(other) => {
                let bits = self.bitcast(other, value);
                self.store_piece(node, bits, 0);
            }
            Plan::Extend(bytes) => {
                let bits = self.convert(Op::ZExt, bytes, value);
                self.store_piece(node, bits, 0);
            }
            Plan::Parts => {
                let (part_ty, count) = self.types.layout(ty);
                for at in 0..count {
                    let part = self.part(value, at);
                    self.store_piece(node, part, at * part_ty.store_bytes());
                }
            }
            Plan::SplitBits(bits) => {
                for (start, count) in [(0, bits), (bits, ty.bits() - bits)] {
                    let piece = self.bit_field(value, start, count);
                    self.store_piece(node, piece, start / 8);
                }
            }
            Plan::SplitLanes(lanes) => {
                for (start, count) in [(0, lanes), (lanes, ty.lanes() - lanes)] {
                    let piece = self.slice(value, start, count);
                    self.store_piece(node, piece, start * ty.lane_bits() / 8);
                }
            }
            Plan::Refuse => return self.refuse_node(node),
        }
        value
    }
}
