//! The further objects that a workload brings in `objects`.

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::value::Value;
use crate::kube::Patch;
use crate::lang::schema::Record;
use crate::plan::fields;

pub fn read(record: &Record, report: &Reporter) -> Vec<Patch> {
    let sound = record.items(fields::OBJECTS).iter().filter(|object| !object.has_failure());
    sound.filter_map(|object| report.ok(check(object))).collect()
}

fn check(object: &Value) -> Result<Patch, Diagnostic> {
    for path in ["apiVersion", "kind", "metadata.name"] {
        if object.text_at(path).is_none_or(|text| text.is_empty()) {
            let error = Diagnostic::new(
                Code::MissingField,
                object.at(path).unwrap_or(object).span,
                format!("this object has no `{path}` that is a string"),
            );
            return Err(
                error.help("write { apiVersion = \"v1\", kind = \"ConfigMap\", metadata = { name = \"…\" }, … }")
            );
        }
    }
    Patch::new(object).map_err(|part| {
        Diagnostic::new(Code::InvalidValue, part.span, "an object is plain data, and cannot hold this")
            .help("write it as Kubernetes does, with `valueFrom`")
    })
}
