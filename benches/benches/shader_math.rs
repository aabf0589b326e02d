//! Math on eight floats with AVX2: Tinsel's inline code beside llc's calls to libm, from the same LLVM IR.
#![allow(unsafe_code, reason = "calling generated code")]

use tinsel::{CpuRequest, Input, Jit, Options};
use tinsel_benches::{Outcome, least_times, peer_library};

const CPU: &str = "x86-64-v3";
const LANES: usize = 2048;

/// Each function, with its number of operands and the range of the first.
const FUNCTIONS: &[(&str, usize, f32, f32)] = &[
    ("exp", 1, -20.0, 20.0),
    ("log", 1, 0.01, 100.0),
    ("pow", 2, 0.01, 100.0),
    ("atan2", 2, -5.0, 5.0),
    ("sin", 1, -10.0, 10.0),
    ("tanh", 1, -5.0, 5.0),
];

fn module(name: &str, arity: usize) -> String {
    let (types, args) =
        (["<8 x float>"; 2][..arity].join(", "), ["<8 x float> %x", "<8 x float> %y"][..arity].join(", "));
    format!(
        "declare <8 x float> @llvm.{name}.v8f32({types})
         define void @map(ptr %xs, ptr %ys, ptr %results) {{
         entry:
           br label %loop
         loop:
           %at = phi i64 [0, %entry], [%next, %loop]
           %px = getelementptr inbounds float, ptr %xs, i64 %at
           %py = getelementptr inbounds float, ptr %ys, i64 %at
           %to = getelementptr inbounds float, ptr %results, i64 %at
           %x = load <8 x float>, ptr %px, align 4
           %y = load <8 x float>, ptr %py, align 4
           %result = call afn <8 x float> @llvm.{name}.v8f32({args})
           store <8 x float> %result, ptr %to, align 4
           %next = add nuw i64 %at, 8
           %again = icmp ult i64 %next, {LANES}
           br i1 %again, label %loop, label %done
         done:
           ret void
         }}"
    )
}

fn main() -> Outcome {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        return Err(format!("this benchmark needs an {CPU} CPU").into());
    }
    let cpu = CpuRequest { cpu: CPU.to_owned(), ..CpuRequest::default() };
    let (jit, mut rng) =
        (Jit::with_options(Options { cpu, ..Options::default() })?, fastrand::Rng::with_seed(1));
    let llc = format!("llc-22 -O2 -mcpu={CPU} -relocation-model=pic -filetype=obj map.ll -o map.o");

    println!("{:<8}{:>10}{:>10}{:>10}   (ns per 8 lanes)", "", "llc", "Tinsel", "speedup");
    for &(name, arity, low, high) in FUNCTIONS {
        let text = module(name, arity);
        let library = peer_library("map.ll", &text, &[&llc, "cc -shared map.o -lm -o peer.so"])?;
        // SAFETY: That is its signature.
        let theirs =
            *unsafe { library.get::<unsafe extern "C" fn(*const f32, *const f32, *mut f32)>("map") }?;
        let program = jit.compile(&Input::new(text.as_bytes())?)?;
        let ours = program.function::<fn(*const f32, *const f32, *mut f32)>("map")?;

        let [xs, ys] = [(low, high), (-5.0, 5.0)]
            .map(|(low, high)| [(); LANES].map(|()| low + rng.f32() * (high - low)));
        let (mut expected, mut found) = ([0.0; LANES], [0.0; LANES]);
        // SAFETY: Each array has as many lanes as the loop takes.
        let mut run_theirs = || unsafe { theirs(xs.as_ptr(), ys.as_ptr(), expected.as_mut_ptr()) };
        // SAFETY: Likewise.
        let mut run_ours = || unsafe { ours.call(xs.as_ptr(), ys.as_ptr(), found.as_mut_ptr()) };
        let times = least_times(5000, [&mut run_theirs, &mut run_ours]);
        assert!(
            expected.iter().zip(found).all(|(a, b)| a.to_bits().abs_diff(b.to_bits()) <= 4),
            "{name} differs"
        );
        let [theirs, ours] = times.map(|time| time.as_secs_f64() * 1e9 / (LANES / 8) as f64);
        println!("{name:<8}{theirs:>10.2}{ours:>10.2}{:>9.1}x", theirs / ours);
    }
    Ok(())
}
