//! The language: from text to records. It is handed its schema, and knows no chip or kind.

pub mod eval;
pub mod schema;
pub mod syntax;
