//! Knows accelc's own vLLM command line and sysHAX pod again, so that they come back as `engine` and `cpu_offload`.

use super::pod::from_kubelet;
use super::source::Block;
use crate::base::data::Data;

/// The container that runs vLLM on the chips, if accelc's `engine` made this pod.
pub fn server(spec: &Data) -> Option<&Data> {
    let offloading =
        spec.get("initContainers").items().iter().filter(|helper| helper.get("name").text() == Some("accelerator"));
    offloading.chain(spec.get("containers").items().first()).find(|container| words(container).is_some())
}

/// The words from `serve` on.
fn words(container: &Data) -> Option<Vec<&str>> {
    let all: Vec<&str> = container.get("command").items().iter().filter_map(Data::text).collect();
    let at = all.windows(2).position(|pair| pair[0].starts_with("vllm") && pair[1] == "serve")?;
    (all.get(at + 3) == Some(&"--port")).then(|| all[at + 1..].to_vec())
}

pub fn describe(block: &mut Block, spec: &Data, server: &Data, nodes: u64, bundles: &[&Data]) {
    let words = words(server).unwrap_or_default();
    let flag = |name: &str| words.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    let number = |name: &str| flag(name).and_then(|text| text.parse::<u64>().ok());
    let offloads = server.get("name").text() == Some("accelerator");
    block.set("engine", "vllm");
    block.set("model", flag("--served-model-name").or(flag("serve")));
    block.set("weights", flag("--served-model-name").and(flag("serve")));
    block.set("context", number("--max-model-len"));
    block.set(
        "pipeline_parallel",
        Some(number("--pipeline-parallel-size").unwrap_or(1)).filter(|&stages| stages != nodes),
    );
    let precision = [("half", "fp16"), ("bfloat16", "bf16"), ("float32", "fp32")]
        .into_iter()
        .find(|(dtype, _)| flag("--dtype") == Some(dtype) && !offloads);
    block.set("precision", flag("--quantization").or(precision.map(|(_, precision)| precision)));
    block.set("args", server.get("args").items().iter().filter_map(Data::text).map(from_kubelet).collect::<Data>());
    block.set("image", server.get("image").clone());
    block.set("pull_policy", server.get("imagePullPolicy").clone());
    block.set("workdir", server.get("workingDir").clone());
    if offloads {
        block.blocks.push(offload(spec, &words, bundles));
    }
}

fn offload(spec: &Data, words: &[&str], bundles: &[&Data]) -> Block {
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
    let mut block = Block::new("cpu_offload", "");
    block.set("conductor_image", conductor.get("image").clone());
    block.set("conductor_root", conductor.get("workingDir").clone());
    block.set("cpu_image", cpu.get("image").clone());
    block.set_quantity("cpu", cpu.at("resources.requests.cpu"));
    block.set_quantity("memory", cpu.at("resources.requests.memory"));
    block.set("cores", variable("CUSTOM_CPU_AFFINITY"));
    block.set("quantize", variable("SYSHAX_QUANTIZE"));
    block.set("nrc", variable("NRC").and_then(|nrc| nrc.count()));
    block.set("block_size", words.contains(&"--block_size=8").then_some(8));
    block.set("max_batch", config.at("decider.cpu_max_batch_size").clone());
    block.set("auto", config.at("decider.auto_pd_offload").clone());
    block.set_seconds("request_timeout", config.at("system.request_timeout"));
    block
}
