//! Knows accelc's own vLLM command line and sysHAX pod again, so that they come back as `engine` and `cpu_offload`.

use super::pod::from_kubelet;
use super::source::Printed;
use crate::base::choice::Named;
use crate::base::data::Data;
use crate::base::source::Spanned;
use crate::engines::{self, syshax};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

/// The container that runs an engine on the chips, if accelc's `engine` made this pod.
pub struct Recognised<'d> {
    engine: &'static Engine,
    given: Serve,
    container: &'d Data,
}

pub fn server(spec: &Data) -> Option<Recognised<'_>> {
    let offloading = spec
        .get("initContainers")
        .items()
        .iter()
        .filter(|helper| helper.get("name").text() == Some(syshax::ACCELERATOR_SIDE));
    offloading.chain(spec.get("containers").items().first()).find_map(|container| {
        let mut own = Container { image: Some(Spanned::default()), ..Container::default() };
        own.run(container.get("command").items().iter().filter_map(Data::text));
        let (engine, given) =
            engines::find(&own).filter(|(_, given)| given.port.is_some() && given.tensor.is_some())?;
        Some(Recognised { engine, given, container })
    })
}

pub fn describe(block: &mut Printed, spec: &Data, server: &Recognised<'_>, nodes: u64, bundles: &[&Data]) {
    let Recognised { engine, given, container } = server;
    let offloads = container.get("name").text() == Some(syshax::ACCELERATOR_SIDE);
    block.set("engine", engine.name);
    block.set("model", given.served_name.as_deref().or(given.source.as_deref()));
    block.set("weights", given.served_name.as_ref().and(given.source.as_deref()));
    block.set("context", given.context.map(|tokens| tokens.value));
    block.set(
        "pipeline_parallel",
        Some(given.pipeline.map_or(1, |stages| stages.value)).filter(|&stages| stages != nodes),
    );
    block.set("precision", given.precision.filter(|_| !offloads).map(|precision| precision.name()));
    block.set("args", container.get("args").items().iter().filter_map(Data::text).map(from_kubelet).collect::<Data>());
    block.set("image", container.get("image").clone());
    block.set("pull_policy", container.get("imagePullPolicy").clone());
    block.set("workdir", container.get("workingDir").clone());
    if offloads {
        block.blocks.push(offload(spec, container.get("command").items(), bundles));
    }
}

fn offload(spec: &Data, words: &[Data], bundles: &[&Data]) -> Printed {
    let (conductor, cpu) = (spec.at("containers.0"), spec.get("initContainers").items().last().unwrap_or(&Data::Null));
    let variable = |name: &str| {
        cpu.get("env")
            .items()
            .iter()
            .find(|variable| variable.get("name").text() == Some(name))
            .map(|variable| variable.get("value").clone())
    };
    let config: Data = bundles
        .iter()
        .find_map(|bundle| serde_yaml::from_str(bundle.get("data").get("config.yaml").text()?).ok())
        .unwrap_or_default();
    let mut block = Printed::new("cpu_offload", "");
    block.set("conductor_image", conductor.get("image").clone());
    block.set("conductor_root", conductor.get("workingDir").clone());
    block.set("cpu_image", cpu.get("image").clone());
    block.set_quantity("cpu", cpu.at("resources.requests.cpu"));
    block.set_quantity("memory", cpu.at("resources.requests.memory"));
    block.set("cores", variable("CUSTOM_CPU_AFFINITY"));
    block.set("quantize", variable("SYSHAX_QUANTIZE"));
    block.set("nrc", variable("NRC").and_then(|nrc| nrc.count()));
    block.set("block_size", words.contains(&"--block_size=8".into()).then_some(8));
    block.set("max_batch", config.at("decider.cpu_max_batch_size").clone());
    block.set("auto", config.at("decider.auto_pd_offload").clone());
    block.set_seconds("request_timeout", config.at("system.request_timeout"));
    block
}
