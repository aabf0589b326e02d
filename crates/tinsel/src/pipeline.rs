//! The loop that reads and compiles each function, on one thread or several.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tinsel_mir::{Function, Module, Result};
use tinsel_select::{Observer, Options, Snapshot, Stage};

use crate::{Backend, Scratch, Source};

/// How many threads compile the functions of a large module. The output is the same for any number, and a
/// small module is always compiled by the calling thread. So is every module without the cargo feature
/// `parallel`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// Those of the current `rayon` pool, which by default has one for each core.
    #[default]
    Auto,
    /// At most this many.
    AtMost(NonZeroUsize),
}

impl Threads {
    /// Only the calling thread.
    pub const ONE: Threads = Threads::AtMost(NonZeroUsize::MIN);
}

/// Things that are costly to make, for whichever thread needs one next.
#[derive(Debug)]
pub(crate) struct Spares<T>(Mutex<Vec<T>>);

impl<T> Spares<T> {
    pub(crate) fn new() -> Spares<T> {
        Spares(Mutex::new(Vec::new()))
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.lock().pop()
    }

    pub(crate) fn put(&self, item: T) {
        self.lock().push(item);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Everything that one thread needs to compile functions.
struct Worker<B> {
    backend: B,
    scratch: Scratch,
    function: Function,
}

pub(crate) struct Pipeline<B> {
    pub(crate) options: Options,
    workers: Spares<Box<Worker<B>>>,
}

impl<B: Backend> Pipeline<B> {
    pub(crate) fn new(options: Options) -> Result<Pipeline<B>> {
        let pipeline = Pipeline { options, workers: Spares::new() };
        pipeline.workers.put(pipeline.new_worker()?);
        Ok(pipeline)
    }

    fn new_worker(&self) -> Result<Box<Worker<B>>> {
        let backend = B::new(&self.options)?;
        Ok(Box::new(Worker { backend, scratch: Scratch::default(), function: Function::default() }))
    }

    /// Compiles `functions` of `source` on this thread, and appends them to `batch`.
    pub(crate) fn compile(
        &self,
        source: &dyn Source,
        module: &Module,
        functions: Range<usize>,
        batch: &mut B::Batch,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let mut worker = self.workers.take().map_or_else(|| self.new_worker(), Ok)?;
        let Worker { backend, scratch, function } = &mut *worker;
        for index in functions {
            source.read_function(index, scratch, function)?;
            observer.after(Stage::Read, Snapshot::Generic(function));
            let symbol = function.symbol;
            let expanded =
                if source.may_have_math(scratch) { expand_math(backend, module, function) } else { Ok(()) };
            expanded
                .and_then(|()| backend.compile(module, function, batch, observer))
                .map_err(|error| error.in_function(module.symbols[symbol].display_name()))?;
        }
        // A worker that failed may be in the middle of a function, so only this one is used again.
        self.workers.put(worker);
        Ok(())
    }

    /// The batches of all of `source`, or `None` if it is better compiled on one thread.
    #[cfg(feature = "parallel")]
    pub(crate) fn compile_in_parallel(
        &self,
        source: &dyn Source,
        module: &Module,
        threads: Threads,
    ) -> Option<Result<Vec<B::Batch>>> {
        use rayon::prelude::*;

        if threads == Threads::ONE || source.function_count() < 2 {
            return None;
        }
        let shares = shares(source);
        if shares.len() < 2 {
            return None;
        }
        let share_count = shares.len();
        let compile = |share| {
            let mut batch = B::Batch::default();
            self.compile(source, module, share, &mut batch, &mut ()).map(|()| batch)
        };
        // All the results are gathered, so that the error is always that of the first function to have one.
        let run =
            || shares.into_par_iter().with_max_len(1).map(compile).collect::<Vec<_>>().into_iter().collect();
        match threads {
            Threads::Auto => Some(run()),
            Threads::AtMost(count) => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(count.get().min(share_count)).build();
                pool.ok().map(|pool| pool.install(run))
            }
        }
    }

    #[cfg(not(feature = "parallel"))]
    pub(crate) fn compile_in_parallel(
        &self,
        _: &dyn Source,
        _: &Module,
        _: Threads,
    ) -> Option<Result<Vec<B::Batch>>> {
        None
    }
}

/// Replaces shader functions, and math that no library will do, with formulas that suit the function's CPU.
#[cfg(feature = "shader")]
fn expand_math<B: Backend>(backend: &mut B, module: &Module, function: &mut Function) -> Result<()> {
    use tinsel_mir::{Llt, Op};

    if !tinsel_shader::has_math(function) {
        return Ok(());
    }
    let cpu = backend.cpu(module, function)?;
    let machine = tinsel_shader::Machine {
        fuses: [Llt::F32, Llt::F64].into_iter().all(|ty| cpu.legality.has(Op::Fma, ty)),
        has_library: cpu.conventions.library_calls,
        approximations: B::APPROXIMATIONS,
    };
    tinsel_shader::expand(function, machine)
}

#[cfg(not(feature = "shader"))]
fn expand_math<B>(_: &mut B, _: &Module, _: &mut Function) -> Result<()> {
    Ok(())
}

/// Splits the functions into runs that are each worth waking a thread for.
#[cfg(feature = "parallel")]
fn shares(source: &dyn Source) -> Vec<Range<usize>> {
    const INSTRUCTIONS_PER_SHARE: usize = 5_000;
    let (mut shares, mut start, mut size) = (Vec::new(), 0, 0);
    for index in 0..source.function_count() {
        size += source.size_hint(index);
        if size >= INSTRUCTIONS_PER_SHARE {
            shares.push(start..index + 1);
            (start, size) = (index + 1, 0);
        }
    }
    if let Some(last) = shares.last_mut() {
        last.end = source.function_count();
    }
    shares
}
