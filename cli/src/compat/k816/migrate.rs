//! `k816 bind` and `k816 convert`, for moving from ca65.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use wes::k816::{self, Binding, Converted, UnitPaths};
use wes::{Artifact, Context, Destination, Disk, Failure, Options};

use crate::args::values::{DECIMAL, defines};
use crate::io::{failed, output, read_input, wrong_option};
use crate::job::App;

#[derive(Args)]
pub struct Bind {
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
pub struct Convert {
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

impl Bind {
    pub fn run(self) -> Result<(), Failure> {
        let destination = Destination::of(self.output.as_deref());
        let binding = Binding {
            importer: self.importer,
            is_all: self.all,
            is_layouts: self.layouts,
            is_flat: self.flat,
            output: self.output.unwrap_or_default(),
        };
        let declarations = k816::bind(&read_input(&self.file)?, &binding, &Disk)?;
        output::write_all(&[Artifact::text(destination, declarations)], &[self.file])
    }
}

impl Convert {
    fn unit_paths(&self) -> Result<UnitPaths, Failure> {
        match (&self.output, &self.out_dir) {
            (Some(_), _) if self.files.len() > 1 => {
                Err(wrong_option("-o names one unit: for several inputs, use --out-dir"))
            }
            (Some(file), _) => Ok(UnitPaths::File(file.clone())),
            (None, Some(folder)) => Ok(UnitPaths::Folder(folder.clone())),
            (None, None) => Ok(UnitPaths::Beside),
        }
    }

    pub fn run(self, app: &App) -> Result<(), Failure> {
        let paths = self.unit_paths()?;
        let defines = defines(&self.defines, DECIMAL)?;
        let options = Options { arch: self.cpu, include_paths: self.include_paths, defines, ..Options::default() };
        let inputs = self.files.iter().map(|file| read_input(file)).collect::<Result<Vec<_>, _>>()?;
        let context = Context { registry: app.registry, options: &options, files: &Disk };
        let Converted { mut built, notes, check, is_verified } = k816::convert(&inputs, &paths, context)?;
        if !self.force {
            require_new(&built.artifacts)?;
        }
        if let Some(folder) = &self.out_dir {
            fs::create_dir_all(folder).map_err(|cause| failed(format!("cannot make {}: {cause}", folder.display())))?;
        }
        app.console.report(&built.reports);
        let notes: String = notes.iter().map(|note| format!("{note}\n")).collect();
        built.artifacts.push(Artifact::text(Destination::StandardError, notes));
        built.dependencies.extend(self.files);
        output::write_all(&built.artifacts, &built.dependencies)?;
        if !is_verified || self.check && !check.is_empty() {
            return Err(Failure::Input(check));
        }
        Ok(())
    }
}
