//! flang's `select type` on our polymorphic descriptors.

use tinsel::fortran::{Array, Attribute, Derived, Descriptor, Storage, Subscript, Type, View};
use tinsel::{FunctionBuilder, Value};

use crate::compilers::FLANG;
use crate::support::{address, call_fortran};

/// The types `shape` and `circle`.
fn types(f: &mut FunctionBuilder) -> [Derived; 2] {
    [("shape", 8), ("circle", 16)].map(|(name, bytes)| Derived {
        bytes,
        info: Some(f.module().declare_data(format!("_QMshapesEXdtX{name}")).unwrap()),
    })
}

fn pass(f: &mut FunctionBuilder, name: &str, descriptor: Descriptor) -> Value {
    call_fortran(f, &format!("_QMshapesP{name}"), &[descriptor.address()])
}

#[test]
fn an_embox_carries_the_dynamic_type() {
    let results = FLANG.run([address(&mut [1i64, 10, 2, 20, 3, 30])], |f, fortran, [data]| {
        let [shape, circle] = types(f);
        let circles = Array::new(data, Type::Derived(circle)).shape([3]);
        let [as_shapes, as_anything] =
            [Type::Class(shape), Type::Unlimited].map(|ty| View::whole().declared_as(ty));
        let class = fortran.embox(f, &circles, &as_shapes);
        // `circles%shape`, whose stride is still that of a circle.
        let parents = fortran.embox(f, &circles, &as_shapes.component(0, Type::Derived(shape)));
        let like_class = Array::new(data, Type::Class(shape)).shape([2]).dynamic_type_of(class);
        let like_class = fortran.embox(f, &like_class, &View::whole().section([Subscript::triplet(2, 2, 1)]));
        let mut results = [class, parents, like_class].map(|it| pass(f, "measure", it)).to_vec();
        for element in [Type::Integer(8), Type::character(1, 7), Type::Derived(circle), Type::Real(4)] {
            let unlimited = fortran.embox(f, &Array::new(data, element).shape([2]), &as_anything);
            results.push(pass(f, "identify", unlimited));
        }
        results
    });
    assert_eq!(results, [2060, 1006, 2020, 1011, 2007, 5030, -1]);
}

#[test]
fn a_rebox_and_a_copy_keep_the_dynamic_type_that_flang_set() {
    let results = FLANG.run([], |f, fortran, []| {
        let [shape, circle] = types(f);
        let pointer = fortran.embox(
            f,
            &Array::null(Type::Class(shape), 1),
            &View::whole().attribute(Attribute::Pointer),
        );
        pass(f, "point_at_circles", pointer);
        let ends =
            pointer.load(f, Storage::Stack).rebox(f, &View::whole().section([Subscript::triplet(3, 1, -2)]));
        let unlimited = ends.rebox(f, &View::whole().declared_as(Type::Unlimited));
        let declared = ends.rebox(f, &View::whole().declared_as(Type::Derived(shape)));
        let guarded = unlimited.rebox(f, &View::whole().declared_as(Type::Derived(circle)));
        let radii =
            guarded.rebox(f, &View::whole().component(8, Type::Integer(8)).declared_as(Type::Unlimited));
        let (info, expected) = (unlimited.type_info(f), f.address_of(circle.info.unwrap()));
        vec![
            pass(f, "measure", ends),
            pass(f, "identify", unlimited),
            pass(f, "measure", declared),
            pass(f, "identify", radii),
            ends.element_bytes(f),
            f.icmp(tinsel::IntCond::Eq, info, expected),
        ]
    });
    assert_eq!(results, [2040, 5040, 1004, 1040, 16, 1]);
}
