//! Gives each `param` its value: the default, or what `--set` says, read as the param's type.

use std::rc::Rc;

use super::{Evaluator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{SourceFile, Span};
use crate::base::text::{nearest, or_list, shown};
use crate::base::value::{Value, ValueKind};
use crate::lang::syntax::ast::{BindingKind, Body, Expr, ExprKind, Name, Param};
use crate::lang::syntax::{self, parse_quantity};

const TYPE_NAMES: [&str; 5] = ["string", "int", "float", "bool", "list"];

impl<'a> Evaluator<'a> {
    pub(super) fn param(&self, name: &Name, param: &'a Param, scope: &Rc<Scope<'a>>) -> Value {
        self.param_value(name, param, scope).unwrap_or_else(|error| self.fail(error, name.span))
    }

    fn param_value(&self, name: &Name, param: &'a Param, scope: &Rc<Scope<'a>>) -> Result<Value, Diagnostic> {
        let default = param.default.as_ref().map(|default| self.eval(default, scope));
        let choices = param.choices.as_ref().map(|choices| self.eval(choices, scope));
        if default.iter().chain(&choices).any(Value::has_failure) {
            return Ok(Value::failed(name.span));
        }
        let like = example_of_type(name, param, default.as_ref(), choices.as_ref())?;
        let given = self.inputs.params.iter().rfind(|(key, _)| key == name.as_str());
        let value = match (given, default) {
            (Some((_, text)), _) => self.read_as(text, &like, name.span).ok_or_else(|| {
                let message =
                    format!("`{}` takes {}, and --set gives it {}", name.value, like.type_name(), shown(text));
                Diagnostic::new(Code::Param, name.span, message).help(format!(
                    "pass {} with --set {}=…",
                    like.type_name(),
                    name.value
                ))
            })?,
            (None, Some(default)) => default,
            (None, None) if self.inputs.params_may_be_unset => return Ok(Value::failed(name.span)),
            (None, None) => {
                let help = format!("pass --set {0}=…, or give it a default: param {0} = …", name.value);
                return Err(Diagnostic::new(
                    Code::Param,
                    name.span,
                    format!("the param `{}` has no value", name.value),
                )
                .help(help));
            }
        };
        match choices {
            Some(choices) if choices.as_list().is_none() => {
                Err(Diagnostic::new(Code::Type, choices.span, format!("`in` takes a list, not {}", choices.describe())))
            }
            Some(choices) if !choices.items().iter().any(|choice| choice.equals(&value)) => {
                let allowed = or_list(choices.items().iter().filter_map(Value::scalar_text).map(|text| shown(&text)));
                let message = format!("`{}` cannot be {}", name.value, value.describe());
                Err(Diagnostic::new(Code::Param, name.span, message).help(format!("use {allowed}")))
            }
            _ => Ok(value),
        }
    }

    /// Reads the text of a `--set` as the same type as `like`.
    fn read_as(&self, text: &str, like: &Value, span: Span) -> Option<Value> {
        let value = match &like.kind {
            ValueKind::Text(_) | ValueKind::Null => return Some(ValueKind::Text(text.into()).at(span)),
            ValueKind::List(_) if !text.trim_start().starts_with('[') => {
                let item = |word: &str| match like.items().first() {
                    Some(first) if first.as_number().is_none() => self.read_as(word, first, span),
                    Some(_) => self.literal(word, span).filter(|item| item.as_number().is_some()),
                    None => self.literal(word, span).or_else(|| Some(ValueKind::Text(word.into()).at(span))),
                };
                ValueKind::list(text.split_terminator(',').map(|word| item(word.trim())).collect::<Option<_>>()?)
                    .at(span)
            }
            _ => self.literal(text, span)?,
        };
        fits_type(&value, like).then_some(value)
    }

    /// A value written in the language without names or operators.
    fn literal(&self, text: &str, span: Span) -> Option<Value> {
        fn is_constant(expr: &Expr) -> bool {
            let is_data =
                matches!(expr.kind, ExprKind::Literal(_) | ExprKind::List(_) | ExprKind::Map(_) | ExprKind::Negate(_));
            is_data && expr.children().into_iter().all(is_constant)
        }
        if let Some(quantity) = parse_quantity(text) {
            return Some(ValueKind::from(&quantity).at(span));
        }
        let file = self.sources.add(SourceFile::new("--set".into(), None, text.to_owned()));
        let expr = syntax::parse_expression(text, file).filter(is_constant)?;
        // The tree must live as long as the evaluator, so it is kept as a file of one binding.
        let mut body = Body::default();
        let name = Name::new("value".into(), span);
        body.bindings.insert(name.value.clone(), syntax::ast::Binding { name, kind: BindingKind::Let(expr) });
        let kept: &'a Body = self.trees.alloc(body);
        Some(Value { span, ..self.eval(kept.bindings[0].expressions()[0], &self.library_scope()) })
    }

    /// Reports each `--set` that names no param of any file that was read.
    pub fn report_unknown_params(&self) {
        let modules = self.modules();
        let bindings = || modules.iter().flat_map(|module| module.body.bindings.values());
        let params = || {
            bindings()
                .filter(|binding| matches!(binding.kind, BindingKind::Param(_)))
                .map(|binding| binding.name.as_str())
        };
        for (name, _) in &self.inputs.params {
            if params().any(|known| known == name)
                || modules.iter().any(|module| module.lacks_import.get() || module.body.may_have_defined(name))
            {
                continue;
            }
            let help = match nearest(name, params()) {
                _ if bindings().any(|binding| binding.name.value == *name) => {
                    format!("`{name}` is a `let`; make it a `param`")
                }
                Some(near) => format!("did you mean `{near}`?"),
                None if params().next().is_none() => format!("declare it in a file: param {name} = …"),
                None => format!("set {}", or_list(params().map(shown))),
            };
            self.report.push(
                Diagnostic::general(Code::Flag, format!("--set {name}: there is no param of that name")).help(help),
            );
        }
    }
}

/// Some value of the param's type.
fn example_of_type(
    name: &Name,
    param: &Param,
    default: Option<&Value>,
    choices: Option<&Value>,
) -> Result<Value, Diagnostic> {
    let Some(type_name) = &param.type_name else {
        let error = || {
            Diagnostic::new(Code::Param, name.span, format!("the param `{}` needs a type or a default", name.value))
                .help(format!("write `param {0}: string`, or `param {0} = …`", name.value))
        };
        return default.or(choices.and_then(|choices| choices.items().first())).cloned().ok_or_else(error);
    };
    let kind = match type_name.as_str() {
        "string" => ValueKind::Text("".into()),
        "int" => ValueKind::Int(0),
        "float" => ValueKind::Float(0.0, None),
        "bool" => ValueKind::Bool(false),
        "list" => default
            .filter(|default| default.as_list().is_some())
            .map_or(ValueKind::list(Vec::new()), |list| list.kind.clone()),
        other => {
            let error = Diagnostic::new(Code::Param, type_name.span, format!("`{other}` is not a type of param"));
            return Err(error.suggest_name(other, TYPE_NAMES));
        }
    };
    let like = kind.at(name.span);
    match default.filter(|default| !default.is_null() && !fits_type(default, &like)) {
        Some(wrong) => Err(Diagnostic::new(
            Code::Type,
            wrong.span,
            format!("`{}` takes {}, not {}", name.value, like.type_name(), wrong.describe()),
        )),
        None => Ok(like),
    }
}

fn fits_type(value: &Value, like: &Value) -> bool {
    value.type_name() == like.type_name()
        || matches!((&value.kind, &like.kind), (ValueKind::Int(_), ValueKind::Float(..)))
}
