//! No stage recurses on the depth of its input, or gives up on an awkward one.

use tinsel::Options;
use tinsel_benches::shapes;

#[test]
fn large_shapes_compile_on_a_small_stack() {
    compile_all(4_000, false);
}

#[test]
fn small_shapes_pass_the_self_checks() {
    compile_all(60, true);
}

fn compile_all(n: usize, self_check: bool) {
    for (shape, triple, tier) in shapes::cases() {
        let outcome =
            shapes::compile(&shape.module(n), triple, Options { tier, self_check, ..Options::default() });
        assert!(matches!(outcome, Ok(1..)), "{} for {triple} at {tier:?}: {outcome:?}", shape.name);
    }
}
