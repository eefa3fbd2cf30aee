use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::units::{MIB, parse_size};
use crate::catalog::Allocation;
use crate::kube::Pair;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "hami-request",
    doc: "HAMi reads its memory resource as a plain number of MiB. Its webhook refuses a privileged container, and \
        leaves alone a pod that names another scheduler.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  allocation = "hami", share = 8Gi«, scheduler_name = "volcano"|»
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: «20Gi|20480»}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    let name = chips.family.other_names.hami_memory.as_deref().unwrap_or_default();
    let parts: Vec<&Pair> =
        set.pod.containers.iter().filter_map(|container| Pair::find(&container.limits, name)).collect();
    if parts.is_empty() && set.hardware.is_none_or(|hardware| hardware.allocation != Allocation::Hami) {
        return;
    }
    for Pair { value, .. } in &parts {
        let Some(amount) = parse_size(value) else { continue };
        // `3k` is 3000 MiB, as HAMi's own examples have it.
        if amount >= MIB && !value.ends_with(|c: char| c.is_ascii_digit()) {
            let error =
                Diagnostic::new(Code::Share, value.span, format!("HAMi reads {} as {amount} MiB", shown(value)));
            found.push(
                error
                    .help(format!("give the MiB as a plain number: {}", amount / MIB))
                    .fix((amount / MIB).to_string())
                    .surely(),
            );
        } else if let Some(whole) = set.chip().and_then(|only| only.chip.memory).filter(|whole| whole / MIB < amount) {
            let error = Diagnostic::new(
                Code::MayWait,
                value.span,
                format!("{amount} MiB are more than the chip's {}", whole / MIB),
            );
            found.push(error.help("this is for each chip: ask for less"));
        }
    }
    if let Some(span) = set.pod.containers.iter().find_map(|container| container.privileged) {
        let error = Diagnostic::new(Code::Conflict, span, "HAMi does not hand chips to a privileged container")
            .help("remove `privileged`");
        found.push(error);
    }
    if let Some(other) =
        set.pod.settings.scheduler.as_ref().filter(|name| !name.contains("hami") && *name != "default-scheduler")
    {
        let error = Diagnostic::new(
            Code::Conflict,
            set.size(),
            format!("HAMi leaves a pod alone that is for the scheduler {}", shown(other)),
        );
        // Volcano and others have forks of HAMi that read the same resources.
        let is_hamis = set.hardware.is_some_and(|hardware| hardware.allocation == Allocation::Hami);
        let error = error.help("leave the scheduler to HAMi's webhook");
        found.push(if is_hamis { error } else { error.into_warning() });
    }
}
