//! What makes a pod a server: its port and probes, vLLM's command line, and the three containers of sysHAX.

use super::container::Container;
use super::pod::Pod;
use super::variables::Variables;
use crate::base::data::{Data, map};
use crate::base::text::{Text, text};
use crate::catalog::Precision;
use crate::kube::expansion::verbatim;
use crate::plan::{Engine, Group, Offload, Serving, Variable, Workload};
use crate::resolve::{ACCELERATOR_PORT, CPU_PORT};

/// Starts Ray, waits for every host to join, then runs its arguments.
const RAY_LEADER: &str = r#"ray start --head --port=6379
alive='import ray; ray.init(address="auto", logging_level="error"); print(sum(n["Alive"] for n in ray.nodes()))'
until [ "$(python3 -c "$alive")" -ge "$ACCEL_NUM_NODES" ]; do sleep 5; done
exec "$@"
"#;
const RAY_WORKER: &str = r#"until ray start --address="$ACCEL_COORDINATOR:6379" --block; do sleep 5; done"#;

pub fn add_needs(variables: &mut Variables, workload: &Workload, group: &Group) {
    let (Some(engine), Some(vllm)) = (workload.engine(), group.hardware.chip.engine("vllm")) else { return };
    if engine.tensor_parallel > 1 {
        variables.set_all(&vllm.parallel_env);
    }
    if group.hardware.shape.nodes > 1 {
        variables.set_all(&vllm.multi_node_env);
    }
}

/// Makes `pod` the one that serves. If a replica has further pods, gives what those run.
pub fn serve<'w>(pod: &mut Pod<'w>, workload: &Workload, serving: &Serving) -> Option<Pod<'w>> {
    let (hardware, port) = (&pod.group.hardware, serving.port);
    let mut worker = (hardware.shape.nodes > 1).then(|| pod.clone());
    match (workload.engine(), &mut worker) {
        (None, _) => {}
        (Some(engine), None) => match &engine.offload {
            Some(offload) => conduct(pod, engine, offload),
            None => pod.main.command = command("vllm", engine, port),
        },
        (Some(engine), Some(worker)) if hardware.chip.engine("vllm").is_some_and(|vllm| vllm.ray) => {
            let script = |text: &str| ["bash", "-e", "-c", &verbatim(text)].map(Text::new).to_vec();
            pod.main.command = [
                script(RAY_LEADER),
                vec!["leader".into()],
                command("vllm", engine, port),
                vec!["--distributed-executor-backend=ray".into()],
            ]
            .concat();
            (worker.main.command, worker.main.args) = (script(RAY_WORKER), Vec::new());
        }
        (Some(engine), Some(worker)) => {
            // vLLM picks this executor by itself only on CUDA.
            let joining = [
                "--distributed-executor-backend=mp",
                "--nnodes=$(LWS_GROUP_SIZE)",
                "--node-rank=$(LWS_WORKER_INDEX)",
                "--master-addr=$(LWS_LEADER_ADDRESS)",
            ];
            pod.main.command = [command("vllm", engine, port), joining.map(Text::new).to_vec()].concat();
            worker.main.command = [pod.main.command.clone(), vec!["--headless".into()]].concat();
        }
    }
    pod.main.listen("http", port);
    pod.main.probe = serving.health.as_deref().map(|health| probe(health, port));
    worker
}

fn probe(health: &str, port: u64) -> Data {
    match health {
        "tcp" => map! { "tcpSocket" => map! { "port" => port } },
        path => map! { "httpGet" => map! { "path" => path, "port" => port } },
    }
}

/// The flags that say which model is served, which both sides of sysHAX must agree on.
fn model_words(program: &str, engine: &Engine, port: u64) -> Vec<Text> {
    let mut words = vec![program.into(), "serve".into(), engine.source.clone()];
    let precision = if engine.offload.is_some() { Some(Precision::Fp16) } else { engine.precision };
    let flags = [
        ("port", Some(text!("{port}"))),
        ("served-model-name", engine.served_name.clone()),
        ("max-model-len", engine.context.map(|tokens| text!("{tokens}"))),
        (
            "dtype",
            precision
                .filter(|precision| *precision != Precision::Fp8)
                .map(|precision| if precision == Precision::Fp16 { "half" } else { precision.dtype() }.into()),
        ),
        ("quantization", (precision == Some(Precision::Fp8)).then(|| "fp8".into())),
    ];
    words.extend(flags.into_iter().filter_map(|(flag, value)| Some([text!("--{flag}"), value?])).flatten());
    words
}

