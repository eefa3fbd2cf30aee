//! Hover, go to definition, and the outline.

use lsp_types::{Contents, DocumentSymbol, Hover, Location, MarkupContent, MarkupKind, SymbolKind, Uri};

use super::cursor::Cursor;
use super::positions;
use super::workspace::Workspace;
use crate::base::source::{SourceFile, Span, Spanned};
use crate::lang::eval::{FUNCTIONS, SELF_FIELDS, Session};
use crate::lang::syntax;
use crate::lang::syntax::ast::{Body, Item};
use crate::lang::syntax::tokens::TokenKind;
use crate::project::{Project, SCHEMA};
use crate::report::chips::Facts;
use crate::report::machines::MachineFacts;
use crate::report::models::ModelFacts;
use crate::report::plan::Row;

pub fn hover(workspace: &Workspace, cursor: &Cursor<'_>) -> Option<Hover> {
    let token = cursor.token.filter(|token| token.kind != TokenKind::Comment)?;
    let evaluated = |work: &dyn Fn(&Project<'_, '_>) -> Option<String>| {
        workspace.open(cursor.uri, None, &Session::default(), work).flatten()
    };
    let word = &cursor.file.text[cursor.word()];
    let first = cursor.current_item().first().unwrap_or(&token).text;
    let value = match (cursor.block(), cursor.field().map(|field| field.name)) {
        _ if cursor.follows_self() => {
            SELF_FIELDS.iter().find(|(name, _)| *name == word).map(|(name, doc)| format!("`self.{name}`\n\n{doc}"))
        }
        _ if cursor.next() == "(" => {
            FUNCTIONS.iter().find(|(name, ..)| *name == word).map(|(_, usage, doc)| format!("`{usage}`\n\n{doc}"))
        }
        (Some(None), _) if matches!(first, "job" | "service") => evaluated(&|project| workloads(project, token.start))
            .or_else(|| Some(SCHEMA.block(None, first)?.doc.into())),
        (_, Some("accelerator")) => evaluated(&|project| chip(project, cursor.string()?)),
        (_, Some("machine_type")) => evaluated(&|project| machine(project, cursor.string()?)),
        (_, Some("network" | "fabric")) => evaluated(&|project| fabric(project, cursor.string()?)),
        (_, Some("model")) => evaluated(&|project| model(project, cursor.string()?)),
        (Some(Some(block)), _) if cursor.starts_item() && matches!(cursor.next(), "=" | "+=") => {
            block.field(word).map(|field| format!("`{word}`: {}\n\n{}", field.ty.describe(), field.doc))
        }
        (Some(within), _) if cursor.starts_item() => SCHEMA.block(within, word).map(|block| block.doc.into()),
        _ => None,
    }?;
    Some(Hover {
        contents: Contents::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value }),
        range: Some(positions::range(cursor.file, token.range())),
    })
}

/// What the block at `offset` comes to. In a loop, the first few turns stand for all.
fn workloads(project: &Project<'_, '_>, offset: usize) -> Option<String> {
    const MOST: usize = 4;
    let mut rows = Vec::new();
    let mut all = 0;
    project.check(|declaration, workload| {
        if declaration.block.span.range().contains(&offset) {
            all += 1;
            rows.extend(
                workload.groups.iter().filter(|_| all <= MOST).map(|group| Row::of(&workload, group).summary()),
            );
        }
    });
    rows.extend((all > MOST).then(|| format!("and {} more", all - MOST)));
    (all > 0).then(|| rows.join("\n\n"))
}

fn chip(project: &Project<'_, '_>, name: &str) -> Option<String> {
    let chip = project.catalog.choice(&project.modules[0], &Spanned::new(name.into(), Span::default()))?.chip;
    let figures = Facts::of(&chip).figures().map(|(what, figure)| format!("- {what}: {figure}\n")).concat();
    Some(format!("**{}** ({}): {}\n\n{figures}", chip.name, chip.vendor, chip.description))
}

fn machine(project: &Project<'_, '_>, name: &str) -> Option<String> {
    let known = project.catalog.machine(&project.modules[0], name)?;
    let figures = MachineFacts::of(&known).figures().map(|(what, figure)| format!("- {what}: {figure}\n")).concat();
    Some(format!("**{}** ({})\n\n{figures}", known.machine.name, known.machine.platform))
}

