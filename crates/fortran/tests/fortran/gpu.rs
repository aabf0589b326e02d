//! A kernel reads a descriptor that host code made.

use tinsel::fortran::{Array, DescriptorType, Fortran, Layout, Storage, Subscript, Type, View};
use tinsel::{CallConv, Compiler, Llt, ModuleBuilder, Options, Ordering, RmwOp, Signature, Tier};
use tinsel_ptx::{Gpu, Launch};

use crate::support::{Words, address, run};

/// Each thread takes one column of a matrix, reversed by a rebox of its own, and adds it to the total with
/// weights 1, 2, 3 and so on.
fn kernel(layout: &'static Layout) -> tinsel::Result<ModuleBuilder> {
    let mut module = ModuleBuilder::new();
    let mut f = module
        .function("sum", Signature { conv: CallConv::Kernel, ..Signature::new(&[Llt::PTR; 2], &[]) })?;
    let [matrix, total] = f.params();
    let matrix =
        Fortran::new(&mut f, layout).descriptor_at(&mut f, matrix, DescriptorType::new(Type::Integer(8), 2));
    let (thread, rows) =
        (f.intrinsic("llvm.nvvm.read.ptx.sreg.tid.x", &[], &[Llt::I32])[0], matrix.extent(&mut f, 0));
    let view =
        View::whole().origins([1, 0]).section([Subscript::triplet(rows, 1, -1), Subscript::at(thread)]);
    let column = matrix.rebox(&mut f, &view);
    let (sum, size) = (f.declare_variable(Llt::I64), column.size(&mut f));
    f.for_range(0, size, |f, position| {
        let subscript = f.add(position, 1);
        let address = column.element_address(f, &[subscript]);
        let element = column.load_element(f, Llt::I64, address);
        let weighted = f.mul(element, subscript);
        f.update(sum, |f, sum| f.add(sum, weighted));
    });
    let sum = f.get(sum);
    f.atomic_rmw(RmwOp::Add, sum, total, Ordering::Relaxed);
    f.ret(&[]);
    f.finish()?;
    Ok(module)
}

#[test]
fn a_kernel_sums_a_strided_section() {
    for (layout, tier) in [(&Layout::FLANG, Tier::Optimizing), (&Layout::GFORTRAN, Tier::Fast)] {
        let (mut gpu, mut words): (_, Words) = (Gpu::default(), [0; _]);
        let data = gpu.upload(&(0..100i64).collect::<Vec<_>>());
        run(layout, [data as i64, address(&mut words)], |f, fortran, [data, to]| {
            let view = View::whole().section([Subscript::triplet(9, 2, -3), Subscript::triplet(2, 10, 4)]);
            fortran.embox(
                f,
                &Array::new(data, Type::Integer(8)).shape([10, 10]),
                &view.storage(Storage::At(to)),
            );
            vec![]
        });

        let options = Options { tier, self_check: true, ..Options::default() };
        let (compiler, module) =
            (Compiler::new(tinsel::nvptx::TRIPLE, options).unwrap(), kernel(layout).unwrap());
        let ptx = compiler.compile(&module).unwrap().assembly().unwrap();
        tinsel_ptx::ptxas::assemble(&ptx).unwrap();
        let (loaded, descriptor, total) =
            (gpu.load(&ptx).unwrap(), gpu.upload(&words[..9]), gpu.upload(&[0i64]));
        gpu.launch(&loaded, "sum", Launch::linear(1, 3), &[&descriptor.to_le_bytes(), &total.to_le_bytes()])
            .unwrap();
        let expected = [10, 50, 90].map(|column| (column + 2) + 2 * (column + 5) + 3 * (column + 8));
        assert_eq!(gpu.download::<i64>(total, 1).unwrap(), [expected.iter().sum::<i64>()]);
    }
}
