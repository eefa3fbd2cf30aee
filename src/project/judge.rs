//! Shows the rules the pods of a workload, or of some manifests.

use super::{Project, patched};
use crate::base::source::SourceFile;
use crate::base::value::Value;
use crate::kube::read;
use crate::lang::eval::{Module, Session};
use crate::plan::Workload;
use crate::rules::{self, Objects, Surroundings};
use crate::{manifest, resolve};
use std::path::Path;

impl<'a> Project<'_, 'a> {
    pub(super) fn judge(&self, workload: &Workload, module: &Module<'a>) {
        let (catalog, report) = (self.catalog, self.report());
        let surroundings =
            Surroundings { catalog, module, objects: &Objects::default(), earlier: &[], is_sound: report.is_sound() };
        // Only a patch can make the output differ from the plan, so only then is it read back.
        if !workload.is_patched() || !surroundings.is_sound || self.options.trusts_patches {
            return report.extend(rules::check(&resolve::pod_sets(workload), surroundings));
        }
        let objects = patched::objects(workload);
        let sets = patched::pod_sets(workload, &objects, catalog, module);
        report.extend(rules::check(&sets, Surroundings { objects: &Objects::new(&objects), ..surroundings }));
    }

    pub fn check_manifests(&self, objects: &[Value]) {
        let (catalog, module) = (self.catalog, &self.modules[0]);
        let surroundings =
            Surroundings { catalog, module, objects: &Objects::new(objects), earlier: &[], is_sound: true };
        for object in objects {
            self.report().next_round();
            self.report().extend(rules::check(&manifest::pod_sets(object, catalog, module), surroundings));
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
