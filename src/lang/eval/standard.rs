//! The blocks of the standard library. Parsing all of them would take longer than the rest of a small build, so each is
//! parsed when it is first used.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Declaration, Evaluator, Scope};
use crate::base::library::{FILES, Header};
use crate::base::source::{FileId, SourceFile};
use crate::lang::syntax;
use crate::lang::syntax::ast::{Body, Item, Name};

#[derive(Default)]
pub struct Library<'a> {
    parsed: RefCell<FxHashMap<*const Header, Rc<Declaration<'a>>>>,
    files: RefCell<FxHashMap<usize, FileId>>,
    scope: OnceCell<Rc<Scope<'a>>>,
}

impl<'a> Evaluator<'a> {
    pub fn library_block(&self, header: &'static Header) -> Rc<Declaration<'a>> {
        let parse = || {
            let text = &FILES[header.file].1[header.range.clone()];
            let (body, errors) = syntax::parse(text, self.library_file(header.file), header.range.start);
            let body: &'a Body = self.trees.alloc(body);
            let ([Item::Block(block)], []) = (body.items.as_slice(), errors.as_slice()) else {
                unreachable!("`{}` in the standard library is not one block: {errors:?}", header.name())
            };
            let name = Name::new(header.name().into(), block.name.as_ref().map_or(block.span, |name| name.span));
            Rc::new(Declaration { name, block, scope: self.library_scope(), is_unnamed: false, used: Cell::new(true) })
        };
        self.library.parsed.borrow_mut().entry(header).or_insert_with(parse).clone()
    }

    fn library_file(&self, index: usize) -> FileId {
        let (name, text) = FILES[index];
        let add = || self.sources.add(SourceFile::new(name.into(), None, text));
        *self.library.files.borrow_mut().entry(index).or_insert_with(add)
    }

    /// The scope of the standard library's blocks, in which nothing is defined.
    pub(super) fn library_scope(&self) -> Rc<Scope<'a>> {
        let make = || {
            let body = self.trees.alloc(Body::default());
            self.add_module(self.library_file(0), body, PathBuf::new(), Vec::new(), 0).scope.clone()
        };
        self.library.scope.get_or_init(make).clone()
    }

    pub(super) fn is_library(&self, scope: &Scope<'a>) -> bool {
        self.library.scope.get().is_some_and(|library| library.module == scope.module)
    }
}
