//! Placement, inventories and `infra`.

use serde_json::{Value, json};

use crate::support::{BASE, Sandbox, documents, env};

const CLUSTERS: &str = r#"
    template "site" { env = { SITE = self.cluster, KEPT = "site" } }
    cluster "a-small" { region = "us", pool "gpu" { accelerator = "h100", nodes = 2, price = 1, memory = 100Gi } }
    cluster "b-large" { region = "us", defaults = "site", pool "gpu" { accelerator = "h200", nodes = 8, chips_per_node = 4, price = 9 } }
    cluster "c-data" { region = "eu", datasets = ["c4"], pool "gpu" { accelerator = "h100", nodes = 4, price = 5 }, pool "cpu" { accelerator = "cpu", nodes = 9 } }
"#;

fn placed(fields: &str) -> Value {
    Sandbox::of(&format!("{BASE}{CLUSTERS}job \"a\" extends \"t\" {{ chips = 16, {fields} }}"))
        .run("plan --json")
        .json()["workloads"][0]
        .clone()
}

#[test]
fn placement_goes_by_fit_then_accelerator_then_region_then_preference() {
    for (fields, cluster, why) in [
        (r#"accelerator = "nvidia""#, "b-large", "by name"),
        (r#"accelerator = "h100""#, "c-data", "1.5 times"),
        (r#"accelerator = "nvidia", placement { datasets = ["c4"] }"#, "c-data", "datasets"),
        (r#"accelerator = "nvidia", placement { prefer = "cost" }"#, "a-small", "costs least"),
        (r#"accelerator = "nvidia", memory = 200Gi, placement { prefer = "cost" }"#, "c-data", "costs least"),
        (r#"accelerator = "h100", placement { regions = ["us"] }"#, "a-small", "region"),
        (r#"accelerator = ["h200", "h100"], placement { regions = ["eu"] }"#, "b-large", "accelerator"),
        (r#"accelerator = ["h100", "h200"], training { model = "qwen2.5-7b" }"#, "b-large", "only"),
        (r#"accelerator = "nvidia", role "x" {}, role "y" { accelerator = "cpu", nodes = 2 }"#, "c-data", "only"),
    ] {
        let row = placed(fields);
        assert!(row["cluster"] == cluster && row["why"].as_str().unwrap().contains(why), "{fields}: {row}");
    }
}

#[test]
fn a_pool_gives_its_node_size_and_its_defaults() {
    let built = Sandbox::of(&format!(
        "{BASE}{CLUSTERS}job \"a\" extends \"t\" {{ accelerator = \"h200\", chips = 12, env = {{ KEPT = \"own\" }} }}"
    ))
    .run("build")
    .objects();
    let variables = env(&built[1]["spec"]["template"]["spec"]["containers"][0]);
    assert_eq!(
        json!([built[1]["spec"]["completions"], variables["SITE"], variables["KEPT"]]),
        json!([3, "b-large", "own"])
    );
}

fn node(name: &str, labels: Value, resource: &str, [capacity, allocatable]: [u32; 2], spec: Value) -> Value {
    let room =
        |chips: u32| json!({ "cpu": "95500m", "memory": "700Gi", resource: chips.to_string(), "rdma/hca": "1k" });
    let conditions = json!([{ "type": "Ready", "status": if name == "down" { "False" } else { "True" } }]);
    json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": labels }, "spec": spec, "status": { "capacity": room(capacity), "allocatable": room(allocatable), "conditions": conditions } })
}

fn listing() -> Value {
    let h100 = |name, chips, spec| {
        node(name, json!({ "nvidia.com/gpu.product": "NVIDIA-H100-PCIe" }), "nvidia.com/gpu", chips, spec)
    };
    let pod = |phase| json!({ "kind": "Pod", "spec": { "nodeName": "whole", "containers": [{ "resources": { "limits": { "nvidia.com/gpu": "3" } } }] }, "status": { "phase": phase } });
    let tainted = json!({ "taints": [{ "key": "team", "value": "b", "effect": "NoSchedule" }] });
    json!({ "apiVersion": "v1", "kind": "List", "items": [
        h100("whole", [4, 4], json!({})), h100("short", [4, 3], Value::Null), h100("down", [4, 4], json!({})), h100("held", [4, 4], json!({ "unschedulable": true })),
        node("npu", json!({ "accelerator": "huawei-Ascend910", "node.kubernetes.io/npu.chip.name": "910B3" }), "huawei.com/Ascend910", [8, 8], tainted),
        node("odd", json!({}), "acme.com/xpu", [2, 2], json!({})), pod("Running"), pod("Succeeded"),
    ] })
}

#[test]
fn an_inventory_counts_chips_in_use_and_unhealthy() {
    let sandbox = Sandbox::new()
        .with("prod.json", listing().to_string())
        .with("prod.yaml", serde_yaml::to_string(&listing()).unwrap());
    let run = sandbox.run("inventory prod.json --json");
    assert!(run.stderr.contains("2 chips of acme.com/xpu"), "{}", run.stderr);
    let rows = run.json();
    let counts =
        |row: &Value| json!(["model", "total", "in_use", "unhealthy", "cordoned", "free"].map(|key| row[key].clone()));
    assert_eq!(
        rows.as_array().unwrap().iter().map(counts).collect::<Value>(),
        json!([["h100-pcie", 16, 3, 5, 4, 4], ["ascend-910b3", 8, 0, 0, 0, 8], ["acme.com/xpu", 2, 0, 0, 0, 2]])
    );
    assert_eq!(sandbox.run("inventory prod.yaml --json").json(), rows);
    sandbox.with("bad.json", "{\"items\": [").run("inventory bad.json").fails(&["`bad.json` is not an inventory"]);
}

#[test]
fn jobs_select_what_the_nodes_really_have() {
    let build = |fields: &str| {
        Sandbox::of(&format!(
            "{BASE}cluster \"c\" {{ inventory = \"n.json\" }}\njob \"a\" extends \"t\" {{ {fields} }}"
        ))
        .with("n.json", listing().to_string())
        .run("build")
    };
    let selector =
        |fields: &str| build(fields).objects().pop().unwrap()["spec"]["template"]["spec"]["nodeSelector"].clone();
    assert_eq!(
        selector("accelerator = \"h100\", nodes = 2, chips_per_node = 3"),
        json!({ "nvidia.com/gpu.product": "NVIDIA-H100-PCIe" })
    );
    assert_eq!(
        selector("accelerator = \"910b\", tolerations = [{ key = \"team\", value = \"b\" }]"),
        json!({ "accelerator": "huawei-Ascend910", "node.kubernetes.io/npu.chip.name": "910B3" })
    );
    build("accelerator = \"h100\", chips = 8").fails(&["fits in no pool", "c/h100: has 7 h100"]);
    build("accelerator = \"910b\"").fails(&["taint `team`"]);
}

#[test]
fn pcm_is_read_as_it_comes() {
    let text = r#"{"code": 200, "data": [
        {"clusterId": 1900000000000000101, "clusterType": "AI", "region": "华东", "resources1": null, "resources": [
          {"resource": {"type": "GPU", "name": "A100", "total": {"value": 16}, "available": {"value": 12}}, "baseResources": [{"type": "MEMORY", "name": "VRAM", "total": {"unit": "GB", "value": 80}}]},
          {"resource": {"type": "ILUVATAR-GPGPU", "name": "BI-V999", "total": {"value": 4}, "available": null}, "baseResources": null}]},
        {"clusterID": "7", "clusterType": "HPCSlurm", "resources": [{"resource": {"type": "GPU", "name": "GPU:1*A100-80GB", "total": {"value": 64}, "available": {"value": 64}}}]}]}"#;
    let sandbox = Sandbox::of(&format!(
        "{BASE}job \"a\" extends \"t\" {{ accelerator = \"a100-80gb\", chips = 8, placement {{ regions = [\"East \
         China\"] }} }}"
    ))
    .with("pcm.json", text);
    let rows = sandbox.run("inventory pcm.json --json").json();
    assert_eq!(
        json!([rows[0]["cluster"], rows[0]["model"], rows[0]["in_use"], rows[1]["known"], rows[2]["scheduler"]]),
        json!(["1900000000000000101", "a100-80gb", 4, false, "slurm"])
    );
    assert_eq!(
        sandbox.run("plan --json --inventory pcm.json").json()["workloads"][0]["cluster"],
        "1900000000000000101"
    );
}

#[test]
fn queues_cover_whatever_jobs_request() {
    let source = format!(
        r#"{BASE}cluster "c" {{ platform = "generic", pool "gpu" {{ accelerator = "h100", nodes = 2 }}, pool "hpu" {{ accelerator = "gaudi2" }}, queue "q" {{ quota = {{ gpu = 4 }} }} }}
        job "a" extends "t" {{ accelerator = "h100", share = "1g.10gb", queue = "q", resources = {{ "rdma/hca" = 1 }} }}"#
    );
    let output = Sandbox::of(&source).run("infra").ok();
    let queue = documents(&output).into_iter().find(|object| object["kind"] == "ClusterQueue").unwrap();
    let groups = queue["spec"]["resourceGroups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["coveredResources"], group["flavors"][0]["resources"][0]["nominalQuota"]]));
    let expected = json!([
        [["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "rdma/hca"], 100_000_000],
        [["nvidia.com/gpu"], 4],
        [["habana.ai/gaudi"], 0],
        [["nvidia.com/mig-1g.10gb"], 28]
    ]);
    assert_eq!(groups.collect::<Value>(), expected);
    assert!(output.contains("name: MIG_STRATEGY\n              value: mixed"));
}

#[test]
fn node_pools_come_in_every_form() {
    let sandbox = Sandbox::new();
    sandbox.run("infra \"$REPOSITORY/tests/infra.accel\" -o out").ok();
    let files = sandbox.list("out/gke").into_iter().filter(|name| name.ends_with(".json"));
    let bodies: String = files
        .map(|name| {
            format!("{name}: {}\n", serde_json::from_str::<Value>(&sandbox.read(&format!("out/gke/{name}"))).unwrap())
        })
        .collect();
    insta::assert_snapshot!(bodies);
    sandbox.run("infra \"$REPOSITORY/tests/infra.accel\" -o out --check").ok();
    sandbox.run("infra \"$REPOSITORY/examples/team\" -o out --prune").ok();
    assert!(sandbox.list("out/gke").is_empty() && !sandbox.list("out/us-gke").is_empty());
}

#[test]
fn a_job_that_imports_no_cluster_does_not_go_to_kubectls_current_one() {
    let cluster = |name: &str| {
        format!("cluster \"{name}\" {{ context = \"{name}\", pool \"p\" {{ accelerator = \"l4\", nodes = 1 }} }}")
    };
    let sandbox = Sandbox::of("job \"a\" { accelerator = \"l4\", image = \"a\" }")
        .with("bin/kubectl", "#!/bin/sh\necho \"$@\" >>calls; exit 1")
        .with("one.accel", cluster("one"));
    sandbox.shell("chmod +x bin/kubectl; accelc run");
    assert!(sandbox.read("calls").lines().all(|call| call.contains("--context=one")), "{}", sandbox.read("calls"));
    sandbox.with("two.accel", cluster("two")).run("run").fails(&["imports none"]);
}
