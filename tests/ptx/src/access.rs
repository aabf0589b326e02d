//! Loads, stores and atomic operations.

use crate::block::Grid;
use crate::instruction::{Instruction, Modifier, Opcode, Operand};
use crate::memory::{Space, Use};
use crate::thread::Thread;
use crate::{Result, fault, float, integer};

/// The little-endian number in up to 16 bytes.
pub(crate) fn number(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}

impl Thread<'_> {
    /// The space and the address there that an operand names.
    fn locate(&self, grid: &Grid, inst: &Instruction, operand: &Operand) -> Result<(Space, u64)> {
        let address = self.read(grid, operand)? as u64;
        let base = if let Operand::Offset(base, _) = operand { base } else { operand };
        Ok(match (inst.space(), base) {
            // The parameters of calls lie in local memory.
            (Some(Space::Param) | None, Operand::Frame(_)) => (Space::Local, address),
            (Some(space), _) | (None, &Operand::Variable(space, _)) => (space, address),
            (None, _) => Space::of_generic(address),
        })
    }

    /// The bytes of one access, which must be aligned to its size.
    pub(crate) fn memory<'a>(
        &'a mut self,
        grid: &'a mut Grid,
        (space, address): (Space, u64),
        bytes: usize,
        kind: Option<Use>,
    ) -> Result<&'a mut [u8]> {
        if !address.is_multiple_of(bytes as u64) {
            return Err(fault!("misaligned access of {bytes} bytes at {address:#x}"));
        }
        let arena = match (space, kind) {
            (Space::Global, None) => &mut grid.gpu.global,
            (Space::Global, Some(kind)) => {
                grid.gpu.global.note(address, bytes, kind)?;
                &mut grid.gpu.global
            }
            (_, Some(Use::AssumedConstant)) => return Err(fault!("a non-coherent load of {space:?} memory")),
            (Space::Shared, _) => &mut grid.shared,
            (Space::Local, _) => &mut self.local,
            (_, Some(Use::Written)) => return Err(fault!("a write to {space:?} memory")),
            (Space::Const, None) => &mut grid.gpu.constant,
            (Space::Param, None) => &mut grid.params,
        };
        arena.bytes(address, bytes).map_err(|fault| fault!("{fault} in {space:?} memory"))
    }

    pub(crate) fn load(&mut self, grid: &mut Grid, inst: &Instruction) -> Result<()> {
        let (ty, lanes) = (inst.types[0], inst.operand(0)?.items());
        let place = self.locate(grid, inst, inst.operand(1)?)?;
        let kind = (inst.has(Modifier::Nc) || inst.opcode == Opcode::Ldu).then_some(Use::AssumedConstant);
        let mut loaded = [0; 32];
        let bytes = self.memory(grid, place, ty.bytes() * lanes.len(), kind)?;
        loaded[..bytes.len()].copy_from_slice(bytes);
        let mut values = lanes.iter().zip(loaded.chunks(ty.bytes()));
        values.try_for_each(|(lane, bytes)| self.write(lane, ty.extend(number(bytes)) as u128))
    }

    pub(crate) fn store(&mut self, grid: &mut Grid, inst: &Instruction) -> Result<()> {
        let (width, lanes) = (inst.types[0].bytes(), inst.operand(1)?.items());
        let mut stored = [0; 32];
        for (lane, bytes) in lanes.iter().zip(stored.chunks_mut(width)) {
            bytes.copy_from_slice(&self.read(grid, lane)?.to_le_bytes()[..width]);
        }
        let (place, bytes) = (self.locate(grid, inst, inst.operand(0)?)?, width * lanes.len());
        self.memory(grid, place, bytes, Some(Use::Written))?.copy_from_slice(&stored[..bytes]);
        Ok(())
    }

    pub(crate) fn atomic(&mut self, grid: &mut Grid, inst: &Instruction) -> Result<()> {
        let (ty, address_at) = (inst.types[0], usize::from(inst.opcode == Opcode::Atom));
        let place = self.locate(grid, inst, inst.operand(address_at)?)?;
        if place.0 == Space::Local {
            return Err(fault!("an atomic operation on local memory"));
        }
        let operand = self.read(grid, inst.operand(address_at + 1)?)?;
        let last = self.read(grid, inst.operand(inst.operands.len() - 1)?)?;
        let bytes = self.memory(grid, place, ty.bytes(), Some(Use::Written))?;
        let old = number(bytes);
        let new = match () {
            () if inst.has(Modifier::Cas) && ty.extend(old) != ty.extend(operand) => old,
            () if inst.has(Modifier::Cas) || inst.has(Modifier::Exch) => last,
            () if ty.is_float() => float::atomic_sum(ty, old, operand, place.0 == Space::Global),
            () => integer::combine(inst, ty.extend(old), ty.extend(operand))? as u128,
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..ty.bytes()]);
        if address_at == 1 { self.write(inst.operand(0)?, old) } else { Ok(()) }
    }
}
