//! Memory as separate objects, so that a stray or misaligned access is an error.

use std::collections::BTreeMap;

use super::{Certainty, Datum};
use crate::{Align, Error, Llt, Result};

/// The most bytes in one object.
const LARGEST_OBJECT: u64 = 1 << 28;
/// The unused bytes before each object.
const GAP: u64 = 4096;

/// A byte, and whether it follows from the program.
pub type Byte = (u8, bool);

/// All the objects that a program can address. Every address space is the same memory.
#[derive(Debug, Default)]
pub struct Memory {
    objects: BTreeMap<u64, Vec<Byte>>,
    end: u64,
}

impl Memory {
    /// Adds an object with unspecified contents. Its address has `align` and no greater alignment.
    pub fn allocate(&mut self, bytes: u64, align: Align) -> Result<u64> {
        if bytes.max(align.bytes()) > LARGEST_OBJECT {
            return Err(Error::unsupported(format_args!("an object of more than {LARGEST_OBJECT} bytes")));
        }
        let address = align.round_up(self.end + GAP) | align.bytes();
        self.objects.insert(address, vec![(0xa7, false); bytes as usize]);
        self.end = address + bytes + 1;
        Ok(address)
    }

    /// An address above all objects so far, and below all later ones.
    pub(super) fn mark(&self) -> u64 {
        self.end
    }

    pub(super) fn free(&mut self, address: u64) {
        self.objects.remove(&address);
    }

    /// The `length` bytes at `address`, which lie in one object.
    pub fn bytes(&mut self, address: u64, length: u64, align: Align) -> Result<&mut [Byte]> {
        if length == 0 {
            return Ok(&mut []);
        }
        if !address.is_multiple_of(align.bytes()) {
            return Err(Error::invalid(format_args!(
                "address {address:#x} is not aligned to {}",
                align.bytes()
            )));
        }
        let object = self.objects.range_mut(..=address).next_back();
        let bytes = object.and_then(|(start, bytes)| {
            bytes.get_mut((address - start) as usize..)?.get_mut(..length as usize)
        });
        bytes.ok_or_else(|| {
            Error::invalid(format_args!("{length} bytes at {address:#x} are outside every object"))
        })
    }

    /// Stores known bytes.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let place = self.bytes(address, bytes.len() as u64, Align::ONE)?;
        place.iter_mut().zip(bytes).for_each(|(to, &byte)| *to = (byte, true));
        Ok(())
    }

    /// Copies between ranges that may overlap.
    pub fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        let bytes = self.bytes(from, length, Align::ONE)?.to_vec();
        self.bytes(to, length, Align::ONE)?.copy_from_slice(&bytes);
        Ok(())
    }

    /// Loads a value.
    pub fn load(&mut self, ty: Llt, address: u64, align: Align) -> Result<Datum> {
        let bytes = self.bytes(address, ty.store_bytes().into(), align)?.iter().map(|&(byte, is_exact)| {
            let mut byte = Datum::new(Llt::I8, byte);
            byte.lanes[0].certainty = if is_exact { Certainty::Exact } else { Certainty::Unknown };
            byte
        });
        Ok(Datum::from_parts(ty, &bytes.collect::<Vec<_>>()))
    }

    /// Stores a value, with zeros up to a whole byte.
    pub fn store(&mut self, value: &Datum, address: u64, align: Align) -> Result<()> {
        let width = value.ty.lane_bits() as usize;
        let mut bytes = Datum::from_parts(Llt::int(value.ty.bits()), std::slice::from_ref(value)).lanes[0]
            .bits
            .to_bytes_le();
        bytes.resize(value.ty.store_bytes() as usize, 0);
        let place = self.bytes(address, bytes.len() as u64, align)?;
        for (at, (to, byte)) in place.iter_mut().zip(bytes).enumerate() {
            let mut owners = (at * 8 / width..=(at * 8 + 7) / width).map(|index| value.lane(index));
            *to = (byte, owners.all(|lane| lane.certainty == Certainty::Exact));
        }
        Ok(())
    }
}
