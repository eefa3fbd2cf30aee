//! The flags that each release of an engine takes, as its own parser lists them.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::catalog::Version;

#[derive(Debug)]
pub struct FlagTable {
    /// The repositories whose tags are the engine's versions.
    pub images: Vec<&'static str>,
    /// Those that were looked at, the oldest first.
    pub releases: Vec<Version>,
    flags: FxHashMap<&'static str, KnownFlag>,
}

#[derive(Debug, Clone, Copy)]
pub struct KnownFlag {
    /// A bit for each release that has it, by its position.
    releases: u32,
    pub takes_json: bool,
}

impl KnownFlag {
    /// The position of the first of some releases that has it.
    pub fn first_in(self, mut positions: RangeInclusive<usize>) -> Option<usize> {
        positions.find(|position| self.releases & 1 << position != 0)
    }
}

impl FlagTable {
    /// Reads a table of stdlib/, whose head says what its lines mean.
    pub fn read(text: &'static str) -> Self {
        let mut table = Self { images: Vec::new(), releases: Vec::new(), flags: FxHashMap::default() };
        for line in text.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            match words[..] {
                ["images", ref images @ ..] => table.images = images.to_vec(),
                ["releases", ref all @ ..] => {
                    table.releases = all.iter().filter_map(|one| Version::parse(one)).collect()
                }
                [flag, ref marks @ ..] if flag.starts_with("--") => drop(table.flags.insert(flag, table.known(marks))),
                _ => {}
            }
        }
        table
    }

    fn known(&self, marks: &[&str]) -> KnownFlag {
        let listed = marks.iter().find_map(|mark| mark.strip_prefix("only="));
        let has_it = |release: &Version| {
            listed.is_none_or(|list| list.split(',').any(|one| Version::parse(one) == Some(*release)))
        };
        let bits = self.releases.iter().enumerate().map(|(position, release)| u32::from(has_it(release)) << position);
        KnownFlag { releases: bits.sum(), takes_json: marks.contains(&"json") }
    }

    pub fn get(&self, flag: &str) -> Option<KnownFlag> {
        self.flags.get(flag).copied()
    }

    /// The flags of some releases, by their positions.
    pub fn of(&self, first: usize, last: usize) -> impl Iterator<Item = &'static str> {
        self.flags.iter().filter(move |(_, known)| known.first_in(first..=last).is_some()).map(|(flag, _)| *flag)
    }
}
