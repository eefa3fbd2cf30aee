//! Memory, speed and cost. How close they come to real runs is scored apart, against published measurements.

use proptest::prelude::*;
use serde_json::Value;

use crate::properties::config;
use crate::support::{BASE, Sandbox, build};

fn rows(blocks: &[String]) -> Vec<Value> {
    let named = |(index, block): (usize, &String)| block.replacen(' ', &format!(" \"w{index}\" "), 1) + "\n";
    let source: String = blocks.iter().enumerate().map(named).collect();
    Sandbox::of(&(source + BASE)).run("plan --json").json()["workloads"].as_array().unwrap().clone()
}

fn training(hardware: &str, settings: &str) -> String {
    format!("job extends \"t\" {{ {hardware}, training {{ check_memory = false, {settings} }} }}")
}

fn figure(row: &Value, key: &str) -> f64 {
    row["estimate"][key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

fn settings() -> impl Strategy<Value = String> {
    let of = |field: &'static str, values: &'static [&'static str]| {
        prop::sample::select(values).prop_map(move |value| format!("{field} = {value}"))
    };
    let fields = vec![
        of(
            "model",
            &["\"llama-3.1-8b\"", "\"qwen3-30b-a3b\"", "\"gemma-3-27b\"", "\"gpt-oss-20b\"", "\"deepseek-v3\""],
        ),
        of("method", &["\"full\"", "\"lora\"", "\"qlora\""]),
        of("trainer", &["\"deepspeed\"", "\"transformers\"", "\"torchtitan\"", "\"megatron\""]),
        of("recompute", &["\"none\"", "\"selective\"", "\"full\""]),
        of("loss", &["\"eager\"", "\"chunked\""]),
        of("zero", &["0", "1", "2", "3"]),
        of("tensor_parallel", &["1", "2", "4"]),
        of("pipeline_parallel", &["1", "2"]),
        of("master_weights", &["true", "false"]),
        of("sequence", &["128", "4096", "65536"]),
    ];
    fields.prop_map(|fields| fields.join(", "))
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn more_batch_needs_no_less_and_the_floor_is_below_the_estimate(all in prop::collection::vec(settings(), 30)) {
        let with_batches = |settings: &String| {
            [1, 2, 16].map(|batch| training("accelerator = \"h100\", nodes = 2", &format!("{settings}, micro_batch = {batch}")))
        };
        let rows = rows(&all.iter().flat_map(with_batches).collect::<Vec<_>>());
        for (sizes, settings) in rows.chunks(3).zip(&all) {
            let floor = sizes[0]["memory"]["needed_bytes"].as_f64().unwrap();
            let peaks: Vec<f64> = sizes.iter().map(|row| figure(row, "memory_bytes")).collect();
            prop_assert!(floor <= peaks[0] && peaks.is_sorted(), "{settings}: {floor}, {peaks:?}");
        }
    }
}

/// The range's upper end for a row, and the figures of its chip.
fn best_and_chip<'c>(row: &Value, chips: &'c Value) -> (f64, &'c Value) {
    let chip = chips.as_array().unwrap().iter().find(|chip| chip["name"] == row["accelerator"]).unwrap();
    (row["estimate"]["tokens_per_second_range"][1].as_f64().unwrap(), chip)
}

proptest! {
    #![proptest_config(config(4))]

    /// Llama 3.1 8B multiplies each token by 7.5e9 weights, which are 15e9 bytes.
    #[test]
    fn no_estimate_beats_the_peak_the_bandwidth_or_the_links(
        all in prop::collection::vec((0..HARDWARE.len(), 4..14u32, 0..11u32, prop::sample::select(&["megatron", "deepspeed", "maxtext"][..])), 40)
    ) {
        let chips = Sandbox::new().run("chips --json").json();
        let blocks = all.iter().flat_map(|&(hardware, length, batch, trainer)| {
            let (hardware, _) = HARDWARE[hardware];
            let (length, batch) = (1 << length, 1 << batch);
            let settings = format!("model = \"llama-3.1-8b\", trainer = \"{trainer}\", zero = 3, sequence = {length}");
            let load = format!("load {{ input = {length}, output = 64, concurrency = {batch} }}");
            let engine = "engine = \"vllm\", image = \"a\", model = \"llama-3.1-8b\", check_memory = false";
            [training(hardware, &settings), format!("service {{ {hardware}, {engine}, {load} }}")]
        });
        for (pair, &(hardware, length, batch, _)) in rows(&blocks.collect::<Vec<_>>()).chunks(2).zip(&all) {
            let (length, batch) = (f64::from(1 << length), f64::from(1 << batch));
            let count = pair[0]["chips"].as_f64().unwrap();
            let (trained, chip) = best_and_chip(&pair[0], &chips);
            let (served, _) = best_and_chip(&pair[1], &chips);
            let peak = chip["tflops"].as_f64().unwrap() * 1e12 * count;
            let bandwidth = chip["bandwidth_gb_per_s"].as_f64().unwrap() * 1e9;
            let steps = trained / count / length;
            prop_assert!(trained * 6.0 * 7.5e9 <= peak && steps * 15e9 <= bandwidth, "{}", pair[0]);
            prop_assert!(steps * 15e9 * (1.0 - 1.0 / count) <= HARDWARE[hardware].1, "{}", pair[0]);
            prop_assert!(served / 64.0 * (length + 63.0) * 2.0 * 6.9e9 <= peak, "{}", pair[1]);
            prop_assert!(served / batch * 15e9 <= bandwidth * count * 64.0 / 63.0, "{}", pair[1]);
        }
    }
}

/// Each with the bytes a second that one chip can receive from all others of its job.
const HARDWARE: [(&str, f64); 6] = [
    ("accelerator = \"l4\", chips = 2", 32e9),
    ("accelerator = \"h100\", chips = 8", 450e9),
    ("accelerator = \"h100\", chips = 16, network = \"tcp\"", 4e9),
    ("accelerator = \"b200\", chips = 1", 900e9),
    ("accelerator = \"gaudi3\", chips = 4", 600e9),
    ("accelerator = \"tpu-v6e\", chips = 16", 360e9),
];

#[test]
fn slower_links_give_slower_runs() {
    let run = "model = \"llama-3.1-70b\", zero = 3, sequence = 4096";
    let split = |size: u64| format!("{run}, tensor_parallel = {size}");
    let on_eks = |network: &str| format!("machine_type = \"p5.48xlarge\", nodes = 4, network = \"{network}\"");
    let rows = rows(&[
        training(&on_eks("auto"), run),
        training(&on_eks("tcp"), run),
        training(&on_eks("auto"), &split(8)),
        training(&on_eks("auto"), &split(16)),
        training("accelerator = \"a100-80gb\", chips = 8", &split(8)),
        training("accelerator = \"a100-80gb-pcie\", chips = 8", &split(8)),
    ]);
    for pair in rows.chunks(2) {
        assert!(figure(&pair[0], "tokens_per_second") > 1.05 * figure(&pair[1], "tokens_per_second"), "{}", pair[1]);
    }
}

#[test]
fn time_and_cost_follow_from_the_tokens_and_the_price() {
    let settings = "model = \"qwen3-8b\", zero = 3, sequence = 4096, tokens = 1e9";
    let rows = rows(&[
        training("machine_type = \"p5.48xlarge\"", settings),
        training("accelerator = \"gaudi2\", chips = 8", settings),
    ]);
    let seconds = 1e9 / figure(&rows[0], "tokens_per_second");
    assert!((figure(&rows[0], "cost") - seconds / 3_600.0 * rows[0]["cost_per_hour"].as_f64().unwrap()).abs() < 0.1);
    assert!(rows[1]["estimate"]["cost"].is_null() && figure(&rows[1], "seconds") > 0.0);
    assert_eq!(rows[1]["estimate"]["unknown"][0], "the price");
}

#[test]
fn the_floor_of_a_service_has_the_cache_of_one_full_context() {
    let service = |fields: &str| {
        format!("service {{ engine = \"vllm\", accelerator = \"h200\", model = \"llama-3.1-8b\", {fields} }}")
    };
    let rows = rows(&["context = 1000", "context = 2000", "context = 2000, kv_precision = \"fp8\""].map(service));
    let [short, long, in_fp8] = [0, 1, 2].map(|index| rows[index]["memory"]["needed_bytes"].as_u64().unwrap());
    assert_eq!([long - short, in_fp8], [1_000 * 2 * 32 * 8 * 128 * 2, short]);
}

#[test]
fn the_change_that_a_warning_names_fits() {
    let job = |more: &str| {
        let settings = format!("model = \"llama-3.1-8b\", zero = 3, sequence = 8192, micro_batch = 4, {more}");
        build("job", &format!("accelerator = \"h100\", chips = 8, training {{ {settings} }}"))
    };
    let said = job("").stderr;
    assert!(said.contains("warning[W004]"), "{said}");
    let changes: Vec<&str> = said.split_once("the least").unwrap().1.split('`').skip(1).step_by(2).collect();
    assert!(said.contains("` with `"), "no change is enough alone: {said}");
    assert!(job(&format!("if true {{ {} }}", changes.join(", "))).is_clean(), "{changes:?}");
}

#[test]
fn an_id_is_never_taken_for_a_model_that_looks_alike() {
    let name = |id: &str| Sandbox::new().run(&format!("models {id} --json"));
    assert_eq!(name("meta-llama/Llama-3.1-8B-Instruct").json()["layers"], 32);
    assert_eq!(name("Qwen/Qwen3-32B-AWQ").json()["quantization"], "int4");
    name("Qwen/Qwen3-33B").fails(&["E404"]);
}

#[test]
fn absurd_sizes_do_not_overflow() {
    let most = i32::MAX;
    let settings = format!("sequence = {most}, micro_batch = {most}, accumulation = {most}, max_steps = {most}");
    let split = format!("tensor_parallel = {most}, pipeline_parallel = {most}, context_parallel = {most}");
    let job = |settings: &str| {
        format!(
            "accelerator = \"h100\", chips = 8, timeout = 1h, training {{ model = \"qwen3-4b\", zero = 3, {settings} }}"
        )
    };
    assert!(build("job", &job(&settings)).stderr.contains("W004"));
    build("job", &job(&split)).fails(&["E402"]);
}

#[test]
fn plan_draws_the_parts_of_the_memory() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("plan \"$REPOSITORY/examples/training/finetune.accel\"").ok());
    assert!(
        sandbox
            .shell("CLICOLOR_FORCE=1 accelc plan \"$REPOSITORY/examples/training/finetune.accel\"")
            .ok()
            .contains('\x1b')
    );
}
