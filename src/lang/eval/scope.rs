//! What the names in an expression mean at one place.

use std::cell::RefCell;
use std::rc::Rc;

use crate::base::text::Text;
use crate::base::value::{Value, ValueKind};
use crate::lang::syntax::ast::{Body, Loop};

/// The fields of `self`, and what each holds.
pub const SELF_FIELDS: [(&str, &str); 11] = [
    ("name", "The name of the job, service or role."),
    ("namespace", "Its namespace, or null."),
    ("accelerator", "The standard name of its chip."),
    ("vendor", "Who makes the chip."),
    ("chips", "Its chips, in one slice."),
    ("nodes", "Its pods, in one slice."),
    ("chips_per_node", "The chips of each pod."),
    ("topology", "The shape of its TPU slice, or null."),
    ("slices", "How many TPU slices it has."),
    ("cluster", "The cluster that it was placed in, or null."),
    ("run", "The id of its run, for the names of output folders. Empty if there is none."),
];

/// `self`, as far as it has been decided.
#[derive(Debug, Clone, Default)]
pub struct This {
    fields: [Option<ValueKind>; SELF_FIELDS.len()],
}

impl This {
    pub fn named(name: &Text) -> Self {
        let mut this = Self::default();
        this.set("name", ValueKind::Text(name.clone()));
        this
    }

    /// Every field is unknown, so that reading one causes no error.
    pub fn unknown() -> Self {
        Self { fields: std::array::from_fn(|_| Some(ValueKind::Failed)) }
    }

    pub fn set(&mut self, field: &str, value: ValueKind) {
        self.fields[Self::index(field).expect("a field of `self`")] = Some(value);
    }

    pub(super) fn index(field: &str) -> Option<usize> {
        SELF_FIELDS.iter().position(|(name, _)| *name == field)
    }

    pub(super) fn field(&self, index: usize) -> Option<&ValueKind> {
        self.fields[index].as_ref()
    }
}

pub struct Scope<'a> {
    pub(super) parent: Option<Rc<Scope<'a>>>,
    /// The position of its module in the evaluator.
    pub(super) module: usize,
    pub(super) frame: Frame<'a>,
}

pub(super) enum Frame<'a> {
    /// The `let`s of a body, each evaluated on first use.
    Bindings(&'a Body, Box<[RefCell<Slot>]>),
    Loop {
        head: &'a Loop,
        key: Value,
        item: Value,
    },
    This(Rc<This>),
}

#[derive(Clone, Default)]
pub(super) enum Slot {
    #[default]
    Waiting,
    Evaluating,
    /// The value, and the longest chain of references that it took.
    Done(Value, usize),
}

impl<'a> Frame<'a> {
    pub fn bindings(body: &'a Body) -> Self {
        Self::Bindings(body, body.bindings.iter().map(|_| RefCell::default()).collect())
    }
}

impl<'a> Scope<'a> {
    pub(super) fn with(self: &Rc<Self>, frame: Frame<'a>) -> Rc<Self> {
        Rc::new(Self { parent: Some(self.clone()), module: self.module, frame })
    }

    /// The scope inside `body`.
    pub(super) fn enter(self: &Rc<Self>, body: &'a Body) -> Rc<Self> {
        if body.bindings.is_empty() { self.clone() } else { self.with(Frame::bindings(body)) }
    }

    /// This scope and those around it, innermost first.
    pub(super) fn outward(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    /// The turns of the loops around this place: "i = 0, lr = 1e-4".
    pub fn trail(self: &Rc<Self>) -> String {
        let mut turns = Vec::new();
        for scope in self.outward() {
            let Frame::Loop { head, key, item } = &scope.frame else { continue };
            for (name, value) in [(Some(&head.item), item), (head.key.as_ref(), key)] {
                let text = value.scalar_text().filter(|text| text.len() < 40 && !text.contains(char::is_control));
                turns.extend(name.zip(text).map(|(name, text)| format!("{} = {text}", name.value)));
            }
        }
        turns.reverse();
        turns.join(", ")
    }
}
