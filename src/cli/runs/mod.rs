//! The commands that reach a cluster: `run`, `status`, `logs`, `cancel` and `why`.

pub mod arguments;
mod find;
mod manage;
pub mod places;
mod screen;
mod start;
mod watch;
mod why;

use std::process::ExitCode;

use super::{Effect, Invocation};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::secrets;
use crate::diagnose::Reading;
use crate::launch::Failure;

pub use manage::{cancel, logs, status};
pub use start::run;
pub use why::why;

const JOB_FAILED: u8 = 3;
const CLUSTER_FAILED: u8 = 4;
const INTERRUPTED: u8 = 130;

/// Why a command ends early.
pub enum Stop {
    /// The user's input is wrong.
    Mistake(Diagnostic),
    /// With the name of the cluster.
    Cluster(String, Failure),
}

impl From<Diagnostic> for Stop {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Mistake(diagnostic)
    }
}

impl Stop {
    pub fn diagnostic(&self) -> Diagnostic {
        let (cluster, failure) = match self {
            Self::Mistake(diagnostic) => return diagnostic.clone(),
            Self::Cluster(cluster, failure) => (cluster, failure),
        };
        let error = |code: Code, message: String| Diagnostic::general(code, secrets::hidden(&message));
        match failure {
            Failure::Unreachable(said) => error(Code::Unreachable, format!("cannot reach {cluster}: {said}"))
                .help("look at your network or VPN, and run this again"),
            Failure::Barred { problem, help } if help.is_empty() => error(Code::Unreachable, problem.clone()),
            Failure::Barred { problem, help } => error(Code::Unreachable, problem.clone()).help(help),
            Failure::Refused(said) => {
                let refusal = error(Code::Refused, format!("{cluster} refused: {said}"));
                let mut reading = Reading::new();
                reading.read_text("", said.as_bytes());
                match reading.cause() {
                    Some(cause) => refusal.help(format!("{}: {}", cause.message, cause.help)),
                    None => refusal,
                }
            }
            Failure::NotYours(problem) => error(Code::NotYours, problem.clone())
                .help("give yours another name or namespace, or have its owner remove it"),
        }
    }

    pub fn status(&self) -> ExitCode {
        if matches!(self, Self::Mistake(_)) { ExitCode::FAILURE } else { CLUSTER_FAILED.into() }
    }
}

impl Invocation {
    pub(super) fn end(&self, result: Result<ExitCode, Stop>) -> ExitCode {
        result.unwrap_or_else(|stop| {
            self.session.report.push(stop.diagnostic());
            self.finish(Effect::Judged { findings: Vec::new(), diff: None, closing: Some(String::new()) });
            stop.status()
        })
    }

    /// Shows some diagnostics at once.
    fn tell(&self, diagnostics: &[Diagnostic]) {
        if !diagnostics.is_empty() {
            self.say(&self.rendered(diagnostics), Some(String::new()));
        }
    }
}
