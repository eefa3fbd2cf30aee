//! A pod template as a [`Pod`]. What no rule looks at is left out.

use rustc_hash::FxHashMap;

use crate::base::choice::Named;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::parse_size;
use crate::base::value::{Reference, Value};
use crate::kube::names::REQUIRED_TERMS;
use crate::kube::{
    Claim, Container, Content, Mount, Pair, Pod, PodSettings, Port, Relation, Requirement, Source, Stage, Variable,
    Variables, wrapper,
};
use crate::plan::PodTemplate;

/// By name.
pub(super) type VolumesByName<'v> = FxHashMap<Option<&'v Text>, &'v Value>;

pub fn pod(written: &PodTemplate<'_>) -> Pod {
    let PodTemplate { template, spec, .. } = written;
    let volumes: VolumesByName<'_> =
        spec.items_at("volumes").iter().rev().map(|volume| (volume.text_at("name"), volume)).collect();
    let read = |item: &Value, stage: Stage| container(item, item.get("resources"), stage, &volumes);
    let helper =
        |item: &Value| read(item, if item.get("restartPolicy").is_some() { Stage::Sidecar } else { Stage::Init });
    let term = |term: &Value| term.items_at("matchExpressions").iter().filter_map(requirement).collect();
    let settings = PodSettings {
        scheduler: spec.text_at("schedulerName").cloned(),
        host_network: is_on(spec.get("hostNetwork")),
        host_ipc: is_on(spec.get("hostIPC")),
        run_as: spec.at("securityContext.runAsUser").and_then(|user| Some(user.spanned(user.as_amount()?))),
        groups: spec.items_at("securityContext.supplementalGroups").iter().filter_map(Value::as_amount).collect(),
        ..PodSettings::default()
    };
    Pod {
        labels: pairs(template.at("metadata.labels")),
        annotations: pairs(template.at("metadata.annotations")).iter().map(Pair::plain).collect(),
        node_selector: pairs(spec.get("nodeSelector")),
        terms: spec.items_at(REQUIRED_TERMS).iter().map(term).collect(),
        tolerations: spec.items_at("tolerations").iter().filter_map(|item| item.to_data().ok()).collect(),
        helpers: spec.items_at("initContainers").iter().map(helper).collect(),
        containers: written.containers().map(|item| read(item, Stage::Main)).collect(),
        requests: pairs(spec.at("resources.requests")),
        subdomain: spec.get("subdomain").and_then(Value::spanned_text),
        claims: spec.items_at("resourceClaims").iter().map(claim).collect(),
        settings,
        ..Pod::default()
    }
}

pub(super) fn container(
    item: &Value,
    resources: Option<&Value>,
    stage: Stage,
    volumes: &VolumesByName<'_>,
) -> Container {
    let words = |key: &str| item.items_at(key).iter().filter_map(Value::spanned_text).collect();
    let side = |side: &str| pairs(resources.and_then(|resources| resources.get(side)));
    let privileged = item.at("securityContext.privileged");
    let whole_source = |source: &Value| match source.text_at("secretRef.name") {
        Some(name) => Reference::Secret(name.clone(), None),
        None => Reference::ConfigMap(source.text_at("configMapRef.name").cloned().unwrap_or_default(), None),
    };
    let mut command: Vec<Spanned<Text>> = words("command");
    let own_scripts = wrapper::scripts(command.iter().map(|word| word.as_str()));
    let prelude = own_scripts.into_iter().find(|script| wrapper::is_of_fabric(script)).map(Text::new);
    command.drain(..wrapper::length(command.iter().map(|word| word.as_str())));
    Container {
        prelude: prelude.filter(|_| !command.is_empty()),
        name: item.get("name").and_then(Value::spanned_text).unwrap_or_default(),
        stage,
        image: item.get("image").and_then(Value::spanned_text),
        command,
        args: words("args"),
        env: Variables(item.items_at("env").iter().filter_map(variable).collect()),
        env_from: item.items_at("envFrom").iter().map(whole_source).collect(),
        ports: item.items_at("ports").iter().filter_map(port).collect(),
        requests: side("requests"),
        limits: side("limits"),
        mounts: item.items_at("volumeMounts").iter().filter_map(|item| mount(item, volumes)).collect(),
        capabilities: item.items_at("securityContext.capabilities.add").iter().filter_map(Value::scalar_text).collect(),
        claims: item.items_at("resources.claims").iter().filter_map(|claim| claim.text_at("name").cloned()).collect(),
        probe: ["readinessProbe", "livenessProbe", "startupProbe"]
            .iter()
            .filter_map(|probe| item.get(probe))
            .find_map(|probe| probe.get("httpGet").or(probe.get("tcpSocket"))?.to_data().ok()),
        privileged: privileged.filter(|_| is_on(privileged)).map(|flag| flag.span),
        ..Container::default()
    }
}

