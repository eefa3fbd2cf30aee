//! Labels, annotations and selectors.

use super::goal::{Goal, Template};
use super::source::Printed;
use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::names::{IGNORE_ANNOTATION, QUEUE_LABEL, SERVICE_LABEL};
use crate::manifest;
use crate::plan::Kind;

/// `built` is what the block's other fields give.
pub fn describe(block: &mut Printed, templates: &[Template], target: &Goal, built: &Goal, kind: &Kind) {
    let selector = if kind.paths.selector.is_empty() { &Data::Null } else { target.object.at(kind.paths.selector) };
    let has_own_selector = !selector.is_empty() && selector != built.object.at(kind.paths.selector);
    block.set("selector", has_own_selector.then(|| selector.clone()));
    let holder = target.holder().into();
    let all_pods = manifest::templates(&holder);
    for (field, of_pods) in [("labels", "pod_labels"), ("annotations", "pod_annotations")] {
        let marks = |holder: &'_ Data, path: &str| holder.at(path).get("metadata").get(field).clone();
        let mut shared = marks(&target.object, "").entries().to_vec();
        let of_built = marks(&built.object, "");
        shared.retain(|(key, value)| of_built.get(key) != value && key != QUEUE_LABEL && key != IGNORE_ANNOTATION);
        // Those that a pod lacks would reach it through this field.
        let pods = all_pods.iter().filter(|pods| kind.can.mark_pods && !(target.has_additions && pods.is_driver()));
        shared.retain(|(key, value)| pods.clone().all(|pods| marks(target.holder(), &pods.path).get(key) == value));
        let shared = Data::Map(shared);
        for template in templates.iter().filter(|_| !kind.is_bare()) {
            let of_built = marks(built.holder(), &template.built_path);
            let is_given = |(key, value): &(Text, Data)| {
                let is_selected = field == "labels" && has_own_selector && selector.get(key) == value;
                shared.get(key) == value || of_built.get(key) == value || is_selected || key == SERVICE_LABEL
            };
            let mut own = marks(target.holder(), &template.path).entries().to_vec();
            own.retain(|mark| !is_given(mark));
            template.block(block).set(of_pods, Data::Map(own));
        }
        block.set(field, shared);
    }
}
