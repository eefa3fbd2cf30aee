//! Kubernetes' rules for names, and the labels that several phases must agree on.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, nearest, shown};

/// The path from a pod's spec to the alternatives of which a node must meet one.
pub const REQUIRED_TERMS: &str =
    "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

pub const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// What `accelc run` marks its objects with.
pub const JOB_LABEL: &str = "accelc/job";
pub const RUN_LABEL: &str = "accelc/run";
pub const OWNER_LABEL: &str = "accelc/owner";
pub const TICKET_ANNOTATION: &str = "accelc/ticket";
/// The dollars that one pod costs in an hour.
pub const PRICE_ANNOTATION: &str = "accelc/price";
/// Selects a service's pods, whatever other labels the user gives them.
pub const SERVICE_LABEL: &str = "accelc/service";
/// The annotations that record a choice which the rest of an object does not show: the network of its pods, and the
/// rules whose findings are turned down.
pub const NETWORK_ANNOTATION: &str = "accelc/network";
pub const IGNORE_ANNOTATION: &str = "accelc/ignore";
pub const PROCESSES_VARIABLE: &str = "PET_NPROC_PER_NODE";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const TPU_ACCELERATOR_LABEL: &str = "cloud.google.com/gke-tpu-accelerator";
pub const TPU_TOPOLOGY_LABEL: &str = "cloud.google.com/gke-tpu-topology";
pub const CHIP_COUNT_LABEL: &str = "cloud.google.com/gke-accelerator-count";
pub const PLACEMENT_POLICY_LABEL: &str = "cloud.google.com/placement-policy-name";
pub const GKE_SPOT_LABEL: &str = "cloud.google.com/gke-spot";
pub const GKE_RESERVATION_LABEL: &str = "cloud.google.com/reservation-name";
pub const GKE_PARTITION_LABEL: &str = "cloud.google.com/gke-gpu-partition-size";
/// Kubernetes gives it to a Job's pods.
pub const JOB_NAME_LABEL: &str = "job-name";
pub const JOB_POD_LABEL: &str = "batch.kubernetes.io/job-name";
pub const ARCHITECTURE_LABEL: &str = "kubernetes.io/arch";

pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const GKE_GPU_LABEL: &str = "cloud.google.com/gke-accelerator";
/// The annotations through which a pod joins further networks, by Multus and on GKE.
pub const ATTACHMENTS: &str = "k8s.v1.cni.cncf.io/networks";
pub const GKE_INTERFACES: &str = "networking.gke.io/interfaces";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const GKE_FLEX_START_LABEL: &str = "cloud.google.com/gke-flex-start";
pub const KAI_QUEUE_LABEL: &str = "kai.scheduler/queue";
pub const KAI_GANG_ANNOTATION: &str = "kai.scheduler/batch-min-member";
pub const VOLCANO_GANG_ANNOTATION: &str = "scheduling.volcano.sh/group-min-member";
pub const KAI_SCHEDULER: &str = "kai-scheduler";
pub const VOLCANO_SCHEDULER: &str = "volcano";

pub const POD: &str = "Pod";
pub const SERVICE: &str = "Service";
pub const VOLUME_CLAIM: &str = "PersistentVolumeClaim";
pub const CONFIG_MAP: &str = "ConfigMap";

pub const LONGEST_LABEL: usize = 63;

/// Whether a node label is a platform's or a vendor's, rather than a site's own.
pub fn is_selected_for_hardware(key: &str) -> bool {
    key.contains('/')
}

fn is_word(text: &str, longest: usize, is_letter: fn(u8) -> bool, joiners: &[u8]) -> bool {
    let bytes = text.as_bytes();
    (1..=longest).contains(&bytes.len())
        && is_letter(bytes[0])
        && is_letter(bytes[bytes.len() - 1])
        && bytes.iter().all(|byte| is_letter(*byte) || joiners.contains(byte))
}

fn is_lower_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

pub fn is_dns_label(text: &str) -> bool {
    is_word(text, LONGEST_LABEL, is_lower_or_digit, b"-")
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, is_lower_or_digit, b"-"))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, LONGEST_LABEL, |byte| byte.is_ascii_alphanumeric(), b"-_.")
}

/// The key of a label, an annotation or a resource: `name` or `example.com/name`.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    !name.is_empty() && is_label_value(name) && prefix.is_none_or(is_dns_subdomain)
}

/// The key of an entry in a ConfigMap or a Secret.
pub fn is_data_key(text: &str) -> bool {
    text != "."
        && !text.starts_with("..")
        && is_word(text, 253, |byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte), b"")
}

/// The nearest DNS label of at most `longest` characters. It is empty if the text has no letter or digit.
pub fn to_dns_label(text: &str, longest: usize) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut label = words.join("-").to_lowercase();
    label.truncate(longest);
    label.trim_end_matches('-').into()
}

fn refuse_name(name: &Spanned<Text>, what: &str, rule: &str) -> Diagnostic {
    let error =
        Diagnostic::new(Code::InvalidName, name.span, format!("{} is not a valid name for {what}", shown(name)));
    match to_dns_label(name, LONGEST_LABEL) {
        // Without its other letters, a name in another script means nothing.
        better if better.is_empty() || !name.is_ascii() => error.help(rule),
        better => error.help(format!("{rule}: write \"{better}\"")).fix(format!("\"{better}\"")),
    }
}

