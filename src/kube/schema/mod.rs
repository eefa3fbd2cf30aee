//! What the API server refuses in any object. Manifests, patches and `objects` all pass through here.

mod formats;
mod misfit;
mod relations;
mod table;
mod walk;

use crate::base::value::Value;
use table::Type;
use walk::Walk;

pub use misfit::{Fault, Misfit};
pub use table::served_kinds;

/// What is wrong with a value of some type. `path` is what messages call the value. Unless it `is_final`, a text that
/// some tool may still fill in is left alone.
pub fn misfits(value: &Value, type_name: &str, path: &str, is_final: bool) -> Vec<Misfit> {
    let mut walk = Walk { is_final, found: Vec::new() };
    walk.value(value, type_name, path);
    walk.found
}

pub fn has_type(name: &str) -> bool {
    Type::named(name).is_some()
}

/// The type of an object of Kubernetes' own, if its fields are known here.
pub fn type_of(object: &Value) -> Option<&'static str> {
    let version = object.text_at("apiVersion")?;
    let kind = object.text_at("kind")?;
    let (_, known) = served_kinds().find(|served| *served == (version, kind))?;
    Type::named(known)?.field("apiVersion").map(|_| known)
}

/// What is wrong with an object's own name, whose rules depend on its kind.
pub fn check_name(object: &Value, is_final: bool) -> Option<Misfit> {
    formats::check_object_name(object, is_final)
}
