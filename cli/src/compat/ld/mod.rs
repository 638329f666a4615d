//! `wes ld`: the command line of GNU ld for Cortex-M.

mod flags;
mod values;

use std::path::{Path, PathBuf};

use wes::cortex_m::{CPU, DEFAULT_SCRIPT, Imports, Ld};
use wes::link::gnu::{Argument, Goal, Rules};
use wes::{Failure, Options};

use self::flags::{Action, Spec};
use super::flags::{Argument as Word, Flags, ResponseStyle};
use super::{Tool, advise_other_command};
use crate::io::memory::{self, MappedDisk};
use crate::io::{output, wrong_option};
use crate::job::{App, Job, Warnings};

pub const TOOL: Tool = Tool {
    name: "ld",
    about: "Take the flags of GNU ld",
    programs: &["ld", "ld.bfd", "ld.lld", "arm-none-eabi-ld", "arm-none-eabi-ld.bfd"],
    telltales: &["-Map", "-Map=", "--print-memory-usage", "--start-group", "--whole-archive", "--cref"],
    spell: |advice| advise_other_command(advice, "gas"),
    run,
};

/// Build systems look for the first two words and the number.
const VERSION: &str = concat!("GNU ld (compatible: wes ", env!("CARGO_PKG_VERSION"), ") 2.40\n");

const HELP: &str = "\
Usage: wes ld [FLAGS] FILE...

A file is an object, an archive or a linker script. @FILE stands for the arguments in that file.
A long flag may have one dash or two.

Inputs     -l NAME, -l :FILE, -L DIR, -nostdlib, --sysroot=DIR, -( --start-group, -) --end-group,
           --[no-]whole-archive, --push-state, --pop-state, -b binary|elf32-littlearm, -R --just-symbols FILE
Placement  -T --script FILE, -dT --default-script FILE, -Ttext -Tdata -Tbss -Ttext-segment HEX,
           --section-start NAME=HEX, --orphan-handling=place|warn|error|discard, --sort-section name|alignment,
           --sort-common[=ascending|descending], --[no-]check-sections, -N --omagic, -z max-page-size=N,
           -z common-page-size=N
Symbols    -e --entry NAME, -u --undefined NAME, --require-defined NAME, --defsym NAME=EXPRESSION, --wrap NAME,
           --allow-multiple-definition, -z muldefs, --[no-]gc-sections, --gc-keep-exported
Output     -o FILE (default: a.out), --oformat elf32-littlearm|binary|ihex|srec, -s --strip-all, -S --strip-debug,
           -x --discard-all, -X --discard-locals, --discard-none, --build-id[=sha1|md5|0xHEX|none],
           -r -i --relocatable, -d, --force-group-allocation, --dependency-file FILE
Arm        --cmse-implib, --out-implib FILE, --in-implib FILE, --pic-veneer, --target1-abs, --target1-rel,
           --target2=rel|abs|got-rel, --no-merge-exidx-entries
Accounts   -Map FILE, -M --print-map, --cref, --print-memory-usage, --why NAME, --print-gc-sections, -t --trace,
           -y --trace-symbol NAME, --[no-]demangle, -v -V --version, --verbose (the built-in script)
Messages   --[no-]fatal-warnings, -w --no-warnings, --no-enum-size-warning, --no-wchar-size-warning,
           --no-warn-mismatch

Flags that change nothing in a static program for Cortex-M are accepted, such as -plugin, -EL, -Bstatic, --as-needed,
--relax, --eh-frame-hdr, -O, -z noexecstack and --warn-*.
";

/// What the command line has said so far.
#[derive(Default)]
pub struct Line {
    options: Options,
    ld: Ld,
    warnings: Warnings,
    sysroot: PathBuf,
    /// The states that `--push-state` has saved, and the current one.
    saved_members: Vec<wes::link::gnu::Members>,
    members: wes::link::gnu::Members,
    has_secure_imports: bool,
    /// What to print before linking. A command that only asks for this needs no inputs.
    greeting: String,
    /// The command ends after the greeting.
    stops: bool,
}

fn run(mut flags: Flags, app: &App) -> Result<(), Failure> {
    let response_files = flags.expand_response_files(ResponseStyle::Words)?;
    let mut line = Line::default();
    line.ld.link.rules = Rules::Gnu;
    while let Some(word) = flags.next().filter(|_| !line.stops) {
        match word {
            Word::Plain(path) => line.ld.link.arguments.push(Argument::File(path.into())),
            Word::Flag(flag) => line.apply(&flag, &mut flags)?,
        }
    }
    output::print(line.greeting.as_bytes())?;
    let names_file =
        |argument: &Argument| matches!(argument, Argument::File(_) | Argument::Library(_) | Argument::Script(_));
    let has_inputs = line.ld.link.arguments.iter().any(names_file);
    if line.stops || !has_inputs && !line.greeting.is_empty() {
        return Ok(());
    }
    if !has_inputs {
        return Err(wrong_option("name the objects to link"));
    }
    line.link(response_files, app)
}

