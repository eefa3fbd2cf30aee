//! An object usually names a runtime that is installed in the cluster. Its own fields then stand in for that.

use rustc_hash::FxHashSet;

use super::Original;
use crate::base::diagnostic::Reporter;
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::write;
use crate::lang::eval::Session;
use crate::{kinds, project};

/// Moves the program and the size of each object whose runtime is not among `originals` into a new runtime.
pub fn stand_ins(originals: &mut [Original<'_>], report: &Reporter) -> Vec<Value> {
    let given: FxHashSet<(Text, Text)> =
        originals.iter().map(|other| (other.kind().into(), other.name().into())).collect();
    let stand_in = |job: &mut Original<'_>| {
        let holder = kinds::of_object(job.value)?.holder.as_ref()?;
        let named = job.data.at(holder.name).scalar().unwrap_or_default();
        if given.contains(&(holder.kind.object.into(), named.clone())) {
            return None;
        }
        job.warn(
            format!("the runtime {} is not in these files, so what it adds to the pods is not imported", shown(&named)),
            "accelc writes a runtime of its own: give the block the image, command and volumes that this one had",
            report,
        );
        project::read_manifest("", write::to_string(&(holder.stand_in)(&mut job.data)?), &Session::default())?.pop()
    };
    originals.iter_mut().filter_map(stand_in).collect()
}
