//! Holds an object against as much of its schema as is known.

use super::templates::templates;
use crate::base::value::Value;
use crate::kinds;
use crate::kube::schema::{self, Fault, Misfit};
use crate::plan::{PodTemplate, Usage};

/// What the API server refuses in it, or in the pods that an operator makes of it.
pub fn misfits(object: &Value, is_final: bool) -> Vec<Misfit> {
    if let Some(type_name) = schema::type_of(object) {
        let mut found = schema::misfits(object, type_name, "", is_final);
        found.extend(schema::check_name(object, is_final));
        return found;
    }
    let templates = templates(object);
    let kind = kinds::of_object(object);
    // Other tools have files of the same outline, which are no objects.
    if kind.is_none() && (templates.is_empty() || object.get("metadata").is_none()) {
        return Vec::new();
    }
    let mut found = Vec::from_iter(schema::check_name(object, is_final));
    if let Some(metadata) = object.get("metadata") {
        found.extend(schema::misfits(metadata, "ObjectMeta", "metadata", is_final));
    }
    if let Some(kind) = kind
        && object.text_at("apiVersion").is_some_and(|version| version == kind.api_version)
        && schema::has_type(&kind.spec_type())
        && let Some(spec) = object.get("spec")
    {
        found.extend(schema::misfits(spec, &kind.spec_type(), "spec", is_final));
    } else {
        for template in &templates {
            found.extend(of_template(template, is_final));
        }
    }
    found
}

fn of_template(written: &PodTemplate<'_>, is_final: bool) -> Vec<Misfit> {
    if !written.kind.is(&kinds::UNKNOWN) {
        let mut found = schema::misfits(written.template, "PodTemplateSpec", "template", is_final);
        // The object that uses such a template may bring the rest.
        found.retain(|misfit| misfit.fault != Fault::Missing || written.kind.usage != Usage::Part);
        return found;
    }
    // An operator that is not known may have fields of its own among a pod's, and may add what is missing.
    let mut found = Vec::new();
    for (key, type_name) in [("containers", "[Container]"), ("initContainers", "[Container]"), ("volumes", "[Volume]")]
    {
        if let Some(list) = written.spec.get(key) {
            found.extend(schema::misfits(list, type_name, key, is_final));
        }
    }
    found.retain(|misfit| matches!(misfit.fault, Fault::Retyped | Fault::Exclusive));
    found
}
