//! Leaving sections out: the second copy of a COMDAT group, and whatever nothing uses.

use hashbrown::{HashMap, HashSet};
use wes_core::{Base, Binding, Definition, Evaluator, Id, Node, Object, SectionId, Term};
use wes_elf::{Facts, Group, SHF_ALLOC, SHF_EXCLUDE, SHF_GNU_RETAIN, SHT_NOTE};

use crate::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

/// An annex: the sections whose group an earlier object has too.
struct Duplicates(HashSet<SectionId>);

fn group_of(object: &Object, section: SectionId) -> Option<Group> {
    object.annex::<Facts>()?.sections.get(&section)?.key.group
}

/// The section that another describes, as an unwind table does its code.
pub fn linked_section(object: &Object, section: SectionId) -> Option<SectionId> {
    let target = object.annex::<Facts>()?.sections.get(&section)?.key.linked_to?;
    let Base::Section(linked) = Evaluator::default().evaluate(target, object).ok()?.base else { return None };
    Some(linked)
}

/// Turns the definitions of the groups that have been `seen` into references.
pub fn drop_duplicate_groups(object: &mut Object, seen: &mut HashSet<Vec<u8>>) {
    let Some(facts) = object.annex::<Facts>() else { return };
    let mut duplicates = HashSet::new();
    let mut is_new = HashMap::new();
    for (&section, facts) in &facts.sections {
        if let Some(Group { signature, is_comdat: true }) = facts.key.group
            && !*is_new.entry(signature).or_insert_with(|| seen.insert(object.names.bytes(signature).into()))
        {
            duplicates.insert(section);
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

/// Whether a section may go into the program at all.
pub fn is_candidate(program: &Program, at: SectionRef) -> bool {
    let object = &program.objects[at.object].object;
    let header = &program.section(at).header;
    header.kind != wes_core::SectionKind::Offsets
        && header.attributes & SHF_EXCLUDE == 0
        && !is_duplicate(object, at.section)
        && program.section_name(at) != b".note.GNU-stack"
        && !program.section_name(at).starts_with(b".gnu.warning")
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
            pairs.extend(is_duplicate(object, at.section).then_some((at, first)));
        }
    }
    drop(kept);
    pairs.into_iter().for_each(|(duplicate, first)| program.stand_in(duplicate, first));
}

struct Marks {
    sections: Vec<bool>,
    symbols: Vec<bool>,
    nodes: Vec<bool>,
    /// The sections that are kept if this one is.
    companions: HashMap<SectionId, Vec<SectionId>>,
}

impl Marks {
    fn new(object: &Object) -> Self {
        let mut companions = HashMap::<_, Vec<_>>::new();
        let mut firsts = HashMap::new();
        for (&section, facts) in object.annex::<Facts>().iter().flat_map(|facts| &facts.sections) {
            if let Some(linked) = linked_section(object, section) {
                companions.entry(linked).or_default().push(section);
            }
            if let Some(group) = facts.key.group {
                let first = *firsts.entry(group.signature).or_insert(section);
                companions.entry(first).or_default().push(section);
                companions.entry(section).or_default().push(first);
            }
        }
        let [sections, symbols, nodes] =
            [object.sections.len(), object.symbols.all.len(), object.exprs.nodes.len()].map(|count| vec![false; count]);
        Marks { sections, symbols, nodes, companions }
    }
}

/// The sections that the program uses.
pub struct Live(Vec<Marks>);

impl Live {
    /// Follows every reference from some sections and names.
    pub fn find(program: &Program, sections: impl Iterator<Item = SectionRef>, names: &[GlobalId]) -> Live {
        let mut marks: Vec<_> = program.objects.iter().map(|linked| Marks::new(&linked.object)).collect();
        let is_retained = |at: &SectionRef| {
            let facts = || program.objects[at.object].object.annex::<Facts>()?.sections.get(&at.section);
            program.section(*at).header.attributes & SHF_GNU_RETAIN != 0
                || facts().is_some_and(|facts| facts.kind == SHT_NOTE && facts.key.group.is_none())
        };
        let roots = sections.chain(program.sections().filter(is_retained));
        let mut work: Vec<_> = roots.map(|at| (at.object, Term::Section(at.section))).collect();
        let mut is_followed = vec![false; program.globals.len()];
        let mut follow = |global: GlobalId, work: &mut Vec<(ObjectId, Term)>| match program.globals[global].definer {
            _ if std::mem::replace(&mut is_followed[global.index()], true) => {}
            Definer::Object(object, symbol) => work.push((object, Term::Symbol(symbol))),
            _ => {
                let name = program.names.bytes(program.globals[global].name);
                if let Some(name) = name.strip_prefix(b"__start_").or(name.strip_prefix(b"__stop_")) {
                    let named = program.sections().filter(|&at| program.section_name(at) == name);
                    work.extend(named.map(|at| (at.object, Term::Section(at.section))));
                }
            }
        };
        names.iter().for_each(|&global| follow(global, &mut work));
        while let Some((id, term)) = work.pop() {
            let linked = &program.objects[id];
            let marks = &mut marks[id.index()];
            let is_new = |marks: &mut [bool], index: usize| !std::mem::replace(&mut marks[index], true);
            match term {
                Term::Section(section) if is_new(&mut marks.sections, section.index()) => {
                    let own = &linked.object.sections[section];
                    // What debug information mentions is not thereby in use.
                    if !linked.object.names.bytes(own.header.name).starts_with(b".debug") {
                        work.extend(own.relocations.iter().map(|relocation| (id, relocation.expr.term)));
                    }
                    let companions = marks.companions.get(&section).into_iter().flatten();
                    work.extend(companions.map(|&companion| (id, Term::Section(companion))));
                }
                Term::Symbol(symbol) if is_new(&mut marks.symbols, symbol.index()) => {
                    match (linked.globals[symbol], linked.object.symbols[symbol].definition) {
                        (Some(global), _) if program.globals[global].definer != Definer::Object(id, symbol) => {
                            follow(global, &mut work)
                        }
                        (_, Definition::Expr(expr)) => work.push((id, expr.term)),
                        _ => {}
                    }
                }
                Term::Node(node) if is_new(&mut marks.nodes, node.index()) => match linked.object.exprs.nodes[node] {
                    Node::Alias(inner) | Node::Unary(_, inner, _) => work.push((id, inner.term)),
                    Node::Binary(_, left, right, _) => work.extend([(id, left.term), (id, right.term)]),
                    Node::Location(_) => {}
                },
                _ => {}
            }
        }
        // What takes up no memory stays with any part of its object.
        for (linked, marks) in program.objects.iter().zip(&mut marks) {
            let is_allocated = |id: SectionId| linked.object.sections[id].header.attributes & SHF_ALLOC != 0;
            if linked.object.sections.ids().any(|id| is_allocated(id) && marks.sections[id.index()]) {
                let others = linked.object.sections.ids().filter(|&id| !is_allocated(id));
                others.for_each(|id| marks.sections[id.index()] = true);
            }
        }
        Live(marks)
    }

    pub fn contains(&self, at: SectionRef) -> bool {
        self.0[at.object.index()].sections[at.section.index()]
    }
}
