//! The `tinsel` program.

fn main() -> std::process::ExitCode {
    tinsel_cli::main()
}
