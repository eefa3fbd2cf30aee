//! Shows the rules a batch script, and the pods that its commands amount to.

use super::Project;
use crate::base::diagnostic::{Code, Diagnostic, Topic, Verdict};
use crate::base::source::SourceFile;
use crate::rules::{self, Objects, Surroundings};
use crate::{engines, script};

impl Project<'_, '_> {
    pub fn check_script(&self, name: String, text: String) {
        if !script::is_batch_script(&text) {
            let message = format!("`{name}` has no `#SBATCH` line, so nothing was checked");
            return self.report().push(Diagnostic::general(Code::Unchecked, message).topic(Topic::NotChecked));
        }
        let catalog = self.catalog;
        let module = &self.modules[0];
        let id = catalog.evaluator.sources.add(SourceFile::new(name, None, text));
        let file = catalog.evaluator.sources.get(id);
        let script = script::read(&file.name, &file.text, id);
        let inventoried = self.inventoried.as_deref().unwrap_or_default();
        let mut sets = script::pod_sets(&script, inventoried, catalog, module);
        for set in &mut sets {
            engines::fill_in(set, catalog, module);
        }
        let around = Surroundings {
            catalog,
            module,
            objects: &Objects::new(&[]),
            made_together: &[],
            sets: &sets,
            earlier: &[],
            policy: &self.options.policy,
            inventoried,
            is_sound: true,
        };
        let mut verdict = Verdict::default();
        rules::check_script(&script, &around, &mut verdict);
        self.report().next_round();
        self.report().extend(verdict.findings);
    }
}
