//! The commands that compile: `build`, `check` and `infra`.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::arguments::{Destination, Fixing, Selection};
use super::folder::{self, Contents};
use super::{Effect, Invocation, fix, stamp};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::and_list;
use crate::base::value::Value;
use crate::catalog::Platform;
use crate::disk::{self, Disk, Excluded};
use crate::emit::Output;
use crate::lang::eval::{Inputs, Session};
use crate::project::{self, ClusterFiles, Options, Project};
use crate::resolve::Flags;
use crate::rules::Objects;
use crate::rules::policy::Policy;

impl Invocation {
    /// Loads the files that `sources` names, and runs `work` on them.
    pub(super) fn open<T>(&self, sources: Selection, work: impl FnOnce(&Project<'_, '_>) -> T) -> T {
        let roots = self.roots(&sources.paths);
        let policy = self.policy(&roots);
        let mut files = self.programs(&sources.paths, &roots, &policy);
        for path in files.extract_if(.., |path| project::is_manifest(path)) {
            let name = disk::name_of(&path);
            self.session.report.push(
                Diagnostic::about(Code::Unreadable, &name, format!("`{name}` is a manifest, not an .accel file"))
                    .help("`accelc check` checks it, and `accelc import` converts it"),
            );
        }
        self.open_files(files, sources, roots, policy, work)
    }

    pub(super) fn roots(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        disk::roots(self.root.as_deref(), paths, &self.session.report)
    }

    /// The file of `--policy`, or else the one at the root.
    fn policy_path(&self, roots: &[PathBuf]) -> Option<PathBuf> {
        let here = || std::env::current_dir().unwrap_or_default();
        let at_root = || roots.iter().map(|root| root.join(project::POLICY_FILE)).find(|path| path.is_file());
        self.policy_file
            .clone()
            .or_else(|| at_root().map(|path| path.strip_prefix(here()).map_or(path.clone(), Path::to_owned)))
    }

    pub(super) fn policy(&self, roots: &[PathBuf]) -> Policy {
        let read = |path: PathBuf| project::read_policy(&path, self.policy_file.is_some(), &self.session, &Disk);
        self.policy_path(roots).map(read).unwrap_or_default()
    }

    pub(super) fn excluded(&self, policy: &Policy, roots: &[PathBuf]) -> Excluded {
        let file = (!policy.exclude.is_empty()).then(|| self.policy_path(roots)).flatten();
        file.and_then(|file| self.session.report.ok(Excluded::new(&file, &policy.exclude))).unwrap_or_default()
    }

    fn programs(&self, paths: &[PathBuf], roots: &[PathBuf], policy: &Policy) -> Vec<PathBuf> {
        let mut files = disk::expand(paths, &self.session.report);
        let excluded = self.excluded(policy, roots);
        files.retain(|file| paths.contains(file) || !excluded.has(file));
        files
    }

    /// The objects of some YAML files. One that cannot be read is reported, and gives none.
    pub(super) fn read_manifests(&self, paths: &[PathBuf]) -> Vec<Value> {
        let read = |path: &PathBuf| {
            project::read_manifest(&disk::name_of(path), self.session.report.ok(disk::read(path))?, &self.session)
        };
        paths.iter().filter_map(read).flatten().collect()
    }

    /// Also gives whether all of the files stand beside a kustomization.
    fn read_whole_objects(&self, paths: &[PathBuf]) -> (Vec<Value>, bool) {
        let mut all = Vec::new();
        let mut are_kustomized = true;
        for path in paths {
            let mut objects = self.read_manifests(std::slice::from_ref(path));
            let is_kustomized = path.parent().is_some_and(disk::is_kustomized);
            project::lint::set_fragments_aside(&mut objects, &disk::name_of(path), is_kustomized, &self.session.report);
            all.append(&mut objects);
            are_kustomized &= is_kustomized;
        }
        (all, are_kustomized)
    }

    pub(super) fn open_files<T>(
        &self,
        files: Vec<PathBuf>,
        sources: Selection,
        roots: Vec<PathBuf>,
        policy: Policy,
        work: impl FnOnce(&Project<'_, '_>) -> T,
    ) -> T {
        let report = &self.session.report;
        let Selection { paths: _, params, only, cluster, platform, namespace, run, run_hash, inventories, submission } =
            sources;
        let inputs = Inputs { params, roots, params_may_be_unset: false };
        let options = Options {
            inputs,
            flags: Flags {
                trusts_patches: false,
                cluster,
                platform: platform.as_deref().and_then(Platform::named),
                namespace,
                run,
                submission,
            },
            only,
            inventories,
            policy,
            hashes_runs: run_hash,
        };
        project::open(
            &self.session,
            &Disk,
            files.into_iter().filter_map(|path| disk::input(path, report)).collect(),
            &options,
            work,
        )
    }
}

