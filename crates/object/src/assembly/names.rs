//! Names and strings, spelled so that the assembler takes them only as data.

use std::fmt::{self, Display, Write};

use tinsel_mir::{Error, Linkage, Result, Symbol, SymbolData};

/// `bytes` as a string constant.
pub(super) fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => out.write_char(byte.into()),
            _ => write!(out, "\\{byte:03o}"),
        })?;
        out.write_char('"')
    })
}

pub(super) fn with_offset(name: &str, offset: i64) -> String {
    if offset == 0 { name.to_owned() } else { format!("{name}{offset:+}") }
}

fn is_plain(name: &[u8]) -> bool {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    !name.is_empty() && name.iter().all(is_name_byte)
}

/// A name that other objects see, which must stay exactly as it is.
pub(super) fn global(name: &[u8]) -> Result<String> {
    // The assembler has no escapes in symbol names, reads `@` as a version, and keeps `.` for the current place.
    let is_quotable =
        |text: &&str| *text != "." && !text.contains(|c: char| c.is_control() || "\"\\@".contains(c));
    match str::from_utf8(name).ok().filter(is_quotable) {
        Some(text) if is_plain(name) && !matches!(name[0], b'0'..=b'9' | b'$') => Ok(text.to_owned()),
        Some(text) => Ok(format!("\"{text}\"")),
        None => {
            Err(Error::unsupported(format_args!("the name `{}` in assembly output", name.escape_ascii())))
        }
    }
}

pub(super) fn symbol(symbol: Symbol, data: &SymbolData) -> Result<String> {
    let name = &data.name[..];
    match data.linkage {
        Linkage::Private if is_plain(name) => Ok(format!(".L_{}", name.escape_ascii())),
        Linkage::Internal if is_plain(name) && !name.starts_with(b".L") && name != b"." => global(name),
        Linkage::Private | Linkage::Internal => Ok(format!(".L{symbol}")),
        _ => global(name),
    }
}
