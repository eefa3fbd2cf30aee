//! Reads logs of any size in little memory, and keeps the first line that shows each symptom.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{NoExpand, Regex, RegexSet, RegexSetBuilder};

use super::symptom::{self, Groups, Role, Symptom, compile};
use crate::base::text::printable;

const BYTES_OF_A_CHUNK: usize = 1 << 20;
/// What is kept of the end of a log, and of one line.
const BYTES_OF_AN_END: usize = 32 << 10;
const BYTES_OF_A_QUOTE: usize = 2_000;

/// Lines that are no symptoms, and help to judge those.
const TRACEBACK: &str = r"Traceback \(most recent call last\)";
const EXCEPTION: &str = r"(?:Error|Exception|Interrupt)(?:: |\r?$)";
const NODES: &str = r"(?:nNodes |nnodes[= ]|NNODES=|NumNodes=|num_nodes[= ])([0-9]+)";

/// Each symptom's pattern, then each one's `unless`, and then the three above.
struct Patterns {
    texts: Vec<&'static str>,
    any: Regex,
    which: OnceLock<RegexSet>,
    each: Vec<OnceLock<Regex>>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    const NEVER: &str = "[a&&b]";
    let own = symptom::ALL.iter().map(|symptom| symptom.pattern.as_str());
    let excuses = symptom::ALL.iter().map(|symptom| symptom.unless.as_deref().unwrap_or(NEVER));
    let texts: Vec<&str> = own.chain(excuses).chain([TRACEBACK, EXCEPTION, NODES]).collect();
    let each = texts.iter().map(|_| OnceLock::new()).collect();
    Patterns { any: compile(&texts.join("|")), which: OnceLock::new(), each, texts }
});

/// What colours a terminal's text, or drives it otherwise.
static SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"));

impl Patterns {
    fn one(&self, index: usize) -> &Regex {
        self.each[index].get_or_init(|| compile(self.texts[index]))
    }

    fn in_line(&self, line: &[u8]) -> Vec<usize> {
        let build = || RegexSetBuilder::new(&self.texts).unicode(false).multi_line(true).build();
        self.which.get_or_init(|| build().expect("each compiles alone")).matches(line).into_iter().collect()
    }
}

/// A line of a log.
#[derive(Clone)]
pub struct Quote {
    pub log: String,
    /// How many lines stand before it.
    pub line: usize,
    pub text: String,
    pub marked: Range<usize>,
}

#[derive(Clone)]
pub struct Hit {
    /// An exception that no symptom explains has none.
    pub symptom: Option<&'static Symptom>,
    pub groups: Groups,
    pub quote: Quote,
    /// The position of its log among those that were read.
    pub log: usize,
}

impl Hit {
    pub fn position(&self) -> (usize, usize) {
        (self.log, self.quote.line)
    }
}

/// The last lines of a log.
pub struct End {
    pub log: String,
    pub lines: Vec<String>,
    pub all_lines: usize,
}

/// What some logs have shown so far.
#[derive(Default)]
pub struct Reading {
    /// By the position of the symptom in its table.
    first: Vec<Option<Hit>>,
    is_excused: Vec<bool>,
    is_at_end: Vec<bool>,
    pub(super) exception: Option<Hit>,
    pub(super) most_nodes: Option<u64>,
    pub(super) ends: Vec<End>,
    is_in_traceback: bool,
}

impl Reading {
    pub fn new() -> Self {
        let count = symptom::ALL.len();
        Self {
            first: vec![None; count],
            is_excused: vec![false; count],
            is_at_end: vec![false; count],
            ..Self::default()
        }
    }

    pub fn read_text(&mut self, name: &str, text: &[u8]) {
        self.read(name, text).expect("it is in memory");
    }

    pub fn read(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        // PowerShell saves what it redirects as UTF-16.
        let mut log = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
        let mut chunk = Vec::new();
        let mut end = Vec::new();
        let mut lines = 0;
        loop {
            let is_last = log.by_ref().take(BYTES_OF_A_CHUNK as u64).read_to_end(&mut chunk)? == 0;
            // A line that is longer than a chunk is cut.
            let after_last_line = chunk.iter().rposition(|&byte| byte == b'\n').map_or(chunk.len(), |at| at + 1);
            let is_whole = is_last || after_last_line < chunk.len() || chunk.len() >= BYTES_OF_A_CHUNK;
            let whole = if is_whole || chunk.ends_with(b"\n") { after_last_line } else { 0 };
            let plain = SEQUENCE.replace_all(&chunk[..whole], NoExpand(b""));
            lines = self.scan(name, &plain, lines);
            end.extend(&plain[plain.len().saturating_sub(BYTES_OF_AN_END)..]);
            end.drain(..end.len().saturating_sub(BYTES_OF_AN_END));
            chunk.drain(..whole);
            if is_last {
                self.close(name, &end, lines);
                return Ok(());
            }
        }
    }

    /// Looks at one line of a log that is still being written.
    pub fn read_line(&mut self, name: &str, line: &str, lines_before: usize) {
        self.scan(name, line.as_bytes(), lines_before);
    }

