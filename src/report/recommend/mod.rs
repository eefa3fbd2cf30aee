//! `accelc recommend`: whole plans for a model, ranked.

mod hosts;
mod ranking;
mod serving;
mod training;
mod way;
mod wish;

use std::sync::Arc;

use serde::Serialize;

use super::{Report, Spread, about_dollars, dollars, or_dash, table, time_span};
use crate::base::text::{Text, and_list};
use crate::base::units::{gib, latency_text};
use crate::catalog::{Chip, Cluster, Fabric, Model, Shape};
use crate::lang::syntax::quote;
use hosts::Host;
use way::Way;
pub use wish::{Priority, Purpose, Wish};

/// What there is to choose from.
pub struct Offer<'o> {
    pub chips: &'o [Arc<Chip>],
    pub fabrics: &'o [Arc<Fabric>],
    /// With one, only its pools.
    pub cluster: Option<&'o Cluster>,
}

#[derive(Serialize)]
pub struct Recommendations {
    #[serde(rename = "for")]
    purpose: Purpose,
    priority: Priority,
    model: Option<Text>,
    ranked: Vec<Candidate>,
    /// Chips on which no plan starts, within the bounds that were given.
    too_small: Vec<Text>,
    /// Chips of which none is known to meet the deadline.
    too_slow: Vec<Text>,
    /// How many further plans `--all` lists.
    more: usize,
}

#[derive(Default, Serialize)]
struct Candidate {
    rank: usize,
    /// What it is the best at.
    title: Option<&'static str>,
    accelerator: Text,
    vendor: Text,
    machine_type: Option<Text>,
    /// With a rate, those of all replicas and sides. The nodes are those of one replica.
    chips: u64,
    nodes: u64,
    topology: Option<String>,
    prefill: bool,
    /// More is better. It is null where the figure that `priority` needs is not known.
    score: Option<f64>,
    cost_per_hour: Option<f64>,
    tokens_per_second: Option<f64>,
    tokens_per_second_range: Option<[f64; 2]>,
    ttft_ms: Option<f64>,
    tpot_ms: Option<f64>,
    /// With the time to start.
    seconds: Option<f64>,
    cost: Option<f64>,
    cost_per_million_tokens: Option<f64>,
    reason: String,
    accel: String,
}

impl Offer<'_> {
    fn hosts(&self, chip: &Arc<Chip>, wish: &Wish) -> Vec<Host> {
        let Some(cluster) = self.cluster else { return Host::in_clouds(chip, self.fabrics, wish) };
        let pools = cluster.pools.iter().filter(|pool| pool.chip.name == chip.name && pool.share.is_none());
        pools.map(|pool| Host::in_pool(cluster, pool)).collect()
    }
}

impl Recommendations {
    pub fn new(offer: &Offer<'_>, model: Option<&Arc<Model>>, wish: &Wish) -> Self {
        let mut all = Self {
            purpose: wish.purpose,
            priority: wish.priority,
            model: model.map(|model| model.name.clone()),
            ranked: Vec::new(),
            too_small: Vec::new(),
            too_slow: Vec::new(),
            more: 0,
        };
        match model {
            Some(model) => all.add_plans(offer, model, wish),
            None => all.add_peaks(offer.chips, wish),
        }
        for (candidate, rank) in all.ranked.iter_mut().zip(1..) {
            candidate.rank = rank;
        }
        all
    }

    fn add_plans(&mut self, offer: &Offer<'_>, model: &Arc<Model>, wish: &Wish) {
        let hosts: Vec<Vec<Host>> = offer.chips.iter().map(|chip| offer.hosts(chip, wish)).collect();
        let mut of_chips = Vec::new();
        for (chip, hosts) in offer.chips.iter().zip(&hosts) {
            let on_host = |host| match wish.purpose {
                Purpose::Training => training::ways(host, model, wish),
                Purpose::Inference => serving::ways(host, model, wish),
            };
            let mut ways: Vec<Way<'_>> = hosts.iter().flat_map(on_host).collect();
            let fits = !ways.is_empty();
            ways.retain(|way| wish.within.is_none_or(|limit| way.slowness() <= limit));
            if ways.is_empty() {
                if fits { &mut self.too_slow } else { &mut self.too_small }.push(chip.name.clone());
            }
            of_chips.push(ways);
        }
        let ranked = ranking::rank(&of_chips, wish);
        self.more = ranked.left_out;
        self.ranked =
            ranked.ways.iter().map(|(way, title)| Candidate { title: *title, ..Candidate::of(way, wish) }).collect();
    }

