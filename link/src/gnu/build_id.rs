//! The note that identifies a build.

use md5::Md5;
use sha1::{Digest, Sha1};
use wes_core::{SectionKind, parallel};
use wes_elf::{SHF_ALLOC, SHT_NOTE};

use super::settings::BuildId;
use crate::linker::{ObjectId, Program, SectionRef};

const OWNER: &[u8; 4] = b"GNU\0";
const NOTE_ALIGNMENT: usize = 4;
/// Three words and the owner.
const HEADING_BYTES: usize = 16;

/// Adds the note. A hash is zero in it until [`fill`] runs.
pub fn add(program: &mut Program, linker_object: ObjectId, id: &BuildId) -> SectionRef {
    let description = match id {
        BuildId::Sha1 => vec![0; Sha1::output_size()],
        BuildId::Md5 => vec![0; Md5::output_size()],
        BuildId::Given(bytes) => bytes.clone(),
    };
    let words = [OWNER.len() as u32, description.len() as u32, object::elf::NT_GNU_BUILD_ID.0].map(u32::to_le_bytes);
    let mut bytes = [words.as_flattened(), OWNER, &description].concat();
    bytes.resize(bytes.len().next_multiple_of(NOTE_ALIGNMENT), 0);

    let at = program.add_section(linker_object, b".note.gnu.build-id", SectionKind::Contents, SHF_ALLOC);
    program.set_section_type(at, SHT_NOTE);
    let section = program.section_mut(at);
    section.header.align = NOTE_ALIGNMENT as u32;
    section.size = bytes.len() as u32;
    section.bytes = bytes;
    at
}

pub fn fill(program: &mut Program, note: SectionRef, id: &BuildId) {
    let hash = match id {
        BuildId::Sha1 => hash::<Sha1>(program),
        BuildId::Md5 => hash::<Md5>(program),
        BuildId::Given(_) => return,
    };
    // A script may have put the note where it has no contents.
    if let Some(place) = program.section_mut(note).bytes.get_mut(HEADING_BYTES..) {
        place.copy_from_slice(&hash);
    }
}

/// The hash of the hashes of the objects, each of which covers the addresses and the bytes of its sections.
fn hash<H: Digest>(program: &Program) -> Vec<u8> {
    let objects = program.objects.iter().map(|linked| (&linked.object.sections, &linked.addresses)).collect();
    let parts = parallel::map(objects, |(sections, addresses)| {
        let mut hasher = H::new();
        for (section, addresses) in sections.iter().zip(addresses.iter()) {
            if let Some(addresses) = addresses {
                hasher.update(
                    [addresses.run as u32, addresses.load as u32, section.size].map(u32::to_le_bytes).as_flattened(),
                );
                hasher.update(&section.bytes);
            }
        }
        hasher.finalize().to_vec()
    });
    H::digest(parts.concat()).to_vec()
}
