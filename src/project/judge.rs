//! Shows the rules the pods of a workload, or of some manifests.

use std::path::Path;

use super::{Input, Options, Project, patched};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::source::SourceFile;
use crate::base::text::nearest;
use crate::base::value::Value;
use crate::kube::{fix, read};
use crate::lang::eval::{Inputs, Module, Session};
use crate::manifest::{self, nature};
use crate::plan::Workload;
use crate::rules::policy::{self, Policy};
use crate::rules::{self, Findings, Objects, Surroundings};

impl<'a> Project<'_, 'a> {
    pub(super) fn judge(&self, workload: &Workload, is_sound: bool, module: &Module<'a>, policy: &Policy) -> Findings {
        let catalog = self.catalog;
        // Only a patch can make the output differ from the plan, so only then is it read back.
        let is_read_back = workload.is_patched() && is_sound && !self.options.trusts_patches;
        let written = if is_read_back { patched::objects(workload) } else { Vec::new() };
        let objects = &Objects::new(&written);
        let surroundings = Surroundings { catalog, module, objects, earlier: &[], policy, inventoried: &[], is_sound };
        rules::check(&patched::pod_sets(workload, &written, catalog, module), surroundings)
    }

    /// Checks the objects of the files that the user named, and says so if they have nothing to check.
    pub fn check_named(&self, objects: &[Value]) {
        self.check_manifests(&Objects::new(objects));
        let has_pods = objects.iter().any(|object| !manifest::templates(object).is_empty());
        if !has_pods && !self.report().has_errors() {
            let note =
                Diagnostic::general(Code::Unchecked, "this YAML has no object with pods, so nothing was checked");
            self.report()
                .push(note.help("give a manifest, such as a Job or a Deployment; a chart must be rendered first"));
        }
    }

    pub fn check_manifests(&self, objects: &Objects<'_>) {
        let (catalog, module, policy) = (self.catalog, &self.modules[0], &self.options.policy);
        let inventoried = self.inventoried.as_deref().unwrap_or_default();
        let surroundings = Surroundings { catalog, module, objects, earlier: &[], policy, inventoried, is_sound: true };
        let mut findings = Vec::new();
        for object in objects.all() {
            findings.extend(rules::check(&manifest::pod_sets(object, catalog, module), surroundings));
            findings.extend(check_type_keys(object));
        }
        fix::add_edits(&mut findings, catalog.evaluator.sources);
        for finding in findings {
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
