//! The flags of GNU ld, and what each does.

use std::path::PathBuf;

use wes::Failure;
use wes::cortex_m::{KeptSymbols, Mismatch, Target2};
use wes::link::gnu::{Argument, CommonOrder, Goal, InputFormat, Members, OrphanHandling, Sort};

use super::values::{address, build_id, choice, keyword};
use super::{HELP, Line};
use crate::compat::flags::Flags;
use crate::io::{STREAM, wrong_option};
use crate::job::Warnings;

type Outcome = Result<(), Failure>;

pub enum Action {
    Switch(fn(&mut Line)),
    /// The value follows `=`, or a one-letter flag directly, or is the next word.
    Text(fn(&mut Line, &str) -> Outcome),
    Path(fn(&mut Line, PathBuf)),
    /// The value follows `=`, if there is one.
    Optional(fn(&mut Line, Option<&str>) -> Outcome),
    /// With what to do instead.
    Refused(&'static str),
}

pub struct Spec {
    /// Without dashes, and with blanks between them.
    names: &'static str,
    pub action: Action,
}

const fn switch(names: &'static str, apply: fn(&mut Line)) -> Spec {
    Spec { names, action: Action::Switch(apply) }
}

const fn text(names: &'static str, apply: fn(&mut Line, &str) -> Outcome) -> Spec {
    Spec { names, action: Action::Text(apply) }
}

const fn path(names: &'static str, apply: fn(&mut Line, PathBuf)) -> Spec {
    Spec { names, action: Action::Path(apply) }
}

const fn optional(names: &'static str, apply: fn(&mut Line, Option<&str>) -> Outcome) -> Spec {
    Spec { names, action: Action::Optional(apply) }
}

const fn refused(names: &'static str, help: &'static str) -> Spec {
    Spec { names, action: Action::Refused(help) }
}

fn add(list: &mut Vec<String>, name: &str) -> Outcome {
    list.push(name.into());
    Ok(())
}

impl Line {
    fn push(&mut self, argument: Argument) {
        self.ld.link.arguments.push(argument);
    }

    fn set_members(&mut self, members: Members) {
        self.members = members;
        self.push(Argument::Members(members));
    }

