//! `recommend`: what it leads with, that its plans build, and that no other layout beats them.

use serde_json::Value;

use crate::support::Sandbox;

fn ranked(flags: &str) -> Vec<Value> {
    Sandbox::new().run(&format!("recommend --json {flags}")).json()["ranked"].as_array().unwrap().clone()
}

fn figure(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap()
}

fn block(flags: &str, name: &str, lines: &str) -> String {
    match flags.contains("training") {
        true => format!("job \"{name}\" {{\nimage = \"a\", command = \"torchrun a.py\"\n{lines}\n}}\n"),
        false => format!("service \"{name}\" {{\n{lines}\n}}\n"),
    }
}

#[test]
fn it_leads_with_the_cheapest_and_then_the_fastest() {
    let plans = ranked("--for training --model llama-3.1-70b --tokens 1e9");
    assert!(plans[0]["title"] == "the cheapest" && plans[1]["title"] == "the fastest" && plans.len() == 5);
    assert!(plans.iter().all(|plan| figure(plan, "cost") * 1.05 >= figure(&plans[0], "cost")));
    assert!(plans.iter().all(|plan| figure(plan, "seconds") * 1.05 >= figure(&plans[1], "seconds")));
}

#[test]
fn a_short_run_gets_few_chips_and_a_small_model_no_whole_node() {
    let plans = ranked("--for training --model llama-3.1-8b --method lora --tokens 1e7");
    assert!(plans.iter().all(|plan| figure(plan, "chips") <= 4.0 && figure(plan, "seconds") > 600.0));
    assert!(ranked("--for inference --model qwen3-32b")[..2].iter().all(|plan| figure(plan, "chips") <= 4.0));
}

#[test]
fn bounds_and_priorities_are_kept() {
    let of = |flags: &str| ranked(&format!("--model llama-3.1-70b {flags}"));
    assert!(of("--for training --within 2h --all").iter().all(|plan| figure(plan, "seconds") <= 7_200.0));
    assert!(of("--for training --max-chips 16 --all").iter().all(|plan| figure(plan, "chips") <= 16.0));
    assert!(
        of("--for training --trainer torchtitan").iter().all(|plan| plan["accel"].to_string().contains("torchtitan"))
    );
    let by_opinion = of("--for training --priority ecosystem --require l4,mi300x,gaudi2,tpu7x");
    assert!(by_opinion.iter().map(|row| &row["accelerator"]).eq(["l4", "gaudi2", "tpu7x", "mi300x"].iter()));
    let services = of("--for inference --rate 30 --input 4000 --context 8192 --ttft 2s --tpot 30ms");
    assert!(services.iter().all(|plan| figure(plan, "ttft_ms") <= 2_000.0 && figure(plan, "tpot_ms") <= 30.0));
    assert!(
        services.iter().any(|plan| plan["prefill"] == true) && services.iter().any(|plan| plan["prefill"] == false)
    );
    assert!(services.iter().all(|plan| plan["title"] != "the fastest"));
    assert!(services.iter().is_sorted_by_key(|plan| plan["cost_per_hour"].is_null()));
    // Plans whose ranges overlap the best one's are ordered by their chips.
    let by_cost = of("--for training --priority cost");
    let best = by_cost.iter().map(|plan| figure(plan, "cost")).fold(f64::INFINITY, f64::min);
    let near: Vec<f64> = by_cost
        .iter()
        .filter(|plan| plan["cost"].as_f64().is_some_and(|cost| cost < 1.5 * best))
        .map(|plan| figure(plan, "chips"))
        .collect();
    assert!(near.len() > 1 && near.is_sorted());
}

#[test]
fn a_cluster_gives_only_its_pools() {
    let site = r#"cluster "lab" {
      pool "small" { accelerator = "l40s", nodes = 2, chips_per_node = 4, price = 1 }
      pool "large" { accelerator = "h100", nodes = 2, chips_per_node = 8, price = 2 }
    }
    "#;
    let sandbox = Sandbox::of(site);
    for flags in ["--for training --tokens 1e10", "--for inference --rate 20"] {
        let answer =
            sandbox.run(&format!("recommend --json --with a.accel --cluster lab --model qwen3-8b {flags}")).json();
        let plans = answer["ranked"].as_array().unwrap();
        assert!(
            !plans.is_empty()
                && plans.iter().all(|plan| ["l40s", "h100"].contains(&plan["accelerator"].as_str().unwrap()))
        );
        for plan in plans {
            Sandbox::of(&(site.to_owned() + &block(flags, "a", plan["accel"].as_str().unwrap())))
                .run("build --deny-warnings")
                .objects();
        }
    }
    assert!(sandbox.run("recommend --for training --with a.accel --cluster lap").stderr.contains("did you mean `lab`"));
}

