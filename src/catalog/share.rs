//! A part of a chip: a MIG profile or a vNPU template.

use super::chip::check_resource;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::{Value, ValueKind};

#[derive(Debug, Clone, PartialEq)]
pub struct Share {
    pub name: Text,
    pub resource: Text,
    pub memory: Option<u64>,
    pub per_chip: Option<u64>,
    /// It is so many bytes of a chip, which HAMi cuts out on demand.
    pub is_sized: bool,
}

impl Share {
    pub(super) fn read(name: &Text, entry: &Value) -> Result<Self, Diagnostic> {
        let error = || {
            Diagnostic::new(Code::InvalidValue, entry.span, format!("the share {} is malformed", shown(name))).help(
                "write { resource = \"acme.com/xpu-half\", memory = 32Gi, per_chip = 2 }; the last two are optional",
            )
        };
        let resource =
            entry.get("resource").and_then(|value| Some(value.spanned(value.as_text()?.clone()))).ok_or_else(error)?;
        check_resource(&resource)?;
        let mut share =
            Self { name: name.clone(), resource: resource.value, memory: None, per_chip: None, is_sized: false };
        for (key, part) in entry.entries().filter(|(key, _)| *key != "resource") {
            match (key.as_str(), &part.value.kind) {
                ("memory", ValueKind::Size(bytes, _)) => share.memory = Some(*bytes),
                ("per_chip", ValueKind::Int(count @ 1..=4_096)) => share.per_chip = Some(count.unsigned_abs()),
                _ => return Err(error()),
            }
        }
        Ok(share)
    }
}
