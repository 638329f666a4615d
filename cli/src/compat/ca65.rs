//! `wes ca65`: the command line of cc65's assembler.

use std::ffi::OsString;

use wes::syntaxes::ca65::{PROCESSORS, Processor, Settings, enable_feature, find_system};
use wes::{Failure, FlagAdvice, Options, choose};

use super::flags::{Argument, Flags, ResponseStyle, c_define};
use super::{Tool, advise_other_command};
use crate::args::values::{DECIMAL, number};
use crate::io::{output, wrong_option};
use crate::job::{App, Job, Warnings};

pub const TOOL: Tool = Tool {
    name: "ca65",
    about: "Take the flags of ca65",
    programs: &["ca65"],
    telltales: &["--cpu", "--debug-info", "--include-dir", "--bin-include-dir", "--smart"],
    spell,
    run,
};

const VERSION: &str = concat!("ca65 V2.19 - wes ", env!("CARGO_PKG_VERSION"), "\n");
/// From this warning level on, unused symbols are reported.
const LEVEL_FOR_UNUSED: u32 = 2;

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

fn spell(advice: &FlagAdvice) -> String {
    let name_of = |arch: &String| PROCESSORS.into_iter().find(|(_, processor)| processor.arch() == *arch);
    match advice.values.iter().find_map(name_of) {
        Some((name, _)) if advice.flag == "-a" => advice.text_with(&format!("--cpu {name}")),
        _ => advise_other_command(advice, "ca65"),
    }
}

fn run(mut flags: Flags, app: &App) -> Result<(), Failure> {
    let response_files = flags.expand_response_files(ResponseStyle::Lines)?;
    let mut job = Job::new(Options { syntax: Some("ca65".into()), objects_only: true, ..Options::default() });
    while let Some(argument) = flags.next() {
        match argument {
            Argument::Flag(flag) if flag == "-h" || flag == "--help" => return output::print(HELP.as_bytes()),
            Argument::Flag(flag) if flag == "-V" || flag == "--version" => return output::print(VERSION.as_bytes()),
            Argument::Flag(flag) => apply(&flag, &mut flags, &mut job)?,
            Argument::Plain(path) if job.inputs.is_empty() => job.inputs.push(path.into()),
            Argument::Plain(_) => return Err(wrong_option("ca65 takes one source; `wes -x ca65 -c` takes many")),
        }
    }
    let source = job.inputs.first().ok_or_else(|| wrong_option("name the source to assemble"))?;
    job.options.output.get_or_insert_with(|| source.with_extension("o"));
    let processor = job.options.settings.get::<Settings>().system.map_or(Processor::Nmos, |system| system.processor);
    job.options.arch.get_or_insert_with(|| processor.arch());
    Job { response_files, ..job }.run_as_assembler(app)
}

fn apply(flag: &str, flags: &mut Flags, job: &mut Job) -> Result<(), Failure> {
    let settings = job.options.settings.get_mut::<Settings>();
    match flag {
        "-g" | "--debug-info" => job.options.debug_info = true,
        "-s" | "--smart" => settings.smart = true,
        "-i" | "--ignore-case" => settings.ignore_case = true,
        "-U" | "--auto-import" => settings.auto_import = true,
        "--relax-checks" => settings.relax_checks = true,
        "--warnings-as-errors" => job.options.deny_warnings = true,
        "-v" | "--verbose" | "-d" | "--debug" | "-x" | "--expand-macros" | "-S" | "--segment-list" => {}
        "--large-alignment" | "--warn-align-waste" | "--no-utf8" => {}
        _ => {
            let (flag, value) = flags.with_value(flag, WITH_VALUES)?.ok_or_else(|| flags.refuse(flag))?;
            apply_value(flag, value, job)?;
        }
    }
    Ok(())
}

fn apply_value(flag: &str, value: OsString, job: &mut Job) -> Result<(), Failure> {
    let options = &mut job.options;
    let text = value.to_string_lossy();
    let settings = options.settings.get_mut::<Settings>();
    match flag {
        "-o" => options.output = Some(value.into()),
        "-D" => options.defines.push(c_define(&text, "0")?),
        "-W" => {
            let level: u32 = number(flag, Some(&text), DECIMAL)?.unwrap_or_default();
            job.warnings = if level == 0 { Warnings::Hidden } else { Warnings::Shown };
            settings.warns_of_unused = level >= LEVEL_FOR_UNUSED;
        }
        "--listing" => options.views.listing = Some(value.into()),
        "--create-dep" | "--create-full-dep" => options.views.dependencies = Some(value.into()),
        "--include-dir" => options.include_paths.push(value.into()),
        "--bin-include-dir" => settings.binary_paths.push(value.into()),
        "--target" => settings.system = Some(find_system(&text).map_err(Failure::Options)?),
        "--memory-model" => {
            let models = [("near", false), ("far", true)];
            settings.far_code = choose("memory model", &text, models).map_err(Failure::Options)?;
        }
        "--feature" => enable_feature(options, &text).map_err(Failure::Options)?,
        "--cpu" => {
            let processor = choose("CPU", &text, PROCESSORS).map_err(Failure::Options)?;
            settings.has_no_cpu = processor == Processor::None;
            options.arch = if settings.has_no_cpu { None } else { Some(processor.arch()) };
        }
        _ => {}
    }
    Ok(())
}
