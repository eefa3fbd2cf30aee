//! The tables that commands print, each as text and as JSON.

#[cfg(test)]
mod calibration;
pub mod chips;
mod estimate;
pub mod inventory;
pub mod machines;
pub mod models;
pub mod plan;
pub mod recommend;
mod roles;
pub mod status;

use crate::base::text::printable;
use serde::Serialize;

/// What a command has to show.
pub trait Report: Serialize {
    fn to_text(&self) -> String;

    fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("keys are strings") + "\n"
    }
}

/// Columns without rules, which read well in a terminal and cut well in a pipe.
fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(cell).replace('\n', " ")));
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// The ends of a range of speed, as parts of its estimate.
#[derive(Clone, Copy)]
pub struct Spread([f64; 2]);

impl Spread {
    fn of(speed: Option<f64>, range: Option<[f64; 2]>) -> Self {
        Self(speed.zip(range).map_or([1.0; 2], |(speed, range)| range.map(|end| end / speed)))
    }

    fn of_speed(self, speed: f64) -> String {
        between(self.0.map(|part| large(speed * part)))
    }

    /// For a time or a cost, which falls as the speed rises.
    fn inversely(self, figure: f64, write: fn(f64) -> String) -> String {
        let [slow, fast] = self.0;
        between([fast, slow].map(|part| write(figure / part)))
    }
}

fn between([low, high]: [String; 2]) -> String {
    if low == high { format!("about {low}") } else { format!("{low} to {high}") }
}

/// A figure that may be unknown.
fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}

fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// Three digits and a word: "8.03 billion", "950".
fn large(number: f64) -> String {
    let units = [(1e12, " trillion"), (1e9, " billion"), (1e6, " million")];
    // What rounds up to a thousand takes the next word.
    match units.into_iter().find(|(unit, _)| number >= *unit * 0.9995) {
        Some((unit, word)) => format!("{}{word}", three_digits(number / unit)),
        None => three_digits(number),
    }
}

/// An estimate has no more digits that mean anything: "74,300", "8.03".
fn three_digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    let mut text = rounded.to_string();
    for place in (1..text.len()).rev().skip(2).step_by(3).filter(|_| rounded >= 1_000.0) {
        text.insert(place, ',');
    }
    text
}

/// "3h 44m", "2d 5h".
fn time_span(seconds: f64) -> String {
    let minutes = (seconds / 60.0).round() as u64;
    match (minutes / 1_440, minutes / 60 % 24, minutes % 60) {
        (0, 0, 0) => format!("{seconds:.0}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// An estimated amount of dollars.
fn about_dollars(amount: f64) -> String {
    if (0.1..100.0).contains(&amount) { dollars(amount) } else { format!("${}", three_digits(amount)) }
}
