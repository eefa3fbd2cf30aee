//! One run of the compiler over some files: loads them, checks each workload, and renders it.

mod collisions;
mod infra;
mod judge;
mod launchable;
pub mod lint;
mod read_back;
mod render;
mod schema;
mod scripts;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::source::SourceFile;
use crate::base::text::{Text, digest};
use crate::catalog::inventory::{self, Listing};
use crate::catalog::{Catalog, Cluster, Hooks};
use crate::emit::{self, Output};
use crate::lang::eval::{self, Declaration, Evaluator, Inputs, Module, Session};
use crate::lang::schema::{Reader, check_vocabulary};
use crate::lang::syntax;
use crate::plan::Workload;
use crate::resolve::{self, Checker, Flags};
use crate::rules::policy::Policy;
use crate::vendors;

pub use infra::ClusterFiles;
pub use judge::{POLICY_FILE, is_manifest, read_manifest, read_policy};

pub use crate::script::is_batch_script;
pub use launchable::Launchable;
pub use schema::SCHEMA;

/// A file that the user named.
#[derive(Debug, Clone)]
pub enum Input {
    File(PathBuf),
    /// Text that is in no file, with the folder that its paths are relative to.
    Text {
        name: String,
        text: String,
        folder: PathBuf,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub inputs: Inputs,
    pub flags: Flags,
    /// The workloads to keep. None listed means all.
    pub only: Vec<Text>,
    pub inventories: Vec<PathBuf>,
    pub policy: Policy,
    /// Each job gets a suffix that follows from its content.
    pub hashes_runs: bool,
}

pub struct Project<'p, 'a> {
    pub catalog: &'p Catalog<'p, 'a>,
    /// The files that the user named, or one empty file if there are none.
    pub modules: Vec<Rc<Module<'a>>>,
    /// The clusters of `--inventory`; `None` if one could not be read.
    inventoried: Option<Vec<Arc<Cluster>>>,
    options: &'a Options,
}

/// Loads some files, and runs `work` on them. Diagnostics go to the session's reporter.
pub fn open<T>(
    session: &Session,
    host: &dyn Host,
    files: Vec<Input>,
    options: &Options,
    work: impl FnOnce(&Project<'_, '_>) -> T,
) -> T {
    session.report.set_levels(None, &options.policy.levels);
    let evaluator = Evaluator::new(session, host, &options.inputs);
    let catalog = Catalog::new(
        Reader { evaluator: &evaluator, schema: &SCHEMA },
        Hooks { habits: vendors::habits, pod_parts: resolve::pod_parts },
    );
    let mut named = FxHashSet::default();
    let load = |file| match file {
        Input::File(path) => evaluator.load_file(&path),
        Input::Text { name, text, folder } => Some(evaluator.load_text(&name, text, &folder)),
    };
    let mut modules: Vec<_> = files.into_iter().filter_map(load).filter(|module| named.insert(module.file)).collect();
    for module in evaluator.modules() {
        // The workloads of a file that is only imported are not built, so their mistakes are not this run's.
        check_vocabulary(&SCHEMA, module.body, named.contains(&module.file), &session.report);
        evaluator.check_names(&module, named.contains(&module.file));
        catalog.read_all(&module);
    }
    if modules.is_empty() {
        modules.push(evaluator.load_text("", String::new(), "".as_ref()));
    } else {
        evaluator.report_unknown_params();
    }
    let inventoried = read_inventories(&options.inventories, host, &session.report).map(|listings| {
        let sites =
            if listings.is_empty() { Vec::new() } else { inventory::sites(listings, &catalog.chips(&modules[0])) };
        session.report.extend(sites.iter().flat_map(inventory::Site::unknown_chips));
        sites.into_iter().map(|site| Arc::new(site.cluster)).collect()
    });
    let result = work(&Project { catalog: &catalog, modules, inventoried, options });
    evaluator.report_exhaustion();
    result
}

pub fn read_inventories(paths: &[PathBuf], host: &dyn Host, report: &Reporter) -> Option<Vec<Listing>> {
    let read = |path: &PathBuf| {
        let name = path.to_string_lossy();
        report
            .ok(host::read_text(host, path, &name, limits::INVENTORY_BYTES)
                .and_then(|text| Listing::parse(&name, &text)))
    };
    paths.iter().map(read).collect::<Vec<_>>().into_iter().collect()
}

impl<'a> Project<'_, 'a> {
    pub fn report(&self) -> &'a Reporter {
        self.catalog.report()
    }

    /// The clusters in scope in a file. A declared one hides an inventory's of the same name.
    pub fn clusters_of(&self, module: &Module<'a>) -> Option<Vec<Arc<Cluster>>> {
        let mut clusters = self.catalog.clusters(module)?;
        for found in self.inventoried.as_ref()? {
            clusters.extend(clusters.iter().all(|declared| declared.name != found.name).then(|| found.clone()));
        }
        Some(clusters)
    }

    /// The clusters of all files that `--cluster` leaves, each once.
    pub fn clusters(&self) -> Vec<Arc<Cluster>> {
        let mut seen = FxHashSet::default();
        let all = self
            .modules
            .iter()
            .filter_map(|module| self.clusters_of(module))
            .flatten()
            .filter(|cluster| seen.insert(Arc::as_ptr(cluster)));
        all.filter(|cluster| self.options.flags.cluster.as_ref().is_none_or(|only| cluster.name == *only)).collect()
    }

    /// Checks every workload in source order, and hands on those that pass.
    pub fn check(&self, mut passed: impl FnMut(&Declaration<'a>, Workload)) {
        if !self.check_flags() {
            return;
        }
        let mut count = 0;
        let mut sides = Vec::new();
        for module in &self.modules {
            let clusters = self.clusters_of(module);
            let own = Policy::of(module, self.catalog);
            if let Some(own) = &own {
                self.report().set_levels(Some(module.file), &own.levels);
            }
            let policy = own.as_ref().unwrap_or(&self.options.policy);
            let judge = &|workload: &Workload, is_sound| self.judge(workload, is_sound, module, policy);
            let flags = &self.options.flags;
            let checker = Checker { catalog: self.catalog, module, clusters: clusters.as_deref(), flags, judge };
            let declarations = module.declarations().iter().map(Rc::as_ref);
            let wanted: Vec<&Declaration<'a>> =
                declarations.filter(|declaration| self.is_wanted(declaration)).collect();
            if let Some(extra) = wanted.get(limits::WORKLOADS - count) {
                return self.report().push(eval::too_many_workloads(extra.name.span));
            }
            count += wanted.len();
            for declaration in wanted {
                if self.catalog.evaluator.is_exhausted() {
                    return;
                }
                let workload = if self.options.hashes_runs && declaration.keyword() == "job" {
                    let flags = &Flags { run: self.run_of(&checker, declaration), ..flags.clone() };
                    resolve::workload(&Checker { flags, ..checker }, declaration)
                } else {
                    resolve::workload(&checker, declaration)
                };
                if let Some(workload) = workload {
                    sides.extend(self.sides_of(&workload, module));
                    passed(declaration, workload);
                }
            }
        }
        self.report().extend(self.pair_up(&sides));
        if self.options.only.is_empty() {
            self.check_unused_templates();
        }
    }

    fn check_unused_templates(&self) {
        for module in &self.modules {
            for declaration in module.declarations().iter().rev() {
                if declaration.keyword() == "template" && !declaration.used.get() {
                    resolve::check_unused_template(self.catalog, declaration);
                }
            }
        }
    }

    fn is_wanted(&self, declaration: &Declaration<'a>) -> bool {
        declaration.is_workload() && (self.options.only.is_empty() || self.options.only.contains(&declaration.name))
    }

    /// An id that changes exactly when the job's output does. Its mistakes are left to the check that follows.
    fn run_of(&self, checker: &Checker<'_, 'a>, declaration: &Declaration<'a>) -> Option<Text> {
        let (workload, _) = self.report().capture(|| resolve::workload(checker, declaration));
        Some(digest([emit::workload(&workload?).text.as_str()], 8).into())
    }

    /// Says whether `--only` and `--cluster` name things that exist.
    pub fn check_flags(&self) -> bool {
        let workloads = || {
            self.modules.iter().flat_map(|module| module.declarations()).filter(|declaration| declaration.is_workload())
        };
        let unknown = |flag: &str, what: &str, name: &str, known: Vec<&str>| {
            let is_known = known.contains(&name) || self.report().has_errors();
            let error = Diagnostic::general(Code::Flag, format!("--{flag} {name}: there is no {what} of that name"));
            (!is_known).then(|| self.report().push(error.suggest_name(name, known))).is_some()
        };
        let only = self.options.only.iter().filter(|name| {
            unknown("only", "job or service", name, workloads().map(|declaration| declaration.name.as_str()).collect())
        });
        let cluster = self.options.flags.cluster.iter().filter(|name| {
            let clusters: Vec<_> =
                self.modules.iter().filter_map(|module| self.clusters_of(module)).flatten().collect();
            unknown(
                "cluster",
                "cluster",
                name,
                clusters
                    .iter()
                    .map(|cluster| cluster.name.as_str())
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .collect(),
            )
        });
        only.count() + cluster.count() == 0
    }

    /// Checks and renders every workload. `inspect` sees each that passes its checks.
    pub fn build(&self, mut inspect: impl FnMut(&Declaration<'a>, &Workload)) -> Vec<Output> {
        let mut outputs = render::alongside(|render| {
            self.check(|declaration, workload| {
                inspect(declaration, &workload);
                render(workload);
            });
        });
        for output in &mut outputs {
            self.report().next_round();
            self.report().extend(output.found.drain(..));
        }
        collisions::report(&outputs, self.report());
        outputs
    }
}

/// The text in the one style; `None` if it has syntax errors, which are reported.
pub fn format(name: &str, text: &str, session: &Session) -> Option<String> {
    let file = session.sources.add(SourceFile::new(name.into(), None, text.to_owned()));
    let (_, errors) = syntax::parse(text, file, 0);
    let formatted = errors.is_empty().then(|| syntax::format(text));
    session.report.extend(errors);
    formatted
}