#[test]
fn every_plan_builds_without_a_warning_and_has_the_speed_that_plan_gives() {
    for flags in [
        "--for training --model llama-3.1-70b",
        "--for training --model qwen3-30b-a3b --method lora --sequence 32768",
        "--for inference --model qwen3-235b-a22b-fp8",
        "--for inference --model gemma-3-4b --context 8192",
        "--for inference --model kimi-k2 --context 16384 --rate 40",
        "--for inference --model gpt-oss-120b --rate 200 --tpot 25ms --ttft 1s",
    ] {
        let plans = ranked(&format!("{flags} --all"));
        let blocks =
            plans.iter().map(|plan| block(flags, &format!("a{}", plan["rank"]), plan["accel"].as_str().unwrap()));
        let rows = Sandbox::of(&blocks.collect::<String>()).run("plan --json --deny-warnings").json();
        assert!(plans.len() > 10, "{flags}");
        for plan in plans.iter().filter(|plan| !plan["tokens_per_second"].is_null()) {
            let name = format!("a{}", plan["rank"]);
            let row = rows["workloads"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
            let speed = figure(&row["estimate"], "tokens_per_second") * figure(row, "replicas");
            assert!((speed / figure(plan, "tokens_per_second") - 1.0).abs() < 0.01, "{flags}: {plan} against {speed}");
        }
    }
}

#[test]
fn no_other_layout_on_the_same_chips_is_a_tenth_faster() {
    for (model, chip) in [("deepseek-v3", "h100"), ("llama-3.1-70b", "b200"), ("qwen3-30b-a3b", "a100-80gb")] {
        let plan = &ranked(&format!("--for training --model {model} --tokens 1e10 --require {chip}"))[0];
        let hardware = plan["accel"].as_str().unwrap().lines().next().unwrap();
        let chips = plan["chips"].as_u64().unwrap();
        let experts = if model.starts_with("llama") { "[1]" } else { "[1, 8, 32]" };
        // The batch is the largest that `recommend` would take, and layouts that do not fit are left out below.
        let program = format!(
            r#"for trainer in ["deepspeed", "megatron"] {{ for tp in [1, 2, 4, 8] {{ for pp in [1, 2, 8, 16] {{ for ep in {experts} {{
            for zero in [1, 3] {{ for recompute in ["none", "selective", "full"] {{ for micro in [1, 4] {{
              if {chips} % (tp * pp) == 0 && {chips} / pp % ep == 0 && 4096 * tp * pp % ({chips} * micro) == 0 {{
                job "\(trainer)-\(tp)-\(pp)-\(ep)-\(zero)-\(recompute)-\(micro)" {{
                  {hardware}, image = "a", command = "torchrun a.py"
                  training {{
                    model = "{model}", trainer = trainer, zero = zero, recompute = recompute, compile = true, loss = "chunked"
                    tensor_parallel = tp, pipeline_parallel = pp, expert_parallel = ep, check_memory = false
                    sequence = 4096, micro_batch = micro, accumulation = 4096 * tp * pp / ({chips} * micro)
                  }}
            }} }} }} }} }} }} }} }} }}"#
        );
        let rows = Sandbox::of(&program).run("plan --json").json();
        let estimates = rows["workloads"].as_array().unwrap().iter().map(|row| &row["estimate"]);
        let fitting = estimates.filter(|own| figure(own, "memory_bytes") <= figure(own, "available_bytes"));
        let best = fitting.map(|own| figure(own, "tokens_per_second")).fold(0.0, f64::max);
        assert!(best > 0.0 && best <= 1.1 * figure(plan, "tokens_per_second"), "{model}: {best} against {plan}");
    }
}
