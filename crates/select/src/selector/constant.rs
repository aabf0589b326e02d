//! Constants: selected when something first wants one in a register, and left for the allocator to place.

use std::hash::BuildHasher;

use cranelift_entity::EntityRef;
use rustc_hash::FxBuildHasher;
use tinsel_mir::machine::{Anchor, Constant, InstFlags, Source};
use tinsel_mir::{Align, Llt, Node, Op, Value};

use super::{Address, Reg, Selector};
use crate::{Subject, Target};

/// The size of the cache through which equal constants share a register.
pub(super) const RECENT_CONSTANTS: usize = 64;

impl<T: Target> Selector<'_, T> {
    /// A register with no particular contents, for values of the legal type `ty`.
    pub fn undefined(&mut self, ty: Llt) -> Reg {
        self.new_reg_from(self.cpu.banks.class_of(ty).unwrap_or_default(), Source::Undefined)
    }

    /// Where the function's read-only data holds `bytes`, padded with zeros to `align`.
    pub fn pool_address(&mut self, bytes: &[u8], align: Align) -> Address {
        let mut entry = bytes.to_vec();
        entry.resize(align.round_up(bytes.len() as u64) as usize, 0);
        let (pool, offsets) = (&mut self.machine.constant_pool, &mut self.buffers.pool_offsets);
        let known = offsets.get(&*entry).copied().filter(|&offset| align.at_offset(offset as u64) == align);
        let offset = known.unwrap_or_else(|| {
            let offset = align.round_up(pool.len() as u64) as usize;
            pool.resize(offset, 0);
            pool.extend(&entry);
            offsets.insert(entry.into(), offset as i32);
            offset as i32
        });
        self.machine.constant_pool_align = self.machine.constant_pool_align.max(align);
        Address::anchored(Anchor::ConstantPool, offset)
    }

    pub(super) fn constant_reg(&mut self, value: Value) -> Reg {
        let node = self.function[value];
        let bytes = |value| self.function.constant_bytes(value);
        let hash = match node.op {
            Op::Bytes => FxBuildHasher.hash_one(bytes(value)),
            _ => FxBuildHasher.hash_one((node.immediate(), node.payload())),
        };
        let line = hash as usize % RECENT_CONSTANTS;
        let is_same = |twin| {
            let other: Node = self.function[twin];
            other == node || node.op == Op::Bytes && other.ty == node.ty && bytes(twin) == bytes(value)
        };
        let register = match self.buffers.recent_constants[line] {
            Some(twin) if is_same(twin) => self.buffers.values[twin.index()].register,
            // Zero keeps one value for all uses, as `freeze` needs, and is a proper `i1`.
            _ if node.op == Op::Undef => {
                let zero = self.add_constant(|function| function.constant(node.ty, 0));
                return self.reg(zero);
            }
            _ => {
                let start = self.machine.insts.items.len();
                T::select(self, value);
                let register = std::mem::replace(&mut self.buffers.values[value.index()].register, Reg::NONE);
                if register == Reg::NONE {
                    return self.undefined(node.ty);
                }
                if !self.take_out_of_line(start, register) {
                    return register;
                }
                self.buffers.recent_constants[line] = Some(value);
                register
            }
        };
        self.buffers.values[value.index()].register = register;
        register
    }

    /// Runs `make`, which emits a computation that gives the same value anywhere in the function, and lets the
    /// allocator repeat it in place of spilling the value.
    pub fn rematerializable(&mut self, make: impl FnOnce(&mut Self) -> Reg) -> Reg {
        let start = self.machine.insts.items.len();
        let register = make(self);
        self.take_out_of_line(start, register);
        register
    }

    /// Turns a lone instruction without inputs, from `start` on, into the source of `register`. Anything longer
    /// stays where it is, and serves only the current use.
    fn take_out_of_line(&mut self, start: usize, register: Reg) -> bool {
        let inst = match self.machine.insts.items[start..] {
            [] => return true,
            [inst] if inst.operands.len() == 1 => inst,
            _ => return false,
        };
        let vreg = self.vreg(register);
        let class = T::TABLES.registers.class(self.machine.vregs[vreg].class);
        if class.registers.is_empty() && !T::TABLES.registers.registers.is_empty() {
            // The class lives in stack slots, where the allocator materializes nothing.
            return false;
        }
        self.machine.insts.items.truncate(start);
        let is_load = inst.flags.contains(InstFlags::ADDRESS)
            && T::TABLES.form(inst.opcode).memory_bytes == class.bytes;
        self.machine.vregs[vreg].source = Source::Constant(self.machine.constants.len() as u32);
        self.machine.constants.push(Constant { inst, is_load });
        true
    }
}
