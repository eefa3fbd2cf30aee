//! Sizes, durations, CPU amounts and topologies, and how each is written.

use std::fmt;

use crate::base::text::{Text, text};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// The axes of a TPU slice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topology {
    /// An unused third axis is 0.
    axes: [u32; 3],
}

impl Topology {
    pub fn new(axes: &[u32]) -> Option<Self> {
        match *axes {
            _ if axes.iter().any(|axis| !(1..=1_000_000).contains(axis)) => None,
            [a, b] => Some(Self { axes: [a, b, 0] }),
            [a, b, c] => Some(Self { axes: [a, b, c] }),
            _ => None,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::new(&text.split('x').map(|axis| axis.parse().ok()).collect::<Option<Vec<u32>>>()?)
    }

    pub fn axes(&self) -> &[u32] {
        &self.axes[..if self.axes[2] == 0 { 2 } else { 3 }]
    }

    pub fn chips(&self) -> u64 {
        self.axes().iter().map(|&axis| u64::from(axis)).product()
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.axes {
            [a, b, 0] => write!(f, "{a}x{b}"),
            [a, b, c] => write!(f, "{a}x{b}x{c}"),
        }
    }
}

/// `decimal` times `unit`, rounded up, without the error that floats would add. `None` past what Kubernetes can hold.
pub fn scale(decimal: &str, unit: u64) -> Option<u64> {
    let digits = decimal.replace('_', "");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let divisor = 10u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    let amount = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(unit.into())?.div_ceil(divisor);
    u64::try_from(amount).ok().filter(|&amount| i64::try_from(amount).is_ok())
}

/// The bytes in a size such as `1.5Gi` or `80GB`, or in a Kubernetes quantity, which may have no unit.
pub fn parse_size(text: &str) -> Option<u64> {
    // Nearly every count of devices ends here.
    if let [digit @ b'0'..=b'9'] = text.as_bytes() {
        return Some(u64::from(digit - b'0'));
    }
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('B').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000u64), |prefix| (prefix, 1024));
    let power = ["", "K", "M", "G", "T", "P", "E"].iter().position(|known| known.eq_ignore_ascii_case(prefix));
    match (prefix, power) {
        ("m", _) => scale(number, 1).map(|thousandths| thousandths.div_ceil(1000)),
        (_, Some(power)) => scale(number, base.pow(power as u32)),
        _ => text.parse::<f64>().ok().filter(|bytes| (0.0..9e18).contains(bytes)).map(|bytes| bytes.ceil() as u64),
    }
}

/// The milliseconds in a duration such as `1h30m` or `800ms`.
pub fn parse_duration(text: &str) -> Option<u64> {
    let mut total = 0u64;
    let mut rest = text;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (name, next) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let unit = match name {
            "ms" => 1,
            _ => DURATION_UNITS.iter().find(|(letter, _)| name.chars().eq([*letter]))?.1 * 1_000,
        };
        total = total.checked_add(scale(number, unit)?).filter(|&total| i64::try_from(total).is_ok())?;
        rest = next;
    }
    Some(total)
}

/// Schedulers count in seconds, and a part of one is rounded up.
pub fn whole_seconds(milliseconds: u64) -> u64 {
    milliseconds.div_ceil(1_000)
}

/// The thousandths of a core in a Kubernetes CPU quantity.
pub fn parse_millicores(text: &str) -> Option<u64> {
    text.strip_suffix('m').map_or_else(|| scale(text, 1000), |number| scale(number, 1))
}

const DURATION_UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

/// The shortest Kubernetes quantity for exactly this many bytes.
pub fn size_text(bytes: u64) -> Text {
    let binary = [("Pi", 1 << 50), ("Ti", 1 << 40), ("Gi", GIB), ("Mi", MIB), ("Ki", 1 << 10)];
    let decimal = [("T", 10u64.pow(12)), ("G", 10u64.pow(9)), ("M", 10u64.pow(6)), ("k", 1_000)];
    let exact = binary.iter().chain(&decimal).filter(|(_, unit)| bytes > 0 && bytes.is_multiple_of(*unit));
    match exact.max_by_key(|(_, unit)| *unit) {
        Some((name, unit)) => text!("{}{name}", bytes / unit),
        None => text!("{bytes}"),
    }
}

pub fn duration_text(seconds: u64) -> Text {
    let mut left = seconds;
    let mut text = String::new();
    for (name, unit) in DURATION_UNITS {
        if left >= unit || (unit == 1 && seconds == 0) {
            text += &format!("{}{name}", left / unit);
            left %= unit;
        }
    }
    text.into()
}

/// A short time as people read it: "8.5 ms", "420 ms", "3.1 s".
pub fn latency_text(seconds: f64) -> String {
    match seconds * 1e3 {
        milliseconds @ ..10.0 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..999.5 => format!("{milliseconds:.0} ms"),
        _ => format!("{seconds:.1} s"),
    }
}

pub fn cpu_text(millicores: u64) -> Text {
    if millicores.is_multiple_of(1000) { text!("{}", millicores / 1000) } else { text!("{millicores}m") }
}

/// Bytes as people read them: "80 GiB", "131.4 GiB".
pub fn gib(bytes: f64) -> String {
    let amount = format!("{:.1}", bytes / GIB as f64);
    format!("{} GiB", amount.strip_suffix(".0").unwrap_or(&amount))
}
