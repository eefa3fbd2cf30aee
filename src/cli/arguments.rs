//! The command line.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand, value_parser};

use super::runs::arguments as runs;
use crate::base::choice::Named;
use crate::base::diagnostic::MessageFormat;
use crate::base::text::Text;
use crate::base::units::parse_duration;
use crate::catalog::{Platform, Precision};
use crate::estimate::{Method, Trainer};
use crate::kube::names::is_dns_label;
use crate::lang::schema::INT32;
use crate::plan::Submission;
use crate::report::recommend::{Priority, Purpose};

/// Compiles .accel jobs to hardware-checked Kubernetes manifests and Slurm scripts
#[derive(Debug, Parser)]
#[command(name = "accelc", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// How diagnostics are written to standard error
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    pub message_format: MessageFormat,
    /// Treat warnings as errors
    #[arg(long, global = true)]
    pub deny_warnings: bool,
    /// The folder that imports and files must stay in [default: the enclosing git repository]
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// The file of a team's rules [default: policy.accel at the root, if it is there]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Submit a job with its code, and follow it to its end
    Run(runs::Start),
    /// List your runs, with their state, chips and cost
    Status(runs::Status),
    /// Print a run's output
    Logs(runs::Logs),
    /// Stop runs, and remove their objects
    Cancel(runs::Cancel),
    /// Say why a run waits, failed or is slow
    Why(runs::Why),
    /// Compile jobs and services to YAML or batch scripts
    Build {
        #[command(flatten)]
        sources: Selection,
        #[command(flatten)]
        destination: Destination,
    },
    /// Only diagnose. A .yaml file named here is held against the same hardware tables
    Check {
        #[command(flatten)]
        sources: Selection,
        #[command(flatten)]
        fixing: Fixing,
    },
    /// Find what keeps existing manifests and batch scripts from scheduling, fitting or running at full speed
    Lint(Lint),
    /// Show each workload's chips, memory fit, cluster and cost
    Plan {
        #[command(flatten)]
        sources: Selection,
        #[command(flatten)]
        format: Format,
    },
    /// Write what a cluster's owner applies: device plugins, queues and node pools
    Infra {
        #[command(flatten)]
        sources: Selection,
        #[command(flatten)]
        destination: Destination,
    },
    /// List the chips, or one chip's legal shapes
    Chips {
        /// A chip or a TPU slice name
        name: Option<Text>,
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        format: Format,
    },
    /// List the clouds' machines, with their fabrics and prices
    Machines {
        /// Only those that hold this chip
        chip: Option<Text>,
        /// Only those of this platform
        #[arg(long, value_parser = Platform::names())]
        platform: Option<String>,
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        format: Format,
    },
    /// List the known models, or give one's shape
    Models {
        /// A model's name, or its id on Hugging Face
        name: Option<Text>,
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        format: Format,
    },
    /// Rank whole plans for a model by their cost or their time
    Recommend(Recommend),
    /// Count the chips in kubectl's nodes and pods, in Slurm's nodes, or in a PCM inventory
    Inventory {
        /// What `kubectl get nodes,pods -A -o json`, `scontrol show node` or PCM printed; - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        format: Format,
    },
    /// Print existing manifests as .accel
    Import {
        /// YAML files; - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        tables: Tables,
    },
    /// Format .accel files in place
    Fmt {
        /// Files, folders, or - for standard input [default: .]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Only tell whether they are formatted
        #[arg(long)]
        check: bool,
    },
    /// Run the language server on standard input and output
    Lsp {
        /// Accepted because editors pass it; there is no other transport
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Explain a diagnostic, with a wrong and a right example
    Explain {
        /// A code such as E302, or a rule's name. Without one, all codes are listed
        code: Option<String>,
    },
    /// Write a first project, and with --context or --login a block for that cluster. Nothing is overwritten
    Init {
        /// Where to write it
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        reach: runs::Reach,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args, Default, Clone)]
pub struct Selection {
    /// Files, folders, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Give a param its value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,
    /// Only the workload of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub only: Vec<Text>,
    /// Only this cluster, leaving out workloads that name another
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<Text>,
    /// Whose node labels to select by, whatever the files say
    #[arg(long, value_parser = Platform::names())]
    pub platform: Option<String>,
    /// The namespace, whatever the files say
    #[arg(long, short, value_parser = dns_label)]
    pub namespace: Option<Text>,
    /// A suffix for the object names of jobs, since Kubernetes refuses to change a Job
    #[arg(long, value_name = "ID", value_parser = dns_label)]
    pub run: Option<Text>,
    /// The same, with a suffix that follows from each job's content
    #[arg(long, conflicts_with = "run")]
    pub run_hash: bool,
    /// Add the clusters of an inventory; may be repeated
    #[arg(long = "inventory", value_name = "FILE")]
    pub inventories: Vec<PathBuf>,
    #[arg(skip)]
    pub submission: Option<Arc<Submission>>,
}

#[derive(Debug, Args)]
pub struct Destination {
    /// Write files under this folder instead of standard output
    #[arg(long, short, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Remove files that accelc wrote earlier and no longer would
    #[arg(long, requires = "output", conflicts_with = "only")]
    pub prune: bool,
    /// Replace files that accelc did not write, or that were edited since
    #[arg(long, requires = "output")]
    pub force: bool,
    /// Only tell whether the folder is current
    #[arg(long, requires = "output")]
    pub check: bool,
}

