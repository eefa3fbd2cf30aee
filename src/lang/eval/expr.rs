//! Evaluates expressions.

use std::rc::Rc;

use super::scope::Frame;
use super::{Evaluator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::value::{Entries, Entry, Value, ValueKind};
use crate::lang::syntax::ast::{Expr, ExprKind, Literal, Loop, Operator};

impl<'a> Evaluator<'a> {
    pub fn eval(&self, expr: &'a Expr, scope: &Rc<Scope<'a>>) -> Value {
        let span = expr.span;
        if !self.step(1, span) {
            return Value::failed(span);
        }
        match &expr.kind {
            ExprKind::Invalid => Value::failed(span),
            ExprKind::Literal(literal) => ValueKind::from(literal).at(span),
            ExprKind::Interpolation(parts) => self.interpolate(parts, scope, span),
            ExprKind::Name(name) => self.look_up(name, span, scope),
            ExprKind::SelfField(field) => self.self_field(field, span, scope),
            ExprKind::Call(name, arguments) => self.call(name, arguments, scope, span),
            ExprKind::List(items) if self.may_list(items.len(), span) => {
                self.collection(ValueKind::list(items.iter().map(|item| self.eval(item, scope)).collect()), span)
            }
            ExprKind::List(_) => Value::failed(span),
            ExprKind::Map(entries) => self.map(entries, scope, span),
            ExprKind::Comprehension(head, item) => self.comprehension(head, item, scope, span),
            ExprKind::Negate(operand) => self.negate(&self.eval(operand, scope), span),
            ExprKind::Not(operand) => {
                self.condition(operand, scope).map_or(ValueKind::Failed, |flag| ValueKind::Bool(!flag)).at(span)
            }
            ExprKind::If(parts) => match self.condition(&parts[0], scope) {
                Some(holds) => self.eval(&parts[if holds { 1 } else { 2 }], scope),
                None => Value::failed(span),
            },
            ExprKind::Chain(first, rest) => self.chain(first, rest, scope, span),
        }
    }

    /// The text of a string expression, such as a block's name.
    pub(super) fn text(&self, expr: &'a Expr, scope: &Rc<Scope<'a>>) -> Option<Spanned<Text>> {
        self.eval(expr, scope).as_text().map(|text| Spanned::new(text.clone(), expr.span))
    }

    pub(super) fn condition(&self, expr: &'a Expr, scope: &Rc<Scope<'a>>) -> Option<bool> {
        self.truth(&self.eval(expr, scope), expr.span)
    }

    fn truth(&self, value: &Value, span: Span) -> Option<bool> {
        match value.kind {
            ValueKind::Bool(flag) => return Some(flag),
            ValueKind::Failed => {}
            _ => self.report.push(
                Diagnostic::new(
                    Code::Type,
                    span,
                    format!("a condition must be true or false, not {}", value.describe()),
                )
                .help("compare it with something, as in `x != \"\"` or `n > 0`"),
            ),
        }
        None
    }

    fn interpolate(&self, parts: &'a [Expr], scope: &Rc<Scope<'a>>, span: Span) -> Value {
        let mut out = smol_str::SmolStrBuilder::new();
        let mut failed = false;
        let mut length = 0;
        for part in parts {
            let value = self.eval(part, scope);
            match value.scalar_text() {
                Some(text) if length <= limits::STRING_BYTES => {
                    length += text.len();
                    out.push_str(&text);
                }
                Some(_) => {}
                None if value.is_failed() => failed = true,
                None => {
                    let help = match value.kind {
                        ValueKind::Null => "it is not set here; give another text with `if … == null then … else …`",
                        ValueKind::Reference(_) => "set a variable to it in `env`, and write `$(NAME)`",
                        _ => "turn it into text with `join(list, \" \")` or `json(value)`",
                    };
                    let message = format!("{} cannot be put in a string", value.type_name());
                    self.report.push(Diagnostic::new(Code::Type, part.span, message).help(help));
                    failed = true;
                }
            }
        }
        if !failed && self.may_write(length, span) {
            ValueKind::Text(out.finish()).at(span)
        } else {
            Value::failed(span)
        }
    }

    fn map(&self, written: &'a [(Expr, Expr)], scope: &Rc<Scope<'a>>, span: Span) -> Value {
        let mut entries = Entries::with_capacity_and_hasher(written.len(), Default::default());
        let mut failed = !self.copy(2 * Value::OWN_BYTES * written.len() as u64, span);
        for (key, value) in written {
            let key = self.text(key, scope);
            let value = self.eval(value, scope);
            failed |= key.is_none();
            let Some(key) = key else { continue };
            self.step(key.len() as u64 / Value::OWN_BYTES, span);
            if let Some(first) = entries.insert(key.value.clone(), Entry { key: key.span, value }) {
                let error = Diagnostic::new(Code::Duplicate, key.span, format!("the key {} is repeated", shown(&key)));
                self.report.push(error.label(first.key, "first given here").help("remove one of them"));
            }
        }
        if failed { Value::failed(span) } else { self.collection(ValueKind::map(entries), span) }
    }

    fn comprehension(&self, head: &'a Loop, item: &'a Expr, scope: &Rc<Scope<'a>>, span: Span) -> Value {
        let mut items = Vec::new();
        let finished = self.each_turn(head, scope, |scope| {
            items.push(self.eval(item, scope));
            items.last().is_some_and(|last| !last.has_failure())
        });
        if finished && self.may_list(items.len(), span) {
            self.collection(ValueKind::list(items), span)
        } else {
            Value::failed(span)
        }
    }

    /// Runs `turn` in the scope of each turn of a loop until it returns false, and says whether the loop finished.
    pub(super) fn each_turn(
        &self,
        head: &'a Loop,
        scope: &Rc<Scope<'a>>,
        mut turn: impl FnMut(&Rc<Scope<'a>>) -> bool,
    ) -> bool {
        let source = self.eval(&head.source, scope);
        let span = head.source.span;
        // A turn binds two names.
        let mut run =
            |key: Value, item: Value| self.step(2, span) && turn(&scope.with(Frame::Loop { head, key, item }));
        match &source.kind {
            ValueKind::List(_) => {
                (0..).zip(source.items()).all(|(index, item)| run(ValueKind::Int(index).at(span), item.clone()))
            }
            ValueKind::Map(_) if head.key.is_some() => source
                .entries()
                .all(|(key, entry)| run(ValueKind::Text(key.clone()).at(entry.key), entry.value.clone())),
            // In an editor, the body of a loop over an unset param is still worth checking once.
            ValueKind::Failed if self.inputs.params_may_be_unset => {
                run(Value::failed(span), Value::failed(span));
                false
            }
            ValueKind::Failed => false,
            other => {
                let (message, help) = match other {
                    ValueKind::Map(_) => ("a loop over a map takes two names".into(), "write `for key, value in …`"),
                    ValueKind::Int(_) => {
                        (format!("cannot loop over {}", source.describe()), "write `range(n)` for 0 to n - 1")
                    }
                    _ => (format!("cannot loop over {}", source.describe()), "loop over a list or a map"),
                };
                self.report.push(Diagnostic::new(Code::Type, span, message).help(help));
                false
            }
        }
    }

    fn chain(
        &self,
        first: &'a Expr,
        rest: &'a [(Spanned<Operator>, Expr)],
        scope: &Rc<Scope<'a>>,
        whole: Span,
    ) -> Value {
        let mut left = self.eval(first, scope);
        let mut left_span = first.span;
        for (index, (operator, operand)) in rest.iter().enumerate() {
            let span = if index + 1 == rest.len() { whole } else { first.span.to(operand.span) };
            left = match operator.value {
                Operator::And | Operator::Or => {
                    let decisive = operator.value == Operator::Or;
                    let result = self
                        .truth(&left, left_span)
                        .and_then(|flag| if flag == decisive { Some(flag) } else { self.condition(operand, scope) });
                    result.map_or(ValueKind::Failed, ValueKind::Bool).at(span)
                }
                Operator::Index => self.index(&left, &self.eval(operand, scope), operand.span),
                _ => self.apply(operator.value, &left, &self.eval(operand, scope), span),
            };
            left_span = span;
        }
        left
    }

    fn index(&self, collection: &Value, key: &Value, span: Span) -> Value {
        let error = match (&collection.kind, &key.kind) {
            (ValueKind::Failed, _) | (_, ValueKind::Failed) => return Value::failed(span),
            (ValueKind::List(_), ValueKind::Int(index)) => {
                let items = collection.items();
                if let Some(item) = usize::try_from(*index).ok().and_then(|index| items.get(index)) {
                    return item.clone();
                }
                Diagnostic::new(
                    Code::Evaluation,
                    span,
                    format!("index {index} is out of range for a list of {}", items.len()),
                )
                .help("the first item is at 0, and the last at `len(list) - 1`")
            }
            (ValueKind::Map(_), ValueKind::Text(name)) => {
                self.step(name.len() as u64 / Value::OWN_BYTES, span);
                if let Some(entry) = collection.as_map().and_then(|map| map.get(name)) {
                    return entry.value.clone();
                }
                self.step(1_000, span);
                let keys: Vec<&str> = collection.entries().take(200).map(|(key, _)| key.as_str()).collect();
                let error = Diagnostic::new(Code::Evaluation, span, format!("this map has no key {}", shown(name)));
                match self.sources.text(span) == name.as_str() {
                    true => error.suggest_name(name, keys),
                    false => error.suggest_string(name, keys),
                }
            }
            _ => Diagnostic::new(
                Code::Type,
                span,
                format!("cannot index {} with {}", collection.type_name(), key.describe()),
            )
            .help("a list takes an integer, and a map a string"),
        };
        self.fail(error, span)
    }
}

impl From<&Literal> for ValueKind {
    fn from(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(flag) => Self::Bool(*flag),
            Literal::Int(number) => Self::Int(*number),
            Literal::Float(number, written) => Self::Float(*number, written.clone()),
            Literal::Text(text) => Self::Text(text.clone()),
            Literal::Topology(topology) => Self::Topology(*topology),
            Literal::Size(bytes, written) => Self::Size(*bytes, written.clone()),
            Literal::Duration(milliseconds, written) => Self::Duration(*milliseconds, written.clone()),
        }
    }
}
