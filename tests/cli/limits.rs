//! Each limit, just under and just over. A refusal must come within 4 GiB; tests/bench shows how soon.
//! The heavy ones run only in a release build, as in CI: `cargo test --release limits`.

use crate::support::{BASE, Run, Sandbox};

fn capped(sandbox: &Sandbox, arguments: &str) -> Run {
    // The cap on time only ends a hang.
    sandbox.shell(&format!("ulimit -v 4194304 -t 300; accelc {arguments}"))
}

#[track_caller]
fn holds_at(limit: usize, program: impl Fn(usize) -> String) {
    capped(&Sandbox::of(&program(limit)), "check a.accel").ok();
    refused(&program(limit + 1));
}

#[track_caller]
fn refused(program: &str) {
    capped(&Sandbox::of(program), "check a.accel").fails(&["E004"]);
}

fn job(fields: &str) -> String {
    format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"cpu\", {fields} }}\n")
}

/// `first`, then a `link` from each number to the one before.
fn chain(length: usize, first: &str, link: impl Fn(usize, usize) -> String) -> String {
    (1..=length).map(|index| link(index, index - 1) + "\n").chain([first.into()]).collect()
}

#[test]
fn nesting_of_each_kind() {
    let kinds = [
        ("let a = ", "(", "1", ")"),
        ("let a = ", "[", "", "]"),
        ("let a = ", "{ k = ", "1", "}"),
        ("let a = ", "!", "true", ""),
        ("let a = ", "lower(", "\"\"", ")"),
        ("let a = ", "\"\\(", "1", ")\""),
        ("let a = ", "if true then 1 else ", "1", ""),
        ("", "if true {", "", "}"),
        ("", "for x in l {", "", "}"),
    ];
    for (start, open, middle, close) in kinds {
        let program =
            |depth: usize| format!("let l = [1]\n{start}{}{middle}{}", open.repeat(depth), close.repeat(depth));
        holds_at(128, program);
        refused(&program(100_000));
        capped(&Sandbox::of(&format!("{start}{}", open.repeat(100_000))), "check").fails(&["error"]);
    }
    holds_at(128, |depth| chain(depth, "let a0 = 1", |index, before| format!("let a{index} = [a{before}]")));
}

#[test]
fn chains_of_references_extends_and_imports() {
    holds_at(1_000, |length| chain(length, "let a0 = 1", |index, before| format!("let a{index} = a{before}")));
    holds_at(1_000, |length| {
        chain(length, &format!("let a{length} = 1"), |index, before| format!("let a{before} = a{index}"))
    });
    holds_at(1_000, |length| {
        chain(length, "template \"t0\" {}", |index, before| format!("template \"t{index}\" extends \"t{before}\" {{}}"))
    });
    let sandbox = Sandbox::new().with("0.accel", "");
    for index in 1..=1_001 {
        sandbox.write(&format!("{index}.accel"), format!("import \"{}.accel\"", index - 1));
    }
    capped(&sandbox, "check 1000.accel").ok();
    capped(&sandbox, "check 1001.accel").fails(&["E004"]);
    capped(&Sandbox::of(&format!("let a = {}1", "1 + ".repeat(100_000))), "check").ok();
}

#[test]
fn sizes_of_one_workload() {
    holds_at(100_000, |nodes| job(&format!("nodes = {nodes}")));
    holds_at(131_071, |bytes| job(&format!("script = '{}'", "x".repeat(bytes))));
    holds_at(131_071, |bytes| job(&format!("args = ['{}']", "x".repeat(bytes))));
    holds_at(131_071, |bytes| job(&format!("env = {{ A = '{}' }}", "x".repeat(bytes - 2))));
    holds_at(1 << 20, |bytes| job(&format!("files = {{ '/a' = 'x', '/b' = '{}' }}", "x".repeat(bytes - 1))));
    let warns = |bytes: usize| {
        capped(&Sandbox::of(&job(&format!("files = {{ '/a' = '{}' }}", "x".repeat(bytes)))), "check")
            .stderr
            .contains("--server-side")
    };
    assert_eq!([warns(261_000), warns(262_144)], [false, true]);
}

#[test]
fn doubling() {
    let strings =
        |length| chain(length, "let a0 = \"x\"", |index, before| format!("let a{index} = a{before} + a{before}"));
    capped(&Sandbox::of(&strings(24)), "check").ok();
    refused(&(strings(24) + "\nlet b = a24 + \"x\""));
    refused(&chain(100, "let a0 = 1", |index, before| format!("let a{index} = [a{before}, a{before}]")));
    holds_at(1_000_000, |length| format!("let a = range({length})"));
}

#[test]
fn a_line_of_100_000_columns_is_shown_in_part() {
    let said = capped(&Sandbox::of(&format!("let a = ['{}', nope]", "训".repeat(100_000))), "check")
        .fails(&["a.accel:1:100014", "nope"]);
    assert!(said.len() < 2_000);
}

#[test]
fn a_flood_of_syntax_errors_ends_the_reading() {
    let said = |count: usize| capped(&Sandbox::of(&"job \"a\" { x: 1 }\n".repeat(count)), "check").fails(&["E101"]);
    assert!(!said(9_999).contains("10,000 syntax errors") && said(10_000).contains("10,000 syntax errors"));
}

