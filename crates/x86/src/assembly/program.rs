//! Parsed assembly: sections of bytes with the fields, branches and padding that depend on addresses.

use rustc_hash::FxHashMap;
use tinsel_emit::{Assembler, Branches, Label, NativeTarget, Padding};
use tinsel_mir::code::{RelocTarget, UnwindStep};
use tinsel_mir::{Error, Linkage, Result, Visibility};

use crate::X86;
use crate::encoder::reloc;

/// The most bytes that one piece of assembly may produce.
pub(super) const MAX_BYTES: u64 = 1 << 26;

/// An index into [`Program::names`].
pub(super) type NameId = usize;

/// `constant + plus - minus`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Value {
    pub constant: i64,
    pub plus: Option<NameId>,
    pub minus: Option<NameId>,
    /// The relocation that a suffix such as `@GOTPCREL` asks for.
    pub relocation: Option<u32>,
}

impl Value {
    pub(super) fn number(constant: i64) -> Value {
        Value { constant, ..Value::default() }
    }

    pub(super) fn of_name(name: NameId) -> Value {
        Value { plus: Some(name), ..Value::default() }
    }

    pub(super) fn as_number(self) -> Option<i64> {
        (self == Value::number(self.constant)).then_some(self.constant)
    }
}

/// A place in a section. Two with the same count of `gaps` before them are a known distance apart.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub section: usize,
    gaps: usize,
    bytes: i64,
}

