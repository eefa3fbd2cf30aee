//! The tables that commands print, each as text and as JSON.

pub mod chips;
pub mod inventory;
pub mod plan;
pub mod recommend;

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

/// A figure that may be unknown.
fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}

fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}
