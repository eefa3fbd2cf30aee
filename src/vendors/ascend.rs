//! Huawei's Ascend: what its plugin for Volcano and its operator read from a job.

use super::rank_table;
use crate::base::data::map;
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::Spanned;
use crate::base::text::{or_list, text};
use crate::base::value::Value;
use crate::catalog::{Chip, Identified, Volcano};
use crate::kube::names::{self, has_placeholder};
use crate::kube::{Companion, Content, Mount, Needs, Pair, Pairs, Pod, Source};
use crate::plan::{Context, Hardware, PodSet, PodTemplate, Vendor, fields};

const RING_LABEL: &str = "ring-controller.atlas";
const POLICY: &str = "huawei.com/schedule_policy";
const SUPER_POD_BLOCK: &str = "sp-block";
const TABLE_FOLDER: &str = "/user/serverid/devindex/config";
const TABLE_FILE: &str = "hccl.json";
/// The operator fills in the ConfigMap that has this before the job's name.
pub const TABLE_PREFIX: &str = "rings-config-";

pub static VENDOR: Vendor = Vendor {
    name: "huawei",
    product_lines: &["ascend"],
    blocks: &[&rank_table::RANK_TABLE],
    needs,
    narrow,
    audit,
    ..Vendor::PLAIN
};

/// Whether Huawei's plugin for Volcano places pods of this chip.
pub fn is_placed_by_volcano(chip: &Chip, scheduler: Option<&str>) -> bool {
    chip.volcano.is_some() && scheduler == Some(names::VOLCANO_SCHEDULER)
}

fn needs(context: &Context<'_>) -> Option<Needs> {
    let Context { record, outline, hardware, report, .. } = *context;
    let given = record.block(&rank_table::RANK_TABLE).map(|block| (block, rank_table::read(block, hardware, report)));
    let Some(volcano) = &hardware.chip.volcano else { return beside_ascend(context) };
    let block = super_pod_block(context, volcano);
    let is_placed = is_placed_by_volcano(&hardware.chip, context.scheduler);
    let mut needs = if is_placed { for_volcano(context, volcano, block) } else { Needs::default() };

    let is_filled = is_placed
        && volcano.rank_table
        && context.roles.len() == 1
        && hardware.shape.chips() > 1
        && context.kind().is_some_and(|kind| kind.rendezvous.gets_rank_table);
    let path = text!("{TABLE_FOLDER}/{TABLE_FILE}");
    match given {
        Some((block, table)) => {
            needs.files.push(Pair::at(path.clone(), table.to_json(), block.name.span));
            needs.lists_peers = true;
        }
        None if is_filled => needs.add(&placeholder(&outline.object_name, &needs.on_pod.labels)),
        None => return Some(needs),
    }
    needs.env.set("RANK_TABLE_FILE", Content::text(path));
    needs.env.set("RANK_SIZE", Content::number(hardware.shape.chips()));
    Some(needs)
}

/// Huawei's plugin holds every pod of a job to its rules for chips, unless the pod is marked.
fn beside_ascend(context: &Context<'_>) -> Option<Needs> {
    context.roles.iter().find(|(chip, _)| is_placed_by_volcano(chip, context.scheduler))?;
    let mut needs = Needs::default();
    needs.on_pod.annotations.push(("huawei.com/skip-ascend-plugin".into(), "enabled".into()));
    Some(needs)
}

fn for_volcano(context: &Context<'_>, volcano: &Volcano, block: Option<u64>) -> Needs {
    let mut needs = Needs::default();
    needs.on_pod.labels.push((RING_LABEL.into(), volcano.ring.clone()));
    if context.hardware.share.is_none() {
        needs.on_pod.annotations.extend(volcano.policy.clone().map(|policy| (POLICY.into(), policy)));
        needs.on_pod.annotations.extend(block.map(|chips| (SUPER_POD_BLOCK.into(), text!("{chips}"))));
        // Volcano picks the chips, and tells the pod in an annotation named after the resource.
        let picked = text!("metadata.annotations['{}']", context.hardware.resource);
        needs.env.set("ASCEND_VISIBLE_DEVICES", Content::pod_field(picked));
    }
    needs.on_owner = needs.on_pod.clone();
    if context.roles.len() > 1 && context.kind().is_some_and(|kind| !kind.uses_volcano) {
        needs.on_owner.labels.clear();
    }
    needs
}

/// The empty table that Huawei's operator fills in.
fn placeholder(job: &str, labels: &Pairs) -> Needs {
    let name = text!("{TABLE_PREFIX}{job}");
    // As a folder: a file mounted alone never sees the operator's update.
    let mount = Mount::new(Spanned::nowhere(TABLE_FOLDER.into()), Source::Companion(name.clone())).named("rank-table");
    let fields = map! { "immutable" => false, "data" => map! { TABLE_FILE => "{\"status\": \"initializing\"}" } };
    let object = Companion { kind: names::CONFIG_MAP, name, labels: labels.clone(), template: "config-map", fields };
    Needs { mounts: vec![mount], objects: vec![object], ..Needs::default() }
}

