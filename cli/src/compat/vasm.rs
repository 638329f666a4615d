//! `wes vasm`: the command line of vasm6502_oldstyle.

use std::path::{Path, PathBuf};

use wes::link::report::make_rule;
use wes::syntaxes::vasm::Vasm;
use wes::{Artifact, Destination, Failure, FlagAdvice, Options};

use super::flags::{Argument, Flags, c_define, c_number};
use super::{Tool, advise_other_command};
use crate::io::{output, wrong_option};
use crate::job::{App, Job, Warnings};

pub const TOOL: Tool = Tool {
    name: "vasm",
    about: "Take the flags of vasm6502_oldstyle",
    programs: &["vasm6502_oldstyle"],
    telltales: &["-Fbin", "-Fihex", "-Fsrec", "-Fwoz", "-dotdir", "-c02", "-wdc02", "-illegal", "-816", "-esc"],
    spell,
    run,
};

const VERSION: &str = concat!("wes ", env!("CARGO_PKG_VERSION"), ", as vasm 2.0c\n");

/// vasm's flags that choose a CPU, each with wes's name for it.
const CPU_FLAGS: [(&str, &str); 5] =
    [("-c02", "65sc02"), ("-wdc02", "w65c02s"), ("-illegal", "6502x"), ("-816", "65816"), ("-802", "65816")];

const HELP: &str = "\
Usage: wes vasm [FLAGS] [SOURCE]

Output    -Fbin -Fihex -Fsrec -Fwoz, -o FILE (default a.out), -cbm-prg, -pad=BYTE, -uspc=BYTE, -start=ADDR, -join[=ADDR]
          -s19 -s28 -s37, -i8hex -i32hex, -record-size=N, -crlf
CPU       -c02 -wdc02 -illegal -816 -802 (default 6502)
Source    -IDIR -DNAME[=VALUE] -dotdir -esc -noesc -nocase -ldots -ast -noc -noi -sect -autoexp -am -bbcade -unsshift
          -ignore-mult-inc -nocompdir, -ascii-zero (`.ascii` ends with a zero, as in vasm before 2.0b)
Listing   -L FILE, -depend=make|list, -dependall=make|list, -depfile FILE
Messages  -w -wfail -chklabels -v
Accepted, with no effect on the output:
          -quiet -x -nosym -nowarn=N -nomsg=N -maxerrors=N -maxpasses=N -maxmacrecurs=N -Lall -Llo -Lni -Lns -Lbpl=N -Lfmt=F
";

/// How the files that a build reads are listed.
#[derive(Clone, Copy)]
enum DependencyStyle {
    MakeRule,
    OnePerLine,
}

/// What vasm's flags ask for besides the options of the build.
#[derive(Default)]
struct Extras {
    warnings: Warnings,
    wants_prg: bool,
    dependencies: Option<DependencyStyle>,
    dependency_file: Option<PathBuf>,
}

fn spell(advice: &FlagAdvice) -> String {
    let flag_for = |arch: &String| CPU_FLAGS.iter().find(|(_, known)| known == arch);
    match advice.values.iter().find_map(flag_for) {
        Some((flag, _)) if advice.flag == "-a" => advice.text_with(flag),
        _ => advise_other_command(advice, "vasm"),
    }
}

fn run(mut flags: Flags, app: &App) -> Result<(), Failure> {
    let mut job = Job::new(Options { syntax: Some("vasm".into()), arch: Some("6502".into()), ..Options::default() });
    let mut extras = Extras::default();
    while let Some(argument) = flags.next() {
        match argument {
            Argument::Flag(flag) if flag == "--help" || flag == "-h" => return output::print(HELP.as_bytes()),
            Argument::Flag(flag) if flag == "-v" => return output::print(VERSION.as_bytes()),
            Argument::Flag(flag) => apply(&flag, &mut flags, &mut job.options, &mut extras)?,
            Argument::Plain(path) if job.inputs.is_empty() => job.inputs.push(path.into()),
            Argument::Plain(_) => return Err(wrong_option("vasm takes one source; include the others from it")),
        }
    }
    let only_lists = extras.dependencies.is_some() && extras.dependency_file.is_none();
    match job.options.format.as_deref() {
        None if !only_lists => return Err(wrong_option("name the output format: -Fbin, -Fihex, -Fsrec or -Fwoz")),
        Some("binary") if extras.wants_prg => job.options.format = Some("prg".into()),
        _ => {}
    }
    let named_output = job.options.output.clone();
    job.options.output.get_or_insert_with(|| "a.out".into());
    job.options.style.srec_address_bytes.get_or_insert(4);
    job.warnings = extras.warnings;

    let mut built = job.build(app)?;
    if only_lists {
        built.artifacts.clear();
    }
    if let Some(style) = extras.dependencies {
        let read = job.inputs.iter().chain(&built.dependencies);
        let list = dependency_list(style, named_output.as_deref(), read)?;
        let destination = extras.dependency_file.map_or(Destination::StandardOutput, Destination::File);
        built.artifacts.push(Artifact::text(destination, list));
    }
    job.write(built, app)
}

