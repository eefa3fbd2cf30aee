//! What the operators' webhooks share: a count that may not exceed another.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;

/// A count that has a default. It is unknown if a placeholder stands there.
pub fn count_or(holder: &Value, path: &str, default: u64) -> Option<u64> {
    holder.at(path).map_or(Some(default), Value::as_amount)
}

/// The error for a field above `most`, which is the number of `what`.
pub fn above(holder: &Value, field: &str, most: u64, what: &str) -> Option<Diagnostic> {
    let given = holder.get(field)?;
    let count = given.as_amount().filter(|&count| count > most)?;
    let message = format!("`{field}` is {count}, and the operator takes at most {what}, which is {most}");
    Some(Diagnostic::new(Code::Conflict, given.span, message))
}
