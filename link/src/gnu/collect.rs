//! Leaving sections out: the second copy of a COMDAT group, and whatever nothing uses.

use hashbrown::{HashMap, HashSet};
use wes_core::{Base, Binding, Definition, Evaluator, Id, Node, Object, SectionId, Term};
use wes_elf::{Facts, Group, SHF_ALLOC, SHF_EXCLUDE, SHF_GNU_RETAIN, SHT_NOTE, SectionFacts};

use crate::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

/// An annex: the sections whose group an earlier object has too.
struct Duplicates(HashSet<SectionId>);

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

/// Turns the definitions of the groups that have been `seen` into references.
pub fn drop_duplicate_groups(object: &mut Object, seen: &mut HashSet<Vec<u8>>) {
    let Some(facts) = object.annex::<Facts>() else { return };
    let mut duplicates = HashSet::new();
    let mut is_new = HashMap::new();
    for (&section, facts) in &facts.sections {
        let Some(Group { signature, is_comdat: true }) = facts.key.group else { continue };
        let is_first_copy =
            *is_new.entry(signature).or_insert_with(|| seen.insert(object.names.bytes(signature).into()));
        if !is_first_copy {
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

/// Which parts of an object are in use.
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
        Marks {
            sections: vec![false; object.sections.len()],
            symbols: vec![false; object.symbols.all.len()],
            nodes: vec![false; object.exprs.nodes.len()],
            companions,
        }
    }

    /// Marks a term, and says whether that is news.
    fn mark(&mut self, term: Term) -> bool {
        let mark = match term {
            Term::Section(section) => &mut self.sections[section.index()],
            Term::Symbol(symbol) => &mut self.symbols[symbol.index()],
            Term::Node(node) => &mut self.nodes[node.index()],
            Term::None => return false,
        };
        !std::mem::replace(mark, true)
    }

    /// Keeps the sections that take up no memory, such as debug information, if any other of the object is in use.
    fn keep_unallocated(&mut self, object: &Object) {
        let is_allocated = |id: SectionId| object.sections[id].header.attributes & SHF_ALLOC != 0;
        if object.sections.ids().any(|id| is_allocated(id) && self.sections[id.index()]) {
            for id in object.sections.ids().filter(|&id| !is_allocated(id)) {
                self.sections[id.index()] = true;
            }
        }
    }
}

/// Follows references until it has marked all that they reach.
struct Tracer<'a> {
    program: &'a Program,
    /// By object.
    marks: Vec<Marks>,
    /// By global.
    is_followed: Vec<bool>,
    pending: Vec<(ObjectId, Term)>,
}

impl Tracer<'_> {
    fn reach_section(&mut self, at: SectionRef) {
        self.pending.push((at.object, Term::Section(at.section)));
    }

    fn reach_global(&mut self, global: GlobalId) {
        if std::mem::replace(&mut self.is_followed[global.index()], true) {
            return;
        }
        let program = self.program;
        if let Definer::Object(object, symbol) = program.globals[global].definer {
            self.pending.push((object, Term::Symbol(symbol)));
            return;
        }
        let name = program.names.bytes(program.globals[global].name);
        if let Some(section_name) = name.strip_prefix(b"__start_").or(name.strip_prefix(b"__stop_")) {
            for at in program.sections().filter(|&at| program.section_name(at) == section_name) {
                self.reach_section(at);
            }
        }
    }

    /// Queues whatever a term refers to.
    fn follow(&mut self, id: ObjectId, term: Term) {
        let linked = &self.program.objects[id];
        let object = &linked.object;
        match term {
            Term::Section(section) => {
                // What debug information mentions is not thereby in use.
                if !object.names.bytes(object.sections[section].header.name).starts_with(b".debug") {
                    let relocations = &object.sections[section].relocations;
                    self.pending.extend(relocations.iter().map(|relocation| (id, relocation.expr.term)));
                }
                let companions = self.marks[id.index()].companions.get(&section).into_iter().flatten();
                self.pending.extend(companions.map(|&companion| (id, Term::Section(companion))));
            }
            Term::Symbol(symbol) => {
                if let Some(global) = linked.globals[symbol]
                    && self.program.globals[global].definer != Definer::Object(id, symbol)
                {
                    self.reach_global(global);
                } else if let Definition::Expr(expr) = object.symbols[symbol].definition {
                    self.pending.push((id, expr.term));
                }
            }
            Term::Node(node) => match object.exprs.nodes[node] {
                Node::Alias(inner) | Node::Unary(_, inner, _) => self.pending.push((id, inner.term)),
                Node::Binary(_, left, right, _) => self.pending.extend([(id, left.term), (id, right.term)]),
                Node::Location(_) => {}
            },
            Term::None => {}
        }
    }
}

/// Whether a section stays though nothing refers to it.
fn is_retained(program: &Program, at: SectionRef) -> bool {
    let is_lone_note = |facts: &SectionFacts| facts.kind == SHT_NOTE && facts.key.group.is_none();
    program.has_flag(at, SHF_GNU_RETAIN)
        || section_facts(program.object(at.object), at.section).is_some_and(is_lone_note)
}

/// The sections that the program uses.
pub struct Live(Vec<Marks>);

impl Live {
    /// Follows every reference from some sections and names.
    pub fn find(program: &Program, roots: &[SectionRef], names: &[GlobalId]) -> Live {
        let mut tracer = Tracer {
            program,
            marks: program.objects.iter().map(|linked| Marks::new(&linked.object)).collect(),
            is_followed: vec![false; program.globals.len()],
            pending: Vec::new(),
        };
        for at in roots.iter().copied().chain(program.sections().filter(|&at| is_retained(program, at))) {
            tracer.reach_section(at);
        }
        for &global in names {
            tracer.reach_global(global);
        }
        while let Some((object, term)) = tracer.pending.pop() {
            if tracer.marks[object.index()].mark(term) {
                tracer.follow(object, term);
            }
        }
        for (linked, marks) in program.objects.iter().zip(&mut tracer.marks) {
            marks.keep_unallocated(&linked.object);
        }
        Live(tracer.marks)
    }

    pub fn contains(&self, at: SectionRef) -> bool {
        self.0[at.object.index()].sections[at.section.index()]
    }
}
