//! What is known of a section before the script sees it: whether it repeats an earlier one, and what it is tied to.

use hashbrown::{HashMap, HashSet};
use wes_core::{Base, Binding, Definition, Evaluator, Object, SectionId, SectionKind};
use wes_elf::{Facts, Group, SHF_ALLOC, SHF_EXCLUDE, SHF_GNU_RETAIN, SHF_LINK_ORDER, SHT_NOTE, SectionFacts};

use super::references::WARNING_SECTION;
use super::settings::{Goal, Settings};
use crate::linker::{Program, SectionRef};

/// The older way to say that only the first section of a name is kept.
const LINK_ONCE: &[u8] = b".gnu.linkonce.";
/// How the names of the sections start that describe the program to a debugger.
const DEBUG_SECTIONS: [&[u8]; 4] = [b".debug", b".zdebug", b".stab", b".line"];

/// An annex: the sections that an earlier object has too.
struct Duplicates(HashSet<SectionId>);

/// What a section is to a link.
pub enum Standing {
    /// It may go into the program.
    Candidate,
    Duplicate,
    /// It holds the text of a warning.
    Warning,
    Ignored,
}

/// What ELF says about a section besides its header, if anything.
pub fn section_facts(object: &Object, section: SectionId) -> Option<&SectionFacts> {
    object.annex::<Facts>()?.sections.get(&section)
}

fn group_of(object: &Object, section: SectionId) -> Option<Group> {
    section_facts(object, section)?.key.group
}

/// The section that another describes, as an unwind table does its code.
pub fn linked_section(object: &Object, section: SectionId) -> Option<SectionId> {
    let target = section_facts(object, section)?.key.linked_to?;
    let Base::Section(linked) = Evaluator::default().evaluate(target, object).ok()?.base else { return None };
    Some(linked)
}

/// The section whose order this one must follow, as an unwind table follows that of its code.
#[inline]
pub fn described_section(program: &Program, at: SectionRef) -> Option<SectionRef> {
    if !program.has_flag(at, SHF_LINK_ORDER) {
        return None;
    }
    let section = linked_section(program.object(at.object), at.section)?;
    Some(SectionRef { section, ..at })
}

/// Turns the definitions in the groups and the link-once sections that have been `seen` into references.
pub fn drop_duplicates(object: &mut Object, seen: &mut HashSet<Vec<u8>>) {
    let mut duplicates = HashSet::new();
    let mut is_new = HashMap::new();
    let mut note = |section, signature| {
        let is_first_copy =
            *is_new.entry(signature).or_insert_with(|| seen.insert(object.names.bytes(signature).into()));
        if !is_first_copy {
            duplicates.insert(section);
        }
    };
    for (&section, facts) in object.annex::<Facts>().into_iter().flat_map(|facts| &facts.sections) {
        if let Some(Group { signature, is_comdat: true }) = facts.key.group {
            note(section, signature);
        }
    }
    for (id, section) in object.sections.entries() {
        if object.names.bytes(section.header.name).starts_with(LINK_ONCE) && group_of(object, id).is_none() {
            note(id, section.header.name);
        }
    }
    if !duplicates.is_empty() {
        for symbol in object.symbols.all.iter_mut().filter(|symbol| symbol.binding != Binding::Local) {
            if symbol.section.is_some_and(|section| duplicates.contains(&section)) {
                symbol.definition = Definition::Undefined;
                symbol.section = None;
                symbol.is_referenced = true;
            }
        }
        object.annexes.push(Box::new(Duplicates(duplicates)));
    }
}

fn is_duplicate(object: &Object, section: SectionId) -> bool {
    object.annex::<Duplicates>().is_some_and(|duplicates| duplicates.0.contains(&section))
}

#[inline]
pub fn standing(program: &Program, at: SectionRef, settings: &Settings) -> Standing {
    let object = program.object(at.object);
    let header = &object.sections[at.section].header;
    let name = object.names.bytes(header.name);
    if header.kind == SectionKind::Offsets {
        return Standing::Ignored;
    }
    if (header.attributes & wes_elf::SHF_GROUP != 0 || name.starts_with(LINK_ONCE)) && is_duplicate(object, at.section)
    {
        return Standing::Duplicate;
    }
    let is_debug = || header.attributes & SHF_ALLOC == 0 && DEBUG_SECTIONS.iter().any(|stem| name.starts_with(stem));
    match settings.goal {
        _ if settings.strips_debug_sections && is_debug() => Standing::Ignored,
        // The next link needs the rest as much as this one.
        Goal::Object => Standing::Candidate,
        Goal::Program if name.starts_with(WARNING_SECTION) => Standing::Warning,
        Goal::Program if header.attributes & SHF_EXCLUDE != 0 || name == b".note.GNU-stack" => Standing::Ignored,
        Goal::Program => Standing::Candidate,
    }
}

/// Whether a section stays though nothing refers to it.
#[inline]
pub fn is_retained(program: &Program, at: SectionRef, goal: Goal) -> bool {
    use object::elf::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_PREINIT_ARRAY};
    let is_retained_type = |facts: &SectionFacts| {
        let is_table = [SHT_PREINIT_ARRAY, SHT_INIT_ARRAY, SHT_FINI_ARRAY].iter().any(|table| table.0 == facts.kind);
        facts.kind == SHT_NOTE && facts.key.group.is_none() || is_table && goal == Goal::Object
    };
    program.has_flag(at, SHF_GNU_RETAIN)
        || section_facts(program.object(at.object), at.section).is_some_and(is_retained_type)
}

/// Lets debug information that points into a duplicate find the copy that is kept.
pub fn redirect_duplicates(program: &mut Program) {
    if program.objects.iter().all(|linked| linked.object.annex::<Duplicates>().is_none()) {
        return;
    }
    let mut kept = HashMap::new();
    let mut pairs = Vec::new();
    for at in program.sections().filter(|&at| program.section(at).header.attributes & SHF_ALLOC == 0) {
        let object = &program.objects[at.object].object;
        if let Some(group) = group_of(object, at.section) {
            let key = (object.names.bytes(group.signature), program.section_name(at), program.section(at).size);
            let first = *kept.entry(key).or_insert(at);
            if is_duplicate(object, at.section) {
                pairs.push((at, first));
            }
        }
    }
    drop(kept);
    for (duplicate, first) in pairs {
        program.stand_in(duplicate, first);
    }
}
