//! Making and copying descriptors in a function.

use tinsel_mir::alias::{AccessFacts, TypeStep};
use tinsel_mir::builder::FunctionBuilder;
use tinsel_mir::{Error, IntCond, Llt, Result, Signature, Symbol, SymbolKind, Value};

use crate::contents::{Contents, Dimension, DynamicType, Word};
use crate::index::Arithmetic;
use crate::layout::{ADDENDUM_WORDS, ALIGN, Field, WORD_BYTES, dimension, header};
use crate::{Address, Array, DescriptorType, Index, Layout, Rank, Type, View};

/// Where a new descriptor lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// In the function's frame. An operation that runs again, as in a loop, uses the same place again.
    #[default]
    Stack,
    /// In what this function returns, given an `i64` count of bytes: `malloc`, or an allocator of managed memory
    /// for a descriptor that a kernel will read. The caller frees it.
    Allocator(Symbol),
    /// At this address, which has room for [`Layout::bytes`]. It may be that of the source descriptor.
    At(Value),
}

/// The descriptor operations of one function.
#[derive(Clone, Copy, Debug)]
pub struct Fortran {
    layout: &'static Layout,
    descriptor_tag: u32,
    data_tag: u32,
}

/// A descriptor in memory, and what is declared of it. It belongs to the function that it was made in.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    pub(crate) fortran: Fortran,
    pub(crate) address: Value,
    pub(crate) ty: DescriptorType,
}

impl Fortran {
    /// Prepares the function `f` for descriptors in `layout`.
    pub fn new(f: &mut FunctionBuilder, layout: &'static Layout) -> Fortran {
        // A front end's own alias types count from zero, and so stay under other roots than this.
        let [root, descriptor, data] = [0, 1, 2].map(|n| TypeStep { ty: u32::MAX - n, offset: 0 });
        let [descriptor_tag, data_tag] = [descriptor, data]
            .map(|step| f.alias_tag(&AccessFacts { path: &[step, root], ..AccessFacts::default() }));
        Fortran { layout, descriptor_tag, data_tag }
    }

    /// The layout of the descriptors.
    pub fn layout(self) -> &'static Layout {
        self.layout
    }

    /// The alias tag for loads and stores of array data, which promises that they touch no descriptor.
    pub fn data_tag(self) -> u32 {
        self.data_tag
    }

    /// The descriptor that already lies at `address`, such as an argument.
    pub fn descriptor_at(self, f: &mut FunctionBuilder, address: Value, ty: DescriptorType) -> Descriptor {
        let checked = match f.type_of(address) {
            pointer if pointer.is_pointer() && !pointer.is_vector() => ty.check(self.layout),
            other => {
                Err(Error::invalid(format_args!("a descriptor's address must be a pointer, and not {other}")))
            }
        };
        let ty = DescriptorType { element: ty.element.without_length(), ..ty };
        self.or_fail(f, checked.map(|()| Descriptor { fortran: self, address, ty }))
    }

    /// Makes the descriptor of `view` of `array`.
    pub fn embox(self, f: &mut FunctionBuilder, array: &Array, view: &View) -> Descriptor {
        let contents = array.contents(&mut Arithmetic(Some(f)), self.layout);
        let descriptor = contents.and_then(|contents| self.describe(f, contents, view));
        self.or_fail(f, descriptor)
    }

    fn describe(self, f: &mut FunctionBuilder, mut contents: Contents, view: &View) -> Result<Descriptor> {
        let math = &mut Arithmetic(Some(f));
        view.apply(math, self.layout, &mut contents)?;
        let words = contents.words(math, self.layout)?;
        let descriptor = self.reserve(math.builder()?, contents.ty(), view.storage)?;
        for (number, word) in (0i64..).zip(words) {
            let value = match word {
                Word::Number(index) => math.value(index)?,
                Word::Pointer(address, offset) => {
                    let base = address.to_value(math.builder()?)?;
                    math.displace(base, offset)?
                }
            };
            descriptor.set_word(math.builder()?, number, value);
        }
        Ok(descriptor)
    }

    fn reserve(self, f: &mut FunctionBuilder, ty: DescriptorType, storage: Storage) -> Result<Descriptor> {
        let bytes = self.layout.bytes(ty);
        let address = match storage {
            Storage::Stack => f.stack_slot(bytes, ALIGN),
            Storage::At(address) => address,
            Storage::Allocator(allocator) => {
                let is_allocator = |signature: &Signature| {
                    matches!((&*signature.params, &*signature.results), ([bytes], [address])
                        if bytes.ty == Llt::I64 && address.ty.is_pointer())
                };
                match f.module().module().symbols.get(allocator).map(|symbol| &symbol.kind) {
                    Some(SymbolKind::Function { signature, .. }) if is_allocator(signature) => {}
                    _ => {
                        return Err(Error::invalid(
                            "a descriptor's allocator must be a function from i64 to a pointer",
                        ));
                    }
                }
                let bytes = f.int(Llt::I64, bytes as i64);
                f.call(allocator, &[bytes])[0]
            }
        };
        Ok(self.descriptor_at(f, address, ty))
    }

    /// Reports a mistake to the builder, and gives a descriptor to go on with.
    fn or_fail(self, f: &mut FunctionBuilder, result: Result<Descriptor>) -> Descriptor {
        result.unwrap_or_else(|error| {
            f.fail(error);
            let ty = DescriptorType::new(Type::Assumed, Rank::Assumed);
            Descriptor { fortran: self, address: f.undef(Llt::PTR), ty }
        })
    }
}

