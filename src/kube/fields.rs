//! Holds a value against Kubernetes' own field names and types.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::{Value, ValueKind};

/// A line for each type: its name, then `field:type` for each field. `[T]` is a list, and `{T}` a map.
const FIELDS: &str =
    concat!(include_str!("../../stdlib/kubernetes-fields.txt"), include_str!("../../stdlib/kind-fields.txt"));
pub struct Misfit {
    pub error: Diagnostic,
    /// Without one, it is a value's type that is wrong.
    pub unknown_key: Option<Text>,
}

/// `path` is what messages call the value.
pub fn misfits(value: &Value, type_name: &str, path: &str) -> Vec<Misfit> {
    let mut found = Vec::new();
    check(value, type_name, path, &mut found);
    found
}

fn check(value: &Value, type_name: &str, path: &str, found: &mut Vec<Misfit>) {
    let inner = |open: char| type_name.strip_prefix(open).map(|rest| &rest[..rest.len() - 1]);
    let fields = || {
        FIELDS
            .lines()
            .find_map(|line| line.strip_prefix(type_name)?.strip_prefix(' '))
            .into_iter()
            .flat_map(|fields| fields.split(' ').filter_map(|field| field.split_once(':')))
    };
    let expected = match (&value.kind, type_name) {
        (ValueKind::Null, _) | (_, "any") | (ValueKind::Bool(_), "boolean") | (ValueKind::Int(_), "integer") => return,
        (
            ValueKind::Text(_) | ValueKind::Size(..) | ValueKind::Duration(..) | ValueKind::Topology(_),
            "string" | "scalar",
        )
        | (ValueKind::Int(_) | ValueKind::Float(..), "scalar") => return,
        (_, "boolean") => "true or false",
        (_, "integer") => "an integer",
        (_, "string") => "a string",
        (_, "scalar") => "a number or a string",
        (ValueKind::List(_), _) if inner('[').is_some() => {
            for item in value.items().iter().filter(|item| item.get(super::merge::REPLACE_KEY).is_none()) {
                check(item, inner('[').unwrap_or_default(), path, found);
            }
            return;
        }
        _ if inner('[').is_some() => "a list",
        (ValueKind::Map(_), _) => {
            for (key, entry) in value.entries() {
                match inner('{').or_else(|| fields().find(|(name, _)| name == key).map(|(_, type_name)| type_name)) {
                    Some(type_name) => check(&entry.value, type_name, &format!("{path}.{key}"), found),
                    None => {
                        let error = Diagnostic::new(
                            Code::Patch,
                            entry.key,
                            format!("Kubernetes has no field {} in `{path}`", shown(key)),
                        );
                        let error = error.suggest_name(key, fields().map(|(name, _)| name).collect::<Vec<_>>());
                        found.push(Misfit { error, unknown_key: Some(key.clone()) });
                    }
                }
            }
            return;
        }
        _ => "a map",
    };
    let error = Diagnostic::new(
        Code::Patch,
        value.span,
        format!("Kubernetes takes {expected} in {}, not {}", shown(path), value.describe()),
    );
    let error = match value.scalar_text().filter(|_| type_name == "string") {
        Some(text) => error.help(format!("write \"{text}\"")).fix(format!("\"{text}\"")),
        None => error.help("a patch is written as the manifest would be"),
    };
    found.push(Misfit { error, unknown_key: None });
}
