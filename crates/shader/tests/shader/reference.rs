//! The C library's `long double` functions, as the judge of accuracy.

use std::ffi::{CString, c_char, c_int};
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;
use tinsel::Llt;

use crate::runner::{Column, decode};

type ErrorOf = unsafe extern "C" fn(*const c_char, *const f64, c_int, c_int, f64, c_int, c_int) -> f64;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let (source, library) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shader/reference.c"), directory.path().join("r.so"));
    let status =
        Command::new("cc").args(["-O1", "-shared", "-fPIC", source, "-lm", "-o"]).arg(&library).status();
    assert!(status.expect("cc, which tests/run installs").success());
    // SAFETY: The library has no initializers.
    unsafe { Library::new(library) }.unwrap()
});

/// The largest error among some results.
#[derive(Debug, Default)]
pub(crate) struct Worst {
    pub(crate) ulps: f64,
    pub(crate) case: String,
}

/// Compares `results` with the function `name` of `columns`, whose values have type `ty`.
pub(crate) fn worst_error(name: &str, ty: Llt, columns: &[Column], results: &Column) -> Worst {
    // SAFETY: That is its type in reference.c.
    let error_of = unsafe { *LIBRARY.get::<ErrorOf>("error_of").unwrap() };
    let (name, format, lanes) =
        (CString::new(name).unwrap(), ty.float_format().unwrap(), ty.lanes() as usize);
    let rows = columns[0].len() / lanes;
    let (mut worst, mut args) = (Worst::default(), vec![0.0; 3 * lanes]);
    for (row, results) in results.chunks(results.len() / rows).enumerate() {
        let operands = columns.iter().flat_map(|column| &column[row * lanes..][..lanes]);
        args.iter_mut().zip(operands).for_each(|(arg, &bits)| *arg = decode(ty, bits));
        for (lane, &bits) in results.iter().enumerate() {
            let (got, precision, bias) =
                (decode(ty, bits), format.precision() as c_int, format.bias() as c_int);
            // SAFETY: The name ends in a zero, and there is room for three operands.
            let ulps = unsafe {
                error_of(name.as_ptr(), args.as_ptr(), lanes as c_int, lane as c_int, got, precision, bias)
            };
            if ulps > worst.ulps {
                worst = Worst {
                    ulps,
                    case: format!("lane {lane} of {:?} is {got:?}", &args[..columns.len() * lanes]),
                };
            }
        }
    }
    worst
}