#[test]
fn yaml_bombs() {
    let aliases = chain(40, "", |index, before| format!("a{index}: &a{index} [*a{before}, *a{before}]"));
    let sandbox =
        Sandbox::new().with("bomb.yaml", format!("a0: &a0 x\n{aliases}")).with("deep.yaml", "[".repeat(100_000));
    capped(&sandbox, "check bomb.yaml").fails(&["aliases"]);
    capped(&sandbox, "import bomb.yaml").fails(&["aliases"]);
    capped(&sandbox, "check deep.yaml").fails(&["error"]);
    capped(
        &sandbox.with(
            "nodes.yaml",
            format!("kind: Node\nmetadata:\n labels:\n  a0: &a0 x\n  {}", aliases.replace('\n', "\n  ")),
        ),
        "inventory nodes.yaml",
    )
    .fails(&["not an inventory"]);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without --release")]
fn sizes_of_files() {
    holds_at(16 << 20, |bytes| "#".repeat(bytes));
    let sandbox = Sandbox::new();
    let inventory = |bytes: usize| sandbox.write("nodes.json", "{\"items\": []}".to_owned() + &" ".repeat(bytes - 13));
    inventory(512 << 20);
    capped(&sandbox, "inventory nodes.json").ok();
    inventory((512 << 20) + 1);
    capped(&sandbox, "inventory nodes.json").fails(&["512 MiB"]);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without --release")]
fn workloads_steps_and_values() {
    holds_at(100_000, |count| {
        format!("{BASE}for i in range({count}) {{ job \"j\\(i)\" extends \"t\" {{ accelerator = \"cpu\" }} }}")
    });
    holds_at(49, |rounds| format!("let l = range(1000000)\nfor i in range({rounds}) {{ for j in l {{}} }}"));
    let text = chain(24, "let a0 = \"x\"\n", |index, before| format!("let a{index} = a{before} + a{before}"));
    holds_at(61, |copies| format!("{text}for i in range({copies}) {{ let b = a24 + \"\" }}"));
    for inside in [
        "",
        "let x = i + j",
        "if i == j { let x = 1 }",
        "job \"j\\(i)-\\(j)\" {}",
        "template \"t\\(i)-\\(j)\" {}",
        "let x = 1 / 0",
        "let x = file(\"\\(j)\")",
    ] {
        refused(&format!("let l = range(1000000)\nfor i in l {{ for j in l {{ {inside} }} }}"));
    }
    for inside in ["args += [j]", "mount \"/\\(i)/\\(j)\" { pvc = \"a\" }", "retries = 1"] {
        refused(&job(&format!("for i in range(100000) {{ for j in range(100000) {{ {inside} }} }}")));
    }
}

#[test]
fn long_lists_in_an_import() {
    let pod = |items: usize| {
        format!(
            "{{apiVersion: v1, kind: Pod, spec: {{containers: [{{name: a, image: a, args: [{}]}}]}}}}",
            "a,".repeat(items)
        )
    };
    capped(&Sandbox::new().with("a.yaml", pod(2_000)), "import a.yaml").ok();
    capped(&Sandbox::new().with("a.yaml", pod(2_001)), "import a.yaml").fails(&["E004"]);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without --release")]
fn wide_workloads_and_clusters() {
    let map = |field: &str, value: &str| {
        format!(
            "{field} = {{ {} }}",
            (0..100_000).map(|index| format!("\"a.io/a{index}\" = {value}\n")).collect::<String>()
        )
    };
    let env = map("env", "\"$(NOPE)\"").replace("a.io/", "");
    for fields in
        [env, map("env", "\"$NOPE/bin\"").replace("a.io/", ""), map("node_selector", "1"), map("resources", "1")]
    {
        capped(&Sandbox::of(&job(&fields)), "check").ok();
    }
    let mounts = "for i in range(100000) { mount \"/\\(i)\" { pvc = \"c\\(i)\" } }";
    for fields in [mounts.into(), format!("patch = {{ pod = {{ hostPID = true }} }}, {mounts}")] {
        capped(&Sandbox::of(&job(&fields)), "check").fails(&["E004", "1.5 MiB"]);
    }
    refused(&job("for i in range(10000) { sidecar \"s\\(i)\" {}, mount \"/\\(i)\" { host = \"/a\" } }"));
    refused("cluster \"c\" { pool \"p\" { accelerator = \"v5e-16\", slices = 2e9 } }");
    refused(&format!(
        "{BASE}for i in range(300) {{ cluster \"c\\(i)\" {{ pool \"p\" {{ accelerator = \"h100\" }} }} }}
         for i in range(100000) {{ job \"j\\(i)\" extends \"t\" {{ accelerator = \"h100\" }} }}"
    ));
    let node = |index: usize| {
        format!(r#"{{"spec": {{"taints": [{{"key": "k{index}"}}]}}, "status": {{"capacity": {{"amd.com/gpu": 1}}}}}}"#)
    };
    capped(&Sandbox::new().with("nodes.json", (0..5_000).map(node).collect::<String>()), "inventory nodes.json").ok();
}
