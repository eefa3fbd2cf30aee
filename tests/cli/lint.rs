//! `lint` on a repository, its fixes, and a team's policy.

use serde_json::{Value, json};

use crate::support::{BASE, Sandbox, documents};

/// Two processes on two GPUs, without shared memory.
pub const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: a  # ours
spec:
  containers:
  - name: main
    image: example.com/a:1
    command: [torchrun, a.py]
    resources:
      limits:
        nvidia.com/gpu: 2
";

pub fn rules(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let found = sandbox.run(&format!("lint {arguments} --message-format json")).diagnostics();
    let name = |each: &Value| {
        format!("{} {}", each["severity"], if each["rule"].is_null() { &each["code"] } else { &each["rule"] })
    };
    found.iter().map(|each| name(each).replace('"', "")).collect()
}

pub fn of_text(yaml: &str) -> Vec<String> {
    rules(&Sandbox::new().with("a.yaml", yaml), "")
}

#[test]
fn every_example_lints_clean() {
    let sandbox = Sandbox::new();
    sandbox.run("build \"$REPOSITORY/examples\" -o out").ok();
    sandbox.run("infra \"$REPOSITORY/tests/infra.accel\" -o out").ok();
    let run = sandbox.run("lint out");
    assert!(run.is_clean() && !run.stderr.contains("Read 0"), "{}", run.stderr);
}

#[test]
fn what_is_no_manifest_is_counted_and_passed_over() {
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2}}";
    let sandbox = Sandbox::new()
        .with("ok.yml", POD.replace("gpu: 2", "gpu: 1"))
        .with("chart/values.yaml", "image: a\n")
        .with("chart/templates/a.yaml", POD.replace("example.com/a:1", "{{ .Values.image }}"))
        .with("by-hand.yaml", POD.replace("example.com/a:1", "{user}/a"))
        .with("overlay/kustomization.yaml", "patches: [{path: more.yaml}]")
        .with("overlay/more.yaml", patch)
        .with("data.json", "[1, 2")
        .with(".gitignore", "built/")
        .with("built/a.yaml", POD);
    let run = sandbox.run("lint");
    let closing = "Read 1 workload in 1 file: 2 notes. Not fully checked: 2. Passed over 2 templates, 1 patch file and 3 other files.\n";
    assert!(run.is_clean() && run.stderr.ends_with(closing), "{}", run.stderr);
    assert!(run.stderr.contains("`by-hand.yaml` is not checked") && run.stderr.contains("a.yaml` is not checked"));
    sandbox
        .with("broken.yaml", POD.replace("  name", "\tname: ["))
        .run("lint")
        .fails(&["E601", "Could not read 1 file"]);
}

#[test]
fn a_file_reads_the_same_from_a_pipe_and_from_windows() {
    let saved = format!("\u{feff}{}", POD.replace('\n', "\r\n"));
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox = Sandbox::new().with("a.yaml", saved).with("b.YAML", utf16);
    assert_eq!(rules(&sandbox, ""), ["error shared-memory"; 2]);
    assert_eq!(rules(&sandbox, "- < a.yaml"), ["error shared-memory"]);
}

#[test]
fn findings_come_in_the_order_of_the_files() {
    let sandbox = (0..200).fold(Sandbox::new(), |sandbox, index| sandbox.with(&format!("{index:03}.yaml"), POD));
    let found = sandbox.run("lint --message-format json").diagnostics();
    assert!(found.len() == 200 && found.iter().map(|each| each["file"].as_str()).is_sorted());
}

#[test]
fn a_service_in_another_file_of_the_folder_counts_unless_there_are_two() {
    let pod = POD.replace("gpu: 2", "gpu: 1").replace("spec:\n", "spec:\n  subdomain: peers\n");
    let service = |name: &str, address: &str| {
        format!("apiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{clusterIP: {address}}}")
    };
    let others = || {
        Sandbox::new().with("pod.yaml", &pod).with("a.yaml", service("z", "None")).with("z.yaml", service("a", "None"))
    };
    assert_eq!(rules(&others(), ""), ["error peer-service"]);
    assert_eq!(rules(&others().with("b.yaml", service("peers", "None")), ""), [""; 0]);
    let wrong = others().with("b.yaml", service("peers", "10.0.0.1"));
    wrong.run("lint").fails(&["not headless"]);
    assert_eq!(rules(&wrong.with("c.yaml", service("peers", "10.0.0.2")), ""), [""; 0]);
}

