//! Which cluster a command goes to: by its flags, else by the folder's files, else by kubectl's current context.

use std::path::PathBuf;
use std::sync::Arc;

use ignore::WalkBuilder;

use super::Stop;
use super::arguments::{Reach, Where};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, and_list};
use crate::catalog::Cluster;
use crate::catalog::cluster::{USUAL_RUN_FOLDER, run_folder_word};
use crate::cli::Invocation;
use crate::cli::arguments::Selection;
use crate::diagnose::Origin;
use crate::disk;
use crate::kube::quote;
use crate::launch::{Failure, Kubernetes, Scheduler, Slurm};

/// A home folder holds too much to search all of it.
const DEPTH_OF_SEARCH: usize = 3;

#[derive(Clone, PartialEq)]
pub enum Route {
    Kubernetes { context: Option<Text>, namespace: Option<Text> },
    Slurm { login: Option<Text>, runs: String },
}

#[derive(Clone)]
pub struct Place {
    /// The name that the files have for it.
    pub cluster: Option<Text>,
    pub route: Route,
}

pub struct Connected {
    pub place: Place,
    pub scheduler: Box<dyn Scheduler>,
}

impl Place {
    pub fn of(cluster: Option<&Cluster>, namespace: Option<&Text>, reach: &Reach) -> Self {
        let route = match cluster {
            Some(cluster) if cluster.is_slurm() => {
                Route::Slurm { login: reach.login.clone().or(cluster.login.clone()), runs: cluster.run_folder_word() }
            }
            None if reach.login.is_some() => {
                Route::Slurm { login: reach.login.clone(), runs: run_folder_word(USUAL_RUN_FOLDER) }
            }
            _ => Route::Kubernetes {
                context: reach.context.clone().or(cluster.and_then(|cluster| cluster.context.clone())),
                namespace: namespace.cloned(),
            },
        };
        Self { cluster: cluster.map(|cluster| cluster.name.clone()), route }
    }

    fn title(&self) -> String {
        match (&self.cluster, &self.route) {
            (Some(name), _) => format!("cluster `{name}`"),
            (_, Route::Kubernetes { context: Some(context), .. }) => format!("context {context}"),
            (_, Route::Slurm { login: Some(login), .. }) => login.to_string(),
            _ => "the cluster".into(),
        }
    }

    pub fn connect(&self) -> Result<Connected, Stop> {
        let scheduler = match self.route.clone() {
            Route::Kubernetes { context, namespace } => {
                Kubernetes::connect(context, namespace).map(|found| Box::new(found) as Box<dyn Scheduler>)
            }
            Route::Slurm { login, runs } => {
                Slurm::connect(login, &runs).map(|found| Box::new(found) as Box<dyn Scheduler>)
            }
        };
        Ok(Connected { place: self.clone(), scheduler: scheduler.map_err(|failure| self.stop(failure))? })
    }

    pub fn stop(&self, failure: Failure) -> Stop {
        Stop::Cluster(self.title(), failure)
    }

    /// A command about a run here, which works from any folder.
    pub fn command(&self, verb: &str, run: &str) -> String {
        let flags = match &self.route {
            Route::Kubernetes { context, namespace } => [("--context", context), ("-n", namespace)].to_vec(),
            Route::Slurm { login, .. } => vec![("--login", login)],
        };
        let given =
            flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", quote::word(value.as_ref()?))));
        format!("`accelc {verb} {run}{}`", given.collect::<String>())
    }
}

impl Connected {
    /// What `status` calls the cluster.
    pub fn name(&self) -> Text {
        self.place.cluster.clone().unwrap_or_else(|| self.scheduler.name())
    }

    pub fn describe(&self) -> String {
        let own = self.scheduler.describe();
        self.place.cluster.as_ref().map_or(own.clone(), |name| format!("cluster {name} ({own})"))
    }
}

/// A workload of the folder's files.
pub struct Declared {
    pub name: Text,
    cluster: Option<Arc<Cluster>>,
    namespace: Option<Text>,
    pub origin: Origin,
}

/// What the .accel files of the current folder say. Their mistakes are for `check` to report.
#[derive(Default)]
pub struct Survey {
    clusters: Vec<Arc<Cluster>>,
    pub workloads: Vec<Declared>,
    /// The first mistake, if a file's clusters could not be read.
    obstacle: Option<Diagnostic>,
}

impl Survey {
    pub fn of_folder(call: &Invocation) -> Self {
        let walk = WalkBuilder::new(".").max_depth(Some(DEPTH_OF_SEARCH)).sort_by_file_name(Ord::cmp).build();
        let paths = walk.flatten().map(ignore::DirEntry::into_path);
        let paths: Vec<PathBuf> =
            paths.filter(|path| disk::has_extension(path, &["accel"]) && path.is_file()).collect();
        let mut survey = Self::default();
        if paths.is_empty() {
            return survey;
        }
        let read = || {
            call.open(Selection { paths, ..Selection::default() }, |project| {
                project.check(|declaration, workload| {
                    survey.workloads.push(Declared {
                        name: workload.name.value.clone(),
                        cluster: workload.cluster.clone(),
                        namespace: workload.namespace().cloned(),
                        origin: project.origin(declaration, &workload),
                    });
                });
                survey.clusters = project.clusters();
                project.modules.iter().all(|module| project.clusters_of(module).is_some())
            })
        };
        let (has_all_clusters, mistakes) = call.session.report.capture(read);
        survey.obstacle = mistakes.into_iter().find(|one| one.is_error() && !has_all_clusters);
        survey
    }

    pub fn origin(&self, job: &str) -> Option<&Origin> {
        self.workloads.iter().find(|workload| workload.name == job).map(|workload| &workload.origin)
    }

