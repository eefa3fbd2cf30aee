//! `accelc recommend`: for each chip the best plan for a model, ranked.

mod search;

use std::sync::Arc;

use serde::Serialize;

use super::{Report, about_dollars, dollars, large, or_dash, table, time_span};
use crate::base::text::{Text, and_list};
use crate::base::units::gib;
use crate::catalog::{Chip, Model, Platform, Precision, Shape};
use crate::engines;
use crate::estimate::Method;
use crate::lang::syntax::quote;
use search::{Verdict, Way};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Training,
    Inference,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// The least time, on up to 64 chips for training and one node for inference
    Performance,
    /// The least money, at list prices
    Cost,
    /// An opinion of each vendor's software
    Ecosystem,
}

/// The work that a plan is wanted for.
pub struct Wish {
    pub purpose: Purpose,
    pub priority: Priority,
    pub platform: Option<Platform>,
    /// What a block must call the model.
    pub model_name: Text,
    pub precision: Option<Precision>,
    pub context: Option<u64>,
    pub concurrency: u64,
    pub method: Method,
    pub sequence: u64,
    pub tokens: f64,
    /// In seconds.
    pub within: Option<f64>,
    /// How many plans are listed.
    pub most: usize,
}

impl Wish {
    /// Whether a chip can do such work at all.
    pub fn suits(&self, chip: &Chip, has_model: bool) -> bool {
        let setup = chip.engine(engines::ALL[0].name);
        let unpacks = |precision: Precision| {
            self.purpose == Purpose::Inference
                && precision == Precision::Fp8
                && setup.is_some_and(|setup| setup.unpacks_fp8)
        };
        let is_offered = |platform: Platform| {
            platform.is_own_site || chip.machines.iter().any(|machine| machine.platform == platform)
        };
        let can_run = match self.purpose {
            Purpose::Training => !chip.is_inference_only,
            Purpose::Inference => !has_model || setup.is_some_and(|setup| setup.image.is_some()),
        };
        can_run
            && self.platform.is_none_or(is_offered)
            && self.precision.is_none_or(|precision| chip.has(precision) || unpacks(precision))
    }
}

#[derive(Serialize)]
pub struct Recommendations {
    #[serde(rename = "for")]
    purpose: Purpose,
    priority: Priority,
    model: Option<Text>,
    ranked: Vec<Candidate>,
    /// Chips of which no legal shape holds the model.
    too_small: Vec<Text>,
    /// Chips of which none is known to meet the deadline.
    too_slow: Vec<Text>,
    /// How many further plans `--all` lists.
    more: usize,
}

#[derive(Default, Serialize)]
struct Candidate {
    rank: usize,
    accelerator: Text,
    vendor: Text,
    machine_type: Option<Text>,
    chips: u64,
    nodes: u64,
    topology: Option<String>,
    /// More is better. It is null where the figure that `priority` needs is not known.
    score: Option<f64>,
    cost_per_hour: Option<f64>,
    tokens_per_second: Option<f64>,
    seconds: Option<f64>,
    cost: Option<f64>,
    cost_per_million_tokens: Option<f64>,
    reason: String,
    accel: String,
    /// What decides between equal scores.
    #[serde(skip)]
    speed: f64,
}

impl Recommendations {
    pub fn new(chips: &[Arc<Chip>], model: Option<&Arc<Model>>, wish: &Wish) -> Self {
        let mut ranked = Vec::new();
        let mut too_small = Vec::new();
        let mut too_slow = Vec::new();
        for chip in chips {
            match model.map(|model| search::best(chip, model, wish)) {
                None => ranked.extend(chip.ladder().first().map(|shape| Candidate::by_peak(chip, *shape, wish))),
                Some(Verdict::Best(way)) => ranked.push(Candidate::of(chip, &way, wish)),
                Some(Verdict::TooSmall) => too_small.push(chip.name.clone()),
                Some(Verdict::TooSlow) => too_slow.push(chip.name.clone()),
            }
        }
        let by_score = |a: &Candidate, b: &Candidate| {
            b.score.unwrap_or(-1.0).total_cmp(&a.score.unwrap_or(-1.0)).then(b.speed.total_cmp(&a.speed))
        };
        ranked.sort_by(|a, b| by_score(a, b).then(a.chips.cmp(&b.chips)).then(a.accelerator.cmp(&b.accelerator)));
        let more = ranked.len().saturating_sub(wish.most);
        ranked.truncate(wish.most);
        for (candidate, rank) in ranked.iter_mut().zip(1..) {
            candidate.rank = rank;
        }
        Self {
            purpose: wish.purpose,
            priority: wish.priority,
            model: model.map(|model| model.name.clone()),
            ranked,
            too_small,
            too_slow,
            more,
        }
    }
}

impl Candidate {
    fn on(chip: &Chip, shape: Shape) -> Self {
        Self {
            accelerator: chip.name.clone(),
            vendor: chip.vendor.clone(),
            chips: shape.chips(),
            nodes: shape.nodes,
            topology: shape.topology.map(|topology| topology.to_string()),
            accel: format!("accelerator = {}, {}", quote(&chip.name), shape.as_field()),
            ..Self::default()
        }
    }

