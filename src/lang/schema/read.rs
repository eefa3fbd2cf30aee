//! Merges a stack of layers into a [`Record`], evaluating only the values that are wanted and not overridden.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::coerce::Coercion;
use super::{BlockSpec, FieldName, FieldSpec, Given, Record, Schema, Type};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::value::{Value, ValueKind};
use crate::lang::eval::{Evaluator, Layer, Scope, Stack, Statement, This};
use crate::lang::syntax::ast::{self, Item, Operator};

/// Which fields and inner blocks to read.
#[derive(Clone, Copy)]
pub enum Wanted<'w> {
    All,
    Only(&'w [FieldName]),
    Except(&'w [FieldName]),
}

impl Wanted<'_> {
    fn includes(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|listed| listed.0 == name),
            Self::Except(names) => !names.iter().any(|listed| listed.0 == name),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'r, 'a> {
    pub evaluator: &'r Evaluator<'a>,
    pub schema: &'static Schema,
}

impl<'a> Reader<'_, 'a> {
    pub fn read(
        self,
        stack: &Stack<'a>,
        spec: &'static BlockSpec,
        name: &Spanned<Text>,
        this: &Rc<This>,
        wanted: Wanted<'_>,
    ) -> Record {
        let gathered = Gathered::new(self, spec, stack, this, wanted);
        let fields = gathered.merge();
        let inner = gathered.blocks.values().filter(|inner| !inner.spec.inherits && !inner.dropped);
        let blocks = inner.map(|inner| self.read(&inner.stack, inner.spec, &inner.name, this, Wanted::All)).collect();
        Record { spec, name: name.clone(), fields, blocks, is_partial: gathered.is_partial }
    }

    /// The inner blocks that inherit, each with its holder's layers beneath its own. `None` if they could not be told.
    pub fn heirs(
        self,
        holder: &Stack<'a>,
        spec: &'static BlockSpec,
        this: &Rc<This>,
    ) -> Option<Vec<(Spanned<Text>, Stack<'a>)>> {
        let Some(heir) = spec.blocks.iter().find(|inner| inner.inherits) else { return Some(Vec::new()) };
        let wanted = [FieldName(heir.keyword)];
        let gathered = Gathered::new(self, spec, holder, this, Wanted::Only(&wanted));
        let on_holder = |heir: Inner<'a>| {
            let layers = holder.layers.iter().cloned().chain(heir.stack.layers).collect();
            (heir.name, Stack { layers, is_partial: heir.stack.is_partial })
        };
        let heirs = gathered.blocks.into_values().filter(|heir| !heir.dropped);
        (!gathered.is_partial).then(|| heirs.map(on_holder).collect())
    }
}

/// Where a statement stands: its layer, and its branch within that.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Position {
    layer: usize,
    branch: usize,
}

struct Setting<'a> {
    spec: &'static FieldSpec,
    /// `None` if an error hides what, if anything, is assigned.
    source: Option<(&'a ast::Field, Rc<Scope<'a>>)>,
    key: Span,
    position: Position,
}

struct Inner<'a> {
    spec: &'static BlockSpec,
    name: Spanned<Text>,
    stack: Stack<'a>,
    position: Position,
    dropped: bool,
}

struct Gathered<'g, 'a> {
    evaluator: &'g Evaluator<'a>,
    schema: &'static Schema,
    spec: &'static BlockSpec,
    wanted: Wanted<'g>,
    assignments: Vec<Setting<'a>>,
    blocks: IndexMap<(&'static str, Text), Inner<'a>, FxBuildHasher>,
    is_partial: bool,
}

impl<'g, 'a> Gathered<'g, 'a> {
    fn new(
        Reader { evaluator, schema }: Reader<'g, 'a>,
        spec: &'static BlockSpec,
        stack: &Stack<'a>,
        this: &Rc<This>,
        wanted: Wanted<'g>,
    ) -> Self {
        let mut gathered = Self {
            evaluator,
            schema,
            spec,
            wanted,
            assignments: Vec::new(),
            blocks: IndexMap::default(),
            is_partial: stack.is_partial,
        };
        // A misspelt name is wanted when the name that was meant is, so that this one is not reported as missing.
        let is_wanted = |name: &str| {
            let meant = if spec.has(name) { None } else { schema.meant_by(spec, name) };
            wanted.includes(meant.unwrap_or(name))
        };
        for (index, layer) in stack.layers.iter().enumerate() {
            evaluator.run_layer(layer, this, &is_wanted, &mut |statement, scope, branch| {
                let position = Position { layer: index, branch };
                match statement {
                    Statement::Field(field) => gathered.field(field, layer, scope, position),
                    Statement::Block(block, name) => gathered.block(block, name, layer, scope, position),
                    Statement::Unknown(body) => gathered.unknown(body, position),
                }
            });
        }
        gathered
    }

