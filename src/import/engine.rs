//! Knows an engine's command line and the sysHAX pod, so that they come back as `engine` and `cpu_offload`.

use super::pod::{from_kubelet, own_words};
use super::source::Printed;
use crate::base::choice::Named;
use crate::base::data::Data;
use crate::base::source::Spanned;
use crate::engines::{self, syshax};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

/// The container that runs an engine on the chips, if accelc's `engine` made this pod.
pub struct Recognised<'d> {
    pub engine: &'static Engine,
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
        own.run(own_words(container.get("command").items()).iter().filter_map(Data::text));
        let (engine, given) = engines::find(&own)?;
        // accelc always says both, unless `args` do.
        own.args = container.get("args").items().iter().filter_map(Data::scalar).map(Spanned::nowhere).collect();
        engines::find(&own).filter(|(_, all)| all.port.is_some() && all.tensor.is_some())?;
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
    block.set("tensor_parallel", given.tensor.filter(|_| given.data.is_some()).map(|size| size.value));
    block.set("data_parallel", given.data.map(|copies| copies.value));
    block.set("expert_parallel", given.expert_parallel.map(|is_on| is_on.value));
    block.set("kv_precision", given.has_fp8_cache.filter(|is_fp8| is_fp8.value).map(|_| "fp8"));
    block.set("memory_fraction", given.memory_fraction.map(|part| part.value).filter(|&part| part != 0.9 && !offloads));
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
    let conductor = spec.at("containers.0");
    let cpu = spec.get("initContainers").items().last().unwrap_or(&Data::Null);
    let variable = |name: &str| {
        cpu.get("env")
            .items()
            .iter()
            .find(|variable| variable.get("name").text() == Some(name))
            .map(|variable| variable.get("value").clone())
    };
    let config: Data = bundles
        .iter()
        .find_map(|bundle| serde_saphyr::from_str(bundle.get("data").get("config.yaml").text()?).ok())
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
