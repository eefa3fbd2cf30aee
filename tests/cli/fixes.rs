//! `--fix` and `fmt` change only what they mean to, and only in files that are theirs to change.

use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::lint::POD;
use crate::properties::config;
use crate::support::{Sandbox, documents};

const UNTIDY: &str = "job \"a\" {accelerator=\"l4\",image=\"a\"}\n";

#[test]
fn a_place_that_an_anchor_shares_is_left_and_the_other_fixes_are_made() {
    let text = format!("{POD}    ports: [{{containerPort: &_port 8000}}]\n    args: [--port, *_port, 5]\n");
    let sandbox = Sandbox::new().with("a.yaml", text);
    sandbox.run("lint --fix").fails(&["an anchor shares this place", "Fixed 2."]);
    let container = &documents(&sandbox.read("a.yaml"))[0]["spec"]["containers"][0];
    assert_eq!(
        json!([container["ports"][0]["containerPort"], container["args"]]),
        json!([8000, ["--port", 8000, "5"]])
    );
}

#[test]
fn a_fix_that_would_reach_another_map_through_a_merge_is_not_promised() {
    let text =
        POD.replace("  - name: main\n", "  - &base\n    name: main\n") + "  - {<<: *base, name: b, resources: {}}\n";
    let sandbox = Sandbox::new().with("a.yaml", &text);
    let said = sandbox.run("lint --fix").fails(&["--fix leaves this to you"]);
    assert!(!said.contains("--fix mends") && sandbox.read("a.yaml") == text);
}

#[test]
fn a_misspelt_value_with_other_uses_is_only_a_suggestion() {
    let text = "let p = \"Alwys\"\njob \"a\" { accelerator = \"l4\", image = \"a\", pull_policy = p, args = [p] }\n";
    let sandbox = Sandbox::of(text);
    sandbox.run("check --fix").fails(&["Always"]);
    assert_eq!(sandbox.read("a.accel"), text);
}

#[test]
fn a_file_that_is_saved_after_it_was_judged_is_kept() {
    let sandbox = Sandbox::new();
    for index in 0..400 {
        sandbox.write(&format!("d/{index:03}.yaml"), POD);
    }
    let script = "accelc lint --fix d & until grep -q shm d/000.yaml; do :; done; kill -STOP $!
        grep -q shm d/399.yaml || echo unfixed; echo '# mine' >> d/399.yaml; kill -CONT $!; wait $!";
    let run = sandbox.shell(script);
    assert!(sandbox.read("d/399.yaml").ends_with("# mine\n"));
    assert!(run.stdout.is_empty() || run.stderr.contains("`d/399.yaml` was changed while accelc ran"), "{run:?}");
}

#[test]
fn links_out_of_the_root_and_read_only_files_are_named_and_left() {
    let sandbox = Sandbox::new().with("repository/.git/HEAD", "");
    for folder in ["outside", "repository/locked", "repository/.inside"] {
        sandbox.write(&format!("{folder}/a.yaml"), POD);
        sandbox.write(&format!("{folder}/a.accel"), UNTIDY);
    }
    let run = sandbox.shell(
        "cd repository && chmod 444 locked/* && ln -s ../outside/* . && ln -s .inside/a.yaml b.yaml && \
         ln -s .inside/a.accel b.accel; \
         [ \"$(id -u)\" != 0 ] || as_user='setpriv --bounding-set=-dac_override --inh-caps=-dac_override'; \
         $as_user accelc lint --fix; $as_user accelc fmt; test -L b.yaml -a -L b.accel",
    );
    assert_eq!([run.stderr.matches("outside the root").count(), run.stderr.matches("is read-only").count()], [2, 2]);
    run.ok();
    for (folder, is_kept) in [("outside", true), ("repository/locked", true), ("repository/.inside", false)] {
        assert_eq!(sandbox.read(&format!("{folder}/a.yaml")) == POD, is_kept);
        assert_eq!(sandbox.read(&format!("{folder}/a.accel")) == UNTIDY, is_kept);
    }
}

#[test]
fn a_rewritten_file_keeps_its_owner_its_mode_and_its_other_names() {
    let sandbox = Sandbox::of(UNTIDY).with("b.accel", UNTIDY);
    // Only root can give a file away.
    sandbox.shell("chmod 640 a.accel; chown 1234:1234 a.accel; ln b.accel other").ok();
    let identity = || sandbox.path("a.accel").metadata().map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let before = identity();
    sandbox.run("fmt").ok();
    assert_eq!(identity(), before);
    assert!(sandbox.read("a.accel") != UNTIDY && sandbox.read("other") == sandbox.read("a.accel"));
}

