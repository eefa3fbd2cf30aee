//! `accelc init`: a first project, and a cluster block from a cluster's own nodes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use super::arguments::Tables;
use super::replace::{Changes, Replacement};
use super::runs::Stop;
use super::runs::arguments::Reach;
use super::runs::places::Place;
use super::{Effect, Invocation};
use crate::base::diagnostic::{Code, Diagnostic, MessageFormat, Topic};
use crate::base::text::{Text, and_list, shown};
use crate::catalog::inventory::{self, Listing, SlurmSite};
use crate::catalog::{Chip, Cluster, Pool, chip_of_words, sizes_of};
use crate::kube::names::{LONGEST_LABEL, to_dns_label};
use crate::{disk, import};

const JOB: (&str, &str) = ("train.accel", include_str!("../../stdlib/init/train.accel"));
const PROGRAM: (&str, &str) = ("train.py", include_str!("../../stdlib/init/train.py"));
const CLUSTER_FILE: &str = "cluster.accel";

pub fn init(call: &Invocation, folder: &Path, reach: &Reach) -> Result<ExitCode, Stop> {
    let exists = |name: &str| fs::symlink_metadata(folder.join(name)).is_ok();
    let wants_cluster = reach.is_given();
    let essential = if wants_cluster { CLUSTER_FILE } else { JOB.0 };
    if exists(essential) {
        let name = disk::name_of(&folder.join(essential));
        let error = Diagnostic::about(Code::Output, &name, format!("`{name}` exists already, and is left as it is"));
        return Err(error.help("name another folder").into());
    }
    let cluster = if wants_cluster { Some(read_cluster(call, reach)?) } else { None };
    let mut files: Vec<(&str, String)> = Vec::new();
    if !exists(JOB.0) {
        files.push((JOB.0, cluster.as_ref().map_or(JOB.1.into(), job_for)));
        files.extend((!exists(PROGRAM.0)).then(|| (PROGRAM.0, PROGRAM.1.into())));
    }
    let next = match &cluster {
        None => "`accelc run --local` runs it on this machine".into(),
        Some(_) if files.is_empty() => format!("add `import \"{CLUSTER_FILE}\"` to your jobs"),
        Some(_) => "`accelc run` runs it on that cluster".into(),
    };
    files.extend(cluster.as_ref().map(|cluster| (CLUSTER_FILE, import::cluster::block(cluster))));

    let names = and_list(files.iter().map(|(name, _)| disk::name_of(&folder.join(name))));
    let new = |(name, text): (&str, String)| Replacement { path: folder.join(name), content: text.into(), old: None };
    let status = call
        .finish(Effect::Change(Changes { replacements: files.into_iter().map(new).collect(), ..Changes::default() }));
    if status == ExitCode::SUCCESS && call.format == MessageFormat::Human {
        call.say(&[], Some(format!("Wrote {names}; {next}.\n")));
    }
    Ok(status)
}

fn read_cluster(call: &Invocation, reach: &Reach) -> Result<Cluster, Stop> {
    let place = Place::of(None, None, reach);
    let listing = place.connect()?.scheduler.nodes().map_err(|failure| place.stop(failure))?;
    let given = reach.context.as_ref().or(reach.login.as_ref()).map_or("", |name| name);
    // Clouds put the cluster's own name last in a context, and a login has it first in its host.
    let own = given.rsplit(['/', '_', '@']).next().and_then(|rest| rest.split('.').next()).unwrap_or_default();
    let mut listing = Listing::parse(&to_dns_label(own, LONGEST_LABEL), &listing)?;
    let site = call.with_tables(&Tables { with: None }, |project| {
        let chips = project.catalog.chips(&project.modules[0]);
        if let Listing::Slurm { site, .. } = &mut listing {
            call.session.report.extend(assume_least_memory(site, &chips));
        }
        inventory::sites(vec![listing], &chips).pop()
    });
    call.session.report.extend(site.iter().flat_map(inventory::Site::unknown_chips));
    match site.filter(|site| !site.cluster.pools.is_empty()) {
        Some(site) => Ok(Cluster { context: reach.context.clone(), login: reach.login.clone(), ..site.cluster }),
        None => {
            Err(Diagnostic::general(Code::Inventory, format!("{given} has no working node of a known sort")).into())
        }
    }
}

/// Many sites call both sizes of a chip by one name. A guess will do here, since the user gets a file to correct.
fn assume_least_memory(site: &mut SlurmSite, chips: &[Arc<Chip>]) -> Vec<Diagnostic> {
    let mut guesses = BTreeMap::new();
    for node in &mut site.nodes {
        let models = node.gres.iter().filter_map(|gres| gres.model.as_ref());
        let words: Vec<Text> = models.chain(&node.features).cloned().collect();
        if chip_of_words(chips, words.iter().map(Text::as_str)).is_some() {
            continue;
        }
        if let Some((word, least)) = words.iter().find_map(|word| Some((word, *sizes_of(chips, word).first()?))) {
            node.features.push(least.name.clone());
            guesses.insert(word.clone(), least);
        }
    }
    let warning = |(word, chip): (Text, &Arc<Chip>)| {
        let message =
            format!("Slurm does not tell how much memory its {} has, so it is taken for {}", shown(&word), chip.name);
        Diagnostic::general(Code::UnknownChip, message)
            .topic(Topic::UnknownChip)
            .help(format!("if it has more, change `accelerator` in {CLUSTER_FILE} and in the job"))
    };
    guesses.into_iter().map(warning).collect()
}

/// The first job, with one chip on each of two nodes of the largest pool, or the least that it allows.
fn job_for(cluster: &Cluster) -> String {
    let largest = cluster.pools.iter().rev().max_by_key(|pool| (pool.share.is_none(), pool.total_chips()));
    let hardware = largest.map(|pool| hardware(pool)).unwrap_or_default();
    let mut lines = Vec::new();
    for line in JOB.1.lines() {
        match line.split_whitespace().next() {
            Some("job") => lines.extend([&format!("import \"{CLUSTER_FILE}\""), "", line].map(String::from)),
            Some("accelerator") => lines.push(hardware.clone()),
            Some("nodes" | "chips_per_node") => {}
            Some("image") if cluster.is_slurm() => {}
            _ => lines.push(line.into()),
        }
    }
    crate::lang::syntax::format(&lines.join("\n"))
}

fn hardware(pool: &Pool) -> String {
    let chip = &pool.chip;
    let nodes = pool.shape.nodes.clamp(1, 2);
    let least = chip.legal_counts(nodes, pool.shape.chips_per_node).first().copied().unwrap_or(1);
    let size = match (pool.shape.topology, &pool.share) {
        (Some(topology), _) => format!("topology = {topology}"),
        (_, Some(share)) => format!("share = \"{}\"", share.name),
        _ if chip.is_cpu() => format!("nodes = {nodes}"),
        _ => format!("nodes = {nodes}\nchips_per_node = {least}"),
    };
    // The first program sends a few numbers, and needs no fabric.
    let network = if nodes > 1 && chip.is_sold_with_fabric { "\nnetwork = \"tcp\"" } else { "" };
    format!("accelerator = \"{}\"\n{size}{network}", chip.name)
}
