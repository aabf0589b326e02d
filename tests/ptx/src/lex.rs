//! PTX text as tokens.

use crate::{Fault, Result, fault};

/// A name, number, directive, dotted instruction name, quoted string or punctuation mark.
#[derive(Clone, Copy)]
struct Token<'t> {
    text: &'t str,
    line: u32,
}

pub(crate) struct Tokens<'t> {
    tokens: Vec<Token<'t>>,
    at: usize,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

/// The length of the token, comment or space that starts `text`.
fn length(text: &str, first: char) -> usize {
    let through =
        |end: &str, from: usize| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    match first {
        '/' if text.starts_with("//") => through("\n", 2),
        '/' if text.starts_with("/*") => through("*/", 2),
        '"' => through("\"", 1),
        _ if is_word(first) => {
            let end = text.find(|c| !is_word(c)).unwrap_or(text.len());
            if text[end..].starts_with("::") { end + 2 + length(&text[end + 2..], first) } else { end }
        }
        _ => first.len_utf8(),
    }
}

impl<'t> Tokens<'t> {
    pub(crate) fn new(mut rest: &'t str) -> Tokens<'t> {
        let (mut tokens, mut line) = (Vec::new(), 1);
        while let Some(first) = rest.chars().next() {
            let text;
            (text, rest) = rest.split_at(length(rest, first));
            if !first.is_whitespace() && !text.starts_with("//") && !text.starts_with("/*") {
                tokens.push(Token { text, line });
            }
            line += text.matches('\n').count() as u32;
        }
        Tokens { tokens, at: 0 }
    }

    /// The next token, or an empty string at the end.
    pub(crate) fn peek(&self) -> &'t str {
        self.tokens.get(self.at).map_or("", |token| token.text)
    }

    pub(crate) fn next(&mut self) -> Result<&'t str> {
        let token = self.tokens.get(self.at).ok_or_else(|| fault!("the text ends early"))?;
        self.at += 1;
        Ok(token.text)
    }

    /// The line of the token that was taken last.
    pub(crate) fn line(&self) -> u32 {
        self.tokens.get(self.at.saturating_sub(1)).map_or(1, |token| token.line)
    }

    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    pub(crate) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(crate) fn unexpected(&self, wanted: &str) -> Fault {
        fault!("expected {wanted}, not `{}`", self.peek())
    }

    pub(crate) fn skip_line(&mut self) {
        let line = self.line();
        self.at += self.tokens[self.at..].iter().take_while(|token| token.line == line).count();
    }

    pub(crate) fn skip_through(&mut self, end: &str) -> Result<()> {
        while self.next()? != end {}
        Ok(())
    }

    pub(crate) fn at_number(&self) -> bool {
        self.peek().starts_with(|c: char| c.is_ascii_digit() || c == '-')
    }

    /// An integer, or the bits of a float written in hexadecimal.
    pub(crate) fn number(&mut self) -> Result<u64> {
        let negative = self.eat("-");
        let text = self.peek().trim_end_matches('U');
        let value = match text.get(..2) {
            Some("0x" | "0X" | "0f" | "0F" | "0d" | "0D") => u64::from_str_radix(&text[2..], 16),
            Some("0b") => u64::from_str_radix(&text[2..], 2),
            _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }),
        };
        let value = value.map_err(|_| self.unexpected("a number"))?;
        self.at += 1;
        Ok(if negative { value.wrapping_neg() } else { value })
    }

    /// The `+ N` after a name, or 0.
    pub(crate) fn offset(&mut self) -> Result<u64> {
        if self.eat("+") || self.peek() == "-" { self.number() } else { Ok(0) }
    }
}
