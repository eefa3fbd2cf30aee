//! The manual's examples are compiled.

use std::path::PathBuf;

use crate::support::{Run, Sandbox, files_under, repository};

/// Each fenced block of a page: its language and its text.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

fn run((language, text): (&str, &str)) -> Run {
    match language {
        "sh" => Sandbox::new().shell(&format!("accelc init\n{text}")),
        _ => Sandbox::new().with(&format!("a.{language}"), text).run(&format!("check a.{language}")),
    }
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let of_the_root = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(repository);
    files_under(&repository("docs"), "md").into_iter().chain(of_the_root)
}

#[test]
fn every_program_in_the_manual_builds_without_a_warning() {
    let mut programs = 0;
    for path in pages().filter(|path| !path.ends_with("diagnostics.md") && !path.ends_with("rules.md")) {
        for block in
            blocks(&std::fs::read_to_string(&path).unwrap()).into_iter().filter(|(language, _)| *language == "accel")
        {
            let run = run(block);
            assert!(run.is_clean(), "{}: {}", path.display(), run.stderr);
            programs += 1;
        }
    }
    assert!(programs >= 10);
}

/// The program above such a block is `train.accel`. A block may leave lines out, and cut one short with `…`.
#[test]
fn every_console_block_shows_what_its_commands_print() {
    let mut transcripts = 0;
    for path in pages() {
        let sandbox = Sandbox::new();
        sandbox.shell("mkdir examples && cp -r \"$REPOSITORY/examples/lint\" examples").ok();
        for (language, text) in blocks(&std::fs::read_to_string(&path).unwrap()) {
            if language == "accel" {
                sandbox.write("train.accel", text);
            } else if language == "console" {
                let commands: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
                let run = sandbox.shell(&commands.join("\n"));
                let mut printed = run.stdout.lines().chain(run.stderr.lines());
                for shown in text.lines().filter(|line| !line.starts_with("$ ")) {
                    let is_it =
                        |line: &str| shown.strip_suffix('…').map_or(line == shown, |start| line.starts_with(start));
                    assert!(
                        printed.any(is_it),
                        "{}: `{shown}` is not in\n{}{}",
                        path.display(),
                        run.stdout,
                        run.stderr
                    );
                }
                transcripts += 1;
            }
        }
    }
    assert!(transcripts >= 5);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| heading.to_lowercase().replace(' ', "-").replace(['\'', ',', '`'], "");
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().filter_map(|line| line.split_once("## ")).any(|(_, heading)| anchor(heading) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{}: {link}", page.display());
        }
    }
}

#[test]
fn every_rule_finds_its_wrong_examples_and_passes_its_right_ones() {
    let page = std::fs::read_to_string(repository("docs/rules.md")).unwrap();
    let mut faults = Vec::new();
    for section in page.split("\n## ").skip(1) {
        let rule = section.lines().next().unwrap();
        for (index, (language, text)) in blocks(section).into_iter().enumerate() {
            let sandbox = Sandbox::new()
                .with(&format!("a.{language}"), text)
                .with("nodes.json", NODES)
                .with("slurm.txt", PARTITIONS);
            let flags = ["--inventory nodes.json", "--inventory slurm.txt"]
                .into_iter()
                .find(|flags| text.contains(flags))
                .unwrap_or_default();
            let found = sandbox.run(&format!("check a.{language} {flags} --message-format json")).diagnostics();
            // Where no pool fits, the rule's finding is the reason that is given for each.
            let is_found = found.iter().any(|each| each["rule"] == rule || each["code"] == "E501");
            let is_clean = !is_found && found.iter().all(|each| each["severity"] == "note");
            let holds = if index % 2 == 0 { is_found } else { is_clean };
            if !holds {
                faults.push(format!("{rule}, example {index}: {found:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The inventories that the rules' examples name.
const PARTITIONS: &str = "PartitionName=gpu Default=YES MaxTime=04:00:00";
const NODES: &str = r#"{"kind": "Node", "metadata": {"name": "a", "labels": {"zone": "a"}},
    "spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}, "status": {"allocatable": {"cpu": "8"}}}"#;

#[test]
fn every_code_has_a_wrong_and_a_right_example() {
    let sandbox = Sandbox::new();
    for code in sandbox.run("explain").ok().lines().map(|line| &line[..4]) {
        let explanation = sandbox.run(&format!("explain {}", code.to_lowercase())).ok();
        let [wrong, right] = blocks(&explanation)[..] else { panic!("{code} needs two examples") };
        // These need a cluster, and the rig has one.
        if ["E702", "E704"].contains(&code) {
            continue;
        }
        let (wrong, right) = (run(wrong), run(right));
        assert!(wrong.stderr.contains(&format!("[{code}]")), "{code}: {}", wrong.stderr);
        assert!(right.is_clean() && !right.stderr.contains(&format!("[{code}]")), "{code}: {}", right.stderr);
    }
}
