//! Loading objects and library members, and matching their symbols up by name.

use std::cell::Cell;

use hashbrown::HashMap;
use wes_core::{Binding, Definition, Evaluator, Fallible, Name, Object, Place, SourceFile, SymbolId, error, parallel};

use super::{Definer, Global, GlobalId, Linked, ObjectId, Placement, Program};

/// After a pass that has taken this many members of a library, the next is likely to be worth a second thread.
const MANY_MEMBERS: usize = 40;

pub enum Input {
    Object(Box<Object>),
    Library(Box<dyn Library>),
    /// Inputs whose libraries are searched again and again until none has more to give.
    Group(Vec<Input>),
    /// A file in the placement's own language, whose place among the inputs matters.
    Script(SourceFile),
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
pub trait Library: Send + Sync {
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
pub(super) struct OpenLibrary {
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
        self.global_named(name)
    }

    #[inline]
    fn global_named(&mut self, name: Name) -> GlobalId {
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
        self.make_room(&inputs);
        let mut searched = Vec::new();
        // No library has been passed before the latest input.
        let mut is_complete = true;
        for input in inputs {
            is_complete = searched.is_empty();
            self.load_input(input, &mut searched, placement);
        }
        if placement.searches_libraries_again() && !is_complete {
            self.search_all(&mut searched, placement);
        }
        self.libraries = searched;
        for linked in self.objects.iter() {
            let Some(OptionalImports(imports)) = linked.object.annex() else { continue };
            for global in imports.iter().filter_map(|&import| linked.globals[import]) {
                self.globals[global].is_required = false;
            }
        }
    }

    /// Sizes the tables for the objects' symbols, of which about one in three is the first mention of a global.
    fn make_room(&mut self, inputs: &[Input]) {
        let symbols = |input: &Input| if let Input::Object(object) = input { object.symbols.all.len() } else { 0 };
        let expected = inputs.iter().map(symbols).sum::<usize>() / 3;
        self.names.reserve(expected, 0);
        self.globals.reserve(expected);
        self.objects.reserve(inputs.len());
    }

    /// Adds the libraries that it meets to `searched`.
    fn load_input(&mut self, input: Input, searched: &mut Vec<OpenLibrary>, placement: &mut dyn Placement) {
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
            Input::Group(inputs) => {
                let first = searched.len();
                // How many objects there were when the first library had been searched.
                let mut satisfied = None;
                for input in inputs {
                    self.load_input(input, searched, placement);
                    if searched.len() > first {
                        satisfied.get_or_insert(self.objects.len());
                    }
                }
                if satisfied.is_some_and(|count| self.objects.len() > count) {
                    self.search_all(&mut searched[first..], placement);
                }
            }
            Input::Script(file) => placement.reach_script(self, &file),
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

    /// The global of a name that the program requires, and that nothing defines or will define.
    #[inline]
    pub fn lacking(&self, name: &[u8]) -> Option<GlobalId> {
        let id = self.find_global(name)?;
        let global = &self.globals[id];
        let is_lacking =
            global.is_required && global.definer == Definer::Nothing && self.promised.get(global.name).is_none();
        is_lacking.then_some(id)
    }

    fn common(&self, name: &[u8]) -> Option<GlobalId> {
        self.find_global(name).filter(|&id| matches!(self.globals[id].definer, Definer::Common { .. }))
    }

    /// The global for which the program needs a member, if it does.
    fn need_for(&self, library: &dyn Library, member: usize) -> Option<GlobalId> {
        let need = Cell::new(None);
        let note = |global: Option<GlobalId>| {
            need.set(global.or(need.get()));
            global.is_some()
        };
        let is_needed = library.defines(member, &|name| note(self.lacking(name)))
            || self.has_commons && library.initializes(member, &|name| note(self.common(name)));
        if is_needed { need.get() } else { None }
    }

    /// The path of a library member that defines a name, but was not needed when the link passed its library.
    #[cold]
    pub(super) fn passed_member(&self, name: &[u8]) -> Option<std::path::PathBuf> {
        self.libraries.iter().find_map(|OpenLibrary { library, is_taken }| {
            let has_it = |&member: &usize| !is_taken[member] && library.defines(member, &|defined| defined == name);
            Some(library.read((0..is_taken.len()).find(has_it)?).ok()?.path)
        })
    }

    /// Takes the members that are needed, and says whether there were any.
    fn search(&mut self, open: &mut OpenLibrary, placement: &mut dyn Placement) -> bool {
        let library = open.library.as_ref();
        let mut order = Vec::new();
        let first = self.objects.len();
        let mut ahead = HashMap::new();
        loop {
            let before = order.len();
            for (member, is_taken) in open.is_taken.iter_mut().enumerate() {
                if *is_taken {
                    continue;
                }
                let Some(need) = self.need_for(library, member) else { continue };
                *is_taken = true;
                let read = ahead.remove(&member).unwrap_or_else(|| library.read(member));
                let Some(mut object) = self.diagnostics.check(read) else { continue };
                placement.admit(&mut object);
                let id = self.add_object(object);
                self.objects[id].wanted_for = Some(need);
                order.push(member);
            }
            if order.len() == before || library.search() == Search::Once {
                break;
            }
            if order.len() - before >= MANY_MEMBERS {
                ahead = self.read_ahead(open);
            }
        }
        if library.search() == Search::RepeatedInOrder {
            self.reorder(first, &order);
        }
        !order.is_empty()
    }

    /// Reads the members that are needed now, in parallel. An earlier one may yet make a later one needless.
    fn read_ahead(&self, OpenLibrary { library, is_taken }: &OpenLibrary) -> HashMap<usize, Fallible<Object, Place>> {
        let is_needed = |&member: &usize| !is_taken[member] && self.need_for(library.as_ref(), member).is_some();
        let needed = (0..is_taken.len()).filter(is_needed).collect();
        parallel::map(needed, |member| (member, library.read(member))).into_iter().collect()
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
    pub fn add_object(&mut self, object: Object) -> ObjectId {
        let shared = object.symbols.all.entries().filter(|(_, symbol)| symbol.binding != Binding::Local);
        let (symbols, texts): (Vec<_>, Vec<_>) =
            shared.map(|(id, symbol)| (id, object.names.bytes(symbol.name))).unzip();
        let names = self.names.intern_all(&texts);
        let named: Vec<_> = names.into_iter().map(|name| self.global_named(name)).collect();
        let id = self.objects.push(Linked {
            addresses: object.sections.iter().map(|_| None).collect(),
            globals: object.symbols.all.iter().map(|_| None).collect(),
            wanted_for: None,
            evaluator: Evaluator::default(),
            own_evaluator: Default::default(),
            possible_attributes: object.sections.iter().fold(0, |all, section| all | section.header.attributes),
            object,
        });
        for (symbol, global) in symbols.into_iter().zip(named) {
            self.objects[id].globals[symbol] = Some(global);
            self.merge(global, id, symbol);
        }
        id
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
            (_, Definer::Object(..)) if !known.is_weak && self.keeps_first_definition => {}
            (_, Definer::Object(other, first)) if !known.is_weak => {
                let name = (self.spelling)(self.names.bytes(known.name));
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
