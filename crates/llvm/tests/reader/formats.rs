//! One module gives one result, however it is stored, and damage to it gives no more than an error.

use crate::{assemble, read, read_both};

const EVERYTHING: &str = include_str!("everything.ll");

#[test]
fn text_and_bitcode_give_the_expected_mir() {
    let [from_text, from_bitcode] = read_both(EVERYTHING).map(|translation| translation.text());
    assert_eq!(from_text, from_bitcode);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reader/everything.mir");
    if std::env::var_os("TINSEL_UPDATE").is_some() {
        std::fs::write(path, &from_text).unwrap();
    }
    assert_eq!(from_text, std::fs::read_to_string(path).unwrap(), "TINSEL_UPDATE=1 accepts the new output");
}

#[test]
fn line_ends_tabs_marks_and_comments_change_nothing() {
    let mut saved = b"\xef\xbb\xbf".to_vec();
    for line in EVERYTHING.lines() {
        saved.extend(line.replace("  ", "\t").bytes());
        saved.extend(b" /* } \" */ ; caf\xe9 { \" blockaddress(@a, %b)\r\n");
    }
    assert_eq!(read(saved).unwrap().text(), read(EVERYTHING).unwrap().text());
}

#[test]
fn wrapped_and_padded_bitcode_is_read() {
    let bitcode = assemble(EVERYTHING);
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes).concat();
    for stored in [[&header, &bitcode[..], &[7; 9]].concat(), [&bitcode[..], b"\n"].concat()] {
        assert_eq!(read(stored).unwrap().text(), read(&bitcode).unwrap().text());
    }
}

#[test]
fn typed_pointers_and_quoted_names_are_read() {
    let old = r#"
        target datalayout = ""
        %"list" = type { i32, [2 x %"list"]*, %"visitor" }
        %"visitor" = type { void (%"list")* }
        @"head" = global %"list" zeroinitializer
        define i8 addrspace(1)* @"get"(%"list"* %".1", i32 (i32, ...)* %".2") {
        "a b":
          %".4" = getelementptr inbounds %"list", %"list"* %".1", i32 0, i32 2
          %".5" = bitcast %"visitor"* %".4" to i8 addrspace(1)**
          %".6" = call i32 (i32, ...) %".2"(i32 1, i8* bitcast (%"list"* @"head" to i8*))
          %".7" = load i8 addrspace(1)*, i8 addrspace(1)** %".5"
          ret i8 addrspace(1)* %".7"
        }"#;
    let new = "
        @head = global { i32, ptr, { ptr } } zeroinitializer
        define ptr addrspace(1) @get(ptr %list, ptr %visit) {
          %field = getelementptr i8, ptr %list, i64 16
          call i32 (i32, ...) %visit(i32 1, ptr @head)
          %result = load ptr addrspace(1), ptr %field
          ret ptr addrspace(1) %result
        }";
    assert_eq!(read(old).unwrap().text(), read(new).unwrap().text());
}

/// `read` panics if the reader does, or if it gives MIR that is not valid.
#[test]
fn damaged_inputs_give_an_error_or_valid_mir() {
    let mut random = fastrand::Rng::with_seed(1);
    for original in [EVERYTHING.into(), assemble(EVERYTHING)] {
        let mut errors = 0;
        for turn in 0..1000 {
            let (mut damaged, at) = (original.clone(), random.usize(4..original.len()));
            match turn % 8 {
                0 => damaged.truncate(at),
                1 => damaged[at] = original[random.usize(..original.len())],
                _ => damaged[at] ^= 1 << random.u8(..8),
            }
            errors += usize::from(read(damaged).is_err());
        }
        assert!(errors > 200, "only {errors} kinds of damage were noticed");
    }
}
