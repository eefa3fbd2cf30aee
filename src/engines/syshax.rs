//! The `cpu_offload` block: the rules of sysHAX 0.2.1, from its deployment guide and its configuration loader.

use super::common::Loading;
use super::flags::CommandLine;
use super::vllm;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, text};
use crate::base::units::{GIB, gib};
use crate::catalog::Precision;
use crate::estimate::Inference;
use crate::kube::names::{ARCHITECTURE_LABEL, check_absolute, check_image};
use crate::kube::{Container, Content, Needs, Pair, Pod, Stage, write};
use crate::lang::schema::{BlockSpec, Form, Record, keys};
use crate::plan::{Context, Hardware, Headroom, MemoryBudget, Served, fields};

keys! {
    static FIELDS;
    CONDUCTOR_IMAGE: Text = "conductor_image", Form::TEXT,
        "An image that holds the sysHAX source. Required, as none is published.";
    CONDUCTOR_ROOT: Text = "conductor_root", Form::TEXT, "Where that source is in the image. Default \"/opt/sysHAX\".";
    CPU_IMAGE: Text = "cpu_image", Form::TEXT, "The CPU vLLM's image. By default sysHAX's own.";
    CPU: u64 = "cpu", Form::CORES, "Whole cores for the CPU vLLM, which runs a thread on each. Required.";
    MEMORY: u64 = "memory", Form::SIZE, "Memory for the CPU vLLM.";
    MAX_BATCH: u64 = "max_batch", Form::AMOUNT, "Requests that the CPU runs at once. Default 5.";
    AUTO: bool = "auto", Form::FLAG, "Prefill every request on the accelerator. Default true.";
    REQUEST_TIMEOUT: u64 = "request_timeout", Form::DURATION, "Default 1h.";
    CORES: Text = "cores", Form::TEXT,
        "The host's cores to pin the threads to, such as \"0-79,96-175\". By default the first `cpu`.";
    QUANTIZE: Text = "quantize", Form::word(|| vec!["q4_0", "q8_0"]), "Quantize the weights on the CPU.";
    NRC: u64 = "nrc", Form::integer(2, 4), "2 or 4: sysHAX's NRC setting, for CPUs with i8mm.";
    BLOCK_SIZE: u64 = "block_size", Form::integer(8, 16),
        "8 or 16 (default): the tokens in a KV-cache block, on both sides.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "cpu_offload",
    doc: "sysHAX: prefill on the accelerator, decode on the CPU, behind a conductor in the same pod.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

/// The containers of the two vLLMs.
pub const ACCELERATOR_SIDE: &str = "accelerator";
pub const CPU_SIDE: &str = "cpu";
const ACCELERATOR_PORT: u64 = 8_001;
const CPU_PORT: u64 = 8_002;
const SHARED_MEMORY_BYTES: u64 = 64 * GIB;
const DEFAULT_CPU_IMAGE: &str = "hub.oepkgs.net/neocopilot/syshax/syshax-vllm-cpu:0.2.1";
const DEFAULT_ROOT: &str = "/opt/sysHAX";

pub const BUDGET: MemoryBudget =
    MemoryBudget { fraction: 0.8, headroom: Some(Headroom { asked_by: "sysHAX", least: 1.2, advised: 1.5 }) };

/// The conductor finds its configuration only under its source.
pub(super) fn needs(block: &Record, context: &Context<'_>, served: &Served) -> Needs {
    let address = |host: &str, port: u64| map! { "host" => host, "port" => port };
    let config = map! {
        "services" => map! {
            "gpu" => address("127.0.0.1", ACCELERATOR_PORT),
            "cpu" => address("127.0.0.1", CPU_PORT),
            "conductor" => address("0.0.0.0", context.record.value(fields::PORT).unwrap_or(served.engine.default_port)),
        },
        "system" => map! { "request_timeout" => block.value(REQUEST_TIMEOUT).unwrap_or(3_600) },
        "decider" => map! {
            "auto_pd_offload" => block.value(AUTO).unwrap_or(true),
            "cpu_max_batch_size" => block.value(MAX_BATCH).unwrap_or(5),
        },
    };
    let root = block.value(CONDUCTOR_ROOT).unwrap_or(DEFAULT_ROOT.into());
    let file = Pair::at(
        text!("{}/config/config.yaml", root.trim_end_matches('/')),
        write::to_string(&config),
        block.name.span,
    );
    Needs { files: vec![file], shared_memory: Some(SHARED_MEMORY_BYTES), ..Needs::default() }
}

/// The two vLLMs become sidecars, so that each is ready before the next starts: the conductor fails if one is down.
pub(super) fn launch(
    block: &Record,
    context: &Context<'_>,
    served: &Served,
    mut loading: Loading,
    mut pod: Pod,
) -> Pod {
    check_fields(block, served, context);
    check_service(block, context);
    let threads = threads(block).and_then(|threads| context.report.ok(threads));
    let Some(setup) = vllm::setup(&context.hardware.chip) else { return pod };
    let Some((threads, cores)) = threads else { return pod };
    if Pair::find(&pod.node_selector, ARCHITECTURE_LABEL).is_none() {
        pod.node_selector.push(Pair::new(ARCHITECTURE_LABEL, "arm64"));
    }
    (loading.computed_in, loading.has_fp8_weights) = (Some(Precision::Fp16), false);
    let block_size = text!("--block_size={}", block.value(BLOCK_SIZE).unwrap_or(16));
    let mut shared: Vec<Text> = vec!["--host=127.0.0.1".into(), block_size, "--preemption_mode=swap".into()];
    shared.extend(block.value(AUTO).unwrap_or(true).then(|| "--enable_auto_pd_offload".into()));

    let main = &mut pod.containers[0];
    let mut conductor = Container {
        name: main.name.clone(),
        image: block.get(CONDUCTOR_IMAGE),
        workdir: Some(block.value(CONDUCTOR_ROOT).unwrap_or(DEFAULT_ROOT.into())),
        patch: main.patch.take(),
        ..Container::default()
    };
    conductor.run(["python3", "cli.py", "run"]);
    let side = |name: &'static str, port: u64, container: Container| Container {
        name: Spanned::nowhere(name.into()),
        stage: Stage::Sidecar,
        probe: Some(probe(port)),
        ..container
    };
    let mut accelerator = side(ACCELERATOR_SIDE, ACCELERATOR_PORT, std::mem::replace(main, conductor));
    let mut cpu = Container {
        image: Some(block.get(CPU_IMAGE).unwrap_or(Spanned::nowhere(DEFAULT_CPU_IMAGE.into()))),
        args: Vec::new(),
        ports: Vec::new(),
        privileged: None,
        // Binding memory to NUMA nodes needs this; the guide runs the container privileged for it.
        capabilities: vec!["SYS_NICE".into()],
        ..side(CPU_SIDE, CPU_PORT, accelerator.clone()).sized(block.get(CPU), block.get(MEMORY))
    };
    let program = setup.offload_program.as_deref().unwrap_or(vllm::ENGINE.name);
    let command =
        vllm::command(program, &loading, served, &ACCELERATOR_PORT.to_string(), &CommandLine::new(&accelerator.args));
    accelerator.run([command, shared.clone()].concat());
    accelerator.privileged = accelerator.privileged.or(setup.offload_privileged.then_some(Span::NOWHERE));
    cpu.run(
        [vllm::model_words(vllm::ENGINE.name, &loading, &CPU_PORT.to_string(), &CommandLine::new(&[])), shared]
            .concat(),
    );
    cpu.env.set("INFERENCE_OP_MODE", Content::text("fused"));
    cpu.env.set("OMP_NUM_THREADS", Content::number(threads));
    cpu.env.set("CUSTOM_CPU_AFFINITY", Content::text(cores));
    if let Some(how) = block.value(QUANTIZE) {
        cpu.env.set("SYSHAX_QUANTIZE", Content::text(how));
    }
    if let Some(nrc) = block.value(NRC) {
        cpu.env.set("NRC", Content::number(nrc));
    }
    pod.helpers.extend([accelerator, cpu]);
    pod
}

