//! `build` says all that `lint` would say of its output.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::properties::{config, workload};
use crate::support::{BASE, Sandbox, build, documents};

/// Each is right for some workloads and wrong for others.
const PATCHES: &[&str] = &[
    "",
    "pod = { restartPolicy = \"Always\" }",
    "pod = { restartPolicy = \"OnFailure\" }",
    "pod = { hostNetwork = true }",
    "pod = { dnsPolicy = \"None\" }",
    "pod = { subdomain = \"peers\" }",
    "pod = { activeDeadlineSeconds = 60 }",
    "pod = { nodeSelector = { model = \"a/b\" } }",
    "pod = { nodeSelector = { \"nvidia.com/gpu.product\" = \"H100\" } }",
    "pod = { tolerations = [{ key = \"a\", operator = \"Exists\", value = \"b\" }] }",
    "pod = { tolerations = [{ key = \"a\", operator = \"Exists\" }] }",
    "pod = { volumes = [{ name = \"shm\", hostPath = { path = \"/dev/shm\" } }] }",
    "pod = { volumes = [{ name = \"Big\", emptyDir = {} }] }",
    "pod = { containers = [{ name = \"more\" }] }",
    "pod = { containers = [{ name = \"more\", image = \"example.com/more:1\" }] }",
    "pod = { securityContext = { runAsUser = -1 } }",
    "pod = { serviceAccountName = \"A\" }",
    "pod = { topologySpreadConstraints = [{ maxSkew = 0, topologyKey = \"zone\", whenUnsatisfiable = \"DoNotSchedule\" }] }",
    "container = { image = \"example.com/Train:1\" }",
    "container = { imagePullPolicy = \"Sometimes\" }",
    "container = { ports = [{ containerPort = 70000 }] }",
    "container = { ports = [{ name = \"metrics\", containerPort = 9400 }] }",
    "container = { resources = { limits = { memory = \"16GB\" } } }",
    "container = { resources = { limits = { memory = \"1Mi\" }, requests = { memory = \"2Gi\" } } }",
    "container = { resources = { limits = { gpu = 1 } } }",
    "container = { volumeMounts = null }",
    "container = { volumeMounts = [{ name = \"none\", mountPath = \"/none\" }] }",
    "container = { livenessProbe = { periodSeconds = 1 } }",
    "container = { livenessProbe = { tcpSocket = { port = 8000 }, successThreshold = 2 } }",
    "container = { securityContext = { privileged = true } }",
    "container = { env = [{ name = \"PATH\", value = \"/x:$PATH\" }] }",
    "container = { env = [{ name = \"NODE\", valueFrom = { fieldRef = { fieldPath = \"spec.node\" } } }] }",
    "container = { args = [\"$(NOTHING)\"] }",
    "container = { command = [\"vllm\", \"serve\", \"Qwen/Qwen3-32B\", \"-tp\", \"16\"] }",
    "container = { command = [\"torchrun\", \"--nproc_per_node=64\", \"a.py\"] }",
    "object = { metadata = { labels = { model = \"Qwen/Qwen3-8B\" } } }",
    "object = { metadata = { annotations = { note = \"any text\" } } }",
    "object = { metadata = { name = \"Other\" } }",
    "object = { spec = { parallelism = -1 } }",
    "object = { spec = { replicas = 3 } }",
    "object = { spec = { selector = { matchLabels = { app = \"other\" } } } }",
    "object = { spec = { shutdownAfterJobFinishes = null } }",
    "object = { spec = { concurrencyPolicy = null } }",
    "object = { spec = { strategy = null } }",
    "service = { spec = { clusterIP = \"None\", type = \"NodePort\" } }",
    "service = { spec = { ports = [{ port = 81 }] } }",
];

const CHOICES: &[&str] = &[
    "",
    "",
    "network = \"tcp\"",
    "privileged = true # accelc: ignore[privileged]",
    "command = \"vllm serve Qwen/Qwen3-8B --port 9100\"",
    "command = \"sglang serve --model-path acme/own\"",
    "command = \"vllm serve meta-llama/Llama-3.1-70B --swap-space 4\"",
    "objects = [{ apiVersion = \"v1\", kind = \"Service\", metadata = { name = self.name + \"-more\" }, spec = {} }]",
    "objects = [{ apiVersion = \"v1\", kind = \"ConfigMap\", metadata = { name = self.name }, data = { a = 1 } }]",
    "objects = [{ apiVersion = \"v1\", kind = \"ConfigMap\", metadata = { name = self.name }, data = { a = \"1\" } }]",
];

const ENGINES: &[&str] = &[
    "accelerator = \"h100\", engine = \"vllm\", model = \"qwen3-8b\"",
    "accelerator = \"h100\", engine = \"sglang\", model = \"qwen3-32b\", chips = 2",
    "accelerator = \"l4\", engine = \"vllm\", model = \"qwen3-32b\", check_memory = false",
    "accelerator = \"h100\", engine = \"vllm\", model = \"qwen3-8b\", weights = \"/w\", mount \"/w\" { pvc = \"w\" }",
    "machine_type = \"p5.48xlarge\", nodes = 2, engine = \"vllm\", model = \"llama-3.1-405b\", context = 8192",
];