    fn add_peaks(&mut self, chips: &[Arc<Chip>], wish: &Wish) {
        const LISTED: usize = 10;
        let mut all: Vec<(Candidate, f64)> =
            chips.iter().filter_map(|chip| Some(Candidate::by_peak(chip, *chip.ladder().first()?, wish))).collect();
        all.sort_by(|(a, speed_of_a), (b, speed_of_b)| {
            let by_score = b.score.unwrap_or(-1.0).total_cmp(&a.score.unwrap_or(-1.0));
            by_score
                .then(speed_of_b.total_cmp(speed_of_a))
                .then(a.chips.cmp(&b.chips))
                .then(a.accelerator.cmp(&b.accelerator))
        });
        self.more = if wish.lists_all { 0 } else { all.len().saturating_sub(LISTED) };
        all.truncate(all.len() - self.more);
        self.ranked = all.into_iter().map(|(candidate, _)| candidate).collect();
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
    fn by_peak(chip: &Chip, shape: Shape, wish: &Wish) -> (Self, f64) {
        let (speed, unit) =
            if wish.purpose == Purpose::Training { (chip.tflops, "TFLOPS") } else { (chip.bandwidth, "GB/s") };
        let price = chip.price.filter(|&price| price > 0.0 && !chip.is_unconfirmed("price"));
        let of_speed = speed.map_or(format!("no known {unit}"), |speed| format!("{speed} {unit} a chip"));
        let (score, reason) = match wish.priority {
            Priority::Balanced | Priority::Performance => (speed, of_speed),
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
        (Self { score, reason, cost_per_hour, ..Self::on(chip, shape) }, speed.unwrap_or(0.0))
    }

    fn of(way: &Way<'_>, wish: &Wish) -> Self {
        let chip = &way.host.chip;
        let quantity = wish.quantity();
        let rate = wish.load.rate().filter(|_| wish.purpose == Purpose::Inference);
        // With a rate the speed is given, and what is uncertain is the number of replicas.
        let range = way.tokens_per_second.map(|speed| if rate.is_some() { [speed; 2] } else { quantity.range(speed) });
        let speed =
            way.tokens_per_second.map(|speed| Spread::of(Some(speed), range).of_speed(speed) + " tokens a second");
        let reasons = [
            (wish.priority == Priority::Ecosystem).then(|| ecosystem(chip)),
            speed.or(Some("its speed is not known".into())),
            way.ttft.zip(way.tpot).map(|(ttft, tpot)| {
                format!("roughly {} to the first token and {} between tokens", latency_text(ttft), latency_text(tpot))
            }),
            Some(format!("{} of {} a device", gib(way.needed), gib(way.available))),
            way.host.is_part(way.shape).then(|| "priced as a part of its machine".into()),
            (way.tokens_per_second.is_some() && !quantity.was_measured_on(&chip.name))
                .then(|| "no run on this chip was measured".into()),
        ];
        Self {
            machine_type: way.host.machine.as_ref().map(|machine| machine.name.clone()),
            chips: way.chips,
            prefill: way.has_prefill,
            score: match wish.priority {
                Priority::Performance => way.tokens_per_second,
                Priority::Balanced | Priority::Cost => Some(way.expense().recip()).filter(|&score| score > 0.0),
                Priority::Ecosystem => chip.ecosystem,
            },
            cost_per_hour: way.cost_per_hour(),
            tokens_per_second: way.tokens_per_second,
            tokens_per_second_range: range,
            ttft_ms: way.ttft.map(|seconds| seconds * 1e3),
            tpot_ms: way.tpot.map(|seconds| seconds * 1e3),
            seconds: way.seconds,
            cost: way.cost(),
            cost_per_million_tokens: way.cost_per_million_tokens(),
            reason: reasons.into_iter().flatten().collect::<Vec<_>>().join("; "),
            accel: way.lines.clone(),
            ..Self::on(chip, way.shape)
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
                format!("{plans}Paste a plan into a {block}. Four measured runs in five fall within such ranges.\n")
            }
        };
        text.extend((self.more > 0).then(|| format!("--all lists {} more.\n", self.more)));
        text.extend((!self.too_small.is_empty()).then(|| {
            format!("No plan that starts and meets all of this was found for {}.\n", and_list(&self.too_small))
        }));
        text.extend(
            (!self.too_slow.is_empty())
                .then(|| format!("Not known to finish in time: {}.\n", and_list(&self.too_slow))),
        );
        text
    }
}

impl Candidate {
    /// Its figures are comments, so that all of it can be pasted.
    fn to_text(&self) -> String {
        let spread = Spread::of(self.tokens_per_second, self.tokens_per_second_range);
        let of_million =
            self.cost_per_million_tokens.map(|cost| spread.inversely(cost, about_dollars) + " for a million tokens");
        let figures = [
            self.seconds.map(|seconds| spread.inversely(seconds, time_span)),
            Some(
                self.cost
                    .map(|cost| spread.inversely(cost, about_dollars))
                    .or(of_million)
                    .unwrap_or("no known cost".into()),
            ),
            self.cost_per_hour.map(|cost| dollars(cost) + " an hour"),
        ];
        let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let title = self.title.map(|title| format!(", {title}")).unwrap_or_default();
        format!(
            "# {}. {} × {}{title}: {figures}\n#    {}\n{}\n\n",
            self.rank, self.chips, self.accelerator, self.reason, self.accel
        )
    }
}
