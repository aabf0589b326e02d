//! Addressing modes.

use tinsel_mir::machine::Anchor;
use tinsel_mir::{Error, Flags, Linkage, Op, StackSlot, Symbol, SymbolKind, Value, Visibility};
use tinsel_select::{Address, Reg, Relocation, Subject};

use crate::Selector;
use crate::tables::constant::{QUALIFIER_FS, QUALIFIER_GOT, QUALIFIER_GS};

/// The most that is added to a symbol or slot within an instruction. The small code model leaves this much room
/// below 2 GiB, and so does the limit on frames.
const MAX_ANCHORED_OFFSET: u64 = 1 << 23;
/// How many constant additions in a row are looked through.
const MAX_OFFSET_DEPTH: usize = 3;

/// The best way to write `pointer` as `anchor + offset + base + (index << scale)`.
pub(crate) fn match_address(s: &mut Selector, pointer: Value) -> Address {
    let mut address = Address::default();
    if s.function.ty(pointer) != tinsel_mir::Llt::PTR {
        address.qualifier = segment(s, pointer);
    }
    let mut base = peel_offsets(s, pointer, &mut address.offset);
    if is_sum(s, base) && is_worth_two_registers(s, base) {
        let mut index = s.arg(base, 1);
        base = s.arg(base, 0);
        if s.op(index) == Op::Slot || shift_of(s, base).is_some() && shift_of(s, index).is_none() {
            std::mem::swap(&mut base, &mut index);
        }
        if let Some(scale) = shift_of(s, index) {
            (index, address.scale) = (s.arg(index, 0), scale);
        }
        if s.uses(index) == 1
            && let Some((inner, offset)) = constant_sum(s, index, address.scale, address.offset)
        {
            (index, address.offset) = (inner, offset);
        }
        address.index = Some(s.reg(index));
        base = peel_offsets(s, base, &mut address.offset);
    }
    match anchor_of(s, base, &address) {
        Some((anchor, offset)) => (address.anchor, address.offset) = (anchor, offset),
        None => address.base = Some(s.reg(base)),
    }
    address
}

fn segment(s: &mut Selector, pointer: Value) -> u8 {
    let ty = s.function.ty(pointer);
    if ty.bits() != 64 {
        s.fail(Error::unsupported(format_args!("a memory access through a {}-bit pointer", ty.bits())));
    }
    match ty.address_space() {
        Some(256) => QUALIFIER_GS as u8,
        Some(257) => QUALIFIER_FS as u8,
        _ => 0,
    }
}

#[inline]
fn is_sum(s: &Selector, value: Value) -> bool {
    let node = &s.function[value];
    node.op == Op::Add || node.op == Op::Or && node.flags().contains(Flags::DISJOINT)
}

/// Folding a sum keeps both terms alive up to the access, which is a loss if the sum is far away and stays.
#[inline]
fn is_worth_two_registers(s: &Selector, sum: Value) -> bool {
    s.is_in_block(sum) || s.op(s.arg(sum, 0)) == Op::Slot || s.uses(sum) == 1 && s.is_in_loop(sum)
}

#[inline]
fn shift_of(s: &Selector, value: Value) -> Option<u8> {
    let count = (s.op(value) == Op::Shl).then(|| s.function.as_const(s.arg(value, 1)))??;
    (1..=3).contains(&count).then_some(count as u8)
}

/// If `value` is `inner + k`: `inner`, and `offset + (k << scale)`.
#[inline]
fn constant_sum(s: &Selector, value: Value, scale: u8, offset: i32) -> Option<(Value, i32)> {
    let term = is_sum(s, value).then(|| s.function.as_const(s.arg(value, 1)))??;
    let offset = i32::try_from(term).ok()?.checked_mul(1 << scale)?.checked_add(offset)?;
    Some((s.arg(value, 0), offset))
}

#[inline]
fn peel_offsets(s: &Selector, mut value: Value, offset: &mut i32) -> Value {
    for _ in 0..MAX_OFFSET_DEPTH {
        let Some(peeled) = constant_sum(s, value, 0, *offset) else { break };
        (value, *offset) = peeled;
    }
    value
}

/// The anchor and whole offset that stand for the constant `base` in `address`, if it needs no register.
#[inline]
fn anchor_of(s: &Selector, base: Value, address: &Address) -> Option<(Anchor, i32)> {
    let node = &s.function[base];
    let anchor = match node.op {
        Op::Slot => Anchor::Slot(StackSlot::from_u32(node.payload())),
        Op::Symbol if address.index.is_none() => {
            let symbol = Symbol::from_u32(node.payload());
            is_near(s, symbol).then_some(Anchor::Symbol(symbol))?
        }
        Op::Const => Anchor::None,
        _ => return None,
    };
    let offset = node.immediate().wrapping_add(address.offset.into());
    (offset.unsigned_abs() < MAX_ANCHORED_OFFSET).then_some((anchor, offset as i32))
}

/// Whether `symbol` is sure to lie within reach of this code.
pub(super) fn is_near(s: &Selector, symbol: Symbol) -> bool {
    let data = &s.module.symbols[symbol];
    let resolved =
        if let SymbolKind::Alias { target, .. } = data.kind { &s.module.symbols[target] } else { data };
    match resolved.kind {
        SymbolKind::IFunc { .. } => false,
        _ if data.is_defined() => data.binds_locally() || s.options.relocation == Relocation::Static,
        _ => data.visibility == Visibility::Hidden && data.linkage != Linkage::Weak,
    }
}

pub(crate) fn is_direct(s: &Selector, value: Value) -> bool {
    anchor_of(s, value, &Address::default()).is_some()
}

pub(crate) fn got_entry(s: &mut Selector, value: Value) -> Address {
    Address { qualifier: QUALIFIER_GOT as u8, ..Address::anchored(Anchor::of(&s.function[value]), 0) }
}

pub(crate) fn based(_: &mut Selector, base: Reg, offset: i64) -> Address {
    Address::based(base, offset as i32)
}

pub(crate) fn scaled(_: &mut Selector, index: Reg, scale: i64, offset: i64) -> Address {
    // Doubling by addition saves the four bytes of offset that an address without a base must have.
    let (base, scale) = if scale == 1 { (Some(index), 0) } else { (None, scale as u8) };
    Address { base, index: Some(index), scale, offset: offset as i32, ..Address::default() }
}

pub(crate) fn indexed(_: &mut Selector, base: Reg, index: Reg, scale: i64, offset: i64) -> Address {
    Address { index: Some(index), scale: scale as u8, ..Address::based(base, offset as i32) }
}

pub(crate) fn address_space(s: &Selector, pointer: Value) -> i64 {
    s.function.ty(pointer).address_space().unwrap_or(0).into()
}
