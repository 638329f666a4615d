//! K816's own command line.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use wes::k816::{self, Binding, Product, Reader, Settings, Target};
use wes::{Artifact, Destination, Disk, Failure, Options};

use super::Tool;
use super::flags::{Argument, Flags};
use crate::arguments::{Messages, define};
use crate::console::Console;
use crate::editor_commands::Lsp;
use crate::job::{failed, read_input, wrong_option};
use crate::k816::K816Arguments;
use crate::output;

pub const TOOL: Tool = Tool {
    name: "k816",
    about: "Compile K816 to ca65 source, format it, or move to it from ca65",
    programs: &["k816"],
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
struct Unit {
    /// The source; `-` reads standard input
    file: PathBuf,
    /// Define a const; the value is 1 if left out
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    #[command(flatten)]
    compiler: K816Arguments,
}

#[derive(Args)]
struct Compile {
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
struct EmitIr {
    /// Print them as the optimizer leaves them
    #[arg(long)]
    after_opt: bool,
    /// Add each of the optimizer's rewrites, with its reason
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    unit: Unit,
}

#[derive(Args)]
struct Fmt {
    /// Write nothing, and fail if a file would change
    #[arg(long)]
    check: bool,
    /// `-` formats standard input to standard output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Args)]
struct Bind {
    /// What ld65 wrote with --dbgfile
    #[arg(value_name = "DEBUGFILE")]
    file: PathBuf,
    /// Keep only what this source's module imports
    #[arg(long = "for", value_name = "FILE")]
    importer: Option<PathBuf>,
    /// Add the exports that nothing uses
    #[arg(long)]
    all: bool,
    /// Write each `.struct` as a layout instead
    #[arg(long)]
    layouts: bool,
    /// Write a `.struct` that has an `.org` as one var for each member
    #[arg(long, requires = "layouts")]
    flat: bool,
    /// The output file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Args)]
struct Convert {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    include_paths: Vec<PathBuf>,
    /// Define a symbol; the value is 1 if left out
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// The CPU that ca65 is told to start with [default: one for which the inputs assemble]
    #[arg(short = 'a', long, visible_alias = "arch", value_name = "CPU")]
    cpu: Option<String>,
    /// Write the units here [default: beside their sources]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// The unit of the only input; those of its includes go beside it
    #[arg(short, long, value_name = "OUT", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    /// Fail if the result has an `#error` for a line that could not be converted
    #[arg(long)]
    check: bool,
}

fn run(flags: Flags, _: &Console) -> Result<(), Failure> {
    let word = |argument| match argument {
        Argument::Flag(flag) => OsString::from(flag),
        Argument::Plain(word) => word,
    };
    let Arguments { command, messages } =
        Arguments::parse_from([OsString::from("k816")].into_iter().chain(flags.map(word)));
    let own = Console::new(&messages);
    let outcome = match command {
        Command::Compile(compile) => compile.run(&own),
        Command::EmitIr(emit) => emit.run(&own),
        Command::Fmt(fmt) => fmt.run(),
        Command::Bind(bind) => bind.run(),
        Command::Convert(convert) => convert.run(&own),
        Command::Lsp(lsp) => lsp.run(),
    };
    // The caller's console does not know this command line's --message-format.
    outcome.map_err(|failure| match failure {
        Failure::Input(reports) => {
            own.report(&reports);
            Failure::Input(Vec::new())
        }
        wrong_options => wrong_options,
    })
}

impl Unit {
    fn settings(&self) -> Result<Settings, Failure> {
        let defines = self.defines.iter().map(|text| define(text, 10)).collect::<Result<_, _>>()?;
        Ok(Settings { defines, ..self.compiler.settings() })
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

fn require_new(artifacts: &[Artifact]) -> Result<(), Failure> {
    for artifact in artifacts {
        if let Destination::File(path) = &artifact.destination
            && path.exists()
        {
            let exists = wes::error(None, format!("{} exists", path.display()));
            return Err(Failure::Input(vec![*exists.help("add --force to replace it")]));
        }
    }
    Ok(())
}

impl Compile {
    fn run(self, console: &Console) -> Result<(), Failure> {
        let (source, file) = (read_input(&self.unit.file)?, &self.unit.file);
        let path = match self.output {
            Some(path) => path,
            None if file == Path::new("-") => file.clone(),
            None => default_output(file)?,
        };
        let mut built = k816::compile(
            &source,
            &self.unit.settings()?,
            Product::Source(Reader::File),
            Destination::of(Some(&path)),
            &Disk,
        )?;
        for rule in self
            .create_dep
            .iter()
            .chain(self.create_full_dep.iter().filter(|&full| Some(full) != self.create_dep.as_ref()))
        {
            let target = self.dep_target.as_ref().or(Some(&path).filter(|path| *path != Path::new("-")));
            let target =
                target.ok_or_else(|| wrong_option("a make rule needs a target: name one with --dep-target or -o"))?;
            let bytes = k816::make_rule(target, &source, &built)?;
            built.artifacts.push(Artifact { destination: Destination::of(Some(rule)), bytes, is_text: true });
        }
        console.report(&built.reports);
        built.dependencies.push(file.clone());
        output::write_all(&built.artifacts, &built.dependencies)
    }
}

impl EmitIr {
    fn run(self, console: &Console) -> Result<(), Failure> {
        let (source, settings) = (read_input(&self.unit.file)?, self.unit.settings()?);
        let compile = |settings: &Settings, product| {
            k816::compile(&source, settings, product, Destination::StandardOutput, &Disk)
        };
        let mut built = compile(
            &Settings { no_optimizer: settings.no_optimizer || !self.after_opt, ..settings.clone() },
            Product::Operations,
        )?;
        if self.explain {
            built.artifacts.extend(compile(&settings, Product::Rewrites)?.artifacts);
        }
        console.report(&built.reports);
        output::write_all(&built.artifacts, &[])
    }
}

impl Fmt {
    fn run(self) -> Result<(), Failure> {
        let (mut artifacts, mut faults) = (Vec::new(), Vec::new());
        for file in &self.files {
            let source = read_input(file)?;
            match k816::format(&source.text) {
                None => faults.extend(k816::syntax_errors(&source)),
                Some(bytes) if bytes == *source.text && (self.check || file != Path::new("-")) => {}
                Some(_) if self.check => {
                    let unformatted = wes::error(None, format!("{} is not formatted", source.path.display()));
                    faults.push(*unformatted.help("run the same command without --check"));
                }
                Some(bytes) => {
                    artifacts.push(Artifact { destination: Destination::of(Some(file)), bytes, is_text: true })
                }
            }
        }
        output::write_all(&artifacts, &[])?;
        if faults.is_empty() { Ok(()) } else { Err(Failure::Input(faults)) }
    }
}

impl Bind {
    fn run(self) -> Result<(), Failure> {
        let Bind { file, importer, all: is_all, layouts: is_layouts, flat: is_flat, output } = self;
        let binding = Binding { importer, is_all, is_layouts, is_flat, output: output.clone().unwrap_or_default() };
        let bytes = k816::bind(&read_input(&file)?, &binding, &Disk)?;
        output::write_all(
            &[Artifact { destination: Destination::of(output.as_deref()), bytes, is_text: true }],
            &[file],
        )
    }
}

impl Convert {
    fn run(self, console: &Console) -> Result<(), Failure> {
        let target = match (self.output, &self.out_dir) {
            (Some(_), _) if self.files.len() > 1 => {
                return Err(wrong_option("-o names one unit: for several inputs, use --out-dir"));
            }
            (Some(file), _) => Target::File(file),
            (None, folder) => folder.clone().map_or(Target::Beside, Target::Folder),
        };
        let defines = self.defines.iter().map(|text| define(text, 10)).collect::<Result<_, _>>()?;
        let options = Options { arch: self.cpu, include_paths: self.include_paths, defines, ..Options::default() };
        let inputs = self.files.iter().map(|file| read_input(file)).collect::<Result<Vec<_>, _>>()?;
        let k816::Converted { built, notes, check, is_verified } = k816::convert(&inputs, &target, &options, &Disk)?;
        if !self.force {
            require_new(&built.artifacts)?;
        }
        if let Some(folder) = &self.out_dir {
            fs::create_dir_all(folder).map_err(|cause| failed(format!("cannot make {}: {cause}", folder.display())))?;
        }
        console.report(&built.reports);
        let bytes = notes.iter().flat_map(|note| format!("{note}\n").into_bytes()).collect();
        let notes = Artifact { destination: Destination::StandardError, bytes, is_text: true };
        output::write_all(&[built.artifacts, vec![notes]].concat(), &[self.files, built.dependencies].concat())?;
        if !is_verified || self.check && !check.is_empty() {
            return Err(Failure::Input(check));
        }
        Ok(())
    }
}