#[test]
fn pods_are_found_in_any_kind() {
    let limits = json!({ "limits": { "nvidia.com/gpu": 999 } });
    let of_kind = |spec: Value| json!({ "apiVersion": "acme.com/v1", "kind": "Thing", "metadata": { "name": "a" }, "spec": spec });
    assert_eq!(
        of_text(&of_kind(json!({ "predictor": { "model": { "resources": limits } } })).to_string()),
        ["note partly-judged", "error chip-count"]
    );
    assert_eq!(of_text(&of_kind(json!({ "resources": { "requests": { "storage": "1Gi" } } })).to_string()), [""; 0]);
    assert_eq!(of_text(&POD.replace("Pod", "pod").replace("gpu: 2", "gpu: 1")), ["error unknown-kind"]);
}

#[test]
fn what_can_run_is_no_error() {
    let with = |line: &str| POD.replace("    resources:", &format!("    {line}\n    resources:"));
    assert_eq!(of_text(&POD.replace("torchrun", "python")), ["warning shared-memory"]);
    let alone = |yaml: String| of_text(&yaml.replace("gpu: 2", "gpu: 1"));
    assert_eq!(alone(with("env: [{name: CUDA_VISIBLE_DEVICES, value: '1'}]")), ["warning owned-variable"]);
    assert_eq!(alone(with("env: [{name: CUDA_VISIBLE_DEVICES, value: '0'}]")), [""; 0]);
    assert_eq!(alone(POD.replace("example.com", "ko://example.com")), [""; 0]);
    assert_eq!(alone(POD.replace("nvidia.com/gpu", "metax-tech.com/sgpu")), ["note partly-judged"]);
    // KubeRay mounts the shared memory itself.
    let group = json!({ "groupName": "a", "template": { "spec": documents(POD)[0]["spec"] } });
    let spec = json!({ "workerGroupSpecs": [group] });
    let ray = json!({ "apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": { "name": "a" }, "spec": spec });
    assert_eq!(of_text(&ray.to_string()), [""; 0]);
}

#[test]
fn names_and_values_are_held_to_what_the_compiler_requires() {
    let pod = POD.replace("gpu: 2", "gpu: 1");
    let (own, of_spec, of_container, limit) = ("name: a ", "spec:\n", "    resources:\n", "nvidia.com/gpu: 1");
    let (name, value) = ("error invalid-name", "error invalid-value");
    let marked = |line: &str| (own, format!("{line}\n  name: a "));
    let in_spec = |line: &str| (of_spec, format!("{of_spec}  {line}\n"));
    let in_container = |line: &str| (of_container, format!("    {line}\n{of_container}"));
    let field =
        |path: &str| in_container(&format!("env: [{{name: A, valueFrom: {{fieldRef: {{fieldPath: {path}}}}}}}]"));
    let image = |image: &str| ("example.com/a:1", image.to_owned());
    let limits = |line: &str| (limit, line.to_owned());
    for ((old, new), expected) in [
        ((own, "name: Llama_3 ".into()), name),
        ((own, "name: JOB_NAME ".into()), ""),
        (marked("namespace: ml.team"), name),
        (marked("labels: {model: a/b}"), name),
        (marked("labels: {a b: c}"), name),
        (marked("labels: {model: $MODEL, empty: ''}"), ""),
        (in_spec("nodeSelector: {gpu: NVIDIA H100}"), name),
        (in_spec("initContainers: [{name: main, image: a}]"), name),
        (in_spec("initContainers: [{name: get_data, image: a}]"), name),
        (in_spec("volumes: [{name: my_data, emptyDir: {}}]"), name),
        (in_container("ports: [{containerPort: 80, name: inference-server}]"), name),
        (in_container("ports: [{containerPort: 65536}]"), value),
        (in_container("ports: [{containerPort: 65535, name: http-metrics}]"), ""),
        (image("example.com/Big:1"), value),
        (image("gcr.io/PROJECT_ID/a:V1"), ""),
        (field("status.podIp"), value),
        (field("status.podIP"), ""),
        (in_spec("tolerations: [{key: a, operator: Exists, value: b}]"), value),
        (in_spec("tolerations: [{key: a, operator: Gt, value: '9'}, {key: b, operator: Exists, value: }]"), ""),
        (limits("memory: 16GB"), "error invalid-quantity"),
        (limits("nvidia.com/gpu: 0.5"), "error invalid-quantity"),
        (limits("memory: 512m"), "warning invalid-quantity"),
        (limits("nvidia.com/gpu: 1000m"), ""),
        (limits("memory: 1.5Gi"), ""),
        (limits("memory: '2e9'"), ""),
        (limits("memory: MEMORY"), ""),
        (limits("cpu: 500m"), ""),
    ] {
        assert_eq!(of_text(&pod.replacen(old, &new, 1)).join(", "), expected, "{new}");
    }
}