impl Descriptor {
    /// Where the descriptor lies: what a Fortran procedure takes as its argument.
    pub fn address(self) -> Value {
        self.address
    }

    /// What is declared of it.
    pub fn ty(self) -> DescriptorType {
        self.ty
    }

    /// The same descriptor, known to have `rank`, as inside a `select rank`.
    pub fn with_rank(self, f: &mut FunctionBuilder, rank: usize) -> Descriptor {
        if let Err(error) = check_same_rank(self.ty.rank, rank.into()) {
            f.fail(error);
        }
        self.fortran.descriptor_at(f, self.address, DescriptorType { rank: rank.into(), ..self.ty })
    }

    /// Makes the descriptor of `view` of what this one describes. The rank must be known.
    pub fn rebox(self, f: &mut FunctionBuilder, view: &View) -> Descriptor {
        let descriptor = self.contents(f).and_then(|contents| self.fortran.describe(f, contents, view));
        self.fortran.or_fail(f, descriptor)
    }

    /// Copies the descriptor to new storage, where later changes to this one do not show.
    pub fn load(self, f: &mut FunctionBuilder, storage: Storage) -> Descriptor {
        let copy =
            self.fortran.reserve(f, self.ty, storage).and_then(|copy| self.copy(f, copy).map(|()| copy));
        self.fortran.or_fail(f, copy)
    }

    /// Copies the descriptor over `destination`, whose element type and attribute must be the same.
    pub fn store(self, f: &mut FunctionBuilder, destination: Descriptor) {
        if let Err(error) = self.copy(f, destination) {
            f.fail(error);
        }
    }

    fn copy(self, f: &mut FunctionBuilder, to: Descriptor) -> Result<()> {
        let layout = self.fortran.layout;
        to.check_layout(layout)?;
        check_same_rank(self.ty.rank, to.ty.rank)?;
        if (self.ty.element, self.ty.attribute) != (to.ty.element, to.ty.attribute) {
            return Err(Error::invalid(
                "a descriptor is stored over one of another type or attribute; rebox it",
            ));
        }
        let copy_word = |f: &mut FunctionBuilder, number: Index| {
            let word = self.word(f, Llt::I64, number);
            to.set_word(f, number, word);
        };
        // The destination's rank bounds the copy, since its room may be for no more.
        let sized = if to.ty.rank == Rank::Assumed { self } else { to };
        let end = sized.addendum_start(f)?;
        match end {
            Index::Constant(end) => (0..end).for_each(|number| copy_word(f, number.into())),
            Index::Value(end) => f.for_range(0, end, |f, number| copy_word(f, number.into())),
        }
        let Some(flag) = layout.addendum_flag else { return Ok(()) };
        if layout.has_addendum(self.ty.element) {
            let is_flagged = self.has_addendum(f, flag);
            let math = &mut Arithmetic(Some(f));
            let numbers = (0..ADDENDUM_WORDS).map(|word| math.add(end, word)).collect::<Result<Vec<_>>>()?;
            f.if_then(is_flagged, |f| numbers.into_iter().for_each(|number| copy_word(f, number)));
        } else {
            // The copy has no room for an addendum, even if the original carries a needless one.
            let codes = to.word(f, Llt::I64, header::CODES);
            let codes = f.and(codes, !(1 << flag.shift));
            to.set_word(f, header::CODES, codes);
        }
        Ok(())
    }

