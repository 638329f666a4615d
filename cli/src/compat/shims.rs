//! Links to this program under the names of other tools.

use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io, process};

use wes::Failure;

use super::TOOLS;
use crate::io::failed;

/// gcc gives one of these to the assembler of a PC or of a 64-bit Arm computer, and never to that of a Cortex-M.
const HOST_FLAGS: [&str; 4] = ["--64", "--32", "--x32", "-mabi=lp64"];
/// How the names start that a compiler gives the linker of such a computer with `-m`.
const HOST_EMULATIONS: [&str; 4] = ["elf", "aarch64", "armelf_linux", "i386"];

/// Makes a link to this program in `folder` under the name of every tool.
pub fn make_shims(folder: &Path) -> Result<(), Failure> {
    let cannot = |cause: io::Error| failed(format!("cannot make links in {}: {cause}", folder.display()));
    let own = env::current_exe().map_err(cannot)?;
    fs::create_dir_all(folder).map_err(cannot)?;
    let programs = TOOLS.iter().flat_map(|tool| tool.programs);
    let links: Vec<_> = programs.map(|name| folder.join(format!("{name}{EXE_SUFFIX}"))).collect();
    let is_ours = |link: &Path| {
        same_file::is_same_file(link, &own).unwrap_or(false)
            || fs::read_link(link).is_ok_and(|target| target.file_name() == own.file_name())
    };
    if let Some(taken) = links.iter().find(|link| link.symlink_metadata().is_ok() && !is_ours(link)) {
        let refusal = wes::error(None, format!("{} exists, and is not a link to wes", taken.display()));
        return Err(Failure::Input(vec![*refusal.help("choose a folder of its own for the links")]));
    }
    for link in links {
        if link.symlink_metadata().is_ok() {
            fs::remove_file(&link).map_err(cannot)?;
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(&own, link).map_err(cannot)?;
        // Elsewhere a symbolic link needs privileges.
        #[cfg(not(unix))]
        fs::hard_link(&own, link).map_err(cannot)?;
    }
    Ok(())
}

/// The name of a program, without its folder and without `.exe`.
pub fn name_of(program: &OsStr) -> Option<&str> {
    let name = Path::new(program).file_name()?.to_str()?;
    Some(name.strip_suffix(EXE_SUFFIX).unwrap_or(name))
}

/// Whether the computer's own compiler has found one of our links while it looked for its own assembler or linker.
pub fn is_for_host(words: &[OsString]) -> bool {
    let is_other_emulation = |flag: &str, next: Option<&OsString>| match flag.strip_prefix("-m") {
        Some("") => next.is_some_and(|name| name != "armelf"),
        Some(name) => HOST_EMULATIONS.iter().any(|start| name.starts_with(start)),
        None => flag == "-arch",
    };
    match words.first().and_then(|program| name_of(program)) {
        Some("as") => words.iter().any(|word| HOST_FLAGS.iter().any(|flag| word == flag)),
        Some("ld" | "ld.bfd" | "ld.lld") => (0..words.len())
            .any(|index| words[index].to_str().is_some_and(|flag| is_other_emulation(flag, words.get(index + 1)))),
        _ => false,
    }
}

/// Runs the first program in PATH that has the name which this one was given and is not wes, and exits as it does.
pub fn run_host_tool(words: Vec<OsString>) -> Result<(), Failure> {
    let name = words.first().and_then(|program| name_of(program)).unwrap_or_default();
    let cannot = |cause: io::Error| failed(format!("cannot run this computer's own `{name}`: {cause}"));
    let own = env::current_exe().map_err(cannot)?.canonicalize().map_err(cannot)?;
    // A second copy of wes would hand the work back.
    let is_wes = |program: &Path| {
        same_file::is_same_file(program, &own).unwrap_or(false)
            || program.canonicalize().is_ok_and(|real| real.file_name() == own.file_name())
    };
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut programs = env::split_paths(&folders).map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")));
    let program = programs.find(|program| program.is_file() && !is_wes(program));
    let program = program.ok_or_else(|| cannot(io::ErrorKind::NotFound.into()))?;
    let status = Command::new(program).args(&words[1..]).status().map_err(cannot)?;
    process::exit(status.code().unwrap_or(1))
}
