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

use super::{failed, wrong_option};

/// A file to replace.
struct Replacement<'a> {
    /// As the user named it, and with links followed.
    named: &'a Path,
    real: PathBuf,
    old: Option<Metadata>,
    bytes: &'a [u8],
}

impl<'a> Replacement<'a> {
    /// `None` for a device, a pipe or an open descriptor, which can only be written to.
    fn new(named: &'a Path, bytes: &'a [u8]) -> Result<Option<Self>, Failure> {
        let old = fs::metadata(named).ok();
        if ends_as_folder(named) || old.as_ref().is_some_and(Metadata::is_dir) {
            let folder = wes::error(None, format!("cannot write {}: it is a folder", named.display()));
            return Err(Failure::input(folder.help("add a file's name")));
        }
        let links = links(named).map_err(cannot_write(named))?;
        if old.as_ref().is_some_and(|old| !old.is_file() || links.iter().any(|link| is_descriptor(link))) {
            return Ok(None);
        }
        let real = real_path(&links[links.len() - 1]).map_err(cannot_write(named))?;
        Ok(Some(Self { named, real, old, bytes }))
    }
}

/// `inputs` are the files that must survive; `-` is standard input.
pub fn write_all(artifacts: &[Artifact], inputs: &[PathBuf]) -> Result<(), Failure> {
    let mut replacements = Vec::new();
    let mut streams = Vec::new();
    for artifact in artifacts {
        match &artifact.destination {
            Destination::File(path) => match Replacement::new(path, &artifact.bytes)? {
                Some(replacement) => replacements.push(replacement),
                None => streams.push(artifact),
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
            Destination::File(path) => append(path, artifact).map_err(cannot_write(path))?,
            Destination::StandardOutput => print(&artifact.bytes)?,
            Destination::StandardError => {
                write_stream(io::stderr().lock(), &artifact.bytes).map_err(cannot_write("standard error".as_ref()))?
            }
        }
    }
    for (temporary, file) in staged.into_iter().zip(&replacements) {
        temporary.persist(&file.real).map_err(|failure| cannot_write(file.named)(failure.error))?;
    }
    Ok(())
}

/// Lets whoever may read a program run it, as a linker does. Some build systems test for that.
pub fn make_executable(path: &Path) -> Result<(), Failure> {
    #[cfg(unix)]
    if let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_file) {
        use std::os::unix::fs::PermissionsExt;
        /// The bits that allow reading. Two places lower are those that allow running.
        const READABLE: u32 = 0o444;
        let mode = metadata.permissions().mode();
        let permissions = fs::Permissions::from_mode(mode | (mode & READABLE) >> 2);
        fs::set_permissions(path, permissions).map_err(cannot_write(path))?;
    }
    Ok(())
}

/// Writes to standard output.
pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    write_stream(io::stdout().lock(), bytes).map_err(cannot_write("standard output".as_ref()))
}

fn append(path: &Path, artifact: &Artifact) -> io::Result<()> {
    let mut stream = fs::OpenOptions::new().append(true).open(path)?;
    // A serial port is a terminal too, and gets binary data as it is.
    if artifact.is_text { write_stream(stream, &artifact.bytes) } else { stream.write_all(&artifact.bytes) }
}

/// On a terminal, control characters from a source or a file's name are shown and not obeyed.
fn write_stream(mut stream: impl Write + IsTerminal, bytes: &[u8]) -> io::Result<()> {
    if stream.is_terminal() {
        let is_command = |character: char| character.is_control() && !matches!(character, '\n' | '\r' | '\t');
        stream.write_all(String::from_utf8_lossy(bytes).replace(is_command, "\u{fffd}").as_bytes())?;
    } else {
        stream.write_all(bytes)?;
    }
    stream.flush()
}

fn ends_as_folder(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text.strip_suffix('.').unwrap_or(&text).ends_with(std::path::is_separator)
}

/// Whether a path is one such as /dev/fd/1: a file that the caller has opened, perhaps to append to it. Replacing that
/// file would cut the caller off from it.
fn is_descriptor(path: &Path) -> bool {
    let is_number = path.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit));
    is_number && same_file::is_same_file(folder_of(path), "/dev/fd").unwrap_or(false)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path, where it leads if it is a link, and so on.
fn links(path: &Path) -> io::Result<Vec<PathBuf>> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(folder_of(path).join(fs::read_link(path).ok()?));
    let mut paths = std::iter::successors(Some(path.to_owned()), follow);
    let followed = paths.by_ref().take(MOST_LINKS + 1).collect();
    if paths.next().is_some() { Err(io::ErrorKind::InvalidFilename.into()) } else { Ok(followed) }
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

/// The one spelling of a path that is no link, also if there is no file there yet.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
    Ok(folder_of(path).canonicalize()?.join(name))
}

fn check_clashes(replacements: &[Replacement], inputs: &[PathBuf]) -> Result<(), Failure> {
    let mut seen = BTreeSet::new();
    if let Some(twice) = replacements.iter().find(|file| !seen.insert(&file.real)) {
        return Err(wrong_option(format!("two outputs would both be written to {}", twice.named.display())));
    }
    // Only a file of the same size can be the same file, which spares opening most.
    let sizes: BTreeSet<u64> = replacements.iter().filter_map(|file| Some(file.old.as_ref()?.len())).collect();
    if sizes.is_empty() {
        return Ok(());
    }
    for input in inputs {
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
