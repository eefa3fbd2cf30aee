//! The `accelc` command. With lsp/ and disk.rs, it is the only code that touches files or the terminal.
#![allow(clippy::disallowed_methods)]

mod arguments;
mod build;

mod folder;
mod stamp;
mod tables;
mod tools;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::base::diagnostic::{self, Code, Diagnostic, MessageFormat, Severity, Terminal};
use crate::base::host;
use crate::lang::eval::Session;
use arguments::{Arguments, Command};

/// Runs the command line of this process. The status is 0, 1 for errors in the input, or 2 for a wrong call.
pub fn run() -> ExitCode {
    let Arguments { command, message_format, deny_warnings, root } = Arguments::parse();
    let run = Run { session: Session::default(), root, format: message_format, deny_warnings };
    let outcome = match command {
        Command::Build { sources, destination } => build::build(&run, sources, &destination),
        Command::Check { sources } => build::check(&run, sources),
        Command::Infra { sources, destination } => build::infra(&run, sources, &destination),
        Command::Plan { sources, format } => tables::plan(&run, sources, &format),
        Command::Chips { name, tables, format } => tables::chips(&run, name, &tables, &format),
        Command::Machines { chip, platform, tables, format } => {
            tables::machines(&run, chip, platform.as_deref(), &tables, &format)
        }
        Command::Models { name, tables, format } => tables::models(&run, name, &tables, &format),
        Command::Recommend(request) => tables::recommend(&run, &request),
        Command::Inventory { files, tables, format } => tables::inventory(&run, &files, &tables, &format),
        Command::Import { files, tables } => tools::import(&run, &files, &tables),
        Command::Fmt { paths, check } => tools::format(&run, &paths, check),
        Command::Explain { code } => tools::explain(&run, code.as_deref()),
        Command::Init { folder } => tools::init(&run, &folder),
        Command::Completions { shell } => tools::completions(shell),
        Command::Lsp { .. } => return crate::lsp::serve(),
    };
    let status = run.finish(outcome);
    // The process is about to end, and freeing a large build piece by piece takes longer than that.
    std::mem::forget(run);
    status
}

/// What a command would do. None of it is done after an error.
#[derive(Default)]
enum Effect {
    #[default]
    Nothing,
    Print(Vec<String>),
    Change(folder::Changes),
}

struct Run {
    session: Session,
    root: Option<PathBuf>,
    format: MessageFormat,
    deny_warnings: bool,
}

impl Run {
    fn finish(&self, outcome: Effect) -> ExitCode {
        let diagnostics = self.session.report.finish();
        let is_fatal = |diagnostic: &Diagnostic| {
            diagnostic.is_error() || (self.deny_warnings && diagnostic.severity() == Severity::Warning)
        };
        self.say(&diagnostics);
        if diagnostics.iter().any(is_fatal) {
            return ExitCode::FAILURE;
        }
        let result = match outcome {
            Effect::Nothing => Ok(()),
            Effect::Print(texts) => print(texts),
            Effect::Change(changes) => changes.apply(),
        };
        result.map_or_else(
            |error| {
                self.say(&[error]);
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )
    }

    fn say(&self, diagnostics: &[Diagnostic]) {
        if diagnostics.is_empty() {
            return;
        }
        let mut text = diagnostic::render(diagnostics, &self.session.sources, self.format, terminal(&io::stderr()));
        if self.format == MessageFormat::Human {
            text += &self.summary(diagnostics);
        }
        // With standard error closed, there is nowhere left to complain.
        let _ = io::stderr().write_all(text.as_bytes());
    }

    fn summary(&self, diagnostics: &[Diagnostic]) -> String {
        let count = |severity| diagnostics.iter().filter(|diagnostic| diagnostic.severity() == severity).count() as u64;
        match (diagnostics.iter().find(|diagnostic| diagnostic.is_error()), count(Severity::Warning)) {
            (Some(first), _) => format!(
                "{}. `accelc explain {}` says more.\n",
                crate::base::text::count(count(Severity::Error), "error"),
                first.code.as_str()
            ),
            (None, warnings @ 1..) if self.deny_warnings => {
                format!("{}, which --deny-warnings makes fatal.\n", crate::base::text::count(warnings, "warning"))
            }
            (None, _) => String::new(),
        }
    }
}

fn terminal(stream: &impl IsTerminal) -> Terminal {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_forced = std::env::var_os("CLICOLOR_FORCE").is_some_and(|value| !value.is_empty() && value != "0");
    let is_capable = stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    Terminal { color: !is_set("NO_COLOR") && (is_forced || is_capable) }
}

fn print(texts: Vec<String>) -> Result<(), Diagnostic> {
    let result = write_out(&texts);
    std::mem::forget(texts);
    match result {
        // The reader has all that it wants, as `head` has.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::general(Code::Output, format!("cannot write to standard output: {}", host::cause(&error))))
        }
        _ => Ok(()),
    }
}

fn write_out(texts: &[String]) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    for text in texts {
        out.write_all(text.as_bytes())?;
    }
    out.flush()
}
