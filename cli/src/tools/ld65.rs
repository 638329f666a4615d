//! `wes ld65`: the command line of cc65's linker.

use std::ffi::OsString;
use std::path::PathBuf;

use wes::{Failure, Options};

use super::Tool;
use super::ca65::{c_define, radix_of, with_value};
use super::flags::{Argument, Flags};
use crate::arguments::number;
use crate::cc65::{apply_environment, locate, response_file, system};
use crate::console::Console;
use crate::job::{Job, wrong_option};
use crate::output;

pub const TOOL: Tool = Tool { name: "ld65", about: "Take the flags of ld65", programs: &["ld65"], run };

const HELP: &str = "\
Usage: wes ld65 [FLAGS] FILE...

@FILE stands for the arguments in that file, one on each line.

Placement  -C --config FILE, -t --target SYSTEM, -S --start-addr ADDRESS, --cfg-path DIR
Inputs     --obj FILE, --lib FILE, --obj-path DIR, -L --lib-path DIR, -( --start-group, -) --end-group
Symbols    -D --define NAME=VALUE, -u --force-import NAME, --allow-multiple-definition
Output     -o FILE (default a.out), -m --mapfile FILE, -vm, -Ln FILE, --dbgfile FILE
Messages   --warnings-as-errors, -V --version
Accepted, with no effect on the output:
           -v, --large-alignment, --warn-align-waste, --color WHEN, --no-utf8
";

/// The flags that take a value, each as its long and its short spelling.
const WITH_VALUES: &[(&str, &str)] = &[
    ("-o", "-o"),
    ("-Ln", "-Ln"),
    ("--lib-path", "-L"),
    ("--config", "-C"),
    ("--target", "-t"),
    ("--start-addr", "-S"),
    ("--define", "-D"),
    ("--force-import", "-u"),
    ("--mapfile", "-m"),
    ("--dbgfile", ""),
    ("--cfg-path", ""),
    ("--obj-path", ""),
    ("--obj", ""),
    ("--lib", ""),
    ("--color", ""),
];

#[derive(Default)]
struct Search {
    object_paths: Vec<PathBuf>,
    library_paths: Vec<PathBuf>,
    /// For each input, whether it is looked for as a library.
    is_library: Vec<bool>,
}

fn run(mut flags: Flags, console: &Console) -> Result<(), Failure> {
    flags.expand(response_file)?;
    let options = Options { syntax: Some("ca65".into()), output: Some("a.out".into()), ..Options::default() };
    let (mut job, mut search, mut group) = (Job { inputs: Vec::new(), options }, Search::default(), None);
    while let Some(argument) = flags.next() {
        let flag = match argument {
            Argument::Flag(flag) => flag,
            Argument::Plain(name) => {
                let is_library =
                    PathBuf::from(&name).extension().is_some_and(|extension| extension == "lib" || extension == "a");
                apply(if is_library { "--lib" } else { "--obj" }, name, &mut job, &mut search)?;
                continue;
            }
        };
        match (flag.as_str(), group) {
            ("-h" | "-?" | "--help", _) => return output::print(HELP.as_bytes()),
            ("-V" | "--version", _) => {
                return output::print(concat!("ld65 V2.19 - wes ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
            }
            ("-(" | "--start-group", None) => group = Some(job.inputs.len()),
            ("-)" | "--end-group", Some(start)) => {
                job.options.cc65.groups.push(start..job.inputs.len());
                group = None;
            }
            ("-(" | "--start-group" | "-)" | "--end-group", _) => return Err(unpaired_group()),
            ("-vm", _) => job.options.cc65.is_map_verbose = true,
            ("--allow-multiple-definition", _) => job.options.cc65.allows_duplicates = true,
            ("--warnings-as-errors", _) => job.options.deny_warnings = true,
            ("-v" | "--large-alignment" | "--warn-align-waste" | "--no-utf8", _) => {}
            _ => {
                let (flag, value) = with_value(&flag, &mut flags, WITH_VALUES)?.ok_or_else(|| flags.refuse(&flag))?;
                apply(flag, value, &mut job, &mut search)?;
            }
        }
    }
    if group.is_some() {
        return Err(unpaired_group());
    }
    if job.inputs.is_empty() || job.options.cc65.config.is_none() {
        return Err(wrong_option("name the objects to link, and a configuration with -C or -t"));
    }
    apply_environment(&mut job);
    for (input, is_library) in job.inputs.iter_mut().zip(search.is_library) {
        let (folders, variable) =
            if is_library { (&search.library_paths, "LD65_LIB") } else { (&search.object_paths, "LD65_OBJ") };
        *input = locate(input, folders, variable);
    }
    job.run(console)
}

fn unpaired_group() -> Failure {
    wrong_option("each --start-group needs an --end-group, and groups do not nest")
}

fn apply(flag: &str, value: OsString, job: &mut Job, search: &mut Search) -> Result<(), Failure> {
    let (cc65, text) = (&mut job.options.cc65, value.to_string_lossy());
    match flag {
        "--config" | "--target" if cc65.config.is_some() => return Err(wrong_option("give only one of -C and -t")),
        "--config" => cc65.config = Some(value.into()),
        "--target" if text == "geos" => cc65.config = Some("geos-cbm.cfg".into()),
        "--target" if text == "module" => cc65.config = Some("module.cfg".into()),
        "--target" => cc65.config = Some(format!("{}.cfg", system(&text)?.name).into()),
        "--start-addr" => job.options.origin = number(flag, Some(&text), radix_of(&text))?,
        "--define" => cc65.exports.push(c_define(&text)?),
        "--force-import" => cc65.imports.push(text.split(':').next().unwrap_or_default().into()),
        "--obj" | "--lib" => {
            job.inputs.push(value.into());
            search.is_library.push(flag == "--lib");
        }
        "--obj-path" => search.object_paths.push(value.into()),
        "--lib-path" => search.library_paths.push(value.into()),
        "--cfg-path" => cc65.config_paths.push(value.into()),
        "-o" => job.options.output = Some(value.into()),
        "--mapfile" => cc65.map = Some(value.into()),
        "-Ln" => cc65.labels = Some(value.into()),
        "--dbgfile" => cc65.debug_file = Some(value.into()),
        _ => {}
    }
    Ok(())
}
