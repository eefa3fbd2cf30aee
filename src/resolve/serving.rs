//! A service's own fields: its port, its probes, how it is scaled and how it stops.

use super::keys::ENGINE;
use super::served;
use crate::base::data::map;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::units::duration_text;
use crate::engines;
use crate::kube::{Pod, Port};
use crate::lang::schema::{Applies, BlockSpec, Form, Given, INT32, Record, keys};
use crate::plan::fields::{self, Exposure};
use crate::plan::{Autoscale, Context, Engine, Replica, Served, Server, Side};

keys! {
    static AUTOSCALE_FIELDS;
    MIN: u64 = "min", Form::AMOUNT, "The fewest replicas. Default 1.";
    MAX: u64 = "max", Form::COUNT, "The most replicas. Required. Room, quota and cost are judged at this number.";
    WAITING: f64 = "waiting", Form::NUMBER,
        "The waiting requests of one replica above which another is added. Default 5.";
    METRIC: Text = "metric", Form::TEXT, "Another metric to hold at `waiting`. It is required without an engine.";
    PROMETHEUS: Text = "prometheus", Form::TEXT, "The address of a Prometheus. With it, KEDA scales the service.";
}

pub static AUTOSCALE: BlockSpec = BlockSpec {
    keyword: fields::AUTOSCALE_KEYWORD,
    doc: "Scales the service by the requests that wait, with a HorizontalPodAutoscaler or a KEDA ScaledObject.",
    fields: &[AUTOSCALE_FIELDS],
    ..BlockSpec::EMPTY
};

/// KEDA puts `keda-hpa-` before it.
const LONGEST_NAME_UNDER_KEDA: usize = 54;
/// The seconds in which every proxy learns that a stopping pod takes no new requests.
const UNLISTING_SECONDS: u64 = 15;
/// The seconds that a drained server gets to end in.
const EXIT_SECONDS: u64 = 15;
pub const SECONDS_AROUND_A_DRAIN: u64 = UNLISTING_SECONDS + EXIT_SECONDS;

pub fn server(record: &Record, side: Side, report: &Reporter) -> Server {
    if let Some(health) = record.get(fields::HEALTH).filter(|health| health.value != "tcp" && !health.starts_with('/'))
    {
        let error = Diagnostic::new(Code::InvalidValue, health.span, "`health` is a path or \"tcp\"");
        report.push(error.help(format!("write \"/{}\"", health.value)).fix(format!("\"/{}\"", health.value)));
    }
    let engine = record.get(ENGINE);
    match engine {
        Some(engine) => check_with_engine(record, *engine, engine.span, report),
        None if record.may_have(ENGINE) => {}
        None => check_without_engine(record, report),
    }
    // The service's scaling holds for `prefill` too, unless that has a number of its own.
    let is_fixed =
        side == Side::Prefill && record.raw(fields::REPLICAS).is_some_and(|count| count.as_amount().is_some());
    let autoscale = record.block(&AUTOSCALE).filter(|_| !is_fixed).and_then(|block| autoscale(block, record, report));
    let replicas = record.value(fields::REPLICAS).map_or(Some(1), |replicas| replicas.as_amount());
    Server {
        replicas: if autoscale.is_some() { None } else { replicas },
        port: record.get(fields::PORT).unwrap_or(Spanned::nowhere(fields::DEFAULT_PORT)),
        takes_port_of_job: false,
        service_port: record.value(fields::SERVICE_PORT),
        health: record.value(fields::HEALTH).or(engine.map(|engine| engine.health.into())),
        exposure: if side.is_behind_router() {
            Exposure::None
        } else {
            record.value(fields::EXPOSE).unwrap_or_default()
        },
        all_pods_serve: false,
        autoscale,
        surge: record.span_if_on(fields::SURGE),
    }
}

