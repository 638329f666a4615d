//! `wes ca65`: the command line of cc65's assembler.

use std::ffi::OsString;

use wes::ca65::{PROCESSORS, Processor};
use wes::{Failure, Options};

use super::Tool;
use super::flags::{Argument, Flags};
use crate::arguments::{define, number};
use crate::cc65::{apply_environment, enable_feature, named, response_file, system};
use crate::console::Console;
use crate::job::{Job, wrong_option};
use crate::output;

pub const TOOL: Tool = Tool { name: "ca65", about: "Take the flags of ca65", programs: &["ca65"], run };

const HELP: &str = "\
Usage: wes ca65 [FLAGS] SOURCE

@FILE stands for the arguments in that file, one on each line.

Output    -o FILE (default: the source with .o), -g --debug-info, -l --listing FILE, --create-dep FILE,
          --create-full-dep FILE
CPU       -t --target SYSTEM, --cpu NAME, -s --smart, -mm --memory-model near|far
Source    -D NAME[=VALUE] (default 0), -I --include-dir DIR, --bin-include-dir DIR, --feature NAME,
          -i --ignore-case, -U --auto-import, --relax-checks
Messages  -W LEVEL (0 hides warnings, 2 adds unused symbols), --warnings-as-errors, -V --version
Accepted, with no effect on the object:
          -v --verbose, -d --debug, -x --expand-macros, -S --segment-list, --list-bytes N, --pagelength N,
          --large-alignment, --warn-align-waste, --color WHEN, --no-utf8
";

/// The flags that take a value, each as its long and its short spelling.
const WITH_VALUES: &[(&str, &str)] = &[
    ("-o", "-o"),
    ("-D", "-D"),
    ("-W", "-W"),
    ("--listing", "-l"),
    ("--target", "-t"),
    ("--memory-model", "-mm"),
    ("--include-dir", "-I"),
    ("--bin-include-dir", ""),
    ("--create-dep", ""),
    ("--create-full-dep", ""),
    ("--cpu", ""),
    ("--feature", ""),
    ("--list-bytes", ""),
    ("--pagelength", ""),
    ("--color", ""),
];

/// If a flag is one of `table`, its long spelling and its value. That may follow a short spelling directly.
pub fn with_value(
    flag: &str,
    flags: &mut Flags,
    table: &[(&'static str, &str)],
) -> Result<Option<(&'static str, OsString)>, Failure> {
    for &(long, short) in table {
        let value = match short {
            _ if flag == long => Some(flags.value(flag)?),
            "" => None,
            _ => flags.joined_value(flag, short)?,
        };
        if let Some(value) = value {
            return Ok(Some((long, value)));
        }
    }
    Ok(None)
}

/// To cc65's tools a leading zero means octal.
pub fn radix_of(number: &str) -> u32 {
    if number.starts_with('0') { 8 } else { 10 }
}

/// `NAME=VALUE`; without a value, 0.
pub fn c_define(text: &str) -> Result<(String, i64), Failure> {
    let (name, value) = text.split_once('=').unwrap_or((text, "0"));
    define(&format!("{name}={value}"), radix_of(value))
}

fn run(mut flags: Flags, console: &Console) -> Result<(), Failure> {
    flags.expand(response_file)?;
    let options = Options { syntax: Some("ca65".into()), objects_only: true, ..Options::default() };
    let (mut job, mut hides_warnings) = (Job { inputs: Vec::new(), options }, false);
    while let Some(argument) = flags.next() {
        let flag = match argument {
            Argument::Flag(flag) => flag,
            Argument::Plain(_) if !job.inputs.is_empty() => {
                return Err(wrong_option("ca65 takes one source; `wes -x ca65 -c` takes many"));
            }
            Argument::Plain(path) => {
                job.inputs.push(path.into());
                continue;
            }
        };
        let settings = &mut job.options.cc65.assembler;
        match flag.as_str() {
            "-h" | "--help" => return output::print(HELP.as_bytes()),
            "-V" | "--version" => {
                return output::print(concat!("ca65 V2.19 - wes ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
            }
            "-g" | "--debug-info" => job.options.debug_info = true,
            "-s" | "--smart" => settings.smart = true,
            "-i" | "--ignore-case" => settings.ignore_case = true,
            "-U" | "--auto-import" => settings.auto_import = true,
            "--relax-checks" => settings.relax_checks = true,
            "--warnings-as-errors" => job.options.deny_warnings = true,
            "-v" | "--verbose" | "-d" | "--debug" | "-x" | "--expand-macros" | "-S" | "--segment-list" => {}
            "--large-alignment" | "--warn-align-waste" | "--no-utf8" => {}
            _ => match with_value(&flag, &mut flags, WITH_VALUES)?.ok_or_else(|| flags.refuse(&flag))? {
                ("-W", level) => {
                    let level: u32 = number("-W", Some(&level.to_string_lossy()), 10)?.unwrap_or_default();
                    hides_warnings = level == 0;
                    settings.warns_of_unused = level >= 2;
                }
                (flag, value) => apply(flag, value, &mut job)?,
            },
        }
    }
    let source = job.inputs.first().ok_or_else(|| wrong_option("name the source to assemble"))?;
    job.options.output.get_or_insert_with(|| source.with_extension("o"));
    let processor = job.options.cc65.assembler.system.map_or(Processor::Nmos, |system| system.processor);
    job.options.arch.get_or_insert_with(|| processor.arch());
    apply_environment(&mut job);

    job.run_as_assembler(console, hides_warnings)
}

fn apply(flag: &str, value: OsString, job: &mut Job) -> Result<(), Failure> {
    let (options, text) = (&mut job.options, value.to_string_lossy());
    let settings = &mut options.cc65.assembler;
    match flag {
        "-o" => options.output = Some(value.into()),
        "-D" => options.defines.push(c_define(&text)?),
        "--listing" => options.views.listing = Some(value.into()),
        "--create-dep" | "--create-full-dep" => options.views.dependencies = Some(value.into()),
        "--include-dir" => options.include_paths.push(value.into()),
        "--bin-include-dir" => settings.binary_paths.push(value.into()),
        "--target" => settings.system = Some(system(&text)?),
        "--memory-model" => {
            settings.far_code = named("memory model", &text, [("near", false), ("far", true)].into_iter())?
        }
        "--feature" => enable_feature(job, &text)?,
        "--cpu" => {
            let processor = named("CPU", &text, PROCESSORS.into_iter())?;
            settings.has_no_cpu = processor == Processor::None;
            options.arch = (!settings.has_no_cpu).then(|| processor.arch());
        }
        _ => {}
    }
    Ok(())
}
