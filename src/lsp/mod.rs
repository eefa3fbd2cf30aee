//! The language server. It has no rules of its own: it shows the compiler's diagnostics and the schema's docs.
#![allow(clippy::disallowed_methods)]

mod completion;
mod cursor;
mod diagnostics;
mod navigation;
mod positions;
mod workspace;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    DocumentSymbolParams, TextDocumentContentChangeEvent as Change, TextDocumentPositionParams, TextEdit, Uri,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::base::source::SourceFile;
use crate::lang::syntax;
use workspace::Workspace;

/// Serves on standard input and output until the client says `exit` or goes away.
pub fn serve() -> ExitCode {
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    let mut server = LanguageServer::default();
    // lsp-server's own reading thread ends at the first message that is not JSON, so the loop is here.
    loop {
        let replies = match Message::read(&mut input) {
            Ok(Some(Message::Request(request))) => vec![server.answer(request).into()],
            Ok(Some(Message::Notification(notification))) if notification.method == "exit" => break,
            Ok(Some(Message::Notification(notification))) => {
                catch_unwind(AssertUnwindSafe(|| server.notice(notification))).ok().flatten().unwrap_or_default()
            }
            Ok(Some(Message::Response(_))) => continue,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => continue,
            Ok(None) | Err(_) => break,
        };
        if replies.iter().any(|reply| reply.write(&mut output).is_err()) {
            break;
        }
    }
    if server.is_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[derive(Default)]
struct LanguageServer {
    workspace: Workspace,
    published: diagnostics::Published,
    is_shut_down: bool,
}

type Refusal = (ErrorCode, String);

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Refusal> {
    serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

impl LanguageServer {
    fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        let result = catch_unwind(AssertUnwindSafe(|| self.dispatch(&method, params)));
        match result.unwrap_or_else(|_| Err((ErrorCode::InternalError, "accelc failed on this request".into()))) {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        }
    }

    fn dispatch(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let workspace = &self.workspace;
        let cursor = |params| parse::<TextDocumentPositionParams>(params).map(|place| workspace.cursor(&place));
        Ok(match method {
            "initialize" => {
                self.workspace.set_root(params["rootUri"].as_str().or(params["workspaceFolders"][0]["uri"].as_str()));
                capabilities()
            }
            "shutdown" => {
                self.is_shut_down = true;
                Value::Null
            }
            "textDocument/completion" => json!(cursor(params)?.map(|cursor| completion::complete(workspace, &cursor))),
            "textDocument/hover" => json!(cursor(params)?.and_then(|cursor| navigation::hover(workspace, &cursor))),
            "textDocument/definition" => {
                json!(cursor(params)?.and_then(|cursor| navigation::definition(workspace, &cursor)))
            }
            "textDocument/documentSymbol" => json!(
                workspace.program(&parse::<DocumentSymbolParams>(params)?.text_document.uri).map(navigation::outline)
            ),
            "textDocument/formatting" => {
                json!(workspace.program(&parse::<DocumentSymbolParams>(params)?.text_document.uri).and_then(format))
            }
            "textDocument/codeAction" => json!(self.published.fixes(&parse::<CodeActionParams>(params)?)),
            _ => return Err((ErrorCode::MethodNotFound, format!("accelc has no method `{method}`"))),
        })
    }

    /// The notifications that one from the client leads to.
    fn notice(&mut self, Notification { method, params }: Notification) -> Option<Vec<Message>> {
        let changed: Option<Uri> = match method.as_str() {
            "textDocument/didOpen" => {
                let document = parse::<DidOpenTextDocumentParams>(params).ok()?.text_document;
                self.workspace.set(document.uri.clone(), document.text);
                Some(document.uri)
            }
            "textDocument/didChange" => {
                let params = parse::<DidChangeTextDocumentParams>(params).ok()?;
                let uri = params.text_document.text_document_identifier.uri;
                for change in params.content_changes {
                    match change {
                        Change::TextDocumentContentChangePartial(part) => {
                            self.workspace.edit(&uri, part.range, &part.text)
                        }
                        Change::TextDocumentContentChangeWholeDocument(whole) => {
                            self.workspace.set(uri.clone(), whole.text)
                        }
                    }
                }
                Some(uri)
            }
            "textDocument/didClose" => {
                let uri = parse::<DidCloseTextDocumentParams>(params).ok()?.text_document.uri;
                self.workspace.close(&uri);
                Some(uri)
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return None,
        };
        let updates = self.published.refresh(&self.workspace, changed.as_ref());
        Some(
            updates
                .into_iter()
                .map(|update| Notification::new("textDocument/publishDiagnostics".into(), update).into())
                .collect(),
        )
    }
}

fn capabilities() -> Value {
    json!({
        "serverInfo": { "name": "accelc", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": { "openClose": true, "change": 1, "save": true },
            "completionProvider": { "triggerCharacters": ["\"", ".", "="] },
            "hoverProvider": true,
            "definitionProvider": true,
            "documentSymbolProvider": true,
            "documentFormattingProvider": true,
            "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        },
    })
}

/// A file with a syntax error is left alone.
fn format(file: &SourceFile) -> Option<Vec<TextEdit>> {
    let formatted =
        syntax::parse(&file.text, Default::default(), 0).1.is_empty().then(|| syntax::format(&file.text))?;
    Some(
        (formatted != file.text)
            .then(|| TextEdit { range: positions::range(file, 0..file.text.len()), new_text: formatted })
            .into_iter()
            .collect(),
    )
}
