//! The pod of one group.

use super::container::Container;
use super::files::{self, Bundle};
use super::volumes::Volumes;
use super::{Fragment, launcher, vllm};
use crate::base::data::{Data, map, upsert};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{Text, text};
use crate::kube::names::{MANAGED_BY_LABEL, NAME_LABEL, RING_LABEL, SERVICE_LABEL};
use crate::plan::{Group, Overrides, Pairs, Source, Workload};
use crate::resolve::RANK_TABLE_FILE;

#[derive(Clone)]
pub struct Pod<'w> {
    workload: &'w Workload,
    pub group: &'w Group,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub helpers: Vec<Container>,
    pub main: Container,
    volumes: Vec<Data>,
    /// It runs on the group's chips, unlike MindSpore's scheduler.
    has_chips: bool,
}

/// The labels of all that a workload emits, with the user's on top.
pub fn labels(workload: &Workload, overrides: &Overrides) -> Pairs {
    let mut labels = vec![
        (Text::new_static(NAME_LABEL), workload.name.value.clone()),
        (Text::new_static(MANAGED_BY_LABEL), Text::new_static("accelc")),
    ];
    apply(&mut labels, overrides);
    labels
}

pub fn apply(pairs: &mut Pairs, overrides: &Overrides) {
    // A user's keys are distinct, so only those that were there before need to be searched.
    pairs.retain(|(key, _)| overrides.iter().all(|(own, _)| own != key));
    pairs.extend(overrides.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
}

/// What Huawei's plugin for Volcano reads from a job and from its pods: labels, then annotations.
pub fn ascend_marks(workload: &Workload, group: &Group) -> (Pairs, Pairs) {
    let Some(volcano) = group.hardware.chip.volcano.as_ref().filter(|_| launcher::is_volcano_ascend(workload, group))
    else {
        return Default::default();
    };
    let policy = volcano.policy.iter().map(|policy| ("huawei.com/schedule_policy".into(), policy.clone()));
    let block = group.super_pod_block.map(|chips| ("sp-block".into(), text!("{chips}")));
    (
        vec![(RING_LABEL.into(), volcano.ring.clone())],
        policy.chain(block).filter(|_| group.hardware.share.is_none()).collect(),
    )
}

pub fn rank_table_name(workload: &Workload) -> Text {
    text!("rings-config-{}", workload.object_name)
}

impl<'w> Pod<'w> {
    /// The pod, and the files that it mounts.
    pub fn new(workload: &'w Workload, group: &'w Group, found: &mut Vec<Diagnostic>) -> (Self, Option<Bundle>) {
        let (kind, hardware) = (workload.kind, &group.hardware);
        let mut volumes = Volumes::new(&group.mounts);
        if launcher::has_filled_rank_table(workload, group) {
            // As a folder: a file mounted alone never sees the operator's update.
            let (name, folder) = (
                volumes.add_config_map("rank-table", &rank_table_name(workload)),
                RANK_TABLE_FILE.trim_end_matches("/hccl.json"),
            );
            volumes.mounts.push(map! { "name" => name, "mountPath" => folder });
        }
        let mut shared_files = files::of_group(group);
        shared_files.extend(vllm::conductor_config(workload));
        let bundle = Bundle::new(
            &workload.object_name,
            shared_files.iter().chain(group.helpers.iter().flat_map(|helper| &helper.program.files)),
        );
        let mut file_mounts = bundle.as_ref().map(|bundle| volumes.add_files(bundle)).unwrap_or_default().into_iter();
        volumes.mounts.extend(file_mounts.by_ref().take(shared_files.len()));

        let mut env = launcher::description(workload, group);
        let mut helpers = Vec::with_capacity(group.helpers.len());
        for helper in &group.helpers {
            let (program, mounts) = (&helper.program, volumes.mounts.iter().cloned());
            let mounts = mounts.chain(file_mounts.by_ref().take(program.files.len())).collect();
            let mut container = Container::new(helper.name.clone(), program, env.clone(), mounts)
                .sized(program.millicores, program.memory);
            container.env.check_references(program, &[], found);
            if container.image.is_none() {
                (container.image, container.pull_policy) =
                    (group.main.image.clone(), program.pull_policy.clone().or(group.main.pull_policy.clone()));
            }
            helpers.push(Container { is_sidecar: helper.is_sidecar, ..container });
        }

        launcher::add_needs(&mut env, workload, group);
        vllm::add_needs(&mut env, workload, group);
        let mut main = Container::new(Text::new_static(kind.container), &group.main, env, volumes.mounts);
        main.env.check_references(&group.main, &kind.injects(group.framework).collect::<Vec<_>>(), found);
        (main.requests, main.limits) = (hardware.requests.clone(), hardware.limits.clone());
        (main.privileged, main.patch) = (group.pod.privileged, group.pod.container_patch.clone());
        for capability in hardware.chip.needs.capabilities.iter().chain(&group.pod.capabilities) {
            main.capabilities.extend((!main.capabilities.contains(capability)).then(|| capability.clone()));
        }
        kind.port.into_iter().for_each(|(name, port)| main.listen(name, port));

        let (marks, mut annotations) = ascend_marks(workload, group);
        let mut labels = labels(workload, &group.pod.labels);
        marks.into_iter().for_each(|(key, value)| upsert(&mut labels, key, value));
        labels.extend(workload.serving.iter().map(|_| (SERVICE_LABEL.into(), workload.object_name.clone())));
        if group.mounts.iter().any(|mount| matches!(mount.source, Source::Bucket { .. })) {
            annotations.push(("gke-gcsfuse/volumes".into(), "true".into()));
        }
        apply(&mut annotations, &group.pod.annotations);
        (
            Self { workload, group, labels, annotations, helpers, main, volumes: volumes.volumes, has_chips: true },
            bundle,
        )
    }

    /// The pod of MindSpore's scheduler. It runs the same program, on any node that has the image's architecture.
    pub fn as_scheduler(&self) -> Self {
        let mut pod = Self { has_chips: false, ..self.clone() };
        (pod.main.requests, pod.main.limits) = Default::default();
        pod.main.env.0.retain(|(name, _)| !self.group.hardware.chip.owned_env.contains(name));
        pod
    }

    /// `metadata` and `spec`, as a pod template has them.
    pub fn into_template(self) -> Fragment {
        let has_metadata = self.workload.kind.has_pod_metadata;
        let metadata =
            map! { "labels" => Data::from_pairs(&self.labels), "annotations" => Data::from_pairs(&self.annotations) };
        let fields = map! { "metadata" => has_metadata.then_some(metadata) };
        Fragment { parts: vec![("spec", vec![self.into_spec()])], ..Fragment::new("pod-template", fields) }
    }

    pub fn into_spec(self) -> Fragment {
        let Self { workload, group, .. } = self;
        let (kind, hardware, settings) = (workload.kind, &group.hardware, &group.pod);
        let (selector, shape) = (&hardware.selector, hardware.shape);
        let term = |term: &crate::catalog::Term| {
            term.iter().map(|(key, values)| map! { "key" => key, "values" => values.clone() }).collect::<Data>()
        };
        let programs = std::iter::once(&group.main).chain(group.helpers.iter().map(|helper| &helper.program));
        let mut pull_secrets: Vec<&Text> = programs.flat_map(|program| &program.pull_secrets).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        pull_secrets.retain(|secret| seen.insert(*secret));
        // Pods that each take more than half a node cannot share one anyway.
        let could_share = self.has_chips
            && kind.has_pod_metadata
            && shape.nodes > 1
            && shape.chips_per_node * 2 <= hardware.chip.node_size();
        let apart = (hardware.chip.one_pod_per_node && could_share).then(|| {
            let own = self
                .labels
                .iter()
                .filter(|(key, _)| key == NAME_LABEL || key == RING_LABEL)
                .cloned()
                .collect::<Pairs>();
            Data::from_pairs(&own)
        });
        let fields = map! {
            "restart_policy" => kind.restart_policy,
            "subdomain" => (kind.needs_service && shape.nodes > 1).then_some(&workload.object_name),
            "deadline" => workload.timeout.filter(|_| super::objects::deadline(workload).is_none()),
            "grace" => settings.grace,
            "is_service" => workload.serving.as_ref().map(|_| true),
            "service_account" => settings.service_account.clone(),
            "priority" => settings.priority.clone(),
            "scheduler" => settings.scheduler.clone().or(kind.uses_volcano.then(|| "volcano".into())),
            "host_network" => settings.host_network.then_some(true),
            "host_ipc" => settings.host_ipc.unwrap_or(hardware.chip.needs.host_ipc).then_some(true),
            "pull_secrets" => pull_secrets,
            "node_selector" => Data::from_pairs(&selector.labels),
            "terms" => selector.terms.iter().map(term).collect::<Data>(),
            "apart" => apart,
            "tolerations" => selector.tolerations.clone(),
            "volumes" => Data::List(self.volumes),
        };
        let parts = vec![
            ("helpers", self.helpers.into_iter().map(Container::into_fragment).collect()),
            ("main", vec![self.main.into_fragment()]),
        ];
        Fragment { template: "pod-spec".into(), fields, parts, patch: settings.pod_patch.clone() }
    }
}