fn fabric(project: &Project<'_, '_>, name: &str) -> Option<String> {
    let fabric = project.catalog.fabrics(&project.modules[0]).into_iter().find(|fabric| fabric.name == name)?;
    let installers = fabric.installers.iter().map(|installer| format!("- needs {installer}\n"));
    let sources = fabric.sources.iter().map(|(_, source)| format!("- source: {source}\n"));
    Some(format!("**{name}**: {}\n\n{}", fabric.description, installers.chain(sources).collect::<String>()))
}

fn model(project: &Project<'_, '_>, name: &str) -> Option<String> {
    let model = project.catalog.model(&project.modules[0], name)??;
    let figures: String =
        ModelFacts::of(&model).figures().iter().map(|(what, figure)| format!("- {what}: {figure}\n")).collect();
    Some(format!("**{}**\n\n{figures}", model.name))
}

pub fn definition(workspace: &Workspace, cursor: &Cursor<'_>) -> Option<Location> {
    let word = &cursor.file.text[cursor.word()];
    let name = cursor.string().filter(|_| !cursor.is_in_insertion());
    if let Some(own) = cursor
        .definitions()
        .into_iter()
        .rfind(|defined| defined.text == word && name.is_none() && !cursor.follows_self())
    {
        return Some(Location { uri: cursor.uri.clone(), range: positions::range(cursor.file, own.range()) });
    }
    let item = cursor.current_item();
    if cursor.previous(1) == "import" || cursor.previous(2) == "file" {
        let path = cursor.file.path.as_ref()?.with_file_name(name?).canonicalize().ok()?;
        return Some(Location { uri: Uri::from_file_path(path).ok()?, range: Default::default() });
    }
    let session = Session::default();
    let span = workspace.open(cursor.uri, None, &session, |project| {
        let module = &project.modules[0];
        let Some(name) = name else {
            return module.imports.iter().find_map(|import| Some(import.body.bindings.get(word)?.name.span));
        };
        let may_be_template = item.iter().any(|token| matches!(token.text, "extends" | "defaults"));
        let keywords = may_be_template.then_some("template").into_iter().chain(item.first().map(|first| first.text));
        keywords
            .flat_map(|keyword| module.visible(keyword))
            .find(|declaration| declaration.name.value == name)
            .map(|declaration| declaration.name.span)
    })??;
    let file = session.sources.get(span.file);
    Some(Location { uri: workspace.uri_of(&file, cursor.uri)?, range: positions::range(&file, span.range()) })
}

pub fn outline(file: &SourceFile) -> Vec<DocumentSymbol> {
    symbols(&syntax::parse(&file.text, Default::default(), 0).0, file)
}

fn symbols(body: &Body, file: &SourceFile) -> Vec<DocumentSymbol> {
    #[expect(deprecated, reason = "the struct has no default, so its deprecated field must be named")]
    let symbol = |name: &str, detail: Option<&str>, kind, whole: Span, selected: Span, children| DocumentSymbol {
        name: name.into(),
        detail: detail.map(String::from),
        kind,
        tags: None,
        deprecated: None,
        range: positions::range(file, whole.range()),
        selection_range: positions::range(file, selected.range()),
        children,
    };
    let mut all: Vec<_> = body
        .bindings
        .values()
        .map(|binding| symbol(&binding.name, None, SymbolKind::Variable, binding.name.span, binding.name.span, None))
        .collect();
    for item in &body.items {
        match item {
            Item::Block(block) => {
                let selected = block.name.as_ref().map_or(block.keyword.span, |name| name.span);
                let name = Some(file.text[selected.range()].trim_matches(['"', '\'']))
                    .filter(|name| !name.trim().is_empty())
                    .unwrap_or(&block.keyword);
                all.push(symbol(
                    name,
                    Some(&block.keyword),
                    SymbolKind::Struct,
                    block.span,
                    selected,
                    block.body.as_ref().map(|body| symbols(body, file)),
                ));
            }
            Item::For(_, inside) => all.extend(symbols(inside, file)),
            Item::If(_, then, otherwise) => {
                all.extend(std::iter::once(then).chain(otherwise).flat_map(|branch| symbols(branch, file)))
            }
            Item::Import(_) | Item::Field(_) => {}
        }
    }
    all.sort_by_key(|symbol| (symbol.range.start.line, symbol.range.start.character));
    all
}
