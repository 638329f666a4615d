//! TrustZone: the secure gateways through which non-secure code enters, and the import library that lists them.
//!
//! A compiler gives each entry function a second name, `__acle_se_NAME`. If both are at one address, the linker adds
//! the `sg`, and the plain name moves to that.

use std::path::Path;

use wes_core::{
    Binding, Cpu, Definition, Expr, Fallible, Files, Object, Place, RangeRule, SectionKind, Span, SymbolId, Term, error,
};
use wes_elf::{Facts, SHF_ALLOC, SHF_EXECINSTR, STT_FUNC, STT_NOTYPE, is_function};
use wes_link::elf::{DebugSections, executable, substitutes, write_object};
use wes_link::gnu::{Insertion, InsertionPlace, walk_order};
use wes_link::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

use crate::object::{Eabi, THM_JUMP24};
use crate::{add_label, input, veneer_code};

const PREFIX: &[u8] = b"__acle_se_";
const SECTION: &str = ".gnu.sgstubs";
const HOW_TO_PLACE: &str = "add `.gnu.sgstubs : { *(.gnu.sgstubs*) } > REGION` to the script, in the memory that \
                            non-secure code may call";
/// An `sg` and a `b.w`.
const GATEWAY_BYTES: u32 = 8;
const BRANCH_OFFSET: u32 = 4;
/// Memory is marked as secure or not in steps of this size, so nothing else may share them.
const SECTION_ALIGNMENT: u32 = 32;

/// The gateways of an earlier build, each with its address.
pub struct Earlier {
    path: String,
    gateways: Vec<(Vec<u8>, i64)>,
}

impl Earlier {
    pub fn read(path: &Path, cpu: &Cpu, files: &dyn Files) -> Fallible<Earlier, Place> {
        let bytes = files.read(path).map_err(|cause| {
            error(None, format!("cannot read {}: {cause}", path.display()))
                .help("leave out --in-implib for the first build, which makes the import library")
        })?;
        let object = input::symbols(path, &bytes, cpu)?;
        let mut gateways = Vec::new();
        for symbol in object.symbols.all.iter() {
            let (Definition::Expr(address), true) = (symbol.definition, is_function(symbol)) else {
                let message =
                    format!("`{}` in {} is no Thumb function", object.names.show(symbol.name), path.display());
                return Err(error(None, message).help("name the import library that --out-implib has made"));
            };
            gateways.push((object.names.bytes(symbol.name).to_vec(), address.addend));
        }
        Ok(Earlier { path: path.display().to_string(), gateways })
    }

    fn start(&self) -> Option<i64> {
        self.gateways.iter().map(|&(_, address)| address).min()
    }
}

/// An entry function, by its two names.
#[derive(Clone, Copy)]
struct Entry {
    plain: GlobalId,
    special: GlobalId,
}

struct Gateway {
    entry: Entry,
    offset: u32,
}

#[derive(Default)]
pub struct Gateways {
    earlier: Option<Earlier>,
    entries: Vec<Entry>,
    section: Option<SectionRef>,
    gateways: Vec<Gateway>,
}

fn definition(program: &Program, global: GlobalId) -> Option<(ObjectId, SymbolId)> {
    if let Definer::Object(object, symbol) = program.globals[global].definer { Some((object, symbol)) } else { None }
}

/// The entry functions, in the order of their objects.
fn entries(program: &Program) -> Fallible<Vec<Entry>, Place> {
    let mut entries = Vec::new();
    for (special, global) in program.globals.entries() {
        let Some(name) = program.names.bytes(global.name).strip_prefix(PREFIX) else { continue };
        let Some((object, symbol)) = definition(program, special) else { continue };
        let is_defined_function = |global| {
            definition(program, global)
                .is_some_and(|(object, symbol)| is_function(&program.object(object).symbols[symbol]))
        };
        match program.find_global(name) {
            Some(plain) if is_defined_function(plain) && is_defined_function(special) => {
                entries.push(Entry { plain, special })
            }
            _ => {
                let name = String::from_utf8_lossy(name);
                let place = program.place_of(object, program.object(object).symbols[symbol].span);
                let message = format!(
                    "the secure entry `{name}` of {} lacks one of its two symbols",
                    program.object(object).path.display()
                );
                return Err(error(place, message)
                    .help(format!("both `{name}` and `__acle_se_{name}` need `.global` and `.type NAME, %function`")));
            }
        }
    }
    entries.sort_by_key(|entry| definition(program, entry.special));
    Ok(entries)
}

