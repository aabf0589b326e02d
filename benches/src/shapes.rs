//! Functions of awkward shapes, as LLVM text, at any size.

/// A way to write a function that grows with `n`.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Its name in reports.
    pub name: &'static str,
    /// Whether NVPTX has all that it uses.
    pub suits_gpu: bool,
    text: fn(usize) -> String,
}

impl Shape {
    /// The module at size `n`.
    pub fn module(&self, n: usize) -> String {
        (self.text)(n)
    }
}

macro_rules! shapes {
    ($($text:ident: $suits_gpu:literal),+) => {
        /// Every shape.
        pub const ALL: &[Shape] = &[$(Shape { name: stringify!($text), suits_gpu: $suits_gpu, text: $text }),+];
    };
}

shapes! {
    irreducible_ladder: true, deep_expression: true, long_condition: true, many_arguments: true, huge_aggregate: true,
    landing_pads: false, computed_gotos: false, variables_in_loops: true, loops_in_a_row: true, wide_values_in_a_loop: true,
    distinct_constants: true, empty_blocks: true, shared_switch_targets: true
}

/// `template` once for each `{i}` from 1 to `n`, with `{h}` one less and `{j}` one more.
fn each(n: usize, template: &str) -> String {
    let line = |i: usize| {
        [("{h}", i - 1), ("{i}", i), ("{j}", i + 1)]
            .iter()
            .fold(template.to_owned(), |text, (hole, number)| text.replace(hole, &number.to_string()))
    };
    (1..=n).map(line).collect()
}

fn function(body: String) -> String {
    format!("declare i64 @g(i64)\ndefine i64 @f(i64 %v0, ptr %p, i1 %c0) {{\nb0:\n{body}\n}}\n")
}

/// Two rails of blocks, each of which can go on to either rail or back to the other.
fn irreducible_ladder(n: usize) -> String {
    let rung = "l{i}:\n%x{i} = call i64 @g(i64 {i})\nswitch i64 %x{i}, label %l{j} [i64 0, label %r{i} i64 1, label %r{h}]\n\
                r{i}:\nstore volatile i64 %v0, ptr %p\nbr i1 %c0, label %l{i}, label %r{j}\n";
    function(format!(
        "br i1 %c0, label %l1, label %r0\nr0:\nbr label %r1\n{}l{m}:\nret i64 0\nr{m}:\nret i64 1",
        each(n, rung),
        m = n + 1
    ))
}

/// One tree of operations that each have one use.
fn deep_expression(n: usize) -> String {
    let step = "%t{i} = trunc i64 %v{h} to i32\n%z{i} = zext i32 %t{i} to i64\n%f{i} = freeze i64 %z{i}\n%c{i} = xor i1 %c{h}, true\n\
                %s{i} = select i1 %c{i}, i64 %f{i}, i64 {i}\n%v{i} = add i64 %s{i}, 8\n";
    function(format!("{}ret i64 %v{n}", each(n, step)))
}

fn long_condition(n: usize) -> String {
    let step = "%t{i} = icmp ne i64 %v0, {i}\n%c{i} = and i1 %c{h}, %t{i}\n";
    function(format!("{}br i1 %c{n}, label %yes, label %no\nyes:\nret i64 1\nno:\nret i64 0", each(n, step)))
}

fn many_arguments(n: usize) -> String {
    let (params, reversed) =
        (each(n, ", i64 %a{i}"), (1..=n).rev().map(|i| format!(", i64 %a{i}")).collect::<String>());
    format!(
        "define i64 @f(i64 %a0{params}) {{\n%r = call i64 @f(i64 %a0{reversed})\n%s = add i64 %r, %a{n}\nret i64 %s\n}}\n"
    )
}

fn huge_aggregate(n: usize) -> String {
    let ty = format!("[{n} x i64]");
    let reads =
        each(n, &format!("%e{{i}} = extractvalue {ty} %all, {{h}}\n%v{{i}} = xor i64 %v{{h}}, %e{{i}}\n"));
    function(format!("%all = load {ty}, ptr %p\nstore {ty} zeroinitializer, ptr %p\n{reads}ret i64 %v{n}"))
}

/// Each invoke has its own pad and its own type to catch, and its pad needs every earlier result.
fn landing_pads(n: usize) -> String {
    let step = "%v{i} = invoke i64 @g(i64 %v{h}) to label %b{i} unwind label %pad{i}\n\
                pad{i}:\n%e{i} = landingpad {ptr, i32} cleanup catch ptr @type{i}\nbr label %undo{h}\n\
                undo{i}:\nstore volatile i64 %v{i}, ptr %p\nbr label %undo{h}\nb{i}:\n";
    let body = format!("{}br label %undo{n}\nundo0:\nret i64 0", each(n, step));
    let types = each(n, "@type{i} = external global ptr\n");
    format!("{types}declare i32 @personality(...)\n")
        + &function(body).replace(") {\nb0", ") personality ptr @personality {\nb0")
}

