//! A run's output on standard output, and its state on standard error: one line that changes on a terminal, and plain
//! lines elsewhere.

use std::io::{self, IsTerminal, Write};

use crate::base::diagnostic::MessageFormat;
use crate::base::text::printable;
use crate::cli::Invocation;

pub struct Screen {
    is_terminal: bool,
    /// Standard error is for diagnostics alone, in a format that a program reads.
    is_quiet: bool,
    state: String,
    is_drawn: bool,
    output: Vec<u8>,
    /// Whoever read the output has gone, as `head` does.
    pub is_closed: bool,
}

impl Screen {
    pub fn new(call: &Invocation) -> Self {
        Self {
            is_terminal: io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
            is_quiet: matches!(call.format, MessageFormat::Json | MessageFormat::Sarif),
            state: String::new(),
            is_drawn: false,
            output: Vec::new(),
            is_closed: false,
        }
    }

    fn write(&self, text: &str) {
        if !self.is_quiet {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }

    /// Writes the output so far, and makes room for whatever comes next.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            self.write("\r\x1b[2K");
        }
        let mut out = io::stdout().lock();
        self.is_closed |= out.write_all(&std::mem::take(&mut self.output)).and_then(|()| out.flush()).is_err();
    }

    pub fn say(&mut self, sentence: &str) {
        self.clear();
        self.write(&format!("{}\n", printable(sentence.into())));
    }

    /// `line` must be safe to show.
    pub fn print(&mut self, line: &str) {
        self.output.extend(line.as_bytes());
        self.output.push(b'\n');
        if self.output.len() > 1 << 16 {
            self.clear();
        }
    }

    /// `clock` is left out of a plain line, since it always changes.
    pub fn show(&mut self, state: &str, clock: &str) {
        let state = printable(state.replace('\n', " "));
        let line = if self.is_terminal { format!("[{clock}] {state}") } else { state };
        if line == self.state && self.output.is_empty() && self.is_drawn == self.is_terminal {
            return;
        }
        self.clear();
        if self.is_terminal {
            // A line that wrapped could not be erased, so the terminal is told to cut it.
            self.write(&format!("\x1b[?7l{line}\x1b[?7h"));
            self.is_drawn = true;
        } else if line != self.state {
            self.write(&format!("{line}\n"));
        }
        self.state = line;
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}
