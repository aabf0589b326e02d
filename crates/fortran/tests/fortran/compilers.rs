//! The routines in this folder as each compiler builds them, with its runtime.

use std::process::Command;
use std::sync::OnceLock;

use libloading::Library;
use tinsel::fortran::{Fortran, Layout};
use tinsel::{FunctionBuilder, Llt, Tier, Value};

use crate::support::{call, module};

pub(crate) struct Compiler {
    pub(crate) layout: &'static Layout,
    program: &'static str,
    sources: &'static [&'static str],
    options: &'static [&'static str],
    library: OnceLock<Library>,
}

pub(crate) static FLANG: Compiler = Compiler {
    layout: &Layout::FLANG,
    program: "flang-22",
    sources: &["routines.f90", "shapes.f90"],
    // Its runtime is an archive, from which nothing else asks for these.
    options: &["-Wl,-u,CFI_section"],
    library: OnceLock::new(),
};

pub(crate) static GFORTRAN: Compiler = Compiler {
    layout: &Layout::GFORTRAN,
    program: "gfortran",
    sources: &["routines.f90"],
    // The checks make each routine compare a descriptor's version, rank, type and attribute with its own.
    options: &["-fcheck=bounds"],
    library: OnceLock::new(),
};

pub(crate) static COMPILERS: [&Compiler; 2] = [&FLANG, &GFORTRAN];

impl Compiler {
    pub(crate) fn symbol(&self, name: &str) -> Option<*const u8> {
        // SAFETY: Only the address is taken.
        unsafe { self.library.get_or_init(|| self.build()).get::<*const u8>(name) }.ok().map(|symbol| *symbol)
    }

    fn build(&self) -> Library {
        let directory = tempfile::tempdir().unwrap();
        let sources =
            self.sources.iter().map(|name| format!("{}/tests/fortran/{name}", env!("CARGO_MANIFEST_DIR")));
        let mut command = Command::new(self.program);
        command.current_dir(&directory).args(["-O1", "-shared", "-fPIC", "-o", "routines.so"]);
        let status = command.args(sources).args(self.options).status();
        assert!(
            status
                .unwrap_or_else(|error| panic!("{}, which tests/run installs: {error}", self.program))
                .success()
        );
        // SAFETY: It holds only the routines and the runtime.
        unsafe { Library::new(directory.path().join("routines.so")) }.unwrap()
    }

    /// What `body`, which may call the routines, gives for some addresses.
    pub(crate) fn run<const N: usize>(
        &'static self,
        addresses: [i64; N],
        body: impl FnOnce(&mut FunctionBuilder, Fortran, [Value; N]) -> Vec<Value>,
    ) -> Vec<i64> {
        call(&module(self.layout, [Llt::PTR; N], body).unwrap(), Tier::Optimizing, Some(self), &addresses)
    }
}
