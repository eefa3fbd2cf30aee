//! The demands of stdlib/kubernetes-values.txt on one scalar.

use std::net::IpAddr;

use super::{Fault, Misfit};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, nearest, shown};
use crate::base::units::{parse_size, size_text};
use crate::base::value::Value;
use crate::kube::{names, resources};

const UNITS: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const LONGEST_PORT_NAME: usize = 15;

/// Whether a text looks like one that some tool is to fill in. Where capitals are legal, they are no sign of that.
pub fn is_left_open(text: &str, demand: &str) -> bool {
    match demand {
        "key" | "annotation-key" | "label-value" | "variable" | "data-key" => names::has_placeholder(text),
        "quantity" => names::has_placeholder(text) || text.starts_with(|c: char| c.is_ascii_uppercase()),
        // OpenShift puts the image of a stream in the place of a space.
        "image" => text == " " || names::may_be_filled_in(text),
        "count-or-percent" => text.contains(['$', '<', '{']),
        _ => names::may_be_filled_in(text),
    }
}

pub fn check(value: &Value, text: &Spanned<Text>, demand: &str) -> Option<Misfit> {
    if let Some((least, most)) = demand.split_once("..") {
        return check_range(value, least.parse().ok()?, most.parse().ok());
    }
    let (fault, result) = match demand {
        "dns-label" => (Fault::Name, names::check_dns_label(text, "this field")),
        "subdomain" => (Fault::Name, names::check_object_name(text, "this field")),
        "key" => (Fault::Name, names::check_key(text, text.span, "a label")),
        "annotation-key" => (Fault::Name, names::check_key(&text.to_lowercase(), text.span, "an annotation")),
        "label-value" if value.as_text().is_none() => return None,
        "label-value" => (Fault::Name, names::check_label_value(text, text.span)),
        "resource" => (Fault::Name, check_resource(text)),
        "port-name" => (Fault::Name, check_port_name(text)),
        "port" | "target-port" if value.as_text().is_some() => (Fault::Name, check_port_name(text)),
        "port" => return check_range(value, 1, Some(65_535)),
        "target-port" => return check_range(value, 0, Some(65_535)),
        "image" => (Fault::Value, names::check_image(text)),
        "quantity" => (Fault::Quantity, check_quantity(text)),
        "base64" => (Fault::Value, check_base64(text)),
        _ => (Fault::Value, check_shape(text, demand)),
    };
    result.err().map(|error| fault.with(error))
}

fn check_range(value: &Value, least: i64, most: Option<i64>) -> Option<Misfit> {
    let number = value.as_number()? as i64;
    if number >= least && most.is_none_or(|most| number <= most) {
        return None;
    }
    let range = most.map_or(format!("of {least} or more"), |most| format!("from {least} to {most}"));
    let message = format!("Kubernetes takes a number {range} here, not {number}");
    Some(Fault::Value.with(Diagnostic::new(Code::InvalidValue, value.span, message)))
}

