use super::{Check, Findings, Rule, Surroundings};
use crate::kube::{Pair, Source, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "volume-size",
    doc: "An empty folder counts against its pod's limits: one on disk against the local disk, and one in memory \
        against the memory. The pod is evicted or killed at that limit, whatever size the folder was given.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", disk = «1Gi|120Gi», mount "/scratch" { scratch = 100Gi }, image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(main) = set.pod.containers.first() else { return };
    let Some(own) = Pair::find(&main.limits, resources::DISK) else { return };
    let limit = set.pod.limit(resources::DISK);
    for mount in set.pod.mounts_of(main) {
        if let Source::Scratch(size) = mount.source
            && size > limit
            && limit > 0
        {
            let field = set.wording.choose("disk", resources::DISK);
            found.push(mount.outgrows(size, limit, &field, own.value.span));
        }
    }
}
