//! The fields that accelc only passes on. Each stands for a part of a patch, so it is judged by its result too.

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::value::{Entries, Entry, Value, ValueKind};
use crate::kube::names::SERVICE_LABEL;
use crate::lang::schema::{BlockSpec, FieldName, Form, Map, Record, Type, keys};
use crate::plan::{Kind, fields};

keys! {
    pub static FIELDS;
    CONTAINER_NAME: Text = "container_name", Form::TEXT, "The name of the main container.", OnKubernetes;
    NAMED_PORTS: Map = "named_ports", Form::map(&Type::Int(1, 65_535)),
        "Further ports of the main container, by their names.", OnKubernetes;
    REQUESTS: Map = "requests", Form::map(&Type::Quantity),
        "Requests that differ from what the other fields give. `null` leaves only the limit.", OnKubernetes;
    RESTART_POLICY: Text = "restart_policy", Form::word(|| vec!["Always", "OnFailure", "Never"]),
        "When the kubelet starts a container again in its pod.", OnKubernetes;
    RUNTIME_CLASS: Text = "runtime_class", Form::TEXT, "The pods' RuntimeClass.", OnKubernetes;
    RUN_AS_GROUP: u64 = "run_as_group", Form::AMOUNT, "The group that the containers run as.", OnKubernetes;
    FS_GROUP: u64 = "fs_group", Form::AMOUNT, "The group that owns the pods' volumes.", OnKubernetes;
    SECCOMP: Text = "seccomp", Form::word(|| vec!["RuntimeDefault", "Unconfined"]),
        "The pods' seccomp profile.", OnKubernetes;
}

keys! {
    static PROBE_FIELDS;
    PATH: Text = "path", Form::TEXT, "The path to ask for. Without it, the port must only be open.";
    PORT: Text = "port", Form { ty: Type::Scalar, ..Form::TEXT }, "The number or the name of a port.";
    COMMAND: Value = "command", Form::raw(Type::List(&Type::Scalar)), "A program to run, in place of a port.";
    DELAY: u64 = "delay", Form::DURATION, "The time before the first try.";
    PERIOD: u64 = "period", Form::DURATION, "The time between tries.";
    TIMEOUT: u64 = "timeout", Form::DURATION, "The time that one try may take.";
    FAILURES: u64 = "failures", Form::COUNT, "The tries in a row that must fail.";
    SUCCESSES: u64 = "successes", Form::COUNT, "The tries in a row that must succeed.";
}

pub static PROBE: BlockSpec = BlockSpec {
    keyword: "probe",
    name: Some("purpose"),
    doc: "The \"startup\", \"readiness\" or \"liveness\" probe of the main container on Kubernetes. What it sets wins \
        over the probe that `health` gives.",
    fields: &[PROBE_FIELDS],
    alternatives: &[&[PORT.name, COMMAND.name]],
    ..BlockSpec::EMPTY
};

pub const PURPOSES: [&str; 3] = ["startup", "readiness", "liveness"];

/// Each field that holds one scalar, and its path in a pod.
pub const OF_POD: [(FieldName, &str); 5] = [
    (RESTART_POLICY.name, "restartPolicy"),
    (RUNTIME_CLASS.name, "runtimeClassName"),
    (RUN_AS_GROUP.name, "securityContext.runAsGroup"),
    (FS_GROUP.name, "securityContext.fsGroup"),
    (SECCOMP.name, "securityContext.seccompProfile.type"),
];

/// The same in a probe.
pub const PROBE_TIMES: [(FieldName, &str); 3] =
    [(DELAY.name, "initialDelaySeconds"), (PERIOD.name, "periodSeconds"), (TIMEOUT.name, "timeoutSeconds")];
pub const PROBE_COUNTS: [(FieldName, &str); 2] =
    [(FAILURES.name, "failureThreshold"), (SUCCESSES.name, "successThreshold")];

pub fn of_pod(record: &Record) -> Option<Value> {
    let mut parts = Parts::default();
    for (field, path) in OF_POD {
        parts.put(path, record.raw(field).cloned());
    }
    parts.finish()
}

