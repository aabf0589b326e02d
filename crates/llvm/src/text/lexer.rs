//! Tokens. The text is bytes: only names and strings may hold any that are not ASCII.

use std::borrow::Cow;

use tinsel_mir::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, a type such as `i32`, or `...`.
    Word,
    /// `name:`, which starts a block or a field of a debug node.
    Label,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `$name`.
    Comdat,
    /// `!name` or `!7`. Before a brace or a string, `!` is punctuation.
    Metadata,
    /// `#7`, or a debug record's `#name`.
    Hash,
    /// `^7`.
    Summary,
    Number,
    String,
    /// Any other byte.
    Punctuation,
    /// A string or a comment that never ends.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    quoted: bool,
    /// The byte, if the token is punctuation, and otherwise 0.
    pub mark: u8,
    pub start: u32,
    /// Without its sigil, quotes or colon.
    pub text: &'a [u8],
}

/// The name of a value, a block, a type or a comdat.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Name::Number(number) => write!(out, "{number}"),
            Name::Text(text) => write!(out, "{}", text.escape_ascii()),
        }
    }
}

impl<'a> Token<'a> {
    /// The token's text as a number, if it is only digits.
    #[inline]
    pub(super) fn number(&self) -> Option<u32> {
        if self.quoted { None } else { u32::try_from(decimal(self.text)?).ok() }
    }

    #[inline(always)]
    pub(super) fn name(&self) -> Name<'a> {
        self.number().map_or_else(|| Name::Text(self.bytes()), Name::Number)
    }

    /// The text, with `\\` and `\41` replaced.
    #[inline]
    pub(super) fn bytes(&self) -> Cow<'a, [u8]> {
        if self.quoted && self.text.contains(&b'\\') { unescape(self.text).into() } else { self.text.into() }
    }

    /// Points `error` at this token.
    pub(super) fn blame(&self, error: Error) -> Error {
        error.at(self.start as usize)
    }
}

/// The number in `digits`, if there are some and it fits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    let mut number = 0u64;
    for &digit in digits {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        number = number.checked_mul(10)?.checked_add(digit.into())?;
    }
    (!digits.is_empty()).then_some(number)
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let Some(&first) = text.first() {
        let (byte, len) = match *text {
            [b'\\', b'\\', ..] => (first, 2),
            [b'\\', high, low, ..] => {
                digit(high).zip(digit(low)).map_or((first, 1), |(high, low)| (high << 4 | low, 3))
            }
            _ => (first, 1),
        };
        bytes.push(byte);
        text = &text[len..];
    }
    bytes
}

/// Which bytes a name may hold without quotes.
static IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128u8 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// What a byte starts.
#[derive(Clone, Copy)]
enum Start {
    Space,
    Punctuation,
    Word(Kind),
    Sigil(Kind),
    Quote,
    Comment,
}

static STARTS: [Start; 256] = {
    let mut table = [Start::Punctuation; 256];
    let mut byte = 0;
    while byte < 128u8 {
        table[byte as usize] = match byte {
            b'%' => Start::Sigil(Kind::Local),
            b'@' => Start::Sigil(Kind::Global),
            b'$' => Start::Sigil(Kind::Comdat),
            b'!' => Start::Sigil(Kind::Metadata),
            b'#' => Start::Sigil(Kind::Hash),
            b'^' => Start::Sigil(Kind::Summary),
            b'"' => Start::Quote,
            b';' | b'/' => Start::Comment,
            b'0'..=b'9' | b'-' | b'+' => Start::Word(Kind::Number),
            _ if IS_NAME_BYTE[byte as usize] => Start::Word(Kind::Word),
            _ if byte.is_ascii_whitespace() => Start::Space,
            _ => Start::Punctuation,
        };
        byte += 1;
    }
    table
};

