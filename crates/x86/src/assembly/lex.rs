//! From assembly text to tokens.

use tinsel_mir::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'t> {
    Word(&'t str),
    /// Anything that starts with a digit, such as `0x10`, `10h` or the label `1f`.
    Number(&'t str),
    /// What stands between double quotes, with its escapes.
    Text(&'t str),
    Character(u8),
    Punctuation(&'t str),
    /// The end of a statement.
    End,
}

/// The tokens of `text` with their offsets. The last is an [`End`](Token::End).
pub(super) fn tokenize(text: &str) -> Result<Vec<(Token<'_>, usize)>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let (token, length) =
            next_token(&text[at..]).map_err(|problem| Error::invalid(place(text, at, problem)))?;
        tokens.extend(token.map(|token| (token, at)));
        at += length;
    }
    tokens.push((Token::End, at));
    Ok(tokens)
}

/// `problem`, and the line of `text` that holds offset `at`.
pub(super) fn place(text: &str, at: usize, problem: impl std::fmt::Display) -> String {
    const MOST_SHOWN: usize = 100;
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default().trim();
    let shown: String = line.chars().take(MOST_SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("{problem}, in the assembly `{shown}`")
}

fn next_token(text: &str) -> Result<(Option<Token<'_>>, usize), &'static str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$') || !c.is_ascii();
    let word = || &text[..text.find(|c| !in_word(c)).unwrap_or(text.len())];
    let (token, length) = match text.as_bytes() {
        [b'\n' | b';', ..] => (Token::End, 1),
        [0..=b' ', ..] => return Ok((None, 1)),
        [b'#', ..] | [b'/', b'/', ..] => return Ok((None, text.find('\n').unwrap_or(text.len()))),
        [b'/', b'*', ..] => return Ok((None, text[2..].find("*/").ok_or("a comment does not end")? + 4)),
        [b'"', rest @ ..] => {
            let mut length = 0;
            while *rest.get(length).ok_or("a string does not end")? != b'"' {
                length += 1 + usize::from(rest[length] == b'\\');
            }
            (Token::Text(&text[1..=length]), length + 2)
        }
        [b'\'', b'\\', letter @ 0..0x80, b'\'', ..] => (Token::Character(escaped(*letter)), 4),
        [b'\'', letter @ 0..0x80, b'\'', ..] => (Token::Character(*letter), 3),
        [b'0'..=b'9', ..] => (Token::Number(word()), word().len()),
        [b'<', b'<', ..] | [b'>', b'>', ..] => (Token::Punctuation(&text[..2]), 2),
        [first, ..] if *first == b'$' || word().is_empty() => (Token::Punctuation(&text[..1]), 1),
        _ => (Token::Word(word()), word().len()),
    };
    Ok((Some(token), length))
}

fn escaped(letter: u8) -> u8 {
    match letter {
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        other => other,
    }
}

/// The bytes that a [`Token::Text`] stands for.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    let number = |digits: &[u8], radix, most| {
        let values = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        values.fold((0u32, 0), |(sum, count), value| (sum.wrapping_mul(radix).wrapping_add(value), count + 1))
    };
    loop {
        let ((value, digits), skipped) = match rest {
            [] => return bytes,
            [b'\\', b'0'..=b'7', ..] => (number(&rest[1..], 8, 3), 1),
            [b'\\', b'x' | b'X', digits @ ..] => (number(digits, 16, usize::MAX), 2),
            [b'\\', letter, ..] => ((escaped(*letter).into(), 0), 2),
            [byte, ..] => (((*byte).into(), 0), 1),
        };
        bytes.push(value as u8);
        rest = &rest[skipped + digits..];
    }
}
