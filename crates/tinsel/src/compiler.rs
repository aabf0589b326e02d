//! Ahead-of-time compilation, for any target.

use std::fmt::{self, Write as _};
use std::io::Write;
use std::sync::Arc;

use tinsel_mir::{Error, Module, Result, text};
use tinsel_select::{Observer, Options, Snapshot, Stage};

use crate::pipeline::Pipeline;
use crate::{Backend, FileType, Source, Threads, targets};

/// Compiles modules to objects or assembly for one target.
///
/// It keeps its buffers from one module to the next. Its clones share them, and any number of threads can use
/// it at once.
#[derive(Clone)]
pub struct Compiler {
    pipeline: Arc<dyn AnyPipeline>,
    threads: Threads,
    data_layout: &'static str,
    file_type: FileType,
}

impl Compiler {
    /// A compiler for the built-in target that `triple` names. An empty triple is the host's.
    pub fn new(triple: &str, options: Options) -> Result<Compiler> {
        (targets::find(triple)?.compiler)(options)
    }

    /// A compiler for a target of your own.
    pub fn with_backend<B: Backend>(options: Options) -> Result<Compiler> {
        let pipeline = Arc::new(Pipeline::<B>::new(options)?);
        Ok(Compiler {
            pipeline,
            threads: Threads::Auto,
            data_layout: B::DATA_LAYOUT,
            file_type: B::FILE_TYPE,
        })
    }

    /// Sets how many threads compile a large module.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Compiler {
        Compiler { threads, ..self }
    }

    /// The target's data layout, in LLVM's notation.
    pub fn data_layout(&self) -> &'static str {
        self.data_layout
    }

    /// The usual form of the target's output.
    pub fn file_type(&self) -> FileType {
        self.file_type
    }

    /// Compiles every function of `source`.
    pub fn compile<'a>(&'a self, source: &'a dyn Source) -> Result<Artifact<'a>> {
        self.pipeline.compile(source, self.threads, &mut ())
    }

    /// [`compile`](Self::compile) on the calling thread, telling `observer` of each stage of each function.
    pub fn compile_observed<'a>(
        &'a self,
        source: &'a dyn Source,
        observer: &mut dyn Observer,
    ) -> Result<Artifact<'a>> {
        self.pipeline.compile(source, Threads::ONE, observer)
    }

    /// The text of `source` as `stage` leaves it. Up to legalization, that is a module in MIR text.
    /// What goes wrong in a later stage does not matter.
    pub fn text_after(&self, source: &dyn Source, stage: Stage) -> Result<String> {
        let module = source.module()?;
        let mut text =
            if stage < Stage::Select { text::module(module, &[]).to_string() } else { String::new() };
        for index in 0..source.function_count() {
            let mut recorder = Recorder { module, wanted: stage, text: String::new(), is_complete: false };
            let result = self.pipeline.compile_one(source, module, index, &mut recorder);
            result.or_else(|error| if recorder.is_complete { Ok(()) } else { Err(error) })?;
            let gap = if text.is_empty() { "" } else { "\n" };
            write!(text, "{gap}{}", recorder.text).map_err(Error::internal)?;
        }
        Ok(text)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Compiler").field("data_layout", &self.data_layout).finish_non_exhaustive()
    }
}

/// Keeps the latest text up to a stage, since a tier may skip that very stage.
struct Recorder<'a> {
    module: &'a Module,
    wanted: Stage,
    text: String,
    is_complete: bool,
}

impl Observer for Recorder<'_> {
    fn after(&mut self, stage: Stage, snapshot: Snapshot) {
        self.is_complete |= stage >= self.wanted;
        match snapshot {
            _ if stage > self.wanted => {}
            Snapshot::Generic(function) => self.text = text::function(self.module, function).to_string(),
            Snapshot::Machine(function) => self.text = function.to_string(),
            Snapshot::Finished => {}
        }
    }
}

type WriteFile<'a> = dyn Fn(FileType, &mut dyn Write) -> Result<()> + Send + Sync + 'a;

/// A compiled module, ready to be written.
pub struct Artifact<'a>(Box<WriteFile<'a>>);

impl Artifact<'_> {
    /// Writes the module to `out`, in pieces large enough that `out` needs no buffer.
    pub fn write(&self, file_type: FileType, out: &mut dyn Write) -> Result<()> {
        (self.0)(file_type, out)
    }

    /// The bytes of an ELF object.
    pub fn object(&self) -> Result<Vec<u8>> {
        self.bytes(FileType::Object)
    }

    /// Assembly text, which for a GPU is PTX.
    pub fn assembly(&self) -> Result<String> {
        String::from_utf8(self.bytes(FileType::Assembly)?).map_err(Error::internal)
    }

    fn bytes(&self, file_type: FileType) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(file_type, &mut bytes).map(|()| bytes)
    }
}

impl fmt::Debug for Artifact<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Artifact").finish_non_exhaustive()
    }
}

/// A [`Pipeline`] whose target is known only at run time.
trait AnyPipeline: Send + Sync {
    fn compile<'a>(
        &'a self,
        source: &'a dyn Source,
        threads: Threads,
        observer: &mut dyn Observer,
    ) -> Result<Artifact<'a>>;

    /// Compiles one function only for `observer` to see.
    fn compile_one(
        &self,
        source: &dyn Source,
        module: &Module,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<()>;
}

impl<B: Backend> AnyPipeline for Pipeline<B> {
    fn compile<'a>(
        &'a self,
        source: &'a dyn Source,
        threads: Threads,
        observer: &mut dyn Observer,
    ) -> Result<Artifact<'a>> {
        let module = source.module()?;
        let batches = self.compile_in_parallel(source, module, threads).unwrap_or_else(|| {
            let mut batch = B::Batch::default();
            Pipeline::compile(self, source, module, 0..source.function_count(), &mut batch, observer)
                .map(|()| vec![batch])
        })?;
        Ok(Artifact(Box::new(move |file_type, out| {
            B::write(&self.options, module, &batches, file_type, out)
        })))
    }

    fn compile_one(
        &self,
        source: &dyn Source,
        module: &Module,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        Pipeline::compile(self, source, module, index..index + 1, &mut B::Batch::default(), observer)
    }
}
