//! `tinsel run`.
#![expect(unsafe_code, reason = "it runs the user's program")]

use std::ffi::{CStr, CString, OsStr};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use tinsel::Jit;

use crate::arguments::Run;
use crate::failure::Failure;
use crate::input::InputFiles;

/// It returns only if the program cannot start.
pub(crate) fn run(arguments: &Run) -> Result<(), Failure> {
    let file = InputFiles::open(arguments.command[0].as_ref(), &arguments.codegen.link)?;
    let input = file.read(arguments.codegen.input_options())?;
    for library in &arguments.dlopen {
        let failure = |error| Failure::new(format_args!("cannot load `{}`: {error}", library.display()));
        open(library).map_err(failure)?;
    }

    let jit = Jit::with_options(arguments.codegen.options()).map_err(Failure::new)?;
    let mut jit = jit.with_threads(arguments.codegen.threads());
    let loader = jit.loader();
    (loader.registers_with_gdb, loader.writes_perf_map) = (arguments.gdb, arguments.perf);
    loader.set_resolver(|name| {
        // Opening the C++ library takes longer than compiling most C programs, so it waits for a need.
        static CXX_LIBRARY: OnceLock<bool> = OnceLock::new();
        if ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"].iter().any(|prefix| name.starts_with(prefix)) {
            CXX_LIBRARY.get_or_init(|| open("libstdc++.so.6".as_ref()).is_ok());
        }
        None
    });

    let command: Result<Vec<_>, _> =
        arguments.command.iter().map(|word| CString::new(word.as_bytes())).collect();
    let command = command.map_err(Failure::new)?;
    let command: Vec<&CStr> = command.iter().map(CString::as_c_str).collect();
    // SAFETY: Rust ignores this signal, and a C program expects the default. Running the program is what the
    // user asked for.
    let status = unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        jit.run(&input, &command)
    };
    std::process::exit(status.map_err(|error| file.failure(error))?)
}

/// Makes a library's symbols part of the process, for good.
fn open(library: &OsStr) -> Result<(), String> {
    // SAFETY: The user, or the program, asked for it.
    let opened = unsafe { Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL) };
    opened.map(|library| _ = ManuallyDrop::new(library)).map_err(|error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    })
}
