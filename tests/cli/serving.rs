//! Engines, their flags, autoscaling and rollouts.

use serde_json::{Value, json};

use crate::support::{Run, build, of_kind, words};

fn service(engine: &str, fields: &str) -> Run {
    build("service", &format!("engine = \"{engine}\", accelerator = \"h100\", model = \"qwen3-30b-a3b\"\n{fields}"))
}

fn server(objects: &[Value]) -> &Value {
    &of_kind(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]
}

/// The main containers of the leader and of a worker.
fn group(objects: &[Value]) -> [&Value; 2] {
    let group = &of_kind(objects, "LeaderWorkerSet")["spec"]["leaderWorkerTemplate"];
    ["leaderTemplate", "workerTemplate"].map(|role| &group[role]["spec"]["containers"][0])
}

#[test]
fn a_flag_is_the_setting() {
    let objects = service("vllm", "chips = 2, args = [\"--port=9000\", \"--max_model_len\", \"8k\"]").objects();
    let ports = [&server(&objects)["readinessProbe"]["httpGet"]["port"], &objects[0]["spec"]["ports"][0]["targetPort"]];
    assert_eq!(ports, [9000, 9000]);
    assert_eq!(words(server(&objects)).matches("--port").count(), 1);
    assert!(
        words(server(&service("vllm", "chips = 8, args = [\"-dp\", \"8\"]").objects()))
            .contains("--tensor-parallel-size 1")
    );
    assert!(
        service("vllm", "chips = 2, context = 4096, args = [\"--max-model-len=8k\"]")
            .stderr
            .contains("wins over `context`")
    );
}

#[test]
fn only_nodes_that_take_no_requests_are_headless() {
    let internal = service("vllm", "nodes = 2, data_parallel = 16").objects();
    assert!(words(group(&internal)[1]).contains("--headless") && group(&internal)[1]["readinessProbe"].is_null());
    let hybrid = service("vllm", "nodes = 2, data_parallel = 16, args = [\"--data-parallel-hybrid-lb\"]").objects();
    let [leader, worker] = group(&hybrid);
    assert!(!words(worker).contains("--headless") && words(leader).contains("--data-parallel-size-local 8"));
    assert_eq!(worker["readinessProbe"], leader["readinessProbe"]);
    assert_eq!(of_kind(&hybrid, "Service")["spec"]["selector"], json!({ "accelc/service": "a" }));
}

#[test]
fn sglang_listens_outside_and_gets_time_for_its_health_check() {
    let objects = service("sglang", "chips = 2").objects();
    assert!(words(server(&objects)).contains("--host 0.0.0.0 --port 8000 --tp-size 2"));
    assert!(server(&objects)["readinessProbe"]["timeoutSeconds"].as_u64() > Some(20));
    assert!(words(group(&service("sglang", "nodes = 2").objects())[1]).contains("--tp-size 16 --nnodes"));
    build("service", "engine = \"sglang\", accelerator = \"gaudi2\", model = \"qwen3-4b\"").fails(&["add the `image`"]);
}

#[test]
fn autoscalers_own_the_number_of_replicas() {
    let objects = service("vllm", "chips = 2, platform = \"gke\", autoscale { max = 8 }").objects();
    assert_eq!(of_kind(&objects, "HorizontalPodAutoscaler")["spec"]["maxReplicas"], 8);
    assert!(of_kind(&objects, "Deployment")["spec"]["replicas"].is_null());
    assert_eq!(of_kind(&objects, "PodMonitoring")["spec"]["endpoints"][0]["path"], "/metrics");
    let objects = service("vllm", "nodes = 2, autoscale { max = 2, prometheus = \"http://p:9090\" }").objects();
    assert_eq!(of_kind(&objects, "ScaledObject")["spec"]["scaleTargetRef"]["kind"], "LeaderWorkerSet");
    service("vllm", "chips = 2, replicas = 2, autoscale { max = 8 }").fails(&["fixed number"]);
    service("vllm", "chips = 2, autoscale { min = 9, max = 8 }").fails(&["above the `max`"]);
}

#[test]
fn a_stopping_replica_finishes_its_requests() {
    let objects = service("vllm", "chips = 2, surge = true, drain = 5m").objects();
    let spec = &of_kind(&objects, "Deployment")["spec"];
    assert_eq!(spec["strategy"]["rollingUpdate"], json!({ "maxSurge": 1, "maxUnavailable": 0 }));
    assert_eq!(spec["template"]["spec"]["terminationGracePeriodSeconds"], 330);
    assert!(words(server(&objects)).contains("--shutdown-timeout 300"));
    service("vllm", "chips = 2, drain = 5m, grace = 1m").fails(&["before it has drained"]);
}
