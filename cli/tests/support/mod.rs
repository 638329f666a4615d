//! Running the `wes` command and its peers in a scratch folder.
#![allow(dead_code, reason = "each test program uses its own part of this")]

pub mod elf;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const WES: &str = env!("CARGO_BIN_EXE_wes");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// An empty folder that is removed afterwards.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|cause| panic!("cannot read {name}: {cause}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    /// A command line, split as a shell would. The program `wes` is the one under test.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(if words[0] == "wes" { WES } else { &words[0] });
        command.args(&words[1..]).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs a command line, which may fail. A program that is missing fails the test.
    pub fn attempt(&self, line: &str) -> Output {
        self.command(line).output().unwrap_or_else(|cause| panic!("cannot run `{line}`: {cause}"))
    }

    /// Runs a command line that must succeed, and returns its standard output.
    pub fn run(&self, line: &str) -> Vec<u8> {
        let output = self.attempt(line);
        assert!(
            output.status.success(),
            "`{line}` failed:\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            stderr(&output)
        );
        output.stdout
    }
}
