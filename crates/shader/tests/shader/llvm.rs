//! Shader math that comes as LLVM IR.

use tinsel::{ErrorKind, Input};

use crate::runner::{GPU, HOST, RUNNERS, SSE2};

/// Each row is a call, and the type and value that it gives. `$` stands for `llvm.dx.`.
const CALLS: &[(&str, &str, &str)] = &[
    ("$all.v2i1(<2 x i1> <i1 1, i1 0>)", "i1", "false"),
    ("$any.f32(float 0x7FF8000000000000)", "i1", "true"),
    ("$clamp.i32(i32 -7, i32 -2, i32 5)", "i32", "-2"),
    ("$clamp.f32(float 7.0, float -2.0, float 5.0)", "float", "5.0"),
    ("$nclamp.f16(half 0xH7E00, half 1.0, half 2.0)", "half", "1.0"),
    (
        "$sclamp.v2i16(<2 x i16> <i16 -7, i16 9>, <2 x i16> splat (i16 -2), <2 x i16> splat (i16 5))",
        "<2 x i16>",
        "<i16 -2, i16 5>",
    ),
    ("$uclamp.i64(i64 -7, i64 2, i64 5)", "i64", "5"),
    ("$lerp.f64(double 2.0, double 6.0, double 0.25)", "double", "3.0"),
    ("$sdot.v2i32(<2 x i32> <i32 -2, i32 3>, <2 x i32> <i32 5, i32 7>)", "i32", "11"),
    ("$udot.v2i16(<2 x i16> <i16 256, i16 3>, <2 x i16> <i16 256, i16 7>)", "i16", "21"),
    ("$fdot.v2f32(<2 x float> <float 1.0, float 2.0>, <2 x float> <float 3.0, float 4.0>)", "float", "11.0"),
    ("$dot2.v2f16(<2 x half> <half 1.0, half 2.0>, <2 x half> <half 3.0, half 4.0>)", "half", "11.0"),
    (
        "$dot3.v3f32(<3 x float> splat (float 2.0), <3 x float> <float 1.0, float 2.0, float 3.0>)",
        "float",
        "12.0",
    ),
    ("$dot4.v4f32(<4 x float> splat (float 2.0), <4 x float> splat (float 3.0))", "float", "24.0"),
    ("$dot2.f32(float 1.0, float 2.0, float 3.0, float 4.0)", "float", "11.0"),
    ("$dot3.f16(half 1.0, half 2.0, half 3.0, half 4.0, half 5.0, half 6.0)", "half", "32.0"),
    (
        "$dot4.f32(float 1.0, float 2.0, float 3.0, float 4.0, float 5.0, float 6.0, float 7.0, float 8.0)",
        "float",
        "70.0",
    ),
    ("$dot2add(float 0.5, half 1000.0, half 2.0, half 1000.0, half 4.0)", "float", "1000008.5"),
    ("$dot4add.i8packed(i32 100, i32 u0xFF02, i32 u0x0304)", "i32", "105"),
    ("$dot4add.u8packed(i32 100, i32 u0xFF02, i32 u0x0304)", "i32", "873"),
    (
        "$cross.v3f32(<3 x float> <float 1.0, float 2.0, float 3.0>, <3 x float> <float 4.0, float 5.0, float 7.0>)",
        "<3 x float>",
        "<float -1.0, float 5.0, float -3.0>",
    ),
    ("$normalize.f32(float -3.0)", "float", "-1.0"),
    (
        "$normalize.v2f64(<2 x double> <double 0.0, double -5.0e300>)",
        "<2 x double>",
        "<double 0.0, double -1.0>",
    ),
    ("$length.v2f32(<2 x float> <float 3.0, float 4.0>)", "float", "5.0"),
    ("$step.f32(float 2.0, float 1.0)", "float", "0.0"),
    ("$sign.v2f64(<2 x double> <double -4.0, double 0.5>)", "<2 x i32>", "<i32 -1, i32 1>"),
    ("$sign.i64(i64 ptrtoint (ptr null to i64))", "i32", "0"),
    ("$degrees.f64(double 0x400921FB54442D18)", "double", "180.0"),
    ("$radians.f64(double 180.0)", "double", "0x400921FB54442D18"),
    ("$imad.i32(i32 -2, i32 3, i32 4)", "i32", "-2"),
    ("$umad.i16(i16 2, i16 3, i16 4)", "i16", "10"),
    ("$isinf.v2f16(<2 x half> <half 0xHFC00, half 0xH7E00>)", "<2 x i1>", "<i1 1, i1 0>"),
    ("$isnan.v2f16(<2 x half> <half 0xHFC00, half 0xH7E00>)", "<2 x i1>", "<i1 0, i1 1>"),
    ("$rsqrt.f32(float 16.0)", "float", "0.25"),
    ("$rcp.f64(double -4.0)", "double", "-0.25"),
    ("$frac.f32(float -1.25)", "float", "0.75"),
    ("$saturate.f16(half 3.0)", "half", "1.0"),
    ("$asdouble.i32(i32 0, i32 u0x40040000)", "double", "2.5"),
    ("$firstbitlow.i16(i16 40)", "i32", "3"),
    ("$firstbituhigh.i32(i32 u0x10000000)", "i32", "3"),
    ("$firstbitshigh.i64(i64 -1)", "i32", "-1"),
    ("$legacyf16tof32.i32(i32 u0xC100)", "float", "-2.5"),
    ("llvm.abs.i32(i32 -2147483648, i1 false)", "i32", "-2147483648"),
    ("llvm.pow.f32(float -2.0, float 2.0)", "float", "4.0"),
    ("llvm.powi.f32.i32(float -2.0, i32 -3)", "float", "-0.125"),
    ("llvm.exp2.f16(half 3.0)", "half", "8.0"),
    (
        "llvm.log2.v2f64(<2 x double> <double 0.25, double 1024.0>)",
        "<2 x double>",
        "<double -2.0, double 10.0>",
    ),
    ("llvm.atan2.f64(double -0.0, double -1.0)", "double", "0xC00921FB54442D18"),
    ("llvm.vector.reduce.add.v3i32(<3 x i32> <i32 1, i32 2, i32 4>)", "i32", "7"),
    ("llvm.vector.reduce.fadd.v2f32(float 8.0, <2 x float> <float 1.0, float 2.0>)", "float", "11.0"),
];

