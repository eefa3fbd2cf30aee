//! vLLM: its flags, and how it is started on one node and on several.

use super::flags::CommandLine;
use super::syshax;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown, text};
use crate::catalog::{Chip, EngineSetup, Precision, engine_setup};
use crate::estimate::Parallel;
use crate::kube::expansion::verbatim;
use crate::kube::{Container, Needs, Pod, Variables};
use crate::lang::schema::{BlockSpec, Record};
use crate::plan::{Context, Engine, Hardware, MemoryBudget, Replica, Serve, Served, fields};

const NAME: &str = "vllm";

/// Starts Ray, waits for every host to join, then runs its arguments.
const RAY_LEADER: &str = r#"ray start --head --port=6379
alive='import ray; ray.init(address="auto", logging_level="error"); print(sum(n["Alive"] for n in ray.nodes()))'
until [ "$(python3 -c "$alive")" -ge "$ACCEL_NUM_NODES" ]; do sleep 5; done
exec "$@"
"#;
const RAY_WORKER: &str = r#"until ray start --address="$ACCEL_COORDINATOR:6379" --block; do sleep 5; done"#;

/// vLLM picks this executor by itself only on CUDA.
const JOINING: [&str; 4] = [
    "--distributed-executor-backend=mp",
    "--nnodes=$(LWS_GROUP_SIZE)",
    "--node-rank=$(LWS_WORKER_INDEX)",
    "--master-addr=$(LWS_LEADER_ADDRESS)",
];

const DTYPES: [(&str, Precision); 5] = [
    ("half", Precision::Fp16),
    ("bfloat16", Precision::Bf16),
    ("float32", Precision::Fp32),
    ("float16", Precision::Fp16),
    ("float", Precision::Fp32),
];

pub static ENGINE: Engine = Engine {
    name: NAME,
    title: "vLLM",
    health: "/health",
    chip_block: &BlockSpec {
        keyword: NAME,
        doc: "How vLLM runs on this chip.",
        fields: &[engine_setup::FIELDS],
        ..BlockSpec::EMPTY
    },
    blocks: &[&syshax::BLOCK],
    find,
    parse,
    budget,
    image,
    needs,
    launch,
};

pub(super) fn setup(chip: &Chip) -> Option<&EngineSetup> {
    chip.engine(NAME)
}

fn find(container: &Container) -> Option<Vec<Spanned<Text>>> {
    let words: Vec<Spanned<Text>> = container.words().cloned().collect();
    let is_program = |word: &str| word.rsplit('/').next().is_some_and(|program| program.starts_with(NAME));
    let served = words.windows(2).position(|pair| is_program(&pair[0]) && pair[1].value == "serve").map(|at| at + 2);
    let module = || words.iter().position(|word| word.starts_with("vllm.entrypoints.")).map(|at| at + 1);
    let is_entry_point = container.command.is_empty() && container.image.as_ref()?.contains("vllm-openai");
    Some(words[served.or_else(module).or(is_entry_point.then_some(0))?..].to_vec())
}

fn parse(words: &[Spanned<Text>]) -> Serve {
    let line = CommandLine::new(words);
    let quantization = line.text(&["--quantization", "-q"]);
    let fp8 = quantization.as_ref().filter(|how| how.value == "fp8").map(|how| Spanned::new(Precision::Fp8, how.span));
    let dtype = line.text(&["--dtype"]).and_then(|dtype| {
        DTYPES.iter().find(|(name, _)| *name == dtype.value).map(|(_, precision)| Spanned::new(*precision, dtype.span))
    });
    let changes = [("quantization", quantization), ("cpu-offload-gb", line.text(&["--cpu-offload-gb"]))];
    let fraction = line.number::<f64>(&["--gpu-memory-utilization"]).map(|fraction| fraction.value);
    Serve {
        source: line.text(&["--model"]).or_else(|| words.first().filter(|word| !word.starts_with('-')).cloned()),
        served_name: line.text(&["--served-model-name"]),
        port: line.count(&["--port"]),
        tensor: line.count(&["--tensor-parallel-size", "-tp"]),
        pipeline: line.count(&["--pipeline-parallel-size", "-pp"]),
        data: line.count(&["--data-parallel-size", "-dp"]),
        context: line.number(&["--max-model-len"]),
        precision: fp8.or(dtype),
        memory_fraction: fraction.filter(|fraction| (0.0..=1.0).contains(fraction)),
        has_fp8_cache: line.text(&["--kv-cache-dtype"]).is_some_and(|dtype| dtype.starts_with("fp8")),
        stretches_context: line.text(&["--hf-overrides", "--rope-scaling"]).is_some(),
        changes_weights: changes.into_iter().find_map(|(flag, value)| Some(Spanned::new(flag, value?.span))),
        is_opaque: line.has_unread_value() || line.text(&["--config"]).is_some(),
    }
}

fn budget(record: Option<&Record>) -> MemoryBudget {
    match record.and_then(|record| record.block(&syshax::BLOCK)) {
        Some(_) => syshax::BUDGET,
        None => MemoryBudget { fraction: 0.9, headroom: None },
    }
}

fn image(Context { record, hardware, report, .. }: &Context<'_>) -> Option<Text> {
    let setup = setup(&hardware.chip);
    if record.block(&syshax::BLOCK).is_some() {
        return setup?.offload_image.clone();
    }
    let image = setup.and_then(|setup| setup.image.clone());
    if image.is_none() {
        let message = format!("no vLLM image is known for {}", hardware.chip.name);
        let error = Diagnostic::new(Code::MissingField, record.at(fields::ENGINE_NAME), message);
        report.push(error.help("add the `image` of a vLLM that runs on it"));
    }
    image
}