impl Mark {
    pub(super) fn distance_from(self, origin: Mark) -> Option<i64> {
        ((self.section, self.gaps) == (origin.section, origin.gaps)).then_some(self.bytes - origin.bytes)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Meaning {
    #[default]
    Undefined,
    Label(Mark),
    /// What `.set` made it.
    Equal(Value),
    /// An operand of inline assembly.
    Linked(RelocTarget),
}

#[derive(Debug, Default)]
pub(super) struct Name {
    /// Empty for a place that has no name, such as `.` or `1:`.
    pub text: String,
    pub meaning: Meaning,
    pub linkage: Option<Linkage>,
    pub visibility: Option<Visibility>,
}

/// How a field holds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    /// As a signed or unsigned number.
    Plain,
    /// As a number that the CPU extends with its sign.
    Signed,
    /// Less the address of the instruction's end, which is this many bytes past the field's.
    Relative(usize),
    /// As the target of a call or jump.
    Transfer,
}

#[derive(Debug)]
enum Item {
    Bytes(Vec<u8>),
    Label(NameId),
    Field {
        at: Mark,
        bytes: usize,
        value: Value,
        usage: Usage,
    },
    /// A jump of one of [`Branches`]' kinds.
    Branch(u32, Value),
    Padding(Padding),
    Unwind(UnwindStep),
}

#[derive(Debug, Default)]
pub(super) struct Section {
    pub name: String,
    pub is_code: bool,
    pub is_writable: bool,
    pub group: Option<String>,
    items: Vec<Item>,
    end: Mark,
}

impl Section {
    pub(super) fn new(name: String, group: Option<String>, is_code: bool, is_writable: bool) -> Section {
        Section { name, is_code, is_writable, group, ..Section::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

#[derive(Debug)]
pub(super) struct Program {
    pub names: Vec<Name>,
    numbers: FxHashMap<String, NameId>,
    pub sections: Vec<Section>,
    section_numbers: FxHashMap<(String, Option<String>), usize>,
    /// The section that is being filled.
    pub current: usize,
    /// A bound on the size of all sections.
    pub size: u64,
    /// Each `.symver`: a symbol, and the name with a version that it goes by.
    pub versions: Vec<(NameId, String)>,
}

impl Program {
    /// A program that starts in `.text`.
    pub(super) fn new() -> Program {
        let mut program = Program {
            names: Vec::new(),
            numbers: FxHashMap::default(),
            sections: Vec::new(),
            section_numbers: FxHashMap::default(),
            current: 0,
            size: 0,
            versions: Vec::new(),
        };
        program.enter(Section::new(".text".into(), None, true, false));
        program
    }

    /// Goes on in the section with this name and group, which is `section` if there is none yet.
    pub(super) fn enter(&mut self, section: Section) {
        self.current =
            *self.section_numbers.entry((section.name.clone(), section.group.clone())).or_insert_with(|| {
                self.sections.push(section);
                self.sections.len() - 1
            });
    }

    pub(super) fn name(&mut self, text: &str) -> NameId {
        if let Some(&known) = self.numbers.get(text) {
            return known;
        }
        self.numbers.insert(text.to_owned(), self.names.len());
        self.names.push(Name { text: text.to_owned(), ..Name::default() });
        self.names.len() - 1
    }

    pub(super) fn nameless(&mut self) -> NameId {
        self.names.push(Name::default());
        self.names.len() - 1
    }

    fn here(&self) -> Mark {
        Mark { section: self.current, ..self.sections[self.current].end }
    }

    /// Adds an `item` of `bytes`, or whose size is settled last if it is a gap.
    fn push(&mut self, item: Item, bytes: usize) {
        let section = &mut self.sections[self.current];
        section.end.gaps += usize::from(matches!(item, Item::Branch(..) | Item::Padding(_)));
        section.end.bytes += bytes as i64;
        self.size += bytes as u64;
        match (section.items.last_mut(), item) {
            (Some(Item::Bytes(last)), Item::Bytes(more)) => last.extend(more),
            (_, item) => section.items.push(item),
        }
    }

    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.push(Item::Bytes(bytes.to_vec()), bytes.len());
    }

    pub(super) fn bind(&mut self, name: NameId) -> Result<()> {
        if !matches!(self.names[name].meaning, Meaning::Undefined) {
            return Err(Error::invalid(format_args!("`{}` is defined twice", self.names[name].text)));
        }
        self.names[name].meaning = Meaning::Label(self.here());
        self.push(Item::Label(name), 0);
        Ok(())
    }

    pub(super) fn field(&mut self, bytes: usize, value: Value, usage: Usage) {
        self.push(Item::Field { at: self.here(), bytes, value, usage }, bytes);
    }

    pub(super) fn branch(&mut self, kind: u32, target: Value) {
        self.push(Item::Branch(kind, target), X86::branch_size(kind, i32::MAX.into()).into());
    }

    pub(super) fn pad(&mut self, padding: Padding) {
        self.push(Item::Padding(padding), padding.align.bytes() as usize);
    }

    pub(super) fn unwind(&mut self, step: UnwindStep) {
        self.push(Item::Unwind(step), 0);
    }

    fn mark(&self, name: Option<NameId>) -> Option<Mark> {
        if let Meaning::Label(mark) = self.names[name?].meaning { Some(mark) } else { None }
    }

    /// `value` with what is known by now worked out: names that were `.set`, and distances without gaps.
    pub(super) fn simplify(&self, mut value: Value) -> Value {
        const MAX_CHAIN: usize = 64;
        let equal = |name: Option<NameId>| {
            if let Meaning::Equal(value) = self.names[name?].meaning { Some(value) } else { None }
        };
        for _ in 0..MAX_CHAIN {
            match equal(value.plus).filter(|inner| inner.minus.is_none() || value.minus.is_none()) {
                Some(inner) => {
                    value = Value {
                        constant: value.constant.wrapping_add(inner.constant),
                        plus: inner.plus,
                        minus: value.minus.or(inner.minus),
                        relocation: value.relocation.or(inner.relocation),
                    }
                }
                None => break,
            }
        }
        if let Some(inner) = equal(value.minus).filter(|inner| inner.minus.is_none()) {
            (value.constant, value.minus) = (value.constant.wrapping_sub(inner.constant), inner.plus);
        }
        let marks = self.mark(value.plus).zip(self.mark(value.minus)).filter(|_| value.relocation.is_none());
        let distance = marks.and_then(|(to, from)| to.distance_from(from));
        distance.map_or(value, |distance| Value::number(value.constant.wrapping_add(distance)))
    }

    /// Adds `section` to `asm`, and gives the labels of its names. `link` says what another name addresses.
    pub(super) fn write(
        &self,
        section: usize,
        asm: &mut Assembler,
        link: &mut dyn FnMut(&mut Assembler, NameId) -> Result<RelocTarget>,
    ) -> Result<FxHashMap<NameId, Label>> {
        let items = &self.sections[section].items;
        let own_names =
            items.iter().filter_map(|item| if let Item::Label(name) = item { Some(*name) } else { None });
        let labels = own_names.map(|name| (name, asm.new_label())).collect();
        let mut writer = Writer { program: self, asm, labels, link };
        for item in items {
            match *item {
                Item::Bytes(ref bytes) => writer.asm.put(bytes),
                Item::Label(name) => writer.asm.bind(writer.labels[&name]),
                Item::Field { at, bytes, value, usage } => {
                    writer.field(at, bytes, self.simplify(value), usage)?
                }
                Item::Branch(kind, target) => writer.branch(kind, self.simplify(target))?,
                Item::Padding(padding) => writer.asm.pad(padding),
                Item::Unwind(step) => writer.asm.unwind(step),
            }
        }
        Ok(writer.labels)
    }
}

/// Whether a field of `bytes` holds `number`, signed or not.
pub(super) fn fits(number: i64, bytes: usize) -> bool {
    matches!(number >> (8 * bytes - 1), -1..=1)
}

struct Writer<'a> {
    program: &'a Program,
    asm: &'a mut Assembler,
    labels: FxHashMap<NameId, Label>,
    link: &'a mut dyn FnMut(&mut Assembler, NameId) -> Result<RelocTarget>,
}

impl Writer<'_> {
    /// The label in this section that `value` counts from, unless the linker has a say.
    fn own_label(&self, value: Value) -> Option<Label> {
        let name = value.plus.filter(|&name| self.program.names[name].linkage != Some(Linkage::Weak))?;
        self.labels.get(&name).copied().filter(|_| matches!(value.relocation, None | Some(reloc::PLT32)))
    }

