//! A service's own fields: its port and probes, its engine, and the model that it serves.

use super::{Checker, blocks};
use crate::base::data::map;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::engines;
use crate::estimate::{Parallel, nearest_precision};
use crate::kube::Pod;
use crate::lang::schema::{FieldName, Given, Record};
use crate::plan::{Context, Replica, Serve, Served, Server, fields};

/// Fields that mean nothing without an engine, or at least a model to check.
const OF_ENGINE: [FieldName; 5] = [
    fields::WEIGHTS.name,
    fields::TENSOR_PARALLEL.name,
    fields::PIPELINE_PARALLEL.name,
    fields::CONTEXT.name,
    fields::PRECISION.name,
];

pub fn server(record: &Record, report: &Reporter) -> Server {
    if let Some(health) = record.get(fields::HEALTH).filter(|health| health.value != "tcp" && !health.starts_with('/'))
    {
        let error = Diagnostic::new(Code::InvalidValue, health.span, "`health` is a path or \"tcp\"");
        report.push(error.help(format!("write \"/{}\"", health.value)).fix(format!("\"/{}\"", health.value)));
    }
    let engine = record.get(blocks::ENGINE);
    match engine {
        Some(engine) => check_with_engine(record, engine.span, report),
        None if record.may_have(blocks::ENGINE) => {}
        None => check_without_engine(record, report),
    }
    Server {
        replicas: record.value(fields::REPLICAS).map_or(Some(1), |replicas| replicas.as_amount()),
        port: record.get(fields::PORT).unwrap_or(Spanned::nowhere(fields::DEFAULT_PORT)),
        health: record.value(fields::HEALTH).or(engine.map(|engine| engine.health.into())),
        exposure: record.value(fields::EXPOSE).unwrap_or_default(),
    }
}

fn check_with_engine(record: &Record, engine: Span, report: &Reporter) {
    record.require(fields::MODEL, "\"llama-3.1-8b\"", report);
    for Given { name, key, .. } in
        [fields::COMMAND.name, fields::SCRIPT.name].into_iter().filter_map(|name| record.field(name))
    {
        let error = Diagnostic::new(
            Code::Conflict,
            *key,
            format!("the engine supplies the command, so there can be no `{name}`"),
        );
        report.push(
            error
                .label(engine, "the engine")
                .help(format!("pass further flags in `args`; `{name} = null` drops an inherited one")),
        );
    }
}

fn check_without_engine(record: &Record, report: &Reporter) {
    // The other fields at least describe the model for its check.
    if let Some(weights) = record.span(fields::WEIGHTS).filter(|_| record.may_have(fields::MODEL)) {
        let warning = Diagnostic::new(Code::Doubtful, weights, "`weights` does nothing without an engine");
        report.push(warning.help("pass the path to your own command, or add `engine`"));
    }
    let given = OF_ENGINE.iter().filter_map(|name| Some((name.0, record.field(*name)?.key)));
    let blocks = engines::ALL
        .iter()
        .flat_map(|engine| engine.blocks)
        .filter_map(|spec| Some((spec.keyword, record.block(spec)?.name.span)));
    for (name, span) in given.filter(|_| !record.may_have(fields::MODEL)).chain(blocks) {
        let error = Diagnostic::new(Code::Unsupported, span, format!("`{name}` does nothing without an engine"));
        report.push(error.help(format!("add `engine = \"{}\"`, or pass it to your own command", engines::ALL[0].name)));
    }
}

impl Checker<'_, '_> {
    /// The model of a service. Without an engine it is still checked, for a command of the user's own that loads it.
    pub(super) fn served(
        &self,
        Context { record, hardware, .. }: &Context<'_>,
        args: &[Spanned<Text>],
    ) -> Option<Served> {
        let name = record.get(fields::MODEL).filter(|_| !record.has_failure())?;
        let model = match self.catalog.model(self.module, &name) {
            Some(known) => Some(known?),
            None => None,
        };
        let engine = record.value(blocks::ENGINE).unwrap_or(engines::ALL[0]);
        let flags = (engine.parse)(args);
        let given = Serve {
            tensor: flags.tensor.or(record.get(fields::TENSOR_PARALLEL)),
            pipeline: flags.pipeline.or(record.get(fields::PIPELINE_PARALLEL)),
            context: record.get(fields::CONTEXT).or(flags.context),
            precision: record.get(fields::PRECISION),
            ..flags
        };
        let per_node = hardware.processes_per_node();
        // With data parallelism, each copy of the model has its own devices.
        let devices = (per_node * hardware.shape.nodes / given.data.map_or(1, |copies| copies.value)).max(1);
        let rest = |taken: u64| (devices / taken).max(1);
        let (tensor, pipeline) = match (given.tensor, given.pipeline) {
            (None, None) => (per_node.min(devices), rest(per_node)),
            (Some(tensor), None) => (tensor.value, rest(tensor.value)),
            (None, Some(pipeline)) => (rest(pipeline.value), pipeline.value),
            (Some(tensor), Some(pipeline)) => (tensor.value, pipeline.value),
        };
        let usual = nearest_precision(&hardware.chip, engines::usual_precision(model.as_deref()));
        Some(Served {
            engine,
            name,
            model,
            precision: given.precision.map_or(usual, |precision| precision.value),
            given,
            parallel: Parallel { tensor, pipeline },
            devices,
            budget: (engine.budget)(Some(record)),
            checks_memory: record.value(fields::CHECK_MEMORY) != Some(false),
        })
    }
}

/// Makes a pod the one that serves. `served` is given if an engine starts it.
pub fn serve(context: &Context<'_>, server: &Server, served: Option<&Served>, pod: Pod) -> Replica {
    let port = server.port.value;
    let mut replica = match served {
        Some(served) => (served.engine.launch)(context, served, port, pod),
        None => Replica { worker: (context.hardware.shape.nodes > 1).then(|| pod.clone()), leader: pod },
    };
    let main = &mut replica.leader.containers[0];
    main.listen("http", server.port);
    main.probe = server.health.as_deref().map(|health| match health {
        "tcp" => map! { "tcpSocket" => map! { "port" => port } },
        path => map! { "httpGet" => map! { "path" => path, "port" => port } },
    });
    replica
}
