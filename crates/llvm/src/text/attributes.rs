//! Attributes, calling conventions and the flags of instructions.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tinsel_mir::{Flags, Result};

use super::Text;
use super::lexer::{Kind, Tokens};
use crate::ir::attributes::{Argument, Attributes, KEYWORDS, MEMORY_READ, MEMORY_WRITE};
use crate::ir::opcodes::CONVENTIONS;
use crate::ir::types::Types;

/// Takes the current word if it is an attribute.
fn keyword(tokens: &mut Tokens) -> Option<&'static str> {
    static BY_BYTES: LazyLock<FxHashMap<&[u8], &str>> =
        LazyLock::new(|| KEYWORDS.iter().map(|&keyword| (keyword.as_bytes(), keyword)).collect());
    (tokens.token.kind == Kind::Word)
        .then(|| BY_BYTES.get(tokens.token.text).copied())?
        .inspect(|_| tokens.advance())
}

/// What follows `keyword`, unless that is a type.
fn argument(tokens: &mut Tokens, keyword: &str) -> Result<Argument> {
    Ok(match (keyword, tokens.token.mark) {
        ("align" | "alignstack", b'(') => Argument::Number(tokens.parenthesized(Tokens::unsigned)?),
        ("align" | "alignstack", _) => {
            tokens.eat(b'=');
            Argument::Number(tokens.unsigned()?)
        }
        ("memory", _) => Argument::Number(tokens.parenthesized(memory_effects)?),
        (_, b'(') => tokens.skip_group().map(|_| Argument::None)?,
        _ => Argument::None,
    })
}

/// Everything that `memory(...)` allows for any kind of memory.
fn memory_effects(tokens: &mut Tokens) -> Result<u64> {
    const EFFECTS: [(&str, u64); 4] = [
        ("none", 0),
        ("read", MEMORY_READ),
        ("write", MEMORY_WRITE),
        ("readwrite", MEMORY_READ | MEMORY_WRITE),
    ];
    let mut effects = 0;
    loop {
        if tokens.token.kind == Kind::Label {
            tokens.advance();
        }
        effects |= tokens.eat_from(&EFFECTS).ok_or_else(|| tokens.unexpected("a kind of access"))?;
        if !tokens.eat(b',') {
            return Ok(effects);
        }
    }
}

/// Adds a function's attribute to `attributes`, if one comes next.
fn function_attribute(tokens: &mut Tokens, attributes: &mut Attributes) -> Result<bool> {
    let first = tokens.token;
    if first.kind == Kind::String {
        let key = tokens.string()?;
        let value = if tokens.eat(b'=') { tokens.string()? } else { Default::default() };
        attributes.add_string_to_function(&key, &value).map_err(|error| first.blame(error))?;
    } else if let Some(keyword) = keyword(tokens) {
        attributes.add_to_function(keyword, argument(tokens, keyword)?);
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Reads the attributes of a group, and its closing brace.
pub(super) fn read_group(tokens: &mut Tokens) -> Result<Attributes> {
    let mut attributes = Attributes::default();
    extend_with_group(tokens, &mut attributes).map(|()| attributes)
}

fn extend_with_group(tokens: &mut Tokens, attributes: &mut Attributes) -> Result<()> {
    while !tokens.eat(b'}') {
        if !function_attribute(tokens, attributes)? {
            let unknown = tokens.expect_kind(Kind::Word, "an attribute")?;
            attributes.refuse(format!("`{}`", unknown.text.escape_ascii()));
            argument(tokens, "")?;
        }
    }
    Ok(())
}

impl<'a> Text<'a> {
    /// Reads the attributes of the result, at position 0, or of a parameter.
    #[inline]
    pub(super) fn param_attributes(
        &self,
        tokens: &mut Tokens<'a>,
        types: &mut Types,
        position: u32,
        attributes: &mut Attributes,
    ) -> Result<()> {
        loop {
            let first = tokens.token;
            if first.kind == Kind::String {
                attributes.add_string_to_param(position, &tokens.string()?);
                if tokens.eat(b'=') {
                    tokens.string()?;
                }
                continue;
            }
            let Some(keyword) = keyword(tokens) else { return Ok(()) };
            let argument = match keyword {
                "byval" | "elementtype" if tokens.token.mark == b'(' => {
                    Argument::Type(tokens.parenthesized(|tokens| self.ty(tokens, types))?)
                }
                _ => argument(tokens, keyword)?,
            };
            attributes.add_to_param(position, keyword, argument).map_err(|error| first.blame(error))?;
        }
    }

    /// Reads the attributes of a function or a call, which end before a function's own `align`.
    #[inline]
    pub(super) fn function_attributes(
        &self,
        tokens: &mut Tokens<'a>,
        attributes: &mut Attributes,
    ) -> Result<()> {
        loop {
            if let (Kind::Hash, Some(number)) = (tokens.token.kind, tokens.token.number()) {
                let token = tokens.next();
                let (start, group) = self
                    .groups
                    .get(&number)
                    .ok_or_else(|| token.blame(invalid!("`#{number}` is not defined")))?;
                if attributes.function.is_some() && group.function.is_some() {
                    extend_with_group(&mut self.tokens_at(*start), attributes)?;
                } else {
                    attributes.include(group);
                }
            } else if tokens.word_text() == b"align" || !function_attribute(tokens, attributes)? {
                return Ok(());
            }
        }
    }
}

impl Tokens<'_> {
    /// The number of the calling convention that comes next, or of C's.
    #[inline]
    pub(super) fn convention(&mut self) -> Result<u32> {
        let word = self.word_text();
        if self.eat_word("cc") {
            return self.unsigned().map(|number| u32::try_from(number).unwrap_or(u32::MAX));
        }
        if !word.ends_with(b"cc") && !word.contains(&b'_') && !word.starts_with(b"cc") {
            return Ok(0);
        }
        match (self.eat_from(&CONVENTIONS), word) {
            (Some(number), _) => Ok(number),
            (None, [b'c', b'c', digits @ ..]) if let Some(number) = super::lexer::decimal(digits) => {
                self.advance();
                Ok(u32::try_from(number).unwrap_or(u32::MAX))
            }
            (None, [.., b'c', b'c']) => {
                Err(self.token.blame(unsupported!("the calling convention `{}`", word.escape_ascii())))
            }
            _ => Ok(0),
        }
    }

    /// The flags that come next. The caller keeps those that its instruction can have.
    #[inline]
    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            flags |= match self.word_text() {
                b"nsw" | b"nusw" | b"inbounds" => Flags::NSW,
                b"nuw" => Flags::NUW,
                b"exact" => Flags::EXACT,
                b"disjoint" => Flags::DISJOINT,
                b"nneg" => Flags::NNEG,
                b"samesign" => Flags::empty(),
                b"nnan" => Flags::NNAN,
                b"ninf" => Flags::NINF,
                b"nsz" => Flags::NSZ,
                b"arcp" => Flags::ARCP,
                b"contract" => Flags::CONTRACT,
                b"afn" => Flags::AFN,
                b"reassoc" => Flags::REASSOC,
                b"fast" => crate::ir::opcodes::FAST_MATH,
                _ => return flags,
            };
            self.advance();
        }
    }
}
