//! The `accelc` command. With lsp/, disk/ and launch/, it is the only code that touches the outside world.
#![allow(clippy::disallowed_methods)]

mod arguments;
mod build;
mod fix;
mod folder;
mod init;
mod lint;
mod render;
mod replace;
mod runs;
mod stamp;
mod tables;
mod tools;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::base::diagnostic::{self, Code, Diagnostic, MessageFormat, Rendered, Severity, Terminal, sarif};
use crate::base::host;
use crate::base::text::count;
use crate::lang::eval::Session;
use arguments::{Arguments, Command};

/// Runs the command line of this process. The status is 0, 1 for errors in the input, 2 for a wrong call, 3 for a job
/// that failed, or 4 for a cluster that refused or was out of reach.
pub fn run() -> ExitCode {
    let Arguments { command, message_format, deny_warnings, root, policy } = Arguments::parse();
    let run =
        Invocation { session: Session::default(), root, policy_file: policy, format: message_format, deny_warnings };
    let outcome = match command {
        Command::Build { sources, destination } => build::build(&run, sources, &destination),
        Command::Check { sources, fixing } => build::check(&run, &sources, &fixing),
        Command::Lint(request) => lint::lint(&run, &request),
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
        Command::Init { folder, reach } => return run.end(init::init(&run, &folder, &reach)),
        Command::Run(request) => return run.end(runs::run(&run, &request)),
        Command::Status(request) => return run.end(runs::status(&run, &request)),
        Command::Logs(request) => return run.end(runs::logs(&run, &request)),
        Command::Cancel(request) => return run.end(runs::cancel(&run, &request)),
        Command::Why(request) => return run.end(runs::why(&run, &request)),
        Command::Completions { shell } => tools::completions(shell),
        Command::Lsp { .. } => return crate::lsp::serve(),
    };
    run.finish(outcome)
}

/// What a command would do. None of it is done after an error.
#[derive(Default)]
enum Effect {
    #[default]
    Nothing,
    Print(Vec<String>),
    Change(replace::Changes),
    /// Findings that were made apart from the run's own session. They are reported, and the diff printed, even with
    /// errors.
    Judged {
        findings: Vec<Rendered>,
        diff: Option<String>,
        closing: Option<String>,
    },
}

struct Invocation {
    session: Session,
    root: Option<PathBuf>,
    policy_file: Option<PathBuf>,
    format: MessageFormat,
    deny_warnings: bool,
}

impl Invocation {
    fn finish(&self, mut outcome: Effect) -> ExitCode {
        let mut findings = self.rendered(&self.session.findings());
        let mut closing_line = None;
        if let Effect::Judged { findings: more, diff, closing } = &mut outcome {
            findings.append(more);
            closing_line = closing.take();
            findings.extend(self.rendered(print(diff.take().into_iter().collect()).err().as_slice()));
        }
        let has_failed = findings.iter().any(|one| self.is_fatal(one));
        // Standard output is for the result, if there is one.
        if self.format == MessageFormat::Sarif && matches!(outcome, Effect::Nothing | Effect::Judged { .. }) {
            outcome = Effect::Print(vec![sarif::log(findings.iter().map(|one| &one.located), tools::describe)]);
        } else {
            self.say(&findings, closing_line);
            if has_failed {
                return ExitCode::FAILURE;
            }
        }
        let result = match outcome {
            Effect::Nothing | Effect::Judged { .. } => Ok(()),
            Effect::Print(texts) => print(texts),
            Effect::Change(changes) => changes.apply(),
        };
        if let Err(error) = &result {
            self.say(&self.rendered(std::slice::from_ref(error)), None);
        }
        if has_failed || result.is_err() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    fn is_fatal(&self, one: &Rendered) -> bool {
        one.severity == Severity::Error || (self.deny_warnings && one.severity == Severity::Warning)
    }

    fn rendered(&self, diagnostics: &[Diagnostic]) -> Vec<Rendered> {
        if diagnostics.is_empty() {
            return Vec::new();
        }
        Rendered::all(diagnostics, &self.session.sources, self.format, terminal(&io::stderr()))
    }

    fn say(&self, findings: &[Rendered], closing_line: Option<String>) {
        if findings.is_empty() && closing_line.is_none() {
            return;
        }
        let mut text = diagnostic::listing(findings, self.format, terminal(&io::stderr()));
        if self.format == MessageFormat::Human {
            text += &closing_line.unwrap_or_else(|| self.summary(findings));
        }
        // With standard error closed, there is nowhere left to complain.
        let _ = io::stderr().write_all(text.as_bytes());
    }

    fn summary(&self, findings: &[Rendered]) -> String {
        let of = |severity: Severity| findings.iter().filter(move |one| one.severity == severity);
        match (of(Severity::Error).next(), of(Severity::Warning).count() as u64) {
            (Some(first), _) => format!(
                "{}. `accelc explain {}` says more.\n",
                count(of(Severity::Error).count() as u64, "error"),
                first.located.code
            ),
            (None, warnings @ 1..) if self.deny_warnings => {
                format!("{}, which --deny-warnings makes fatal.\n", count(warnings, "warning"))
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
    match write_out(&texts) {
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
