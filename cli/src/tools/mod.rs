//! The command lines of other tools, for existing Makefiles: `wes TOOL ...`, or wes under that tool's own name.

mod ca65;
pub mod flags;
mod gas;
mod k816;
mod ld65;
mod vasm;

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs, io};

use wes::Failure;

use self::flags::Flags;
use crate::console::Console;
use crate::job::failed;

pub struct Tool {
    /// The subcommand.
    pub name: &'static str,
    pub about: &'static str,
    /// The names of the links that `wes shims` makes.
    pub programs: &'static [&'static str],
    pub run: fn(Flags, &Console) -> Result<(), Failure>,
}

pub static TOOLS: &[Tool] = &[
    // Each module describes itself.
    vasm::TOOL,
    ca65::TOOL,
    ld65::TOOL,
    gas::TOOL,
    k816::TOOL,
];

/// The tool that a command line is for, and that tool's arguments.
pub fn find(arguments: &[OsString]) -> Option<(&'static Tool, Flags)> {
    let program = Path::new(arguments.first()?).file_stem()?;
    let by_program = TOOLS.iter().find(|tool| tool.programs.iter().any(|name| program == *name)).map(|tool| (tool, 1));
    let by_command =
        || TOOLS.iter().find(|tool| arguments.get(1).is_some_and(|word| word == tool.name)).map(|tool| (tool, 2));
    by_program.or_else(by_command).map(|(tool, skipped)| (tool, Flags::new(tool.name, &arguments[skipped..])))
}

/// Makes a link to this program in `folder` under the name of every tool.
pub fn make_shims(folder: &Path) -> Result<(), Failure> {
    let cannot = |cause: io::Error| failed(format!("cannot make links in {}: {cause}", folder.display()));
    let own = env::current_exe().map_err(cannot)?;
    fs::create_dir_all(folder).map_err(cannot)?;
    let programs = TOOLS.iter().flat_map(|tool| tool.programs);
    let links: Vec<_> = programs.map(|name| folder.join(name).with_extension(env::consts::EXE_EXTENSION)).collect();
    let is_ours = |link: &Path| {
        same_file::is_same_file(link, &own).unwrap_or(false)
            || fs::read_link(link).is_ok_and(|target| target.file_name() == own.file_name())
    };
    if let Some(taken) = links.iter().find(|link| link.symlink_metadata().is_ok() && !is_ours(link)) {
        let refusal = wes::error(None, format!("{} exists, and is not a link to wes", taken.display()));
        return Err(Failure::Input(vec![
            *refusal.help("choose a folder of its own for the links, and put that first in PATH"),
        ]));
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
