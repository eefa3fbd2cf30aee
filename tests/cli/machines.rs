//! Machines, their fabrics, the ways to hand chips out, and the everyday fields.

use serde_json::{Value, json};

use crate::support::{BASE, Sandbox, build, env, job, of_kind, words};

fn pod(fields: &str) -> Value {
    job(fields)["spec"]["template"].clone()
}

fn limits(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["resources"]["limits"]
}

#[test]
fn every_machine_builds_alone_and_with_a_peer() {
    let machines = Sandbox::new().run("machines --json").json();
    let machines = machines.as_array().unwrap();
    assert!(machines.len() > 100);
    let mut source = BASE.to_owned();
    for (index, machine) in machines.iter().enumerate() {
        let is_tpu = machine["accelerator"].as_str().unwrap().starts_with("tpu");
        let nodes = if is_tpu || machine["fabric"].is_null() { "null" } else { "2" };
        let needs_slice = machine["name"].as_str().unwrap().starts_with("ct5l-");
        if !needs_slice {
            source +=
                &format!("job \"j{index}\" extends \"t\" {{ machine_type = {}, nodes = {nodes} }}\n", machine["name"]);
        }
    }
    let plan = Sandbox::of(&source).run("plan --json").json();
    for row in plan["workloads"].as_array().unwrap().iter().filter(|row| row["nodes"] == 2) {
        let machine = machines.iter().find(|machine| machine["name"] == row["machine_type"]).unwrap();
        assert_eq!([&row["network"], &row["chips_per_node"]], [&machine["fabric"], &machine["chips"]], "{row}");
    }
}

#[test]
fn a_fabric_goes_only_to_pods_with_peers() {
    assert_eq!(limits(&pod("machine_type = \"p5.48xlarge\", nodes = 2"))["vpc.amazonaws.com/efa"], 32);
    for fields in [
        "machine_type = \"p5.48xlarge\"",
        "machine_type = \"p5.48xlarge\", nodes = 2, network = \"tcp\"",
        "accelerator = \"trainium\", nodes = 2, chips_per_node = 1",
    ] {
        assert!(limits(&pod(fields))["vpc.amazonaws.com/efa"].is_null(), "{fields}");
    }
}

#[test]
fn a3_mega_has_its_own_label_sidecar_and_script() {
    let pod = pod("machine_type = \"a3-megagpu-8g\", nodes = 4");
    assert_eq!(pod["spec"]["nodeSelector"]["cloud.google.com/gke-accelerator"], "nvidia-h100-mega-80gb");
    assert_eq!(pod["spec"]["initContainers"][0]["name"], "tcpxo-daemon");
    let interfaces = pod["metadata"]["annotations"]["networking.gke.io/interfaces"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Vec<Value>>(interfaces).unwrap().len(), 9);
    let main = &pod["spec"]["containers"][0];
    assert!(words(main).contains("nccl-env-profile.sh") && words(main).ends_with("python a.py"));
    assert!(!main["volumeMounts"].to_string().contains("/hostsysfs"));
}

#[test]
fn an_impossible_network_says_what_would_work() {
    for (fields, words) in [
        ("machine_type = \"p5.48xlarg\"", &["p5.48xlarge"][..]),
        ("machine_type = \"p5.48xlarge\", accelerator = \"l4\"", &["h100"]),
        ("machine_type = \"a3-ultragpu-8g\", nodes = 2, network = \"efa\"", &["E309", "gib"]),
        (
            "accelerator = \"h100\", platform = \"gke\", nodes = 2, network = \"auto\"",
            &["a3-highgpu-8g", "a3-megagpu-8g"],
        ),
        ("machine_type = \"p5.48xlarge\", nodes = 2, chips_per_node = 4, network = \"efa\"", &["chips_per_node = 8"]),
    ] {
        build("job", fields).fails(words);
    }
}

#[test]
fn a_missing_fabric_is_a_warning_where_the_platform_is_known() {
    let said = |fields: &str| build("job", &format!("accelerator = \"h100\", nodes = 2, {fields}")).stderr;
    assert!(said("platform = \"eks\"").contains("warning[W013]"));
    assert!(said("").contains("note[W013]"));
    assert!(!said("platform = \"eks\", resources = { \"vpc.amazonaws.com/efa\" = 32 }").contains("W013"));
}

#[test]
fn aks_has_spot_labels_and_one_rdma_device_for_each_gpu() {
    let pod = pod("machine_type = \"Standard_ND96isr_H100_v5\", nodes = 2, spot = true");
    assert_eq!(limits(&pod)["rdma/ib"], 8);
    assert!(pod["spec"]["affinity"].to_string().contains("kubernetes.azure.com/scalesetpriority"));
    assert!(pod["spec"]["tolerations"].to_string().contains("scalesetpriority"));
}

#[test]
fn a_rack_of_gb200_gets_a_compute_domain() {
    let objects = build("job", "machine_type = \"a4x-highgpu-4g\", nodes = 4").objects();
    let template = &of_kind(&objects, "ComputeDomain")["spec"]["channel"]["resourceClaimTemplate"]["name"];
    let pod = &of_kind(&objects, "Job")["spec"]["template"]["spec"];
    assert_eq!(&pod["resourceClaims"][0]["resourceClaimTemplateName"], template);
    assert!(pod["affinity"]["podAffinity"].to_string().contains("nvidia.com/gpu.clique"));
}

