//! The `wes` command: arguments in, files and messages out. The work itself is the `wes` library's.

mod arguments;
mod cc65;
mod commands;
mod console;
mod cpu_commands;
mod editor_commands;
mod gnu_ld;
mod job;
mod k816;
mod memory;
mod output;
mod thumb2;
mod tools;
mod v7;

use std::env;
use std::process::ExitCode;

use self::arguments::Messages;
use self::console::Console;

fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().collect();
    if let Some((tool, flags)) = tools::find(&words) {
        let console = Console::new(&Messages::default());
        return console.conclude((tool.run)(flags, &console));
    }
    let arguments = commands::parse(words);
    let console = Console::new(&arguments.messages);
    console.conclude(match arguments.command {
        Some(command) => command.run(),
        None => arguments.build.job().and_then(|job| job.run(&console)),
    })
}
