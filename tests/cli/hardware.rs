//! The tables, held against Google's list of slices and against every kind.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::{BASE, Sandbox, job_kinds, kind_fields, repository};

#[test]
fn tpu_rules_give_exactly_googles_slices() {
    let table = fs::read_to_string(repository("tests/cases/data/tpu-slices.csv")).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(rows.len(), 858);
    let sandbox = Sandbox::new();
    let slices = ["v4", "v5e", "v5p", "v6e", "tpu7x"].into_iter().flat_map(|generation| {
        sandbox.run(&format!("chips {generation} --json")).json()["slices"].as_array().unwrap().clone()
    });
    // Google's tables of slices lack the machine with one TPU7x.
    let ours: Vec<String> = slices
        .filter(|slice| slice["topology"] != "1x1x1")
        .map(|slice| {
            ["name", "topology", "chips", "hosts", "chips_per_host", "machine_type"]
                .map(|key| slice[key].to_string().replace('"', ""))
                .join(",")
        })
        .collect();
    assert_eq!(ours, rows.iter().map(|row| row[1..7].join(",")).collect::<Vec<_>>());

    let jobs = rows.iter().enumerate().map(|(index, row)| {
        format!(
            "job \"j{index}\" extends \"t\" {{ accelerator = \"{}\", topology = {}, nodes = {} }}\n",
            row[1], row[2], row[4]
        )
    });
    let built = Sandbox::of(&(BASE.to_owned() + &jobs.collect::<String>())).run("build").objects();
    for (job, row) in built.iter().filter(|object| object["kind"] == "Job").zip(&rows) {
        let pod = &job["spec"]["template"]["spec"];
        assert_eq!(
            [
                &pod["nodeSelector"]["cloud.google.com/gke-tpu-accelerator"],
                &pod["containers"][0]["resources"]["limits"]["google.com/tpu"]
            ],
            [&json!(row[7]), &json!(row[5].parse::<u64>().unwrap())]
        );
    }
}

/// With `ACCELC_MATRIX` set, all that builds is written to that file, for CI to apply to a real API server.
#[test]
fn every_chip_with_every_kind_gives_a_diagnostic_or_output() {
    let chips = Sandbox::new().run("chips --json").json();
    let chips: Vec<(&str, &str)> = chips
        .as_array()
        .unwrap()
        .iter()
        .map(|chip| (chip["vendor"].as_str().unwrap(), chip["name"].as_str().unwrap()))
        .collect();
    let kinds = job_kinds();
    let pairs: Vec<_> = chips
        .iter()
        .flat_map(|chip| kinds.iter().flat_map(move |kind| [1, 2].map(|nodes| (*chip, kind, nodes))))
        .collect();
    let line = |index: usize| {
        format!(
            "job \"j{index}\" extends \"t\" {{ accelerator = \"{}\", {}, nodes = {} }}\n",
            pairs[index].0.1,
            kind_fields(pairs[index].1),
            pairs[index].2
        )
    };
    let program =
        |indexes: &[usize]| Sandbox::of(&(indexes.iter().map(|index| line(*index)).collect::<String>() + BASE));

    let all: Vec<usize> = (0..pairs.len()).collect();
    let errors = program(&all)
        .run("check --message-format json")
        .diagnostics()
        .into_iter()
        .filter(|found| found["severity"] == "error");
    let refused: BTreeSet<usize> = errors
        .inspect(|error| assert!(error["code"] == "E211" && error["help"].is_string(), "{error}"))
        .map(|error| error["line"].as_u64().unwrap() as usize - 1)
        .collect();
    let accepted: Vec<usize> = all.into_iter().filter(|index| !refused.contains(index)).collect();
    let output = program(&accepted).run("build").ok();
    assert!(accepted.iter().all(|index| output.contains(&format!("\n  name: j{index}\n"))));
    if let Some(path) = std::env::var_os("ACCELC_MATRIX") {
        fs::write(path, &output).unwrap();
    }

    let cell =
        |chip, kind| match accepted.iter().filter(|index| (pairs[**index].0, pairs[**index].1) == (chip, kind)).count()
        {
            2 => "yes",
            1 => "one node",
            _ => "no",
        };
    // A chip has a row of its own only where it differs from its vendor's first.
    let (mut rows, mut usual) = (String::new(), std::collections::BTreeMap::new());
    for &(vendor, name) in &chips {
        let cells = kinds.iter().map(|kind| cell((vendor, name), kind)).collect::<Vec<_>>().join(" | ");
        let title = if usual.contains_key(vendor) { format!("{vendor} {name}") } else { vendor.into() };
        if usual.get(vendor) != Some(&cells) {
            rows += &format!("| {title} | {cells} |\n");
        }
        usual.entry(vendor).or_insert(cells);
    }
    let table = format!("| vendor | {} |\n|{}\n{rows}", kinds.join(" | "), "---|".repeat(kinds.len() + 1));
    assert!(
        fs::read_to_string(repository("docs/kinds.md")).unwrap().contains(&table),
        "docs/kinds.md must hold:\n{table}"
    );
}

#[test]
fn chips_marks_what_is_unconfirmed() {
    let table = Sandbox::new().run("chips").ok();
    let row = |name: &str| table.lines().find(|line| line.starts_with(&format!("{name} "))).unwrap();
    assert!(row("mi300x").contains("$6.00?") && !row("h100").contains('?'));
    Sandbox::new().run("chips a100").fails(&["\"a100-40gb\" or \"a100-80gb\""]);
}

#[test]
fn a_user_can_adjust_a_standard_chip() {
    let source = format!(
        "accelerator \"h100\" extends \"h100\" {{ price = 2, chips_per_node = [1, 2, 4] }}\n{BASE}job \"a\" extends \
         \"t\" {{ accelerator = \"NVIDIA H100\", chips = 8 }}"
    );
    let row = Sandbox::of(&source).run("plan --json").json()["workloads"][0].clone();
    assert_eq!(json!([row["nodes"], row["cost_per_hour"], row["price_date"]]), json!([2, 16.0, null]));
}