    /// Gives the number of lines that have ended so far.
    fn scan(&mut self, name: &str, text: &[u8], mut lines: usize) -> usize {
        let mut done = 0;
        while let Some(found) = PATTERNS.any.shortest_match_at(text, done) {
            let start = memchr::memrchr(b'\n', &text[done..found - 1]).map_or(done, |at| done + at + 1);
            let end = memchr::memchr(b'\n', &text[found - 1..]).map_or(text.len(), |at| found - 1 + at);
            lines += memchr::memchr_iter(b'\n', &text[done..start]).count();
            self.look_at(name, &text[start..end], lines);
            lines += usize::from(end < text.len());
            done = text.len().min(end + 1);
        }
        lines + memchr::memchr_iter(b'\n', &text[done..]).count()
    }

    fn look_at(&mut self, name: &str, line: &[u8], lines_before: usize) {
        let count = symptom::ALL.len();
        let matched = PATTERNS.in_line(line);
        for &index in &matched {
            if index < count && self.first[index].is_none() {
                self.first[index] = self.hit(name, line, lines_before, index);
            } else if (count..2 * count).contains(&index) {
                self.is_excused[index - count] = true;
            }
        }
        let [starts_traceback, is_exception, counts_nodes] = [0, 1, 2].map(|at| matched.contains(&(2 * count + at)));
        if is_exception && std::mem::take(&mut self.is_in_traceback) && self.exception.is_none() {
            let is_explained = matched.iter().any(|&index| index < count && !symptom::ALL[index].is_only_at_end);
            self.exception = self.hit(name, line, lines_before, 2 * count + 1).filter(|_| !is_explained);
        }
        self.is_in_traceback |= starts_traceback;
        if counts_nodes && let Some(groups) = PATTERNS.one(2 * count + 2).captures(line) {
            self.most_nodes = self.most_nodes.max(String::from_utf8_lossy(&groups[1]).parse().ok());
        }
    }

    fn hit(&self, name: &str, line: &[u8], lines_before: usize, index: usize) -> Option<Hit> {
        let symptom = symptom::ALL.get(index);
        let except = symptom.and_then(|symptom| symptom.except.as_deref()).map(compile);
        let mut matches = PATTERNS.one(index).captures_iter(line);
        let groups = matches.find(|groups| except.as_ref().is_none_or(|except| !except.is_match(&groups[0])))?;
        let mut found = groups.get(0)?.range();
        if symptom.is_none() {
            let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
            found = found.start - line[..found.start].iter().rev().take_while(is_of_name).count()..line.len();
        }
        let cut = line.len().min(found.start + BYTES_OF_A_QUOTE);
        let before = tame(&line[found.start.saturating_sub(BYTES_OF_A_QUOTE)..found.start]);
        let marked = tame(&line[found.start..found.end.min(cut)]);
        let quote = Quote {
            log: name.into(),
            line: lines_before,
            marked: before.len()..before.len() + marked.len(),
            text: format!("{before}{marked}{}", tame(&line[found.end.min(cut)..cut])),
        };
        Some(Hit { symptom, groups: Groups::of(&groups), quote, log: self.ends.len() })
    }

    fn close(&mut self, name: &str, end: &[u8], all_lines: usize) {
        let lines: Vec<&[u8]> = end.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
        for line in lines.iter().rev().take(100) {
            let mut shown = PATTERNS.in_line(line);
            shown.retain(|&index| index < symptom::ALL.len());
            for &index in &shown {
                self.is_at_end[index] = true;
            }
            if shown.is_empty() && !line.windows(5).any(|word| word == b"srun:" || word == b"slurm") {
                break;
            }
        }
        let last = lines[lines.len().saturating_sub(15)..].iter().map(|line| tame(line));
        self.ends.push(End { log: name.into(), lines: last.collect(), all_lines });
        self.is_in_traceback = false;
    }

    /// The symptoms of one role that count, in the order of their table. In a job that has failed, an effect need not
    /// be the last thing that was said.
    pub(super) fn hits(&self, role: Role, has_failed: bool) -> impl Iterator<Item = &Hit> {
        let counts = move |(index, symptom): &(usize, &Symptom)| {
            let is_placed = !symptom.is_only_at_end || self.is_at_end[*index] || (has_failed && role == Role::Effect);
            symptom.role == role && is_placed && !self.is_excused[*index]
        };
        symptom::ALL.iter().enumerate().filter(counts).filter_map(|(index, _)| self.first[index].as_ref())
    }
}

/// A line of a log as it is safe to show: without escape sequences, and of a progress bar only its last state.
pub fn tame(line: &[u8]) -> String {
    let last = line.rsplit(|&byte| byte == b'\r').find(|part| !part.is_empty()).unwrap_or_default();
    let plain = SEQUENCE.replace_all(last, &b""[..]);
    let pieces: Vec<String> =
        String::from_utf8_lossy(&plain).split('\t').map(|piece| printable(piece.into())).collect();
    pieces.join("\t")
}
