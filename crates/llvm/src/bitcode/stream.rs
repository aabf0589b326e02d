//! The container under bitcode: nested blocks of records, packed into bits.

use tinsel_mir::{Error, Result};

const PEEKED_BITS: u32 = 57;

/// A position in the input. Reading past the end gives zeros, so a reader checks once for each record.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub(super) fn new(bytes: &'a [u8], position: usize) -> Bits<'a> {
        Bits { bytes, position }
    }

    /// At least the next [`PEEKED_BITS`].
    #[inline(always)]
    fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().unwrap_or_default()),
            None => last_word(self.bytes, at),
        };
        word >> (self.position % 8)
    }

    /// A field of up to 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits, whose top bits say that another follows.
    #[inline(always)]
    pub(super) fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
            if chunk & more == 0 || shift >= u64::BITS {
                return value;
            }
        }
    }

    /// [`variable`](Self::variable) for the width that nearly all fields have.
    #[inline(always)]
    fn variable6(&mut self) -> u64 {
        let Some((value, width)) = short_variable6(self.peek()) else { return self.variable(6) };
        self.position += width as usize;
        value
    }

    /// [`variable6`](Self::variable6) for a field that is nearly always below 32.
    #[inline(always)]
    fn small_variable6(&mut self) -> u64 {
        let word = self.peek();
        if word & 0o40 != 0 {
            return self.variable6();
        }
        self.position += 6;
        word & 0o37
    }

    /// Reads an array of [`variable6`](Self::variable6) fields into `fields`.
    #[inline(never)]
    fn fill_variable6(&mut self, fields: &mut [u64]) {
        // A copy stays in registers.
        let mut bits = *self;
        for field in fields {
            *field = bits.variable6();
        }
        self.position = bits.position;
    }

    #[inline(never)]
    fn fill(&mut self, fields: &mut [u64], encoding: Encoding) {
        let mut bits = *self;
        for field in fields {
            *field = bits.scalar(encoding);
        }
        self.position = bits.position;
    }

    fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Variable6 => self.variable6(),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Literal(value) => value,
            Encoding::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }
}

/// The value and the width of the 6-bit chunks at the low end of `word`, if there are up to three. How many
/// there are is hard to predict, so this does not branch on it.
#[inline(always)]
fn short_variable6(word: u64) -> Option<(u64, u32)> {
    let last_chunks = std::num::NonZeroU32::new(!word as u32 & 0o40_40_40)?;
    let field = word as u32 & (last_chunks.get() ^ (last_chunks.get() - 1));
    let value = field & 0x1f | field >> 1 & 0x1f << 5 | field >> 2 & 0x1f << 10;
    Some((value.into(), last_chunks.trailing_zeros() + 1))
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    crate::ir::constants::from_le_bytes(bytes.get(at..).unwrap_or_default())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Variable6,
    Fixed(u32),
    Variable(u32),
    Literal(u64),
    Char6,
}

/// The layout of a kind of record.
#[derive(Clone, Debug)]
pub(super) struct Abbreviation {
    code: Encoding,
    fields: Vec<Encoding>,
    tail: Tail,
}

#[derive(Clone, Copy, Debug)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
}

/// The next bits, in a register. Fields that are too long for it give `None`.
#[derive(Clone, Copy)]
pub(super) struct Window {
    word: u64,
    used: u32,
}

impl Window {
    #[inline(always)]
    pub(super) fn variable6(&mut self) -> Option<u64> {
        let (value, width) = short_variable6(self.word)?;
        *self = Window { word: self.word >> width, used: self.used + width };
        Some(value)
    }

    #[inline(always)]
    pub(super) fn narrow(&mut self, field: Narrow) -> Option<u64> {
        let value = self.word as u32 & field.mask;
        *self = Window { word: self.word >> field.width, used: self.used + field.width };
        (value <= field.greatest).then_some(value.into())
    }
}

/// A field of fixed width, or the first chunk of one that seldom has more. The default is a missing field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Narrow {
    width: u32,
    mask: u32,
    greatest: u32,
}

impl Narrow {
    /// One chunk of an array's length, or of an unabbreviated field.
    pub(super) const CHUNK: Narrow = Narrow { width: 6, mask: 0o77, greatest: 0o37 };
}

/// An abbreviation whose fields are some of the usual variable kind, then some narrow ones, and then perhaps an
/// array of the usual kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    pub code: u32,
    pub variables: usize,
    pub narrow_count: usize,
    pub narrow: [Narrow; 3],
    pub has_array: bool,
}

