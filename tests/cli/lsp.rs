//! The real binary, over the protocol.

use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::support::{BASE, BINARY, Sandbox};

struct Editor {
    sandbox: Sandbox,
    server: Child,
    replies: BufReader<ChildStdout>,
    published: Vec<Value>,
}

impl Editor {
    fn new() -> Self {
        let mut server = Command::new(BINARY).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { sandbox: Sandbox::new(), server, replies, published: Vec::new() };
        assert!(
            editor.ask("initialize", json!({ "capabilities": {} })).unwrap()["capabilities"]["hoverProvider"] == true
        );
        editor
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.sandbox.path(name).display())
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value, i32> {
        self.send(Request::new(1.into(), method.into(), params));
        loop {
            match Message::read(&mut self.replies).unwrap().unwrap() {
                Message::Response(response) => return response.response_result.map_err(|error| error.code),
                Message::Notification(notification) => self.published.push(notification.params),
                Message::Request(request) => panic!("{request:?}"),
            }
        }
    }

    fn open(&mut self, name: &str, text: &str) {
        self.send(Notification::new(
            "textDocument/didOpen".into(),
            json!({ "textDocument": { "uri": self.uri(name), "languageId": "accel", "version": 1, "text": text } }),
        ));
    }

    fn diagnostics(&mut self, name: &str) -> Value {
        self.ask("flush", Value::Null).unwrap_err();
        self.published.iter().rfind(|params| params["uri"] == self.uri(name)).unwrap()["diagnostics"].clone()
    }

