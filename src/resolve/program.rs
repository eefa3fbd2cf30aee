//! What a container runs: image, command, variables and files.

use super::assemble::Resolved;
use super::fields::Shell;
use super::kinds::KindSpec;
use super::{blocks, mounts, offload, words};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::value::{Entry, Reference, Value, ValueKind};
use crate::kube::expansion::is_variable_name;
use crate::kube::names::{check_dns_label, check_object_name, is_data_key, is_qualified_name};
use crate::lang::schema::Record;
use crate::plan::{Framework, Launch, Program, Variable, fields};

/// What accelc tells a program about itself.
const OWN_VARIABLES: [&str; 6] = [
    "ACCEL_NODE_RANK",
    "ACCEL_NUM_NODES",
    "ACCEL_CHIPS_PER_NODE",
    "ACCEL_COORDINATOR",
    "ACCEL_SLICE_INDEX",
    "ACCEL_NUM_SLICES",
];

pub fn read(record: &Record, report: &Reporter) -> Program {
    let args: Vec<_> = record.texts_at(fields::ARGS).collect();
    args.iter().for_each(|word| report.check(check_length("this argument", word.len(), word.span)));
    record.get(fields::IMAGE).into_iter().for_each(|image| report.check(check_image(&image)));
    record.get(fields::WORKDIR).into_iter().for_each(|path| report.check(mounts::check_absolute(&path, "`workdir`")));
    record.texts_at(fields::PULL_SECRETS).for_each(|secret| report.check(check_object_name(&secret, "a Secret")));
    for field in [fields::MEMORY, fields::DISK, fields::SHM] {
        if let Some(zero) = record.get(field).filter(|size| size.value == 0) {
            let error = Diagnostic::new(Code::InvalidValue, zero.span, format!("`{}` cannot be zero", field.name));
            report.push(error.help("leave it out to set none"));
        }
    }
    let mut ports = record.amounts(fields::PORTS);
    let mut seen = rustc_hash::FxHashSet::default();
    ports.retain(|port| seen.insert(*port));
    Program {
        image: record.value(fields::IMAGE),
        launch: report.ok(launch(record, report)).unwrap_or_default(),
        args,
        env: record
            .entries(fields::ENV)
            .filter_map(|(name, entry)| Some((name.clone(), report.ok(variable(name, entry))?)))
            .collect(),
        env_from: record
            .items(fields::ENV_FROM)
            .iter()
            .filter(|item| !item.is_failed())
            .filter_map(|item| report.ok(whole_source(item)))
            .collect(),
        files: record.text_map(fields::FILES),
        workdir: record.value(fields::WORKDIR),
        ports,
        pull_policy: record.value(fields::PULL_POLICY),
        pull_secrets: record.texts(fields::PULL_SECRETS),
        millicores: record.value(fields::CPU),
        memory: record.value(fields::MEMORY),
    }
}

fn launch(record: &Record, report: &Reporter) -> Result<Launch, Diagnostic> {
    let words = match (record.raw(fields::COMMAND), record.get(fields::SCRIPT)) {
        (Some(command), Some(script)) => {
            let error = Diagnostic::new(Code::Conflict, script.span, "there is both a `command` and a `script`");
            return Err(error
                .label(command.span, "the command")
                .help("keep one: a script can end by running the command"));
        }
        (None, Some(text)) => {
            check_length("this script", text.len(), text.span)?;
            return Ok(Launch::Script { text, is_posix: record.value(fields::SHELL) == Some(Shell::Sh) });
        }
        (None, None) => return Ok(Launch::EntryPoint),
        (Some(command), None) if command.has_failure() => return Ok(Launch::EntryPoint),
        (Some(command), None) => match command.as_text() {
            Some(line) => {
                words::split(&command.spanned(line.clone()))?.into_iter().map(|word| command.spanned(word)).collect()
            }
            None => command
                .items()
                .iter()
                .filter_map(|word| Some(word.spanned(word.as_text()?.clone())))
                .collect::<Vec<_>>(),
        },
    };
    if words.first().is_none_or(|program| program.is_empty()) {
        return Err(Diagnostic::new(Code::InvalidValue, record.at(fields::COMMAND), "`command` names no program")
            .help("leave it out to run the image's own entry point"));
    }
    words.iter().for_each(|word| report.check(check_length("this argument", word.len(), word.span)));
    Ok(Launch::Command(words))
}

