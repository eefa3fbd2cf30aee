//! The `code` block: a snapshot of a folder, and how it reaches a pod.

use std::sync::Arc;

use super::checker::Checker;
use crate::base::data::map;
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::snapshot::{self, Snapshot};
use crate::base::source::Spanned;
use crate::base::text::{Text, and_list, shown, text};
use crate::base::units::MIB;
use crate::kube::{Companion, Container, Mount, Pod, Source, Stage, names};
use crate::lang::schema::{BlockSpec, Form, List, Record, Type, keys};
use crate::plan::{CODE_FOLDER, Context, Side, UNPACKER};

keys! {
    static FIELDS;
    FROM: Text = "from", Form::TEXT, "The folder, relative to this file. Default \".\".";
    EXCLUDE: List = "exclude", Form::one_or_more(&Type::Text), "What else to leave out, as patterns of .gitignore.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "code",
    doc: "A snapshot of a folder, which travels in the output. It is the default `workdir`, and is writable.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

/// A plain `kubectl apply` copies each object into an annotation, which holds 256 KiB.
const CHARACTERS_OF_A_PIECE: usize = 240 << 10;
const PIECES_FOLDER: &str = "/accel/pieces";

pub fn read(checker: &Checker<'_, '_>, record: &Record) -> Option<Spanned<Arc<Snapshot>>> {
    let block = record.block(&BLOCK).filter(|block| !block.has_failure())?;
    let report = checker.report();
    let from = block.get(FROM).unwrap_or(Spanned::new(".".into(), block.name.span));
    let snapshot = report.ok(checker.catalog.evaluator.snapshot(&from, &block.texts(EXCLUDE)))?;
    if !snapshot.left_out.is_empty() {
        let names = and_list(snapshot.left_out.iter().map(|name| shown(name)));
        let message = format!("the snapshot leaves out what holds credentials: {names}");
        let help =
            "pass a credential with `secret(…)` or `host_env(…)`; name such a file in `exclude` to end this note";
        report.push(Diagnostic::new(Code::Habit, from.span, message).topic(Topic::CodeCredentials).help(help));
    }
    Some(Spanned::new(snapshot, block.name.span))
}

/// A router runs none of it.
fn snapshot_of<'c>(context: &Context<'c>) -> Option<&'c Spanned<Arc<Snapshot>>> {
    context.outline.code.as_ref().filter(|_| context.side != Side::Router)
}

/// Where the program finds the code.
pub fn folder(context: &Context<'_>) -> Option<Text> {
    snapshot_of(context)?;
    Some(if context.owner.is_some() { CODE_FOLDER.into() } else { "$(ACCEL_RUN)/code".into() })
}

/// By default the program starts in the code's folder, and a relative path starts there too.
pub fn workdir(written: Option<Text>, context: &Context<'_>) -> Option<Text> {
    match (folder(context), written) {
        (Some(code), Some(path)) if is_relative(&path) => Some(text!("{code}/{path}")),
        (code, written) => written.or(code),
    }
}

pub fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '$', '~'])
}

/// The ConfigMaps that carry the snapshot.
pub fn pieces(context: &Context<'_>) -> Vec<Companion> {
    let Some(code) = snapshot_of(context).filter(|_| context.owner.is_some()) else { return Vec::new() };
    let piece = |(index, text): (usize, &str)| Companion {
        kind: names::CONFIG_MAP,
        name: text!("{}-code-{}-{index}", context.outline.object_name, code.digest),
        labels: Vec::new(),
        template: "config-map",
        fields: map! { "immutable" => true, "data" => map! { snapshot::MARK => text } },
    };
    code.pieces(CHARACTERS_OF_A_PIECE).enumerate().map(piece).collect()
}

/// Gives a pod the folder, and a first container that fills it. That one has the program's own image.
pub fn add_to(pod: &mut Pod, pieces: &[Companion]) {
    if pieces.is_empty() {
        return;
    }
    let main = &pod.containers[0];
    let mut unpacker = Container {
        name: Spanned::nowhere(UNPACKER.into()),
        stage: Stage::Init,
        image: main.image.clone(),
        pull_policy: main.pull_policy.clone(),
        ..Container::default()
    };
    for (index, piece) in pieces.iter().enumerate() {
        let path = Spanned::nowhere(text!("{PIECES_FOLDER}/{index:02}"));
        unpacker.mounts.push(Mount::new(path, Source::Companion(piece.name.clone())));
    }
    let line = format!("cat {PIECES_FOLDER}/*/{} | base64 -d | tar -xzof - -C {CODE_FOLDER}", snapshot::MARK);
    unpacker.run(["sh", "-c", &line]);
    pod.helpers.insert(0, unpacker.sized(Some(Spanned::nowhere(100)), Some(Spanned::nowhere(128 * MIB))));
    pod.mounts.push(Mount::new(Spanned::nowhere(CODE_FOLDER.into()), Source::Empty));
}

/// On Kubernetes, what a job writes beside its code is lost unless it has a place to keep it.
pub fn note_if_nothing_lasts(context: &Context<'_>, own_mounts: &[Mount]) {
    let Some(code) = context.outline.code.as_ref().filter(|_| context.owner.is_some()) else { return };
    let lasts = |mount: &Mount| {
        !mount.read_only
            && matches!(mount.source, Source::Claim(_) | Source::Host(_) | Source::Nfs { .. } | Source::Bucket { .. })
    };
    if !own_mounts.iter().any(lasts) {
        let message = "what the program writes in its folder ends with the pod, and this job has no lasting volume";
        let help = "to keep checkpoints, add `mount \"/data\" { pvc = \"…\" }` and write them there";
        context.report.push(Diagnostic::new(Code::Habit, code.span, message).topic(Topic::CodeEndsWithPod).help(help));
    }
}
