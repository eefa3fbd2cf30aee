//! The text of stdlib/, which is part of the binary. src/build.rs writes the index.

use std::ops::Range;

/// Where one block of the standard library is.
pub struct Header {
    pub keyword: &'static str,
    /// Its own name first.
    pub names: &'static [&'static str],
    /// A position in [`FILES`].
    pub file: usize,
    pub range: Range<usize>,
}

/// A row of stdlib/machines.csv, whose head describes the cells.
pub struct MachineRow {
    pub platform: &'static str,
    pub name: &'static str,
    pub chip: &'static str,
    pub chips: &'static str,
    pub cores: &'static str,
    pub gib: &'static str,
    pub pod_cores: &'static str,
    pub pod_mib: &'static str,
    pub fabric: &'static str,
    pub gbps: &'static str,
    pub devices: &'static str,
    pub link: &'static str,
    pub price: &'static str,
    pub spot: &'static str,
    pub region: &'static str,
    pub date: &'static str,
    pub label: &'static str,
    pub unconfirmed: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/library.rs"));

impl Header {
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|known| super::text::same_name(known, name))
    }
}

/// The blocks of one kind.
pub fn headers(keyword: &str) -> impl Iterator<Item = &'static Header> + Clone {
    HEADERS.iter().filter(move |header| header.keyword == keyword)
}

/// `name` is the path under stdlib/templates, without `.j2`.
pub fn template(name: &str) -> Option<&'static str> {
    TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)
}

/// Each has a template in stdlib/templates/vendors.
pub fn device_plugins() -> Vec<&'static str> {
    TEMPLATES.iter().filter_map(|(name, _)| name.strip_prefix("vendors/")).collect()
}
