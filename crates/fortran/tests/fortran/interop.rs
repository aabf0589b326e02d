//! `bind(C)` routines take our descriptors, and we read theirs.

use tinsel::fortran::{
    Array, Attribute, Derived, Descriptor, DescriptorType, Fortran, Rank, Subscript, Type, View,
    define_global,
};
use tinsel::{Align, FunctionBuilder, Llt, Signature, Tier, Value};

use crate::compilers::{COMPILERS, Compiler};
use crate::support::{address, call, call_fortran, module};

const PARTICLE: Type = Type::Derived(Derived { bytes: 32, info: None });

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Particle(i32, [f64; 3]);

fn numbers() -> [i32; 30] {
    std::array::from_fn(|at| at as i32 + 1)
}

fn pass(f: &mut FunctionBuilder, name: &str, descriptor: Descriptor) -> Value {
    call_fortran(f, name, &[descriptor.address()])
}

#[test]
fn sections_as_assumed_shape_and_assumed_rank_arguments() {
    for compiler in COMPILERS {
        let results = compiler.run([address(&mut numbers())], |f, fortran, [a]| {
            let array = Array::new(a, Type::Integer(4)).shape([10, 3]);
            let view = View::whole().origins([2, 1]).bind_c();
            let view = view.section([Subscript::triplet(9, 3, -3), Subscript::triplet(1, 3, 2)]);
            let section = fortran.embox(f, &array, &view);
            let scalar = fortran.embox(f, &Array::new(a, Type::Real(4)), &View::whole().bind_c());
            let deep = Array::new(a, Type::Integer(1)).shape([2, 3].into_iter().chain([1; 12]).chain([5]));
            let deep = fortran.embox(f, &deep, &View::whole().bind_c());
            let digits = pass(f, "digits_of", section);
            [digits]
                .into_iter()
                .chain([section, scalar, deep].map(|it| pass(f, "rank_and_size", it)))
                .collect()
        });
        assert_eq!(results, [80502282522, 2_000_006, 1, 15_000_030]);
    }
}

#[test]
fn components_and_substrings() {
    for compiler in COMPILERS {
        let (mut particles, mut words) =
            ([1, 2, 4].map(|id| Particle(id, [1.0, 2.0, 3.0])), *b"quartzmarblebasalt");
        let results = compiler.run([address(&mut particles), address(&mut words)], |f, fortran, [p, w]| {
            let ends = View::whole().bind_c().section([Subscript::triplet(3, 1, -2)]);
            let particles = Array::new(p, PARTICLE).shape([3]);
            let whole = fortran.embox(f, &particles, &ends);
            let ys =
                fortran.embox(f, &particles, &ends.clone().component_element(8, Type::Real(8), [3], [2]));
            let ids = pass(f, "ids_of", whole);
            // gfortran's routines need a stride that is a multiple of the substring's length.
            let length = f.add(ids, 1);
            let middles = fortran.embox(
                f,
                &Array::new(w, Type::character(1, length)).shape([3]),
                &ends.substring(2, 4),
            );
            vec![ids, pass(f, "negate", ys), pass(f, "mark", middles)]
        });
        assert_eq!(results, [5, 2, 3]);
        assert_eq!(
            particles.map(|particle| particle.1),
            [[1.0, -2.0, 3.0], [1.0, 2.0, 3.0], [1.0, -2.0, 3.0]]
        );
        assert_eq!(&words, b"q#  tzmarbleb#  lt");
    }
}

#[test]
fn pointers_keep_their_bounds() {
    for compiler in COMPILERS {
        let results = compiler.run([address(&mut numbers())], |f, fortran, [a]| {
            let pointer = View::whole().bind_c().attribute(Attribute::Pointer);
            let row = fortran.embox(f, &Array::new(a, Type::Integer(4)).shape([30]), &View::whole());
            let odd = row.rebox(f, &View::whole().section([Subscript::triplet(1, 30, 2)]));
            let remapped = odd.rebox(f, &pointer.clone().reshape([5, 3]).origins([7, 20]));
            let null = fortran.embox(f, &Array::null(Type::Integer(4), 2), &pointer);
            vec![pass(f, "pointer_bounds", remapped), pass(f, "pointer_bounds", null)]
        });
        assert_eq!(results, [7_022_023, -1]);
    }
}

#[test]
fn a_global_descriptor_points_into_global_data() {
    for compiler in COMPILERS {
        let results = compiler.run([], |f, _, []| {
            let bytes = numbers().map(i32::to_le_bytes).concat();
            let data = f.module().global("data", bytes, Align::covering(4)).unwrap();
            let view = View::whole().section([Subscript::triplet(4, 2, -1), Subscript::triplet(2, 3, 1)]);
            let (array, view) =
                (Array::new(data, Type::Integer(4)).shape([10, 3]), view.attribute(Attribute::Pointer));
            let global = define_global(f.module(), "p", compiler.layout, &array, &view).unwrap();
            let global = f.address_of(global);
            vec![call_fortran(f, "pointer_bounds", &[global])]
        });
        assert_eq!(results, [1_002_023]);
    }
}

