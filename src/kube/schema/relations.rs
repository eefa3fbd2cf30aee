//! What the API server demands of several fields together, once each of them is right by itself.

use rustc_hash::FxHashSet;

use super::{Fault, Misfit};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;
use crate::base::value::Value;
use crate::kube::names::{check_pod_field, has_placeholder};

pub fn check(value: &Value, type_name: &str, is_final: bool) -> Vec<Misfit> {
    let mut check = Relations { value, is_final, found: Vec::new() };
    match type_name {
        "PodSpec" => check.pod(),
        "Container" => check.container(),
        "EnvVarSource" => check.variable_source(),
        "Toleration" => check.toleration(),
        "NodeSelectorRequirement" | "LabelSelectorRequirement" => check.requirement(),
        "JobSpec" => check.job_spec(),
        "Job" => check.job("spec"),
        "CronJob" => check.job("spec.jobTemplate.spec"),
        "DeploymentSpec" | "StatefulSetSpec" | "DaemonSetSpec" | "ReplicaSetSpec" => check.lasting_pods(),
        "DeploymentStrategy" => check.strategy(),
        "ServiceSpec" => check.service(),
        "HorizontalPodAutoscalerSpec" => check.autoscaler(),
        "MetricSpec" => check.metric(),
        "PersistentVolumeClaimSpec" => check.claim(),
        _ => {}
    }
    check.found
}

struct Relations<'v> {
    value: &'v Value,
    is_final: bool,
    found: Vec<Misfit>,
}

