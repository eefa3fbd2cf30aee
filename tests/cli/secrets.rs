//! No command shows or copies the value of a secret.

use std::os::unix::fs::MetadataExt;

use crate::lint::POD;
use crate::support::Sandbox;

const VALUE: &str = "987654321";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";

#[test]
fn no_format_shows_a_value() {
    let pod = POD.replace("gpu: 2", "gpu: 1");
    let texts = [
        format!("{SECRET}stringData:\n  a: V\n  a: V\n"),
        format!("{SECRET}data:\n  a: x\n b: V\n"),
        format!("{SECRET}data:\n  a: |\n    V: V: \"\n   V: [\n"),
        format!("{SECRET}data: {{a: 'it''s }} V', a: V}}"),
        "data:\n  a: V\n  a: V\napiVersion: v1\nkind: Secret\n".into(),
        r#"{"apiVersion":"v1","kind":"Secret","data":{"a":"V","a":"V"}}"#.into(),
        format!("{pod}    env: [{{name: DB_PASSWORD, value: V}}]"),
        format!("{pod}    env:\n    - name: api_key # ours\n      value: V\n"),
        format!("{pod}    env:\n    - value: V\n      name: HF_TOKEN\n"),
        format!("{pod}    env: [{{name: A, value: 'db://me:V@host'}}, {{name: B, value: 1}}]"),
        format!("{pod}    args: [--api-key, V]"),
        format!("{pod}    args:\n    - --hf-token\n    - V\n"),
        format!("{pod}    args: [--api-key=V, 'X_SECRET=V $(NOPE)', 1]"),
    ];
    let programs = [
        "job \"a\" { env = { HF_TOKEN = \"V\" }, imag = \"a\" }",
        "job \"a\" { objects = [{ kind = \"Secret\", stringData = { a = \"V\" } }] }",
    ];
    let files = texts.into_iter().map(|text| ("a.yaml", text)).chain(programs.map(|text| ("a.accel", text.into())));
    for (name, text) in files {
        let text = text.replace("apiVersion", "apiversion").replace('V', VALUE).replace("apiversion", "apiVersion");
        let sandbox = Sandbox::new().with(name, &text);
        let formats = "human short github json sarif";
        let run = sandbox.shell(&format!(
            "for format in {formats}; do accelc check {name} --message-format $format; done 2>&1; accelc check {name} --diff"
        ));
        assert!(run.stdout.contains("│") && !run.stdout.contains(VALUE), "{text}\n{}", run.stdout);
    }
}

#[test]
fn a_password_is_still_quoted_by_a_fix() {
    let sandbox = Sandbox::new().with("a.yaml", format!("{POD}    env: [{{name: DB_PASSWORD, value: {VALUE}}}]\n"));
    sandbox.run("lint --fix").ok();
    assert!(sandbox.read("a.yaml").contains(&format!("value: \"{VALUE}\"")));
}

#[test]
fn import_leaves_secrets_out_and_says_so() {
    let own = format!("    env: [{{name: DB_PASSWORD, value: a{VALUE}}}, {{name: EOS_TOKEN, value: stop}}]\n");
    let text = format!("{POD}{own}    args: [--api-key=b{VALUE}]\n---\n{SECRET}stringData: {{a: c{VALUE}}}");
    let sandbox = Sandbox::new().with("a.yaml", text.replace("gpu: 2", "gpu: 1"));
    let run = sandbox.shell("accelc import a.yaml | tee a.accel");
    assert!(run.stderr.contains("the Secret `s` is left out") && run.stderr.contains("the param `DB_PASSWORD`"));
    assert!(!run.stderr.contains(VALUE) && !run.stdout.contains(VALUE), "{run:?}");
    let built = sandbox.run("build a.accel --set DB_PASSWORD=one --set API_KEY=two").ok();
    assert!(["value: one", "--api-key=two", "value: stop"].iter().all(|part| built.contains(part)), "{built}");
}

#[test]
fn a_built_file_with_a_secret_is_its_owners_alone() {
    let secret = "{ apiVersion = \"v1\", kind = \"Secret\", metadata = { name = \"s\" }, stringData = { a = \"b\" } }";
    let sandbox = Sandbox::of(&format!(
        "job \"a\" {{ accelerator = \"l4\", image = \"a\", objects = [{secret}] }}
         job \"b\" {{ accelerator = \"l4\", image = \"a\", env = {{ HF_TOKEN = secret(\"s\", \"a\") }} }}"
    ));
    sandbox.shell("umask 022; accelc build -o out").ok();
    let modes = ["a", "b"].map(|name| sandbox.path(&format!("out/{name}.yaml")).metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o644]);
}
