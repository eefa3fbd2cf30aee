use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::{and_list, count, shown};
use crate::base::units::{duration_text, gib};
use crate::catalog::inventory::{Gres, SlurmNode, SlurmSite};
use crate::catalog::slurm_units;
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "partition-limits",
    doc: "With `--inventory` of what scontrol prints, this says why sbatch would refuse a job or leave it waiting \
          for ever: a limit of its partition, or what its nodes lack.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
# accelc lint --inventory slurm.txt, whose partition allows four hours
#SBATCH --time=«8|4»:00:00
python prepare.py"#;

fn check(script: &BatchScript, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let mut reasons = Vec::new();
    for site in around.inventoried.iter().filter_map(|cluster| cluster.slurm.as_deref()) {
        let names = match script.options.get("partition") {
            Some(option) => option.value.as_deref(),
            None => site.default_partition().filter(|_| !script.options.is_open),
        };
        let Some(names) = names else { return };
        for name in names.split(',') {
            let Some(reason) = obstacle(script, site, name) else { return };
            reasons.push(reason);
        }
    }
    found.extend(reasons.into_iter().next());
}

fn never(span: Span, reason: String) -> Option<Diagnostic> {
    Some(Diagnostic::new(Code::FitsNowhere, span, format!("this job would never start: {reason}")))
}

fn obstacle(script: &BatchScript, site: &SlurmSite, name: &str) -> Option<Diagnostic> {
    let options = &script.options;
    let place = options.get("partition").map_or(script.origin, |option| option.span);
    let names = site.partition_names();
    if names.iter().all(|known| *known != name) {
        let help = format!("the partitions are {}", and_list(names));
        return Some(never(place, format!("there is no partition {}", shown(name)))?.help(help));
    }
    if let Some(partition) = site.partition(name) {
        // A QOS may lift the limits of a partition.
        let lifted = |error: Diagnostic| if options.has_any(&["qos"]) { error.into_warning() } else { error };
        let time = options.text("time").and_then(|time| Some((slurm_units::seconds(time.value)?, time.span)));
        if let Some(((asked, span), most)) = time.zip(partition.max_time).filter(|((asked, _), most)| asked > most) {
            let [asked, most] = [asked, most].map(duration_text);
            return never(span, format!("it asks for {asked}, and the time limit of partition `{name}` is {most}"))
                .map(lifted);
        }
        if let Some((nodes, most)) =
            script.size.nodes.zip(partition.max_nodes).filter(|(nodes, most)| nodes.value > *most)
        {
            return never(nodes.span, format!("partition `{name}` gives a job at most {}", count(most, "node")))
                .map(lifted);
        }
        let is_barred =
            |account: &&str| !partition.accounts.is_empty() && partition.accounts.iter().all(|own| own != account);
        if let Some(account) = options.text("account").filter(|account| is_barred(&account.value)) {
            // An account also has the rights of its parents, which scontrol does not show.
            let reason =
                format!("partition `{name}` is for {}, and not for this account", and_list(&partition.accounts));
            return never(account.span, reason).map(Diagnostic::into_warning);
        }
        if !partition.is_up {
            return Some(Diagnostic::new(
                Code::MayWait,
                place,
                format!("partition `{name}` is not up, so this job waits"),
            ));
        }
    }
    of_nodes(script, site.nodes_in(name), name)
}

/// Narrows the nodes down by each demand in turn, and names the one that leaves too few.
fn of_nodes(script: &BatchScript, mut nodes: Vec<&SlurmNode>, partition: &str) -> Option<Diagnostic> {
    let wanted = script.size.nodes.unwrap_or_default();
    let needed = wanted.value.max(1);
    if nodes.is_empty() {
        return None;
    }
    if needed > nodes.len() as u64 {
        return never(wanted.span, format!("partition `{partition}` has {}", count(nodes.len() as u64, "node")));
    }
    for Demand { span, what, is_met } in demands(script) {
        nodes.retain(|node| is_met(node));
        match nodes.len() as u64 {
            0 => return never(span, format!("no node of partition `{partition}` has {what}")),
            left if left < needed => {
                return never(span, format!("only {} of partition `{partition}` can have {what}", count(left, "node")));
            }
            _ => {}
        }
    }
    let working = nodes.iter().filter(|node| !node.is_down && !node.is_drained).count() as u64;
    let message = format!("this job waits for nodes that are down or drained: {working} of those that suit it work");
    (working < needed).then(|| Diagnostic::new(Code::MayWait, wanted.span, message))
}

struct Demand {
    span: Span,
    what: String,
    is_met: Box<dyn Fn(&SlurmNode) -> bool>,
}

fn demands(script: &BatchScript) -> Vec<Demand> {
    let BatchScript { options, size, .. } = script;
    let mut demands = Vec::new();
    let mut add =
        |span: Span, what: String, is_met: Box<dyn Fn(&SlurmNode) -> bool>| demands.push(Demand { span, what, is_met });
    if let Some(constraint) = options.text("constraint").filter(|text| !text.contains(['[', '(', '*'])) {
        let wanted = constraint.value.to_owned();
        let has_all = move |node: &SlurmNode| {
            wanted
                .split('|')
                .any(|all| all.split(['&', ',']).all(|feature| node.features.iter().any(|own| own == feature)))
        };
        add(constraint.span, format!("the feature {}", shown(constraint.value)), Box::new(has_all));
    }
    let mut devices: Vec<(Gres, Span)> = options
        .text("gres")
        .iter()
        .flat_map(|text| {
            slurm_units::items(text.value).into_iter().filter_map(Gres::parse).map(|gres| (gres, text.span))
        })
        .collect();
    if let Some(gpus) = size.gpus_per_node.filter(|_| devices.iter().all(|(gres, _)| gres.name != "gpu")) {
        let typed = ["gpus-per-node", "gpus-per-task", "gpus"]
            .iter()
            .find_map(|name| options.text(name)?.value.split_once(':'));
        devices.push((
            Gres { name: "gpu".into(), model: typed.map(|(model, _)| model.into()), count: gpus.value },
            gpus.span,
        ));
    }
    for (gres, span) in devices {
        let what = format!("{} of `{}`", gres.count, gres.without_count());
        let has_enough = move |node: &SlurmNode| {
            let alike = node
                .gres
                .iter()
                .filter(|own| own.name == gres.name && (gres.model.is_none() || own.model == gres.model));
            alike.map(|own| own.count).sum::<u64>() >= gres.count
        };
        add(span, what, Box::new(has_enough));
    }
    let tasks = size.tasks_per_node.map_or(1, |tasks| tasks.value);
    let times = |name: &str, factor: u64| options.count(name).map(|each| (each.saturating_mul(factor), each.span));
    let gpus = size.gpus_per_node.map_or(0, |gpus| gpus.value);
    let cores = times("cpus-per-task", tasks).or(times("cpus-per-gpu", gpus)).or(times("ntasks-per-node", 1));
    if let Some((cores, span)) = cores {
        add(span, count(cores, "core"), Box::new(move |node| node.cpus.is_none_or(|own| own >= cores)));
    }
    for (name, factor) in [("mem", 1), ("mem-per-gpu", gpus), ("mem-per-cpu", cores.map_or(1, |(cores, _)| cores))] {
        if let Some((text, each)) = options.text(name).and_then(|text| Some((text, slurm_units::bytes(text.value)?))) {
            let bytes = each.saturating_mul(factor);
            add(
                text.span,
                format!("{} of memory", gib(bytes as f64)),
                Box::new(move |node| node.memory.is_none_or(|own| own >= bytes)),
            );
        }
    }
    demands
}
