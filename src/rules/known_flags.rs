//! Holds one flag against the table of its engine, for the version in the image.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, nearest};
use crate::catalog::Version;
use crate::kube::Container;
use crate::kube::names::has_placeholder;
use crate::plan::{FlagTable, KnownFlag, PodSet, Started};

pub fn fault(
    written: &Spanned<Text>,
    value: Option<&str>,
    started: &Started,
    container: &Container,
    set: &PodSet<'_>,
) -> Option<Diagnostic> {
    if !written.span.is_written() || has_placeholder(written) {
        return None;
    }
    let Started { engine, version, .. } = started;
    let table: &FlagTable = engine.flags;
    if written.contains(char::is_whitespace) {
        return in_one_word(written, started);
    }
    let mut flag = written.split(['.', '+']).next()?.to_owned();
    if engine.reads_underscores {
        flag = flag.replace('_', "-");
    }
    let known = table.get(&flag);
    let (first, last) = releases_around(table, *version);
    let is_there = |known: KnownFlag| known.first_in(first..=last).is_some();
    // argparse takes the start of a flag for all of it.
    if known.is_some_and(is_there) || (known.is_none() && table.of(first, last).any(|whole| whole.starts_with(&flag))) {
        return broken_json(written, value?, started, set).filter(|_| known.is_some_and(|known| known.takes_json));
    }
    let is_proven = started.is_own_build && version.is_some_and(|own| table.releases.contains(&own.series()));
    let near = nearest(&flag, table.of(first, last)).filter(|near| known.is_none() && is_slip(&flag, near));
    // An older release had flags that no table lists, and an image of an unknown version may be any.
    let may_be_old = version.map_or(is_pinned(container), |own| own < table.releases[0]);
    if !is_proven && near.is_none() && (known.is_none() || may_be_old) {
        return None;
    }
    let whose = version.map_or(format!("today's {}", engine.title), |version| format!("{} {version}", engine.title));
    let error =
        Diagnostic::new(Code::Unsupported, written.span, format!("{whose} has no flag `{flag}`, and stops on it"));
    let error = error.help(match (near, known.map(|known| known.first_in(last..=table.releases.len() - 1))) {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (_, Some(Some(from))) => format!("{} has it: use a newer image", table.releases[from]),
        (_, Some(_)) => "it has been removed: drop it, or see the engine's `--help` for what took its place".into(),
        (_, None) => "the engine's `--help` lists its flags".into(),
    });
    Some(if is_proven { error } else { error.into_warning() })
}

/// The positions of the release itself, or of the two around it. An unknown version is taken for the newest.
fn releases_around(table: &FlagTable, version: Option<Version>) -> (usize, usize) {
    let newest = table.releases.len() - 1;
    let Some(series) = version.map(Version::series) else { return (newest, newest) };
    let first = table.releases.iter().rposition(|release| *release <= series).unwrap_or(0);
    (first, table.releases.iter().position(|release| *release >= series).unwrap_or(newest))
}

/// Many flags differ by a whole word, which is no slip of the hand.
fn is_slip(flag: &str, near: &str) -> bool {
    strsim::osa_distance(&flag.replace('_', "-"), near) <= 2 || flag.starts_with(near) && flag.len() <= near.len() + 3
}

fn is_pinned(container: &Container) -> bool {
    let tag = container.image.as_ref().and_then(|image| image.rsplit('/').next()?.split_once([':', '@']));
    tag.is_some_and(|(_, tag)| tag.bytes().filter(u8::is_ascii_digit).count() > 1)
}

/// argparse takes a word with a space for a positional one.
fn in_one_word(written: &Spanned<Text>, started: &Started) -> Option<Diagnostic> {
    let flag = written.split_whitespace().next()?;
    started.engine.flags.get(flag)?;
    let message = format!("`{flag}` and what follows it are one word here, on which {} stops", started.engine.title);
    Some(Diagnostic::new(Code::Unsupported, written.span, message).help("join them with `=`, or give two items"))
}

fn broken_json(flag: &Spanned<Text>, value: &str, started: &Started, set: &PodSet<'_>) -> Option<Diagnostic> {
    let may_be_filled_in = value.contains('$') || (!set.is_final && (value.starts_with("{{") || value.contains('<')));
    if !value.starts_with(['{', '[']) || may_be_filled_in || flag.contains('.') {
        return None;
    }
    let problem = serde_json::from_str::<serde::de::IgnoredAny>(value).err()?;
    let message = format!("{} reads the value of `{}` as JSON, and stops: {problem}", started.engine.title, flag.value);
    let help = set.wording.choose("write it as `json({ key = value })`", "put keys and strings in double quotes");
    Some(Diagnostic::new(Code::InvalidValue, flag.span, message).help(help))
}
