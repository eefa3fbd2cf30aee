//! Values, expressions, imports, params and layers.

use serde_json::json;

use crate::support::{BASE, Sandbox, env, job};

#[test]
fn expressions() {
    let table = [
        ("1 + 2 * 3 - -1", "8"),
        ("(1 + 2) * 3 % 5", "4"),
        ("8 / 2", "4"),
        ("7 / 2", "3.5"),
        ("1_000", "1000"),
        ("3e-4", "3e-4"),
        ("-1.50", "-1.50"),
        ("64Gi / 2 + 1Gi", "33Gi"),
        ("1.5 * 1Ki", "1536"),
        ("1h30m * 2", "3h"),
        ("1Gi > 1G && 90s < 2m", "true"),
        ("false && 1 / 0 == 1 || !false", "true"),
        ("1 + if false then 1 else 2 + 3", "6"),
        ("if 1 > 2\n then \"a\"\n else if true then \"b\" else \"c\"", "b"),
        ("(1\n + 2)", "3"),
        ("join([for i, x in [\"a\", \"b\"]: \"\\(i)\\(x)\"], \"-\")", "0a-1b"),
        ("json({ a = 1, b = { c = 2 } } + { a = null, b = { d = [true, 1.5] } })", r#"{"b":{"c":2,"d":[true,1.5]}}"#),
        ("{ a = { b = [5, 6] } }.a[\"b\"][1]", "6"),
        ("len(range(2, 5) + [0]) + len(\"训练\")", "6"),
        ("max(1, 2.5, 2) + min([3, 4])", "5.5"),
        ("upper(replace(\"a_b\", \"_\", \"-\")) + lower(\"C\")", "A-Bc"),
        ("\"\\u{e9}\\t\\\"\\\\\"", "é\t\"\\"),
        ("'a\\(b) \"c\"'", "a\\(b) \"c\""),
        ("\"\\('\\(x)')\"", "\\(x)"),
        ("\"\"\"\n    a \\n \\(1 + 1)\n\n      \\\\(b)\n    \"\"\"", "a \\n 2\n\n  \\(b)\n"),
        ("'''\n  \\(a)\n  '''", "\\(a)\n"),
    ];
    let entries: String =
        table.iter().enumerate().map(|(index, (source, _))| format!("V{index} = {source}\n")).collect();
    let values = env(
        &job(&format!("accelerator = \"cpu\"\nenv = {{\n{entries}}}"))["spec"]["template"]["spec"]["containers"][0],
    );
    for (index, (source, expected)) in table.iter().enumerate() {
        assert_eq!(values[format!("V{index}")], *expected, "{source}");
    }
}

#[test]
fn layers_merge_replace_append_and_drop() {
    let source = r#"
        template "base" {
          accelerator = "h100", nodes = 4, image = "a", command = "run", args = ["-a"], timeout = 1h
          env = { A = 1, B = 2, WHO = "\(self.name) \(self.chips) \(self.namespace)" }
          mount "/x" { pvc = "x", read_only = true }
          mount "/y" { pvc = "y" }
        }
        template "left" extends "base" { image = "left", args += ["-l"] }
        template "right" extends "base" { namespace = "ml" }
        job "a" extends "left", "right" {
          chips = 2, timeout = null, script = "true"
          args += ["-v"]
          env = { B = null }
          if self.chips > 1 { env = { C = 3 } }
          mount "/x" { host = "/h" }
          mount "/y" = null
        }"#;
    let built = Sandbox::of(source).run("build").objects().remove(0);
    let pod = &built["spec"]["template"]["spec"];
    let (container, variables) = (&pod["containers"][0], env(&pod["containers"][0]));
    assert_eq!(
        (&container["image"], &container["args"], &container["command"][0]),
        (&json!("left"), &json!(["-a", "-l", "-v"]), &json!("bash"))
    );
    assert_eq!(
        json!([variables["A"], variables["B"], variables["C"], variables["WHO"]]),
        json!(["1", null, "3", "a 2 ml"])
    );
    assert_eq!(
        json!([pod["volumes"][1], pod["volumes"][2], container["volumeMounts"][1]["readOnly"]]),
        json!([{ "name": "x", "hostPath": { "path": "/h" } }, null, true])
    );
    assert!(built["spec"]["activeDeadlineSeconds"].is_null());
}

#[test]
fn params_take_the_type_of_their_default() {
    let source = format!(
        "{BASE}param tag = \"1.4\"\nparam n = 1\nparam lr = 0.1\nparam on = false\nparam seeds = [1]\nparam names: \
         list\nparam size = 1Gi\nparam stage = \"dev\" in [\"dev\", \"prod\"]
         job \"a\" extends \"t\" {{ accelerator = \"cpu\", args = [tag, n + 1, lr, on, json(seeds), json(names), \
         size * 2] }}"
    );
    let sandbox = Sandbox::of(&source);
    let built = sandbox
        .run(
            "build --set tag=1.10 --set n=-3 --set lr=3e-4 --set on=true --set seeds=4,5 --set 'names=[\"a,b\"]' --set \
             size=2Gi",
        )
        .objects();
    assert_eq!(
        built[0]["spec"]["template"]["spec"]["containers"][0]["args"],
        json!(["1.10", "-2", "3e-4", "true", "[4,5]", "[\"a,b\"]", "4Gi"])
    );
    sandbox.run("build --set n=many --set stage=test --set tga=1").fails(&[
        "takes an integer",
        "`dev` or `prod`",
        "`names` has no value",
        "did you mean `tag`",
    ]);
}

#[test]
fn imports_give_all_but_jobs_and_stay_in_the_project() {
    let sandbox = Sandbox::new()
        .with("project/lib/site.accel", "import \"base.accel\"\nlet text = file(\"note.txt\")\njob \"no\" { typo = 1 }")
        .with("project/lib/base.accel", BASE)
        .with("project/lib/note.txt", "\u{feff}a\r\nb")
        .with(
            "project/a.accel",
            "job \"a\" extends \"t\" { accelerator = \"cpu\", args = [text] }\nimport \"lib/site.accel\"",
        )
        .with("project/cycle.accel", "import \"cycle.accel\"")
        .with("project/out.accel", "let a = file(\"link\")\nimport \"../secret\"")
        .with("secret", "");
    let built = sandbox.shell("cd project && accelc build a.accel").objects();
    assert_eq!((built.len(), &built[0]["spec"]["template"]["spec"]["containers"][0]["args"]), (1, &json!(["a\nb"])));
    sandbox.shell("cd project && accelc build cycle.accel").fails(&["import cycle"]);
    sandbox
        .shell("cd project && ln -s ../secret link && accelc build out.accel")
        .fails(&["`link` is outside", "`../secret` is outside"]);
    sandbox.shell("cd project && accelc build out.accel --root ..").ok();
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let source = format!(
        "{BASE}job \"a\" extends \"t\" {{\n\taccelerator = \"cpu\" # 训练\n\tscript = '''\n\t\ta\n\t\tb\n\t'''\n}}"
    );
    let crlf = source.replace('\n', "\r\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let clean = Sandbox::of(&source).run("build").ok();
    for saved in [
        format!("\u{feff}{crlf}").into_bytes(),
        source.replace('\n', "\r").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(Sandbox::new().with("a.accel", saved).run("build - < a.accel").ok(), clean);
    }
    Sandbox::new().with("a.accel", b"#\n# caf\xe9").run("build").fails(&["not UTF-8", "line 2"]);
}
