//! Builds and runs small functions, and reads descriptors as a C program would.

use tinsel::fortran::{Fortran, Layout};
use tinsel::{FunctionBuilder, Jit, Llt, ModuleBuilder, Options, Signature, Tier, Value};

use crate::compilers::Compiler;

/// Room for any descriptor, as words.
pub(crate) type Words = [i64; 50];

/// The lower bound, extent and stride of each dimension.
pub(crate) fn dimensions(words: &Words) -> &[[i64; 3]] {
    &words[3..].as_chunks().0[..usize::from(words[2].to_le_bytes()[4])]
}

pub(crate) fn address<T: ?Sized>(data: &mut T) -> i64 {
    std::ptr::from_mut(data).cast::<u8>().expose_provenance() as i64
}

/// A module whose function `run` takes the address of `N` words, and gives them to `body` as pointers or
/// integers by `types`. It stores the integers that `body` gives over those after them.
pub(crate) fn module<const N: usize>(
    layout: &'static Layout,
    types: [Llt; N],
    body: impl FnOnce(&mut FunctionBuilder, Fortran, [Value; N]) -> Vec<Value>,
) -> tinsel::Result<(ModuleBuilder, usize)> {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("run", Signature::new(&[Llt::PTR], &[]))?;
    let ([words], fortran) = (f.params(), Fortran::new(&mut f, layout));
    let args = std::array::from_fn(|at| {
        let address = f.offset(words, 8 * at as i64);
        f.load(types[at], address)
    });
    let results = body(&mut f, fortran, args);
    for (at, &result) in (N..).zip(&results) {
        let (word, address) = (f.resize_unsigned(Llt::I64, result), f.offset(words, 8 * at as i64));
        f.store(word, address);
    }
    f.ret(&[]);
    f.finish()?;
    Ok((module, results.len()))
}

/// Runs such a module, with the symbols of `compiler`'s library if there is one.
pub(crate) fn call(
    (module, results): &(ModuleBuilder, usize),
    tier: Tier,
    compiler: Option<&'static Compiler>,
    args: &[i64],
) -> Vec<i64> {
    let mut jit = Jit::with_options(Options { tier, self_check: true, ..Options::default() }).unwrap();
    if let Some(compiler) = compiler {
        jit.loader().set_resolver(|name| compiler.symbol(name));
    }
    let program = jit.compile(module).unwrap();
    let mut words = [args, &vec![0; *results]].concat();
    // SAFETY: Each test passes the addresses that its function expects.
    unsafe { program.function::<fn(*mut i64)>("run").unwrap().call(words.as_mut_ptr()) };
    words.split_off(args.len())
}

/// What `body` gives for some addresses, at the optimizing tier.
pub(crate) fn run<const N: usize>(
    layout: &'static Layout,
    addresses: [i64; N],
    body: impl FnOnce(&mut FunctionBuilder, Fortran, [Value; N]) -> Vec<Value>,
) -> Vec<i64> {
    call(&module(layout, [Llt::PTR; N], body).unwrap(), Tier::Optimizing, None, &addresses)
}

/// Calls the `bind(C)` function `name`, which gives a 64-bit integer.
pub(crate) fn call_fortran(f: &mut FunctionBuilder, name: &str, args: &[Value]) -> Value {
    let types: Vec<Llt> = args.iter().map(|&arg| f.type_of(arg)).collect();
    let callee = f.module().declare_function(name, Signature::new(&types, &[Llt::I64])).unwrap();
    f.call(callee, args)[0]
}
