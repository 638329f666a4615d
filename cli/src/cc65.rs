//! The options that come from cc65's tools, and finding the user's cc65 installation.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::Args;
use wes::Failure;
use wes::ca65::{FEATURES, SYSTEMS, System};
use wes::text::{alternatives, nearest};

use crate::job::{Job, read_input, wrong_option};

#[derive(Args)]
#[command(next_help_heading = "ca65 and ld65")]
pub struct Cc65Arguments {
    /// ca65's target system, such as c64 or nes: its CPU, character map and symbols
    #[arg(short, long, value_name = "SYSTEM")]
    target: Option<String>,
    /// Place the sections by an ld65 configuration
    #[arg(short = 'C', value_name = "FILE")]
    config: Option<PathBuf>,
    /// Turn on what `.feature` does
    #[arg(long, value_name = "NAME")]
    feature: Vec<String>,
    /// Write ld65's debug file, which emulators read
    #[arg(long, value_name = "FILE")]
    dbgfile: Option<PathBuf>,
}

impl Cc65Arguments {
    pub fn apply(self, job: &mut Job) -> Result<(), Failure> {
        let options = &mut job.options;
        if let Some(name) = &self.target {
            let system = options.cc65.assembler.system.insert(system(name)?);
            options.arch.get_or_insert_with(|| system.processor.arch());
            options.syntax.get_or_insert_with(|| "ca65".into());
        }
        self.feature.iter().try_for_each(|name| enable_feature(job, name))?;
        job.options.debug_info |= self.dbgfile.is_some();
        (job.options.cc65.config, job.options.cc65.debug_file) = (self.config, self.dbgfile);
        apply_environment(job);
        for input in job.inputs.iter_mut().filter(|input| input.extension().is_some_and(|extension| extension == "lib"))
        {
            *input = locate(input, &job.options.library_paths, "LD65_LIB");
        }
        Ok(())
    }
}

/// Finds an item by name. `what` names the kind in the error.
pub fn named<T>(what: &str, name: &str, items: impl Iterator<Item = (&'static str, T)> + Clone) -> Result<T, Failure> {
    let names = items.clone().map(|(name, _)| name);
    items.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, item)| item).ok_or_else(|| {
        let unknown =
            wes::error(None, format!("there is no {what} `{name}`")).suggest(nearest(name.as_bytes(), names.clone()));
        Failure::Options(unknown.help(format!("choose {}", alternatives(names))))
    })
}

pub fn system(name: &str) -> Result<&'static System, Failure> {
    named("target system", name, SYSTEMS.iter().map(|system| (system.name, system)))
}

pub fn enable_feature(job: &mut Job, name: &str) -> Result<(), Failure> {
    named("feature", name, FEATURES.into_iter()).map(|feature| job.options.cc65.assembler.features.set(feature, true))
}

/// The arguments in a response file of cc65's tools: one on each line, with no quotes and no further `@FILE`.
pub fn response_file(path: &Path) -> Result<Vec<OsString>, Failure> {
    let file = read_input(path)?;
    let text = str::from_utf8(&file.text).map_err(|_| wrong_option(format!("{} is not UTF-8 text", path.display())))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(OsString::from).collect())
}

/// The file of this name in the current folder, or else in the first of `folders` or the installation's that has one.
pub fn locate(name: &Path, folders: &[PathBuf], variable: &str) -> PathBuf {
    let within = |folders: &[PathBuf]| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let elsewhere = || within(folders).or_else(|| within(&installed(variable, "lib")));
    (!name.exists()).then(elsewhere).flatten().unwrap_or_else(|| name.into())
}

/// The folders that may hold cc65's `asminc`, `cfg` and `lib`: `CC65_HOME`, and then the places where the `cc65` in
/// PATH keeps its files, installed or not. Searching PATH takes time, so it waits until a file is needed.
static HOMES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let path = env::var_os("PATH").unwrap_or_default();
    let program = env::split_paths(&path)
        .map(|folder| folder.join("cc65").with_extension(env::consts::EXE_EXTENSION))
        .find(|program| program.is_file());
    let prefix = program.and_then(|program| Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let beside = prefix.into_iter().flat_map(|prefix| [prefix.join("share").join("cc65"), prefix]);
    env::var_os("CC65_HOME").map(PathBuf::from).into_iter().chain(beside).collect()
});

/// The folder that an environment variable names, and then the installation's own of one kind.
fn installed(variable: &str, kind: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(PathBuf::from).into_iter().chain(HOMES.iter().map(|home| home.join(kind))).collect()
}

/// Adds what the environment says to a build.
pub fn apply_environment(job: &mut Job) {
    static INCLUDES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| installed("CA65_INC", "asminc"));
    static CONFIGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| installed("LD65_CFG", "cfg"));
    let cc65 = &mut job.options.cc65;
    cc65.assembler.installed_paths = Some(|| &INCLUDES);
    cc65.assembler.time = env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    cc65.installed_config_paths = Some(|| &CONFIGS);
}
