//! Fits the factors of stdlib/speeds.txt to the published runs in tests/estimates, and measures the error of each
//! source's runs with that source left out of the fit. With UPDATE_DOCS set, the test rewrites what follows from that.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use serde::Deserialize;

use crate::base::choice::Named;
use crate::base::host::MemoryHost;
use crate::base::text::Text;
use crate::estimate::Quantity;
use crate::estimate::factors::{self, Column, Factor, Factors, OTHER_VENDOR};
use crate::lang::eval::{Inputs, Session};
use crate::plan::Workload;
use crate::project::{self, Input, Options};

/// The logarithm of an error above which a run pulls no harder, so that one odd run cannot bend the fit.
const USUAL_ERROR: f64 = 0.12;
/// How strongly a factor is held to its assumed value, in runs.
const TRUST: f64 = 0.35;
const ROUNDS: usize = 25;

#[derive(Deserialize)]
struct Published {
    id: String,
    source: String,
    config: String,
    program: String,
    /// By the name of the quantity: tokens a second, or seconds.
    measured: Vec<(String, f64)>,
    /// aiconfigurator's answers.
    other: Vec<(String, f64)>,
}

struct Run {
    published: Published,
    workload: Workload,
}

fn runs() -> Vec<Run> {
    let output = Command::new("python3").arg("tests/estimates/runs.py").output().unwrap();
    let all: Vec<Published> = serde_json::from_slice(&output.stdout).unwrap();
    let compile = |published: Published| {
        let config = fs::read_to_string(&published.config).unwrap();
        let host = MemoryHost::default().with("a.accel", &published.program).with("config.json", config);
        let options = Options { inputs: Inputs { roots: vec!["/".into()], ..Inputs::default() }, ..Options::default() };
        let mut workload = None;
        let session = Session::default();
        project::open(&session, &host, vec![Input::File("/a.accel".into())], &options, |project| {
            project.check(|_, checked| workload = Some(checked));
        });
        Run { workload: workload.unwrap_or_else(|| panic!("{}: {:?}", published.id, session.findings())), published }
    };
    all.into_iter().map(compile).collect()
}

impl Run {
    fn chip(&self) -> &crate::catalog::Chip {
        &self.workload.groups[0].hardware.chip
    }

    /// For each quantity, the logarithm of what was measured over what is estimated.
    fn misses(&self, factors: &Factors) -> Vec<(Quantity, f64)> {
        let work = self.workload.work(&self.workload.groups[0]).with_factors(factors);
        let speed = work.serving().ok().map(|serving| serving.speed());
        let miss = |(name, measured): &(String, f64)| {
            let quantity = Quantity::named(name).unwrap();
            let estimate = match quantity {
                Quantity::Training | Quantity::Serving => work.tokens_per_second().unwrap(),
                Quantity::Tpot => speed.unwrap().tpot,
                Quantity::Ttft => speed.unwrap().ttft,
            };
            (quantity, (measured / estimate).ln())
        };
        self.published.measured.iter().map(miss).collect()
    }
}

/// The factors as logarithms. NVIDIA's software is the yardstick, so only the other vendors have any.
struct Fit {
    assumed: Factors,
    ideal: Factors,
    vendors: Vec<Text>,
}

impl Fit {
    fn new(runs: &[Run]) -> Self {
        let mut assumed = Factors::read(Column::Assumed);
        assumed.vendors.truncate(2);
        let measured: BTreeSet<&Text> = runs.iter().map(|run| &run.chip().vendor).collect();
        let is_free = |name: &&Text| assumed.vendors.iter().all(|(fixed, _)| fixed != *name);
        Self {
            vendors: measured.into_iter().filter(is_free).cloned().collect(),
            assumed,
            ideal: Factors::read(Column::Ideal),
        }
    }

