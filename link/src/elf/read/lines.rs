//! The source line of a byte of an object, from its DWARF line table.

use std::path::PathBuf;

use gimli::{DebugLineOffset, Dwarf, EndianSlice, LittleEndian};
use wes_core::{Base, Environment, Evaluator, Object, ObjectSection, RangeRule, SectionId, Value};

/// The section in question is taken to lie here, and every other at 0.
const START: i64 = 1 << 30;
const ADDRESS_BYTES: u8 = 4;
/// The length at the start of a unit does not count itself.
const LENGTH_BYTES: usize = 4;

fn section_named<'a>(object: &'a Object, name: &str) -> Option<&'a ObjectSection> {
    object.sections.iter().find(|section| object.names.bytes(section.header.name) == name.as_bytes())
}

/// The line table, relocated as if `section` were at [`START`].
fn relocated_table(object: &Object, section: SectionId) -> Option<Vec<u8>> {
    let table = section_named(object, ".debug_line")?;
    let mut evaluator = Evaluator::default();
    let mut bytes = table.bytes.clone();
    for relocation in &table.relocations {
        let Value { base, offset } = evaluator.evaluate(relocation.expr, object).ok()?;
        let is_in_section = base == object.section(section).base && base != Base::Absolute;
        let value = if is_in_section { offset.wrapping_add(START) } else { offset };
        let field_bytes = bytes.get_mut(relocation.offset as usize..)?;
        object.fields[relocation.field].write(value, RangeRule::Truncate, field_bytes).ok()?;
    }
    Some(bytes)
}

pub fn find(object: &Object, section: SectionId, offset: u32) -> Option<(PathBuf, u32)> {
    let table = relocated_table(object, section)?;
    let load = |id: gimli::SectionId| {
        let bytes = match id {
            gimli::SectionId::DebugLine => &table,
            _ => section_named(object, id.name()).map_or(&[][..], |section| &section.bytes),
        };
        Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
    };
    let dwarf = Dwarf::load(load).ok()?;
    let address = START as u64 + u64::from(offset);
    let mut start = 0;
    loop {
        let program = dwarf.debug_line.program(DebugLineOffset(start), ADDRESS_BYTES, None, None).ok()?;
        start += program.header().unit_length() + LENGTH_BYTES;
        let mut rows = program.rows();
        let mut previous = None::<gimli::LineRow>;
        while let Some((header, row)) = rows.next_row().ok()? {
            if let Some(found) = previous
                && (found.address()..row.address()).contains(&address)
            {
                let text = |value| Some(dwarf.attr_line_string(value).ok()?.to_string_lossy().into_owned());
                let file = found.file(header)?;
                // Folder 0 is the one in which the compiler ran.
                let folder = if file.directory_index() == 0 { None } else { file.directory(header).and_then(text) };
                let path = PathBuf::from(folder.unwrap_or_default()).join(text(file.path_name())?);
                return Some((path, u32::try_from(found.line()?.get()).ok()?));
            }
            previous = Some(*row).filter(|row| !row.end_sequence());
        }
    }
}