fn claim(item: &Value) -> Claim {
    Claim {
        name: item.text_at("name").cloned().unwrap_or_default(),
        template: item.text_at("resourceClaimTemplateName").cloned(),
        ..Claim::default()
    }
}

fn is_on(flag: Option<&Value>) -> bool {
    flag.and_then(Value::as_flag) == Some(true)
}

fn pairs(map: Option<&Value>) -> Vec<Pair> {
    map.into_iter().flat_map(Value::entries).filter_map(Pair::of).collect()
}

fn requirement(rule: &Value) -> Option<Requirement> {
    Some(Requirement {
        key: rule.get("key")?.spanned_text()?,
        relation: Relation::named(rule.text_at("operator")?)?,
        values: rule.items_at("values").iter().filter_map(Value::spanned_text).collect(),
    })
}

fn variable(item: &Value) -> Option<Variable> {
    let key_of = |source: &Value| (source.text_at("name").cloned().unwrap_or_default(), source.text_at("key").cloned());
    let content = if let Some((name, key)) = item.at("valueFrom.secretKeyRef").map(key_of) {
        Content::Reference(Reference::Secret(name, key))
    } else if let Some((name, key)) = item.at("valueFrom.configMapKeyRef").map(key_of) {
        Content::Reference(Reference::ConfigMap(name, key))
    } else if let Some(source) = item.get("valueFrom") {
        Content::pod_field(source.text_at("fieldRef.fieldPath").cloned().unwrap_or_default())
    } else {
        Content::Text(item.get("value").and_then(Value::spanned_text).unwrap_or_default())
    };
    Some(Variable { name: item.get("name")?.spanned_text()?, content })
}

fn port(item: &Value) -> Option<Port> {
    let number =
        |key: &str| item.get(key).and_then(|number| Some(number.spanned(number.as_amount().filter(|&port| port > 0)?)));
    Some(Port { name: item.text_at("name").cloned(), number: number("containerPort")?, on_host: number("hostPort") })
}

fn mount(item: &Value, volumes: &VolumesByName<'_>) -> Option<Mount> {
    let name = item.text_at("name");
    let source = volumes.get(&name).and_then(|volume| source(volume)).unwrap_or(Source::Other);
    let sub_path = item.text_at("subPath").cloned();
    Some(Mount { name: name.cloned(), sub_path, ..Mount::new(item.get("mountPath")?.spanned_text()?, source) })
}

fn source(volume: &Value) -> Option<Source> {
    if let Some(folder) = volume.get("emptyDir") {
        let cap = folder.get("sizeLimit").and_then(|size| parse_size(&size.scalar_text()?));
        return match folder.text_at("medium").map(Text::as_str) {
            Some("Memory") => Some(Source::SharedMemory(cap)),
            Some(_) => None,
            None => cap.map(Source::Scratch),
        };
    }
    if let Some(server) = volume.text_at("nfs.server") {
        return Some(Source::Nfs { server: server.clone(), path: volume.text_at("nfs.path")?.clone() });
    }
    let named = [
        ("persistentVolumeClaim.claimName", Source::Claim as fn(Text) -> Source),
        ("hostPath.path", Source::Host),
        ("secret.secretName", Source::Secret),
        ("configMap.name", Source::ConfigMap),
    ];
    named.into_iter().find_map(|(path, source)| volume.text_at(path).cloned().map(source))
}
