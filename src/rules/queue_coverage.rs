use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::names::{self, has_placeholder};
use crate::kube::{Pair, Pod, resources};
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "queue-coverage",
    doc: "Kueue never admits a workload that requests a resource which its ClusterQueue does not cover, or more of one \
        than that can ever give.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    let Some((name, queue)) = set.yaml().and_then(|written| queue_of(written, around)) else { return };
    let groups = queue.items_at("spec.resourceGroups");
    let at_queue = |finding: Diagnostic| {
        finding.label(queue.at("metadata.name").unwrap_or(queue).span, "the ClusterQueue").lenient()
    };
    for (resource, asks) in set.pod.demands().into_iter().filter(|(_, asks)| asks.value > 0) {
        let covers = |group: &&Value| {
            group
                .items_at("coveredResources")
                .iter()
                .any(|covered| covered.as_text().is_some_and(|covered| covered == resource || has_placeholder(covered)))
        };
        let Some(group) = groups.iter().find(covers) else {
            let error = Diagnostic::new(
                Code::Queue,
                asks.span,
                format!("queue {} does not cover `{resource}`, so Kueue never admits this", shown(name)),
            );
            found.push(at_queue(error.help("add it to the ClusterQueue's `coveredResources`, with a quota")));
            continue;
        };
        let flavors = group.items_at("flavors");
        let quota = |flavor: &Value| {
            let own = flavor
                .items_at("resources")
                .iter()
                .find(|quota| quota.text_at("name").is_some_and(|name| name == resource))?;
            resources::amount(resource, &own.get("nominalQuota")?.scalar_text()?)
        };
        // In a cohort it can borrow.
        let most = flavors
            .iter()
            .map(quota)
            .collect::<Option<Vec<u64>>>()
            .and_then(|all| all.into_iter().max())
            .filter(|_| queue.at("spec.cohort").or(queue.at("spec.cohortName")).is_none());
        let needed = asks.value.saturating_mul(set.peers.map_or(1, |peers| peers.value));
        if let Some(most) = most.filter(|&most| most < needed) {
            let [needed, most] = [needed, most].map(|amount| resources::describe(resource, amount));
            found.push(at_queue(
                Diagnostic::new(
                    Code::Queue,
                    asks.span,
                    format!("this needs {needed} of `{resource}`, and queue {} has a quota of {most}", shown(name)),
                )
                .help("ask for less, or raise the quota"),
            ));
        }
        let obstacles: Option<Vec<String>> = flavors
            .iter()
            .map(|flavor| obstacle(around.objects.named("ResourceFlavor", flavor.text_at("name")?).next()?, &set.pod))
            .collect();
        if let Some(first) = obstacles.and_then(|all| all.into_iter().next()) {
            found.push(at_queue(Diagnostic::new(
                Code::Queue,
                asks.span,
                format!("no flavor of queue {} suits this pod: {first}", shown(name)),
            )));
        }
    }
}

fn queue_of<'q>(written: &PodTemplate<'q>, around: &Surroundings<'q, '_>) -> Option<(&'q Text, &'q Value)> {
    let name = [written.object, written.template]
        .into_iter()
        .find_map(|part| part.at("metadata.labels")?.get(names::QUEUE_LABEL)?.as_text())?;
    let local = around.objects.beside(written.object, "LocalQueue", name)?;
    Some((name, around.objects.named("ClusterQueue", local.text_at("spec.clusterQueue")?).next()?))
}

fn obstacle(flavor: &Value, pod: &Pod) -> Option<String> {
    let (name, spec) = (flavor.text_at("metadata.name")?, flavor.get("spec")?);
    let differs = |label: &Pair| {
        Pair::find(&pod.node_selector, &label.key).is_some_and(|own| {
            own.value.value != label.value.value && !has_placeholder(&own.value) && !has_placeholder(&label.value)
        })
    };
    if let Some(label) = spec.get("nodeLabels").into_iter().flat_map(Value::entries).filter_map(Pair::of).find(differs)
    {
        return Some(format!("`{name}` has {}={}", label.key.value, label.value.value));
    }
    let data = |key: &str| spec.items_at(key).iter().filter_map(|item| item.to_data().ok()).collect::<Vec<_>>();
    let of_flavor = Pod { tolerations: data("tolerations"), ..Pod::default() };
    let taint = data("nodeTaints").into_iter().find(|taint| {
        taint.get("effect").text() != Some("PreferNoSchedule") && !pod.tolerates(taint) && !of_flavor.tolerates(taint)
    })?;
    Some(format!("it does not tolerate the taint `{}` of `{name}`", taint.get("key").text()?))
}
