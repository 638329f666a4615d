//! K816's own command line.

mod compile;
mod migrate;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use wes::{Failure, k816};

use self::compile::{Compile, EmitIr};
use self::migrate::{Bind, Convert};
use super::flags::Flags;
use super::{Tool, advise_other_command};
use crate::args::Messages;
use crate::args::target_flags::{self, GivenFlags};
use crate::commands::{FormatMode, Lsp, format_files};
use crate::job::App;

pub const TOOL: Tool = Tool {
    name: "k816",
    about: "Compile K816 to ca65 source, format it, or move to it from ca65",
    programs: &["k816"],
    telltales: &[],
    spell: |advice| advise_other_command(advice, "k816"),
    run,
};

#[derive(Parser)]
#[command(name = "k816", version, about = TOOL.about, disable_help_subcommand = true, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    messages: Messages,
}

#[derive(Subcommand)]
enum Command {
    /// Write one unit as ca65 source
    Compile(Compile),
    /// Print a unit's operations
    EmitIr(EmitIr),
    /// Put the indentation of files in order
    Fmt(Fmt),
    /// Write K816 declarations for the ca65 symbols in ld65's debug file
    Bind(Bind),
    /// Turn ca65 sources into K816 units
    Convert(Convert),
    /// Serve an editor on standard input and output
    Lsp(Lsp),
}

#[derive(Args)]
struct Fmt {
    #[command(flatten)]
    mode: FormatMode,
    /// `-` formats standard input to standard output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

fn run(flags: Flags, app: &App) -> Result<(), Failure> {
    let with_flags = |command| target_flags::add(command, k816::FRONTEND.flags);
    let parser = Arguments::command().mut_subcommand("compile", with_flags).mut_subcommand("emit-ir", with_flags);
    let matches = parser.get_matches_from([OsString::from(TOOL.name)].into_iter().chain(flags.into_words()));
    let flags = GivenFlags::of(k816::FRONTEND.flags, &matches);
    let Arguments { command, messages } = Arguments::from_arg_matches(&matches).unwrap_or_else(|wrong| wrong.exit());
    let console = match command {
        // This one has `-a`, as `wes` does.
        Command::Convert(_) => messages.console(),
        _ => messages.console().with_spelling(TOOL.spell),
    };
    let app = App { registry: app.registry, console };
    let outcome = match command {
        Command::Compile(compile) => compile.run(&flags, &app.console),
        Command::EmitIr(emit) => emit.run(&flags, &app.console),
        Command::Fmt(fmt) => format_files(&fmt.files, fmt.mode, |source| {
            k816::format(&source.text).ok_or_else(|| Failure::Input(k816::syntax_errors(source)))
        }),
        Command::Bind(bind) => bind.run(),
        Command::Convert(convert) => convert.run(&app),
        Command::Lsp(lsp) => lsp.run(app.registry),
    };
    // The caller's console does not know this command line's --message-format.
    if let Err(Failure::Input(reports)) = &outcome {
        app.console.report(reports);
        return Err(Failure::Input(Vec::new()));
    }
    outcome
}
