//! One pod, as its templates take it.

use super::container;
use super::files::Bundle;
use super::volumes::Volumes;
use crate::base::choice::Named;
use crate::base::data::{Data, map};
use crate::kube::{Pair, Pod, Requirement};
use crate::plan::{Fragment, Kind};

/// `metadata` and `spec`, as a pod template has them.
pub fn template(pod: &Pod, bundle: Option<&Bundle>, kind: &Kind) -> Fragment {
    let metadata =
        || map! { "labels" => Pair::to_data(&pod.labels), "annotations" => Data::from_pairs(&pod.annotations) };
    let fields = map! { "metadata" => kind.can.mark_pods.then(metadata) };
    Fragment { parts: vec![("spec", vec![spec(pod, bundle)])], ..Fragment::new("pod-template", fields) }
}

pub fn spec(pod: &Pod, bundle: Option<&Bundle>) -> Fragment {
    let mut volumes = Volumes::new(&pod.mounts);
    let mut file_mounts = bundle.map(|bundle| volumes.add_files(bundle)).unwrap_or_default().into_iter();
    volumes.mounts.extend(file_mounts.by_ref().take(pod.files.len()));
    let mut helpers = Vec::with_capacity(pod.helpers.len());
    for helper in &pod.helpers {
        let mounts = volumes.mounts.iter().cloned().chain(file_mounts.by_ref().take(helper.files.len()));
        helpers.push(container::fragment(helper, mounts.collect()));
    }
    let main = container::fragment(&pod.containers[0], volumes.mounts);

    let settings = &pod.settings;
    let fields = map! {
        "restart_policy" => settings.restart_policy,
        "subdomain" => pod.subdomain.as_deref(),
        "deadline" => settings.deadline,
        "grace" => settings.grace,
        "is_service" => settings.hides_service_links.then_some(true),
        "service_account" => settings.service_account.as_ref(),
        "priority" => settings.priority.as_ref(),
        "scheduler" => settings.scheduler.as_ref(),
        "host_network" => settings.host_network.then_some(true),
        "host_ipc" => settings.host_ipc.then_some(true),
        "pull_secrets" => settings.pull_secrets.clone(),
        "node_selector" => Pair::to_data(&pod.node_selector),
        "terms" => pod.terms.iter().map(|term| term.iter().map(requirement).collect::<Data>()).collect::<Data>(),
        "together" => pod.together.clone(),
        "apart" => pod.apart.clone(),
        "tolerations" => pod.tolerations.clone(),
        "volumes" => Data::List(volumes.volumes),
    };
    Fragment {
        template: "pod-spec".into(),
        fields,
        parts: vec![("helpers", helpers), ("main", vec![main])],
        patch: pod.patch.clone(),
    }
}

fn requirement(rule: &Requirement) -> Data {
    let values: Data = rule.values.iter().map(|value| &value.value).collect();
    map! { "key" => &rule.key.value, "operator" => rule.relation.name(), "values" => values }
}