#[derive(Debug, Args)]
pub struct Format {
    /// Print JSON instead of a table
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Tables {
    /// An .accel file whose accelerators and models are added to the standard library's
    #[arg(long, value_name = "FILE")]
    pub with: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Recommend {
    /// What the chips are for
    #[arg(long = "for", value_enum)]
    pub purpose: Purpose,
    /// A known model, its Hugging Face id, or the path of a config.json
    #[arg(long)]
    pub model: Option<Text>,
    /// What ranks them
    #[arg(long, value_enum, default_value = "balanced")]
    pub priority: Priority,
    /// Only the pools of this cluster, which the file of --with declares
    #[arg(long, value_name = "NAME", conflicts_with = "platform")]
    pub cluster: Option<Text>,
    /// The most chips of a plan [default for training: 64, or what the model or --within needs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=INT32))]
    pub max_chips: Option<u64>,
    /// Only the machines of this platform
    #[arg(long, value_parser = Platform::names())]
    pub platform: Option<String>,
    /// What the model is held in [default: bf16, or fp16 where a chip lacks that]
    #[arg(long, value_parser = Precision::names())]
    pub precision: Option<String>,
    /// For inference, the longest sequence [default: the model's own]
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u64).range(2..=INT32))]
    pub context: Option<u64>,
    /// For inference, the requests that one replica has at once
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u64).range(1..=INT32))]
    pub concurrency: u64,
    /// For inference, the requests a second of the whole service, in place of --concurrency
    #[arg(long, value_parser = rate, conflicts_with = "concurrency")]
    pub rate: Option<f64>,
    /// For inference, the goal for the mean time to the first token, such as 800ms
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub ttft: Option<f64>,
    /// For inference, the goal for the mean time between tokens, such as 40ms
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub tpot: Option<f64>,
    /// For inference, the tokens of a request
    #[arg(long, default_value_t = 1_000, value_name = "TOKENS", value_parser = value_parser!(u64).range(1..=INT32))]
    pub input: u64,
    /// For inference, the tokens of its answer
    #[arg(long, default_value_t = 200, value_name = "TOKENS", value_parser = value_parser!(u64).range(1..=INT32))]
    pub output: u64,
    /// For training, the only trainer to plan for [default: DeepSpeed or Megatron, and MaxText on TPUs]
    #[arg(long, value_parser = Trainer::names())]
    pub trainer: Option<String>,
    /// For training, which weights are trained
    #[arg(long, default_value = "full", value_parser = Method::names())]
    pub method: String,
    /// For training, the tokens of a sample
    #[arg(long, default_value_t = 4_096, value_name = "TOKENS", value_parser = value_parser!(u64).range(1..=INT32))]
    pub sequence: u64,
    /// For training, the tokens of the whole run, such as 1e9 or 500M
    #[arg(long, default_value = "1e9", value_parser = tokens)]
    pub tokens: f64,
    /// For training, how long the run may take, such as 1d or 12h
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub within: Option<f64>,
    /// List a plan for every chip, and not only the best few
    #[arg(long)]
    pub all: bool,
    /// Only these chips or vendors; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub require: Vec<Text>,
    /// Not these chips or vendors; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub exclude: Vec<Text>,
    #[command(flatten)]
    pub tables: Tables,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args, Debug)]
pub struct Lint {
    /// Manifests, batch scripts, folders, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Say why a workload would wait on these nodes: the output of `kubectl get nodes -o json` or `scontrol show node`
    #[arg(long = "inventory", value_name = "FILE")]
    pub inventories: Vec<PathBuf>,
    /// Also lint what your own helm and kustomize make of each chart and kustomization. Nothing is fetched
    #[arg(long, conflicts_with_all = ["fix", "diff"])]
    pub render: bool,
    #[command(flatten)]
    pub tables: Tables,
    #[command(flatten)]
    pub fixing: Fixing,
}

#[derive(Args, Debug)]
pub struct Fixing {
    /// Make the safe changes in place
    #[arg(long)]
    pub fix: bool,
    /// Print those changes, and make none
    #[arg(long, conflicts_with = "fix")]
    pub diff: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write it as name=value")
}

pub fn dns_label(text: &str) -> Result<Text, &'static str> {
    if is_dns_label(text) { Ok(text.into()) } else { Err("use up to 63 lower-case letters, digits and inner hyphens") }
}

fn tokens(text: &str) -> Result<f64, &'static str> {
    let units = [('K', 1e3), ('M', 1e6), ('B', 1e9), ('G', 1e9), ('T', 1e12)];
    let text = text.replace('_', "").to_uppercase();
    let (number, unit) =
        units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, *unit))).unwrap_or((&text, 1.0));
    let tokens = number.parse::<f64>().map(|number| (number * unit).round());
    tokens
        .ok()
        .filter(|tokens| (1.0..=9e15).contains(tokens))
        .ok_or("write a number from 1 to 9e15, such as 1e9 or 500M")
}

/// In seconds.
fn duration(text: &str) -> Result<f64, &'static str> {
    let milliseconds = parse_duration(text).filter(|&amount| amount > 0).ok_or("write it as 40ms, 90m, 12h or 1d")?;
    Ok(milliseconds as f64 / 1e3)
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-3..=1e6).contains(rate)).ok_or("write a number from 0.001 to 1000000")
}