/// One pod, written in many of the ways that people write.
fn styled_pod() -> impl Strategy<Value = String> {
    let of = |choices: &'static [&'static str]| prop::sample::select(choices);
    let own = of(&[
        "",
        "volumeMounts: []",
        "volumeMounts: [{name: d, mountPath: \"/d\"}, ]",
        "volumeMounts: [ # why\n  {name: d, mountPath: /d} # it's ]\n]",
        "volumeMounts:\n- name: d\n  mountPath: /d",
        "volumeMounts: &mounts\n-\n  name: d\n  mountPath: /d",
    ]);
    let last = of(&[
        "",
        "# note",
        "args:\n- |\n  a: b\n\n  # text",
        "args:\n- |+\n  a\n\n",
        "args:\n- |\n  a\n     \n\n# note",
        "args:\n- >-\n  a\n  b\n",
        "args: ['a]', \"b\\\"}\"] # note",
        "args:\n- \"python a.py\n--epochs 3\"",
        "args: ['python\n\nkey: it''s']",
        "args: [\n  \"a\"\n]",
        "args:\n- one\n  two",
        "workingDir:",
        "workingDir: &_w /w\nargs: [*_w]",
        "workingDir: &w /w\nargs:\n- *w",
        "? workingDir\n: /w",
    ]);
    let volumes = of(&[
        "volumes: [{name: d, emptyDir: {}}]",
        "volumes:\n- name: d\n  emptyDir: {}",
        "volumes:\n  - name: d\n    emptyDir: {}\n  - {name: shm, emptyDir: {}}",
    ]);
    let line_end = of(&["\n", "\r\n", "\r"]);
    (own, last, volumes, 0..3usize, 2..5usize, line_end, any::<[bool; 4]>()).prop_map(
        |(own, last, volumes, dash, step, line_end, [volumes_first, is_json, is_last, has_mark])| {
            let indented = |text: &str, depth: usize| {
                text.lines().map(|line| format!("{:depth$}{line}\n", "")).collect::<String>()
            };
            let fields = ["image: a", "resources: {limits: {nvidia.com/gpu: '2'}}", own, last]
                .map(|field| indented(field, dash + 2));
            let containers = format!("containers:\n{:dash$}- name: main\n{}", "", fields.concat());
            let spec =
                if volumes_first { format!("{volumes}\n{containers}") } else { format!("{containers}{volumes}") };
            let spec = format!("spec:\n{}", indented(&spec, step));
            let head = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n";
            let yaml = if is_last { format!("# 训练\n---\n{head}{spec}") } else { format!("{spec}{head}") };
            let text = if is_json && volumes_first { format!("{:#}\n", documents(&yaml)[0]) } else { yaml };
            format!("{}{}", if has_mark { "\u{feff}" } else { "" }, text.replace('\n', line_end))
        },
    )
}

fn append(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

proptest! {
    #![proptest_config(config(200))]

    /// Another parser than accelc's own reads the result.
    #[test]
    fn a_fix_adds_only_itself(text in styled_pod()) {
        let sandbox = Sandbox::new().with("a.yaml", &text);
        let run = sandbox.run("lint --fix");
        prop_assert!(run.is_clean(), "{}", run.stderr);
        let fixed = sandbox.read("a.yaml");

        let mut rest = fixed.chars();
        prop_assert!(text.chars().all(|old| rest.any(|new| new == old)), "a byte was lost:\n{fixed}");
        let ends = |text: &str| [text.contains('\r'), text.replace("\r\n", "").contains('\n')];
        prop_assert_eq!(ends(&fixed), ends(&text));

        let read = |text: &str| documents(text.trim_start_matches('\u{feff}'));
        let name = if text.contains("shm") { "dev-shm" } else { "shm" };
        let mut expected = read(&text).remove(0);
        append(&mut expected["spec"]["volumes"], json!({ "name": name, "emptyDir": { "medium": "Memory" } }));
        append(&mut expected["spec"]["containers"][0]["volumeMounts"], json!({ "name": name, "mountPath": "/dev/shm" }));
        prop_assert_eq!(read(&fixed), [expected]);
    }
}
