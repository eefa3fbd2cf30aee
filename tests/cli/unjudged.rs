//! Whatever asks for an accelerator is judged, or is named.

use serde_json::{Value, json};

use crate::lint::{POD, of_text};
use crate::support::Sandbox;

fn is_named(name: &str, text: &str) -> bool {
    let found = Sandbox::new().with(name, text).run("lint --message-format json").diagnostics();
    found.iter().any(|each| each["code"] == "N001" && each["file"] == name)
}

fn object(kind: &str, spec: Value) -> String {
    json!({ "apiVersion": "acme.com/v1", "kind": kind, "metadata": { "name": "a" }, "spec": spec }).to_string()
}

#[test]
fn other_formats_are_named() {
    for (name, text) in [
        ("sky.yaml", "resources:\n  accelerators: H100:8\n"),
        ("compose.yaml", "services:\r\n  a:\r\n    gpus: all\r\n"),
        ("values.yaml", "models:\n- requestGPU: 2 # each\n"),
        ("values.yaml", "gpu:\n  count: 2\n"),
        ("values.yaml", "limits:\n  gpu.intel.com/xe: 1\n"),
        ("a.pbs", "#PBS -l select=2:ngpus=4\n"),
        ("a.sh", "srun --gres=gpu:8 python a.py\n"),
        ("a.sh", "docker run --gpus all a\n"),
        ("a.py", "limits = {\"nvidia.com/mig-1g.10gb\": 1}\n"),
        ("a.cue", "limits: \"amd.com/gpu\": 8\n"),
    ] {
        assert!(is_named(name, text), "{text}");
    }
}

#[test]
fn what_only_speaks_of_chips_is_not() {
    for (name, text) in [
        ("values.yaml", "gpus: 0\ngpu: false\n# nvidia.com/gpu: 1\nexample.com/input: 3\n".to_owned()),
        ("values.yaml", "image: example.com/gpu:1\nkey: nvidia.com/gpu\n".into()),
        ("a.py", "num_gpus: int = 1\n".into()),
        ("a.yaml", object("NodePool", json!({ "limits": { "nvidia.com/gpu": 64 } }))),
        ("a.yaml", POD.replace("gpu: 2", "gpu: 0")),
    ] {
        assert!(!is_named(name, &text), "{text}");
    }
}

#[test]
fn objects_that_ask_in_other_ways_are_named() {
    for text in [
        object("Spark", json!({ "executor": { "gpu": { "name": "nvidia.com/gpu", "quantity": 1 } } })),
        object("Workflow", json!({ "patch": r#"{"limits":{"nvidia.com/gpu":"4"}}"# })),
        POD.replace("gpu: 2", "gpu: ${GPUS}"),
        POD.replace("nvidia.com/gpu", "${CHIP}"),
        POD.replace("nvidia.com/gpu", "tenstorrent.com/wormhole"),
        POD.replace("nvidia.com/gpu", "cpu").replace("  # ours", "\n  annotations: {gpu-fraction: '0.5'}"),
    ] {
        assert!(is_named("a.yaml", &text), "{text}");
    }
}

#[test]
fn every_format_has_the_count() {
    let sandbox = Sandbox::new().with("a.yaml", "gpus: 1").with("b.yaml", "gpus: 2");
    for format in ["human", "short", "github", "json"] {
        let said = sandbox.run(&format!("lint --message-format {format}")).stderr;
        assert!(said.to_lowercase().contains("not fully checked: 2"), "{said}");
    }
    assert_eq!(sandbox.run("lint --message-format sarif").json()["runs"][0]["properties"]["notFullyChecked"], 2);
}

/// A server of 15 GiB of weights, whose chips come from this request.
fn claiming(request: Value, tensor: u64) -> Vec<String> {
    let template = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": { "name": "t" },
        "spec": { "spec": { "devices": { "requests": [{ "name": "r", "exactly": request }] } } },
    });
    let container = json!({
        "name": "a", "image": "vllm/vllm-openai:v0.28.0", "resources": { "claims": [{ "name": "c" }] },
        "args": ["Qwen/Qwen3-8B", "--max-model-len=4096", format!("--tensor-parallel-size={tensor}")],
    });
    let claims = json!([{ "name": "c", "resourceClaimTemplateName": "t" }]);
    let spec = json!({ "hostIPC": true, "resourceClaims": claims, "containers": [container] });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a" }, "spec": spec });
    of_text(&format!("{template}\n---\n{pod}"))
}

#[test]
fn claimed_chips_are_judged() {
    let request = |class: &str, count: u64, expression: &str| {
        let expression = format!("device.attributes['gpu.nvidia.com'].{expression}");
        json!({ "deviceClassName": class, "count": count, "selectors": [{ "cel": { "expression": expression } }] })
    };
    let whole = |count, expression| request("gpu.nvidia.com", count, expression);
    assert_eq!(claiming(whole(2, "productName == 'NVIDIA L4'"), 2), [""; 0]);
    assert_eq!(claiming(whole(2, "productName == 'NVIDIA L4'"), 4), ["error parallelism"]);
    assert_eq!(claiming(whole(1, "productName == 'Tesla T4'"), 1), ["error serving-memory"]);
    assert_eq!(claiming(whole(1, "productName != 'Tesla T4'"), 1), ["note serving-memory"]);
    for unread in [
        request("mig.nvidia.com", 1, "index == 0"),
        json!({ "deviceClassName": "gpu.nvidia.com", "allocationMode": "All" }),
        json!({ "deviceClassName": "chips.example.com" }),
    ] {
        assert_eq!(claiming(unread, 1), ["note partly-judged"]);
    }
}