fn check_shape(text: &Spanned<Text>, demand: &str) -> Result<(), Diagnostic> {
    let has_parent = text.split('/').any(|step| step == "..");
    let (is_right, wanted) = match demand {
        "variable" => {
            (text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='), "a name in ASCII without `=`")
        }
        "data-key" => (names::is_data_key(text), "a key of letters, digits, `-`, `_` and `.`"),
        "address" => (text.parse::<IpAddr>().is_ok(), "an IP address"),
        "absolute-path" => (text.starts_with('/'), "an absolute path"),
        "relative-path" => (!text.starts_with('/') && !has_parent, "a relative path without `..`"),
        "no-parent" => (!has_parent, "a path without `..`"),
        "count-or-percent" => {
            (text.strip_suffix('%').unwrap_or(text).parse::<u32>().is_ok(), "a count or a percentage")
        }
        _ => unreachable!("kubernetes-values.txt has an unknown demand `{demand}`"),
    };
    if is_right {
        return Ok(());
    }
    Err(Diagnostic::new(Code::InvalidValue, text.span, format!("Kubernetes takes {wanted} here, not {}", shown(text))))
}

fn check_port_name(name: &Spanned<Text>) -> Result<(), Diagnostic> {
    let has_letter = name.contains(|c: char| c.is_ascii_lowercase());
    if name.len() <= LONGEST_PORT_NAME && names::is_dns_label(name) && has_letter && !name.contains("--") {
        return Ok(());
    }
    let help = match name.parse::<u16>() {
        Ok(_) => "write a port's number without quotes".into(),
        Err(_) => format!("use up to {LONGEST_PORT_NAME} lower-case letters, digits and inner hyphens"),
    };
    let message = format!("{} is not a valid name for a port", shown(name));
    Err(Diagnostic::new(Code::InvalidName, name.span, message).help(help))
}

fn check_resource(name: &Spanned<Text>) -> Result<(), Diagnostic> {
    const STANDARD: [&str; 3] = [resources::CPU, resources::MEMORY, resources::DISK];
    names::check_key(name, name.span, "a resource")?;
    if name.contains('/') || name.starts_with(resources::HUGE_PAGES) || STANDARD.contains(&name.as_str()) {
        return Ok(());
    }
    let help = match nearest(name, STANDARD) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "a device's resource has a domain, as in `nvidia.com/gpu`".into(),
    };
    Err(Diagnostic::new(Code::InvalidName, name.span, format!("Kubernetes has no resource {}", shown(name))).help(help))
}

fn check_quantity(text: &Spanned<Text>) -> Result<(), Diagnostic> {
    let unit = text.trim_start_matches(['+', '-']).trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let is_exponent = unit.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
    let message = match number.parse::<f64>() {
        Err(_) => format!("{} is no quantity", shown(text)),
        Ok(number) if number < 0.0 => format!("a quantity cannot be negative, and this is {}", text.value),
        Ok(_) if UNITS.contains(&unit) || is_exponent => return Ok(()),
        Ok(_) => format!("Kubernetes has no unit {}, so it refuses {}", shown(unit), shown(text)),
    };
    let help = match parse_size(text) {
        Some(bytes) => format!("write {}", size_text(bytes)),
        None => "write a number, with a unit such as `Gi` if it needs one".into(),
    };
    Err(Diagnostic::new(Code::InvalidValue, text.span, message).help(help))
}

/// The text may be a secret, so it is not shown.
fn check_base64(text: &Spanned<Text>) -> Result<(), Diagnostic> {
    let joined = text.replace(['\n', '\r'], "");
    let is_digit =
        joined.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    if is_digit && joined.len().is_multiple_of(4) {
        return Ok(());
    }
    let error = Diagnostic::new(Code::InvalidValue, text.span, "Kubernetes takes only base64 here");
    Err(error.help("encode it; a Secret takes plain text under `stringData`"))
}

pub fn check_object_name(object: &Value, is_final: bool) -> Option<Misfit> {
    let Some(name) = object.at("metadata.name").filter(|name| name.as_text().is_none_or(|text| !text.is_empty()))
    else {
        // Text in the place of `metadata` is a placeholder, or a fault of its own.
        if object.at("metadata.generateName").is_some() || object.text_at("metadata").is_some() {
            return None;
        }
        let span = object.get("metadata").unwrap_or(object).span;
        let error = Diagnostic::new(Code::MissingField, span, "this object has no `metadata.name`");
        return Some(Fault::Missing.with(error.help("add it")));
    };
    let name = name.spanned(name.as_text()?.clone());
    if !is_final && names::may_be_filled_in(&name) {
        return None;
    }
    let version = object.text_at("apiVersion")?;
    let result = match object.text_at("kind")?.as_str() {
        // Roles and their bindings may have more than a DNS name.
        _ if version.starts_with("rbac.") => Ok(()),
        names::SERVICE if version == "v1" && name.starts_with(|c: char| c.is_ascii_digit()) => {
            let message = format!("the name of a Service must start with a letter, and {} does not", shown(&name));
            Err(Diagnostic::new(Code::InvalidName, name.span, message))
        }
        kind @ (names::SERVICE | "Namespace") if version == "v1" => names::check_dns_label(&name, &format!("a {kind}")),
        _ => names::check_object_name(&name, "an object"),
    };
    result.err().map(|error| Fault::Name.with(error))
}
