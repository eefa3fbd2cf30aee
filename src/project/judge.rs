//! Shows the rules the pods of a workload, or of some manifests.

use super::Project;
use crate::base::source::SourceFile;
use crate::base::value::Value;
use crate::kube::read;
use crate::lang::eval::{Module, Session};
use crate::plan::Workload;
use crate::rules::{self, Objects, Surroundings};
use crate::{manifest, resolve};

impl<'a> Project<'_, 'a> {
    pub(super) fn judge(&self, workload: &Workload, module: &Module<'a>) {
        let (catalog, report) = (self.catalog, self.report());
        let surroundings =
            Surroundings { catalog, module, objects: &Objects::default(), earlier: &[], is_sound: report.is_sound() };
        report.extend(rules::check(&resolve::pod_sets(workload), surroundings));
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

/// The objects of a YAML file; `None` if it is not YAML, which is reported.
pub fn read_manifest(name: &str, text: String, session: &Session) -> Option<Vec<Value>> {
    let file = session.sources.add(SourceFile::new(name.into(), None, text));
    read::objects(&session.sources.get(file).text, file, &session.report)
}
