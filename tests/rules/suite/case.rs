//! A function under test, and the data that it runs on.

use fastrand::Rng;
use tinsel::{Scratch, Source};
use tinsel_mir::{Function, Llt, Module, Result};

/// The size of the buffer that is a case's only argument. Its inputs and its results are there.
pub(crate) const BUFFER_BYTES: usize = 2048;

#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct Buffer(pub [u8; BUFFER_BYTES]);

/// What an operand must be like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Any,
    /// All ones or all zeros in each lane.
    Mask,
    /// Small enough to add to an address.
    Offset,
    Address,
}

/// Where a case keeps its values in the buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub inputs: Vec<(usize, Llt, Role)>,
    pub outputs: Vec<(usize, Llt)>,
    /// The constants in the function, which inputs should come near.
    pub numbers: Vec<i64>,
    end: usize,
}

impl Plan {
    /// Room for `bytes`, aligned to their size.
    pub(crate) fn reserve(&mut self, bytes: u32) -> Option<usize> {
        let size = (bytes as usize).max(8).next_power_of_two();
        let offset = self.end.next_multiple_of(size.min(64));
        self.end = offset + size;
        (self.end <= BUFFER_BYTES).then_some(offset)
    }

    pub(crate) fn fill(&self, rng: &mut Rng) -> Buffer {
        let mut buffer = Buffer([0; BUFFER_BYTES]);
        rng.fill(&mut buffer.0[..(self.end + 64).min(BUFFER_BYTES)]);
        let mut used = Vec::new();
        for &(offset, ty, role) in
            self.inputs.iter().filter(|input| !input.1.is_vector() || input.1.lane_bits() >= 8)
        {
            let bytes = ty.scalar().store_bytes() as usize;
            for lane in buffer.0[offset..].chunks_mut(bytes).take(ty.lanes() as usize) {
                let earlier: Vec<_> =
                    used.iter().filter(|(other, _)| *other == ty.scalar()).map(|entry| entry.1).collect();
                let bits = match role {
                    Role::Mask => 0u128.wrapping_sub(rng.bool().into()),
                    Role::Offset | Role::Address => rng.u128(..2) * 8,
                    Role::Any if !earlier.is_empty() && rng.u8(..5) == 0 => {
                        earlier[rng.usize(..earlier.len())]
                    }
                    Role::Any => lane_value(ty.scalar(), &self.numbers, rng),
                };
                let bits = if ty == Llt::I1 { bits & 1 } else { bits };
                lane.copy_from_slice(&bits.to_le_bytes()[..bytes]);
                used.push((ty.scalar(), bits));
            }
        }
        buffer
    }

    /// Whether the byte at `at` is in a result lane that is a NaN in both buffers.
    pub(crate) fn is_nan_in_both(&self, at: usize, buffers: [&Buffer; 2]) -> bool {
        let holds = |&&(offset, ty): &&(usize, Llt)| {
            ty.is_float() && (offset..offset + ty.store_bytes() as usize).contains(&at)
        };
        let Some(&(offset, ty)) = self.outputs.iter().find(holds) else { return false };
        let (bytes, (exponent, fraction)) = (ty.scalar().store_bytes() as usize, float_fields(ty.scalar()));
        buffers.iter().all(|buffer| {
            let lane = &buffer.0[at - (at - offset) % bytes..][..bytes];
            let bits = lane.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
            bits & ((1 << (exponent + fraction)) - 1) > ((1 << exponent) - 1) << fraction
        })
    }
}

/// The widths of a float's exponent and of what follows it.
fn float_fields(ty: Llt) -> (u32, u32) {
    let exponent = match ty {
        Llt::F16 => 5,
        Llt::BF16 | Llt::F32 => 8,
        Llt::F64 => 11,
        _ => 15,
    };
    (exponent, ty.bits() - 1 - exponent)
}

/// The bits of a scalar that is often at an edge of its type, or next to one of `numbers`.
pub(crate) fn lane_value(ty: Llt, numbers: &[i64], rng: &mut Rng) -> u128 {
    if !ty.is_float() {
        return integer(ty.bits().min(64), numbers, rng) as u128;
    }
    let (exponent_bits, fraction_bits) = float_fields(ty);
    let (top, ones) = ((1u128 << exponent_bits) - 1, (1u128 << fraction_bits) - 1);
    let exponent = match rng.u8(..10) {
        0 => 0,
        1 => top,
        2 => [1, top - 1][rng.usize(..2)],
        3 => (top / 2 + [15, 23, 30, 31, 32, 52, 62, 63][rng.usize(..8)]).min(top - 1),
        _ => top / 2 - 2 + rng.u128(..8),
    };
    let mut fraction =
        [0, 0, 1, ones, rng.u128(..=ones), rng.u128(..8) << (fraction_bits - 3)][rng.usize(..6)];
    // The 80-bit format stores its leading one. NaNs are quiet.
    let leading = if ty == Llt::F80 { 1 << 63 } else { 0 };
    fraction &= !leading;
    if exponent == top && fraction != 0 {
        fraction |= 1 << (fraction_bits - 1 - u32::from(ty == Llt::F80));
    }
    (u128::from(rng.bool()) << exponent_bits | exponent) << fraction_bits
        | fraction
        | if exponent == 0 { 0 } else { leading }
}

/// A number of `bits`, sign-extended.
pub(crate) fn integer(bits: u32, numbers: &[i64], rng: &mut Rng) -> i64 {
    let power = 1i64 << rng.u32(..bits);
    let number = match rng.u8(..10) {
        0 | 1 if !numbers.is_empty() => {
            numbers[rng.usize(..numbers.len())].wrapping_add([0, 0, 1, -1][rng.usize(..4)])
        }
        0..=2 => rng.i64(-2..10),
        3 | 4 => rng.i64(0..=bits.into()),
        5 => power.wrapping_mul([1, 1, 3, 5, -1][rng.usize(..5)]),
        6 => (1i64 << (rng.u32(..bits) | 7).min(bits - 1))
            .wrapping_mul(rng.i64(1..=2))
            .wrapping_sub(rng.i64(0..=1)),
        _ => rng.i64(..) >> [0, 0, 32][rng.usize(..3)],
    };
    number << (64 - bits) >> (64 - bits)
}

/// What says whether a case's results are right.
pub(crate) enum Reference {
    Interpreter,
    /// llc, given a declaration and the body of the function.
    Llc {
        declaration: String,
        body: String,
    },
    /// Its results are addresses or approximations, or it has none.
    None,
}

/// A module whose one function is `test(buffer)`.
pub(crate) struct Case {
    pub module: Module,
    pub function: Function,
    pub plan: Plan,
    pub reference: Reference,
    /// The features that its operations and rules need.
    pub features: u64,
}

impl Source for Case {
    fn module(&self) -> Result<&Module> {
        Ok(&self.module)
    }

    fn function_count(&self) -> usize {
        1
    }

    fn size_hint(&self, _: usize) -> usize {
        self.function.order.items.len()
    }

    fn read_function(&self, _: usize, _: &mut Scratch, function: &mut Function) -> Result<()> {
        function.copy_from(&self.function);
        Ok(())
    }
}
