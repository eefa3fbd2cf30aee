//! A workload's estimates: as JSON, and as a bar of its memory above its speed, time and cost.

use anstyle::{AnsiColor, Style};
use indexmap::IndexSet;
use serde::Serialize;

use super::{Spread, about_dollars, large, time_span};
use crate::base::data::Data;
use crate::base::text::{and_list, count};
use crate::base::units::{gib, latency_text};
use crate::estimate::{Load, Peak, Quantity};
use crate::plan::{Array, Forecast, Group, Side, Workload};

const BAR_WIDTH: f64 = 56.0;
/// In the order of [`Peak::parts`]. Without colour, the characters tell the parts apart.
const LOOKS: [(char, AnsiColor); 7] = [
    ('█', AnsiColor::Blue),
    ('▓', AnsiColor::Cyan),
    ('▒', AnsiColor::Magenta),
    ('▚', AnsiColor::Green),
    ('▄', AnsiColor::Yellow),
    ('▒', AnsiColor::Cyan),
    ('░', AnsiColor::BrightBlack),
];

#[derive(Default, Serialize)]
pub struct Estimate {
    parameters: Option<u64>,
    memory_bytes: Option<u64>,
    /// What a program can have of the device.
    available_bytes: Option<u64>,
    parts: Data,
    tokens_per_second: Option<f64>,
    /// Four runs in five fall between these.
    tokens_per_second_range: Option<[f64; 2]>,
    /// Means: the time to the first token, and that between tokens.
    ttft_ms: Option<f64>,
    tpot_ms: Option<f64>,
    replicas_needed: Option<u64>,
    /// Those of all runs of an array.
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    cost_per_million_tokens: Option<f64>,
    /// The figures for want of which some of the above are null.
    unknown: Vec<&'static str>,
    caveats: Vec<&'static str>,
    #[serde(skip)]
    peak: Option<Peak>,
    #[serde(skip)]
    load: Option<Load>,
    #[serde(skip)]
    side: Option<Side>,
    #[serde(skip)]
    array: Option<Array>,
    #[serde(skip)]
    is_scheduled: bool,
}

