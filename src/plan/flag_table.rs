//! The flags that each release of an engine takes, as its own parser lists them.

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
    /// The positions of the first and the last release that has it. It is `None` for one that all of them refuse.
    pub releases: Option<(usize, usize)>,
    pub takes_json: bool,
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
        let position = |key: &str| {
            let version = Version::parse(marks.iter().find_map(|mark| mark.strip_prefix(key))?)?;
            self.releases.iter().position(|release| *release == version)
        };
        let releases = (position("from=").unwrap_or(0), position("until=").unwrap_or(self.releases.len() - 1));
        KnownFlag { releases: (!marks.contains(&"removed")).then_some(releases), takes_json: marks.contains(&"json") }
    }

    pub fn get(&self, flag: &str) -> Option<KnownFlag> {
        self.flags.get(flag).copied()
    }

    /// The flags of some releases, by their positions.
    pub fn of(&self, first: usize, last: usize) -> impl Iterator<Item = &'static str> {
        let is_there =
            move |known: &KnownFlag| known.releases.is_some_and(|(from, until)| from <= last && first <= until);
        self.flags.iter().filter(move |(_, known)| is_there(known)).map(|(flag, _)| *flag)
    }
}
