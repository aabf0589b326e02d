//! What an embox starts from.

use smallvec::SmallVec;
use tinsel_mir::{Error, Result};

use crate::contents::{ASSUMED_SIZE, Contents, Dimension, DynamicType, dense};
use crate::index::Arithmetic;
use crate::{Address, Attribute, Descriptor, DescriptorType, Index, Layout, Type};

/// A scalar, or an array that lies in memory without gaps, first dimension fastest.
#[derive(Clone, Debug)]
#[must_use]
pub struct Array {
    base: Address,
    element: Type,
    extents: SmallVec<[Index; 4]>,
    is_assumed_size: bool,
    allocator: u8,
    type_source: Option<Descriptor>,
}

impl Array {
    /// A scalar at `base`, until [`shape`](Self::shape) makes it an array.
    pub fn new(base: impl Into<Address>, element: Type) -> Array {
        let (base, extents) = (base.into(), SmallVec::new());
        Array { base, element, extents, is_assumed_size: false, allocator: 0, type_source: None }
    }

    /// What a disassociated pointer or an unallocated allocatable of this rank describes.
    pub fn null(element: Type, rank: u8) -> Array {
        let element = match element {
            Type::Character { kind, length: None } => Type::character(kind, 0),
            other => other,
        };
        Array::new(Address::Null, element).shape(std::iter::repeat_n(0, rank.into()))
    }

    /// Sets the extent of each dimension. A negative one counts as zero.
    pub fn shape(self, extents: impl IntoIterator<Item: Into<Index>>) -> Array {
        Array { extents: extents.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a last dimension of unknown extent, the `*` of `a(n, *)`.
    pub fn assumed_size(self) -> Array {
        Array { is_assumed_size: true, ..self }
    }

    /// Says which of flang's allocators owns the data: 0 is the default, 1 pinned, 2 device, 3 managed and 4
    /// unified memory.
    pub fn allocator_index(self, allocator: u8) -> Array {
        Array { allocator, ..self }
    }

    /// Takes the size, type code and type descriptor of polymorphic elements from `source`. Without one, they
    /// are of their declared type.
    pub fn dynamic_type_of(self, source: Descriptor) -> Array {
        Array { type_source: Some(source), ..self }
    }

    pub(crate) fn contents(&self, math: &mut Arithmetic, layout: &Layout) -> Result<Contents> {
        let allocator = i64::from(self.allocator);
        if allocator > layout.allocator.map_or(0, |field| field.mask()) {
            return Err(layout.lacks(format_args!("allocator index {allocator}")));
        }
        let dynamic = self.dynamic_type(math, layout)?;
        let mut extents = self.extents.clone();
        extents.extend(self.is_assumed_size.then_some(0.into()));
        DescriptorType::new(self.element, extents.len()).check(layout)?;
        let mut dimensions = dense(math, &extents, dynamic.bytes)?;
        if let (true, Some(Dimension { extent, .. })) = (self.is_assumed_size, dimensions.last_mut()) {
            *extent = ASSUMED_SIZE;
        }
        Ok(Contents {
            base: self.base,
            offset: 0.into(),
            declared: self.element,
            dynamic,
            attribute: Attribute::Other,
            allocator: allocator.into(),
            dimensions,
        })
    }

    fn dynamic_type(&self, math: &mut Arithmetic, layout: &Layout) -> Result<DynamicType> {
        let element = self.element;
        match self.type_source {
            Some(source) if element.is_dynamic() => {
                source.check_layout(layout)?;
                source.dynamic_type(math.builder()?)
            }
            Some(_) => {
                Err(Error::invalid(format_args!("{element} is not polymorphic, so it has no dynamic type")))
            }
            None if matches!(element, Type::Unlimited | Type::Assumed) && self.base != Address::Null => Err(
                Error::invalid(format_args!("data of {element} needs a descriptor to take its type from")),
            ),
            None => DynamicType::declared(math, layout, element),
        }
    }
}
