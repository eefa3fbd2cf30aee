//! Holds the names of a file's blocks and fields against the schema, in every branch and every template, used or not.

use super::{BlockSpec, Schema};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{and_list, or_list};
use crate::lang::syntax::ast::{Block, Body, ExprKind, Field, Item, Literal, Name};

pub fn check_vocabulary(schema: &Schema, body: &Body, with_workloads: bool, report: &Reporter) {
    Proofreader { schema, with_workloads, report }.body(body, None);
}

struct Proofreader<'l> {
    schema: &'l Schema,
    with_workloads: bool,
    report: &'l Reporter,
}

impl Proofreader<'_> {
    fn body(&self, body: &Body, within: Option<&'static BlockSpec>) {
        for item in &body.items {
            match item {
                Item::Import(_) => {}
                Item::Field(field) => self.field(field, within),
                Item::Block(block) => self.block(block, within),
                Item::For(_, body) => self.body(body, within),
                Item::If(_, then, otherwise) => {
                    for body in std::iter::once(then).chain(otherwise) {
                        self.body(body, within);
                    }
                }
            }
        }
    }

    fn field(&self, field: &Field, within: Option<&'static BlockSpec>) {
        let name = &field.name;
        let error = |message: String| Diagnostic::new(Code::UnknownField, name.span, message);
        let unsets = matches!(field.value.kind, ExprKind::Literal(Literal::Null));
        self.report.push(match within {
            None => error(format!("the field `{}` is outside any block", name.value))
                .help(format!("to name a value, write `let {} = …`", name.value)),
            Some(spec) if spec.field(name).is_some() => return,
            Some(spec) => match spec.block(name) {
                Some(_) if unsets => return,
                Some(block) => error(format!("`{}` is a block, not a field", name.value))
                    .help(format!("write {}, without `=`", outline(block))),
                None => self.unknown(name, "field", spec),
            },
        });
    }

    fn block(&self, block: &Block, within: Option<&'static BlockSpec>) {
        let keyword = &block.keyword;
        if block.broken || (!self.with_workloads && matches!(keyword.as_str(), "job" | "service")) {
            return;
        }
        let error = |message: String| Diagnostic::new(Code::UnknownField, keyword.span, message);
        let Some(spec) = self.schema.block(within, keyword) else {
            return self.report.push(match within {
                None => error(format!("there is no block `{}` at the top level", keyword.value))
                    .suggest_name(keyword, self.schema.top_level.iter().map(|spec| spec.keyword)),
                Some(outer) if outer.field(keyword).is_some() && block.name.is_none() => {
                    error(format!("`{}` is a field, not a block", keyword.value))
                        .help(format!("write `{} = {{ … }}`", keyword.value))
                        .fix(format!("{} =", keyword.value))
                }
                Some(_) if self.schema.block(None, keyword).is_some() => {
                    error(format!("a {} cannot stand inside another block", keyword.value))
                        .help("move it to the top level")
                }
                Some(outer) => self.unknown(keyword, "block", outer),
            });
        };
        let misshapen = |problem: &str| {
            self.report.push(
                Diagnostic::new(Code::Syntax, keyword.span, format!("`{}` {problem}", keyword.value))
                    .help(format!("write {}", outline(spec))),
            );
        };
        match (&block.name, spec.name, &block.body) {
            (None, Some(what), _) => misshapen(&format!("needs its {what}")),
            (Some(_), None, _) => misshapen("takes no name"),
            (.., None) if within.is_none() => misshapen("cannot be dropped: only inner blocks are inherited"),
            (.., None) => {}
            (.., Some(body)) => self.body(body, Some(spec)),
        }
    }

    fn unknown(&self, name: &Name, what: &str, spec: &'static BlockSpec) -> Diagnostic {
        let error = Diagnostic::new(
            Code::UnknownField,
            name.span,
            format!("`{}` has no {what} `{}`", spec.keyword, name.value),
        );
        if !self.report.wants_suggestions() {
            return error;
        }
        let has_it = |other: &&&BlockSpec| !other.is_template() && other.has(name);
        let holders: Vec<String> =
            self.schema.all.iter().filter(has_it).map(|other| format!("`{}`", other.keyword)).collect();
        match self.schema.meant_by(spec, name) {
            Some(meant) if holders.is_empty() => error.help(format!("did you mean `{meant}`?")).fix(meant),
            Some(meant) => error.help(format!("it belongs in {}; did you mean `{meant}`?", or_list(holders))),
            None if !holders.is_empty() => error.help(format!("it belongs in {}", or_list(holders))),
            None => match spec.otherwise {
                Some(help) => error.help(help),
                None => error.help(format!("its fields are {}", and_list(spec.own_fields().map(|field| field.name)))),
            },
        }
    }
}

fn outline(spec: &BlockSpec) -> String {
    format!("`{} {}{{ … }}`", spec.keyword, spec.name.map(|what| format!("\"{what}\" ")).unwrap_or_default())
}
