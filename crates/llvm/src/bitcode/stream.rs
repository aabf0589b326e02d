//! The container under bitcode: nested blocks of records, packed into bits.

use tinsel_mir::{Error, Result};

use super::bits::{Bits, Encoding, Window};
use super::record::Record;

/// The layout of a kind of record.
#[derive(Clone, Debug)]
pub(super) struct Abbreviation {
    pub code: Encoding,
    pub fields: Vec<Encoding>,
    pub tail: Tail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Tail {
    None,
    Array(Encoding),
    Blob,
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
    pub width: u8,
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
    width: u8,
    kind_mask: u64,
    /// In bits.
    end: usize,
    /// The abbreviations that it starts with.
    pub shared: &'a [Abbreviation],
    /// The abbreviations that the block has defined so far.
    pub own: Vec<Abbreviation>,
    /// Where the last record started, in bits.
    pub record_start: usize,
    /// The bytes of the last record that had a blob.
    pub blob: std::ops::Range<usize>,
}

/// LLVM writes two dozen at most. The bound keeps a record's cost in proportion to its size.
const MAX_ABBREVIATION_FIELDS: u64 = 64;

impl<'a> Block<'a> {
    // The kinds of entry.
    const END: usize = 0;
    const INNER_BLOCK: usize = 1;
    const DEFINITION: usize = 2;
    const UNABBREVIATED: usize = 3;
    pub(super) const FIRST_ABBREVIATION: usize = 4;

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

    /// How much is left to read, which tells how much memory to reserve.
    pub(super) fn bytes_left(&self) -> usize {
        self.end.saturating_sub(self.bits.position) / 8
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
            let kind = self.bits.fixed(self.width) as usize;
            if kind >= Self::UNABBREVIATED {
                return self.record(kind, fields).map(Entry::Record);
            }
            match kind {
                Self::END if self.bits.position <= self.end => return Ok(Entry::End),
                Self::INNER_BLOCK => return self.inner_block().map(Entry::Block),
                Self::DEFINITION => self.define_abbreviation()?,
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

    /// The code of the record that starts here, without its operands.
    pub(super) fn peek_code(&self) -> Option<u32> {
        let mut bits = self.bits;
        match bits.fixed(self.width) as usize {
            Self::UNABBREVIATED => Some(bits.variable6() as u32),
            kind => {
                Some(bits.scalar(self.abbreviation(kind.checked_sub(Self::FIRST_ABBREVIATION)?)?.code) as u32)
            }
        }
    }

    #[inline(always)]
    fn abbreviation(&self, index: usize) -> Option<&Abbreviation> {
        self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()))
    }

    #[inline(always)]
    fn record(&mut self, kind: usize, fields: &mut Record) -> Result<u32> {
        // A copy stays in registers.
        let mut bits = self.bits;
        let (code, head, tail) = if kind == Self::UNABBREVIATED {
            (bits.variable6(), 0, Tail::Array(Encoding::Variable6))
        } else {
            let abbreviation =
                self.abbreviation(kind - Self::FIRST_ABBREVIATION).ok_or_else(malformed_abbreviation)?;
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

    /// The kind of the entry at `bits`, and what follows that.
    #[inline(always)]
    pub(super) fn window_at(&self, bits: Bits) -> (usize, Window) {
        bits.window(self.width, self.kind_mask)
    }

    /// Skips the unabbreviated records that come next, for as long as `is_dull` says so. It is given a record's
    /// start and code.
    #[inline(always)]
    pub(super) fn skip_records(&mut self, mut is_dull: impl FnMut(usize, u32) -> bool) {
        let mut bits = self.bits;
        while let (Self::UNABBREVIATED, mut window) = self.window_at(bits)
            && let (Some(code), Some(count)) = (window.variable6(), window.chunk(6))
            && let Some(used) = window.used().filter(|&used| bits.position + used <= self.end)
            && is_dull(bits.position, code as u32)
        {
            bits.position += used;
            bits.skip_variable6(count);
        }
        self.bits = bits;
    }

    /// Skips the next record, and says so, if it has an abbreviation with no tail and `is_dull` says so of its code.
    #[inline(always)]
    pub(super) fn skip_abbreviated(&mut self, is_dull: impl FnOnce(u32) -> bool) -> bool {
        let mut bits = self.bits;
        let index = (bits.fixed(self.width) as usize).wrapping_sub(Self::FIRST_ABBREVIATION);
        let Some(Abbreviation { code: Encoding::Literal(code), fields, tail: Tail::None }) =
            self.abbreviation(index)
        else {
            return false;
        };
        if bits.position > self.end || !is_dull(*code as u32) {
            return false;
        }
        fields.iter().for_each(|&encoding| _ = bits.scalar(encoding));
        self.bits = bits;
        true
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
        Ok(Span { id, width: width as u8, start, end: self.bits.position / 8 })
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
                    (1, width @ ..=32) => Encoding::Fixed(width as u8),
                    (2, 6) => Encoding::Variable6,
                    (2, width @ 2..=32) => Encoding::Variable(width as u8),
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
