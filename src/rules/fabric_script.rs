use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Connection, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "fabric-script",
    doc: "Some fabrics are set up by a script of the node's, which must run before the program. accelc cannot put it \
        in front of an entry point that only the image knows. Others need a library that the image must bring.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { machine_type = "a3-ultragpu-8g", nodes = 2, image = "example.com/a:1"«|, command = "torchrun a.py"» }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    if !around.is_sound {
        return;
    }
    if let Some(Connection::Fabric(fabric)) = set.hardware.map(|hardware| &hardware.connection)
        && let Some(needed) = fabric.image_needs.as_ref().filter(|_| set.kind.is_some())
    {
        let message = format!("on this machine the image must bring {needed}, or the pods talk over TCP");
        found.push(Diagnostic::new(Code::ClusterSetup, set.size(), message).help("docs/networks.md says more"));
    }
    for container in &set.pod.containers {
        if container.prelude.is_some() && (container.command.is_empty() || container.has_lost_prelude) {
            let span = container.command.first().map_or(set.origin, |word| word.span);
            let message = "the fabric's script is not sourced, so the program may not find the fast network";
            found.push(Diagnostic::new(Code::Slow, span, message).help("give the program in `command` or `script`"));
        }
    }
}
