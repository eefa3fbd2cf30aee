//! The `router` block: the engine's own router in front of a service's replicas, which it finds by their labels.

use super::assignment::{Alternative, Demand};
use super::checker::Checker;
use super::keys::ENGINE;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::base::units::GIB;
use crate::base::value::ValueKind;
use crate::catalog::ShapeRequest;
use crate::engines::flags::{CommandLine, Flag};
use crate::kube::names::SERVICE_LABEL;
use crate::kube::{Companion, Content};
use crate::lang::schema::{BlockSpec, FieldName, Form, Given, List, Map, Record, Type, keys};
use crate::plan::{Engine, Group, Side, fields};

keys! {
    static FIELDS;
    IMAGE: Text = "image", Form::TEXT, "By default the router's own.";
    REPLICAS: u64 = "replicas", Form::COUNT, "Default 1. Each knows only the caches of the requests that it has seen.";
    ARGS: List = "args", Form::TEXTS, "Further flags, such as [\"--policy\", \"round_robin\"].";
    ENV: Map = "env", Form::map(&Type::Variable), "Its variables.";
    CPU: u64 = "cpu", Form::CORES, "Default 1.";
    MEMORY: u64 = "memory", Form::SIZE, "Default 4Gi.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "router",
    doc: "The engine's own router, which sends each request to the replica that has its start cached. `prefill` \
        implies it, and the service's name reaches only the router.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

/// What it has in common with the engines' pods.
const OF_SERVICE: [FieldName; 12] = [
    fields::LABELS.name,
    fields::ANNOTATIONS.name,
    fields::PULL_POLICY.name,
    fields::PULL_SECRETS.name,
    fields::PRIORITY.name,
    fields::SECURITY.name,
    fields::RUN_AS.name,
    fields::PORT.name,
    fields::SERVICE_PORT.name,
    fields::EXPOSE.name,
    fields::DRAIN.name,
    fields::GRACE.name,
];
const NAMESPACE_VARIABLE: &str = "ACCEL_NAMESPACE";

/// The fields of a service that is the router. `None` without an engine, which is reported.
pub fn record(service: &Record, span: Span, report: &Reporter) -> Option<Record> {
    let Some(engine) = service.value(ENGINE) else {
        if !service.may_have(ENGINE) {
            let error = Diagnostic::new(Code::Unsupported, span, "this does nothing without an engine");
            report.push(error.help("add `engine`, whose router it starts"));
        }
        return None;
    };
    let defaults = [
        (IMAGE.name, ValueKind::Text(engine.router.image.into())),
        (REPLICAS.name, ValueKind::count(1)),
        (CPU.name, ValueKind::count(1_000)),
        (MEMORY.name, ValueKind::Size(4 * GIB, None)),
        // It answers here only once it has found a healthy replica of each side.
        (fields::HEALTH.name, ValueKind::Text("/readiness".into())),
        (fields::SURGE.name, ValueKind::Bool(true)),
    ];
    let mut fields: Vec<Given> = Vec::new();
    if let Some(block) = service.block(&BLOCK) {
        let own = [IMAGE.name, REPLICAS.name, ARGS.name, ENV.name, CPU.name, MEMORY.name];
        fields.extend(own.into_iter().filter_map(|name| block.field(name)).cloned());
    }
    fields.extend(service.fields.iter().filter(|field| OF_SERVICE.contains(&field.name)).cloned());
    for (name, value) in defaults {
        if fields.iter().all(|field| field.name != name) {
            fields.push(Given { name, key: Span::NOWHERE, value: value.at(Span::NOWHERE) });
        }
    }
    let name = Spanned::new(service.name.value.clone(), span);
    Some(Record { spec: service.spec, name, fields, blocks: Vec::new(), is_partial: false })
}

/// It runs on any node, whatever pools the engines have.
pub fn demand(checker: &Checker<'_, '_>, record: &Record) -> Option<Demand> {
    let choice = checker.catalog.choice(checker.module, &Spanned::new("cpu".into(), record.name.span))?;
    let alternatives = vec![Alternative { choice, request: ShapeRequest::default() }];
    Some(Demand { role: None, early: Record { fields: Vec::new(), ..record.clone() }, alternatives, machine: None })
}

/// Makes a plain service the router of some groups.
pub fn connect(router: &mut Group, engines: &[Group], report: &Reporter) -> Option<()> {
    let first = engines.first()?;
    let engine = first.served.as_ref()?.engine;
    let name = router.owner.as_ref()?.name.clone();
    let port = router.server.as_ref()?.port.value;
    let port_of_engines = first.server.as_ref()?.port.value;
    report.extend(engines.iter().filter_map(|group| obstacle(group, port_of_engines)));

    let main = &mut router.pod.containers[0];
    let settings: [(Flag, Option<Text>); 6] = [
        (&["--host"], Some("0.0.0.0".into())),
        (&["--port"], Some(text!("{port}"))),
        (&["--policy"], Some("cache_aware".into())),
        (&["--service-discovery"], Some(Text::default())),
        (&["--service-discovery-namespace"], Some(text!("$({NAMESPACE_VARIABLE})"))),
        (&["--service-discovery-port"], Some(text!("{port_of_engines}"))),
    ];
    let settings = CommandLine::new(&main.args).missing(settings);
    main.run(program(engine, engines).into_iter().chain(settings));
    main.env.set(NAMESPACE_VARIABLE, Content::pod_field("metadata.namespace"));
    // It must not be restarted for the hour in which the engines load, or while they are away.
    main.life_probe = Some(map! { "httpGet" => map! { "path" => "/liveness", "port" => port } });

    let account = text!("{name}-router");
    router.pod.settings.service_account = Some(account.clone());
    for (kind, template) in
        [("ServiceAccount", "router/account"), ("Role", "router/role"), ("RoleBinding", "router/binding")]
    {
        let fields: Data = map! { "name" => &account };
        router.companions.push(Companion { kind, name: account.clone(), labels: Vec::new(), template, fields });
    }
    Some(())
}

/// With the labels of the pods that take requests, for each side.
fn program(engine: &Engine, engines: &[Group]) -> Vec<Text> {
    let mut words: Vec<Text> = engine.router.program.iter().map(Text::new).collect();
    if engines.iter().any(|group| group.side == Side::Prefill) {
        words.extend(engine.router.with_prefill.iter().map(Text::new));
    }
    for (group, owner) in engines.iter().filter_map(|group| Some((group, group.owner.as_ref()?))) {
        words.push(if group.side.is_half() { text!("--{}-selector", group.side) } else { "--selector".into() });
        words.push(text!("{SERVICE_LABEL}={}", owner.name));
        let all_serve = group.server.as_ref().is_some_and(|server| server.all_pods_serve);
        words.extend(
            owner.kind.rendezvous.leader_label.filter(|_| !all_serve).map(|(key, value)| text!("{key}={value}")),
        );
    }
    words
}

/// Why the router could not reach all of a group.
fn obstacle(group: &Group, port: u64) -> Option<Diagnostic> {
    let given = &group.served.as_ref()?.given;
    let place = |name: &str| given.flags.iter().find(|(flag, _)| flag.contains(name)).map(|(flag, _)| flag.span);
    let own = group.server.as_ref()?.port;
    if own.value != port {
        let error = Diagnostic::new(Code::Conflict, own.span, format!("the router reaches both sides on port {port}"));
        return Some(error.help("set `port` in the service"));
    }
    if let Some(span) = place("multi-port") {
        let warning = Diagnostic::new(Code::Doubtful, span, "the router finds only the first port of each pod");
        return Some(warning.topic(Topic::OperatorLimit).help("use `--data-parallel-hybrid-lb` in its place"));
    }
    let error = Diagnostic::new(Code::Conflict, place("ssl-certfile")?, "the router speaks plain HTTP to its replicas");
    Some(error.help("end TLS in front of the router"))
}
