//! The built-in functions.

use std::rc::Rc;

use super::operators::order;
use super::{Evaluator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, and_list};
use crate::base::value::{Reference, Value, ValueKind};
use crate::lang::syntax::ast::Expr;

/// Each function's name, how it is called, and what it gives.
pub const FUNCTIONS: [(&str, &str, &str); 14] = [
    ("range", "range(end) or range(start, end)", "The integers from `start` (0 by default) up to, but without, `end`."),
    ("len", "len(list, map or string)", "How many items, keys or characters it has."),
    ("min", "min(a, b, …) or min(list)", "The least of some numbers, sizes, durations or strings."),
    ("max", "max(a, b, …) or max(list)", "The greatest of some numbers, sizes, durations or strings."),
    ("join", "join(list, separator)", "The items as one string."),
    ("replace", "replace(string, old, new)", "The string with every `old` replaced."),
    ("lower", "lower(string)", "The string in lower case."),
    ("upper", "upper(string)", "The string in upper case."),
    ("json", "json(value)", "The value as JSON on one line."),
    ("file", "file(path)", "The text of a file of the project, relative to this one."),
    ("secret", "secret(name, key) or secret(name)", "One key of a Secret for `env`, or all of it for `env_from`."),
    (
        "config_map",
        "config_map(name, key) or config_map(name)",
        "One key of a ConfigMap for `env`, or all of it for `env_from`.",
    ),
    ("pod_field", "pod_field(path)", "A fact about the pod for `env`, such as \"status.podIP\"."),
    ("host_env", "host_env(name)", "For `env` on Slurm, a variable as it is when the job starts."),
];

impl<'a> Evaluator<'a> {
    pub(super) fn call(&self, name: &str, arguments: &'a [Expr], scope: &Rc<Scope<'a>>, span: Span) -> Value {
        let values: Vec<Value> = arguments.iter().map(|argument| self.eval(argument, scope)).collect();
        // The check of names reports a function that does not exist.
        let function = FUNCTIONS.iter().find(|(known, ..)| *known == name);
        let Some((_, usage, _)) = function.filter(|_| !values.iter().any(Value::has_failure)) else {
            return Value::failed(span);
        };
        let read =
            values.iter().filter(|value| name != "len" || value.as_text().is_some()).map(Value::bytes).sum::<u64>();
        if !self.step(read / Value::OWN_BYTES, span) {
            return Value::failed(span);
        }
        self.dispatch(name, &values, scope, span).map(|kind| kind.at(span)).unwrap_or_else(|| {
            let given =
                if values.is_empty() { "nothing".into() } else { and_list(values.iter().map(Value::type_name)) };
            self.fail(
                Diagnostic::new(Code::Type, span, format!("`{name}` cannot take {given}"))
                    .help(format!("call it as {usage}")),
                span,
            )
        })
    }

    /// `None` when the arguments do not suit the function.
    fn dispatch(&self, name: &str, values: &[Value], scope: &Rc<Scope<'a>>, span: Span) -> Option<ValueKind> {
        let text = |index: usize| values[index].as_text().cloned();
        let integer = |index: usize| {
            values[index].as_number().filter(|number| number.fract() == 0.0).map(|number| match values[index].kind {
                ValueKind::Int(exact) => exact,
                _ => number as i64,
            })
        };
        let reference = |reference: Reference| ValueKind::Reference(Rc::new(reference));
        Some(match (name, values) {
            ("range", [_]) => self.range(0, integer(0)?, span),
            ("range", [_, _]) => self.range(integer(0)?, integer(1)?, span),
            ("len", [value]) => {
                let characters = || value.as_text().map(|text| text.chars().count());
                let length =
                    value.as_list().map(<[_]>::len).or(value.as_map().map(|map| map.len())).or_else(characters)?;
                ValueKind::count(length as u64)
            }
            ("min" | "max", [list]) => extreme(list.as_list()?, name == "max")?,
            ("min" | "max", _) => extreme(values, name == "max")?,
            ("join", [list, _]) => {
                let separator = text(1)?;
                let parts = list.as_list()?.iter().map(Value::scalar_text).collect::<Option<Vec<Text>>>()?;
                let length =
                    parts.iter().map(Text::len).sum::<usize>() + separator.len() * parts.len().saturating_sub(1);
                self.string(length, span, || parts.join(&separator))
            }
            ("replace", [subject, _, _]) => {
                let subject = subject.scalar_text()?;
                let old = text(1)?;
                let new = text(2)?;
                let found = subject.matches(old.as_str()).count();
                self.step(found as u64, span);
                self.string(subject.len() - found * old.len() + found * new.len(), span, || {
                    subject.replace(old.as_str(), &new)
                })
            }
            ("lower" | "upper", [_]) => {
                let changed = if name == "lower" { text(0)?.to_lowercase() } else { text(0)?.to_uppercase() };
                self.string(changed.len(), span, || changed)
            }
            ("json", [value]) => self.json(value, span)?,
            ("file", [_]) => self.file_text(&text(0)?, span, scope).map_or(ValueKind::Failed, ValueKind::Text),
            ("secret", [_]) => reference(Reference::Secret(text(0)?, None)),
            ("secret", [_, _]) => reference(Reference::Secret(text(0)?, Some(text(1)?))),
            ("config_map", [_]) => reference(Reference::ConfigMap(text(0)?, None)),
            ("config_map", [_, _]) => reference(Reference::ConfigMap(text(0)?, Some(text(1)?))),
            ("pod_field", [_]) => reference(Reference::PodField(text(0)?)),
            ("host_env", [_]) => reference(Reference::Host(text(0)?)),
            _ => return None,
        })
    }

    fn range(&self, start: i64, end: i64, span: Span) -> ValueKind {
        let length = usize::try_from(end.saturating_sub(start)).unwrap_or(0);
        if self.may_list(length, span) {
            ValueKind::list((start..end).map(|number| ValueKind::Int(number).at(span)).collect())
        } else {
            ValueKind::Failed
        }
    }

    fn json(&self, value: &Value, span: Span) -> Option<ValueKind> {
        // Each part takes at least two bytes of JSON, so a value this large is refused before it is copied.
        let least = (value.bytes() / (Value::OWN_BYTES / 2)) as usize;
        if least > limits::STRING_BYTES || !self.copy(value.bytes(), span) {
            return Some(self.string(least, span, String::new));
        }
        let json = serde_json::to_string(&value.to_data().ok()?).ok()?;
        Some(self.string(json.len(), span, || json))
    }

    /// A string that is made only if its length is allowed.
    fn string(&self, length: usize, span: Span, make: impl FnOnce() -> String) -> ValueKind {
        if self.may_write(length, span) { ValueKind::Text(make().into()) } else { ValueKind::Failed }
    }
}

fn extreme(values: &[Value], greatest: bool) -> Option<ValueKind> {
    let pick = |best: &'_ Value, next: &'_ Value| {
        order(next, best).map(|order| if greatest { order.is_gt() } else { order.is_lt() })
    };
    let best =
        values.iter().try_fold(values.first()?, |best, next| Some(if pick(best, next)? { next } else { best }))?;
    Some(best.kind.clone())
}
