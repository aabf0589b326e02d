//! What the end-to-end tests share. `docs/testing.md` describes the suites.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use libtest_mimic::{Arguments, Trial};

/// The C compiler whose LLVM IR the tests read.
pub const CLANG: &str = "clang-22";

/// A temporary directory to run commands in.
#[derive(Debug)]
pub struct Workspace {
    directory: tempfile::TempDir,
    tinsel: &'static str,
}

/// A new [`Workspace`] in which `tinsel` is the program under test.
#[macro_export]
macro_rules! workspace {
    () => {
        $crate::Workspace::new(env!("CARGO_BIN_EXE_tinsel-under-test"))
    };
}

impl Workspace {
    /// See [`workspace!`].
    pub fn new(tinsel: &'static str) -> Workspace {
        Workspace { directory: tempfile::tempdir().expect("a temporary directory"), tinsel }
    }

    /// The path of a file in it.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Makes a file.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).expect("a writable file");
    }

    /// The contents of a file.
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).expect("a readable file")
    }

    /// The names of its files, sorted.
    pub fn files(&self) -> Vec<String> {
        let name = |path: PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        entries(self.directory.path()).into_iter().map(name).collect()
    }

    /// A command from words with spaces between them.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace().map(|word| if word == "tinsel" { self.tinsel } else { word });
        let program = words.next().expect("a program to run");
        let mut command =
            Command::new(if program.starts_with("./") { self.path(program) } else { program.into() });
        command.args(words).current_dir(self.directory.path()).stdin(Stdio::null());
        command
    }

    /// Runs a command, whatever becomes of it.
    pub fn attempt(&self, line: &str) -> Output {
        self.command(line)
            .output()
            .unwrap_or_else(|error| panic!("`{line}`: {error}; `tests/run` installs the tools"))
    }

    /// The output of a command that must succeed without a warning.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.attempt(line);
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(status.success() && stderr.is_empty(), "`{line}`: {status}\n{stdout}{stderr}");
        stdout
    }

    /// The message of a command that must exit with status 1.
    #[track_caller]
    pub fn refusal(&self, line: &str) -> String {
        let output = self.attempt(line);
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(1), "`{line}`: {message}");
        message
    }
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(directory).expect("a readable directory");
    let mut paths: Vec<_> = listing.map(|entry| entry.expect("a readable directory").path()).collect();
    paths.sort();
    paths
}

/// Runs `check` as one test for each file under this package's `directory`, and exits.
pub fn test_each_file(directory: &str, check: fn(&Path)) -> ! {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    let (mut pending, mut trials) = (entries(&root), Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries(&path));
        } else {
            let name = path.strip_prefix(&root).expect("a path under the root").display().to_string();
            trials.push(Trial::test(name, move || {
                check(&path);
                Ok(())
            }));
        }
    }
    trials.reverse();
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/fortran.md")]
struct FortranManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/shader-math.md")]
struct ShaderManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Tutorial;