fn command(program: &str, engine: &Engine, port: u64) -> Vec<Text> {
    let mut words = model_words(program, engine, port);
    words.extend(["--tensor-parallel-size".into(), text!("{}", engine.tensor_parallel)]);
    words.extend(
        (engine.pipeline_parallel > 1)
            .then(|| ["--pipeline-parallel-size".into(), text!("{}", engine.pipeline_parallel)])
            .into_iter()
            .flatten(),
    );
    words.extend(
        engine.memory_fraction.iter().flat_map(|fraction| ["--gpu-memory-utilization".into(), text!("{fraction}")]),
    );
    words
}

/// The two vLLMs become sidecars, so that each is ready before the next starts: the conductor fails if one is down.
fn conduct(pod: &mut Pod<'_>, engine: &Engine, offload: &Offload) {
    let Some(vllm) = pod.group.hardware.chip.engine("vllm") else { return };
    let mut shared: Vec<Text> =
        vec!["--host=127.0.0.1".into(), text!("--block_size={}", offload.block_size), "--preemption_mode=swap".into()];
    shared.extend(offload.auto.then(|| "--enable_auto_pd_offload".into()));
    // A probe comes from outside the pod, where a server on loopback cannot be reached.
    let asks_inside = |port: u64| {
        let request = format!("import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}/health')");
        Some(map! { "exec" => map! { "command" => vec!["python3", "-c", &request] } })
    };
    let conductor = Container {
        name: pod.main.name.clone(),
        image: Some(offload.conductor_image.clone()),
        command: ["python3", "cli.py", "run"].map(Text::new).to_vec(),
        workdir: Some(offload.conductor_root.clone()),
        mounts: pod.main.mounts.clone(),
        patch: pod.main.patch.take(),
        ..Container::default()
    };
    let mut accelerator =
        Container { name: "accelerator".into(), is_sidecar: true, ..std::mem::replace(&mut pod.main, conductor) };
    let mut cpu = Container {
        name: "cpu".into(),
        image: Some(offload.cpu_image.clone()),
        args: Vec::new(),
        ports: Vec::new(),
        privileged: false,
        ..accelerator.clone()
    };

    accelerator.command =
        [command(vllm.offload_program.as_deref().unwrap_or("vllm"), engine, ACCELERATOR_PORT), shared.clone()].concat();
    accelerator.privileged |= vllm.offload_privileged;
    accelerator.probe = asks_inside(ACCELERATOR_PORT);

    cpu = cpu.sized(Some(offload.threads * 1000), offload.memory);
    cpu.command = [model_words("vllm", engine, CPU_PORT), shared].concat();
    cpu.probe = asks_inside(CPU_PORT);
    // Binding memory to NUMA nodes needs this; the guide runs the container privileged for it.
    cpu.capabilities = vec!["SYS_NICE".into()];
    cpu.env.set("INFERENCE_OP_MODE", Variable::text("fused"));
    cpu.env.set("OMP_NUM_THREADS", Variable::number(offload.threads));
    cpu.env.set("CUSTOM_CPU_AFFINITY", Variable::text(offload.cores.clone()));
    offload.quantize.iter().for_each(|how| cpu.env.set("SYSHAX_QUANTIZE", Variable::text(how.clone())));
    offload.nrc.iter().for_each(|nrc| cpu.env.set("NRC", Variable::number(*nrc)));
    pod.helpers.extend([accelerator, cpu]);
}

/// The path and text of the conductor's configuration, which it finds only under its source.
pub fn conductor_config(workload: &Workload) -> Option<(Text, Text)> {
    let (serving, offload) = (workload.serving.as_ref()?, workload.engine()?.offload.as_ref()?);
    let address = |host: &str, port: u64| map! { "host" => host, "port" => port };
    let config = map! {
        "services" => map! { "gpu" => address("127.0.0.1", ACCELERATOR_PORT), "cpu" => address("127.0.0.1", CPU_PORT), "conductor" => address("0.0.0.0", serving.port) },
        "system" => map! { "request_timeout" => offload.request_timeout },
        "decider" => map! { "auto_pd_offload" => offload.auto, "cpu_max_batch_size" => offload.max_batch },
    };
    Some((
        text!("{}/config/config.yaml", offload.conductor_root.trim_end_matches('/')),
        crate::kube::write::to_string(&config).into(),
    ))
}
