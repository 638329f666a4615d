//! Reading a ca65 object.

use std::path::{Path, PathBuf};

use wes_core::annex::{Declared, FileNote, TableEntry};
use wes_core::{
    Assertion, Binding, Cpu, Definition, Expr, Fallible, Field, FieldId, Fixup, Integer, Level, Name, Object,
    ObjectSection, Origin, Place, RangeRule, ScopeId, SectionHeader, SectionKind, Span, SymbolId, limits,
};

use super::bytes::{Bytes, Parsed, damaged};
use super::expression::{ExpressionReader, skip};
use super::{DebugInfo, FLAGS_OFFSET, HAS_DEBUG_INFO, LONGEST_NAME, PRIORITY_BITS, Table, flag, fragment};

const LARGEST_ALIGNMENT: u32 = 0x1_0000;
/// In the action of an assertion.
const IS_ERROR: u32 = 1;

/// [`DebugInfo::With`] adds the object's [`super::debug::DebugTables`] as an annex, if it has any.
pub fn read_object(path: &Path, bytes: &[u8], cpu: &Cpu, wanted: DebugInfo) -> Fallible<Object, Place> {
    ObjectReader::new(path, bytes, cpu).and_then(|reader| reader.read(wanted)).map_err(|why| damaged(path, why))
}

/// Calls `found` with each name that an object exports.
pub(super) fn export_names<'a>(object: &'a [u8], mut found: impl FnMut(&'a [u8])) -> Parsed<()> {
    let strings = Bytes::table(object, Table::Strings)?.list(Bytes::string)?;
    let mut table = Bytes::table(object, Table::Exports)?;
    for _ in 0..table.count()? {
        let flags = table.number()?;
        table.take(1 + (flags & flag::TABLE_COUNT) as usize)?;
        found(table.item(&strings)?);
        if flags & flag::EXPRESSION == 0 {
            table.long()?;
        } else {
            skip(&mut table)?;
        }
        if flags & flag::HAS_SIZE != 0 {
            table.number()?;
        }
        table.skip_list()?;
        table.skip_list()?;
    }
    Ok(())
}

/// A line record, with its span once something has needed that.
#[derive(Clone, Copy)]
struct SourceLine {
    file: usize,
    number: u32,
    is_assembly: bool,
    span: Span,
}

pub(super) struct ObjectReader<'a> {
    bytes: &'a [u8],
    pub object: Object,
    pub strings: Vec<&'a [u8]>,
    pub files: Vec<FileNote>,
    pub expressions: ExpressionReader,
    pub exports: Vec<SymbolId>,
    lines: Vec<SourceLine>,
    total_bytes: u64,
}

impl<'a> ObjectReader<'a> {
    fn new(path: &Path, bytes: &'a [u8], cpu: &Cpu) -> Parsed<Self> {
        let strings = Bytes::table(bytes, Table::Strings)?.list(Bytes::string)?;
        let files = Bytes::table(bytes, Table::Files)?.list(|table| {
            let name = table
                .item(&strings)
                .ok()
                .filter(|name| name.len() <= LONGEST_NAME)
                .ok_or("it has a wrong file name")?;
            Ok(FileNote {
                path: PathBuf::from(&*String::from_utf8_lossy(name)),
                modified: table.long()?,
                size: table.number()?,
            })
        })?;
        let lines = Bytes::table(bytes, Table::Lines)?.list(|table| {
            let number = table.number()?;
            let _column = table.number()?;
            let file = table.index(files.len())?;
            let kind = table.number()?;
            table.skip_list()?;
            Ok(SourceLine { file, number, is_assembly: kind == 0, span: Span::NONE })
        })?;
        let mut object = Object::new(path, cpu.clone());
        object.exprs.integer = Integer::Wrapping(64);
        // A field for each size of unsigned fragment, and then for each size of signed one.
        let fields = [8, 16, 24, 32].map(|bits| cpu.data_field(bits));
        for field in fields {
            object.fields.push(Field { min: 0, ..field });
        }
        for field in fields {
            object.fields.push(Field { max: !field.min, ..field });
        }
        Ok(Self {
            bytes,
            object,
            strings,
            files,
            expressions: ExpressionReader::default(),
            exports: Vec::new(),
            lines,
            total_bytes: 0,
        })
    }

