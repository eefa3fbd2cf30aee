//! Other operators and engines are judged, and what is not judged is named.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Each finding, as its level and its rule.
fn findings(sandbox: &Sandbox) -> Vec<String> {
    let all = sandbox.run("lint --message-format json").diagnostics();
    all.iter().map(|one| format!("{} {}", one["severity"], one["rule"]).replace('"', "")).collect()
}

fn of_object(version: &str, kind: &str, spec: Value) -> Vec<String> {
    let object = json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "a" }, "spec": spec });
    findings(&Sandbox::new().with("a.yaml", object.to_string()))
}

fn container(command: &str) -> Value {
    let words: Vec<&str> = command.split(' ').collect();
    json!({ "name": "a", "image": "a", "command": words, "resources": { "limits": { "nvidia.com/gpu": 2 } } })
}

#[test]
fn each_operator_has_its_sizes_judged() {
    for (tensor, is_wrong) in [(2, false), (4, true)] {
        let flag = format!("--tensor-parallel-size={tensor}");
        let main = container(&format!("vllm serve Qwen/Qwen3-8B {flag}"));
        let pod = json!({ "spec": { "containers": [main] } });
        let of_two_nodes = container(&format!("vllm serve Qwen/Qwen3-8B --nnodes=2 -pp=2 {flag}"));
        let model = json!({ "modelFormat": { "name": "huggingface" }, "storageUri": "hf://Qwen/Qwen3-8B", "args": [flag], "resources": main["resources"] });
        let of_dynamo = json!({ "command": ["python3", "-m", "dynamo.vllm", "--model=Qwen/Qwen3-8B", flag] });
        for (version, kind, spec) in [
            ("serving.kserve.io/v1beta1", "InferenceService", json!({ "predictor": { "model": model } })),
            ("serving.kserve.io/v1alpha1", "LLMInferenceService", json!({ "template": pod["spec"] })),
            ("serving.kserve.io/v1alpha1", "ServingRuntime", pod["spec"].clone()),
            (
                "ome.io/v1beta1",
                "ServingRuntime",
                json!({ "decoderConfig": { "leader": { "runner": of_two_nodes }, "worker": { "size": 1 } } }),
            ),
            (
                "nvidia.com/v1alpha1",
                "DynamoGraphDeployment",
                json!({ "services": { "a": { "resources": { "limits": { "gpu": "2" } }, "extraPodSpec": { "mainContainer": of_dynamo } } } }),
            ),
            ("nvidia.com/v1beta1", "DynamoGraphDeployment", json!({ "components": [{ "podTemplate": pod }] })),
            (
                "disaggregatedset.x-k8s.io/v1",
                "DisaggregatedSet",
                json!({ "roles": [{ "spec": { "leaderWorkerTemplate": { "workerTemplate": pod } } }] }),
            ),
            (
                "kubeai.org/v1",
                "Model",
                json!({ "engine": "VLLM", "url": "hf://Qwen/Qwen3-8B", "args": [flag], "resourceProfile": "nvidia-gpu-h100:2" }),
            ),
            (
                "inference.sagemaker.aws.amazon.com/v1",
                "InferenceEndpointConfig",
                json!({ "instanceType": "ml.p5.48xlarge", "worker": main }),
            ),
        ] {
            let found = of_object(version, kind, spec);
            assert_eq!(found.contains(&"error parallelism".into()), is_wrong, "{kind}: {found:?}");
            assert!(is_wrong || found.iter().all(|one| one.starts_with("note")), "{kind}: {found:?}");
        }
    }
}

#[test]
fn other_servers_have_their_sizes_judged() {
    for (command, is_wrong) in [
        ("trtllm-serve serve Qwen/Qwen3-8B --backend pytorch --tp_size=2 --pp_size 2", true),
        ("trtllm-serve Qwen/Qwen3-8B --backend pytorch --tp_size 2", false),
        ("python -m dynamo.sglang --model-path Qwen/Qwen3-8B --tp 4", true),
        ("python -m dynamo.vllm --model Qwen/Qwen3-8B -tp 2 --is-prefill-worker", false),
    ] {
        let found = of_object("v1", "Pod", json!({ "hostIPC": true, "containers": [container(command)] }));
        assert_eq!(found.iter().any(|one| !one.starts_with("note")), is_wrong, "{command}: {found:?}");
    }
}

