//! Which sections the program uses, and by which chain of references.

use std::collections::VecDeque;

use hashbrown::HashMap;
use wes_core::{Definition, Id, Node, Object, SectionId, SymbolId, Term};
use wes_elf::{Facts, SHF_ALLOC};

use super::collect::linked_section;
use crate::linker::{Definer, GlobalId, Linked, ObjectId, Program, SectionRef};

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

/// What a relocation names.
#[derive(Clone, Copy)]
enum Use {
    Own(Term),
    Shared(GlobalId, SymbolId),
}

/// The definition of a global, with its section if it is a plain label.
#[derive(Clone, Copy)]
struct Home {
    object: ObjectId,
    symbol: SymbolId,
    section: Option<SectionId>,
}

/// Which parts of an object are in use.
///
/// The search jumps all over the program, so it has small copies of what it needs, which stay in the cache. That saves
/// about a third of its time on 48,000 sections.
struct Marks {
    sections: Vec<bool>,
    symbols: Vec<bool>,
    nodes: Vec<bool>,
    /// What each section keeps, one after the other. Those of a section start at its entry of `starts`.
    uses: Vec<Use>,
    starts: Vec<u32>,
    homes: Vec<(GlobalId, Home)>,
}

impl Use {
    fn of(term: Term, linked: &Linked) -> Use {
        match term {
            Term::Symbol(symbol) => linked.globals[symbol].map_or(Use::Own(term), |global| Use::Shared(global, symbol)),
            _ => Use::Own(term),
        }
    }
}

/// Pairs of sections, sorted: the second is kept if the first is.
fn companions(object: &Object) -> Vec<(SectionId, SectionId)> {
    let mut pairs = Vec::new();
    let mut firsts = HashMap::new();
    let facts = object.annex::<Facts>().into_iter().flat_map(|facts| &facts.sections);
    let mut tied: Vec<_> = facts.map(|(&section, facts)| (section, facts.key.group)).collect();
    // The chains must not depend on the order of a hash table.
    tied.sort_unstable_by_key(|&(section, _)| section);
    for (section, group) in tied {
        pairs.extend(linked_section(object, section).map(|linked| (linked, section)));
        let first = group.map_or(section, |group| *firsts.entry(group.signature).or_insert(section));
        if first != section {
            pairs.extend([(first, section), (section, first)]);
        }
    }
    pairs.sort_unstable();
    pairs
}

fn homes(program: &Program, id: ObjectId, linked: &Linked) -> Vec<(GlobalId, Home)> {
    let mut homes = Vec::new();
    for (symbol, &global) in linked.globals.entries() {
        if let Some(global) = global
            && let Definition::Expr(expr) = linked.object.symbols[symbol].definition
            && program.globals[global].definer == Definer::Object(id, symbol)
        {
            let section = if let Term::Section(section) = expr.term { Some(section) } else { None };
            homes.push((global, Home { object: id, symbol, section }));
        }
    }
    homes
}

