//! Fields of any width, out of a string of bits.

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

    /// The next field of `width` bits, whose mask is given too, and what follows it.
    #[inline(always)]
    pub(super) fn window(&self, width: u8, mask: u64) -> (usize, Window) {
        let word = self.peek();
        ((word & mask) as usize, Window { word: word >> width, used: width.into() })
    }

    /// A field of up to 32 bits.
    #[inline(always)]
    pub(super) fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits, whose top bits say that another follows.
    #[inline(always)]
    pub(super) fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += u32::from(width) - 1;
            if chunk & more == 0 || shift >= u64::BITS {
                return value;
            }
        }
    }

    /// [`variable`](Self::variable) for the width that nearly all fields have.
    #[inline(always)]
    pub(super) fn variable6(&mut self) -> u64 {
        let Some((value, width)) = medium_variable6(self.peek()) else {
            let value;
            (value, self.position) = long_variable6(self.bytes, self.position);
            return value;
        };
        self.position += width as usize;
        value
    }

    /// [`variable6`](Self::variable6) for a field that is nearly always below 32.
    #[inline(always)]
    pub(super) fn small_variable6(&mut self) -> u64 {
        let word = self.peek();
        if word & 0o40 != 0 {
            return self.variable6();
        }
        self.position += 6;
        word & 0o37
    }

    /// Skips up to 32 [`variable6`](Self::variable6) fields, by counting their last chunks nine at a time.
    #[inline(always)]
    pub(super) fn skip_variable6(&mut self, mut count: u64) {
        const LOWEST_BITS: u64 = 0o01_01_01_01_01_01_01_01_01;
        const HIGHEST_BITS: u64 = LOWEST_BITS << 5;
        while count > 0 {
            // Each chunk gets the number of fields that end in it or before it.
            let ended = ((!self.peek() >> 5) & LOWEST_BITS).wrapping_mul(LOWEST_BITS);
            let is_enough = ended.wrapping_add((32 - count) * LOWEST_BITS) & HIGHEST_BITS;
            if is_enough != 0 {
                self.position += is_enough.trailing_zeros() as usize + 1;
                return;
            }
            self.position += 9 * 6;
            count -= ended >> (8 * 6) & 0o77;
        }
    }

    /// Reads an array of [`variable6`](Self::variable6) fields into `fields`.
    #[inline(never)]
    pub(super) fn fill_variable6(&mut self, fields: &mut [u64]) {
        // A copy stays in registers.
        let mut bits = *self;
        let (pairs, last) = fields.as_chunks_mut();
        for pair in pairs {
            // Two fields share a load, since the next cannot start until they are done.
            let word = bits.peek();
            if let Some((first, width)) = medium_variable6(word)
                && let Some((second, more)) = medium_variable6(word >> width)
            {
                *pair = [first, second];
                bits.position += (width + more) as usize;
            } else {
                *pair = [bits.variable6(), bits.variable6()];
            }
        }
        if let [field] = last {
            *field = bits.variable6();
        }
        self.position = bits.position;
    }

    #[inline(never)]
    pub(super) fn fill(&mut self, fields: &mut [u64], encoding: Encoding) {
        let mut bits = *self;
        for field in fields {
            *field = bits.scalar(encoding);
        }
        self.position = bits.position;
    }

    pub(super) fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, encoding: Encoding) -> u64 {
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
    Some((low_chunks(field), last_chunks.trailing_zeros() + 1))
}

/// [`short_variable6`] for up to four chunks, which every call has a field of.
#[inline(always)]
fn medium_variable6(word: u64) -> Option<(u64, u32)> {
    let last_chunks = std::num::NonZeroU32::new(!word as u32 & 0o40_40_40_40)?;
    let field = word as u32 & (last_chunks.get() ^ (last_chunks.get() - 1));
    let halves = field & 0o37_00_37 | field >> 1 & 0o37_00_37 << 5;
    Some(((halves & 0x3ff | halves >> 12 << 10).into(), last_chunks.trailing_zeros() + 1))
}

/// The value of the three lowest 6-bit chunks of `field`.
#[inline(always)]
fn low_chunks(field: u32) -> u64 {
    (field & 0o37 | field >> 1 & 0o37 << 5 | field >> 2 & 0o37 << 10).into()
}

/// The field at `position`, and its end.
#[inline(never)]
fn long_variable6(bytes: &[u8], position: usize) -> (u64, usize) {
    let (mut bits, mut value) = (Bits { bytes, position }, 0);
    // Three chunks at a time.
    for shift in (0..u64::BITS).step_by(15) {
        let word = bits.peek();
        let last = short_variable6(word);
        let (chunks, width) = last.unwrap_or((low_chunks(word as u32), 18));
        value |= chunks << shift;
        bits.position += width as usize;
        if last.is_some() {
            break;
        }
    }
    (value, bits.position)
}

#[cold]
#[inline(never)]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    crate::ir::constants::from_le_bytes(bytes.get(at..).unwrap_or_default())
}

/// How a field is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Variable6,
    Fixed(u8),
    Variable(u8),
    Literal(u64),
    Char6,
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
    pub(super) fn fixed(&mut self, width: u8) -> u64 {
        let value = self.word & ((1 << width) - 1);
        *self = Window { word: self.word >> width, used: self.used + u32::from(width) };
        value
    }

    /// A variable field that has only one chunk.
    #[inline(always)]
    pub(super) fn chunk(&mut self, width: u8) -> Option<u64> {
        Some(self.fixed(width)).filter(|chunk| chunk >> (width - 1) == 0)
    }

    /// How many bits have been taken, unless that is more than there were.
    #[inline(always)]
    pub(super) fn used(self) -> Option<usize> {
        (self.used <= PEEKED_BITS).then_some(self.used as usize)
    }
}
