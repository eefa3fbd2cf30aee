//! The logs of a run's pods, through one kubectl for all of them. It is started again when the pods change or the
//! connection breaks, and the time stamps keep a line from being given twice.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::kubectl::{Answer, Kubectl};
use crate::base::text::Text;
use crate::diagnose::Run;
use crate::diagnose::pods::{Live, Speaker};
use crate::kube::names::JOB_POD_LABEL;
use crate::launch::process::{self, Owned};
use crate::launch::{Line, Outcome, Wanted};

const PAUSE_BEFORE_RESTART: Duration = Duration::from_secs(2);
const LINES_OF_A_TURN: usize = 10_000;

/// What kubectl writes before each line. It also stands within one, after a last line that has no end.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[pod/([a-z0-9.-]+)/[a-z0-9-]+\] ([0-9-]{10}T[0-9:]{8})\.?([0-9]*)[Z0-9:+-]+ ")
        .expect("it is constant")
});

#[derive(Default)]
pub struct Logs {
    streams: Vec<Stream>,
    /// The pods, with their restarts, for which the streams were started, and when.
    started: Option<(Vec<(Text, u64)>, Instant)>,
    cursors: FxHashMap<Text, Cursor>,
}

struct Stream {
    child: Owned,
    lines: Receiver<Vec<u8>>,
    errors: Option<JoinHandle<String>>,
}

#[derive(Default)]
struct Cursor {
    mark: String,
    /// The stamp of the last line that was given, and how many had it.
    stamp: String,
    given: u64,
    /// How many of those the current stream has brought.
    met: u64,
}

impl Logs {
    /// Gives whether a stream has just ended, as it does when its pods have.
    pub fn read(
        &mut self,
        kubectl: &Kubectl,
        live: Option<&Live>,
        run: &Run,
        wanted: &Wanted,
        sink: &mut dyn FnMut(Line<'_>),
    ) -> Outcome<bool> {
        let has_stopped = self.drain(sink);
        let Some(live) = live else { return Ok(has_stopped) };
        let mut speakers = live.speakers(&run.ticket);
        let all = speakers.len();
        speakers.retain(|one| wanted.includes(&run.ticket, one.role.as_deref(), one.rank));
        let pods: Vec<(Text, u64)> = speakers.iter().map(|one| (one.pod.clone(), one.restarts)).collect();
        let is_current = self.started.as_ref().is_some_and(|(started, since)| {
            let has_broken = self.streams.is_empty() && speakers.iter().any(|one| one.is_running);
            *started == pods && !(has_broken && since.elapsed() > PAUSE_BEFORE_RESTART)
        });
        if speakers.is_empty() || (wanted.is_following && is_current) {
            return Ok(has_stopped);
        }

        self.streams.clear();
        let options = self.options(&speakers, wanted);
        for target in targets(live, run, &speakers, speakers.len() == all) {
            let words: Vec<&str> = options.iter().chain([&target]).map(String::as_str).collect();
            let mut stream = Stream::start(kubectl, &words)?;
            if wanted.is_following {
                self.streams.push(stream);
            } else {
                while let Ok(line) = stream.lines.recv() {
                    give(&mut self.cursors, &line, sink);
                }
                stream.result()?;
            }
        }
        self.started = Some((pods, Instant::now()));
        Ok(has_stopped)
    }

    fn options(&mut self, speakers: &[Speaker], wanted: &Wanted) -> Vec<String> {
        let mut earliest: Option<String> = None;
        for speaker in speakers {
            let cursor = self.cursors.entry(speaker.pod.clone()).or_default();
            cursor.mark.clone_from(&speaker.mark);
            cursor.met = 0;
            let since = cursor.stamp.get(..19).map(|second| format!("{second}Z")).unwrap_or_default();
            earliest = Some(earliest.map_or(since.clone(), |other| other.min(since)));
        }
        let mut words: Vec<String> =
            ["logs", "--prefix", "--timestamps", "--tail=-1", "--ignore-errors"].map(String::from).into();
        words.extend(earliest.filter(|since| !since.is_empty()).map(|since| format!("--since-time={since}")));
        if wanted.is_following {
            words.extend(["--follow".into(), "--max-log-requests=100000".into()]);
        }
        words
    }

    fn drain(&mut self, sink: &mut dyn FnMut(Line<'_>)) -> bool {
        let before = self.streams.len();
        self.streams.retain(|stream| {
            for _ in 0..LINES_OF_A_TURN {
                match stream.lines.try_recv() {
                    Ok(line) => give(&mut self.cursors, &line, sink),
                    Err(error) => return error == TryRecvError::Empty,
                }
            }
            true
        });
        self.streams.len() < before
    }
}

/// One selector where the labels allow it, and else each pod.
fn targets(live: &Live, run: &Run, speakers: &[Speaker], are_all: bool) -> Vec<String> {
    if !are_all || !run.has_ticket || !live.kind().can.mark_pods {
        return speakers.iter().map(|one| format!("pod/{}", one.pod)).collect();
    }
    let only_driver = live.kind().driver.as_ref().map(|_| format!(",{JOB_POD_LABEL}")).unwrap_or_default();
    vec![super::selector_of(run) + &only_driver]
}

fn give(cursors: &mut FxHashMap<Text, Cursor>, line: &[u8], sink: &mut dyn FnMut(Line<'_>)) {
    let mut prefixes = PREFIX.captures_iter(line).peekable();
    while let Some(prefix) = prefixes.next() {
        let [pod, second, fraction] = [1, 2, 3].map(|group| String::from_utf8_lossy(&prefix[group]));
        // A pod that was not known to have started is read from its start by the next stream.
        let Some(cursor) = cursors.get_mut(&*pod) else { continue };
        let stamp = format!("{second}.{fraction:0<9}");
        if stamp > cursor.stamp {
            (cursor.stamp, cursor.given, cursor.met) = (stamp, 0, 0);
        } else if stamp < cursor.stamp && cursor.met < cursor.given {
            continue;
        }
        // Standard output and standard error are stamped apart, so a new line may bear an earlier time.
        cursor.met += 1;
        if cursor.met > cursor.given {
            cursor.given = cursor.met;
            let end = prefixes.peek().map_or(line.len(), |next| next.get_match().start());
            sink(Line { mark: &cursor.mark, text: &line[prefix.get_match().end()..end] });
        }
    }
}

impl Stream {
    fn start(kubectl: &Kubectl, words: &[&str]) -> Outcome<Self> {
        let mut child = kubectl.start(words, Stdio::null())?;
        let errors = child.0.stderr.take().map(|stream| process::gather(stream, |_| false));
        let output = child.0.stdout.take();
        let (sender, lines) = mpsc::sync_channel(LINES_OF_A_TURN);
        thread::spawn(move || {
            let mut all =
                output.into_iter().flat_map(|output| BufReader::new(output).split(b'\n').map_while(Result::ok));
            all.try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, lines, errors })
    }

    fn result(&mut self) -> Outcome<()> {
        let has_succeeded = self.child.0.wait().is_ok_and(|status| status.success());
        let errors = self.errors.take().and_then(|errors| errors.join().ok()).unwrap_or_default();
        let answer =
            Answer { has_succeeded: has_succeeded && !errors.contains("(Forbidden)"), output: Vec::new(), errors };
        answer.tolerating(&["(NotFound)", "Defaulted container"]).map(drop)
    }
}
