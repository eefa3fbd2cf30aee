//! What the scheduler, Kueue and the operators need beyond a valid object.

use serde_json::{Value, json};

use crate::support::{BASE, Sandbox, job};

fn node(name: &str, labels: Value, allocatable: Value) -> Value {
    json!({ "kind": "Node", "metadata": { "name": name, "labels": labels }, "status": { "allocatable": allocatable } })
}

#[test]
fn each_node_of_an_inventory_counts_for_itself() {
    let a10g = |zone: &str| json!({ "nvidia.com/gpu.product": "NVIDIA-A10G", "zone": zone });
    let small = node("a", a10g("a"), json!({ "cpu": "4", "memory": "16Gi", "nvidia.com/gpu": "1" }));
    let large = node("b", a10g("b"), json!({ "cpu": "32", "memory": "128Gi", "nvidia.com/gpu": "1", "rdma/hca": "1" }));
    let check = |fields: &str| {
        let source = format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"a10g\", {fields} }}");
        Sandbox::of(&source)
            .with("nodes.json", json!({ "items": [small, large] }).to_string())
            .run("check --inventory nodes.json")
    };
    check("memory = 64Gi").ok();
    check("nodes = 2, memory = 8Gi").ok();
    check("nodes = 2, memory = 64Gi").fails(&["E501"]);
    check("node_selector = { zone = \"a\" }, memory = 64Gi").fails(&["16 GiB"]);
    check("node_selector = { zone = \"c\" }").fails(&["`a` or `b`"]);
    check("resources = { \"rdma/hca\" = 2 }").fails(&["rdma/hca"]);
}

#[test]
fn an_inventory_cannot_steer_the_terminal() {
    let odd = node("a", json!({ "acme.com/xpu.product": "x\u{1b}[2J" }), json!({ "acme.com/xpu": "1" }));
    let run = Sandbox::new().with("nodes.json", odd.to_string()).run("inventory nodes.json");
    assert!(run.stdout.contains("[2J") && !(run.stdout + &run.stderr).contains('\u{1b}'));
}

const SITE: &str = r#"
cluster "c" {
  platform = "gke"
  pool "steady" { accelerator = "h100", nodes = 4 }
  pool "cheap" { accelerator = "h100", nodes = 4, spot = true }
  pool "racked" { accelerator = "a100-80gb", node_selector = { rack = "a" } }
  pool "cores" { accelerator = "cpu", nodes = 4, cpu = 96 }
  queue "q" { quota = { steady = 8, cheap = 8, racked = 8, cores = 10 } }
}
"#;

#[test]
fn a_queued_pod_rules_out_the_flavors_of_other_pools() {
    let ruled_out = |fields: &str| {
        let source = format!("{BASE}{SITE}job \"a\" extends \"t\" {{ queue = \"q\", {fields} }}");
        let job = Sandbox::of(&source).run("build").objects().remove(0);
        let required = &job["spec"]["template"]["spec"]["affinity"]["nodeAffinity"];
        let rules =
            &required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]["matchExpressions"];
        rules.as_array().unwrap().iter().map(|rule| format!("{} {}", rule["key"], rule["operator"])).collect::<Vec<_>>()
    };
    assert_eq!(
        ruled_out("accelerator = \"h100\", spot = false"),
        [r#""cloud.google.com/gke-spot" "NotIn""#, r#""rack" "NotIn""#]
    );
    assert_eq!(ruled_out("accelerator = \"a100-80gb\""), [r#""cloud.google.com/gke-accelerator" "NotIn""#]);
}

#[test]
fn a_queue_limits_the_cores_of_a_pool_and_covers_what_a_patch_adds() {
    let patch = "patch = { container = { resources = { limits = { \"acme.com/nic\" = 1 } } } }";
    let source = format!("{BASE}{SITE}job \"a\" extends \"t\" {{ accelerator = \"h100\", queue = \"q\", {patch} }}");
    let objects = Sandbox::of(&source).run("infra").objects();
    let find = |key: &str, value: &str| objects.iter().find(|object| object.pointer(key).unwrap() == value).unwrap();
    let group = &find("/kind", "ClusterQueue")["spec"]["resourceGroups"][0];
    assert!(group["coveredResources"].as_array().unwrap().contains(&json!("acme.com/nic")));
    let cores = |index: usize| {
        json!([group["flavors"][index]["name"], group["flavors"][index]["resources"][0]["nominalQuota"]])
    };
    assert_eq!([cores(0), cores(1)], [json!(["beside-nvidia-com-gpu", 100_000_000]), json!(["cores", 10])]);
    assert_eq!(find("/metadata/name", "beside-nvidia-com-gpu")["spec"]["nodeTaints"][0]["key"], "nvidia.com/gpu");
}

#[test]
fn kubeflow_style_jobs_end_as_a_whole_and_on_time() {
    for (kind, specs) in
        [("PyTorchJob", "pytorchReplicaSpecs"), ("MSJob", "msReplicaSpecs"), ("AscendJob", "replicaSpecs")]
    {
        let job = job(&format!("kind = \"{kind}\", accelerator = \"910b3\", nodes = 2, timeout = 1h, ports = [6006]"));
        let pod = &job["spec"][specs]["Worker"]["template"]["spec"];
        assert_eq!(job["spec"]["runPolicy"]["cleanPodPolicy"], "Running");
        assert_eq!(pod["activeDeadlineSeconds"], 3600);
        assert_eq!(pod["containers"][0]["ports"][1], json!({ "name": "port-6006", "containerPort": 6006 }));
    }
}

#[test]
fn a_changed_train_job_differs_where_it_cannot_be_changed() {
    let trainer = |word: &str| {
        job(&format!("kind = \"TrainJob\", accelerator = \"l4\", args = [\"{word}\"]"))["spec"]["trainer"].clone()
    };
    assert_ne!(trainer("a"), trainer("b"));
}

#[test]
fn roles_beside_a_super_pod_are_marked() {
    let on_chips = |name: &str| format!("role \"{name}\" {{ accelerator = \"module-a3-16-super-pod\", nodes = 2 }}\n");
    let job = job(&format!(
        "kind = \"VolcanoJob\"\n{}{}role \"c\" {{ accelerator = \"cpu\" }}",
        on_chips("a"),
        on_chips("b")
    ));
    assert_eq!(job["metadata"]["annotations"]["sp-block"], "64");
    assert_eq!(
        job["spec"]["tasks"][2]["template"]["metadata"]["annotations"]["huawei.com/skip-ascend-plugin"],
        "enabled"
    );
}

#[test]
fn an_object_that_etcd_cannot_store_is_refused() {
    let variables: String = (0..16).map(|index| format!("V{index} = \"{}\"\n", "x".repeat(100_000))).collect();
    let source = format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"l4\", env = {{ {variables} }} }}");
    Sandbox::of(&source).run("check --message-format short").fails(&["1.5 MiB"]);
}

#[test]
fn two_mistakes_at_one_place_are_both_shown() {
    let source = "template \"t\" { image = \"a\", chips = 3 }\n\
                  job \"a\" extends \"t\" { accelerator = \"gaudi2\" }\njob \"b\" extends \"t\" { accelerator = \
                  \"v5e\" }";
    Sandbox::of(source).run("check").fails(&["gaudi2", "tpu-v5e", "2 errors"]);
}
