//! Takes out of an object what its author did not write, or what means the same when left out.

use crate::base::data::Data;
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names::MANAGED_BY_LABEL;
use crate::kube::{names, schema};

const OF_SERVER: [&str; 7] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "ownerReferences"];
const OF_CONTROLLERS: [&str; 7] = [
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/last-applied-configuration",
    "job-name",
];
/// Fields that the API server fills in, with the value that it gives them.
const DEFAULTS: [(&str, &str); 8] = [
    ("terminationMessagePath", "/dev/termination-log"),
    ("terminationMessagePolicy", "File"),
    ("dnsPolicy", "ClusterFirst"),
    ("schedulerName", "default-scheduler"),
    ("completionMode", "NonIndexed"),
    ("protocol", "TCP"),
    ("sessionAffinity", "None"),
    ("internalTrafficPolicy", "Cluster"),
];

const MEANINGLESS_IF_EMPTY: [&str; 6] =
    ["resources", "securityContext", "metadata", "labels", "annotations", "nodeSelector"];

pub fn object(value: &Value) -> Data {
    let mut object = value.to_data().unwrap_or_default();
    object.remove("status");
    let is_ours = is_ours(&object);
    let is_stored = !object.at("metadata.uid").is_empty();
    if let Some(kind) = kinds::of_object(value) {
        (kind.normalize)(&mut object, is_stored);
    }
    let has_address =
        object.get("kind").text() == Some(names::SERVICE) && object.at("spec.clusterIP").text() != Some("None");
    if let Some(spec) = object.at_mut("spec").filter(|_| has_address && is_stored) {
        spec.remove("clusterIP");
        spec.remove("clusterIPs");
    }
    // Only Kubernetes' own kinds are known to get its defaults, and to mean nothing by what is empty.
    let is_builtin = schema::type_of(value).is_some();
    if is_stored || !is_ours {
        strip(&mut object, "", is_stored, is_builtin);
    }
    object
}

/// Whether accelc wrote this object.
pub fn is_ours(object: &Data) -> bool {
    object.at("metadata.labels").get(MANAGED_BY_LABEL).text() == Some("accelc")
}

fn strip(data: &mut Data, parent: &str, is_stored: bool, is_builtin: bool) {
    match data {
        Data::Map(_) if parent == "data" => {}
        Data::Map(entries) => {
            for (key, value) in entries.iter_mut() {
                strip(value, key, is_stored, is_builtin);
            }
            entries.retain(|(key, value)| match (parent, value) {
                (_, Data::Null) => false,
                ("labels" | "annotations", _) => !(is_stored && OF_CONTROLLERS.contains(&key.as_str())),
                ("metadata", _) if is_stored && OF_SERVER.contains(&key.as_str()) => false,
                _ if !is_builtin => true,
                ("fieldRef", _) if key == "apiVersion" => false,
                ("httpGet", _) if key == "scheme" => value.text() != Some("HTTP"),
                (_, Data::List(items)) => !items.is_empty(),
                (_, Data::Map(entries)) => !entries.is_empty() || !MEANINGLESS_IF_EMPTY.contains(&key.as_str()),
                _ => !DEFAULTS.iter().any(|(field, default)| field == key && value.text() == Some(default)),
            });
        }
        Data::List(items) => {
            for item in items {
                strip(item, parent, is_stored, is_builtin);
            }
        }
        _ => {}
    }
}
