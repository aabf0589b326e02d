//! How names, flags and signatures are spelled, wherever they appear.

use std::fmt::{self, Display, Formatter, Write};

use super::lexer::is_name_byte;
use crate::{Align, CallConv, LaunchBounds, Module, Param, Signature, SourceLocation, Symbol};

/// `bytes` in quotation marks, with `\xx` for all but printable ASCII.
pub(super) fn quoted(bytes: &(impl AsRef<[u8]> + ?Sized)) -> impl Display {
    let bytes = bytes.as_ref();
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for &byte in bytes {
            if (b' '..=b'~').contains(&byte) && !matches!(byte, b'"' | b'\\') {
                out.write_char(byte.into())?;
            } else {
                write!(out, "\\{byte:02x}")?;
            }
        }
        out.write_char('"')
    })
}

/// The inverse of [`quoted`], for the text between the marks.
pub(super) fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut pieces = text.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_first_chunk::<2>()?;
        let [high, low] = digits.map(|digit| char::from(digit).to_digit(16));
        bytes.push((high? << 4 | low?) as u8);
        bytes.extend_from_slice(rest);
    }
    Some(bytes)
}

pub(super) fn symbol(module: &Module, symbol: Symbol) -> impl Display {
    let name = module.symbols.get(symbol).map_or(&[][..], |data| &data.name);
    fmt::from_fn(move |out| match name.first() {
        None => write!(out, "@{}", symbol.as_u32()),
        Some(first) if !first.is_ascii_digit() && name.iter().copied().all(is_name_byte) => {
            write!(out, "@{}", name.escape_ascii())
        }
        Some(_) => write!(out, "@{}", quoted(name)),
    })
}

/// `+8` or `-8`, or nothing for zero.
pub(super) fn offset(offset: i64) -> impl Display {
    fmt::from_fn(move |out| if offset == 0 { Ok(()) } else { write!(out, "{offset:+}") })
}

pub(super) fn location(at: SourceLocation) -> impl Display {
    fmt::from_fn(move |out| write!(out, "at {}:{}:{}", at.file, at.line, at.column))
}

/// `items` with commas between them.
pub(super) fn list<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        let mut items = items.clone().into_iter();
        items.next().map_or(Ok(()), |first| first.fmt(out))?;
        items.try_for_each(|item| write!(out, ", {item}"))
    })
}

/// The name of each flag in lower case, after `separator`.
pub(super) fn flags(separator: &str, flags: impl bitflags::Flags + 'static) -> impl Display {
    fmt::from_fn(move |out| {
        flags.iter_names().try_for_each(|(name, _)| write!(out, "{separator}{}", name.to_ascii_lowercase()))
    })
}

/// Sets the flag that `word` names, if there is one.
pub(super) fn set_flag<F: bitflags::Flags + Copy>(flags: &mut F, word: &str) -> bool {
    let found = F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(word));
    found.inspect(|flag| flags.insert(*flag.value())).is_some()
}

/// Each launch bound's keyword and numbers.
pub(super) fn launch_bounds(bounds: &mut LaunchBounds) -> [(&'static str, &mut [u32]); 6] {
    [
        ("max_threads", &mut bounds.max_threads),
        ("required_threads", &mut bounds.required_threads),
        ("cluster_blocks", &mut bounds.cluster_blocks),
        ("max_cluster_blocks", std::slice::from_mut(&mut bounds.max_cluster_blocks)),
        ("min_blocks", std::slice::from_mut(&mut bounds.min_blocks)),
        ("max_registers", std::slice::from_mut(&mut bounds.max_registers)),
    ]
}

impl Display for Param {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}{}", self.ty, flags(" ", self.flags))?;
        if self.align != Align::ONE {
            write!(out, " align {}", self.align.bytes())?;
        }
        let numbers = [("size", self.bytes, 0), ("offset", self.offset, 0), ("parts", self.parts, 1)];
        let stated = numbers.into_iter().filter(|(_, number, default)| number != default);
        stated.into_iter().try_for_each(|(word, number, _)| write!(out, " {word} {number}"))
    }
}

/// As in MIR text: `(ptr, ...) -> i32`.
impl Display for Signature {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut params: Vec<&dyn Display> = self.params.iter().map(|param| param as _).collect();
        if let Some(fixed) = self.variadic_after {
            params.insert(params.len().min(fixed as usize), &"...");
        }
        write!(out, "({})", list(&params))?;
        match &self.results[..] {
            [] => {}
            [result] if *result == Param::new(result.ty) => write!(out, " -> {result}")?,
            results => write!(out, " -> ({})", list(results))?,
        }
        if self.conv == CallConv::C { Ok(()) } else { write!(out, " {}", self.conv) }
    }
}
