//! The `wes` command: arguments in, files and messages out. The work itself is the `wes` library's.

mod arguments;
mod console;
mod job;
mod output;

use std::process::ExitCode;

use clap::Parser;

use self::arguments::Arguments;
use self::console::Console;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let console = Console::new(&arguments.messages);
    console.conclude(arguments.build.job().and_then(|job| job.run(&console)))
}