#[test]
fn a_probe_is_judged_in_an_operators_kind_where_the_port_is_written() {
    for (command, is_judged) in [("vllm serve a --port=8000", true), ("vllm serve a", false)] {
        let mut runner = container(command);
        runner["readinessProbe"] = json!({ "httpGet": { "path": "/healthz", "port": 8000 } });
        let found = of_object("ome.io/v1beta1", "ServingRuntime", json!({ "engineConfig": { "runner": runner } }));
        assert_eq!(found.contains(&"warning probe-path".into()), is_judged, "{found:?}");
    }
}

#[test]
fn tgi_is_read_from_its_variables_and_its_flags() {
    let (small, large) = ("MODEL_ID=Qwen/Qwen3-8B", "MODEL_ID=meta-llama/Llama-3.1-70B");
    for (variables, args, chips, expected) in [
        (vec![small], vec![], 2, None),
        (vec![small, "NUM_SHARD=4"], vec![], 2, Some("error parallelism")),
        (vec![small, "NUM_SHARD=4"], vec!["--num-shard", "2"], 2, None),
        (vec![small, "NUM_SHARD=1"], vec![], 2, Some("warning parallelism")),
        (vec![small], vec![], 3, Some("error parallelism")),
        (vec![small, "SHARDED=false"], vec![], 3, Some("note partly-judged")),
        (vec![large], vec![], 2, Some("error serving-memory")),
        (vec![large], vec![], 8, None),
        (vec![large], vec!["--revision=no-tpu"], 2, Some("error serving-memory")),
        (vec![large, "QUANTIZE=bitsandbytes-nf4"], vec![], 2, Some("note serving-memory")),
        (vec![], vec!["--model-id=$(MODEL)", "--num-shard=$(SHARDS)"], 2, Some("note partly-judged")),
    ] {
        let pairs = variables.iter().filter_map(|variable| variable.split_once('='));
        let env: Vec<Value> = pairs.map(|(name, value)| json!({ "name": name, "value": value })).collect();
        let container = json!({
            "name": "a", "image": "ghcr.io/huggingface/text-generation-inference:3.3", "env": env, "args": args,
            "resources": { "limits": { "nvidia.com/gpu": chips } },
        });
        let selector = json!({ "nvidia.com/gpu.product": "NVIDIA-L4" });
        let mut found =
            of_object("v1", "Pod", json!({ "hostIPC": true, "nodeSelector": selector, "containers": [container] }));
        found.retain(|one| !one.ends_with("not-checked") && !one.ends_with("undefined-variable"));
        assert_eq!(found, Vec::from_iter(expected), "{variables:?} {args:?} on {chips}");
    }
}

#[test]
fn what_is_not_judged_is_named() {
    let limits = json!({ "limits": { "nvidia.com/gpu": 1 } });
    for (version, kind, spec) in [
        (
            "acme.com/v1",
            "Thing",
            json!({ "a": { "containers": [container("a")] }, "b": { "containers": [container("b")] } }),
        ),
        ("apps.nvidia.com/v1alpha1", "NIMService", json!({ "resources": limits })),
        ("kubeai.org/v1", "Model", json!({ "engine": "VLLM", "resourceProfile": "ours:1" })),
        ("v1", "Pod", json!({ "hostIPC": true, "containers": [container("vllm serve a -tp $N")] })),
        ("v1", "Pod", json!({ "hostIPC": true, "containers": [container("trtllm-serve a --config a.yaml")] })),
        (
            "v1",
            "Pod",
            json!({ "containers": [{ "name": "a", "image": "a", "resources": { "limits": { "acme.com/xpu": 1 } } }] }),
        ),
    ] {
        assert_eq!(of_object(version, kind, spec), ["note partly-judged"], "{kind}");
    }
    for (name, text) in [
        ("values.yaml", "resources:\n  limits:\n    nvidia.com/gpu: 1\n"),
        ("compose.yaml", "services:\n  a:\n    runtime: nvidia\n"),
        ("start.sh", "kubectl apply -f - <<END\n  amd.com/gpu: 8\nEND\n"),
        ("job.yaml-template", "{% if a %}\n  habana.ai/gaudi: {{ n }}\n"),
        (
            "map.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: \"limits:\\n  google.com/tpu: 4\"}}",
        ),
        ("pod-template.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}"),
    ] {
        let sandbox = Sandbox::new().with(name, text).with("other.sh", "# nvidia.com/gpu: 1\n");
        assert_eq!(findings(&sandbox), ["note not-checked"], "{name}");
        assert!(sandbox.run("lint").stderr.contains("Not fully checked: 1."));
        assert!(sandbox.run("lint --message-format short").stderr.contains("not fully checked: 1 place"));
    }
}

