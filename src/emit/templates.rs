//! The two template environments. In each, every `{{ }}` is one whole scalar or word, quoted as its language needs.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};

use super::context::{Fields, Nestable, Tree};
use crate::base::data::Data;
use crate::base::library;
use crate::kube::{quote, write};

/// This stands around the number of a [`Nestable`] that is still to be written. A user's own would be escaped.
pub const GAP: char = '\0';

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
        pieces.downcast_object_ref::<Tree>().map(|tree| Value::from_safe_string(shell_word(tree.look())))
    });
    environment.add_filter("checked", |text: String| Value::from_safe_string(text));
    environment.set_formatter(|out: &mut Output<'_>, _: &mut State<'_, '_>, value: &Value| {
        write_value(out, value, |out, text| out.write_str(&quote::word(text)))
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
    environment.add_test("none", |value: &Value| match value.kind() {
        ValueKind::Undefined => Err(Error::from(ErrorKind::UndefinedError)),
        kind => Ok(kind == ValueKind::None),
    });
    environment.add_test("defined", minijinja::tests::is_defined);
    // With escaping on, what a macro returns is marked safe, and is not quoted a second time.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("quoted".into()));
    // A template is compiled when it is first used.
    environment.set_loader(|name| Ok(library::template(name).map(Cow::Borrowed)));
    environment
}

pub fn is_shell(template: &str) -> bool {
    template.ends_with(".sh")
}

/// The templates and all that they are given are accelc's own, and tests render each, so a failure is a bug.
pub fn render(name: &str, fields: Arc<Fields>) -> String {
    let environment: &Environment<'static> = if is_shell(name) { &SHELL } else { &YAML };
    let rendered = environment.get_template(name).and_then(|template| template.render(Value::from_dyn_object(fields)));
    rendered.unwrap_or_else(|error| unreachable!("template `{name}` failed: {error:#}"))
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

/// Writes a fragment, a list or a map that starts here, at column `indent`. For a whole field it leaves a gap.
fn nest(value: &Value, indent: usize) -> Result<Value, Error> {
    let tree = value.downcast_object_ref::<Tree>();
    let mut out = String::new();
    if let Some(Nestable(index)) = value.downcast_object_ref::<Nestable>().copied().or(tree.and_then(|tree| tree.slot))
    {
        out = format!("{GAP}{index}{GAP}");
    } else if let Some(tree) = tree {
        write::write_block(&mut out, tree.look(), indent);
    } else if let Some(text) = value.as_str().filter(|_| value.is_safe()) {
        // What a macro gives.
        write::write_indented(&mut out, text, indent);
    } else {
        return Err(Error::new(ErrorKind::InvalidOperation, format!("{} cannot be nested", value.kind())));
    }
    Ok(Value::from_safe_string(out))
}

/// One word from its pieces: text, and maps that name a variable.
fn shell_word(pieces: &Data) -> String {
    let mut word = String::new();
    for piece in pieces.items() {
        match piece.text() {
            Some(text) => word += &quote::word(text),
            None => word += &format!("\"${{{}}}\"", piece.get("variable").text().unwrap_or_default()),
        }
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::data::variables;
    use crate::plan::Fragment;

    #[test]
    fn a_misspelt_variable_is_an_error() {
        let fields = variables! { "unset" => Data::Null, "outer" => variables! { "inner" => Data::Null } };
        let is_taken = |condition: &str| {
            let variables = Value::from_object(Fields::of(&Fragment::new("", fields.clone())));
            YAML.render_str(&format!("{{% if {condition} %}}{{% endif %}}"), variables).is_ok()
        };
        assert_eq!(["unset", "outer.inner", "unste", "outer.iner"].map(is_taken), [true, true, false, false]);
        assert!(!is_taken("unste is not none"));
    }
}
