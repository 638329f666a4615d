//! What a build takes from the user's machine: the current folder, the time, and a cc65 installation.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use wes::Options;
use wes::mos::Ld65;
use wes::syntaxes::ca65;
use wes::syntaxes::gas::Gas;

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

pub fn apply(options: &mut Options) {
    static INCLUDES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| installed("CA65_INC", "asminc"));
    static CONFIGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| installed("LD65_CFG", "cfg"));
    let assembler = options.settings.get_mut::<ca65::Settings>();
    assembler.installed_paths = Some(|| &INCLUDES);
    assembler.time = env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    options.settings.get_mut::<Ld65>().installed_config_paths = Some(|| &CONFIGS);
    options.settings.get_mut::<Gas>().object.folder = env::current_dir().unwrap_or_default();
}

fn find_in(folders: &[PathBuf], name: &Path) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// One of ld65's inputs: in the current folder, or else in one of `folders`, that of `variable`, or the installation's.
pub fn locate_for_ld65(name: &Path, folders: &[PathBuf], variable: &str) -> PathBuf {
    if name.exists() {
        return name.into();
    }
    let found = find_in(folders, name).or_else(|| find_in(&installed(variable, "lib"), name));
    found.unwrap_or_else(|| name.into())
}

/// An input of the `wes` command. A library that is not in the current folder is looked for in `folders`.
pub fn locate(name: PathBuf, folders: &[PathBuf]) -> PathBuf {
    match name.extension().and_then(|extension| extension.to_str()) {
        Some("lib") => locate_for_ld65(&name, folders, "LD65_LIB"),
        Some("a") if !name.exists() => find_in(folders, &name).unwrap_or(name),
        _ => name,
    }
}