pub fn check_length(what: &str, bytes: usize, span: Span) -> Result<(), Diagnostic> {
    if bytes <= limits::ARGUMENT_BYTES {
        return Ok(());
    }
    let message = format!("{what} has {bytes} bytes, more than the limit of 131,071 that Linux can run");
    Err(Diagnostic::new(Code::Limit, span, message).help("put the text in `files`, and pass its path"))
}

/// Whether an image is named as only Slurm's container runtimes allow, rather than by its registry.
pub fn is_file_or_url(image: &str) -> bool {
    image.starts_with(['/', '.']) || image.ends_with(".sif") || image.ends_with(".sqsh") || image.contains("://")
}

/// The API server takes any image name; the kubelet would refuse these only after the job had waited for its chips.
pub fn check_image(image: &Spanned<Text>) -> Result<(), Diagnostic> {
    let repository = image.split('@').next().unwrap_or_default();
    let path =
        repository.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).map_or(repository, |(_, path)| path);

    let problem = match () {
        _ if image.contains(|c: char| c.is_whitespace() || c.is_control()) => "it has white space",
        _ if is_file_or_url(image) => return Ok(()),
        _ if !image.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@[]#".contains(&byte)) => {
            "it has a character that no image name has"
        }
        _ if image.ends_with([':', '/', '@']) => "it stops short",
        _ if path.split(':').next().is_some_and(|name| name.contains(|c: char| c.is_ascii_uppercase())) => {
            "only its tag may have capitals"
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new(Code::InvalidValue, image.span, format!("{} is no image name: {problem}", shown(image)))
        .help("an image looks like \"example.com/team/train:1.4\""))
}

/// `None` removes the variable.
fn variable(name: &Text, entry: &Entry) -> Result<Option<Variable>, Diagnostic> {
    if !is_variable_name(name) {
        let error = Diagnostic::new(
            Code::InvalidName,
            entry.key,
            format!("{} is not a valid name for a variable", shown(name)),
        );
        return Err(error.help("use letters, digits and `_`, and start with no digit"));
    }
    let value = &entry.value;
    match &value.kind {
        ValueKind::Text(text) => check_length("this variable with its name", name.len() + 1 + text.len(), value.span)
            .map(|()| Some(Variable::Text(value.spanned(text.clone())))),
        ValueKind::Reference(reference) => {
            check_reference(reference, value.span, true).map(|()| Some(Variable::Reference((**reference).clone())))
        }
        _ => Ok(None),
    }
}

fn whole_source(item: &Value) -> Result<Reference, Diagnostic> {
    match &item.kind {
        ValueKind::Reference(reference) => check_reference(reference, item.span, false).map(|()| (**reference).clone()),
        _ => Err(Diagnostic::new(Code::Type, item.span, "`env_from` takes secret(…) and config_map(…)")),
    }
}

