//! From generic MIR to machine MIR, for any target.

mod legality;
pub mod legalize;
mod options;

pub use legality::{LegalRow, Legality};
pub use options::{Observer, Options, Relocation, Snapshot, Stage, Tier};