#[test]
fn a_mig_profile_is_held_to_the_selected_gpu() {
    let found = |labels: &str, resource: &str| {
        let selecting = POD.replace("spec:\n", &format!("spec:\n  nodeSelector: {{{labels}}}\n"));
        of_text(&selecting.replace("gpu: 2", &format!("{resource}: 1")))
    };
    let h100 = "node.kubernetes.io/instance-type: p5.48xlarge";
    let of_gke = |size: &str| {
        format!("cloud.google.com/gke-accelerator: nvidia-tesla-a100, cloud.google.com/gke-gpu-partition-size: {size}")
    };
    for (labels, resource) in [
        (h100, "mig-1g.5gb"),
        (h100, "mig-9g.11gb"),
        ("nvidia.com/gpu.product: NVIDIA-L4", "mig-1g.10gb"),
        (&of_gke("7g.80gb"), "gpu"),
    ] {
        assert_eq!(found(labels, resource), ["warning missing-share"], "{labels}, {resource}");
    }
    for (labels, resource) in [
        (h100, "mig-1g.10gb"),
        (h100, "mig-1g.10gb.me"),
        (h100, "mig-1c.3g.40gb"),
        (h100, "gpu"),
        ("team: a", "mig-9g.11gb"),
        (&of_gke("1g.5gb"), "gpu"),
        (&of_gke("$SIZE"), "gpu"),
    ] {
        assert_eq!(found(labels, resource), [""; 0], "{labels}, {resource}");
    }
}

#[test]
fn flags_are_read_in_a_shell_line_but_not_behind_a_variable() {
    let running = |size: &str| {
        let line = format!("command: [sh, -c, 'cd /app && vllm serve Qwen/Qwen3-4B -tp {size}']");
        of_text(&POD.replace("gpu: 2", "gpu: 1").replace("command: [torchrun, a.py]", &line))
    };
    assert_eq!(running("4"), ["error parallelism"]);
    assert_eq!(running("$SIZE"), ["note partly-judged"]);
}

#[test]
fn a_kind_that_kubernetes_lacks_is_reported_however_far_it_is_from_any() {
    let of_kind = |kind: &str| {
        let template = "{spec: {containers: [{name: a, image: example.com/a:1}]}}";
        of_text(&format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: a}}\nspec: {{template: {template}}}"))
    };
    assert_eq!(of_kind("Workload"), ["error unknown-kind"]);
    assert_eq!(of_kind("ReplicationController"), [""; 0]);
    assert_eq!(of_kind("${KIND}"), [""; 0]);
    // Tools name the groups of their own files in the same way.
    assert_eq!(of_text("apiVersion: skaffold/v4\nkind: Config\nverify: {containers: [{name: a, image: a}]}"), [""; 0]);
}

