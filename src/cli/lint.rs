//! `accelc lint`: finds the manifests of some folders, and judges them on all cores.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use ignore::WalkBuilder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::Lint;
use super::{Effect, Invocation, fix, render};

use crate::base::diagnostic::{Code, Diagnostic, MessageFormat, Rendered, Reporter, Severity, Topic};
use crate::base::host;
use crate::base::text::{Text, and_list, count};

use crate::disk::{self, Disk, Excluded};
use crate::kube::read;
use crate::lang::eval::{Inputs, Session};
use crate::manifest::{asking, nature};
use crate::project::lint::{self, LintedFile, Tally};
use crate::project::{self, Input, Options, Project};
use crate::rules::{Near, Neighbour};

/// A batch shares one copy of the hardware tables, and its files are in memory together.
const FILES_OF_A_BATCH: usize = 256;
const BYTES_OF_A_BATCH: u64 = 1 << 20;

struct Linted {
    path: PathBuf,
    is_named: bool,
    /// Standard input and pipes can be read only once.
    piped: Option<Result<String, Diagnostic>>,
    /// The tool that has made that text of the file, and the chart or kustomization that it was given.
    rendered: Option<(&'static str, PathBuf)>,
}

impl Linted {
    fn text(&self) -> Result<String, Diagnostic> {
        self.piped.clone().unwrap_or_else(|| disk::read(&self.path))
    }

    fn folder(&self) -> &Path {
        // What is rendered together belongs together, wherever it came from.
        self.rendered.as_ref().map_or(self.path.parent().unwrap_or(&self.path), |(_, whole)| whole)
    }
}

/// What files say about each other.
#[derive(Default)]
struct Neighbours<'n> {
    by_folder: FxHashMap<&'n Path, Vec<Neighbour>>,
    anywhere: FxHashSet<(Text, Text)>,
    patches: FxHashSet<PathBuf>,
    are_rendered: bool,
}

pub fn lint(run: &Invocation, Lint { paths, inventories, render, tables, fixing }: &Lint) -> Effect {
    let report = &run.session.report;
    let roots = run.roots(paths);
    let policy = run.policy(&roots);
    let mut files = find(paths, &run.excluded(&policy, &roots), report);
    if *render {
        put_renderings(&mut files, report);
    }
    let options = Options {
        inputs: Inputs { roots: roots.clone(), ..Inputs::default() },
        inventories: inventories.clone(),
        policy,
        ..Options::default()
    };
    let own_tables = || tables.with.iter().cloned().map(Input::File).collect::<Vec<_>>();
    // Mistakes in the inventories and the tables are reported here, once.
    project::open(&run.session, &Disk, own_tables(), &options, |_| ());
    if report.has_errors() {
        return Effect::Nothing;
    }
    let format = run.format;
    let colours = super::terminal(&io::stderr());
    let judge_all = || {
        let neighbours = neighbours(&files);
        let judge = |batch: &[Linted]| {
            let session = Session::default();
            let (tally, found) = project::open(&session, &Disk, own_tables(), &options, |project| {
                session.report.finish();
                (judge_batch(project, batch, &neighbours), session.findings())
            });
            (tally, Rendered::all(&found, &session.sources, format, colours))
        };
        let mut tally = Tally::default();
        let mut findings = Vec::new();
        for (of_batch, found) in in_parallel(&files, judge) {
            tally.add(of_batch);
            findings.extend(found);
        }
        (tally, findings)
    };
    let fix::Judgement { last: tally, mut findings, diff, fixed } = fix::as_asked(fixing, &roots, report, judge_all);
    let closing = Some(closing_line(tally, &findings, fixed));
    let unchecked = unchecked_count(&findings);
    // The closing line has this count, and so has a SARIF log, whose results must each have a place.
    if unchecked > 0 && !matches!(format, MessageFormat::Human | MessageFormat::Sarif) {
        let message = format!("not fully checked: {}", count(unchecked, "place"));
        findings.extend(run.rendered(&[Diagnostic::general(Code::Unchecked, message).topic(Topic::NotChecked)]));
    }
    Effect::Judged { findings, diff, closing }
}

