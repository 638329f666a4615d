//! Writing a ca65 object.

use wes_core::annex::{DebugNotes, LinkRequests};
use wes_core::{Binding, Expr, Fallible, Level, Name, Names, Object, Origin, Place, SectionId, Span, SymbolId, error};

use super::bytes::Out;
use super::debug::TableBuilder;
use super::expression::{ExpressionWriter, is_truncated};
use super::{
    DebugInfo, HAS_DEBUG_INFO, HEADER_BYTES, OBJECT_MAGIC, OBJECT_VERSION, PRIORITY_BITS, TABLES, Table, address_bytes,
    declared_address_bytes, flag, flag_if, fragment, is_label,
};

/// ld65 takes no more in one fragment of fill.
const FILL_BYTES: u32 = 0xffff;
/// Room to reserve for the fragment of a relocation, and for the literal one behind it.
const BYTES_PER_RELOCATION: usize = 24;

/// The object also has debug information if its source asked for that.
pub fn write_object(object: &Object, wanted: DebugInfo) -> Fallible<Vec<u8>, Place> {
    let debug_info = if object.annex::<DebugNotes>().is_some() { DebugInfo::With } else { wanted };
    ObjectWriter::new(object, debug_info)
        .write(debug_info)
        .map_err(|diagnostic| Box::new(object.sources.report(*diagnostic)))
}

pub(super) struct ObjectWriter<'a> {
    pub object: &'a Object,
    pub expressions: ExpressionWriter<'a>,
    pub imports: Vec<SymbolId>,
    pub exports: Vec<SymbolId>,
    lines: TableBuilder<'a>,
    strings: Names,
    string_count: u32,
}

impl<'a> ObjectWriter<'a> {
    fn new(object: &'a Object, debug_info: DebugInfo) -> Self {
        let shared = object.symbols.all.entries().filter(|(_, symbol)| symbol.binding != Binding::Local);
        let shared = shared.filter(|(_, symbol)| symbol.is_defined() || symbol.is_referenced).map(|(id, _)| id);
        let (exports, imports): (Vec<_>, Vec<_>) = shared.partition(|&id| object.symbols[id].is_defined());
        let numbers =
            object.symbols.all.ids().map(|id| imports.binary_search(&id).ok().map(|number| number as u32)).collect();
        let expressions = ExpressionWriter::new(object, numbers);
        let lines = TableBuilder::new(object, debug_info);
        Self { object, expressions, imports, exports, lines, strings: Names::default(), string_count: 1 }
    }

    /// Writes the number of a string. The pool starts with the empty one, as [`Names`] does.
    pub fn string(&mut self, out: &mut Out, text: &[u8]) {
        let Name(number) = self.strings.intern(text);
        self.string_count = self.string_count.max(number + 1);
        out.number(number);
    }

    fn place(&mut self, out: &mut Out, span: Span) {
        out.list(self.lines.source_line(span).as_slice());
    }

    fn write(mut self, debug_info: DebugInfo) -> Fallible<Vec<u8>> {
        let mut tables: [Out; TABLES] = Default::default();
        tables[Table::Options as usize].count(0);
        self.segments(&mut tables[Table::Segments as usize])?;
        self.write_imports(&mut tables[Table::Imports as usize]);
        self.write_exports(&mut tables[Table::Exports as usize])?;
        self.assertions(&mut tables[Table::Assertions as usize])?;
        let lines = std::mem::replace(&mut self.lines, TableBuilder::new(self.object, DebugInfo::Without));
        self.debug_tables(&lines.finish(), &mut tables)?;
        let pool = &mut tables[Table::Strings as usize];
        pool.number(self.string_count);
        for number in 0..self.string_count {
            pool.string(self.strings.bytes(Name(number)));
        }

        let flags = if debug_info == DebugInfo::With { HAS_DEBUG_INFO } else { 0 };
        let mut file = Out([OBJECT_MAGIC, &OBJECT_VERSION.to_le_bytes(), &[flags, 0]].concat());
        file.0.reserve(HEADER_BYTES + tables.iter().map(|table| table.0.len()).sum::<usize>());
        let mut offset = HEADER_BYTES as u32;
        for table in &tables {
            file.long(offset);
            file.long(table.0.len() as u32);
            offset += table.0.len() as u32;
        }
        for table in tables.iter() {
            file.0.extend_from_slice(&table.0);
        }
        Ok(file.0)
    }