fn check_reference(reference: &Reference, span: Span, needs_key: bool) -> Result<(), Diagnostic> {
    const POD_FIELDS: [&str; 9] = [
        "metadata.name",
        "metadata.namespace",
        "metadata.uid",
        "spec.nodeName",
        "spec.serviceAccountName",
        "status.hostIP",
        "status.hostIPs",
        "status.podIP",
        "status.podIPs",
    ];
    let invalid = |message: String| Diagnostic::new(Code::InvalidValue, span, message);
    let (function, what, name, key) = match reference {
        Reference::Secret(name, key) => ("secret", "a Secret", name, key),
        Reference::ConfigMap(name, key) => ("config_map", "a ConfigMap", name, key),
        Reference::PodField(path) => {
            let key = ["metadata.labels['", "metadata.annotations['"]
                .iter()
                .find_map(|start| path.strip_prefix(start)?.strip_suffix("']"));
            if POD_FIELDS.contains(&path.as_str()) || key.is_some_and(is_qualified_name) {
                return Ok(());
            }
            let near = crate::base::text::nearest(path, POD_FIELDS)
                .map_or_else(|| format!("{}, or metadata.labels['key']", POD_FIELDS.join(", ")), String::from);
            return Err(
                invalid(format!("Kubernetes cannot put {} in a variable", shown(path))).help(format!("use {near}"))
            );
        }
    };
    check_object_name(&Spanned::new(name.clone(), span), what).map_err(Diagnostic::without_fix)?;
    match key {
        None if needs_key => Err(invalid(format!("a variable takes one key of {what}"))
            .help(format!("write {function}(\"{name}\", \"key\"), or take all of it with `env_from`"))),
        Some(_) if !needs_key => Err(invalid(format!("`env_from` takes all of {what}"))
            .help(format!("write {function}(\"{name}\"), or take one key in `env`"))),
        Some(key) if !is_data_key(key) => Err(invalid(format!("{} cannot be a key of {what}", shown(key)))
            .help("a key has letters, digits, `-`, `_` and `.`")),
        _ => Ok(()),
    }
}

/// Every container of a pod needs a name of its own.
pub fn check_helpers(record: &Record, kind: &KindSpec, report: &Reporter) {
    let offload: &[&str] = if record.block(&offload::BLOCK).is_some() { &["accelerator", "cpu"] } else { &[] };
    for helper in record.blocks(&blocks::INIT).chain(record.blocks(&blocks::SIDECAR)) {
        let name = &helper.name;
        report.check(check_dns_label(name, "a container"));
        let error = Diagnostic::new(
            Code::Collision,
            name.span,
            format!("the pod already has a container named {}", shown(name)),
        )
        .help("give this one another name");
        if name.value == kind.container || offload.contains(&name.as_str()) {
            report.push(error);
        } else if let Some(init) = record
            .blocks(&blocks::INIT)
            .take(1_000)
            .find(|init| init.name.value == name.value && helper.spec.keyword == "sidecar")
        {
            report.push(error.label(init.name.span, "this one"));
        }
    }
}

/// Refuses variables that the device plugin, the operator or accelc sets.
pub fn check_owned_variables(part: &Resolved<'_>, kind: &KindSpec, framework: Framework, report: &Reporter) {
    let owned = part.assignment.map_or(&[][..], |assignment| &assignment.chip.owned_env);
    for (name, entry) in part.record.entries(fields::ENV) {
        let (owner, help) = match () {
            _ if OWN_VARIABLES.contains(&name.as_str()) && kind.describes_itself => {
                ("accelc".into(), "it follows from the hardware fields; change those")
            }
            _ if entry.value.is_null() => continue,
            _ if owned.contains(name) => (
                "the device plugin".into(),
                "remove it: a list of your own can name chips that belong to another pod. Ask for `chips`",
            ),
            _ if kind.injects(framework).any(|injected| injected == name) => {
                (format!("the {} operator", kind.name), "remove it: the operator would refuse or replace it")
            }
            _ => continue,
        };
        report.push(
            Diagnostic::new(Code::OwnedVariable, entry.key, format!("`{name}` is set by {}", owner as String))
                .help(help),
        );
    }
    let of_helpers = part.record.blocks.iter().flat_map(|helper| helper.entries(fields::ENV));
    for (name, entry) in of_helpers.filter(|(name, entry)| owned.contains(name) && !entry.value.is_null()) {
        report.push(
            Diagnostic::new(Code::OwnedVariable, entry.key, format!("`{name}` is set by the device plugin"))
                .help("remove it: only the main container has chips"),
        );
    }
}
