//! One container, as its template takes it.

use crate::base::data::{Data, map, variables};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::value::Reference;
use crate::kube::expansion::{for_kubelet, for_kubelet_sparingly};
use crate::kube::{Container, Content, Pair, PodSettings, Port, Stage, Variable};
use crate::plan::Fragment;

pub fn fragment(container: &Container, mounts: Vec<Data>, settings: &PodSettings) -> Fragment {
    let is_restricted = settings.restricted.is_some();
    let escape = if settings.is_as_written { for_kubelet_sparingly } else { for_kubelet };
    let words = |words: &[Spanned<Text>]| words.iter().map(|word| escape(word)).collect::<Data>();
    let port = |port: &Port| map! { "name" => port.name.clone(), "containerPort" => port.number.value };
    let fields = variables! {
        "name" => &container.name.value,
        "image" => container.image.as_deref(),
        "pull_policy" => container.pull_policy.as_ref(),
        "is_sidecar" => (container.stage == Stage::Sidecar).then_some(true),
        "command" => container.start().iter().map(escape).collect::<Data>(),
        "args" => words(&container.args),
        "workdir" => container.workdir.as_ref(),
        "env" => container.env.0.iter().map(|own| variable(own, escape)).collect::<Data>(),
        "env_from" => container.env_from.iter().map(whole_source).collect::<Data>(),
        "ports" => container.ports.iter().map(port).collect::<Data>(),
        "resources" => map! {
            "requests" => quantities(&container.requests),
            "limits" => quantities(&container.limits),
            "claims" => container.claims.iter().map(|name| map! { "name" => name }).collect::<Data>(),
        },
        "ready_file" => container.ready_file.clone(),
        "probe" => container.probe.clone(),
        "life_probe" => container.life_probe.clone().or(container.probe.clone()),
        "probe_seconds" => container.probe_seconds,
        "before_stop" => container.before_stop.as_deref().map(|script| map! { "command" => vec!["sh", "-c", script] }),
        "stop_delay" => container.stop_delay,
        "security" => map! {
            "privileged" => container.privileged.map(|_| true),
            "allowPrivilegeEscalation" => is_restricted.then_some(false),
            "capabilities" => map! {
                "add" => container.capabilities.clone(),
                "drop" => is_restricted.then(|| vec!["ALL"]),
            },
        },
        "mounts" => Data::List(mounts),
    };
    Fragment { patch: container.patch.clone(), ..Fragment::new("container", fields) }
}

fn quantities(pairs: &[Pair]) -> Data {
    let quantity = |amount: &Text| amount.parse::<i64>().map_or_else(|_| Data::from(amount), Data::Int);
    Data::Map(pairs.iter().map(|pair| (pair.key.value.clone(), quantity(&pair.value))).collect())
}

fn whole_source(reference: &Reference) -> Data {
    match reference {
        Reference::Secret(name, _) => map! { "secretRef" => map! { "name" => name } },
        Reference::ConfigMap(name, _) | Reference::PodField(name) | Reference::Host(name) => {
            map! { "configMapRef" => map! { "name" => name } }
        }
    }
}

fn variable(Variable { name, content }: &Variable, escape: fn(&Text) -> Text) -> Data {
    let entry = |name: &Text, key: &Option<Text>| map! { "name" => name, "key" => key.as_ref() };
    let source = match content {
        Content::Text(text) => return map! { "name" => &name.value, "value" => escape(text) },
        Content::Reference(Reference::Secret(name, key)) => map! { "secretKeyRef" => entry(name, key) },
        Content::Reference(Reference::ConfigMap(name, key)) => map! { "configMapKeyRef" => entry(name, key) },
        Content::Reference(Reference::PodField(path)) => map! { "fieldRef" => map! { "fieldPath" => path } },
        // This is an error on Kubernetes, and has been reported.
        Content::Reference(Reference::Host(_)) => Data::Null,
    };
    map! { "name" => &name.value, "valueFrom" => source }
}
