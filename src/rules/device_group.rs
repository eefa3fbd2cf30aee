use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "device-group",
    doc: "The devices of some chips belong to a group of the node. A user other than root cannot open them without \
          that group, unless the site has opened them to everyone.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "mi300x", run_as = 1000«|, groups = [109]», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(group) = set.chips.as_ref().and_then(|chips| chips.family.user_group.as_ref()) else { return };
    let settings = &set.pod.settings;
    let Some(user) = settings.run_as.filter(|user| user.value > 0 && settings.groups.is_empty()) else { return };
    let message = format!("user {} can open these chips only as a member of the node's group `{group}`", user.value);
    let field = set.wording.choose("groups", "supplementalGroups");
    let help = format!("put that group's number in `{field}`; `getent group {group}` on a node tells it");
    let span = user.span.or(settings.restricted.unwrap_or_default());
    found.push(Diagnostic::new(Code::ClusterSetup, span, message).help(help));
}
