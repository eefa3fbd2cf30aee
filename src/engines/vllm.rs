//! vLLM: its flags, and how it is started on one node and on several.

use std::sync::LazyLock;

use super::common::{self, Loading, above_one, number, switch};
use super::flags::{self, CommandLine, Flag};
use super::syshax;
use crate::base::data::map;
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Chip, EngineSetup, Version, engine_setup};
use crate::estimate::{Adapters, Parallel};
use crate::kube::expansion::verbatim;
use crate::kube::{Container, Content, Needs, Pod};
use crate::lang::schema::{BlockSpec, Record};
use crate::plan::{
    Context, Engine, FlagTable, MemoryBudget, Replica, Router, Serve, Served, Side, Speculation, Transfer, fields,
};

const NAME: &str = "vllm";
/// The name of the images whose entry point it is.
const IMAGE: &str = "vllm-openai";

const TENSOR: Flag = &["--tensor-parallel-size", "-tp", "--tensor-parallel"];
const PIPELINE: Flag = &["--pipeline-parallel-size", "-pp", "--pipeline-parallel"];
const DATA: Flag = &["--data-parallel-size", "-dp"];
const LOCAL_DATA: Flag = &["--data-parallel-size-local", "-dpl"];
const HYBRID: Flag = &["--data-parallel-hybrid-lb", "-dph"];
const EXTERNAL: Flag = &["--data-parallel-external-lb", "-dpe", "--data-parallel-rank", "-dpn"];
const MULTI_PORT: Flag = &["--data-parallel-multi-port-external-lb", "-dpm"];
const EXPERTS: Flag = &["--enable-expert-parallel", "-ep"];
const NO_EXPERTS: Flag = &["--no-enable-expert-parallel"];
const CONTEXT: Flag = &["--max-model-len"];
const FRACTION: Flag = &["--gpu-memory-utilization"];
const EXECUTOR: Flag = &["--distributed-executor-backend"];
const NODES: Flag = &["--nnodes", "-n"];
const RANK: Flag = &["--node-rank", "-r"];
const LEADER: Flag = &["--master-addr"];
const HEADLESS: Flag = &["--headless"];
const TRANSFER: Flag = &["--kv-transfer-config"];
const API_SERVERS: Flag = &["--api-server-count", "-asc"];

const NIXL_CONNECTOR: &str = "NixlConnector";
const ROLES: [(&str, Side); 3] =
    [("kv_producer", Side::Prefill), ("kv_consumer", Side::Decode), ("kv_both", Side::Whole)];
const SIDE_CHANNEL_HOST: &str = "VLLM_NIXL_SIDE_CHANNEL_HOST";

static FLAGS: LazyLock<FlagTable> = LazyLock::new(|| FlagTable::read(include_str!("../../stdlib/vllm-flags.txt")));

/// Starts Ray, waits for every host to join, then runs its arguments.
const RAY_LEADER: &str = r#"ray start --head --port=6379
alive='import ray; ray.init(address="auto", logging_level="error"); print(sum(n["Alive"] for n in ray.nodes()))'
until [ "$(python3 -c "$alive")" -ge "$ACCEL_NUM_NODES" ]; do sleep 5; done
exec "$@"
"#;
const RAY_WORKER: &str = r#"until ray start --address="$ACCEL_COORDINATOR:6379" --block; do sleep 5; done"#;

pub static ENGINE: Engine = Engine {
    name: NAME,
    title: "vLLM",
    health: "/health",
    health_seconds: None,
    port_variable: "VLLM_PORT",
    default_port: 8_000,
    default_host: "0.0.0.0",
    waiting_metric: "vllm:num_requests_waiting",
    flags: &FLAGS,
    reads_underscores: true,
    pads_experts_from: Version::new(0, 29, 0),
    address_variable: Some(SIDE_CHANNEL_HOST),
    router: Router {
        image: "vllm/vllm-router:v0.1.17",
        program: &["vllm-router"],
        with_prefill: &["--vllm-pd-disaggregation"],
    },
    chip_block: &BlockSpec {
        keyword: NAME,
        doc: "How vLLM runs on this chip.",
        fields: &[engine_setup::FIELDS],
        ..BlockSpec::EMPTY
    },
    blocks: &[&syshax::BLOCK],
    sidecars: |record| {
        if record.block(&syshax::BLOCK).is_some() { &[syshax::ACCELERATOR_SIDE, syshax::CPU_SIDE] } else { &[] }
    },
    find,
    parse,
    split,
    budget,
    image,
    needs,
    launch,
};

