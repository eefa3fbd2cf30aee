//! Takes out of an object what its author did not write, or what means the same when left out.

use crate::base::data::Data;
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names;
use crate::kube::names::MANAGED_BY_LABEL;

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
    if is_stored || !is_ours {
        strip(&mut object, "", is_stored);
    }
    object
}

/// Whether accelc wrote this object.
pub fn is_ours(object: &Data) -> bool {
    object.at("metadata.labels").get(MANAGED_BY_LABEL).text() == Some("accelc")
}

fn strip(data: &mut Data, parent: &str, is_stored: bool) {
    match data {
        Data::Map(_) if parent == "data" => {}
        Data::Map(entries) => {
            for (key, value) in entries.iter_mut() {
                strip(value, key, is_stored);
            }
            entries.retain(|(key, value)| match parent {
                "labels" | "annotations" => !(is_stored && OF_CONTROLLERS.contains(&key.as_str())),
                "metadata" if OF_SERVER.contains(&key.as_str()) => false,
                "fieldRef" if key == "apiVersion" => false,
                _ if value.is_empty() => {
                    matches!(value, Data::Map(_))
                        && !matches!(
                            key.as_str(),
                            "resources" | "securityContext" | "metadata" | "labels" | "annotations"
                        )
                }
                _ => !DEFAULTS.iter().any(|(field, default)| field == key && value.text() == Some(default)),
            });
        }
        Data::List(items) => {
            for item in items {
                strip(item, parent, is_stored);
            }
        }
        _ => {}
    }
}
