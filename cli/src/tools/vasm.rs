//! `wes vasm`: the command line of vasm6502_oldstyle.

use std::path::PathBuf;

use wes::{Artifact, Destination, Failure, Level, Options};

use super::Tool;
use super::flags::{Argument, Flags};
use crate::arguments::{define, number};
use crate::console::Console;
use crate::job::{Job, wrong_option};
use crate::output;

pub const TOOL: Tool =
    Tool { name: "vasm", about: "Take the flags of vasm6502_oldstyle", programs: &["vasm6502_oldstyle"], run };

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

/// vasm's own ways, besides the options of the build.
#[derive(Default)]
struct Habits {
    hides_warnings: bool,
    wants_prg: bool,
    /// What separates the dependencies, if they are to be listed.
    dependencies: Option<char>,
    dependency_file: Option<PathBuf>,
}

fn run(mut flags: Flags, console: &Console) -> Result<(), Failure> {
    let options = Options { syntax: Some("vasm".into()), arch: Some("6502".into()), ..Options::default() };
    let (mut job, mut habits) = (Job { inputs: Vec::new(), options }, Habits::default());
    while let Some(argument) = flags.next() {
        match argument {
            Argument::Flag(flag) if flag == "--help" || flag == "-h" => return output::print(HELP.as_bytes()),
            Argument::Flag(flag) if flag == "-v" => {
                return output::print(concat!("wes ", env!("CARGO_PKG_VERSION"), ", as vasm 2.0c\n").as_bytes());
            }
            Argument::Flag(flag) => apply(&flag, &mut flags, &mut job.options, &mut habits)?,
            Argument::Plain(_) if !job.inputs.is_empty() => {
                return Err(wrong_option("vasm takes one source; include the others from it"));
            }
            Argument::Plain(path) => job.inputs.push(path.into()),
        }
    }
    let only_lists = habits.dependencies.is_some() && habits.dependency_file.is_none();
    match job.options.format.as_deref() {
        None if !only_lists => return Err(wrong_option("name the output format: -Fbin, -Fihex, -Fsrec or -Fwoz")),
        Some("binary") if habits.wants_prg => job.options.format = Some("prg".into()),
        _ => {}
    }
    let target = job.options.output.as_ref().filter(|_| habits.dependencies == Some(' ')).cloned();
    job.options.output.get_or_insert_with(|| "a.out".into());
    job.options.style.srec_address_bytes.get_or_insert(4);

    let mut built = job.build()?;
    built.reports.retain(|report| !habits.hides_warnings || report.level != Level::Warning);
    if let Some(separator) = habits.dependencies {
        let name = |path: &PathBuf, is_target| match separator {
            ' ' => wes::make_name(path, is_target),
            _ => Ok(path.as_os_str().as_encoded_bytes().to_vec()),
        };
        let target = target.map(|target| name(&target, true).map(|name| [name, b":".to_vec()].concat()));
        let names =
            target.into_iter().chain(job.inputs.iter().chain(&built.dependencies).map(|path| name(path, false)));
        let bytes = [names.collect::<Result<Vec<_>, _>>()?.join(&(separator as u8)), b"\n".to_vec()].concat();
        built.artifacts.retain(|_| !only_lists);
        built.artifacts.push(Artifact {
            destination: habits.dependency_file.map_or(Destination::StandardOutput, Destination::File),
            bytes,
            is_text: true,
        });
    }
    job.write(built, console)
}

fn apply(flag: &str, flags: &mut Flags, options: &mut Options, habits: &mut Habits) -> Result<(), Failure> {
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    let vasm = &mut options.vasm;
    match (name, value) {
        ("-Fbin", None) => options.format = Some("binary".into()),
        ("-Fihex", None) => options.format = Some("ihex".into()),
        ("-Fsrec", None) => options.format = Some("srec".into()),
        ("-Fwoz", None) => options.format = Some("wozmon".into()),
        ("-cbm-prg", None) => habits.wants_prg = true,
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
        ("-c02", None) => options.arch = Some("65sc02".into()),
        ("-wdc02", None) => options.arch = Some("w65c02s".into()),
        ("-illegal", None) => options.arch = Some("6502x".into()),
        ("-816" | "-802", None) => options.arch = Some("65816".into()),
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
        ("-w", None) => habits.hides_warnings = true,
        ("-wfail", None) => options.deny_warnings = true,
        ("-depend" | "-dependall", Some("make")) => habits.dependencies = Some(' '),
        ("-depend" | "-dependall", Some("list")) => habits.dependencies = Some('\n'),
        ("-depfile", None) => habits.dependency_file = Some(flags.value(flag)?.into()),
        // Directives are known with and without a dot, and Intel HEX is as wide as its addresses need.
        ("-dotdir" | "-i8hex" | "-i32hex" | "-quiet" | "-x" | "-nosym" | "-Lall" | "-Llo" | "-Lni" | "-Lns", None) => {}
        ("-nowarn" | "-nomsg" | "-maxerrors" | "-maxpasses" | "-maxmacrecurs" | "-Lbpl" | "-Lfmt", Some(_)) => {}
        _ => {
            if let Some(folder) = flags.joined_value(flag, "-I")? {
                options.include_paths.push(folder.into());
            } else if let Some(text) = flags.joined_value(flag, "-D")? {
                let text = text.to_string_lossy();
                options.defines.push(define(&text, radix_of(text.split_once('=').map(|(_, value)| value)))?);
            } else {
                return Err(flags.refuse(flag));
            }
        }
    }
    Ok(())
}

/// To vasm a leading zero means octal.
fn radix_of(number: Option<&str>) -> u32 {
    if number.is_some_and(|number| number.starts_with('0')) { 8 } else { 10 }
}

fn c_number<T: TryFrom<i64>>(flag: &str, value: Option<&str>) -> Result<Option<T>, Failure> {
    number(flag, value, radix_of(value))
}
