//! SGLang: its flags, and how it is started. Every node runs the same command.

use std::sync::LazyLock;

use super::common::{self, Loading, above_one, number, switch};
use super::flags::{self, CommandLine, Flag};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Version, engine_setup};
use crate::estimate::{Adapters, Parallel};
use crate::kube::{Container, Content, Needs, Pod};
use crate::lang::schema::BlockSpec;
use crate::plan::{
    Context, Engine, FlagTable, MemoryBudget, Replica, Router, Serve, Served, Side, Speculation, Transfer, fields,
};

const NAME: &str = "sglang";

const MODEL: Flag = &["--model-path", "--model"];
/// The size of the whole group, of which each of `ATTENTION_DATA` copies of the attention has a part.
const TENSOR: Flag = &["--tp-size", "--tensor-parallel-size", "--tp"];
const PIPELINE: Flag = &["--pp-size", "--pipeline-parallel-size", "--pp"];
const DATA: Flag = &["--dp-size", "--data-parallel-size", "--dp"];
const ATTENTION_DATA: Flag = &["--attn-dp-size", "--attention-data-parallel-size"];
const EXPERTS: Flag = &["--ep-size", "--expert-parallel-size", "--ep"];
const CONTEXT: Flag = &["--context-length"];
const FRACTION: Flag = &["--mem-fraction-static"];
const NODES: Flag = &["--nnodes"];

const OLD_ATTENTION_DATA: &str = "--enable-dp-attention";
const MODE: Flag = &["--disaggregation-mode"];
const CONNECTOR: Flag = &["--disaggregation-transfer-backend"];

/// Where the side that prefills tells the other one of its ranks. The router reads it from the pod.
const BOOTSTRAP_PORT: u64 = 8_998;
const BOOTSTRAP: Flag = &["--disaggregation-bootstrap-port"];

static FLAGS: LazyLock<FlagTable> = LazyLock::new(|| FlagTable::read(include_str!("../../stdlib/sglang-flags.txt")));

pub static ENGINE: Engine = Engine {
    name: NAME,
    title: "SGLang",
    health: "/health",
    // It generates a token, and waits up to 20 seconds for that.
    health_seconds: Some(25),
    port_variable: "SGLANG_PORT",
    default_port: 30_000,
    default_host: "127.0.0.1",
    waiting_metric: "sglang:num_queue_reqs",
    flags: &FLAGS,
    reads_underscores: false,
    pads_experts_from: Version::new(1, 0, 0),
    address_variable: None,
    router: Router {
        image: "lmsysorg/sgl-model-gateway:v0.3.2",
        program: &["python3", "-m", "sglang_router.launch_router"],
        with_prefill: &["--pd-disaggregation"],
    },
    chip_block: &BlockSpec {
        keyword: NAME,
        doc: "How SGLang runs on this chip.",
        fields: &[engine_setup::FIELDS],
        ..BlockSpec::EMPTY
    },
    blocks: &[],
    sidecars: |_| &[],
    find,
    parse,
    split,
    budget: |_| MemoryBudget { fraction: 0.9, headroom: None },
    image: |context| common::image(&ENGINE, context),
    needs,
    launch,
};

fn find(container: &Container) -> Option<Vec<Spanned<Text>>> {
    container.command_lines().into_iter().find_map(|words| {
        let served = words
            .windows(2)
            .position(|pair| pair[0].rsplit('/').next() == Some(NAME) && pair[1].value == "serve")
            .map(|at| at + 2);
        let module = || words.iter().position(|word| word.value == "sglang.launch_server").map(|at| at + 1);
        Some(words[served.or_else(module)?..].to_vec())
    })
}

