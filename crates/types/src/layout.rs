use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use crate::{Align, Element, Llt};

/// How types lie in memory. It parses from, and prints as, LLVM's `target datalayout` string.
///
/// Only little-endian layouts are accepted. A clone shares its tables, so a module costs nothing to start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout(Arc<Tables>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Tables {
    text: String,
    integers: BTreeMap<u32, Align>,
    floats: BTreeMap<u32, Align>,
    vectors: BTreeMap<u32, Align>,
    pointers: BTreeMap<u32, PointerLayout>,
    aggregate_align: Align,
    stack_space: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PointerLayout {
    bits: u32,
    index_bits: u32,
    align: Align,
}

/// A part of a data layout string is malformed, or asks for something unsupported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the data layout's `{0}` is malformed or unsupported")]
pub struct LayoutError(String);

impl Default for DataLayout {
    /// What an empty layout string means.
    fn default() -> DataLayout {
        static EMPTY: LazyLock<DataLayout> = LazyLock::new(|| DataLayout(Arc::default()));
        EMPTY.clone()
    }
}

impl Default for Tables {
    fn default() -> Tables {
        let by_width =
            |rows: &[(u32, u64)]| rows.iter().map(|&(bits, bytes)| (bits, Align::covering(bytes))).collect();
        Tables {
            text: String::new(),
            integers: by_width(&[(8, 1), (16, 2), (32, 4), (64, 4)]),
            floats: BTreeMap::new(),
            vectors: BTreeMap::new(),
            pointers: [(0, PointerLayout { bits: 64, index_bits: 64, align: Align::covering(8) })].into(),
            aggregate_align: Align::ONE,
            stack_space: 0,
        }
    }
}

impl DataLayout {
    /// The alignment that the ABI requires of `ty`.
    pub fn align(&self, ty: Llt) -> Align {
        let listed = match ty.element() {
            _ if ty.is_vector() => self.0.vectors.get(&ty.bits()),
            Element::Int(bits) => {
                self.0.integers.range(bits..).next().or(self.0.integers.last_key_value()).map(|row| row.1)
            }
            Element::Float(format) => self.0.floats.get(&format.bits()),
            Element::Pointer { space, .. } => Some(&self.pointer_layout(space).align),
            Element::Void => None,
        };
        listed.copied().unwrap_or(Align::covering(ty.store_bytes().into()))
    }

    /// The distance between neighbours in an array of `ty`.
    pub fn alloc_bytes(&self, ty: Llt) -> u64 {
        self.align(ty).round_up(ty.store_bytes().into())
    }

    /// The least alignment of a structure that is not packed.
    pub fn aggregate_align(&self) -> Align {
        self.0.aggregate_align
    }

    /// The pointer type of an address space, or `None` above [`Llt::MAX_ADDRESS_SPACE`].
    pub fn pointer(&self, space: u32) -> Option<Llt> {
        Llt::new(Element::Pointer { space, bits: self.pointer_layout(space).bits }, 1)
    }

    /// The width of the offsets that address arithmetic uses in an address space.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer_layout(space).index_bits
    }

    /// The address space of stack objects.
    pub fn stack_space(&self) -> u32 {
        self.0.stack_space
    }

    fn pointer_layout(&self, space: u32) -> &PointerLayout {
        self.0.pointers.get(&space).unwrap_or_else(|| &self.0.pointers[&0])
    }
}

impl Tables {
    fn apply(&mut self, part: &str) -> Option<()> {
        let (letter, rest) = part.split_at_checked(1)?;
        // Mangling, native widths, and stack, code and global placement do not move any field.
        if matches!(letter, "e" | "m" | "n" | "S" | "F" | "P" | "G") {
            return Some(());
        }
        let number = |field: &str| if field.is_empty() { Some(0) } else { field.parse::<u32>().ok() };
        let fields = rest.split(':').map(number).collect::<Option<Vec<_>>>()?;
        let align = |bits: u32| Align::new(u64::from(bits / 8)).filter(|_| bits.is_multiple_of(8));
        match (letter, fields.as_slice()) {
            ("i", &[bits, abi, ..]) => _ = self.integers.insert(bits, align(abi)?),
            ("f", &[bits, abi, ..]) => _ = self.floats.insert(bits, align(abi)?),
            ("v", &[bits, abi, ..]) => _ = self.vectors.insert(bits, align(abi)?),
            ("a", &[_, abi, ..]) => self.aggregate_align = align(abi.max(8))?,
            ("A", &[space]) => self.stack_space = space,
            ("p", &[space, bits @ (16 | 32 | 64), abi, ..]) => {
                let index_bits = fields.get(4).copied().unwrap_or(bits);
                (1..=bits).contains(&index_bits).then_some(())?;
                self.pointers.insert(space, PointerLayout { bits, index_bits, align: align(abi)? });
            }
            _ => return None,
        }
        Some(())
    }
}

impl FromStr for DataLayout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<DataLayout, LayoutError> {
        let mut layout = Tables { text: text.to_owned(), ..Tables::default() };
        for part in text.split_terminator('-') {
            layout.apply(part).ok_or_else(|| LayoutError(part.to_owned()))?;
        }
        Ok(DataLayout(Arc::new(layout)))
    }
}

impl fmt::Display for DataLayout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_take_the_next_listed_width_or_else_the_last() {
        let layout: DataLayout = "e-m:e-p270:32:32-i64:64-i128:128-f80:128-n8:16:32:64-S128".parse().unwrap();
        assert_eq!([1, 24, 65, 256].map(|bits| layout.align(Llt::int(bits)).bytes()), [1, 4, 16, 16]);
        assert_eq!(layout.pointer(270), Some(Llt::pointer(270, 32)));
        assert_eq!(layout.alloc_bytes(Llt::F32.with_lanes(3)), 16);
    }

    #[test]
    fn big_endian_and_malformed_layouts_are_refused() {
        for text in ["E", "i64:24", "p:24:32", "ix", "e--i8:8", "é"] {
            assert!(text.parse::<DataLayout>().is_err(), "{text}");
        }
    }
}