    /// Without a model, one chip's peak must do: its TFLOPS for training, and its bandwidth for inference.
    fn by_peak(chip: &Chip, shape: Shape, wish: &Wish) -> Self {
        let (speed, unit) =
            if wish.purpose == Purpose::Training { (chip.tflops, "TFLOPS") } else { (chip.bandwidth, "GB/s") };
        let price = chip.price.filter(|&price| price > 0.0 && !chip.is_unconfirmed("price"));
        let of_speed = speed.map_or(format!("no known {unit}"), |speed| format!("{speed} {unit} a chip"));
        let (score, reason) = match wish.priority {
            Priority::Performance => (speed, of_speed),
            Priority::Cost => {
                let score = speed.zip(price).map(|(speed, price)| speed / price);
                (
                    score,
                    score.map_or(format!("{of_speed}, and no known list price"), |score| {
                        format!("{score:.0} {unit} a dollar-hour")
                    }),
                )
            }
            Priority::Ecosystem => (chip.ecosystem, format!("{}; {of_speed}", ecosystem(chip))),
        };
        let cost_per_hour = chip.price.map(|price| price * shape.chips() as f64);
        Self { score, reason, cost_per_hour, speed: speed.unwrap_or(0.0), ..Self::on(chip, shape) }
    }

    fn of(chip: &Chip, way: &Way, wish: &Wish) -> Self {
        let plain = Self::on(chip, way.shape);
        let hardware = match (&way.machine, way.shape.nodes) {
            (Some(machine), 1) => format!("machine_type = {}", quote(&machine.name)),
            (Some(machine), nodes) => format!("machine_type = {}, nodes = {nodes}", quote(&machine.name)),
            (None, _) => plain.accel.clone(),
        };
        let whole = Some(wish.tokens).filter(|_| wish.purpose == Purpose::Training);
        let per_million = way.cost(1e6);
        let reasons = [
            (wish.priority == Priority::Ecosystem).then(|| ecosystem(chip)),
            Some(
                way.tokens_per_second
                    .map_or("its speed is not known".into(), |speed| format!("about {} tokens a second", large(speed))),
            ),
            Some(format!("{} of {} a device", gib(way.needed), gib(way.available))),
        ];
        Self {
            machine_type: way.machine.as_ref().map(|machine| machine.name.clone()),
            score: match wish.priority {
                Priority::Performance => way.tokens_per_second,
                Priority::Cost => per_million.map(|cost| 1e6 / cost),
                Priority::Ecosystem => chip.ecosystem,
            },
            cost_per_hour: way.cost_per_hour,
            tokens_per_second: way.tokens_per_second,
            seconds: whole.and_then(|tokens| way.seconds(tokens)),
            cost: whole.and_then(|tokens| way.cost(tokens)),
            cost_per_million_tokens: per_million,
            reason: reasons.into_iter().flatten().collect::<Vec<_>>().join("; "),
            accel: format!("{hardware}\n{}", way.lines),
            speed: if wish.priority == Priority::Ecosystem {
                per_million.map_or(0.0, f64::recip)
            } else {
                way.tokens_per_second.unwrap_or(0.0) / way.shape.chips() as f64
            },
            ..plain
        }
    }
}

fn ecosystem(chip: &Chip) -> String {
    format!("ecosystem {}", chip.ecosystem.map_or("unrated".into(), |score| format!("{score:?} (an opinion)")))
}

impl Report for Recommendations {
    fn to_text(&self) -> String {
        let block = if self.purpose == Purpose::Training { "job" } else { "service" };
        let mut text = match &self.model {
            None => {
                let row = |each: &Candidate| {
                    [
                        each.rank.to_string(),
                        each.accel.clone(),
                        or_dash(each.cost_per_hour.map(dollars)),
                        each.reason.clone(),
                    ]
                };
                table(["#", "HARDWARE", "$/HOUR", "WHY"], self.ranked.iter().map(row))
                    + "\nThese are peaks from data sheets. With --model, whole plans are ranked.\n"
            }
            Some(_) if self.ranked.is_empty() => "No plan meets all of this.\n".into(),
            Some(_) => {
                let plans: String = self.ranked.iter().map(Candidate::to_text).collect();
                format!("{plans}Paste a plan into a {block}. Its speed and cost are estimates, at list prices.\n")
            }
        };
        text.extend((self.more > 0).then(|| format!("--all lists {} more.\n", self.more)));
        text.extend(
            (!self.too_small.is_empty())
                .then(|| format!("No shape of {} holds the model.\n", and_list(&self.too_small))),
        );
        text.extend(
            (!self.too_slow.is_empty())
                .then(|| format!("Not known to finish in time: {}.\n", and_list(&self.too_slow))),
        );
        text
    }
}

impl Candidate {
    /// Its figures are a comment, so that all of it can be pasted.
    fn to_text(&self) -> String {
        let cost = self
            .cost
            .map(about_dollars)
            .or(self.cost_per_million_tokens.map(|cost| about_dollars(cost) + " for a million tokens"));
        let figures = [
            self.seconds.map(time_span),
            Some(cost.unwrap_or("no known cost".into())),
            self.cost_per_hour.map(|cost| dollars(cost) + " an hour"),
        ];
        let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(", ");
        format!(
            "# {}. {} × {}: {figures}; {}\n{}\n\n",
            self.rank, self.chips, self.accelerator, self.reason, self.accel
        )
    }
}