    fn factors(&self, shifts: &[f64]) -> Factors {
        let mut factors = self.assumed.clone();
        let (shared, of_vendors) = shifts.split_at(Factor::ALL.len());
        for ((factor, shift), ideal) in factors.shared.iter_mut().zip(shared).zip(self.ideal.shared) {
            // A part of a peak stays below 1, and so do the parts that are not hidden.
            let is_part = ideal == 1.0 || (0.1..1.0).contains(factor);
            *factor =
                if is_part { 1.0 / (1.0 + (1.0 / *factor - 1.0) * (-shift).exp()) } else { *factor * shift.exp() };
        }
        for (name, shifts) in self.vendors.iter().zip(of_vendors.chunks(3)) {
            let mut maturity = self.assumed.maturity(OTHER_VENDOR);
            maturity.training *= shifts[0].exp();
            maturity.serving *= shifts[1].exp();
            maturity.fixed_costs *= shifts[2].exp();
            factors.vendors.push((name.clone(), maturity));
        }
        factors
    }

    /// Gauss and Newton's method, with weights that make it minimise the absolute errors.
    fn to(&self, runs: &[&Run]) -> Factors {
        const NUDGE: f64 = 0.02;
        let size = Factor::ALL.len() + 3 * self.vendors.len();
        let misses = |shifts: &[f64]| -> Vec<(Quantity, f64)> {
            let factors = self.factors(shifts);
            runs.iter().flat_map(|run| run.misses(&factors)).collect()
        };
        let mut shifts = vec![0.0; size];
        for _ in 0..ROUNDS {
            let now = misses(&shifts);
            // The time to the first token differs by half between two runs of one set-up.
            let weight = |(quantity, miss): &(Quantity, f64)| {
                (if *quantity == Quantity::Ttft { 0.25 } else { 1.0 }) / miss.abs().max(USUAL_ERROR)
            };
            let slopes: Vec<Vec<f64>> = (0..size)
                .map(|index| {
                    let mut nudged = shifts.clone();
                    nudged[index] += NUDGE;
                    misses(&nudged).iter().zip(&now).map(|(after, before)| (after.1 - before.1) / NUDGE).collect()
                })
                .collect();
            let product = |one: &[f64], other: &[f64]| -> f64 {
                now.iter().zip(one).zip(other).map(|((miss, one), other)| weight(miss) * one * other).sum()
            };
            let values: Vec<f64> = now.iter().map(|(_, miss)| *miss).collect();
            let matrix: Vec<Vec<f64>> =
                slopes.iter().map(|row| slopes.iter().map(|column| product(row, column)).collect()).collect();
            let pull: Vec<f64> =
                slopes.iter().zip(&shifts).map(|(row, shift)| -product(row, &values) - TRUST * shift).collect();
            for (shift, step) in shifts.iter_mut().zip(solve(&matrix, &pull)) {
                *shift += 0.7 * step.clamp(-0.5, 0.5);
            }
        }
        self.factors(&shifts)
    }
}

/// Solves (matrix + TRUST) x = right, by Gauss and Seidel's method.
fn solve(matrix: &[Vec<f64>], right: &[f64]) -> Vec<f64> {
    let mut solution = vec![0.0; right.len()];
    for _ in 0..200 {
        for (index, row) in matrix.iter().enumerate() {
            let reached: f64 =
                row.iter().zip(&solution).map(|(one, other)| one * other).sum::<f64>() + TRUST * solution[index];
            solution[index] += (right[index] - reached) / (row[index] + TRUST);
        }
    }
    solution
}

fn quantile(values: impl Iterator<Item = f64>, part: f64) -> f64 {
    let mut sorted: Vec<f64> = values.collect();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() as f64 * part).ceil() as usize).max(1) - 1]
}

/// "12% and 30%": the median error, and that of four in five.
fn errors(misses: &[f64]) -> String {
    let error = |part| 100.0 * quantile(misses.iter().map(|miss| ((-miss).exp() - 1.0).abs()), part);
    format!("{:.0}% and {:.0}%", error(0.5), error(0.8))
}

fn short(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap()
}

