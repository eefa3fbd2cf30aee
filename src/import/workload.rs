//! Imports one workload, with the Service, ConfigMaps and runtime that belong to it.

use std::sync::Arc;

use super::goal::{self, Goal, Template};
use super::placeholders::Placeholders;
use super::pod::{self, Parts};
use super::source::Printed;
use super::trial::Trial;
use super::{Original, autoscale, diff, engine, hardware, marks, normalize, running, shorthands};
use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::catalog::Chip;
use crate::kube::names::{self, LONGEST_LABEL, to_dns_label};
use crate::plan::{Kind, PodTemplate, Usage};
use crate::{kinds, manifest};

pub struct Importer<'i> {
    pub original: &'i Original<'i>,
    /// The names of the blocks before it.
    pub earlier: &'i [Text],
    pub others: &'i [Original<'i>],
    pub chips: &'i [Arc<Chip>],
    pub placeholders: &'i Placeholders,
    pub trial: Trial<'i>,
    pub report: &'i Reporter,
}

/// How much of an object is put into fields. The first that gives the same objects is taken.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    /// accelc wrote it, so the fields that it was written from are sought.
    WithAdditions,
    AsWritten,
    /// The hardware fields cannot say what it asks for, so the patch does.
    WithoutHardware,
}

pub struct Imported {
    pub block: Printed,
    /// The positions of the other objects that it stands for.
    pub companions: Vec<usize>,
    guess: Guess,
    fault: Option<Diagnostic>,
}

