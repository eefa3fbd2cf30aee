//! The variables of a shell, and the words that its text expands to.

use std::collections::BTreeMap;
use std::rc::Rc;

use brush_parser::ast::{ArithmeticExpr, ArithmeticTarget, BinaryOperator};
use brush_parser::word::{Parameter, ParameterExpr, SpecialParameter, WordPiece, WordPieceWithSource};

use super::field::{ALL_HOSTS, Field, HOST_OF_TASK, PLAIN_OPTIONS, UNKNOWN};
use super::syntax;
use crate::base::text::Text;

/// The name under which a shell's arguments are kept, as an array.
pub const ARGUMENTS: &str = "@";
const MOST_ELEMENTS: usize = 4_096;

/// A variable that is not here comes from the environment, and is not known.
#[derive(Clone, Default)]
pub struct Shell {
    pub variables: BTreeMap<Text, Variable>,
    /// It runs in each task of a step, and not once on the first node.
    pub is_task: bool,
}

#[derive(Clone, Default)]
pub struct Variable {
    /// A plain variable has one.
    pub elements: Rc<[Field]>,
    pub is_exported: bool,
    /// Slurm set it, so its value stands nowhere in the script.
    pub is_of_slurm: bool,
}

/// The words so far. The last is still open, unless it is `None`.
#[derive(Default)]
struct Words {
    done: Vec<Field>,
    open: Option<Field>,
}

impl Words {
    fn add(&mut self, field: &Field) {
        self.open.get_or_insert_default().push(field);
    }

    fn close(&mut self) {
        self.done.extend(self.open.take().filter(|_| self.done.len() < MOST_ELEMENTS));
    }
}

impl Shell {
    pub fn set(&mut self, name: &str, elements: Vec<Field>) {
        let variable = self.variables.entry(name.into()).or_default();
        variable.elements =
            if elements.len() < MOST_ELEMENTS { elements.into() } else { [Field::mark(UNKNOWN, 0)].into() };
        variable.is_of_slurm = false;
    }

    pub fn set_of_slurm(&mut self, name: &str, value: Option<u64>) {
        let field = value.map_or(Field::mark(UNKNOWN, 0), |value| Field::at(&value.to_string(), 0));
        self.variables.insert(name.into(), Variable { elements: [field].into(), is_exported: true, is_of_slurm: true });
    }

    /// What another shell starts with.
    pub fn child(&self) -> Self {
        let exported = self.variables.iter().filter(|(_, variable)| variable.is_exported);
        Self { variables: exported.map(|(name, variable)| (name.clone(), variable.clone())).collect(), ..*self }
    }

    /// What is known after one of two branches has run.
    pub fn merge(&mut self, other: &Self) {
        for (name, theirs) in &other.variables {
            self.variables.entry(name.clone()).or_insert_with(|| Variable { elements: [].into(), ..theirs.clone() });
        }
        for (name, own) in &mut self.variables {
            let theirs = other.variables.get(name).map_or(&[][..], |variable| &variable.elements);
            let texts = |fields: &'_ [Field]| fields.iter().map(|field| field.text.clone()).collect::<Vec<_>>();
            if std::ptr::eq(theirs, &*own.elements) || texts(theirs) == texts(&own.elements) {
                continue;
            }
            let origin = own.elements.iter().chain(theirs).next().map_or(0, |field| field.origin(0));
            let mark =
                if are_plain_options(&own.elements) && are_plain_options(theirs) { PLAIN_OPTIONS } else { UNKNOWN };
            own.elements = [Field::mark(mark, origin)].into();
        }
    }

    /// The words that a word of a command becomes.
    pub fn words(&mut self, word: &Field) -> Vec<Field> {
        let mut words = Words::default();
        self.add_word(word, syntax::word(&word.text), false, &mut words);
        words.close();
        words.done
    }

    /// The same without splitting, as in an assignment.
    pub fn text(&mut self, word: &Field) -> Field {
        self.unsplit(word, syntax::word(&word.text))
    }

    pub fn unsplit(&mut self, word: &Field, pieces: Option<Vec<WordPieceWithSource>>) -> Field {
        let mut words = Words::default();
        self.add_word(word, pieces, true, &mut words);
        words.close();
        Field::joined(&words.done)
    }

