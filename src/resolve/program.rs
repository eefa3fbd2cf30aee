//! What a container runs: image, command, variables and files.

use rustc_hash::FxHashSet;

use super::{code, keys, launch_flags, mounts, peers, words};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, is_identifier, shown};
use crate::base::value::{Entry, Reference, Value, ValueKind};
use crate::catalog::Platform;
use crate::kube::expansion::{is_variable_name, verbatim};
use crate::kube::names::{check_dns_label, check_image, check_object_name, check_pod_field, is_data_key};
use crate::kube::{Container, Content, Needs, Pair, Port, Stage, Variable, Variables, capability};
use crate::lang::schema::Record;
use crate::plan::Kind;
use crate::plan::fields;

/// A container as the user describes it, before accelc adds to it.
#[derive(Clone)]
pub struct Program {
    pub container: Box<Container>,
    /// The variables that the user sets to null.
    unset: Vec<Text>,
    pub pull_secrets: Vec<Text>,
}

#[derive(Clone)]
pub struct Programs {
    pub main: Program,
    pub helpers: Vec<Program>,
}

impl Programs {
    pub fn read(record: &Record, kind: Option<&Kind>, platform: Option<Platform>, report: &Reporter) -> Self {
        let name = Text::new_static(kind.map_or(Kind::PLAIN.container, |kind| kind.container));
        check_helper_names(record, &name, report);
        if kind.is_none_or(|kind| kind.rendezvous.describes_itself) {
            for (name, entry) in
                record.entries(fields::ENV).filter(|(name, _)| peers::OWN_VARIABLES.contains(&name.as_str()))
            {
                let error = Diagnostic::new(Code::OwnedVariable, entry.key, format!("`{name}` is set by accelc"));
                report.push(error.help("it follows from the hardware fields; change those"));
            }
        }
        Self {
            main: Program::read(record, Spanned::nowhere(name), Stage::Main, report),
            helpers: helpers(record, platform, report),
        }
    }

    /// Gives the program the words of `accelc run … -- WORDS`, which stay text.
    pub fn append(&mut self, words: &[Text], is_script: bool) {
        let main = &mut self.main.container;
        if is_script && main.args.is_empty() && !words.is_empty() {
            main.command.push(main.name.clone());
        }
        main.args.extend(words.iter().map(|word| Spanned::nowhere(verbatim(word).into())));
    }
}

fn helpers(record: &Record, platform: Option<Platform>, report: &Reporter) -> Vec<Program> {
    let mut helpers = Vec::new();
    for block in record.blocks.iter().filter(|block| block.is(&keys::INIT) || block.is(&keys::SIDECAR)) {
        let stage = if block.is(&keys::INIT) { Stage::Init } else { Stage::Sidecar };
        let mut program = Program::read(block, block.name.clone(), stage, report);
        program.container.mounts = mounts::of_container(block, platform, report);
        helpers.push(program);
    }
    helpers
}

/// What the `mount` and `sidecar` blocks of a fabric add to a pod.
pub fn pod_parts(fabric: &Record, report: &Reporter) -> Needs {
    for sidecar in fabric.blocks(&keys::SIDECAR) {
        sidecar.require(fields::IMAGE, "\"example.com/team/daemon:1.0\"", report);
        report.check(check_dns_label(&sidecar.name, "a container"));
    }
    Needs {
        own_mounts: mounts::of_container(fabric, None, report),
        helpers: helpers(fabric, None, report).into_iter().map(|program| *program.container).collect(),
        ..Needs::default()
    }
}

impl Program {
    fn read(record: &Record, name: Spanned<Text>, stage: Stage, report: &Reporter) -> Self {
        check_fields(record, report);
        let mut env = Vec::new();
        let mut unset = Vec::new();
        for (name, entry) in record.entries(fields::ENV) {
            match report.ok(variable(name, entry)) {
                Some(Some(content)) => env.push(Variable { name: Spanned::new(name.clone(), entry.key), content }),
                Some(None) => unset.push(name.clone()),
                None => {}
            }
        }
        let mut seen = FxHashSet::default();
        let ports = record.items(fields::PORTS).iter().filter_map(|port| Some(port.spanned(port.as_amount()?)));
        let sources = record.items(fields::ENV_FROM).iter().filter(|item| !item.is_failed());
        let mut container = Box::new(Container {
            command: report.ok(command(record, &name, report)).unwrap_or_default(),
            name,
            stage,
            image: record.get(fields::IMAGE),
            pull_policy: record.value(fields::PULL_POLICY),
            args: record.texts_at(fields::ARGS).collect(),
            workdir: record.value(fields::WORKDIR),
            env: Variables(env),
            env_from: sources.filter_map(|item| report.ok(whole_source(item))).collect(),
            ports: ports.filter(|port| seen.insert(port.value)).map(Port::numbered).collect(),
            files: record.entries(fields::FILES).filter_map(Pair::of).collect(),
            capabilities: record
                .texts_at(fields::CAPABILITIES)
                .filter_map(|name| report.ok(capability(&name)))
                .collect(),
            ready_file: record.value(fields::READY_FILE),
            ..Container::default()
        });
        if stage != Stage::Main {
            *container = container.sized(record.get(fields::CPU), record.get(fields::MEMORY));
        }
        Self { container, unset, pull_secrets: record.texts(fields::PULL_SECRETS) }
    }

