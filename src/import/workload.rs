//! Imports one workload, with the Service, ConfigMaps and runtime that belong to it.

use std::sync::Arc;

use super::pod::{self, Parts};
use super::source::Printed;
use super::{Original, align, autoscale, build, diff, engine, hardware, normalize, running};
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, and_list, shown};
use crate::catalog::Chip;
use crate::engines::syshax;
use crate::kube::names::{self, LONGEST_LABEL, to_dns_label};
use crate::plan::{Kind, PodTemplate, Usage};
use crate::vendors::ascend;
use crate::{kinds, manifest};

/// What has a field, so that without a successful build the rest is known to need a patch.
const POD_FIELDS: &str = "containers initContainers nodeSelector tolerations restartPolicy subdomain \
    serviceAccountName priorityClassName schedulerName hostNetwork hostIPC terminationGracePeriodSeconds \
    imagePullSecrets volumes";
const CONTAINER_FIELDS: &str = "name image imagePullPolicy command args workingDir env envFrom resources volumeMounts";

pub struct Importer<'i> {
    pub original: &'i Original<'i>,
    pub kind: &'static Kind,
    pub others: &'i [Original<'i>],
    pub chips: &'i [Arc<Chip>],
    pub own_tables: &'i str,
    pub report: &'i Reporter,
}

/// The objects that one block must build to.
pub struct Goal {
    pub object: Data,
    pub service: Option<Data>,
    /// A TrainJob's pods are in its runtime.
    pub runtime: Option<Data>,
    /// accelc wrote them, so nothing may be added either.
    pub exact: bool,
    /// An autoscaler decides its replicas.
    pub is_scaled: bool,
}

impl Goal {
    pub fn holder(&self) -> &Data {
        self.runtime.as_ref().unwrap_or(&self.object)
    }

    fn of_built(objects: &[Data], kind: &Kind) -> Self {
        let of_kind = |kind: &str| objects.iter().find(|object| object.get("kind").text() == Some(kind)).cloned();
        Self {
            object: objects.last().cloned().unwrap_or_default(),
            service: of_kind(names::SERVICE),
            runtime: kind.holder.as_ref().and_then(|holder| of_kind(holder.kind.object)),
            exact: true,
            is_scaled: false,
        }
    }
}

/// A pod template that becomes the workload's own fields, or a role.
struct Template {
    path: String,
    found: hardware::Found,
    /// Its position among the block's inner blocks, if it is a role.
    role: Option<usize>,
}

impl Template {
    fn block<'b>(&self, workload: &'b mut Printed) -> &'b mut Printed {
        match self.role {
            Some(index) => &mut workload.blocks[index],
            None => workload,
        }
    }

    fn spec_path(&self) -> String {
        format!("{}.spec", self.path).trim_start_matches('.').into()
    }

    fn parts<'d>(&self, holder: &'d Data) -> Parts<'d> {
        let spec = holder.at(&self.spec_path());
        let is_server = |helper: &&Data| {
            helper.get("name").text() == Some(syshax::ACCELERATOR_SIDE)
                && self.found.container.as_deref() == Some(syshax::ACCELERATOR_SIDE)
        };
        Parts {
            spec,
            main: spec.get("initContainers").items().iter().find(is_server).unwrap_or(spec.at("containers.0")),
        }
    }
}

