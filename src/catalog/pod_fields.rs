//! Labels and tolerations, which chips, pools and workloads all have.

use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{Text, shown};
use crate::base::units::whole_seconds;
use crate::base::value::{Entry, Value, ValueKind};
use crate::kube::names::{check_key, check_label_value};

/// A map of labels, in which `None` removes the label that would otherwise be there.
pub fn label_overrides<'v>(
    entries: impl Iterator<Item = (&'v Text, &'v Entry)>,
    report: &Reporter,
) -> Vec<(Text, Option<Text>)> {
    let label = |(key, entry): (&Text, &Entry)| {
        report.check(check_key(key, entry.key, "a label"));
        let value = entry.value.as_text().inspect(|value| report.check(check_label_value(value, entry.value.span)));
        (key.clone(), value.cloned())
    };
    entries.map(label).collect()
}

pub fn tolerations(items: &[Value], report: &Reporter) -> Vec<Data> {
    items.iter().filter(|item| !item.has_failure()).filter_map(|item| report.ok(toleration(item))).collect()
}

fn toleration(item: &Value) -> Result<Data, Diagnostic> {
    const KEYS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    if let Some((key, entry)) = item.entries().find(|(key, _)| !KEYS.contains(&key.as_str())) {
        return Err(Diagnostic::new(
            Code::UnknownField,
            entry.key,
            format!("a toleration has no field {}", shown(key)),
        )
        .suggest_name(key, KEYS));
    }
    let invalid = |span, message: &str| Diagnostic::new(Code::InvalidValue, span, message);
    let text = |key: &str, choices: &[&str]| {
        let Some(value) = item.get(key) else { return Ok(None) };
        let text = value
            .scalar_text()
            .ok_or_else(|| invalid(value.span, &format!("a toleration's `{key}` must be a string")))?;
        if !choices.is_empty() && !text.is_empty() && !choices.contains(&text.as_str()) {
            let error = invalid(value.span, &format!("a toleration's `{key}` cannot be {}", shown(&text)));
            return Err(error.suggest_string(&text, choices.iter().copied()));
        }
        Ok(Some(value.spanned(text)).filter(|text| !text.is_empty()))
    };
    let key = text("key", &[])?;
    let value = text("value", &[])?;
    let operator = text("operator", &["Exists", "Equal"])?;
    let effect = text("effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"])?;
    if let Some(key) = &key {
        check_key(key, key.span, "a taint")?;
    }
    if let Some(value) = &value {
        check_label_value(value, value.span)?;
    }
    let exists = operator.as_ref().is_some_and(|operator| operator.value == "Exists");
    if let Some(value) = value.as_ref().filter(|_| exists) {
        return Err(invalid(value.span, "a toleration with operator \"Exists\" takes no `value`")
            .help("remove it, or use \"Equal\""));
    }
    if key.is_none() && !exists {
        return Err(invalid(item.span, "this toleration has no `key`")
            .help("to tolerate every taint, write { operator = \"Exists\" }"));
    }
    let evicts = effect.as_ref().is_some_and(|effect| effect.value == "NoExecute");
    let seconds = item.get("tolerationSeconds").map(|seconds| match seconds.kind {
        ValueKind::Int(number) if evicts => Ok(Data::Int(number)),
        ValueKind::Duration(milliseconds, _) if evicts => Ok(Data::from(whole_seconds(milliseconds))),
        _ => Err(invalid(seconds.span, "`tolerationSeconds` takes a number, and needs effect \"NoExecute\"")),
    });
    let [key, operator, value, effect] = [key, operator, value, effect].map(|text| text.map(|text| text.value));
    Ok(map! {
        "key" => key,
        "operator" => operator,
        "value" => value,
        "effect" => effect,
        "tolerationSeconds" => seconds.transpose()?,
    })
}
