//! The one linker.
//!
//! It loads objects and the library members that they need, lets a [`Placement`] give every section its addresses,
//! and patches the relocations. Every build goes through it, a single flat source included.

mod checks;
mod edit;
mod load;
mod scan;
mod values;

use std::collections::BTreeSet;
use std::sync::Mutex;

use wes_core::{
    Addressing, Binding, Cpu, Definition, Diagnostics, Evaluator, IdVec, NameMap, Names, Object, ObjectSection, Place,
    SectionId, SectionKind, SourceFile, Space, Span, SymbolId, error, id_type,
};

pub use self::checks::Extent;
pub use self::load::{Input, Library, OptionalImports, Search};
pub use self::scan::{RelocationRef, Site};
pub use self::values::{LineTable, Unresolved};

id_type! {
    /// An object of a [`Program`], in the order loaded.
    ObjectId
}

id_type! {
    /// A name that objects share, in the order first mentioned.
    GlobalId
}

/// One section of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SectionRef {
    pub object: ObjectId,
    pub section: SectionId,
}

/// Where a section is when the program runs, and where its bytes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addresses {
    pub run: i64,
    pub load: i64,
}

/// Sections that a placement put together under one name.
#[derive(Clone, Debug)]
pub struct OutputSection {
    pub name: String,
    pub kind: SectionKind,
    pub addresses: Addresses,
    /// In address units.
    pub size: i64,
    pub inputs: Vec<SectionRef>,
}

/// A named range of memory.
#[derive(Clone, Debug)]
pub struct Region {
    pub name: String,
    pub start: i64,
    pub size: i64,
    /// The ranges that are taken, as start and size.
    pub used: Vec<(i64, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definer {
    Nothing,
    Object(ObjectId, SymbolId),
    /// The largest of the commons of this name. The placement reserves the space and defines the symbol.
    Common {
        size: u32,
        align: u32,
    },
    Placement,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: wes_core::Name,
    pub definer: Definer,
    /// Its definition yields to another.
    pub is_weak: bool,
    /// Some object needs a definition. A weak reference does not.
    pub is_required: bool,
    /// Known once it has been asked for.
    value: Option<i64>,
}

/// Why a section is no part of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    /// Nothing that the program keeps refers to it.
    Unused,
    /// An earlier object has a copy.
    Duplicate,
    /// The placement's rules say so.
    ByRule,
}

/// An object in a link.
pub struct Linked {
    pub object: Object,
    /// `None` for a section that has no place yet, or is discarded.
    pub addresses: IdVec<SectionId, Option<Addresses>>,
    /// For each symbol that is not local.
    pub globals: IdVec<SymbolId, Option<GlobalId>>,
    /// For a library member: the name that brought it in.
    pub wanted_for: Option<GlobalId>,
    evaluator: Evaluator,
    /// For values in the object's own terms, as [`Program::reference`] needs them.
    own_evaluator: Mutex<Evaluator>,
    /// No section has an attribute that is not among these, so a search for a rare one can pass the object by.
    possible_attributes: u32,
}

/// A program while it is linked, and afterwards.
pub struct Program {
    pub cpu: Cpu,
    pub objects: IdVec<ObjectId, Linked>,
    pub outputs: Vec<OutputSection>,
    pub regions: Vec<Region>,
    pub globals: IdVec<GlobalId, Global>,
    /// The names of the globals.
    pub names: Names,
    /// Where execution starts, if anything says so.
    pub entry: Option<i64>,
    pub diagnostics: Diagnostics<Place>,
    /// Sections that only share the addresses of others, each with that other.
    pub stand_ins: Vec<(SectionRef, SectionRef)>,
    /// How to get a definition of a name, if it is a well-known one.
    pub advice: fn(name: &[u8]) -> Option<&'static str>,
    /// A global's name as people know it, where a compiler has mangled it.
    pub spelling: fn(name: &[u8]) -> String,
    /// A second definition of a name is no error, and is passed over.
    pub keeps_first_definition: bool,
    /// The sections that the placement has left out, in the order loaded.
    pub discarded: Vec<(SectionRef, Discard)>,
    /// Every section has an address, but some do not fit theirs. A map shows why.
    pub overflows: bool,
    /// A warning would name a better line if the objects had line records.
    pub wants_lines: bool,
    libraries: Vec<load::OpenLibrary>,
    by_name: NameMap<GlobalId>,
    /// The names that the placement will define, so that no library need.
    promised: NameMap<()>,
    has_commons: bool,
    /// The globals have their values for the addresses that the sections have now.
    has_settled_globals: bool,
    /// The placement has had its say, so a name that is still undefined will stay so.
    is_placed: bool,
}

/// A way to say where sections go.
pub trait Placement {
    /// Runs before any object is loaded, to [`Program::require`] names that libraries should supply.
    fn prepare(&mut self, _program: &mut Program) {}

    /// Sees each object before it joins the program.
    fn admit(&mut self, _object: &mut Object) {}

    /// Runs when loading reaches an [`Input::Script`].
    fn reach_script(&mut self, program: &mut Program, file: &SourceFile) {
        let refusal = error(None, format!("{} is a linker script, and this link takes none", file.path.display()));
        program.diagnostics.push(refusal);
    }

    /// Whether the libraries get another turn after the last input, so that their order does not matter.
    fn searches_libraries_again(&self) -> bool {
        false
    }

    /// Gives sections their addresses, fills in the outputs and regions, and defines its own symbols.
    fn place(&mut self, program: &mut Program);

