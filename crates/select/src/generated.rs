//! The names that the rule compiler's output uses.

pub use tinsel_mir::machine::{Opcode, Role};
use tinsel_mir::machine::{Operand, VReg};
pub use tinsel_mir::{Llt, Mvt, Op, Value};
pub use tinsel_regbank::{BankId, Class, ClassId, Features, Home, PReg, RegSet, Register, RegisterFile};

pub use crate::tables::*;
pub use crate::{Address, LegalRow, Reg, Selector, Subject, builtins};

/// An operand of a [`Form`].
pub const fn template(role: Role, class: u8, constraint: u8) -> Operand {
    Operand { constraint, ..Operand::new(VReg::PLACEHOLDER, role, ClassId(class)) }
}

/// Includes what the rule compiler wrote for `$target`, as the modules `tables` and `rules`. The rules call the
/// hooks in `crate::hooks`.
#[macro_export]
macro_rules! include_rules {
    ($target:ident) => {
        #[allow(clippy::all, unused, non_upper_case_globals)]
        mod tables {
            include!(concat!(env!("OUT_DIR"), "/tables.rs"));
        }

        #[allow(clippy::all, unused)]
        mod rules {
            use super::{hooks, $target as Machine};
            include!(concat!(env!("OUT_DIR"), "/selector.rs"));
        }
    };
}
