//! How vectorized loops move lanes: they take records apart, put them together, and insert one scalar at a time.

use smallvec::SmallVec;
use tinsel_mir::{Cursor, Flags, Llt, Node, Op, Value};

use super::{Narrower, REGISTER_BITS, has_plain_lanes, with_bits};

/// The most lanes of a vector that is built from scalars.
const MAX_BUILT_LANES: u32 = 64;

/// A shuffle that takes one field of each record in a vector.
#[derive(Clone, Copy)]
pub(super) struct Field {
    records: Value,
    /// The type of the vector whose lanes are whole records.
    pub ty: Llt,
    /// The field's first bit and its width.
    start: u32,
    bits: u32,
}

impl Narrower<'_> {
    pub(super) fn lane_moves(&mut self, inst: Value, node: Node) -> Option<Value> {
        match node.op {
            Op::InsertLane => self.built_vector(node),
            Op::Shuffle => self.interleaving(inst, node).or_else(|| self.packed_bytes(inst)),
            _ => None,
        }
    }

    /// The last of a chain of insertions that sets every lane once.
    fn built_vector(&mut self, mut node: Node) -> Option<Value> {
        let ty = Some(node.ty).filter(|ty| (4..=MAX_BUILT_LANES).contains(&ty.lanes()))?;
        let mut lanes = SmallVec::<[Option<Value>; 16]>::from_elem(None, ty.lanes() as usize);
        for _ in 0..ty.lanes() {
            let index = (node.op == Op::InsertLane).then(|| self.function.as_const(node.args[2]))??;
            lanes.get_mut(usize::try_from(index).ok()?).filter(|lane| lane.is_none())?.replace(node.args[1]);
            node = self.function[node.args[0]];
        }
        let lanes: SmallVec<[Value; 16]> = lanes.into_iter().flatten().collect();
        Some(self.emit_list(Op::BuildVector, ty, &lanes))
    }

    /// Recognizes a field of integer records of at most 64 bits.
    pub(super) fn field(&self, value: Value) -> Option<Field> {
        let [records, _] = self.operands_of(Op::Shuffle, value)?;
        let (whole, mask) = (self.function.ty(records), self.function.shuffle_mask(value));
        let (stride, bits) = (whole.lanes() / mask.len() as u32, whole.lane_bits());
        let first = u32::try_from(mask[0]).ok().filter(|&first| first < stride)?;
        let is_field = has_plain_lanes(whole)
            && !whole.is_pointer()
            && stride >= 2
            && stride.is_power_of_two()
            && stride * bits <= 64
            && stride * mask.len() as u32 == whole.lanes()
            && mask.iter().zip(0..).all(|(&lane, at)| lane == (first + at * stride) as i32);
        is_field.then(|| Field {
            records,
            ty: with_bits(self.function.ty(value), stride * bits),
            start: first * bits,
            bits,
        })
    }

    /// `field`, extended to the width of its records.
    fn field_in_place(&mut self, field: Field, extension: Op) -> Value {
        let Field { records, ty, start, bits } = field;
        let records = self.bitcast(ty, records);
        if extension == Op::SExt {
            let raised = self.binary_const(Op::Shl, records, (ty.lane_bits() - start - bits).into());
            return self.binary_const(Op::AShr, raised, (ty.lane_bits() - bits).into());
        }
        let lowered = self.binary_const(Op::LShr, records, start.into());
        self.binary_const(Op::And, lowered, (1 << bits) - 1)
    }

    /// `value` as `ty`, which may also have narrower lanes. A field is extended where it lies.
    pub(super) fn extend(&mut self, extension: Op, ty: Llt, value: Value) -> Value {
        let is_wider = ty.lane_bits() > self.ty(value).lane_bits();
        let Some(field) = self.field(value).filter(|field| is_wider && field.ty.lane_bits() <= 32) else {
            return self.resize(extension, ty, value);
        };
        let wide = self.field_in_place(field, extension);
        if field.ty.lane_bits() <= ty.lane_bits() {
            return self.resize(extension, ty, wide);
        }
        self.emit(Node::new(Op::Trunc, ty, &[wide]).with_flags(Flags::NSW))
    }

    /// One byte of each dword, from more registers than a shuffle reads.
    fn packed_bytes(&mut self, inst: Value) -> Option<Value> {
        let field = self.field(inst).filter(|field| field.bits == 8 && field.ty.lane_bits() == 32)?;
        let is_few = self.extends_directly() && field.ty.bits() <= 2 * REGISTER_BITS;
        if is_few || !self.has(Op::PackUnsigned, Llt::I8) {
            return None;
        }
        let dwords = self.field_in_place(field, Op::ZExt);
        Some(self.pack(dwords, 8, Op::PackUnsigned))
    }

    /// The `count` lanes from `start` of the operands of a shuffle, in at least one whole block.
    fn piece(&mut self, operands: [Value; 2], start: u32, count: u32) -> Value {
        let ty = self.ty(operands[0]);
        let (mut source, mut start) = (operands[(start / ty.lanes()) as usize], start % ty.lanes());
        if let Some(halves) = self.operands_of(Op::Shuffle, source)
            && self.ty(halves[0]).lanes() == count
            && self.function.shuffle_mask(source).iter().copied().eq(0..2 * count as i32)
        {
            (source, start) = (halves[(start / count) as usize], 0);
        }
        let lanes = 0..count.max(REGISTER_BITS / ty.lane_bits());
        let mask: Vec<i32> =
            lanes.map(|lane| if lane < count { (start + lane) as i32 } else { -1 }).collect();
        self.shuffle(source, source, &mask)
    }

    /// Alternates groups of `grain` lanes from the low halves of each block of `a` and `b`, and from the high ones.
    fn zip_blocks(&mut self, a: Value, b: Value, grain: u32) -> [Value; 2] {
        let ty = self.ty(a);
        let block = REGISTER_BITS / ty.lane_bits();
        [0, block / 2].map(|half| {
            let source = |lane: u32| {
                let group = lane % block / grain;
                (group % 2 * ty.lanes() + lane / block * block + half + group / 2 * grain + lane % grain)
                    as i32
            };
            self.shuffle(a, b, &(0..ty.lanes()).map(source).collect::<Vec<_>>())
        })
    }

    /// Records of two or four fields are put together within blocks, and only then do the blocks move. That way the
    /// registers of the result share their steps.
    fn interleaving(&mut self, inst: Value, node: Node) -> Option<Value> {
        let (ty, mask) = (node.ty, self.function.shuffle_mask(inst));
        let alternates = |fields: &u32| {
            let count = ty.lanes() / fields;
            count >= 2
                && mask.iter().zip(0..).all(|(&lane, at)| lane == (at % fields * count + at / fields) as i32)
        };
        let fields = [2, 4].into_iter().find(alternates)?;
        let (count, block) = (ty.lanes() / fields, REGISTER_BITS / ty.lane_bits());
        let permutes_freely = self.legality.has(Op::Shuffle, ty.with_lanes(4 * block));
        let pays = if fields == 2 { count > block && !permutes_freely } else { block >= 4 };
        if !pays || !self.function.ty(node.args[0]).lanes().is_multiple_of(count) {
            return None;
        }
        let operands = [node.args[0], node.args[1]];
        let pieces: SmallVec<[Value; 4]> =
            (0..fields).map(|field| self.piece(operands, field * count, count)).collect();
        let (mut zipped, lanes) = (self.zip_blocks(pieces[0], pieces[1], 1), count.max(block));
        if fields == 4 {
            let (others, both) =
                (self.zip_blocks(pieces[2], pieces[3], 1), Vec::from_iter(0..2 * lanes as i32));
            zipped = [0, 1].map(|half| {
                let [low, high] = self.zip_blocks(zipped[half], others[half], 2);
                self.shuffle(low, high, &both)
            });
        }
        let source =
            |lane: u32| (lane / block % fields * lanes + lane / block / fields * block + lane % block) as i32;
        Some(self.shuffle(zipped[0], zipped[1], &(0..ty.lanes()).map(source).collect::<Vec<_>>()))
    }
}
