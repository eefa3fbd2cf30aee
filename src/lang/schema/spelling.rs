//! Remembers which blocks use only names that their kind has, since one in a loop is read many times.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::BlockSpec;
use crate::lang::syntax::ast::{Block, Body, Item};

#[derive(Default)]
pub struct Spelling(RefCell<FxHashMap<(*const Block, *const BlockSpec), bool>>);

impl Spelling {
    pub(super) fn is_right(&self, block: &Block, spec: &'static BlockSpec) -> bool {
        let check = || block.body.iter().all(|body| has_all_names(spec, body));
        *self.0.borrow_mut().entry((block, spec)).or_insert_with(check)
    }
}

fn has_all_names(spec: &BlockSpec, body: &Body) -> bool {
    body.items.iter().all(|item| match item {
        Item::Import(_) => true,
        Item::Field(field) => spec.has(&field.name),
        Item::Block(block) => spec.has(&block.keyword),
        Item::For(_, body) => has_all_names(spec, body),
        Item::If(_, then, otherwise) => std::iter::once(then).chain(otherwise).all(|body| has_all_names(spec, body)),
    })
}
