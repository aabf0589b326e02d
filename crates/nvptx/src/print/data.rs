//! Variables and their initial contents.

use tinsel_mir::{Data, DataReloc, Error, Linkage, Module, Result, Symbol, SymbolKind};

use super::declaration::linkage;
use super::name::put_symbol;
use super::put_number;
use crate::architecture::Version;
use crate::space;

/// PTX spells out every byte up to the last that is not zero.
const MAX_SPELLED_BYTES: u64 = 1 << 28;
/// The first version in which an address can be cut into bytes.
const MASKED_ADDRESSES: Version = 71;

/// Declares the variable `symbol`, and gives the version that this needs.
pub(super) fn put_variable(mut out: &mut String, module: &Module, symbol: Symbol) -> Result<Version> {
    let variable = &module.symbols[symbol];
    let SymbolKind::Data { bytes, contents } = &variable.kind else { return Ok(0) };
    let contents = contents.as_ref().filter(|data| !data.is_zero());
    let space = match space::home(variable) {
        _ if variable.tls.is_some() => return Err(Error::unsupported("thread-local storage, on a GPU")),
        space::GLOBAL => "global",
        space::CONSTANT => "const",
        space::SHARED if contents.is_none() => "shared",
        space::SHARED => return Err(Error::invalid("shared memory cannot have initial contents")),
        other => return Err(Error::unsupported(format_args!("a variable in address space {other}"))),
    };
    let is_word = |field: &DataReloc| field.bytes == 8 && field.offset.is_multiple_of(8);
    let relocs = contents.map_or(&[][..], |data| &data.relocs);
    let unit =
        if !relocs.is_empty() && relocs.iter().all(is_word) && bytes.is_multiple_of(8) { 8 } else { 1 };
    let is_common = variable.linkage == Linkage::Common && space == "global";
    let linkage = if is_common { ".common " } else { linkage(variable) };
    put!(out, "{linkage}.{space} .align {} .u{} ", variable.align.bytes().max(unit), unit * 8);
    put_symbol(out, module, symbol);
    match bytes / unit {
        0 if !variable.is_defined() => out.push_str("[]"),
        count => put!(out, "[{}]", count.max(1)),
    }
    if let Some(data) = contents {
        put_contents(out, module, data, unit as usize)?;
    }
    out.push_str(";\n");
    Ok(if unit == 1 && !relocs.is_empty() { MASKED_ADDRESSES } else { 0 })
}

fn put_contents(mut out: &mut String, module: &Module, data: &Data, unit: usize) -> Result<()> {
    let ends = [
        data.chunks.last().map(|chunk| chunk.offset + chunk.bytes.len() as u64),
        data.relocs.last().map(|field| field.offset + u64::from(field.bytes)),
    ];
    let end = ends.into_iter().flatten().max().unwrap_or(0);
    if end > MAX_SPELLED_BYTES {
        return Err(Error::unsupported(format_args!(
            "initial contents of more than {MAX_SPELLED_BYTES} bytes"
        )));
    }
    let mut image = vec![0; (end as usize).next_multiple_of(unit)];
    for chunk in &data.chunks {
        image[chunk.offset as usize..][..chunk.bytes.len()].copy_from_slice(&chunk.bytes);
    }
    let mut fields = data.relocs.iter().peekable();
    for (element, offset) in image.chunks(unit).zip((0u64..).step_by(unit)) {
        out.push_str(if offset == 0 { " = {" } else { ", " });
        fields.next_if(|field| field.offset + u64::from(field.bytes) <= offset);
        match fields.peek().filter(|field| field.offset <= offset) {
            Some(field) if unit == 1 => {
                put!(out, "{:#X}(", 0xffu64 << (8 * (offset - field.offset)));
                put_address(out, module, field)?;
                out.push(')');
            }
            Some(field) => put_address(out, module, field)?,
            None => put_number(out, element.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))),
        }
    }
    out.push('}');
    Ok(())
}

fn put_address(mut out: &mut String, module: &Module, field: &DataReloc) -> Result<()> {
    let (target, offset) = space::unalias(module, field.target);
    let home = space::home(&module.symbols[target]);
    if field.minus.is_some() {
        return Err(Error::unsupported("a difference of addresses in initial contents"));
    } else if home == space::SHARED || ![home, space::GENERIC].contains(&field.space) {
        return Err(Error::unsupported("an address outside global and constant memory in initial contents"));
    }
    let is_cast = home != field.space;
    out.push_str(if is_cast { "generic(" } else { "" });
    put_symbol(out, module, target);
    out.push_str(if is_cast { ")" } else { "" });
    match offset.wrapping_add(field.addend) {
        0 => {}
        offset => put!(out, "+{offset}"),
    }
    Ok(())
}
