//! Writing a relocatable object.

mod file;
mod numbering;
mod relocations;

use object::elf;
use wes_core::{Fallible, IdVec, Object, Place, SectionId, SectionKind, error};
use wes_elf::Facts;

use self::file::ObjectFile;
use self::numbering::Numbering;
use self::relocations::Relocation;
use super::{Machine, WORD_ALIGNMENT};

/// zlib's, from 1 for the fastest to 9 for the smallest.
const COMPRESSION_LEVEL: u8 = 3;

type Relocations = IdVec<SectionId, Vec<Relocation>>;

/// How the sections of debug information are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugSections {
    Plain,
    /// In zlib's format, where that is smaller.
    Compressed,
}

/// Makes the file.
///
/// Symbols are written unless they are local and either [`wes_elf::TEMPORARY`] or undefined. What [`Facts`] the object
/// has are used; it needs none.
pub fn write_object(object: &mut Object, machine: &dyn Machine, debug: DebugSections) -> Fallible<Vec<u8>, Place> {
    let relocations = object.sections.ids().map(|id| relocations::of_section(object, id, machine));
    let relocations: Relocations = relocations.collect::<Fallible<_, Place>>()?;
    if debug == DebugSections::Compressed {
        compress_debug_sections(object);
    }
    let no_facts = Facts::default();
    let facts = object.annex().unwrap_or(&no_facts);
    let numbering = Numbering::new(object, facts, machine, &relocations)?;
    let file = ObjectFile { object, facts, machine, relocations: &relocations, numbering };
    file.write().map_err(|cause| error(None, format!("cannot write {} as ELF: {cause}", object.path.display())))
}

// Inlined, the compressor's 64 KiB of stack cost every small job 12 page faults, with or without compression.
#[inline(never)]
fn compress_debug_sections(object: &mut Object) {
    for section in object.sections.iter_mut().filter(|section| section.header.kind == SectionKind::Metadata) {
        if object.names.bytes(section.header.name).starts_with(b".debug") {
            let header = [elf::ELFCOMPRESS_ZLIB.0, section.size, section.header.align].map(u32::to_le_bytes);
            let packed =
                [header.as_flattened(), &miniz_oxide::deflate::compress_to_vec_zlib(&section.bytes, COMPRESSION_LEVEL)]
                    .concat();
            if packed.len() < section.bytes.len() {
                section.size = packed.len() as u32;
                section.bytes = packed;
                section.header.align = WORD_ALIGNMENT as u32;
                section.header.attributes |= elf::SHF_COMPRESSED.0 as u32;
            }
        }
    }
}
