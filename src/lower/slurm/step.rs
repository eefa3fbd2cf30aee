//! One group as a step of a Slurm job: its nodes, its files, and what each task runs.

use super::container::Contained;
use super::words::{self, Known};
use crate::base::choice::Named;
use crate::base::data::{Data, variables};
use crate::base::text::{Text, digest, text};
use crate::catalog::Runtime;
use crate::kube::expansion::verbatim;
use crate::kube::{Container, Pair, Source};
use crate::plan::{Batch, Framework, Group, Request, Workload, role_variable};

pub struct Step<'s> {
    workload: &'s Workload,
    runtime: Runtime,
    pub group: &'s Group,
    request: &'s Request,
    /// Its position among the roles of its script, if there are several.
    position: Option<usize>,
    /// Its part of a heterogeneous job.
    pub component: Option<usize>,
    /// The position of its first node in its allocation.
    pub first_node: u64,
}

impl<'s> Step<'s> {
    pub fn all(
        workload: &'s Workload,
        batch: &Batch,
        groups: &[(&'s Group, &'s Request)],
        is_mixed: bool,
    ) -> Vec<Self> {
        let mut steps = Vec::new();
        let mut first_node = 0;
        for (index, &(group, request)) in groups.iter().enumerate() {
            let position = (groups.len() > 1).then_some(index);
            let component = is_mixed.then_some(index);
            steps.push(Self { workload, runtime: batch.runtime, group, request, position, component, first_node });
            first_node += if is_mixed { 0 } else { group.hardware.shape.nodes };
        }
        steps
    }

    fn main(&self) -> &Container {
        &self.group.pod.containers[0]
    }

    fn suffix(&self) -> String {
        self.position.map(|index| format!("_{index}")).unwrap_or_default()
    }

    pub fn has_private_files(&self) -> bool {
        self.files().any(|(name, _)| name.is_some())
    }

    /// Each file, with its name in the job's private folder if it goes there.
    fn files(&self) -> impl Iterator<Item = (Option<Text>, &Pair)> {
        let folder = self.group.role.as_ref().map(|role| format!("{role}/")).unwrap_or_default();
        self.group.pod.files.iter().enumerate().map(move |(index, file)| {
            let name = match self.runtime.binds_files() {
                true => Some(text!("{}", index + 1)),
                false => self.group.config_name(&file.key).map(Text::new),
            };
            (name.map(|name| text!("{folder}{name}")), file)
        })
    }

    pub fn fields(&self) -> Data {
        let main = self.main();
        let mut known = Known::default();
        for role in self.workload.groups.iter().filter_map(|group| group.role.as_ref()) {
            known.add_of_script(role_variable(role));
        }
        let env: Data = main.env.0.iter().filter_map(|variable| known.define(variable)).collect();
        let contained = self.contained(&known);
        let name = main.wrappers.install.as_ref().map(|_| text!("accel-$(SLURM_JOB_ID){}", self.suffix()));
        let container_options = contained.as_ref().map(|own| own.srun_options(name)).unwrap_or_default();
        let as_words = |texts: &[Text]| -> Data { texts.iter().map(|text| known.word(text)).collect() };
        let file = |(name, file): (Option<Text>, &Pair)| {
            variables! { "name" => name, "path" => &file.key.value, "content" => &file.value.value }
        };
        let install = main.wrappers.install.as_ref();
        let image = main.image.as_deref().map_or("", Text::as_str);
        variables! {
            "suffix" => self.suffix(),
            "place" => self.place(),
            "nodes" => self.group.hardware.shape.nodes,
            "first_node" => self.first_node,
            "options" => as_words(&[self.options(), container_options.clone()].concat()),
            "container_options" => as_words(&container_options),
            "env" => env,
            "env_prefix" => self.runtime.variable_prefix(),
            "runtime" => self.runtime.program(),
            "has_own_disks" => self.runtime == Runtime::Pyxis,
            "private_files" => self.files().filter(|(name, _)| name.is_some()).map(file).collect::<Data>(),
            "lasting_files" => self.files().filter(|(name, _)| name.is_none()).map(file).collect::<Data>(),
            "install" => self.install(contained.as_ref(), &known),
            "install_digest" => install.map(|install| digest([image, &install.text], 10)),
            "program" => self.program(contained.as_ref(), &known),
        }
    }

    /// The options that put one task on each of its nodes.
    fn place(&self) -> Vec<Text> {
        let nodes = self.group.hardware.shape.nodes;
        let mut options = Vec::new();
        match self.component {
            Some(index) => options.push(text!("--het-group={index}")),
            None if self.position.is_some() => options.push(text!("--relative={}", self.first_node)),
            None => {}
        }
        options.extend([text!("--nodes={nodes}"), text!("--ntasks={nodes}"), "--ntasks-per-node=1".into()]);
        // From Slurm 22.05 to 23.02, srun does not inherit this.
        options.extend(self.request.value_of("cpus-per-task").map(|cores| text!("--cpus-per-task={cores}")));
        options
    }

