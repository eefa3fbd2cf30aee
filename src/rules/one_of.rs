use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::value::Value;
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "one-of",
    doc: "Some fields exclude each other: the sources of a volume, the handlers of a probe, and a variable's `value` \
        and `valueFrom`. Kubernetes refuses an object that has two. A `patch` merges, so it must set the old one to \
        `null`.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  patch = { pod = { volumes = [{ name = "shm", hostPath = { path = "/dev/shm" }«|, emptyDir = null» }] } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: data, emptyDir: {}«, hostPath: {path: /data}|»}]
  containers:
    - name: a
      image: example.com/a:1"#;

const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
const WITH_HANDLERS: [&str; 5] =
    ["startupProbe", "readinessProbe", "livenessProbe", "lifecycle.postStart", "lifecycle.preStop"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { spec, .. }) = &set.written else { return };
    let mut at_most_one = |holder: &Value, what: &str, is_choice: &dyn Fn(&str) -> bool| {
        let is_set = |value: &Value| !value.is_null() && value.as_text().is_none_or(|text| !text.is_empty());
        let mut given = holder.entries().filter(|(key, entry)| is_choice(key) && is_set(&entry.value));
        if let Some(((first, _), (second, entry))) = given.next().zip(given.next()) {
            let name = holder.text_at("name").map(|name| format!(" {}", shown(name))).unwrap_or_default();
            let message = format!("the {what}{name} has both `{first}` and `{second}`, and Kubernetes takes only one");
            let help = set.either(format!("a patch merges: add `{first} = null` to it"), "remove one of them".into());
            found.push(Diagnostic::new(Code::Conflict, entry.key.or(holder.span), message).help(help));
        }
    };
    for volume in spec.items_at("volumes") {
        at_most_one(volume, "volume", &|key| key != "name" && !key.starts_with('$'));
    }
    for container in spec.items_at("containers").iter().chain(spec.items_at("initContainers")) {
        for (path, holder) in WITH_HANDLERS.iter().filter_map(|path| Some((path, container.at(path)?))) {
            at_most_one(holder, path, &|key| HANDLERS.contains(&key));
        }
        for variable in container.items_at("env") {
            at_most_one(variable, "variable", &|key| key.starts_with("value"));
            at_most_one(variable.get("valueFrom").unwrap_or(variable), "source", &|key| key.ends_with("Ref"));
        }
        for source in container.items_at("envFrom") {
            at_most_one(source, "source", &|key| key.ends_with("Ref"));
        }
    }
}
