//! `wes gas`: the command line of GNU as for ARM.

use std::ffi::OsString;

use wes::cortex_m::{Arm, CORE_FLAGS};
use wes::syntaxes::gas::Gas;
use wes::{Failure, Flag, FlagAdvice, Options};

use super::flags::{Argument, Flags, ResponseStyle, c_define};
use super::{Tool, advise_other_command};
use crate::args::target_flags;
use crate::io::{STREAM, output, wrong_option};
use crate::job::{App, Job, Warnings};

pub const TOOL: Tool = Tool {
    name: "gas",
    about: "Take the flags of GNU as",
    programs: &["as", "arm-none-eabi-as"],
    telltales: &["-mcpu=", "-march=", "-mfpu=", "-mfloat-abi=", "-mimplicit-it=", "-mthumb", "--defsym"],
    spell,
    run,
};

const HELP: &str = "\
Usage: wes gas [FLAGS] [SOURCE...]

Several sources are read as one text; none, or `-`, reads standard input.
@FILE stands for the arguments in that file.

Output    -o FILE (default: a.out), -L --keep-locals, --execstack, --noexecstack, --MD FILE,
          -a[dhlmns][=FILE] (a listing, in wes's format)
CPU       -mcpu=CORE, -march=ARCH, -mfpu=UNIT, -mthumb, -mimplicit-it=never|arm|thumb|always
Source    -I DIR, --defsym NAME=VALUE, --alternate
Debugging -g --gen-debug, --gdwarf-2 to --gdwarf-5, --debug-prefix-map OLD=NEW,
          --compress-debug-sections[=zlib|none], --nocompress-debug-sections
Messages  -W --no-warn, --warn, --fatal-warnings, -v, --version
Accepted, with no effect on the object:
          -mthumb-interwork, -mfloat-abi=ABI, -meabi=5, -EL, -mlittle-endian, -k, -f, -K, -J,
          -m[no-]warn-deprecated, -m[no-]warn-syms, -m[no-]warn-restrict-it, --traditional-format,
          --reduce-memory-overheads, --hash-size=N, --listing-*=N
";

/// Build systems look for the first two words and the number.
const VERSION: &str = concat!("GNU assembler (compatible: wes ", env!("CARGO_PKG_VERSION"), ") 2.40\n");

/// Besides those that choose a core, these flags take a value, after `=` or as the next word.
const WITH_VALUES: &[&str] = &["meabi", "defsym", "debug-prefix-map", "MD", "hash-size"];
/// What may follow `-a`, which asks for a listing.
const LISTING_LETTERS: &str = "cdghlmns";

/// The flag that `wes` itself has under this name, which is without dashes.
pub fn find_core_flag(name: &str) -> Option<&'static Flag> {
    CORE_FLAGS.iter().find(|flag| flag.name.trim_start_matches('-') == name)
}

fn spell(advice: &FlagAdvice) -> String {
    let name = advice.flag.trim_start_matches('-');
    match (find_core_flag(name), advice.values.first()) {
        (Some(_), Some(value)) => advice.text_with(&format!("-{name}={value}")),
        (Some(_), None) => advice.text_with(&format!("-{name}")),
        (None, _) => advise_other_command(advice, "gas"),
    }
}

fn run(mut flags: Flags, app: &App) -> Result<(), Failure> {
    let response_files = flags.expand_response_files(ResponseStyle::Words)?;
    let mut job = Job::new(Options {
        syntax: Some("gas".into()),
        output: Some("a.out".into()),
        objects_only: true,
        joins_sources: true,
        ..Options::default()
    });
    job.response_files = response_files;
    while let Some(argument) = flags.next() {
        let flag = match argument {
            Argument::Flag(flag) => flag,
            Argument::Plain(path) => {
                job.inputs.push(path.into());
                continue;
            }
        };
        // A long flag may have one dash or two.
        let undashed = flag.trim_start_matches('-');
        let (name, value) = undashed.split_once('=').map_or((undashed, None), |(name, value)| (name, Some(value)));
        match (name, value) {
            ("", None) => job.inputs.push(STREAM.into()),
            ("help" | "h" | "target-help", None) => return output::print(HELP.as_bytes()),
            ("version", None) if flag.starts_with("--") => return output::print(VERSION.as_bytes()),
            ("v" | "version", None) => eprint!("{VERSION}"),
            ("W" | "no-warn" | "warn" | "fatal-warnings", None) => {
                job.warnings = if matches!(name, "W" | "no-warn") { Warnings::Hidden } else { Warnings::Shown };
                job.options.deny_warnings = name == "fatal-warnings";
            }
            _ if WITH_VALUES.contains(&name) || find_core_flag(name).is_some() => {
                let value = value.map_or_else(|| flags.value(&flag), |value| Ok(value.into()))?;
                apply_value(name, value, &mut job.options)?;
            }
            _ => {
                if !apply_switch(name, value, &mut job.options) {
                    apply_joined(&flag, &mut flags, &mut job.options)?;
                }
            }
        }
    }
    job.run_as_assembler(app)
}