#[test]
fn fortran_allocates_and_frees_our_allocatable() {
    for compiler in COMPILERS {
        let results = compiler.run([], |f, fortran, []| {
            let a = fortran.embox(
                f,
                &Array::null(Type::Integer(4), 2),
                &View::whole().attribute(Attribute::Allocatable),
            );
            let mut seen = vec![a.is_allocated(f)];
            pass(f, "toggle_allocation", a);
            seen.extend([
                a.is_allocated(f),
                a.lower_bound(f, 0),
                a.upper_bound(f, 1),
                a.size(f),
                a.is_contiguous(f),
            ]);
            let [set, other] = [[0, 6], [1, 7]].map(|subscripts| a.element_address(f, &subscripts));
            let element = a.load_element(f, Llt::I32, set);
            a.store_element(f, element, other);
            seen.extend([element, pass(f, "toggle_allocation", a), a.is_allocated(f)]);
            seen
        });
        assert_eq!(results, [0, 1, -2, 7, 12, 1, 42, 84, 0]);
    }
}

/// What `inquire` finds in each of the `count` descriptors that `routine` shows its callback.
fn visit<const N: usize>(
    compiler: &'static Compiler,
    (routine, count): (&str, usize),
    inquire: impl FnOnce(&mut FunctionBuilder, Descriptor) -> [Value; N],
) -> Vec<[i64; N]> {
    let mut found = vec![[0; N]; count];
    let built = module(compiler.layout, [], |f, _, []| {
        let module = f.module();
        let next = module.global("next", address(&mut *found).to_le_bytes(), Align::covering(8)).unwrap();
        let mut g = module.function("callback", Signature::new(&[Llt::PTR], &[])).unwrap();
        let ([x], ty) = (g.params(), DescriptorType::new(Type::Assumed, Rank::Assumed));
        let descriptor = Fortran::new(&mut g, compiler.layout).descriptor_at(&mut g, x, ty);
        let next = g.address_of(next);
        let mut place = g.load(Llt::PTR, next);
        for answer in inquire(&mut g, descriptor) {
            let word = g.resize_unsigned(Llt::I64, answer);
            g.store(word, place);
            place = g.offset(place, 8);
        }
        g.store(place, next);
        g.ret(&[]);
        let callback = g.finish().unwrap();
        let callback = f.address_of(callback);
        vec![call_fortran(f, routine, &[callback])]
    });
    call(&built.unwrap(), Tier::Optimizing, Some(compiler), &[]);
    found
}

#[test]
fn each_type_has_the_compilers_code_and_size() {
    let types = [
        &[1, 2, 4, 8, 16].map(Type::Integer)[..],
        &[1, 2, 4, 8].map(Type::Logical),
        &[4, 8, 10].map(Type::Real),
        &[4, 8, 10].map(Type::Complex),
        &[Type::character(1, 5), Type::character(4, 5), PARTICLE],
    ]
    .concat();
    let inquire = |f: &mut FunctionBuilder, x: Descriptor| {
        let (version, whole) = (f.offset(x.address(), 16), x.with_rank(f, 1));
        let version = f.load(Llt::I32, version);
        [
            version,
            x.type_code(f),
            x.element_bytes(f),
            x.attribute_code(f),
            whole.lower_bound(f, 0),
            whole.stride(f, 0),
        ]
    };
    for compiler in COMPILERS {
        let ours = compiler.run([8], |f, fortran, [anywhere]| {
            let answers = |&ty| {
                let view = View::whole().bind_c().declared_as(Type::Assumed);
                let ours = fortran.embox(f, &Array::new(anywhere, ty).shape([2]), &view);
                inquire(f, ours)
            };
            types.iter().flat_map(answers).collect()
        });
        assert_eq!(visit(compiler, ("show_types", types.len()), inquire), ours.as_chunks().0);
    }
}

#[test]
fn their_sections_answer_our_inquiries() {
    for compiler in COMPILERS {
        let found = visit(compiler, ("show_sections", 5), |f, theirs| {
            let x = theirs.load(f, Default::default());
            let (rank, size, base) = (x.rank(f), x.size(f), x.base_address(f));
            let (first, last_stride) = (f.declare_variable(Llt::I32), f.declare_variable(Llt::I64));
            let has_elements = f.icmp(tinsel::IntCond::Sgt, size, 0);
            f.if_then(has_elements, |f| {
                let element = x.load_element(f, Llt::I32, base);
                f.set(first, element);
                f.for_range(0, rank, |f, dimension| {
                    let stride = x.stride(f, dimension);
                    f.set(last_stride, stride);
                });
            });
            [rank, size, x.is_contiguous(f), f.get(first), f.get(last_stride)]
        });
        assert_eq!(
            found,
            [[2, 30, 1, 1, 40], [1, 4, 0, 18, -8], [2, 0, 1, 0, 0], [0, 1, 1, 23, 0], [2, 20, 1, 11, 40]]
        );
    }
}
