//! Deep inputs on a small stack, and small inputs that ask for a lot.

use std::fmt::Write;

use tinsel_mir::{ErrorKind, SymbolKind};

use crate::{Translation, assemble, read};

const DEPTH: usize = 20_000;

fn read_on_a_small_stack(text: String) -> Translation {
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(move || read(text).unwrap());
    thread.unwrap().join().unwrap()
}

#[test]
fn constant_expressions_nest_to_any_depth() {
    let nested = format!("{}ptr @a{}", "ptr getelementptr (i8, ".repeat(DEPTH), ", i64 1)".repeat(DEPTH));
    let translation =
        read_on_a_small_stack(format!("@a = global {nested}\ndefine ptr @f() {{ ret {nested} }}"));
    assert_eq!(translation.text().matches(&format!("@a+{DEPTH}")).count(), 2);
}

#[test]
fn types_and_aggregates_nest_to_any_depth() {
    let mut text = format!(
        "@literal = global {}i8{} undef\n@named = global ",
        "[1 x {".repeat(DEPTH),
        "}]".repeat(DEPTH)
    );
    (0..DEPTH).for_each(|level| write!(text, "%{level} {{ ").unwrap());
    writeln!(text, "%{DEPTH} [i16 7] {}\n%{DEPTH} = type [1 x i16]", "}".repeat(DEPTH)).unwrap();
    (0..DEPTH).for_each(|level| writeln!(text, "%{level} = type {{ %{} }}", level + 1).unwrap());
    let module = read_on_a_small_stack(text).module;
    let kind = &module.symbols.values().last().unwrap().kind;
    assert!(
        matches!(kind, SymbolKind::Data { bytes: 2, contents: Some(data) } if data.chunks[0].bytes == [7, 0])
    );
}

#[test]
fn a_long_chain_of_blocks_with_one_exit_is_checked() {
    let mut text = "define i32 @f(i1 %c) {\nbr label %b0\n".to_owned();
    for block in 0..DEPTH {
        writeln!(text, "b{block}:\n%v{block} = freeze i32 0\nbr i1 %c, label %out, label %b{}", block + 1)
            .unwrap();
    }
    write!(text, "b{DEPTH}:\nret i32 %v1\nout:\nret i32 ").unwrap();
    assert_eq!(read_on_a_small_stack(format!("{text} %v0 }}")).functions[0].blocks.len(), DEPTH + 3);
    assert_eq!(read(format!("{text} %v1 }}")).err().unwrap().kind(), ErrorKind::Invalid);
}

#[test]
fn work_that_the_input_does_not_pay_for_is_refused() {
    let calls =
        "%x = load [60000 x i8], ptr %p\n".to_owned() + &"call void %p([60000 x i8] %x)\n".repeat(100);
    let error = read(assemble(&format!("define void @f(ptr %p) {{ {calls} ret void }}"))).err().unwrap();
    assert!(error.to_string().contains("expand to over 4 million values"), "{error}");
}