fn find(paths: &[PathBuf], excluded: &Excluded, report: &Reporter) -> Vec<Linted> {
    let here = [PathBuf::from(".")];
    let mut files = Vec::new();
    let mut seen = FxHashSet::default();
    for path in if paths.is_empty() { &here[..] } else { paths } {
        if !path.is_dir() || disk::is_standard_input(path) {
            let piped = (!path.is_file() || disk::is_standard_input(path)).then(|| disk::read(path));
            // Hooks and editors name every file that changed, and a policy's `exclude` holds for those too.
            files.extend((!excluded.has(path)).then(|| Linted {
                path: path.clone(),
                is_named: true,
                piped,
                rendered: None,
            }));
            continue;
        }
        // A repository's findings must not depend on who asks, so one's own list of ignored files does not count.
        for entry in WalkBuilder::new(path).require_git(false).git_global(false).sort_by_file_name(Ord::cmp).build() {
            match entry.map(ignore::DirEntry::into_path) {
                Ok(path)
                    if path.is_file()
                        && (project::is_manifest(&path)
                            || may_hold_manifest(&path)
                            || disk::is_batch_script(&path))
                        && !excluded.has(&path) =>
                {
                    files.push(Linted { path, is_named: false, piped: None, rendered: None })
                }
                Ok(_) => {}
                Err(error) => report.push(
                    Diagnostic::general(
                        Code::Unreadable,
                        format!("cannot read all of `{}`: {error}", disk::name_of(path)),
                    )
                    .into_warning()
                    .topic(Topic::NotChecked),
                ),
            }
        }
    }
    files.retain(|file| seen.insert(host::tidy(&file.path)));
    files
}

fn may_hold_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| nature::may_hold_manifest(&name.to_string_lossy()))
}

/// Puts what charts and kustomizations render to in the place of the files that it comes from.
fn put_renderings(files: &mut Vec<Linted>, report: &Reporter) {
    let mut rendered = Vec::new();
    let mut sources = FxHashSet::default();
    for Linted { path: whole, .. } in files.iter() {
        match render::render(whole) {
            Some(Ok(rendering)) => {
                sources.extend(rendering.by_source.keys().cloned().chain(rendering.values));
                rendered.extend(rendering.by_source.into_iter().map(|(path, text)| Linted {
                    path,
                    is_named: true,
                    piped: Some(Ok(text)),
                    rendered: Some((rendering.tool, whole.clone())),
                }));
            }
            Some(Err(why)) => {
                let name = disk::name_of(whole);
                let error = Diagnostic::about(Code::Unreadable, &name, format!("`{name}` is not checked: {why}"));
                report.push(error.into_warning().topic(Topic::NotChecked));
            }
            None => {}
        }
    }
    files.retain(|file| !sources.contains(&host::tidy(&file.path)));
    files.append(&mut rendered);
}

