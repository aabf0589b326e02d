//! Random C signatures, in both directions, against GCC and Clang.
//!
//! For each signature, C calls a built function, which passes its arguments on to C and the result back. Both C
//! ends check every scalar.

use std::fmt::Write;

use fastrand::Rng;
use tinsel::c::{CType, Prototype};
use tinsel::{Compiler, Llt, ModuleBuilder, x86};
use tinsel_tests::{CLANG, workspace};

use crate::{TIERS, checked};

/// A type as both sides know it.
#[derive(Clone)]
struct Type {
    described: CType,
    name: String,
    /// The way to each scalar that holds a value, such as `.f0[1]`.
    paths: Vec<String>,
}

struct Generator {
    rng: Rng,
    source: String,
}

impl Generator {
    fn scalar(&mut self, is_promoted: bool) -> Type {
        let scalars = [
            ("_Bool", CType::unsigned(Llt::I1)),
            ("signed char", CType::signed(Llt::I8)),
            ("unsigned short", CType::unsigned(Llt::I16)),
            ("float", CType::scalar(Llt::F32)),
            ("float", CType::scalar(Llt::F32)),
            ("int", CType::signed(Llt::I32)),
            ("long", CType::signed(Llt::I64)),
            ("double", CType::scalar(Llt::F64)),
            ("double", CType::scalar(Llt::F64)),
            ("long double", CType::scalar(Llt::F80)),
        ];
        let (name, described) = self.rng.choice(&scalars[if is_promoted { 5 } else { 0 }..]).unwrap().clone();
        Type { described, name: name.to_owned(), paths: vec![String::new()] }
    }

    fn any(&mut self, depth: u32, is_promoted: bool) -> Type {
        if depth == 0 || self.rng.u32(..5) < 2 {
            return self.scalar(is_promoted);
        }
        let (kind, mut body, mut fields, mut paths) =
            (self.rng.u32(..8), String::new(), Vec::new(), Vec::new());
        for number in 0..self.rng.usize(1..4) {
            let inner_depth = if self.rng.u32(..4) == 0 { depth - 1 } else { 0 };
            let (field, len) = (self.any(inner_depth, false), self.rng.choice([1, 1, 1, 1, 2, 3]).unwrap());
            write!(body, "{} f{number}[{len}]; ", field.name).unwrap();
            fields.push(CType::array(&field.described, len));
            if kind != 0 || number == 0 {
                paths
                    .extend((0..len).flat_map(|at| {
                        field.paths.iter().map(move |path| format!(".f{number}[{at}]{path}"))
                    }));
            }
        }
        let (keyword, described) = match kind {
            0 => ("union", CType::union(&fields)),
            _ => ("struct", CType::structure(&fields)),
        };
        let name = format!("T{}", self.source.len());
        writeln!(self.source, "typedef {keyword} {{ {body}}} {name};").unwrap();
        writeln!(self.source, "_Static_assert(sizeof({name}) == {}, \"\");", described.size()).unwrap();
        Type { described, name, paths }
    }

    /// Statements that set each scalar of `variable`, and statements that check them.
    fn values(&mut self, ty: &Type, variable: &str) -> [String; 2] {
        let [mut set, mut check] = [String::new(), String::new()];
        for path in &ty.paths {
            let (place, number) = (format!("{variable}{path}"), self.rng.i32(-30_000..30_000));
            write!(set, "{place} = {number}; ").unwrap();
            write!(check, "assert({place} == (__typeof__({place})){number}); ").unwrap();
        }
        [set, check]
    }

    /// Adds `relay<number>` to the module and its two ends to the C source.
    fn case(&mut self, module: &mut ModuleBuilder, number: usize) -> tinsel::Result<()> {
        let count = self.rng.usize(1..14);
        let fixed = if self.rng.bool() { count } else { self.rng.usize(1..=count) };
        let params: Vec<Type> = (0..count).map(|at| self.any(2, fixed < count && at + 1 >= fixed)).collect();
        let result = self.any(2, false);

        let mut declared: Vec<_> =
            params.iter().enumerate().take(fixed).map(|(at, ty)| format!("{} a{at}", ty.name)).collect();
        let (mut sets, mut checks) = (String::new(), String::new());
        if fixed < count {
            declared.push("...".to_owned());
            write!(checks, "va_list list; va_start(list, a{}); ", fixed - 1).unwrap();
        }
        for (at, ty @ Type { name, .. }) in params.iter().enumerate() {
            let [set, check] = self.values(ty, &format!("a{at}"));
            write!(sets, "static {name} a{at}; {set}").unwrap();
            if at >= fixed {
                write!(checks, "{name} a{at} = va_arg(list, {name}); ").unwrap();
            }
            checks += &check;
        }
        let (declared, name, [set, check]) = (declared.join(", "), &result.name, self.values(&result, "r"));
        let args = (0..count).map(|at| format!("a{at}")).collect::<Vec<_>>().join(", ");
        writeln!(self.source, "{name} relay{number}({declared});").unwrap();
        writeln!(
            self.source,
            "{name} end{number}({declared}) {{ {checks} static {name} r; {set} return r; }}"
        )
        .unwrap();
        writeln!(self.source, "__attribute__((constructor)) void start{number}(void) {{").unwrap();
        writeln!(self.source, "  {sets} {name} r = relay{number}({args}); {check} passed++; }}").unwrap();

        let prototype = |count: usize| Prototype {
            params: params[..count].iter().map(|ty| ty.described.clone()).collect(),
            result: Some(result.described.clone()),
            variadic_after: (fixed < params.len()).then_some(fixed),
        };
        let (own, call) = (x86::c_signature(&prototype(fixed))?, x86::c_signature(&prototype(count))?);
        let end = module.declare_function(format!("end{number}"), own.signature.clone())?;
        let mut f = module.function(format!("relay{number}"), own.signature.clone())?;
        let mut args = f.c_params(&own);
        if fixed < count {
            let list = f.va_start();
            for ty in &params[fixed..] {
                args.push(x86::c_va_arg(&mut f, &ty.described, list)?);
            }
        }
        let end = f.address_of(end);
        let returned = f.call_c(end, &call, &args);
        f.ret_c(&own, returned);
        f.finish().map(drop)
    }
}

#[test]
fn structs_and_variable_arguments_cross_in_both_directions() {
    const CASES: usize = 200;
    let source = "#include <assert.h>\n#include <stdarg.h>\n#include <stdio.h>\nint passed;\nint main(void) { printf(\"%d\", passed); }\n";
    let (mut generator, mut module) =
        (Generator { rng: Rng::with_seed(1), source: source.to_owned() }, ModuleBuilder::new());
    (0..CASES).for_each(|number| generator.case(&mut module, number).unwrap());

    let workspace = workspace!();
    workspace.write("ends.c", &generator.source);
    for c_compiler in ["gcc -Wno-psabi", CLANG] {
        workspace.run(&format!("{c_compiler} -w -c ends.c"));
        for tier in TIERS {
            let compiler = Compiler::new("", checked(tier)).unwrap();
            workspace.write("relays.o", compiler.compile(&module).unwrap().object().unwrap());
            workspace.run("cc ends.o relays.o");
            assert_eq!(workspace.run("./a.out"), CASES.to_string());
        }
    }
}