    /// Opens a text, and asks about the place of its `‸`.
    fn at(&mut self, method: &str, text: &str) -> Value {
        let before = &text[..text.find('‸').unwrap()];
        let position = json!({ "line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().encode_utf16().count() });
        self.open("a.accel", &text.replace('‸', ""));
        let range = json!({ "start": position, "end": position });
        let params = json!({ "textDocument": { "uri": self.uri("a.accel") }, "position": position, "range": range, "context": { "diagnostics": [] } });
        self.ask(&format!("textDocument/{method}"), params).unwrap()
    }

    fn completions(&mut self, text: &str) -> Vec<String> {
        self.at("completion", text)
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["label"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

#[test]
fn diagnostics_follow_unsaved_text_across_imports() {
    let mut editor = Editor::new();
    editor.open("a.accel", "import \"site.accel\"\r\njob \"a\" extends \"t\" { args = [\"训练😀\"], topology = 3x3 }");
    assert_eq!(editor.diagnostics("a.accel")[0]["code"], "E001");
    editor.open("site.accel", "template \"t\" { accelerator = \"v5e\", image = \"a\" }");
    assert_eq!(
        editor.diagnostics("a.accel")[0]["range"],
        json!({ "start": { "line": 1, "character": 50 }, "end": { "line": 1, "character": 53 } })
    );
    let change = json!({ "range": editor.diagnostics("a.accel")[0]["range"], "text": "4x4" });
    editor.send(Notification::new(
        "textDocument/didChange".into(),
        json!({ "textDocument": { "uri": editor.uri("a.accel"), "version": 2 }, "contentChanges": [change] }),
    ));
    assert_eq!(editor.diagnostics("a.accel"), json!([]));
}

#[test]
fn an_open_manifest_is_linted_and_can_be_fixed() {
    let mut editor = Editor::new();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - {name: a, image: a, resources: {limits: \
        {amd.com/gpu: 2}}}\n";
    editor.open("a.yaml", pod);
    let found = editor.diagnostics("a.yaml");
    assert_eq!(found[0]["code"], "E605");
    let document = json!({ "uri": editor.uri("a.yaml") });
    let params = json!({ "textDocument": document, "range": found[0]["range"], "context": { "diagnostics": [] } });
    let fixes = editor.ask("textDocument/codeAction", params).unwrap();
    assert!(fixes[0]["edit"]["changes"][editor.uri("a.yaml")].to_string().contains("/dev/shm"), "{fixes}");
    let params = json!({ "textDocument": document, "position": { "line": 1, "character": 1 }, "options": { "tabSize": 2, "insertSpaces": true } });
    for method in ["completion", "hover", "formatting", "documentSymbol"] {
        assert_eq!(editor.ask(&format!("textDocument/{method}"), params.clone()), Ok(Value::Null), "{method}");
    }
    editor.open("values.yaml", "image: {{ .Values.image }}: [");
    assert_eq!(editor.diagnostics("values.yaml"), json!([]));
}

#[test]
fn a_param_with_no_value_does_not_stop_the_checks() {
    let mut editor = Editor::new();
    editor.open(
        "a.accel",
        "param who: string\nparam seeds: list\nfor s in seeds { job \"\\(who)-\\(s)\" { accelerator = \"gaudi2\", \
         chips = 3, image = who } }",
    );
    let found = editor.diagnostics("a.accel");
    assert_eq!(json!([found[0]["code"], found[1]]), json!(["E303", null]));
}

#[test]
fn completion_works_in_a_half_typed_file() {
    let mut editor = Editor::new();
    assert_eq!(
        editor.completions("job \"a\" {\n  accelerator = \"v6e\"\n  topology = ‸"),
        ["1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16"]
    );
    assert_eq!(
        editor.completions("template \"t\" { accelerator = \"v5p-16\" }\njob \"a\" extends \"t\" { topology = 2‸ }"),
        ["2x2x2"]
    );
    for (text, offered, absent) in [
        ("‸", "job", "chips"),
        ("for i in [1, 2] {\n job \"a\" {\n  ch‸", "chips_per_node", "job"),
        ("job \"a\" { mount \"/a\" { ‸ } }", "pvc", "chips"),
        ("accelerator \"x\" extends \"h100\" {}\njob \"a\" {\n accelerator = \"h‸\n}", "x", "job"),
        ("job \"a\" { training { model = \"‸\" } }", "llama-3.1-8b", "h100"),
        ("template \"base\" {}\njob \"a\" extends \"‸\" {}", "base", "h100"),
        ("job \"a\" { kind = ‸ }", "JobSet", "range"),
        ("job \"a\" { machine_type = \"‸\" }", "p5.48xlarge", "h100"),
        ("job \"a\" { network = \"‸\" }", "efa", "h100"),
        (
            "let top = 1\njob \"x\" { let other = 1 }\nfor i, lr in [1] { job \"a\" { image = \"\\(‸)\" } }",
            "lr",
            "other",
        ),
        ("job \"a\" { args = [self.‸] }", "chips", "range"),
    ] {
        let labels = editor.completions(text);
        assert!(
            labels.iter().any(|label| label == offered) && labels.iter().all(|label| label != absent),
            "{text}: {labels:?}"
        );
    }
}

#[test]
fn hover_tells_of_fields_chips_and_jobs() {
    let mut editor = Editor::new();
    let source = format!(
        "{BASE}job \"a\" extends \"t\" {{ accelerator = \"h100\", chips = 16, training {{ model = \"llama-3.1-8b\", \
         zero = 3 }} }}"
    );
    for (word, words) in [
        ("chips", "smallest legal count"),
        ("h100", "79.6 GiB"),
        ("\"a\"", "16 chips on 2 nodes"),
        ("job", "7.5 of 79.6 GiB"),
        ("job", "$110.08"),
    ] {
        let hover = editor.at("hover", &source.replacen(word, &format!("{}‸{}", &word[..1], &word[1..]), 1));
        assert!(hover["contents"]["value"].as_str().unwrap().contains(words), "{hover}");
    }
}

#[test]
fn definitions_outline_formatting_and_fixes() {
    let mut editor = Editor::new();
    editor.sandbox.write("site.accel", format!("let tag = 1\n{BASE}"));
    let mut definition = |text: &str| editor.at("definition", &format!("import \"site.accel\"\n{text}"));
    let place = |found: Value| {
        format!("{}:{}", found["uri"].as_str().unwrap().rsplit('/').next().unwrap(), found["range"]["start"]["line"])
    };
    assert_eq!(place(definition("job \"a\" extends \"t‸\" {}")), "site.accel:1");
    assert_eq!(place(definition("job \"a\" { image = \"a:\\(t‸ag)\" }")), "site.accel:0");
    assert_eq!(place(definition("let n = 1\nfor n in [1] {\n job \"a\" { chips = n‸ } }")), "a.accel:2");

    let outline = editor.at("documentSymbol", "let a = 1\njob \"j\" { mount \"/m\" {} }‸");
    assert_eq!(
        json!([outline[0]["name"], outline[1]["name"], outline[1]["children"][0]["name"]]),
        json!(["a", "j", "/m"])
    );
    assert_eq!(editor.at("formatting", "let a=1‸")[0]["newText"], "let a = 1\n");
    assert_eq!(editor.at("formatting", "let a=‸"), Value::Null);
    let fixes = editor.at("codeAction", &format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"h1OO‸\" }}"));
    assert_eq!(fixes[0]["edit"]["changes"][editor.uri("a.accel")][0]["newText"], "\"h100\"");
}

#[test]
fn a_bad_request_never_ends_the_server() {
    let mut editor = Editor::new();
    editor.server.stdin.as_mut().unwrap().write_all(b"Content-Length: 5\r\n\r\n{oops").unwrap();
    editor.send(Notification::new("textDocument/didOpen".into(), json!(7)));
    assert_eq!(
        [editor.ask("textDocument/hover", json!({})), editor.ask("nonsense", Value::Null)],
        [Err(-32602), Err(-32601)]
    );
    editor.open("a.accel", "job");
    let far_away =
        json!({ "textDocument": { "uri": editor.uri("a.accel") }, "position": { "line": 99, "character": 99 } });
    assert!(editor.ask("textDocument/completion", far_away).is_ok());
    assert_eq!(editor.ask("shutdown", Value::Null), Ok(Value::Null));
    editor.send(Notification::new("exit".into(), Value::Null));
    assert!(editor.server.wait().unwrap().success());
}
