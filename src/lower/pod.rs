//! One pod, as its templates take it.

use super::container;
use super::files::Bundle;
use super::volumes::Volumes;
use crate::base::choice::Named;
use crate::base::data::{Data, map, variables};
use crate::kube::{Claim, Container, Mount, Pair, Pod, Requirement};
use crate::plan::{Fragment, Kind};

/// `metadata` and `spec`, as a pod template has them.
pub fn template(pod: &Pod, owner: &str, bundle: Option<&Bundle>, kind: &Kind) -> Fragment {
    let metadata =
        || map! { "labels" => Pair::to_data(&pod.labels), "annotations" => Data::from_pairs(&pod.annotations) };
    let fields = variables! { "metadata" => kind.can.mark_pods.then(metadata) };
    Fragment { parts: vec![("spec", vec![spec(pod, owner, bundle)])], ..Fragment::new("pod-template", fields) }
}

pub fn spec(pod: &Pod, owner: &str, bundle: Option<&Bundle>) -> Fragment {
    let mut volumes = Volumes::new(pod);
    let shared: Vec<Data> = pod.mounts.iter().map(|mount| volumes.add(mount)).collect();
    let files = bundle.map(|bundle| volumes.add_files(bundle)).unwrap_or_default();
    let (shared_files, mut own_files) = files.split_at(pod.files.len());
    let settings = &pod.settings;
    let mut fragment = |container: &Container| {
        let is_seen = |(mount, _): &(&Mount, &Data)| !container.mounts.iter().any(|own| own.is_at(&mount.path));
        let mut mounts: Vec<Data> =
            pod.mounts.iter().zip(&shared).filter(is_seen).map(|(_, data)| data.clone()).collect();
        mounts.extend(container.mounts.iter().map(|mount| volumes.add(mount)));
        mounts.extend_from_slice(shared_files);
        mounts.extend_from_slice(own_files.split_off(..container.files.len()).unwrap_or_default());
        container::fragment(container, mounts, settings)
    };
    let helpers = pod.helpers.iter().map(&mut fragment).collect();
    let main = fragment(&pod.containers[0]);
    let claim =
        |claim: &Claim| map! { "name" => &claim.name, "resourceClaimTemplateName" => claim.template_name(owner) };
    let fields = variables! {
        "restart_policy" => settings.restart_policy,
        // As a map it is nested, so that pods of different names can share a stencil.
        "subdomain" => map! { "subdomain" => pod.subdomain.as_deref() },
        "deadline" => settings.deadline,
        "grace" => settings.grace,
        "is_service" => settings.hides_service_links.then_some(true),
        "service_account" => settings.service_account.as_ref(),
        "mounts_token" => settings.mounts_token,
        "security" => map! {
            "runAsNonRoot" => settings.restricted.map(|_| true),
            "runAsUser" => settings.run_as.map(|user| user.value),
            "supplementalGroups" => settings.groups.clone(),
            "seccompProfile" => settings.restricted.map(|_| map! { "type" => "RuntimeDefault" }),
        },
        "claims" => pod.claims.iter().map(claim).collect::<Data>(),
        "priority" => settings.priority.as_ref(),
        "scheduler" => settings.scheduler.as_ref(),
        "host_network" => settings.host_network.then_some(true),
        "host_ipc" => settings.host_ipc.then_some(true),
        "pull_secrets" => settings.pull_secrets.clone(),
        "node_selector" => Pair::to_data(&pod.node_selector),
        "terms" => pod.terms.iter().map(|term| term.iter().map(requirement).collect::<Data>()).collect::<Data>(),
        "together" => pod.together.clone(),
        "apart" => pod.apart.clone(),
        "alone_in" => pod.alone_in,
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
    variables! { "key" => &rule.key.value, "operator" => rule.relation.name(), "values" => values }
}