/// A probe comes from outside the pod, where a server on loopback cannot be reached.
fn probe(port: u64) -> Data {
    let request = format!("import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}/health')");
    map! { "exec" => map! { "command" => vec!["python3", "-c", &request] } }
}

fn check_fields(block: &Record, served: &Served, Context { report, .. }: &Context<'_>) {
    block.require(CONDUCTOR_IMAGE, "\"example.com/team/syshax:0.2.1\"", report);
    block.require(CPU, "160", report);
    for image in [CONDUCTOR_IMAGE, CPU_IMAGE].into_iter().filter_map(|field| block.get(field)) {
        report.check(check_image(&image));
    }
    if let Some(root) = block.get(CONDUCTOR_ROOT) {
        report.check(check_absolute(&root, "`conductor_root`"));
    }
    for (field, legal) in [(NRC, [2, 4]), (BLOCK_SIZE, [8, 16])] {
        if let Some(given) = block.get(field).filter(|given| !legal.contains(given)) {
            let error = Diagnostic::new(Code::InvalidValue, given.span, format!("sysHAX has no such `{}`", field.name));
            report.push(error.help(format!("use {}", or_list(legal))));
        }
    }
    if let Some(batch) = block.get(MAX_BATCH).filter(|batch| !(1..=256).contains(&batch.value)) {
        let message = "sysHAX treats a `max_batch` of 0 as 1, and runs at most 256 requests on a side";
        report.push(departure(batch.span, message).help("use 1 to 256"));
    }
    let model = served.model.as_ref().filter(|_| block.raw(QUANTIZE).is_none() && served.checks_memory);
    if let Some(weights) =
        model.and_then(|model| Inference::new(model, Precision::Fp16, served.parallel, 1.0).weight_bytes().ok())
        && let Some(memory) = block.get(MEMORY).filter(|memory| weights > memory.value as f64)
    {
        let message = format!("the CPU side holds its own copy of the weights, {}", gib(weights));
        report.push(Diagnostic::new(Code::OutOfMemory, memory.span, message).help("raise `memory`, or set `quantize`"));
    }
}