impl Importer<'_> {
    /// The block, and the positions of the other objects that it stands for.
    pub fn run(&self) -> Option<(Printed, Vec<usize>)> {
        let mut taken = Vec::new();
        let runtime = self.kind.holder.as_ref().and_then(|holder| {
            let name = self.original.data.at(holder.name);
            self.companion(&mut taken, |other| {
                other.kind() == holder.kind.object && other.data.at("metadata.name") == name
            })
        });
        let holder = runtime.unwrap_or(self.original);
        let mut groups = manifest::templates(holder.value);
        let is_exact = normalize::is_ours(&self.original.data);
        let pod_paths: Vec<String> =
            groups.iter().filter(|group| !is_exact || !group.is_driver()).map(|group| group.path.clone()).collect();
        // A driver follows from the workers.
        groups.retain(|group| !group.is_driver());
        let first = holder.data.at(&groups.first()?.path);
        let service = self.companion(&mut taken, |other| {
            other.kind() == "Service" && align::is_service_of(&other.data, self.kind, first)
        });
        let scaler = self.others.iter().find(|other| autoscale::scales(other, self.original));
        let mut target = Goal {
            object: self.original.data.clone(),
            service: service.map(|service| service.data.clone()),
            runtime: runtime.map(|runtime| runtime.data.clone()),
            exact: is_exact,
            is_scaled: scaler.is_some(),
        };
        let mounted: Vec<&Data> = groups
            .iter()
            .flat_map(|group| holder.data.at(&group.path).at("spec.volumes").items())
            .map(|volume| volume.at("configMap.name"))
            .collect();
        let is_mounted =
            |other: &Original<'_>| other.kind() == "ConfigMap" && mounted.contains(&other.data.at("metadata.name"));
        let is_bundle = |other: &Original<'_>| normalize::is_ours(&other.data) && other.name().contains("-files-");
        let bundles: Vec<&Data> =
            std::iter::from_fn(|| self.companion(&mut taken, |other| is_mounted(other) && is_bundle(other)))
                .map(|bundle| &bundle.data)
                .collect();
        self.companion(&mut taken, |other| {
            is_mounted(other) && other.name().starts_with(ascend::TABLE_PREFIX) && self.kind.rendezvous.gets_rank_table
        });

        let metadata = self.original.data.get("metadata");
        let given = metadata.get("name").text().or(metadata.get("generateName").text()).unwrap_or_default();
        let name = to_dns_label(given, LONGEST_LABEL);
        let mut block = Printed::new(
            if self.kind.usage == Usage::Service { "service" } else { "job" },
            if name.is_empty() { "imported" } else { &name },
        );
        let templates = self.outline(&mut block, &groups, &mut target, &bundles);
        if let Some(scaler) = scaler.filter(|scaler| is_exact && normalize::is_ours(&scaler.data)) {
            let server = engine::server(templates[0].parts(target.holder()).spec);
            block.blocks.push(autoscale::block(&scaler.data, server.map(|server| server.engine.waiting_metric)));
            block.write("replicas", None);
        }
        let baseline = self.settle(&mut block).map(|objects| Goal::of_built(&objects, self.kind));
        if let Some(baseline) = baseline.as_ref().filter(|_| !target.exact && block.has("engine")) {
            let command = take_command(&mut target, baseline, &templates[0]);
            let message = format!("{} is now started by `engine`", shown(&block.name));
            let note = Diagnostic::new(Code::Habit, self.original.place(), message).topic(Topic::Import);
            self.report.push(note.help(format!("it runs `{command}`, and then its `args`")));
        }
        for template in &templates {
            let built = baseline.as_ref().map_or(&Data::Null, Goal::holder);
            let importer = pod::PodImporter {
                pod: template.parts(target.holder()),
                baseline: template.parts(built),
                chips: template.found.resource.as_deref(),
                bundles: &bundles,
                exact: target.exact,
            };
            importer.describe(template.block(&mut block));
            template.block(&mut block).set_quantity("shm", importer.shared_memory());
        }
        running::metadata(&mut block, &target, baseline.as_ref(), &pod_paths);
        self.patch(&mut block, &templates, &target);
        // Such as the templates of claims, and what scales it.
        for built in build(&block, self.own_tables).unwrap_or_default() {
            let is_built = |other: &Original<'_>| {
                other.data.get("kind") == built.get("kind")
                    && other.data.at("metadata.name") == built.at("metadata.name")
            };
            self.companion(&mut taken, |other| normalize::is_ours(&other.data) && is_built(other));
        }
        // Only the objects were wanted of those builds. That a model does not fit is for the user to learn.
        if !target.exact {
            block.write("check_memory", None);
        }
        Some((block, taken))
    }

    fn companion(&self, taken: &mut Vec<usize>, is_it: impl Fn(&Original<'_>) -> bool) -> Option<&Original<'_>> {
        let namespace = self.original.data.at("metadata.namespace");
        let (index, found) = self.others.iter().enumerate().find(|(index, other)| {
            is_it(other) && other.data.at("metadata.namespace") == namespace && !taken.contains(index)
        })?;
        taken.push(index);
        Some(found)
    }

    /// The fields that decide what accelc adds by itself: hardware, kind, framework and program.
    fn outline(
        &self,
        block: &mut Printed,
        groups: &[PodTemplate<'_>],
        target: &mut Goal,
        bundles: &[&Data],
    ) -> Vec<Template> {
        let name_of = |group: &PodTemplate<'_>| {
            group
                .holder
                .get("name")
                .or(group.holder.get("groupName"))
                .and_then(|name| name.scalar_text())
                .unwrap_or_default()
        };
        let has_roles = self.kind.can.have_roles
            && (groups.len() > 1
                || !kinds::ALL.iter().any(|kind| kind.default_role == name_of(&groups[0]))
                || !target.object.at("spec.successPolicy").is_empty());
        let mut templates = Vec::new();
        for group in &groups[..if has_roles { groups.len() } else { 1 }] {
            let own = self
                .kind
                .holder
                .as_ref()
                .and_then(|holder| target.object.at(holder.own.path).get(holder.own.nodes).count());
            let nodes = own.or(manifest::peers(group).map(|peers| peers.value)).unwrap_or(1).max(1);
            block.blocks.extend(has_roles.then(|| Printed::new("role", &name_of(group))));
            let mut template = Template {
                path: group.path.clone(),
                found: Default::default(),
                role: has_roles.then(|| block.blocks.len() - 1),
            };
            let spec = target.holder().at(&template.spec_path()).clone();
            template.found = hardware::describe(
                template.block(block),
                &manifest::pod(group),
                &spec,
                nodes,
                self.chips,
                target.exact,
            );
            if !target.exact {
                for (change, help) in align::rewrite(
                    target,
                    &template.path,
                    self.kind,
                    template.found.container.as_ref(),
                    &block.name,
                    nodes > 1,
                ) {
                    self.original.warn(change, help, self.report);
                }
            }
            let Parts { spec, main } = template.parts(target.holder());
            let slices = group.holder.get("replicas").and_then(|replicas| replicas.as_number()).filter(|&slices| {
                slices > 1.0 && template.found.is_tpu && self.kind.rendezvous.slice.is_some() && nodes > 1
            });
            let server = engine::server(spec).filter(|_| target.exact && block.keyword == "service");
            let fields = template.block(block);
            fields.set("slices", slices.map(|slices| slices as u64));
            let may_be_engine =
                !target.exact && self.kind.usage == Usage::Service && nodes == 1 && template.found.resource.is_some();
            match (&server, &self.kind.driver) {
                (Some(server), _) => engine::describe(fields, spec, server, nodes, bundles),
                (None, Some(driver)) => {
                    let mut main = main.clone();
                    let program = (driver.program)(&target.object);
                    main.set("command", program.get("command").clone());
                    main.set("args", program.get("args").clone());
                    pod::program(fields, &main);
                }
                _ if may_be_engine && engine::adopt(fields, main, template.found.devices) => {}
                _ => pod::program(fields, main),
            }
            let waits_for = group
                .holder
                .items_at("dependsOn")
                .iter()
                .filter(|other| other.text_at("status").is_some_and(|status| status == "Complete"));
            if target.exact {
                running::of_pod(fields, target.holder().at(&group.path));
            }
            fields.set("after", waits_for.filter_map(|other| other.text_at("name")).collect::<Data>());
            fields.set(
                "framework",
                running::framework(target, self.kind, main, &template.found)
                    .filter(|framework| server.is_none() || *framework != "none"),
            );
            if templates.is_empty() {
                running::describe(block, target, self.kind, spec, nodes, has_roles || slices.is_some());
            }
            templates.push(template);
        }
        templates
    }

    /// Builds the block. A model that is known not to fit was built with the check off, so it is turned off again.
    fn settle(&self, block: &mut Printed) -> Option<Vec<Data>> {
        match build(block, self.own_tables) {
            Err(error) if error.code == Code::OutOfMemory => block.set("check_memory", false),
            result => return result.ok(),
        }
        build(block, self.own_tables).ok()
    }

    /// Adds the patches for what the fields do not give, and reports what is still missing then.
    fn patch(&self, block: &mut Printed, templates: &[Template], target: &Goal) {
        let mut patches: Vec<Data> = vec![Data::Null; templates.len() + 1];
        let write = |block: &mut Printed, patches: &[Data]| {
            let (of_job, of_pods) = patches.split_last().expect("the last is the job's");
            block.set("patch", of_job.clone());
            for (template, patch) in templates.iter().zip(of_pods) {
                let merged = patch.entries().iter().chain(of_job.entries().iter().filter(|_| template.role.is_none()));
                template.block(block).set("patch", Data::Map(merged.cloned().collect()));
            }
        };
        // Each part is patched after those inside it, so that the outer patch holds only what is left.
        for part in ["container", "pod", "object", "check"] {
            let built = match build(block, self.own_tables) {
                Ok(objects) => Goal::of_built(&objects, self.kind),
                Err(error) => {
                    if part == "container" {
                        for (template, patch) in templates.iter().zip(&mut patches) {
                            *patch = without_fields(template.parts(target.holder()));
                        }
                        write(block, &patches);
                    }
                    let message = format!("{} is imported, but does not build: {}", shown(&block.name), error.message);
                    let help = "`accelc check` on the result shows where. Until it builds, fields outside the pod, \
                                and unusual volumes, are not carried";
                    return self.original.warn(message, help, self.report);
                }
            };
            let difference = |original: &Data, built: &Data| diff::patch(original, built, target.exact);
            let of_service = target
                .service
                .as_ref()
                .zip(built.service.as_ref())
                .map(|(original, built)| difference(original, built));
            match part {
                "check" => return self.report_rest(&block.name, target, &built, of_service),
                "object" => {
                    patches[templates.len()] =
                        map! { "object" => difference(&target.object, &built.object), "service" => of_service }
                }
                _ => {
                    for (template, patch) in templates.iter().zip(&mut patches) {
                        let path = template.spec_path() + if part == "container" { ".containers.0" } else { "" };
                        let change = difference(target.holder().at(&path), built.holder().at(&path));
                        if !change.is_empty() {
                            patch.set(part, change);
                        }
                    }
                }
            }
            write(block, &patches);
        }
    }

    fn report_rest(&self, name: &str, target: &Goal, built: &Goal, of_service: Option<Data>) {
        let mut paths = diff::paths(&diff::patch(&target.object, &built.object, target.exact));
        paths.extend(
            target
                .runtime
                .iter()
                .flat_map(|runtime| diff::paths(&diff::patch(runtime, built.holder(), target.exact)))
                .map(|path| format!("the runtime's {path}")),
        );
        paths.extend(of_service.iter().flat_map(diff::paths).map(|path| format!("the Service's {path}")));
        paths.extend((target.service.is_some() && built.service.is_none()).then(|| "its Service".into()));
        paths.extend(diff::surplus(target.holder(), built.holder(), "").into_iter().filter(|_| target.exact));
        let added = diff::additions(target.holder(), built.holder());
        if !target.exact && !added.is_empty() {
            let message = format!(
                "beside labels and annotations, accelc gives {} more in {}",
                shown(name),
                and_list(added.iter().map(|field| format!("`{field}`")))
            );
            let note = Diagnostic::new(Code::Habit, self.original.place(), message).topic(Topic::Import);
            self.report.push(note.help("`accelc build | kubectl diff -f -` shows the values"));
        }
        if !paths.is_empty() {
            self.original.warn(
                format!("{} is imported without {}", shown(name), and_list(paths)),
                "neither a field nor a patch can give these",
                self.report,
            );
        }
    }
}

fn without_fields(Parts { spec, main }: Parts<'_>) -> Data {
    let rest = |data: &Data, fields: &str| -> Vec<(Text, Data)> {
        data.entries().iter().filter(|(key, _)| !fields.split_whitespace().any(|field| field == key)).cloned().collect()
    };
    let mut pod = Data::Map(rest(spec, POD_FIELDS));
    if let [_, others @ ..] = spec.get("containers").items()
        && !others.is_empty()
    {
        pod.set("containers", others.to_vec());
    }
    map! { "pod" => pod, "container" => Data::Map(rest(main, CONTAINER_FIELDS)) }
}

/// An engine that was recognised is started by accelc's command, which says the same.
fn take_command(target: &mut Goal, built: &Goal, template: &Template) -> String {
    let path = template.spec_path() + ".containers.0";
    let own = built.object.at(&path);
    if let Some(main) = target.object.at_mut(&path) {
        for key in ["command", "args"] {
            main.set(key, own.get(key).clone());
        }
    }
    own.get("command").items().iter().filter_map(Data::text).collect::<Vec<_>>().join(" ")
}
