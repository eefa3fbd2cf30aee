//! Times, sizes and lists of hosts, as Slurm writes and reads them.

use crate::base::limits;
use crate::base::text::{Text, text};
use crate::base::units::MIB;

/// `minutes`, `minutes:seconds`, `hours:minutes:seconds`, or `days-hours` with minutes and seconds if wanted.
pub fn seconds(time: &str) -> Option<u64> {
    let (days, clock) = time.split_once('-').map_or((None, time), |(days, clock)| (Some(days), clock));
    let number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u32>().ok())?;
    let parts: Vec<u32> = clock.split(':').map(number).collect::<Option<_>>()?;
    let units: &[u64] = match (days, parts.len()) {
        (_, 4..) => return None,
        (None, 1 | 2) => &[60, 1],
        _ => &[3_600, 60, 1],
    };
    let of_clock: u64 = parts.iter().zip(units).map(|(&part, unit)| u64::from(part) * unit).sum();
    Some(u64::from(days.map_or(Some(0), number)?) * 86_400 + of_clock)
}

/// A whole number of megabytes, or of the unit that follows it.
pub fn bytes(size: &str) -> Option<u64> {
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let unit = match unit.to_ascii_uppercase().as_str() {
        "K" | "KB" => 1 << 10,
        "" | "M" | "MB" => MIB,
        "G" | "GB" => 1 << 30,
        "T" | "TB" => 1 << 40,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(unit)
}

/// The items of a list whose commas may also stand within brackets or parentheses.
pub fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |character: char| {
        depth += i32::from("[(".contains(character)) - i32::from("])".contains(character));
        character == ',' && depth == 0
    };
    list.split(separates).filter(|item| !item.is_empty() && *item != "(null)").collect()
}

/// The names in `gpu[01-03,07],login`.
pub fn hosts(list: &str) -> Vec<Text> {
    let mut names = Vec::new();
    let mut pending: Vec<Text> = items(list).into_iter().map(Text::new).collect();
    while let Some(item) = pending.pop().filter(|_| names.len() + pending.len() < limits::NODES as usize) {
        let Some((start, (ranges, end))) =
            item.split_once('[').and_then(|(start, rest)| Some((start, rest.split_once(']')?)))
        else {
            names.push(item);
            continue;
        };
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let numbers = first.parse::<u64>().unwrap_or(1)..=last.parse().unwrap_or(0);
            let room = (limits::NODES as usize).saturating_sub(pending.len());
            pending.extend(
                numbers.take(room).map(|number| text!("{start}{number:0width$}{end}", width = first.len().min(20))),
            );
        }
    }
    names
}
