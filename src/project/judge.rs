//! Shows the rules the pods of a workload, or of some manifests.

use std::path::Path;

use super::{Input, Options, Project, read_back};
use crate::base::diagnostic::{Code, Diagnostic, Topic, Verdict};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::source::SourceFile;
use crate::base::text::nearest;
use crate::base::value::Value;
use crate::kube::{fix, read};
use crate::lang::eval::{Inputs, Module, Session};
use crate::manifest::{self, nature};
use crate::plan::{Group, Workload};
use crate::rules::cache_transfer::{self, Handshake};
use crate::rules::policy::{self, Policy};
use crate::rules::{self, Object, Objects, Surroundings};

impl<'a> Project<'_, 'a> {
    pub(super) fn judge(&self, workload: &Workload, is_sound: bool, module: &Module<'a>, policy: &Policy) -> Verdict {
        let catalog = self.catalog;
        if self.options.flags.trusts_patches {
            return Verdict::default();
        }
        let written = if is_sound { read_back::objects(workload) } else { Vec::new() };
        let objects = &Objects::new(&written);
        let sets = read_back::pod_sets(workload, objects, catalog, module);
        let around = Surroundings {
            catalog,
            module,
            objects,
            made_together: written.get(workload.objects.len()..).unwrap_or_default(),
            sets: &sets,
            earlier: &[],
            policy,
            inventoried: &[],
            is_sound,
        };
        let mut verdict = Verdict::default();
        let origin = workload.patches().next().map_or(workload.name.span, |patch| patch.span);
        for (position, value) in written.iter().enumerate() {
            let origin = workload.objects.get(position).map_or(origin, |own| own.span);
            let object = Object { value, origin, misfits: manifest::misfits(value, true) };
            rules::check_object(&object, &around, &mut verdict);
        }
        rules::check_pods(&around, &mut verdict);
        // Advice on how a workload runs can wait until it builds.
        if !is_sound || verdict.findings.iter().any(Diagnostic::is_error) {
            verdict.findings.retain(|one| one.is_error() || !matches!(one.code, Code::ClusterSetup | Code::Slow));
        }
        verdict.silenced.extend(rules::beyond_lint(&sets));
        verdict
    }

    /// What is wrong between sides of prefill and decode that the user has written as workloads of their own.
    pub(super) fn pair_up(&self, sides: &[Handshake]) -> Vec<Diagnostic> {
        let levels = &self.options.policy.levels;
        let found = cache_transfer::across_workloads(sides).into_iter();
        found.filter_map(|finding| levels.apply(finding, self.catalog.evaluator.sources)).collect()
    }

    pub(super) fn sides_of(&self, workload: &Workload, module: &Module<'a>) -> Vec<Handshake> {
        let hands_over = |group: &Group| group.served.as_ref().is_some_and(|served| served.given.transfer.is_some());
        if !workload.groups.iter().any(hands_over) {
            return Vec::new();
        }
        let sets = read_back::pod_sets(workload, &Objects::default(), self.catalog, module);
        sets.iter().filter_map(Handshake::of).collect()
    }

    /// Checks the objects of the files that the user named, and says so if they have nothing to check.
    pub fn check_named(&self, objects: &Objects<'_>) {
        self.check_manifests(objects);
        let has_pods = objects.all().iter().any(manifest::is_workload);
        if !has_pods && !self.report().has_errors() {
            let message = "this YAML has no object with pods, so nothing was checked";
            let note = Diagnostic::general(Code::Unchecked, message).topic(Topic::NotChecked);
            let help = "give a manifest, such as a Job or a Deployment; a chart must be rendered first";
            self.report().push(note.help(help));
        }
    }

    pub fn check_manifests(&self, objects: &Objects<'_>) {
        let catalog = self.catalog;
        let module = &self.modules[0];
        let mut verdict = Verdict::default();
        let mut sides = Vec::new();
        for value in objects.all() {
            let mut sets = manifest::pod_sets(value, catalog, module);
            for set in &mut sets {
                read_back::fill_in(set, objects, catalog, module);
            }
            let around = Surroundings {
                catalog,
                module,
                objects,
                made_together: &[],
                sets: &sets,
                earlier: &[],
                policy: &self.options.policy,
                inventoried: self.inventoried.as_deref().unwrap_or_default(),
                is_sound: true,
            };
            let origin = value.at("metadata.name").unwrap_or(value).span;
            rules::check_object(
                &Object { value, origin, misfits: manifest::misfits(value, false) },
                &around,
                &mut verdict,
            );
            rules::check_pods(&around, &mut verdict);
            verdict.findings.extend(check_type_keys(value));
            sides.extend(sets.iter().find_map(Handshake::of));
        }
        verdict.findings.extend(self.pair_up(&sides));
        fix::add_edits(&mut verdict.findings, catalog.evaluator.sources);
        for finding in verdict.findings {
            self.report().next_round();
            self.report().push(finding);
        }
    }
}

fn check_type_keys(object: &Value) -> Option<Diagnostic> {
    let key = nature::missing_type_key(object)?;
    let message = format!("this object has no `{key}`, so kubectl refuses it");
    let misspelt = object.entries().find(|(own, _)| nearest(own, [key]).is_some());
    Some(match misspelt {
        Some((own, entry)) => Diagnostic::new(Code::MissingField, entry.key, message).suggest_name(own, [key]),
        None => Diagnostic::new(Code::MissingField, object.span, message).help("add it"),
    })
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["yaml", "yml", "json"].iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// The objects of a YAML file; `None` if it is not YAML, which is reported.
pub fn read_manifest(name: &str, text: String, session: &Session) -> Option<Vec<Value>> {
    let file = session.sources.add(SourceFile::new(name.into(), None, text));
    read::objects(&session.sources.get(file).text, file, &session.report)
}

/// The name of the file at a project's root whose policy holds for all of it.
pub const POLICY_FILE: &str = "policy.accel";

/// The policy of a file. One that is not `is_asked_for` may be missing, or be an ordinary program of that name.
pub fn read_policy(path: &Path, is_asked_for: bool, session: &Session, host: &dyn Host) -> Policy {
    let declares = |bytes: Vec<u8>| {
        let text = host::decode(bytes, "", limits::SOURCE_BYTES).unwrap_or_default();
        text.lines().any(|line| {
            line.trim_start().strip_prefix(policy::BLOCK.keyword).is_some_and(|rest| rest.trim_start().starts_with('{'))
        })
    };
    if !is_asked_for && !host.resolve(path).and_then(|path| host.read(&path, limits::SOURCE_BYTES)).is_ok_and(declares)
    {
        return Policy::default();
    }
    let roots = host.resolve(path).ok().and_then(|path| Some(path.parent()?.to_owned())).into_iter().collect();
    let options = Options { inputs: Inputs { roots, ..Inputs::default() }, ..Options::default() };
    let policy = super::open(session, host, vec![Input::File(path.into())], &options, |project| {
        Policy::of(&project.modules[0], project.catalog)
    });
    if policy.is_none() && !session.report.has_errors() {
        let name = path.to_string_lossy();
        session.report.push(Diagnostic::about(Code::MissingField, &name, format!("`{name}` has no `policy` block")));
    }
    policy.unwrap_or_default()
}
