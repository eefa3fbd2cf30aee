//! `why --log`, which needs no cluster.

use serde_json::Value;

use crate::support::{Sandbox, repository};

const MISSING: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 1\nModuleNotFoundError: No module named 'peft'\n";
const OUT_OF_MEMORY: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";

fn why(log: impl AsRef<[u8]>) -> Vec<Value> {
    Sandbox::new().with("a.log", log).run("why --log a.log --message-format json").diagnostics()
}

/// The name, the role and the example of each symptom.
fn symptoms() -> Vec<(String, String, String)> {
    let sandbox = Sandbox::new();
    let table = std::fs::read_to_string(repository("stdlib/symptoms.accel")).unwrap();
    let read = |block: &str| {
        let name = block.split('"').next().unwrap().to_owned();
        let role = block.lines().find(|line| line.starts_with("  role ")).map_or("\"cause\"", |line| line);
        let explanation = sandbox.run(&format!("explain {name}")).ok();
        let example = explanation.split("\n\n").nth(2).unwrap().trim().to_owned();
        (name, role.split('"').nth(1).unwrap().to_owned(), example)
    };
    table.split("\nsymptom \"").skip(1).map(read).collect()
}

#[test]
fn each_symptom_finds_its_example_with_its_level() {
    let all = symptoms();
    assert!(all.len() >= 50);
    let mut faults = Vec::new();
    for (name, role, example) in all {
        let found = accelc::why("a.log", format!("nnodes=2\n{example}\n").as_bytes());
        let levels: &[&str] = match role.as_str() {
            "slow" => &["warning"],
            "turn" => &["note"],
            "waits" => &["error", "warning", "note"],
            _ => &["error"],
        };
        let found = serde_json::to_value(found).unwrap();
        let is_it = |one: &Value| {
            (one["rule"] == name.as_str() || role == "echo") && levels.contains(&one["severity"].as_str().unwrap())
        };
        if !found.as_array().unwrap().iter().any(is_it) {
            faults.push(format!("{name} ({role}): {found}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_healthy_log_gives_nothing() {
    let log = "NCCL INFO Using network IB\nstep 10: loss 2.1, 0 errors\nUserWarning: out of date\nsaved\n";
    let run = Sandbox::new().with("a.log", log).run("why --log - <a.log");
    assert!(run.status == Some(0) && run.stderr.starts_with("None of the "), "{run:?}");
}

#[test]
fn the_cause_is_given_and_the_echoes_of_its_peers_are_not() {
    let echo = "RuntimeError: Connection closed by peer [10.0.0.2]:4242\n";
    let found = why(format!("{echo}{MISSING}{echo}"));
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(found[0]["message"].as_str().unwrap().contains("'peft'") && found[0]["line"] == 4, "{found:?}");
}

#[test]
fn an_unknown_failure_says_so_and_shows_its_line() {
    let log = "Traceback (most recent call last):\n  File \"a.py\", line 9\nKeyError: 'labels'\n";
    Sandbox::new().with("a.log", log).run("why --log a.log").fails(&["no-known-cause", "KeyError: 'labels'"]);
}

#[test]
fn a_log_reads_alike_however_it_was_saved() {
    let windows = MISSING.replace('\n', "\r\n");
    let wide: Vec<u8> = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let coloured = MISSING.replace("ModuleNotFoundError", "\x1b[1;35mModuleNotFoundError\x1b[0m");
    let wanted = why(MISSING);
    for log in [windows.as_bytes(), &wide, coloured.as_bytes(), &[b"\xff\x00", MISSING.as_bytes()].concat()] {
        assert_eq!(why(log), wanted);
    }
}

#[test]
fn a_line_is_found_and_counted_across_the_pieces_of_a_long_log() {
    let filler = "step 1: loss 2.0\n".repeat(61_680);
    assert_eq!(why(format!("{filler}{OUT_OF_MEMORY}\n{filler}"))[0]["line"], 61_681);
}

#[test]
fn a_log_can_neither_drive_the_terminal_nor_show_a_secret() {
    let token = format!("hf_{}", "a1B2".repeat(9));
    let log = format!("\x1b]0;title\x07\x1b[2J HF_TOKEN={token} \x08{OUT_OF_MEMORY}\n");
    let said = Sandbox::new().with("a.log", log).run("why --log a.log").fails(&["out of memory"]);
    assert!(!said.contains(['\x1b', '\x07', '\x08']) && !said.contains(&token), "{said}");
}

#[test]
fn with_the_source_at_hand_it_points_at_the_line_to_change() {
    let source = "job \"a\" {\n  accelerator = \"l4\", image = \"a\"\n  memory = 8Gi\n}\n";
    let sandbox = Sandbox::of(source).with("a.log", "      Reason:       OOMKilled\n");
    let found = sandbox.run("why --log a.log --message-format json").diagnostics();
    assert!(found[0]["file"] == "a.accel" && found[0]["line"] == 3, "{found:?}");
}
