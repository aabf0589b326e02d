//! Mistakes, and what a layout lacks.

use tinsel::fortran::{
    Array, Derived, DescriptorType, Fortran, Layout, Rank, Storage, Subscript, Type, View, define_global,
};
use tinsel::{ErrorKind, FunctionBuilder, Llt, Value};

use crate::support::module;

const REAL: Type = Type::Real(4);
const PAIR: Derived = Derived { bytes: 8, info: None };

#[track_caller]
fn refusal<T>(
    layout: &'static Layout,
    message: &str,
    body: impl FnOnce(&mut FunctionBuilder, Fortran, Value) -> T,
) -> ErrorKind {
    let built = module(layout, [Llt::PTR], |f, fortran, [base]| {
        body(f, fortran, base);
        vec![]
    });
    let error = built.unwrap_err();
    assert!(error.to_string().contains(message), "{error}");
    error.kind()
}

#[test]
fn a_wrong_embox_says_what_is_wrong() {
    let (whole, huge) = (View::whole, 1 << 40);
    let section = |first, last, step| whole().section([Subscript::triplet(first, last, step)]);
    let rows: [(Type, &[i64], View, &str); _] = [
        (REAL, &[4, 4], section(1, 2, 1), "rank mismatch: an array of rank 2 takes 2 subscripts, not 1"),
        (REAL, &[4], whole().origins([1, 1]), "takes 1 origins, not 2"),
        (REAL, &[1; 16], whole(), "rank 16 is above Fortran's limit of 15"),
        (REAL, &[4], whole().reshape([1; 16]), "rank 16 is above"),
        (REAL, &[4], section(1, 2, 0), "a step of zero"),
        (
            REAL,
            &[4],
            section(i64::MIN, i64::MAX, 1),
            "the extent of -9223372036854775808:9223372036854775807:1 overflows",
        ),
        (REAL, &[huge, huge], whole(), "overflows 64 bits"),
        (REAL, &[], whole().substring(1, 2), "real(4) has no substrings"),
        (REAL, &[], whole().component(0, REAL), "real(4) has no components"),
        (Type::Derived(PAIR), &[], whole().component(6, REAL), "real(4) at offset 6 lies outside"),
        (REAL, &[], whole().declared_as(Type::Class(PAIR)), "real(4) cannot be declared as"),
        (Type::Character { kind: 1, length: None }, &[], whole(), "needs a length"),
        (Type::Unlimited, &[], whole(), "needs a descriptor to take its type from"),
    ];
    for (element, extents, view, message) in rows {
        let array = |base| Array::new(base, element).shape(extents.iter().copied());
        let kind = refusal(&Layout::FLANG, message, |f, fortran, base| fortran.embox(f, &array(base), &view));
        assert_eq!(kind, ErrorKind::Invalid);
    }
}

#[test]
fn what_a_layout_lacks_is_unsupported() {
    for (layout, element, allocator, message) in [
        (&Layout::GFORTRAN, Type::Class(PAIR), 0, "polymorphic types in gfortran's descriptor"),
        (&Layout::GFORTRAN, REAL, 2, "allocator index 2 in gfortran's descriptor"),
        (&Layout::GFORTRAN, Type::Unsigned(4), 0, "unsigned(4) in gfortran's descriptor"),
        (&Layout::GFORTRAN, Type::Real(2), 0, "real(2) in gfortran's descriptor"),
        (&Layout::FLANG, Type::Integer(3), 0, "integer(3) in flang's descriptor"),
        (&Layout::FLANG, REAL, 8, "allocator index 8 in flang's descriptor"),
    ] {
        let array = |base| Array::new(base, element).allocator_index(allocator);
        let kind =
            refusal(layout, message, |f, fortran, base| fortran.embox(f, &array(base), &View::whole()));
        assert_eq!(kind, ErrorKind::Unsupported);
    }
}

#[test]
fn a_misused_descriptor_says_what_is_wrong() {
    let at = |f: &mut FunctionBuilder, fortran: Fortran, address, rank: Rank| {
        fortran.descriptor_at(f, address, DescriptorType::new(REAL, rank))
    };
    let (flang, two) = (&Layout::FLANG, Rank::Fixed(2));
    refusal(flang, "has no dimension 2", |f, fortran, p| at(f, fortran, p, two).extent(f, 2));
    refusal(flang, "takes 2 subscripts, not 1", |f, fortran, p| {
        at(f, fortran, p, two).element_address(f, &[1])
    });
    refusal(flang, "must be an integer, and not ptr", |f, fortran, p| {
        at(f, fortran, p, two).element_address(f, &[p, p])
    });
    refusal(flang, "rank 2 is used as one of rank 3", |f, fortran, p| at(f, fortran, p, two).with_rank(f, 3));
    refusal(flang, "needs to know the rank", |f, fortran, p| {
        at(f, fortran, p, Rank::Assumed).rebox(f, &View::whole())
    });
    refusal(flang, "real(4) has no length", |f, fortran, p| at(f, fortran, p, two).length(f));
    refusal(flang, "a descriptor of gfortran's is used with one of flang's", |f, fortran, p| {
        let other = Fortran::new(f, &Layout::GFORTRAN);
        let destination = at(f, other, p, two);
        at(f, fortran, p, two).store(f, destination);
    });
    refusal(flang, "allocator must be a function from i64 to a pointer", |f, fortran, p| {
        let storage = Storage::Allocator(f.symbol());
        at(f, fortran, p, two).load(f, storage)
    });
    refusal(flang, "needs its last upper bound", |f, fortran, p| {
        fortran.embox(f, &Array::new(p, REAL).assumed_size(), &View::whole().section([Subscript::All]))
    });
    refusal(flang, "cannot depend on a run-time value", |f, _, p| {
        let error = define_global(f.module(), "g", flang, &Array::new(p, REAL), &View::whole()).unwrap_err();
        f.fail(error);
    });
}
