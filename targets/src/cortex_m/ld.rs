//! Linking with the options of GNU ld.

use std::path::{Path, PathBuf};

use wes_core::{Cpu, Fallible, Place, error};
use wes_driver::{Arch, Artifact, Context, Destination, Flag, FlagGroup, Link, Options};
use wes_link::elf::executable::KeptSymbols;
use wes_link::elf::{DebugSections, write_object};
use wes_link::gnu::{self, Argument, Gnu, Goal, Rules};
use wes_link::linker::{Input, Program};
use wes_link_arm::{Eabi, Imports};

/// The options that come from GNU ld.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ld {
    /// The scripts, and all that GNU ld has for any CPU. The folders, the origin and the definitions of [`Options`] are added.
    pub link: gnu::Settings,
    /// What it has for Arm alone.
    pub arm: wes_link_arm::Settings,
    /// Which symbols an ELF executable has.
    pub symbols: KeptSymbols,
    /// Where to write an object with the addresses of the program's symbols.
    pub import_library: Option<PathBuf>,
    /// Which symbols that has.
    pub imports: Imports,
    /// The accounts of the link, in the layouts of GNU ld's.
    pub accounts: Accounts,
}

/// The accounts of a link that GNU ld gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    /// Where to write the map. `-` is standard output.
    pub map: Option<PathBuf>,
    /// The table of cross references, behind the map or else on standard output.
    pub cross_references: bool,
    /// How far each region is filled, on standard output.
    pub memory_usage: bool,
    /// The files that are linked, on standard output.
    pub files: bool,
    /// The sections that nothing uses, on standard error.
    pub unused_sections: bool,
    /// The objects that name one of these symbols, on standard error.
    pub traced_symbols: Vec<String>,
}

/// The endings by which an input is a linker script.
pub(super) const SCRIPT_EXTENSIONS: &[&str] = &["ld", "lds"];

pub(super) const HEADING: &str = "Linking for Cortex-M";
pub(super) const FLAG_GROUP: FlagGroup = FlagGroup { heading: HEADING, flags: FLAGS, check };

fn settings(options: &mut Options) -> &mut gnu::Settings {
    &mut options.settings.get_mut::<Ld>().link
}

const FLAGS: &[Flag] = &[
    Flag::path("-T", "Place the sections by a GNU linker script", |options, path| {
        settings(options).arguments.push(Argument::Script(path));
    }),
    Flag::switch("--gc-sections", "Drop the sections that nothing uses", |options| {
        settings(options).collects_garbage = true;
    }),
    Flag::text(
        "--entry-symbol",
        "NAME",
        "Where execution starts [default: the script's ENTRY, `_start` or the reset vector]",
        |options, name| {
            settings(options).entry = Some(name.into());
            Ok(())
        },
    ),
    Flag::text("--undefined", "NAME", "Take a symbol from the libraries, and keep it", |options, name| {
        settings(options).undefined.push(name.into());
        Ok(())
    }),
    Flag::text(
        "--wrap",
        "NAME",
        "Send references to NAME to __wrap_NAME, and those to __real_NAME to NAME",
        |options, name| {
            settings(options).wrapped.push(name.into());
            Ok(())
        },
    ),
    Flag::text("--why", "NAME", "Show the chain of references that keeps a symbol in the program", |options, name| {
        settings(options).questions.push(name.into());
        Ok(())
    }),
    Flag::path(
        "--out-implib",
        "Write the addresses of the secure gateways, for a non-secure program",
        |options, path| {
            options.settings.get_mut::<Ld>().import_library = Some(path);
        },
    ),
    Flag::path("--in-implib", "Keep the secure gateways where an earlier import library has them", |options, path| {
        options.settings.get_mut::<Ld>().arm.earlier_gateways = Some(path);
    }),
];

impl Ld {
    pub(super) fn has_script(&self) -> bool {
        self.link.arguments.iter().any(|argument| matches!(argument, Argument::Script(_)))
    }
}

fn check(options: &Options, arch: &Arch) -> Fallible<(), Place> {
    let ld = options.settings.get::<Ld>();
    if *ld != Ld::default() && (options.objects_only || arch.family.name() != super::CPU) {
        return Err(error(None, "-T, --gc-sections and the other options of GNU ld are for linking a Thumb-2 program")
            .help("add `-a thumb2`, and leave out -c"));
    }
    if options.origin.is_some() && ld.has_script() {
        return Err(error(None, "--org has no effect with a linker script").help("set the address in the script"));
    }
    Ok(())
}

pub(super) fn link(cpu: Cpu, inputs: Vec<Input>, Context { options, files, .. }: Context) -> Fallible<Link, Place> {
    let ld = options.settings.get::<Ld>();
    let mut general = ld.link.clone();
    general.folders.extend(options.library_paths.iter().cloned());
    general.fallbacks.extend(options.defines.iter().cloned());
    general.origin = options.origin.unwrap_or(general.origin);
    general.strips_debug_sections |= general.goal == Goal::Program && options.format.as_deref() != Some("elf");
    if general.goal == Goal::Object && (general.rules == Rules::Wes || options.format.is_some()) {
        return Err(error(None, "a link to an object needs the rules of GNU ld, and has no format to choose"));
    }

    let (mut program, placement) = wes_link_arm::link(cpu, inputs, &general, &ld.arm, files)?;
    let mut extras = accounts(&mut program, &placement, &ld, options);
    let mut default_output = None;
    if !program.diagnostics.has_errors() && general.goal == Goal::Object {
        let bytes = write_object(&mut placement.fuse(&program)?, &Eabi, DebugSections::Plain)?;
        default_output = Some(vec![Artifact::binary(Destination::of(options.output.as_deref()), bytes)]);
    }
    if let Some(path) = ld.import_library.as_deref().filter(|_| !program.diagnostics.has_errors()) {
        let bytes = wes_link_arm::import_library(&mut program, ld.imports)?;
        extras.push(Artifact::binary(Destination::of(Some(path)), bytes));
    }
    Ok(Link { program, default_output, extras })
}

fn accounts(program: &mut Program, placement: &Gnu, ld: &Ld, options: &Options) -> Vec<Artifact> {
    let wanted = &ld.accounts;
    let mut artifacts = Vec::new();
    let mut add = |destination, text: String| {
        if !text.is_empty() {
            artifacts.push(Artifact::text(destination, text));
        }
    };
    if wanted.files {
        let files = placement.loaded_files(program);
        add(Destination::StandardOutput, files.iter().map(|file| format!("{}\n", file.display())).collect());
    }
    if !wanted.traced_symbols.is_empty() {
        add(Destination::StandardError, placement.mentions(program, &wanted.traced_symbols));
    }
    if wanted.unused_sections {
        add(Destination::StandardError, placement.unused_sections(program));
    }
    // The `wes` command may have the image itself on standard output.
    let has_own_file = Destination::of(options.output.as_deref()) != Destination::StandardOutput;
    add(if has_own_file { Destination::StandardOutput } else { Destination::StandardError }, placement.answers());
    if !placement.is_laid_out() {
        return artifacts;
    }

    let mut map = String::new();
    if wanted.map.is_some() {
        map += &placement.map(program, &options.output.as_deref().unwrap_or(Path::new("a.out")).to_string_lossy());
    }
    if wanted.cross_references {
        map += &placement.cross_references(program);
    }
    add(Destination::of(wanted.map.as_deref()), map);
    if wanted.memory_usage {
        add(Destination::StandardOutput, placement.memory_usage());
    }
    artifacts
}
