//! `k816 compile` and `k816 emit-ir`.

use std::path::{Path, PathBuf};

use clap::Args;
use wes::k816::{self, Product, Reader, Settings};
use wes::{Artifact, Destination, Disk, Failure, Options};

use crate::args::target_flags::GivenFlags;
use crate::args::values::{DECIMAL, defines};
use crate::io::console::Console;
use crate::io::{STREAM, output, read_input, wrong_option};

#[derive(Args)]
struct Unit {
    /// The source; `-` reads standard input
    file: PathBuf,
    /// Define a const; the value is 1 if left out
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
}

#[derive(Args)]
pub struct Compile {
    /// The output file [default: FILE with the extension .s]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write a make rule that names the source, its imports and its binary files
    #[arg(long, value_name = "FILE")]
    create_dep: Option<PathBuf>,
    /// The same
    #[arg(long, value_name = "FILE")]
    create_full_dep: Option<PathBuf>,
    /// The rule's target [default: the output file]
    #[arg(long, value_name = "NAME")]
    dep_target: Option<PathBuf>,
    #[command(flatten)]
    unit: Unit,
}

#[derive(Args)]
pub struct EmitIr {
    /// Print them as the optimizer leaves them
    #[arg(long)]
    after_opt: bool,
    /// Add each of the optimizer's rewrites, with its reason
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    unit: Unit,
}

impl Unit {
    fn settings(&self, flags: &GivenFlags) -> Result<Settings, Failure> {
        let mut options = Options { defines: defines(&self.defines, DECIMAL)?, ..Options::default() };
        flags.apply(&mut options)?;
        Ok(k816::settings_of(&options))
    }
}

/// The file that `compile` writes when none is named. One that is there already must be its own earlier output.
fn default_output(source: &Path) -> Result<PathBuf, Failure> {
    let path = source.with_extension("s");
    if path.is_file() && !k816::is_compiler_output(&read_input(&path)?.text) {
        let message = format!("{} exists, and `k816 compile` did not write it", path.display());
        let help = format!("name another output with -o, or write `-o {}` to replace it", path.display());
        return Err(Failure::Input(vec![*wes::error(None, message).help(help)]));
    }
    Ok(path)
}

impl Compile {
    pub fn run(self, flags: &GivenFlags, console: &Console) -> Result<(), Failure> {
        let file = &self.unit.file;
        let source = read_input(file)?;
        let path = match self.output {
            Some(path) => path,
            None if file == Path::new(STREAM) => file.clone(),
            None => default_output(file)?,
        };
        let destination = Destination::of(Some(&path));
        let settings = self.unit.settings(flags)?;
        let mut built = k816::compile(&source, &settings, Product::Source(Reader::File), destination.clone(), &Disk)?;
        let mut rule_files: Vec<PathBuf> = self.create_dep.into_iter().chain(self.create_full_dep).collect();
        rule_files.dedup();
        for rule_file in rule_files {
            let target = self.dep_target.as_deref().or(destination.path());
            let target =
                target.ok_or_else(|| wrong_option("a make rule needs a target: name one with --dep-target or -o"))?;
            let rule = k816::make_rule(target, &source, &built)?;
            built.artifacts.push(Artifact::text(Destination::of(Some(&rule_file)), rule));
        }
        console.report(&built.reports);
        built.dependencies.push(file.clone());
        output::write_all(&built.artifacts, &built.dependencies)
    }
}

impl EmitIr {
    pub fn run(self, flags: &GivenFlags, console: &Console) -> Result<(), Failure> {
        let source = read_input(&self.unit.file)?;
        let settings = self.unit.settings(flags)?;
        let compile = |settings: &Settings, product| {
            k816::compile(&source, settings, product, Destination::StandardOutput, &Disk)
        };
        let no_optimizer = settings.no_optimizer || !self.after_opt;
        let mut built = compile(&Settings { no_optimizer, ..settings.clone() }, Product::Operations)?;
        if self.explain {
            built.artifacts.extend(compile(&settings, Product::Rewrites)?.artifacts);
        }
        console.report(&built.reports);
        output::write_all(&built.artifacts, &[])
    }
}