fn computed_gotos(n: usize) -> String {
    let handler = "h{i}:\n%v{i} = add i64 %sum, {i}\nbr label %next\n";
    let (table, labels, sums) =
        (each(n, ", ptr blockaddress(@f, %h{i})"), each(n, ", label %h{i}"), each(n, ", [%v{i}, %h{i}]"));
    let dispatch = format!(
        "next:\n%sum = phi i64 [%v0, %b0]{sums}\n%to = load volatile ptr, ptr %p\nindirectbr ptr %to, [label %out{labels}]\n"
    );
    format!("@table = global [{} x ptr] [ptr blockaddress(@f, %out){table}]\n", n + 1)
        + &function(format!("br label %next\n{dispatch}{}out:\nret i64 %sum", each(n, handler)))
}

/// Every variable is written in the innermost of as many nested loops.
fn variables_in_loops(n: usize) -> String {
    let (open, close) =
        (each(n, "br label %b{i}\nb{i}:\n"), each(n, "e{i}:\nbr i1 %c0, label %b{i}, label %e{h}\n"));
    let updates =
        each(n, "%l{i} = load i64, ptr %s{i}\n%v{i} = add i64 %l{i}, %v{h}\nstore i64 %v{i}, ptr %s{i}\n");
    function(format!(
        "{}{open}{updates}br label %e{n}\n{close}e0:\nret i64 %v{n}",
        each(n, "%s{i} = alloca i64\n")
    ))
}

fn loops_in_a_row(n: usize) -> String {
    let step = "br label %l{i}\nl{i}:\n%i{i} = phi i64 [0, %b{h}], [%n{i}, %l{i}]\n%a{i} = getelementptr [3 x i64], ptr %p, i64 %i{i}, i64 %v0\n\
                store i64 {i}, ptr %a{i}\n%n{i} = add i64 %i{i}, 1\n%c{i} = icmp eq i64 %n{i}, %v0\nbr i1 %c{i}, label %b{i}, label %l{i}\nb{i}:\n";
    function(format!("{}ret i64 0", each(n, step)))
}

/// Parameters that legalization splits, and that all move on each turn.
fn wide_values_in_a_loop(n: usize) -> String {
    let (phis, last) = (each(n, "%w{i} = phi i256 [{i}, %b0], [%w{j}, %b1]\n"), n + 1);
    function(format!(
        "br label %b1\nb1:\n{phis}%w{last} = load volatile i256, ptr %p\nstore volatile i256 %w1, ptr %p\nbr i1 %c0, label %b1, label %out\nout:\nret i64 0"
    ))
}

fn distinct_constants(n: usize) -> String {
    let step = "%l{i} = load volatile <2 x double>, ptr %p\n%m{i} = fmul <2 x double> %l{i}, <double {i}.5, double 2.0>\nstore volatile <2 x double> %m{i}, ptr %p\n";
    function(format!("br label %b1\nb1:\n{}br i1 %c0, label %b1, label %out\nout:\nret i64 0", each(n, step)))
}

fn empty_blocks(n: usize) -> String {
    function(format!("{}ret i64 %v{n}", each(n, "br label %b{i}\nb{i}:\n%v{i} = phi i64 [%v{h}, %b{h}]\n")))
}

/// All cases lead straight to one block with a parameter.
fn shared_switch_targets(n: usize) -> String {
    let (cases, ways) = (each(n, "i64 {i}0, label %out\n"), each(n, ", [%v0, %b0]"));
    function(format!(
        "switch i64 %v0, label %other [{cases}]\nother:\nbr label %out\nout:\n%r = phi i64 [0, %other]{ways}\nret i64 %r"
    ))
}

/// Compiles `text` for `triple` on a thread with a small stack, and gives the size of the output.
pub fn compile(text: &str, triple: &str, options: tinsel::Options) -> crate::Outcome<usize> {
    const STACK_BYTES: usize = 512 << 10;
    let run = || -> tinsel::Result<usize> {
        let compiler = tinsel::Compiler::new(triple, options.clone())?.with_threads(tinsel::Threads::ONE);
        let reading = tinsel::InputOptions {
            data_layout: Some(compiler.data_layout()),
            tier: options.tier,
            ..Default::default()
        };
        let (input, mut output) = (tinsel::Input::with_options(text.as_bytes(), reading)?, Vec::new());
        compiler.compile(&input)?.write(compiler.file_type(), &mut output)?;
        Ok(output.len())
    };
    std::thread::scope(|scope| {
        Ok(std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, run)?
            .join()
            .map_err(|_| "the compiler panicked")??)
    })
}

/// Each shape with each triple that it suits, and each tier.
pub fn cases() -> impl Iterator<Item = (&'static Shape, &'static str, tinsel::Tier)> {
    let triples = |shape: &'static Shape| {
        ["x86_64-unknown-linux-gnu", "nvptx64-nvidia-cuda"]
            .into_iter()
            .take(1 + usize::from(shape.suits_gpu))
            .map(move |triple| (shape, triple))
    };
    ALL.iter().flat_map(triples).flat_map(|(shape, triple)| {
        [tinsel::Tier::Fast, tinsel::Tier::Optimizing].map(|tier| (shape, triple, tier))
    })
}
