use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::names::has_placeholder;
use crate::kube::{Pair, Pod, resources};
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "queue-coverage",
    doc: "Kueue never admits a workload that requests a resource which its ClusterQueue does not cover, or more of one \
        than that can ever give.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: q}
spec:
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q}
spec: {clusterQueue: q}
---
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {kueue.x-k8s.io/queue-name: q}}
spec:
  containers: [{name: a, image: example.com/a:1, resources: {limits: {nvidia.com/gpu: 1«, cpu: 4|»}}}]"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some((name, queue)) = set.whole_template().and_then(|written| queue_of(written, around)) else { return };
    for (resource, asks) in set.pod.demands() {
        if asks.value == 0 {
            continue;
        }
        let groups = queue.items_at("spec.resourceGroups");
        let findings = match groups.iter().find(|group| covers(group, resource)) {
            Some(group) => {
                let flavors = group.items_at("flavors");
                let needed =
                    Spanned::new(asks.value.saturating_mul(set.peers.map_or(1, |peers| peers.value)), asks.span);
                [above_quota(queue, name, flavors, resource, needed), unsuited(name, flavors, set, around, asks.span)]
            }
            None if is_summed(groups, resource) => continue,
            None => {
                let message = format!("queue {} does not cover `{resource}`, so Kueue never admits this", shown(name));
                let help = "add it to the ClusterQueue's `coveredResources`, with a quota";
                [Some(Diagnostic::new(Code::Queue, asks.span, message).help(help)), None]
            }
        };
        // Kueue's own configuration can leave resources out of the count, and the cluster's queue may differ.
        for finding in findings.into_iter().flatten() {
            found.push(
                finding.label(queue.at("metadata.name").unwrap_or(queue).span, "the ClusterQueue").into_warning(),
            );
        }
    }
}

fn covers(group: &Value, resource: &str) -> bool {
    let mut covered = group.items_at("coveredResources").iter().filter_map(Value::as_text);
    covered.any(|covered| covered == resource || has_placeholder(covered))
}

/// Kueue can be set to count a resource for each chip, as HAMi's are, under a name such as `nvidia.com/total-gpumem`.
fn is_summed(groups: &[Value], resource: &str) -> bool {
    resource.contains('/') && groups.iter().any(|group| covers(group, &resource.replacen('/', "/total-", 1)))
}

fn above_quota(
    queue: &Value,
    name: &str,
    flavors: &[Value],
    resource: &str,
    needed: Spanned<u64>,
) -> Option<Diagnostic> {
    // In a cohort it can borrow.
    if queue.at("spec.cohort").or(queue.at("spec.cohortName")).is_some() {
        return None;
    }
    let mut most = None;
    for flavor in flavors {
        let own =
            flavor.items_at("resources").iter().find(|own| own.text_at("name").is_some_and(|own| own == resource))?;
        most = most.max(Some(resources::amount(resource, &own.get("nominalQuota")?.scalar_text()?)?));
    }
    let most = most.filter(|&most| most < needed.value)?;
    let [needs, most] = [needed.value, most].map(|amount| resources::describe(resource, amount));
    let message = format!("this needs {needs} of `{resource}`, and queue {} has a quota of {most}", shown(name));
    Some(Diagnostic::new(Code::Queue, needed.span, message).help("ask for less, or raise the quota"))
}

fn unsuited(
    name: &str,
    flavors: &[Value],
    set: &PodSet<'_>,
    around: &Surroundings<'_, '_>,
    span: Span,
) -> Option<Diagnostic> {
    let mut first = None;
    for flavor in flavors {
        let flavor = around.objects.named("ResourceFlavor", flavor.text_at("name")?).next()?;
        first.get_or_insert(obstacle(flavor, &set.pod)?);
    }
    Some(Diagnostic::new(Code::Queue, span, format!("no flavor of queue {} suits this pod: {}", shown(name), first?)))
}

fn queue_of<'q>(written: &PodTemplate<'q>, around: &Surroundings<'q, '_>) -> Option<(&'q Text, &'q Value)> {
    let name = written.queue()?;
    let local = around.objects.beside(written.object, "LocalQueue", name)?;
    Some((name, around.objects.named("ClusterQueue", local.text_at("spec.clusterQueue")?).next()?))
}

fn obstacle(flavor: &Value, pod: &Pod) -> Option<String> {
    let name = flavor.text_at("metadata.name")?;
    let spec = flavor.get("spec")?;
    for label in spec.get("nodeLabels").into_iter().flat_map(Value::entries).filter_map(Pair::of) {
        if let Some(own) = Pair::find(&pod.node_selector, &label.key)
            && own.value.value != label.value.value
            && !has_placeholder(&own.value)
            && !has_placeholder(&label.value)
        {
            return Some(format!("`{name}` has {}={}", label.key.value, label.value.value));
        }
    }
    let tolerations = spec.items_at("tolerations").iter().filter_map(|item| item.to_data().ok()).collect();
    let of_flavor = Pod { tolerations, ..Pod::default() };
    let taint = spec.items_at("nodeTaints").iter().filter_map(|item| item.to_data().ok()).find(|taint| {
        taint.get("effect").text() != Some("PreferNoSchedule") && !pod.tolerates(taint) && !of_flavor.tolerates(taint)
    })?;
    Some(format!("it does not tolerate the taint `{}` of `{name}`", taint.get("key").text()?))
}
