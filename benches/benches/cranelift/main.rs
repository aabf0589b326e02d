//! Tinsel beside Cranelift, on the same functions. The time that the bridge between them takes is left out.

mod bridge;
mod jit;
mod sqlite;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use tinsel::Tier;
use tinsel_benches::Outcome;

const TIERS: [(&str, Tier); 2] = [("Tinsel -O0", Tier::Fast), ("Tinsel -O2", Tier::Optimizing)];

/// Each name, with its `opt_level` and `regalloc_algorithm`.
const CRANELIFT: [(&str, &str, &str); 3] = [
    ("Cranelift single-pass", "none", "single_pass"),
    ("Cranelift default", "none", "backtracking"),
    ("Cranelift speed", "speed", "backtracking"),
];

fn main() -> Outcome {
    jit::compare()?;
    sqlite::compare()
}

/// The baseline x86-64, with the verifier off.
fn cranelift(opt_level: &str, allocator: &str, is_pic: bool) -> Outcome<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", opt_level)?;
    flags.set("regalloc_algorithm", allocator)?;
    flags.set("enable_verifier", "false")?;
    flags.set("is_pic", &is_pic.to_string())?;
    Ok(isa::lookup_by_name("x86_64-unknown-linux-gnu")?.finish(settings::Flags::new(flags))?)
}