impl Marks {
    fn new(program: &Program, id: ObjectId, linked: &Linked) -> Self {
        let object = &linked.object;
        let mut companions = companions(object).into_iter().peekable();
        let mut uses = Vec::new();
        let mut starts = vec![0];
        for (id, section) in object.sections.entries() {
            // What debug information mentions is not thereby in use.
            let header = &section.header;
            if header.attributes & SHF_ALLOC != 0 || !object.names.bytes(header.name).starts_with(b".debug") {
                uses.extend(section.relocations.iter().map(|relocation| Use::of(relocation.expr.term, linked)));
            }
            while let Some((_, companion)) = companions.next_if(|&(leader, _)| leader == id) {
                uses.push(Use::Own(Term::Section(companion)));
            }
            starts.push(uses.len() as u32);
        }
        Marks {
            sections: vec![false; object.sections.len()],
            symbols: vec![false; object.symbols.all.len()],
            nodes: vec![false; object.exprs.nodes.len()],
            uses,
            starts,
            homes: homes(program, id, linked),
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
            for id in object.sections.ids() {
                self.sections[id.index()] = self.sections[id.index()] || !is_allocated(id);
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
    homes: Vec<Option<Home>>,
    /// In the order of their distance from the roots, so that each chain is a shortest one.
    pub steps: Vec<Step>,
    /// The steps whose own references are still to be followed.
    waiting: VecDeque<u32>,
}

impl Live {
    /// Follows every reference from the roots.
    pub fn find(program: &Program, roots: &Roots) -> Live {
        let mut live = Live {
            marks: program.map_objects(|id, linked| Marks::new(program, id, linked)),
            is_followed: vec![false; program.globals.len()],
            homes: vec![None; program.globals.len()],
            steps: Vec::new(),
            waiting: VecDeque::new(),
        };
        for (global, home) in live.marks.iter_mut().flat_map(|marks| std::mem::take(&mut marks.homes)) {
            live.homes[global.index()] = Some(home);
        }
        for &(global, root) in &roots.names {
            live.reach_global(program, global, Cause::Root(root));
        }
        for &(at, root) in &roots.sections {
            live.reach(at.object, Term::Section(at.section), Cause::Root(root));
        }
        while let Some(next) = live.waiting.pop_front() {
            let Step { object, term, .. } = live.steps[next as usize];
            live.follow(program, object, term, Cause::Step(next));
        }
        for (linked, marks) in program.objects.iter().zip(&mut live.marks) {
            marks.keep_unallocated(&linked.object);
        }
        live
    }

    pub fn contains(&self, at: SectionRef) -> bool {
        self.marks[at.object.index()].sections[at.section.index()]
    }

    /// Returns the number of the step, if the term has not been reached before.
    #[inline]
    fn add_step(&mut self, object: ObjectId, term: Term, cause: Cause) -> Option<u32> {
        if !self.marks[object.index()].mark(term) {
            return None;
        }
        self.steps.push(Step { object, term, cause });
        Some(self.steps.len() as u32 - 1)
    }

    #[inline]
    fn reach(&mut self, object: ObjectId, term: Term, cause: Cause) {
        if let Some(step) = self.add_step(object, term, cause) {
            self.waiting.push_back(step);
        }
    }

    /// Reaches what an object uses, which may be another object's symbol.
    #[inline]
    fn reach_use(&mut self, program: &Program, object: ObjectId, used: Use, cause: Cause) {
        match used {
            Use::Own(term) => self.reach(object, term, cause),
            Use::Shared(global, _) if self.is_followed[global.index()] => {}
            Use::Shared(global, import) => {
                // With no definition to go to, the chain ends at the import.
                if !self.reach_global(program, global, cause) {
                    self.reach(object, Term::Symbol(import), cause);
                }
            }
        }
    }

    /// Says whether an object defines the global.
    fn reach_global(&mut self, program: &Program, global: GlobalId, cause: Cause) -> bool {
        self.is_followed[global.index()] = true;
        match self.homes[global.index()] {
            Some(Home { object, symbol, section: Some(section) }) => {
                if let Some(step) = self.add_step(object, Term::Symbol(symbol), cause) {
                    self.reach(object, Term::Section(section), Cause::Step(step));
                }
            }
            Some(Home { object, symbol, section: None }) => self.reach(object, Term::Symbol(symbol), cause),
            None => {
                self.reach_bounded_sections(program, global, cause);
                return false;
            }
        }
        true
    }

    /// `__start_NAME` and `__stop_NAME` keep the sections of that name.
    fn reach_bounded_sections(&mut self, program: &Program, global: GlobalId, cause: Cause) {
        let name = program.names.bytes(program.globals[global].name);
        if let Some(section_name) = name.strip_prefix(b"__start_").or(name.strip_prefix(b"__stop_")) {
            for at in program.sections().filter(|&at| program.section_name(at) == section_name) {
                self.reach(at.object, Term::Section(at.section), cause);
            }
        }
    }

    /// Reaches whatever a term refers to.
    fn follow(&mut self, program: &Program, id: ObjectId, term: Term, cause: Cause) {
        let linked = &program.objects[id];
        let operands = match term {
            Term::Section(section) => {
                let starts = &self.marks[id.index()].starts;
                for index in starts[section.index()]..starts[section.index() + 1] {
                    self.reach_use(program, id, self.marks[id.index()].uses[index as usize], cause);
                }
                return;
            }
            Term::Symbol(symbol) => match linked.object.symbols[symbol].definition {
                Definition::Expr(expr) => [expr.term, Term::None],
                _ => return,
            },
            Term::Node(node) => match linked.object.exprs.nodes[node] {
                Node::Alias(inner) | Node::Unary(_, inner, _) => [inner.term, Term::None],
                Node::Binary(_, left, right, _) => [left.term, right.term],
                Node::Location(_) => return,
            },
            Term::None => return,
        };
        for operand in operands {
            self.reach_use(program, id, Use::of(operand, linked), cause);
        }
    }
}
