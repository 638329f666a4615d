//! Linking with the options of GNU ld.

use std::path::PathBuf;

use wes_core::{Cpu, Fallible, Place, error};
use wes_driver::{Arch, Context, Flag, FlagGroup, Link, Options};
use wes_link::gnu::Settings;
use wes_link::linker::Input;

/// The options that come from GNU ld.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ld {
    /// Linker scripts, which are read as one.
    pub scripts: Vec<PathBuf>,
    /// Drop the sections that nothing uses.
    pub gc_sections: bool,
    /// The symbol at which execution starts.
    pub entry: Option<String>,
    /// Names that libraries must supply, and that are in use.
    pub undefined: Vec<String>,
    /// A reference to one of these means `__wrap_NAME`, and `__real_NAME` means the name itself.
    pub wrapped: Vec<String>,
}

pub(super) const HEADING: &str = "Linking for Cortex-M";
pub(super) const FLAG_GROUP: FlagGroup = FlagGroup { heading: HEADING, flags: FLAGS, check };

const FLAGS: &[Flag] = &[
    Flag::path("-T", "Place the sections by a GNU linker script", |options, path| {
        options.settings.get_mut::<Ld>().scripts.push(path);
    }),
    Flag::switch("--gc-sections", "Drop the sections that nothing uses", |options| {
        options.settings.get_mut::<Ld>().gc_sections = true;
    }),
    Flag::text(
        "--entry-symbol",
        "NAME",
        "Where execution starts [default: the script's ENTRY, `_start` or the reset vector]",
        |options, name| {
            options.settings.get_mut::<Ld>().entry = Some(name.into());
            Ok(())
        },
    ),
    Flag::text("--undefined", "NAME", "Take a symbol from the libraries, and keep it", |options, name| {
        options.settings.get_mut::<Ld>().undefined.push(name.into());
        Ok(())
    }),
    Flag::text(
        "--wrap",
        "NAME",
        "Send references to NAME to __wrap_NAME, and those to __real_NAME to NAME",
        |options, name| {
            options.settings.get_mut::<Ld>().wrapped.push(name.into());
            Ok(())
        },
    ),
];

fn check(options: &Options, arch: &Arch) -> Fallible<(), Place> {
    let ld = options.settings.get::<Ld>();
    if *ld != Ld::default() && (options.objects_only || arch.family.name() != super::CPU) {
        return Err(error(None, "-T, --gc-sections and the other options of GNU ld are for linking a Thumb-2 program")
            .help("add `-a thumb2`, and leave out -c"));
    }
    if options.origin.is_some() && !ld.scripts.is_empty() {
        return Err(error(None, "--org has no effect with a linker script").help("set the address in the script"));
    }
    Ok(())
}

pub(super) fn link(cpu: Cpu, inputs: Vec<Input>, Context { options, files, .. }: Context) -> Fallible<Link, Place> {
    let ld = options.settings.get::<Ld>();
    let settings = Settings {
        origin: options.origin.unwrap_or(0),
        fallbacks: &options.defines,
        entry: ld.entry.as_deref(),
        undefined: &ld.undefined,
        wrapped: &ld.wrapped,
        collects_garbage: ld.gc_sections,
        keeps_debug_sections: options.format.as_deref() == Some("elf"),
    };
    wes_link_arm::link(cpu, inputs, &ld.scripts, &options.library_paths, settings, files).map(Link::new)
}
