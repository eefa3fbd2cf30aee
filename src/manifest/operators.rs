//! Finds the pods of the kinds in stdlib/operators.yaml.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::base::value::{Entries, Entry, Value, ValueKind};
use crate::catalog::{Chip, Identified};
use crate::kinds;
use crate::kube::{Container, Pair, Pod};
use crate::plan::{Chips, Operated, PodSet, PodTemplate};

#[derive(Deserialize)]
pub struct Operator {
    name: String,
    group: String,
    kinds: Vec<String>,
    pods: Vec<Layout>,
}

/// The file explains each key.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Layout {
    each: Vec<String>,
    when: Vec<String>,
    unless: Vec<String>,
    pod: Vec<String>,
    container: Vec<String>,
    gpus: Vec<String>,
    machine: Option<String>,
    profile: Option<String>,
    resources: BTreeMap<String, String>,
    nodes: Option<String>,
    has_leader: bool,
    spans: Vec<String>,
    model: Option<String>,
    runs: Vec<String>,
    runs_when: BTreeMap<String, Vec<String>>,
}

/// What a bare count of GPUs stands for.
const USUAL_RESOURCE: &str = "nvidia.com/gpu";

static OPERATORS: LazyLock<Vec<Operator>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("../../stdlib/operators.yaml")).expect("tests read this file"));

pub fn of_object(object: &Value) -> Option<&'static Operator> {
    let (group, _) = object.text_at("apiVersion")?.split_once('/').filter(|(group, _)| group.contains('.'))?;
    let kind = object.text_at("kind").filter(|_| kinds::of_object(object).is_none())?;
    OPERATORS.iter().find(|operator| operator.group == group && operator.kinds.iter().any(|own| own == kind))
}

impl Operator {
    /// Their chips are set only where no resource and no label tells them.
    pub fn pod_sets<'v>(&'static self, object: &'v Value, chips: &[Arc<Chip>]) -> Vec<PodSet<'v>> {
        let mut sets = Vec::new();
        for layout in &self.pods {
            for part in layout.each.iter().flat_map(|pattern| parts_at(object, pattern)) {
                let has = |paths: &[String]| paths.iter().any(|path| part.at(path).is_some());
                if (layout.when.is_empty() || has(&layout.when)) && !has(&layout.unless) {
                    sets.push(layout.pod_set(&self.name, object, part, chips));
                }
            }
        }
        sets
    }
}

fn parts_at<'v>(value: &'v Value, pattern: &str) -> Vec<&'v Value> {
    let Some((before, after)) = pattern.split_once(".*") else { return value.at(pattern).into_iter().collect() };
    let all = value.at(before).into_iter();
    let each = all.flat_map(|all| all.items().iter().chain(all.entries().map(|(_, entry)| &entry.value)));
    each.flat_map(|part| parts_at(part, after.trim_start_matches('.'))).collect()
}

fn layered(part: &Value, paths: &[String]) -> Entries {
    let layers = paths.iter().filter_map(|path| part.at(path));
    layers.flat_map(Value::entries).map(|(key, entry)| (key.clone(), entry.clone())).collect()
}

impl Layout {
    fn pod_set<'v>(
        &self,
        operator: &'static str,
        object: &'v Value,
        part: &'v Value,
        chips: &[Arc<Chip>],
    ) -> PodSet<'v> {
        let written = PodTemplate {
            object,
            kind: &kinds::UNKNOWN,
            path: String::new(),
            holder: part,
            template: part,
            spec: part,
        };
        let origin = object.at("metadata.name").unwrap_or(part).span;
        let text_at = |path: &Option<String>| part.at(path.as_ref()?)?.spanned_text();
        let model =
            text_at(&self.model).map(|model| Spanned::new(model.trim_start_matches("hf://").into(), model.span));
        let mut pod = self.pod(&written);
        let named = text_at(&self.machine).or(text_at(&self.profile));
        let mut known = None;
        if let Some(main) = pod.containers.first_mut() {
            self.give_command(main, part, model.as_ref());
            let count = self.gpus.iter().find_map(|path| part.at(path)?.spanned_text());
            main.limits.extend(count.map(|count| Pair::at(USUAL_RESOURCE, count.value, count.span)));
            known = named.as_ref().and_then(|name| self.give_chips(main, name, chips));
        }
        let size =
            self.nodes.as_ref().map_or(Some(Spanned::new(1, origin)), |path| super::sizes::size_at(part, path, origin));
        let peers = size.map(|size| Spanned::new(size.value + u64::from(self.has_leader), size.span));
        let peers = peers.filter(|_| self.spans.iter().all(|path| part.at(path).is_none()));
        let is_cpu = |name: &Spanned<Text>| name.starts_with("cpu");
        let unknown_hardware = named.filter(|name| known.is_none() && pod.devices().next().is_none() && !is_cpu(name));
        PodSet {
            origin,
            kind: Some(&kinds::UNKNOWN),
            pod: Cow::Owned(pod),
            peers,
            replicas: 1,
            pods: peers.map_or(1, |peers| peers.value),
            chips: known,
            operated: Some(Operated { operator, model, unknown_hardware }),
            written: Some(written),
            ..PodSet::default()
        }
    }

    fn pod(&self, written: &PodTemplate<'_>) -> Pod {
        let part = written.spec;
        let mut spec = layered(part, &self.pod);
        if !self.container.is_empty() {
            let main = ValueKind::map(layered(part, &self.container)).at(part.span);
            spec.insert(
                "containers".into(),
                Entry { key: part.span, value: ValueKind::list(vec![main]).at(part.span) },
            );
        }
        let spec = &ValueKind::map(spec).at(part.span);
        super::pod(&PodTemplate { spec, kind: kinds::plain(), ..written.clone() })
    }

    fn give_command(&self, main: &mut Container, part: &Value, model: Option<&Spanned<Text>>) {
        let holds = |(path, values): (&String, &Vec<String>)| {
            part.text_at(path).is_some_and(|given| values.iter().any(|value| value == given))
        };
        if main.command.is_empty() && !self.runs.is_empty() && self.runs_when.iter().all(holds) {
            main.run(self.runs.iter().map(Text::new));
            main.command.extend(model.map(|model| Spanned::new(text!("--model={}", model.value), model.span)));
        }
    }

    /// Asks for the chips of a machine type or a profile.
    fn give_chips(&self, main: &mut Container, name: &Spanned<Text>, chips: &[Arc<Chip>]) -> Option<Chips> {
        let of_machine = || {
            chips.iter().find_map(|chip| {
                let is_named = |own: &str| own.eq_ignore_ascii_case(name) || Some(own) == name.strip_prefix("ml.");
                Some((chip, chip.machines.iter().find(|machine| is_named(&machine.name))?.chips))
            })
        };
        let of_profile = || {
            let (profile, count) = name.split_once(':').unwrap_or((name, "1"));
            let mut starts = self.resources.iter();
            let (model, resource) =
                starts.find_map(|(start, resource)| Some((profile.strip_prefix(start)?, resource)))?;
            Some((chips.iter().find(|chip| chip.resource == *resource && chip.is_called(model))?, count.parse().ok()?))
        };
        let (chip, count) = of_machine().or_else(of_profile)?;
        if main.device(&chip.resource).is_none() {
            main.limits.push(Pair::at(chip.resource.clone(), text!("{count}"), name.span));
        }
        let only = Identified { chip: chip.clone(), share: None, keys: Vec::new(), platform: None };
        Some(Chips { resource: chip.resource.clone(), family: chip.clone(), candidates: vec![only] })
    }
}
