//! Initializers as bytes and relocations, the targets of aliases, and the lists that LLVM keeps in globals.

use smallvec::SmallVec;
use tinsel_mir::{Chunk, Data, DataReloc, Initializer, Llt, Module, Result, Symbol, SymbolFlags, SymbolKind};

use super::address::{Address, Evaluator};
use super::{Binding, Bindings};
use crate::ir::constants::{Constant, ConstantKind, ValueId};
use crate::ir::types::{Shape, Type};
use crate::ir::{Global, GlobalKind, Linkage, Unit};
use crate::limits::Budget;

/// A shorter run of zeros costs less than a new chunk.
const MAX_GAP_BYTES: u64 = 64;

/// Completes the symbols of those globals of `unit` that `emits` picks.
pub(super) fn define(
    unit: &Unit,
    bindings: &Bindings,
    emits: impl Fn(usize) -> bool,
    module: &mut Module,
) -> Result<()> {
    let mut writer = Writer {
        unit,
        bindings,
        evaluator: Evaluator::new(unit, bindings),
        budget: Budget::for_data(unit.input_bytes),
        data: Data::default(),
    };
    for (id, global) in unit.globals.iter().enumerate() {
        match bindings.globals[id] {
            _ if global.linkage == Linkage::Appending => writer.read_list(global, module),
            Binding::Symbol(symbol) if global.is_defined() && emits(id) => {
                writer.define(global, symbol, module)
            }
            _ => Ok(()),
        }
        .map_err(|error| global.blame(error))?;
    }
    Ok(())
}

/// An aggregate constant whose first `done` members have been written.
struct OpenAggregate<'c> {
    ty: Type,
    offset: u64,
    members: &'c [ValueId],
    done: usize,
}

struct Writer<'w> {
    unit: &'w Unit<'w>,
    bindings: &'w Bindings,
    evaluator: Evaluator<'w>,
    budget: Budget,
    data: Data,
}

