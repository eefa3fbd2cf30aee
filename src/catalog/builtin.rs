//! Reads the tables of the standard library that users cannot add to, with the code that reads a user's blocks.

use std::rc::Rc;

use crate::base::host::MemoryHost;
use crate::lang::eval::{Evaluator, Inputs, Session, This};
use crate::lang::schema::{BlockSpec, Reader, Record, Schema, Wanted, check_vocabulary};

/// Every block of a file. The file is part of the binary and tests read it, so a mistake in it is a bug.
pub fn read_all<T>(text: &str, spec: &'static BlockSpec, build: fn(&Record) -> T) -> Vec<T> {
    let session = Session::default();
    let host = MemoryHost::default();
    let inputs = Inputs::default();
    let evaluator = Evaluator::new(&session, &host, &inputs);
    let schema: &'static Schema = Box::leak(Box::new(Schema::new(&[], &[spec], &[])));
    let module = evaluator.load_text(spec.keyword, text.replace("\r\n", "\n"), "".as_ref());
    check_vocabulary(schema, module.body, true, &session.report);

    let reader = Reader { evaluator: &evaluator, schema };
    let mut all = Vec::new();
    for declaration in module.declarations() {
        let this = Rc::new(This::named(&declaration.name));
        all.push(build(&reader.read(&evaluator.stack_of(declaration), spec, &declaration.name, &this, Wanted::All)));
    }
    let mistakes = session.report.finish();
    assert!(mistakes.is_empty(), "the table of each {} has mistakes: {mistakes:?}", spec.keyword);
    all
}
