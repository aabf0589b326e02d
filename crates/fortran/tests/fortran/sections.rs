//! Seeded random sections, against the formulas and each runtime's `CFI_section` and `CFI_address`.

use fastrand::Rng;
use tinsel::fortran::{Array, Attribute, Index, Storage, Subscript, Type, View};
use tinsel::{Llt, Tier};

use crate::compilers::{COMPILERS, Compiler};
use crate::support::{Words, address, call, dimensions, module};

const ELEMENT_BYTES: i64 = 8;
/// No element is touched, so any address serves.
const BASE: i64 = 1 << 40;

/// One dimension of an array, and what a section takes of it. A step of 0 stands for one subscript.
#[derive(Clone, Copy, Debug)]
struct Axis {
    origin: i64,
    extent: i64,
    first: i64,
    last: i64,
    step: i64,
}

impl Axis {
    fn random(rng: &mut Rng) -> Axis {
        let (origin, extent, step) = (rng.i64(-5..6), rng.i64(1..8), rng.i64(-3..4));
        let [mut first, mut last] = [(); 2].map(|()| origin + rng.i64(0..extent));
        // Most sections have elements.
        if (last - first) * step < 0 && rng.u8(..5) != 0 {
            (first, last) = (last, first);
        }
        Axis { origin, extent, first, last: if step == 0 { first } else { last }, step }
    }

    /// The subscripts that the section takes, counted one by one.
    fn count(self) -> i64 {
        (0..).take_while(|turn| (self.last - (self.first + turn * self.step)) * self.step >= 0).count() as i64
    }
}

/// Our descriptors of a whole array, of its section by an embox, and of that by a rebox.
struct Ours {
    descriptors: [Words; 3],
    /// The address of the section's element at `subscripts`.
    element: i64,
    is_contiguous: bool,
}

fn ours(compiler: &Compiler, axes: &[Axis], subscripts: &[i64], rng: &mut Rng) -> Ours {
    let mut descriptors = [[0; _]; 3];
    let [whole, emboxed, reboxed] = descriptors.each_mut().map(address);
    let (mut numbers, tier) = ([0i64; 64], if rng.bool() { Tier::Fast } else { Tier::Optimizing });
    let built =
        module(compiler.layout, [Llt::PTR; 5], |f, fortran, [base, table, whole, emboxed, reboxed]| {
            // Each number is a constant or is loaded, as an integer of some width.
            let mut used = 0;
            let mut index = |number: i64| {
                let Some(ty) =
                    rng.choice([None, None, Some(Llt::I8), Some(Llt::I32), Some(Llt::I64)]).flatten()
                else {
                    return Index::Constant(number);
                };
                let place = f.offset(table, 8 * used as i64);
                (numbers[used], used) = (number, used + 1);
                f.load(ty, place).into()
            };
            let array = Array::new(base, Type::Real(8)).shape(axes.iter().map(|axis| index(axis.extent)));
            let view = View::whole()
                .attribute(Attribute::Pointer)
                .origins(axes.iter().map(|axis| index(axis.origin)));
            let section = view.clone().section(axes.iter().map(|axis| match axis.step {
                0 => Subscript::At(index(axis.first)),
                step => Subscript::Triplet(index(axis.first), index(axis.last), index(step)),
            }));
            let subscripts: Vec<Index> = subscripts.iter().map(|&subscript| index(subscript)).collect();
            let whole = fortran.embox(f, &array, &view.storage(Storage::At(whole)));
            fortran.embox(f, &array, &section.clone().storage(Storage::At(emboxed)));
            let section = whole.rebox(f, &section.storage(Storage::At(reboxed)));
            vec![section.element_address(f, &subscripts), section.is_contiguous(f)]
        });
    let results = call(&built.unwrap(), tier, None, &[BASE, address(&mut numbers), whole, emboxed, reboxed]);
    Ours { descriptors, element: results[0], is_contiguous: results[1] == 1 }
}

