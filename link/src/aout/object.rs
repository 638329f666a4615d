//! Writing a relocatable a.out.

use wes_core::{Base, Binding, Definition, Evaluator, Fallible, Id, Object, Origin, Place, Value};

use super::{GLOBAL, Magic, PC_RELATIVE, SYMBOL_SHIFT, TO_EXTERNAL, header, misplaced, push_symbol};

/// Writes an object that the v7 syntax made. Its sections are left with the words of the file, for a listing.
pub fn write_object(object: &mut Object) -> Fallible<Vec<u8>, Place> {
    let mut starts = [0; 3];
    let mut sizes = [0; 4];
    for (index, section) in object.sections.iter().enumerate() {
        if section.header.origin != Origin::Floating || section.header.align > 2 {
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
        let kind = symbol.attributes as u16 | if symbol.binding == Binding::Local { 0 } else { GLOBAL };
        push_symbol(&mut symbols, object.names.bytes(symbol.name), kind, value);
    }

    let mut contents: Vec<u8> = object.sections.iter().flat_map(|section| &section.bytes).copied().collect();
    let mut relocations = vec![0; contents.len()];
    for (section, start) in object.sections.iter().zip(starts) {
        for relocation in &section.relocations {
            let target = evaluate(relocation.expr);
            let field = &object.fields[relocation.field];
            let kind = match target.base {
                Base::Section(id) => 2 * (id.0 as u16 + 1),
                Base::Symbol(id) if id.0 >> (u16::BITS - SYMBOL_SHIFT) == 0 => {
                    (id.0 as u16) << SYMBOL_SHIFT | TO_EXTERNAL
                }
                Base::Symbol(_) => {
                    let late = "a.out can refer only to the first 4096 symbols, and this is a later one";
                    return Err(wes_core::error(object.sources.place(relocation.span), late)
                        .help("put its `.globl` at the top of the source"));
                }
                _ => 0,
            };
            let at = start + i64::from(relocation.offset);
            let word = field.distance(address(target), at) as u16;
            let bytes = at as usize..at as usize + 2;
            contents[bytes.clone()].copy_from_slice(&word.to_le_bytes());
            let kind = kind | if field.relative.is_some() { PC_RELATIVE } else { 0 };
            relocations[bytes].copy_from_slice(&kind.to_le_bytes());
        }
    }
    for (section, start) in object.sections.iter_mut().zip(starts) {
        section.bytes = contents[start as usize..][..section.bytes.len()].to_vec();
    }
    sizes[3] = symbols.len() as i64;
    Ok([header(Magic::Plain, sizes, false)?, contents, relocations, symbols].concat())
}