    /// Where to look for a run of some name, or for all runs.
    pub fn places(&self, asked: &Where, name: Option<&str>) -> Result<Vec<Place>, Diagnostic> {
        let Where { reach, namespace, cluster: only } = asked;
        if let Some(obstacle) = self.obstacle.as_ref().filter(|_| !reach.is_given()) {
            return Err(obstacle.clone().help("mend this, or name the cluster with --context or --login"));
        }
        if let Some(only) = only.as_ref().filter(|only| self.clusters.iter().all(|cluster| cluster.name != **only)) {
            let error = Diagnostic::general(Code::Flag, format!("--cluster {only}: no file here has such a cluster"));
            return Err(error.suggest_name(only, self.clusters.iter().map(|cluster| cluster.name.as_str())));
        }
        let is_meant = |cluster: Option<&Cluster>| {
            let is_slurm = cluster.is_some_and(Cluster::is_slurm);
            let agrees =
                |flag: &Option<Text>, own: Option<&Text>| flag.as_ref().zip(own).is_none_or(|(flag, own)| flag == own);
            only.as_ref().is_none_or(|only| cluster.is_some_and(|cluster| cluster.name == *only))
                && if is_slurm { reach.context.is_none() && namespace.is_none() } else { reach.login.is_none() }
                && (only.is_some() || agrees(&reach.context, cluster.and_then(|cluster| cluster.context.as_ref())))
                && (only.is_some() || agrees(&reach.login, cluster.and_then(|cluster| cluster.login.as_ref())))
        };
        let mut wanted: Vec<(Option<&Cluster>, Option<&Text>)> = Vec::new();
        // The job's own place comes first, so that a name which is found there needs no other log-in.
        let is_of_name = |workload: &&Declared| name.is_some_and(|name| name.starts_with(&*workload.name));
        for workload in self.workloads.iter().filter(is_of_name).chain(&self.workloads) {
            wanted.push((workload.cluster.as_deref(), workload.namespace.as_ref()));
        }
        for cluster in &self.clusters {
            if wanted.iter().all(|(used, _)| used.is_none_or(|used| used.name != cluster.name)) {
                wanted.push((Some(cluster), None));
            }
        }
        wanted.retain(|(cluster, _)| is_meant(*cluster));
        if wanted.is_empty() {
            wanted.push((None, None));
        }
        let mut places: Vec<Place> = Vec::new();
        for (cluster, own_namespace) in wanted {
            let place = Place::of(cluster, namespace.as_ref().or(own_namespace), reach);
            if places.iter().all(|other| other.route != place.route) {
                places.push(place);
            }
        }
        Ok(places)
    }
}

/// The one cluster that `--context` or `--login` names, if the files have it.
pub fn named_by<'c>(reach: &Reach, clusters: &'c [Arc<Cluster>]) -> Option<&'c Arc<Cluster>> {
    let is_named = |cluster: &&Arc<Cluster>| {
        (reach.context.is_some() && cluster.context == reach.context)
            || (reach.login.is_some() && cluster.login == reach.login)
    };
    clusters.iter().find(is_named)
}

/// A job whose file imports no cluster goes to that of the other files, and not to whatever kubectl is set to.
pub fn meant<'c>(
    own: Option<&'c Cluster>,
    all: &'c [Arc<Cluster>],
    reach: &Reach,
) -> Result<Option<&'c Cluster>, Diagnostic> {
    match all {
        _ if own.is_some() || reach.is_given() => Ok(own),
        [] => Ok(None),
        [only] if !only.is_slurm() => Ok(Some(only)),
        [first, ..] => {
            let message = "other files declare a cluster, and the file of this job imports none";
            let help = "`import` that file to run the job there, or name another cluster with --context";
            Err(Diagnostic::general(Code::Flag, message).at_any(first.span).help(help))
        }
    }
}

/// Refuses a job whose cluster could be another one than the files mean.
pub fn check_route(
    own: Option<&Cluster>,
    all: &[Arc<Cluster>],
    reach: &Reach,
    is_chosen: bool,
) -> Result<(), Diagnostic> {
    let is_slurm = own.is_some_and(Cluster::is_slurm);
    let (field, flag, wrong_flag) = match is_slurm {
        true => (
            "login",
            &reach.login,
            reach.context.as_ref().map(|_| "--context is for Kubernetes, and this job is on Slurm"),
        ),
        false => (
            "context",
            &reach.context,
            reach.login.as_ref().map(|_| "--login is for Slurm, and this job is on Kubernetes"),
        ),
    };
    if let Some(message) = wrong_flag {
        return Err(Diagnostic::general(Code::Flag, message).help("choose its cluster with --cluster, or declare one"));
    }
    let Some(own) = own else { return Ok(()) };
    let way = |cluster: &Cluster| if is_slurm { cluster.login.clone() } else { cluster.context.clone() };
    let is_rival = |other: &&Arc<Cluster>| other.is_slurm() == is_slurm && other.name != own.name;
    let rivals: Vec<&Arc<Cluster>> = all.iter().filter(is_rival).collect();
    let is_clear = match flag {
        Some(flag) => is_chosen || rivals.is_empty() || way(own).as_ref() == Some(flag),
        None => way(own).is_some() || rivals.iter().all(|other| is_slurm && way(other).is_some()),
    };
    if is_clear {
        return Ok(());
    }
    let others = and_list(rivals.iter().map(|other| format!("`{}`", other.name)));
    let message = format!("nothing says how to reach cluster `{}` rather than {others}", own.name);
    let help = format!("give it its `{field}`, or pass --cluster {} with --{field}", own.name);
    Err(Diagnostic::general(Code::Flag, message).at_any(own.span).help(help))
}