    /// Whether the relocations are patched. They are not if the result is an object again.
    fn is_final(&self) -> bool {
        true
    }

    /// Runs when every byte is final, to add what depends on them all.
    fn seal(&mut self, _program: &mut Program) {}
}

/// Links the inputs, in order. Errors are in [`Program::diagnostics`].
pub fn link(cpu: Cpu, inputs: Vec<Input>, placement: &mut dyn Placement) -> Program {
    let mut program = Program {
        cpu,
        objects: IdVec::default(),
        outputs: Vec::new(),
        regions: Vec::new(),
        globals: IdVec::default(),
        names: Names::default(),
        entry: None,
        diagnostics: Diagnostics::default(),
        stand_ins: Vec::new(),
        advice: |_| None,
        spelling: |name| wes_core::text::brief(name).into_owned(),
        keeps_first_definition: false,
        discarded: Vec::new(),
        overflows: false,
        wants_lines: false,
        libraries: Vec::new(),
        by_name: NameMap::default(),
        promised: NameMap::default(),
        has_commons: false,
        has_settled_globals: false,
        is_placed: false,
    };
    placement.prepare(&mut program);
    program.load(inputs, placement);
    if !program.diagnostics.has_errors() {
        placement.place(&mut program);
    }
    if !program.diagnostics.has_errors() && placement.is_final() {
        program.relocate();
        placement.seal(&mut program);
    }
    program
}

impl Program {
    /// Whether loading and placement went without errors.
    pub fn is_placed(&self) -> bool {
        self.is_placed
    }

    /// Whether the program has so many sections that a second thread is worth starting.
    pub fn is_large(&self) -> bool {
        /// Going through this many takes about as long as starting a thread.
        const MANY_SECTIONS: usize = 2000;
        self.objects.iter().map(|linked| linked.addresses.len()).sum::<usize>() >= MANY_SECTIONS
    }

    /// Whether any object has declared a common.
    pub fn has_commons(&self) -> bool {
        self.has_commons
    }

    /// Every section of every object, in the order loaded.
    pub fn sections(&self) -> impl Iterator<Item = SectionRef> + '_ {
        self.objects.entries().flat_map(|(object, linked)| {
            linked.object.sections.ids().map(move |section| SectionRef { object, section })
        })
    }

    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id].object
    }

    /// For each global: the first object that needs a definition of it.
    pub fn first_users(&self) -> IdVec<GlobalId, Option<ObjectId>> {
        let mut users: IdVec<GlobalId, _> = self.globals.iter().map(|_| None).collect();
        for (id, linked) in self.objects.entries() {
            for (symbol, global) in linked.object.symbols.all.iter().zip(linked.globals.iter()) {
                let is_import = symbol.definition == Definition::Undefined && symbol.binding == Binding::Global;
                if let Some(global) = *global
                    && (is_import || matches!(symbol.definition, Definition::Common { .. }))
                {
                    users[global].get_or_insert(id);
                }
            }
        }
        users
    }

    /// A global's name as people know it.
    pub fn spelled(&self, global: GlobalId) -> String {
        (self.spelling)(self.names.bytes(self.globals[global].name))
    }

    #[inline]
    pub fn section(&self, at: SectionRef) -> &ObjectSection {
        &self.objects[at.object].object.sections[at.section]
    }

    #[inline]
    pub fn section_name(&self, at: SectionRef) -> &[u8] {
        self.objects[at.object].object.names.bytes(self.section(at).header.name)
    }

    /// Whether a section's attributes have any of the bits of `flags`.
    #[inline]
    pub fn has_flag(&self, at: SectionRef, flags: u32) -> bool {
        self.objects[at.object].possible_attributes & flags != 0 && self.section(at).header.attributes & flags != 0
    }

    /// Where a section is when the program runs, if it has a place.
    pub fn run_address(&self, at: SectionRef) -> Option<i64> {
        self.addresses(at).map(|addresses| addresses.run)
    }

    /// In address units.
    pub fn section_size(&self, at: SectionRef) -> i64 {
        self.addressing(at).units(self.section(at).size)
    }

    /// That of the memory which a section lies in.
    #[inline]
    pub fn addressing(&self, at: SectionRef) -> Addressing {
        self.cpu.addressing_in(self.section(at).header.space)
    }

    /// The spaces that have sections, in order. The main one is always among them.
    pub fn spaces(&self) -> BTreeSet<Space> {
        let mut spaces = BTreeSet::from([Space::MAIN]);
        if !self.cpu.memories.is_empty() {
            spaces.extend(self.sections().map(|section| self.section(section).header.space));
        }
        spaces
    }

    pub fn addresses(&self, at: SectionRef) -> Option<Addresses> {
        self.objects[at.object].addresses[at.section]
    }

    pub fn set_addresses(&mut self, at: SectionRef, addresses: Addresses) {
        let linked = &mut self.objects[at.object];
        linked.addresses[at.section] = Some(addresses);
        linked.evaluator.forget();
    }

    pub fn place_of(&self, object: ObjectId, span: Span) -> Option<Place> {
        self.objects[object].object.sources.place(span)
    }

    /// The line that made what is `units` addresses into a section. See [`Object::span_at`].
    pub fn line_at(&self, at: SectionRef, units: i64) -> Option<Place> {
        let offset = u32::try_from(units.max(0) * i64::from(self.addressing(at).unit_bytes())).unwrap_or(u32::MAX);
        self.place_of(at.object, self.objects[at.object].object.span_at(at.section, offset))
    }
}
