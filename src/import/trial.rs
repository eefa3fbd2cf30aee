//! Builds a guess, and closes what is left between that and the original.

use super::diff;
use super::goal::{Goal, Template};
use super::source::Printed;
use crate::base::data::{Data, map};
use crate::base::diagnostic::Diagnostic;
use crate::base::host::MemoryHost;
use crate::emit::Output;
use crate::lang::eval::Session;
use crate::plan::Kind;
use crate::project::{self, Input, Options};
use crate::resolve::Flags;

/// Without these a block says something else, or nothing.
const ESSENTIAL: [&str; 5] = ["additions", "accelerator", "image", "kind", "nodes"];
/// Each costs a build, and a guess with more faults is a poor one.
const MOST_DROPPED: usize = 12;

#[derive(Clone, Copy)]
pub struct Trial<'t> {
    pub kind: &'static Kind,
    /// The text of the user's own accelerators.
    pub own_tables: &'t str,
}

impl Trial<'_> {
    /// The objects that a block builds to, whatever the rules think of them.
    pub fn build(&self, block: &Printed) -> Result<Vec<Data>, Vec<Diagnostic>> {
        self.run(block, true)
    }

    /// The first error that `accelc build` would give.
    pub fn fault(&self, block: &Printed) -> Option<Diagnostic> {
        self.run(block, false).err()?.into_iter().next()
    }

    fn run(&self, block: &Printed, trusts_patches: bool) -> Result<Vec<Data>, Vec<Diagnostic>> {
        let session = Session::default();
        let text = format!("{block}\n{}", self.own_tables);
        let input = Input::Text { name: "import".into(), text, folder: Default::default() };
        let flags = Flags { trusts_patches, ..Flags::default() };
        let options = Options { only: vec![block.name.clone()], flags, ..Options::default() };
        let outputs =
            project::open(&session, &MemoryHost::default(), vec![input], &options, |project| project.build(|_, _| {}));
        let errors: Vec<Diagnostic> = session.report.finish().into_iter().filter(Diagnostic::is_error).collect();
        if errors.is_empty() { Ok(outputs.iter().flat_map(Output::objects).collect()) } else { Err(errors) }
    }

    /// Builds a block, less the fields that stand in the way. The patch then gives what those would have.
    pub fn settle(&self, block: &mut Printed) -> Result<Goal, String> {
        let mut dropped = 0;
        loop {
            let errors = match self.build(block) {
                Ok(objects) => return Ok(Goal::of_built(&objects, self.kind)),
                Err(errors) => errors,
            };
            let first = &errors[0];
            let line = first.span.map_or(0, |span| span.range().start);
            let without = block.without_item_at(line).filter(|(name, _)| !ESSENTIAL.contains(name));
            match without.filter(|_| dropped < MOST_DROPPED) {
                Some((_, rest)) => *block = rest,
                None => return Err(first.message.to_string()),
            }
            dropped += 1;
        }
    }

    /// Adds the patches for what the fields do not give. Each part is patched after those inside it, so that the outer
    /// patch holds only what is left.
    pub fn patch(&self, block: &mut Printed, templates: &[Template], target: &Goal) -> Result<(), String> {
        let mut patches = vec![Data::Null; templates.len()];
        for part in ["container", "pod"] {
            let built = self.settle(block)?;
            for (template, patch) in templates.iter().zip(&mut patches) {
                let (own, of_built) = (template.parts(target.holder()), template.built_parts(built.holder()));
                let change = match part {
                    "pod" => diff::patch(own.spec, of_built.spec),
                    _ if std::ptr::eq(of_built.main, of_built.spec.at("containers.0")) => {
                        diff::patch(own.main, of_built.main)
                    }
                    _ => Data::Null,
                };
                if !change.is_empty() {
                    patch.set(part, change);
                }
                template.block(block).set("patch", patch.clone());
            }
        }
        let built = self.settle(block)?;
        let of_service =
            target.service.as_ref().zip(built.service.as_ref()).map(|(own, built)| diff::patch(own, built));
        let outer = map! { "object" => diff::patch(&target.object, &built.object), "service" => of_service };
        let inner = patches.iter().zip(templates).filter(|(_, template)| template.role.is_none());
        let all = inner.flat_map(|(patch, _)| patch.entries()).chain(outer.entries());
        block.set("patch", Data::Map(all.cloned().collect()));
        Ok(())
    }
}
