//! What `import` makes can be applied over the running objects.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::properties::{config, workload};
use crate::support::{Sandbox, documents, of_kind, words};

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
fn a_live_server_keeps_its_selectors_and_is_known_as_an_engine() {
    let (source, built) = imported(SERVER);
    let before = documents(SERVER);
    assert!(source.contains("\"vllm\"") && source.contains("\"Qwen/Qwen3-8B\""), "{source}");
    assert_eq!(of_kind(&built, "Service"), &before[1]);
    let spec = &of_kind(&built, "Deployment")["spec"];
    assert_eq!(spec["selector"], before[0]["spec"]["selector"]);
    assert_eq!(spec["template"]["metadata"]["labels"]["app"], "chat");
    assert!(words(&spec["template"]["spec"]["containers"][0]).ends_with("--max-model-len=8192"));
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
fn a_name_without_a_usable_letter_is_replaced() {
    let (source, _) = imported(&SERVER.replacen("name: chat", "name: 聊天", 1));
    assert!(source.starts_with("service \"imported\""), "{source}");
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
