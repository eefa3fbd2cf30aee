//! The commands that compile: `build`, `check` and `infra`.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::arguments::{Destination, Sources};
use super::disk::{self, Disk};
use super::folder::{self, Wanted};
use super::{Outcome, Run, stamp};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, and_list};
use crate::base::value::Value;
use crate::catalog::Platform;
use crate::emit::{self, Output};
use crate::lang::eval::Inputs;
use crate::lower::infra::{self, Demands};
use crate::project::{self, Options, Project};
use crate::resolve::Flags;

const YAML: &[&str] = &["yaml", "yml", "json"];

impl Run {
    /// Loads the files that `sources` names, and runs `work` on them.
    pub(super) fn open<T>(&self, sources: Sources, work: impl FnOnce(&Project<'_, '_>) -> T) -> T {
        let mut files = disk::expand(&sources.paths, &self.session.report);
        for path in files.extract_if(.., |path| disk::has_extension(path, YAML)) {
            let name = disk::name_of(&path);
            self.session.report.push(
                Diagnostic::about(Code::Unreadable, &name, format!("`{name}` is a manifest, not an .accel file"))
                    .help("`accelc check` checks it, and `accelc import` converts it"),
            );
        }
        self.open_files(files, sources, work)
    }

    /// The objects of some YAML files. One that cannot be read is reported, and gives none.
    pub(super) fn read_manifests(&self, paths: &[PathBuf]) -> Vec<Value> {
        let read = |path: &PathBuf| {
            project::read_manifest(&disk::name_of(path), self.session.report.ok(disk::read(path))?, &self.session)
        };
        paths.iter().filter_map(read).flatten().collect()
    }

    pub(super) fn open_files<T>(
        &self,
        files: Vec<PathBuf>,
        sources: Sources,
        work: impl FnOnce(&Project<'_, '_>) -> T,
    ) -> T {
        let report = &self.session.report;
        let Sources { paths, params, only, cluster, platform, namespace, run, inventories } = sources;
        let inputs =
            Inputs { params, roots: disk::roots(self.root.as_deref(), &paths, report), params_may_be_unset: false };
        let options = Options {
            inputs,
            flags: Flags { cluster, platform: platform.as_deref().and_then(Platform::named), namespace, run },
            only,
            inventories,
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

pub fn build(run: &Run, sources: Sources, destination: &Destination) -> Outcome {
    let (report, within, is_partial) = (&run.session.report, sources.cluster.clone(), !sources.only.is_empty());
    let outputs = run.open(sources, |project| project.build(|_, _| {}));
    match &destination.output {
        _ if report.has_errors() => Outcome::Nothing,
        Some(folder) => {
            let files = outputs.into_iter().map(|output| (output.path(), output.text)).collect();
            folder::update(
                folder,
                Wanted { verb: "build", files, within: within.as_deref(), is_partial },
                destination,
                report,
            )
        }
        None => {
            report.check(check_one_stream(&outputs));
            Outcome::Print(outputs.into_iter().map(|output| output.text).collect())
        }
    }
}

/// Standard output goes to one kubectl or one sbatch.
fn check_one_stream(outputs: &[Output]) -> Result<(), Diagnostic> {
    let clusters: IndexSet<&str> =
        outputs.iter().map(|output| output.cluster.as_deref().unwrap_or("no cluster")).collect();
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

pub fn check(run: &Run, sources: Sources) -> Outcome {
    let report = &run.session.report;
    let (manifests, files): (Vec<_>, Vec<_>) =
        disk::expand(&sources.paths, report).into_iter().partition(|path| disk::has_extension(path, YAML));
    run.open_files(files, sources, |project| {
        project.build(|_, _| {});
        project.check_manifests(&run.read_manifests(&manifests));
    });
    Outcome::Nothing
}

pub fn infra(run: &Run, sources: Sources, destination: &Destination) -> Outcome {
    let (report, within) = (&run.session.report, sources.cluster.clone());
    // For each cluster, its manifests and its other files.
    type Files = Vec<(String, String)>;
    let mut clusters: IndexMap<Text, (Files, Files)> = IndexMap::new();
    run.open(sources, |project| {
        let mut demands: IndexMap<Text, Demands> = IndexMap::new();
        // A workload that cannot be built is `build`'s to report: the cluster that it needs may be the very one to be made.
        report.capture(|| {
            project.check(|_, workload| {
                if let Some(cluster) = &workload.cluster {
                    demands.entry(cluster.name.clone()).or_default().add(&workload);
                }
            })
        });
        project.check_flags();
        for cluster in project.clusters() {
            let lowered = infra::lower(&cluster, demands.entry(cluster.name.clone()).or_default(), report);
            let manifests = lowered
                .manifests
                .into_iter()
                .map(|(name, fragment)| (format!("{name}.yaml"), emit::render(fragment)))
                .collect();
            let mut others: Files =
                lowered.bodies.into_iter().map(|(name, body)| (name.into(), emit::render_json(body))).collect();
            let vouchers: String = others.iter().map(|(name, text)| stamp::voucher(name, text)).collect();
            others.extend(
                lowered.script.map(|script| ("gcloud.sh".into(), format!("{}\n{vouchers}", emit::render(script)))),
            );
            if clusters.insert(cluster.name.clone(), (manifests, others)).is_some() {
                let error =
                    Diagnostic::general(Code::Collision, format!("two files declare a cluster `{}`", cluster.name))
                        .help("declare it once, and import that file");
                report.push(cluster.span.into_iter().fold(error, Diagnostic::at));
            }
        }
    });
    if clusters.is_empty() && !report.has_errors() {
        report.push(
            Diagnostic::general(Code::MissingField, "these files declare no cluster")
                .help("describe one in a `cluster` block; docs/clusters.md shows how"),
        );
    }
    let Some(folder) = destination.output.as_ref().filter(|_| !report.has_errors()) else {
        clusters.retain(|_, (manifests, _)| !manifests.is_empty());
        if clusters.len() > 1 {
            report.push(several_clusters(clusters.keys().map(Text::as_str)));
        }
        return Outcome::Print(
            clusters.into_values().flat_map(|(manifests, _)| manifests).map(|(_, text)| text).collect(),
        );
    };
    let in_folder = |(cluster, (manifests, others)): (Text, (Files, Files))| {
        manifests.into_iter().chain(others).map(move |(name, text)| (format!("{cluster}/{name}"), text))
    };
    let files: Files = clusters.into_iter().flat_map(in_folder).collect();
    let mut paths = IndexSet::new();
    for (path, _) in files.iter().filter(|(path, _)| !paths.insert(path)) {
        report.push(
            Diagnostic::general(Code::Collision, format!("two pools would be written to `{path}`"))
                .help("a pool of several slices adds -0, -1 and so on to its name: rename the other"),
        );
    }
    folder::update(
        folder,
        Wanted { verb: "infra", files, within: within.as_deref(), is_partial: false },
        destination,
        report,
    )
}
