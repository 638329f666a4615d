//! The source line of a byte of an object, from its DWARF line table.

use std::path::PathBuf;

use gimli::{DebugLineOffset, Dwarf, EndianSlice, LittleEndian};
use wes_core::{Base, Environment, Evaluator, Object, RangeRule, SectionId, Value};

/// The section in question is taken to lie here, and every other at 0.
const START: i64 = 1 << 30;

pub fn find(object: &Object, section: SectionId, offset: u32) -> Option<(PathBuf, u32)> {
    let named = |name: &str| object.sections.iter().find(|it| object.names.bytes(it.header.name) == name.as_bytes());
    let table = named(".debug_line")?;
    let mut evaluator = Evaluator::default();
    let mut bytes = table.bytes.clone();
    for relocation in &table.relocations {
        let Value { base, offset } = evaluator.evaluate(relocation.expr, object).ok()?;
        let value =
            offset.wrapping_add(if base == object.section(section).base && base != Base::Absolute { START } else { 0 });
        object.fields[relocation.field]
            .write(value, RangeRule::Truncate, bytes.get_mut(relocation.offset as usize..)?)
            .ok()?;
    }
    let load = |id: gimli::SectionId| {
        let own =
            if id == gimli::SectionId::DebugLine { &bytes } else { named(id.name()).map_or(&[][..], |it| &it.bytes) };
        Ok::<_, gimli::Error>(EndianSlice::new(own, LittleEndian))
    };
    let dwarf = Dwarf::load(load).ok()?;
    let address = START as u64 + u64::from(offset);
    let mut start = 0;
    loop {
        let program = dwarf.debug_line.program(DebugLineOffset(start), 4, None, None).ok()?;
        start += program.header().unit_length() + 4;
        let mut rows = program.rows();
        let mut previous = None::<gimli::LineRow>;
        while let Some((header, row)) = rows.next_row().ok()? {
            if let Some(found) = previous.filter(|it| (it.address()..row.address()).contains(&address)) {
                let text = |value| Some(dwarf.attr_line_string(value).ok()?.to_string_lossy().into_owned());
                let file = found.file(header)?;
                // Folder 0 is the one in which the compiler ran.
                let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
                let path = PathBuf::from(folder.unwrap_or_default()).join(text(file.path_name())?);
                return Some((path, u32::try_from(found.line()?.get()).ok()?));
            }
            previous = Some(*row).filter(|row| !row.end_sequence());
        }
    }
}
