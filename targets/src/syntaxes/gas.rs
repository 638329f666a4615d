//! The syntax of GNU as.

use wes_driver::{Frontend, SourceStyle};
pub use wes_syntax::gas::Gas;

/// The syntax `gas`. Its settings are a [`Gas`].
pub const FRONTEND: Frontend = Frontend {
    only_cpu: Some(crate::cortex_m::CPU),
    source_style: Some(&STYLE),
    ..Frontend::new("gas", "that of GNU as, for Thumb-2", |options| {
        Box::new(options.settings.get::<Gas>().into_owned())
    })
};

const STYLE: SourceStyle = SourceStyle {
    comment: "@",
    origin: None,
    far_section: Some("    .section .part#, \"ax\""),
    gap: Some("    .space {}"),
    fill: Some("    .space #, {}"),
    pairs: Some(".short "),
    here: Some("."),
    before_odd_end: "    .data\n",
    ..SourceStyle::USUAL
};
