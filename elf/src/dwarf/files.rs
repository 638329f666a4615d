//! The folders and files that a line table names.

use std::collections::{BTreeMap, HashMap};

use gimli::constants::*;
use wes_core::{Assembler, Fallible, Span, error};

use super::{Record, string};
use crate::Settings;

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

/// A path with the settings' replacement for its start.
fn remapped(path: &[u8], settings: &Settings) -> Vec<u8> {
    let replaced = |(old, new): &(String, String)| Some([new.as_bytes(), path.strip_prefix(old.as_bytes())?].concat());
    settings.prefix_map.iter().rev().find_map(replaced).unwrap_or_else(|| path.to_vec())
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

    /// Gives a file its number. Number 0 also names the folder in which the build ran.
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
        let (folder, name) = match folder {
            Some(folder) if number != 0 => (folder, path),
            _ => split(path),
        };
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

    pub fn home(&self, settings: &Settings) -> Vec<u8> {
        remapped(self.home.as_deref().unwrap_or(settings.folder.as_os_str().as_encoded_bytes()), settings)
    }

    /// The path of the first file.
    pub fn main_path(&self, settings: &Settings) -> Vec<u8> {
        let File { folder, name, .. } = self.files.values().next().cloned().unwrap_or_default();
        match folder.checked_sub(1) {
            Some(index) => [remapped(&self.folders[index as usize], settings), name].join(&b'/'),
            None => name,
        }
    }

    /// Writes the two tables that end a line table's header.
    pub fn write(&self, asm: &mut Assembler, version: u8, settings: &Settings, out: &mut Record) -> Fallible {
        let mut numbers = (1..).zip(self.files.range(1..));
        if let Some((missing, _)) = numbers.find(|(expected, (number, _))| expected != *number) {
            return Err(error(None, format!("no `.file` has the number {missing}"))
                .help("number the files from 1, with no gaps"));
        }
        if version < 5 {
            self.write_as_lists(settings, out);
        } else {
            self.write_as_tables(asm, settings, out);
        }
        Ok(())
    }

    fn numbered_files(&self) -> impl Iterator<Item = &File> + Clone {
        self.files.range(1..).map(|(_, file)| file)
    }

    /// Before DWARF 5: two lists that each end with a zero.
    fn write_as_lists(&self, settings: &Settings, out: &mut Record) {
        const NO_TIME_OR_SIZE: [u8; 2] = [0, 0];
        for folder in &self.folders {
            out.text(&remapped(folder, settings));
        }
        out.byte(0);
        for file in self.numbered_files() {
            out.text(&file.name).unsigned(file.folder).push(&NO_TIME_OR_SIZE);
        }
        out.byte(0);
    }

    /// From DWARF 5 on: two tables, each after a description of its columns.
    fn write_as_tables(&self, asm: &mut Assembler, settings: &Settings, out: &mut Record) {
        let describe = |out: &mut Record, columns: &[(DwLnct, DwForm)]| {
            out.byte(columns.len() as u8);
            for (content, form) in columns {
                out.unsigned(content.0).unsigned(form.0);
            }
        };
        describe(out, &[(DW_LNCT_path, DW_FORM_line_strp)]);
        out.unsigned(self.folders.len() as u32 + 1);
        let folders = self.folders.iter().map(|folder| remapped(folder, settings));
        for folder in [self.home(settings)].into_iter().chain(folders) {
            out.address(string(asm, ".debug_line_str", &folder));
        }

        let has_checksums = self.files.values().any(|file| file.checksum.is_some());
        let mut columns = vec![(DW_LNCT_path, DW_FORM_line_strp), (DW_LNCT_directory_index, DW_FORM_udata)];
        if has_checksums {
            columns.push((DW_LNCT_MD5, DW_FORM_data16));
        }
        describe(out, &columns);
        out.unsigned(self.numbered_files().count() as u32 + 1);
        let main = self.files.values().next().cloned().unwrap_or_default();
        for file in [&main].into_iter().chain(self.numbered_files()) {
            out.address(string(asm, ".debug_line_str", &file.name)).unsigned(file.folder);
            if has_checksums {
                out.push(&file.checksum.unwrap_or(0).to_be_bytes());
            }
        }
    }
}
