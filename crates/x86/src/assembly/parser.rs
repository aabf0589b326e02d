//! Statements and labels, and the small steps that all parsing is made of.

use rustc_hash::FxHashMap;
use tinsel_mir::{Error, Result};

use super::lex::{self, Token};
use super::program::{MAX_BYTES, Meaning, NameId, Program};

/// The most tokens that `.rept` may have parsed over again.
const MAX_REPEATED_TOKENS: usize = 1 << 22;

/// Where a piece of assembly stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// Among a function's compiled code.
    Statement,
    /// As the body of a naked function.
    NakedFunction,
    Module,
}

pub(super) struct Parser<'t> {
    tokens: Vec<(Token<'t>, usize)>,
    at: usize,
    pub program: Program,
    pub scope: Scope,
    pub is_intel: bool,
    /// How deeply the current expression nests.
    pub depth: usize,
    /// For each number that is used as a label, its last and its next place.
    numbered_labels: FxHashMap<&'t str, [Option<NameId>; 2]>,
    /// For each open `.rept`, where its body starts and how many more times it runs.
    repeats: Vec<(usize, u64)>,
    repeated_tokens: usize,
    /// What `.previous` returns to, and the same pair for each `.pushsection`.
    pub previous_section: usize,
    pub section_stack: Vec<(usize, usize)>,
    /// The register and offset of the frame's address, for each `.cfi_remember_state` and then for now.
    pub frame_addresses: Vec<(u16, i32)>,
}

/// Adds `text` to `program`.
pub(super) fn parse(text: &str, program: Program, scope: Scope, is_intel: bool) -> Result<Program> {
    let mut parser = Parser {
        tokens: lex::tokenize(text)?,
        at: 0,
        program,
        scope,
        is_intel,
        depth: 0,
        numbered_labels: FxHashMap::default(),
        repeats: Vec::new(),
        repeated_tokens: 0,
        previous_section: 0,
        section_stack: Vec::new(),
        frame_addresses: Vec::new(),
    };
    while let Some(&(_, offset)) = parser.tokens.get(parser.at) {
        parser.statement().map_err(|error| Error::new(error.kind(), lex::place(text, offset, &error)))?;
        parser.at += 1;
    }
    if !parser.repeats.is_empty() {
        return Err(Error::invalid("a `.rept` in assembly has no `.endr`"));
    }
    match parser.numbered_labels.iter().filter(|(_, [_, next])| next.is_some()).map(|entry| entry.0).min() {
        Some(number) => {
            Err(Error::invalid(format_args!("no label `{number}` follows `{number}f` in assembly")))
        }
        None => Ok(parser.program),
    }
}

impl<'t> Parser<'t> {
    /// Parses up to the next [`Token::End`].
    fn statement(&mut self) -> Result<()> {
        while self.peek_at(1) == Token::Punctuation(":") && self.peek() != Token::End {
            self.label()?;
        }
        match (self.peek(), self.peek_at(1)) {
            (Token::End, _) => {}
            (_, Token::Punctuation("=")) => self.assignment("=")?,
            (Token::Word(word), _) if word.starts_with('.') => {
                self.next();
                self.directive(&word.to_ascii_lowercase())?;
            }
            _ => self.instruction()?,
        }
        if self.program.size > MAX_BYTES {
            return Err(Error::unsupported(format_args!("more than {MAX_BYTES} bytes")));
        }
        if self.at_end() { Ok(()) } else { Err(self.unexpected("the end of the statement")) }
    }

    fn label(&mut self) -> Result<()> {
        let name = match self.peek() {
            Token::Number(number) if number.bytes().all(|digit| digit.is_ascii_digit()) => {
                self.next();
                let [last, next] = self.numbered_labels.entry(number).or_default();
                *last.insert(next.take().unwrap_or_else(|| self.program.nameless()))
            }
            _ => self.name()?,
        };
        self.expect(":")?;
        self.program.bind(name)
    }

