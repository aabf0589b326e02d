//! What a descriptor says, and the elements that it describes.

use tinsel_mir::builder::FunctionBuilder;
use tinsel_mir::{Error, IntCond, Llt, Result, Value};

use crate::descriptor::dimension_start;
use crate::index::Arithmetic;
use crate::layout::{self, dimension, header};
use crate::types::check_rank;
use crate::{Descriptor, Index, Rank, Type};

/// Numbers are `i64` values and answers are `i1`. Dimensions count from 0. What the declaration settles is a
/// constant, and the rest is read from the descriptor where the inquiry stands.
impl Descriptor {
    /// The address of the first element.
    pub fn base_address(self, f: &mut FunctionBuilder) -> Value {
        self.word(f, Llt::PTR, header::BASE)
    }

    /// Whether an allocatable is allocated, or a pointer associated.
    pub fn is_allocated(self, f: &mut FunctionBuilder) -> Value {
        let base = self.base_address(f);
        f.icmp(IntCond::Ne, base, 0)
    }

    /// The number of dimensions.
    pub fn rank(self, f: &mut FunctionBuilder) -> Value {
        match self.ty.rank {
            Rank::Fixed(rank) => f.int(Llt::I64, rank as i64),
            Rank::Assumed => self.field(f, layout::RANK),
        }
    }

    /// The size of an element.
    pub fn element_bytes(self, f: &mut FunctionBuilder) -> Value {
        match self.ty.element.fixed_bytes() {
            Some(bytes) => f.int(Llt::I64, bytes),
            None => self.word(f, Llt::I64, header::ELEMENT_BYTES),
        }
    }

    /// The number of characters in an element.
    pub fn length(self, f: &mut FunctionBuilder) -> Value {
        let Type::Character { kind, .. } = self.ty.element else {
            return or_fail(
                f,
                Llt::I64,
                Err(Error::invalid(format_args!("{} has no length", self.ty.element))),
            );
        };
        let bytes = self.element_bytes(f);
        if kind == 1 { bytes } else { f.lshr(bytes, i64::from(kind.trailing_zeros())) }
    }

    /// The elements' [`Layout::type_code`](crate::Layout::type_code).
    pub fn type_code(self, f: &mut FunctionBuilder) -> Value {
        let layout = self.fortran.layout();
        if let (false, Ok(code)) = (self.ty.element.is_dynamic(), layout.type_code(self.ty.element)) {
            return f.int(Llt::I64, code);
        }
        let (codes, field) = (self.word(f, Llt::I64, header::CODES), layout.type_code);
        let at_top = f.shl(codes, 64 - field.bits - field.shift);
        f.ashr(at_top, 64 - field.bits)
    }

    /// The address of flang's type descriptor for the elements, which is null for an intrinsic type.
    pub fn type_info(self, f: &mut FunctionBuilder) -> Value {
        let info = match self.fortran.layout() {
            layout if layout.addendum_flag.is_none() => Err(layout.lacks("a type descriptor")),
            _ => self.type_info_address(f).and_then(|address| address.to_value(f)),
        };
        or_fail(f, Llt::PTR, info)
    }

    /// The [`Layout::attribute_code`](crate::Layout::attribute_code) that the descriptor holds.
    pub fn attribute_code(self, f: &mut FunctionBuilder) -> Value {
        self.field(f, self.fortran.layout().attribute)
    }

    /// The [allocator](crate::Array::allocator_index) that owns the data.
    pub fn allocator_index(self, f: &mut FunctionBuilder) -> Value {
        match self.fortran.layout().allocator {
            Some(field) => self.field(f, field),
            None => f.zero(Llt::I64),
        }
    }

    /// The number of a dimension's first position.
    pub fn lower_bound(self, f: &mut FunctionBuilder, dimension: impl Into<Index>) -> Value {
        self.member(f, dimension.into(), dimension::LOWER_BOUND)
    }

    /// The number of a dimension's last position.
    pub fn upper_bound(self, f: &mut FunctionBuilder, dimension: impl Into<Index>) -> Value {
        let dimension = dimension.into();
        let (lower_bound, extent) = (self.lower_bound(f, dimension), self.extent(f, dimension));
        let end = f.add(lower_bound, extent);
        f.sub(end, 1)
    }

    /// The number of positions in a dimension, or -1 for the last of an assumed-size array.
    pub fn extent(self, f: &mut FunctionBuilder, dimension: impl Into<Index>) -> Value {
        self.member(f, dimension.into(), dimension::EXTENT)
    }

    /// The bytes from one position in a dimension to the next.
    pub fn stride(self, f: &mut FunctionBuilder, dimension: impl Into<Index>) -> Value {
        self.member(f, dimension.into(), dimension::STRIDE)
    }

