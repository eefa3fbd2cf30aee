//! What every other folder is made of: text, data, values, places, units, limits and diagnostics.

pub mod choice;
pub mod data;
pub mod diagnostic;
pub mod host;
pub mod library;
pub mod limits;
pub mod secrets;
pub mod snapshot;
pub mod source;
pub mod text;
pub mod units;
pub mod value;