fn program() -> impl Strategy<Value = String> {
    let of_workload = (workload(), prop::sample::select(CHOICES))
        .prop_map(|((keyword, fields), choice)| format!("{keyword} NAME extends \"t\" {{\n{fields}\n{choice}"));
    let of_engine = prop::sample::select(ENGINES).prop_map(|fields| format!("service NAME {{\n{fields}"));
    let patch = prop_oneof![1 => Just(""), 3 => prop::sample::select(PATCHES)];
    (prop_oneof![5 => of_workload, 1 => of_engine], patch)
        .prop_map(|(start, patch)| format!("{start}\npatch = {{ {patch} }}\n}}\n{BASE}"))
}

fn names_by_file(findings: &[Value]) -> BTreeSet<(String, String)> {
    let stem = |file: &Value| file.as_str().unwrap().rsplit('/').next().unwrap().split('.').next().unwrap().to_owned();
    findings.iter().map(|found| (stem(&found["file"]), found["rule"].as_str().unwrap_or_default().to_owned())).collect()
}

#[test]
fn lint_finds_nothing_in_the_output_that_the_build_did_not() {
    let mut runner = TestRunner::new(config(1));
    let sandbox = Sandbox::new();
    for index in 0..900 {
        let text = program().new_tree(&mut runner).unwrap().current();
        sandbox.write(&format!("w{index}.accel"), text.replacen("NAME", &format!("\"w{index}\""), 1));
    }
    // One run shows only so many findings.
    for _ in 0..3 {
        for found in sandbox.run("check --message-format json").diagnostics() {
            if let Some(file) = found["file"].as_str().filter(|_| found["severity"] == "error") {
                std::fs::remove_file(sandbox.path(file)).ok();
            }
        }
    }
    let built = sandbox.run("build -o out --message-format json");
    let of_build = names_by_file(&built.diagnostics());
    built.ok();
    let files = sandbox.list("out");
    assert!((200..700).contains(&files.len()), "{} build", files.len());

    let linted = sandbox.run("lint out --message-format json").diagnostics();
    let new: Vec<String> = names_by_file(&linted)
        .difference(&of_build)
        .map(|(name, rule)| format!("{rule} in:\n{}", sandbox.read(&format!("{name}.accel"))))
        .collect();
    assert!(new.is_empty(), "{} findings, such as {}", new.len(), new[..new.len().min(6)].join("\n"));

    // tests/system gives these to a real API server.
    if let Some(path) = std::env::var_os("ACCELC_PATCHED") {
        // A field that an operator is not known to have is only a warning, since a newer one may have it.
        let is_known =
            |file: &&String| !sandbox.run(&format!("lint out/{file}")).stderr.contains("is not known to have");
        std::fs::write(
            path,
            files.iter().filter(is_known).map(|file| sandbox.read(&format!("out/{file}"))).collect::<String>(),
        )
        .unwrap();
    }
}

#[test]
fn a_choice_is_recorded_in_the_output() {
    let output = build("job", "accelerator = \"h100\", nodes = 2, platform = \"eks\", network = \"tcp\"").ok();
    assert_eq!(documents(&output)[1]["metadata"]["annotations"]["accelc/network"], "tcp");
    let lint = |text: &str| Sandbox::new().with("a.yaml", text).run("lint a.yaml").stderr;
    assert!(lint(&output).contains("no findings"));
    assert!(lint(&output.replace("accelc/network", "other")).contains("slow-network"));
}

#[test]
fn every_warning_can_be_ignored_or_raised_by_its_name() {
    let fields = "accelerator = \"h100\", model = \"qwen3-4b\"\nweights = \"/w\"";
    assert!(build("service", fields).stderr.contains("rule: unused-field"));
    assert_eq!(build("service", &format!("{fields} # accelc: ignore[unused-field]")).stderr, "");
    let source = format!(
        "policy {{ rules = {{ \"unused-field\" = \"error\" }} }}\n{BASE}service \"a\" extends \"t\" {{ {fields} }}"
    );
    Sandbox::of(&source).run("build").fails(&["error[W007]", "`weights` does nothing"]);
}

#[test]
fn the_policy_counts_every_pod() {
    let pod = "{ apiVersion = \"v1\", kind = \"Pod\", metadata = { name = \"b\" }, spec = { containers = [{ name = \"b\", \
               image = \"example.com/b:1\", resources = { limits = { \"amd.com/gpu\" = 1 } } }] } }";
    for (keyword, fields, chips) in [
        ("job", "patch = { object = { spec = { parallelism = 9, completions = 9 } } }".to_owned(), 9),
        ("job", format!("chips = 8, objects = [{pod}]"), 9),
        (
            "job",
            "kind = \"PyTorchJob\", nodes = 2, chips_per_node = 8, patch = { pod = { hostPID = true } }".into(),
            16,
        ),
        ("job", "chips = 16, allocation = \"dra\"".into(), 16),
        ("service", "autoscale { max = 100, metric = \"m\" }".into(), 100),
        ("service", "nodes = 2, chips_per_node = 8, replicas = 3".into(), 48),
    ] {
        let source = format!("{BASE}{keyword} \"a\" extends \"t\" {{ accelerator = \"h100\", {fields} }}");
        let sandbox = Sandbox::of(&source).with("rules.txt", "policy { max_chips = 8 }");
        let said = format!("this has {chips} chips");
        sandbox.run("build a.accel --policy rules.txt").fails(&[&said]);
        if !fields.contains("objects") {
            sandbox.shell("accelc build a.accel 2>/dev/null | accelc lint - --policy rules.txt").fails(&[&said]);
        }
    }
}