impl Importer<'_> {
    pub fn run(&self) -> Option<Imported> {
        let is_ours = normalize::is_ours(&self.original.data);
        let guesses = [Guess::WithAdditions, Guess::AsWritten, Guess::WithoutHardware];
        let mut best: Result<Imported, String> = Err(String::new());
        for guess in guesses.into_iter().skip(usize::from(!is_ours)) {
            best = match (best, self.attempt(guess)) {
                (Ok(earlier), Ok(next)) if next.fault.is_some() => Ok(earlier),
                (Ok(earlier), Err(_)) => Ok(earlier),
                (_, next) => next,
            };
            if best.as_ref().is_ok_and(|imported| imported.fault.is_none()) {
                break;
            }
        }
        let name = shown(self.original.name());
        let imported = self.report.ok(best.map_err(|why| {
            let error = Diagnostic::new(
                Code::Unsupported,
                self.original.place(),
                format!("{name} cannot be imported unchanged: {why}"),
            );
            error.help("keep it as YAML, which `accelc lint` checks")
        }))?;
        if let Some(fault) = &imported.fault {
            let message = format!("{name} is imported with its fault, and does not build: {}", fault.message);
            self.original.warn(message, "`accelc check` on the result shows where", self.report);
        } else if imported.guess == Guess::WithoutHardware {
            let message = format!("no hardware field can say what {name} asks for, so that is in its `patch`");
            let note = Diagnostic::new(Code::Unchecked, self.original.place(), message).topic(Topic::Import);
            self.report.push(note.help("its pods are still checked, but `plan` knows nothing of its chips"));
        }
        Some(imported)
    }

    fn attempt(&self, guess: Guess) -> Result<Imported, String> {
        let kind = self.trial.kind;
        let has_additions = guess == Guess::WithAdditions;
        let runtime = self.runtime()?;
        let mut target =
            Goal { object: self.original.data.clone(), service: None, runtime: runtime.cloned(), has_additions };
        let sample = if guess == Guess::AsWritten {
            self.placeholders.sample_chips(&mut target.object, self.chips)
        } else {
            None
        };
        let holder = Value::from(target.holder());
        let all_groups = manifest::templates(&holder);
        // A driver follows from the workers.
        let workers: Vec<PodTemplate<'_>> = all_groups.iter().filter(|group| !group.is_driver()).cloned().collect();
        let groups = if workers.is_empty() { &all_groups } else { &workers };
        let first = target
            .holder()
            .at(&groups.first().ok_or("it has no pods where the current version of its kind keeps them")?.path);
        let service = self.beside().find(|other| has_additions && goal::is_service_of(other, kind, first));
        target.service = service.map(|service| service.data.clone());
        let is_bundle = |other: &&Original<'_>| {
            has_additions
                && other.kind() == names::CONFIG_MAP
                && normalize::is_ours(&other.data)
                && other.name().contains("-files-")
        };
        let bundles: Vec<&Data> = self.beside().filter(is_bundle).map(|bundle| &bundle.data).collect();

        let mut block = self.empty_block();
        block.set("additions", (!has_additions).then_some(false));
        let templates = self.outline(&mut block, groups, &target, &bundles, guess);
        let is_own_scaler =
            |other: &&Original<'_>| autoscale::scales(other, self.original) && normalize::is_ours(&other.data);
        if let Some(scaler) = self.beside().find(is_own_scaler).filter(|_| has_additions) {
            let server = engine::server(templates[0].parts(target.holder()).spec);
            block.blocks.push(autoscale::block(&scaler.data, server.map(|server| server.engine.waiting_metric)));
            block.write("replicas", None);
        }
        self.describe_pods(&mut block, &templates, &target, &bundles)?;
        self.trial.patch(&mut block, &templates, &target)?;
        let companions = self.compare(&block, &target)?;
        // What a placeholder will be is not known, so neither is a fault that it may cause.
        let fault = if self.placeholders.are_in_block(&block) { None } else { self.fault(&mut block, has_additions) };
        if let Some(sample) = sample {
            sample.give_back(&mut block)?;
        }
        Ok(Imported { block, companions, guess, fault })
    }

    /// The other objects of its namespace.
    fn beside(&self) -> impl Iterator<Item = &Original<'_>> {
        let namespace = self.original.data.at("metadata.namespace");
        self.others.iter().filter(move |other| other.data.at("metadata.namespace") == namespace)
    }

    fn runtime(&self) -> Result<Option<&Data>, String> {
        let Some(holder) = &self.trial.kind.holder else { return Ok(None) };
        let name = self.original.data.at(holder.name).text().unwrap_or_default();
        let own = self.beside().find(|other| other.kind() == holder.kind.object && other.name() == name);
        let missing = || format!("its pods are in the runtime {}, and accelc writes a runtime of its own", shown(name));
        own.map(|runtime| Some(&runtime.data)).ok_or_else(missing)
    }

    fn empty_block(&self) -> Printed {
        let metadata = self.original.data.get("metadata");
        let given = metadata.get("name").text().or(metadata.get("generateName").text()).unwrap_or_default();
        let mut name = to_dns_label(given, LONGEST_LABEL);
        // Objects of two kinds or namespaces may share a name, and blocks may not. The patch keeps the object's.
        if name.is_empty() || self.earlier.contains(&name.as_str().into()) {
            name = format!("imported-{}", self.earlier.len() + 1);
        }
        let keyword = if self.trial.kind.usage == Usage::Service { "service" } else { "job" };
        Printed::new(keyword, &name)
    }

    /// A model of accelc's own output that does not fit was built with the check off.
    fn fault(&self, block: &mut Printed, has_additions: bool) -> Option<Diagnostic> {
        let services = self.beside().filter(|other| other.kind() == names::SERVICE && !has_additions);
        let mut whole = block.clone();
        whole.set("objects", services.map(|service| service.data.clone()).collect::<Data>());
        let fault = self.trial.fault(&whole)?;
        if fault.code != Code::OutOfMemory || !has_additions {
            return Some(fault);
        }
        block.set("check_memory", false);
        self.trial.fault(block)
    }

    /// Holds all that a block builds against the input. Gives the positions of the other objects that it has built.
    fn compare(&self, block: &Printed, target: &Goal) -> Result<Vec<usize>, String> {
        let mut built = self.trial.build(block).map_err(|errors| errors[0].message.to_string())?;
        let rest = diff::patch(&target.object, &built.pop().unwrap_or_default());
        if rest != Data::Null {
            return Err(format!("neither a field nor a patch gives its `{}`", diff::first_path(&rest)));
        }
        let position = |object: &Data| {
            let same = self.others.iter().position(|other| diff::is_equal(&other.data, object));
            same.ok_or_else(|| format!("accelc would write another {}", object.get("kind").text().unwrap_or_default()))
        };
        built.iter().map(position).collect()
    }

    /// The fields that decide what accelc adds by itself: hardware, kind, framework and program.
    fn outline(
        &self,
        block: &mut Printed,
        groups: &[PodTemplate<'_>],
        target: &Goal,
        bundles: &[&Data],
        guess: Guess,
    ) -> Vec<Template> {
        let kind = self.trial.kind;
        let name_of = |group: &PodTemplate<'_>| -> Option<Text> {
            group.holder.get("name").or(group.holder.get("groupName"))?.scalar_text()
        };
        let has_usual_name =
            kinds::ALL.iter().any(|kind| name_of(&groups[0]).is_none_or(|name| name == kind.default_role));
        let has_roles = kind.can.have_roles
            && (groups.len() > 1 || !has_usual_name || !target.object.at("spec.successPolicy").is_empty());
        let mut templates = Vec::new();
        for (index, group) in groups.iter().enumerate().take(if has_roles { groups.len() } else { 1 }) {
            let own =
                kind.holder.as_ref().and_then(|holder| target.object.at(holder.own.path).get(holder.own.nodes).count());
            let nodes = own.or(manifest::peers(group).map(|peers| peers.value));
            let nodes = nodes.filter(|&nodes| !self.placeholders.is_number(nodes)).unwrap_or(1).max(1);
            let role = name_of(group).map_or(format!("role-{index}"), |name| to_dns_label(&name, LONGEST_LABEL));
            block.blocks.extend(has_roles.then(|| Printed::new("role", &role)));
            let mut template = Template {
                path: group.path.clone(),
                built_path: built_path(group, kind),
                found: Default::default(),
                role: has_roles.then(|| block.blocks.len() - 1),
            };
            let fields = template.block(block);
            let spec = target.holder().at(&group.path).get("spec");
            let mut pod = manifest::pod(group);
            if guess == Guess::WithoutHardware {
                pod = Default::default();
            }
            template.found = hardware::describe(fields, &pod, spec, nodes, self.chips, target.has_additions);
            let slices =
                group.holder.get("replicas").and_then(Value::as_amount).filter(|&slices| {
                    slices > 1 && template.found.is_tpu && kind.rendezvous.slice.is_some() && nodes > 1
                });
            fields.set("slices", slices);
            self.describe_program(fields, &template, target, nodes, bundles);
            let is_ended = |other: &&Value| other.text_at("status").is_some_and(|status| status == "Complete");
            let waits_for = group.holder.items_at("dependsOn").iter().filter(is_ended);
            fields.set("after", waits_for.filter_map(|other| other.text_at("name")).collect::<Data>());
            if templates.is_empty() {
                running::describe(block, target, kind, spec, nodes, has_roles || slices.is_some());
            }
            templates.push(template);
        }
        templates
    }

    fn describe_program(
        &self,
        fields: &mut Printed,
        template: &Template,
        target: &Goal,
        nodes: u64,
        bundles: &[&Data],
    ) {
        let kind = self.trial.kind;
        let Parts { spec, main } = template.parts(target.holder());
        let server = engine::server(spec).filter(|_| target.has_additions && kind.usage == Usage::Service);
        match (&server, &kind.driver) {
            (Some(server), _) => engine::describe(fields, spec, server, nodes, bundles),
            (None, Some(driver)) => {
                let mut main = main.clone();
                let program = (driver.program)(&target.object);
                main.set("command", program.get("command").clone());
                main.set("args", program.get("args").clone());
                pod::program(fields, &main);
            }
            _ => pod::program(fields, main),
        }
        if target.has_additions {
            running::of_pod(fields, target.holder().at(&template.path));
        }
        let framework = running::framework(target, kind, main, &template.found);
        fields.set("framework", framework.filter(|framework| server.is_none() || *framework != "none"));
    }

    /// The other fields, each of which is only what differs from the build before it.
    fn describe_pods(
        &self,
        block: &mut Printed,
        templates: &[Template],
        target: &Goal,
        bundles: &[&Data],
    ) -> Result<(), String> {
        let baseline = self.trial.settle(block)?;
        for template in templates {
            let importer = pod::PodImporter {
                pod: template.parts(target.holder()),
                baseline: template.built_parts(baseline.holder()),
                chips: template.found.resource.as_deref(),
                bundles,
                has_additions: target.has_additions,
            };
            importer.describe(template.block(block));
        }
        let baseline = self.trial.settle(block)?;
        for template in templates {
            let built = template.built_parts(baseline.holder());
            shorthands::describe(template.block(block), template.parts(target.holder()), built);
        }
        marks::describe(block, templates, target, &baseline, self.trial.kind);
        Ok(())
    }
}

/// Where accelc writes the pods that this template stands for. An original may lack its leader.
fn built_path(group: &PodTemplate<'_>, kind: &Kind) -> String {
    if kind.paths.leader.is_empty() { group.path.clone() } else { kind.paths.leader.into() }
}