    fn field(&mut self, field: &'a ast::Field, layer: &Layer<'a>, scope: &Rc<Scope<'a>>, position: Position) {
        let Some(spec) = self.spec.field(&field.name) else {
            let unsets = matches!(field.value.kind, ast::ExprKind::Literal(ast::Literal::Null));
            match self.spec.block(&field.name).filter(|_| unsets) {
                Some(block) => self.blocks.retain(|(keyword, _), _| *keyword != block.keyword),
                None if unsets && self.schema.template.field(&field.name).is_some() => {}
                None => self.misplaced(&field.name, layer, position),
            }
            return;
        };
        let same = |earlier: &&Setting<'a>| std::ptr::eq(earlier.spec, spec) && earlier.source.is_some();
        let earlier = self.assignments.iter().rev().take_while(|earlier| earlier.position.layer == position.layer);
        if let Some(first) = earlier.take(if field.appends { 0 } else { 10_000 }).find(same)
            && first.position >= position
        {
            return self.evaluator.report.push(twice(&format!("`{}` is set", spec.name), field.name.span, first.key));
        }
        self.assignments.push(Setting { spec, source: Some((field, scope.clone())), key: field.name.span, position });
    }

    fn block(
        &mut self,
        block: &'a ast::Block,
        name: Option<Spanned<Text>>,
        layer: &Layer<'a>,
        scope: &Rc<Scope<'a>>,
        position: Position,
    ) {
        let Some(spec) = self.spec.block(&block.keyword) else {
            return self.misplaced(&block.keyword, layer, position);
        };
        if spec.name.is_some() != name.is_some() {
            self.is_partial = true;
            return;
        }
        let name = name.unwrap_or_else(|| block.keyword.clone());
        let mut inner = Inner { spec, name, stack: Stack::default(), position, dropped: block.body.is_none() };
        let key = (spec.keyword, inner.name.value.clone());
        if let Some(first) = self.blocks.get_mut(&key) {
            if first.position >= position && !inner.dropped {
                let what = spec.name.map_or(format!("`{}` is given", spec.keyword), |_| {
                    format!("{} {} is given", spec.keyword, shown(&inner.name))
                });
                return self.evaluator.report.push(twice(&what, inner.name.span, first.name.span));
            }
            if !first.dropped {
                inner.stack = std::mem::take(&mut first.stack);
            }
        }
        self.evaluator.stack_inner(&mut inner.stack, block, scope);
        self.blocks.insert(key, inner);
    }

    /// A name that this kind of block does not have. The lint reports it, unless it is fine for a template to hold.
    fn misplaced(&mut self, name: &ast::Name, layer: &Layer<'a>, position: Position) {
        let is_known = self.schema.template.has(name);
        let is_elsewhere = !self.spec.has(name);
        if is_known && is_elsewhere && layer.block.keyword.value == "template" {
            if !layer.is_default {
                let message = format!("a {} has no `{}`", self.spec.keyword, name.value);
                let help = format!("move it to a template that no {} extends", self.spec.keyword);
                let mut error = Diagnostic::new(Code::UnknownField, name.span, message).help(&help);
                if let Some(meant) = self.schema.meant_by(self.spec, name) {
                    error = error.help(format!("{help}; or did you mean `{meant}`?"));
                }
                self.evaluator.report.push(error);
            }
            return;
        }
        self.fail(
            if is_elsewhere { self.schema.meant_by(self.spec, name).unwrap_or(name) } else { name },
            name.span,
            position,
        );
    }

    fn unknown(&mut self, body: &'a ast::Body, position: Position) {
        for item in &body.items {
            match item {
                Item::Field(field) => self.fail(&field.name, field.name.span, position),
                Item::Block(block) => self.fail(&block.keyword, block.keyword.span, position),
                Item::For(_, body) => self.unknown(body, position),
                Item::If(_, then, otherwise) => {
                    for body in std::iter::once(then).chain(otherwise) {
                        self.unknown(body, position);
                    }
                }
                Item::Import(_) => {}
            }
        }
    }