pub(super) fn setup(chip: &Chip) -> Option<&EngineSetup> {
    chip.engine(NAME)
}

fn find(container: &Container) -> Option<Vec<Spanned<Text>>> {
    let is_program = |word: &str| word.rsplit('/').next().is_some_and(|program| program.starts_with(NAME));
    let after_program = |words: Vec<Spanned<Text>>| {
        let served =
            words.windows(2).position(|pair| is_program(&pair[0]) && pair[1].value == "serve").map(|at| at + 2);
        let module = || {
            words
                .iter()
                .position(|word| word.starts_with("vllm.entrypoints.") && word.ends_with("api_server"))
                .map(|at| at + 1)
        };
        Some(words[served.or_else(module)?..].to_vec())
    };
    // A client may have the server in its name too, but not at the start, and gets none of its flags.
    let image = container.image.as_ref().and_then(|image| image.rsplit('/').next()).unwrap_or_default();
    let has_flags = container.args.iter().any(|word| word.starts_with("--model"));
    let is_entry_point =
        container.command.is_empty() && (image.starts_with(IMAGE) || (image.contains(IMAGE) && has_flags));
    let lines = container.command_lines();
    lines.iter().cloned().find_map(after_program).or(is_entry_point.then(|| lines.concat()))
}

fn parse(words: &[Spanned<Text>]) -> Serve {
    let line = CommandLine::new(words);
    let fits_context = line.text(CONTEXT).is_some_and(|tokens| matches!(tokens.as_str(), "auto" | "-1"));
    let data = line.count(DATA);
    let headless = line.place(HEADLESS);
    let is_external = line.place(EXTERNAL).is_some();
    // A first rank turns the hybrid mode on by itself.
    let is_hybrid = line.place(HYBRID).is_some()
        || (headless.is_none() && line.place(&["--data-parallel-start-rank", "-dpr"]).is_some());
    let refusals = [
        headless
            .filter(|_| is_hybrid)
            .map(|span| Spanned::new("with hybrid load balancing every node serves, so none can be headless", span)),
        line.place(HYBRID)
            .filter(|_| is_external)
            .map(|span| Spanned::new("load balancing is either hybrid or external", span)),
        line.text(EXECUTOR)
            .filter(|name| name.value == "ray" && line.text(NODES).is_some_and(|nodes| nodes.value != "1"))
            .map(|name| {
                Spanned::new("`--nnodes` joins the nodes without Ray, so the executor cannot be ray", name.span)
            }),
    ];
    let transfer = transfer(&line);
    let on = |flag: Flag, value: bool| line.place(flag).map(|span| Spanned::new(value, span));
    Serve {
        source: line.text(&["--model"]).or_else(|| words.first().filter(|word| !word.starts_with('-')).cloned()),
        tensor: line.count(TENSOR),
        has_tensor_flag: line.place(TENSOR).is_some(),
        pipeline: line.count(PIPELINE),
        data,
        local_data: line.count(LOCAL_DATA).or(line.place(EXTERNAL).map(|span| Spanned::new(1, span))),
        expert_parallel: on(NO_EXPERTS, false).or(on(EXPERTS, true)),
        nodes: line.text(NODES).and_then(|nodes| Some(Spanned::new(nodes.parse::<u32>().ok()?.into(), nodes.span))),
        spans_nodes: line.place(NODES).is_some() || line.text(EXECUTOR).is_some_and(|name| name.value == "ray"),
        balances_outside: is_hybrid || is_external || line.place(MULTI_PORT).is_some(),
        headless,
        context: if fits_context { None } else { line.tokens(CONTEXT) },
        fits_context,
        memory_fraction: line.fraction(FRACTION),
        batch_sequences: line.count(&["--max-num-seqs"]).map(|count| count.value),
        batch_tokens: line.tokens(&["--max-num-batched-tokens"]).map(|count| count.value),
        stretches_context: line.place(&["--hf-overrides", "--rope-scaling"]).is_some()
            || words.iter().any(|word| word.starts_with("--hf-overrides.")),
        refusals: refusals.into_iter().flatten().collect(),
        cache_shards: line.count(&["--decode-context-parallel-size", "-dcp"]).map(|size| size.value),
        speculation: speculation(&line),
        adapters: line.place(&["--enable-lora"]).map(|_| Adapters {
            slots: line.count(&["--max-loras"]).map_or(1, |slots| slots.value),
            rank: line.count(&["--max-lora-rank"]).map_or(16, |rank| rank.value),
        }),
        transfer,
        page: line.count(&["--block-size"]),
        has_port_per_copy: line.place(MULTI_PORT).is_some(),
        external_copies: line.place(EXTERNAL),
        unchunked: line.place(&["--no-enable-chunked-prefill"]),
        is_opaque: line.has_unread_value() || line.place(&["--config", "--omni"]).is_some(),
        ..common::parse(&line)
    }
}

