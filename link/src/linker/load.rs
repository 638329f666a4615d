//! Loading objects and library members, and matching their symbols up by name.

use wes_core::{Binding, Definition, Evaluator, Fallible, Object, Place, SymbolId, error};

use super::{Definer, Global, GlobalId, Linked, ObjectId, Placement, Program};

pub enum Input {
    Object(Box<Object>),
    Library(Box<dyn Library>),
    /// Libraries that are searched again and again until none has more to give.
    Group(Vec<Box<dyn Library>>),
}

/// An annex: imports that bring a member in if a library has one, but that the program can do without.
pub struct OptionalImports(pub Vec<SymbolId>);

/// How a library gives up its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// One pass: a member is taken only if it is needed when the pass reaches it.
    Once,
    /// Passes until nothing more is needed. Members are linked in the order taken.
    Repeated,
    /// Likewise, but the members taken are linked in the library's order.
    RepeatedInOrder,
}

/// An archive of objects, of which only those that are needed get read.
pub trait Library: Send {
    fn search(&self) -> Search;

    fn member_count(&self) -> usize;

    /// Whether `is_wanted` accepts one of the names that a member defines.
    fn defines(&self, member: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool;

    /// Whether a member is to be taken because it gives contents to a name that `is_common` accepts.
    fn initializes(&self, _member: usize, _is_common: &dyn Fn(&[u8]) -> bool) -> bool {
        false
    }

    fn read(&self, member: usize) -> Fallible<Object, Place>;
}

/// A library, and which of its members the program has taken.
struct OpenLibrary {
    library: Box<dyn Library>,
    is_taken: Vec<bool>,
}

impl OpenLibrary {
    fn new(library: Box<dyn Library>) -> Self {
        Self { is_taken: vec![false; library.member_count()], library }
    }
}

impl Program {
    /// Finds or adds the global of this name.
    pub fn global(&mut self, name: &[u8]) -> GlobalId {
        let name = self.names.intern(name);
        let global = Global { name, definer: Definer::Nothing, is_weak: false, is_required: false, value: None };
        self.by_name.get_or_insert_with(name, || self.globals.push(global))
    }

    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.by_name.get(self.names.find(name)?)
    }

    /// Makes libraries supply a name.
    pub fn require(&mut self, name: &[u8]) {
        let global = self.global(name);
        self.globals[global].is_required = true;
    }

    /// Gives a global a value that the placement worked out, in place of any definition that it has.
    pub fn define(&mut self, global: GlobalId, value: i64) {
        let global = &mut self.globals[global];
        global.definer = Definer::Placement;
        global.value = Some(value);
    }

    /// Keeps libraries from supplying a name, which the placement will define.
    pub fn promise(&mut self, name: &[u8]) {
        let name = self.names.intern(name);
        self.promised.insert(name, ());
    }

    pub(super) fn load(&mut self, inputs: Vec<Input>, placement: &mut dyn Placement) {
        let mut searched = Vec::new();
        // No library has been passed before the latest input.
        let mut is_complete = true;
        for input in inputs {
            let first = searched.len();
            match input {
                Input::Object(mut object) => {
                    placement.admit(&mut object);
                    self.add_object(*object);
                }
                Input::Library(library) => {
                    let mut open = OpenLibrary::new(library);
                    self.search(&mut open, placement);
                    searched.push(open);
                }
                Input::Group(libraries) => {
                    searched.extend(libraries.into_iter().map(OpenLibrary::new));
                    self.search_all(&mut searched[first..], placement);
                }
            }
            is_complete = first == 0;
        }
        if placement.searches_libraries_again() && !is_complete {
            self.search_all(&mut searched, placement);
        }
        for linked in self.objects.iter() {
            let Some(OptionalImports(imports)) = linked.object.annex() else { continue };
            for global in imports.iter().filter_map(|&import| linked.globals[import]) {
                self.globals[global].is_required = false;
            }
        }
    }

    /// Searches libraries in turn until none has more to give.
    fn search_all(&mut self, libraries: &mut [OpenLibrary], placement: &mut dyn Placement) {
        let mut next = 0;
        // How many libraries in a row are known to have nothing more to give.
        let mut exhausted = 0;
        while exhausted < libraries.len() {
            let open = &mut libraries[next];
            if !self.search(open, placement) {
                exhausted += 1;
            } else if open.library.search() == Search::Once {
                exhausted = 0;
            } else {
                exhausted = 1;
            }
            next = (next + 1) % libraries.len();
        }
    }

    /// Whether the program requires a name that nothing defines or will define.
    #[inline]
    fn lacks(&self, name: &[u8]) -> bool {
        let Some(id) = self.find_global(name) else { return false };
        let global = &self.globals[id];
        global.is_required && global.definer == Definer::Nothing && self.promised.get(global.name).is_none()
    }

