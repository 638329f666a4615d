//! The syntax of Unix v7's `as`.

use wes_core::{Fallible, Place, Syntax, error};
use wes_driver::{Arch, Flag, FlagGroup, Frontend, Options, SourceStyle};

use crate::pdp11;

/// The options of Unix v7's `as`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct V7 {
    /// Define the names of the system calls.
    pub system_calls: bool,
    /// Take every undefined name as external.
    pub undefined_is_external: bool,
    /// Know only the names that the original knows.
    pub strict: bool,
}

/// The syntax `v7`. Its settings are a [`V7`].
pub const FRONTEND: Frontend = Frontend {
    only_cpu: Some(pdp11::CPU),
    joins_files: true,
    flags: &[FlagGroup { heading: "PDP-11", flags: FLAGS, check }],
    source_style: Some(&STYLE),
    ..Frontend::new("v7", "Unix v7's `as`, for the PDP-11", syntax)
};

const FLAGS: &[Flag] = &[
    Flag::switch("--sys", "Define the names of Unix v7's system calls", |options| {
        options.settings.get_mut::<V7>().system_calls = true;
    }),
    Flag::switch("-u", "Take every undefined name as external", |options| {
        options.settings.get_mut::<V7>().undefined_is_external = true;
    }),
    Flag::switch("--strictv7", "Know only the names that the original `as` knows", |options| {
        options.settings.get_mut::<V7>().strict = true;
    }),
];

const STYLE: SourceStyle = SourceStyle {
    comment: "/",
    hexadecimal: None,
    gap: Some("    .=.+{}"),
    pairs: Some(""),
    here: Some("."),
    ..SourceStyle::USUAL
};

fn check(options: &Options, arch: &Arch) -> Fallible<(), Place> {
    if *options.settings.get::<V7>() != V7::default() && arch.family.name() != pdp11::CPU {
        return Err(error(None, "--sys, -u and --strictv7 are for the PDP-11").help("add `-a pdp11`"));
    }
    Ok(())
}

fn syntax(options: &Options) -> Box<dyn Syntax> {
    let settings = options.settings.get::<V7>();
    let is_for_unix = options.objects_only || matches!(options.format.as_deref(), Some("407" | "aout"));
    Box::new(wes_syntax::v7::V7 {
        system_calls: settings.system_calls,
        undefined_is_external: settings.undefined_is_external || options.allows_undefined_names,
        strict: settings.strict,
        loads_at_relocation: !is_for_unix,
    })
}