impl Estimate {
    pub fn of(workload: &Workload, group: &Group) -> Self {
        let running = &workload.running;
        let Some(forecast) = workload.work(group).forecast() else { return Self::default() };
        let Forecast { parameters, peak, memory, tokens_per_second, seconds, cost, cost_per_million_tokens, .. } =
            forecast;
        let lacks = [peak.err(), memory.err(), tokens_per_second.err(), seconds.err(), cost_per_million_tokens.err()];
        let bytes =
            |peak: Peak| Data::Map(peak.parts().map(|(key, _, bytes)| (key.into(), Data::from(bytes as u64))).into());
        Self {
            parameters,
            memory_bytes: peak.ok().map(|peak| peak.total() as u64),
            available_bytes: memory.ok().map(|bytes| bytes as u64),
            parts: peak.map(bytes).unwrap_or_default(),
            tokens_per_second: tokens_per_second.ok(),
            tokens_per_second_range: forecast.range,
            ttft_ms: forecast.ttft.map(|seconds| seconds * 1e3),
            tpot_ms: forecast.tpot.map(|seconds| seconds * 1e3),
            replicas_needed: forecast.replicas_needed,
            seconds: seconds.ok().map(|each| each * running.array.map_or(1, Array::turns) as f64),
            cost: cost.ok().map(|each| each * running.array.map_or(1, |array| array.runs.value) as f64),
            cost_per_million_tokens: cost_per_million_tokens.ok(),
            unknown: lacks
                .into_iter()
                .flatten()
                .filter(|lack| !lack.is_empty())
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
            caveats: forecast.caveats,
            peak: peak.ok(),
            load: group.served.as_ref().and_then(|served| Some(served.load?.value)),
            side: group.server.as_ref().map(|_| group.side),
            array: running.array,
            is_scheduled: running.schedule.is_some(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_none() && self.unknown.is_empty()
    }

    /// Its lines, each with what it is about. `floor` stands in for the memory where that has no estimate.
    pub fn lines(&self, floor: Option<String>, has_color: bool) -> Vec<(&'static str, String)> {
        let mut lines: Vec<_> =
            self.parameters.map(|count| ("model", format!("{} parameters", large(count as f64)))).into_iter().collect();
        match self.peak.zip(self.available_bytes) {
            Some((peak, available)) => lines.extend(memory(&peak, available as f64, has_color)),
            None => lines.extend(floor.map(|bar| ("memory", format!("{bar} on each device, at the very least")))),
        }
        let (whose, span) = match self.array {
            _ if self.side == Some(Side::Prefill) => (" of prompts, on each replica at most", String::new()),
            _ if self.side.is_some() => (" from each replica", String::new()),
            Some(array) => {
                (" in each run", format!(" for {}, {} at a time", count(array.runs.value, "run"), array.at_once))
            }
            None if self.is_scheduled => ("", " each time that it runs".into()),
            None => ("", String::new()),
        };
        let spread = self.spread();
        lines.extend(
            self.tokens_per_second.map(|speed| ("speed", format!("{} tokens a second{whose}", spread.of_speed(speed)))),
        );
        lines.extend(self.latency().map(|line| ("latency", line)));
        lines.extend(self.replicas().map(|line| ("size", line)));
        lines.extend(self.seconds.map(|seconds| ("time", spread.inversely(seconds, time_span) + &span)));
        lines.extend(self.cost_per_million_tokens.map(|each| {
            let whole = self.cost.map(|cost| spread.inversely(cost, about_dollars) + ", or ").unwrap_or_default();
            ("cost", format!("{whole}{} for a million tokens", spread.inversely(each, about_dollars)))
        }));
        lines.extend(
            (!self.unknown.is_empty())
                .then(|| ("note", format!("more can be estimated with {}", and_list(&self.unknown)))),
        );
        lines.extend(self.caveats.iter().map(|caveat| ("note", (*caveat).into())));
        lines
    }

    pub fn spread(&self) -> Spread {
        Spread::of(self.tokens_per_second, self.tokens_per_second_range)
    }

    fn latency(&self) -> Option<String> {
        let [low, high] = Quantity::Tpot.range(self.tpot_ms? / 1e3).map(latency_text);
        let first = self.ttft_ms.map_or("requests queue without end".into(), |milliseconds| {
            format!("roughly {} to the first token", latency_text(milliseconds / 1e3))
        });
        Some(format!("{first}, and {low} to {high} between tokens"))
    }

    fn replicas(&self) -> Option<String> {
        let rate = self.load?.rate().filter(|_| self.tokens_per_second.is_some())?;
        Some(match self.replicas_needed {
            Some(needed) => format!("about {} for {rate} requests a second", count(needed, "replica")),
            None => "no number of such replicas is estimated to meet the goals".into(),
        })
    }
}

/// The bar, and its legend.
fn memory(peak: &Peak, available: f64, has_color: bool) -> Vec<(&'static str, String)> {
    const LEGEND_COLUMNS: usize = 3;
    let paint = |color: AnsiColor, text: String| {
        let style = if has_color { color.on_default() } else { Style::new() };
        format!("{style}{text}{style:#}")
    };
    let cells = |bytes: f64| (bytes / available.max(peak.total()) * BAR_WIDTH).round() as usize;
    let mut bar = String::new();
    let mut legend = Vec::new();
    let mut so_far = 0.0;
    for ((_, name, bytes), (plain, color)) in
        peak.parts().into_iter().zip(LOOKS).filter(|((.., bytes), _)| *bytes > 0.0)
    {
        let block = if has_color { '█' } else { plain }.to_string();
        bar += &paint(color, block.repeat(cells(so_far + bytes) - cells(so_far)));
        legend.push(format!("{} {:<22}", paint(color, block), format!("{name} {}", gib(bytes))));
        so_far += bytes;
    }
    bar += &paint(AnsiColor::BrightBlack, "·".repeat(BAR_WIDTH as usize - cells(so_far)));
    let amount = format!("about {} of {}", gib(so_far).trim_end_matches(" GiB"), gib(available));
    let amount = if so_far > available { paint(AnsiColor::Red, amount + ": too much") } else { amount };
    let legend = legend.chunks(LEGEND_COLUMNS).map(|row| ("", row.concat().trim_end().to_owned()));
    std::iter::once(("memory", format!("{bar}  {amount}"))).chain(legend).collect()
}
