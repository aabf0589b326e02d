//! The PTX names of symbols.
//!
//! Every name that the compiler makes up starts with `$` and a letter. A name that PTX cannot take as it is gets
//! `$_` in front, so no two symbols share a name and none collides with a label, slot or parameter.

use tinsel_mir::{Module, Symbol};

/// Identifiers that ptxas keeps for itself.
const RESERVED: &[&[u8]] = &[b"_", b"A7", b"WARP_SZ", b"function_name", b"inlined_at"];

/// The name under which the driver knows the kernel or variable called `name`.
///
/// A C identifier stays as it is. Otherwise `$_` goes in front, and each byte other than a letter, a digit or
/// `_` becomes `$` and two hexadecimal digits.
///
/// ```
/// assert_eq!(tinsel_nvptx::ptx_name(b"scale"), "scale");
/// assert_eq!(tinsel_nvptx::ptx_name(b"math::scale"), "$_math$3a$3ascale");
/// ```
pub fn ptx_name(name: &[u8]) -> String {
    let mut text = String::new();
    put_name(&mut text, name);
    text
}

pub(super) fn put_name(mut out: &mut String, name: &[u8]) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_legal = matches!(name.first(), Some(&first) if is_plain(first) && !first.is_ascii_digit())
        && name.iter().all(|&byte| is_plain(byte) || byte == b'$')
        && !RESERVED.contains(&name);
    if !is_legal {
        out.push_str("$_");
    }
    for &byte in name {
        if is_legal || is_plain(byte) {
            out.push(byte.into());
        } else {
            put!(out, "${byte:02x}");
        }
    }
}

pub(super) fn put_symbol(mut out: &mut String, module: &Module, symbol: Symbol) {
    match &*module.symbols[symbol].name {
        [] => put!(out, "$unnamed{}", symbol.as_u32()),
        name => put_name(out, name),
    }
}