impl Entry {
    /// An entry that has its own `sg` has its two names at different addresses.
    fn needs_gateway(self, program: &mut Program) -> bool {
        let address = program.global_value(self.plain);
        address.is_some() && address == program.global_value(self.special)
    }

    fn name(self, program: &Program) -> &[u8] {
        program.names.bytes(program.globals[self.plain].name)
    }
}

impl Gateways {
    pub fn new(earlier: Option<Earlier>) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// `has_trustzone` says that the objects' core is of ARMv8-M, or is not known.
    pub fn find_entries(&mut self, program: &Program, has_trustzone: bool) -> Fallible<(), Place> {
        self.entries = entries(program)?;
        match self.entries.first() {
            Some(entry) if !has_trustzone => {
                let message = format!(
                    "`{}` is a secure entry, but the program's core has no TrustZone",
                    program.spelled(entry.plain)
                );
                Err(error(None, message).help("compile for a core of ARMv8-M, such as cortex-m33"))
            }
            _ => Ok(()),
        }
    }

    /// Non-secure code calls these, so they are in use.
    pub fn exported(&self) -> Vec<GlobalId> {
        self.entries.iter().flat_map(|entry| [entry.plain, entry.special]).collect()
    }

    /// Makes room for the gateways, and moves the entries' names to them. Says whether there are any.
    pub fn allocate(
        &mut self,
        program: &mut Program,
        linker_object: ObjectId,
        insertions: &mut Vec<Insertion>,
    ) -> bool {
        let mut entries = self.entries.clone();
        entries.retain(|entry| entry.needs_gateway(program));
        let mut next = self.keep_earlier(program, &mut entries);
        for index in walk_order(entries.iter().map(|entry| entry.name(program))) {
            self.gateways.push(Gateway { entry: entries[index], offset: next });
            next += GATEWAY_BYTES;
        }
        if next == 0 {
            return false;
        }

        let at = program.add_section(
            linker_object,
            b".gnu.sgstubs.__stub",
            SectionKind::Contents,
            SHF_ALLOC | SHF_EXECINSTR,
        );
        let section = program.section_mut(at);
        section.header.align = SECTION_ALIGNMENT;
        section.size = next.next_multiple_of(SECTION_ALIGNMENT);
        insertions.push(Insertion { section: at, place: InsertionPlace::EndOf(SECTION, HOW_TO_PLACE) });
        self.section = Some(at);
        add_label(program, at, b"$t", 0, STT_NOTYPE);
        for &Gateway { entry, offset } in &self.gateways {
            let is_weak = program.globals[entry.plain].is_weak;
            let name = entry.name(program).to_vec();
            let symbol = add_label(program, at, &name, offset, STT_FUNC);
            program.elf_facts(linker_object).sizes.insert(symbol, GATEWAY_BYTES);
            program.redefine(entry.plain, linker_object, symbol);
            if is_weak {
                program.objects[linker_object].object.symbols[symbol].binding = Binding::Weak;
            }
        }
        true
    }