impl Abbreviation {
    fn outline(&self) -> Option<Outline> {
        let (Encoding::Literal(code), Tail::None | Tail::Array(Encoding::Variable6)) = (self.code, self.tail)
        else {
            return None;
        };
        let variables = self.fields.iter().take_while(|&&field| field == Encoding::Variable6).count();
        let mut narrow = [Narrow::default(); 3];
        for (at, &field) in self.fields[variables..].iter().enumerate() {
            let (Encoding::Fixed(width) | Encoding::Variable(width)) = field else { return None };
            let mask = u32::MAX >> (u32::BITS - width);
            *narrow.get_mut(at)? =
                Narrow { width, mask, greatest: mask >> u32::from(field != Encoding::Fixed(width)) };
        }
        let (narrow_count, has_array) = (self.fields.len() - variables, matches!(self.tail, Tail::Array(_)));
        Some(Outline { code: code as u32, variables, narrow_count, narrow, has_array })
    }
}

/// The operands of the last record. The memory past them stays initialized.
#[derive(Debug, Default)]
pub(super) struct Record {
    memory: Vec<u64>,
    len: usize,
}

impl Record {
    #[inline(always)]
    fn resize(&mut self, len: usize) -> &mut [u64] {
        if self.memory.len() < len {
            self.memory.resize(len, 0);
        }
        self.len = len;
        &mut self.memory[..len]
    }
}

impl std::ops::Deref for Record {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.memory[..self.len]
    }
}

/// The abbreviations that every block of a kind starts with.
#[derive(Debug, Default)]
pub(super) struct BlockInfo(Vec<(u64, Vec<Abbreviation>)>);

impl BlockInfo {
    pub(super) const BLOCK_ID: u64 = 0;
    const SET_BLOCK: u32 = 1;

    pub(super) fn read(bytes: &[u8], span: Span) -> Result<BlockInfo> {
        let (mut info, mut fields) = (BlockInfo::default(), Record::default());
        let mut block = Block::with_abbreviations(bytes, span, &[]);
        loop {
            let entry = block.next(&mut fields)?;
            if let Some((_, abbreviations)) = info.0.last_mut() {
                abbreviations.append(&mut block.own);
            }
            match (entry, fields.first()) {
                (Entry::End, _) => return Ok(info),
                (Entry::Record(Self::SET_BLOCK), Some(&id)) if id < 64 => {
                    let known = info.0.iter().position(|row| row.0 == id);
                    let row = known.map_or((id, Vec::new()), |at| info.0.remove(at));
                    info.0.push(row);
                }
                _ => {}
            }
        }
    }

    pub(super) fn open<'a>(&'a self, bytes: &'a [u8], span: Span) -> Block<'a> {
        let shared = self.0.iter().find(|row| row.0 == span.id).map_or(&[][..], |row| &row.1);
        Block::with_abbreviations(bytes, span, shared)
    }
}

/// Where a block's contents lie.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub id: u64,
    /// The width of the number that starts each entry.
    pub width: u32,
    /// In bytes.
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    End,
    /// A block inside this one. The reader has moved past it.
    Block(Span),
    /// A record with this code.
    Record(u32),
}

/// Reads the entries of one block.
#[derive(Debug)]
pub(super) struct Block<'a> {
    pub bits: Bits<'a>,
    width: u32,
    kind_mask: u64,
    /// In bits.
    end: usize,
    shared: &'a [Abbreviation],
    /// The abbreviations that the block has defined so far.
    pub own: Vec<Abbreviation>,
    /// Where the last record started, in bits.
    pub record_start: usize,
    /// The bytes of the last record that had a blob.
    pub blob: std::ops::Range<usize>,
}

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
/// LLVM writes two dozen at most. The bound keeps a record's cost in proportion to its size.
const MAX_ABBREVIATION_FIELDS: u64 = 64;