fn parse(words: &[Spanned<Text>]) -> Serve {
    let line = CommandLine::new(words);
    let copies = line.count(DATA);
    let is_old = line.place(&[OLD_ATTENTION_DATA]).is_some();
    let (whole_copies, sharing) = if is_old { (None, copies) } else { (copies, line.count(ATTENTION_DATA)) };
    let group = line.count(TENSOR);
    let inside = sharing.map_or(1, |copies| copies.value);
    let nodes = line.text(NODES).and_then(|nodes| Some(Spanned::new(nodes.parse::<u32>().ok()?.into(), nodes.span)));
    let refusals = [
        group
            .filter(|group| !group.is_multiple_of(inside))
            .map(|group| Spanned::new("its data parallelism of the attention must divide this size", group.span)),
        whole_copies
            .filter(|copies| copies.value > 1 && nodes.is_some_and(|nodes: Spanned<u64>| nodes.value > 1))
            .map(|copies| Spanned::new(ONE_NODE, copies.span)),
    ];
    Serve {
        source: line.text(MODEL).or_else(|| words.first().filter(|word| !word.starts_with('-')).cloned()),
        tensor: group.map(|group| Spanned::new((*group / inside).max(1), group.span)),
        pipeline: line.count(PIPELINE),
        data: whole_copies
            .or(sharing)
            .map(|first| Spanned::new(whole_copies.map_or(1, |copies| copies.value) * inside, first.span)),
        sharing_experts: sharing.or(whole_copies.map(|copies| Spanned::new(1, copies.span))),
        expert_parallel: line.count(EXPERTS).map(|size| Spanned::new(*size > 1, size.span)),
        nodes,
        spans_nodes: line.place(NODES).is_some(),
        context: line.tokens(CONTEXT),
        memory_fraction: line.fraction(FRACTION),
        batch_sequences: line.count(&["--max-running-requests"]).map(|count| count.value),
        stretches_context: line.place(&["--json-model-override-args"]).is_some(),
        refusals: refusals.into_iter().flatten().collect(),
        cache_shards: line.count(&["--dcp-size", "--decode-context-parallel-size"]).map(|size| size.value),
        speculation: speculation(&line),
        adapters: line.count(&["--max-lora-rank"]).map(|rank| Adapters {
            slots: line.count(&["--max-loras-per-batch"]).map_or(8, |slots| slots.value),
            rank: rank.value,
        }),
        transfer: transfer(&line),
        page: line.count(&["--page-size"]),
        is_opaque: line.has_unread_value() || line.place(&["--config"]).is_some(),
        ..common::parse(&line)
    }
}

fn transfer(line: &CommandLine<'_>) -> Option<Transfer> {
    let mode = line.text(MODE)?;
    let side = Side::named(&mode).filter(|side| side.is_half())?;
    Some(Transfer {
        side: Spanned::new(side, mode.span),
        connector: line.text(CONNECTOR).map_or("mooncake".into(), |name| name.value),
    })
}

fn speculation(line: &CommandLine<'_>) -> Option<Spanned<Speculation>> {
    let method = line.text(&["--speculative-algorithm", "--speculative-algo"])?;
    let model = line.text(&["--speculative-draft-model-path", "--speculative-draft-model"]).map(|name| name.value);
    let uses_own_layer = model.is_none() && ["EAGLE", "NEXTN"].contains(&method.as_str());
    Some(Spanned::new(Speculation { method: method.value, model, uses_own_layer }, method.span))
}

fn needs(context: &Context<'_>, served: &Served) -> Needs {
    let mut needs = common::needs(context, served);
    if served.side == Side::Prefill {
        let port =
            served.given.flags.iter().rfind(|(flag, _)| flag.value == BOOTSTRAP[0]).and_then(|(_, port)| port.clone());
        needs.on_pod.annotations.push(("sglang.ai/bootstrap-port".into(), port.unwrap_or(text!("{BOOTSTRAP_PORT}"))));
    }
    if common::writes_transfer(served) {
        if let Some(backend) = common::nixl_backend(context) {
            needs.env.set("SGLANG_DISAGGREGATION_NIXL_BACKEND", Content::text(backend.clone()));
        }
        // Sides whose tensor sizes differ need it to regroup the heads. It refuses a latent cache, and stages.
        if served.parallel.pipeline == 1 && served.model.as_ref().is_some_and(|model| model.latent.is_none()) {
            needs.env.set("SGLANG_DISAGG_STAGING_BUFFER", Content::number(1));
        }
    }
    needs
}

