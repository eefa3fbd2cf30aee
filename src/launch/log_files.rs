//! Turns the growing log files of a run's folder into marked lines.

use std::collections::BTreeMap;

use super::{Line, Wanted};
use crate::diagnose::Ticket;

/// What the batch script itself and srun print.
pub const BATCH_LOG: &str = "batch.log";
const LONGEST_LINE: usize = 1 << 20;

#[derive(Default)]
pub struct LogFiles(BTreeMap<String, Progress>);

#[derive(Default)]
struct Progress {
    read: u64,
    unfinished: Vec<u8>,
}

/// The role and the rank in `trainer-0.log`.
fn speaker(file: &str) -> Option<(&str, u64)> {
    let (role, rank) = file.strip_suffix(".log")?.rsplit_once('-')?;
    Some((role, rank.parse().ok()?))
}

pub fn mark(file: &str, ticket: &Ticket) -> String {
    speaker(file).map_or("batch".into(), |(role, rank)| ticket.mark(Some(role), rank))
}

pub fn is_wanted(file: &str, ticket: &Ticket, wanted: &Wanted) -> bool {
    match speaker(file) {
        Some((role, rank)) => wanted.includes(ticket, Some(role), rank),
        None => wanted.rank.is_none() && wanted.role.is_none(),
    }
}

impl LogFiles {
    /// How many bytes of a file have been read.
    pub fn offset(&self, file: &str) -> u64 {
        self.0.get(file).map_or(0, |progress| progress.read)
    }

    pub fn add(&mut self, file: &str, bytes: &[u8], ticket: &Ticket, sink: &mut dyn FnMut(Line<'_>)) {
        let progress = self.0.entry(file.into()).or_default();
        let mark = mark(file, ticket);
        progress.read += bytes.len() as u64;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            progress.unfinished.extend(piece);
            if piece.ends_with(b"\n") || progress.unfinished.len() > LONGEST_LINE {
                let text = progress.unfinished.strip_suffix(b"\n").unwrap_or(&progress.unfinished);
                sink(Line { mark: &mark, text });
                progress.unfinished.clear();
            }
        }
    }

    /// Hands on the last lines, which have no end.
    pub fn finish(&mut self, ticket: &Ticket, sink: &mut dyn FnMut(Line<'_>)) {
        for (file, progress) in self.0.iter_mut().filter(|(_, progress)| !progress.unfinished.is_empty()) {
            sink(Line { mark: &mark(file, ticket), text: &std::mem::take(&mut progress.unfinished) });
        }
    }
}