pub fn of_container(record: &Record, report: &Reporter) -> Option<Value> {
    let mut parts = Parts::default();
    parts.put("name", record.raw(CONTAINER_NAME).cloned());
    parts.put("resources.requests", record.raw(REQUESTS).cloned());
    let port = |(name, entry): (&Text, &Entry)| {
        let mut port = Parts::default();
        port.put("containerPort", Some(entry.value.clone()).filter(|number| !number.is_null()));
        port.put("name", port.0.first().map(|_| ValueKind::Text(name.clone()).at(entry.key)));
        port.finish()
    };
    let ports: Vec<Value> = record.entries(NAMED_PORTS).filter_map(port).collect();
    parts.put("ports", ports.first().map(|first| first.span).map(|span| ValueKind::list(ports).at(span)));
    for block in record.blocks(&PROBE) {
        let name = &block.name;
        if PURPOSES.contains(&name.as_str()) {
            parts.put(&format!("{}Probe", name.value), probe(block));
        } else {
            let error = Diagnostic::new(Code::InvalidValue, name.span, "Kubernetes has no such probe");
            report.push(error.suggest_string(name, PURPOSES));
        }
    }
    parts.finish()
}

pub fn of_object(record: &Record, kind: &Kind, report: &Reporter) -> Option<Value> {
    let selector = record.raw(fields::SELECTOR)?;
    if kind.paths.selector.is_empty() {
        let message = format!("a {} has no `selector`: its operator labels the pods", kind.name);
        report.push(Diagnostic::new(Code::Unsupported, selector.span, message).help("use `pod_labels`"));
        return None;
    }
    let mut labels = selector.as_map()?.clone();
    labels
        .entry(SERVICE_LABEL.into())
        .or_insert(Entry { key: selector.span, value: ValueKind::Null.at(selector.span) });
    let mut parts = Parts::default();
    parts.put(kind.paths.selector, Some(ValueKind::map(labels).at(selector.span)));
    parts.finish()
}

fn probe(block: &Record) -> Option<Value> {
    let mut parts = Parts::default();
    let port =
        block.get(PORT).map(|port| port.parse().map_or(ValueKind::Text(port.value), ValueKind::Int).at(port.span));
    let way = match (block.raw(COMMAND), block.raw(PATH)) {
        (Some(_), _) => Some("exec"),
        (None, Some(_)) => Some("httpGet"),
        (None, None) => port.as_ref().map(|_| "tcpSocket"),
    };
    if let Some(way) = way {
        parts.put("exec.command", block.raw(COMMAND).cloned());
        parts.put("httpGet.path", block.raw(PATH).cloned());
        parts.put(&format!("{way}.port"), port);
        for other in ["exec", "httpGet", "tcpSocket"].into_iter().filter(|other| *other != way) {
            parts.put(other, Some(ValueKind::Null.at(block.name.span)));
        }
    }
    for (field, key) in PROBE_TIMES.into_iter().chain(PROBE_COUNTS) {
        parts.put(key, block.raw(field).and_then(|given| Some(ValueKind::count(given.as_amount()?).at(given.span))));
    }
    parts.finish()
}

/// Values by their dotted paths.
#[derive(Default)]
struct Parts(Vec<(String, Value)>);

impl Parts {
    fn put(&mut self, path: &str, value: Option<Value>) {
        self.0.extend(value.filter(|value| !value.has_failure()).map(|value| (path.into(), value)));
    }

    fn finish(self) -> Option<Value> {
        let span = self.0.iter().map(|(_, value)| value.span).reduce(Span::or)?;
        let mut by_key: indexmap::IndexMap<Text, Self> = Default::default();
        for (path, value) in self.0 {
            if path.is_empty() {
                return Some(value);
            }
            let (key, rest) = path.split_once('.').unwrap_or((&path, ""));
            by_key.entry(key.into()).or_default().put(rest, Some(value));
        }
        let entry = |(key, parts): (Text, Self)| parts.finish().map(|value| (key, Entry { key: value.span, value }));
        Some(ValueKind::map(by_key.into_iter().filter_map(entry).collect::<Entries>()).at(span))
    }
}
