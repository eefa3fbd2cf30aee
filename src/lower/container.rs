//! One container, from its parts to what its template takes.

use super::variables::Variables;
use super::{Fragment, launcher};
use crate::base::data::{Data, map};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::{cpu_text, size_text};
use crate::base::value::Reference;
use crate::kube::expansion::{self, Piece};
use crate::plan::{Pairs, Program, Variable};

#[derive(Debug, Clone, Default)]
pub struct Container {
    pub name: Text,
    pub image: Option<Text>,
    pub pull_policy: Option<Text>,
    pub command: Vec<Text>,
    pub args: Vec<Text>,
    pub workdir: Option<Text>,
    pub env: Variables,
    pub env_from: Vec<Reference>,
    pub ports: Vec<(Option<&'static str>, u64)>,
    pub requests: Pairs,
    pub limits: Pairs,
    pub mounts: Vec<Data>,
    pub privileged: bool,
    pub capabilities: Vec<Text>,
    pub is_sidecar: bool,
    /// The action that tells whether it serves, which all its probes use.
    pub probe: Option<Data>,
    pub patch: Option<Spanned<Data>>,
}

impl Container {
    /// `env` has what accelc sets; the program's own variables go after it.
    pub fn new(name: Text, program: &Program, mut env: Variables, mounts: Vec<Data>) -> Self {
        env.add_own(program);
        Self {
            image: program.image.clone(),
            pull_policy: program.pull_policy.clone(),
            command: launcher::command(&program.launch, &name, !program.args.is_empty(), &env),
            args: program.args.iter().map(|word| word.value.clone()).collect(),
            workdir: program.workdir.clone(),
            env_from: program.env_from.clone(),
            ports: program.ports.iter().map(|port| (None, *port)).collect(),
            name,
            env,
            mounts,
            ..Self::default()
        }
    }

    /// Cores are only requested, so that it may use idle ones; memory is also its limit.
    pub fn sized(mut self, millicores: Option<u64>, memory: Option<u64>) -> Self {
        self.limits = memory.map(|bytes| ("memory".into(), size_text(bytes))).into_iter().collect();
        self.requests = millicores
            .map(|amount| ("cpu".into(), cpu_text(amount)))
            .into_iter()
            .chain(self.limits.iter().cloned())
            .collect();
        self
    }

    pub fn listen(&mut self, name: &'static str, port: u64) {
        self.ports.retain(|(_, other)| *other != port);
        self.ports.insert(0, (Some(name), port));
    }

    pub fn into_fragment(self) -> Fragment {
        let words = |words: Vec<Text>| words.into_iter().map(for_kubelet).collect::<Data>();
        let quantities = |pairs: Pairs| {
            Data::Map(
                pairs
                    .into_iter()
                    .map(|(name, amount)| (name, amount.parse::<i64>().map_or(Data::Text(amount), Data::Int)))
                    .collect(),
            )
        };
        let source = |reference: Reference| match reference {
            Reference::Secret(name, _) => map! { "secretRef" => map! { "name" => name } },
            Reference::ConfigMap(name, _) | Reference::PodField(name) => {
                map! { "configMapRef" => map! { "name" => name } }
            }
        };
        let fields = map! {
            "name" => self.name,
            "image" => self.image,
            "pull_policy" => self.pull_policy,
            "is_sidecar" => self.is_sidecar.then_some(true),
            "command" => words(self.command),
            "args" => words(self.args),
            "workdir" => self.workdir,
            "env" => self.env.0.into_iter().map(variable).collect::<Data>(),
            "env_from" => self.env_from.into_iter().map(source).collect::<Data>(),
            "ports" => self.ports.into_iter().map(|(name, port)| map! { "name" => name, "containerPort" => port }).collect::<Data>(),
            "resources" => map! { "requests" => quantities(self.requests), "limits" => quantities(self.limits) },
            "probe" => self.probe,
            "security" => map! { "privileged" => self.privileged.then_some(true), "capabilities" => map! { "add" => self.capabilities } },
            "mounts" => Data::List(self.mounts),
        };
        Fragment { patch: self.patch, ..Fragment::new("container", fields) }
    }
}

fn variable((name, value): (Text, Variable)) -> Data {
    let source = match value {
        Variable::Text(text) => return map! { "name" => name, "value" => for_kubelet(text.value) },
        Variable::Reference(Reference::Secret(name, key)) => {
            map! { "secretKeyRef" => map! { "name" => name, "key" => key } }
        }
        Variable::Reference(Reference::ConfigMap(name, key)) => {
            map! { "configMapKeyRef" => map! { "name" => name, "key" => key } }
        }
        Variable::Reference(Reference::PodField(path)) => map! { "fieldRef" => map! { "fieldPath" => path } },
    };
    map! { "name" => name, "valueFrom" => source }
}

/// The kubelet turns every `$$` into `$` and looks into every `$(`, so a `$` that is text is doubled before either.
fn for_kubelet(text: Text) -> Text {
    if !text.contains('$') {
        return text;
    }
    let (mut out, mut after_dollar) = (String::with_capacity(text.len()), false);
    for piece in expansion::pieces(&text) {
        match piece {
            Piece::Variable(name) => {
                out.extend([if std::mem::take(&mut after_dollar) { "$" } else { "" }, "$(", name, ")"])
            }
            Piece::Text(plain) => {
                for character in plain.chars() {
                    out.extend((after_dollar && matches!(character, '$' | '(')).then_some('$'));
                    out.push(character);
                    after_dollar = character == '$';
                }
            }
        }
    }
    out.into()
}
