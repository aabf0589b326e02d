//! A position in a list of tokens, and the small steps that all parsing is made of.

use super::ast::Name;
use super::lex::{Kind, Token};
use crate::source::{Error, Result, Span};

/// How deeply loops, patterns and expressions may nest.
pub(super) const MAX_NESTING: usize = 64;

pub(super) struct Parser<'t> {
    tokens: &'t [Token],
    at: usize,
    depth: usize,
}

impl<'t> Parser<'t> {
    pub(super) fn new(tokens: &'t [Token]) -> Parser<'t> {
        Parser { tokens, at: 0, depth: 0 }
    }

    pub(super) fn at_end(&self) -> bool {
        self.at == self.tokens.len()
    }

    pub(super) fn peek(&self) -> Option<&'t Token> {
        self.tokens.get(self.at)
    }

    pub(super) fn peek_second(&self) -> Option<&'t Token> {
        self.tokens.get(self.at + 1)
    }

    pub(super) fn sees(&self, text: &str) -> bool {
        self.peek().is_some_and(|token| token.is(text))
    }

    /// Where the next token is, or the last one at the end.
    pub(super) fn span(&self) -> Span {
        self.peek().or(self.tokens.last()).map(|token| token.span).unwrap_or_default()
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        let found = self.peek().map_or("the end of the file".to_owned(), |token| format!("`{}`", token.text));
        self.span().error(format!("expected {wanted}, found {found}"))
    }

    pub(super) fn next(&mut self) -> Result<&'t Token> {
        let token = self.peek().ok_or_else(|| self.unexpected("more"))?;
        self.at += 1;
        Ok(token)
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let seen = self.sees(text);
        self.at += usize::from(seen);
        seen
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        self.token_of_kind(Kind::Word, "a name")
    }

    pub(super) fn string(&mut self) -> Result<Name> {
        self.token_of_kind(Kind::Text, "a string")
    }

    fn token_of_kind(&mut self, kind: Kind, description: &str) -> Result<Name> {
        let token =
            self.peek().filter(|token| token.kind == kind).ok_or_else(|| self.unexpected(description))?;
        self.at += 1;
        Ok(Name { text: token.text.clone(), span: token.span })
    }

    /// `keyword`, then an item.
    pub(super) fn after<T>(&mut self, keyword: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(keyword)?;
        item(self)
    }

    /// `keyword` and an item, or nothing.
    pub(super) fn optional<T>(
        &mut self,
        keyword: &str,
        item: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(keyword).then(|| item(self)).transpose()
    }

    /// One or more items with `separator` between them.
    pub(super) fn separated<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of comma-separated items between `open` and `close`.
    pub(super) fn enclosed<T>(
        &mut self,
        (open, close): (&str, &str),
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.enclosed(("(", ")"), item)
    }

    /// Any number of items between braces.
    pub(super) fn braced<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("{")?;
        std::iter::from_fn(|| (!self.eat("}")).then(|| item(self))).collect()
    }

    /// The tokens between a brace and its match.
    pub(super) fn braced_tokens(&mut self) -> Result<&'t [Token]> {
        let open = self.span();
        self.expect("{")?;
        let (start, mut depth) = (self.at, 1);
        while depth > 0 {
            let token = self.next().map_err(|_| open.error("this `{` is never closed"))?;
            depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        }
        Ok(&self.tokens[start..self.at - 1])
    }

    /// Parses something that can hold itself.
    pub(super) fn nested<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.span().error(format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = item(self);
        self.depth -= 1;
        parsed
    }
}