    fn is_common(&self, name: &[u8]) -> bool {
        self.find_global(name).is_some_and(|id| matches!(self.globals[id].definer, Definer::Common { .. }))
    }

    fn needs_member(&self, library: &dyn Library, member: usize) -> bool {
        library.defines(member, &|name| self.lacks(name))
            || self.has_commons && library.initializes(member, &|name| self.is_common(name))
    }

    /// Takes the members that are needed, and says whether there were any.
    fn search(&mut self, open: &mut OpenLibrary, placement: &mut dyn Placement) -> bool {
        let library = open.library.as_ref();
        let mut order = Vec::new();
        let first = self.objects.len();
        loop {
            let before = order.len();
            for (member, is_taken) in open.is_taken.iter_mut().enumerate() {
                if *is_taken || !self.needs_member(library, member) {
                    continue;
                }
                *is_taken = true;
                let Some(mut object) = self.diagnostics.check(library.read(member)) else { continue };
                placement.admit(&mut object);
                self.add_object(object);
                order.push(member);
            }
            if order.len() == before || library.search() == Search::Once {
                break;
            }
        }
        if library.search() == Search::RepeatedInOrder {
            self.reorder(first, &order);
        }
        !order.is_empty()
    }

    /// Sorts the objects from `first` on by `keys`.
    fn reorder(&mut self, first: usize, keys: &[usize]) {
        let mut sorted = keys.to_vec();
        sorted.sort_unstable();
        let mut ranks: Vec<usize> = keys.iter().map(|key| sorted.partition_point(|other| other < key)).collect();
        for global in self.globals.iter_mut() {
            if let Definer::Object(ObjectId(object), _) = &mut global.definer
                && let Some(index) = (*object as usize).checked_sub(first)
            {
                *object = (first + ranks[index]) as u32;
            }
        }
        // Each swap puts one object into its final place.
        for index in 0..ranks.len() {
            while ranks[index] != index {
                let rank = ranks[index];
                self.objects.swap(first + index, first + rank);
                ranks.swap(index, rank);
            }
        }
    }

    /// Adds an object after the others. A placement may add one of its own making.
    pub fn add_object(&mut self, object: Object) {
        let mut global = |symbol: &wes_core::Symbol| match symbol.binding {
            Binding::Local => None,
            Binding::Global | Binding::Weak => Some(self.global(object.names.bytes(symbol.name))),
        };
        let globals = object.symbols.all.iter().map(&mut global).collect();
        let addresses = object.sections.iter().map(|_| None).collect();
        let evaluator = Evaluator::default();
        let id = self.objects.push(Linked { object, addresses, globals, evaluator, own_evaluator: Default::default() });
        for symbol in self.objects[id].globals.ids() {
            if let Some(global) = self.objects[id].globals[symbol] {
                self.merge(global, id, symbol);
            }
        }
    }

    /// Adds what one object's symbol says to the global of its name.
    fn merge(&mut self, global: GlobalId, object: ObjectId, symbol: SymbolId) {
        let declared = &self.objects[object].object.symbols[symbol];
        let known = &mut self.globals[global];
        let is_weak = declared.binding == Binding::Weak;
        match (declared.definition, known.definer) {
            (Definition::Undefined, _) if is_weak => {}
            (Definition::Undefined, _) => known.is_required |= declared.is_referenced,
            (Definition::Common { size, align }, Definer::Common { size: other, align: other_align }) => {
                known.definer = Definer::Common { size: size.max(other), align: align.max(other_align) };
            }
            (Definition::Common { size, align }, definer) if definer == Definer::Nothing || known.is_weak => {
                known.definer = Definer::Common { size, align };
                known.is_weak = false;
                self.has_commons = true;
            }
            (Definition::Common { .. }, _) => {}
            (_, Definer::Object(..) | Definer::Common { .. } | Definer::Placement) if is_weak => {}
            (_, Definer::Object(other, first)) if !known.is_weak => {
                let name = self.names.show(known.name);
                let [path, other_path] = [object, other].map(|id| self.objects[id].object.path.display());
                let twice = error(
                    self.place_of(object, declared.span),
                    format!("`{name}` is defined in both {other_path} and {path}"),
                )
                .label(self.place_of(other, self.objects[other].object.symbols[first].span), "the first definition")
                .help("rename one, or stop exporting it");
                self.diagnostics.push(twice);
            }
            _ => {
                known.definer = Definer::Object(object, symbol);
                known.is_weak = is_weak;
                known.value = None;
            }
        }
    }
}