const ONE_NODE: &str = "`--dp-size` works on one node only; on several, use `--attn-dp-size`";

/// By default the whole replica shares each layer. Its copies stand inside that group where they must, or share
/// experts.
fn split(given: &Serve, nodes: u64, per_node: u64) -> Parallel {
    let data = given.data.map_or(1, |copies| copies.value);
    let rest = |taken: u64| (per_node * nodes / data / taken).max(1);
    let pipeline = given.pipeline.map_or(given.tensor.map_or(1, |tensor| rest(tensor.value)), |stages| stages.value);
    let tensor = given.tensor.map_or(rest(pipeline), |tensor| tensor.value);
    let is_inside = nodes > 1 || given.has_whole_experts();
    let sharing = given.sharing_experts.map_or(if is_inside { data } else { 1 }, |copies| copies.value);
    Parallel { tensor, pipeline, data, expert_shards: tensor.saturating_mul(sharing) }
}

fn launch(context: &Context<'_>, served: &Served, port: &str, mut leader: Pod) -> Replica {
    let loading = Loading::new(context, served);
    let given = &served.given;
    let main = &mut leader.containers[0];
    let Parallel { tensor, pipeline, data, expert_shards: group } = served.parallel;
    let sharing = group / tensor;
    let is_spread = served.nodes > 1;
    if let Some(copies) = given.data.filter(|_| is_spread && data > sharing) {
        context.report.push(Diagnostic::new(
            Code::Parallelism,
            copies.span,
            format!("SGLang refuses this: {ONE_NODE}"),
        ));
    }
    let is_on = |setting: Option<Spanned<bool>>| setting.is_some_and(|setting| setting.value);
    let when_spread = |value: &str| is_spread.then(|| Text::new(value));
    let [size, rank, first_host] = common::place_in_replica(context);
    let first: [(Flag, Option<Text>); 2] =
        [(MODEL, Some(loading.source.clone())), (flags::HOST, Some("0.0.0.0".into()))];
    let when_split = |value: &str| common::writes_transfer(served).then(|| Text::new(value));
    let last: [(Flag, Option<Text>); 14] = [
        (MODE, when_split(served.side.name())),
        (CONNECTOR, when_split("nixl")),
        (BOOTSTRAP, number(BOOTSTRAP_PORT).filter(|_| served.side == Side::Prefill)),
        (TENSOR, number(group)),
        (PIPELINE, above_one(pipeline)),
        (DATA, above_one(data / sharing)),
        (ATTENTION_DATA, above_one(sharing)),
        (EXPERTS, number(group).filter(|_| is_on(given.expert_parallel))),
        (flags::CACHE_DTYPE, is_on(given.has_fp8_cache).then(|| "fp8_e4m3".into())),
        // Unset, SGLang works it out, and leaves room for the activations that come on top.
        (FRACTION, given.memory_fraction.and_then(|fraction| number(fraction.value))),
        (
            &["--enable-metrics"],
            switch(context.record.blocks.iter().any(|block| block.spec.keyword == fields::AUTOSCALE_KEYWORD)),
        ),
        (NODES, when_spread(size)),
        (&["--node-rank"], when_spread(rank)),
        (&["--dist-init-addr", "--nccl-init-addr"], when_spread(&format!("{first_host}:20000"))),
    ];
    let settings =
        CommandLine::new(&main.args).missing(first.into_iter().chain(loading.settings(port, CONTEXT)).chain(last));
    main.run([NAME.into(), "serve".into()].into_iter().chain(settings));
    Replica { worker: is_spread.then(|| leader.clone()), leader, all_serve: false }
}