#[test]
fn a_comment_silences_only_its_own_rule_there() {
    let marked = |comment: &str| of_text(&POD.replace("gpu: 2", &format!("gpu: 2 {comment}")));
    assert_eq!(marked("# accelc: ignore[privileged, shared-memory]"), [""; 0]);
    assert_eq!(marked("# accelc: ignore[privileged]"), ["error shared-memory"]);
    assert_eq!(
        of_text(&POD.replace("        nvidia", "        # accelc: ignore[shared-memory]\n        nvidia")),
        [""; 0]
    );
}

#[test]
fn a_policy_holds_for_both_languages() {
    let policy =
        r#"policy { registries = ["acme.com/"], rules = { "shared-memory" = "note" }, exclude = ["theirs/**"] }"#;
    let sandbox = Sandbox::of(&format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"l4\" }}"))
        .with("policy.accel", policy)
        .with("a.yaml", POD)
        .with("theirs/a.yaml", POD);
    assert_eq!(rules(&sandbox, ""), ["error policy-registry", "note shared-memory"]);
    sandbox.run("build").fails(&["E213"]);
    sandbox
        .with("other.accel", "policy { rules = { \"shared-memry\" = \"off\" } }")
        .run("lint --policy other.accel")
        .fails(&["shared-memory"]);
}

#[test]
fn an_inventory_says_why_a_pod_would_stay_pending() {
    let status = json!({ "allocatable": { "nvidia.com/gpu": "1" } });
    let labels = json!({ "nvidia.com/gpu.product": "NVIDIA-L4" });
    let node = json!({ "kind": "Node", "metadata": { "name": "a", "labels": labels }, "status": status });
    let sandbox = Sandbox::new().with("a.yaml", POD).with("nodes.json", node.to_string());
    sandbox.run("lint a.yaml --inventory nodes.json").fails(&["would stay Pending", "has 1 of `nvidia.com/gpu`"]);
}

#[test]
fn sarif_has_the_place_and_the_fix() {
    let run = Sandbox::new().with("a b.yaml", POD).run("lint --message-format sarif");
    assert_eq!((run.status, run.stderr.as_str()), (Some(1), ""));
    let result = serde_json::from_str::<Value>(&run.stdout).unwrap()["runs"][0]["results"][0].clone();
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]]),
        json!(["shared-memory", "a%20b.yaml", 12])
    );
    assert_eq!(result["fixes"][0]["artifactChanges"][0]["replacements"].as_array().unwrap().len(), 2);
}

#[test]
fn a_diff_changes_nothing_and_check_fixes_programs() {
    let sandbox = Sandbox::of("job \"a\" { accelerator = \"l4\", imge = \"a\" } # mine\r\n").with("a.yaml", POD);
    assert!(sandbox.run("lint --diff").stdout.contains("+      mountPath: /dev/shm\n"));
    assert_eq!(sandbox.read("a.yaml"), POD);
    sandbox.run("check --fix").ok();
    assert_eq!(sandbox.read("a.accel"), "job \"a\" { accelerator = \"l4\", image = \"a\" } # mine\r\n");
}

#[test]
fn what_must_be_a_string_is_found_everywhere_and_quoted_as_it_is_spelt() {
    let marked = "\
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, labels: {year: «2026»}}
spec:
  replicas: 1
  selector: {matchLabels: {version: «1.10»}}
  template:
    metadata:
      labels: {version: «1.10»}
      annotations:
        prometheus.io/scrape: «true»  # ours
    spec:
      nodeSelector: {spot: «yes»}
      tolerations: [{key: spot, value: «on», effect: NoExecute, tolerationSeconds: 5}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [«010», b]}]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, preference: {matchExpressions: [{key: row, operator: In, values: [«2»]}]}}
      initContainers: [{name: wait, image: example.com/a:1, command: [sleep, «10»]}]
      containers:
        - name: main
          image: example.com/a:1
          args: [--rate, «1e-4»]
          env: [{name: SIZE, value: «1_000»}]
