//! Which fields are read in which round. First come those that decide the hardware, when `self` has only a name. Then
//! comes the namespace, and then the rest.

use std::sync::LazyLock;

use super::{blocks, code, preferences};
use crate::lang::schema::{Applies, FieldName};
use crate::plan::fields;

pub static FIRST: LazyLock<Vec<FieldName>> = LazyLock::new(|| {
    let mut names = blocks::JOB.names_that(Applies::ToPlacement);
    names.push(FieldName(preferences::BLOCK.keyword));
    names
});

pub static BEFORE_THE_REST: LazyLock<Vec<FieldName>> =
    LazyLock::new(|| [&FIRST[..], &[fields::NAMESPACE.name]].concat());

/// What is read of a job apart from its roles: the fields that they share, and those that also reach its object.
pub static OF_WHOLE_JOB: LazyLock<Vec<FieldName>> = LazyLock::new(|| {
    let mut names = blocks::JOB.names_that(Applies::ToWholeJob);
    names.extend([fields::LABELS.name, fields::ANNOTATIONS.name, fields::PATCH.name, FieldName(code::BLOCK.keyword)]);
    names
});
