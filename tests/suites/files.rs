//! File tests: an input, then the commands to run on it and what each prints.
//!
//! A line `; $ tinsel compile FLAGS` starts a command, and the comment lines after it are its output.
//! `tests/run --update` rewrites those.

use std::fs;
use std::path::Path;

use tinsel_tests::{test_each_file, workspace};

const PROMPT: &str = "; $ ";

/// The directives that would bury the instructions. The programs' tests assemble and run them.
const HIDDEN: [&str; 8] =
    [".cfi_", ".file", ".globl", ".p2align", ".section", ".size", ".type", ".ascii \"\""];

fn main() {
    test_each_file("files", check)
}

fn check(path: &Path) {
    let text = fs::read_to_string(path).expect("a text file");
    let (input, expectations) = text.split_at(text.find(PROMPT).expect("a line that starts with `; $ `"));
    let (workspace, name) = (workspace!(), path.file_name().expect("a file name").to_string_lossy());
    workspace.write(&*name, input);

    let transcript = |command: &str| {
        let output = workspace.attempt(&format!("{command} --self-check {name} -o -"));
        assert!(matches!(output.status.code(), Some(0 | 1)), "`{command}`: {output:?}");
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace('\t', "    ");
        let is_shown = |line: &&str| {
            !line.is_empty() && !HIDDEN.iter().any(|hidden| line.trim_start().starts_with(hidden))
        };
        let lines: String = printed.lines().filter(is_shown).map(|line| format!("; {line}\n")).collect();
        format!("{PROMPT}{command}\n{lines}")
    };
    let commands = expectations.lines().filter_map(|line| line.strip_prefix(PROMPT));
    let found = commands.map(transcript).collect::<Vec<_>>().join("\n");
    if std::env::var_os("TINSEL_UPDATE").is_some() {
        fs::write(path, format!("{input}{found}")).expect("a writable file");
    } else {
        assert!(
            found == expectations,
            "the output is now as follows; `tests/run --update` accepts it\n{found}"
        );
    }
}