#[test]
fn kueue_and_job_sets_have_rules_of_their_own() {
    let pod = json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": "q" } }, "spec": { "restartPolicy": "Never", "containers": [{ "name": "a", "image": "a" }] } });
    assert_eq!(of_object("batch/v1", "Job", json!({ "template": pod })), ["warning operator-refusal"]);
    let job = json!({ "name": "head", "template": { "spec": { "template": { "spec": pod["spec"] } } } });
    let spec =
        json!({ "successPolicy": { "operator": "All", "targetReplicatedJobs": ["haed"] }, "replicatedJobs": [job] });
    assert_eq!(of_object("jobset.x-k8s.io/v1alpha2", "JobSet", spec), ["error operator-refusal"]);
}

#[test]
fn a_volume_that_the_operator_adds_is_not_missing() {
    let with_mount = |name: &str| {
        let mounts = json!([{ "name": name, "mountPath": "/a" }]);
        let pod = json!({ "spec": { "containers": [{ "name": "a", "image": "a", "volumeMounts": mounts }] } });
        let spec = json!({ "mpiReplicaSpecs": { "Launcher": { "template": pod } } });
        of_object("kubeflow.org/v2beta1", "MPIJob", spec).contains(&"error missing-volume".into())
    };
    assert!(with_mount("data") && !with_mount("mpi-job-config") && !with_mount("ssh-auth"));
}

#[test]
fn the_processes_that_a_pytorch_job_names_are_held_to_its_chips() {
    for (processes, command, is_wrong) in [
        ("4", "torchrun a.py", true),
        ("2", "torchrun a.py", false),
        ("auto", "torchrun a.py", false),
        ("4", "torchrun --nproc_per_node=gpu a.py", false),
        ("4", "python a.py", false),
    ] {
        let master = json!({ "template": { "spec": { "containers": [container(command)] } } });
        let spec = json!({ "nprocPerNode": processes, "pytorchReplicaSpecs": { "Master": master } });
        let found = of_object("kubeflow.org/v1", "PyTorchJob", spec);
        assert_eq!(found.contains(&"warning launcher-flag".into()), is_wrong, "{command}: {found:?}");
    }
}

#[test]
fn kueue_may_add_the_label_of_a_tpu() {
    let of_labels = |labels: Value| {
        let main = json!({ "name": "a", "image": "a", "resources": { "limits": { "google.com/tpu": 4 } } });
        let spec = json!({ "nodeSelector": { "cloud.google.com/gke-tpu-topology": "2x2" }, "containers": [main] });
        let metadata = json!({ "name": "a", "labels": labels });
        let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec });
        findings(&Sandbox::new().with("a.yaml", pod.to_string()))
    };
    assert_eq!(of_labels(json!({})), ["error tpu-selector"]);
    assert_eq!(of_labels(json!({ "kueue.x-k8s.io/queue-name": "q" })), ["note tpu-selector"]);
}

#[test]
fn a_pod_that_only_sleeps_needs_no_shared_memory() {
    let of = |command: &str| of_object("v1", "Pod", json!({ "containers": [container(command)] }));
    assert_eq!(of("sleep 600"), [""; 0]);
    assert_eq!(of("sleep infinity"), ["warning shared-memory"]);
}

#[test]
fn the_queue_of_one_sample_is_not_that_of_another() {
    let object = |version: &str, kind: &str, spec: Value| {
        let metadata = json!({ "name": "q", "labels": { "kueue.x-k8s.io/queue-name": "q" } });
        json!({ "apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec }).to_string() + "\n---\n"
    };
    let covering = json!({ "resourceGroups": [{ "coveredResources": ["cpu"], "flavors": [] }] });
    let queues = object("kueue.x-k8s.io/v1beta2", "LocalQueue", json!({ "clusterQueue": "q" }))
        + &object("kueue.x-k8s.io/v1beta2", "ClusterQueue", covering);
    let pod = |main: Value| object("v1", "Pod", json!({ "hostIPC": true, "containers": [main] }));
    let beside = |text: &str| findings(&Sandbox::new().with("a.yaml", pod(container("a"))).with("b.yaml", text));
    assert_eq!(beside(&queues), ["warning queue-coverage"]);
    assert_eq!(beside(&queues.replace("cpu", "nvidia.com/total-gpu")), [""; 0]);
    assert_eq!(beside(&(queues.clone() + &pod(json!({ "name": "a", "image": "a" })))), [""; 0]);
}

#[test]
fn a_program_that_writes_a_batch_script_is_none_itself() {
    let program = "#!/usr/bin/env python3\nimport os\nSCRIPT = '''\n#SBATCH --nodes=2\n'''\n";
    assert_eq!(findings(&Sandbox::new().with("a.py", program)), [""; 0]);
}