    fn add_word(&mut self, word: &Field, pieces: Option<Vec<WordPieceWithSource>>, is_quoted: bool, words: &mut Words) {
        let Some(pieces) = pieces else { return words.add(&Field::mark(UNKNOWN, word.origin(0))) };
        for WordPieceWithSource { piece, start_index, .. } in pieces {
            let origin = word.origin(start_index);
            let values = match piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) | WordPiece::AnsiCQuotedText(text) => {
                    words.add(&word.find(&text, start_index));
                    continue;
                }
                WordPiece::EscapeSequence(text) => {
                    words.add(&word.find(text.get(1..).filter(|rest| *rest != "\n").unwrap_or_default(), start_index));
                    continue;
                }
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    if inner.is_empty() {
                        words.add(&Field::default());
                    }
                    self.add_word(word, Some(inner), true, words);
                    continue;
                }
                WordPiece::ParameterExpansion(expression) => self.expansion(expression, word, start_index),
                WordPiece::CommandSubstitution(command) | WordPiece::BackquotedCommandSubstitution(command) => {
                    vec![Field::mark(self.output_of(&command), origin)]
                }
                WordPiece::ArithmeticExpression(expression) => {
                    let value = self.number(&word.find(&expression.value, start_index));
                    vec![value.map_or(Field::mark(UNKNOWN, origin), |value| Field::at(&value.to_string(), origin))]
                }
                WordPiece::TildeExpansion(_) => vec![Field::mark(UNKNOWN, origin)],
            };
            add_values(&values, is_quoted, words);
        }
    }

    /// Only what a command says of the hosts is known.
    fn output_of(&self, command: &str) -> char {
        let words: Vec<&str> = command.split_whitespace().collect();
        match words[..] {
            ["hostname" | "/bin/hostname", ..] if self.is_task => HOST_OF_TASK,
            ["scontrol", "show", "hostname" | "hostnames", ..] if !command.contains(['|', ';', '>']) => ALL_HOSTS,
            _ => UNKNOWN,
        }
    }

    /// `None` for a variable that the script has not set.
    fn value(&mut self, parameter: &Parameter, origin: u32) -> Option<Vec<Field>> {
        let (name, index) = match parameter {
            Parameter::Named(name) => (name.as_str(), Some(Some(0))),
            Parameter::NamedWithIndex { name, index } => (name.as_str(), Some(self.number(&Field::at(index, origin)))),
            Parameter::NamedWithAllIndices { name, .. } => (name.as_str(), None),
            Parameter::Positional(number) => (ARGUMENTS, Some(Some(i64::from(*number) - 1))),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => (ARGUMENTS, None),
            Parameter::Special(_) => return Some(vec![Field::mark(UNKNOWN, origin)]),
        };
        let variable = self.variables.get(name)?;
        let placed = |field: &Field| if variable.is_of_slurm { Field::at(&field.text, origin) } else { field.clone() };
        let Some(index) = index else {
            let all: Vec<Field> = variable.elements.iter().map(placed).collect();
            let is_joined = matches!(parameter, Parameter::NamedWithAllIndices { concatenate: true, .. });
            return Some(if is_joined { vec![Field::joined(&all)] } else { all });
        };
        // An element that is not known may be several, which moves those after it.
        let index = index.and_then(|index| usize::try_from(index).ok());
        let index = index.filter(|&index| variable.elements.iter().take(index).all(Field::is_known));
        Some(vec![index.map_or(Field::mark(UNKNOWN, origin), |index| {
            variable.elements.get(index).map(placed).unwrap_or_default()
        })])
    }

    fn expansion(&mut self, expression: ParameterExpr, word: &Field, start: usize) -> Vec<Field> {
        let origin = word.origin(start);
        let unknown = || vec![Field::mark(UNKNOWN, origin)];
        let assigns = matches!(expression, ParameterExpr::AssignDefaultValues { .. });
        match expression {
            ParameterExpr::Parameter { parameter, indirect: false }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
                self.value(&parameter, origin).unwrap_or_else(unknown)
            }
            ParameterExpr::UseDefaultValues { parameter, indirect: false, default_value, .. }
            | ParameterExpr::AssignDefaultValues { parameter, indirect: false, default_value, .. } => {
                match (self.value(&parameter, origin), &parameter) {
                    (Some(own), _) if own.iter().any(|field| !field.text.is_empty()) => return own,
                    (None, Parameter::Named(name)) if name.starts_with("SLURM") => return unknown(),
                    _ => {}
                }
                // The default is what runs unless whoever submits the job says otherwise.
                let default = default_value.unwrap_or_default();
                let after_name =
                    word.text.get(start..).and_then(|rest| rest.find(['-', '='])).map_or(start, |at| start + at);
                let value = vec![self.text(&word.find(&default, after_name))];
                if let (true, Parameter::Named(name)) = (assigns, &parameter) {
                    self.set(name, value.clone());
                }
                value
            }
            _ => unknown(),
        }
    }

    pub fn number(&mut self, expression: &Field) -> Option<i64> {
        let text = self.unsplit(expression, syntax::here_document(&expression.text));
        self.evaluate(&syntax::arithmetic(Some(&text).filter(|text| text.is_known())?.text.trim())?)
    }

    fn evaluate(&self, expression: &ArithmeticExpr) -> Option<i64> {
        match expression {
            ArithmeticExpr::Literal(number) => Some(*number),
            ArithmeticExpr::Reference(ArithmeticTarget::Variable(name)) => {
                self.variables.get(name.as_str())?.elements.first()?.text.parse().ok()
            }
            ArithmeticExpr::BinaryOp(operator, left, right) => {
                let operation = match operator {
                    BinaryOperator::Add => i64::checked_add,
                    BinaryOperator::Subtract => i64::checked_sub,
                    BinaryOperator::Multiply => i64::checked_mul,
                    BinaryOperator::Divide => i64::checked_div,
                    BinaryOperator::Modulo => i64::checked_rem,
                    _ => return None,
                };
                operation(self.evaluate(left)?, self.evaluate(right)?)
            }
            _ => None,
        }
    }
}

fn add_values(values: &[Field], is_quoted: bool, words: &mut Words) {
    for (index, value) in values.iter().enumerate() {
        if index > 0 {
            words.close();
        }
        if is_quoted {
            words.add(value);
            continue;
        }
        for (index, piece) in value.split().iter().enumerate() {
            if index > 0 {
                words.close();
            }
            match piece.text.contains(ALL_HOSTS) {
                true => words.add(&Field::mark(UNKNOWN, piece.origin(0))),
                false if piece.text.is_empty() => {}
                false => words.add(piece),
            }
        }
    }
}

fn are_plain_options(fields: &[Field]) -> bool {
    let joined = Field::joined(fields);
    let is_plain = |word: &str| {
        let changes_size =
            ["task", "node", "gpu", "gres", "rank", "addr", "rdzv", "proc"].iter().any(|part| word.contains(part));
        word == "-l" || (word.starts_with("--") && !changes_size) || !word.starts_with('-')
    };
    let mut words = joined.text.split_whitespace();
    words.clone().next().is_none_or(|first| first.starts_with(['-', PLAIN_OPTIONS])) && words.all(is_plain)
}
