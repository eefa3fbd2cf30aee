//! Finds workloads that would be written to one file, or that make objects of one name.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Span;
use crate::base::text::{Text, shown, text};
use crate::emit::Output;
use crate::plan::Derived;

/// The number of a pair of folders: a cluster's and a namespace's.
type Folders = usize;

/// With a kind and a name.
type Identity<'o> = (Folders, &'o str, &'o str);

/// An object, and the workload that took its name first.
type Clash<'o> = (&'o str, Text, Span);

#[derive(Default)]
struct Taken<'o> {
    names: FxHashMap<Identity<'o>, Span>,
    /// By what a name has before its number: how many are taken from 0 up.
    runs: FxHashMap<Identity<'o>, (u64, Span)>,
    /// Likewise, the least number that is taken singly. Where no workload has such a run, it need not be kept.
    singles: Option<FxHashMap<Identity<'o>, (u64, Span)>>,
    contents: FxHashSet<(Folders, &'o str)>,
}

impl<'o> Taken<'o> {
    fn new(has_runs: bool) -> Self {
        Self { singles: has_runs.then(FxHashMap::default), ..Self::default() }
    }

    fn claim(&mut self, place: Folders, object: &'o Derived, by: Span) -> Option<Clash<'o>> {
        let kind = object.kind.as_str();
        let name = object.name.as_str();
        if object.content.as_ref().is_some_and(|content| !self.contents.insert((place, content))) {
            return None;
        }
        if let Some(count) = object.count {
            let single = self.singles.as_ref()?.get(&(place, kind, name)).copied();
            let run = (count > 0).then(|| self.runs.insert((place, kind, name), (count, by))).flatten();
            let (number, first) = run.map(|(_, first)| (0, first)).or(single).filter(|(number, _)| *number < count)?;
            return Some((kind, text!("{name}-{number}"), first));
        }
        let mut first = self.names.insert((place, kind, name), by);
        let numbered = name.rsplit_once('-').filter(|(_, number)| *number == "0" || !number.starts_with('0'));
        if let Some(singles) = &mut self.singles
            && let Some((start, Ok(number))) = numbered.map(|(start, number)| (start, number.parse::<u64>()))
        {
            let least = singles.entry((place, kind, start)).or_insert((number, by));
            *least = (*least).min((number, by));
            first =
                first.or(self.runs.get(&(place, kind, start)).filter(|(count, _)| number < *count).map(|(_, by)| *by));
        }
        Some((kind, object.name.clone(), first?))
    }

    fn claim_all(&mut self, output: &'o Output, place: Folders) -> Option<Clash<'o>> {
        output.claims.iter().find_map(|object| self.claim(place, object, output.span))
    }
}

pub fn report(outputs: &[Output], report: &Reporter) {
    const DEFAULT: &str = "default";
    let has_runs = outputs.iter().flat_map(|output| &output.claims).any(|object| object.count.is_some());
    let mut taken = Taken::new(has_runs);
    let mut in_default = Taken::new(has_runs);
    let mut places: IndexSet<[Option<&str>; 2], FxBuildHasher> = IndexSet::default();
    let mut place = |outer, inner| places.insert_full([outer, inner]).0;
    let names_default = outputs.iter().any(|output| output.namespace.as_deref() == Some(DEFAULT));
    for output in outputs {
        let cluster = output.cluster.as_deref();
        let namespace = output.namespace.as_deref();
        // Folders that spell the same path are one, even if one is a cluster's and the other a namespace's.
        let file = (place(cluster.or(namespace), cluster.and(namespace)), "workload", output.name.as_str());
        let same_file = taken.names.insert(file, output.span).map(|first| ("workload", output.name.clone(), first));
        let may_be_default = names_default && namespace.is_none_or(|name| name == DEFAULT);
        let unless_elsewhere = may_be_default.then(|| in_default.claim_all(output, place(cluster, None))).flatten();
        let finding = if let Some((kind, name, first)) =
            same_file.or_else(|| taken.claim_all(output, place(cluster, namespace)))
        {
            let help = if first == output.span {
                "put the loop's variable in the name: \"name-\\(i)\""
            } else {
                "rename one, or give them different namespaces"
            };
            Diagnostic::new(Code::Collision, output.span, format!("the {kind} {} is made twice", shown(&name)))
                .label(first, "first by this")
                .help(help)
        } else if let Some((kind, name, first)) = unless_elsewhere {
            let message = format!(
                "the {kind} {} is made twice, unless kubectl is told another namespace than `default`",
                shown(&name)
            );
            Diagnostic::new(Code::Doubtful, output.span, message)
                .topic(Topic::SameName)
                .label(first, "first by this")
                .help("give both a `namespace`")
        } else {
            continue;
        };
        report.next_round();
        report.push(finding);
    }
}
