use super::{Findings, Rule, Surroundings, fit};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::or_list;
use crate::base::units::{gib, parse_size};
use crate::catalog::Shape;
use crate::estimate::{Offloaded, Training};
use crate::kube::{Pair, Pod, resources};
use crate::plan::{Hardware, Language, PodSet, Trained};

pub static RULE: Rule = Rule {
    name: "training-memory",
    doc: "The weights, gradients and optimizer state of a `training` block must fit each device, and what is \
          offloaded must fit each node.",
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
    let (hardware, model) = (&group.hardware, &trained.setup.model);
    found.extend(match group.fit() {
        None => Some(fit::unchecked(model, &hardware.chip, trained.model)),
        Some(fit) if fit.is_possible() => {
            host_memory(trained, hardware, &set.pod).or_else(|| fit::tight(&fit, model, &hardware.chip, trained.model))
        }
        Some(fit) => {
            let message = format!(
                "{} does not fit: each device needs at least {}, and has {} ({})",
                model.name,
                fit.sum(),
                gib(fit.available),
                hardware.chip.name
            );
            let error = Diagnostic::new(Code::OutOfMemory, trained.model, message).label(set.size(), "on these chips");
            Some(error.help(ways_out(&trained.setup, hardware)))
        }
    });
}

fn ways_out(training: &Training, Hardware { chip, shape, share, .. }: &Hardware) -> String {
    let fits =
        |training: &Training, shape| training.fit(chip, shape, share.as_ref()).is_some_and(|fit| fit.is_possible());
    let at_stage = |zero| Training { zero, ..training.clone() };
    let smallest = |training: &Training| {
        let larger = chip
            .ladder()
            .into_iter()
            .find(|larger| share.is_none() && fits(training, Shape { slices: shape.slices, ..*larger }));
        larger.map(Shape::as_field)
    };
    let stage = (training.zero + 1..=3).find(|&zero| fits(&at_stage(zero), *shape));
    let mut ways: Vec<String> = stage.iter().map(|zero| format!("`zero = {zero}`")).collect();
    match smallest(training) {
        Some(larger) => ways.push(format!("`{larger}`")),
        None if stage.is_none() => {
            ways.extend(smallest(&at_stage(3)).map(|larger| format!("`zero = 3` with `{larger}`")))
        }
        None => {}
    }
    if training.zero > 0 && fits(&Training { offload: Offloaded::Optimizer, ..training.clone() }, *shape) {
        ways.push("`offload = \"optimizer\"`".into());
    }
    if ways.is_empty() {
        "use a chip with more memory".into()
    } else {
        format!("the least that can fit is {}", or_list(ways))
    }
}

/// Offloaded states must fit the memory that the program is limited to.
fn host_memory(trained: &Trained, hardware: &Hardware, pod: &Pod) -> Option<Diagnostic> {
    let limit = Pair::find(&pod.containers.first()?.limits, resources::MEMORY).map(|limit| &limit.value);
    let of_node = hardware
        .pool
        .as_ref()
        .and_then(|pool| pool.most(resources::MEMORY))
        .or_else(|| hardware.chip.machine(hardware.shape.chips_per_node)?.memory);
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
