//! Holds a value against its type, and each of its parts against theirs.

use rustc_hash::FxHashMap;

use super::table::{self, Alternatives, Field, Type};
use super::{Fault, Misfit, formats, relations};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, nearest, or_list, shown};
use crate::base::value::{Value, ValueKind};
use crate::kube::merge::MARK_KEY;
use crate::kube::names::{has_placeholder, may_be_filled_in};

pub struct Walk {
    pub is_final: bool,
    pub found: Vec<Misfit>,
}

impl Walk {
    pub fn value(&mut self, value: &Value, type_name: &str, path: &str) {
        if value.is_null() || type_name == "any" {
            return;
        }
        if let Some(item_type) = inside(type_name, '[', ']') {
            if self.expect(value.as_list().is_some(), "a list", value, path) {
                for item in value.items().iter().filter(|item| item.get(MARK_KEY).is_none()) {
                    self.value(item, item_type, path);
                }
            }
        } else if let Some(value_type) = inside(type_name, '{', '}') {
            if self.expect(value.as_map().is_some(), "a map", value, path) {
                for (key, entry) in value.entries() {
                    self.value(&entry.value, value_type, &format!("{path}.{key}"));
                }
            }
        } else if let Some(known) = Type::named(type_name) {
            if self.expect(value.as_map().is_some(), "a map", value, path) {
                self.record(value, type_name, known, path);
            }
        } else {
            self.scalar(value, type_name, path);
        }
    }

    /// Whether a tool may still put something else in the place of this text.
    fn is_open(&self, text: &str) -> bool {
        !self.is_final && may_be_filled_in(text)
    }

    /// Reports a value that is not of the expected type, and says whether it is.
    fn expect(&mut self, is_right: bool, expected: &str, value: &Value, path: &str) -> bool {
        let is_open = match value.as_text() {
            Some(text) => self.is_open(text),
            // YAML reads a template's `{name}` as a map.
            None => !self.is_final && value.entries().len() == 1 && value.entries().all(|(_, own)| own.value.is_null()),
        };
        if !is_right && !is_open {
            let message = format!("Kubernetes takes {expected} in {}, not {}", shown(path), value.describe());
            self.found.push(Fault::WrongType.with(Diagnostic::new(Code::InvalidValue, value.span, message)));
        }
        is_right
    }

    fn scalar(&mut self, value: &Value, type_name: &str, path: &str) {
        let is_text = value.scalar_text().is_some() && value.as_flag().is_none() && value.as_number().is_none();
        let is_whole = value.as_number().is_some_and(|number| number.fract() == 0.0);
        match type_name {
            "boolean" => drop(self.expect(value.as_flag().is_some(), "true or false", value, path)),
            "long" => drop(self.expect(is_whole, "an integer", value, path)),
            "integer" => {
                let fits = value.as_number().is_some_and(|number| number.abs() <= i32::MAX.into());
                self.expect(
                    is_whole && fits,
                    if is_whole { "an integer of 32 bits" } else { "an integer" },
                    value,
                    path,
                );
            }
            "scalar" => drop(self.expect(is_text || is_whole, "an integer or a string", value, path)),
            "quantity" => {
                if self.expect(is_text || value.as_number().is_some(), "a number or a string", value, path) {
                    self.demand(value, "quantity");
                }
            }
            _ if value.as_flag().is_some() || value.as_number().is_some() => self.found.push(retyped(value)),
            _ if !self.expect(is_text, "a string", value, path) => {}
            "base64" => self.demand(value, "base64"),
            _ => {
                if let Some(choices) = inside(type_name, '(', ')') {
                    self.choice(value, choices, path);
                }
            }
        }
    }

    fn choice(&mut self, value: &Value, choices: &str, path: &str) {
        let given = value.scalar_text().unwrap_or_default();
        let is_open = !self.is_final && has_placeholder(&given);
        if given.is_empty() || is_open || choices.split('|').any(|choice| choice == given) {
            return;
        }
        let field = path.rsplit('.').next().unwrap_or(path);
        let error = Diagnostic::new(Code::InvalidValue, value.span, format!("`{field}` cannot be {}", shown(&given)));
        self.found.push(Fault::Value.with(error.suggest_name(&given, choices.split('|')).without_fix()));
    }

    fn record(&mut self, value: &Value, type_name: &str, known: &Type, path: &str) {
        let before = self.found.len();
        let mut has_stray_key = false;
        for (key, entry) in value.entries() {
            let Some(field) = known.field(key) else {
                has_stray_key = true;
                if self.is_final || !has_placeholder(key) {
                    self.found.push(unknown_field(Spanned::new(key, entry.key), type_name, known, path));
                }
                continue;
            };
            let inner_path = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
            let before = self.found.len();
            self.value(&entry.value, field.type_name, &inner_path);
            let is_scalar = entry.value.depth() == 0;
            if !is_scalar || self.found.len() == before {
                self.demands(&entry.value, field);
            }
        }
        // A key that is misspelt or misplaced is the mistake, and not the lack of the right one.
        if !has_stray_key {
            self.required(value, type_name, known);
        }
        if let Some(alternatives) = &known.alternatives {
            self.alternatives(value, type_name, alternatives, has_stray_key);
        }
        if self.found.len() == before {
            let conflicts = relations::check(value, type_name, self.is_final);
            self.found.extend(conflicts);
        }
    }

