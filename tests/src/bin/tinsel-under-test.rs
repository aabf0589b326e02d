//! The `tinsel` program again, since Cargo gives tests only the programs of their own package.

fn main() -> std::process::ExitCode {
    tinsel_cli::main()
}