    fn branch(&mut self, kind: u32, target: Value) -> Result<()> {
        if let Some(label) = self.own_label(target).filter(|_| target.constant == 0 && target.minus.is_none())
        {
            self.asm.branch(kind, label);
            return Ok(());
        }
        let mut longest = vec![0; X86::branch_size(kind, i32::MAX.into()).into()];
        X86::write_branch(kind, 0, &mut longest);
        self.asm.put(&longest[..longest.len() - 4]);
        self.field(Mark::default(), 4, target, Usage::Transfer)
    }

    fn field(&mut self, at: Mark, bytes: usize, value: Value, usage: Usage) -> Result<()> {
        let trailing = match usage {
            Usage::Plain | Usage::Signed => None,
            Usage::Relative(trailing) => Some(trailing as i64),
            Usage::Transfer => Some(0),
        };
        let origin = value.minus.and_then(|name| self.labels.get(&name).copied());
        match (self.own_label(value), value.minus, origin, trailing) {
            (Some(to), None, _, Some(trailing)) => {
                let end = self.asm.new_label();
                self.asm.distance(bytes, [to, end], value.constant.wrapping_sub(trailing), true);
                self.asm.bind(end);
            }
            (Some(to), _, Some(from), None) => {
                self.asm.distance(bytes, [to, from], value.constant, usage == Usage::Signed)
            }
            _ if usage != Usage::Transfer
                && let Some(number) = value.as_number() =>
            {
                if !fits(number, bytes) || usage != Usage::Plain && number >> (8 * bytes - 1) == 1 {
                    return Err(Error::invalid(format_args!("{number} does not fit {} bits", 8 * bytes)));
                }
                self.asm.put(&number.to_le_bytes()[..bytes]);
            }
            _ => {
                let (kind, addend) = self.relocation(at, bytes, value, usage, trailing)?;
                let name = value.plus.ok_or_else(|| Error::unsupported("a branch to a fixed address"))?;
                let target = (self.link)(self.asm, name)?;
                self.asm.reloc(0, kind, target, addend);
                self.asm.put(&[0; 8][..bytes]);
            }
        }
        Ok(())
    }

    fn relocation(
        &self,
        at: Mark,
        bytes: usize,
        value: Value,
        usage: Usage,
        trailing: Option<i64>,
    ) -> Result<(u32, i64)> {
        let (absolute, relative) =
            (X86::ELF.absolute[bytes.ilog2() as usize], X86::ELF.relative[bytes.ilog2() as usize]);
        let behind = self.program.mark(value.minus).and_then(|origin| at.distance_from(origin));
        let (usual, shift) = match (value.minus, behind, trailing) {
            (None, _, Some(_)) if usage == Usage::Transfer && bytes == 4 => (reloc::PLT32, -4),
            (None, _, Some(trailing)) => (relative, -(bytes as i64) - trailing),
            (None, _, None) if usage == Usage::Signed && bytes == 4 => (reloc::ABS32_SIGNED, 0),
            (None, _, None) => (absolute, 0),
            (Some(_), Some(behind), None) if value.plus.is_some() => (relative, behind),
            _ => return Err(Error::unsupported("a difference of addresses that no relocation computes")),
        };
        if value.relocation.is_some() && bytes != 4 {
            return Err(Error::unsupported("an `@` relocation in a field that is not 32 bits wide"));
        }
        Ok((value.relocation.unwrap_or(usual), value.constant.wrapping_add(shift)))
    }
}
