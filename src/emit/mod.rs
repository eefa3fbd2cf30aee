//! Renders fragments through the templates in stdlib/templates.

mod context;
mod shell;
mod templates;

use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, digest};

use crate::lower::{self, Lowered, Object};
use crate::plan::{Derived, Fragment, Target, Workload};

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
    /// Where it goes under `-o`.
    pub fn path(&self) -> String {
        let folders = self.cluster.iter().chain(&self.namespace).flat_map(|folder| [folder.as_str(), "/"]);
        folders.chain([self.name.as_str(), if self.is_script { ".sbatch" } else { ".yaml" }]).collect()
    }
}

pub fn workload(workload: &Workload) -> Output {
    let (mut text, mut found) = (String::new(), Vec::new());
    let mut claims = workload.kind().map(|kind| (kind.derives)(workload)).unwrap_or_default();
    match lower::lower(workload) {
        Lowered::Script(script) => text = render(script),
        Lowered::Manifest(objects) => {
            let identities: Vec<_> = objects.iter().map(|object| object.identity.clone()).collect();
            let documents = documents(objects);
            for (document, identity) in documents.iter().zip(identities) {
                found.extend(check_size(document, &identity.kind, workload.name.span));
                claims.push(identity);
            }
            text.reserve_exact(documents.iter().map(|document| document.len() + 4).sum());
            text.extend(documents.iter().flat_map(|document| ["---\n", document]));
        }
    }
    Output {
        name: workload.object_name.clone(),
        span: workload.name.span,
        cluster: workload.cluster.as_ref().map(|cluster| cluster.name.clone()),
        namespace: workload.namespace().cloned(),
        is_script: matches!(workload.target, Target::Slurm(_)),
        text,
        claims,
        found,
    }
}

/// The objects of a workload as data. A batch script has none.
pub fn objects(workload: &Workload) -> Vec<Data> {
    let Lowered::Manifest(objects) = lower::lower(workload) else { return Vec::new() };
    documents(objects).iter().map(|document| read_back(document)).collect()
}

fn documents(objects: Vec<Object>) -> Vec<String> {
    let mut documents: Vec<String> = Vec::with_capacity(objects.len());
    for Object { mut fragment, is_held, .. } in objects {
        if let Some(holder) = documents.last().filter(|_| is_held) {
            fragment.fields.set("holder_digest", digest([holder.as_str()], 16));
        }
        documents.push(render(fragment));
    }
    documents
}

/// A fragment's text, at column 0.
pub fn render(fragment: Fragment) -> String {
    templates::render(&fragment.into(), 0)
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
    if text_bytes(&data) > limits::OBJECT_BYTES {
        let message = format!(
            "this {kind} holds {} KiB of text, more than the limit of 1.5 MiB that Kubernetes stores",
            text_bytes(&data) >> 10
        );
        return Some(Diagnostic::new(Code::Limit, span, message).help("put large values in the image, or on a volume"));
    }
    let json = serde_json::to_string(&data).ok()?;
    // kubectl writes these three as \u escapes.
    let bytes = json.len() + 5 * json.matches(['<', '>', '&']).count();
    let message = format!(
        "this {kind} is {} KiB as JSON, more than the 256 KiB that plain `kubectl apply` can record",
        bytes >> 10
    );
    (bytes > limits::ANNOTATION_BYTES)
        .then(|| Diagnostic::new(Code::LargeObject, span, message).help("apply it with `kubectl apply --server-side`"))
}

/// The least that any encoding takes.
fn text_bytes(data: &Data) -> usize {
    let inner = data.items().iter().chain(data.entries().iter().map(|(_, value)| value));
    data.text().map_or(0, str::len) + inner.map(text_bytes).sum::<usize>()
}