/// stdlib/speeds.txt with new figures.
fn table(fitted: &Factors, runs: &[Run], left_out: &[(&Run, Quantity, f64)]) -> String {
    let mut text = String::new();
    for line in factors::TEXT.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            ["vendor", OTHER_VENDOR, ..] => {
                for (name, own) in &fitted.vendors {
                    let figures = [own.training, own.serving, own.fixed_costs].map(|figure| short(figure).to_string());
                    writeln!(text, "vendor {name} {}", figures.join(" ")).unwrap();
                }
            }
            ["vendor", ..] => {}
            ["range", name, ..] => {
                let own = left_out.iter().filter(|(_, quantity, _)| quantity.name() == name);
                let factor = quantile(own.map(|(.., miss)| miss.abs()), 0.8).exp();
                writeln!(text, "range {name} {:.2}", (factor * 20.0).ceil() / 20.0).unwrap();
            }
            ["measured", name, ..] => {
                let is_training =
                    |run: &&Run| run.workload.groups[0].trained.is_some() == (name == Quantity::Training.name());
                let chips: BTreeSet<&str> =
                    runs.iter().filter(is_training).map(|run| run.chip().name.as_str()).collect();
                writeln!(text, "measured {name} {}", Vec::from_iter(chips).join(" ")).unwrap();
            }
            [name, _, assumed, ideal] if Factor::named(name).is_some() => {
                let index = Factor::named(name).unwrap() as usize;
                writeln!(text, "{name} {} {assumed} {ideal}", short(fitted.shared[index])).unwrap();
            }
            _ => writeln!(text, "{line}").unwrap(),
        }
    }
    text
}

/// The rows of the manual's table.
fn manual(runs: &[Run], left_out: &[(&Run, Quantity, f64)]) -> String {
    let titles = [
        "Training: tokens a second",
        "Serving: tokens a second",
        "The time between tokens",
        "The time to the first token",
    ];
    let mut text = String::new();
    for (&quantity, title) in Quantity::ALL.iter().zip(titles) {
        let rows: Vec<_> = left_out.iter().filter(|(_, own, _)| *own == quantity).collect();
        let sources: BTreeSet<&str> = rows.iter().map(|(run, ..)| run.published.source.as_str()).collect();
        let unseen: Vec<f64> = rows.iter().map(|(.., miss)| *miss).collect();
        let fitted = runs.iter().flat_map(|run| run.misses(&factors::FITTED)).filter(|(own, _)| *own == quantity);
        let fitted: Vec<f64> = fitted.map(|(_, miss)| miss).collect();
        let [mut ours, mut theirs] = [Vec::new(), Vec::new()];
        for (run, _, miss) in &rows {
            let figure =
                |all: &[(String, f64)]| all.iter().find(|(name, _)| name == quantity.name()).map(|(_, figure)| *figure);
            if let Some((measured, said)) = figure(&run.published.measured).zip(figure(&run.published.other)) {
                ours.push(*miss);
                theirs.push((measured / said).ln());
            }
        }
        let beside = if ours.is_empty() {
            String::new()
        } else {
            format!("{} on {} runs, where accelc has {}", errors(&theirs), ours.len(), errors(&ours))
        };
        writeln!(
            text,
            "| {title} | {} from {} | {} | {} | {beside} |",
            rows.len(),
            sources.len(),
            errors(&unseen),
            errors(&fitted)
        )
        .unwrap();
    }
    text
}

#[test]
#[ignore = "it takes a minute without optimisation, and needs Python"]
fn the_factors_and_the_errors_in_the_manual_are_those_of_the_fit() {
    let runs = runs();
    let fit = Fit::new(&runs);
    let fitted = fit.to(&runs.iter().collect::<Vec<_>>());
    let mut left_out = Vec::new();
    for source in runs.iter().map(|run| &run.published.source).collect::<BTreeSet<_>>() {
        let (own, others): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(|run| run.published.source == *source);
        let without = fit.to(&others);
        left_out.extend(
            own.iter()
                .flat_map(|run| run.misses(&without).into_iter().map(move |(quantity, miss)| (*run, quantity, miss))),
        );
    }
    let table = table(&fitted, &runs, &left_out);
    let rows = manual(&runs, &left_out);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write("stdlib/speeds.txt", table).unwrap();
        return println!("Run this again with the new factors, and put these rows in docs/models.md:\n{rows}");
    }
    assert_eq!(factors::TEXT, table);
    assert!(fs::read_to_string("docs/models.md").unwrap().contains(&rows), "docs/models.md should have:\n{rows}");
}
