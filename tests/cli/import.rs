//! What `import` makes can be applied over the running objects.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::properties::{config, workload};
use crate::support::{Sandbox, documents, of_kind, repository};

/// The program, and what it builds to.
fn imported(yaml: &str) -> (String, Vec<Value>) {
    let sandbox = Sandbox::new().with("a.yaml", yaml);
    let source = sandbox.run("import a.yaml | tee a.accel").ok();
    (source, sandbox.run("build a.accel").objects())
}

const SERVER: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat, team: a}}
    spec:
      containers:
      - name: server
        image: vllm/vllm-openai:v0.28.0
        args: [--model=$(MODEL), --max-model-len=8192]
        env: [{name: MODEL, value: Qwen/Qwen3-8B}]
        resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: v1
kind: Service
metadata: {name: chat}
spec: {selector: {app: chat}, ports: [{port: 80, targetPort: 8000}]}
";

#[test]
fn a_live_server_comes_back_as_it_was() {
    let (source, built) = imported(SERVER);
    let before = documents(SERVER);
    assert_eq!(built, [before[1].clone(), before[0].clone()]);
    assert!(!source.contains("patch"), "{source}");
}

/// The wrong examples are left out, since they do not build.
#[test]
fn every_right_example_of_the_rules_comes_back_as_it_was() {
    let page = std::fs::read_to_string(repository("docs/rules.md")).unwrap();
    let examples = page.split("Right:\n\n```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut tried = 0;
    for yaml in examples.filter(|yaml| yaml.contains("containers") && !yaml.contains('$')) {
        let sandbox = Sandbox::new().with("a.yaml", yaml);
        let run = sandbox.run("import a.yaml > a.accel");
        if run.stderr.contains("there is no workload") {
            continue;
        }
        run.ok();
        let sorted = |objects: Vec<Value>| objects.iter().map(canonical).collect::<std::collections::BTreeSet<_>>();
        assert_eq!(sorted(sandbox.run("build a.accel").objects()), sorted(documents(yaml)), "{yaml}");
        tried += 1;
    }
    assert!(tried > 30, "{tried}");
}

/// With sorted keys, and without what is empty or only a default.
fn canonical(value: &Value) -> String {
    match value {
        Value::Object(entries) => {
            let mut all: Vec<_> = entries.iter().map(|(key, part)| (key, canonical(part))).collect();
            all.retain(|(key, part)| part != "[]" && *key != "accelc/ignore");
            all.sort();
            format!("{all:?}")
        }
        Value::Array(items) => format!("{:?}", items.iter().map(canonical).collect::<Vec<_>>()),
        scalar => scalar.to_string().replace('"', ""),
    }
}

#[test]
fn what_cannot_stay_as_it_is_fails_with_the_reason() {
    let job = "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: a}, spec: {runtimeRef: {name: torch}}}";
    Sandbox::new().with("a.yaml", job).run("import a.yaml").fails(&["cannot be imported unchanged", "runtime `torch`"]);
}

#[test]
fn an_input_with_a_fault_is_imported_with_it() {
    let sandbox = Sandbox::new().with("a.yaml", SERVER.replace("--max-model-len=8192", "-tp=4"));
    assert!(sandbox.run("import a.yaml > a.accel").stderr.contains("is imported with its fault"));
    sandbox.run("build a.accel").fails(&["tensor parallelism 4"]);
}

#[test]
fn a_count_that_is_left_open_becomes_a_param() {
    let yaml = SERVER
        .replace("gpu: 1", "gpu: '${GPUS}'")
        .replace("spec:\n  selector", "spec:\n  replicas: ${COPIES:-3}\n  selector");
    let sandbox = Sandbox::new().with("a.yaml", yaml);
    assert!(sandbox.run("import a.yaml | tee a.accel").ok().contains("= GPUS"));
    let built = sandbox.run("build a.accel --set GPUS=2").objects();
    let spec = &of_kind(&built, "Deployment")["spec"];
    assert_eq!(spec["replicas"], 3);
    assert_eq!(spec["template"]["spec"]["containers"][0]["resources"], json!({ "limits": { "nvidia.com/gpu": 2 } }));
}

#[test]
fn our_own_output_comes_back_with_its_queue_its_scaler_and_its_launcher() {
    for (keyword, fields) in [
        (
            "service",
            r#"machine_type = "g4-standard-48", allocation = "dra", engine = "vllm", model = "qwen3-8b", autoscale { max = 4 }"#,
        ),
        ("service", r#"machine_type = "p5.48xlarge", engine = "vllm", model = "qwen3-32b", prefill { replicas = 2 }"#),
        (
            "job",
            r#"accelerator = "l4", image = "a", queue = "q", scheduler_name = "kai-scheduler", files = { "/a" = "b" }"#,
        ),
        ("job", r#"accelerator = "b200", platform = "generic", image = "a""#),
        (
            "job",
            r#"accelerator = "h100", image = "a", kind = "MPIJob", command = "python a.py", training { model = "qwen3-4b", method = "lora" }"#,
        ),
    ] {
        let yaml = Sandbox::of(&format!("{keyword} \"a\" {{ {fields} }}")).run("build").ok();
        let (source, built) = imported(&yaml);
        let before = documents(&yaml);
        assert!(built.len() == before.len() && before.iter().all(|object| built.contains(object)), "{source}");
    }
}

#[test]
fn workers_keep_their_own_container_and_labels() {
    let pod = |name: &str| json!({ "containers": [{ "name": name, "image": name, "resources": { "limits": { "amd.com/gpu": 8 } } }] });
    let leader = json!({ "metadata": { "labels": { "role": "leader" } }, "spec": pod("leader") });
    let group = json!({ "size": 2, "leaderTemplate": leader, "workerTemplate": { "spec": pod("worker") } });
    let set = json!({
        "apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet",
        "metadata": { "name": "a" }, "spec": { "leaderWorkerTemplate": group },
    });
    let worker = imported(&set.to_string()).1[0]["spec"]["leaderWorkerTemplate"]["workerTemplate"].clone();
    assert_eq!(worker["spec"]["containers"], pod("worker")["containers"]);
    assert!(worker["metadata"]["labels"]["role"].is_null());
}

#[test]
fn a_work_queue_does_not_become_a_job_of_peers() {
    let pod = "{restartPolicy: Never, containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}";
    let spec = format!("{{parallelism: 3, completions: 9, template: {{spec: {pod}}}}}");
    let (_, built) = imported(&format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: a}}, spec: {spec}}}"));
    let spec = &built[0]["spec"];
    assert_eq!(json!([spec["parallelism"], spec["completions"], spec["completionMode"]]), json!([3, 9, null]));
}

