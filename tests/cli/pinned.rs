//! All that the examples and the wrong programs give, to the byte, so that no change to it goes unseen.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::support::{BASE, Sandbox, env, files_under, job_kinds, kind_fields, repository};

/// Every file under a folder, each after its name.
fn contents(sandbox: &Sandbox, folder: &str) -> String {
    let file = |name: &String| format!("==== {name}\n{}", sandbox.read(&format!("{folder}/{name}")));
    sandbox.list(folder).iter().map(file).collect()
}

/// What `build`, `plan`, `infra` and `import` make of one program.
fn everything(path: &str) -> String {
    let sandbox = Sandbox::new();
    let program = format!("\"$REPOSITORY/{path}\" --root \"$REPOSITORY\"");
    sandbox.run(&format!("build {program} -o built")).ok();
    let infra = sandbox.run(&format!("infra {program} -o infra"));
    assert!(infra.status == Some(0) || infra.stderr.contains("declare no cluster"), "{}", infra.stderr);
    let plan = sandbox.run(&format!("plan {program} --json")).json();
    let imported = sandbox.shell("find built -name '*.yaml' | sort | xargs -r -n1 accelc import").ok();
    format!(
        "{}{}==== plan\n{plan:#}\n==== import\n{imported}",
        contents(&sandbox, "built"),
        contents(&sandbox, "infra")
    )
}

#[test]
fn programs() {
    let folders = ["examples", "tests/released/programs"].map(repository);
    let files = folders.iter().flat_map(|folder| files_under(folder, "accel"));
    for path in files.chain([repository("tests/infra.accel")]) {
        let path = path.strip_prefix(repository("")).unwrap().to_str().unwrap();
        insta::assert_snapshot!(path.trim_end_matches(".accel").replace('/', "-"), everything(path));
    }
}

/// What each chip adds to a pod of two nodes, how each platform selects it, and which kinds refuse it.
#[test]
fn chips_kinds_and_platforms() {
    let chips = Sandbox::new().run("chips --json").json();
    let kinds = job_kinds();
    let mut page = String::new();
    for chip in chips.as_array().unwrap().iter().map(|chip| chip["name"].as_str().unwrap()) {
        let of_platforms = PLATFORMS.map(|name| (name.to_owned(), format!("platform = \"{name}\"")));
        let of_kinds = kinds.iter().map(|kind| (kind.to_lowercase(), kind_fields(kind)));
        let ways: Vec<(String, String)> = of_platforms.into_iter().chain(of_kinds).collect();
        let (refused, pods) = built_in_each_way(chip, &ways);
        writeln!(page, "{chip}").unwrap();
        if let Some(pod) = pods.get("job") {
            let main = &pod["containers"][0];
            let names: Vec<&String> =
                main["resources"]["limits"].as_object().into_iter().flat_map(|all| all.keys()).collect();
            writeln!(
                page,
                "  limits: {}",
                names
                    .iter()
                    .map(|name| format!("{name}={}", main["resources"]["limits"][name]))
                    .collect::<Vec<_>>()
                    .join(" ")
            )
            .unwrap();
            let variables = env(main);
            let own = variables
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| !name.starts_with("ACCEL_") && !name.starts_with("PET_"));
            let own: Vec<String> = own.map(|(name, value)| format!("{name}={}", value.as_str().unwrap())).collect();
            if !own.is_empty() {
                writeln!(page, "  variables: {}", own.join(" ")).unwrap();
            }
        }
        for platform in PLATFORMS {
            if let Some(pod) = pods.get(platform) {
                writeln!(page, "  on {platform}: {}", selected(pod)).unwrap();
            }
        }
        writeln!(page, "  refused: {}", refused.join(" ")).unwrap();
    }
    insta::assert_snapshot!(page);
}

const PLATFORMS: [&str; 4] = ["gke", "eks", "aks", "generic"];

/// The names of the ways that have errors, and the pod of each other one that is a Job.
fn built_in_each_way(chip: &str, ways: &[(String, String)]) -> (Vec<String>, BTreeMap<String, Value>) {
    let job = |(name, fields): &(String, String)| {
        format!("job \"{name}\" extends \"t\" {{ accelerator = \"{chip}\", nodes = 2, {fields} }}\n")
    };
    let found = Sandbox::of(&(ways.iter().map(job).collect::<String>() + BASE))
        .run("check --message-format json")
        .diagnostics();
    let mut refused = Vec::new();
    let mut accepted = String::new();
    for (line, way) in (1..).zip(ways) {
        if found.iter().any(|each| each["severity"] == "error" && each["line"] == line) {
            refused.push(way.0.clone());
        } else {
            accepted += &job(way);
        }
    }
    let jobs = Sandbox::of(&(accepted + BASE))
        .run("build")
        .objects()
        .into_iter()
        .filter(|object| object["apiVersion"] == "batch/v1");
    (
        refused,
        jobs.map(|job| (job["metadata"]["name"].as_str().unwrap().to_owned(), job["spec"]["template"]["spec"].clone()))
            .collect(),
    )
}

/// The labels of a pod's selector, and then the alternatives of its affinity.
fn selected(pod: &Value) -> String {
    let labels = pod["nodeSelector"].as_object().into_iter().flatten();
    let mut parts: Vec<String> = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())).collect();
    let terms = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    for term in terms.as_array().into_iter().flatten() {
        let rules = term["matchExpressions"].as_array().unwrap().iter();
        let rules: Vec<String> =
            rules.map(|rule| format!("{} in {}", rule["key"].as_str().unwrap(), rule["values"])).collect();
        parts.push(format!("({})", rules.join(" and ").replace('"', "")));
    }
    parts.join(" ")
}

#[test]
fn diagnostics() {
    for path in ["accel", "yaml"].into_iter().flat_map(|ending| files_under(&repository("tests/diagnostics"), ending)) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let sandbox = Sandbox::new().with(name, std::fs::read(&path).unwrap());
        let mut text = String::new();
        for found in sandbox.run(&format!("check {name} --message-format json")).diagnostics() {
            let part = |of: &serde_json::Value, key: &str| of[key].as_str().unwrap_or_default().to_owned();
            let place = |of: &serde_json::Value| format!("{}:{}-{}", of["line"], of["column"], of["end_column"]);
            writeln!(
                text,
                "{} {}[{}]: {}",
                place(&found),
                part(&found, "severity"),
                part(&found, "code"),
                part(&found, "message")
            )
            .unwrap();
            for label in found["related"].as_array().unwrap() {
                writeln!(text, "    {} {}", place(label), part(label, "message")).unwrap();
            }
            for line in part(&found, "help").lines() {
                writeln!(text, "    help: {line}").unwrap();
            }
        }
        insta::assert_snapshot!(format!("diagnostics-{name}"), text);
    }
}