impl Writer<'_> {
    fn define(&mut self, global: &Global, symbol: Symbol, module: &mut Module) -> Result<()> {
        match (&global.kind, &mut module.symbols[symbol].kind) {
            (&GlobalKind::Variable { initializer: Some(initializer) }, SymbolKind::Data { contents, .. }) => {
                self.write(initializer, global.ty)?;
                *contents = Some(std::mem::take(&mut self.data));
            }
            (&GlobalKind::Alias { target: id }, SymbolKind::Alias { target, offset }) => {
                (*target, *offset) = self.place(id)?
            }
            (&GlobalKind::IFunc { resolver: id }, SymbolKind::IFunc { resolver }) => match self.place(id)? {
                (function, 0) => *resolver = function,
                _ => bail!("a resolver must be a function"),
            },
            _ => {}
        }
        Ok(())
    }

    /// A symbol and an offset from it.
    fn place(&mut self, id: ValueId) -> Result<(Symbol, i64)> {
        match self.evaluator.evaluate(id)? {
            Address { plus: Some(symbol), minus: None, number, .. } => Ok((symbol, number)),
            _ => Err(invalid!("expected the address of a global")),
        }
    }

    fn read_list(&mut self, list: &Global, module: &mut Module) -> Result<()> {
        let GlobalKind::Variable { initializer: Some(initializer) } = list.kind else { return Ok(()) };
        let constants = &self.unit.constants;
        let entries = constants.operands_of(initializer);
        let initializers = match &*list.name {
            b"llvm.global_ctors" => &mut module.constructors,
            b"llvm.global_dtors" => &mut module.destructors,
            b"llvm.used" => {
                for global in entries.iter().filter_map(|&entry| constants.underlying_global(entry)) {
                    if let Binding::Symbol(symbol) = self.bindings.globals[global as usize] {
                        module.symbols[symbol].flags |= SymbolFlags::RETAINED;
                    }
                }
                return Ok(());
            }
            b"llvm.compiler.used" | b"llvm.global.annotations" => return Ok(()),
            _ => return Err(unsupported!("`appending` linkage")),
        };
        for &entry in entries {
            let &[priority, function, ref rest @ ..] = constants.operands_of(entry) else { continue };
            let Some(function) = self.evaluator.evaluate(function)?.plus else { continue };
            let priority = self.evaluator.evaluate(priority)?.number as u32;
            // The associated symbol may be a part of a library that is left out.
            let associated = rest.first().and_then(|&id| self.evaluator.evaluate(id).ok()?.plus);
            initializers.push(Initializer { function, priority, associated });
        }
        Ok(())
    }

    /// Appends constant `root`, which must have type `ty`, to the data.
    fn write(&mut self, root: ValueId, ty: Type) -> Result<()> {
        let (constants, types) = (&self.unit.constants, &self.unit.types);
        let mut open = SmallVec::<[OpenAggregate; 8]>::new();
        let mut next = Some((root, ty, 0));
        loop {
            let Some((id, ty, offset)) = next.take() else {
                let Some(OpenAggregate { ty, offset, members, done }) = open.last_mut() else {
                    return Ok(());
                };
                if let Some(&id) = members.get(*done) {
                    let member = types.member(*ty, *done as u64)?;
                    next = Some((id, member.ty, *offset + member.offset));
                    *done += 1;
                } else {
                    open.pop();
                }
                continue;
            };
            let constant = constants.get(id)?;
            types.expect(constant.ty, ty)?;
            self.budget.spend(1)?;
            match constant.kind {
                ConstantKind::Undef | ConstantKind::Bits(0) => {}
                _ if ty.is_single() => self.write_single(id, constant, offset)?,
                ConstantKind::Members(members) => {
                    let is_complete = types.member_count(ty) == Some(members.len() as u64);
                    ensure!(is_complete, "an aggregate constant has the wrong number of members");
                    open.push(OpenAggregate { ty, offset, members: constants.operands_of(id), done: 0 });
                }
                ConstantKind::Bytes(_) => self.write_dense(constants.bytes_of(id), ty, offset)?,
                _ => return Err(unsupported!("a constant expression of an aggregate type")),
            }
        }
    }

    fn write_dense(&mut self, bytes: &[u8], array: Type, offset: u64) -> Result<()> {
        let Shape::Array { element, .. } = *self.unit.types.shape(array) else { return Ok(()) };
        let (size, stride) = (element.llt.store_bytes() as usize, self.unit.types.layout(element)?.bytes);
        if size as u64 == stride {
            return self.put(offset, bytes);
        }
        (0..)
            .zip(bytes.chunks(size))
            .try_for_each(|(index, element)| self.put(offset + index * stride, element))
    }

    fn write_single(&mut self, id: ValueId, constant: Constant, offset: u64) -> Result<()> {
        let (constants, llt) = (&self.unit.constants, constant.ty.llt);
        let (lane, lane_bytes) = (llt.scalar(), llt.scalar().store_bytes() as usize);
        self.budget.spend(lane_bytes as u64 * u64::from(llt.lanes()))?;
        let mut bytes = SmallVec::<[u8; 64]>::new();
        match constant.kind {
            ConstantKind::Bytes(_) => bytes.extend_from_slice(constants.bytes_of(id)),
            ConstantKind::Bits(bits) => {
                (0..llt.lanes()).for_each(|_| bytes.extend(sign_extended(bits, lane_bytes)))
            }
            ConstantKind::Members(lanes) => {
                ensure!(
                    lanes.len() == llt.lanes() as usize,
                    "a vector constant has the wrong number of lanes"
                );
                for &member in constants.operands_of(id) {
                    self.unit.types.expect(constants.get(member)?.ty, Type::of(lane))?;
                    self.append_scalar(member, lane, offset + bytes.len() as u64, &mut bytes)?;
                }
            }
            _ => self.append_scalar(id, llt, offset, &mut bytes)?,
        }
        if lane.bits() % 8 != 0 {
            bytes = pack(&bytes, llt);
        }
        self.put(offset, &bytes)
    }

    /// Appends a scalar's bytes, and notes the relocation that it needs at `offset`.
    fn append_scalar(
        &mut self,
        id: ValueId,
        llt: Llt,
        offset: u64,
        bytes: &mut SmallVec<[u8; 64]>,
    ) -> Result<()> {
        let size = llt.store_bytes() as usize;
        let number = match self.unit.constants.get(id)?.kind {
            ConstantKind::Bytes(_) => {
                bytes.extend_from_slice(self.unit.constants.bytes_of(id));
                return Ok(());
            }
            ConstantKind::Undef => 0,
            ConstantKind::Bits(bits) => bits,
            _ => match self.evaluator.evaluate(id)? {
                Address { plus: None, minus: None, number, .. } => number,
                Address { plus: Some(target), minus, number: addend, space }
                    if matches!(llt.bits(), 8 | 16 | 32 | 64) =>
                {
                    self.budget.spend(size_of::<DataReloc>() as u64)?;
                    self.data.relocs.push(DataReloc {
                        offset,
                        bytes: size as u8,
                        target,
                        addend,
                        minus,
                        space,
                    });
                    0
                }
                _ => return Err(unsupported!("a negated address, or one in a field of {} bits", llt.bits())),
            },
        };
        bytes.extend(sign_extended(number, size));
        Ok(())
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.iter().all(|&byte| byte == 0) {
            return self.budget.spend(bytes.len() as u64);
        }
        let end = |chunk: &Chunk| chunk.offset + chunk.bytes.len() as u64;
        match self.data.chunks.last_mut().filter(|last| offset - end(last) <= MAX_GAP_BYTES) {
            Some(last) => {
                self.budget.spend(offset - end(last) + bytes.len() as u64)?;
                last.bytes.resize((offset - last.offset) as usize, 0);
                last.bytes.extend_from_slice(bytes);
            }
            None => {
                self.budget.spend(MAX_GAP_BYTES + bytes.len() as u64)?;
                self.data.chunks.push(Chunk { offset, bytes: bytes.to_vec() });
            }
        }
        Ok(())
    }
}

fn sign_extended(bits: i64, size: usize) -> impl Iterator<Item = u8> {
    (0..size).map(move |at| (bits >> (8 * at).min(63)) as u8)
}

/// Lanes that are padded to whole bytes, without the padding.
fn pack(padded: &[u8], llt: Llt) -> SmallVec<[u8; 64]> {
    let (width, lane_bytes) = (llt.lane_bits() as usize, llt.scalar().store_bytes() as usize);
    let mut packed = smallvec::smallvec![0; llt.store_bytes() as usize];
    for (lane, bytes) in padded.chunks(lane_bytes).enumerate() {
        for bit in 0..width {
            let at = lane * width + bit;
            packed[at / 8] |= (bytes[bit / 8] >> (bit % 8) & 1) << (at % 8);
        }
    }
    packed
}
