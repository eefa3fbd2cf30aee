//! Builds a pod: first what the user says of it, then what its hardware and its needs add.

use rustc_hash::FxHashSet;

use super::program::Programs;
use super::{code, keys, patch};
use crate::base::data::{Data, lookup, map, override_last};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Allocation, Selector, label_overrides, tolerations};
use crate::kube::names::{
    self, HOSTNAME_LABEL, MANAGED_BY_LABEL, NAME_LABEL, SERVICE_LABEL, VOLCANO_SCHEDULER, check_key, check_object_name,
};
use crate::kube::{Needs, Overrides, Pair, Pod, PodSettings, Relation, Requirement, Source, Variables};
use crate::lang::schema::{Key, Map, Record};
use crate::plan::fields::Exposure;
use crate::plan::{Context, Hardware, Kind, Outline, Owner, PeerService, Queueing, Side, fields};

const USUAL_USER: u64 = 1_000;

/// What does not depend on the hardware.
pub fn declared(
    record: &Record,
    outline: &Outline,
    kind: Option<&Kind>,
    programs: &Programs,
    report: &Reporter,
) -> Pod {
    if let Some((_, entry)) = record.entries(fields::LABELS).find(|(key, _)| *key == SERVICE_LABEL) {
        let message = format!("the label `{SERVICE_LABEL}` is accelc's own: Services select by it");
        report.push(Diagnostic::new(Code::InvalidName, entry.key, message).help("remove it"));
    }

    // These two are merged once all that they override is known.
    annotations(record, report);
    for (key, entry) in record.entries(fields::POD_ANNOTATIONS) {
        report.check(check_key(key, entry.key, "an annotation"));
    }
    label_overrides(record.entries(fields::NODE_SELECTOR), report);
    let secrets = std::iter::once(&programs.main).chain(&programs.helpers).flat_map(|program| &program.pull_secrets);
    let of_kind = kind.filter(|kind| kind.uses_volcano).map(|_| VOLCANO_SCHEDULER.into());
    let settings = PodSettings {
        restart_policy: kind.and_then(|kind| kind.restart_policy),
        deadline: if kind.is_some_and(|kind| outline.running.is_timed_by(kind)) {
            None
        } else {
            outline.running.timeout
        },
        grace: record.value(fields::GRACE),
        hides_service_links: keys::is_service(record) && outline.adds,
        is_as_written: !outline.adds,
        service_account: name_in(record, fields::SERVICE_ACCOUNT, "a service account", kind, report),
        priority: name_in(record, fields::PRIORITY, "a priority class", kind, report),
        scheduler: name_in(record, fields::SCHEDULER_NAME, "a scheduler", kind, report).or(of_kind),
        host_network: record.is_on(fields::HOST_NETWORK),
        host_ipc: false,
        restricted: record.span(fields::SECURITY),
        run_as: record.get(fields::RUN_AS).or(record.span(fields::SECURITY).map(|_| Spanned::nowhere(USUAL_USER))),
        groups: record.amounts(fields::GROUPS),
        mounts_token: record.value(fields::AUTOMOUNT_TOKEN),
        pull_secrets: each_once(secrets),
    };
    let mut labels = labels(outline.adds.then_some(&outline.name), record, report);
    for field in [fields::SELECTOR, fields::POD_LABELS] {
        label_overrides(record.entries(field), report);
        Pair::override_all(&mut labels, record.entries(field));
    }
    for label in outline.labels_of_run() {
        label.put_in(&mut labels);
    }
    Pod {
        labels,
        tolerations: tolerations(record.items(fields::TOLERATIONS), report),
        settings,
        patch: patch::of_pod(record, report),
        ..Pod::default()
    }
}

/// A field that names an object. On Slurm, where there is no kind, it may be any text.
fn name_in(record: &Record, field: Key<Text>, what: &str, kind: Option<&Kind>, report: &Reporter) -> Option<Text> {
    let name = record.get(field)?;
    if kind.is_some() {
        report.ok(check_object_name(&name, what))?;
    }
    Some(name.value)
}