#[test]
fn a_claim_selects_the_model_and_is_named_by_its_content() {
    let claim = |chip: &str| {
        let objects = build("job", &format!("accelerator = \"{chip}\", allocation = \"dra\"")).objects();
        assert!(limits(&of_kind(&objects, "Job")["spec"]["template"])["nvidia.com/gpu"].is_null());
        of_kind(&objects, "ResourceClaimTemplate").clone()
    };
    let (h20, h200) = (claim("h20"), claim("h200"));
    assert_ne!(h20["metadata"]["name"], h200["metadata"]["name"]);
    assert!(h20["spec"].to_string().contains("H20") && !h20["spec"].to_string().contains("H200"));
}

#[test]
fn a_model_must_fit_its_part_of_a_chip() {
    let service = |share: &str| {
        let hardware = format!("accelerator = \"h100\", allocation = \"hami\", share = {share}");
        build("service", &format!("engine = \"vllm\", model = \"qwen3-8b\", context = 4096, {hardware}"))
    };
    service("10Gi").fails(&["E401"]);
    let objects = service("30Gi").objects();
    assert_eq!(limits(&of_kind(&objects, "Deployment")["spec"]["template"])["nvidia.com/gpumem"], 30_720);
}

#[test]
fn a_time_sliced_chip_counts_once() {
    let labels = json!({ "nvidia.com/gpu.product": "NVIDIA-L40S-SHARED", "nvidia.com/gpu.replicas": "4" });
    let room = json!({ "nvidia.com/gpu": "4" });
    let node =
        json!({ "kind": "Node", "metadata": { "name": "a", "labels": labels }, "status": { "allocatable": room } });
    let source = format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"l40s\", chips = 4 }}");
    let sandbox = Sandbox::of(&source).with("nodes.json", node.to_string());
    assert_eq!(sandbox.run("inventory nodes.json --json").json()[0]["total"], 1);
    sandbox.run("check --inventory nodes.json").fails(&["E501"]);
}

#[test]
fn kai_gets_the_queue() {
    let job = job("accelerator = \"l4\", scheduler_name = \"kai-scheduler\", queue = \"research\"");
    assert_eq!(job["spec"]["template"]["metadata"]["labels"]["kai.scheduler/queue"], "research");
    assert!(job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"].is_null());
}

#[test]
fn everyday_fields() {
    let fields = r#"accelerator = "l4", namespace = "ml", security = "restricted", automount_token = false, service_port = 80
        objects = [
          { apiVersion = "v1", kind = "ServiceAccount", metadata = { name = "a" } },
          { apiVersion = "scheduling.k8s.io/v1", kind = "PriorityClass", metadata = { name = "a" }, value = 1 },
        ]
        sidecar "logs" { mount "/logs" { scratch = 1Gi } }"#;
    let objects = build("service", fields).objects();
    assert_eq!(
        [&objects[0]["metadata"]["namespace"], &objects[1]["metadata"]["namespace"]],
        [&json!("ml"), &Value::Null]
    );
    assert_eq!(
        of_kind(&objects, "Service")["spec"]["ports"],
        json!([{ "name": "http", "port": 80, "targetPort": 8000 }])
    );
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["automountServiceAccountToken"], false);
    for container in [&pod["containers"][0], &pod["initContainers"][0]] {
        assert_eq!(container["securityContext"]["capabilities"]["drop"], json!(["ALL"]));
        assert_eq!(container["volumeMounts"].to_string().contains("/logs"), container["name"] == "logs");
    }
}

#[test]
fn a_site_adds_a_fabric_of_its_own() {
    let fabric = r#"fabric "rails" extends "rdma" {
      resources = { "rdma/rdma_shared_device_a" = null, "nvidia.com/rail" = 8 }
      attachments = ["rail-0", "rail-1"], env = { NCCL_IB_HCA = "mlx5" }
    }"#;
    let source =
        format!("{BASE}{fabric}\njob \"a\" extends \"t\" {{ accelerator = \"h100\", nodes = 2, network = \"rails\" }}");
    let pod = Sandbox::of(&source).run("build").objects().pop().unwrap()["spec"]["template"].clone();
    assert_eq!(*limits(&pod), json!({ "nvidia.com/gpu": 8, "nvidia.com/rail": 8 }));
    assert_eq!(pod["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"], "rail-0,rail-1");
    assert_eq!(env(&pod["spec"]["containers"][0])["NCCL_IB_HCA"], "mlx5");
}

#[test]
fn a_run_hash_changes_only_with_its_job() {
    let names = |word: &str| {
        let jobs = format!(
            "job \"a\" extends \"t\" {{ accelerator = \"l4\", args = [\"{word}\"] }}\njob \"b\" extends \"t\" {{ \
             accelerator = \"l4\" }}"
        );
        let objects = Sandbox::of(&format!("{BASE}{jobs}")).run("build --run-hash").objects();
        [0, 1].map(|index| objects[index]["metadata"]["name"].clone())
    };
    let (before, after) = (names("x"), names("y"));
    assert!(before[0] != after[0] && before[1] == after[1] && before[1] != "b");
}
