//! What the targets in tests/fuzz call. It exists only under `cargo fuzz`, and is no part of the library's API.

use crate::base::diagnostic::Rendered;
use crate::base::host::{MemoryHost, decode};
use crate::catalog::Chip;
use crate::catalog::inventory::{self, Listing};
use crate::engines;
use crate::import;
use crate::kube::read;
use crate::lang::eval::Session;
use crate::lang::syntax;
use crate::project::{self, Input, Options};
use crate::rules::Objects;

fn render(session: &Session) {
    Rendered::all(&session.findings(), &session.sources, Default::default(), Default::default());
}

/// The output of a program; `None` if it has errors.
fn output_of(text: &str) -> Option<String> {
    let session = Session::default();
    let input = Input::Text { name: "fuzz".into(), text: text.into(), folder: Default::default() };
    let outputs = project::open(&session, &MemoryHost::default(), vec![input], &Options::default(), |project| {
        project.build(|_, _| {})
    });
    let has_errors = session.report.has_errors();
    render(&session);
    (!has_errors).then(|| outputs.into_iter().map(|output| output.text).collect())
}

fn with_chips(work: impl FnOnce(&[std::sync::Arc<Chip>])) {
    static CHIPS: std::sync::OnceLock<Vec<std::sync::Arc<Chip>>> = std::sync::OnceLock::new();
    let load = || {
        project::open(&Session::default(), &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
            project.catalog.chips(&project.modules[0]).to_vec()
        })
    };
    work(CHIPS.get_or_init(load));
}

/// Text as the compiler gets it from a file.
fn decoded(bytes: &[u8]) -> Option<String> {
    decode(bytes.to_vec(), "fuzz", bytes.len()).ok()
}

/// Syntax errors point into the text.
pub fn parse(bytes: &[u8]) {
    let Some(text) = decoded(bytes) else { return };
    for error in syntax::parse(&text, Default::default(), 0).1 {
        assert!(error.span.is_some_and(|span| text.get(span.range()).is_some()), "{error:?} points outside the text");
    }
}

/// What builds is YAML.
pub fn evaluate(bytes: &[u8]) {
    let Some(output) =
        decoded(bytes).and_then(|text| output_of(&text)).filter(|output| !output.contains("#!/bin/bash"))
    else {
        return;
    };
    assert!(read::objects(&output, Default::default(), &Default::default()).is_some(), "the output is YAML");
}

/// Formatting is stable, and keeps the output.
pub fn format(bytes: &[u8]) {
    let is_sound = |text: &String| syntax::parse(text, Default::default(), 0).1.is_empty();
    let Some(text) = decoded(bytes).filter(is_sound) else { return };
    let formatted = syntax::format(&text);
    assert!(is_sound(&formatted), "formatting broke the syntax:\n{formatted}");
    assert_eq!(syntax::format(&formatted), formatted);
    assert_eq!(output_of(&formatted), output_of(&text));
}

/// Any YAML can be checked and imported.
pub fn import_yaml(bytes: &[u8]) {
    let session = Session::default();
    if let Some(objects) = decoded(bytes).and_then(|text| project::read_manifest("fuzz", text, &session)) {
        project::open(&session, &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
            project.check_manifests(&Objects::new(&objects))
        });
        with_chips(|chips| drop(import::import(&objects, chips, "", &session.report)));
    }
    render(&session);
}

/// Any shell line can be read, as can the flags that it gives an engine or a launcher.
pub fn read_flags(bytes: &[u8]) {
    let Some(line) = decoded(bytes) else { return };
    let resources = serde_json::json!({ "limits": { "nvidia.com/gpu": 2 } });
    let container = serde_json::json!({ "name": "a", "command": ["sh", "-c", line], "resources": resources });
    let selector = serde_json::json!({ "nvidia.com/gpu.product": "NVIDIA-L4" });
    let spec = serde_json::json!({ "nodeSelector": selector, "containers": [container] });
    let text = serde_json::json!({ "apiVersion": "v1", "kind": "Pod", "spec": spec }).to_string();
    let session = Session::default();
    let objects = project::read_manifest("fuzz", text, &session).unwrap_or_default();
    project::open(&session, &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
        project.check_manifests(&Objects::new(&objects))
    });
    render(&session);
    let words: Vec<String> = line.split_whitespace().map(syntax::quote).collect();
    for engine in engines::ALL {
        let fields = format!("engine = \"{}\", args = [{}]", engine.name, words.join(", "));
        output_of(&format!("service \"a\" {{ accelerator = \"h100\", nodes = 2, model = \"qwen3-4b\", {fields} }}"));
    }
}

/// Any inventory can be made into pools.
pub fn read_inventory(bytes: &[u8]) {
    if let Some(listing) = decoded(bytes).and_then(|text| Listing::parse("fuzz", &text).ok()) {
        with_chips(|chips| {
            for pool in inventory::sites(vec![listing], chips).iter().flat_map(|site| &site.cluster.pools) {
                pool.describe();
            }
        });
    }
}

/// Any batch script can be judged.
pub fn read_script(bytes: &[u8]) {
    let Some(text) = decoded(bytes) else { return };
    let session = Session::default();
    project::open(&session, &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
        project.check_script("fuzz".into(), format!("#!/bin/bash\n#SBATCH -N2 --gpus-per-node=4\n{text}"));
    });
    render(&session);
}

/// Any log can be read, and nothing in it reaches the terminal as a control character.
pub fn read_log(bytes: &[u8]) {
    for found in crate::why("fuzz", bytes) {
        assert!(!found.message.contains(['\x1b', '\x07', '\r']), "{found:?}");
    }
}