fn each_once<'t>(texts: impl Iterator<Item = &'t Text>) -> Vec<Text> {
    let mut seen = FxHashSet::default();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}

/// Steers the pod to its nodes. The user's labels and tolerations go on top of the hardware's.
pub fn select(pod: &mut Pod, mut selector: Selector, Context { record, hardware, outline, .. }: &Context<'_>) {
    if !outline.adds {
        selector.tolerations.clear();
    }
    selector.override_labels(&overrides(record, fields::NODE_SELECTOR));
    selector.tolerate_all(&pod.tolerations);
    for (key, value) in selector.labels {
        let own = record.raw(fields::NODE_SELECTOR).and_then(|all| Pair::of(all.as_map()?.get_key_value(&key)?));
        pod.node_selector.push(own.unwrap_or_else(|| Pair::at(key, value, hardware.request.all_accelerators)));
    }
    for term in selector.terms {
        pod.terms.push(term.into_iter().map(|(key, values)| Requirement::new(key, Relation::In, values)).collect());
    }
    pod.tolerations = selector.tolerations;
}

fn overrides(record: &Record, field: Key<Map>) -> Overrides {
    record.entries(field).map(|(key, entry)| (key.clone(), entry.value.as_text().cloned())).collect()
}

/// `description` is the variables that every container gets.
pub fn add_programs(
    pod: &mut Pod,
    programs: Programs,
    mut description: Variables,
    needs: &Needs,
    context: &Context<'_>,
) {
    let record = context.record;
    let Programs { main, helpers } = programs;
    for helper in helpers {
        let mut helper = helper.on_top_of(description.clone());
        if helper.image.is_none() {
            helper.image.clone_from(&main.container.image);
            helper.pull_policy = helper.pull_policy.or(main.container.pull_policy.clone());
        }
        pod.helpers.push(helper);
    }
    // A sidecar of the user's replaces one of the same name.
    for needed in &needs.helpers {
        if pod.helpers.iter().all(|own| own.name.value != needed.name.value) {
            pod.helpers.push(needed.clone());
        }
    }

    description.put_all(&needs.env);
    let mut main = main.on_top_of(description);
    main.capabilities = each_once(needs.capabilities.iter().chain(&main.capabilities));
    main.mounts = needs
        .own_mounts
        .iter()
        .filter(|needed| !pod.mounts.iter().any(|own| own.is_at(&needed.path)))
        .cloned()
        .collect();
    main.prelude.clone_from(&needs.prelude);
    main.claims = needs.claims.iter().map(|claim| claim.name.clone()).collect();
    pod.claims.clone_from(&needs.claims);
    let Hardware { chip, shape, resource, request, allocation, .. } = context.hardware;
    if !chip.is_cpu() && *allocation != Allocation::Dra {
        let chips = Pair::at(resource.clone(), text!("{}", shape.chips_per_node), request.node_size());
        main.requests.insert(0, chips.clone());
        main.limits.insert(0, chips);
    }
    if record.value(fields::PRIVILEGED).unwrap_or(needs.is_privileged) {
        main.privileged = Some(record.span(fields::PRIVILEGED).unwrap_or_default());
    }
    main.workdir = code::workdir(main.workdir.take(), context);
    main.patch = patch::of_container(record, context.report);
    if !context.outline.adds {
        for port in &mut main.ports {
            port.name = None;
        }
    } else if let Some((name, number)) = context.kind().and_then(|kind| kind.rendezvous.port) {
        main.listen(name, Spanned::nowhere(number));
    }
    pod.files = std::mem::take(&mut main.files);
    pod.files.extend_from_slice(&needs.files);
    pod.containers = vec![main];
    pod.settings.host_ipc = record.value(fields::HOST_IPC).unwrap_or(needs.host_ipc);
    pod.settings.host_network = record.value(fields::HOST_NETWORK).unwrap_or(needs.host_network);
}

