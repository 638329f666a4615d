//! The vector table. A core that takes an even address from it faults at once, and at reset it locks up.

use wes_core::{Definition, Diagnostic, Expr, Fixup, Place, Term, error};
use wes_elf::SHF_EXECINSTR;
use wes_link::elf::Reference;
use wes_link::linker::{Program, SectionRef};

use crate::{definition, loaded_sections, reference};

/// The stack pointer and the exceptions of the core itself. Vendors put checksums and options among these.
const SYSTEM_WORDS: usize = 16;
const MOST_WORDS: usize = 512;
/// Where Cortex-M chips have their RAM.
const STACKS: std::ops::RangeInclusive<i64> = 0x1000_0000..=0x4000_0000;

pub fn is_named_table(program: &Program, at: SectionRef) -> bool {
    const NAMES: [&[u8]; 7] =
        [b"isr_vector", b"isr_vectors", b"vector", b"vectors", b"vector_table", b"intvec", b"intvecs"];
    let name = program.section_name(at);
    NAMES.contains(&name.strip_prefix(b".").unwrap_or(name))
}

/// The mapping symbols of a section: each one's offset, and whether code starts there.
pub fn marks(program: &Program, at: SectionRef) -> impl Iterator<Item = (i64, bool)> {
    let object = &program.objects[at.object].object;
    object.symbols.all.iter().filter_map(move |symbol| match (object.names.bytes(symbol.name), symbol.definition) {
        (
            [b'$', kind @ (b't' | b'd')] | [b'$', kind @ (b't' | b'd'), b'.', ..],
            Definition::Expr(Expr { term, addend }),
        ) => (term == Term::Section(at.section)).then_some((addend, *kind == b't')),
        _ => None,
    })
}

/// The section that has an instruction at an address.
fn code_at(program: &Program, sections: &[SectionRef], address: i64) -> Option<SectionRef> {
    let offset = |at| program.addresses(at).map_or(-1, |addresses| address - addresses.run);
    let at = sections.iter().copied().find(|&at| (0..program.section_size(at)).contains(&offset(at)))?;
    let mark = marks(program, at).filter(|&(start, _)| start <= offset(at)).max_by_key(|&(start, _)| start);
    mark.map_or(program.section(at).header.attributes & SHF_EXECINSTR != 0, |(_, is_code)| is_code).then_some(at)
}

/// The words at the start of a section, for as long as they may be a table: each value, and its relocation.
fn words(program: &mut Program, at: SectionRef) -> Vec<(i64, Option<Fixup>)> {
    let code = marks(program, at).filter_map(|(start, is_code)| is_code.then_some(start)).min();
    let count =
        (code.unwrap_or(i64::MAX).clamp(0, program.section(at).bytes.len() as i64) as usize / 4).min(MOST_WORDS);
    let word = |index: usize| {
        let section = program.section(at);
        let fields = &program.objects[at.object].object.fields;
        let later = &section.relocations[section.relocations.partition_point(|it| (it.offset as usize) < index * 4)..];
        let stored = u32::from_le_bytes(section.bytes.as_chunks().0[index]).into();
        match later.first().filter(|it| it.offset as usize == index * 4 && fields[it.field].relative.is_none()).copied()
        {
            Some(fixup) => Some((program.evaluate(at.object, fixup.expr).unwrap_or(1), Some(fixup))),
            None => (stored == 0 || index < SYSTEM_WORDS).then_some((stored, None)),
        }
    };
    (0..count).map_while(word).collect()
}

fn complaint(program: &mut Program, at: SectionRef, number: usize, fixup: &Fixup) -> Box<Diagnostic<Place>> {
    let span = program.span_of(at, fixup);
    let target = reference(program, at.object, fixup)
        .and_then(|Reference { target, .. }| definition(program, at.object, target));
    let name = target.map(|(definer, symbol)| program.objects[definer].object.names.show(symbol.name));
    let name = name.filter(|name| !name.is_empty());
    let place = program.place_of(at.object, span);
    let which = if number == 1 { "the reset vector".into() } else { format!("vector {number}") };
    let within =
        place.as_ref().map_or(format!(" in {}", program.objects[at.object].object.path.display()), |_| String::new());
    let (named, label) = name.as_ref().map_or((String::new(), "NAME"), |name| (format!(", `{name}`,"), name));
    error(place, format!("{which}{within}{named} lacks the Thumb bit, so the core would fault there"))
        .label(
            target.and_then(|(definer, symbol)| program.place_of(definer, symbol.span)),
            "this is not marked as a function",
        )
        .help(format!("put `.thumb_func` before `{label}:`, or write `.type {label}, %function`"))
}

/// Checks the tables: the sections that are named as one, and the start of the image if it looks like one. Returns the
/// first reset vector.
///
/// Without a script, the length of a table that has no such name is a guess, so its later vectors get warnings.
pub fn check(program: &mut Program, has_script: bool) -> Option<i64> {
    let mut sections = loaded_sections(program);
    sections.retain(|&at| program.section(at).size > 0);
    let lowest = sections.iter().copied().min_by_key(|&at| program.addresses(at).map(|addresses| addresses.load));
    let mut reset = None;
    for &at in &sections {
        let is_named = is_named_table(program, at);
        let words = if is_named || Some(at) == lowest { words(program, at) } else { continue };
        let [(stack, _), (first, _), ..] = words[..] else { continue };
        let is_stack = STACKS.contains(&stack) && stack % 4 == 0 && code_at(program, &sections, stack).is_none();
        if !(is_named || is_stack && code_at(program, &sections, first & !1).is_some()) {
            continue;
        }
        reset = reset.or(Some(first));
        for (number, &(address, fixup)) in words.iter().enumerate().skip(1) {
            if let Some(fixup) = fixup.filter(|_| address & 1 == 0 && code_at(program, &sections, address).is_some()) {
                let complaint = complaint(program, at, number, &fixup);
                let is_certain = is_named || has_script || number == 1;
                program.diagnostics.push(if is_certain { complaint } else { complaint.warning() });
            }
        }
    }
    reset
}
