//! The standard library: .accel text in the binary. Parsing all of it would take longer than the rest of a small
//! build, so its block headers are scanned, and a block is parsed when it is first used.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use super::{Declaration, Evaluator, Scope};
use crate::base::source::{FileId, SourceFile};
use crate::lang::syntax;
use crate::lang::syntax::ast::{Body, Item};

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("stdlib/", $name, ".accel"), include_str!(concat!("../../../stdlib/", $name, ".accel")))),*] };
}

pub const FILES: [(&str, &str); 9] =
    files!["tpu", "nvidia", "amd", "gaudi", "neuron", "ascend", "other-vendors", "cpu", "models"];

/// A block of the standard library. Each starts at the left margin, and gives its other names on one line.
pub struct Header<'a> {
    pub keyword: &'static str,
    pub name: &'static str,
    /// The line of `aliases` or `hf_id`.
    other_names: &'static str,
    file: usize,
    range: Range<usize>,
    declaration: OnceCell<Rc<Declaration<'a>>>,
}

impl Header<'_> {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        std::iter::once(self.name).chain(self.other_names.split('"').skip(1).step_by(2))
    }
}

#[derive(Default)]
pub struct Library<'a> {
    headers: OnceCell<Vec<Header<'a>>>,
    files: [OnceCell<FileId>; FILES.len()],
    scope: OnceCell<Rc<Scope<'a>>>,
}

fn scan<'a>() -> Vec<Header<'a>> {
    let mut headers: Vec<Header<'a>> = Vec::new();
    for (file, (_, text)) in FILES.iter().enumerate() {
        let mut offset = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let start = std::mem::replace(&mut offset, end + 1);
            let line = &text[start..offset];
            if line.starts_with(|c: char| c.is_ascii_lowercase()) {
                let mut parts = line.split('"');
                let (keyword, name) = (parts.next().unwrap_or_default().trim_end(), parts.next().unwrap_or_default());
                headers.push(Header {
                    keyword,
                    name,
                    other_names: "",
                    file,
                    range: start..offset,
                    declaration: OnceCell::new(),
                });
            } else if let Some(header) = headers.last_mut().filter(|_| line.starts_with([' ', '}'])) {
                header.range.end = offset;
                if line.starts_with("  aliases ") || line.starts_with("  hf_id ") {
                    header.other_names = line;
                }
            }
        }
    }
    headers
}

impl<'a> Evaluator<'a> {
    pub fn library(&self) -> &[Header<'a>] {
        self.library.headers.get_or_init(scan)
    }

    pub fn library_block(&self, header: &Header<'a>) -> Rc<Declaration<'a>> {
        let parse = || {
            let text = &FILES[header.file].1[header.range.clone()];
            let (body, errors) = syntax::parse(text, self.library_file(header.file), header.range.start);
            let body: &'a Body = self.trees.alloc(body);
            let ([Item::Block(block)], []) = (body.items.as_slice(), errors.as_slice()) else {
                unreachable!("`{}` in the standard library is not one block: {errors:?}", header.name)
            };
            let scope = self.library_scope();
            let name = block.name.as_ref().and_then(|name| self.plain_name(name)).expect("its header has a name");
            Rc::new(Declaration { name, block, scope, is_unnamed: false, used: Cell::new(true) })
        };
        header.declaration.get_or_init(parse).clone()
    }

    fn plain_name(&self, name: &syntax::ast::Expr) -> Option<syntax::ast::Name> {
        Some(syntax::ast::Name::new(name.plain_text()?.clone(), name.span))
    }

    fn library_file(&self, index: usize) -> FileId {
        let (name, text) = FILES[index];
        *self.library.files[index].get_or_init(|| self.sources.add(SourceFile::new(name.into(), None, text)))
    }

    /// The scope of the standard library's blocks, in which nothing is defined.
    pub(super) fn library_scope(&self) -> Rc<Scope<'a>> {
        let make = || {
            self.add_module(self.library_file(0), self.trees.alloc(Body::default()), PathBuf::new(), Vec::new(), 0)
                .scope
                .clone()
        };
        self.library.scope.get_or_init(make).clone()
    }

    pub(super) fn is_library(&self, scope: &Scope<'a>) -> bool {
        self.library.scope.get().is_some_and(|library| library.module == scope.module)
    }
}