/// The results of all batches, in their order.
fn in_parallel<'f, T: Send>(files: &'f [Linted], work: impl Fn(&'f [Linted]) -> T + Sync) -> Vec<T> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let most = files.len().div_ceil(cores).clamp(16, FILES_OF_A_BATCH);
    let mut count = 0;
    let mut bytes = 0;
    let ends_batch = |file: &Linted| {
        (count, bytes) = (count + 1, bytes + file.path.metadata().map_or(0, |metadata| metadata.len()));
        let is_full = count >= most || bytes >= BYTES_OF_A_BATCH;
        if is_full {
            (count, bytes) = (0, 0);
        }
        is_full
    };
    let (batches, next): (Vec<&[Linted]>, _) = (files.split_inclusive(ends_batch).collect(), AtomicUsize::new(0));
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|index| Some((index, work(batches.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> = (1..cores.min(batches.len()))
            .filter_map(|_| thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, take_turns).ok())
            .collect();
        let mut results = take_turns();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn neighbours(files: &[Linted]) -> Neighbours<'_> {
    let survey = |file: &Linted| {
        let text = file.text().unwrap_or_default();
        let is_kustomization = render::is_kustomization(&file.path);
        let own = is_kustomization
            .then(|| read::objects(&text, Default::default(), &Reporter::default()))
            .flatten()
            .unwrap_or_default();
        let patches: Vec<PathBuf> =
            own.iter().flat_map(nature::patches).map(|patch| host::tidy(&file.folder().join(patch))).collect();
        (lint::companions(&text), patches)
    };
    let surveys = in_parallel(files, |batch| batch.iter().map(survey).collect::<Vec<_>>());
    let mut neighbours =
        Neighbours { are_rendered: files.iter().any(|file| file.rendered.is_some()), ..Default::default() };
    for (file, (companions, patches)) in files.iter().zip(surveys.into_iter().flatten()) {
        neighbours.anywhere.extend(companions.iter().map(|object| object.kind_and_name.clone()));
        neighbours.by_folder.entry(file.folder()).or_default().extend(companions);
        neighbours.patches.extend(patches);
    }
    for objects in neighbours.by_folder.values_mut() {
        objects.sort_unstable_by(|a, b| a.kind_and_name.cmp(&b.kind_and_name));
    }
    neighbours
}

fn judge_batch(project: &Project<'_, '_>, batch: &[Linted], neighbours: &Neighbours<'_>) -> Tally {
    let mut tally = Tally::default();
    for files in batch.chunk_by(|a, b| a.folder() == b.folder()) {
        let near = &Near::new(&neighbours.by_folder[files[0].folder()]);
        let anywhere = &neighbours.anywhere;
        let is_kustomized = disk::is_kustomized(files[0].folder());
        for file in files {
            match file.text() {
                text if file.rendered.is_none() && neighbours.patches.contains(&host::tidy(&file.path)) => {
                    if text.is_ok_and(|text| asking::in_text(&text)) && !neighbours.are_rendered {
                        let note = lint::unchecked(&disk::name_of(&file.path), "it is a patch of a kustomization");
                        project.report().push(note.help("`--render` lints the whole"));
                    }
                    tally.patches += 1;
                }
                Ok(text) => {
                    let name = disk::name_of(&file.path);
                    let is_kustomized = is_kustomized && file.piped.is_none();
                    let linted = LintedFile { name, text, is_named: file.is_named, is_kustomized, near, anywhere };
                    let (own, found) = project.report().capture(|| project.lint(linted));
                    for finding in found {
                        project.report().next_round();
                        project.report().push(file.rendered.iter().fold(finding, as_rendered));
                    }
                    tally.add(own);
                }
                // Such a file is looked at only for a manifest inside it.
                Err(_) if !file.is_named && !project::is_manifest(&file.path) && may_hold_manifest(&file.path) => {
                    tally.others += 1
                }
                // In a folder, a file past the limit is likely a data set.
                Err(error) if !file.is_named && error.code == Code::Limit => {
                    project
                        .report()
                        .push(lint::unchecked(&disk::name_of(&file.path), "it is past the limit of 16 MiB"));
                    tally.others += 1;
                }
                Err(error) => {
                    project.report().push(if file.is_named {
                        error
                    } else {
                        error.into_warning().topic(Topic::NotChecked)
                    });
                    tally.broken += 1;
                }
            }
        }
    }
    tally
}

fn as_rendered(finding: Diagnostic, (tool, whole): &(&str, PathBuf)) -> Diagnostic {
    let place = format!("the line is that of what {tool} makes of this file for `{}`", disk::name_of(whole));
    let help = finding.help.as_ref().map_or(place.clone(), |own| format!("{own}\n{place}"));
    finding.without_fix().help(help)
}

/// Those that say that something is not checked.
fn unchecked_count(findings: &[Rendered]) -> u64 {
    findings.iter().filter(|one| one.located.code == Code::Unchecked.as_str()).count() as u64
}

fn closing_line(tally: Tally, findings: &[Rendered], fixed: u64) -> String {
    let listed = |counts: &[(u64, &str)]| {
        and_list(counts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| count(*number, what)))
    };
    let of = |severity: Severity| findings.iter().filter(|one| one.severity == severity).count() as u64;
    let found =
        listed(&[(of(Severity::Error), "error"), (of(Severity::Warning), "warning"), (of(Severity::Note), "note")]);
    let mut line = format!(
        "Read {} in {}: {}.",
        count(tally.workloads, "workload"),
        count(tally.read, "file"),
        if findings.is_empty() { "no findings" } else { &found }
    );
    let fixable = findings.iter().filter(|one| one.located.fix.as_ref().is_some_and(|fix| fix.safe)).count() as u64;
    let passed = listed(&[(tally.templates, "template"), (tally.patches, "patch file"), (tally.others, "other file")]);
    let unchecked = unchecked_count(findings);
    let parts = [
        (fixed > 0, format!(" Fixed {fixed}.")),
        (fixable > 0, format!(" --fix mends {fixable}.")),
        (unchecked > 0, format!(" Not fully checked: {unchecked}.")),
        (tally.broken > 0, format!(" Could not read {}.", count(tally.broken, "file"))),
        (tally.templates + tally.patches + tally.others > 0, format!(" Passed over {passed}.")),
    ];
    line.extend(parts.into_iter().filter(|(applies, _)| *applies).map(|(_, part)| part));
    line + "\n"
}