    /// The place of the label `number` that is next, or else that was last.
    pub(super) fn numbered_label(&mut self, number: &'t str, is_ahead: bool) -> Result<NameId> {
        let [last, next] = self.numbered_labels.entry(number).or_default();
        if is_ahead {
            return Ok(*next.get_or_insert_with(|| self.program.nameless()));
        }
        last.ok_or_else(|| Error::invalid(format_args!("no label `{number}` comes before `{number}b`")))
    }

    /// A name, `separator` and its value.
    pub(super) fn assignment(&mut self, separator: &str) -> Result<()> {
        let name = self.name()?;
        self.expect(separator)?;
        let value = self.value()?;
        let entry = &mut self.program.names[name];
        if !matches!(entry.meaning, Meaning::Undefined | Meaning::Equal(_)) || entry.text == "." {
            return Err(Error::invalid(format_args!("`{}` already stands for a place", entry.text)));
        }
        entry.meaning = Meaning::Equal(value);
        Ok(())
    }

    /// Starts a body that runs `count` times.
    pub(super) fn start_repeat(&mut self, count: u64) -> Result<()> {
        if count > 0 {
            self.repeats.push((self.at, count - 1));
            return Ok(());
        }
        let mut open = 1;
        let length = self.tokens[self.at..].iter().position(|&(token, _)| {
            open += i32::from(token == Token::Word(".rept")) - i32::from(token == Token::Word(".endr"));
            open == 0
        });
        self.at += length.ok_or_else(|| Error::invalid("it has no `.endr`"))? + 1;
        Ok(())
    }

    pub(super) fn end_repeat(&mut self) -> Result<()> {
        let (start, count) = self.repeats.pop().ok_or_else(|| Error::invalid("no `.rept` is open"))?;
        if count > 0 {
            self.repeated_tokens += self.at - start;
            self.at = start;
            self.repeats.push((start, count - 1));
        }
        if self.repeated_tokens > MAX_REPEATED_TOKENS {
            return Err(Error::unsupported(format_args!("repeating more than {MAX_REPEATED_TOKENS} tokens")));
        }
        Ok(())
    }

    pub(super) fn peek_at(&self, ahead: usize) -> Token<'t> {
        self.tokens.get(self.at + ahead).map_or(Token::End, |entry| entry.0)
    }

    pub(super) fn peek(&self) -> Token<'t> {
        self.peek_at(0)
    }

    pub(super) fn at_end(&self) -> bool {
        self.peek() == Token::End
    }

    /// Takes a token, but never the end of the statement.
    pub(super) fn next(&mut self) -> Token<'t> {
        let token = self.peek();
        self.at += usize::from(token != Token::End);
        token
    }

    /// Whether the next token is this punctuation, or this word in either case.
    pub(super) fn sees(&self, text: &str) -> bool {
        matches!(self.peek(), Token::Punctuation(found) | Token::Word(found) if found.eq_ignore_ascii_case(text))
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let is_there = self.sees(text);
        self.at += usize::from(is_there);
        is_there
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        let found = match self.peek() {
            Token::Word(text) | Token::Number(text) | Token::Punctuation(text) => format!("`{text}`"),
            Token::Text(_) | Token::Character(_) => "quoted text".to_owned(),
            Token::End => "the end of the statement".to_owned(),
        };
        Error::invalid(format_args!("expected {wanted}, found {found}"))
    }

    pub(super) fn word(&mut self) -> Result<&'t str> {
        let Token::Word(word) = self.peek() else { return Err(self.unexpected("a name")) };
        self.next();
        Ok(word)
    }

    /// A symbol's name, which may be quoted.
    pub(super) fn name(&mut self) -> Result<NameId> {
        if let Token::Text(text) = self.peek()
            && !text.is_empty()
        {
            self.next();
            return Ok(self.program.name(&String::from_utf8_lossy(&lex::unescape(text))));
        }
        self.word().map(|word| self.program.name(word))
    }

    /// Any number of items with commas between them, up to the end of the statement.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.at_end() && (items.is_empty() || self.eat(",")) {
            items.push(item(self)?);
        }
        Ok(items)
    }
}