/// `what` is the thing named, with its article.
pub fn check_dns_label(name: &Spanned<Text>, what: &str) -> Result<(), Diagnostic> {
    match name.len() {
        _ if is_dns_label(name) => Ok(()),
        length if length > LONGEST_LABEL && to_dns_label(name, length) == name.value => {
            let message = format!("this name has {length} characters, and {what} can have at most {LONGEST_LABEL}");
            Err(Diagnostic::new(Code::NameTooLong, name.span, message).help("shorten it"))
        }
        _ => Err(refuse_name(name, what, "a DNS label has only lower-case letters, digits and inner hyphens")),
    }
}

pub fn check_object_name(name: &Spanned<Text>, what: &str) -> Result<(), Diagnostic> {
    let rule = "it can have only lower-case letters, digits, and inner hyphens and dots";
    if is_dns_subdomain(name) { Ok(()) } else { Err(refuse_name(name, what, rule)) }
}

pub fn check_key(key: &str, span: Span, what: &str) -> Result<(), Diagnostic> {
    if is_qualified_name(key) {
        return Ok(());
    }
    Err(Diagnostic::new(Code::InvalidName, span, format!("{} is not a valid key for {what}", shown(key)))
        .help("a key is up to 63 letters, digits and inner `-`, `_` or `.`, after an optional domain and `/`"))
}

pub fn check_label_value(value: &str, span: Span) -> Result<(), Diagnostic> {
    if is_label_value(value) {
        return Ok(());
    }
    Err(Diagnostic::new(Code::InvalidName, span, format!("{} is not a valid label value", shown(value))).help(format!(
        "a label value is up to 63 letters, digits and inner `-`, `_` or `.`, such as \"{}\"; `annotations` take any \
         text",
        Some(to_dns_label(value, LONGEST_LABEL)).filter(|label| !label.is_empty()).unwrap_or("v1.2".into())
    )))
}

/// The names in a path, whatever slashes stand between them.
pub fn path_steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !step.is_empty() && *step != ".")
}

/// An absolute path without repeated or final slashes.
pub fn tidy_path(path: &str) -> String {
    path_steps(path).flat_map(|step| ["/", step]).collect()
}

pub fn check_absolute(path: &Spanned<Text>, what: &str) -> Result<(), Diagnostic> {
    let error = |problem: &str| Diagnostic::new(Code::InvalidValue, path.span, format!("{what} {problem}"));
    if !path.starts_with('/') {
        return Err(error(&format!("must be absolute, and {} is not", shown(path))).help("start it with `/`"));
    }
    if path_steps(path).any(|step| step == "..") {
        return Err(error("cannot hold `..`").help("write the path that it leads to"));
    }
    Ok(())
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
    let problem = if image.contains(|c: char| c.is_whitespace() || c.is_control()) {
        "it has white space"
    } else if is_file_or_url(image) {
        return Ok(());
    } else if !image.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@[]#".contains(&byte)) {
        "it has a character that no image name has"
    } else if image.ends_with([':', '/', '@']) {
        "it stops short"
    } else if path.split(':').next().is_some_and(|name| name.contains(|c: char| c.is_ascii_uppercase())) {
        "only its tag may have capitals"
    } else if image.split_once("@sha256:").is_some_and(|(_, digest)| digest.len() != 64) {
        "its digest must have 64 hexadecimal digits"
    } else {
        return Ok(());
    };
    let error =
        Diagnostic::new(Code::InvalidValue, image.span, format!("{} is no image name: {problem}", shown(image)));
    Err(error.help("an image looks like \"example.com/team/train:1.4\""))
}

/// A field of its own pod that a variable can take.
pub fn check_pod_field(path: &Spanned<Text>) -> Result<(), Diagnostic> {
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
    let key = ["metadata.labels['", "metadata.annotations['"]
        .iter()
        .find_map(|start| path.strip_prefix(start)?.strip_suffix("']"));
    if POD_FIELDS.contains(&path.as_str()) || key.is_some_and(is_qualified_name) {
        return Ok(());
    }
    let near = nearest(path, POD_FIELDS)
        .map_or_else(|| format!("{}, or metadata.labels['key']", POD_FIELDS.join(", ")), String::from);
    let message = format!("Kubernetes cannot put {} in a variable", shown(path));
    Err(Diagnostic::new(Code::InvalidValue, path.span, message).help(format!("use {near}")))
}

/// Whether objects of this kind belong to the whole cluster, as far as is known.
pub fn has_no_namespace(kind: &str) -> bool {
    include_str!("../../stdlib/cluster-kinds.txt").split_whitespace().any(|known| known == kind)
}

/// Whether some tool, or the reader, is meant to fill in a part of this text.
pub fn has_placeholder(text: &str) -> bool {
    text.contains(['$', '<', '{', '%'])
}

/// The same for a text that must be in lower case, where a word in capitals, such as `PROJECT_ID`, is one too.
pub fn may_be_filled_in(text: &str) -> bool {
    let is_in_capitals = |word: &str| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    has_placeholder(text) || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_in_capitals)
}
