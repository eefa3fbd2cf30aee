//! A container's variables.

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::base::value::Reference;

#[derive(Debug, Clone)]
pub struct Variable {
    pub name: Spanned<Text>,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// `$(NAME)` in it expands.
    Text(Spanned<Text>),
    Reference(Reference),
}

impl Content {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(Spanned::nowhere(text.into()))
    }

    pub fn number(number: u64) -> Self {
        Self::text(text!("{number}"))
    }

    pub fn pod_field(path: impl Into<Text>) -> Self {
        Self::Reference(Reference::PodField(path.into()))
    }

    pub fn as_text(&self) -> Option<&Spanned<Text>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// In order: a variable can expand those before it.
#[derive(Debug, Clone, Default)]
pub struct Variables(pub Vec<Variable>);

impl Variables {
    pub fn of(pairs: &[(Text, Text)]) -> Self {
        let variable = |(name, text): &(Text, Text)| Variable {
            name: Spanned::nowhere(name.clone()),
            content: Content::text(text.clone()),
        };
        Self(pairs.iter().map(variable).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|variable| variable.name.value == name)
    }

    /// The value of a variable, if it is written out.
    pub fn text_of(&self, name: &str) -> Option<&Spanned<Text>> {
        self.0.iter().rfind(|variable| variable.name.value == name)?.content.as_text()
    }

    /// Sets one of accelc's own.
    pub fn set(&mut self, name: &'static str, content: Content) {
        self.put(Variable { name: Spanned::nowhere(Text::new_static(name)), content });
    }

    /// A name that is set already keeps its position.
    pub fn put(&mut self, variable: Variable) {
        match self.0.iter_mut().find(|other| other.name.value == variable.name.value) {
            Some(other) => *other = variable,
            None => self.0.push(variable),
        }
    }

    pub fn put_all(&mut self, others: &Self) {
        for variable in &others.0 {
            self.put(variable.clone());
        }
    }
}
