//! The release of an engine.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u32; 3]);

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self([major, minor, patch])
    }

    /// The two or three numbers that a text such as `v0.28.0-cu130` starts with.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('v').unwrap_or(text).split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = digits.split('.').map_while(|number| number.parse().ok());
        Some(Self([numbers.next()?, numbers.next()?, numbers.next().unwrap_or(0)]))
    }

    /// The release that this is a patch of.
    pub fn series(self) -> Self {
        Self([self.0[0], self.0[1], 0])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
