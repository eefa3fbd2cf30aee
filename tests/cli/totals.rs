//! `plan` gives the figures of the job as it is written: its network, all its runs, and the order of its steps.

use serde_json::Value;

use crate::support::{BASE, Sandbox, build};

const TRAINING: &str = "training { model = \"llama-3.1-8b\", zero = 3, sequence = 4096, tokens = 1e9 }";
const SITE: &str = "cluster \"c\" { platform = \"generic\", pool \"g\" { accelerator = \"h100\", nodes = 2, price = 1 }
    queue \"q\" {} }";

fn plan(site: &str, fields: &str) -> Value {
    Sandbox::of(&format!("{BASE}{site}\njob \"a\" extends \"t\" {{ {fields} }}")).run("plan --json").json()
}

fn seconds_and_cost(fields: &str) -> [f64; 2] {
    let estimate = &plan("", &format!("{fields}, {TRAINING}"))["workloads"][0]["estimate"];
    ["seconds", "cost"].map(|key| estimate[key].as_f64().unwrap_or(0.0))
}

#[test]
fn nodes_without_a_fabric_talk_over_tcp() {
    let time = |fields: &str| seconds_and_cost(&format!("nodes = 2, {fields}"))[0];
    for chip in ["h100", "a100-80gb", "mi300x"].map(|name| format!("accelerator = \"{name}\"")) {
        assert_eq!(time(&chip), time(&format!("{chip}, network = \"tcp\"")));
        assert!(time(&chip) > 3.0 * time(&format!("{chip}, network = \"rdma\"")));
    }
    assert!(time("accelerator = \"gaudi3\"") < time("accelerator = \"gaudi3\", network = \"tcp\""));
}

#[test]
fn an_array_counts_every_run() {
    let [seconds, cost] = seconds_and_cost("machine_type = \"p5.48xlarge\"");
    assert!(cost > 0.0);
    assert_eq!(
        seconds_and_cost("machine_type = \"p5.48xlarge\", array = 25, array_limit = 10"),
        [seconds * 3.0, cost * 25.0]
    );
}

#[test]
fn the_steps_of_a_pipeline_follow_each_other_unless_kueue_reserves_them() {
    let steps =
        format!("accelerator = \"h100\", chips = 8, {TRAINING}, role \"a\" {{}}, role \"b\" {{ after = \"a\" }}");
    let chain = plan(SITE, &steps);
    let one = chain["workloads"][0]["estimate"]["seconds"].as_f64().unwrap();
    assert_eq!([&chain["pools"][0]["demand"], &chain["cost_per_hour"]].map(|x| x.as_f64().unwrap()), [8.0, 8.0]);
    assert_eq!(chain["totals"][0]["seconds"], 2.0 * one);
    assert_eq!(plan(SITE, &format!("{steps}, role \"c\" {{ after = \"a\" }}"))["pools"][0]["demand"], 16);
    assert_eq!(plan(SITE, &format!("{steps}, queue = \"q\""))["pools"][0]["demand"], 16);

    let third =
        format!("{BASE}{SITE}\njob \"a\" extends \"t\" {{ {steps}, queue = \"q\", role \"c\" {{ after = \"b\" }} }}");
    Sandbox::of(&third).run("check").fails(&["quota of 16", "needs 24", "all steps at once"]);
}

#[test]
fn a_schedule_keeps_its_name_in_every_run() {
    let sandbox =
        Sandbox::of(&format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"l4\", schedule = \"@daily\" }}"));
    for flag in ["--run-hash", "--run b"] {
        assert_eq!(sandbox.run(&format!("build {flag}")).objects()[0]["metadata"]["name"], "a");
    }
}

#[test]
fn an_operators_object_is_measured_as_json() {
    let roles = "role \"r0\" {}, for i in range(1, 200) { role \"r\\(i)\" { after = \"r\\(i - 1)\" } }";
    build("job", &format!("accelerator = \"l4\", {roles}")).fails(&["1.5 MiB"]);
}

#[test]
fn a_pod_that_is_listed_twice_holds_its_chips_once() {
    let node = r#"{"kind": "Node", "metadata": {"name": "n", "labels": {"nvidia.com/gpu.product": "NVIDIA-L4"}},
        "status": {"allocatable": {"nvidia.com/gpu": "8"}}}"#;
    let pod = r#"{"kind": "Pod", "metadata": {"name": "a"},
        "spec": {"nodeName": "n", "containers": [{"resources": {"limits": {"nvidia.com/gpu": "2"}}}]}}"#;
    let sandbox = Sandbox::new().with("all.json", [node, pod].concat()).with("pods.json", pod);
    let once = sandbox.run("inventory all.json").ok();
    assert_eq!(sandbox.run("inventory all.json pods.json").ok(), once);
    assert_eq!(sandbox.with("all.json", [node, pod, node, pod].concat()).run("inventory all.json").ok(), once);
}
