//! What the tests of ELF links share.

use super::{Scratch, stderr};

/// An archive without an index.
pub fn archive(scratch: &Scratch, name: &str, members: &[&str]) {
    let mut bytes = b"!<arch>\n".to_vec();
    for member in members {
        let contents = scratch.read(member);
        bytes.extend(format!("{:16}{:32}{:<10}`\n", format!("{member}/"), "", contents.len()).bytes());
        bytes.extend(contents);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    scratch.write(name, bytes);
}

pub fn objects(scratch: &Scratch, flags: &str, sources: &[(&str, &str)]) {
    for (name, text) in sources {
        scratch.write(name, text);
        scratch.run(&format!("wes {flags} -c {name}"));
    }
}

pub fn refusal(scratch: &Scratch, line: &str) -> String {
    let output = scratch.attempt(line);
    assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
    stderr(&output)
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

/// A folder with the files of one of the examples.
pub fn example(name: &str) -> Scratch {
    let scratch = Scratch::new();
    for entry in std::fs::read_dir(super::repository("examples").join(name)).unwrap().map(Result::unwrap) {
        scratch.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    scratch
}

/// Runs QEMU with semihosting, and checks the end of what the program prints.
pub fn assert_qemu_prints(scratch: &Scratch, arguments: &str, expected: &str) {
    let output = scratch.attempt(&format!(
        "timeout 15 qemu-system-arm {arguments} -nographic -monitor none -serial none -nic none \
         -semihosting-config enable=on,target=native"
    ));
    assert!(output.status.success() && stderr(&output).ends_with(expected), "{arguments}: {output:?}");
}
