//! The vector table. A core that takes an even address from it faults at once, and at reset it locks up.

use wes_core::{Definition, Diagnostic, Expr, Fixup, Place, Term, error, parallel};
use wes_elf::SHF_EXECINSTR;
use wes_link::elf::Reference;
use wes_link::linker::{Program, SectionRef};

use crate::{definition, loaded_sections, reference};

/// The stack pointer and the exceptions of the core itself. Vendors put checksums and options among these.
const SYSTEM_WORDS: usize = 16;
const MOST_WORDS: usize = 512;
/// Where Cortex-M chips have their RAM.
const STACKS: std::ops::RangeInclusive<i64> = 0x1000_0000..=0x4000_0000;
const WORD_BYTES: usize = 4;
const RESET_VECTOR: usize = 1;

/// Whether a table that has no customary name ends with its section. Without a script, that is a guess.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableExtent {
    Known,
    Guessed,
}

/// A mapping symbol: `$t` where code starts, or `$d` where data do.
pub struct MappingSymbol {
    pub offset: i64,
    pub is_code: bool,
}

/// A word of a table.
struct Vector {
    value: i64,
    fixup: Option<Fixup>,
}

pub fn is_named_table(program: &Program, at: SectionRef) -> bool {
    const NAMES: [&[u8]; 7] =
        [b"isr_vector", b"isr_vectors", b"vector", b"vectors", b"vector_table", b"intvec", b"intvecs"];
    let name = program.section_name(at);
    NAMES.contains(&name.strip_prefix(b".").unwrap_or(name))
}

pub fn marks(program: &Program, at: SectionRef) -> impl Iterator<Item = MappingSymbol> {
    let object = program.object(at.object);
    object.symbols.all.iter().filter_map(move |symbol| {
        let is_code = match object.names.bytes(symbol.name) {
            b"$t" | [b'$', b't', b'.', ..] => true,
            b"$d" | [b'$', b'd', b'.', ..] => false,
            _ => return None,
        };
        match symbol.definition {
            Definition::Expr(Expr { term, addend }) if term == Term::Section(at.section) => {
                Some(MappingSymbol { offset: addend, is_code })
            }
            _ => None,
        }
    })
}

/// Whether one of the sections has an instruction at an address.
fn is_code_at(program: &Program, sections: &[SectionRef], address: i64) -> bool {
    for &at in sections {
        let Some(start) = program.run_address(at) else { continue };
        let offset = address - start;
        if (0..program.section_size(at)).contains(&offset) {
            let mark = marks(program, at).filter(|mark| mark.offset <= offset).max_by_key(|mark| mark.offset);
            return mark.map_or(program.has_flag(at, SHF_EXECINSTR), |mark| mark.is_code);
        }
    }
    false
}

/// The words at the start of a section, for as long as they may be a table.
fn vectors(program: &mut Program, at: SectionRef) -> Vec<Vector> {
    let first_code = marks(program, at).filter(|mark| mark.is_code).map(|mark| mark.offset).min();
    let data_bytes = first_code.unwrap_or(i64::MAX).clamp(0, program.section(at).bytes.len() as i64) as usize;
    let mut vectors = Vec::new();
    for index in 0..MOST_WORDS.min(data_bytes / WORD_BYTES) {
        let fixup = absolute_fixup(program, at, (index * WORD_BYTES) as u32);
        let stored = u32::from_le_bytes(program.section(at).bytes.as_chunks().0[index]).into();
        let value = match fixup {
            // A target that has no address is reported elsewhere. An odd value draws no second complaint.
            Some(fixup) => program.evaluate(at.object, fixup.expr).unwrap_or(1),
            None if stored == 0 || index < SYSTEM_WORDS => stored,
            None => break,
        };
        vectors.push(Vector { value, fixup });
    }
    vectors
}

fn absolute_fixup(program: &Program, at: SectionRef, offset: u32) -> Option<Fixup> {
    let relocations = &program.section(at).relocations;
    let fixup = *relocations.get(relocations.partition_point(|fixup| fixup.offset < offset))?;
    let is_absolute = program.object(at.object).fields[fixup.field].relative.is_none();
    (fixup.offset == offset && is_absolute).then_some(fixup)
}

/// Whether two words are an address for a stack and one of code.
fn looks_like_table(program: &Program, sections: &[SectionRef], stack: i64, reset: i64) -> bool {
    let is_stack = STACKS.contains(&stack) && stack % WORD_BYTES as i64 == 0 && !is_code_at(program, sections, stack);
    is_stack && is_code_at(program, sections, reset & !1)
}

fn complaint(program: &mut Program, at: SectionRef, number: usize, fixup: &Fixup) -> Box<Diagnostic<Place>> {
    let span = program.span_of(at, fixup);
    let target = reference(program, at.object, fixup)
        .and_then(|Reference { target, .. }| definition(program, at.object, target));
    let name = target.map(|(definer, symbol)| program.objects[definer].object.names.show(symbol.name));
    let name = name.filter(|name| !name.is_empty());
    let place = program.place_of(at.object, span);
    let which = if number == RESET_VECTOR { "the reset vector".into() } else { format!("vector {number}") };
    let within = match place {
        Some(_) => String::new(),
        None => format!(" in {}", program.object(at.object).path.display()),
    };
    let named = name.as_ref().map_or(String::new(), |name| format!(", `{name}`,"));
    let label = name.as_deref().unwrap_or("NAME");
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
pub fn check(program: &mut Program, extent: TableExtent) -> Option<i64> {
    let sections = parallel::filter(&loaded_sections(program), |at| program.section(at).size > 0);
    let lowest = sections.iter().copied().min_by_key(|&at| program.addresses(at).map(|addresses| addresses.load));
    let mut reset = None;
    for at in parallel::filter(&sections, |at| Some(at) == lowest || is_named_table(program, at)) {
        let is_named = is_named_table(program, at);
        let vectors = vectors(program, at);
        let [stack, first, ..] = &vectors[..] else { continue };
        if !is_named && !looks_like_table(program, &sections, stack.value, first.value) {
            continue;
        }
        reset = reset.or(Some(first.value));
        for (number, vector) in vectors.iter().enumerate().skip(RESET_VECTOR) {
            if let Some(fixup) = vector.fixup
                && vector.value & 1 == 0
                && is_code_at(program, &sections, vector.value)
            {
                let complaint = complaint(program, at, number, &fixup);
                let is_certain = is_named || extent == TableExtent::Known || number == RESET_VECTOR;
                program.diagnostics.push(if is_certain { complaint } else { complaint.warning() });
            }
        }
    }
    reset
}