    fn segments(&mut self, out: &mut Out) -> Fallible {
        out.count(self.object.sections.len());
        for (id, section) in self.object.sections.entries() {
            if section.header.origin != Origin::Floating && section.size > 0 {
                return Err(error(section.header.span, "a ca65 object cannot give a section an address")
                    .help("leave the address to the linker's configuration"));
            }
            // The length and the number of fragments come first, and are known last.
            let start = out.0.len();
            out.0.reserve(section.bytes.len() + BYTES_PER_RELOCATION * section.relocations.len());
            let count = self.fragments(out, id)?;
            let mut head = Out::default();
            self.string(&mut head, self.object.names.bytes(section.header.name));
            let flags = 0;
            head.fields([flags, section.size, section.header.align]);
            head.byte(declared_address_bytes(section.header.attributes));
            head.count(count);
            let length = (head.0.len() + out.0.len() - start) as u32;
            out.0.splice(start..start, length.to_le_bytes().into_iter().chain(head.0));
        }
        Ok(())
    }

    /// Returns how many there are.
    fn fragments(&mut self, out: &mut Out, id: SectionId) -> Fallible<usize> {
        let section = &self.object.sections[id];
        let reserved = section.bytes.is_empty().then_some(0..section.size);
        let mut gaps = reserved.iter().chain(&section.gaps).peekable();
        let mut relocations = section.relocations.iter().peekable();
        let mut at = 0;
        let mut count = 0;
        while at < section.size {
            count += 1;
            if let Some(relocation) = relocations.next_if(|relocation| relocation.offset <= at) {
                let field = &self.object.fields[relocation.field];
                let is_signed = field.relative.is_some() && !is_truncated(field, relocation.rule);
                let kind = if is_signed { fragment::SIGNED } else { fragment::UNSIGNED };
                out.byte(kind | field.size);
                self.expressions.write_relocation(out, id, relocation)?;
                self.place(out, relocation.span);
                at += u32::from(field.size);
                continue;
            }
            if let Some(gap) = gaps.peek().filter(|gap| gap.start <= at) {
                let length = (gap.end - at).min(FILL_BYTES);
                out.byte(fragment::FILL);
                out.number(length);
                at += length;
                gaps.next_if(|gap| gap.end == at);
            } else {
                let stops = [gaps.peek().map(|gap| gap.start), relocations.peek().map(|relocation| relocation.offset)];
                let end = stops.into_iter().flatten().fold(section.size, u32::min);
                out.byte(fragment::LITERAL);
                out.string(&section.bytes[at as usize..end as usize]);
                at = end;
            }
            out.list(&[]);
        }
        Ok(count)
    }

    fn write_imports(&mut self, out: &mut Out) {
        let object = self.object;
        out.count(self.imports.len());
        for id in self.imports.clone() {
            out.byte(address_bytes(object, id));
            self.string(out, object.names.bytes(object.symbols[id].name));
            // ld65 reports an unresolved import at the places of the second list.
            self.place(out, object.symbols[id].span);
            self.place(out, object.symbols[id].span);
        }
    }

    fn write_exports(&mut self, out: &mut Out) -> Fallible {
        let object = self.object;
        let mut entries = object.annex::<LinkRequests>().map_or(Vec::new(), |requests| requests.table_entries.clone());
        entries.sort_by_key(|entry| (entry.symbol, entry.table));
        entries.dedup_by_key(|entry| (entry.symbol, entry.table));

        let mut entries = &entries[..];
        out.count(self.exports.len());
        for id in self.exports.clone() {
            let symbol = &object.symbols[id];
            let entry_count = entries.iter().take_while(|entry| entry.symbol == id).count();
            let is_expression = self.expressions.constant(Expr::symbol(id)).is_none();
            out.number(
                flag::EXPORT
                    | entry_count as u32
                    | flag_if(is_expression, flag::EXPRESSION)
                    | flag_if(is_label(object, id), flag::LABEL),
            );
            out.byte(address_bytes(object, id));
            out.0
                .extend(entries[..entry_count].iter().map(|entry| entry.table << PRIORITY_BITS | (entry.priority - 1)));
            entries = &entries[entry_count..];
            self.string(out, object.names.bytes(symbol.name));
            self.expressions.write_value(out, Expr::symbol(id), symbol.span)?;
            self.place(out, symbol.span);
            out.list(&[]);
        }
        Ok(())
    }

    fn assertions(&mut self, out: &mut Out) -> Fallible {
        out.count(self.object.assertions.len());
        for assertion in &self.object.assertions {
            self.expressions.write(out, assertion.condition, assertion.span)?;
            out.number((assertion.level >= Level::Error).into());
            let failure = assertion.failure();
            let sentences = [vec![failure.message], failure.help].concat();
            self.string(out, sentences.join("; ").as_bytes());
            self.place(out, assertion.span);
        }
        Ok(())
    }
}
