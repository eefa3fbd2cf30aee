//! The `cpu_offload` block: the rules of sysHAX 0.2.1, from its deployment guide and its configuration loader.

use super::assemble::Resolved;
use super::schema::Form;
use super::{BlockSpec, mounts, program};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::{Text, text};
use crate::base::units::{GIB, gib};
use crate::catalog::{Model, Precision};
use crate::estimate::Fit;
use crate::lang::schema::{Record, keys};
use crate::plan::{Group, Offload, fields};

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

pub const ACCELERATOR_PORT: u64 = 8_001;
pub const CPU_PORT: u64 = 8_002;
pub const MEMORY_FRACTION: f64 = 0.8;
pub const SHARED_MEMORY: u64 = 64 * GIB;
const DEFAULT_CPU_IMAGE: &str = "hub.oepkgs.net/neocopilot/syshax/syshax-vllm-cpu:0.2.1";
const ARCHITECTURE_LABEL: &str = "kubernetes.io/arch";

/// Also steers the group to Arm nodes, for which alone images are known.
pub fn read(
    block: &Record,
    part: &Resolved<'_>,
    group: &mut Group,
    model: Option<&Model>,
    port: u64,
    report: &Reporter,
) -> Option<Offload> {
    let record = &part.record;
    block.require(CONDUCTOR_IMAGE, "\"example.com/team/syshax:0.2.1\"", report);
    block.require(CPU, "160", report);
    [CONDUCTOR_IMAGE, CPU_IMAGE]
        .into_iter()
        .filter_map(|field| block.get(field))
        .for_each(|image| report.check(program::check_image(&image)));
    block
        .get(CONDUCTOR_ROOT)
        .into_iter()
        .for_each(|root| report.check(mounts::check_absolute(&root, "`conductor_root`")));
    let error = |code, span, message: &str, help: &str| report.push(Diagnostic::new(code, span, message).help(help));
    let (chip, shape) = (&group.hardware.chip, group.hardware.shape);
    if chip.engine("vllm").is_none_or(|setup| setup.offload_image.is_none()) {
        error(
            Code::Unsupported,
            block.name.span,
            &format!("sysHAX does not run on {}", chip.name),
            "use an NVIDIA GPU or \"ascend-310p\"",
        );
    }
    if shape.nodes > 1 {
        error(
            Code::Unsupported,
            part.early.place(&[fields::NODES.name, fields::CHIPS.name]),
            "sysHAX runs on one node: its processes share memory",
            "ask for one node's chips, or remove `cpu_offload`",
        );
    }
    if [ACCELERATOR_PORT, CPU_PORT].contains(&port) {
        error(
            Code::Collision,
            record.at(fields::PORT),
            &format!("port {port} belongs to one of the two vLLMs in this pod"),
            "use a port other than 8001 and 8002",
        );
    }
    if record.value(fields::PRECISION).is_some_and(|precision| precision != Precision::Fp16) && chip.vendor == "nvidia"
    {
        error(
            Code::Precision,
            record.at(fields::PRECISION),
            "sysHAX's CPU side computes in fp16, and both sides share one cache",
            "use \"fp16\", or leave `precision` out",
        );
    }
    for (field, legal) in [(NRC, [2, 4]), (BLOCK_SIZE, [8, 16])] {
        if block.value(field).is_some_and(|given| !legal.contains(&given)) {
            error(
                Code::InvalidValue,
                block.at(field),
                &format!("sysHAX has no such `{}`", field.name),
                &format!("use {} or {}", legal[0], legal[1]),
            );
        }
    }
    if block.value(MAX_BATCH).is_some_and(|batch| !(1..=256).contains(&batch)) {
        error(
            Code::Doubtful,
            block.at(MAX_BATCH),
            "sysHAX treats a `max_batch` of 0 as 1, and runs at most 256 requests on a side",
            "use 1 to 256",
        );
    }
    if record.value(fields::SHM).is_some_and(|shm| shm < SHARED_MEMORY) {
        error(
            Code::Doubtful,
            record.at(fields::SHM),
            "the two sides exchange their caches in /dev/shm, and sysHAX's guide gives it 64Gi",
            "raise `shm`, or leave it out",
        );
    }
    match record.raw(fields::NODE_SELECTOR).and_then(|selector| selector.as_map()?.get(ARCHITECTURE_LABEL)) {
        Some(entry) if entry.value.as_text().is_none_or(|architecture| architecture != "arm64") => {
            error(
                Code::Doubtful,
                entry.value.span,
                "sysHAX's CPU side is tuned for Kunpeng 920, and its images are known only for arm64",
                "give images of your own for other CPUs",
            );
        }
        _ if lookup(&group.hardware.selector.labels, ARCHITECTURE_LABEL).is_none() => {
            group.hardware.selector.labels.push((ARCHITECTURE_LABEL.into(), "arm64".into()))
        }
        _ => {}
    }
    let weights = model
        .and_then(|model| model.weight_bytes(Precision::Fp16))
        .filter(|_| block.raw(QUANTIZE).is_none() && record.value(fields::CHECK_MEMORY) != Some(false));
    if let Some((weights, memory)) =
        weights.zip(block.get(MEMORY)).filter(|(weights, memory)| *weights > memory.value as f64)
    {
        error(
            Code::OutOfMemory,
            memory.span,
            &format!("the CPU side holds its own copy of the weights, {}", gib(weights)),
            "raise `memory`, or set `quantize`",
        );
    }
    let (threads, cores) = report.ok(threads(block)?)?;
    Some(Offload {
        conductor_image: block.value(CONDUCTOR_IMAGE)?,
        conductor_root: block.value(CONDUCTOR_ROOT).unwrap_or("/opt/sysHAX".into()),
        cpu_image: block.value(CPU_IMAGE).unwrap_or(DEFAULT_CPU_IMAGE.into()),
        threads,
        cores,
        memory: block.value(MEMORY),
        max_batch: block.value(MAX_BATCH).unwrap_or(5),
        auto: block.value(AUTO).unwrap_or(true),
        request_timeout: block.value(REQUEST_TIMEOUT).unwrap_or(3_600),
        quantize: block.value(QUANTIZE),
        nrc: block.value(NRC),
        block_size: block.value(BLOCK_SIZE).unwrap_or(16),
    })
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

/// The guide's rule of thumb: the accelerator needs 1.2 times the weights, and 1.5 is advised.
pub fn check_headroom(fit: &Fit, span: Span) -> Option<Diagnostic> {
    let weights = fit.parts.first()?.1;
    let (code, factor) = [(Code::OutOfMemory, 1.2), (Code::TightFit, 1.5)]
        .into_iter()
        .find(|(_, factor)| weights * factor > fit.available)?;
    let message = format!(
        "sysHAX asks for {factor} times the weights on each device, {}, and may use {}",
        gib(weights * factor),
        gib(fit.available)
    );
    Some(Diagnostic::new(code, span, message).help("use more or larger chips"))
}