fn autoscale(block: &Record, service: &Record, report: &Reporter) -> Option<Autoscale> {
    block.require(MAX, "8", report);
    if !service.may_have(ENGINE) {
        block.require(METRIC, "\"requests_waiting\"", report);
    }
    if let Some(replicas) = service.raw(fields::REPLICAS).filter(|replicas| replicas.as_amount().is_some()) {
        let message = "a service that is scaled cannot have a fixed number of `replicas`";
        let help = "remove it, or set `replicas = \"auto\"`: each `apply` would undo the scaling";
        report.push(Diagnostic::new(Code::Conflict, replicas.span, message).help(help));
    }
    let least = block.value(MIN).unwrap_or(1);
    let most = block.value(MAX)?;
    if least > most {
        let message = format!("`min` is {least}, which is above the `max` of {most}");
        report.push(Diagnostic::new(Code::Conflict, block.at(MIN), message).help("swap them"));
    }
    if least == 0 && (block.raw(PROMETHEUS).is_none() || block.raw(METRIC).is_none()) {
        let message = "with no replica left, none could report a waiting request";
        let help = "use 1, or give `prometheus` and a `metric` from outside the pods";
        report.push(Diagnostic::new(Code::InvalidValue, block.at(MIN), message).help(help));
    }
    if let Some(zero) = block.get(WAITING).filter(|target| target.value == 0.0) {
        let error = Diagnostic::new(Code::InvalidValue, zero.span, "`waiting` must be more than zero");
        report.push(error.help("use 1 or more"));
    }
    if let Some(address) = block.get(PROMETHEUS)
        && !address.starts_with("http://")
        && !address.starts_with("https://")
    {
        let error = Diagnostic::new(Code::InvalidValue, address.span, "`prometheus` is a URL");
        report.push(error.help("write it as \"http://prometheus.monitoring:9090\""));
    }
    if block.may_have(PROMETHEUS) && service.name.len() > LONGEST_NAME_UNDER_KEDA {
        let length = service.name.len();
        let message = format!("this name has {length} characters, and KEDA takes at most {LONGEST_NAME_UNDER_KEDA}");
        report.push(Diagnostic::new(Code::NameTooLong, service.name.span, message).help("shorten it"));
    }
    let metric = block.value(METRIC).or_else(|| Some(service.value(ENGINE)?.waiting_metric.into()))?;
    Some(Autoscale {
        least,
        most,
        target: block.value(WAITING).unwrap_or(5.0),
        metric,
        prometheus: block.value(PROMETHEUS),
    })
}

fn check_with_engine(record: &Record, engine: &Engine, span: Span, report: &Reporter) {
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
                .label(span, "the engine")
                .help(format!("pass further flags in `args`; `{name} = null` drops an inherited one")),
        );
    }
    for other in engines::ALL.iter().filter(|other| other.name != engine.name) {
        for block in other.blocks.iter().filter_map(|spec| record.block(spec)) {
            let error = Diagnostic::new(
                Code::Unsupported,
                block.name.span,
                format!("`{}` is for {}", block.spec.keyword, other.title),
            );
            report.push(error.label(span, "the engine").help("remove it"));
        }
    }
}

fn check_without_engine(record: &Record, report: &Reporter) {
    // The other fields at least describe the model for its check.
    if let Some(weights) = record.span(fields::WEIGHTS)
        && record.may_have(fields::MODEL)
    {
        let warning = Diagnostic::new(Code::Doubtful, weights, "`weights` does nothing without an engine")
            .topic(Topic::UnusedField);
        report.push(warning.help("pass the path to your own command, or add `engine`"));
    }
    let mut idle: Vec<(&str, Span)> = Vec::new();
    if !record.may_have(fields::MODEL) {
        idle.extend(record.fields_that(Applies::ToModel).map(|field| (field.name.0, field.key)));
        idle.extend(record.block(&served::LOAD).map(|block| (block.spec.keyword, block.name.span)));
    }
    let blocks = engines::ALL.iter().flat_map(|engine| engine.blocks).filter_map(|spec| record.block(spec));
    idle.extend(blocks.map(|block| (block.spec.keyword, block.name.span)));
    for (name, span) in idle {
        let error = Diagnostic::new(Code::Unsupported, span, format!("`{name}` does nothing without an engine"));
        report.push(error.help(format!("add `engine = \"{}\"`, or pass it to your own command", engines::ALL[0].name)));
    }
}

