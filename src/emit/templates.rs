//! The two template environments. In each, every `{{ }}` is one whole scalar or word, quoted as its language needs.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};

use super::context::{Part, Tree};
use super::shell;
use crate::base::library;
use crate::kube::{merge, write};

static YAML: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = environment();
    environment.add_filter("nest", nest);
    environment.set_formatter(|out: &mut Output<'_>, _: &mut State<'_, '_>, value: &Value| {
        write_value(out, value, |out, text| write::write_scalar(out, text))
    });
    environment
});

static SHELL: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = environment();
    environment.add_filter("word", |pieces: &Value| {
        pieces.downcast_object_ref::<Tree>().map(|tree| Value::from_safe_string(shell::word(&tree.0)))
    });
    environment.add_filter("checked", |text: String| Value::from_safe_string(text));
    environment.set_formatter(|out: &mut Output<'_>, _: &mut State<'_, '_>, value: &Value| {
        write_value(out, value, |out, text| out.write_str(&shell::quote(text)))
    });
    environment
});

fn environment() -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()
            .expect("the delimiters are the default ones"),
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_test("none", minijinja::tests::is_none);
    // With escaping on, what a macro returns is marked safe, and is not quoted a second time.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("quoted".into()));
    // A template is compiled when it is first used.
    environment.set_loader(|name| Ok(source(name)));
    environment
}

/// A template's name may end in spaces, by which each of its lines is then indented. So the text of a fragment is
/// right for its place from the start, however deep that is.
fn source(name: &str) -> Option<Cow<'static, str>> {
    let (source, margin) = (library::template(name.trim_end())?, &name[name.trim_end().len()..]);
    if margin.is_empty() {
        return Some(source.into());
    }
    Some(source.split_inclusive('\n').flat_map(|line| [margin, line]).collect())
}

/// A fragment's text, as it stands when it starts at column `indent`.
///
/// The templates and all that they are given are accelc's own, and tests render each, so a failure is a bug.
pub fn render(Part { template, fields, patch }: &Part, indent: usize) -> String {
    let environment: &Environment<'static> = if template.ends_with(".sh") { &SHELL } else { &YAML };
    let margin = if patch.is_some() { 0 } else { indent };
    let mut name = String::with_capacity(template.len() + margin);
    name.push_str(template);
    name.extend(std::iter::repeat_n(' ', margin));
    let rendered = environment.get_template(&name).and_then(|template| template.render(fields.clone()));
    let mut text = rendered.unwrap_or_else(|error| unreachable!("template `{template}` failed: {error:#}"));
    let Some(patch) = patch else {
        text.drain(..margin);
        return text;
    };
    let mut data = super::read_back(&text);
    merge::merge(&mut data, &patch.data);
    text.clear();
    write::write_block(&mut text, &data, indent);
    text + "\n"
}

fn write_value(
    out: &mut Output<'_>,
    value: &Value,
    quoted: impl FnOnce(&mut Output<'_>, &str) -> std::fmt::Result,
) -> Result<(), Error> {
    match (value.kind(), value.as_str()) {
        (_, Some(text)) if value.is_safe() => out.write_str(text)?,
        (_, Some(text)) => quoted(out, text)?,
        (ValueKind::Number, _) => write!(out, "{value}")?,
        (ValueKind::Bool, _) => out.write_str(if value.is_true() { "true" } else { "false" })?,
        (kind, _) => return Err(Error::new(ErrorKind::InvalidOperation, format!("{kind} is no scalar"))),
    }
    Ok(())
}

/// Writes a fragment, a list or a map that starts here, `indent` columns to the right of its template's margin.
fn nest(state: &State<'_, '_>, value: &Value, indent: usize) -> Result<Value, Error> {
    let indent = indent + state.name().bytes().rev().take_while(|byte| *byte == b' ').count();
    let mut out;
    if let Some(tree) = value.downcast_object_ref::<Tree>() {
        out = String::with_capacity(512);
        write::write_block(&mut out, &tree.0, indent);
    } else if let Some(part) = value.downcast_object_ref::<Part>() {
        out = render(part, indent);
        out.pop();
    } else if let Some(text) = value.as_str().filter(|_| value.is_safe()) {
        // What a macro gives.
        out = String::new();
        write::write_indented(&mut out, text, indent);
    } else {
        return Err(Error::new(ErrorKind::InvalidOperation, format!("{} cannot be nested", value.kind())));
    }
    Ok(Value::from_safe_string(out))
}
