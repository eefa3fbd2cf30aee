//! Holds a value against the type of its field, and gives it that type's one form.

use super::Type;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::shown;
use crate::base::units;
use crate::base::value::{Entry, Reference, Value, ValueKind};
use crate::lang::syntax::parse_quantity;

pub struct Coercion<'c> {
    pub field: &'c str,
    pub report: &'c Reporter,
    /// The value is an item or an entry of the field's.
    pub is_part: bool,
}

impl Coercion<'_> {
    /// The value in the form of `ty`: cores become thousandths, and scalars that stand for strings become strings.
    pub fn coerce(&self, value: &Value, ty: Type) -> Value {
        if value.is_failed() {
            return value.clone();
        }
        let kind = self.convert(value, ty).unwrap_or_else(|error| {
            self.report.push(error);
            ValueKind::Failed
        });
        kind.at(value.span)
    }

    fn convert(&self, value: &Value, ty: Type) -> Result<ValueKind, Diagnostic> {
        let parts = Self { is_part: true, ..*self };
        let takes_quoted = matches!(
            ty,
            Type::Int(..)
                | Type::Number
                | Type::Size
                | Type::Duration
                | Type::Cpu
                | Type::Topology
                | Type::Replicas
                | Type::Quantity
        );
        let unquoted = value
            .as_text()
            .filter(|_| takes_quoted)
            .and_then(|text| parse_quantity(text))
            .map(|quantity| ValueKind::from(&quantity));
        let kind = unquoted.as_ref().unwrap_or(&value.kind);
        Ok(match (ty, kind) {
            (Type::Text, ValueKind::Text(text)) if text.trim().is_empty() => {
                return Err(self.invalid(value, "cannot be empty").help("give it a value, or unset it with `null`"));
            }
            (Type::Any, _)
            | (Type::Text | Type::Command, ValueKind::Text(_))
            | (Type::Bool, ValueKind::Bool(_))
            | (Type::Size, ValueKind::Size(..))
            | (Type::Duration, ValueKind::Duration(..))
            | (Type::Topology, ValueKind::Topology(_))
            | (Type::Variable, ValueKind::Reference(_)) => kind.clone(),
            (Type::Reference, ValueKind::Reference(reference))
                if matches!(**reference, Reference::Secret(..) | Reference::ConfigMap(..)) =>
            {
                kind.clone()
            }
            (Type::Scalar | Type::Variable, _) => {
                ValueKind::Text(value.scalar_text().ok_or_else(|| self.mismatch(value, ty))?)
            }
            (Type::Int(least, most), ValueKind::Int(_) | ValueKind::Float(..)) => {
                self.integer(value, kind, least, most)?
            }
            (Type::Replicas, ValueKind::Int(_) | ValueKind::Float(..)) => self.integer(value, kind, 0, super::INT32)?,
            (Type::Replicas, ValueKind::Text(text)) if text == "auto" => kind.clone(),
            (Type::Number, ValueKind::Int(0..)) => kind.clone(),
            (Type::Number, ValueKind::Float(number, _)) if *number >= 0.0 => kind.clone(),
            (Type::Number, ValueKind::Int(_) | ValueKind::Float(..)) => {
                return Err(self.invalid(value, "cannot be negative"));
            }
            (Type::Cpu, _) => match millicores(kind).ok_or_else(|| self.mismatch(value, ty))? {
                0 => return Err(self.invalid(value, "must be more than zero").help("leave it out to request none")),
                amount => ValueKind::count(amount),
            },
            (Type::Quantity, ValueKind::Size(bytes, _)) => ValueKind::Text(units::size_text(*bytes)),
            (Type::Quantity, _) => {
                ValueKind::Text(units::cpu_text(millicores(kind).ok_or_else(|| self.mismatch(value, ty))?))
            }
            (Type::Choice(choices), ValueKind::Text(text)) if choices().contains(&text.as_str()) => kind.clone(),
            (Type::Choice(choices), ValueKind::Text(text)) => {
                return Err(self.invalid(value, &format!("cannot be {}", shown(text))).suggest_string(text, choices()));
            }
            (Type::Command, ValueKind::List(_)) => self.convert(value, Type::List(&Type::Scalar))?,
            (Type::List(Type::Scalar), ValueKind::List(_))
                if value.items().iter().all(|item| item.as_text().is_some()) =>
            {
                kind.clone()
            }
            (Type::List(item) | Type::OneOrMore(item), ValueKind::List(_)) => {
                ValueKind::list(value.items().iter().map(|part| parts.coerce(part, *item)).collect())
            }
            (Type::OneOrMore(item), _) => ValueKind::list(vec![self.coerce(value, *item)]),
            (Type::Map(Type::Scalar | Type::Variable), ValueKind::Map(_))
                if value.entries().all(|(_, entry)| entry.value.as_text().is_some()) =>
            {
                kind.clone()
            }
            (Type::Map(item), ValueKind::Map(_)) => {
                let coerce = |part: &Value| if part.is_null() { part.clone() } else { parts.coerce(part, *item) };
                ValueKind::map(
                    value
                        .entries()
                        .map(|(name, entry)| (name.clone(), Entry { key: entry.key, value: coerce(&entry.value) }))
                        .collect(),
                )
            }
            _ => return Err(self.mismatch(value, ty)),
        })
    }

    fn integer(&self, value: &Value, kind: &ValueKind, least: u64, most: u64) -> Result<ValueKind, Diagnostic> {
        let number = match *kind {
            ValueKind::Int(number) => number,
            ValueKind::Float(number, _) if number.fract() == 0.0 => number as i64,
            _ => return Err(self.mismatch(value, Type::Int(least, most))),
        };
        if u64::try_from(number).is_ok_and(|number| (least..=most).contains(&number)) {
            return Ok(ValueKind::Int(number));
        }
        let help = if most < 100_000 || number > 0 {
            format!("use a number from {least} to {most}")
        } else {
            format!("use {least} or more")
        };
        Err(self.invalid(value, &format!("cannot be {}", value.scalar_text().unwrap_or_default())).help(help))
    }

    fn subject(&self) -> String {
        format!("{}`{}`", if self.is_part { "a value in " } else { "" }, self.field)
    }

    fn invalid(&self, value: &Value, problem: &str) -> Diagnostic {
        Diagnostic::new(Code::InvalidValue, value.span, format!("{} {problem}", self.subject()))
    }

    fn mismatch(&self, value: &Value, ty: Type) -> Diagnostic {
        let message = format!("{} must be {}, not {}", self.subject(), ty.describe(), value.describe());
        let error = Diagnostic::new(Code::Type, value.span, message);
        let text = value.scalar_text().filter(|text| text.len() < 60).unwrap_or_default();
        let is_number = parse_quantity(&text).is_some() && !text.ends_with(char::is_alphabetic) && !text.contains('x');
        let write =
            |error: Diagnostic, why: &str, better: String| error.help(format!("{why}write {better}")).fix(better);
        match ty {
            Type::Size if is_number => write(error, "a size needs a unit: ", format!("{text}Gi")),
            Type::Size if text.ends_with('m') && parse_quantity(&text).is_some() => write(
                error,
                "`m` means minutes, or a thousandth to Kubernetes: ",
                format!("{}Mi", text.trim_end_matches('m')),
            ),
            Type::Size => error.help("sizes look like 512Mi, 64Gi or 80GB"),
            Type::Duration if is_number => {
                error.help(format!("a duration needs a unit: write {text}s, {text}m or {text}h"))
            }
            Type::Duration => error.help("durations look like 500ms, 90s, 30m, 12h, 7d or 1h30m"),
            Type::Cpu => error.help("cores look like 8, 0.5 or 500m"),
            Type::Topology => error.help("topologies look like 4x4 or 2x2x4"),
            Type::Bool if matches!(text.to_lowercase().as_str(), "true" | "yes" | "1") => {
                write(error, "", "true".into())
            }
            Type::Bool if matches!(text.to_lowercase().as_str(), "false" | "no" | "0") => {
                write(error, "", "false".into())
            }
            Type::Text | Type::Choice(_) if !text.is_empty() => write(error, "", format!("\"{text}\"")),
            Type::List(_) if value.as_map().is_none() => {
                error.help("put the items in brackets, each by itself: [a, b]")
            }
            Type::List(_) => error.help("put it in brackets: [{ … }]"),
            Type::Map(_) => error.help("a map looks like { key = value }"),
            Type::Scalar | Type::Variable if value.as_list().is_some() => {
                error.help("join lists with `+`, or make text of one with `join` or `json`")
            }
            Type::Scalar | Type::Variable if value.as_map().is_some() => error.help("make text of it with `json(…)`"),
            _ => error,
        }
    }
}

fn millicores(kind: &ValueKind) -> Option<u64> {
    match kind {
        ValueKind::Int(cores) => {
            u64::try_from(*cores).ok()?.checked_mul(1000).filter(|amount| i64::try_from(*amount).is_ok())
        }
        ValueKind::Float(cores, _) if *cores >= 0.0 => units::scale(&format!("{cores:.6}"), 1000),
        ValueKind::Duration(_, Some(written)) => units::scale(written.strip_suffix('m')?, 1),
        // `125m / 2` is no whole number of minutes, and has lost its written form.
        ValueKind::Duration(amount, None) if !amount.is_multiple_of(60_000) => Some(amount.div_ceil(60_000)),
        _ => None,
    }
}
