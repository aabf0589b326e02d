//! A descriptor's members, apart from any layout, and their encoding as words.

use smallvec::SmallVec;
use tinsel_mir::{Error, Result};

use crate::index::Arithmetic;
use crate::layout::{self, Field};
use crate::{Address, Attribute, DescriptorType, Index, Layout, Type};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dimension {
    pub(crate) lower_bound: Index,
    pub(crate) extent: Index,
    /// In bytes.
    pub(crate) stride: Index,
}

pub(crate) type Dimensions = SmallVec<[Dimension; 4]>;

/// The extent of the last dimension of an assumed-size array.
pub(crate) const ASSUMED_SIZE: Index = Index::Constant(-1);

/// The dimensions of an array without gaps, whose first has `stride`.
pub(crate) fn dense(math: &mut Arithmetic, extents: &[Index], mut stride: Index) -> Result<Dimensions> {
    let dimension = |&extent| {
        let extent = math.max(extent, 0)?;
        let dimension = Dimension { lower_bound: 1.into(), extent, stride };
        stride = math.mul_sizes(stride, extent)?;
        Ok(dimension)
    };
    extents.iter().map(dimension).collect()
}

/// What each element is at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DynamicType {
    pub(crate) bytes: Index,
    pub(crate) code: Index,
    pub(crate) info: Address,
}

impl DynamicType {
    /// That of an element which is just as declared.
    pub(crate) fn declared(math: &mut Arithmetic, layout: &Layout, ty: Type) -> Result<DynamicType> {
        let code = layout.type_code(ty)?.into();
        let (bytes, info) = match ty {
            Type::Character { kind, length } => {
                let length =
                    length.ok_or_else(|| Error::invalid(format_args!("{ty} needs a length here")))?;
                let length = math.max(length, 0)?;
                (math.mul_sizes(length, i64::from(kind))?, None)
            }
            Type::Derived(derived) | Type::Class(derived) => (i64::from(derived.bytes).into(), derived.info),
            _ => (ty.fixed_bytes().unwrap_or(0).into(), None),
        };
        Ok(DynamicType { bytes, code, info: info.map_or(Address::Null, Address::Symbol) })
    }
}

/// All that a descriptor says.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub(crate) base: Address,
    /// The first element's distance from `base`.
    pub(crate) offset: Index,
    pub(crate) declared: Type,
    pub(crate) dynamic: DynamicType,
    pub(crate) attribute: Attribute,
    pub(crate) allocator: Index,
    pub(crate) dimensions: Dimensions,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Word {
    Number(Index),
    /// An address, and the bytes to add to it.
    Pointer(Address, Index),
}

impl Contents {
    pub(crate) fn ty(&self) -> DescriptorType {
        DescriptorType::new(self.declared.without_length(), self.dimensions.len()).with(self.attribute)
    }

    /// The descriptor as it lies in memory.
    pub(crate) fn words(&self, math: &mut Arithmetic, layout: &Layout) -> Result<SmallVec<[Word; 17]>> {
        self.ty().check(layout)?;
        let mut words = SmallVec::new();
        words.push(Word::Pointer(self.base, self.offset));
        words.extend([self.dynamic.bytes, self.codes(math, layout)?].map(Word::Number));
        for &Dimension { lower_bound, extent, stride } in &self.dimensions {
            words.extend([lower_bound, extent, stride].map(Word::Number));
        }
        if layout.has_addendum(self.declared) {
            words.extend([Word::Pointer(self.dynamic.info, 0.into()), Word::Number(0.into())]);
        }
        Ok(words)
    }

    fn codes(&self, math: &mut Arithmetic, layout: &Layout) -> Result<Index> {
        // The members that are always constant come first, so that they fold into one number.
        let members: [(Option<Field>, Index); _] = [
            (Some(layout::VERSION), layout.version.into()),
            (Some(layout::RANK), (self.dimensions.len() as i64).into()),
            (Some(layout.attribute), layout.attribute_code(self.attribute).into()),
            (layout.addendum_flag, i64::from(layout.has_addendum(self.declared)).into()),
            (Some(layout.type_code), math.and(self.dynamic.code, layout.type_code.mask())?),
            (layout.allocator, self.allocator),
        ];
        let mut codes = Index::Constant(0);
        for (field, number) in members {
            if let Some(field) = field {
                let placed = math.shl(number, field.shift)?;
                codes = math.or(codes, placed)?;
            }
        }
        Ok(codes)
    }
}
