//! Which sections the program uses, and by which chain of references.

use hashbrown::HashMap;
use wes_core::{Definition, Id, Node, Object, SectionId, Term};
use wes_elf::{Facts, SHF_ALLOC};

use super::collect::linked_section;
use crate::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

/// Why something is in use though nothing refers to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Entry,
    /// `KEEP`
    Kept,
    /// The CPU reads it.
    Vital,
    /// Its own flags or type say so.
    Retained,
    /// `EXTERN`, or the command line
    Requested,
    /// An expression of the script has its name.
    UsedByScript,
    /// It is there for other programs to call.
    Exported,
    /// `_init` or `_fini`
    Customary,
    /// With nothing else to go by, execution starts at the first section.
    First,
}

/// Where the search starts.
#[derive(Default)]
pub struct Roots {
    pub sections: Vec<(SectionRef, Root)>,
    pub names: Vec<(GlobalId, Root)>,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Root(Root),
    /// The index of the step that has led here.
    Step(u32),
}

/// A symbol, a section or an operator that the search has reached.
#[derive(Clone, Copy)]
pub struct Step {
    pub object: ObjectId,
    pub term: Term,
    pub cause: Cause,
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
        let facts = object.annex::<Facts>().into_iter().flat_map(|facts| &facts.sections);
        let mut tied: Vec<_> = facts.map(|(&section, facts)| (section, facts.key.group)).collect();
        // The chains must not depend on the order of a hash table.
        tied.sort_unstable_by_key(|&(section, _)| section);
        for (section, group) in tied {
            if let Some(linked) = linked_section(object, section) {
                companions.entry(linked).or_default().push(section);
            }
            if let Some(group) = group {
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
    #[inline]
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
        if object.sections.ids().any(|id| self.sections[id.index()] && is_allocated(id)) {
            for id in object.sections.ids().filter(|&id| !is_allocated(id)) {
                self.sections[id.index()] = true;
            }
        }
    }
}

/// The sections that the program uses.
pub struct Live {
    /// By object.
    marks: Vec<Marks>,
    /// By global.
    is_followed: Vec<bool>,
    /// In the order of their distance from the roots, so that each chain is a shortest one.
    pub steps: Vec<Step>,
}

impl Live {
    /// Follows every reference from the roots.
    pub fn find(program: &Program, roots: &Roots) -> Live {
        let mut live = Live {
            marks: program.objects.iter().map(|linked| Marks::new(&linked.object)).collect(),
            is_followed: vec![false; program.globals.len()],
            steps: Vec::new(),
        };
        for &(global, root) in &roots.names {
            live.reach_global(program, global, Cause::Root(root));
        }
        for &(at, root) in &roots.sections {
            live.reach(at.object, Term::Section(at.section), Cause::Root(root));
        }
        let mut next = 0;
        while let Some(&Step { object, term, .. }) = live.steps.get(next) {
            live.follow(program, object, term, Cause::Step(next as u32));
            next += 1;
        }
        for (linked, marks) in program.objects.iter().zip(&mut live.marks) {
            marks.keep_unallocated(&linked.object);
        }
        live
    }

    pub fn contains(&self, at: SectionRef) -> bool {
        self.marks[at.object.index()].sections[at.section.index()]
    }

    #[inline]
    fn reach(&mut self, object: ObjectId, term: Term, cause: Cause) {
        if self.marks[object.index()].mark(term) {
            self.steps.push(Step { object, term, cause });
        }
    }

    /// Reaches what a term of an object stands for, which may be another object's symbol.
    #[inline]
    fn reach_target(&mut self, program: &Program, object: ObjectId, term: Term, cause: Cause) {
        let global = if let Term::Symbol(symbol) = term { program.objects[object].globals[symbol] } else { None };
        match global {
            None => self.reach(object, term, cause),
            Some(global) if self.is_followed[global.index()] => {}
            Some(global) if self.reach_global(program, global, cause) => {}
            // With no definition to go to, the chain ends at the import.
            Some(_) => self.reach(object, term, cause),
        }
    }

    /// Says whether an object defines the global.
    fn reach_global(&mut self, program: &Program, global: GlobalId, cause: Cause) -> bool {
        self.is_followed[global.index()] = true;
        if let Definer::Object(object, symbol) = program.globals[global].definer {
            self.reach(object, Term::Symbol(symbol), cause);
            return true;
        }
        let name = program.names.bytes(program.globals[global].name);
        if let Some(section_name) = name.strip_prefix(b"__start_").or(name.strip_prefix(b"__stop_")) {
            for at in program.sections().filter(|&at| program.section_name(at) == section_name) {
                self.reach(at.object, Term::Section(at.section), cause);
            }
        }
        false
    }

    /// Reaches whatever a term refers to.
    fn follow(&mut self, program: &Program, id: ObjectId, term: Term, cause: Cause) {
        let object = program.object(id);
        match term {
            Term::Section(section) => {
                // What debug information mentions is not thereby in use.
                let header = &object.sections[section].header;
                if header.attributes & SHF_ALLOC != 0 || !object.names.bytes(header.name).starts_with(b".debug") {
                    for relocation in &object.sections[section].relocations {
                        self.reach_target(program, id, relocation.expr.term, cause);
                    }
                }
                for companion in self.marks[id.index()].companions.remove(&section).unwrap_or_default() {
                    self.reach(id, Term::Section(companion), cause);
                }
            }
            Term::Symbol(symbol) => {
                if let Definition::Expr(expr) = object.symbols[symbol].definition {
                    self.reach_target(program, id, expr.term, cause);
                }
            }
            Term::Node(node) => match object.exprs.nodes[node] {
                Node::Alias(inner) | Node::Unary(_, inner, _) => self.reach_target(program, id, inner.term, cause),
                Node::Binary(_, left, right, _) => {
                    self.reach_target(program, id, left.term, cause);
                    self.reach_target(program, id, right.term, cause);
                }
                Node::Location(_) => {}
            },
            Term::None => {}
        }
    }
}
