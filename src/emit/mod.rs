//! Renders fragments through the templates in stdlib/templates.

mod context;
mod stencil;
mod templates;

use std::sync::Arc;

use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, digest};

use crate::lower::{self, Lowered, Object};
use crate::plan::{Derived, Fragment, Workload};

/// The text of one workload, and what is needed to give it a place.
#[derive(Debug)]
pub struct Output {
    pub name: Text,
    pub span: Span,
    pub cluster: Option<Text>,
    pub namespace: Option<Text>,
    pub is_script: bool,
    pub text: String,
    /// The objects, by resource and name, that no other workload of its namespace may have.
    pub claims: Vec<Derived>,
    pub found: Vec<Diagnostic>,
}

impl Output {
    /// The objects of a manifest, as data.
    pub fn objects(&self) -> Vec<Data> {
        // A document keeps its last line end, which may be that of a file in it.
        let documents = self.text.split_inclusive("\n---\n");
        documents
            .map(|text| read_back(if text.ends_with("\n---\n") { &text[..text.len() - "---\n".len()] } else { text }))
            .collect()
    }

    /// Where it goes under `-o`.
    pub fn path(&self) -> String {
        let folders = self.cluster.iter().chain(&self.namespace).flat_map(|folder| [folder.as_str(), "/"]);
        folders.chain([self.name.as_str(), if self.is_script { ".sbatch" } else { ".yaml" }]).collect()
    }
}

pub fn workload(workload: &Workload) -> Output {
    let mut text = String::new();
    let mut found = Vec::new();
    let mut claims: Vec<Derived> =
        workload.own_objects().flat_map(|object| (object.owner.kind.derives)(object)).collect();
    match lower::lower(workload) {
        Lowered::Scripts(mut scripts) => {
            let later: Data = scripts.drain(1..).map(render).collect();
            scripts[0].fields.set("later_scripts", later);
            text = render(scripts.remove(0));
        }
        Lowered::Manifest(objects) => {
            write_documents(&mut text, objects, |document, identity| {
                found.extend(check_size(document, &identity.kind, workload.name.span));
                claims.push(identity);
            });
        }
    }
    // All outputs are held until the end.
    text.shrink_to_fit();
    Output {
        name: workload.object_name.clone(),
        span: workload.name.span,
        cluster: workload.cluster.as_ref().map(|cluster| cluster.name.clone()),
        namespace: workload.namespace().cloned(),
        is_script: workload.is_on_slurm(),
        text,
        claims,
        found,
    }
}

/// The objects of a workload as data. A batch script has none.
pub fn objects(workload: &Workload) -> Vec<Data> {
    let Lowered::Manifest(objects) = lower::lower(workload) else { return Vec::new() };
    let mut all = Vec::new();
    write_documents(&mut String::new(), objects, |document, _| all.push(read_back(document)));
    all
}

/// Adds the objects to a stream of YAML. `written` sees the text of each.
fn write_documents(out: &mut String, objects: Vec<Object>, mut written: impl FnMut(&str, Derived)) {
    let mut start = out.len();
    for Object { identity, mut fragment, is_held } in objects {
        if is_held {
            fragment.fields.set("holder_digest", digest([&out[start..]], 16));
        }
        out.push_str("---\n");
        start = out.len();
        stencil::write(out, &fragment, 0);
        out.push('\n');
        written(&out[start..], identity);
    }
}

/// A fragment's text, at column 0.
pub fn render(fragment: Fragment) -> String {
    if templates::is_shell(&fragment.template) {
        return templates::render(&fragment.template, Arc::new(context::Fields::of(&fragment)));
    }
    let mut text = String::new();
    stencil::write(&mut text, &fragment, 0);
    text + "\n"
}

/// A fragment whose template is written in YAML, as JSON.
pub fn render_json(fragment: Fragment) -> String {
    read_back(&render(fragment)).to_json()
}

/// Only for accelc's own output, which quotes all that serde_yaml and Kubernetes would read differently.
fn read_back(text: &str) -> Data {
    serde_yaml::from_str(text).unwrap_or_else(|error| unreachable!("a template wrote invalid YAML: {error}\n{text}"))
}

fn check_size(document: &str, kind: &str, span: Span) -> Option<Diagnostic> {
    // Reading it back is slow. JSON takes at most six bytes for one of YAML's, and only one for a letter or a digit.
    let most = || document.bytes().map(|byte| if byte.is_ascii_alphanumeric() { 1 } else { 6 }).sum::<usize>();
    let data = (document.len() * 6 > limits::ANNOTATION_BYTES && most() > limits::ANNOTATION_BYTES)
        .then(|| read_back(document))?;
    let json = serde_json::to_string(&data).ok()?;
    // Kubernetes stores its own kinds in a compact form, and those of an operator as JSON.
    let is_operators = data.get("apiVersion").text().is_some_and(|version| version.contains('.'));
    let stored = if is_operators { json.len() } else { text_bytes(&data) };
    if stored > limits::OBJECT_BYTES {
        let message =
            format!("this {kind} takes {} KiB, more than the limit of 1.5 MiB that Kubernetes stores", stored >> 10);
        let help = "put large values in the image or on a volume, or split the job";
        return Some(Diagnostic::new(Code::Limit, span, message).help(help));
    }
    // kubectl writes these three as \u escapes.
    let bytes = json.len() + 5 * json.matches(['<', '>', '&']).count();
    let message = format!(
        "this {kind} is {} KiB as JSON, more than the 256 KiB that plain `kubectl apply` can record",
        bytes >> 10
    );
    (bytes > limits::ANNOTATION_BYTES).then(|| {
        Diagnostic::new(Code::LargeObject, span, message)
            .topic(Topic::LargeObject)
            .help("apply it with `kubectl apply --server-side`")
    })
}

/// The least that any encoding takes.
fn text_bytes(data: &Data) -> usize {
    let inner = data.items().iter().chain(data.entries().iter().map(|(_, value)| value));
    data.text().map_or(0, str::len) + inner.map(text_bytes).sum::<usize>()
}