    /// The product of the extents.
    pub fn size(self, f: &mut FunctionBuilder) -> Value {
        let one = f.int(Llt::I64, 1);
        let size = f.variable(one);
        self.for_each_dimension(f, |f, dimension| {
            let extent = self.extent(f, dimension);
            f.update(size, |f, size| f.mul(size, extent));
        });
        f.get(size)
    }

    /// Whether the elements follow each other without gaps, as those of an empty array do.
    pub fn is_contiguous(self, f: &mut FunctionBuilder) -> Value {
        let [bytes, is_dense] = [self.element_bytes(f), f.bool(true)].map(|initial| f.variable(initial));
        self.for_each_dimension(f, |f, dimension| {
            let (extent, stride, expected) =
                (self.extent(f, dimension), self.stride(f, dimension), f.get(bytes));
            let (follows, is_single) =
                (f.icmp(IntCond::Eq, stride, expected), f.icmp(IntCond::Eq, extent, 1));
            let has_no_gaps = f.or(follows, is_single);
            f.update(is_dense, |f, so_far| f.and(so_far, has_no_gaps));
            f.update(bytes, |f, bytes| f.mul(bytes, extent));
        });
        let (bytes, is_dense) = (f.get(bytes), f.get(is_dense));
        let is_empty = f.icmp(IntCond::Eq, bytes, 0);
        f.or(is_dense, is_empty)
    }

    /// The address of the element at `subscripts`, which count from the descriptor's lower bounds.
    pub fn element_address(self, f: &mut FunctionBuilder, subscripts: &[impl Into<Index> + Copy]) -> Value {
        let address = self.locate(f, subscripts, |f, dimension| self.lower_bound(f, dimension).into());
        or_fail(f, Llt::PTR, address)
    }

    /// The address of the element at `positions`, which count from 0 whatever the lower bounds are.
    pub fn position_address(self, f: &mut FunctionBuilder, positions: &[impl Into<Index> + Copy]) -> Value {
        let address = self.locate(f, positions, |_, _| 0.into());
        or_fail(f, Llt::PTR, address)
    }

    /// Loads array data from `address`, with the [tag](crate::Fortran::data_tag) that keeps it apart from
    /// descriptors.
    pub fn load_element(self, f: &mut FunctionBuilder, ty: Llt, address: Value) -> Value {
        let load = f.load(ty, address);
        f.with_tag(load, self.fortran.data_tag())
    }

    /// Stores array data to `address`, with the [tag](crate::Fortran::data_tag) that lets bounds and strides stay
    /// in registers.
    pub fn store_element(self, f: &mut FunctionBuilder, value: Value, address: Value) {
        let store = f.store(value, address);
        f.with_tag(store, self.fortran.data_tag());
    }

    fn locate(
        self,
        f: &mut FunctionBuilder,
        subscripts: &[impl Into<Index> + Copy],
        origin: impl Fn(&mut FunctionBuilder, i64) -> Index,
    ) -> Result<Value> {
        if let Rank::Fixed(rank) = self.ty.rank {
            check_rank(rank, subscripts.len(), "subscripts")?;
        }
        let mut address = self.base_address(f);
        // The first subscript varies fastest, so the sum of the others is added first and can leave its loop.
        for (dimension, &subscript) in subscripts.iter().enumerate().rev() {
            let (origin, stride) = (origin(f, dimension as i64), self.stride(f, dimension as i64));
            let math = &mut Arithmetic(Some(f));
            let distance = math.advance(0.into(), subscript.into(), origin, stride.into())?;
            address = math.displace(address, distance)?;
        }
        Ok(address)
    }

    fn member(self, f: &mut FunctionBuilder, dimension: Index, word: i64) -> Value {
        let rank = self.ty.rank.limit();
        let number = match Arithmetic(Some(f)).constant(dimension) {
            Some(number) if !(0..rank as i64).contains(&number) => Err(Error::invalid(format_args!(
                "rank mismatch: an array of rank {rank} has no dimension {number}, counting from 0"
            ))),
            _ => dimension_start(f, dimension).and_then(|start| Arithmetic(Some(f)).add(start, word)),
        };
        let member = number.map(|number| self.word(f, Llt::I64, number));
        or_fail(f, Llt::I64, member)
    }

    fn for_each_dimension(self, f: &mut FunctionBuilder, body: impl Fn(&mut FunctionBuilder, Index)) {
        match self.ty.rank {
            Rank::Fixed(rank) => (0..rank as i64).for_each(|dimension| body(f, dimension.into())),
            Rank::Assumed => {
                let rank = self.rank(f);
                f.for_range(0, rank, |f, dimension| body(f, dimension.into()));
            }
        }
    }
}

/// Reports a mistake to the builder, and gives a value of type `ty` to go on with.
fn or_fail(f: &mut FunctionBuilder, ty: Llt, result: Result<Value>) -> Value {
    result.unwrap_or_else(|error| {
        f.fail(error);
        f.undef(ty)
    })
}
