//! From the fixups that outlived layout to ELF's relocations.

use wes_core::text::number;
use wes_core::{
    Base, Binding, Evaluator, Expr, Fallible, Field, Fixup, Object, Place, RangeRule, SectionId, SymbolId, Term, Value,
    error,
};
use wes_elf::{NAMED, SHF_GROUP, SHF_MERGE, SHF_TLS, TEMPORARY, is_function, is_function_at_distance};

use crate::elf::{Machine, Measure, Reference};

/// What a relocation names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Referent {
    Symbol(SymbolId),
    Section(SectionId),
    Address(u32),
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u32,
    pub kind: u32,
    pub target: Referent,
    pub addend: i32,
}

/// What becomes of a fixup.
enum Fate {
    /// It needs no linker after all: this goes into its field.
    Settled(i64),
    Kept {
        kind: u32,
        target: Referent,
        addend: i64,
    },
}

/// Gives a section's relocations, and stores in its bytes what belongs there.
pub fn of_section(object: &mut Object, section: SectionId, machine: &dyn Machine) -> Fallible<Vec<Relocation>, Place> {
    convert_fixups(object, section, machine).map_err(|diagnostic| Box::new(object.sources.report(*diagnostic)))
}

fn convert_fixups(object: &mut Object, section: SectionId, machine: &dyn Machine) -> Fallible<Vec<Relocation>> {
    let mut relocations = Vec::new();
    let mut evaluator = Evaluator::default();
    for index in 0..object.sections[section].relocations.len() {
        let fixup = object.sections[section].relocations[index];
        let field = &object.fields[fixup.field];
        let (value, rule) = match fate(object, section, &fixup, machine, &mut evaluator)? {
            Fate::Settled(value) => (value, fixup.rule),
            Fate::Kept { kind, target, addend } => {
                let addend = addend.wrapping_sub(field.relative.map_or(0, |relative| relative.bias.into()));
                relocations.push(Relocation { offset: fixup.offset, kind, target, addend: addend as i32 });
                if machine.has_explicit_addends() {
                    continue;
                }
                implicit_addend(field, addend, machine.addend_range(kind), &fixup)?
            }
        };
        let bytes = &mut object.sections[section].bytes[fixup.offset as usize..];
        field.write(value, rule, bytes).map_err(|misfit| field.explain(misfit, value, rule, fixup.span))?;
    }
    Ok(relocations)
}

/// The value that makes a field hold an addend. One for a high part of an address holds the addend's low bits.
fn implicit_addend(field: &Field, addend: i64, range: Option<(i64, i64)>, fixup: &Fixup) -> Fallible<(i64, RangeRule)> {
    match range {
        None => Ok((addend, fixup.rule)),
        Some((min, max)) if (min..=max).contains(&addend) => {
            Ok((addend << field.used_slices().map(|slice| slice.from).min().unwrap_or(0), RangeRule::Truncate))
        }
        Some((min, max)) => Err(error(
            fixup.span,
            format!("an object can hold an offset of {min} to {max} here, not {}", number(addend)),
        )
        .help("put a label at the target, or load the whole address from a literal pool")),
    }
}

