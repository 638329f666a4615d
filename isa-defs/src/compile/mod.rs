//! From descriptions to a [`Table`], in three steps: merge the layers, resolve each form, flatten.

mod flatten;
mod merge;
mod resolve;

use wes_core::Diagnostics;

use crate::load::Document;
use crate::schema::Description;
use crate::table::Table;

/// `layers` holds at least one description, the most basic first.
pub(crate) fn compile(layers: &[Document<Description>], diagnostics: &mut Diagnostics) -> Option<Table> {
    let merged = merge::merge(layers, diagnostics)?;
    let resolved = resolve::resolve(&merged, diagnostics);
    diagnostics.check(flatten::flatten(&merged, &resolved))
}
