//! What can be typed at the cursor.

use std::rc::Rc;

use lsp_types::{CompletionItem, CompletionItemKind as Kind, CompletionItemTextEdit, Documentation, TextEdit};

use super::cursor::Cursor;
use super::positions;
use super::workspace::Workspace;
use crate::base::source::Spanned;
use crate::base::text::count;
use crate::catalog::{Choice, MachineChoice, Network, ShapeRequest, Torus};
use crate::lang::eval::{FUNCTIONS, SELF_FIELDS, Session, This};
use crate::lang::schema::{BlockSpec, Type, Wanted};
use crate::lang::syntax::tokens::TokenKind;
use crate::plan::fields;
use crate::project::{Project, SCHEMA};
use crate::resolve::blocks;

/// A label, what kind of thing it is, and a few words about it.
type Offer = (String, Kind, String);

pub fn complete(workspace: &Workspace, cursor: &Cursor<'_>) -> Vec<CompletionItem> {
    let evaluated = |work: &dyn Fn(&Project<'_, '_>) -> Vec<Offer>| {
        workspace.open(cursor.uri, Some(cursor.mended_text()), &Session::default(), work).unwrap_or_default()
    };
    let field = cursor.field();
    let item = cursor.current_item();
    let is_extended = item.iter().any(|token| token.text == "extends");
    let (offers, are_strings) = match field.map(|field| (field.name, field.ty)) {
        _ if cursor.token.is_some_and(|token| token.kind == TokenKind::Comment) => (Vec::new(), false),
        _ if cursor.follows_self() => {
            (SELF_FIELDS.iter().map(|(name, doc)| ((*name).into(), Kind::Property, (*doc).into())).collect(), false)
        }
        _ if cursor.is_in_insertion() => (evaluated(&|project| names(project, cursor)), false),
        _ if cursor.starts_item() => (cursor.block().map(items).unwrap_or_default(), false),
        _ if is_extended => {
            (evaluated(&|project| [declared(project, "template"), declared(project, item[0].text)].concat()), true)
        }
        Some(("accelerator" | "model" | "cluster", _)) => (evaluated(&|project| declared(project, item[0].text)), true),
        Some(("machine_type", _)) => (evaluated(&|project| declared(project, "machine")), true),
        Some(("network" | "fabric", _)) => (evaluated(&|project| declared(project, "network")), true),
        Some(("defaults", _)) => (evaluated(&|project| declared(project, "template")), true),
        Some((name @ ("topology" | "chips_per_node" | "share"), _)) => (
            evaluated(&|project| chip_here(project, cursor).map(|choice| of_chip(&choice, name)).unwrap_or_default()),
            name == "share" || cursor.string().is_some(),
        ),
        Some((_, Type::Choice(choices))) => {
            (choices().iter().map(|choice| ((*choice).into(), Kind::EnumMember, String::new())).collect(), true)
        }
        _ if cursor.string().is_some() => (Vec::new(), false),
        _ => (evaluated(&|project| names(project, cursor)), false),
    };
    let (replaced, quotes) = match cursor.token.filter(|_| are_strings && cursor.string().is_some()) {
        Some(token) if token.kind == TokenKind::String => (token.start + 1..token.end() - 1, ("", "")),
        Some(token) => (token.start + 1..cursor.offset.max(token.start + 1), ("", "\"")),
        None => (cursor.word(), if are_strings { ("\"", "\"") } else { ("", "") }),
    };
    let range = positions::range(cursor.file, replaced);
    let item = |(index, (label, kind, doc)): (usize, Offer)| CompletionItem {
        kind: Some(kind),
        detail: doc.split(". ").next().map(String::from).filter(|detail| !detail.is_empty()),
        documentation: doc.contains(". ").then_some(Documentation::String(doc)),
        sort_text: Some(format!("{index:04}")),
        text_edit: Some(CompletionItemTextEdit::TextEdit(TextEdit {
            range,
            new_text: format!("{}{label}{}", quotes.0, quotes.1),
        })),
        label,
        ..CompletionItem::default()
    };
    offers.into_iter().enumerate().map(item).collect()
}

/// What can start an item in a block, or at the top level.
fn items(within: Option<&'static BlockSpec>) -> Vec<Offer> {
    let (fields, blocks) = within.map_or((Vec::new(), SCHEMA.top_level.clone()), |spec| SCHEMA.offered(spec));
    let words = ["let", "for", "if", "import", "param"].into_iter().take(if within.is_some() { 3 } else { 5 });
    let fields = fields.into_iter().map(|field| (field.name.into(), Kind::Field, field.doc.into()));
    let blocks = blocks.into_iter().map(|block| (block.keyword.into(), Kind::Struct, block.doc.into()));
    fields.chain(blocks).chain(words.map(|word| (word.into(), Kind::Keyword, String::new()))).collect()
}

