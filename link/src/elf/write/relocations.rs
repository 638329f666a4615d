//! From the fixups that outlived layout to ELF's relocations.

use wes_core::text::number;
use wes_core::{
    Base, Binding, Evaluator, Expr, Fallible, Field, Fixup, Object, Place, RangeRule, SectionId, SymbolId, Term, Value,
    error,
};
use wes_elf::{SHF_GROUP, SHF_MERGE, SHF_TLS, TEMPORARY, is_function, is_function_at_distance};

use crate::elf::{Machine, Reference};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Symbol(SymbolId),
    Section(SectionId),
    Address(u32),
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u32,
    pub kind: u32,
    pub target: Target,
    pub addend: i32,
}

/// What becomes of a fixup.
enum Outcome {
    /// It needs no linker after all: this goes into its field.
    Settled(i64),
    Kept {
        kind: u32,
        target: Target,
        addend: i64,
    },
}

/// Gives a section's relocations, and stores in its bytes what belongs there.
pub fn of_section(object: &mut Object, section: SectionId, machine: &dyn Machine) -> Fallible<Vec<Relocation>, Place> {
    let mut relocations = Vec::new();
    let mut evaluator = Evaluator::default();
    for index in 0..object.sections[section].relocations.len() {
        let fixup = object.sections[section].relocations[index];
        let stored = outcome(object, section, &fixup, machine, &mut evaluator).and_then(|outcome| {
            let field = &object.fields[fixup.field];
            let bytes = &mut object.sections[section].bytes[fixup.offset as usize..];
            let (value, rule) = match outcome {
                Outcome::Settled(value) => (value, fixup.rule),
                Outcome::Kept { kind, target, addend } => {
                    let addend = addend.wrapping_sub(field.relative.map_or(0, |relative| relative.bias.into()));
                    relocations.push(Relocation { offset: fixup.offset, kind, target, addend: addend as i32 });
                    if machine.has_explicit_addends() {
                        return Ok(());
                    }
                    implicit_addend(field, addend, machine.addend_range(kind), &fixup)?
                }
            };
            field.write(value, rule, bytes).map_err(|misfit| field.explain(misfit, value, rule, fixup.span))
        });
        stored.map_err(|diagnostic| Box::new(object.sources.report(*diagnostic)))?;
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
fn outcome(
    object: &Object,
    section: SectionId,
    fixup: &Fixup,
    machine: &dyn Machine,
    evaluator: &mut Evaluator,
) -> Fallible<Outcome> {
    let field = &object.fields[fixup.field];
    let (selected, expr) = machine
        .selector(object, field, fixup.expr, evaluator)
        .map_or((None, fixup.expr), |(kind, expr)| (Some(kind), expr));
    let too_complex = || {
        error(fixup.span, "this depends on the linker, and is more than a relocation can say")
            .help("a relocation is one symbol plus a number, less at most one label of this section")
    };
    let Reference { target, mut addend, origin } = Reference::of(expr, object, evaluator).ok_or_else(too_complex)?;
    let symbol = if let Term::Symbol(id) = target { Some((id, &object.symbols[id])) } else { None };
    let place = evaluator.evaluate(Expr { term: target, addend: 0 }, object).map_err(|_| too_complex())?;
    let is_code =
        symbol.is_some_and(
            |(_, symbol)| if origin.is_some() { is_function_at_distance(symbol) } else { is_function(symbol) },
        );
    let is_special = is_code || symbol.is_some_and(|(_, symbol)| symbol.binding == Binding::Weak);
    if let Some(origin) = origin {
        let is_from_here = origin.base == Base::Section(section) && field.relative.is_none();
        if origin.base == place.base && !(is_code && is_from_here) {
            return Ok(Outcome::Settled(place.plus(addend).offset.wrapping_sub(origin.offset)));
        }
        if !is_from_here {
            return Err(too_complex());
        }
        addend = addend.wrapping_add(i64::from(fixup.offset).wrapping_sub(origin.offset));
    } else if place.base == Base::Absolute
        && field.relative.is_none()
        && !is_special
        && !field.preemptible
        && selected.is_none()
    {
        return Ok(Outcome::Settled(place.plus(addend).offset));
    }
    let name = symbol.map_or(&[][..], |(_, symbol)| object.names.bytes(symbol.name));
    let Some(kind) = selected.or_else(|| machine.relocation(field, name, origin.is_some())) else {
        if field.relative.is_some() && place.base == Base::Section(section) {
            return Ok(Outcome::Settled(field.distance(place.plus(addend).offset, fixup.offset.into())));
        }
        return Err(unrelocatable(object, fixup, place));
    };
    let home = if let Base::Section(home) = place.base { Some(home) } else { None };
    let is_named = symbol.is_some_and(|(_, symbol)| {
        let flags = home.map_or(0, |home| object.sections[home].header.attributes);
        // A linker that merges a section's entries tells by the symbol which of them is meant.
        let is_in_entry = flags & SHF_MERGE != 0 && (addend != 0 || origin.is_some());
        let may_be_dropped = flags & SHF_GROUP != 0 && home != Some(section) && symbol.attributes & TEMPORARY == 0;
        is_special
            || symbol.binding != Binding::Local
            || machine.needs_symbol(kind)
            || flags & SHF_TLS != 0
            || is_in_entry
            || may_be_dropped
    });
    Ok(match (symbol, home) {
        (Some((id, _)), _) if is_named => Outcome::Kept { kind, target: Target::Symbol(id), addend },
        (_, Some(home)) => {
            Outcome::Kept { kind, target: Target::Section(home), addend: addend.wrapping_add(place.offset) }
        }
        _ if place.base != Base::Absolute => return Err(unrelocatable(object, fixup, place)),
        _ => Outcome::Kept { kind, target: Target::Address(place.plus(addend).offset as u32), addend: 0 },
    })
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
