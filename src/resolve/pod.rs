//! The fields that go on a pod as they do in Kubernetes.

use super::assemble::Resolved;
use super::patch;
use super::schema::Key;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::Spanned;
use crate::base::text::{Text, shown, text};
use crate::catalog::label_overrides;
use crate::kube::names::{SERVICE_LABEL, check_key, check_object_name};
use crate::lang::schema::Record;
use crate::plan::{Overrides, PodSettings, fields};

const CAPABILITIES: &str = "ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE \
    DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN \
    NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT \
    SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

pub fn settings(part: &Resolved<'_>, report: &Reporter) -> PodSettings {
    let record = &part.record;
    let is_slurm = part.cluster.is_some_and(|cluster| cluster.is_slurm());
    let name_of = |field: Key<Text>, what: &str| {
        record
            .get(field)
            .filter(|name| is_slurm || report.ok(check_object_name(name, what)).is_some())
            .map(|name| name.value)
    };
    if let Some((_, entry)) = record.entries(fields::LABELS).find(|(key, _)| *key == SERVICE_LABEL) {
        report.push(
            Diagnostic::new(
                Code::InvalidName,
                entry.key,
                format!("the label `{SERVICE_LABEL}` is accelc's own: Services select by it"),
            )
            .help("remove it"),
        );
    }
    if let Some((span, assignment)) =
        record.span(fields::PRIVILEGED).filter(|_| record.is_on(fields::PRIVILEGED)).zip(part.assignment)
    {
        let (chip, shape) = (&assignment.chip, assignment.shape);
        if !chip.is_cpu()
            && chip.torus.is_none()
            && (chip.vendor == "nvidia" || shape.chips_per_node < chip.node_size())
        {
            let warning = Diagnostic::new(
                Code::Privileged,
                span,
                "a privileged container sees every chip of its node, also those of other pods",
            );
            report.push(warning.help("remove `privileged`, and add only what is needed with `capabilities`"));
        }
    }
    let (pod_patch, container_patch) = patch::of_pod(record, report);
    PodSettings {
        labels: label_overrides(record.entries(fields::LABELS), report),
        annotations: annotations(record, report),
        priority: name_of(fields::PRIORITY, "a priority class"),
        grace: record.value(fields::GRACE),
        service_account: name_of(fields::SERVICE_ACCOUNT, "a service account"),
        scheduler: name_of(fields::SCHEDULER_NAME, "a scheduler"),
        host_network: record.is_on(fields::HOST_NETWORK),
        host_ipc: record.value(fields::HOST_IPC),
        privileged: record.is_on(fields::PRIVILEGED),
        capabilities: record.texts_at(fields::CAPABILITIES).filter_map(|name| report.ok(capability(&name))).collect(),
        pod_patch,
        container_patch,
    }
}

pub fn annotations(record: &Record, report: &Reporter) -> Overrides {
    let all: Overrides = record
        .entries(fields::ANNOTATIONS)
        .map(|(key, entry)| {
            report.check(check_key(key, entry.key, "an annotation"));
            (key.clone(), entry.value.as_text().cloned())
        })
        .collect();
    if all.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Text::len)).sum::<usize>()
        > limits::ANNOTATION_BYTES
    {
        let error = Diagnostic::new(
            Code::Limit,
            record.at(fields::ANNOTATIONS),
            "these annotations are larger than Kubernetes' limit of 256 KiB",
        );
        report.push(error.help("put the text in `files`"));
    }
    all
}

fn capability(name: &Spanned<Text>) -> Result<Text, Diagnostic> {
    let bare = name.strip_prefix("CAP_").unwrap_or(name);
    match CAPABILITIES.split(' ').find(|known| *known == bare) {
        Some(known) => Ok(Text::new_static(known)),
        None => Err(Diagnostic::new(Code::InvalidValue, name.span, format!("Linux has no capability {}", shown(name)))
            .suggest_string(bare, CAPABILITIES.split(' '))),
    }
}

/// The variable that holds a role's first host.
pub fn role_variable(role: &str) -> Text {
    text!("ACCEL_ROLE_{}", role.to_uppercase().replace('-', "_"))
}