    /// Takes the entries that the earlier build has out of `entries`, and returns the offset behind its gateways.
    fn keep_earlier(&mut self, program: &mut Program, entries: &mut Vec<Entry>) -> u32 {
        let Some(earlier) = &self.earlier else { return 0 };
        // An entry with its own `sg` may lie anywhere.
        let has_own_gateway = |name: &[u8]| {
            let is_it = |entry: &Entry| entry.name(program) == name;
            self.entries.iter().any(is_it) && !entries.iter().any(is_it)
        };
        let listed: Vec<_> = earlier.gateways.iter().filter(|(name, _)| !has_own_gateway(name)).cloned().collect();
        let earlier = self.earlier.insert(Earlier { path: earlier.path.clone(), gateways: listed });
        let start = earlier.start().unwrap_or(0);
        let mut end = 0;
        for (name, address) in &earlier.gateways {
            let shown = String::from_utf8_lossy(name);
            let offset = u32::try_from(address - start)
                .ok()
                .filter(|offset| offset % GATEWAY_BYTES == 0 && *offset < LARGEST_TABLE);
            let Some(offset) = offset else {
                let message =
                    format!("`{shown}` in {} does not lie in one table with the other gateways", earlier.path);
                program
                    .diagnostics
                    .push(error(None, message).help("name the import library that --out-implib has made"));
                continue;
            };
            end = end.max(offset + GATEWAY_BYTES);
            match entries.iter().position(|entry| entry.name(program) == name) {
                Some(index) => self.gateways.push(Gateway { entry: entries.remove(index), offset }),
                None => {
                    let message =
                        format!("the entry function `{shown}` of {} is gone, so a call to it will fault", earlier.path);
                    program.diagnostics.push(
                        error(None, message).help("its gateway stays empty, and no other takes its place").warning(),
                    );
                }
            }
        }
        end
    }

    /// Writes the gateways, once the addresses are final.
    pub fn finish(&self, program: &mut Program) -> Fallible<(), Place> {
        let Some((at, start)) = self.section.and_then(|at| Some((at, program.run_address(at)?))) else { return Ok(()) };
        if let Some(earlier) = &self.earlier
            && let Some(before) = earlier.start().filter(|&before| before != start)
        {
            let message = format!("the secure gateways start at {start:#x}, but at {before:#x} in {}", earlier.path);
            return Err(error(None, message)
                .help(format!("place `{SECTION}` at {before:#x}, where non-secure code calls them")));
        }
        let code = veneer_code::gateway()?;
        let branch = wes_isa_thumb2::of_relocation(THM_JUMP24 as u16).expect("the table has `b.w`");
        let mut bytes = vec![0; program.section(at).size as usize];
        for &Gateway { entry, offset } in &self.gateways {
            let place = &mut bytes[offset as usize..][..code.len()];
            place.copy_from_slice(&code);
            let target = program.global_value(entry.special).unwrap_or(0);
            let distance = branch.distance(target, start + i64::from(offset + BRANCH_OFFSET));
            branch.write(distance, RangeRule::AsField, &mut place[BRANCH_OFFSET as usize..]).map_err(|_| {
                let name = program.spelled(entry.plain);
                error(None, format!("the secure gateway of `{name}` is more than 16 MiB from that function"))
                    .help(format!("place `{SECTION}` nearer to it"))
            })?;
        }
        program.section_mut(at).bytes = bytes;
        Ok(())
    }
}

/// No chip has more memory for gateways than this.
const LARGEST_TABLE: u32 = 16 << 20;

/// Which symbols an import library has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Imports {
    /// The secure gateways.
    #[default]
    Gateways,
    /// All that the program's objects export.
    All,
}

/// An object that has only the addresses of a linked program's symbols, for another program to link with.
pub fn import_library(program: &mut Program, imports: Imports) -> Fallible<Vec<u8>, Place> {
    let mut library = Object::new("the import library".as_ref(), program.cpu.clone());
    let mut facts = Facts::default();
    let listed: Vec<GlobalId> = match imports {
        Imports::Gateways => entries(program)?.into_iter().map(|entry| entry.plain).collect(),
        Imports::All => program.globals.ids().collect(),
    };
    for global in listed {
        let Some(((object, id), address)) = definition(program, global).zip(program.global_value(global)) else {
            continue;
        };
        let object = program.object(object);
        let original = &object.symbols[id];
        // A script's symbols have a place in it. They describe this program alone, and another has its own.
        let is_of_script = original.span != Span::NONE && object.annex::<executable::Directions>().is_some();
        if is_of_script {
            continue;
        }
        let copy = substitutes::define(
            &mut library,
            object.names.bytes(original.name),
            Expr { term: Term::None, addend: address },
        );
        library.symbols[copy].binding = original.binding;
        library.symbols[copy].attributes = original.attributes & wes_elf::SYMBOL_TYPE;
        facts.sizes.extend(object.annex::<Facts>().and_then(|facts| facts.sizes.get(&id)).map(|&size| (copy, size)));
    }
    library.annexes.push(Box::new(facts));
    write_object(&mut library, &Eabi, DebugSections::Plain)
}