fn transfer(line: &CommandLine<'_>) -> Option<Transfer> {
    let settings = line.json(TRANSFER)?;
    let (_, side) = ROLES.iter().find(|(role, _)| settings.get("kv_role").text() == Some(role))?;
    Some(Transfer { side: Spanned::new(*side, settings.span), connector: settings.get("kv_connector").text()?.into() })
}

fn speculation(line: &CommandLine<'_>) -> Option<Spanned<Speculation>> {
    let settings = line.json(&["--speculative-config", "-sc"])?;
    let method = settings.get("method").text().unwrap_or_default();
    let model = settings.get("model").text().filter(|name| !["ngram", "[ngram]", "suffix"].contains(name));
    let uses_own_layer = method.ends_with("mtp") && model.is_none();
    Some(Spanned::new(
        Speculation { method: method.into(), model: model.map(Text::new), uses_own_layer },
        settings.span,
    ))
}

/// By default a node shares each layer, and the nodes are a pipeline.
fn split(given: &Serve, nodes: u64, per_node: u64) -> Parallel {
    let devices = (per_node * nodes / given.copies_on(nodes)).max(1);
    let rest = |taken: u64| (devices / taken).max(1);
    let (tensor, pipeline) = match (given.tensor, given.pipeline) {
        (None, None) => (per_node.min(devices), rest(per_node)),
        // The flag means what it means to vLLM, which makes no stages within a node.
        (Some(tensor), None) if given.has_tensor_flag => (tensor.value, rest(tensor.value.max(per_node))),
        (Some(tensor), None) => (tensor.value, rest(tensor.value)),
        (None, Some(pipeline)) => (rest(pipeline.value), pipeline.value),
        (Some(tensor), Some(pipeline)) => (tensor.value, pipeline.value),
    };
    Parallel::new(tensor, pipeline, given.data.map_or(1, |copies| copies.value))
}

fn budget(record: Option<&Record>) -> MemoryBudget {
    match record {
        Some(record) if record.block(&syshax::BLOCK).is_some() => syshax::BUDGET,
        Some(_) => MemoryBudget { fraction: 0.9, headroom: None },
        None => MemoryBudget { fraction: 0.92, headroom: None },
    }
}

fn image(context: &Context<'_>) -> Option<Text> {
    match context.record.block(&syshax::BLOCK) {
        Some(_) => setup(&context.hardware.chip)?.offload_image.clone(),
        None => common::image(&ENGINE, context),
    }
}

fn needs(context: &Context<'_>, served: &Served) -> Needs {
    let mut needs =
        context.record.block(&syshax::BLOCK).map(|block| syshax::needs(block, context, served)).unwrap_or_default();
    needs.add(&common::needs(context, served));
    if served.given.transfer.as_ref().is_some_and(Transfer::is_nixl) {
        let on_slurm = || Content::text("$(SLURMD_NODENAME)");
        needs.env.set(SIDE_CHANNEL_HOST, context.owner.map_or_else(on_slurm, |_| Content::pod_field("status.podIP")));
    }
    if served.side.is_behind_router() {
        // The router keeps an idle connection for longer than vLLM would.
        needs.env.set("VLLM_HTTP_TIMEOUT_KEEP_ALIVE", Content::number(120));
    }
    needs
}

