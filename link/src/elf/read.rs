//! Reading a relocatable object.

mod lines;
pub mod mos;

use std::borrow::Cow;
use std::path::Path;

use object::elf::{self, FileHeader32, SectionHeader32};
use object::read::elf::{FileHeader, SectionHeader as _, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use wes_core::{
    Binding, Cpu, Definition, Expr, Fallible, Field, FieldId, Fixup, Name, Object, ObjectSection, Origin, Place,
    RangeRule, ScopeId, SectionHeader, SectionId, SectionKind, Span, Symbol, Term, error, limits,
};
use wes_elf::{Facts, Group, SHF_ALLOC, SHF_LINK_ORDER, SHT_NOBITS, SHT_PROGBITS, SectionFacts, SectionKey};

use crate::ar;
use crate::linker::LineTable;

pub const MAGIC: &[u8] = b"\x7fELF";

/// What differs between machines, for reading.
pub trait Dialect {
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

/// The `e_machine` of a file, or of the first object of an archive.
pub fn machine_of(bytes: &[u8]) -> Option<u16> {
    let own =
        |bytes: &[u8]| Some(u16::from_le_bytes(*bytes.get(18..)?.first_chunk()?)).filter(|_| bytes.starts_with(MAGIC));
    if bytes.starts_with(ar::MAGIC) { ar::contents(bytes).find_map(own) } else { own(bytes) }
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

struct Reader<'a, D> {
    dialect: &'a D,
    bytes: &'a [u8],
    headers: SectionTable<'a, FileHeader32<LE>>,
    table: SymbolTable<'a, FileHeader32<LE>>,
    object: Object,
    facts: Facts,
    /// By their numbers in the file.
    sections: Vec<Option<SectionId>>,
    symbols: Vec<Term>,
    fields: [Option<(FieldId, RangeRule)>; 256],
    /// The bytes that may still be taken from the file, some of which it may use many times.
    allowance: u64,
}

pub fn read_object<D: Dialect>(path: &Path, bytes: &[u8], cpu: &Cpu, dialect: &D) -> Fallible<Object, Place> {
    read(Object::new(path, cpu.clone()), bytes, dialect).map_err(|flaw| match flaw {
        Flaw::Damaged(cause) => error(None, format!("{} is damaged: {cause}", path.display())).help("build it again"),
        Flaw::Unfit(what, help) => error(None, format!("{} {what}", path.display())).help(help),
    })
}

fn read<D: Dialect>(object: Object, bytes: &[u8], dialect: &D) -> Parsed<Object> {
    if !bytes.starts_with(MAGIC) {
        return Err(Flaw::Unfit("is not an ELF object".into(), "compile it without -flto, for this CPU".into()));
    }
    if machine_of(bytes).is_some_and(|machine| machine != D::MACHINE.0 || bytes[4..6] != [1, 1]) {
        let what = format!("is not for 32-bit little-endian {}", D::MACHINE.1);
        return Err(Flaw::Unfit(what, "build it with the cross compiler, and not with the host's".into()));
    }
    let header = FileHeader32::<LE>::parse(bytes)?;
    if header.e_type(LE) != elf::ET_REL {
        return Err(Flaw::Unfit("is linked already".into(), "name the objects that it was made from".into()));
    }
    let headers = header.sections(LE, bytes)?;
    let table = headers.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    let allowance = (bytes.len() as u64 * 64 + (1 << 20)).min(limits::FILE_BYTES);
    let facts = Facts::default();
    let sections = Vec::new();
    let symbols = Vec::new();
    let fields = [None; 256];
    let mut reader = Reader { dialect, bytes, headers, table, object, facts, sections, symbols, fields, allowance };
    for header in headers.iter() {
        let section = reader.section(header)?;
        reader.sections.push(section);
    }
    reader.object.symbols.all.reserve(table.len());
    (0..table.len()).try_for_each(|index| reader.symbol(SymbolIndex(index)))?;
    for (header, index) in headers.iter().zip(0..) {
        reader.relocations(header)?;
        reader.ties(header, reader.sections[index])?;
    }
    let Reader { mut object, facts, .. } = reader;
    if object.names.find(b"__gnu_lto_slim").is_some() {
        let help = "compile it without -flto, or with -ffat-lto-objects";
        return Err(Flaw::Unfit("holds only GCC's intermediate code".into(), help.into()));
    }
    object.annexes.extend([Box::new(facts) as _, Box::new(LineTable(lines::find)) as _]);
    Ok(object)
}

impl<D: Dialect> Reader<'_, D> {
    fn spend(&mut self, bytes: usize) -> Parsed {
        self.allowance = self.allowance.checked_sub(bytes as u64).ok_or("it unpacks to far more than its size")?;
        Ok(())
    }

    fn name(&mut self, text: &[u8]) -> Parsed<Name> {
        self.spend(text.len()).map(|()| self.object.names.intern(text))
    }

    fn section_id(&self, index: usize) -> Parsed<Option<SectionId>> {
        Ok(*self.sections.get(index).ok_or("it names a section that it does not have")?)
    }

    /// `None` for a section that only describes the file.
    fn section(&mut self, header: &SectionHeader32<LE>) -> Parsed<Option<SectionId>> {
        const LLVM_ADDRSIG: u32 = 0x6fff_4c03;
        let kind = header.sh_type(LE);
        let flags = header.sh_flags(LE).0 as u32;
        let tables = [elf::SHT_NULL, elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_REL, elf::SHT_RELA, elf::SHT_GROUP];
        if tables.contains(&kind) || kind == elf::SHT_SYMTAB_SHNDX || kind.0 == LLVM_ADDRSIG {
            return Ok(None);
        }
        let name = self.name(self.headers.section_name(LE, header)?)?;
        let own = match (kind.0, flags & SHF_ALLOC) {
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
        let size = if own == SectionKind::Reserved { header.sh_size(LE) } else { bytes.len() as u32 };
        let plain = SectionHeader::new(name, own, Origin::Floating, Span::NONE);
        let empty = ObjectSection::new(SectionHeader { align: align.max(1), attributes: flags & !compressed, ..plain });
        let id = self.object.sections.push(ObjectSection { size, bytes, ..empty });
        if !matches!(kind.0, SHT_PROGBITS | SHT_NOBITS) || header.sh_entsize(LE) != 0 {
            let facts = SectionFacts { key: SectionKey::named(name), kind: kind.0, entry_size: header.sh_entsize(LE) };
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

    fn symbol(&mut self, index: SymbolIndex) -> Parsed {
        let entry = &self.table.symbols()[index.0];
        let home =
            self.table.symbol_section(LE, entry, index)?.map(|section| self.section_id(section.0)).transpose()?;
        if index.0 == 0 || entry.st_type() == elf::STT_SECTION || home == Some(None) {
            self.symbols.push(home.flatten().map_or(Term::None, Term::Section));
            return Ok(());
        }
        let name = self.name(self.table.symbol_name(LE, entry)?)?;
        if entry.st_type() == elf::STT_FILE {
            self.facts.files.push(name);
            self.symbols.push(Term::None);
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
        symbol.attributes = u32::from(entry.st_type().0) | u32::from(other & 3) << 4;
        symbol.section = home.flatten();
        symbol.is_referenced = entry.is_undefined(LE);
        let addend = self.dialect.symbol(symbol, other, entry.st_value(LE)).into();
        symbol.definition = match symbol.section {
            Some(section) => Definition::Expr(Expr { term: Term::Section(section), addend }),
            None if entry.is_undefined(LE) => Definition::Undefined,
            None if entry.is_common(LE) => {
                Definition::Common { size, align: entry.st_value(LE).clamp(1, 1 << 31).next_power_of_two() }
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
        let implicit = implicit.map_or(&[][..], |it| it.0);
        let explicit = explicit.map_or(&[][..], |it| it.0);
        let count = implicit.len() + explicit.len();
        if count == 0 {
            return Ok(());
        }
        self.spend(count * size_of::<Fixup>())?;
        let section = self.section_id(header.sh_info(LE) as usize)?.ok_or("it has relocations for a table")?;
        let mut fixups = std::mem::take(&mut self.object.sections[section].relocations);
        fixups.reserve_exact(count);
        let implicit = implicit.iter().map(|it| (it.r_offset.get(LE), it.r_info.get(LE), None));
        let explicit = explicit.iter().map(|it| (it.r_offset.get(LE), it.r_info.get(LE), Some(it.r_addend.get(LE))));
        for (offset, info, addend) in implicit.chain(explicit) {
            let (id, rule) = self.fields[usize::from(info as u8)].map_or_else(|| self.add_field(info as u8), Ok)?;
            let field = &self.object.fields[id];
            let bytes = self.object.sections[section].bytes.get(offset as usize..);
            let bytes =
                bytes.and_then(|rest| rest.get(..field.size.into())).ok_or("a relocation is outside its section")?;
            let addend = addend.map_or_else(|| self.dialect.implicit_addend(field, bytes), i64::from);
            let term = *self.symbols.get(info as usize >> 8).ok_or("a relocation names a symbol that is not there")?;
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
        let (field, rule) = self.dialect.field(kind.into(), &self.object.cpu).map_err(unfit)?;
        Ok(*self.fields[usize::from(kind)].insert((self.object.fields.push(field), rule)))
    }

    fn key(&mut self, section: SectionId) -> &mut SectionKey {
        let header = &self.object.sections[section].header;
        let kind = if header.kind == SectionKind::Reserved { SHT_NOBITS } else { SHT_PROGBITS };
        let plain = SectionFacts { key: SectionKey::named(header.name), kind, entry_size: 0 };
        &mut self.facts.sections.entry(section).or_insert(plain).key
    }

    /// What ties a section to others: its `sh_link`, or the members of a group.
    fn ties(&mut self, header: &SectionHeader32<LE>, own: Option<SectionId>) -> Parsed {
        if let Some(own) = own.filter(|&own| self.object.sections[own].header.attributes & SHF_LINK_ORDER != 0) {
            let linked = self.section_id(header.sh_link(LE) as usize)?;
            self.key(own).linked_to = linked.map(|section| Expr { term: Term::Section(section), addend: 0 });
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