fn needs(context: &Context<'_>, served: &Served) -> Needs {
    let mut needs = context.record.block(&syshax::BLOCK).map(|block| syshax::needs(block, context)).unwrap_or_default();
    let Some(setup) = setup(&context.hardware.chip) else { return needs };
    if setup.lacks_pipeline && served.parallel.pipeline > 1 && !context.record.may_have(fields::IMAGE) {
        let Hardware { chip, request, .. } = context.hardware;
        let message = format!("the vLLM image for {} has no pipeline parallelism", chip.name);
        let error = Diagnostic::new(
            Code::Parallelism,
            served.given.pipeline.map_or(request.size(), |stages| stages.span),
            message,
        );
        context.report.push(error.help("keep a replica on one node, or give an `image` that has it"));
    }
    if served.parallel.tensor > 1 {
        needs.env.put_all(&Variables::of(&setup.parallel_env));
    }
    if context.hardware.shape.nodes > 1 {
        needs.env.put_all(&Variables::of(&setup.multi_node_env));
    }
    needs
}

fn launch(context: &Context<'_>, served: &Served, port: u64, mut leader: Pod) -> Replica {
    let start = Start::new(context, served, &leader.containers[0].args);
    if let Some(block) = context.record.block(&syshax::BLOCK) {
        return Replica { leader: syshax::launch(block, context, served, start, leader), worker: None };
    }
    let command = start.command(NAME, port);
    if context.hardware.shape.nodes == 1 {
        leader.containers[0].run(command);
        return Replica { leader, worker: None };
    }
    let mut worker = leader.clone();
    if setup(&context.hardware.chip).is_some_and(|setup| setup.ray) {
        let script = |text: &str| ["bash", "-e", "-c", &verbatim(text)].map(Text::new).to_vec();
        let executor = vec!["--distributed-executor-backend=ray".into()];
        leader.containers[0].run([script(RAY_LEADER), vec!["leader".into()], command, executor].concat());
        worker.containers[0].run(script(RAY_WORKER));
        worker.containers[0].args.clear();
    } else {
        let joined = [command, JOINING.map(Text::new).to_vec()].concat();
        leader.containers[0].run(joined.clone());
        worker.containers[0].run(joined.into_iter().chain(["--headless".into()]));
    }
    Replica { leader, worker: Some(worker) }
}

/// What accelc puts on the command line, before the user's `args`.
pub(super) struct Start {
    source: Text,
    served_name: Option<Text>,
    context: Option<u64>,
    /// `None` leaves it to the model.
    pub computed_in: Option<Precision>,
    pub has_fp8_weights: bool,
    parallel: Parallel,
    memory_fraction: Option<f64>,
}

impl Start {
    fn new(Context { record, hardware, report, .. }: &Context<'_>, served: &Served, args: &[Spanned<Text>]) -> Self {
        let (name, model, flags) = (&served.name, served.model.as_deref(), parse(args));
        let id = model.map_or(Some(name.value.clone()), |model| model.hf_id.clone());
        let source = record.value(fields::WEIGHTS).or(id.clone());
        if source.is_none() {
            let message =
                format!("vLLM will look for {} on Hugging Face, since nothing says where its weights are", shown(name));
            let help = "add `weights = \"/path\"`, or give the model an `hf_id`";
            report.push(Diagnostic::new(Code::Doubtful, name.span, message).help(help));
        }
        let id = id.unwrap_or(name.value.clone());
        let source = source.unwrap_or(id.clone());
        let is_usual = served.given.precision.is_none() && served.precision == super::usual_precision(model);
        let has_fp8_weights = !is_usual && served.precision == Precision::Fp8;
        Self {
            served_name: (source != id && flags.served_name.is_none()).then_some(id),
            source,
            context: record.value(fields::CONTEXT),
            computed_in: if has_fp8_weights {
                (!hardware.chip.has(Precision::Bf16)).then_some(Precision::Fp16)
            } else {
                (!is_usual).then_some(served.precision)
            },
            has_fp8_weights,
            parallel: served.parallel,
            memory_fraction: flags.memory_fraction.is_none().then_some(served.budget.fraction),
        }
    }

    /// The words that say which model is served, which both sides of sysHAX must agree on.
    pub fn model_words(&self, program: &str, port: u64) -> Vec<Text> {
        let dtype = DTYPES.iter().find(|(_, precision)| Some(*precision) == self.computed_in);
        let flags = [
            ("--port", Some(text!("{port}"))),
            ("--served-model-name", self.served_name.clone()),
            ("--max-model-len", self.context.map(|tokens| text!("{tokens}"))),
            ("--dtype", dtype.map(|(name, _)| Text::new(name))),
            ("--quantization", self.has_fp8_weights.then(|| "fp8".into())),
        ];
        [program.into(), "serve".into(), self.source.clone()].into_iter().chain(words(flags)).collect()
    }

    pub fn command(&self, program: &str, port: u64) -> Vec<Text> {
        let Parallel { tensor, pipeline } = self.parallel;
        let flags = [
            ("--tensor-parallel-size", Some(text!("{tensor}"))),
            ("--pipeline-parallel-size", (pipeline > 1).then(|| text!("{pipeline}"))),
            ("--gpu-memory-utilization", self.memory_fraction.map(|fraction| text!("{fraction}"))),
        ];
        self.model_words(program, port).into_iter().chain(words(flags)).collect()
    }
}

/// The flags that have a value, each followed by it.
fn words<const N: usize>(flags: [(&'static str, Option<Text>); N]) -> impl Iterator<Item = Text> {
    flags.into_iter().filter_map(|(flag, value)| Some([Text::new_static(flag), value?])).flatten()
}
