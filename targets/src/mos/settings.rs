//! The options that come from ld65.

use std::ops::Range;
use std::path::PathBuf;

use wes_core::{Fallible, Place, error};
use wes_driver::{Arch, Flag, FlagGroup, Options};

/// The options that come from ld65.
#[derive(Clone, Debug, Default)]
pub struct Ld65 {
    /// The configuration.
    pub config: Option<PathBuf>,
    /// Where that is looked for, after the current folder and the library paths.
    pub config_paths: Vec<PathBuf>,
    /// Finds the configuration folders of a cc65 installation. It is called only if no other folder has the file.
    pub installed_config_paths: Option<fn() -> &'static [PathBuf]>,
    /// Symbols for the linker alone.
    pub exports: Vec<(String, i64)>,
    /// Names that libraries must supply.
    pub imports: Vec<String>,
    /// The inputs whose libraries are searched as one. In order, and none overlapping.
    pub groups: Vec<Range<usize>>,
    /// Of two exports with one name, the first counts.
    pub allows_duplicates: bool,
    /// Where to write ld65's own map.
    pub map: Option<PathBuf>,
    /// That map lists unused exports too.
    pub is_map_verbose: bool,
    /// Where to write ld65's labels for VICE.
    pub labels: Option<PathBuf>,
    /// Where to write ld65's debug file.
    pub debug_file: Option<PathBuf>,
}

pub(super) const FLAG_GROUPS: &[FlagGroup] = &[FlagGroup { heading: "ca65 and ld65", flags: FLAGS, check }];

const FLAGS: &[Flag] = &[
    Flag::path("-C", "Place the sections by an ld65 configuration", |options, path| {
        options.settings.get_mut::<Ld65>().config = Some(path);
    }),
    Flag::path("--dbgfile", "Write ld65's debug file, which emulators read", |options, path| {
        options.settings.get_mut::<Ld65>().debug_file = Some(path);
        options.debug_info = true;
    }),
];

fn check(options: &Options, arch: &Arch) -> Fallible<(), Place> {
    let settings = options.settings.get::<Ld65>();
    let is_used = settings.config.is_some() || settings.debug_file.is_some();
    if is_used && (options.objects_only || arch.family.name() != super::FAMILY) {
        return Err(error(None, "-C and --dbgfile are for linking a program for the 6502 family")
            .help("check -a, and leave out -c"));
    }
    Ok(())
}