    /// The container, with the user's variables after those that accelc sets. For one name the user's wins.
    pub fn on_top_of(self, mut env: Variables) -> Container {
        let mut container = self.container;
        env.0.retain(|variable| !container.env.has(&variable.name) && !self.unset.contains(&variable.name));
        env.0.append(&mut container.env.0);
        container.env = env;
        launch_flags::from_variables(&mut container);
        *container
    }
}

fn check_fields(record: &Record, report: &Reporter) {
    for word in record.texts_at(fields::ARGS) {
        report.check(check_length("this argument", word.len(), word.span));
    }
    if let Some(image) = record.get(fields::IMAGE) {
        report.check(check_image(&image));
    }
    if let Some(path) = record.get(fields::WORKDIR)
        && !(code::is_relative(&path) && record.block(&code::BLOCK).is_some())
    {
        report.check(mounts::check_rooted(&path, "`workdir`"));
    }
    for secret in record.texts_at(fields::PULL_SECRETS) {
        report.check(check_object_name(&secret, "a Secret"));
    }
    for field in [fields::MEMORY, fields::DISK, fields::SHM] {
        if let Some(zero) = record.get(field).filter(|size| size.value == 0) {
            let error = Diagnostic::new(Code::InvalidValue, zero.span, format!("`{}` cannot be zero", field.name));
            report.push(error.help("leave it out to set none"));
        }
    }
}

/// The words that start a program, before its `args`. With none, the image's entry point runs.
fn command(record: &Record, container: &str, report: &Reporter) -> Result<Vec<Spanned<Text>>, Diagnostic> {
    let words = match (record.raw(fields::COMMAND), record.get(fields::SCRIPT)) {
        (Some(command), Some(script)) => {
            let error = Diagnostic::new(Code::Conflict, script.span, "there is both a `command` and a `script`");
            return Err(error
                .label(command.span, "the command")
                .help("keep one: a script can end by running the command"));
        }
        (None, Some(text)) => {
            check_length("this script", text.len(), text.span)?;
            let shell = record.value(fields::SHELL).unwrap_or_default().words();
            let mut words: Vec<_> = shell.iter().map(|word| Spanned::nowhere(Text::new_static(word))).collect();
            words.push(Spanned::new(verbatim(&text).into(), text.span));
            // The word after the script is its `$0`.
            words.extend((!record.items(fields::ARGS).is_empty()).then(|| Spanned::nowhere(container.into())));
            return Ok(words);
        }
        (None, None) => return Ok(Vec::new()),
        (Some(command), None) if command.has_failure() => return Ok(Vec::new()),
        (Some(command), None) => match command.as_text() {
            Some(line) => {
                report.extend(words::joined_lines(&command.spanned(line.clone())));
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
    for word in &words {
        report.check(check_length("this argument", word.len(), word.span));
    }
    Ok(words)
}

pub fn check_length(what: &str, bytes: usize, span: Span) -> Result<(), Diagnostic> {
    if bytes <= limits::ARGUMENT_BYTES {
        return Ok(());
    }
    let message = format!("{what} has {bytes} bytes, more than the limit of 131,071 that Linux can run");
    Err(Diagnostic::new(Code::Limit, span, message).help("put the text in `files`, and pass its path"))
}

/// `None` removes the variable.
fn variable(name: &Text, entry: &Entry) -> Result<Option<Content>, Diagnostic> {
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
            .map(|()| Some(Content::Text(value.spanned(text.clone())))),
        ValueKind::Reference(reference) => {
            check_reference(reference, value.span, true).map(|()| Some(Content::Reference((**reference).clone())))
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
    let (function, what, name, key) = match reference {
        Reference::Secret(name, key) => ("secret", "a Secret", name, key),
        Reference::ConfigMap(name, key) => ("config_map", "a ConfigMap", name, key),
        Reference::PodField(path) => return check_pod_field(&Spanned::new(path.clone(), span)),
        Reference::Host(name) if is_identifier(name) => return Ok(()),
        Reference::Host(name) => {
            return Err(Diagnostic::new(Code::InvalidName, span, format!("{} is no name for a variable", shown(name))));
        }
    };
    check_object_name(&Spanned::new(name.clone(), span), what).map_err(Diagnostic::without_fix)?;
    let (message, help) = match key {
        None if needs_key => (
            format!("a variable takes one key of {what}"),
            format!("write {function}(\"{name}\", \"key\"), or take all of it with `env_from`"),
        ),
        Some(_) if !needs_key => (
            format!("`env_from` takes all of {what}"),
            format!("write {function}(\"{name}\"), or take one key in `env`"),
        ),
        Some(key) if !is_data_key(key) => {
            (format!("{} cannot be a key of {what}", shown(key)), "a key has letters, digits, `-`, `_` and `.`".into())
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new(Code::InvalidValue, span, message).help(help))
}

/// Every container of a pod needs a name of its own.
fn check_helper_names(record: &Record, main: &str, report: &Reporter) {
    let of_engine = record.value(keys::ENGINE).map_or(&[][..], |engine| (engine.sidecars)(record));
    for helper in record.blocks(&keys::INIT).chain(record.blocks(&keys::SIDECAR)) {
        let name = &helper.name;
        report.check(check_dns_label(name, "a container"));
        let error = Diagnostic::new(
            Code::Collision,
            name.span,
            format!("the pod already has a container named {}", shown(name)),
        )
        .help("give this one another name");
        if name.value == main || of_engine.contains(&name.as_str()) {
            report.push(error);
        } else if let Some(init) = record
            .blocks(&keys::INIT)
            .take(1_000)
            .find(|init| init.name.value == name.value && helper.is(&keys::SIDECAR))
        {
            report.push(error.label(init.name.span, "this one"));
        }
    }
}
