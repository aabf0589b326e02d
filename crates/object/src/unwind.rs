//! `.eh_frame`: how to find each function's caller.
//!
//! The records are written directly. `gimli`'s frame table allocates for each function, which takes several
//! times as long.

use gimli::constants as dw;
use tinsel_mir::code::UnwindStep;
use tinsel_mir::{Align, Symbol};

use crate::section::Table;
use crate::{Image, Place, SectionKey, SectionKind};

/// A signed, four-byte distance from the field.
pub(crate) const RELATIVE: u8 = dw::DW_EH_PE_pcrel.0 | dw::DW_EH_PE_sdata4.0;
/// The distance to a word that holds the address, which may then be in another library.
pub(crate) const INDIRECT: u8 = RELATIVE | dw::DW_EH_PE_indirect.0;

impl Image<'_> {
    pub(crate) fn add_unwind_tables(&mut self) {
        if self.functions.is_empty() {
            return;
        }
        let count = self.functions.len();
        let mut table =
            Table { bytes: Vec::with_capacity(64 * (count + 1)), relocations: Vec::with_capacity(count) };
        let relative = self.machine.relative[2];
        let mut plain_parent = None;
        let mut parents = rustc_hash::FxHashMap::default();
        for index in 0..count {
            let function = self.functions[index];
            let handlers = function.compiled.exceptions.as_deref().filter(|table| !table.invokes.is_empty());
            let parent = match handlers.map(|handlers| handlers.personality) {
                None => *plain_parent.get_or_insert_with(|| self.common_entry(&mut table, None)),
                routine => *parents.entry(routine).or_insert_with(|| self.common_entry(&mut table, routine)),
            };
            let start = begin_entry(&mut table);
            table.word((table.bytes.len() - parent) as u32);
            table.address(relative, function.text);
            table.word(function.compiled.text.len() as u32);
            table.bytes.push(if handlers.is_some() { 4 } else { 0 });
            if let Some(handlers) = handlers {
                table.address(relative, self.add_exception_table(function.compiled, handlers));
            }
            let mut at = 0;
            for &(offset, step) in &function.code.unwind[function.compiled.unwind] {
                advance(&mut table, offset - std::mem::replace(&mut at, offset));
                write_step(&mut table, step);
            }
            end_entry(&mut table, start);
        }
        let section = self.section(SectionKey::new(SectionKind::Unwind, None));
        self.sections[section].append_table(table, Align::covering(8));
    }

    /// Adds the entry that the functions with this personality routine share, and gives its offset.
    fn common_entry(&mut self, table: &mut Table, personality: Option<Symbol>) -> usize {
        const VERSION: u8 = 1;
        let start = begin_entry(table);
        table.word(0);
        table.bytes.push(VERSION);
        table.bytes.extend_from_slice(if personality.is_some() { b"zPLR\0" } else { b"zR\0" });
        // With these factors, code offsets are in bytes, and saved registers in bytes below the frame address.
        table.unsigned(1u8);
        table.signed(-1);
        table.bytes.push(self.machine.return_address as u8);
        match personality {
            Some(routine) => {
                table.bytes.extend([7, INDIRECT]);
                table.address(self.machine.relative[2], self.indirection(routine));
                table.bytes.extend([RELATIVE, RELATIVE]);
            }
            None => table.bytes.extend([1, RELATIVE]),
        }
        self.machine.entry_unwind.iter().for_each(|&step| write_step(table, step));
        end_entry(table, start);
        start
    }

    /// A word that holds the address of `symbol`, so that read-only tables need no relocation at load time.
    pub(crate) fn indirection(&mut self, symbol: Symbol) -> Place {
        if let Some(&place) = self.indirections.get(&symbol) {
            return place;
        }
        let place = self.add_pointer(SectionKey::of_indirection(&self.module.symbols[symbol]), symbol);
        self.indirections.insert(symbol, place);
        place
    }
}

fn begin_entry(table: &mut Table) -> usize {
    table.word(0);
    table.bytes.len() - 4
}

fn end_entry(table: &mut Table, start: usize) {
    table.bytes.resize(table.bytes.len().next_multiple_of(4), dw::DW_CFA_nop.0);
    let length = (table.bytes.len() - start - 4) as u32;
    table.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

fn advance(table: &mut Table, bytes: u32) {
    let [low, high, ..] = bytes.to_le_bytes();
    match bytes {
        0 => {}
        1..0x40 => table.bytes.push(dw::DW_CFA_advance_loc.0 | low),
        0x40..0x100 => table.bytes.extend([dw::DW_CFA_advance_loc1.0, low]),
        0x100..0x1_0000 => table.bytes.extend([dw::DW_CFA_advance_loc2.0, low, high]),
        _ => {
            table.bytes.push(dw::DW_CFA_advance_loc4.0);
            table.word(bytes);
        }
    }
}

/// Adds an instruction with unsigned operands, and then an offset that the data factor of -1 applies to.
fn instruction<const N: usize>(
    table: &mut Table,
    code: dw::DwCfa,
    operands: [u32; N],
    factored: Option<i32>,
) {
    table.bytes.push(code.0);
    for operand in operands {
        match u8::try_from(operand) {
            Ok(byte @ ..0x80) => table.bytes.push(byte),
            _ => table.unsigned(operand),
        }
    }
    if let Some(offset) = factored {
        table.signed(-i64::from(offset));
    }
}

fn write_step(table: &mut Table, step: UnwindStep) {
    let short = |code: dw::DwCfa, register: u16| dw::DwCfa(code.0 | register as u8);
    match step {
        UnwindStep::Cfa { register, offset: offset @ 0.. } => {
            instruction(table, dw::DW_CFA_def_cfa, [register.into(), offset as u32], None);
        }
        UnwindStep::Cfa { register, offset } => {
            instruction(table, dw::DW_CFA_def_cfa_sf, [register.into()], Some(offset))
        }
        UnwindStep::CfaOffset(offset @ 0..) => {
            instruction(table, dw::DW_CFA_def_cfa_offset, [offset as u32], None)
        }
        UnwindStep::CfaOffset(offset) => instruction(table, dw::DW_CFA_def_cfa_offset_sf, [], Some(offset)),
        UnwindStep::Saved { register: register @ ..0x40, offset: offset @ ..=0 } => {
            instruction(table, short(dw::DW_CFA_offset, register), [offset.unsigned_abs()], None);
        }
        UnwindStep::Saved { register, offset } => {
            instruction(table, dw::DW_CFA_offset_extended_sf, [register.into()], Some(offset));
        }
        UnwindStep::Restored(register @ ..0x40) => {
            instruction(table, short(dw::DW_CFA_restore, register), [], None)
        }
        UnwindStep::Restored(register) => {
            instruction(table, dw::DW_CFA_restore_extended, [register.into()], None)
        }
        UnwindStep::Remember => instruction(table, dw::DW_CFA_remember_state, [], None),
        UnwindStep::Recall => instruction(table, dw::DW_CFA_restore_state, [], None),
    }
}
