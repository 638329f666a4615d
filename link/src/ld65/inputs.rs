//! What ld65 does to objects and libraries as it loads them.

use wes_core::annex::LinkRequests;
use wes_core::{Binding, Fallible, Object, Place};

use super::Ld65;
use super::grammar::required_symbol;
use crate::linker::{Input, Library, Search};

/// What the configuration and the command line change in each object.
#[derive(Clone)]
struct ObjectAdapter {
    /// For some tables, the symbol that an object with an entry there needs.
    imports: Vec<(u8, String)>,
    allows_duplicates: bool,
}

impl ObjectAdapter {
    fn adapt(&self, object: &mut Object) {
        for (table, name) in &self.imports {
            let entries = object.annex::<LinkRequests>().map_or(&[][..], |requests| &requests.table_entries);
            if let Some(span) =
                entries.iter().find(|entry| entry.table == *table).map(|entry| object.symbols[entry.symbol].span)
            {
                required_symbol(object, name, span);
            }
        }
        if self.allows_duplicates {
            let exports =
                object.symbols.all.iter_mut().filter(|symbol| symbol.binding == Binding::Global && symbol.is_defined());
            for symbol in exports {
                symbol.binding = Binding::Weak;
            }
        }
    }
}

/// Libraries that are searched as one. Whatever is taken from them is linked in their order.
struct LibraryGroup {
    libraries: Vec<Box<dyn Library>>,
    /// The library and the number there of each member.
    members: Vec<(usize, usize)>,
    adapter: Option<ObjectAdapter>,
}

impl LibraryGroup {
    fn input(libraries: Vec<Box<dyn Library>>, adapter: Option<ObjectAdapter>) -> Input {
        let members = libraries
            .iter()
            .enumerate()
            .flat_map(|(index, library)| (0..library.member_count()).map(move |member| (index, member)));
        Input::Library(Box::new(LibraryGroup { members: members.collect(), libraries, adapter }))
    }
}

impl Library for LibraryGroup {
    fn search(&self) -> Search {
        Search::RepeatedInOrder
    }

    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn defines(&self, member: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        let (library, member) = self.members[member];
        self.libraries[library].defines(member, is_wanted)
    }

    fn read(&self, member: usize) -> Fallible<Object, Place> {
        let (library, member) = self.members[member];
        let mut object = self.libraries[library].read(member)?;
        if let Some(adapter) = &self.adapter {
            adapter.adapt(&mut object);
        }
        Ok(object)
    }
}

/// The inputs between `--start-group` and `--end-group`: the objects, and then the libraries as one.
pub fn group(inputs: impl Iterator<Item = Input>) -> Vec<Input> {
    let mut objects = Vec::new();
    let mut libraries = Vec::new();
    for input in inputs {
        match input {
            Input::Library(library) => libraries.push(library),
            _ => objects.push(input),
        }
    }
    objects.push(LibraryGroup::input(libraries, None));
    objects
}

impl Ld65 {
    pub(super) fn adapt(&self, input: Input) -> Input {
        let imports =
            self.config.tables.iter().filter_map(|table| Some((table.number, table.import.clone()?))).collect();
        let adapter = ObjectAdapter { imports, allows_duplicates: self.allows_duplicates };
        match input {
            Input::Object(mut object) => {
                adapter.adapt(&mut object);
                Input::Object(object)
            }
            Input::Library(library) => LibraryGroup::input(vec![library], Some(adapter)),
            Input::Group(inputs) => Input::Group(inputs.into_iter().map(|input| self.adapt(input)).collect()),
            Input::Script(_) => input,
        }
    }
}
