//! A loop over two descriptors from the builder, beside the same loop from flang.
#![allow(unsafe_code, reason = "calling generated code")]

use tinsel::fortran::{Array, DescriptorType, Fortran, Layout, Storage, Subscript, Type, View};
use tinsel::{CpuRequest, Jit, Llt, ModuleBuilder, Options, Signature};
use tinsel_benches::{Outcome, least_times, peer_library};

const SOURCE: &str = "
subroutine axpy(a, x, y)
  real(8), value :: a
  real(8) :: x(:, :), y(:, :)
  integer(8) :: i, j
  do j = 1, size(x, 2, 8)
    do i = 1, size(x, 1, 8)
      y(i, j) = y(i, j) + a * x(i, j)
    end do
  end do
end
";

type Axpy = unsafe extern "C" fn(f64, *const i64, *const i64);

/// `axpy`, with every inquiry where a simple front end would put it, and `describe(to, base, rows, columns, step)`.
fn module() -> tinsel::Result<ModuleBuilder> {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("axpy", Signature::new(&[Llt::F64, Llt::PTR, Llt::PTR], &[]))?;
    let ([a, x, y], fortran) = (f.params(), Fortran::new(&mut f, &Layout::FLANG));
    let [x, y] = [x, y].map(|at| fortran.descriptor_at(&mut f, at, DescriptorType::new(Type::Real(8), 2)));
    let columns = x.extent(&mut f, 1);
    f.for_range(0, columns, |f, j| {
        let rows = x.extent(f, 0);
        f.for_range(0, rows, |f, i| {
            let [from, to] = [x, y].map(|array| array.position_address(f, &[i, j]));
            let (term, old) = (x.load_element(f, Llt::F64, from), y.load_element(f, Llt::F64, to));
            let new = f.fmuladd(term, a, old);
            y.store_element(f, new, to);
        });
    });
    f.ret(&[]);
    f.finish()?;

    let mut f = module
        .function("describe", Signature::new(&[Llt::PTR, Llt::PTR, Llt::I64, Llt::I64, Llt::I64], &[]))?;
    let [to, base, rows, columns, step] = f.params();
    let view = View::whole().section([Subscript::triplet(1, rows, step), Subscript::triplet(columns, 1, -1)]);
    let array = Array::new(base, Type::Real(8)).shape([rows, columns]);
    Fortran::new(&mut f, &Layout::FLANG).embox(&mut f, &array, &view.storage(Storage::At(to)));
    f.ret(&[]);
    f.finish()?;
    Ok(module)
}

fn main() -> Outcome {
    let flang =
        peer_library("axpy.f90", SOURCE, &["flang-22 -O2 -fno-vectorize -shared -fPIC axpy.f90 -o peer.so"])?;
    // SAFETY: flang passes the arrays as descriptors.
    let theirs = *unsafe { flang.get::<Axpy>("axpy_") }?;
    let cpu = CpuRequest { cpu: "x86-64".to_owned(), ..CpuRequest::default() };
    let program = Jit::with_options(Options { cpu, ..Options::default() })?.compile(&module()?)?;
    let ours = program.function::<fn(f64, *const i64, *const i64)>("axpy")?;
    let describe = program.function::<fn(*mut i64, *mut f64, i64, i64, i64)>("describe")?;

    println!("{:<24}{:>10}{:>10}{:>8}   (ns per element)", "y = y + a * x over", "flang", "Tinsel", "ratio");
    for (rows, columns, step) in [(16, 64, 2), (256, 6, 2), (256, 64, 1), (256, 64, 2), (2048, 2048, 3)] {
        let mut x: Vec<f64> = (0..rows * columns).map(|at| at as f64).collect();
        let mut y = x.clone();
        let [from, to] = [&mut x, &mut y].map(|array| {
            let mut descriptor = [0; 9];
            // SAFETY: That is the size of a descriptor of rank 2.
            unsafe { describe.call(descriptor.as_mut_ptr(), array.as_mut_ptr(), rows, columns, step) };
            descriptor
        });
        let (elements, [from, to]) = (to[4] * to[7], [from.as_ptr(), to.as_ptr()]);
        let repeats = 100_000 / elements + 1;
        // SAFETY: The descriptors are of live arrays of one shape.
        let mut run_theirs = || (0..repeats).for_each(|_| unsafe { theirs(2.0, from, to) });
        // SAFETY: Likewise.
        let mut run_ours = || (0..repeats).for_each(|_| unsafe { ours.call(-2.0, from, to) });
        let rounds = 100_000_000 / (elements * repeats) as usize;
        let times = least_times(rounds, [&mut run_theirs, &mut run_ours]);
        assert!(x == y, "the two loops undo each other");
        let [theirs, ours] = times.map(|time| time.as_secs_f64() * 1e9 / (elements * repeats) as f64);
        println!(
            "{:<24}{theirs:>10.3}{ours:>10.3}{:>8.2}",
            format!("(1:{rows}:{step}, {columns}:1:-1)"),
            ours / theirs
        );
    }
    Ok(())
}
