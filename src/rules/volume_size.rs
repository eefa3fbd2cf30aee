use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::units::gib;
use crate::kube::{Container, Pair, Source, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "volume-size",
    doc: "An empty folder counts against its pod's limits: one on disk against the local disk, and one in memory \
        against the memory. The pod is evicted or killed at that limit, whatever size the folder was given.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", disk = «1Gi|120Gi», mount "/scratch" { scratch = 100Gi }, image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    // YAML often caps /dev/shm with a round figure that is never reached.
    let Some(main) = set.pod.containers.first().filter(|_| set.planned.is_some()) else { return };
    for mount in set.pod.mounts_of(main) {
        let (size, resource, field) = match mount.source {
            Source::Scratch(size) => (size, resources::DISK, "disk"),
            Source::SharedMemory(Some(size)) if set.served.is_none() => (size, resources::MEMORY, "memory"),
            _ => continue,
        };
        let limit_of =
            |container: &'_ Container| resources::amount(resource, &Pair::find(&container.limits, resource)?.value);
        let Some(own) = Pair::find(&main.limits, resource) else { continue };
        let limit = set.pod.running().filter_map(limit_of).fold(0, u64::saturating_add);
        if size > limit {
            let message = format!(
                "{} may grow to {}, and the pod is stopped at its `{field}` of {}",
                shown(&mount.path),
                gib(size as f64),
                gib(limit as f64)
            );
            let warning = Diagnostic::new(Code::Doubtful, mount.path.span.or(own.value.span), message)
                .label(own.value.span, "the limit");
            found.push(warning.help(format!("raise `{field}`, or make the folder smaller")));
        }
    }
}
