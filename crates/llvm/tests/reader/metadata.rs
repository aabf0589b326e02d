//! What metadata says about memory, branches and the source.

use tinsel_mir::{Op, SourceLocation};

use crate::translation::instructions;
use crate::{read, read_both};

const NODES: &str = r#"
    !0 = !{!"root"}
    !1 = !{!"char", !0, i64 0}
    !2 = !{!"int", !1, i64 0}
    !3 = !{!"float", !1}
    !4 = !{!"Pair", !2, i64 0, !2, i64 4}
    !5 = !{!"Outer", !3, i64 0, !4, i64 4}
    !6 = !{!"int", !1, i64 0}
    !7 = !{!"long", !{!"another root"}, i64 0}
    !8 = !{!1, i64 4, !"sized"}
    !10 = distinct !{!10, !"domain"}
    !11 = distinct !{!11, !10}
    !12 = distinct !{!12, !10}
    !13 = distinct !{!13, !{!"another domain"}}"#;

/// Whether a store to `to` may overlap a load from `from`, each with its attachments.
#[track_caller]
fn may_alias(to: &str, from: &str) -> bool {
    let text = format!(
        "@a = global i64 0
        @b = alias i64, ptr @a
        define void @f(ptr %p, ptr %q, ptr noalias %only, i64 %i) {{
          %slot = alloca [4 x i32]
          %other_slot = alloca i32
          %in_slot = getelementptr i32, ptr %slot, i64 %i
          %p3 = getelementptr i8, ptr %p, i64 3
          %p4 = getelementptr i8, ptr %p3, i64 1
          %pi = getelementptr i8, ptr %p, i64 %i
          %unknown = select i1 poison, ptr %only, ptr %slot
          store i32 0, ptr {to}
          %loaded = load i32, ptr {from}
          ret void
        }}{NODES}"
    );
    let [in_text, in_bitcode] = read_both(&text).map(|translation| {
        let function = translation.function("f");
        let [store, load] = [Op::Store, Op::Load].map(|op| instructions(function, op)[0]);
        assert_eq!(function.may_alias(store, load), function.may_alias(load, store));
        function.may_alias(store, load)
    });
    assert_eq!(in_text, in_bitcode);
    in_text
}

#[test]
fn addresses_tell_objects_and_offsets_apart() {
    for (to, from) in
        [("%p", "%p4"), ("%in_slot", "%other_slot"), ("%slot", "%p"), ("%slot", "@a"), ("%only", "%pi")]
    {
        assert!(!may_alias(to, from), "{to} {from}");
    }
    for (to, from) in [
        ("%p", "%q"),
        ("%p", "%p3"),
        ("%p4", "%pi"),
        ("%in_slot", "%slot"),
        ("@a", "@b"),
        ("%unknown", "%only"),
        ("%unknown", "%slot"),
    ] {
        assert!(may_alias(to, from), "{to} {from}");
    }
}

#[test]
fn types_tell_accesses_apart() {
    let tagged = |a, b| may_alias(&format!("%p, !tbaa !{{{a}}}"), &format!("%q, !tbaa !{{{b}}}"));
    let (int, float, char) = ("!2, !2, i64 0", "!3, !3, i64 0", "!1, !1, i64 0");
    let (first, second, second_in_outer) = ("!4, !2, i64 0", "!4, !2, i64 4", "!5, !2, i64 8");
    for (a, b) in [(int, float), (first, second), (first, second_in_outer), (second, float)] {
        assert!(!tagged(a, b), "{a} and {b}");
    }
    let (same_int, other_root, sized) = ("!6, !6, i64 0", "!7, !7, i64 0", "!8, !8, i64 0, i64 4");
    for (a, b) in [
        (int, char),
        (int, second),
        (second, second_in_outer),
        (int, same_int),
        (int, other_root),
        (int, sized),
    ] {
        assert!(tagged(a, b), "{a} and {b}");
    }
    assert!(may_alias("%p, !tbaa !{!2, !2, i64 0}", "%q"));
}

#[test]
fn a_type_that_contains_itself_is_an_error() {
    let text = r#"
        define void @f(ptr %p) { store i8 0, ptr %p, !tbaa !{!0, !0, i64 0}
                                 ret void }
        !0 = !{!"a", !1, i64 0}
        !1 = !{!"b", !0, i64 0}"#;
    assert_eq!(read(text).err().unwrap().to_string(), "in function `f`: a TBAA type contains itself");
}

#[test]
fn scopes_tell_accesses_apart_within_a_domain() {
    let scoped = |inside, outside| {
        may_alias(&format!("%p, !alias.scope !{{{inside}}}"), &format!("%q, !noalias !{{{outside}}}"))
    };
    assert!(!scoped("!11", "!12, !11") && !scoped("!11, !13", "!13"));
    assert!(scoped("!11", "!12") && scoped("!11, !12", "!11") && scoped("", "!11"));
}

#[test]
fn nothing_overwrites_an_invariant_load() {
    assert!(!may_alias("%p", "%q, !invariant.load !{}"));
}

#[test]
fn ranges_and_weights_are_kept() {
    let text = r#"
        define void @f(ptr %p) {
          %x = load i8, ptr %p, !range !{i8 -1, i8 3}
          %c = icmp eq i8 %x, 0
          br i1 %c, label %a, label %b, !prof !{!"branch_weights", !"expected", i32 1, i32 2000}
        a: ret void
        b: ret void
        }"#;
    for translation in read_both(text) {
        let function = translation.function("f");
        assert_eq!(function.access_facts(instructions(function, Op::Load)[0]).range, Some((-1, 3)));
        let weights: Vec<_> =
            function.successors(tinsel_mir::Block::ENTRY).iter().map(|edge| edge.weight).collect();
        assert_eq!(weights, [1, 2000]);
    }
}

#[test]
fn instructions_have_the_lines_of_their_own_files() {
    let text = r#"
        define i32 @f(i32 %x) !dbg !4 {
          #dbg_value(i32 %x, !DILocalVariable(name: "x", scope: !4), !DIExpression(), !6)
          %y = mul i32 %x, %x, !dbg !DILocation(line: 20, column: 3, scope: !5)
          ret i32 %y, !dbg !6
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!1}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
        !1 = !{i32 2, !"Debug Info Version", i32 3}
        !2 = !DIFile(filename: "main.c", directory: "/src")
        !3 = !DIFile(filename: "/include/a.h", directory: "/src")
        !4 = distinct !DISubprogram(name: "f", file: !2, line: 7, type: !DISubroutineType(types: !{}), unit: !0)
        !5 = distinct !DILexicalBlock(scope: !4, file: !3, line: 19)
        !6 = !DILocation(line: 8, scope: !4)"#;
    for translation in read_both(text) {
        let function = translation.function("f");
        let show = |SourceLocation { file, line, column }| {
            format!("{}:{line}:{column}", translation.module.source_files[file as usize])
        };
        let [product, end] =
            [Op::Mul, Op::Return].map(|op| function.locations[instructions(function, op)[0]]);
        let expected = ["/src/main.c:7:0", "/include/a.h:20:3", "/src/main.c:8:0"];
        assert_eq!([function.attributes.location, product, end].map(show), expected);
    }
}
