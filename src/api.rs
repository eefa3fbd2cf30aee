//! The library's functions. Each does what the command of its name does, and reads only through a [`Host`].

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::diagnostic::{Code, Diagnostic, Located};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::text::{Text, shown};
use crate::catalog::Platform;
use crate::diagnose::{Known, Reading};
use crate::kube::names::is_dns_label;
use crate::lang::eval::{Inputs, Session};
use crate::project::{self, Input, Options, Project};
use crate::report::Report;
use crate::report::plan::Plan;
use crate::resolve::Flags;
use crate::rules::Objects;

/// What to compile, and the settings that the command line has flags for.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The `.accel` files. [`check`] takes manifests too.
    pub files: Vec<PathBuf>,
    /// The folder that imports must stay in, as the host resolves it. By default, the folders of `files`.
    pub root: Option<PathBuf>,
    /// The name and value of each `param`, as `--set` gives them.
    pub params: Vec<(String, String)>,
    /// The workloads to keep. With none listed, all are kept.
    pub only: Vec<String>,
    /// The one cluster to use.
    pub cluster: Option<String>,
    /// Whose node labels to select by, such as `"gke"`.
    pub platform: Option<String>,
    /// The namespace, whatever the files say.
    pub namespace: Option<String>,
    /// A suffix for the object names of jobs.
    pub run: Option<String>,
    /// Inventories whose clusters are added.
    pub inventories: Vec<PathBuf>,
    /// The file of a team's rules. By default `policy.accel` in `root`, if that is given and has one.
    pub policy: Option<PathBuf>,
}

/// A result, and all that the compiler has to say about it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// It is `None` exactly when there is an error among the diagnostics.
    pub value: Option<T>,
    /// In the order of the sources.
    pub diagnostics: Vec<Located>,
}

/// A text, and where it belongs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct File {
    /// For [`build`], the path under the output folder. For [`format()`], the path that was asked for.
    pub path: String,
    /// The whole content.
    pub text: String,
}

/// Compiles each job and service to a manifest or a batch script.
pub fn build(host: &dyn Host, request: &Request) -> Outcome<Vec<File>> {
    request.open(host, &request.files, |project, _| {
        let outputs = project.build(|_, _| {});
        outputs.into_iter().map(|output| File { path: output.path(), text: output.text }).collect()
    })
}

/// Only diagnoses. Files that end in `.yaml`, `.yml` or `.json` are judged as manifests, and those with `#SBATCH`
/// lines as batch scripts.
pub fn check(host: &dyn Host, request: &Request) -> Outcome<()> {
    let mut programs = request.files.clone();
    let manifests: Vec<_> = programs.extract_if(.., |path| project::is_manifest(path)).collect();
    let script = |path: &PathBuf| {
        let text = host::read_text(host, path, "", limits::SOURCE_BYTES).ok()?;
        let is_so_called = path.extension().is_some_and(|ending| ending == "sbatch");
        (is_so_called || project::is_batch_script(&text)).then(|| (path.clone(), text))
    };
    let scripts: Vec<_> = programs.iter().filter_map(script).collect();
    programs.retain(|path| scripts.iter().all(|(own, _)| own != path));
    request.open(host, &programs, |project, session| {
        project.build(|_, _| {});
        let read = |path: &PathBuf| {
            let name = path.to_string_lossy();
            let mut objects = project::read_manifest(&name, read(host, path, session)?, session)?;
            project::lint::set_fragments_aside(&mut objects, &name, false, &session.report);
            Some(objects)
        };
        for (path, text) in scripts {
            project.check_script(path.to_string_lossy().into_owned(), text);
        }
        if !manifests.is_empty() {
            project.check_named(&Objects::new(&manifests.iter().filter_map(read).flatten().collect::<Vec<_>>()));
        }
    })
}

/// Each workload's hardware, memory, place and cost, as the text that `accelc plan --json` prints.
pub fn plan(host: &dyn Host, request: &Request) -> Outcome<String> {
    request.open(host, &request.files, |project, _| Plan::of(project).to_json())
}

/// Each file as `accelc fmt` would leave it.
pub fn format(host: &dyn Host, request: &Request) -> Outcome<Vec<File>> {
    let session = Session::default();
    let formatted = |path: &PathBuf| {
        let text = read(host, path, &session)?;
        let path = path.to_string_lossy().into_owned();
        Some(File { text: project::format(&path, &text, &session)?, path })
    };
    Outcome::of(request.files.iter().filter_map(formatted).collect(), &session)
}

/// Why the job that printed a log failed, waits or is slow. Messages call the log `name`.
pub fn why(name: &str, log: &[u8]) -> Vec<Located> {
    let session = Session::default();
    let mut reading = Reading::new();
    reading.read_text(name, log);
    let findings = reading.findings(Known::default());
    findings.iter().map(|finding| Located::new(&finding.diagnostic(&session.sources, None), &session.sources)).collect()
}

fn read(host: &dyn Host, path: &Path, session: &Session) -> Option<String> {
    session.report.ok(host::read_text(host, path, &path.to_string_lossy(), limits::SOURCE_BYTES))
}

impl<T> Outcome<T> {
    fn of(value: T, session: &Session) -> Self {
        let found = session.findings();
        Self {
            value: (!found.iter().any(Diagnostic::is_error)).then_some(value),
            diagnostics: found.iter().map(|diagnostic| Located::new(diagnostic, &session.sources)).collect(),
        }
    }
}

impl Request {
    /// For these files, with every setting at its default.
    pub fn new(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { files: files.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    fn open<T>(
        &self,
        host: &dyn Host,
        programs: &[PathBuf],
        work: impl FnOnce(&Project<'_, '_>, &Session) -> T,
    ) -> Outcome<T> {
        let session = Session::default();
        let folders = programs.iter().filter_map(|file| Some(host.resolve(file).ok()?.parent()?.to_owned()));
        let roots = self.root.clone().map_or_else(|| folders.collect(), |root| vec![root]);
        let policy = self.policy.clone().or(self.root.as_ref().map(|root| root.join(project::POLICY_FILE)));
        let options = Options {
            inputs: Inputs { params: self.params.clone(), roots, params_may_be_unset: false },
            flags: session.report.ok(self.flags()).unwrap_or_default(),
            only: self.only.iter().map(Text::new).collect(),
            inventories: self.inventories.clone(),
            policy: policy
                .map(|path| project::read_policy(&path, self.policy.is_some(), &session, host))
                .unwrap_or_default(),
            ..Options::default()
        };
        let files = programs.iter().cloned().map(Input::File).collect();
        Outcome::of(project::open(&session, host, files, &options, |project| work(project, &session)), &session)
    }

    fn flags(&self) -> Result<Flags, Diagnostic> {
        let refuse =
            |what: &str, given: &str| Diagnostic::general(Code::Flag, format!("{} is no {what}", shown(given)));
        let platform = |name: &String| {
            Platform::named(name).ok_or_else(|| refuse("platform", name).suggest_name(name, Platform::names()))
        };
        let label =
            |name: &String| if is_dns_label(name) { Ok(Text::new(name)) } else { Err(refuse("DNS label", name)) };
        Ok(Flags {
            cluster: self.cluster.as_ref().map(Text::new),
            platform: self.platform.as_ref().map(platform).transpose()?,
            namespace: self.namespace.as_ref().map(label).transpose()?,
            run: self.run.as_ref().map(label).transpose()?,
            submission: None,
            trusts_patches: false,
        })
    }
}