/// Holds the service's own fields against what sysHAX can do.
fn check_service(block: &Record, Context { record, hardware, report, .. }: &Context<'_>) {
    let say = |code, span, message: &str, help: &str| report.push(Diagnostic::new(code, span, message).help(help));
    let Hardware { chip, shape, request, .. } = hardware;
    if vllm::setup(chip).is_none_or(|setup| setup.offload_image.is_none()) {
        let message = format!("sysHAX does not run on {}", chip.name);
        say(Code::Unsupported, block.name.span, &message, "use an NVIDIA GPU or \"ascend-310p\"");
    }
    if shape.nodes > 1 {
        let message = "sysHAX runs on one node: its processes share memory";
        say(Code::Unsupported, request.size(), message, "ask for one node's chips, or remove `cpu_offload`");
    }
    if let Some(port) = record.get(fields::PORT).filter(|port| [ACCELERATOR_PORT, CPU_PORT].contains(port)) {
        let message = format!("port {} belongs to one of the two vLLMs in this pod", port.value);
        say(Code::Collision, port.span, &message, "use a port other than 8001 and 8002");
    }
    let precision = record.get(fields::PRECISION).filter(|_| chip.habits.shares_cache_with_cpu);
    if let Some(precision) = precision.filter(|precision| precision.value != Precision::Fp16) {
        let message = "sysHAX's CPU side computes in fp16, and both sides share one cache";
        say(Code::Precision, precision.span, message, "use \"fp16\", or leave `precision` out");
    }
    if let Some(shm) = record.get(fields::SHM).filter(|shm| shm.value < SHARED_MEMORY_BYTES) {
        let message = "the two sides exchange their caches in /dev/shm, and sysHAX's guide gives it 64Gi";
        report.push(departure(shm.span, message).help("raise `shm`, or leave it out"));
    }
    let architecture = record.entries(fields::NODE_SELECTOR).find(|(key, _)| *key == ARCHITECTURE_LABEL);
    if let Some((_, entry)) = architecture.filter(|(_, entry)| entry.value.as_text().is_none_or(|name| name != "arm64"))
    {
        let message = "sysHAX's CPU side is tuned for Kunpeng 920, and its images are known only for arm64";
        report.push(departure(entry.value.span, message).help("give images of your own for other CPUs"));
    }
}

fn departure(span: Span, message: &str) -> Diagnostic {
    Diagnostic::new(Code::Doubtful, span, message).topic(Topic::CpuOffload)
}

/// The CPU side's threads, and the cores that they are pinned to, one each.
fn threads(block: &Record) -> Option<Result<(u64, Text), Diagnostic>> {
    let millicores = block.get(CPU)?;
    let threads = millicores.value / 1000;
    let invalid = |span, message: String| Diagnostic::new(Code::InvalidValue, span, message);
    Some(match block.get(CORES) {
        _ if !millicores.is_multiple_of(1000) => {
            Err(invalid(millicores.span, "the CPU side runs a thread on each core, so `cpu` must be whole".into())
                .help("round it up"))
        }
        None => Ok((threads, text!("0-{}", threads - 1))),
        Some(cores) => match count_cores(&cores) {
            Some(listed) if listed == threads => Ok((threads, cores.value)),
            Some(listed) => Err(invalid(cores.span, format!("`cores` lists {listed} cores, and `cpu` is {threads}"))
                .label(millicores.span, "the threads")
                .help("make the two agree")),
            None => Err(invalid(cores.span, "`cores` is not a list of cores".into())
                .help("write ranges such as \"0-79,96-175\" or \"0-158:2\"")),
        },
    })
}

/// The cores in a list of `start-end[:step]`.
fn count_cores(list: &str) -> Option<u64> {
    let mut cores = std::collections::BTreeSet::new();
    for range in list.split(',').take(4_096) {
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (start, end) = range.split_once('-').unwrap_or((range, range));
        let [start, end, step] =
            [start, end, step].map(|number| number.trim().parse::<u16>().ok().filter(|&number| number < 4_096));
        cores.extend((start?..=end?).step_by(step.filter(|&step| step > 0)?.into()));
    }
    Some(cores.len() as u64)
}
