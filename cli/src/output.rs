//! Writing a build's files: all of them or none, and never over an input.
//!
//! Each file is written beside its destination first and renamed only when every one is complete.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;
use wes::{Artifact, Destination, Failure};

use crate::job::{failed, wrong_option};

/// A file to replace.
struct Replacement<'a> {
    /// As the user named it, and with links followed.
    named: &'a Path,
    real: PathBuf,
    old: Option<Metadata>,
    bytes: &'a [u8],
}

/// `inputs` are the files that must survive; `-` is standard input.
pub fn write_all(artifacts: &[Artifact], inputs: &[PathBuf]) -> Result<(), Failure> {
    let (mut replacements, mut streams) = (Vec::new(), Vec::new());
    for artifact in artifacts {
        match &artifact.destination {
            Destination::File(path) => match fs::metadata(path).ok() {
                Some(old) if old.is_dir() => {
                    return Err(failed(format!("cannot write {}: it is a folder", path.display())));
                }
                // A device or a pipe cannot be replaced, and neither can the file that standard output goes to.
                Some(old) if !old.is_file() || path.starts_with("/dev") || path.starts_with("/proc") => {
                    streams.push(artifact)
                }
                old => replacements.push(Replacement {
                    named: path,
                    real: real_path(path).map_err(cannot_write(path))?,
                    old,
                    bytes: &artifact.bytes,
                }),
            },
            Destination::StandardOutput if !artifact.is_text && io::stdout().is_terminal() => {
                let help = "name a file with -o, redirect with `> rom.bin`, or look at it with `-f hexdump`";
                return Err(Failure::Options(
                    wes::error(None, "the output is binary, and would go to the terminal").help(help),
                ));
            }
            _ => streams.push(artifact),
        }
    }
    check_clashes(&replacements, inputs)?;
    let staged =
        replacements.iter().map(|file| stage(file).map_err(cannot_write(file.named))).collect::<Result<Vec<_>, _>>()?;
    for artifact in streams {
        match &artifact.destination {
            Destination::File(path) => append(path, &artifact.bytes).map_err(cannot_write(path))?,
            Destination::StandardOutput => print(&artifact.bytes)?,
            Destination::StandardError => {
                io::stderr().write_all(&artifact.bytes).map_err(cannot_write("standard error".as_ref()))?
            }
        }
    }
    for (temporary, file) in staged.into_iter().zip(&replacements) {
        temporary.persist(&file.real).map_err(|failure| cannot_write(file.named)(failure.error))?;
    }
    Ok(())
}

/// Writes to standard output.
pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).map_err(cannot_write("standard output".as_ref()))
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::OpenOptions::new().append(true).open(path)?.write_all(bytes)
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |cause| {
        // The kind alone, because the whole message may name the temporary file.
        failed(format!(
            "cannot write {}: {}",
            path.display(),
            match cause.kind() {
                io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
                io::ErrorKind::BrokenPipe => "the program that reads it has closed the pipe".to_owned(),
                io::ErrorKind::StorageFull => "the disk is full".to_owned(),
                kind => kind.to_string(),
            }
        ))
    }
}

/// Where a path leads, also if there is no file there yet.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    // As many links as Linux follows.
    for _ in 0..40 {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.canonicalize()?.join(path.file_name().ok_or(io::ErrorKind::InvalidFilename)?)),
        }
    }
    Err(io::ErrorKind::InvalidFilename.into())
}

fn check_clashes(replacements: &[Replacement], inputs: &[PathBuf]) -> Result<(), Failure> {
    let mut seen = BTreeSet::new();
    if let Some(twice) = replacements.iter().find(|file| !seen.insert(&file.real)) {
        return Err(wrong_option(format!("two outputs would both be written to {}", twice.named.display())));
    }
    // Only a file of the same size can be the same file, which spares opening most.
    let sizes: BTreeSet<u64> = replacements.iter().filter_map(|file| Some(file.old.as_ref()?.len())).collect();
    for input in inputs.iter().take_while(|_| !sizes.is_empty()) {
        let handle = match fs::metadata(input) {
            _ if input == Path::new("-") => Handle::stdin(),
            Ok(metadata) if metadata.is_file() && sizes.contains(&metadata.len()) => Handle::from_path(input),
            _ => continue,
        };
        let Ok(handle) = handle else { continue };
        let size = handle.as_file().metadata().map_or(0, |metadata| metadata.len());
        let is_input = |file: &&Replacement| {
            file.old.as_ref().is_some_and(|old| old.len() == size)
                && Handle::from_path(&file.real).is_ok_and(|own| own == handle)
        };
        if let Some(file) = replacements.iter().find(is_input) {
            let clash = wes::error(None, format!("{} is an input, and would be overwritten", file.named.display()));
            return Err(Failure::Options(clash.help("choose another name for the output")));
        }
    }
    Ok(())
}

fn stage(file: &Replacement) -> io::Result<TempPath> {
    if file.old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // Creating it as any file is created gives it the usual permissions, rather than a temporary file's.
    let create = |path: &Path| fs::File::create_new(path);
    let mut temporary =
        tempfile::Builder::new().prefix(".wes-").make_in(file.real.parent().unwrap_or(Path::new(".")), create)?;
    temporary.as_file_mut().write_all(file.bytes)?;
    if let Some(old) = &file.old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    Ok(temporary.into_temp_path())
}