/// The declaration of what `call` calls.
fn declaration(result: &str, call: &str) -> String {
    let (name, args) = call.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap();
    let (mut depth, mut types) = (0, Vec::new());
    let at_top = |c| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        c == ',' && depth == 0
    };
    for arg in args.split(at_top).map(str::trim).filter(|arg| !arg.is_empty()) {
        types.push(if arg.starts_with('<') {
            &arg[..=arg.find('>').unwrap()]
        } else {
            arg.split(' ').next().unwrap()
        });
    }
    format!("declare {result} @{name}({})\n", types.join(", "))
}

/// A module whose function returns what `call` gives.
fn returning(result: &str, flags: &str, call: &str) -> String {
    let declaration = declaration(result, call);
    format!(
        "{declaration}define {result} @f(float %x) {{\n %r = call {flags} {result} @{call}\n ret {result} %r\n}}"
    )
}

#[test]
fn every_signature_gives_its_value() {
    // Each result is followed by the one that it should be.
    const SLOT: usize = 32;
    let (mut declarations, mut body) = (String::new(), String::new());
    for (row, (call, ty, value)) in CALLS.iter().enumerate() {
        let call = call.replace('$', "llvm.dx.");
        declarations += &declaration(ty, &call);
        body += &format!("%r{row} = call {ty} @{call}\n");
        for (slot, value) in [(2 * row, &*format!("%r{row}")), (2 * row + 1, value)] {
            body += &format!("%p{slot} = getelementptr i8, ptr %out, i64 {}\n", slot * SLOT);
            body += &format!("store {ty} {value}, ptr %p{slot}, align 8\n");
        }
    }
    let text = format!("{declarations}define void @run(ptr %in, ptr %out) {{\n{body}ret void\n}}");
    for runner in RUNNERS {
        let output = runner.call(&Input::new(text.as_bytes()).unwrap(), &[0], CALLS.len() * 2 * SLOT);
        for (pair, row) in output.chunks(2 * SLOT).zip(CALLS) {
            assert_eq!(pair[..SLOT], pair[SLOT..], "{runner:?}: {row:?}");
        }
    }
}

