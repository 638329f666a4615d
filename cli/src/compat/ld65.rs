//! `wes ld65`: the command line of cc65's linker.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wes::mos::Ld65;
use wes::syntaxes::ca65::find_system;
use wes::{Failure, Options};

use super::flags::{Argument, Flags, ResponseStyle, c_define, c_number};
use super::{Tool, advise_other_command};
use crate::environment::locate_for_ld65;
use crate::io::{output, wrong_option};
use crate::job::{App, Job};

pub const TOOL: Tool = Tool {
    name: "ld65",
    about: "Take the flags of ld65",
    programs: &["ld65"],
    telltales: &["-Ln", "-vm", "--config", "--mapfile", "--start-addr"],
    spell: |advice| advise_other_command(advice, "ca65"),
    run,
};

const VERSION: &str = concat!("ld65 V2.19 - wes ", env!("CARGO_PKG_VERSION"), "\n");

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

/// An input, by where it is looked for.
enum Wanted {
    Object(PathBuf),
    Library(PathBuf),
}

/// What the command line has said so far.
#[derive(Default)]
struct Line {
    options: Options,
    settings: Ld65,
    inputs: Vec<Wanted>,
    object_paths: Vec<PathBuf>,
    library_paths: Vec<PathBuf>,
    /// The first input of the group that is open.
    group_start: Option<usize>,
}

fn run(mut flags: Flags, app: &App) -> Result<(), Failure> {
    let response_files = flags.expand_response_files(ResponseStyle::Lines)?;
    let options = Options { links_only: true, output: Some("a.out".into()), ..Options::default() };
    let mut line = Line { options, ..Line::default() };
    while let Some(argument) = flags.next() {
        match argument {
            Argument::Flag(flag) if matches!(&*flag, "-h" | "-?" | "--help") => return output::print(HELP.as_bytes()),
            Argument::Flag(flag) if flag == "-V" || flag == "--version" => return output::print(VERSION.as_bytes()),
            Argument::Flag(flag) => line.apply(&flag, &mut flags)?,
            Argument::Plain(name) if is_library(name.as_ref()) => line.inputs.push(Wanted::Library(name.into())),
            Argument::Plain(name) => line.inputs.push(Wanted::Object(name.into())),
        }
    }
    Job { response_files, ..line.job()? }.run(app)
}

fn is_library(name: &Path) -> bool {
    name.extension().is_some_and(|extension| extension == "lib" || extension == "a")
}

fn unpaired_group() -> Failure {
    wrong_option("each --start-group needs an --end-group, and groups do not nest")
}

/// The configuration that `-t` stands for.
fn config_of(system: &str) -> Result<PathBuf, Failure> {
    let name = match system {
        "geos" => "geos-cbm",
        "module" => "module",
        _ => find_system(system).map_err(Failure::Options)?.name,
    };
    Ok(format!("{name}.cfg").into())
}

impl Line {
    fn apply(&mut self, flag: &str, flags: &mut Flags) -> Result<(), Failure> {
        match flag {
            "-(" | "--start-group" if self.group_start.is_some() => return Err(unpaired_group()),
            "-(" | "--start-group" => self.group_start = Some(self.inputs.len()),
            "-)" | "--end-group" => {
                let start = self.group_start.take().ok_or_else(unpaired_group)?;
                self.settings.groups.push(start..self.inputs.len());
            }
            "-vm" => self.settings.is_map_verbose = true,
            "--allow-multiple-definition" => self.settings.allows_duplicates = true,
            "--warnings-as-errors" => self.options.deny_warnings = true,
            "-v" | "--large-alignment" | "--warn-align-waste" | "--no-utf8" => {}
            _ => {
                let (flag, value) = flags.with_value(flag, WITH_VALUES)?.ok_or_else(|| flags.refuse(flag))?;
                self.apply_value(flag, value)?;
            }
        }
        Ok(())
    }

    fn apply_value(&mut self, flag: &str, value: OsString) -> Result<(), Failure> {
        let settings = &mut self.settings;
        let text = value.to_string_lossy();
        match flag {
            "--config" | "--target" if settings.config.is_some() => {
                return Err(wrong_option("give only one of -C and -t"));
            }
            "--config" => settings.config = Some(value.into()),
            "--target" => settings.config = Some(config_of(&text)?),
            "--start-addr" => self.options.origin = c_number(flag, Some(&text))?,
            "--define" => settings.exports.push(c_define(&text, "0")?),
            "--force-import" => settings.imports.push(text.split(':').next().unwrap_or_default().into()),
            "--obj" => self.inputs.push(Wanted::Object(value.into())),
            "--lib" => self.inputs.push(Wanted::Library(value.into())),
            "--obj-path" => self.object_paths.push(value.into()),
            "--lib-path" => self.library_paths.push(value.into()),
            "--cfg-path" => settings.config_paths.push(value.into()),
            "-o" => self.options.output = Some(value.into()),
            "--mapfile" => settings.map = Some(value.into()),
            "-Ln" => settings.labels = Some(value.into()),
            "--dbgfile" => settings.debug_file = Some(value.into()),
            _ => {}
        }
        Ok(())
    }

    fn job(mut self) -> Result<Job, Failure> {
        if self.group_start.is_some() {
            return Err(unpaired_group());
        }
        if self.inputs.is_empty() || self.settings.config.is_none() {
            return Err(wrong_option("name the objects to link, and a configuration with -C or -t"));
        }
        let locate = |input: &Wanted| match input {
            Wanted::Object(name) => locate_for_ld65(name, &self.object_paths, "LD65_OBJ"),
            Wanted::Library(name) => locate_for_ld65(name, &self.library_paths, "LD65_LIB"),
        };
        let inputs = self.inputs.iter().map(locate).collect();
        self.options.settings.set(self.settings);
        Ok(Job { inputs, ..Job::new(self.options) })
    }
}
