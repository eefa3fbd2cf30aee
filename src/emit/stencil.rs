//! Writes a fragment's YAML. A template's output is kept, with gaps where it nests something, so that the jobs of a
//! sweep need not each run the template again.

use std::cell::RefCell;
use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::context::{Fields, Nestable};
use super::templates::{self, GAP};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::write;
use crate::plan::Fragment;

/// For each template and indent.
const MOST_KEPT: usize = 8;

type Kept = FxHashMap<(Text, usize), Vec<Rc<Stencil>>>;

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::default();
}

struct Stencil {
    /// The fields that it was made for, each with whether the template looked at its value.
    fields: Vec<(Text, Data, bool)>,
    parts: Vec<(&'static str, usize)>,
    start: String,
    gaps: Vec<Gap>,
}

#[derive(PartialEq)]
struct Gap {
    slot: Nestable,
    column: usize,
    after: String,
}

/// Writes a fragment where the output stands, which is at column `indent`. It leaves the last line open.
pub fn write(out: &mut String, fragment: &Fragment, indent: usize) {
    let Some(patch) = &fragment.patch else { return Stencil::suiting(fragment, indent).fill(out, fragment) };
    let mut text = String::new();
    Stencil::suiting(fragment, 0).fill(&mut text, fragment);
    let mut data = super::read_back(&(text + "\n"));
    patch.apply(&mut data);
    write::write_block(out, &data, indent);
}

impl Stencil {
    fn suiting(fragment: &Fragment, indent: usize) -> Rc<Self> {
        KEPT.with_borrow_mut(|kept| {
            let stencils = kept.entry((fragment.template.clone(), indent)).or_default();
            if let Some(stencil) = stencils.iter().find(|stencil| stencil.suits(fragment)) {
                debug_assert!(
                    stencil.has_text_of(&Self::cut(fragment, indent)),
                    "{} was reused wrongly",
                    fragment.template
                );
                return stencil.clone();
            }
            stencils.truncate(MOST_KEPT - 1);
            stencils.insert(0, Rc::new(Self::cut(fragment, indent)));
            stencils[0].clone()
        })
    }

    fn cut(fragment: &Fragment, indent: usize) -> Self {
        let variables = Arc::new(Fields::of(fragment));
        let mut text = String::new();
        write::write_indented(&mut text, &templates::render(&fragment.template, variables.clone()), indent);
        let mut pieces = text.split(GAP);
        let start: String = pieces.next().unwrap_or_default().into();
        let mut gaps: Vec<Gap> = Vec::new();
        while let Some((slot, after)) = pieces.next().zip(pieces.next()) {
            let before = gaps.last().map_or(&start, |gap| &gap.after);
            let column = before.rsplit_once('\n').map_or(indent + before.len(), |(_, line)| line.len());
            gaps.push(Gap {
                slot: Nestable(slot.parse().expect("`nest` wrote a number")),
                column,
                after: after.into(),
            });
        }
        let fields = fragment.fields.entries().iter().enumerate();
        Self {
            fields: fields
                .map(|(at, (name, data))| (name.clone(), data.clone(), variables.was_looked_at(at)))
                .collect(),
            parts: fragment.parts.iter().map(|(name, parts)| (*name, parts.len())).collect(),
            start,
            gaps,
        }
    }

    /// Whether the template would give the same text for this fragment.
    fn suits(&self, fragment: &Fragment) -> bool {
        let fields = fragment.fields.entries();
        let is_alike = |((name, own, was_looked_at), (other_name, other)): (&(Text, Data, bool), &(Text, Data))| {
            let has_same_form = discriminant(own) == discriminant(other) && own.is_empty() == other.is_empty();
            name == other_name && has_same_form && (!was_looked_at || own == other)
        };
        self.fields.len() == fields.len()
            && self.fields.iter().zip(fields).all(is_alike)
            && fragment.parts.iter().map(|(name, parts)| (*name, parts.len())).eq(self.parts.iter().copied())
    }

    fn has_text_of(&self, other: &Self) -> bool {
        self.start == other.start && self.gaps == other.gaps
    }

    fn fill(&self, out: &mut String, fragment: &Fragment) {
        let fields = fragment.fields.entries();
        out.push_str(&self.start);
        for Gap { slot: Nestable(index), column, after } in &self.gaps {
            if let Some((_, data)) = fields.get(*index) {
                write::write_block(out, data, *column);
            } else if let Some(part) = fragment.parts.iter().flat_map(|(_, parts)| parts).nth(index - fields.len()) {
                write(out, part, *column);
            }
            out.push_str(after);
        }
    }
}
