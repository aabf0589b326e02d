//! Each C program must print the same through this backend, under qemu, as it does on the host.

use std::path::Path;
use std::process::Command;

const CLANG: &str = "clang-22 --target=riscv64-linux-gnu -march=rv64im -mabi=lp64 -fno-pic -fomit-frame-pointer -ffreestanding";

/// Runs `command`, whose words are parted by spaces, with `paths` after it. Gives what it printed.
fn run(command: &str, paths: &[&Path]) -> String {
    let mut words = command.split(' ');
    output_of(Command::new(words.next().unwrap()).args(words).args(paths))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn check(name: &str) {
    let (scratch, folder) = (tempfile::tempdir().unwrap(), Path::new("tests/programs"));
    let [host, runtime, module, object, program] =
        ["host", "runtime.o", "module.bc", "module.o", "program"].map(|file| scratch.path().join(file));
    let (source, runtime_source) = (folder.join(name), folder.join("runtime.c"));
    run("clang-22 -funsigned-char -o", &[&host, &source, &runtime_source]);
    let expected = output_of(&mut Command::new(&host));
    assert!(expected.lines().count() > 3);

    // Clang compiles the runtime itself, so calls between the two also check the ABI.
    run(&format!("{CLANG} -O1 -c -o"), &[&runtime, &runtime_source]);
    for front_end in ["-O0", "-O2"] {
        run(&format!("{CLANG} {front_end} -c -emit-llvm -o"), &[&module, &source]);
        for tier in ["-O0", "-O2"] {
            output_of(Command::new(env!("CARGO_BIN_EXE_tinsel-riscv")).arg(tier).args([&module, &object]));
            run("ld.lld-22 -o", &[&program, &object, &runtime]);
            assert_eq!(run("qemu-riscv64", &[&program]), expected, "clang {front_end}, then {tier}");
        }
    }
}

#[test]
fn arithmetic() {
    check("arithmetic.c");
}

#[test]
fn calls() {
    check("calls.c");
}

#[test]
fn control_flow() {
    check("control.c");
}
