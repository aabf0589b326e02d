//! What the program says when it fails.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// How much of a long line to show on each side of the place.
const CONTEXT_BYTES: usize = 2_000;

pub(crate) enum Failure {
    /// The command line is wrong, or asks for help.
    Usage(clap::Error),
    /// The text for standard error.
    Message(String),
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Failure {
        Failure::Message(renderer().render(&[annotate_snippets::Group::with_title(title(&message))]))
    }

    /// A failure at byte `offset` of `text`, shown with its line.
    pub(crate) fn in_text(message: impl Display, file: &str, text: &[u8], offset: usize) -> Failure {
        let (before, after) = text.split_at(offset.min(text.len()));
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let before = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let after = after.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let (before, after) = (String::from_utf8_lossy(before), &after[..after.len().min(CONTEXT_BYTES)]);
        let (before, after) = (before.trim_start_matches('\u{feff}'), String::from_utf8_lossy(after));
        let is_delimiter = |c: char| c.is_whitespace() || ",:()[]{}<>".contains(c);
        let span = before.len()..before.len() + after.find(is_delimiter).unwrap_or(after.len());
        let source = format!("{before}{}", after.trim_end_matches('\r'));
        let snippet = Snippet::source(source)
            .line_start(line)
            .path(file)
            .annotation(AnnotationKind::Primary.span(span));
        Failure::Message(renderer().render(&[title(&message).element(snippet)]))
    }

    /// Prints the failure, and gives the exit status.
    pub(crate) fn report(self) -> ExitCode {
        // If the message cannot be written either, the status is all that is left to give.
        match self {
            Failure::Usage(help) if !help.use_stderr() => {
                return help.print().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
            }
            Failure::Usage(error) => _ = error.print(),
            Failure::Message(text) => _ = writeln!(io::stderr(), "{text}"),
        }
        ExitCode::FAILURE
    }
}

fn title(message: &dyn Display) -> annotate_snippets::Title<'static> {
    Level::ERROR.primary_title(message.to_string())
}

fn renderer() -> Renderer {
    let wants_colour =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if wants_colour { Renderer::styled() } else { Renderer::plain() }
}
