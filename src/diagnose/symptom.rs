//! The signatures that `why` knows. stdlib/symptoms.accel is the table.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::base::choice::choices;
use crate::base::text::Text;
use crate::catalog::builtin;
use crate::lang::schema::{BlockSpec, Form, List, Record, keys};

keys! {
    static FIELDS;
    ROLE: Role = "role", Form::CHOICE, "What it proves. Default \"cause\".";
    TEXT: List = "text", Form::TEXTS, "Regular expressions, of which a line must match one.";
    EXCEPT: Text = "except", Form::TEXT, "A match that holds this does not count.";
    UNLESS: Text = "unless", Form::TEXT, "It does not count in a log that has this anywhere.";
    AT_END: bool = "at_end", Form::FLAG, "Healthy logs have it too, so it counts only if nothing ordinary follows.";
    PEERS: Peers = "peers", Form::CHOICE,
        "It is harmless on one node. With \"known\", it is a note unless there are several.";
    NEEDS_ROOM: bool = "needs_room", Form::FLAG, "A change that saves the chip's memory mends it.";
    SAYS: Text = "says", Form::TEXT, "The message. `$0` is the match, and `$1` its first group.";
    FIX: Text = "fix", Form::TEXT, "The help.";
    PLACES: List = "fields", Form::TEXTS, "It points at the first of these fields or blocks that the job has.";
    EXAMPLE: Text = "example", Form::TEXT, "A line that shows it.";
    SOURCE: Text = "source", Form::TEXT, "Where the text comes from.";
}

static BLOCK: BlockSpec = BlockSpec { keyword: "symptom", name: Some("name"), fields: &[FIELDS], ..BlockSpec::EMPTY };

pub static ALL: LazyLock<Vec<Symptom>> =
    LazyLock::new(|| builtin::read_all(include_str!("../../stdlib/symptoms.accel"), &BLOCK, Symptom::read));

choices! {
    // A cause stops a job, and an ending is why it was stopped from outside. An effect is a failure that an earlier one
    // may explain, and an echo one that an earlier one surely does. A job that waits its turn has no fault.
    pub enum Role {
        Cause = "cause",
        Ending = "ending",
        Effect = "effect",
        Echo = "echo",
        Slow = "slow",
        Waits = "waits",
        Turn = "turn",
    }
}

choices! { pub enum Peers { Any = "any", Possible = "possible", Known = "known" } }

pub struct Symptom {
    pub name: Text,
    pub role: Role,
    pub pattern: String,
    pub except: Option<Text>,
    pub unless: Option<Text>,
    pub is_only_at_end: bool,
    pub peers: Peers,
    pub needs_room: bool,
    pub says: Option<Text>,
    pub fix: Text,
    pub fields: Vec<Text>,
    pub example: Text,
    pub source: Text,
}

impl Symptom {
    fn read(record: &Record) -> Self {
        Self {
            name: record.name.value.clone(),
            role: record.value(ROLE).unwrap_or_default(),
            pattern: record.texts(TEXT).join("|"),
            except: record.value(EXCEPT),
            unless: record.value(UNLESS),
            is_only_at_end: record.is_on(AT_END),
            peers: record.value(PEERS).unwrap_or_default(),
            needs_room: record.is_on(NEEDS_ROOM),
            says: record.value(SAYS),
            fix: record.value(FIX).unwrap_or_default(),
            fields: record.texts(PLACES),
            example: record.value(EXAMPLE).unwrap_or_default(),
            source: record.value(SOURCE).unwrap_or_default(),
        }
    }

    /// What `accelc explain` prints.
    pub fn explanation(&self) -> String {
        let found = compile(&self.pattern).captures(self.example.as_bytes()).map(|groups| Groups::of(&groups));
        let groups = found.unwrap_or_default();
        let says = self.says.as_deref().unwrap_or("the job failed, and the line does not tell why");
        let mut text = format!("## {}\n\n`accelc why` finds this in a line such as:\n\n", self.name);
        text += &format!("    {}\n\nIt means that {}.\n", self.example.trim(), groups.fill(says));
        if !self.fix.is_empty() {
            text += &format!("To mend it: {}.\n", groups.fill(&self.fix));
        }
        text + &format!("\nSource of the text: {}.\n", self.source)
    }
}

pub fn named(name: &str) -> Option<&'static Symptom> {
    ALL.iter().find(|symptom| symptom.name == name)
}

/// Logs need not be UTF-8, so patterns match bytes.
pub fn compile(pattern: &str) -> Regex {
    let mut builder = RegexBuilder::new(pattern);
    builder.unicode(false).multi_line(true).dfa_size_limit(16 << 20).build().expect("tests compile every pattern")
}

/// What a pattern matched.
#[derive(Default, Clone)]
pub struct Groups {
    whole: String,
    first: String,
}

impl Groups {
    pub fn of(captures: &Captures<'_>) -> Self {
        let mut texts =
            captures.iter().flatten().map(|group| super::tame(group.as_bytes()).chars().take(200).collect());
        Self { whole: texts.next().unwrap_or_default(), first: texts.next().unwrap_or_default() }
    }

    pub fn fill(&self, sentence: &str) -> String {
        sentence.replace("$1", &self.first).replace("$0", &self.whole)
    }
}