    pub fn table(&self, table: Table) -> Parsed<Bytes<'a>> {
        Bytes::table(self.bytes, table)
    }

    fn read(mut self, wanted: DebugInfo) -> Parsed<Object> {
        self.expressions.imports = self.table(Table::Imports)?.list(|table| self.import(table))?.len();
        self.expressions.sections = self.table(Table::Segments)?.count()?;
        self.object.sections = self.table(Table::Segments)?.list(|table| self.section(table))?.into_iter().collect();
        self.exports = self.table(Table::Exports)?.list(|table| self.export(table))?;
        self.object.assertions = self.table(Table::Assertions)?.list(|table| self.assertion(table))?;
        let has_debug_info = self.bytes[FLAGS_OFFSET] & HAS_DEBUG_INFO != 0;
        if wanted == DebugInfo::With && has_debug_info {
            let tables = self.debug_tables()?;
            self.object.annexes.push(Box::new(tables));
        }
        self.object.annexes.push(Box::new(self.expressions.requests));
        Ok(self.object)
    }

    fn name(&mut self, table: &mut Bytes) -> Parsed<Name> {
        Ok(self.object.names.intern(table.item(&self.strings)?))
    }

    /// Reads a list of line records, and gives the place of the last that is a line of assembly source.
    fn place(&mut self, table: &mut Bytes) -> Parsed<Span> {
        let mut best = None;
        for _ in 0..table.count()? {
            let index = table.index(self.lines.len())?;
            if best.is_none() || self.lines[index].is_assembly {
                best = Some(index);
            }
        }
        let Some(line) = best.map(|index| &mut self.lines[index]) else { return Ok(Span::NONE) };
        if line.span == Span::NONE {
            line.span =
                self.object.sources.add_line_reference(&self.files[line.file].path, line.number).unwrap_or_default();
        }
        Ok(line.span)
    }

    /// Reads where a symbol is declared and where it is used, and adds it.
    fn add_symbol(&mut self, table: &mut Bytes, name: Name, declared: Declared) -> Parsed<SymbolId> {
        let span = self.place(table)?;
        table.skip_list()?;
        let id = self.object.symbols.add_version(ScopeId::GLOBAL, name, span);
        let symbol = &mut self.object.symbols[id];
        symbol.binding = Binding::Global;
        symbol.is_referenced = true;
        symbol.attributes = declared.attributes();
        Ok(id)
    }

    fn import(&mut self, table: &mut Bytes) -> Parsed<SymbolId> {
        let address_bytes = table.byte()?;
        let name = self.name(table)?;
        self.add_symbol(table, name, Declared { address_bytes, is_label: false })
    }

    /// Reads a constant or an expression, as `flags` say.
    pub fn value(&mut self, table: &mut Bytes, flags: u32) -> Parsed<Expr> {
        if flags & flag::EXPRESSION == 0 {
            return Ok(Expr::number(table.long()?.into()));
        }
        self.expressions.read(table, &mut self.object)
    }

    fn export(&mut self, table: &mut Bytes) -> Parsed<SymbolId> {
        let flags = table.number()?;
        let address_bytes = table.byte()?;
        let entries = table.take((flags & flag::TABLE_COUNT) as usize)?;
        let name = self.name(table)?;
        let value = self.value(table, flags)?;
        if flags & flag::HAS_SIZE != 0 {
            table.number()?;
        }
        let is_label = flags & flag::LABEL != 0;
        let symbol = self.add_symbol(table, name, Declared { address_bytes, is_label })?;
        self.object.symbols[symbol].definition = Definition::Expr(value);
        if is_label && let wes_core::Term::Section(section) = value.term {
            self.object.symbols[symbol].section = Some(section);
        }
        let entry =
            |byte: &u8| TableEntry { symbol, table: byte >> PRIORITY_BITS, priority: byte % (1 << PRIORITY_BITS) + 1 };
        self.expressions.requests.table_entries.extend(entries.iter().map(entry));
        Ok(symbol)
    }

    fn assertion(&mut self, table: &mut Bytes) -> Parsed<Assertion> {
        let condition = self.expressions.read(table, &mut self.object)?;
        let level = if table.number()? & IS_ERROR == 0 { Level::Warning } else { Level::Error };
        let message = wes_core::text::brief(table.item(&self.strings)?).into_owned();
        Ok(Assertion::required(condition, level, message, self.place(table)?))
    }

    fn section(&mut self, table: &mut Bytes) -> Parsed<ObjectSection> {
        let _length = table.long()?;
        let name = self.name(table)?;
        let _flags = table.number()?;
        let size = table.number()?;
        self.total_bytes += u64::from(size);
        if self.total_bytes > limits::IMAGE_BYTES {
            return Err("its segments are larger than the limit of 256 MiB");
        }
        let mut header = SectionHeader::new(name, SectionKind::Contents, Origin::Floating, Span::NONE);
        header.align = table.number()?;
        if !(1..=LARGEST_ALIGNMENT).contains(&header.align) {
            return Err("a segment's alignment is wrong");
        }
        header.attributes = Declared { address_bytes: table.byte()?, is_label: false }.attributes();
        let mut section = ObjectSection { size, ..ObjectSection::new(header) };
        for _ in 0..table.count()? {
            self.fragment(table, &mut section)?;
        }
        if section.bytes.len() == size as usize { Ok(section) } else { Err("a segment's size is wrong") }
    }

    fn fragment(&mut self, table: &mut Bytes, section: &mut ObjectSection) -> Parsed<()> {
        let kind = table.byte()?;
        let offset = section.bytes.len() as u32;
        match (kind & !fragment::SIZE_MASK, kind & fragment::SIZE_MASK) {
            (fragment::LITERAL, _) => section.bytes.extend_from_slice(table.string()?),
            (fragment::FILL, _) => {
                let end = offset
                    .checked_add(table.number()?)
                    .filter(|&end| end <= section.size)
                    .ok_or("a segment's size is wrong")?;
                section.bytes.resize(end as usize, 0);
                section.gaps.push(offset..end);
            }
            (sign @ (fragment::UNSIGNED | fragment::SIGNED), size @ 1..=fragment::LARGEST_SIZE) => {
                let expr = self.expressions.read(table, &mut self.object)?;
                let first_field = if sign == fragment::SIGNED { fragment::LARGEST_SIZE } else { 0 };
                let field = FieldId((first_field + size - 1).into());
                section.relocations.push(Fixup {
                    expr,
                    span: self.place(table)?,
                    offset,
                    field,
                    rule: RangeRule::AsField,
                });
                section.bytes.extend_from_slice(&[0; fragment::LARGEST_SIZE as usize][..size.into()]);
                return Ok(());
            }
            _ => return Err("it has an unknown kind of fragment"),
        }
        table.skip_list()
    }
}
