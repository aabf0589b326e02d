//! Where each compiler keeps a descriptor's members, and the codes that it puts in them.

use std::fmt::Display;

use tinsel_mir::{Align, Error, Result};

use crate::{Attribute, DescriptorType, Type};

/// The most dimensions that an array can have.
pub const MAX_RANK: usize = 15;

/// A descriptor is a run of 64-bit words: the header, the dimensions, and the addendum if it has one.
pub(crate) const WORD_BYTES: i64 = 8;
pub(crate) const ALIGN: Align = Align::covering(WORD_BYTES as u64);

/// The header's words.
pub(crate) mod header {
    pub(crate) const BASE: i64 = 0;
    pub(crate) const ELEMENT_BYTES: i64 = 1;
    /// The small members, each a [`Field`](super::Field).
    pub(crate) const CODES: i64 = 2;
    pub(crate) const WORDS: i64 = 3;
}

/// A dimension's words.
pub(crate) mod dimension {
    pub(crate) const LOWER_BOUND: i64 = 0;
    pub(crate) const EXTENT: i64 = 1;
    pub(crate) const STRIDE: i64 = 2;
    pub(crate) const WORDS: i64 = 3;
}

/// The address of the type descriptor, and one unused length parameter.
pub(crate) const ADDENDUM_WORDS: i64 = 2;

/// Some bits of the header's [word of codes](header::CODES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) shift: i64,
    pub(crate) bits: i64,
}

impl Field {
    /// The field that starts at `byte` of the descriptor and `bit` of that byte.
    const fn at(byte: i64, bit: i64, bits: i64) -> Field {
        Field { shift: (byte - header::CODES * WORD_BYTES) * 8 + bit, bits }
    }

    pub(crate) const fn mask(self) -> i64 {
        (1 << self.bits) - 1
    }
}

pub(crate) const VERSION: Field = Field::at(16, 0, 32);
pub(crate) const RANK: Field = Field::at(20, 0, 8);

/// The kinds of an intrinsic type, each with its code.
type Kinds = &'static [(u8, i64)];

/// One compiler's `CFI_cdesc_t`, on 64-bit targets.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    name: &'static str,
    pub(crate) version: i64,
    pub(crate) type_code: Field,
    pub(crate) attribute: Field,
    pub(crate) addendum_flag: Option<Field>,
    pub(crate) allocator: Option<Field>,
    /// The code of each [`Attribute`], in its order.
    attributes: [i64; 3],
    /// The lower bound of an empty dimension, where `bind(C)` makes the others 0.
    pub(crate) empty_c_lower_bound: i64,
    integers: Kinds,
    unsigneds: Kinds,
    logicals: Kinds,
    reals: Kinds,
    complexes: Kinds,
    characters: Kinds,
    derived: i64,
    c_pointer: i64,
    c_function_pointer: i64,
}

/// gfortran's codes: the category in the low byte, and the kind in the high one.
macro_rules! category {
    ($category:literal: $($kind:literal),+) => { &[$(($kind, $category + ($kind << 8))),+] };
}

/// `CFI_type_other`, in both compilers.
const OTHER_TYPE: i64 = -1;

impl Layout {
    /// flang's descriptor, which it uses for every procedure.
    pub const FLANG: Layout = Layout {
        name: "flang",
        version: 20240719,
        type_code: Field::at(21, 0, 8),
        attribute: Field::at(22, 0, 8),
        addendum_flag: Some(Field::at(23, 0, 1)),
        allocator: Some(Field::at(23, 1, 3)),
        attributes: [0, 1, 2],
        empty_c_lower_bound: 1,
        integers: &[(1, 7), (2, 8), (4, 9), (8, 10), (16, 11)],
        unsigneds: &[(1, 45), (2, 46), (4, 47), (8, 48), (16, 49)],
        logicals: &[(1, 39), (2, 13), (4, 14), (8, 15)],
        reals: &[(2, 25), (3, 26), (4, 27), (8, 28), (10, 29), (16, 31)],
        complexes: &[(2, 32), (3, 33), (4, 34), (8, 35), (10, 36), (16, 38)],
        characters: &[(1, 40), (2, 43), (4, 44)],
        derived: 42,
        c_pointer: 41,
        c_function_pointer: 42,
    };

    /// The descriptor that gfortran uses for `bind(C)` procedures.
    pub const GFORTRAN: Layout = Layout {
        name: "gfortran",
        version: 1,
        type_code: Field::at(22, 0, 16),
        attribute: Field::at(21, 0, 8),
        addendum_flag: None,
        allocator: None,
        attributes: [2, 0, 1],
        empty_c_lower_bound: 0,
        integers: category!(1: 1, 2, 4, 8, 16),
        unsigneds: &[],
        logicals: category!(2: 1, 2, 4, 8, 16),
        reals: category!(3: 4, 8, 10, 16),
        complexes: category!(4: 4, 8, 10, 16),
        characters: category!(5: 1, 4),
        derived: 6,
        c_pointer: 7,
        c_function_pointer: 8,
    };

    /// The compiler's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The `CFI_type_t` of `ty`. For `class(*)` and `type(*)`, it is `CFI_type_other`.
    pub fn type_code(&self, ty: Type) -> Result<i64> {
        let of_kind = |kinds: Kinds, kind| kinds.iter().find(|row| row.0 == kind).map(|row| row.1);
        let code = match ty {
            Type::Integer(kind) => of_kind(self.integers, kind),
            Type::Unsigned(kind) => of_kind(self.unsigneds, kind),
            Type::Logical(kind) => of_kind(self.logicals, kind),
            Type::Real(kind) => of_kind(self.reals, kind),
            Type::Complex(kind) => of_kind(self.complexes, kind),
            Type::Character { kind, .. } => of_kind(self.characters, kind),
            Type::CPointer => Some(self.c_pointer),
            Type::CFunctionPointer => Some(self.c_function_pointer),
            Type::Class(_) | Type::Unlimited if self.addendum_flag.is_none() => {
                return Err(self.lacks("polymorphic types"));
            }
            Type::Derived(_) | Type::Class(_) => Some(self.derived),
            Type::Unlimited | Type::Assumed => Some(OTHER_TYPE),
        };
        code.ok_or_else(|| self.lacks(ty))
    }

    /// The `CFI_attribute_t` of `attribute`.
    pub fn attribute_code(&self, attribute: Attribute) -> i64 {
        self.attributes[attribute as usize]
    }

    /// The room that a descriptor of type `ty` takes, at an alignment of 8.
    pub fn bytes(&self, ty: DescriptorType) -> u64 {
        let addendum = if self.has_addendum(ty.element) { ADDENDUM_WORDS } else { 0 };
        ((header::WORDS + dimension::WORDS * ty.rank.limit() as i64 + addendum) * WORD_BYTES) as u64
    }

    pub(crate) fn has_addendum(&self, element: Type) -> bool {
        self.addendum_flag.is_some() && element.may_be_derived()
    }

    pub(crate) fn lacks(&self, feature: impl Display) -> Error {
        Error::unsupported(format_args!("{feature} in {}'s descriptor", self.name))
    }
}