#[inline]
fn fate(
    object: &Object,
    section: SectionId,
    fixup: &Fixup,
    machine: &dyn Machine,
    evaluator: &mut Evaluator,
) -> Fallible<Fate> {
    let field = &object.fields[fixup.field];
    let selector = machine.selector(object, field, fixup.expr, evaluator);
    let expr = selector.map_or(fixup.expr, |(_, inner)| inner);
    let Reference { target, mut addend, origin } =
        Reference::of(expr, object, evaluator).ok_or_else(|| too_complex(fixup))?;
    let place = evaluator.evaluate(Expr { term: target, addend: 0 }, object).map_err(|_| too_complex(fixup))?;
    let symbol = if let Term::Symbol(id) = target { Some(&object.symbols[id]) } else { None };
    let measure = if origin.is_some() { Measure::Distance } else { Measure::Address };
    let is_code = match measure {
        Measure::Address => symbol.is_some_and(is_function),
        Measure::Distance => symbol.is_some_and(is_function_at_distance),
    };
    // The linker may mark the address of a function, and may replace a weak symbol.
    let is_special =
        is_code || symbol.is_some_and(|symbol| symbol.binding == Binding::Weak || symbol.attributes & NAMED != 0);

    let is_plain_field = field.relative.is_none() && !field.preemptible && selector.is_none();
    if let Some(origin) = origin {
        let is_from_here = origin.base == Base::Section(section) && field.relative.is_none();
        if origin.base == place.base && !(is_code && is_from_here) {
            return Ok(Fate::Settled(place.plus(addend).offset.wrapping_sub(origin.offset)));
        }
        if !is_from_here {
            return Err(too_complex(fixup));
        }
        addend = addend.wrapping_add(i64::from(fixup.offset).wrapping_sub(origin.offset));
    } else if place.base == Base::Absolute && is_plain_field && !is_special {
        return Ok(Fate::Settled(place.plus(addend).offset));
    }

    let name = symbol.map_or(&[][..], |symbol| object.names.bytes(symbol.name));
    let Some(kind) = selector.map(|(kind, _)| kind).or_else(|| machine.relocation(field, name, measure)) else {
        if field.relative.is_some() && place.base == Base::Section(section) {
            return Ok(Fate::Settled(field.distance(place.plus(addend).offset, fixup.offset.into())));
        }
        return Err(unrelocatable(object, fixup, place));
    };
    if let Term::Symbol(id) = target {
        let reference = Reference { target, addend, origin };
        let is_named = is_special || object.symbols[id].binding != Binding::Local || machine.needs_symbol(kind);
        if is_named || home_needs_symbol(object, id, place, section, reference) {
            return Ok(Fate::Kept { kind, target: Referent::Symbol(id), addend });
        }
    }
    match place.base {
        Base::Section(home) => {
            Ok(Fate::Kept { kind, target: Referent::Section(home), addend: addend.wrapping_add(place.offset) })
        }
        Base::Absolute => {
            Ok(Fate::Kept { kind, target: Referent::Address(place.plus(addend).offset as u32), addend: 0 })
        }
        _ => Err(unrelocatable(object, fixup, place)),
    }
}

/// Whether the section of a local symbol cannot stand for it in a relocation of the section `user`.
#[inline]
fn home_needs_symbol(object: &Object, symbol: SymbolId, place: Value, user: SectionId, reference: Reference) -> bool {
    let Base::Section(home) = place.base else { return false };
    let flags = object.sections[home].header.attributes;
    // A linker that merges a section's entries tells by the symbol which of them is meant.
    let is_in_entry = flags & SHF_MERGE != 0 && (reference.addend != 0 || reference.origin.is_some());
    let may_be_dropped = flags & SHF_GROUP != 0 && home != user && object.symbols[symbol].attributes & TEMPORARY == 0;
    flags & SHF_TLS != 0 || is_in_entry || may_be_dropped
}

#[cold]
fn too_complex(fixup: &Fixup) -> Box<wes_core::Diagnostic> {
    error(fixup.span, "this depends on the linker, and is more than a relocation can say")
        .help("a relocation is one symbol plus a number, less at most one label of this section")
}

#[cold]
fn unrelocatable(object: &Object, fixup: &Fixup, place: Value) -> Box<wes_core::Diagnostic> {
    let field = &object.fields[fixup.field];
    let (message, similar) = match place.base {
        Base::Symbol(id) => {
            let name = object.names.show(object.symbols[id].name);
            (
                format!("`{name}` is not defined here, and a linker cannot fill this in"),
                object.symbols.similar(id, &object.names),
            )
        }
        _ if field.relative.is_some() => {
            ("the target is outside this section, and a linker cannot fill this in".into(), None)
        }
        _ => (format!("a linker cannot put an address into these {} bytes", field.size), None),
    };
    error(fixup.span, message).help(match (similar, field.relative) {
        (Some(similar), _) => format!("did you mean `{similar}`?"),
        (_, Some(_)) => "move the target into this section, or load its whole address into a register first".into(),
        _ => "use a datum of the size of an address".into(),
    })
}
