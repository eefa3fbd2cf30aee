//! Arithmetic, comparison and joining.

use std::cmp::Ordering;

use super::Evaluator;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::value::{Entries, Entry, Value, ValueKind};
use crate::lang::syntax::ast::Operator;

enum Fault {
    Types,
    Overflow,
    DivisionByZero,
    Negative,
}

impl Evaluator<'_> {
    pub(super) fn negate(&self, operand: &Value, span: Span) -> Value {
        match &operand.kind {
            ValueKind::Failed => Value::failed(span),
            ValueKind::Int(_) => self.apply(Operator::Subtract, &ValueKind::Int(0).at(span), operand, span),
            ValueKind::Float(number, written) => {
                let written = written
                    .as_ref()
                    .map(|text| text.strip_prefix('-').map_or_else(|| format!("-{text}").into(), Into::into));
                ValueKind::Float(-number, written).at(span)
            }
            _ => self
                .fail(Diagnostic::new(Code::Type, span, format!("{} cannot be negative", operand.type_name())), span),
        }
    }

    pub fn apply(&self, operator: Operator, left: &Value, right: &Value, span: Span) -> Value {
        if left.is_failed() || right.is_failed() {
            return Value::failed(span);
        }
        let result = match (operator, &left.kind, &right.kind) {
            (Operator::Add, ValueKind::Text(a), ValueKind::Text(b)) => Ok(if self.may_write(a.len() + b.len(), span) {
                ValueKind::Text([a.as_str(), b].concat().into())
            } else {
                ValueKind::Failed
            }),
            (Operator::Add, ValueKind::List(_), ValueKind::List(_))
                if self.may_list(left.items().len() + right.items().len(), span) =>
            {
                return self.collection(ValueKind::list([left.items(), right.items()].concat()), span);
            }
            (Operator::Add, ValueKind::List(_), ValueKind::List(_)) => Ok(ValueKind::Failed),
            (Operator::Add, ValueKind::Map(_), ValueKind::Map(_)) => {
                return Value { span, ..self.merge(left, right, false) };
            }
            (Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder, ..) => {
                arithmetic(operator, left, right)
            }
            _ if left.has_failure()
                || right.has_failure()
                || !self.step(left.bytes().min(right.bytes()) / Value::OWN_BYTES - 1, span) =>
            {
                Ok(ValueKind::Failed)
            }
            _ => compare(operator, left, right).map(ValueKind::Bool).ok_or(Fault::Types),
        };
        result
            .map(|kind| kind.at(span))
            .unwrap_or_else(|fault| self.fail(explain(&fault, operator, left, right, span), span))
    }

    /// Merges two maps by key, at every depth. A null in `over` removes its key; with `keep_nulls` it also stays, to
    /// remove what a later phase would add.
    pub fn merge(&self, base: &Value, over: &Value, keep_nulls: bool) -> Value {
        let Some(under) = base.as_map() else { return over.clone() };
        let Some(above) = over.as_map() else { return over.clone() };
        if !self.copy(2 * Value::OWN_BYTES * (under.len() + above.len()) as u64, over.span) {
            return Value::failed(over.span);
        }
        let mut entries: Entries = under.clone();
        for (key, entry) in above {
            let value = under
                .get(key)
                .map_or_else(|| entry.value.clone(), |old| self.merge(&old.value, &entry.value, keep_nulls));
            entries.insert(key.clone(), Entry { key: entry.key, value });
        }
        if !keep_nulls {
            entries.retain(|key, entry| !(entry.value.is_null() && under.contains_key(key) && above.contains_key(key)));
        }
        self.collection(ValueKind::map(entries), over.span)
    }
}

pub(super) fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (&left.kind, &right.kind) {
        (ValueKind::Int(a), ValueKind::Int(b)) => Some(a.cmp(b)),
        (ValueKind::Size(a, _), ValueKind::Size(b, _)) | (ValueKind::Duration(a, _), ValueKind::Duration(b, _)) => {
            Some(a.cmp(b))
        }
        (ValueKind::Text(a), ValueKind::Text(b)) => Some(a.cmp(b)),
        _ => left.as_number()?.partial_cmp(&right.as_number()?),
    }
}

fn compare(operator: Operator, left: &Value, right: &Value) -> Option<bool> {
    Some(match operator {
        Operator::Equal => left.equals(right),
        Operator::NotEqual => !left.equals(right),
        Operator::Less => order(left, right)?.is_lt(),
        Operator::LessOrEqual => order(left, right)?.is_le(),
        Operator::Greater => order(left, right)?.is_gt(),
        _ => order(left, right)?.is_ge(),
    })
}

fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result<ValueKind, Fault> {
    use ValueKind::{Duration, Float, Int, Size};
    let is_sum = matches!(operator, Operator::Add | Operator::Subtract);
    let is_scaling = matches!(operator, Operator::Multiply | Operator::Divide);
    let amount = |value: &Value| match value.kind {
        Size(amount, _) | Duration(amount, _) => ValueKind::count(amount).at(value.span),
        _ => value.clone(),
    };
    match (&left.kind, &right.kind) {
        (Int(a), Int(b)) => integers(operator, *a, *b),
        (Int(_) | Float(..), Int(_) | Float(..)) => {
            floats(operator, left.as_number().unwrap_or(0.0), right.as_number().unwrap_or(0.0))
        }
        (Size(..), Size(..)) | (Duration(..), Duration(..)) if operator == Operator::Divide => {
            arithmetic(operator, &amount(left), &amount(right))
        }
        (Size(..), Size(..)) | (Duration(..), Duration(..)) if is_sum => {
            same_unit(left, arithmetic(operator, &amount(left), &amount(right))?)
        }
        (Size(..) | Duration(..), Int(_) | Float(..)) if is_scaling => {
            same_unit(left, arithmetic(operator, &amount(left), right)?)
        }
        (Int(_) | Float(..), Size(..) | Duration(..)) if operator == Operator::Multiply => {
            arithmetic(operator, right, left)
        }
        _ => Err(Fault::Types),
    }
}

fn integers(operator: Operator, a: i64, b: i64) -> Result<ValueKind, Fault> {
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        _ if b == 0 => return Err(Fault::DivisionByZero),
        Operator::Remainder => a.checked_rem(b),
        _ if a.checked_rem(b).is_some_and(|rest| rest != 0) => return floats(operator, a as f64, b as f64),
        _ => a.checked_div(b),
    };
    result.map(ValueKind::Int).ok_or(Fault::Overflow)
}

fn floats(operator: Operator, a: f64, b: f64) -> Result<ValueKind, Fault> {
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        _ if b == 0.0 => return Err(Fault::DivisionByZero),
        Operator::Remainder => a % b,
        _ => a / b,
    };
    if result.is_finite() { Ok(ValueKind::Float(result, None)) } else { Err(Fault::Overflow) }
}

/// A number of bytes or milliseconds, rounded up, as the same kind of quantity as `like`.
fn same_unit(like: &Value, number: ValueKind) -> Result<ValueKind, Fault> {
    let amount = match number {
        ValueKind::Int(amount) => u64::try_from(amount).map_err(|_| Fault::Negative)?,
        ValueKind::Float(amount, _) if amount < 0.0 => return Err(Fault::Negative),
        // A product such as 100 * 1.1 is a hair above the whole number that was meant.
        ValueKind::Float(amount, _) if amount < i64::MAX as f64 => (amount * (1.0 - 2.0 * f64::EPSILON)).ceil() as u64,
        _ => return Err(Fault::Overflow),
    };
    Ok(match &like.kind {
        // Minutes stay minutes, so that `500m * 3` still means cores in `cpu`.
        ValueKind::Duration(_, Some(written))
            if !written.contains(['d', 'h', 's']) && amount.is_multiple_of(60_000) =>
        {
            ValueKind::Duration(amount, Some(format!("{}m", amount / 60_000).into()))
        }
        ValueKind::Duration(_, Some(written)) if written.ends_with("ms") => {
            ValueKind::Duration(amount, Some(format!("{amount}ms").into()))
        }
        ValueKind::Duration(..) => ValueKind::Duration(amount, None),
        _ => ValueKind::Size(amount, None),
    })
}

fn explain(fault: &Fault, operator: Operator, left: &Value, right: &Value, span: Span) -> Diagnostic {
    let error = |message: &str| Diagnostic::new(Code::Evaluation, span, message);
    match fault {
        Fault::Overflow => error("this overflows: the result is too large"),
        Fault::DivisionByZero => error("division by zero"),
        Fault::Negative => error(&format!("{} cannot be negative", left.type_name())),
        Fault::Types => {
            let message = format!("`{}` cannot take {} and {}", operator.symbol(), left.type_name(), right.type_name());
            let help = match (&left.kind, &right.kind) {
                (ValueKind::List(_), _) if operator == Operator::Add => {
                    "to add one item to a list, write it as a list: [item]"
                }
                (ValueKind::Text(_), _) | (_, ValueKind::Text(_)) if operator == Operator::Add => {
                    "put a value in a string with \"\\(value)\""
                }
                _ => {
                    "both sides must be of one kind, except that a size or duration can be multiplied or divided by a \
                     number"
                }
            };
            Diagnostic::new(Code::Type, span, message).help(help)
        }
    }
}
