//! `check` and `import` on YAML that people wrote by hand.

use serde_json::json;

use crate::support::Sandbox;

const TPU_JOB: &str = "\
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {clusterIP: None, selector: {job-name: train}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  parallelism: &hosts 4
  completions: *hosts
  backoffLimit: 0
  template:
    spec:
      subdomain: peers
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
        cloud.google.com/gke-tpu-topology: 4x4
      containers:
        - name: main
          image: example.com/a:1
          command: [python, a.py]
          securityContext: {runAsUser: 1000}
          resources:
            limits: {google.com/tpu: 4}
";

fn findings(yaml: &str) -> Vec<String> {
    let found = Sandbox::new().with("a.yaml", yaml).run("check a.yaml --message-format json").diagnostics();
    found.iter().map(|found| format!("{} {}", found["line"], found["code"].as_str().unwrap())).collect()
}

#[test]
fn tpu_mistakes_are_found_at_their_line() {
    assert_eq!(findings(TPU_JOB), [""; 0]);
    for (right, wrong, finding) in [
        ("tpu: 4", "tpu: 16", "27 E303"),
        ("        cloud.google.com/gke-tpu-topology: 4x4\n", "", "18 E602"),
        ("tpu-v5-lite-podslice", "v5e-16", "19 E602"),
        ("4x4", "3x3", "20 E302"),
        ("&hosts 4", "&hosts 2", "11 E304"),
        ("name: peers", "name: other", "16 E603"),
        ("None", "10.0.0.1", "16 E603"),
        ("tpu: 4", "tpu: 4, memory: 256Gi", "27 E305"),
        ("{name: train}", "{name: train", "9 E601"),
    ] {
        assert_eq!(findings(&TPU_JOB.replace(right, wrong)), [finding], "{wrong}");
    }
}

#[test]
fn other_vendors_mistakes_are_found_in_lists_and_merges() {
    for (spec, container, finding) in [
        ("", "resources: {limits: {habana.ai/gaudi: 3}}", "E303"),
        ("nodeSelector: {accelerator-type: module},", "resources: {limits: {huawei.com/Ascend910: 3}}", "E303"),
        ("schedulerName: volcano,", "resources: {limits: {huawei.com/Ascend910: 6}}", "E303"),
        (
            "",
            "env: [{name: ASCEND_VISIBLE_DEVICES, value: '0'}], resources: {limits: {huawei.com/Ascend910: 1}}",
            "E208",
        ),
        ("", "resources: {limits: {nvidia.com/gpu: 1, habana.ai/gaudi: 1}}", "E604"),
        ("", "<<: {resources: {limits: {nvidia.com/gpu: 2}}}", "E605"),
        ("", "env: [{name: DEBUG, value: yes}]", "E601"),
        ("nodeSelector: {nvidia.com/gpu.product: H100},", "resources: {limits: {nvidia.com/gpu: 1}}", "W006"),
    ] {
        let yaml = format!(
            "kind: List\nitems:\n- {{apiVersion: v1, kind: Secret, metadata: {{name: a}}}}\n- {{apiVersion: v1, kind: Pod, \
             metadata: {{name: a}}, spec: {{{spec} containers: [{{<<: {{image: a}}, name: a, {container}}}]}}}}"
        );
        assert_eq!(findings(&yaml), [format!("4 {finding}")], "{container}");
    }
}

#[test]
fn import_is_short() {
    let run = Sandbox::new()
        .with("a.yaml", format!("{TPU_JOB}---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: key}}}}"))
        .run("import a.yaml");
    insta::assert_snapshot!(run.ok());
}

#[test]
fn a_deployment_keeps_its_service_and_its_other_containers() {
    let yaml = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: proxy, image: proxy}
        - {name: model, image: model, ports: [{name: api, containerPort: 9000}], resources: {limits: {amd.com/gpu: 1}}}
---
{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: \
api}]}}";
    let built = Sandbox::new()
        .with("a.yaml", yaml)
        .shell("set -o pipefail; accelc import a.yaml --deny-warnings | accelc build -")
        .objects();
    let containers = &built[1]["spec"]["template"]["spec"]["containers"];
    assert_eq!(
        json!([built[0]["metadata"]["name"], built[0]["spec"]["ports"]]),
        json!(["front", [{ "port": 80, "targetPort": "api" }]])
    );
    assert_eq!(
        json!([containers[1]["name"], containers[1]["resources"]["limits"], containers[0]["name"]]),
        json!(["model", { "amd.com/gpu": 1 }, "proxy"])
    );
}

#[test]
fn slices_that_are_shared_out_in_other_ways_are_no_mistake() {
    let topology = "        cloud.google.com/gke-tpu-topology: 4x4\n";
    let made_to_order = "  template:\n    metadata: {annotations: {cloud.google.com/gke-tpu-slice-topology: 4x4x8}}\n";
    assert_eq!(findings(&TPU_JOB.replace(topology, "").replace("  template:\n", made_to_order)), [""; 0]);

    let set = |size: &str| {
        let selector = "{cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, cloud.google.com/gke-tpu-topology: 4x4}";
        findings(&format!(
            "{{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {{name: a}}, \
             spec: {{leaderWorkerTemplate: {{{size}, \
             leaderTemplate: {{spec: {{containers: [{{name: a, image: a}}]}}}}, workerTemplate: {{spec: {{nodeSelector: \
             {selector}, containers: [{{name: a, image: a, resources: {{limits: {{google.com/tpu: 4}}}}}}]}}}}}}}}}}"
        ))
    };
    assert_eq!([set("size: 5"), set("size: 9, subGroupPolicy: {subGroupSize: 4}")], [[""; 0]; 2]);
    assert_eq!(set("size: 4"), ["1 E304"]);
}
