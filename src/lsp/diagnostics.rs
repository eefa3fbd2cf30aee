//! The compiler's diagnostics as the protocol has them, and the quick fixes that go with them.

use std::collections::{BTreeMap, BTreeSet};

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, DiagnosticRelatedInformation, DiagnosticSeverity, Location,
    PublishDiagnosticsParams, TextEdit, Uri, WorkspaceEdit,
};

use super::positions;
use super::workspace::Workspace;
use crate::base::diagnostic::{Code, Diagnostic, Severity};
use crate::base::source::{Sources, Span};
use crate::lang::eval::Session;

/// An editor is no help with more than this many in one file.
const MOST: usize = 1_000;

struct Finding {
    uri: Uri,
    diagnostic: lsp_types::Diagnostic,
    fix: Option<(Uri, Vec<TextEdit>)>,
}

/// What compiling one open document gave.
#[derive(Default)]
struct Analysis {
    findings: Vec<Finding>,
    /// The files that it read.
    read: BTreeSet<Uri>,
    /// An import failed, so opening any file may mend it.
    lacks_file: bool,
}

#[derive(Default)]
pub struct Published(BTreeMap<Uri, Analysis>);

impl Published {
    /// Compiles again each document that reads `changed`, or all if that is not known. Gives what must be sent.
    pub fn refresh(&mut self, workspace: &Workspace, changed: Option<&Uri>) -> Vec<PublishDiagnosticsParams> {
        let reads_it = |uri: &Uri| {
            changed.is_none_or(|changed| {
                changed == uri || self.0.get(uri).is_none_or(|known| known.lacks_file || known.read.contains(changed))
            })
        };
        let stale: BTreeSet<Uri> = workspace.uris().chain(self.0.keys()).filter(|uri| reads_it(uri)).cloned().collect();
        let mut touched = stale.clone();
        for uri in stale {
            touched.extend(self.0.remove(&uri).into_iter().flat_map(|old| old.findings).map(|finding| finding.uri));
            if let Some(analysis) = analyse(workspace, &uri) {
                touched.extend(analysis.findings.iter().map(|finding| finding.uri.clone()));
                self.0.insert(uri, analysis);
            }
        }
        let update = |uri: Uri| PublishDiagnosticsParams {
            diagnostics: self.findings(&uri).map(|finding| finding.diagnostic.clone()).collect(),
            uri,
            version: None,
        };
        touched.into_iter().map(update).collect()
    }

    /// Two documents that import one file both find its mistakes, and each is shown once.
    fn findings<'p>(&'p self, uri: &'p Uri) -> impl Iterator<Item = &'p Finding> {
        let mut seen = rustc_hash::FxHashSet::default();
        let all = self.0.values().flat_map(|analysis| &analysis.findings).filter(move |finding| finding.uri == *uri);
        all.filter(move |finding| seen.insert((finding.diagnostic.range, &finding.diagnostic.message)))
    }

    pub fn fixes(&self, request: &CodeActionParams) -> Vec<CodeAction> {
        let is_near = |finding: &&Finding| {
            finding.diagnostic.range.start.line <= request.range.end.line
                && request.range.start.line <= finding.diagnostic.range.end.line
        };
        let action = |finding: &Finding| {
            let (uri, edits) = finding.fix.clone()?;
            Some(CodeAction {
                title: match &edits[..] {
                    [edit] if edit.new_text.is_empty() => "Remove it".into(),
                    [edit] if edit.range.start != edit.range.end => format!("Replace with `{}`", edit.new_text),
                    [opening, _] if opening.new_text == "\"" => "Put it in quotes".into(),
                    _ => "Add what is missing".into(),
                },
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(vec![finding.diagnostic.clone()]),
                is_preferred: Some(true),
                edit: Some(WorkspaceEdit { changes: Some([(uri, edits)].into()), ..WorkspaceEdit::default() }),
                ..CodeAction::default()
            })
        };
        self.findings(&request.text_document.uri).filter(is_near).filter_map(action).collect()
    }
}

fn analyse(workspace: &Workspace, uri: &Uri) -> Option<Analysis> {
    let session = Session::default();
    let files = workspace.open(uri, None, &session, |project| {
        project.build(|_, _| {});
        project.catalog.evaluator.modules().iter().map(|module| module.file).collect::<Vec<_>>()
    })?;
    let sources = &session.sources;
    let found = session.findings();
    let locate = |span: Span| {
        let file = sources.get(span.file);
        Some(Location { uri: workspace.uri_of(&file, uri)?, range: positions::range(&file, span.range()) })
    };
    Some(Analysis {
        findings: found.iter().take(MOST).flat_map(|diagnostic| findings(diagnostic, uri, sources, &locate)).collect(),
        read: files.into_iter().filter_map(|file| workspace.uri_of(&sources.get(file), uri)).collect(),
        lacks_file: found.iter().any(|diagnostic| diagnostic.code == Code::Unreadable),
    })
}

/// One for the place of the diagnostic and, if that is in an imported file, one for what it says about this document.
fn findings(
    diagnostic: &Diagnostic,
    current: &Uri,
    sources: &Sources,
    locate: &dyn Fn(Span) -> Option<Location>,
) -> Vec<Finding> {
    let related: Vec<_> = diagnostic
        .related
        .iter()
        .filter_map(|label| {
            Some(DiagnosticRelatedInformation { location: locate(label.span)?, message: label.value.clone() })
        })
        .collect();
    let primary =
        diagnostic.span.and_then(locate).unwrap_or(Location { uri: current.clone(), range: Default::default() });
    let here = related
        .iter()
        .map(|label| &label.location)
        .find(|location| location.uri == *current && primary.uri != *current)
        .cloned();
    // Replacing a string that has insertions would lose them.
    let offered =
        diagnostic.fix.iter().filter(|fix| diagnostic.edits.is_empty() && !sources.text(fix.span).contains("\\("));
    let edits =
        diagnostic.edits.iter().chain(offered).filter_map(|edit| Some((locate(edit.span)?, edit.value.clone())));
    let (uris, edits): (Vec<Uri>, Vec<TextEdit>) =
        edits.map(|(Location { uri, range }, new_text)| (uri, TextEdit { range, new_text })).unzip();
    let fix = uris.into_iter().next().map(|uri| (uri, edits));
    let finding = |Location { uri, range }| {
        let diagnostic = lsp_types::Diagnostic {
            range,
            severity: Some(match diagnostic.severity() {
                Severity::Error => DiagnosticSeverity::Error,
                Severity::Warning => DiagnosticSeverity::Warning,
                Severity::Note => DiagnosticSeverity::Information,
            }),
            code: Some(lsp_types::Code::String(diagnostic.code.as_str().into())),
            code_description: None,
            source: Some("accelc".into()),
            message: lsp_types::Message::String(
                diagnostic.help.iter().fold(diagnostic.headline(), |message, help| format!("{message}\nhelp: {help}")),
            ),
            tags: None,
            related_information: Some(related.clone()),
            data: None,
        };
        Finding { uri, diagnostic, fix: fix.clone() }
    };
    std::iter::once(primary).chain(here).map(finding).collect()
}
