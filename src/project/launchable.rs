//! What `run` and `why` need of a workload beside its output: where its fields are, and its rehearsal.

use std::rc::Rc;

use super::{Project, collisions};
use crate::base::diagnostic::Verdict;
use crate::base::source::Span;
use crate::base::text::Text;
use crate::diagnose::Origin;
use crate::emit::{self, Output};
use crate::lang::eval::{Declaration, Module, This};
use crate::lang::schema::{Record, Wanted};
use crate::plan::Workload;
use crate::resolve::{self, Checker, Rehearsal};
use crate::rules;

pub struct Launchable {
    pub workload: Workload,
    pub output: Output,
    pub origin: Origin,
    pub rehearsal: Option<Rehearsal>,
}

impl<'a> Project<'_, 'a> {
    /// Checks and renders every workload. With `rehearses`, the first is cut down too.
    pub fn launchable(&self, rehearses: bool) -> Vec<Launchable> {
        let mut all = Vec::new();
        let mut outputs = Vec::new();
        self.check(|declaration, workload| {
            let rehearsal = if rehearses && all.is_empty() { self.rehearsal(declaration, &workload) } else { None };
            let mut output = emit::workload(&workload);
            self.report().extend(output.found.drain(..));
            outputs.push(output);
            all.push((self.origin(declaration, &workload), workload, rehearsal));
        });
        collisions::report(&outputs, self.report());
        let pairs = all.into_iter().zip(outputs);
        pairs
            .map(|((origin, workload, rehearsal), output)| Launchable { workload, output, origin, rehearsal })
            .collect()
    }

    fn rehearsal(&self, declaration: &Declaration<'a>, workload: &Workload) -> Option<Rehearsal> {
        let declares =
            |module: &&Rc<Module<'a>>| module.declarations().iter().any(|own| std::ptr::eq(&**own, declaration));
        let checker = Checker {
            catalog: self.catalog,
            module: self.modules.iter().find(declares)?,
            clusters: None,
            flags: &self.options.flags,
            judge: &|_, _| Verdict::default(),
        };
        resolve::rehearsal(&checker, declaration, workload)
    }

    pub fn origin(&self, declaration: &Declaration<'a>, workload: &Workload) -> Origin {
        let reader = self.catalog.reader;
        let mut places = Vec::new();
        if let Some(spec) = reader.schema.block(None, declaration.keyword()) {
            let this = Rc::new(This::unknown());
            let read = || {
                reader.read(&self.catalog.evaluator.stack_of(declaration), spec, &declaration.name, &this, Wanted::All)
            };
            add_places(&self.report().capture(read).0, &mut places);
        }
        let ways_to_save = resolve::pod_sets(workload).iter().find_map(rules::ways_to_save);
        Origin { name: declaration.name.span, places, ways_to_save }
    }
}

/// The job's own fields come before those of its blocks.
fn add_places(record: &Record, places: &mut Vec<(Text, Span)>) {
    places.extend(record.fields.iter().map(|field| (Text::new_static(field.name.0), field.value.span.or(field.key))));
    for block in &record.blocks {
        places.push((Text::new_static(block.spec.keyword), block.name.span));
        add_places(block, places);
    }
}
