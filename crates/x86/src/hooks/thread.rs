//! Thread-local storage.

use tinsel_mir::machine::{Anchor, Role};
use tinsel_mir::{Symbol, TlsModel, Value};
use tinsel_select::{Address, Reg, Relocation};

use super::address::is_near;
use super::call::fixed;
use crate::tables::constant::*;
use crate::tables::{class, op, reg};
use crate::{Selector, abi};

fn variable(s: &Selector, inst: Value) -> Symbol {
    Symbol::from_u32(s.function[inst].payload())
}

/// The faster of the model that the variable asks for and the one that the output allows.
pub(crate) fn tls_model(s: &Selector, inst: Value) -> i64 {
    let symbol = variable(s, inst);
    let allowed = match s.options.relocation {
        Relocation::Pic => TlsModel::GeneralDynamic,
        Relocation::Static if is_near(s, symbol) => TlsModel::LocalExec,
        Relocation::Static => TlsModel::InitialExec,
    };
    match s.module.symbols[symbol].tls.map_or(allowed, |asked| asked.max(allowed)) {
        TlsModel::GeneralDynamic | TlsModel::LocalDynamic => TLS_MODEL_DYNAMIC,
        TlsModel::InitialExec => TLS_MODEL_INITIAL_EXEC,
        TlsModel::LocalExec => TLS_MODEL_LOCAL_EXEC,
    }
}

fn qualified(s: &Selector, inst: Value, qualifier: i64) -> Address {
    Address { qualifier: qualifier as u8, ..Address::anchored(Anchor::Symbol(variable(s, inst)), 0) }
}

pub(crate) fn dynamic_thread_local(s: &mut Selector, inst: Value) -> Reg {
    s.state.makes_calls = true;
    let (result, address) = (s.new_reg(class::GPR), qualified(s, inst, QUALIFIER_NONE));
    s.emit_operands(
        op::TLS_GET_ADDRESS,
        &[fixed(result, Role::Def, class::GPR, reg::RAX)],
        Some(&address),
        abi::CALL_CLOBBERS,
    );
    result
}

pub(crate) fn thread_local_offset(s: &mut Selector, inst: Value, thread: Reg) -> Address {
    Address { base: Some(thread), ..qualified(s, inst, QUALIFIER_TPOFF) }
}

pub(crate) fn thread_local_got_entry(s: &mut Selector, inst: Value) -> Address {
    qualified(s, inst, QUALIFIER_GOT_TPOFF)
}

/// The thread's control block, whose first word is its own address.
pub(crate) fn thread_block(_: &mut Selector) -> Address {
    Address { qualifier: QUALIFIER_FS as u8, ..Address::default() }
}