    fn start_segment(&mut self, name: &str, text: &str) -> Outcome {
        self.ld.link.segment_starts.push((name.into(), address(&format!("-T{name}"), text)?));
        Ok(())
    }
}

const ELF: &str = "elf32-littlearm";

const INPUTS: &[Spec] = &[
    text("l library", |line, name| {
        line.push(Argument::Library(name.into()));
        Ok(())
    }),
    path("L library-path", |line, folder| line.ld.link.folders.push(folder)),
    path("sysroot", |line, folder| line.sysroot = folder),
    switch("( start-group", |line| line.push(Argument::StartGroup)),
    switch(") end-group", |line| line.push(Argument::EndGroup)),
    switch("whole-archive", |line| line.set_members(Members::All)),
    switch("no-whole-archive", |line| line.set_members(Members::Needed)),
    switch("push-state", |line| line.saved_members.push(line.members)),
    switch("pop-state", |line| {
        let saved = line.saved_members.pop();
        line.set_members(saved.unwrap_or_default());
    }),
    text("b format", |line, name| {
        let formats =
            [("binary", InputFormat::Raw), (ELF, InputFormat::Recognized), ("default", InputFormat::Recognized)];
        line.push(Argument::Format(choice("-b", name, &formats)?));
        Ok(())
    }),
    path("R just-symbols", |line, file| line.push(Argument::Symbols(file))),
    text("plugin", |line, _| {
        line.ld.link.has_plugin = true;
        Ok(())
    }),
    text("m", |_, name| choice("-m", name, &[("armelf", ())])),
    text("flavor", |_, name| choice("-flavor", name, &[("gnu", ())])),
];

const PLACEMENT: &[Spec] = &[
    path("T script", |line, file| line.push(Argument::Script(file))),
    path("dT default-script", |line, file| line.ld.link.default_script = Some(file)),
    text("Ttext", |line, text| line.start_segment("text", text)),
    text("Tdata", |line, text| line.start_segment("data", text)),
    text("Tbss", |line, text| line.start_segment("bss", text)),
    text("Ttext-segment", |line, text| line.start_segment("text-segment", text)),
    text("Trodata-segment", |line, text| line.start_segment("rodata-segment", text)),
    text("Tldata-segment", |line, text| line.start_segment("ldata-segment", text)),
    text("section-start", |line, text| {
        let lacks_equals = || wrong_option(format!("--section-start {text} lacks its `=`, as in .boot=0x8000"));
        let (name, start) = text.split_once('=').ok_or_else(lacks_equals)?;
        line.ld.link.section_starts.push((name.into(), address("--section-start", start)?));
        Ok(())
    }),
    text("orphan-handling", |line, name| {
        use OrphanHandling::*;
        let modes = [("place", Place), ("warn", Warn), ("error", Error), ("discard", Discard)];
        line.ld.link.orphans = choice("--orphan-handling", name, &modes)?;
        Ok(())
    }),
    text("sort-section", |line, name| {
        let orders = [("name", Sort::Name), ("alignment", Sort::Alignment)];
        line.ld.link.section_order = Some(choice("--sort-section", name, &orders)?);
        Ok(())
    }),
    optional("sort-common", |line, name| {
        let orders = [("ascending", CommonOrder::Ascending), ("descending", CommonOrder::Descending)];
        line.ld.link.common_order = choice("--sort-common", name.unwrap_or("descending"), &orders)?;
        Ok(())
    }),
    switch("check-sections", |line| line.ld.link.allows_overlaps = false),
    switch("no-check-sections", |line| line.ld.link.allows_overlaps = true),
    switch("N omagic", |line| line.ld.link.is_unpaged = true),
    switch("no-omagic", |line| line.ld.link.is_unpaged = false),
    text("z", keyword),
];

const SYMBOLS: &[Spec] = &[
    text("e entry thumb-entry", |line, name| {
        line.ld.link.entry = Some(name.into());
        Ok(())
    }),
    text("u undefined", |line, name| add(&mut line.ld.link.undefined, name)),
    text("require-defined", |line, name| add(&mut line.ld.link.required, name)),
    text("wrap", |line, name| add(&mut line.ld.link.wrapped, name)),
    text("defsym", |line, text| {
        line.push(Argument::Definition(text.into()));
        Ok(())
    }),
    switch("allow-multiple-definition", |line| line.ld.link.allows_duplicates = true),
    switch("gc-sections", |line| line.ld.link.collects_garbage = true),
    switch("no-gc-sections", |line| line.ld.link.collects_garbage = false),
    switch("gc-keep-exported", |line| line.ld.link.keeps_exported = true),
    text("unresolved-symbols", |_, name| {
        choice("--unresolved-symbols", name, &[("report-all", ()), ("ignore-in-shared-libs", ())])
    }),
];

const OUTPUT: &[Spec] = &[
    path("o output", |line, file| line.options.output = Some(file)),
    text("oformat", |line, name| {
        let formats = [(ELF, "elf"), ("binary", "binary"), ("ihex", "ihex"), ("srec", "srec")];
        line.options.format = Some(choice("--oformat", name, &formats)?.into());
        Ok(())
    }),
    switch("s strip-all", |line| {
        line.ld.link.strips_debug_sections = true;
        line.ld.symbols = KeptSymbols::None;
    }),
    switch("S strip-debug", |line| line.ld.link.strips_debug_sections = true),
    switch("x discard-all", |line| line.keep_symbols(KeptSymbols::Globals)),
    switch("X discard-locals", |line| line.keep_symbols(KeptSymbols::AllButTemporaries)),
    switch("discard-none", |line| line.keep_symbols(KeptSymbols::All)),
    optional("build-id", |line, style| {
        line.ld.link.build_id = build_id(style.unwrap_or("sha1"))?;
        Ok(())
    }),
    switch("r i relocatable Ur", |line| line.ld.link.goal = Goal::Object),
    switch("d dc dp", |line| line.ld.link.allocates_commons = true),
    switch("force-group-allocation", |line| line.ld.link.dissolves_groups = true),
    path("dependency-file", |line, file| line.options.views.dependencies = Some(file)),
    text("compress-debug-sections", |_, name| choice("--compress-debug-sections", name, &[("none", ())])),
];

const ARM: &[Spec] = &[
    switch("cmse-implib", |line| line.has_secure_imports = true),
    path("out-implib", |line, file| line.ld.import_library = Some(file)),
    path("in-implib", |line, file| line.ld.arm.earlier_gateways = Some(file)),
    switch("pic-veneer", |line| line.ld.arm.has_movable_veneers = true),
    switch("target1-abs", |line| line.ld.arm.target1_is_relative = false),
    switch("target1-rel", |line| line.ld.arm.target1_is_relative = true),
    text("target2", |line, name| {
        let kinds = [("rel", Target2::Relative), ("abs", Target2::Absolute), ("got-rel", Target2::InOffsetTable)];
        line.ld.arm.target2 = choice("--target2", name, &kinds)?;
        Ok(())
    }),
    switch("no-merge-exidx-entries", |line| line.ld.arm.keeps_repeated_unwind_entries = true),
    switch("no-enum-size-warning", |line| line.ld.arm.tolerated.push(Mismatch::Enums)),
    switch("no-wchar-size-warning", |line| line.ld.arm.tolerated.push(Mismatch::WideCharacters)),
    switch("no-warn-mismatch", |line| line.ld.arm.tolerated.push(Mismatch::Any)),
];

const ACCOUNTS: &[Spec] = &[
    path("Map", |line, file| line.ld.accounts.map = Some(file)),
    switch("M print-map", |line| line.ld.accounts.map = Some(STREAM.into())),
    switch("cref", |line| line.ld.accounts.cross_references = true),
    switch("print-memory-usage", |line| line.ld.accounts.memory_usage = true),
    text("why", |line, name| add(&mut line.ld.link.questions, name)),
    switch("print-gc-sections", |line| line.ld.accounts.unused_sections = true),
    switch("no-print-gc-sections", |line| line.ld.accounts.unused_sections = false),
    switch("t trace", |line| line.ld.accounts.files = true),
    text("y trace-symbol", |line, name| add(&mut line.ld.accounts.traced_symbols, name)),
    optional("demangle", |line, _| {
        line.ld.link.keeps_names_mangled = false;
        Ok(())
    }),
    switch("no-demangle", |line| line.ld.link.keeps_names_mangled = true),
    switch("fatal-warnings", |line| line.options.deny_warnings = true),
    switch("no-fatal-warnings", |line| line.options.deny_warnings = false),
    switch("w no-warnings", |line| {
        line.warnings = Warnings::Hidden;
        line.options.deny_warnings = false;
    }),
    switch("v", |line| line.greet("")),
    switch("V", |line| line.greet("  Supported emulations:\n   armelf\n")),
    optional("verbose", |line, _| {
        line.show_script();
        Ok(())
    }),
    switch("version", |line| {
        line.greet("");
        line.stops = true;
    }),
    switch("help target-help", |line| {
        line.greeting = HELP.into();
        line.stops = true;
    }),
];

/// These are for shared libraries, for other cores or for GNU ld's own use of the computer, or ask for what wes does anyway.
const WITHOUT_EFFECT: &[Spec] = &[
    switch("EL Bstatic dn non_shared static Bdynamic dy call_shared Bsymbolic Bsymbolic-functions nostdlib", |_| {}),
    switch("as-needed no-as-needed no-dynamic-linker no-pie no-export-dynamic no-copy-dt-needed-entries", |_| {}),
    switch("no-undefined error-unresolved-symbols allow-shlib-undefined no-allow-shlib-undefined", |_| {}),
    switch("no-undefined-version eh-frame-hdr no-eh-frame-hdr enable-new-dtags disable-new-dtags", |_| {}),
    switch("n nmagic g Qy relax no-relax no-keep-memory reduce-memory-overheads traditional-format stats", |_| {}),
    switch("fix-v4bx use-blx fix-cortex-a8 no-fix-cortex-a8 fix-arm1176 no-fix-arm1176 long-plt", |_| {}),
    switch("strip-discarded print-map-discarded no-warn-search-mismatch no-relro", |_| {}),
    switch("warn-common warn-once warn-section-align warn-constructors warn-textrel warn-multiple-gp", |_| {}),
    switch("warn-execstack no-warn-execstack warn-rwx-segments no-warn-rwx-segments", |_| {}),
    text("O G gpsize plugin-opt hash-style hash-size max-cache-size rpath rpath-link exclude-libs", |_, _| Ok(())),
    optional("flto flto-partition fuse-ld", |_, _| Ok(())),
];

const REFUSED: &[Spec] = &[
    refused("EB be8", "wes links little-endian programs only; compile with -mlittle-endian"),
    refused("shared Bshareable pie pic-executable E export-dynamic", "wes links static programs only; leave it out"),
    refused("q emit-relocs", "wes keeps no relocations in a program; link with -r for an object that has them"),
    refused("warn-unresolved-symbols noinhibit-exec", "define each missing symbol, or declare it weak"),
    refused("enable-non-contiguous-regions", "name the sections for each region in the script"),
    refused(
        "fix-stm32l4xx-629360",
        "compile the code that reads external memory so that it loads at most eight registers",
    ),
];

impl Line {
    /// `-s` wins over the flags for some of the symbols, wherever it stands.
    fn keep_symbols(&mut self, kept: KeptSymbols) {
        if self.ld.symbols != KeptSymbols::None {
            self.ld.symbols = kept;
        }
    }
}

fn all() -> impl Iterator<Item = &'static Spec> {
    [INPUTS, PLACEMENT, SYMBOLS, OUTPUT, ARM, ACCOUNTS, WITHOUT_EFFECT, REFUSED].into_iter().flatten()
}

