//! Reading a relocatable object.

mod lines;
pub mod mos;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use object::elf::{self, FileHeader32, SectionHeader32};
use object::read::elf::{FileHeader, SectionHeader as _, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use wes_core::{
    Binding, Cpu, Definition, Expr, Fallible, Field, FieldId, Fixup, Name, Object, ObjectSection, Origin, Place,
    RangeRule, ScopeId, SectionHeader, SectionId, SectionKind, Span, Symbol, Term, error, limits,
};
use wes_elf::{
    Facts, Group, SHF_ALLOC, SHF_LINK_ORDER, SHT_NOBITS, SHT_PROGBITS, SectionFacts, SectionKey, VISIBILITY,
};

use crate::ar;
use crate::linker::LineTable;

pub const MAGIC: &[u8] = b"\x7fELF";
/// The offset of `e_machine` in the file.
const MACHINE_OFFSET: usize = 18;
/// `EI_CLASS` and `EI_DATA`, and their values for a 32-bit little-endian file.
const CLASS_AND_DATA: Range<usize> = 4..6;
const CLASS_32_LITTLE_ENDIAN: [u8; 2] = [1, 1];
/// How much an object may grow as it is read: a multiple of the file's size, and a little more.
const GROWTH_FACTOR: u64 = 64;
const GROWTH_MARGIN: u64 = 1 << 20;
/// `r_info` has the type of a relocation in its low bits, and the number of its symbol above them.
const TYPE_BITS: u32 = 8;
const LARGEST_ALIGNMENT: u32 = 1 << 31;
/// The types of the sections that only describe the file.
const TABLES: [elf::SectionType; 6] =
    [elf::SHT_NULL, elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_REL, elf::SHT_RELA, elf::SHT_SYMTAB_SHNDX];

/// What differs between machines, for reading.
pub trait MachineReader {
    /// `e_machine`, and what people call it.
    const MACHINE: (u16, &'static str);

    /// How a relocation of this type is patched. The error says why it cannot be.
    fn field(&self, relocation: u32, cpu: &Cpu) -> Result<(Field, RangeRule), String>;

    /// What the bytes of a field add to its symbol, where the relocation does not say.
    fn implicit_addend(&self, field: &Field, bytes: &[u8]) -> i64 {
        field.read(bytes) + field.relative.map_or(0, |relative| i64::from(relative.bias))
    }

    /// Takes what is the machine's own from `st_other` and `st_value`, and returns the plain address.
    fn symbol(&self, symbol: &mut Symbol, other: u8, value: u32) -> u32;
}

/// An annex: where the file has the sections and symbols that an object has no place for.
#[derive(Default)]
pub struct FilePositions {
    /// For each section that only lists others, such as a group: how many of the object's sections come before it.
    pub lists: Vec<u32>,
    /// The same for the symbols of files and of sections, and the null symbol.
    pub markers: Vec<u32>,
}

/// The `e_machine` of a file, or of the first object of an archive.
pub fn machine_of(bytes: &[u8]) -> Option<u16> {
    if bytes.starts_with(ar::MAGIC) {
        ar::contents(bytes).find_map(machine_of_object)
    } else {
        machine_of_object(bytes)
    }
}

fn machine_of_object(bytes: &[u8]) -> Option<u16> {
    if !bytes.starts_with(MAGIC) {
        return None;
    }
    Some(u16::from_le_bytes(*bytes.get(MACHINE_OFFSET..)?.first_chunk()?))
}

enum Flaw {
    Damaged(Cow<'static, str>),
    /// What is wrong with a sound file, and what to do.
    Unfit(String, Cow<'static, str>),
}

impl From<object::Error> for Flaw {
    fn from(cause: object::Error) -> Self {
        Flaw::Damaged(cause.to_string().into())
    }
}

impl From<&'static str> for Flaw {
    fn from(cause: &'static str) -> Self {
        Flaw::Damaged(cause.into())
    }
}

type Parsed<T = ()> = Result<T, Flaw>;

struct Reader<'a, M> {
    machine_reader: &'a M,
    bytes: &'a [u8],
    headers: SectionTable<'a, FileHeader32<LE>>,
    table: SymbolTable<'a, FileHeader32<LE>>,
    object: Object,
    facts: Facts,
    positions: FilePositions,
    /// By their numbers in the file.
    sections: Vec<Option<SectionId>>,
    symbols: Vec<Term>,
    /// By the type of relocation.
    fields: [Option<(FieldId, RangeRule)>; 1 << TYPE_BITS],
    /// The bytes that may still be taken from the file, some of which it may use many times.
    allowance: u64,
}

pub fn read_object<M: MachineReader>(
    path: &Path,
    bytes: &[u8],
    cpu: &Cpu,
    machine_reader: &M,
) -> Fallible<Object, Place> {
    read(Object::new(path, cpu.clone()), bytes, machine_reader).map_err(|flaw| match flaw {
        Flaw::Damaged(cause) => error(None, format!("{} is damaged: {cause}", path.display())).help("build it again"),
        Flaw::Unfit(what, help) => error(None, format!("{} {what}", path.display())).help(help),
    })
}

fn read<M: MachineReader>(object: Object, bytes: &[u8], machine_reader: &M) -> Parsed<Object> {
    if !bytes.starts_with(MAGIC) {
        return Err(Flaw::Unfit("is not an ELF object".into(), "compile it without -flto, for this CPU".into()));
    }
    if machine_of(bytes)
        .is_some_and(|machine| machine != M::MACHINE.0 || bytes[CLASS_AND_DATA] != CLASS_32_LITTLE_ENDIAN)
    {
        let what = format!("is not for 32-bit little-endian {}", M::MACHINE.1);
        return Err(Flaw::Unfit(what, "build it with the cross compiler, and not with the host's".into()));
    }
    let header = FileHeader32::<LE>::parse(bytes)?;
    if header.e_type(LE) != elf::ET_REL {
        return Err(Flaw::Unfit("is linked already".into(), "name the objects that it was made from".into()));
    }
    let headers = header.sections(LE, bytes)?;
    let table = headers.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    let mut reader = Reader {
        machine_reader,
        bytes,
        headers,
        table,
        object,
        facts: Facts::default(),
        positions: FilePositions::default(),
        sections: Vec::new(),
        symbols: Vec::new(),
        fields: [None; 1 << TYPE_BITS],
        allowance: (bytes.len() as u64 * GROWTH_FACTOR + GROWTH_MARGIN).min(limits::FILE_BYTES),
    };
    reader.make_room();
    for header in headers.iter() {
        let section = reader.section(header)?;
        reader.sections.push(section);
    }
    for index in 0..table.len() {
        reader.symbol(SymbolIndex(index))?;
    }
    for (header, index) in headers.iter().zip(0..) {
        reader.relocations(header)?;
        reader.ties(header, reader.sections[index])?;
    }
    let Reader { mut object, facts, positions, .. } = reader;
    if object.names.find(b"__gnu_lto_slim").is_some() {
        let help = "wes runs no plugin for link-time optimisation: compile without -flto, or add -ffat-lto-objects";
        return Err(Flaw::Unfit("holds only GCC's intermediate code".into(), help.into()));
    }
    object.annexes.extend([Box::new(facts) as _, Box::new(LineTable(lines::find)) as _, Box::new(positions) as _]);
    Ok(object)
}

impl<M: MachineReader> Reader<'_, M> {
    /// Sizes the lists exactly: growing them would leave gaps in the heap, and fresh memory is slow to get.
    fn make_room(&mut self) {
        let sections = self.headers.iter().filter(|header| !TABLES.contains(&header.sh_type(LE))).count();
        let symbols = self.table.symbols().iter().filter(|symbol| symbol.st_type() != elf::STT_SECTION);
        let (count, sized) = symbols.fold((0, 0), |(all, sized), symbol| (all + 1, sized + symbol.st_size(LE).min(1)));
        let strings = self.headers.iter().filter(|header| header.sh_type(LE) == elf::SHT_STRTAB);
        let string_bytes = strings.map(|header| header.sh_size(LE) as usize).fold(0, usize::saturating_add);
        self.object.sections.reserve(sections);
        self.object.symbols.all.reserve(count);
        self.object.names.reserve(sections + count, string_bytes.min(self.bytes.len()));
        self.facts.sizes.reserve(sized as usize);
        self.sections.reserve(self.headers.len());
        self.symbols.reserve(self.table.len());
    }

    fn spend(&mut self, bytes: usize) -> Parsed {
        self.allowance = self.allowance.checked_sub(bytes as u64).ok_or("it unpacks to far more than its size")?;
        Ok(())
    }

    fn name(&mut self, text: &[u8]) -> Parsed<Name> {
        self.spend(text.len())?;
        Ok(self.object.names.intern(text))
    }

    fn section_id(&self, index: usize) -> Parsed<Option<SectionId>> {
        Ok(*self.sections.get(index).ok_or("it names a section that it does not have")?)
    }

    /// `None` for a section that only describes the file.
    fn section(&mut self, header: &SectionHeader32<LE>) -> Parsed<Option<SectionId>> {
        const LLVM_ADDRSIG: u32 = 0x6fff_4c03;
        let section_type = header.sh_type(LE);
        let flags = header.sh_flags(LE).0 as u32;
        if TABLES.contains(&section_type) {
            return Ok(None);
        }
        if section_type == elf::SHT_GROUP || section_type.0 == LLVM_ADDRSIG {
            self.positions.lists.push(self.object.sections.len() as u32);
            return Ok(None);
        }
        let name = self.name(self.headers.section_name(LE, header)?)?;
        let kind = match (section_type.0, flags & SHF_ALLOC) {
            (SHT_NOBITS, _) => SectionKind::Reserved,
            (_, 0) => SectionKind::Metadata,
            _ => SectionKind::Contents,
        };
        let packed = header.data(LE, self.bytes)?;
        let compressed = elf::SHF_COMPRESSED.0 as u32;
        let (bytes, align) = match flags & compressed {
            0 => (packed.to_vec(), header.sh_addralign(LE)),
            _ => self.unpack(packed)?,
        };
        self.spend(bytes.len())?;
        if !align.max(1).is_power_of_two() {
            return Err("a section's alignment is no power of two".into());
        }
        let size = if kind == SectionKind::Reserved { header.sh_size(LE) } else { bytes.len() as u32 };
        let plain = SectionHeader::new(name, kind, Origin::Floating, Span::NONE);
        let empty = ObjectSection::new(SectionHeader { align: align.max(1), attributes: flags & !compressed, ..plain });
        let id = self.object.sections.push(ObjectSection { size, bytes, ..empty });
        if !matches!(section_type.0, SHT_PROGBITS | SHT_NOBITS) || header.sh_entsize(LE) != 0 {
            let facts =
                SectionFacts { key: SectionKey::named(name), kind: section_type.0, entry_size: header.sh_entsize(LE) };
            self.facts.sections.insert(id, facts);
        }
        Ok(Some(id))
    }

    /// The contents of a compressed section, and their alignment.
    fn unpack(&self, packed: &[u8]) -> Parsed<(Vec<u8>, u32)> {
        let (header, stream) = packed.split_first_chunk::<12>().ok_or("a compressed section has no header")?;
        let [method, size, align] = [0, 1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        if method != elf::ELFCOMPRESS_ZLIB.0 {
            return Err(Flaw::Unfit("has sections that are not compressed with zlib".into(), "use -gz=zlib".into()));
        }
        let most = u64::from(size).min(self.allowance) as usize;
        let bytes = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, most);
        Ok((bytes.map_err(|_| "a compressed section does not unpack")?, align))
    }

    /// Takes note of an entry of the symbol table that becomes no symbol of the object.
    fn pass_marker(&mut self, meaning: Term) {
        self.positions.markers.push(self.object.symbols.all.len() as u32);
        self.symbols.push(meaning);
    }

    fn symbol(&mut self, index: SymbolIndex) -> Parsed {
        let entry = &self.table.symbols()[index.0];
        let number = self.table.symbol_section(LE, entry, index)?;
        let home = match number {
            Some(SectionIndex(number)) => self.section_id(number)?,
            None => None,
        };
        let is_in_table = number.is_some() && home.is_none();
        if index.0 == 0 || entry.st_type() == elf::STT_SECTION || is_in_table {
            self.pass_marker(home.map_or(Term::None, Term::Section));
            return Ok(());
        }
        let name = self.name(self.table.symbol_name(LE, entry)?)?;
        if entry.st_type() == elf::STT_FILE {
            self.facts.files.push(name);
            self.pass_marker(Term::None);
            return Ok(());
        }
        let id = self.object.symbols.add_version(ScopeId::GLOBAL, name, Span::NONE);
        let symbol = &mut self.object.symbols[id];
        let size = entry.st_size(LE);
        let other = entry.st_other().0;
        symbol.binding = match entry.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Global,
        };
        let visibility = (u32::from(other) << VISIBILITY.trailing_zeros()) & VISIBILITY;
        symbol.attributes = u32::from(entry.st_type().0) | visibility;
        symbol.section = home;
        symbol.is_referenced = entry.is_undefined(LE);
        let addend = self.machine_reader.symbol(symbol, other, entry.st_value(LE)).into();
        symbol.definition = match symbol.section {
            Some(section) => Definition::Expr(Expr { term: Term::Section(section), addend }),
            None if entry.is_undefined(LE) => Definition::Undefined,
            None if entry.is_common(LE) => {
                Definition::Common { size, align: entry.st_value(LE).clamp(1, LARGEST_ALIGNMENT).next_power_of_two() }
            }
            None => Definition::Expr(Expr::number(addend)),
        };
        if size != 0 {
            self.facts.sizes.insert(id, size);
        }
        self.symbols.push(Term::Symbol(id));
        Ok(())
    }

    fn relocations(&mut self, header: &SectionHeader32<LE>) -> Parsed {
        let implicit = header.rel(LE, self.bytes)?;
        let explicit = header.rela(LE, self.bytes)?;
        let implicit = implicit.map_or(&[][..], |(entries, _)| entries);
        let explicit = explicit.map_or(&[][..], |(entries, _)| entries);
        let count = implicit.len() + explicit.len();
        if count == 0 {
            return Ok(());
        }
        self.spend(count * size_of::<Fixup>())?;
        let section = self.section_id(header.sh_info(LE) as usize)?.ok_or("it has relocations for a table")?;
        let mut fixups = std::mem::take(&mut self.object.sections[section].relocations);
        fixups.reserve_exact(count);
        let implicit = implicit.iter().map(|entry| (entry.r_offset.get(LE), entry.r_info.get(LE), None));
        let explicit =
            explicit.iter().map(|entry| (entry.r_offset.get(LE), entry.r_info.get(LE), Some(entry.r_addend.get(LE))));
        for (offset, info, addend) in implicit.chain(explicit) {
            let kind = info as u8;
            let (id, rule) = match self.fields[usize::from(kind)] {
                Some(known) => known,
                None => self.add_field(kind)?,
            };
            let field = &self.object.fields[id];
            let bytes = self.object.sections[section].bytes.get(offset as usize..);
            let bytes =
                bytes.and_then(|rest| rest.get(..field.size.into())).ok_or("a relocation is outside its section")?;
            let addend = addend.map_or_else(|| self.machine_reader.implicit_addend(field, bytes), i64::from);
            let term =
                *self.symbols.get(info as usize >> TYPE_BITS).ok_or("a relocation names a symbol that is not there")?;
            fixups.push(Fixup { expr: Expr { term, addend }, span: Span::NONE, offset, field: id, rule });
        }
        if !fixups.is_sorted_by_key(|fixup| fixup.offset) {
            fixups.sort_by_key(|fixup| fixup.offset);
        }
        self.object.sections[section].relocations = fixups;
        Ok(())
    }

    #[cold]
    fn add_field(&mut self, kind: u8) -> Parsed<(FieldId, RangeRule)> {
        let unfit = |help: String| {
            Flaw::Unfit(format!("has a relocation of type {kind}, which wes does not support"), help.into())
        };
        let (field, rule) = self.machine_reader.field(kind.into(), &self.object.cpu).map_err(unfit)?;
        Ok(*self.fields[usize::from(kind)].insert((self.object.fields.push(field), rule)))
    }

    fn key(&mut self, section: SectionId) -> &mut SectionKey {
        let header = &self.object.sections[section].header;
        let kind = if header.kind == SectionKind::Reserved { SHT_NOBITS } else { SHT_PROGBITS };
        let plain = SectionFacts { key: SectionKey::named(header.name), kind, entry_size: 0 };
        &mut self.facts.sections.entry(section).or_insert(plain).key
    }

    /// What ties a section to others: its `sh_link`, or the members of a group.
    fn ties(&mut self, header: &SectionHeader32<LE>, id: Option<SectionId>) -> Parsed {
        if let Some(id) = id
            && self.object.sections[id].header.attributes & SHF_LINK_ORDER != 0
        {
            let linked = self.section_id(header.sh_link(LE) as usize)?;
            self.key(id).linked_to = linked.map(|section| Expr { term: Term::Section(section), addend: 0 });
        }
        let Some((flags, members)) = header.group(LE, self.bytes)? else { return Ok(()) };
        self.spend(members.len())?;
        let index = SymbolIndex(header.sh_info(LE) as usize);
        let table = self.table;
        let symbol = table.symbol(index)?;
        let signature = match table.symbol_section(LE, symbol, index)? {
            Some(SectionIndex(section)) if symbol.st_type() == elf::STT_SECTION => {
                self.headers.section_name(LE, self.headers.section(SectionIndex(section))?)?
            }
            _ => table.symbol_name(LE, symbol)?,
        };
        let group = Group { signature: self.name(signature)?, is_comdat: flags.0 & elf::GRP_COMDAT.0 != 0 };
        for member in members {
            if let Some(section) = self.section_id(member.get(LE) as usize)? {
                self.key(section).group = Some(group);
            }
        }
        Ok(())
    }
}
