//! One thing that the API server refuses.

use crate::base::diagnostic::Diagnostic;

#[derive(Clone)]
pub struct Misfit {
    pub fault: Fault,
    pub finding: Diagnostic,
}

/// Each has a rule of its own, by whose name it can be ignored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    UnknownField,
    /// A number or a boolean stands for a string.
    Retyped,
    WrongType,
    Missing,
    Name,
    Value,
    Quantity,
    /// Two fields of which only one may be given.
    Exclusive,
    /// Fields that are each right, and wrong together.
    Conflict,
}

impl Fault {
    pub fn with(self, finding: Diagnostic) -> Misfit {
        Misfit { fault: self, finding }
    }
}
