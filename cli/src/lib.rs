//! The `wes` command: arguments in, files and messages out. The work itself is the `wes` library's.
//!
//! A program that adds its own CPU or syntax gets the whole command by calling [`run`] with its registry.
//!
//! Each module uses only those before it: `io`, `environment`, `job`, `args`, `commands`, `compat`, `command_line`.

mod args;
mod command_line;
mod commands;
mod compat;
mod environment;
mod io;
mod job;

use std::env;
use std::process::ExitCode;

use wes::Registry;

use self::io::console::Console;
use self::job::App;

/// Does what this process's arguments ask for.
pub fn run(registry: &Registry) -> ExitCode {
    let words: Vec<_> = env::args_os().collect();
    if let Some((tool, flags)) = compat::find(&words) {
        let app = App { registry, console: Console::default().with_spelling(tool.spell) };
        return app.console.conclude((tool.run)(flags, &app));
    }
    match compat::refuse_foreign_flags(&words) {
        Ok(()) => command_line::run(registry, words),
        refusal => Console::default().conclude(refusal),
    }
}
