//! A TrainJob usually names a runtime that is installed in the cluster. Its own fields then stand in for that.

use super::Original;
use crate::base::data::{Data, map};
use crate::base::diagnostic::Reporter;
use crate::base::text::shown;
use crate::base::value::Value;
use crate::kube::{read, write};
use crate::lang::eval::Session;

/// Moves the program and the size of each TrainJob whose runtime is not among `originals` into a new runtime.
pub fn stand_ins(originals: &mut [Original<'_>], report: &Reporter) -> Vec<Value> {
    let runtimes = originals.iter().filter(|other| other.kind() == "TrainingRuntime");
    let given: Vec<Data> = runtimes.map(|runtime| runtime.name().into()).collect();
    let lacks_runtime =
        |job: &&mut Original<'_>| job.kind() == "TrainJob" && !given.contains(job.data.at("spec.runtimeRef.name"));
    let stand_in = |job: &mut Original<'_>| {
        let named = job.data.at("spec.runtimeRef.name").scalar().unwrap_or_default();
        job.warn(
            format!("the runtime {} is not in these files, so what it adds to the pods is not imported", shown(&named)),
            "accelc writes a runtime of its own: give the block the image, command and volumes that this one had",
            report,
        );
        read::read("", write::to_string(&take_runtime(&mut job.data)?), &Session::default())?.pop()
    };
    originals.iter_mut().filter(lacks_runtime).filter_map(stand_in).collect()
}

fn take_runtime(job: &mut Data) -> Option<Data> {
    let (name, namespace) = (job.at("metadata.name").clone(), job.at("metadata.namespace").clone());
    job.at_mut("spec")?.set("runtimeRef", map! { "name" => name.clone() });
    let trainer = job.at_mut("spec.trainer")?;
    let container = map! {
        "name" => "node",
        "image" => trainer.remove("image"),
        "command" => trainer.remove("command"),
        "args" => trainer.remove("args"),
        "env" => trainer.remove("env"),
        "resources" => trainer.remove("resourcesPerNode"),
    };
    let template = |spec: Data| map! { "template" => map! { "spec" => spec } };
    let mut node = template(template(map! { "containers" => vec![container] }));
    node.set("name", "node");
    let kind = &crate::resolve::kinds::TRAINING_RUNTIME;
    Some(map! {
        "apiVersion" => kind.api_version,
        "kind" => kind.object,
        "metadata" => map! { "name" => name, "namespace" => namespace },
        "spec" => template(map! { "replicatedJobs" => vec![node] }),
    })
}