/// The chips of one logical super-pod: the user's annotation if it is legal, or else the whole job.
fn super_pod_block(context: &Context<'_>, volcano: &Volcano) -> Option<u64> {
    let Hardware { chip, shape, .. } = context.hardware;
    let on_super_pod =
        context.roles.iter().filter(|(chip, _)| chip.volcano.as_ref().is_some_and(|other| other.super_pod));
    let all: u64 = on_super_pod.clone().map(|(_, shape)| shape.chips()).sum();
    if volcano.super_pod && on_super_pod.count() > 1 && is_placed_by_volcano(chip, context.scheduler) {
        let message = "Volcano places the pods of a super-pod by rank, and each role's ranks start at 0";
        let warning =
            Diagnostic::new(Code::MayWait, context.hardware.request.all_accelerators, message).topic(Topic::SuperPod);
        context.report.push(warning.help("give the chips to one role, whose pods tell their part by their rank"));
    }
    let annotations = context.record.raw(fields::ANNOTATIONS);
    let Some(given) = annotations.and_then(|all| all.get(SUPER_POD_BLOCK)).filter(|value| !value.is_failed()) else {
        return volcano.super_pod.then_some(all);
    };
    if !volcano.super_pod {
        let message = format!("`sp-block` makes Volcano look for a super-pod, and {} is in none", chip.name);
        let help = "remove it, or use accelerator \"module-a3-16-super-pod\"";
        context.report.push(Diagnostic::new(Code::Conflict, given.span, message).help(help));
        return None;
    }
    let each = shape.chips_per_node;
    let legal = || (1..=all / each).map(|nodes| nodes * each).filter(|&block| all.is_multiple_of(block));
    let block = given.as_text().and_then(|text| text.parse().ok()).filter(|block| legal().any(|legal| legal == *block));
    if block.is_none() {
        let message = format!("`sp-block` must be whole nodes of {each}, and divide the job's {all} chips");
        context
            .report
            .push(Diagnostic::new(Code::ChipCount, given.span, message).help(format!("use {}", or_list(legal()))));
    }
    block
}

/// The plugin goes by the policy annotation first, and with no hint at all by 910A's rules.
fn narrow(template: &PodTemplate<'_>, pod: &Pod, candidates: &mut Vec<Identified>) {
    let annotation = |key: &str| template.object.at("metadata.annotations")?.get(key)?.scalar_text();
    let policy = annotation(POLICY);
    let suits = |candidate: &Identified| match &candidate.chip.volcano {
        Some(volcano) if policy.is_some() => volcano.policy == policy,
        Some(volcano) if annotation(SUPER_POD_BLOCK).is_some() => volcano.super_pod,
        Some(volcano) => volcano.policy.is_none(),
        None => true,
    };
    let is_volcano = template.kind.uses_volcano || pod.settings.scheduler.as_deref() == Some(names::VOLCANO_SCHEDULER);
    if is_volcano && candidates.iter().any(suits) && pod.accepted("accelerator-type").next().is_none() {
        candidates.retain(suits);
    }
}

fn audit(set: &PodSet<'_>) -> Option<Diagnostic> {
    wrong_ring(set).or_else(|| second_task(set))
}

/// Where there are hardware fields, `super_pod_block` has said so.
fn second_task(set: &PodSet<'_>) -> Option<Diagnostic> {
    let written = set.whole_template().filter(|_| set.hardware.is_none())?;
    let chip = &set.chip()?.chip;
    chip.volcano.as_ref().filter(|volcano| volcano.super_pod)?;
    let has_chips = |task: &&Value| {
        let mut limits = task.items_at("template.spec.containers").iter().filter_map(|own| own.at("resources.limits"));
        limits.any(|limits| limits.get(&chip.resource).is_some())
    };
    let second = written.object.items_at("spec.tasks").iter().filter(has_chips).nth(1)?;
    let message = "Volcano places the pods of a super-pod by rank, and each task's ranks start at 0";
    let warning = Diagnostic::new(Code::MayWait, set.asked()?.span, message);
    std::ptr::eq(second, written.holder)
        .then(|| warning.help("give the chips to one task, whose pods tell their part by their rank"))
}

fn wrong_ring(set: &PodSet<'_>) -> Option<Diagnostic> {
    let written = set.whole_template()?;
    let chip = &set.chip()?.chip;
    let ring = &chip.volcano.as_ref()?.ring;
    // Without this label, the chip is only what the ring label says.
    set.pod.accepted("accelerator-type").next()?;
    let mut labels =
        [written.object, written.template].into_iter().filter_map(|part| part.at("metadata.labels")?.get(RING_LABEL));
    let wrong = labels.find(|label| label.as_text().is_some_and(|given| given != ring && !has_placeholder(given)))?;
    let warning = Diagnostic::new(
        Code::MayWait,
        wrong.span,
        format!("this is the ring label of another server than the {} that is selected", chip.name),
    );
    Some(warning.help(format!("write {ring}")).fix(ring.as_str()).surely())
}
