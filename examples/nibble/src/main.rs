//! The `wes` command with one more CPU and one more syntax, which use nothing but wes's public interface.

mod cpu;
mod syntax;

use wes::{Frontend, TableCode, TableFamily};

fn main() -> std::process::ExitCode {
    let mut registry = wes::built_in().clone();
    let code = TableCode::with_hooks::<cpu::Prefixes>();
    registry.add_family(TableFamily { name: "nibble", cpus: &cpu::CPUS, code });
    registry.add_syntax(Frontend::new("postfix", "operands before mnemonics", |_| Box::new(syntax::Postfix)));
    wes_cli::run(&registry)
}