/// The tokens of the input from some place on, with one of lookahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tokens<'a> {
    bytes: &'a [u8],
    /// Where the current token ends.
    end: usize,
    pub token: Token<'a>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(bytes: &'a [u8], start: usize) -> Tokens<'a> {
        let token = Token { kind: Kind::End, quoted: false, mark: 0, start: 0, text: &[] };
        let mut tokens = Tokens { bytes, end: start, token };
        tokens.advance();
        tokens
    }

    /// Takes the current token.
    #[inline]
    pub(super) fn next(&mut self) -> Token<'a> {
        let token = self.token;
        self.advance();
        token
    }

    /// The token after the current one.
    pub(super) fn peek(&self) -> Token<'a> {
        Tokens::new(self.bytes, self.end).token
    }

    /// Moves to the next token. The usual ones need no call, and so no registers saved.
    pub(super) fn advance(&mut self) {
        let bytes = self.bytes;
        let mut start = self.end + usize::from(bytes.get(self.end) == Some(&b' '));
        while let Some(&first) = bytes.get(start) {
            match STARTS[usize::from(first)] {
                Start::Space => start += 1,
                Start::Punctuation => return self.punctuation(start),
                Start::Word(kind) => return self.word(kind, start),
                Start::Sigil(kind) => return self.sigil(kind, start),
                Start::Quote => return self.quoted(Kind::String, start, start),
                Start::Comment => return self.advance_past_comments(start),
            }
        }
        self.set(Kind::End, start, start..start, start);
    }

    #[inline(never)]
    fn advance_past_comments(&mut self, first: usize) {
        let mut start = first;
        while let Some(end) = self.comment_end(start) {
            start = self.bytes.len() - self.bytes[end..].trim_ascii_start().len();
        }
        self.end = start;
        match self.bytes[start..] {
            [b'/', b'*', ..] => self.set(Kind::Unclosed, start, start..start, self.bytes.len()),
            _ if start == first => self.punctuation(start),
            _ => self.advance(),
        }
    }

    #[inline(always)]
    fn punctuation(&mut self, at: usize) {
        self.set(Kind::Punctuation, at, at..at + 1, at + 1);
        self.token.mark = self.bytes[at];
    }

    #[inline(always)]
    fn sigil(&mut self, kind: Kind, start: usize) {
        let end = self.name_end(start + 1);
        match self.bytes.get(end) {
            Some(b':') if kind == Kind::Comdat => self.set(Kind::Label, start, start..end, end + 1),
            _ if end > start + 1 => self.set(kind, start, start + 1..end, end),
            Some(b'"') if matches!(kind, Kind::Local | Kind::Global | Kind::Comdat) => {
                self.quoted(kind, start, end)
            }
            _ => self.punctuation(start),
        }
    }

    #[inline(always)]
    fn set(&mut self, kind: Kind, start: usize, text: std::ops::Range<usize>, end: usize) {
        self.token = Token { kind, quoted: false, mark: 0, start: start as u32, text: &self.bytes[text] };
        self.end = end;
    }

    #[inline(always)]
    fn name_end(&self, start: usize) -> usize {
        let mut end = start;
        while self.bytes.get(end).is_some_and(|&byte| IS_NAME_BYTE[usize::from(byte)]) {
            end += 1;
        }
        end
    }

    #[inline(always)]
    fn word(&mut self, kind: Kind, start: usize) {
        let mut end = self.name_end(start + 1);
        match self.bytes.get(end) {
            Some(b':') => return self.set(Kind::Label, start, start..end, end + 1),
            Some(b'+') if kind == Kind::Number => end = self.name_end(end + 1),
            _ => {}
        }
        self.set(kind, start, start..end, end);
    }

    #[inline(never)]
    fn quoted(&mut self, kind: Kind, start: usize, quote: usize) {
        let Some(close) = self.string_end(quote) else {
            return self.set(Kind::Unclosed, start, start..start, self.bytes.len());
        };
        let is_label = kind == Kind::String && self.bytes.get(close + 1) == Some(&b':');
        self.set(
            if is_label { Kind::Label } else { kind },
            start,
            quote + 1..close,
            close + 1 + usize::from(is_label),
        );
        self.token.quoted = true;
    }

    fn string_end(&self, quote: usize) -> Option<usize> {
        memchr::memchr(b'"', &self.bytes[quote + 1..]).map(|len| quote + 1 + len)
    }

    /// Where the comment that starts at `start` ends, if one starts there and does end.
    fn comment_end(&self, start: usize) -> Option<usize> {
        match &self.bytes[start..] {
            rest @ [b';', ..] => Some(start + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|len| start + len + 4),
            _ => None,
        }
    }

    /// Skips from the current `(`, `[` or `{` past its partner, without making tokens. Gives the end.
    pub(super) fn skip_group(&mut self) -> Result<usize> {
        let open = self.token;
        let close = match open.mark {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            _ => return Err(self.unexpected("a bracket")),
        };
        let unclosed = || open.blame(invalid!("this `{}` is never closed", char::from(open.mark)));
        let (mut at, mut next, mut depth) = (self.end, 0, 1u32);
        while depth > 0 {
            // The next bracket or quote counts unless a comment comes first and hides it.
            if next < at {
                next =
                    at + memchr::memchr3(open.mark, close, b'"', &self.bytes[at..]).ok_or_else(unclosed)?;
            }
            if let Some(start) = memchr::memchr2(b';', b'/', &self.bytes[at..next]).map(|len| at + len) {
                let is_comment = self.bytes[start] == b';' || self.bytes[start + 1] == b'*';
                at = if is_comment { self.comment_end(start).ok_or_else(unclosed)? } else { start + 1 };
                continue;
            }
            at = next + 1;
            match self.bytes[next] {
                b'"' => at = self.string_end(next).ok_or_else(unclosed)? + 1,
                bracket if bracket == close => depth -= 1,
                _ => depth += 1,
            }
        }
        self.end = at;
        self.advance();
        Ok(at)
    }

    /// Skips tokens up to a comma or a closing bracket that is outside all brackets. Gives the first global.
    pub(super) fn skip_item(&mut self) -> Result<Option<Token<'a>>> {
        let (mut depth, mut global) = (0u32, None);
        loop {
            match (self.token.kind, self.token.mark) {
                (Kind::End | Kind::Unclosed, _) => return Err(self.unexpected("a closing bracket")),
                (Kind::Global, _) => global = global.or(Some(self.token)),
                (_, b',' | b')' | b']' | b'}' | b'>') if depth == 0 => return Ok(global),
                (_, b'(' | b'[' | b'{' | b'<') => depth += 1,
                (_, b')' | b']' | b'}' | b'>') => depth -= 1,
                _ => {}
            }
            self.advance();
        }
    }

    /// The current word, or nothing if the token is of another kind.
    #[inline]
    pub(super) fn word_text(&self) -> &'a [u8] {
        if self.token.kind == Kind::Word { self.token.text } else { &[] }
    }

    /// Takes the current token if it is the punctuation `mark`.
    #[inline]
    pub(super) fn eat(&mut self, mark: u8) -> bool {
        self.advance_if(self.token.mark == mark)
    }

    #[inline]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.advance_if(self.word_text() == word.as_bytes())
    }

    #[inline]
    fn advance_if(&mut self, matches: bool) -> bool {
        if matches {
            self.advance();
        }
        matches
    }

    /// Takes the current word if `table` has a row for it.
    pub(super) fn eat_from<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        crate::ir::opcodes::by_name(table, self.word_text()).inspect(|_| self.advance())
    }

    /// Takes a comma, and says whether something other than metadata follows it.
    #[inline]
    pub(super) fn more(&mut self) -> bool {
        self.eat(b',') && self.token.kind != Kind::Metadata
    }

    #[inline]
    pub(super) fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(format_args!("`{}`", char::from(mark)))) }
    }

    #[inline]
    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.unexpected(format_args!("`{word}`"))) }
    }

    #[inline]
    pub(super) fn expect_kind(&mut self, kind: Kind, wanted: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.next()) } else { Err(self.unexpected(wanted)) }
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.expect_kind(Kind::String, "a string").map(|token| token.bytes())
    }

    #[inline]
    pub(super) fn unsigned(&mut self) -> Result<u64> {
        let number = decimal(self.token.text).filter(|_| self.token.kind == Kind::Number);
        number.inspect(|_| self.advance()).ok_or_else(|| self.unexpected("a number"))
    }

    /// What `read` reads between parentheses.
    pub(super) fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let inside = read(self)?;
        self.expect(b')').map(|()| inside)
    }

    /// `addrspace(N)`, if it comes next.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u64>> {
        if self.eat_word("addrspace") { self.parenthesized(Self::unsigned).map(Some) } else { Ok(None) }
    }

    /// The error for finding the current token in place of what was `wanted`.
    #[cold]
    pub(super) fn unexpected(&self, wanted: impl std::fmt::Display) -> Error {
        const SHOWN_BYTES: usize = 40;
        let spelling = &self.bytes[self.token.start as usize..self.end];
        self.token.blame(match self.token.kind {
            Kind::End => invalid!("expected {wanted}, but the input ends"),
            Kind::Unclosed => invalid!("this string or comment is never closed"),
            _ => invalid!(
                "expected {wanted}, found `{}`",
                spelling[..spelling.len().min(SHOWN_BYTES)].escape_ascii()
            ),
        })
    }
}
