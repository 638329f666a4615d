//! The `wes` command, with the targets that are built in.

fn main() -> std::process::ExitCode {
    wes_cli::run(wes::built_in())
}