/// The labels, annotations and names by which others find the pod.
pub fn add_marks(pod: &mut Pod, needs: &Needs, context: &Context<'_>) {
    let Context { record, outline, hardware: Hardware { chip, shape, .. }, .. } = context;
    let Some(Owner { kind, name, .. }) = context.owner else { return };
    for (key, value) in &needs.on_pod.labels {
        Pair::new(key.clone(), value.clone()).put_in(&mut pod.labels);
    }
    // The runs of a schedule have no name in common that their Service could select.
    let has_peer_service = kind.rendezvous.run.is_some() && shape.nodes > 1 && outline.adds;
    let is_selected = outline.adds
        || record.value(fields::EXPOSE) != Some(Exposure::None)
        || (!kind.paths.selector.is_empty() && record.raw(fields::SELECTOR).is_none());
    if (keys::is_service(record) && is_selected) || has_peer_service {
        pod.labels.push(Pair::new(SERVICE_LABEL, name.clone()));
    }
    if let Some(queue) = outline.running.queue_of(Queueing::Kai).filter(|_| context.side != Side::Router) {
        Pair::new(names::KAI_QUEUE_LABEL, queue.value.clone()).put_in(&mut pod.labels);
    }
    pod.together.extend_from_slice(&needs.together);
    pod.annotations.clone_from(&needs.on_pod.annotations);
    let mut mounts = pod.mounts.iter().chain(pod.helpers.iter().flat_map(|helper| &helper.mounts));
    if mounts.any(|mount| matches!(mount.source, Source::Bucket { .. })) {
        pod.annotations.push(("gke-gcsfuse/volumes".into(), "true".into()));
    }
    if let Some(price) = context.hardware.price.as_ref().filter(|_| outline.submission.is_some() && kind.can.mark_pods)
    {
        pod.annotations
            .push((names::PRICE_ANNOTATION.into(), format!("{:.4}", price.per_hour / shape.pods() as f64).into()));
    }
    override_last(&mut pod.annotations, &overrides(record, fields::ANNOTATIONS));
    override_last(&mut pod.annotations, &overrides(record, fields::POD_ANNOTATIONS));
    if !outline.adds {
        return;
    }
    if kind.rendezvous.service == PeerService::Accelc && shape.nodes > 1 {
        pod.subdomain = Some(Spanned::nowhere(name.clone()));
    }
    // Pods that each take more than half a node cannot share one anyway.
    if chip.one_pod_per_node && kind.can.mark_pods && shape.nodes > 1 && shape.chips_per_node * 2 <= chip.node_size() {
        let mut labels: Vec<_> = pod.labels.iter().map(Pair::plain).collect();
        labels.retain(|(key, _)| key == NAME_LABEL || lookup(&needs.on_pod.labels, key).is_some());
        let selector = map! { "matchLabels" => Data::from_pairs(&labels) };
        pod.apart.push(map! { "topologyKey" => HOSTNAME_LABEL, "labelSelector" => selector });
    }
    if let Some(label) = needs.exclusive_to {
        (kind.confine)(pod, name, label);
    }
}

/// The labels of all that a workload emits. With a name, accelc's own come before the user's.
pub fn labels(name: Option<&Text>, record: &Record, report: &Reporter) -> Vec<Pair> {
    let own = label_overrides(record.entries(fields::LABELS), report);
    let mut labels = Vec::new();
    if let Some(name) = name {
        labels.push(Pair::new(Text::new_static(NAME_LABEL), name.clone()));
        labels.push(Pair::new(Text::new_static(MANAGED_BY_LABEL), Text::new_static("accelc")));
    }
    labels.retain(|label| lookup(&own, &label.key).is_none());
    labels.extend(record.entries(fields::LABELS).filter_map(Pair::of));
    labels
}

pub fn annotations(record: &Record, report: &Reporter) -> Overrides {
    for (key, entry) in record.entries(fields::ANNOTATIONS) {
        report.check(check_key(key, entry.key, "an annotation"));
    }
    let all = overrides(record, fields::ANNOTATIONS);
    let bytes: usize = all.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Text::len)).sum();
    if bytes > limits::ANNOTATION_BYTES {
        let message = "these annotations are larger than Kubernetes' limit of 256 KiB";
        let error = Diagnostic::new(Code::Limit, record.at(fields::ANNOTATIONS), message);
        report.push(error.help("put the text in `files`"));
    }
    all
}
