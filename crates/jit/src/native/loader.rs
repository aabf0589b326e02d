//! From compiled code to a program in memory.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tinsel_mir::code::{Code, ElfMachine};
use tinsel_mir::{Module, Result, SymbolData, SymbolFlags, TlsModel, Visibility};
use tinsel_object::{Image, Place, Section, SectionKind};

use super::linker::Linker;
use super::program::{Exports, Loaded, Startup};
use super::runtime::{ExitHandle, Frames};
use super::{Uninitialized, host, system_error};

type Resolver = dyn Fn(&str) -> Option<*const u8> + Send + Sync;

/// Loads compiled modules, and finds the symbols that they do not define.
#[derive(Clone)]
pub struct Loader {
    symbols: FxHashMap<Box<[u8]>, usize>,
    resolver: Option<Arc<Resolver>>,
    /// Whether a symbol that is not provided may come from the program or the libraries that it has loaded.
    pub searches_process: bool,
    /// Whether exceptions, panics and backtraces can pass through the code.
    pub registers_frames: bool,
    /// Whether to list each function in `/tmp/perf-PID.map`, for `perf`.
    pub writes_perf_map: bool,
    /// Whether to tell gdb of each module's functions and source lines.
    #[cfg(feature = "gdb")]
    pub registers_with_gdb: bool,
}

impl Default for Loader {
    fn default() -> Loader {
        Loader {
            symbols: FxHashMap::default(),
            resolver: None,
            searches_process: true,
            registers_frames: true,
            writes_perf_map: false,
            #[cfg(feature = "gdb")]
            registers_with_gdb: false,
        }
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Loader").field("searches_process", &self.searches_process).finish_non_exhaustive()
    }
}

/// `module` as it must be compiled for loading: what it only declares may be at any distance, and no
/// thread-local has a place that was fixed at start-up.
pub fn loadable(module: &Module) -> Cow<'_, Module> {
    let is_too_near = |symbol: &SymbolData| !symbol.is_defined() && symbol.binds_locally();
    let is_too_static =
        |symbol: &SymbolData| symbol.tls.is_some_and(|model| model != TlsModel::GeneralDynamic);
    if !module.symbols.values().any(|symbol| is_too_near(symbol) || is_too_static(symbol)) {
        return Cow::Borrowed(module);
    }
    let mut module = module.clone();
    for symbol in module.symbols.values_mut() {
        symbol.tls = symbol.tls.and(Some(TlsModel::GeneralDynamic));
        if is_too_near(symbol) {
            symbol.flags.remove(SymbolFlags::DSO_LOCAL);
            symbol.visibility = Visibility::Default;
        }
    }
    Cow::Owned(module)
}

impl Loader {
    /// Gives `name` this address in every module that declares it.
    pub fn define_symbol(&mut self, name: impl AsRef<[u8]>, address: *const u8) {
        self.symbols.insert(name.as_ref().into(), address.expose_provenance());
    }

    /// Asks `resolver` for each name that [`define_symbol`](Self::define_symbol) was not given.
    pub fn set_resolver(&mut self, resolver: impl Fn(&str) -> Option<*const u8> + Send + Sync + 'static) {
        self.resolver = Some(Arc::new(resolver));
    }

    pub(super) fn provided(&self, name: &[u8]) -> Option<usize> {
        let resolve =
            || self.resolver.as_ref()?(str::from_utf8(name).ok()?).map(<*const u8>::expose_provenance);
        self.symbols.get(name).copied().or_else(resolve)
    }

    /// What the code generator calls by itself, such as `memcpy`, is found even if the process is not searched.
    pub(super) fn find_in_process(&self, name: &[u8], is_runtime_call: bool) -> Option<usize> {
        let search = || host::in_process(name).or_else(|| host::in_runtime_libraries(name));
        (self.searches_process || is_runtime_call).then(search).flatten()
    }

    /// Loads the position-independent code of a [`loadable`] module. None of it runs yet.
    pub fn load(&self, module: &Module, batches: &[Code], machine: &ElfMachine) -> Result<Uninitialized> {
        let mut image = Image::new(module, batches, machine)?;
        image.allocate_common_symbols()?;
        let mut linker = Linker::new(self, &image, module);
        let memory = linker.link(self.is_watched())?;
        let start = |section| linker.address_of(Place { section, offset: 0 });
        let sections_of = |kind| image.sections().iter().filter(move |(_, section)| section.key.kind == kind);
        let words_of = |kind| {
            let mut sections: Vec<_> = sections_of(kind).collect();
            sections.sort_by_key(|(_, section)| priority(section));
            let words = sections
                .into_iter()
                .map(|(id, section)| (0..section.size / 8).map(move |at| start(id) + 8 * at));
            words.flatten()
        };
        let startup = Startup {
            ifuncs: linker.ifuncs().collect(),
            constructors: words_of(SectionKind::EarlyConstructors)
                .chain(words_of(SectionKind::Constructors))
                .collect(),
            destructors: words_of(SectionKind::Destructors).collect(),
        };
        if self.writes_perf_map {
            write_perf_map(module, &image, &linker)?;
        }
        #[cfg(feature = "gdb")]
        let addresses: Option<Vec<u64>> =
            self.registers_with_gdb.then(|| image.sections().keys().map(start).collect());
        let unwind = sections_of(SectionKind::Unwind).next().filter(|_| self.registers_frames);
        #[cfg_attr(not(feature = "gdb"), expect(unused_mut))]
        let mut loaded = Loaded {
            exit_handle: linker.exit_handle().map(ExitHandle),
            // SAFETY: The linker ended the table with a zero word, and `Loaded` drops this before the memory.
            _frames: unwind.map(|(section, _)| unsafe { Frames::register(start(section)) }),
            #[cfg(feature = "gdb")]
            debugger: None,
            exports: Exports::new(module, |symbol| linker.definition(symbol)),
            is_permanent: linker.hooks_thread_exit,
            _thread_blocks: std::mem::take(&mut linker.thread_blocks),
            _memory: memory,
        };
        #[cfg(feature = "gdb")]
        if let Some(addresses) = addresses {
            let mut object = Vec::new();
            image.add_debug_info()?;
            image.write_loaded_elf(&mut object, &|section| {
                addresses.get(section.as_u32() as usize).copied().unwrap_or(0)
            })?;
            loaded.debugger = Some(super::gdb::Registration::new(object));
        }
        Ok(Uninitialized { loaded, startup })
    }

    /// Debuggers cannot set breakpoints in shared pages, and profilers take those for a file's.
    fn is_watched(&self) -> bool {
        #[cfg(feature = "gdb")]
        if self.registers_with_gdb {
            return true;
        }
        self.writes_perf_map
    }
}

/// The number at the end of a name such as `.init_array.00101`. Sections without one come last.
fn priority(section: &Section) -> u32 {
    let suffix = section.key.name().rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX)
}

fn write_perf_map(module: &Module, image: &Image, linker: &Linker) -> Result<()> {
    let line = |(symbol, place, size)| {
        format!("{:x} {size:x} {}\n", linker.address_of(place), module.symbols[symbol].name.escape_ascii())
    };
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file =
        File::options().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(&path);
    let written =
        file.and_then(|mut file| file.write_all(image.functions().map(line).collect::<String>().as_bytes()));
    written.map_err(|error| system_error(&format!("write `{path}`"), error))
}
