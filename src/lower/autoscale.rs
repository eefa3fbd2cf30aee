//! The objects that scale a service.

use crate::base::data::{Data, map, variables};
use crate::base::text::{is_identifier, text};
use crate::catalog::Platform;
use crate::kube::Companion;
use crate::plan::{Owner, WorkloadObject};

/// `selector` finds the pods that take requests.
pub fn objects(object: WorkloadObject<'_>, selector: Data) -> Vec<Companion> {
    let Owner { kind, name, .. } = object.owner;
    let group = object.lead;
    let Some((server, autoscale)) = group.server.as_ref().and_then(|server| Some((server, server.autoscale.as_ref()?)))
    else {
        return Vec::new();
    };
    let companion =
        |kind, template, fields| Companion { kind, name: name.clone(), labels: Vec::new(), template, fields };
    let mut fields = variables! {
        "scaled" => map! { "apiVersion" => kind.api_version, "kind" => kind.object, "name" => name },
        "least" => autoscale.least,
        "most" => autoscale.most,
        "target" => autoscale.target.to_string(),
    };
    let metric = &autoscale.metric;
    if let Some(address) = &autoscale.prometheus {
        let namespace = object.outline.namespace().map(|name| format!("namespace=\"{name}\",")).unwrap_or_default();
        // KEDA takes one series. A metric that is more than a name is the user's own query.
        let is_name = is_identifier(&metric.replace(':', "_"));
        let query = if is_name {
            text!("sum({metric}{{{namespace}pod=~\"{name}{}\"}})", kind.pod_suffix)
        } else {
            metric.clone()
        };
        fields.set("server", address);
        fields.set("query", query);
        return vec![companion("ScaledObject", "scaled-object", fields)];
    }
    // GKE's own Prometheus collects only what it is told to, and its adapter gives each metric a longer name.
    let is_gke = group.hardware.platform == Some(Platform::gke()) || group.hardware.chip.torus.is_some();
    fields.set(
        "metric",
        if is_gke && !metric.contains('|') {
            text!("prometheus.googleapis.com|{metric}|gauge")
        } else {
            metric.clone()
        },
    );
    let monitoring = is_gke.then(|| {
        companion("PodMonitoring", "pod-monitoring", map! { "selector" => selector, "port" => server.port.value })
    });
    monitoring.into_iter().chain([companion("HorizontalPodAutoscaler", "autoscaler", fields)]).collect()
}