    /// The further options with which the program is started.
    fn options(&self) -> Vec<Text> {
        let Group { hardware, framework, .. } = self.group;
        let mut options = Vec::new();
        if let Some(tasks) = self.request.value_of("ntasks-per-node").filter(|tasks| *tasks != "1") {
            let all = hardware.shape.nodes * hardware.processes_per_node();
            options.extend([text!("--ntasks={all}"), text!("--ntasks-per-node={tasks}")]);
        }
        if let Some(cluster) = self.workload.cluster.as_ref().filter(|_| framework.value == Framework::Mpi) {
            options.extend([text!("--mpi={}", cluster.mpi.name()), "--cpu-bind=none".into()]);
        }
        for (name, value) in &self.request.srun {
            options.retain(|own| own.split('=').next() != Some(&words::option(name, None)));
            options.push(words::option(name, value.as_deref().map(verbatim).as_deref()));
        }
        if self.workload.submission.is_some() {
            let node = if self.workload.running.array.is_some() { "$(SLURM_ARRAY_TASK_ID)" } else { "%n" };
            let role = self.group.role.as_deref().unwrap_or("node");
            options.extend([text!("--output=$(ACCEL_RUN)/{role}-{node}.log"), "--open-mode=append".into()]);
        }
        options
    }

    fn contained(&self, known: &Known) -> Option<Contained> {
        let image = self.main().image.as_ref().filter(|_| self.runtime != Runtime::None)?;
        let mut binds = Vec::new();
        for mount in &self.group.pod.mounts {
            let Source::Host(host) = &mount.source else { continue };
            let part = mount.sub_path.as_ref().map(|part| format!("/{part}")).unwrap_or_default();
            let host = if part.is_empty() { host } else { host.trim_end_matches('/') };
            let bind = format!("{host}{part}:{}{}", mount.path.value, if mount.read_only { ":ro" } else { "" });
            binds.push(known.before_tasks(&bind).into());
        }
        if self.runtime.binds_files() {
            for (name, file) in self.files() {
                binds.push(text!("$(ACCEL_FILES)/{}:{}:ro", name.unwrap_or_default(), verbatim(&file.key)));
            }
            binds.extend(self.workload.code.as_ref().map(|_| "$(ACCEL_RUN)/code:$(ACCEL_RUN)/code".into()));
        }
        let device_flag = self.group.hardware.chip.apptainer_flag.clone();
        Some(Contained { runtime: self.runtime, image: image.value.clone(), binds, device_flag })
    }

    fn install(&self, contained: Option<&Contained>, known: &Known) -> Option<Data> {
        let install = self.main().wrappers.install.as_ref()?;
        let words: Vec<Text> = install.shell.iter().map(Text::new).chain([verbatim(&install.text).into()]).collect();
        let workdir = install.folder.as_ref().or(self.main().workdir.as_ref());
        let task = Task { name: text!("install_once{}", self.suffix()), words, workdir, has_command: true };
        Some(task.fields(contained, known, true))
    }

    fn program(&self, contained: Option<&Contained>, known: &Known) -> Data {
        let main = self.main();
        let mut words = own_words(main);
        if let Some(worker) = self.group.worker.as_ref().map(|pod| own_words(&pod.containers[0]))
            && worker != words
        {
            words = by_rank(words, worker);
        }
        let has_command = !main.command.is_empty();
        let task = Task { name: text!("program{}", self.suffix()), words, workdir: main.workdir.as_ref(), has_command };
        task.fields(contained, known, false)
    }
}

fn own_words(container: &Container) -> Vec<Text> {
    container.start_of_task().into_iter().chain(container.args.iter().map(|word| word.value.clone())).collect()
}

/// Words that run the leader's on the first node of a service, and the worker's on the others.
fn by_rank(leader: Vec<Text>, worker: Vec<Text>) -> Vec<Text> {
    let count = leader.len();
    let script = text!(
        "if [ \"$ACCEL_NODE_RANK\" = 0 ]; then exec \"${{@:1:{count}}}\"; else exec \"${{@:{}}}\"; fi",
        count + 1
    );
    [vec!["bash".into(), "-c".into(), script, "replica".into()], leader, worker].concat()
}

struct Task<'t> {
    name: Text,
    words: Vec<Text>,
    workdir: Option<&'t Text>,
    has_command: bool,
}

impl Task<'_> {
    fn fields(&self, contained: Option<&Contained>, known: &Known, is_install: bool) -> Data {
        let of_runtime = contained.map(|own| own.words(self.workdir, self.has_command)).unwrap_or_default();
        variables! {
            "name" => &self.name,
            "is_install" => is_install,
            "workdir" => self.workdir.filter(|_| of_runtime.is_empty()).map(|folder| known.word(folder)),
            "runtime_words" => of_runtime.iter().map(|word| known.word(word)).collect::<Data>(),
            "words" => self.words.iter().map(|word| known.word(word)).collect::<Data>(),
        }
    }
}
