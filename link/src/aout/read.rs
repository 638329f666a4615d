//! Reading a relocatable a.out.

use std::path::Path;

use wes_core::{
    Binding, Cpu, Definition, Expr, Fallible, Field, Fixup, Id, Object, ObjectSection, Origin, Place, RangeRule,
    Relative, ScopeId, SectionHeader, SectionId, SectionKind, Span, SymbolId, Term, error,
};

use super::{
    BSS, GLOBAL, HEADER_BYTES, Magic, NAME_BYTES, PC_RELATIVE, SEGMENTS, SYMBOL_BYTES, SYMBOL_SHIFT, TARGET_MASK, TEXT,
    TO_ABSOLUTE, TO_EXTERNAL, TO_SEGMENT, UNDEFINED, WORD_BYTES, segment_kind, unpadded, word_at,
};

/// An object cut into its parts, whose bounds have been checked.
pub(super) struct Parts<'a> {
    sizes: [u16; 3],
    contents: &'a [u8],
    relocations: &'a [u8],
    symbols: &'a [u8],
}

pub(super) struct Entry<'a> {
    pub name: &'a [u8],
    pub kind: u16,
    value: u16,
}

impl<'a> Parts<'a> {
    /// The error completes "the file ...".
    pub fn of(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or("is cut short")?;
        let [magic, text, data, bss, symbols, _, _, is_linked] =
            std::array::from_fn(|index| word_at(header, WORD_BYTES * index));
        if magic != Magic::Plain as u16 || is_linked & 1 != 0 {
            return Err("has no relocation words, so it is a finished program");
        }
        if (text | data) & 1 != 0 || !usize::from(symbols).is_multiple_of(SYMBOL_BYTES) {
            return Err("has an impossible size in its header");
        }
        let size = usize::from(text) + usize::from(data);
        // Each word of text and data has a relocation word.
        let rest = rest.get(..2 * size + usize::from(symbols)).ok_or("is cut short, or has been stripped")?;
        let contents = &rest[..size];
        let relocations = &rest[size..2 * size];
        let symbols = &rest[2 * size..];
        Ok(Parts { sizes: [text, data, bss], contents, relocations, symbols })
    }

    pub fn symbols(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        self.symbols.chunks_exact(SYMBOL_BYTES).map(|entry| Entry {
            name: unpadded(&entry[..NAME_BYTES]),
            kind: word_at(entry, NAME_BYTES) & 0xff,
            value: word_at(entry, NAME_BYTES + WORD_BYTES),
        })
    }

    fn start(&self, segment: usize) -> usize {
        self.sizes[..segment].iter().copied().map(usize::from).sum()
    }

    /// An address as the file has it, in terms of its segment.
    fn address(&self, segment: usize, value: u16) -> Expr {
        let addend = value.wrapping_sub(self.start(segment) as u16).into();
        Expr { term: Term::Section(SectionId::from_index(segment)), addend }
    }
}

pub fn read_object(path: &Path, bytes: &[u8], cpu: &Cpu) -> Fallible<Object, Place> {
    let unusable = |why: &str| {
        error(None, format!("{} {why}", path.display())).help("link the object that `wes -c` makes of its source")
    };
    let parts = Parts::of(bytes).map_err(unusable)?;
    let mut object = Object::new(path, cpu.clone());
    add_symbols(&parts, &mut object);
    let absolute = object.fields.push(cpu.data_field(16));
    let relative = object.fields.push(Field { relative: Some(Relative { bias: 2, align: 1 }), ..cpu.data_field(16) });
    for (segment, name) in SEGMENTS.iter().enumerate() {
        let kind = segment_kind(segment);
        let header = SectionHeader::new(object.names.intern(name.as_bytes()), kind, Origin::Floating, Span::NONE);
        let mut section = ObjectSection::new(SectionHeader { align: WORD_BYTES as u32, ..header });
        section.size = u32::from(parts.sizes[segment]).next_multiple_of(WORD_BYTES as u32);
        let start = parts.start(segment);
        if kind == SectionKind::Contents {
            section.bytes = parts.contents[start..][..section.size as usize].to_vec();
        }
        for offset in (0..section.bytes.len()).step_by(WORD_BYTES) {
            let word = word_at(&section.bytes, offset);
            let relocation = word_at(parts.relocations, start + offset);
            let (field, value) = match relocation & PC_RELATIVE {
                0 => (absolute, word),
                _ => (relative, word.wrapping_add((start + offset + WORD_BYTES) as u16)),
            };
            let symbol = SymbolId((relocation >> SYMBOL_SHIFT).into());
            let target = relocation & TARGET_MASK;
            let target_segment = TO_SEGMENT.iter().position(|&code| code == target);
            let expr = match (target, target_segment) {
                (_, Some(segment)) => parts.address(segment, value),
                (TO_ABSOLUTE, _) if field == absolute => continue,
                (TO_ABSOLUTE, _) => Expr::number(value.into()),
                (TO_EXTERNAL, _) if symbol.index() < object.symbols.all.len() => {
                    Expr::symbol(symbol).plus(value.into())
                }
                _ => return Err(unusable("has a relocation word that refers to nothing")),
            };
            let rule = RangeRule::Truncate;
            section.relocations.push(Fixup { expr, span: Span::NONE, offset: offset as u32, field, rule });
        }
        object.sections.push(section);
    }
    Ok(object)
}

fn add_symbols(parts: &Parts, object: &mut Object) {
    for Entry { name, kind, value } in parts.symbols() {
        let id = object.symbols.add_version(ScopeId::GLOBAL, object.names.intern(name), Span::NONE);
        let symbol = &mut object.symbols[id];
        let is_global = kind & GLOBAL != 0;
        let kind = kind & !GLOBAL;
        symbol.definition = match kind {
            UNDEFINED if is_global && value != 0 => Definition::Common { size: value.into(), align: WORD_BYTES as u32 },
            UNDEFINED => Definition::Undefined,
            TEXT..=BSS => {
                symbol.section = Some(SectionId((kind - TEXT).into()));
                Definition::Expr(parts.address((kind - TEXT).into(), value))
            }
            _ => Definition::Expr(Expr::number(value.into())),
        };
        symbol.binding = if is_global { Binding::Global } else { Binding::Local };
        symbol.is_referenced = is_global;
        symbol.attributes = kind.into();
    }
}
