use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::units::{parse_millicores, parse_size, size_text};
use crate::kube::names::has_placeholder;
use crate::kube::{Pair, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "invalid-quantity",
    doc: "Kubernetes has no unit `GB`, reads `m` as a thousandth, and hands out devices only whole.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {memory: «16GB|16G»}}"#;

const UNITS: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for container in set.pod.all_containers().filter(|_| set.yaml().is_some()) {
        found.extend(container.requests.iter().chain(&container.limits).filter_map(fault));
    }
}

fn fault(Pair { key, value }: &Pair) -> Option<Diagnostic> {
    // What starts with no digit is still to be filled in.
    if !value.starts_with(|c: char| c.is_ascii_digit()) || has_placeholder(value) {
        return None;
    }
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !UNITS.contains(&unit) && value.parse::<f64>().is_err() {
        let help = match parse_size(value) {
            Some(bytes) if resources::is_bytes(key) => format!("write {}", size_text(bytes)),
            _ => "write a number, with a unit such as `Gi` if it needs one".into(),
        };
        let message = format!("Kubernetes has no unit {}", shown(unit));
        return Some(Diagnostic::new(Code::InvalidValue, value.span, message).help(help));
    }
    parse_millicores(value).filter(|thousandths| !thousandths.is_multiple_of(1_000))?;
    if resources::is_bytes(key) && unit == "m" {
        let message = format!("{} is so many thousandths of a byte", shown(value));
        return Some(Diagnostic::new(Code::Doubtful, value.span, message).help("write `Mi` for mebibytes"));
    }
    (key.contains('/') && !key.contains("kubernetes.io/")).then(|| {
        Diagnostic::new(Code::InvalidValue, value.span, format!("`{}` can only be a whole number", key.value))
            .help("for part of a chip, use a MIG profile, time-slicing or HAMi")
    })
}
