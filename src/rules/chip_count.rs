use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::or_list;
use crate::plan::{Chips, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "chip-count",
    doc: "A pod can have only certain numbers of each chip. With another it stays Pending, or the vendor's software \
        does not start.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "gaudi2", chips = 4, image = "example.com/a:1"
  let chips = { "habana.ai/gaudi" = «3|4» }
  patch = { container = { resources = { requests = chips, limits = chips } } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {habana.ai/gaudi: «3|4»}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Chips { resource, family, candidates }) = &set.chips else { return };
    let Some(Spanned { value: asked, span }) = set.asked() else { return };
    // A shape from the fields has been held against its pool's nodes, which may be larger than any in the tables.
    let is_resolved = set.hardware.is_some_and(|hardware| hardware.shape.chips_per_node == asked);
    if family.torus.is_some() || is_resolved {
        return;
    }
    let of_resource = family.shares.iter().find(|share| share.resource == *resource && family.resource != *resource);
    if let Some(share) = candidates.first().and_then(|first| first.share.as_ref()).or(of_resource) {
        if asked > 1 {
            let message = format!(
                "parts of chips cannot talk to each other, so {asked} of {} will not work together",
                share.name
            );
            found.push(
                Diagnostic::new(Code::Doubtful, span, message).help("ask for one larger part, or for whole chips"),
            );
        }
        return;
    }
    let pods = set.peers.map_or(1, |peers| peers.value);
    let chips = candidates.iter().map(|candidate| &candidate.chip);
    let (taking, refusing): (Vec<_>, Vec<_>) =
        chips.partition(|chip| chip.legal_counts(pods, chip.largest_node()).contains(&asked));
    let Some(chip) = refusing.iter().max_by_key(|chip| chip.counts.len()) else { return };
    // Sites do build nodes larger than any in the tables.
    let may_exist = (chip.is_variant || chip.is_unconfirmed("chips_per_node"))
        && chip.volcano.is_none()
        && chip.legal_counts(pods, 2 * chip.node_size()).contains(&asked);
    match taking.first() {
        None if may_exist => {
            let message = format!("few nodes have more than {} of `{resource}`", chip.node_size());
            found.push(Diagnostic::new(Code::MayWait, span, message).help("check that yours do, or use more pods"));
        }
        None => found.push(chip.illegal_count(asked, pods, chip.node_size(), span)),
        Some(_) if asked.is_power_of_two() => {}
        Some(taking) => {
            let models = or_list(refusing.iter().map(|chip| &chip.name));
            let message = format!("nothing selects the model, and a pod cannot have {asked} chips on {models}");
            let help = format!("select the nodes of {}", taking.name);
            found.push(Diagnostic::new(Code::MayWait, span, message).help(help));
        }
    }
}
