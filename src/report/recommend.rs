//! `accelc recommend`: for each chip the smallest shape that holds a model, ranked.

use std::sync::Arc;

use serde::Serialize;

use super::{Report, dollars, or_dash, table};
use crate::base::text::{Text, and_list};
use crate::base::units::gib;
use crate::catalog::{Chip, Model, Precision, Shape};
use crate::engines;
use crate::estimate::{Fit, Inference, Training, nearest_precision};
use crate::lang::syntax::quote;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Training,
    Inference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// A chip's peak TFLOPS for training, its memory bandwidth for inference
    Performance,
    /// The same for each dollar of list price
    Cost,
    /// An opinion of each vendor's software
    Ecosystem,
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
}

#[derive(Serialize)]
struct Candidate {
    rank: usize,
    accelerator: Text,
    vendor: Text,
    chips: u64,
    nodes: u64,
    topology: Option<String>,
    /// Null where the figure that `priority` needs is not known.
    score: Option<f64>,
    cost_per_hour: Option<f64>,
    reason: String,
    accel: String,
    #[serde(skip)]
    speed: f64,
}

impl Recommendations {
    pub fn new(chips: &[Arc<Chip>], model: Option<&Arc<Model>>, purpose: Purpose, priority: Priority) -> Self {
        let (mut ranked, mut too_small) = (Vec::new(), Vec::new());
        for chip in chips {
            match smallest(chip, model, purpose) {
                Some((shape, fit)) => ranked.push(Candidate::new(chip, shape, fit, model, purpose, priority)),
                None => too_small.push(chip.name.clone()),
            }
        }
        let key = |candidate: &Candidate| {
            (
                candidate.score.unwrap_or(-1.0),
                candidate.cost_per_hour.is_some() && priority == Priority::Cost,
                candidate.speed,
            )
        };
        ranked.sort_by(|a, b| {
            key(b)
                .partial_cmp(&key(a))
                .unwrap_or(std::cmp::Ordering::Equal)
                .then(a.chips.cmp(&b.chips))
                .then(a.accelerator.cmp(&b.accelerator))
        });
        for (candidate, rank) in ranked.iter_mut().zip(1..) {
            candidate.rank = rank;
        }
        Self { purpose, priority, model: model.map(|model| model.name.clone()), ranked, too_small }
    }
}

/// Training is taken to be of all weights, at ZeRO stage 3; inference, by vLLM with the model's full context.
fn smallest(chip: &Chip, model: Option<&Arc<Model>>, purpose: Purpose) -> Option<(Shape, Option<Fit>)> {
    let Some(model) = model else { return Some((*chip.ladder().first()?, None)) };
    let precision = nearest_precision(chip, Precision::Bf16);
    let training = Training { model: model.clone(), precision, zero: 3, ..Training::default() };
    let inference = Inference {
        model,
        precision,
        cache_bytes: 2.0,
        context: model.context,
        memory_fraction: (engines::ALL[0].budget)(None).fraction,
    };
    chip.ladder().into_iter().find_map(|shape| {
        let fit = if purpose == Purpose::Training {
            training.fit(chip, shape, None)
        } else {
            inference.default_fit(chip, shape)
        }?;
        (fit.needed() <= fit.least_available).then_some((shape, Some(fit)))
    })
}

impl Candidate {
    fn new(
        chip: &Chip,
        shape: Shape,
        fit: Option<Fit>,
        model: Option<&Arc<Model>>,
        purpose: Purpose,
        priority: Priority,
    ) -> Self {
        let (speed, unit, field) = if purpose == Purpose::Training {
            (chip.tflops, "TFLOPS", "tflops")
        } else {
            (chip.bandwidth, "GB/s", "bandwidth")
        };
        let doubt = if chip.is_unconfirmed(field) { " (unconfirmed)" } else { "" };
        let of_speed = speed.map_or(format!("no known {unit}"), |speed| format!("{speed} {unit} a chip{doubt}"));
        let (score, merit) = match (priority, chip.price.filter(|&price| price > 0.0)) {
            (Priority::Performance, _) => (speed, of_speed),
            (Priority::Cost, None) => (None, "no known price".into()),
            (Priority::Cost, _) if chip.is_unconfirmed("price") => {
                (None, "its price is second-hand, and not comparable with list prices".into())
            }
            (Priority::Cost, Some(price)) => (
                speed.map(|speed| speed / price),
                speed.map_or(of_speed, |speed| format!("{:.0} {unit} a dollar-hour{doubt}", speed / price)),
            ),
            (Priority::Ecosystem, _) => (
                chip.ecosystem,
                format!(
                    "ecosystem {}; {of_speed}",
                    chip.ecosystem.map_or("unrated".into(), |score| format!("{score:?} (an opinion)"))
                ),
            ),
        };
        let holds = fit.map(|fit| {
            format!(
                "; needs {} of {} a device{}",
                gib(fit.needed()),
                gib(fit.least_available),
                if fit.is_comfortable() { "" } else { ", which is tight" }
            )
        });
        let use_of_model = model.map(|model| match purpose {
            Purpose::Training => format!("\ntraining {{ model = {}, zero = 3 }}", quote(&model.name)),
            Purpose::Inference => {
                let engine = engines::ALL[0].name;
                let has_image = chip.engine(engine).is_some_and(|setup| setup.image.is_some());
                let remark = if has_image { "" } else { " # add an `image`: none is known" };
                format!("\nengine = {}, model = {}{remark}", quote(engine), quote(&model.name))
            }
        });
        Self {
            rank: 0,
            accelerator: chip.name.clone(),
            vendor: chip.vendor.clone(),
            chips: shape.chips(),
            nodes: shape.nodes,
            topology: shape.topology.map(|topology| topology.to_string()),
            score,
            cost_per_hour: chip.price.map(|price| price * shape.chips() as f64),
            reason: merit + &holds.unwrap_or_default(),
            accel: format!(
                "accelerator = {}, {}{}",
                quote(&chip.name),
                shape.as_field(),
                use_of_model.unwrap_or_default()
            ),
            speed: speed.unwrap_or(0.0),
        }
    }
}

impl Report for Recommendations {
    fn to_text(&self) -> String {
        let row = |candidate: &Candidate| {
            let hardware = candidate.accel.lines().next().unwrap_or_default().to_owned();
            [
                candidate.rank.to_string(),
                hardware,
                candidate.nodes.to_string(),
                or_dash(candidate.cost_per_hour.map(dollars)),
                candidate.reason.clone(),
            ]
        };
        let mut text = table(["#", "HARDWARE", "NODES", "$/HOUR", "WHY"], self.ranked.iter().map(row));
        if let Some(best) = self.ranked.first() {
            let block = if self.purpose == Purpose::Training { "job" } else { "service" };
            text += &format!("\nFor the first, paste this into a {block}:\n\n  {}\n", best.accel.replace('\n', "\n  "));
        }
        if !self.too_small.is_empty() {
            text += &format!("\nNo shape of {} holds the model.\n", and_list(&self.too_small));
        }
        text + "\nSpeeds are peaks from data sheets, not measurements, and memory is a lower bound.\n"
    }
}
