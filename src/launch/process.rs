//! Starting the user's programs, and hearing Ctrl-C.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{Child, ChildStderr, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use super::{Failure, Outcome};
use crate::base::host;
use crate::diagnose::tame;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C and SIGTERM only set a flag. A second one ends the process.
pub fn catch_interrupts() {
    let _ = ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            super::local::kill_all();
            std::process::exit(130);
        }
    });
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// `if_missing` is the help for where there is no such program.
pub fn spawn(command: &mut Command, if_missing: &str) -> Outcome<Child> {
    command.spawn().map_err(|error| {
        let program = command.get_program().to_string_lossy();
        let problem = match error.kind() {
            io::ErrorKind::NotFound => format!("`{program}` is not installed, or not on the PATH"),
            _ => format!("cannot start `{program}`: {}", host::cause(&error)),
        };
        Failure::Barred { problem, help: if_missing.into() }
    })
}

/// Gathers what a program says on standard error. At a terminal, the lines that `is_for_user` picks are shown at once,
/// since a log-in may wait for the user to act on them.
pub fn gather(stream: ChildStderr, is_for_user: impl Fn(&str) -> bool + Send + 'static) -> JoinHandle<String> {
    const MOST_BYTES: usize = 1 << 16;
    thread::spawn(move || {
        let mut said = String::new();
        for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            let line = tame(&line) + "\n";
            if is_for_user(&line) && io::stderr().is_terminal() {
                let _ = io::stderr().write_all(line.as_bytes());
            }
            if said.len() < MOST_BYTES {
                said += &line;
            }
        }
        said
    })
}

/// A child that does not outlive its handle.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
