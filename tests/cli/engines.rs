//! What models and engines demand, prefill and routers, and sizing by rate.

use serde_json::{Value, json};

use crate::support::Sandbox;

const ON_EFA: &str = r#"engine = "vllm", model = "qwen3-32b", machine_type = "p5.48xlarge", chips = 4"#;

fn service(fields: &str) -> Sandbox {
    Sandbox::of(&format!("service \"a\" {{\n{fields}\n}}\n"))
}

fn named<'o>(objects: &'o [Value], kind: &str, name: &str) -> &'o Value {
    objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
}

fn main_of(object: &Value) -> &Value {
    let of_leader = &object["spec"]["leaderWorkerTemplate"]["leaderTemplate"];
    &(if of_leader.is_null() { &object["spec"]["template"] } else { of_leader })["spec"]["containers"][0]
}

fn line_of(object: &Value) -> String {
    let words = ["command", "args"].map(|key| main_of(object)[key].as_array().cloned().unwrap_or_default());
    words.concat().iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn estimate(fields: &str) -> Value {
    service(fields).run("plan --json").json()["workloads"][0]["estimate"].clone()
}

/// Each finding as its severity and its message.
fn findings(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let errors = sandbox.run(&format!("{command} --message-format=json")).stderr;
    let all = errors.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.map(|one| format!("{}: {}", one["severity"].as_str().unwrap(), one["message"].as_str().unwrap())).collect()
}

/// "8B" or "1.5T".
fn published(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    Some(
        number.parse::<f64>().ok()?
            * [("m", 1e6), ("b", 1e9), ("t", 1e12)].iter().find(|(own, _)| unit.eq_ignore_ascii_case(own))?.1,
    )
}

#[test]
fn a_shared_expert_in_fp8_keeps_its_blocks_beside_experts_of_four_bits() {
    let source = r#"service "a" { engine = "vllm", model = "deepseek-v4-pro", accelerator = "h200", nodes = 2, tensor_parallel = 16 }"#;
    Sandbox::of(source).run("build").fails(&["shared expert", "blocks of 128"]);
}

#[test]
fn every_count_of_parameters_is_near_a_published_one() {
    let recipes = include_str!("../engines/recipes.csv").lines().chain(include_str!("../engines/cards.csv").lines());
    let recipes: Vec<Vec<&str>> = recipes.map(|line| line.split(',').collect()).collect();
    let mut known = 0;
    for model in Sandbox::new().run("models --json").json().as_array().unwrap() {
        let name = model["name"].as_str().unwrap();
        let own: Vec<_> =
            recipes.iter().filter(|row| model["ids"].as_array().unwrap().contains(&json!(row[0]))).collect();
        known += own.iter().filter(|row| row[2] == "yes").count();
        let mut counts: Vec<f64> = own.iter().filter_map(|row| published(row[1])).collect();
        if counts.is_empty() {
            counts.extend(name.split('-').find_map(published));
        }
        assert!(!counts.is_empty(), "{name} has no published count");
        // Makers round, and some count a vision tower or a drafting layer, or leave the embeddings out.
        let parameters = model["parameters"].as_f64().unwrap();
        let slack = if parameters < 9e9 { 0.31 } else { 0.07 };
        assert!(
            counts.iter().all(|count| (parameters / count - 1.0).abs() < slack),
            "{name}: {parameters} against {counts:?}"
        );
    }
    assert!(known >= 80, "{known} of the recipes' text models are known");
}

#[test]
fn defaults_meet_what_the_model_demands() {
    for (fields, wanted) in [
        (
            r#"model = "qwen3-235b-a22b-fp8", accelerator = "h100", chips = 8"#,
            "--tensor-parallel-size 8 --enable-expert-parallel",
        ),
        (
            r#"model = "Qwen/Qwen3.5-35B-A3B-FP8", accelerator = "h100", chips = 8"#,
            "--tensor-parallel-size 4 --data-parallel-size 2",
        ),
        (r#"model = "gemma-3-1b", accelerator = "t4", context = 4096"#, "--dtype float32"),
        (r#"model = "deepseek-v4-flash", accelerator = "b200", chips = 4"#, "--kv-cache-dtype fp8"),
        (r#"model = "phi-3-mini-128k", accelerator = "h100""#, "--max-model-len 131072"),
    ] {
        let objects = service(&format!("engine = \"vllm\", {fields}")).run("build --deny-warnings").objects();
        assert!(line_of(named(&objects, "Deployment", "a")).contains(wanted), "{fields}");
    }
}

#[test]
fn a_flag_is_judged_by_the_version_in_the_image() {
    let of = |image: &str, flag: &str| {
        let fields = format!(
            r#"engine = "vllm", model = "qwen3-4b", accelerator = "h100", image = "{image}", args = ["{flag}"]"#
        );
        findings(&service(&fields), "check").join("")
    };
    assert_eq!(of("vllm/vllm-openai:v0.11.0", "--swap-space=4"), "");
    assert!(of("vllm/vllm-openai:v0.28.0", "--swap-space=4").starts_with("error: vLLM 0.28.0 has no flag"));
    assert!(of("vllm/vllm-openai:latest", "--swap-space=4").starts_with("warning: today's vLLM"));
    assert!(of("vllm/vllm-openai:v0.25.1", "--max-model-length=4096").starts_with("warning"));
    assert!(of("vllm/vllm-openai:v0.28.0", "--max-model-len 4096").contains("one word"));
    for flag in ["--max_num_seqs=8", "--enforce-eag", "--compilation-config.mode=3", "--$(FLAG)"] {
        assert!(!of("vllm/vllm-openai:v0.28.0", flag).contains("no flag"), "{flag}");
    }
    for flag in ["--swap-space=4", "--our-own-flag"] {
        assert_eq!(of("example.com/fork:0.9.2", flag), "");
    }
}

#[test]
fn modelopts_file_gives_the_format() {
    let config = include_str!("../estimates/configs/qwen3-32b.json");
    let sandbox = Sandbox::of("model \"ours\" { config = \"config.json\" }").with("config.json", config);
    let facts = |sandbox: &Sandbox| sandbox.run("models ours --with a.accel --json").json();
    assert_eq!(facts(&sandbox)["quantization"], Value::Null);
    let sandbox =
        sandbox.with("hf_quant_config.json", r#"{"quantization": {"quant_algo": "NVFP4", "group_size": 16}}"#);
    assert_eq!(facts(&sandbox)["quantization"], "nvfp4");
}

#[test]
fn only_the_router_has_a_service_and_it_finds_the_leaders_of_each_side() {
    let fields = r#"engine = "sglang", model = "qwen3-32b", machine_type = "p5.48xlarge", nodes = 2, queue = "q"
        prefill { chips = 2, replicas = 3, env += { SIDE = "prefill" } }
        router { replicas = 2, args = ["--policy=random"] }"#;
    let objects = service(fields).run("build").objects();
    let services: Vec<_> = objects.iter().filter(|object| object["kind"] == "Service").collect();
    assert_eq!(services.len(), 1);
    assert_eq!(services[0]["spec"]["selector"], json!({"accelc/service": "a"}));
    let router = named(&objects, "Deployment", "a");
    let line = line_of(router);
    let leaders = "--decode-selector accelc/service=a-decode leaderworkerset.sigs.k8s.io/worker-index=0";
    assert!(line.contains(&format!("{leaders} --prefill-selector accelc/service=a-prefill --host")), "{line}");
    assert!(line.ends_with("--policy=random") && !line.contains("cache_aware"));
    assert!(!router["metadata"].to_string().contains("queue") && router["spec"]["replicas"] == 2);
    let prefill = named(&objects, "Deployment", "a-prefill");
    assert_eq!(main_of(prefill)["resources"]["limits"]["vpc.amazonaws.com/efa"], 8);
    assert!(line_of(prefill).contains("--disaggregation-mode prefill") && prefill.to_string().contains("SIDE"));
    assert!(line_of(named(&objects, "LeaderWorkerSet", "a-decode")).contains("--disaggregation-mode decode"));
}

#[test]
fn sides_that_cannot_work_are_errors() {
    for (fields, words) in [
        (format!("{ON_EFA}, prefill {{ image = \"vllm/vllm-openai:v0.29.0\" }}"), "version"),
        (format!("{ON_EFA}, args = [\"--block-size=16\"], prefill {{ args = [\"--block-size=64\"] }}"), "block"),
        (format!("{ON_EFA}, pipeline_parallel = 2, prefill {{}}"), "pipeline"),
        (format!("{ON_EFA}, prefill {{ args = [\"--port=9000\"] }}"), "port 8000"),
        (
            r#"engine = "vllm", model = "qwen3-8b", machine_type = "a3-ultragpu-8g", chips = 1, prefill {}"#.into(),
            "all 8 chips",
        ),
        (r#"engine = "vllm", model = "qwen3-8b", accelerator = "tpu-v6e", prefill {}"#.into(), "NIXL"),
        (r#"accelerator = "l4", image = "a", router {}"#.into(), "without an engine"),
    ] {
        let found = findings(&service(&fields), "check");
        assert!(found.iter().any(|one| one.starts_with("error") && one.contains(words)), "{fields}: {found:?}");
    }
}

#[test]
fn a_pair_that_is_written_by_hand_is_judged_in_both_languages() {
    let side = |name: &str, role: &str, more: &str| {
        let settings = format!("json({{ kv_connector = \"NixlConnector\", kv_role = \"{role}\" }})");
        format!("service \"{name}\" {{ {ON_EFA}, {more}args = [\"--kv-transfer-config\", {settings}] }}\n")
    };
    let sandbox = Sandbox::of(&(side("p", "kv_producer", "kv_precision = \"fp8\", ") + &side("d", "kv_consumer", "")));
    let wanted = ["warning: prefill and decode must agree on the type of the KV cache, and have fp8 and auto"];
    assert_eq!(findings(&sandbox, "check"), wanted);
    let output = sandbox.run("build").stdout;
    assert_eq!(findings(&sandbox.with("out.yaml", &output), "lint out.yaml"), wanted);
}

#[test]
fn the_replicas_that_a_rate_needs_do_answer_it_within_the_goals() {
    let load = "load { input = 4000, output = 500, rate = 20, ttft = 1.5s, tpot = 50ms / 2 }";
    let needed = estimate(&format!("{ON_EFA}, {load}"))["replicas_needed"].as_u64().unwrap();
    let with = |replicas: u64| estimate(&format!("{ON_EFA}, replicas = {replicas}, {load}"));
    let enough = with(needed);
    assert!(
        needed > 1 && enough["tpot_ms"].as_f64().unwrap() <= 25.0 && enough["ttft_ms"].as_f64().unwrap() <= 1_500.0
    );
    assert!((enough["tokens_per_second"].as_f64().unwrap() * needed as f64 - 10_000.0).abs() < 1.0);
    assert!(with(needed - 1)["tpot_ms"].as_f64().unwrap() > 25.0);
    assert_eq!(with(1)["ttft_ms"], Value::Null);
}

#[test]
fn prefill_of_its_own_shortens_the_time_between_tokens_and_is_paid_for() {
    let load = "load { input = 8000, output = 200, concurrency = 32 }";
    let [whole, split] = ["", ", prefill { replicas = 8 }"].map(|more| estimate(&format!("{ON_EFA}, {load}{more}")));
    assert!(split["tpot_ms"].as_f64() < whole["tpot_ms"].as_f64().map(|figure| figure / 2.0));
    assert!(split["cost_per_million_tokens"].as_f64() > whole["cost_per_million_tokens"].as_f64());
}
