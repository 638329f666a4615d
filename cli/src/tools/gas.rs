//! `wes gas`: the command line of GNU as for ARM.

use std::ffi::OsString;

use wes::{Failure, Options};

use super::Tool;
use super::ca65::radix_of;
use super::flags::{Argument, Flags};
use crate::arguments::define;
use crate::console::Console;
use crate::job::{Job, wrong_option};
use crate::output;
use crate::thumb2::{FLOAT_ABIS, IMPLICIT_IT, defaults, inserts_it};

pub const TOOL: Tool =
    Tool { name: "gas", about: "Take the flags of GNU as", programs: &["as", "arm-none-eabi-as"], run };

const HELP: &str = "\
Usage: wes gas [FLAGS] [SOURCE...]

Several sources are read as one text; none, or `-`, reads standard input.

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

/// The flags that take a value, after `=` or as the next word.
const WITH_VALUES: &[&str] =
    &["mcpu", "march", "mfpu", "mfloat-abi", "meabi", "mimplicit-it", "defsym", "debug-prefix-map", "MD", "hash-size"];

fn run(mut flags: Flags, console: &Console) -> Result<(), Failure> {
    let mut options = Options { syntax: Some("gas".into()), objects_only: true, arm: defaults(), ..Options::default() };
    options.joins_sources = true;
    let (mut inputs, mut hides_warnings) = (Vec::new(), false);
    while let Some(argument) = flags.next() {
        let flag = match argument {
            Argument::Flag(flag) if flag == "--" => "-".into(),
            Argument::Flag(flag) => flag,
            Argument::Plain(path) => {
                inputs.push(path.into());
                continue;
            }
        };
        // A long flag may have one dash or two.
        let (name, value) = flag
            .trim_start_matches('-')
            .split_once('=')
            .map_or((flag.trim_start_matches('-'), None), |(name, value)| (name, Some(value)));
        match (name, value) {
            ("", None) => inputs.push("-".into()),
            ("help" | "h" | "target-help", None) => return output::print(HELP.as_bytes()),
            ("version", None) if flag.starts_with("--") => return output::print(VERSION.as_bytes()),
            ("v" | "version", None) => eprint!("{VERSION}"),
            ("W" | "no-warn", None) => (hides_warnings, options.deny_warnings) = (true, false),
            ("warn", None) => (hides_warnings, options.deny_warnings) = (false, false),
            ("fatal-warnings", None) => (hides_warnings, options.deny_warnings) = (false, true),
            _ if WITH_VALUES.contains(&name) => {
                let value = value.map_or_else(|| flags.value(&flag), |value| Ok(value.into()))?;
                apply_value(name, value, &mut options)?;
            }
            _ if apply_switch(name, value, &mut options) => {}
            _ => match (flags.joined_value(&flag, "-o")?, flags.joined_value(&flag, "-I")?) {
                (Some(path), _) => options.output = Some(path.into()),
                (_, Some(folder)) => options.include_paths.push(folder.into()),
                _ => return Err(flags.refuse(&flag)),
            },
        }
    }
    options.output.get_or_insert_with(|| "a.out".into());
    Job { inputs, options }.run_as_assembler(console, hides_warnings)
}

/// Returns false if there is no such flag.
fn apply_switch(name: &str, value: Option<&str>, options: &mut Options) -> bool {
    let gas = &mut options.arm.gas;
    match (name, value) {
        ("L" | "keep-locals", None) => gas.object.keeps_temporaries = true,
        ("alternate", None) => gas.alternate_macros = true,
        ("execstack" | "noexecstack", None) => gas.object.executable_stack = Some(name == "execstack"),
        ("g" | "gen-debug" | "gdwarf2" | "gdwarf-2", None) => {
            (options.debug_info, gas.object.dwarf_version) = (true, Some(2))
        }
        ("gdwarf-3" | "gdwarf-4" | "gdwarf-5", None) => {
            (options.debug_info, gas.object.dwarf_version) = (true, name[7..].parse().ok())
        }
        ("compress-debug-sections", None | Some("zlib" | "zlib-gabi")) => options.arm.compresses_debug_sections = true,
        ("compress-debug-sections", Some("none")) | ("nocompress-debug-sections", None) => {
            options.arm.compresses_debug_sections = false
        }
        ("mthumb", None) => options.arm.starts_in_thumb = true,
        ("mthumb-interwork" | "EL" | "mlittle-endian" | "k" | "f" | "K" | "J", None) => {}
        ("traditional-format" | "reduce-memory-overheads", None) => {}
        _ if ["mwarn-", "mno-warn-", "listing-"].iter().any(|prefix| name.starts_with(prefix)) => {}
        _ if name
            .strip_prefix('a')
            .is_some_and(|letters| letters.chars().all(|letter| "cdghlmns".contains(letter))) =>
        {
            options.views.listing = Some(value.unwrap_or("-").into());
        }
        _ => return false,
    }
    true
}

fn apply_value(name: &str, value: OsString, options: &mut Options) -> Result<(), Failure> {
    let text = value.to_string_lossy().into_owned();
    let one_of = |known: &[&str]| match known.contains(&text.as_str()) {
        true => Ok(()),
        false => Err(wrong_option(format!("-{name} takes {}, not `{text}`", wes::text::alternatives(known)))),
    };
    let pair = || text.split_once('=').ok_or_else(|| wrong_option(format!("--{name} {text} lacks its `=`")));
    match name {
        "mcpu" => options.arm.cpu = Some(text),
        "march" => options.arm.architecture = Some(text),
        "mfpu" => options.arm.fpu = Some(text),
        "mfloat-abi" => one_of(&FLOAT_ABIS)?,
        "meabi" => one_of(&["5"])?,
        "mimplicit-it" => options.arm.implicit_it = one_of(&IMPLICIT_IT).map(|()| inserts_it(&text))?,
        "defsym" => options.defines.push(define(&text, radix_of(pair()?.1))?),
        "debug-prefix-map" => {
            options.arm.gas.object.prefix_map.push(pair().map(|(old, new)| (old.into(), new.into()))?)
        }
        "MD" => options.views.dependencies = Some(value.into()),
        _ => {}
    }
    Ok(())
}