fn launch(context: &Context<'_>, served: &Served, port: &str, mut leader: Pod) -> Replica {
    let loading = Loading::new(context, served);
    let args = leader.containers[0].args.clone();
    if let Some(block) = context.record.block(&syshax::BLOCK) {
        return Replica {
            leader: syshax::launch(block, context, served, loading, leader),
            worker: None,
            all_serve: false,
        };
    }
    let line = CommandLine::new(&args);
    let drain = context.record.value(fields::DRAIN).and_then(number);
    let more = [(&["--shutdown-timeout"][..], drain), (TRANSFER, transfer_settings(context, served))];
    let command = [command(NAME, &loading, served, port, &line), line.missing(more)].concat();
    if served.nodes == 1 {
        leader.containers[0].run(command);
        return Replica { leader, worker: None, all_serve: false };
    }
    let mut worker = leader.clone();
    let joined = |flag: Flag, value: &str| line.place(flag).is_none().then(|| text!("{}={value}", flag[0]));
    if setup(&context.hardware.chip).is_some_and(|setup| setup.ray) {
        let script = |text: &str| ["bash", "-e", "-c", &verbatim(text)].map(Text::new).to_vec();
        leader.containers[0].run(
            [script(RAY_LEADER), vec!["leader".into()], command].concat().into_iter().chain(joined(EXECUTOR, "ray")),
        );
        worker.containers[0].run(script(RAY_WORKER));
        worker.containers[0].args.clear();
        return Replica { leader, worker: Some(worker), all_serve: false };
    }
    // vLLM picks this executor by itself only on CUDA. It derives each node's data-parallel ranks from the other three.
    let [size, rank, first_host] = common::place_in_replica(context);
    let joining = [(EXECUTOR, "mp"), (NODES, size), (RANK, rank), (LEADER, first_host)];
    let command: Vec<Text> =
        command.into_iter().chain(joining.into_iter().filter_map(|(flag, value)| joined(flag, value))).collect();
    let all_serve = served.given.balances_outside;
    leader.containers[0].run(command.clone());
    worker.containers[0].run([command, line.missing([(HEADLESS, switch(!all_serve))])].concat());
    if !all_serve {
        worker.containers[0].args = without(API_SERVERS, &args);
    }
    Replica { leader, worker: Some(worker), all_serve }
}

/// The words without a flag and its value.
fn without(flag: Flag, words: &[Spanned<Text>]) -> Vec<Spanned<Text>> {
    let mut kept = Vec::new();
    let mut rest = words.iter();
    while let Some(word) = rest.next() {
        if CommandLine::new(std::slice::from_ref(word)).place(flag).is_none() {
            kept.push(word.clone());
        } else if !word.contains('=') {
            rest.next();
        }
    }
    kept
}

fn transfer_settings(context: &Context<'_>, served: &Served) -> Option<Text> {
    let (role, _) = ROLES.iter().find(|(_, side)| *side == served.side && common::writes_transfer(served))?;
    let backends = common::nixl_backend(context).map(|name| map! { "backends" => vec![name] });
    let settings =
        map! { "kv_connector" => NIXL_CONNECTOR, "kv_role" => *role, "kv_connector_extra_config" => backends };
    serde_json::to_string(&settings).ok().map(Text::from)
}

/// The words that say which model is served, which both sides of sysHAX must agree on. `line` is the user's own words.
pub(super) fn model_words(program: &str, loading: &Loading, port: &str, line: &CommandLine<'_>) -> Vec<Text> {
    [vec![program.into(), "serve".into(), loading.source.clone()], line.missing(loading.settings(port, CONTEXT))]
        .concat()
}

pub(super) fn command(
    program: &str,
    loading: &Loading,
    served: &Served,
    port: &str,
    line: &CommandLine<'_>,
) -> Vec<Text> {
    let Parallel { tensor, pipeline, data, .. } = served.parallel;
    let given = &served.given;
    let is_on = |setting: Option<Spanned<bool>>| setting.is_some_and(|setting| setting.value);
    let needs_local_size = given.balances_outside && line.place(EXTERNAL).is_none();
    let settings = [
        (TENSOR, number(tensor)),
        (PIPELINE, above_one(pipeline)),
        (DATA, above_one(data)),
        (LOCAL_DATA, number(data.div_ceil(served.nodes)).filter(|_| needs_local_size)),
        (EXPERTS, switch(is_on(given.expert_parallel))),
        (flags::CACHE_DTYPE, is_on(given.has_fp8_cache).then(|| "fp8".into())),
        (FRACTION, number(given.memory_fraction.map_or(served.budget.fraction, |fraction| fraction.value))),
    ];
    [model_words(program, loading, port, line), line.missing(settings)].concat()
}