/// Makes a pod the one that serves. `served` is given if an engine starts it.
pub fn serve(context: &Context<'_>, server: &mut Server, served: Option<&Served>, pod: Pod) -> Replica {
    // The flags of an engine in a sidecar say nothing about the port that is served.
    let in_main = served.filter(|served| (served.engine.sidecars)(context.record).is_empty());
    server.port = in_main.and_then(|served| served.given.port).unwrap_or(server.port);
    let port = server.port.value;
    let main = &pod.containers[0];
    let texts = main.words().chain(main.env.0.iter().filter_map(|variable| variable.content.as_text()));
    let names_it = texts.filter(|text| text.span.is_written()).any(|text| text.contains("ACCEL_PORT"));
    let is_free_to_choose = served.is_some() && !server.port.span.is_written();
    server.takes_port_of_job = context.owner.is_none() && (names_it || is_free_to_choose);
    let word = if server.takes_port_of_job { "$(ACCEL_PORT)".into() } else { port.to_string() };
    let mut replica = match served {
        Some(served) => (served.engine.launch)(context, served, &word, pod),
        None => {
            Replica { worker: (context.hardware.shape.nodes > 1).then(|| pod.clone()), leader: pod, all_serve: false }
        }
    };
    server.all_pods_serve = replica.all_serve;
    let listed = context.record.amounts(fields::PORTS);
    if let Some(taken) =
        context.record.get(fields::SERVICE_PORT).filter(|outside| outside.value != port && listed.contains(outside))
    {
        let error = Diagnostic::new(
            Code::Collision,
            taken.span,
            format!("the Service has port {} already, for one of `ports`", taken.value),
        );
        context.report.push(error.help("use another"));
    }
    let with_own_ports = in_main.filter(|served| served.given.has_port_per_copy);
    let copies = with_own_ports.map_or(1, |served| served.given.copies_on(served.nodes).div_ceil(served.nodes));
    let further_ports = port + 1..(port + copies).min(1 << 16);
    let scheme = in_main.filter(|served| served.given.has_tls).map(|_| "HTTPS");
    let mut serving = vec![&mut replica.leader];
    if replica.all_serve {
        serving.extend(&mut replica.worker);
    }
    for pod in serving {
        let main = &mut pod.containers[0];
        if context.outline.adds || server.exposure != Exposure::None {
            main.listen("http", server.port);
        }
        for number in further_ports.clone() {
            main.ports.retain(|listed| listed.number.value != number);
            main.ports.push(Port::numbered(Spanned::nowhere(number)));
        }
        main.probe_seconds = served.and_then(|served| served.engine.health_seconds);
        main.probe = server.health.as_deref().map(|health| match health {
            "tcp" => map! { "tcpSocket" => map! { "port" => port } },
            path => map! { "httpGet" => map! { "path" => path, "port" => port, "scheme" => scheme } },
        });
    }
    if let Some(drain) = context.record.get(fields::DRAIN).filter(|drain| drain.value > 0) {
        let_drain(&mut replica, drain, in_main.is_some(), context);
    }
    replica
}

/// A server that drains by itself is told to stop once no new request can reach it. Any other keeps running.
fn let_drain(
    replica: &mut Replica,
    drain: Spanned<u64>,
    drains_itself: bool,
    Context { record, report, .. }: &Context<'_>,
) {
    let whole = UNLISTING_SECONDS + drain.min(INT32);
    if let Some(grace) = record.get(fields::GRACE).filter(|grace| grace.value <= whole) {
        let error = Diagnostic::new(
            Code::Conflict,
            grace.span,
            format!("this pod is killed after {}, before it has drained", duration_text(*grace)),
        );
        report
            .push(error.label(drain.span, "the time to drain").help("remove `grace`, which then follows from `drain`"));
    }
    let workers = replica.worker.iter_mut().map(|worker| (worker, replica.all_serve));
    for (pod, serves) in std::iter::once((&mut replica.leader, true)).chain(workers) {
        pod.containers[0].stop_delay = Some(if serves && drains_itself { UNLISTING_SECONDS } else { whole });
        pod.settings.grace = pod.settings.grace.or(Some(whole + EXIT_SECONDS));
    }
}