    /// Marks a field or inner block as one whose value is not known.
    fn fail(&mut self, name: &str, key: Span, position: Position) {
        match self.spec.field(name) {
            _ if !self.wanted.includes(name) => {}
            Some(spec) => self.assignments.push(Setting { spec, source: None, key, position }),
            None => self.is_partial |= self.spec.block(name).is_some(),
        }
    }

    /// The final value of each field.
    fn merge(&self) -> Vec<Given> {
        let mut fields: Vec<Given> = Vec::with_capacity(self.assignments.len());
        // For each list of alternatives, the last layer that set one of its fields.
        let mut floors = vec![0; self.spec.alternatives.len()];
        for (index, last) in self.assignments.iter().enumerate().rev() {
            let spec = last.spec;
            if self.assignments[index + 1..].iter().any(|later| std::ptr::eq(later.spec, spec)) {
                continue;
            }
            let group = self.spec.alternatives.iter().position(|group| group.contains(&FieldName(spec.name)));
            let floor = group.map_or(0, |group| floors[group]);
            let history = self.assignments[..=index].iter().rev().take_while(|earlier| earlier.position.layer >= floor);
            let value = self.final_value(history.filter(|earlier| std::ptr::eq(earlier.spec, spec)), spec.ty);
            let Some(value) = value.filter(|value| !value.is_null()) else { continue };
            if let Some(group) = group {
                floors[group] = last.position.layer;
            }
            let value =
                Coercion { field: spec.name, report: self.evaluator.report, is_part: false }.coerce(&value, spec.ty);
            fields.push(Given { name: FieldName(spec.name), key: last.key, value });
        }
        fields.reverse();
        fields
    }

    /// Evaluates assignments from the last, as far back as they merge or append.
    fn final_value<'h>(&self, history: impl Iterator<Item = &'h Setting<'a>>, ty: Type) -> Option<Value>
    where
        'a: 'h,
    {
        let mut above: Vec<(Value, bool)> = Vec::new();
        let mut base = None;
        for assignment in history {
            let Some((field, scope)) = &assignment.source else { return Some(Value::failed(assignment.key)) };
            let value = self.evaluate(&field.value, scope);
            if field.appends && value.as_list().is_none() && value.as_map().is_none() && !value.is_failed() {
                let message = format!("`+=` appends a list or merges a map, not {}", value.describe());
                self.evaluator
                    .report
                    .push(Diagnostic::new(Code::Type, value.span, message).help("put it in brackets: […]"));
                return Some(Value::failed(value.span));
            }
            let merges = value.as_map().is_some() && matches!(ty, Type::Map(_));
            if !field.appends && !merges {
                base = Some(value);
                break;
            }
            above.push((value, field.appends));
        }
        above.into_iter().rev().fold(base, |under, (over, appends)| {
            Some(match under.filter(|under| !under.is_null()) {
                Some(under) if under.is_failed() => under,
                Some(under) if over.as_map().is_some() => self.evaluator.merge(&under, &over, true),
                Some(under) if appends && under.as_text().is_some() && matches!(ty, Type::OneOrMore(_)) => {
                    self.evaluator.apply(Operator::Add, &ValueKind::list(vec![under]).at(over.span), &over, over.span)
                }
                Some(under) if appends => self.evaluator.apply(Operator::Add, &under, &over, over.span),
                _ => over,
            })
        })
    }

    /// The value, placed where the field uses it. If it was written elsewhere, diagnostics will also point there.
    fn evaluate(&self, expr: &'a ast::Expr, scope: &Rc<Scope<'a>>) -> Value {
        let value = self.evaluator.eval(expr, scope);
        if !self.evaluator.copy(value.bytes(), expr.span) {
            return Value::failed(expr.span);
        }
        if expr.span.contains(value.span) {
            return value;
        }
        self.evaluator.report.note_origin(expr.span, value.span);
        value.kind.at(expr.span)
    }
}

fn twice(what: &str, span: Span, first: Span) -> Diagnostic {
    let help = match span == first {
        true => "each turn of the loop sets it again; append with `+=`, or vary the name",
        false => "remove one; only one inside an `if` may override one before it",
    };
    Diagnostic::new(Code::Duplicate, span, format!("{what} twice")).label(first, "first here").help(help)
}
