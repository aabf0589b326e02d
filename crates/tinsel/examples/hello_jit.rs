//! Builds a function, compiles it and calls it.
#![allow(unsafe_code, reason = "calling generated code")]

use tinsel::{Jit, Llt, ModuleBuilder, Signature, Tier};

fn main() -> tinsel::Result<()> {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("factorial", Signature::new(&[Llt::I64], &[Llt::I64]))?;
    let [n] = f.params();
    let one = f.int(Llt::I64, 1);
    let product = f.variable(one);
    f.for_range(0, n, |f, index| {
        let factor = f.add(index, 1);
        f.update(product, |f, product| f.mul(product, factor));
    });
    let product = f.get(product);
    f.ret(&[product]);
    f.finish()?;

    let program = Jit::new(Tier::Fast)?.compile(&module)?;
    let factorial = program.function::<fn(i64) -> i64>("factorial")?;
    // SAFETY: It only multiplies.
    let result = unsafe { factorial.call(10) };
    println!("10! = {result}");
    assert_eq!(result, 3_628_800);
    Ok(())
}
