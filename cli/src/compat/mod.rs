//! The command lines of other tools, for existing Makefiles: `wes TOOL ...`, or wes under that tool's own name.

mod ca65;
mod flags;
mod gas;
mod k816;
mod ld;
mod ld65;
mod shims;
mod vasm;

use std::ffi::OsString;

use wes::{Failure, FlagAdvice};

use self::flags::Flags;
pub use self::shims::make_shims;
use crate::io::console::Spelling;
use crate::job::App;

pub struct Tool {
    /// The subcommand.
    pub name: &'static str,
    pub about: &'static str,
    /// The names of the links that `wes shims` makes.
    programs: &'static [&'static str],
    /// Its flags that people give to the `wes` command by mistake. One that ends in `=` takes any value.
    telltales: &'static [&'static str],
    pub spell: Spelling,
    pub run: fn(Flags, &App) -> Result<(), Failure>,
}

pub static TOOLS: &[Tool] = &[vasm::TOOL, ca65::TOOL, ld65::TOOL, gas::TOOL, ld::TOOL, k816::TOOL];

/// It is given the whole command line, with the name of the program.
static HOST_TOOL: Tool = Tool { run: |flags, _| shims::run_host_tool(flags.into_words()), ..gas::TOOL };

/// The tool that a command line is for, and that tool's arguments.
pub fn find(words: &[OsString]) -> Option<(&'static Tool, Flags)> {
    let (program, arguments) = words.split_first()?;
    if shims::is_for_host(words) {
        return Some((&HOST_TOOL, Flags::new(HOST_TOOL.name, words)));
    }
    let program = shims::name_of(program)?;
    if let Some(tool) = TOOLS.iter().find(|tool| tool.programs.contains(&program)) {
        return Some((tool, Flags::new(tool.name, arguments)));
    }
    let (subcommand, arguments) = arguments.split_first()?;
    let tool = TOOLS.iter().find(|tool| subcommand == tool.name)?;
    Some((tool, Flags::new(tool.name, arguments)))
}

/// Refuses another tool's flag in the `wes` command, where it might even parse: `-mthumb` would name a map file.
pub fn refuse_foreign_flags(words: &[OsString]) -> Result<(), Failure> {
    for word in words.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--") {
        let name = word.split_inclusive('=').next().unwrap_or(word);
        let Some(tool) = TOOLS.iter().find(|tool| tool.telltales.contains(&name)) else { continue };
        let mut refusal = wes::error(None, format!("{word} is a flag of `wes {}`, and not of `wes` alone", tool.name));
        if gas::find_core_flag(name.trim_matches(['-', '='])).is_some() {
            refusal = refusal.help(format!("here it has two dashes: -{word}"));
        }
        let help = format!("to keep that tool's flags, start the command with `wes {}`", tool.name);
        return Err(Failure::Options(refusal.help(help)));
    }
    Ok(())
}

/// Words advice that a tool has no flag for, by naming a command that can follow it. `syntax` is the tool's own.
fn advise_other_command(advice: &FlagAdvice, syntax: &str) -> String {
    let Some(value) = advice.values.first() else {
        return advice.text_with(&format!("the command `wes {}`", advice.flag));
    };
    if advice.flag == "-x" && TOOLS.iter().any(|tool| tool.name == value) {
        return advice.text_with(&format!("the command `wes {value}`"));
    }
    let own_syntax = if advice.flag == "-x" { String::new() } else { format!(" -x {syntax}") };
    advice.text_with(&format!("the command `wes {} {value}{own_syntax}`", advice.flag))
}