fn named(name: &str) -> Option<&'static Spec> {
    all().find(|spec| spec.names.split(' ').any(|known| known == name))
}

/// The flag that a word starts with, and any value that is joined to it.
pub fn find(word: &str) -> Option<(&'static Spec, Option<&str>)> {
    let is_long = word.starts_with("--");
    let undashed = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let (name, value) = undashed.split_once('=').map_or((undashed, None), |(name, value)| (name, Some(value)));
    // With one dash, a word that starts with `o` names the output, and one with `l` a library.
    let may_be_long = is_long || name.len() > 1 && !name.starts_with(['o', 'l']);
    if may_be_long && let Some(spec) = named(name) {
        return Some((spec, value));
    }
    let (letter, joined) = undashed.split_at_checked(1).filter(|_| !is_long)?;
    let spec = named(letter)?;
    let takes_value = matches!(spec.action, Action::Text(_) | Action::Path(_));
    match joined {
        "" => Some((spec, None)),
        _ if takes_value => Some((spec, Some(joined))),
        _ => None,
    }
}

pub fn refuse(word: &str, flags: &Flags) -> Failure {
    let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
    let similar =
        wes::text::nearest(name.as_bytes(), all().flat_map(|spec| spec.names.split(' ')).filter(|name| name.len() > 2));
    match flags.refuse(word) {
        Failure::Options(refusal) => Failure::Options(refusal.suggest(similar.map(|name| format!("--{name}")))),
        other => other,
    }
}
