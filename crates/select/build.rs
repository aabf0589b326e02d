//! Compiles the combiner's rules.

fn main() -> std::process::ExitCode {
    tinsel_tablegen::build("rules")
}
