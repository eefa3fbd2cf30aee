//! All that the examples and the wrong programs give, to the byte, so that no change to it goes unseen.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::support::{BASE, Sandbox, files_under, job_kinds, kind_fields, repository};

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
    sandbox.run(&format!("infra {program} -o infra"));
    let plan = sandbox.run(&format!("plan {program} --json")).json();
    let imported = sandbox.shell("find built -name '*.yaml' | sort | xargs -r -n1 accelc import").stdout;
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

/// A line for each chip, with a digest for each platform of what every kind gives there.
#[test]
fn chips_kinds_and_platforms() {
    let chips = Sandbox::new().run("chips --json").json();
    let chips: Vec<&str> = chips.as_array().unwrap().iter().map(|chip| chip["name"].as_str().unwrap()).collect();
    let kinds = job_kinds();
    let mut table = String::new();
    for chip in chips {
        write!(table, "{chip:24}").unwrap();
        for platform in ["null", "\"gke\"", "\"eks\"", "\"aks\"", "\"generic\""] {
            let job = |(index, kind): (usize, &String)| {
                let fields = format!("accelerator = \"{chip}\", {}, platform = {platform}", kind_fields(kind));
                [1, 2].map(|nodes| format!("job \"j{index}-{nodes}\" extends \"t\" {{ {fields}, nodes = {nodes} }}\n"))
            };
            let jobs: Vec<String> = kinds.iter().enumerate().flat_map(job).collect();
            let found = Sandbox::of(&(jobs.concat() + BASE)).run("check --message-format json").diagnostics();
            let is_refused = |line: usize| found.iter().any(|each| each["severity"] == "error" && each["line"] == line);
            let accepted: String = (1..).zip(jobs).filter(|(line, _)| !is_refused(*line)).map(|(_, job)| job).collect();
            let digest = Sha256::digest(Sandbox::of(&(accepted + BASE)).run("build").ok());
            write!(table, " {:02x}{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2], digest[3]).unwrap();
        }
        table.push('\n');
    }
    insta::assert_snapshot!(table);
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