fn names(project: &Project<'_, '_>, cursor: &Cursor<'_>) -> Vec<Offer> {
    let imported =
        project.modules[0].imports.iter().flat_map(|import| import.body.bindings.keys()).map(|name| name.to_string());
    let values = cursor.definitions().into_iter().rev().map(|name| name.text.to_owned()).chain(imported);
    let functions =
        FUNCTIONS.iter().map(|(name, usage, doc)| ((*name).into(), Kind::Function, format!("{usage}. {doc}")));
    let words = ["self", "true", "false", "null", "if"].map(|word| (word.into(), Kind::Keyword, String::new()));
    values.map(|name| (name, Kind::Variable, String::new())).chain(functions).chain(words).collect()
}

/// The blocks of a kind that the file can name, the standard library's included.
fn declared(project: &Project<'_, '_>, keyword: &str) -> Vec<Offer> {
    let catalog = project.catalog;
    let module = &project.modules[0];
    match keyword {
        "accelerator" => catalog
            .chips(module)
            .iter()
            .map(|chip| (chip.name.to_string(), Kind::EnumMember, chip.description.to_string()))
            .collect(),
        "machine" => {
            let about = |each: &MachineChoice| {
                format!("{} × {} on {}", each.machine.chips, each.chip.name, each.machine.platform)
            };
            catalog
                .machines(module)
                .iter()
                .map(|each| (each.machine.name.to_string(), Kind::EnumMember, about(each)))
                .collect()
        }
        "network" => {
            let words = Network::WORDS.map(|word| (word.into(), Kind::EnumMember, String::new()));
            words.into_iter().chain(declared(project, "fabric")).collect()
        }
        "fabric" => catalog
            .fabrics(module)
            .iter()
            .map(|fabric| (fabric.name.to_string(), Kind::EnumMember, fabric.description.to_string()))
            .collect(),
        "model" => catalog
            .models(module)
            .iter()
            .map(|model| (model.name.to_string(), Kind::EnumMember, model.hf_id.as_deref().unwrap_or_default().into()))
            .collect(),
        _ => module
            .visible(keyword)
            .take(1_000)
            .map(|declaration| (declaration.name.to_string(), Kind::Reference, keyword.into()))
            .collect(),
    }
}

/// The chip of the block around the cursor, whether it is written there, computed or inherited.
fn chip_here(project: &Project<'_, '_>, cursor: &Cursor<'_>) -> Option<Choice> {
    let catalog = project.catalog;
    let module = &project.modules[0];
    let evaluated = || {
        let declaration = module
            .declarations()
            .iter()
            .find(|declaration| declaration.block.span.range().contains(&cursor.current_item()[0].start))?;
        let stack = catalog.evaluator.stack_of(declaration);
        let this = Rc::new(This::named(&declaration.name));
        catalog
            .reader
            .read(&stack, &blocks::JOB, &declaration.name, &this, Wanted::Only(&[fields::ACCELERATOR.name]))
            .texts_at(fields::ACCELERATOR)
            .next()
    };
    catalog.choice(
        module,
        &cursor.written_accelerator().map(|name| Spanned::new(name.into(), Default::default())).or_else(evaluated)?,
    )
}

fn of_chip(choice: &Choice, field: &str) -> Vec<Offer> {
    let chip = &choice.chip;
    match (field, &chip.torus) {
        ("share", _) => chip
            .shares
            .iter()
            .map(|share| (share.name.to_string(), Kind::EnumMember, share.resource.to_string()))
            .collect(),
        ("chips_per_node", _) => {
            chip.counts.iter().map(|chips| (chips.to_string(), Kind::Value, String::new())).collect()
        }
        (_, Some(torus)) => {
            let named = choice
                .slice
                .and_then(|_| choice.shapes(&ShapeRequest::default(), None).ok())
                .map(|shapes| vec![shapes[0].chips()]);
            let topologies =
                named.unwrap_or_else(|| torus.sizes()).into_iter().flat_map(|chips| torus.topologies(chips));
            let forms = topologies.filter_map(|topology| Some((topology, Torus::forms(chip, topology).next()?)));
            forms
                .map(|(topology, form)| {
                    (
                        topology.to_string(),
                        Kind::Value,
                        format!("{} on {}", count(form.chips(), "chip"), count(form.nodes, "host")),
                    )
                })
                .collect()
        }
        _ => Vec::new(),
    }
}
