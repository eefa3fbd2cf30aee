//! Knows the autoscaler of a service.

use super::Original;
use super::source::Printed;
use crate::base::data::Data;
use crate::plan::fields::AUTOSCALE_KEYWORD;

/// Whether one object scales another.
pub fn scales(scaler: &Original<'_>, scaled: &Original<'_>) -> bool {
    let target = scaler.data.at("spec.scaleTargetRef");
    target.get("name").text() == Some(scaled.name())
        && target.get("kind").text().is_none_or(|kind| kind == scaled.kind())
}

/// The block that accelc made this scaler from. `usual_metric` is the engine's own.
pub fn block(scaler: &Data, usual_metric: Option<&str>) -> Printed {
    let spec = scaler.get("spec");
    let mut block = Printed::new(AUTOSCALE_KEYWORD, "");
    let trigger = spec.at("triggers.0.metadata");
    let of_pods = spec.at("metrics.0.pods");
    let either = |first: &Data, second: &Data| first.scalar().or(second.scalar());
    block.write("min", either(spec.get("minReplicas"), spec.get("minReplicaCount")).map(String::from));
    block.write("max", either(spec.get("maxReplicas"), spec.get("maxReplicaCount")).map(String::from));
    block.write("waiting", either(of_pods.at("target.averageValue"), trigger.get("threshold")).map(String::from));
    block.set("prometheus", trigger.get("serverAddress").clone());

    // The name of the metric stands inside a query, or inside the longer name that GKE gives it.
    let written = either(of_pods.at("metric.name"), trigger.get("query")).unwrap_or_default();
    let of_query =
        written.strip_prefix("sum(").filter(|rest| rest.contains("pod=~")).and_then(|rest| rest.split('{').next());
    let of_gke = written.strip_prefix("prometheus.googleapis.com|").and_then(|rest| rest.strip_suffix("|gauge"));
    block.set("metric", Some(of_query.or(of_gke).unwrap_or(&written)).filter(|metric| Some(*metric) != usual_metric));
    block
}
