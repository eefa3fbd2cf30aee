//! The command lines of `run` and its companions.

use std::path::PathBuf;

use clap::Args;

use crate::base::text::Text;
use crate::catalog::cluster::is_login;
use crate::cli::arguments::{Format, Selection, dns_label};

// How to reach a cluster, whatever the files say. clap would show a doc comment here as each command's summary.
#[derive(Debug, Args, Default, Clone)]
pub struct Reach {
    /// kubectl's context
    #[arg(long, value_name = "NAME")]
    pub context: Option<Text>,
    /// The ssh host of a Slurm login node
    #[arg(long, value_name = "HOST", value_parser = login, conflicts_with = "context")]
    pub login: Option<Text>,
}

impl Reach {
    pub fn is_given(&self) -> bool {
        self.context.is_some() || self.login.is_some()
    }
}

// Where to look for runs. By default, on the clusters of this folder's .accel files.
#[derive(Debug, Args, Default, Clone)]
pub struct Where {
    #[command(flatten)]
    pub reach: Reach,
    /// The namespace
    #[arg(long, short, value_parser = dns_label, conflicts_with = "login")]
    pub namespace: Option<Text>,
    /// Only this cluster of the folder's .accel files
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<Text>,
}

#[derive(Debug, Args)]
pub struct Start {
    #[command(flatten)]
    pub sources: Selection,
    #[command(flatten)]
    pub reach: Reach,
    /// Return once it is submitted, and print the run's name
    #[arg(long, short)]
    pub detach: bool,
    /// Cancel your own earlier runs of this job, once the cluster has accepted the new one
    #[arg(long)]
    pub replace: bool,
    /// Submit several workloads without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Rehearse the launch on this machine, with no cluster, image or chip
    #[arg(long, conflicts_with_all = ["detach", "replace", "context", "login"])]
    pub local: bool,
    /// They are appended to the job's args
    #[arg(last = true, value_name = "WORDS")]
    pub words: Vec<Text>,
}

#[derive(Debug, Args)]
pub struct Status {
    /// A run, or a job for its newest run
    pub name: Option<Text>,
    /// Everyone's runs
    #[arg(long, short = 'A')]
    pub all: bool,
    #[command(flatten)]
    pub place: Where,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Logs {
    /// A run, or a job for its newest run
    pub name: Text,
    /// Only the node of this rank, or this run of an array, with its lines unmarked
    #[arg(long, value_name = "N")]
    pub rank: Option<u64>,
    /// Only this role [default with --rank: the first]
    #[arg(long, value_name = "NAME")]
    pub role: Option<Text>,
    /// Go on until the run ends
    #[arg(long, short)]
    pub follow: bool,
    #[command(flatten)]
    pub place: Where,
}

#[derive(Debug, Args)]
pub struct Cancel {
    /// Runs, or jobs for their newest runs
    #[arg(required = true, value_name = "NAME")]
    pub names: Vec<Text>,
    /// Also a run of someone else's, or a workload that `run` did not make
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub place: Where,
}

#[derive(Debug, Args)]
pub struct Why {
    /// A run, a job for its newest run, or any workload: job/NAME, pod/NAME or a Slurm id
    #[arg(required_unless_present = "log")]
    pub name: Option<Text>,
    /// Read a saved log, or what `kubectl describe` or `scontrol show job` printed; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "context", "login", "namespace", "cluster"])]
    pub log: Vec<PathBuf>,
    #[command(flatten)]
    pub place: Where,
}

fn login(text: &str) -> Result<Text, &'static str> {
    if is_login(text) { Ok(text.into()) } else { Err("write user@host, or the name of a Host in ~/.ssh/config") }
}
