//! The tree of one file.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::units::Topology;

pub type Name = Spanned<Text>;

/// The items of a file, or of one pair of braces.
#[derive(Debug, Default)]
pub struct Body {
    pub items: Vec<Item>,
    pub bindings: IndexMap<Text, Binding, FxBuildHasher>,
    /// What items with a syntax error might have defined. Uses of those names are not reported.
    pub lost: Vec<Lost>,
}

#[derive(Debug, PartialEq)]
pub enum Lost {
    Name(Text),
    Anything,
}

impl Body {
    pub fn may_have_defined(&self, name: &str) -> bool {
        // Past a few dozen syntax errors, nothing is gained by telling which names they hide.
        self.lost.len() > 50 || self.lost.iter().any(|lost| !matches!(lost, Lost::Name(other) if other != name))
    }
}

#[derive(Debug)]
pub struct Binding {
    pub name: Name,
    pub kind: BindingKind,
}

#[derive(Debug)]
pub enum BindingKind {
    Let(Expr),
    Param(Box<Param>),
}

#[derive(Debug, Default)]
pub struct Param {
    pub type_name: Option<Name>,
    pub default: Option<Expr>,
    pub choices: Option<Expr>,
}

#[derive(Debug)]
pub enum Item {
    Import(Name),
    Field(Field),
    Block(Block),
    For(Loop, Body),
    If(Expr, Body, Option<Body>),
}

#[derive(Debug)]
pub struct Field {
    pub name: Name,
    pub appends: bool,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Block {
    pub keyword: Name,
    pub name: Option<Expr>,
    pub extends: Vec<Expr>,
    /// `None` for `mount "/x" = null`.
    pub body: Option<Body>,
    /// It holds a syntax error, so nothing more is said about it.
    pub broken: bool,
    pub span: Span,
}

/// `for key, item in source`.
#[derive(Debug)]
pub struct Loop {
    pub key: Option<Name>,
    pub item: Name,
    pub source: Expr,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    /// Stands for something that has been reported.
    Invalid,
    Literal(Literal),
    /// A string with insertions: its pieces in order.
    Interpolation(Vec<Expr>),
    Name(Text),
    SelfField(Name),
    Call(Name, Vec<Expr>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Comprehension(Box<Loop>, Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    If(Box<[Expr; 3]>),
    /// Operators applied from left to right. Flat, so that a long chain needs no deep recursion.
    Chain(Box<Expr>, Vec<(Spanned<Operator>, Expr)>),
}

/// A float, size or duration remembers how it was written, to appear so in a string.
#[derive(Debug, Clone)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64, Option<Rc<str>>),
    Text(Text),
    Topology(Topology),
    Size(u64, Option<Rc<str>>),
    Duration(u64, Option<Rc<str>>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    /// Both `m[key]` and `m.key`.
    Index,
}

impl Operator {
    pub const SYMBOLS: [(&str, Self); 13] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("&&", Self::And),
        ("||", Self::Or),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::SYMBOLS.iter().find(|(known, _)| *known == symbol).map(|(_, operator)| *operator)
    }

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS.iter().find(|(_, operator)| *operator == self).map_or("[]", |(symbol, _)| symbol)
    }
}

impl Expr {
    /// The string, if this is one without insertions.
    pub fn plain_text(&self) -> Option<&Text> {
        if let ExprKind::Literal(Literal::Text(text)) = &self.kind { Some(text) } else { None }
    }

    /// The expressions directly inside this one. A comprehension's loop variables are in scope in its last.
    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Invalid | ExprKind::Literal(_) | ExprKind::Name(_) | ExprKind::SelfField(_) => Vec::new(),
            ExprKind::Interpolation(parts) | ExprKind::Call(_, parts) | ExprKind::List(parts) => parts.iter().collect(),
            ExprKind::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            ExprKind::Comprehension(head, item) => vec![&head.source, item],
            ExprKind::Negate(operand) | ExprKind::Not(operand) => vec![operand],
            ExprKind::If(parts) => parts.iter().collect(),
            ExprKind::Chain(first, rest) => {
                std::iter::once(&**first).chain(rest.iter().map(|(_, next)| next)).collect()
            }
        }
    }
}

impl Binding {
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            BindingKind::Let(value) => vec![value],
            BindingKind::Param(param) => param.default.iter().chain(&param.choices).collect(),
        }
    }
}