impl<'a> Block<'a> {
    pub(super) fn with_abbreviations(bytes: &'a [u8], span: Span, shared: &'a [Abbreviation]) -> Block<'a> {
        let (bits, end) = (Bits::new(bytes, span.start * 8), span.end * 8);
        let kind_mask = (1 << span.width) - 1;
        Block {
            bits,
            width: span.width,
            kind_mask,
            end,
            shared,
            own: Vec::new(),
            record_start: 0,
            blob: 0..0,
        }
    }

    /// All the abbreviations that are in force, to read records out of order with.
    pub(super) fn into_abbreviations(mut self) -> Vec<Abbreviation> {
        self.own.splice(0..0, self.shared.iter().cloned());
        self.own
    }

    /// Reads the next entry. A record's operands replace `fields`.
    #[inline(always)]
    pub(super) fn next(&mut self, fields: &mut Record) -> Result<Entry> {
        loop {
            self.record_start = self.bits.position;
            let kind = self.bits.fixed(self.width);
            if kind >= UNABBREVIATED {
                return self.record(kind, fields).map(Entry::Record);
            }
            match kind {
                END_BLOCK if self.bits.position <= self.end => return Ok(Entry::End),
                ENTER_BLOCK => return self.inner_block().map(Entry::Block),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                _ => return Err(truncated()),
            }
        }
    }

    /// The next record's code, past any inner blocks, or `None` at the block's end.
    #[inline(never)]
    pub(super) fn next_record(&mut self, fields: &mut Record) -> Result<Option<u32>> {
        loop {
            match self.next(fields)? {
                Entry::End => return Ok(None),
                Entry::Block(_) => {}
                Entry::Record(code) => return Ok(Some(code)),
            }
        }
    }

    /// [`next`](Self::next), for blocks that are not worth a copy of it.
    #[inline(never)]
    pub(super) fn next_entry(&mut self, fields: &mut Record) -> Result<Entry> {
        self.next(fields)
    }

    /// Reads the array that follows the fields that were just accepted from a [`Window`], after those.
    #[inline(always)]
    pub(super) fn finish_array<const N: usize>(
        &mut self,
        head: [u64; N],
        len: u64,
        fields: &mut Record,
    ) -> Result<()> {
        let (first, rest) = fields.resize(N + len as usize).split_at_mut(N);
        first.copy_from_slice(&head);
        self.bits.fill_variable6(rest);
        if self.bits.position > self.end { Err(truncated()) } else { Ok(()) }
    }

    /// The code of the record that starts here, without its operands.
    pub(super) fn peek_code(&self) -> Option<u32> {
        let mut bits = self.bits;
        match bits.fixed(self.width) {
            UNABBREVIATED => Some(bits.variable6() as u32),
            kind => Some(bits.scalar(self.abbreviation(kind.checked_sub(UNABBREVIATED + 1)?)?.code) as u32),
        }
    }

    #[inline(always)]
    fn abbreviation(&self, index: u64) -> Option<&Abbreviation> {
        self.shared.get(index as usize).or_else(|| self.own.get(index as usize - self.shared.len()))
    }

    #[inline(always)]
    fn record(&mut self, kind: u64, fields: &mut Record) -> Result<u32> {
        // A copy stays in registers.
        let mut bits = self.bits;
        let (code, head, tail) = if kind == UNABBREVIATED {
            (bits.variable6(), 0, Tail::Array(Encoding::Variable6))
        } else {
            let abbreviation =
                self.abbreviation(kind - UNABBREVIATED - 1).ok_or_else(malformed_abbreviation)?;
            let code = if let Encoding::Literal(code) = abbreviation.code {
                code
            } else {
                bits.scalar(abbreviation.code)
            };
            for (field, &encoding) in
                fields.resize(abbreviation.fields.len()).iter_mut().zip(&abbreviation.fields)
            {
                *field = bits.scalar(encoding);
            }
            (code, abbreviation.fields.len(), abbreviation.tail)
        };
        self.bits.position = bits.position;
        match tail {
            Tail::None => {}
            Tail::Array(Encoding::Variable6) => {
                let len = self.length()?;
                self.bits.fill_variable6(&mut fields.resize(head + len)[head..]);
            }
            Tail::Array(encoding) => {
                let len = self.length()?;
                self.bits.fill(&mut fields.resize(head + len)[head..], encoding);
            }
            Tail::Blob => {
                let len = self.length()?;
                self.bits.align_to_word();
                self.blob = self.bits.position / 8..self.bits.position / 8 + len;
                self.bits.position += len * 8;
                self.bits.align_to_word();
            }
        }
        if self.bits.position > self.end { Err(truncated()) } else { Ok(code as u32) }
    }

    /// The length of an array or a blob, each element of which takes a bit at least.
    #[inline(always)]
    fn length(&mut self) -> Result<usize> {
        let len = self.bits.small_variable6() as usize;
        if len > self.end.saturating_sub(self.bits.position) { Err(truncated()) } else { Ok(len) }
    }

    /// Starts to read the next entry out of one word. Nothing is consumed until [`accept`](Self::accept).
    #[inline(always)]
    pub(super) fn window(&self) -> (usize, Window) {
        let word = self.bits.peek();
        ((word & self.kind_mask) as usize, Window { word: word >> self.width, used: self.width })
    }

    /// Moves past the fields that were taken from `window`, unless it ran out of bits.
    #[inline(always)]
    pub(super) fn accept(&mut self, window: Window) -> Option<()> {
        let position = self.bits.position + window.used as usize;
        (window.used <= PEEKED_BITS && position <= self.end).then(|| self.bits.position = position)
    }

    /// The [`Outline`] of each shared abbreviation that has one, with the kind of entry that selects it.
    pub(super) fn outlines(&self) -> impl Iterator<Item = (usize, Outline)> {
        (UNABBREVIATED as usize + 1..)
            .zip(self.shared)
            .filter_map(|(kind, known)| Some((kind, known.outline()?)))
    }

    /// Skips the unabbreviated records that come next, while `is_dull` says so of their second operand.
    pub(super) fn skip_records(&mut self, is_dull: impl Fn(u64) -> bool) {
        const LAST_CHUNKS: u64 = 0o40_40_40_40_40_40_40_40_40;
        let mut skip_one = || {
            let (kind, mut window) = self.window();
            let (_code, count) = (window.narrow(Narrow::CHUNK)?, window.narrow(Narrow::CHUNK)?);
            let (_first, second) = (window.variable6()?, window.narrow(Narrow::CHUNK)?);
            let mut rest = Bits { position: self.bits.position + window.used as usize, ..self.bits };
            let mut ends = !rest.peek() & LAST_CHUNKS;
            (3..count).for_each(|_| ends &= ends.wrapping_sub(1));
            rest.position += ends.trailing_zeros() as usize + 1;
            let is_whole = count > 2 && ends != 0 && window.used <= PEEKED_BITS && rest.position <= self.end;
            (kind as u64 == UNABBREVIATED && is_whole && count % 2 == 1 && is_dull(second))
                .then(|| self.bits = rest)
        };
        while skip_one().is_some() {}
    }

    fn inner_block(&mut self) -> Result<Span> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align_to_word();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.position / 8;
        self.bits.position += words * 32;
        if self.bits.position > self.end {
            return Err(truncated());
        }
        ensure!((2..=32).contains(&width), "a bitcode block has entries {width} bits wide");
        Ok(Span { id, width: width as u32, start, end: self.bits.position / 8 })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let count = self.bits.variable(5);
        if count > MAX_ABBREVIATION_FIELDS {
            return Err(malformed_abbreviation());
        }
        let (mut fields, mut tail) = (Vec::with_capacity(count as usize), Tail::None);
        let mut has_array = false;
        for left in (0..count).rev() {
            if self.bits.fixed(1) == 1 {
                fields.push(Encoding::Literal(self.bits.variable(8)));
                continue;
            }
            match self.bits.fixed(3) {
                kind @ (1 | 2) => fields.push(match (kind, self.bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ ..=32) => Encoding::Fixed(width as u32),
                    (2, 6) => Encoding::Variable6,
                    (2, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => return Err(malformed_abbreviation()),
                }),
                3 if left == 1 => has_array = true,
                4 => fields.push(Encoding::Char6),
                5 if left == 0 && !has_array => tail = Tail::Blob,
                _ => return Err(malformed_abbreviation()),
            }
        }
        if has_array {
            let element = fields.pop().filter(|element| !matches!(element, Encoding::Literal(_)));
            tail = Tail::Array(element.ok_or_else(malformed_abbreviation)?);
        }
        if fields.is_empty() || self.bits.position > self.end {
            return Err(malformed_abbreviation());
        }
        self.own.push(Abbreviation { code: fields.remove(0), fields, tail });
        Ok(())
    }
}

