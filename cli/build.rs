//! Links release builds for GNU/Linux statically, which halves the time that wes takes for a small program.
//!
//! rustc's own `crt-static` cannot be set for one crate, and for all it breaks procedural macros. So the libraries
//! that rustc names are redirected to their archives, through linker scripts that come first in the search path.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| env::var(name).unwrap_or_default();
    let is_native_glibc = setting("TARGET") == setting("HOST") && setting("TARGET").ends_with("-linux-gnu");
    // Not every distribution installs the C library's archive.
    let has_archive = || {
        let answer = Command::new("cc").arg("-print-file-name=libc.a").output();
        answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_absolute())
    };
    if setting("PROFILE") != "release"
        || !is_native_glibc
        || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        || !has_archive()
    {
        return;
    }
    let folder = PathBuf::from(setting("OUT_DIR"));
    let archives =
        "GROUP(-l:libutil.a -l:librt.a -l:libpthread.a -l:libm.a -l:libdl.a -l:libc.a -l:libgcc_eh.a -l:libgcc.a)";
    for library in ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"] {
        fs::write(folder.join(format!("lib{library}.so")), archives).expect("OUT_DIR is writable");
    }
    for flag in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={flag}");
    }
}