/// Returns false if there is no such flag.
fn apply_switch(name: &str, value: Option<&str>, options: &mut Options) -> bool {
    let settings = &mut options.settings;
    let is_listing =
        name.strip_prefix('a').is_some_and(|rest| rest.chars().all(|letter| LISTING_LETTERS.contains(letter)));
    match (name, value) {
        ("L" | "keep-locals", None) => settings.get_mut::<Gas>().object.keeps_temporaries = true,
        ("alternate", None) => settings.get_mut::<Gas>().alternate_macros = true,
        ("execstack", None) => settings.get_mut::<Gas>().object.executable_stack = Some(true),
        ("noexecstack", None) => settings.get_mut::<Gas>().object.executable_stack = Some(false),
        ("g" | "gen-debug" | "gdwarf2" | "gdwarf-2", None) => ask_for_dwarf(2, options),
        ("gdwarf-3", None) => ask_for_dwarf(3, options),
        ("gdwarf-4", None) => ask_for_dwarf(4, options),
        ("gdwarf-5", None) => ask_for_dwarf(5, options),
        ("compress-debug-sections", None | Some("zlib" | "zlib-gabi")) => {
            settings.get_mut::<Arm>().compresses_debug_sections = true
        }
        ("compress-debug-sections", Some("none")) | ("nocompress-debug-sections", None) => {
            settings.get_mut::<Arm>().compresses_debug_sections = false
        }
        ("mthumb", None) => settings.get_mut::<Arm>().starts_in_thumb = true,
        ("mthumb-interwork" | "EL" | "mlittle-endian" | "k" | "f" | "K" | "J", None) => {}
        ("traditional-format" | "reduce-memory-overheads", None) => {}
        _ if ["mwarn-", "mno-warn-", "listing-"].iter().any(|prefix| name.starts_with(prefix)) => {}
        _ if is_listing => options.views.listing = Some(value.unwrap_or(STREAM).into()),
        _ => return false,
    }
    true
}

fn ask_for_dwarf(version: u8, options: &mut Options) {
    options.debug_info = true;
    options.settings.get_mut::<Gas>().object.dwarf_version = Some(version);
}

/// The flags whose value may follow their letter directly.
fn apply_joined(flag: &str, flags: &mut Flags, options: &mut Options) -> Result<(), Failure> {
    if let Some(path) = flags.joined_value(flag, "-o")? {
        options.output = Some(path.into());
    } else if let Some(folder) = flags.joined_value(flag, "-I")? {
        options.include_paths.push(folder.into());
    } else {
        return Err(flags.refuse(flag));
    }
    Ok(())
}

fn apply_value(name: &str, value: OsString, options: &mut Options) -> Result<(), Failure> {
    let text = value.to_string_lossy();
    if let Some(flag) = find_core_flag(name) {
        require_choice(name, &text, flag.choices)?;
        return target_flags::apply(flag, &value, options);
    }
    let lacks_equals = || wrong_option(format!("--{name} {text} lacks its `=`"));
    match name {
        "meabi" => require_choice(name, &text, &["5"])?,
        "defsym" if !text.contains('=') => return Err(lacks_equals()),
        "defsym" => options.defines.push(c_define(&text, "")?),
        "debug-prefix-map" => {
            let (old, new) = text.split_once('=').ok_or_else(lacks_equals)?;
            options.settings.get_mut::<Gas>().object.prefix_map.push((old.into(), new.into()));
        }
        "MD" => options.views.dependencies = Some(value.into()),
        _ => {}
    }
    Ok(())
}

/// With no `choices`, any text will do.
fn require_choice(name: &str, text: &str, choices: &[&str]) -> Result<(), Failure> {
    if choices.is_empty() || choices.contains(&text) {
        return Ok(());
    }
    Err(wrong_option(format!("-{name} takes {}, not `{text}`", wes::text::alternatives(choices))))
}