";
    assert_marked_are_quoted(marked);
}

#[test]
fn a_name_that_kubernetes_retypes_is_quoted() {
    let marked = "apiVersion: v1
kind: Pod
metadata: {name: «2026», namespace: «no»}
spec:
  containers:
    - name: «y»
      image: example.com/a:1
      env: [{name: «N», value: a}]
      ports: [{name: «on», containerPort: 80}]
      volumeMounts: [{name: «7», mountPath: /d}]
  volumes: [{name: «7», emptyDir: {}}]
";
    assert_marked_are_quoted(marked);
}

fn assert_marked_are_quoted(marked: &str) {
    let wrong = marked.replace(['«', '»'], "");
    assert_eq!(of_text(&wrong), vec!["error retyped-text"; marked.matches('«').count()]);
    let sandbox = Sandbox::new().with("a.yaml", wrong);
    sandbox.run("lint --fix").ok();
    assert_eq!(sandbox.read("a.yaml"), marked.replace(['«', '»'], "\""));
}

#[test]
fn a_manifest_in_a_folder_is_not_taken_for_something_else() {
    let alerts =
        "kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  a: |\n    {{ template \"title\" . }}\n";
    let without_image = POD.replace("    image: example.com/a:1\n", "").replace("gpu: 2", "gpu: 1");
    let as_json = documents(POD)[0].to_string();
    for (text, expected) in [
        (format!("# was: {{{{ .Values.image }}}}\n{POD}"), "shared-memory"),
        (format!("{POD}---\n{alerts}"), "shared-memory"),
        (format!("{POD}    args: ['{{{{ x }}}}']\n   workingDir: /a\n"), "E601"),
        (format!("{POD}---\n{without_image}"), "shared-memory missing-part"),
        (format!("{as_json}\n{as_json}{as_json}"), "shared-memory shared-memory shared-memory"),
        (format!("\u{feff}{POD}---\n\u{feff}{POD}"), "shared-memory shared-memory"),
        (POD.replace("apiVersion", "apiversion"), "E202"),
    ] {
        assert_eq!(of_text(&text).join(" ").replace("error ", ""), expected, "{text}");
    }
}

#[test]
fn a_part_of_a_kustomization_is_named_and_its_neighbours_are_judged() {
    let part = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {}}}}";
    let sandbox = Sandbox::new().with("base/a.yaml", format!("{POD}---\n{part}")).with("kustomization.yaml", "{}");
    assert_eq!(rules(&sandbox, "base"), ["error shared-memory", "note not-checked"]);
    assert!(!sandbox.run("check base/a.yaml").stderr.contains("missing-part"));
}

#[test]
fn what_kubectl_reads_is_read_in_its_way() {
    let pod = POD.replace("gpu: 2", "gpu: 1").replace("    command: [torchrun, a.py]\n", "");
    for line in ["command: [python, -]", "args: [-, a]# why", "args: ['a'#why\n    ]", "args: [\n\ta,\n\tb\n\t]"] {
        assert_eq!(of_text(&format!("{pod}    {line}\n")), [""; 0], "{line}");
    }
    let imported = Sandbox::new().with("a.yaml", format!("{pod}    command: [python, -]\n")).run("import a.yaml");
    assert!(imported.ok().contains("\"python -\""));
    assert_eq!(of_text(&format!("{pod}\targs: []\n")), ["error E601"]);

    let two = "<<: [{nvidia.com/gpu: 2}, {nvidia.com/gpu: 1}]";
    assert_eq!(of_text(&format!("{pod}        {two}\n")), ["warning repeated-key", "warning shared-memory"]);
    assert_eq!(of_text(&pod.replace("nvidia.com/gpu: 1", &format!("{two}\n        nvidia.com/gpu: 1"))), [""; 0]);
}