    fn required(&mut self, value: &Value, type_name: &str, known: &Type) {
        for field in known.fields.iter().filter(|field| field.is_required) {
            let may_be_empty = Type::named(field.type_name).is_some();
            if value.get(field.name).is_none_or(|given| !may_be_empty && is_empty(given)) {
                let message = format!("this {} has no `{}`", noun(type_name), field.name);
                let error = Diagnostic::new(Code::MissingField, value.span, message).help("add it");
                self.found.push(Fault::Missing.with(error));
            }
        }
    }

    fn alternatives(&mut self, value: &Value, type_name: &str, alternatives: &Alternatives, has_stray_key: bool) {
        let mut given = value.entries().filter(|(key, entry)| {
            alternatives.names.contains(&key.as_str())
                && !entry.value.is_null()
                && (entry.value.as_map().is_some() || !is_empty(&entry.value))
        });
        let what = match value.text_at("name") {
            Some(name) => format!("the {} {}", noun(type_name), shown(name)),
            None => format!("this {}", noun(type_name)),
        };
        match (given.next(), given.next()) {
            (Some((first, _)), Some((second, entry))) => {
                let message = format!("{what} has both `{first}` and `{second}`, and Kubernetes takes only one");
                let help = format!("remove one of them; a patch does that with `{first} = null`");
                let error = Diagnostic::new(Code::Conflict, entry.key.or(value.span), message).help(help);
                self.found.push(Fault::Exclusive.with(error));
            }
            (None, _) if alternatives.needs_one && !has_stray_key => {
                let names = or_list(alternatives.names.iter().map(|name| format!("`{name}`")));
                let error = Diagnostic::new(Code::MissingField, value.span, format!("{what} has no {names}"));
                self.found.push(Fault::Missing.with(error.help("add one")));
            }
            _ => {}
        }
    }

    fn demands(&mut self, value: &Value, field: &Field) {
        for &demand in &field.demands {
            if let Some(key) = demand.strip_prefix("unique=") {
                self.unique(value, key, field);
            } else if let Some(format) = demand.strip_prefix("keys=") {
                for (key, entry) in value.entries() {
                    self.demand(&ValueKind::Text(key.clone()).at(entry.key), format);
                }
            } else {
                let values = value.entries().map(|(_, entry)| &entry.value);
                for part in value.items().iter().chain(values).chain([value]) {
                    self.demand(part, demand);
                }
            }
        }
    }

    fn demand(&mut self, value: &Value, demand: &str) {
        let Some(text) = value.spanned_text() else { return };
        if text.is_empty() || formats::is_left_open(&text, demand) && !self.is_final {
            return;
        }
        self.found.extend(formats::check(value, &text, demand));
    }

    fn unique(&mut self, list: &Value, key: &str, field: &Field) {
        let mut seen: FxHashMap<Text, Span> = FxHashMap::default();
        for name in list.items().iter().filter_map(|item| item.get(key)?.spanned_text()) {
            if !name.is_empty()
                && let Some(first) = seen.insert(name.value.clone(), name.span)
            {
                let message = format!("two of these `{}` have the {key} {}", field.name, shown(&name));
                let error = Diagnostic::new(Code::Collision, name.span, message).label(first, "the first");
                self.found.push(Fault::Name.with(error.help(format!("give this one another {key}"))));
            }
        }
    }
}

fn inside(type_name: &str, open: char, close: char) -> Option<&str> {
    type_name.strip_prefix(open)?.strip_suffix(close)
}

fn is_empty(value: &Value) -> bool {
    match &value.kind {
        ValueKind::Text(text) => text.is_empty(),
        ValueKind::List(_) => value.items().is_empty(),
        ValueKind::Map(_) => value.entries().len() == 0,
        _ => false,
    }
}

/// What messages call a value of some type.
fn noun(type_name: &str) -> &str {
    match type_name {
        "Container" => "container",
        "PodSpec" => "pod",
        "EnvVar" => "variable",
        "Volume" => "volume",
        "VolumeMount" => "mount",
        "Probe" => "probe",
        "ContainerPort" | "ServicePort" => "port",
        _ => type_name.strip_suffix("Spec").unwrap_or(type_name),
    }
}

fn retyped(value: &Value) -> Misfit {
    let message = format!("Kubernetes reads this as {}, and takes only a string here", value.describe());
    let error = Diagnostic::new(Code::Yaml, value.span, message).help("put it in quotes");
    Fault::Retyped.with(error.safe_fix([Change::quote(value)]))
}

/// A newer Kubernetes or operator may have a field that is not known here, but hardly a misspelt or misplaced one.
fn unknown_field(key: Spanned<&Text>, type_name: &str, known: &Type, path: &str) -> Misfit {
    let names = known.fields.iter().map(|field| field.name);
    let is_operators = type_name.contains('.');
    let owner = if is_operators { "the operator" } else { "Kubernetes" };
    let place = if path.is_empty() { "an object".into() } else { format!("`{path}`") };
    let is_certain =
        nearest(key.value, names.clone()).is_some() || (!is_operators && table::is_field_anywhere(key.value));
    let has_no = if is_certain { "has no" } else { "is not known to have a" };
    let message = format!("{owner} {has_no} field {} in {place}", shown(key.value));
    let finding = Diagnostic::new(Code::Patch, key.span, message).suggest_name(key.value, names);
    Fault::UnknownField.with(if is_certain { finding } else { finding.into_warning() })
}
