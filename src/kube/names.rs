//! Kubernetes' rules for names, and the labels that several phases must agree on.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};

pub const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// Selects a service's pods, whatever other labels the user gives them.
pub const SERVICE_LABEL: &str = "accelc/service";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const TPU_ACCELERATOR_LABEL: &str = "cloud.google.com/gke-tpu-accelerator";
pub const TPU_TOPOLOGY_LABEL: &str = "cloud.google.com/gke-tpu-topology";
pub const CHIP_COUNT_LABEL: &str = "cloud.google.com/gke-accelerator-count";
pub const PLACEMENT_POLICY_LABEL: &str = "cloud.google.com/placement-policy-name";
pub const GKE_SPOT_LABEL: &str = "cloud.google.com/gke-spot";
pub const GKE_RESERVATION_LABEL: &str = "cloud.google.com/reservation-name";
pub const GKE_PARTITION_LABEL: &str = "cloud.google.com/gke-gpu-partition-size";
pub const RING_LABEL: &str = "ring-controller.atlas";

pub const LONGEST_LABEL: usize = 63;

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
        "a label value is up to 63 letters, digits and inner `-`, `_` or `.`, such as \"{}\"; `annotations` take any text",
        Some(to_dns_label(value, LONGEST_LABEL)).filter(|label| !label.is_empty()).unwrap_or("v1.2".into())
    )))
}