impl Relations<'_> {
    fn refuse(&mut self, span: Span, message: impl Into<String>, help: &str) {
        let error = Diagnostic::new(Code::Conflict, span.or(self.value.span), message);
        self.found.push(Fault::Conflict.with(error.help(help)));
    }

    fn require(&mut self, path: &str, why: &str) {
        if self.value.at(path).is_none() {
            let error = Diagnostic::new(Code::MissingField, self.value.span, format!("{why} needs `{path}`"));
            self.found.push(Fault::Missing.with(error.help("add it")));
        }
    }

    /// Whether a field is certain to be one of these texts. One that is left out counts as empty.
    fn is(&self, path: &str, texts: &[&str]) -> bool {
        texts.contains(&self.value.text_at(path).map_or("", |text| text.as_str()))
    }

    fn pod(&mut self) {
        let spec = self.value;
        let mut names = FxHashSet::default();
        let containers = spec.items_at("initContainers").iter().chain(spec.items_at("containers"));
        for name in containers.clone().filter_map(|container| container.get("name")?.spanned_text()) {
            if !names.insert(name.value.clone()) {
                let message = format!("the pod already has a container named {}", shown(&name));
                let error = Diagnostic::new(Code::Collision, name.span, message).help("give this one another name");
                self.found.push(Fault::Name.with(error));
            }
        }
        for step in spec.items_at("initContainers").iter().filter(|step| step.get("restartPolicy").is_none()) {
            for key in ["startupProbe", "readinessProbe", "livenessProbe", "lifecycle"] {
                if let Some(given) = step.get(key) {
                    let help = "remove it, or make this a sidecar with `restartPolicy: Always`";
                    self.refuse(given.span, format!("an init container cannot have a `{key}`"), help);
                }
            }
        }
        if self.is("dnsPolicy", &["None"]) {
            self.require("dnsConfig.nameservers", "`dnsPolicy: None`");
        }
        if spec.get("hostNetwork").and_then(Value::as_flag) == Some(true) {
            for port in containers.flat_map(|container| container.items_at("ports")) {
                if let Some(on_host) = port.get("hostPort").filter(|on_host| on_host.as_amount() > Some(0))
                    && port.get("containerPort").is_some_and(|own| own.as_amount().is_some() && !own.equals(on_host))
                {
                    self.refuse(on_host.span, "on the node's network, `hostPort` must be `containerPort`", "remove it");
                }
            }
        }
    }

    fn container(&mut self) {
        for probe in ["livenessProbe", "startupProbe"] {
            if let Some(successes) = self.value.get(probe).and_then(|given| given.get("successThreshold"))
                && successes.as_amount() > Some(1)
            {
                self.refuse(successes.span, format!("a `{probe}` must have a `successThreshold` of 1"), "remove it");
            }
        }
        if let Some(escalates) = self.value.at("securityContext.allowPrivilegeEscalation")
            && escalates.as_flag() == Some(false)
            && self.value.at("securityContext.privileged").and_then(Value::as_flag) == Some(true)
        {
            self.refuse(escalates.span, "a privileged container can always escalate", "remove one of the two");
        }
    }

    fn variable_source(&mut self) {
        if let Some(path) = self.value.at("fieldRef.fieldPath").and_then(Value::spanned_text)
            && (self.is_final || !has_placeholder(&path))
            && let Err(error) = check_pod_field(&path)
        {
            self.found.push(Fault::Value.with(error));
        }
        if let Some(name) = self.value.at("resourceFieldRef.resource").and_then(Value::spanned_text)
            && !has_placeholder(&name)
            && !name.starts_with("limits.")
            && !name.starts_with("requests.")
        {
            self.refuse(name.span, format!("a container has no resource {}", shown(&name)), "write it as `limits.cpu`");
        }
    }

    fn toleration(&mut self) {
        let span = self.value.span;
        let problem = if self.is("operator", &["Exists"]) && !self.is("value", &[""]) {
            "a toleration with the operator `Exists` takes no `value`"
        } else if self.is("key", &[""]) && self.is("operator", &["", "Equal"]) {
            "a toleration without a `key` must have the operator `Exists`"
        } else if self.value.get("tolerationSeconds").is_some()
            && self.is("effect", &["", "NoSchedule", "PreferNoSchedule"])
        {
            "`tolerationSeconds` needs the effect `NoExecute`"
        } else {
            return;
        };
        self.found.push(Fault::Value.with(Diagnostic::new(Code::InvalidValue, span, problem)));
    }

    fn requirement(&mut self) {
        let has_values =
            self.value.get("values").is_some_and(|given| given.as_list().is_none_or(|all| !all.is_empty()));
        let operator = self.value.text_at("operator").cloned().unwrap_or_default();
        if self.is("operator", &["In", "NotIn", "Gt", "Lt"]) && !has_values {
            self.refuse(self.value.span, format!("the operator `{operator}` needs `values`"), "add them");
        } else if self.is("operator", &["Exists", "DoesNotExist"]) && has_values {
            self.refuse(self.value.span, format!("the operator `{operator}` takes no `values`"), "remove them");
        }
    }

    fn job_spec(&mut self) {
        if let Some(policy) = self.value.get("podFailurePolicy")
            && self.is("template.spec.restartPolicy", &["OnFailure"])
        {
            self.refuse(policy.span, "a `podFailurePolicy` needs `restartPolicy: Never`", "set that in the pod");
        }
        let rules = self.value.items_at("podFailurePolicy.rules").iter();
        let pod = ["containers", "initContainers"].map(|list| self.value.items_at(&format!("template.spec.{list}")));
        for name in rules.filter_map(|rule| rule.at("onExitCodes.containerName")?.spanned_text()) {
            if !pod.iter().copied().flatten().any(|container| container.text_at("name") == Some(&name.value)) {
                self.refuse(name.span, format!("the pod has no container {}", shown(&name)), "name one that it has");
            }
        }
    }

    /// An operator's own Jobs get these defaults from it, so only a Job that stands alone is held to this.
    fn job(&mut self, path: &str) {
        let Some(spec) = self.value.at(path) else { return };
        let mode = spec.text_at("completionMode").map_or("", |mode| mode.as_str());
        if mode == "Indexed" && spec.get("completions").is_none() && spec.get("parallelism").is_some() {
            self.refuse(spec.span, "an indexed Job needs `completions`", "set it to the number of pods");
        }
        // One that was read back from a cluster has the selector that it got there.
        let mut selected = spec.at("selector.matchLabels").into_iter().flat_map(Value::entries);
        if let Some((_, label)) =
            selected.find(|(key, _)| !key.ends_with("controller-uid") && !key.ends_with("job-name"))
            && spec.get("manualSelector").is_none()
            && spec
                .at("template.metadata.labels")
                .is_none_or(|own| own.entries().all(|(_, entry)| !entry.value.equals(&label.value)))
        {
            self.refuse(label.key, "a Job's selector is made by Kubernetes, and its pods lack this label", "remove it");
        }
        if let Some(limit) = spec.get("backoffLimitPerIndex")
            && matches!(mode, "" | "NonIndexed")
        {
            self.refuse(limit.span, "`backoffLimitPerIndex` needs `completionMode: Indexed`", "set that");
        }
        let Some(pod) = spec.at("template.spec").filter(|pod| pod.as_map().is_some()) else { return };
        let help = "write `restartPolicy: Never`";
        match pod.get("restartPolicy") {
            Some(policy) if policy.as_text().is_some_and(|policy| policy == "Always") => {
                self.refuse(policy.span, "the pods of a Job cannot have the `restartPolicy` Always", help);
            }
            Some(_) => {}
            None => {
                let span = self.value.at("metadata.name").unwrap_or(pod).span;
                let message = "the pods of a Job must have the `restartPolicy` Never or OnFailure";
                let error = Diagnostic::new(Code::InvalidValue, span, message).help(help);
                self.found.push(Fault::Conflict.with(error.safe_fix([Change::insert(pod, "restartPolicy", "Never")])));
            }
        }
    }

    fn lasting_pods(&mut self) {
        let spec = self.value;
        if self.is("template.spec.restartPolicy", &["Never", "OnFailure"]) {
            let span = spec.at("template.spec.restartPolicy").unwrap_or(spec).span;
            self.refuse(span, "the pods of this kind can only have the `restartPolicy` Always", "remove it");
        }
        if let Some(deadline) = spec.at("template.spec.activeDeadlineSeconds") {
            self.refuse(deadline.span, "the pods of this kind cannot have a deadline", "remove it");
        }
        let Some(selector) = spec.get("selector").filter(|selector| selector.as_map().is_some()) else { return };
        let wanted = selector.get("matchLabels");
        if wanted.is_none_or(|labels| labels.as_map().is_some_and(|all| all.is_empty()))
            && selector.items_at("matchExpressions").is_empty()
        {
            let error = Diagnostic::new(Code::MissingField, selector.span, "this `selector` selects nothing");
            self.found.push(Fault::Missing.with(error.help("give it the `matchLabels` of the pods")));
        }
        let labels = spec.at("template.metadata.labels");
        for rule in selector.items_at("matchExpressions") {
            let own = labels.zip(rule.text_at("key")).and_then(|(labels, key)| labels.get(key));
            let is_listed = own.is_some_and(|own| rule.items_at("values").iter().any(|value| value.equals(own)));
            let holds = match rule.text_at("operator").map_or("", |operator| operator.as_str()) {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => own.is_some(),
                "DoesNotExist" => own.is_none(),
                _ => true,
            };
            if !holds {
                self.refuse(rule.span, "its own pods do not meet this rule of the selector", "change their labels");
            }
        }
        for (key, entry) in wanted.into_iter().flat_map(Value::entries) {
            if labels.and_then(|labels| labels.get(key)).is_none_or(|own| !own.equals(&entry.value)) {
                let value = entry.value.scalar_text().unwrap_or_default();
                let message = format!("the selector asks for {key}={value}, which its own pods lack");
                let error = Diagnostic::new(Code::Selector, entry.value.span, message);
                self.found.push(Fault::Conflict.with(error.help("give the template that label")));
            }
        }
    }

    fn strategy(&mut self) {
        let Some(rolling) = self.value.get("rollingUpdate") else { return };
        let sizes = ["maxSurge", "maxUnavailable"].map(|key| rolling.get(key).and_then(Value::scalar_text));
        if self.is("type", &["Recreate"]) {
            self.refuse(rolling.span, "the strategy `Recreate` takes no `rollingUpdate`", "remove it");
        } else if sizes.iter().all(|size| matches!(size.as_deref(), Some("0" | "0%"))) {
            self.refuse(rolling.span, "`maxSurge` and `maxUnavailable` cannot both be 0", "raise one of them");
        }
    }

    fn service(&mut self) {
        let spec = self.value;
        let ports = spec.items_at("ports");
        if self.is("type", &["ExternalName"]) {
            return self.require("externalName", "a Service of this type");
        }
        if self.is("clusterIP", &[""]) {
            self.require("ports", "a Service that is not headless");
        }
        if let Some(address) = spec.get("clusterIP").and_then(Value::spanned_text) {
            let is_known = matches!(address.as_str(), "" | "None") || address.parse::<std::net::IpAddr>().is_ok();
            if !is_known && (self.is_final || !has_placeholder(&address)) {
                self.refuse(address.span, format!("`clusterIP` cannot be {}", shown(&address)), "write `None`");
            } else if address.value == "None" && self.is("type", &["NodePort", "LoadBalancer"]) {
                self.refuse(address.span, "a headless Service cannot be of this `type`", "remove one of the two");
            }
        }
        for port in ports {
            if ports.len() > 1
                && port.as_map().is_some()
                && port.get("name").and_then(Value::scalar_text).is_none_or(|name| name.is_empty())
            {
                self.refuse(port.span, "a Service with several ports needs a `name` for each", "add one");
            }
            if let Some(on_node) = port.get("nodePort").filter(|port| port.as_amount() > Some(0))
                && self.is("type", &["", "ClusterIP"])
            {
                self.refuse(on_node.span, "a Service of the type ClusterIP has no `nodePort`", "set `type: NodePort`");
            }
        }
    }

    fn autoscaler(&mut self) {
        if let Some(least) = self.value.get("minReplicas")
            && let Some(most) = self.value.get("maxReplicas").and_then(Value::as_amount)
            && least.as_amount() > Some(most)
        {
            self.refuse(least.span, format!("`minReplicas` is above the `maxReplicas` of {most}"), "swap them");
        }
    }

    fn metric(&mut self) {
        let Some(name) = self.value.text_at("type").filter(|name| name.is_ascii() && !has_placeholder(name)) else {
            return;
        };
        if let Some((first, rest)) = name.split_at_checked(1) {
            self.require(&(first.to_lowercase() + rest), &format!("a metric of the type {name}"));
        }
    }

    fn claim(&mut self) {
        self.require("resources.requests.storage", "a claim");
    }
}