#[test]
fn a_name_that_no_block_can_have_stays_the_objects() {
    let (source, built) = imported(&SERVER.replacen("name: chat", "name: chat.v1.5", 1));
    assert!(source.starts_with("service \"chat-v1-5\""), "{source}");
    assert_eq!(of_kind(&built, "Deployment")["metadata"]["name"], "chat.v1.5");
}

#[test]
fn placeholders_become_params() {
    let yaml =
        SERVER.replace("vllm/vllm-openai:v0.28.0", "example.com/PROJECT_ID/a:V1").replace("team: a", "team: '${TEAM}'");
    let sandbox = Sandbox::new().with("a.yaml", yaml);
    sandbox.run("import a.yaml > a.accel").ok();
    sandbox.run("build a.accel").fails(&["--set PROJECT_ID", "--set TEAM"]);
    let built = sandbox.run("build a.accel --set PROJECT_ID=acme --set TEAM=speech").ok();
    assert!(built.contains("example.com/acme/a:V1") && built.contains("team: speech"));
}

#[test]
fn an_underlined_name_is_a_param_only_if_it_stands_for_a_count() {
    let yaml = "
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  parallelism: __NODES__
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: a, image: a, env: [{name: NODES, value: __NODES__}, {name: FLAG, value: __HIP__}]}";
    let sandbox = Sandbox::new().with("a.yaml", yaml);
    sandbox.run("import a.yaml > a.accel").ok();
    let built = sandbox.run("build a.accel --set NODES=3").ok();
    assert!(built.contains("parallelism: 3") && built.contains("__HIP__") && !built.contains("__NODES__"), "{built}");
}

proptest! {
    #![proptest_config(config(50))]

    #[test]
    fn our_own_output_comes_back_unchanged((keyword, fields) in workload()) {
        let run = crate::support::build(keyword, &fields);
        prop_assume!(run.status == Some(0));
        let yaml = run.ok();
        let (source, built) = imported(&yaml);
        prop_assert!(built == documents(&yaml), "{fields}\n\n{source}");
    }
}

#[test]
fn each_pod_keeps_the_service_that_gives_it_a_name() {
    let pair = "\
--- {apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {clusterIP: None, selector: {a: NAME}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: NAME-0, labels: {a: NAME}},
  spec: {subdomain: NAME, containers: [{name: a, image: a}]}}
";
    let sandbox = Sandbox::new().with("a.yaml", pair.replace("NAME", "one") + &pair.replace("NAME", "two"));
    assert_eq!(sandbox.run("import a.yaml | accelc build -").objects().len(), 4);
}
