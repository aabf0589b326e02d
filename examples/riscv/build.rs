//! Compiles the rule files.

fn main() -> std::process::ExitCode {
    tinsel_tablegen::build("rules")
}
