//! `.gcc_except_table`: the tables of the Itanium C++ ABI, which C's and Rust's personality routines read too.

use gimli::constants as dw;
use gimli::leb128::write::uleb128_size;
use tinsel_mir::code::{CompiledFunction, ExceptionTable};
use tinsel_mir::{Align, Clause, LandingPad};

use crate::section::Table;
use crate::unwind::INDIRECT;
use crate::{Image, Place, SectionKey, SectionKind};

/// The parts of a function's exception table that hold no address.
#[derive(Debug)]
pub(crate) struct Actions {
    /// For each landing pad, the action field of its call sites, or `None` if it stops for nothing.
    pub(crate) of_pad: Vec<Option<u32>>,
    /// The action records, which follow the call sites.
    pub(crate) records: Vec<u8>,
    /// The lists of types in filters, which follow the type table.
    pub(crate) filters: Vec<u8>,
}

impl Actions {
    /// Encodes the clauses of `pads`.
    pub(crate) fn new(pads: &[LandingPad]) -> Actions {
        let (mut records, mut filters) = (Table::default(), Table::default());
        let mut encode = |pad: &LandingPad| {
            let Some(last) = pad.clauses.len().checked_sub(1) else { return pad.cleanup.then_some(0) };
            let first = records.bytes.len() as u32 + 1;
            for (index, clause) in pad.clauses.iter().enumerate() {
                match clause {
                    Clause::Catch(selector) => records.signed(*selector),
                    Clause::Filter(selectors) => {
                        records.signed(-1 - filters.bytes.len() as i64);
                        selectors.iter().chain(&[0]).for_each(|&selector| filters.unsigned(selector));
                    }
                }
                // The distance from this byte to the next record, or 0 at the end.
                records.bytes.push(u8::from(index < last || pad.cleanup));
            }
            if pad.cleanup {
                records.bytes.extend([0, 0]);
            }
            Some(first)
        };
        Actions {
            of_pad: pads.iter().map(&mut encode).collect(),
            records: records.bytes,
            filters: filters.bytes,
        }
    }

    /// The call sites of a function of `size` bytes, as start, end, landing offset (0 for none) and action.
    /// They leave no gap, since an exception in a gap ends the program.
    pub(crate) fn call_sites(&self, handlers: &ExceptionTable, size: u32) -> Vec<[u32; 4]> {
        let (mut sites, mut end) = (Vec::with_capacity(2 * handlers.invokes.len() + 1), 0);
        for invoke in &handlers.invokes {
            if let Some(action) = self.of_pad[invoke.pad as usize] {
                sites.extend([[end, invoke.start, 0, 0], [invoke.start, invoke.end, invoke.landing, action]]);
                end = invoke.end;
            }
        }
        sites.push([end, size, 0, 0]);
        sites.retain(|[start, end, ..]| start < end);
        sites
    }
}

impl Image<'_> {
    pub(crate) fn add_exception_table(
        &mut self,
        function: &CompiledFunction,
        handlers: &ExceptionTable,
    ) -> Place {
        let actions = Actions::new(&handlers.landing_pads);
        let mut sites = Table::default();
        for [start, end, landing, action] in actions.call_sites(handlers, function.text.len() as u32) {
            [start, end - start, landing, action].into_iter().for_each(|field| sites.unsigned(field));
        }

        let mut table = Table::default();
        table.bytes.push(dw::DW_EH_PE_omit.0);
        if actions.records.is_empty() {
            table.bytes.push(dw::DW_EH_PE_omit.0);
        } else {
            table.bytes.push(INDIRECT);
            let site_table = 1 + uleb128_size(sites.bytes.len() as u64) + sites.bytes.len();
            table.unsigned((site_table + actions.records.len() + 4 * handlers.catch_types.len()) as u64);
        }
        table.bytes.push(dw::DW_EH_PE_uleb128.0);
        table.unsigned(sites.bytes.len() as u64);
        table.bytes.extend(sites.bytes);
        if !actions.records.is_empty() {
            table.bytes.extend(actions.records);
            // Selectors count back from the end of the type table.
            for ty in handlers.catch_types.iter().rev() {
                match *ty {
                    Some(symbol) => table.address(self.machine.relative[2], self.indirection(symbol)),
                    None => table.word(0),
                }
            }
            table.bytes.extend(actions.filters);
        }
        let section = self
            .section(SectionKey::new(SectionKind::Exceptions, self.module.symbols[function.symbol].comdat));
        Place { section, offset: self.sections[section].append_table(table, Align::ONE) }
    }
}