#[cold]
pub(super) fn truncated() -> Error {
    Error::invalid("the bitcode is truncated or corrupt")
}

#[cold]
fn malformed_abbreviation() -> Error {
    Error::invalid("a bitcode abbreviation is malformed or missing")
}

/// The operands of a record that have not been read yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub(super) fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(short_record)
    }

    /// An operand that LLVM leaves out when it is zero, or that older versions lack.
    #[inline]
    pub(super) fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// An operand that numbers something. One too large to be valid stays so.
    #[inline]
    pub(super) fn index(&mut self) -> Result<u32> {
        self.next().map(index)
    }

    pub(super) fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        self.0.split_off(..count as usize).ok_or_else(short_record)
    }

    /// Skips a range of integers of `width` bits.
    pub(super) fn skip_range(&mut self, width: u64) -> Result<()> {
        let words =
            if width > 64 { self.next().map(|both| (both >> 32) + u64::from(both as u32))? } else { 2 };
        self.take(words).map(drop)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cold]
fn short_record() -> Error {
    Error::invalid("a bitcode record has too few operands")
}

/// A field that numbers something. One too large to be valid stays so.
#[inline]
pub(super) fn index(field: u64) -> u32 {
    u32::try_from(field).unwrap_or(u32::MAX)
}

/// A field that holds an index plus one, or zero for none.
pub(super) fn optional_index(field: u64) -> Option<u32> {
    field.checked_sub(1).map(index)
}

/// A field whose lowest bit is its sign.
#[inline]
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

/// Fields that hold one byte each.
pub(super) fn bytes(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}
