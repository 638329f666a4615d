//! What the comparison reads from GNU ld's ELF file.

const PT_LOAD: usize = 1;
const PT_TLS: usize = 7;
const SHT_NOBITS: usize = 8;
const SHF_ALLOC: usize = 2;
const SHF_TLS: usize = 0x400;

pub struct Executable(pub Vec<u8>);

struct Segment {
    kind: usize,
    offset: usize,
    load: usize,
    file_size: usize,
    align: usize,
}

impl Executable {
    fn word(&self, offset: usize) -> usize {
        u32::from_le_bytes(*self.0[offset..].first_chunk().unwrap()) as usize
    }

    /// The offsets of a table's entries, from where the header has its start and its count.
    fn entries(&self, start_at: usize, count_at: usize, size: usize) -> impl Iterator<Item = usize> {
        (0..self.word(count_at) & 0xffff).map(move |index| self.word(start_at) + index * size)
    }

    fn segments(&self) -> impl Iterator<Item = Segment> {
        self.entries(28, 44, 32).map(|entry| {
            let [kind, offset, load, file_size, align] = [0, 4, 12, 16, 28].map(|field| self.word(entry + field));
            Segment { kind, offset, load, file_size, align }
        })
    }

    /// Whether the first thread-local section lacks the alignment of the others, so that their offsets lose theirs.
    pub fn has_misaligned_thread_block(&self) -> bool {
        let first = self.entries(32, 48, 40).find(|section| self.word(section + 8) & SHF_TLS != 0);
        let align = first.map_or(0, |section| self.word(section + 32));
        self.segments().any(|segment| segment.kind == PT_TLS && segment.align > align)
    }

    /// The sections as the segments load them. objcopy is no judge: it misplaces thread-local contents.
    pub fn loaded_image(&self) -> Vec<u8> {
        let mut parts = Vec::new();
        for section in self.entries(32, 48, 40) {
            let [kind, flags, offset, size] = [4, 8, 16, 20].map(|field| self.word(section + field));
            if kind == SHT_NOBITS || flags & SHF_ALLOC == 0 || size == 0 {
                continue;
            }
            let holds_it = |segment: &Segment| {
                segment.kind == PT_LOAD && (segment.offset..segment.offset + segment.file_size).contains(&offset)
            };
            let segment = self.segments().find(holds_it).expect("a segment loads the section");
            parts.push((segment.load + offset - segment.offset, &self.0[offset..][..size]));
        }
        parts.sort_unstable();
        let mut image = Vec::new();
        for (address, bytes) in &parts {
            image.resize(address - parts[0].0, 0);
            image.extend(*bytes);
        }
        image
    }
}