#[test]
fn two_results_and_a_formula_that_branches_inside_a_loop() {
    let text = b"
        declare {i32, i32} @llvm.dx.splitdouble.i32(double)
        declare double @llvm.sin.f64(double)
        define void @run(ptr %in, ptr %out) {
        entry:
          %start = load double, ptr %in
          br label %loop
        loop:
          %x = phi double [%start, %entry], [%sine, %loop]
          %turn = phi i32 [0, %entry], [%next, %loop]
          %sine = call afn double @llvm.sin.f64(double %x)
          %next = add i32 %turn, 1
          %again = icmp ult i32 %next, 3
          br i1 %again, label %loop, label %done
        done:
          %halves = call {i32, i32} @llvm.dx.splitdouble.i32(double %sine)
          store {i32, i32} %halves, ptr %out
          ret void
        }";
    for runner in RUNNERS {
        let output = runner.call(&Input::new(text).unwrap(), &1e22f64.to_le_bytes(), 8);
        let result = f64::from_le_bytes(output.try_into().unwrap());
        assert!((result - 1e22f64.sin().sin().sin()).abs() < 1e-15, "{runner:?}: {result}");
    }
}

#[test]
fn only_afn_changes_which_code_runs() {
    let code = |runner: crate::runner::Runner, flags| {
        let text = returning("float", flags, "llvm.exp.f32(float %x)");
        runner.assembly(&Input::new(text.as_bytes()).unwrap()).unwrap()
    };
    assert!(code(SSE2, "").contains("expf"));
    assert!(!code(SSE2, "afn").contains("expf"));
    assert!(!code(GPU, "").contains("approx"));
    assert!(code(GPU, "afn").contains("ex2.approx"));
}

#[test]
fn wrong_and_unsupported_intrinsics_are_refused_by_name() {
    let (invalid, unsupported) = (ErrorKind::Invalid, ErrorKind::Unsupported);
    for (result, call, kind, message) in [
        (
            "<4 x float>",
            "cross.v4f32(<4 x float> undef, <4 x float> undef)",
            invalid,
            "vectors of 3 lanes, not (v4f32, v4f32)",
        ),
        ("float", "fdot.v5f32(<5 x float> undef, <5 x float> undef)", invalid, "vectors of 2 to 4 lanes"),
        ("float", "dot3.v2f32(<2 x float> undef, <2 x float> undef)", invalid, "vectors of 3 lanes"),
        ("float", "dot2.f32(float %x, float %x)", invalid, "4 operands of one type"),
        ("float", "saturate.f32()", invalid, "one operand"),
        ("float", "sign.f32(float %x)", invalid, "gives (i32)"),
        ("i32", "wave.getlaneindex()", unsupported, "only the math"),
        ("i32", "resource.nonuniformindex(i32 1)", unsupported, "only the math"),
    ] {
        let text = returning(result, "", &format!("llvm.dx.{call}"));
        let error = HOST.assembly(&Input::new(text.as_bytes()).unwrap()).unwrap_err();
        let (text, name) = (error.to_string(), call.split('(').next().unwrap());
        assert!(
            error.kind() == kind && text.contains(message) && text.contains(&format!("`llvm.dx.{name}`")),
            "{text}"
        );
    }
}

#[test]
fn a_resource_handle_is_refused_by_the_name_of_its_intrinsic() {
    let text = br#"
        declare target("dx.RawBuffer", i8, 0, 0) @llvm.dx.resource.handlefrombinding.t(i32, i32, i32, i32, ptr)
        define void @f() {
          %h = call target("dx.RawBuffer", i8, 0, 0) @llvm.dx.resource.handlefrombinding.t(i32 0, i32 0, i32 1, i32 0, ptr null)
          ret void
        }"#;
    let error = Input::new(text).and_then(|input| HOST.assembly(&input)).unwrap_err();
    assert!(error.to_string().contains("llvm.dx.resource.handlefrombinding"), "{error}");
}
