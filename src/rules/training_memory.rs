use super::{Findings, Rule, Surroundings, fit};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::or_list;
use crate::base::units::{gib, parse_size};
use crate::catalog::Shape;
use crate::estimate::{Loss, Offloaded, Reach, Recompute, Training};
use crate::kube::{Pair, resources};
use crate::plan::{Hardware, Language, PodSet, Trained};

pub static RULE: Rule = Rule {
    name: "training-memory",
    doc: "The weights, gradients and optimizer state of a `training` block must fit each device, and what is offloaded \
        must fit each node. With a `sequence`, the activations are estimated too, and a peak above the memory is a \
        warning.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "h100", chips = 8, image = "example.com/a:1"
  training { model = "llama-3.1-8b", zero = «0|3» }
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some(trained), Some((_, group))) = (set.trained().filter(|trained| trained.checks_memory), set.planned) else {
        return;
    };
    let (hardware, model, devices) = (&group.hardware, &trained.setup.model, group.devices());
    if super::parallelism::of_training(trained, group).is_some() {
        return;
    }
    let help = || ways_out(set, &trained.setup, hardware);
    found.extend(match group.fit() {
        None => Some(fit::unchecked(model, &hardware.chip, trained.model)),
        Some(fit) if fit.is_possible() => host_memory(trained, hardware, set).or_else(|| {
            match (trained.setup.peak(&devices), devices.usable_memory()) {
                (Ok(peak), Ok(memory)) => {
                    (peak.total() > memory).then(|| fit::unlikely(&peak, memory, model, trained.model).help(help()))
                }
                _ => fit::tight(&fit, model, &hardware.chip, trained.model),
            }
        }),
        Some(fit) => {
            let (needs, has) = (fit.sum(), gib(fit.available));
            let message = format!(
                "{} does not fit: each device needs at least {needs}, and has {has} ({})",
                model.name, hardware.chip.name
            );
            Some(
                Diagnostic::new(Code::OutOfMemory, trained.model, message)
                    .label(set.size(), "on these chips")
                    .help(help()),
            )
        }
    });
}

/// The least changes with which it fits, each of them tried. Only where none does alone are they combined.
fn ways_out(set: &PodSet<'_>, training: &Training, hardware: &Hardware) -> String {
    let fits_on = |training: &Training, shape: Shape| {
        let devices = hardware.devices(Shape { slices: hardware.shape.slices, ..shape }, Reach::Tcp);
        devices.count.is_multiple_of(training.split.size())
            && match (training.peak(&devices), devices.usable_memory()) {
                (Ok(peak), Ok(memory)) => peak.total() <= memory,
                _ => training.floor(&devices).is_some_and(|fit| fit.is_possible()),
            }
    };
    let fits = |training: &Training| fits_on(training, hardware.shape);
    let larger = |training: &Training| {
        let shapes = fit::larger_shapes(set, &hardware.chip, hardware.shape.chips());
        shapes
            .into_iter()
            .find(|shape| hardware.share.is_none() && fits_on(training, *shape))
            .map(|shape| format!("`{}`", shape.as_field()))
    };
    let alone = KNOBS.iter().filter_map(|knob| knob(training).into_iter().find(|(_, changed)| fits(changed)));
    let mut ways: Vec<String> = alone.map(|(line, _)| line).chain(larger(training)).collect();
    if training.zero > 0 && fits(&Training { offload: Offloaded::Optimizer, ..training.clone() }) {
        ways.push("`offload = \"optimizer\"`".into());
    }
    if !ways.is_empty() {
        return format!("the least that can fit is {}", or_list(ways));
    }
    let (mut lines, mut changed) = (Vec::new(), training.clone());
    for knob in KNOBS {
        let steps = knob(&changed);
        if let Some((line, further)) =
            steps.iter().find(|(_, further)| fits(further)).or(steps.last()).filter(|_| !fits(&changed))
        {
            lines.push(line.clone());
            changed = further.clone();
        }
    }
    match (fits(&changed), larger(&changed)) {
        (true, _) => format!("the least that can fit is {}", lines.join(" with ")),
        (false, Some(chips)) => format!("the least that can fit is {} with {chips}", lines.join(" with ")),
        (false, None) => "use a chip with more memory".into(),
    }
}

/// Each gives the steps by which one setting saves memory, the smallest first, with the line that says so.
type Knob = fn(&Training) -> Vec<(String, Training)>;

const KNOBS: [Knob; 4] = [
    |training| {
        (training.zero + 1..=3)
            .map(|zero| (format!("`zero = {zero}`"), Training { zero, ..training.clone() }))
            .collect()
    },
    |training| {
        let sizes = (1..32)
            .map(|halvings| training.micro_batch >> halvings)
            .filter(|&size| size > 0 && training.sequence.is_some());
        sizes
            .map(|micro_batch| (format!("`micro_batch = {micro_batch}`"), Training { micro_batch, ..training.clone() }))
            .collect()
    },
    |training| {
        let more = Recompute::ALL
            .iter()
            .copied()
            .filter(|recompute| *recompute > training.recompute && training.sequence.is_some());
        more.map(|recompute| (format!("`recompute = \"{recompute}\"`"), Training { recompute, ..training.clone() }))
            .collect()
    },
    |training| {
        let chunked = Some(Loss::Chunked).filter(|loss| *loss != training.loss && training.sequence.is_some());
        chunked
            .map(|loss| (format!("`loss = \"{loss}\"`"), Training { loss, ..training.clone() }))
            .into_iter()
            .collect()
    },
];

/// Offloaded states must fit the memory that the program is limited to.
fn host_memory(trained: &Trained, hardware: &Hardware, set: &PodSet<'_>) -> Option<Diagnostic> {
    let limit = Pair::find(&set.pod.containers.first()?.limits, resources::MEMORY).map(|limit| &limit.value);
    let of_node =
        hardware.pool.as_ref().and_then(|pool| pool.most(resources::MEMORY)).or_else(|| set.machine()?.memory);
    let has = limit.and_then(|limit| parse_size(limit)).or(of_node)? as f64;
    let needs = trained.setup.per_host(hardware.shape.pods()).filter(|&needs| needs > has)?;
    let message = format!("offloading puts at least {} in the memory of each node, which has {}", gib(needs), gib(has));
    let error = Diagnostic::new(
        Code::OutOfMemory,
        limit.map_or(trained.offload, |limit| limit.span.or(trained.offload)),
        message,
    );
    Some(error.label(trained.offload, "offloaded here").help("raise `memory`, or use more nodes"))
}
