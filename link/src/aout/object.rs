//! Writing a relocatable a.out.

use wes_core::{Base, Binding, Definition, Evaluator, Fallible, Fixup, Id, Object, Origin, Place, Value};

use super::{
    GLOBAL, Header, Magic, PC_RELATIVE, SEGMENTS, SYMBOL_SHIFT, TO_ABSOLUTE, TO_EXTERNAL, TO_SEGMENT, WORD_BYTES,
    misplaced, push_symbol,
};

/// Writes an object that the v7 syntax made. Its sections are left with the words of the file, for a listing.
pub fn write_object(object: &mut Object) -> Fallible<Vec<u8>, Place> {
    let mut starts = [0; SEGMENTS.len()];
    let mut sizes = [0; SEGMENTS.len()];
    for (index, section) in object.sections.iter().enumerate() {
        if section.header.origin != Origin::Floating || section.header.align > WORD_BYTES as u32 {
            return Err(misplaced(object.sources.place(section.header.span), index));
        }
        starts[index] = sizes.iter().sum();
        sizes[index] = section.size.into();
    }
    let mut evaluator = Evaluator::default();
    let mut evaluate = |expr| evaluator.evaluate(expr, &*object).expect("a v7 value is one base and an offset");
    let address = |value: Value| value.offset + if let Base::Section(id) = value.base { starts[id.index()] } else { 0 };

    let mut symbols = Vec::new();
    for symbol in object.symbols.all.iter() {
        let value = match symbol.definition {
            Definition::Expr(expr) => address(evaluate(expr)),
            Definition::Common { size, .. } => size.into(),
            _ => 0,
        };
        let mut kind = symbol.attributes as u16;
        if symbol.binding != Binding::Local {
            kind |= GLOBAL;
        }
        push_symbol(&mut symbols, object.names.bytes(symbol.name), kind, value);
    }

    let mut contents: Vec<u8> = object.sections.iter().flat_map(|section| &section.bytes).copied().collect();
    let mut relocations = vec![0; contents.len()];
    for (section, start) in object.sections.iter().zip(starts) {
        for relocation in &section.relocations {
            let target = evaluate(relocation.expr);
            let field = &object.fields[relocation.field];

            let at = start + i64::from(relocation.offset);
            let word = field.distance(address(target), at) as u16;
            let bytes = at as usize..at as usize + WORD_BYTES;
            contents[bytes.clone()].copy_from_slice(&word.to_le_bytes());

            relocations[bytes].copy_from_slice(&relocation_word(object, relocation, target.base)?.to_le_bytes());
        }
    }
    for (section, start) in object.sections.iter_mut().zip(starts) {
        section.bytes = contents[start as usize..][..section.bytes.len()].to_vec();
    }
    let header = Header { magic: Magic::Plain, segment_sizes: sizes, symbols_size: symbols.len(), is_linked: false };
    Ok([header.to_bytes()?, contents, relocations, symbols].concat())
}

#[inline]
fn relocation_word(object: &Object, relocation: &Fixup, target: Base) -> Fallible<u16, Place> {
    let word = match target {
        Base::Section(id) => TO_SEGMENT[id.index()],
        Base::Symbol(id) if id.0 >> (u16::BITS - SYMBOL_SHIFT) == 0 => (id.0 as u16) << SYMBOL_SHIFT | TO_EXTERNAL,
        Base::Symbol(_) => {
            let late = "a.out can refer only to the first 4096 symbols, and this is a later one";
            return Err(wes_core::error(object.sources.place(relocation.span), late)
                .help("put its `.globl` at the top of the source"));
        }
        _ => TO_ABSOLUTE,
    };
    Ok(if object.fields[relocation.field].relative.is_some() { word | PC_RELATIVE } else { word })
}
