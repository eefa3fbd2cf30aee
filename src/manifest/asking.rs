//! Finds the signs that something asks for an accelerator where accelc cannot judge it, so that it can be named.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::base::source::Span;
use crate::base::value::Value;
use crate::kube::resources::is_accelerator;

/// The keys under which charts, operators and launchers count their chips.
const COUNT_KEY: &str =
    r"(?i:(?:(?:num|request|n)[_-]?)?(?:gpu|tpu|accelerator)s?(?:[_-]?(?:count|num|fraction|per[_-]?(?:node|pod)))?)";

/// Objects of these kinds offer chips, limit them, or describe them for a pod to claim.
const OFFERING: &str = "Node NodePool NodeClaim Provisioner ComputeClass CustomResourceDefinition LimitRange \
    ResourceQuota Queue ResourceClaim ResourceClaimTemplate ResourceSlice";

/// The end of a resource's name, and a count or a placeholder. JSON inside a string has its quotes escaped.
static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"\.(?:com|ai|io|sh|cn)/[\w.-]+";
    regex(&format!(r#"{name}(?:\\?["'] *[:=] *|: +| *= *)\\?["']?(?:[1-9]\d*\b|[${{<])"#))
});

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    // Such as 2, 24GB, 0.5, all or H100:8.
    let amount = r"(?:[1-9]\d*(?:GB)?|0\.\d+|all|[A-Za-z][\w-]*:\d+)";
    let counted = format!(r#"^[ -]*{COUNT_KEY}:(?: +["']?{amount}["']? *(?:#|\r?$)|\s+count: +"?[1-9])"#);
    let others = [
        r#"^[^#\n]*(?:driver: *["']?nvidia["']?\s*$|runtime: *nvidia|capabilities: *\[ *["']?gpu)"#,
        r#"^[^#\n]*(?:--gpus[ =-]|--gres[ =]["']?gpu|device "\w+/gpu")"#,
        r"^#(?:SBATCH|PBS|BSUB|\$) .*gpu",
    ];
    regex(&format!("{counted}|{}", others.join("|")))
});

static KEY: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{COUNT_KEY}$")));

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?m-u){pattern}")).expect("the pattern is constant")
}

/// In any format, as a chart's values, a script or a Compose file may.
pub fn in_text(text: &str) -> bool {
    let mut lines = text.lines().filter_map(|line| line.split('#').next()).filter(|line| line.contains('/'));
    REQUEST.is_match(text.as_bytes()) || lines.any(counts_accelerator)
}

fn counts_accelerator(line: &str) -> bool {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "./_-".contains(c);
    RESOURCE.find_iter(line.as_bytes()).any(|found| {
        let start = line[..found.start()].trim_end_matches(is_of_name).len();
        line[start..].split(|c| !is_of_name(c)).next().is_some_and(is_accelerator)
    })
}

/// The place where an object without pods does, as a HelmRelease, a SparkApplication or a ConfigMap may.
pub fn in_object(object: &Value) -> Option<Span> {
    object.text_at("kind").filter(|kind| OFFERING.split(' ').all(|offering| offering != *kind))?;
    let mut parts = object.entries().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"));
    parts.find_map(|(_, entry)| in_value(&entry.value))
}

fn in_value(value: &Value) -> Option<Span> {
    let as_text = value.as_text().filter(|text| in_text(text)).map(|_| value.span);
    let mut sides = ["limits", "requests"].into_iter().filter_map(|side| value.get(side)).flat_map(Value::entries);
    let by_resource = sides.find(|(key, _)| is_accelerator(key));
    let entry = by_resource.or_else(|| value.entries().find(|(key, entry)| is_count(key, &entry.value)));
    let mut parts = value.items().iter().chain(value.entries().map(|(_, entry)| &entry.value));
    as_text.or(entry.map(|(_, entry)| entry.key)).or_else(|| parts.find_map(in_value))
}

/// Whether an entry counts some chips: as a number, as a list of them, or as a map with a number.
fn is_count(key: &str, value: &Value) -> bool {
    let is_some = |value: &Value| value.scalar_text().is_some_and(|text| text.parse().is_ok_and(|n: f64| n > 0.0));
    let mut inner = ["count", "quantity", "value"].into_iter().filter_map(|key| value.get(key));
    KEY.is_match(key.as_bytes()) && (is_some(value) || inner.any(is_some) || !value.items().is_empty())
}