#[test]
fn a_patch_for_kubectl_is_named_and_not_judged() {
    let deployment = |container: &str| {
        let spec = format!("{{template: {{spec: {{containers: [{container}]}}}}}}");
        format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, spec: {spec}}}")
    };
    for (name, container, is_patch) in [
        ("a.yaml", "{name: a}", true),
        ("image-patch.yaml", "{name: a, image: a}", true),
        ("patches/a.yaml", "{name: a, image: a}", true),
        ("dispatcher.yaml", "{name: a, image: a}", false),
    ] {
        let sandbox = Sandbox::new().with(name, deployment(container));
        assert_eq!(rules(&sandbox, "").contains(&"error missing-part".into()), !is_patch, "{name}");
        assert_eq!(sandbox.run(&format!("check {name}")).stderr.contains("taken for a patch"), is_patch, "{name}");
    }
    assert_eq!(rules(&Sandbox::new().with("patch.yaml", POD), ""), ["error shared-memory"]);
}

#[test]
fn what_kustomize_puts_in_quotes_is_only_a_warning_beside_it() {
    for (annotation, word, level) in
        [("a", "on", "warning"), ("1", "a", "warning"), ("a", "true", "error"), ("a", "12", "error")]
    {
        let pod = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: a, annotations: {{a: {annotation}}}}}, \
              spec: {{containers: [{{name: a, image: a, args: [{word}]}}]}}}}"
        );
        assert_eq!(of_text(&pod), ["error retyped-text"]);
        let sandbox = Sandbox::new().with("a.yaml", pod).with("kustomization.yaml", "resources: [a.yaml]");
        assert_eq!(rules(&sandbox, ""), [format!("{level} retyped-text")]);
        assert!(sandbox.run("check a.yaml").stderr.starts_with(level), "{word}");
    }
}

#[test]
fn what_a_platform_or_a_tool_fills_in_is_no_error() {
    let pod = |spec: &str, container: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{{spec} containers: [{{name: a, {container}}}]}}}}"
        )
    };
    let requested = "image: a, resources: {requests: {nvidia.com/gpu: 1}}";
    let on_gke = "nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4},";
    assert_eq!(of_text(&pod("", requested)), ["error request-and-limit"]);
    assert_eq!(of_text(&pod(on_gke, requested)), ["warning request-and-limit"]);
    assert_eq!(of_text(&pod("", "image: ' '")), [""; 0]);
    assert_eq!(of_text(&pod("", "image: 'a b'")), ["error invalid-value"]);
    assert_eq!(of_text(&pod("", "image: a").replace("{name: a}, spec", "'${METADATA}', spec")), [""; 0]);
    assert_eq!(of_text(&pod("", "image: a").replace("{name: a}, spec", "a, spec")), ["error invalid-value"]);
    assert_eq!(of_text(&pod("", "image: a, image: a")), ["note repeated-key"]);
    assert_eq!(of_text(&pod("", "image: a, image: b")), ["warning repeated-key"]);
}

#[test]
fn a_probe_is_held_to_the_paths_of_its_engine() {
    for (command, probe, is_wrong) in [
        ("vllm, serve, a", "path: /healthz, port: 8000", true),
        ("vllm, serve, a", "path: health/, port: 8000", false),
        ("vllm, serve, a", "path: /v1/models, port: 8000", false),
        ("vllm, serve, a, --api_key=b", "path: /v1/models, port: 8000", true),
        ("vllm, serve, a, --api-key=b", "path: /v1/models, port: 8000, httpHeaders: [{name: a, value: b}]", false),
        ("vllm, serve, a, --middleware=b", "path: /healthz, port: 8000", false),
        ("vllm, serve, a", "path: /healthz, port: 9000", false),
        ("vllm, serve, a", "path: '${HEALTH}', port: 8000", false),
        ("sglang, serve, --model-path=a", "path: /health_generate, port: 30000", false),
        ("sglang, serve, --model-path=a", "path: /v1/health, port: 30000", true),
    ] {
        let container =
            format!("{{name: a, image: a, command: [{command}], readinessProbe: {{httpGet: {{{probe}}}}}}}");
        let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{container}]}}}}");
        assert_eq!(of_text(&pod).contains(&"warning probe-path".into()), is_wrong, "{command}: {probe}");
    }
}