fn dependency_list<'a>(
    style: DependencyStyle,
    output: Option<&Path>,
    read: impl Iterator<Item = &'a PathBuf>,
) -> Result<Vec<u8>, Failure> {
    let mut words = Vec::new();
    let separator = match style {
        DependencyStyle::OnePerLine => {
            words.extend(read.map(|path| path.as_os_str().as_encoded_bytes().to_vec()));
            b'\n'
        }
        DependencyStyle::MakeRule => {
            if let Some(output) = output {
                let mut target = make_rule::escape(output, make_rule::Side::Target).map_err(Failure::input)?;
                target.push(b':');
                words.push(target);
            }
            for path in read {
                words.push(make_rule::escape(path, make_rule::Side::Prerequisite).map_err(Failure::input)?);
            }
            b' '
        }
    };
    let mut list = words.join(&separator);
    list.push(b'\n');
    Ok(list)
}

fn apply(flag: &str, flags: &mut Flags, options: &mut Options, extras: &mut Extras) -> Result<(), Failure> {
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    if let Some(&(_, arch)) = CPU_FLAGS.iter().find(|(known, _)| *known == flag) {
        options.arch = Some(arch.into());
        return Ok(());
    }
    let vasm = options.settings.get_mut::<Vasm>();
    match (name, value) {
        ("-Fbin", None) => options.format = Some("binary".into()),
        ("-Fihex", None) => options.format = Some("ihex".into()),
        ("-Fsrec", None) => options.format = Some("srec".into()),
        ("-Fwoz", None) => options.format = Some("wozmon".into()),
        ("-cbm-prg", None) => extras.wants_prg = true,
        ("-o", None) => options.output = Some(flags.value(flag)?.into()),
        ("-L", None) => options.views.listing = Some(flags.value(flag)?.into()),
        ("-pad", Some(_)) => options.rom.fill = c_number(name, value)?,
        ("-uspc", Some(_)) => vasm.space_fill = c_number(name, value)?.unwrap_or(0),
        ("-start", Some(_)) | ("-join", _) => options.origin = c_number(name, value)?,
        ("-s19", None) => options.style.srec_address_bytes = Some(2),
        ("-s28", None) => options.style.srec_address_bytes = Some(3),
        ("-s37", None) => options.style.srec_address_bytes = Some(4),
        ("-record-size", Some(_)) => options.style.record_bytes = c_number(name, value)?,
        ("-crlf", None) => options.style.crlf = true,
        ("-esc" | "--esc" | "-noesc", None) => vasm.escapes = name != "-noesc",
        ("-ascii-zero" | "--ascii-zero", None) => vasm.ascii_ends_with_zero = true,
        ("-nocase", None) => vasm.ignore_case = true,
        ("-ldots", None) => vasm.dots_in_names = true,
        ("-ast", None) => vasm.star_comments = true,
        ("-noc", None) => vasm.no_c_numbers = true,
        ("-noi", None) => vasm.no_number_suffixes = true,
        ("-sect", None) => vasm.section_words = true,
        ("-autoexp", None) => vasm.export_all = true,
        ("-am", None) => vasm.mask_values = true,
        ("-bbcade", None) => vasm.swap_selectors = true,
        ("-unsshift", None) => vasm.unsigned_shift = true,
        ("-chklabels", None) => vasm.check_labels = true,
        ("-ignore-mult-inc", None) => vasm.include_once = true,
        ("-nocompdir", None) => vasm.skip_source_folder = true,
        ("-w", None) => extras.warnings = Warnings::Hidden,
        ("-wfail", None) => options.deny_warnings = true,
        ("-depend" | "-dependall", Some("make")) => extras.dependencies = Some(DependencyStyle::MakeRule),
        ("-depend" | "-dependall", Some("list")) => extras.dependencies = Some(DependencyStyle::OnePerLine),
        ("-depfile", None) => extras.dependency_file = Some(flags.value(flag)?.into()),
        // Directives are known with and without a dot, and Intel HEX is as wide as its addresses need.
        ("-dotdir" | "-i8hex" | "-i32hex" | "-quiet" | "-x" | "-nosym" | "-Lall" | "-Llo" | "-Lni" | "-Lns", None) => {}
        ("-nowarn" | "-nomsg" | "-maxerrors" | "-maxpasses" | "-maxmacrecurs" | "-Lbpl" | "-Lfmt", Some(_)) => {}
        _ => {
            if let Some(folder) = flags.joined_value(flag, "-I")? {
                options.include_paths.push(folder.into());
            } else if let Some(text) = flags.joined_value(flag, "-D")? {
                options.defines.push(c_define(&text.to_string_lossy(), "1")?);
            } else {
                return Err(flags.refuse(flag));
            }
        }
    }
    Ok(())
}