    pub(crate) fn check_layout(self, layout: &Layout) -> Result<()> {
        if self.fortran.layout.name() == layout.name() {
            return Ok(());
        }
        let (own, other) = (self.fortran.layout.name(), layout.name());
        Err(Error::invalid(format_args!("a descriptor of {own}'s is used with one of {other}'s")))
    }

    fn contents(self, f: &mut FunctionBuilder) -> Result<Contents> {
        let Rank::Fixed(rank) = self.ty.rank else {
            return Err(Error::invalid("a rebox needs to know the rank; state it with `with_rank`"));
        };
        let dimension = |number| Dimension {
            lower_bound: self.lower_bound(f, number).into(),
            extent: self.extent(f, number).into(),
            stride: self.stride(f, number).into(),
        };
        Ok(Contents {
            dimensions: (0..rank as i64).map(dimension).collect(),
            base: self.base_address(f).into(),
            offset: 0.into(),
            declared: self.ty.element,
            dynamic: self.dynamic_type(f)?,
            attribute: self.ty.attribute,
            allocator: self.allocator_index(f).into(),
        })
    }

    pub(crate) fn dynamic_type(self, f: &mut FunctionBuilder) -> Result<DynamicType> {
        let (bytes, code) = (self.element_bytes(f).into(), self.type_code(f).into());
        Ok(DynamicType { bytes, code, info: self.type_info_address(f)? })
    }

    pub(crate) fn type_info_address(self, f: &mut FunctionBuilder) -> Result<Address> {
        let (layout, element) = (self.fortran.layout, self.ty.element);
        let Some(flag) = layout.addendum_flag.filter(|_| layout.has_addendum(element)) else {
            return Ok(Address::Null);
        };
        if let Type::Derived(derived) = element
            && let Some(info) = derived.info
        {
            return Ok(info.into());
        }
        let start = self.addendum_start(f)?;
        if matches!(element, Type::Class(_) | Type::Unlimited) {
            return Ok(self.word(f, Llt::PTR, start).into());
        }
        // One that C code made may end before the addendum, and then its first word is read instead.
        let is_flagged = self.has_addendum(f, flag);
        let start = Arithmetic(Some(f)).value(start)?;
        let start = f.select(is_flagged, start, 0);
        let info = self.word(f, Llt::PTR, start);
        Ok(f.select(is_flagged, info, 0).into())
    }

    fn has_addendum(self, f: &mut FunctionBuilder, flag: Field) -> Value {
        let bit = self.field(f, flag);
        f.icmp(IntCond::Ne, bit, 0)
    }

    /// The number of the first word after the dimensions.
    fn addendum_start(self, f: &mut FunctionBuilder) -> Result<Index> {
        let rank = self.rank(f);
        dimension_start(f, rank.into())
    }

    /// One of the small members, extended with zeros to an `i64`.
    pub(crate) fn field(self, f: &mut FunctionBuilder, field: Field) -> Value {
        let codes = self.word(f, Llt::I64, header::CODES);
        let shifted = f.lshr(codes, field.shift);
        f.and(shifted, field.mask())
    }

    fn word_address(self, f: &mut FunctionBuilder, number: Index) -> Value {
        match number {
            Index::Constant(number) => f.offset(self.address, number.wrapping_mul(WORD_BYTES)),
            Index::Value(number) => f.element(self.address, number, WORD_BYTES),
        }
    }

    pub(crate) fn word(self, f: &mut FunctionBuilder, ty: Llt, number: impl Into<Index>) -> Value {
        let address = self.word_address(f, number.into());
        let load = f.load(ty, address);
        f.with_tag(load, self.fortran.descriptor_tag)
    }

    fn set_word(self, f: &mut FunctionBuilder, number: impl Into<Index>, value: Value) {
        let address = self.word_address(f, number.into());
        let store = f.store(value, address);
        f.with_tag(store, self.fortran.descriptor_tag);
    }
}

/// The number of the first word of dimension `number`.
pub(crate) fn dimension_start(f: &mut FunctionBuilder, number: Index) -> Result<Index> {
    let math = &mut Arithmetic(Some(f));
    let before = math.mul(number, dimension::WORDS)?;
    math.add(before, header::WORDS)
}

fn check_same_rank(a: Rank, b: Rank) -> Result<()> {
    match (a, b) {
        (Rank::Fixed(a), Rank::Fixed(b)) if a != b => Err(Error::invalid(format_args!(
            "rank mismatch: a descriptor of rank {a} is used as one of rank {b}"
        ))),
        _ => Ok(()),
    }
}
