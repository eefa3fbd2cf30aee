//! What users of an earlier release have. tests/released holds programs, and the folder that release 0.1.0 wrote for
//! them. Neither is ever changed.

use serde_json::{Value, json};

use crate::support::{Sandbox, documents};

fn checked_out() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell("cp -r \"$REPOSITORY\"/tests/released/* . && cp -r output before").ok();
    sandbox
}

/// What must stay for `kubectl apply` to update an object in place: its name, and the pods that it selects.
fn identities(yaml: &str) -> Vec<Value> {
    let identity = |object: &Value| {
        json!([object["kind"], object["metadata"]["namespace"], object["metadata"]["name"], object["spec"]["selector"]])
    };
    documents(yaml).iter().map(identity).collect()
}

#[test]
fn released_programs_build_to_the_same_objects() {
    let sandbox = checked_out();
    let built = sandbox.run("build programs -o output --prune --message-format short");
    let infra = sandbox.run("infra programs/site.accel -o output --prune --message-format short");
    for run in [built, infra] {
        assert!(!run.stderr.contains("output/"), "{}", run.stderr);
        run.ok();
    }
    let files = sandbox.list("before");
    assert_eq!(files.len(), 25);
    for file in files {
        let [before, now] = ["before", "output"].map(|folder| sandbox.read(&format!("{folder}/{file}")));
        if file.ends_with(".yaml") {
            let now = identities(&now);
            assert!(identities(&before).iter().all(|object| now.contains(object)), "{file}");
        }
    }
}

#[test]
fn a_released_folder_is_known_as_our_own() {
    let sandbox = checked_out().with("none.accel", "cluster \"other\" { pool \"p\" { accelerator = \"cpu\" } }");
    for verb in ["build", "infra"] {
        let run = sandbox.run(&format!("{verb} none.accel -o output --prune"));
        assert!(run.is_clean(), "{}", run.stderr);
    }
    assert_eq!(sandbox.list("output"), [""; 0]);
}