impl Line {
    fn apply(&mut self, flag: &str, flags: &mut Flags) -> Result<(), Failure> {
        let (Spec { action, .. }, joined) = flags::find(flag).ok_or_else(|| flags::refuse(flag, flags))?;
        match (action, joined) {
            (Action::Switch(apply), None) => apply(self),
            (Action::Switch(_), Some(_)) => return Err(wrong_option(format!("{flag}: this flag takes no value"))),
            (Action::Optional(apply), value) => apply(self, value)?,
            (Action::Text(apply), Some(value)) => apply(self, value)?,
            (Action::Text(apply), None) => apply(self, &flags.value(flag)?.to_string_lossy())?,
            (Action::Path(apply), Some(value)) => apply(self, value.into()),
            (Action::Path(apply), None) => apply(self, flags.value(flag)?.into()),
            (Action::Refused(help), _) => {
                return Err(Failure::Options(
                    wes::error(None, format!("`wes ld` does not support {flag}")).help(*help),
                ));
            }
        }
        Ok(())
    }

    fn greet(&mut self, text: &str) {
        if self.greeting.is_empty() {
            self.greeting += VERSION;
        }
        self.greeting += text;
    }

    fn show_script(&mut self) {
        let rule = "=".repeat(50);
        self.greet(&format!("using internal linker script:\n{rule}\n{DEFAULT_SCRIPT}\n{rule}\n"));
    }

    /// A folder that starts with `=` lies in the sysroot.
    fn resolve_sysroot(&mut self) {
        for folder in &mut self.ld.link.folders {
            let text = folder.to_string_lossy();
            if let Some(inside) = text.strip_prefix('=').or(text.strip_prefix("$SYSROOT")) {
                *folder = format!("{}{inside}", self.sysroot.display()).into();
            }
        }
    }

    fn link(mut self, response_files: Vec<PathBuf>, app: &App) -> Result<(), Failure> {
        self.resolve_sysroot();
        let Line { mut options, mut ld, warnings, has_secure_imports, .. } = self;
        let path = options.output.get_or_insert("a.out".into()).clone();
        ld.accounts.map = ld.accounts.map.map(|map| map_path(map, &path));
        ld.imports = if has_secure_imports { Imports::Gateways } else { Imports::All };
        if ld.arm.earlier_gateways.is_some() && !has_secure_imports {
            return Err(wrong_option("--in-implib is for secure gateways, and needs --cmse-implib"));
        }
        let is_program = ld.link.goal == Goal::Program;
        match (is_program, options.format.as_deref()) {
            (true, format) => options.format = Some(format.unwrap_or("elf").into()),
            (false, None | Some("elf")) => options.format = None,
            (false, Some(_)) => return Err(wrong_option("-r makes an ELF object, so leave out --oformat")),
        }
        memory::prepare_for(ld.link.arguments.iter().map(expected_bytes).sum());
        options.arch = Some(CPU.into());
        options.links_only = true;
        options.settings.set(ld);

        let job = Job { response_files, warnings, ..Job::new(options) };
        let built = app.registry.build(&[], &job.options, &MappedDisk).map_err(|failure| job.salvage(failure))?;
        job.write(built, app)?;
        if is_program { output::make_executable(&path) } else { Ok(()) }
    }
}

/// How much input an argument brings.
fn expected_bytes(argument: &Argument) -> u64 {
    /// A library has not been looked for yet. Those of a C toolchain have this much, with their debug information.
    const LIBRARY_BYTES: u64 = 4 << 20;
    match argument {
        Argument::File(file) => file.metadata().map_or(0, |metadata| metadata.len()),
        Argument::Library(_) => LIBRARY_BYTES,
        _ => 0,
    }
}

/// `%` stands for the output's name, and a folder gets a file that is named after the output.
fn map_path(given: PathBuf, output: &Path) -> PathBuf {
    match given.to_str().and_then(|text| text.split_once('%')) {
        Some((before, "")) => format!("{before}{}.map", output.display()).into(),
        Some((before, after)) => format!("{before}{}{after}", output.display()).into(),
        None if given.is_dir() => given.join(output.file_name().unwrap_or_default()).with_added_extension("map"),
        None => given,
    }
}