/// The runtime's section of `whole`, in a descriptor that starts as `like`, and its element at `positions`.
fn theirs(
    compiler: &Compiler,
    whole: &Words,
    like: &Words,
    axes: &[Axis],
    positions: &[i64],
) -> (Words, i64) {
    type Section = unsafe extern "C" fn(*mut i64, *const i64, *const i64, *const i64, *const i64) -> i32;
    type AddressOf = unsafe extern "C" fn(*const i64, *const i64) -> i64;
    let column = |pick: fn(&Axis) -> i64| axes.iter().map(pick).collect::<Vec<_>>();
    let [firsts, lasts, steps] =
        [column(|axis| axis.first), column(|axis| axis.last), column(|axis| axis.step)];
    let mut section: Words = [0; _];
    section[1..3].copy_from_slice(&like[1..3]);
    // SAFETY: These are the standard's signatures, and each array has an entry for each dimension.
    unsafe {
        let take = std::mem::transmute::<*const u8, Section>(compiler.symbol("CFI_section").unwrap());
        let address_of = std::mem::transmute::<*const u8, AddressOf>(compiler.symbol("CFI_address").unwrap());
        assert_eq!(
            take(section.as_mut_ptr(), whole.as_ptr(), firsts.as_ptr(), lasts.as_ptr(), steps.as_ptr()),
            0
        );
        let subscripts: Vec<i64> =
            dimensions(&section).iter().zip(positions).map(|(it, at)| it[0] + at).collect();
        (section, address_of(section.as_ptr(), subscripts.as_ptr()))
    }
}

#[test]
fn random_sections_agree_with_the_formulas_and_the_runtimes() {
    for compiler in COMPILERS {
        let (mut rng, mut compared) = (Rng::with_seed(8), 0);
        for _ in 0..250 {
            let axes: Vec<Axis> = (0..rng.usize(1..=6)).map(|_| Axis::random(&mut rng)).collect();
            let (mut stride, mut base, mut whole, mut section) =
                (ELEMENT_BYTES, BASE, Vec::new(), Vec::new());
            for axis in &axes {
                whole.push([axis.origin, axis.extent, stride]);
                section.extend((axis.step != 0).then(|| [1, axis.count(), stride * axis.step]));
                base += (axis.first - axis.origin) * stride;
                stride *= axis.extent;
            }
            let subscripts: Vec<i64> = section.iter().map(|it| rng.i64(1..=it[1].max(1))).collect();
            let Ours { descriptors, element, is_contiguous } = ours(compiler, &axes, &subscripts, &mut rng);
            assert_eq!(dimensions(&descriptors[0]), whole, "{axes:?}");
            assert_eq!((descriptors[1][0], dimensions(&descriptors[1])), (base, &*section), "{axes:?}");
            assert_eq!(descriptors[1], descriptors[2], "{axes:?}");

            let mut offsets = vec![0];
            for &[_, extent, stride] in &section {
                offsets = (0..extent)
                    .flat_map(|at| offsets.iter().map(move |before| before + at * stride))
                    .collect();
            }
            assert_eq!(
                is_contiguous,
                offsets.iter().zip(0..).all(|(&offset, at)| offset == at * ELEMENT_BYTES)
            );
            if offsets.is_empty() {
                continue;
            }
            let positions: Vec<i64> = subscripts.iter().map(|subscript| subscript - 1).collect();
            let (expected, expected_element) =
                theirs(compiler, &descriptors[0], &descriptors[1], &axes, &positions);
            let steps = |words| dimensions(words).iter().map(|it| [it[1], it[2]]).collect::<Vec<_>>();
            assert_eq!(
                (base, steps(&descriptors[1]), element),
                (expected[0], steps(&expected), expected_element),
                "{axes:?}"
            );
            compared += 1;
        }
        assert!(compared > 150, "{compared}");
    }
}
