//! The folders and files that a line table names.

use std::collections::{BTreeMap, HashMap};

use wes_core::{Assembler, Fallible, Span, error};

use super::{Record, string};
use crate::gas::Gas;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct File {
    /// 0 is the folder in which the build ran.
    folder: u32,
    name: Vec<u8>,
    checksum: Option<u128>,
}

#[derive(Default)]
pub struct Files {
    /// The folder in which the build ran, if the source says.
    home: Option<Vec<u8>>,
    /// Those from number 1 on, and their numbers.
    folders: Vec<Vec<u8>>,
    folder_numbers: HashMap<Vec<u8>, u32>,
    files: BTreeMap<u32, File>,
    file_numbers: HashMap<File, u32>,
}

fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.iter()
        .rposition(|&byte| byte == b'/')
        .filter(|&slash| slash > 0)
        .map_or((&[], path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// A path with the options' replacement for its start.
fn remapped(path: &[u8], options: &Gas) -> Vec<u8> {
    let replaced = |(old, new): &(String, String)| Some([new.as_bytes(), path.strip_prefix(old.as_bytes())?].concat());
    options.prefix_map.iter().rev().find_map(replaced).unwrap_or_else(|| path.to_vec())
}

impl Files {
    pub fn has(&self, number: u32) -> bool {
        self.files.contains_key(&number)
    }

    fn folder(&mut self, path: &[u8]) -> u32 {
        let path = path.strip_suffix(b"/").unwrap_or(path);
        if path.is_empty() || self.home.as_deref() == Some(path) {
            return 0;
        }
        *self.folder_numbers.entry(path.to_vec()).or_insert_with(|| {
            self.folders.push(path.to_vec());
            self.folders.len() as u32
        })
    }

    /// `.file number "folder" "path"`
    pub fn assign(
        &mut self,
        number: u32,
        folder: Option<&[u8]>,
        path: &[u8],
        checksum: Option<u128>,
        span: Span,
    ) -> Fallible {
        if number == 0 {
            self.home = folder.map(<[u8]>::to_vec);
        }
        let (folder, name) = folder.filter(|_| number != 0).map_or_else(|| split(path), |folder| (folder, path));
        let file = File { folder: self.folder(folder), name: name.to_vec(), checksum };
        if *self.files.entry(number).or_insert_with(|| file.clone()) != file {
            return Err(
                error(span, format!("file {number} is another file already")).help("give this one a number of its own")
            );
        }
        Ok(())
    }

    /// Finds or adds a file.
    pub fn number(&mut self, path: &[u8]) -> u32 {
        let (folder, name) = split(path);
        let file = File { folder: self.folder(folder), name: name.to_vec(), checksum: None };
        *self.file_numbers.entry(file.clone()).or_insert_with(|| {
            let number = self.files.len() as u32 + 1;
            self.files.insert(number, file);
            number
        })
    }

    pub fn home(&self, options: &Gas) -> Vec<u8> {
        remapped(self.home.as_deref().unwrap_or(options.folder.as_os_str().as_encoded_bytes()), options)
    }

    /// The path of the first file.
    pub fn main_path(&self, options: &Gas) -> Vec<u8> {
        let File { folder, name, .. } = self.files.values().next().cloned().unwrap_or_default();
        match folder.checked_sub(1) {
            Some(index) => [remapped(&self.folders[index as usize], options), name].join(&b'/'),
            None => name,
        }
    }

    /// Writes the two tables that end a line table's header.
    pub fn write(&self, asm: &mut Assembler, version: u8, options: &Gas, out: &mut Record) -> Fallible {
        if let Some((missing, _)) = (1..).zip(self.files.range(1..)).find(|(expected, (number, _))| expected != *number)
        {
            return Err(error(None, format!("no `.file` has the number {missing}"))
                .help("number the files from 1, with no gaps"));
        }
        let (folders, files) =
            (self.folders.iter().map(|folder| remapped(folder, options)), self.files.range(1..).map(|(_, file)| file));
        if version < 5 {
            for folder in folders {
                out.text(&folder);
            }
            out.push(&[0]);
            for file in files {
                out.text(&file.name).unsigned(file.folder).push(&[0, 0]);
            }
            out.push(&[0]);
            return Ok(());
        }
        const PATH: [u8; 2] = [1, 0x1f];
        const FOLDER: [u8; 2] = [2, 0x0f];
        const CHECKSUM: [u8; 2] = [5, 0x1e];
        out.push(&[1]).push(&PATH).unsigned(self.folders.len() as u32 + 1);
        for folder in [self.home(options)].into_iter().chain(folders) {
            out.address(string(asm, ".debug_line_str", &folder));
        }
        let has_checksums = self.files.values().any(|file| file.checksum.is_some());
        let first = self.files.values().next().cloned().unwrap_or_default();
        out.push(&[2 + u8::from(has_checksums)]).push(&PATH).push(&FOLDER).push(if has_checksums {
            &CHECKSUM
        } else {
            &[]
        });
        out.unsigned(files.clone().count() as u32 + 1);
        for file in [&first].into_iter().chain(files) {
            out.address(string(asm, ".debug_line_str", &file.name)).unsigned(file.folder);
            out.push(&file.checksum.unwrap_or(0).to_be_bytes()[..if has_checksums { 16 } else { 0 }]);
        }
        Ok(())
    }
}
