//! Shows the rules the pods of a workload, or of some manifests.

use std::path::Path;

use super::{Input, Options, Project, patched};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::source::SourceFile;
use crate::base::value::Value;
use crate::kube::read;
use crate::lang::eval::{Inputs, Module, Session};
use crate::manifest;
use crate::resolve::Judged;
use crate::rules::policy::{self, Policy};
use crate::rules::{self, Findings, Objects, Subject, Surroundings};

impl<'a> Project<'_, 'a> {
    pub(super) fn judge(&self, workloads: &[Judged<'_>], module: &Module<'a>, policy: &Policy) -> Vec<Findings> {
        let catalog = self.catalog;
        // Only a patch can make the output differ from the plan, so only then is it read back.
        let read_back = |&Judged { workload, is_sound }: &Judged<'_>| {
            let is_read = workload.is_patched() && is_sound && !self.options.trusts_patches;
            if is_read { patched::objects(workload) } else { Vec::new() }
        };
        let written: Vec<Vec<Value>> = workloads.iter().map(read_back).collect();
        let objects: Vec<Objects<'_>> = written.iter().map(|objects| Objects::new(objects)).collect();
        let mut subjects = Vec::with_capacity(workloads.len());
        for (&Judged { workload, is_sound }, objects) in workloads.iter().zip(&objects) {
            subjects.push(Subject {
                sets: patched::pod_sets(workload, objects.all(), catalog, module),
                surroundings: Surroundings {
                    catalog,
                    module,
                    objects,
                    earlier: &[],
                    policy,
                    inventoried: &[],
                    is_sound,
                },
            });
        }
        rules::check(&subjects)
    }

    pub fn check_manifests(&self, objects: &Objects<'_>) {
        let (catalog, module, policy) = (self.catalog, &self.modules[0], &self.options.policy);
        let inventoried = self.inventoried.as_deref().unwrap_or_default();
        let surroundings = Surroundings { catalog, module, objects, earlier: &[], policy, inventoried, is_sound: true };
        for object in objects.all() {
            let subject = Subject { sets: manifest::pod_sets(object, catalog, module), surroundings };
            self.report().next_round();
            self.report().extend(rules::check(&[subject]).into_iter().flatten());
        }
    }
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
