//! Reading an ar65 library. It has no index of symbols, so the exports of every member are read first.

use std::ops::Range;
use std::path::PathBuf;

use wes_core::{Cpu, Fallible, Object, Place, SourceFile, Text};

use super::DebugInfo;
use super::bytes::{Bytes, Parsed, damaged};
use super::read::{export_names, read_object};
use crate::linker::{Library, Search};

const VERSION: u16 = 13;
/// The magic number, the version and the flags. The offset of the index follows.
const HEADING_BYTES: usize = 8;
const VERSION_BYTES: Range<usize> = 4..6;

struct Archive {
    path: PathBuf,
    bytes: Text,
    cpu: Cpu,
    debug_info: DebugInfo,
    members: Vec<Member>,
    /// Where in `bytes` each exported name is.
    exports: Vec<Range<usize>>,
}

struct Member {
    name: String,
    bytes: Range<usize>,
    exports: Range<usize>,
}

pub fn read_library(file: &SourceFile, cpu: &Cpu, debug_info: DebugInfo) -> Fallible<Box<dyn Library>, Place> {
    let mut exports = Vec::new();
    let members = members(&file.text, &mut exports).map_err(|why| damaged(&file.path, why))?;
    Ok(Box::new(Archive {
        path: file.path.clone(),
        bytes: file.text.clone(),
        cpu: cpu.clone(),
        debug_info,
        members,
        exports,
    }))
}

fn members(library: &[u8], exports: &mut Vec<Range<usize>>) -> Parsed<Vec<Member>> {
    let mut header = Bytes(library);
    if header.take(HEADING_BYTES)?[VERSION_BYTES] != VERSION.to_le_bytes() {
        return Err("it is not a library of version 13");
    }
    let from = |offset: u32| library.get(offset as usize..).map(Bytes).ok_or("it is cut short");
    let mut total = 0;
    from(header.long()?)?.list(|index| {
        let name = String::from_utf8_lossy(index.string()?).into_owned();
        let _flags_and_time = index.take(6)?;
        let start = index.long()?;
        let first_export = exports.len();
        let object = from(start)?.take(index.long()? as usize)?;
        total += object.len();
        if total > library.len() {
            return Err("its members overlap");
        }
        export_names(object, |name| {
            let start = name.as_ptr().addr() - library.as_ptr().addr();
            exports.push(start..start + name.len());
        })?;
        Ok(Member { name, bytes: start as usize..start as usize + object.len(), exports: first_export..exports.len() })
    })
}

impl Library for Archive {
    fn search(&self) -> Search {
        Search::RepeatedInOrder
    }

    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn defines(&self, member: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        self.exports[self.members[member].exports.clone()].iter().any(|name| is_wanted(&self.bytes[name.clone()]))
    }

    fn read(&self, member: usize) -> Fallible<Object, Place> {
        let Member { name, bytes, .. } = &self.members[member];
        let path = PathBuf::from(format!("{}({name})", self.path.display()));
        read_object(&path, &self.bytes[bytes.clone()], &self.cpu, self.debug_info)
    }
}