pub fn build(run: &Invocation, sources: Selection, destination: &Destination) -> Effect {
    let report = &run.session.report;
    let within = sources.cluster.clone();
    let is_partial = !sources.only.is_empty();
    let outputs = run.open(sources, |project| project.build(|_, _| {}));
    match &destination.output {
        _ if report.has_errors() => Effect::Nothing,
        Some(folder) => {
            let files = outputs.into_iter().map(|output| (output.path(), output.text)).collect();
            folder::update(
                folder,
                Contents { verb: "build", files, within: within.as_deref(), is_partial },
                destination,
                report,
            )
        }
        None => {
            report.check(check_one_stream(&outputs));
            Effect::Print(outputs.into_iter().map(|output| output.text).collect())
        }
    }
}

/// Standard output goes to one kubectl or one sbatch.
fn check_one_stream(outputs: &[Output]) -> Result<(), Diagnostic> {
    let runs = outputs.chunk_by(|one, next| one.cluster == next.cluster);
    let clusters: IndexSet<&str> = runs.map(|run| run[0].cluster.as_deref().unwrap_or("no cluster")).collect();
    let scripts = outputs.iter().filter(|output| output.is_script).count();
    match (clusters.len(), scripts) {
        (2.., _) => Err(several_clusters(clusters)),
        (_, 2..) => Err(Diagnostic::general(
            Code::Output,
            format!("the result is {scripts} Slurm scripts, and standard output holds one"),
        )
        .help("write them with -o DIR, or pick one with --only")),
        _ => Ok(()),
    }
}

fn several_clusters<'c>(clusters: impl IntoIterator<Item = &'c str>) -> Diagnostic {
    Diagnostic::general(
        Code::Output,
        format!("the result spans {}, and standard output is for one cluster", and_list(clusters)),
    )
    .help("write it with -o DIR, or pick one with --cluster")
}

pub fn check(outer: &Invocation, sources: &Selection, fixing: &Fixing) -> Effect {
    let judge = || {
        let run = Invocation {
            session: Session::default(),
            root: outer.root.clone(),
            policy_file: outer.policy_file.clone(),
            ..*outer
        };
        let roots = run.roots(&sources.paths);
        let policy = run.policy(&roots);
        let mut files = run.programs(&sources.paths, &roots, &policy);
        let manifests: Vec<_> = files.extract_if(.., |path| project::is_manifest(path)).collect();
        let is_script = |path: &mut PathBuf| {
            !disk::has_extension(path, &["accel"]) && path.is_file() && disk::is_batch_script(path)
        };
        let scripts: Vec<_> = files.extract_if(.., is_script).collect();
        run.open_files(files, sources.clone(), roots, policy, |project| {
            project.build(|_, _| {});
            if !manifests.is_empty() {
                let (objects, are_kustomized) = run.read_whole_objects(&manifests);
                project.check_named(&Objects::new(&objects).kustomized(are_kustomized));
            }
            for path in &scripts {
                if let Some(text) = project.report().ok(disk::read(path)) {
                    project.check_script(disk::name_of(path), text);
                }
            }
        });
        ((), run.rendered(&run.session.findings()))
    };
    let roots = disk::roots(outer.root.as_deref(), &sources.paths, &Reporter::default());
    let fix::Judgement { findings, diff, .. } = fix::as_asked(fixing, &roots, &outer.session.report, judge);
    Effect::Judged { findings, diff, closing: None }
}

pub fn infra(run: &Invocation, sources: Selection, destination: &Destination) -> Effect {
    let report = &run.session.report;
    let within = sources.cluster.clone();
    let mut clusters = run.open(sources, |project| project.infra());
    let Some(folder) = destination.output.as_ref().filter(|_| !report.has_errors()) else {
        clusters.retain(|files| !files.manifests.is_empty());
        if clusters.len() > 1 {
            report.push(several_clusters(clusters.iter().map(|files| files.cluster.as_str())));
        }
        return Effect::Print(clusters.into_iter().flat_map(|files| files.manifests).map(|(_, text)| text).collect());
    };
    let in_folder = |ClusterFiles { cluster, manifests, networks, bodies, script }| {
        let vouchers: String = bodies.iter().map(|(name, text)| stamp::voucher(name, text)).collect();
        let script = script.map(|script| ("gcloud.sh".into(), format!("{script}\n{vouchers}")));
        let networks = networks.map(|objects| ("networks.yaml".into(), objects));
        manifests
            .into_iter()
            .chain(networks)
            .chain(bodies)
            .chain(script)
            .map(move |(name, text)| (format!("{cluster}/{name}"), text))
    };
    let files: Vec<(String, String)> = clusters.into_iter().flat_map(in_folder).collect();
    let mut paths = IndexSet::new();
    for (path, _) in files.iter().filter(|(path, _)| !paths.insert(path)) {
        report.push(
            Diagnostic::general(Code::Collision, format!("two pools would be written to `{path}`"))
                .help("a pool of several slices adds -0, -1 and so on to its name: rename the other"),
        );
    }
    folder::update(
        folder,
        Contents { verb: "infra", files, within: within.as_deref(), is_partial: false },
        destination,
        report,
    )
}
