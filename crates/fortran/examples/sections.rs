//! Compiles the equivalent of this Fortran, runs it and checks the result. It needs no Fortran compiler.
//!
//! ```fortran
//! subroutine number(x)
//!   integer :: x(:, :)
//!   x = reshape([(i, i = 1, size(x))], shape(x))
//! end
//!
//! subroutine main(a, step)
//!   integer :: a(0:5, 4), step
//!   call number(a(5:0:step, 2:4:2))
//! end
//! ```
#![allow(unsafe_code, reason = "calling generated code")]

use tinsel::fortran::{Array, DescriptorType, Fortran, Layout, Subscript, Type, View};
use tinsel::{Jit, Llt, ModuleBuilder, Signature, Symbol, Tier};

const INTEGER: Type = Type::Integer(4);

fn define_number(module: &mut ModuleBuilder, layout: &'static Layout) -> tinsel::Result<Symbol> {
    let mut f = module.function("number", Signature::new(&[Llt::PTR], &[]))?;
    let [x] = f.params();
    let x = Fortran::new(&mut f, layout).descriptor_at(&mut f, x, DescriptorType::new(INTEGER, 2));
    let (rows, columns, count) = (x.extent(&mut f, 0), x.extent(&mut f, 1), f.declare_variable(Llt::I32));
    f.for_range(0, columns, |f, column| {
        f.for_range(0, rows, |f, row| {
            f.update(count, |f, count| f.add(count, 1));
            let (number, address) = (f.get(count), x.position_address(f, &[row, column]));
            x.store_element(f, number, address);
        });
    });
    f.ret(&[]);
    f.finish()
}

fn define_main(
    module: &mut ModuleBuilder,
    layout: &'static Layout,
    number: Symbol,
) -> tinsel::Result<Symbol> {
    let mut f = module.function("main", Signature::new(&[Llt::PTR, Llt::I32], &[]))?;
    let [a, step] = f.params();
    let view =
        View::whole().origins([0, 1]).section([Subscript::triplet(5, 0, step), Subscript::triplet(2, 4, 2)]);
    let section = Fortran::new(&mut f, layout).embox(&mut f, &Array::new(a, INTEGER).shape([6, 4]), &view);
    f.call(number, &[section.address()]);
    f.ret(&[]);
    f.finish()
}

fn main() -> tinsel::Result<()> {
    for layout in [&Layout::FLANG, &Layout::GFORTRAN] {
        let mut module = ModuleBuilder::new();
        let number = define_number(&mut module, layout)?;
        define_main(&mut module, layout, number)?;
        let program = Jit::new(Tier::Optimizing)?.compile(&module)?;
        let main = program.function::<fn(*mut i32, i32)>("main")?;

        let mut a = [[0; 6]; 4];
        // SAFETY: The array has the shape that the function declares.
        unsafe { main.call(a.as_mut_ptr().cast(), -2) };
        println!("{}: {a:?}", layout.name());
        assert_eq!(a, [[0; 6], [0, 3, 0, 2, 0, 1], [0; 6], [0, 6, 0, 5, 0, 4]]);
    }
    Ok(())
}
