//! The compilation unit through which a debugger finds the line table of a source that describes none itself.

use gimli::constants::*;
use wes_core::{Assembler, Binding, Definition, Expr, Location, SymbolId};

use super::{ADDRESS_SIZE, Record, SEGMENT_SIZE, address, section, string};
use crate::{ElfSections, is_function};

/// The numbers of the two abbreviations.
const UNIT: u8 = 1;
const FUNCTION: u8 = 2;
/// Ends a list of attributes, of children or of abbreviations.
const END: u8 = 0;
/// The version of `.debug_aranges`.
const LOOKUP_VERSION: u16 = 2;
/// Debuggers take this code for any assembly language.
const ASSEMBLY: DwLang = DW_LANG_Mips_Assembler;

pub struct Source {
    pub path: Vec<u8>,
    pub folder: Vec<u8>,
}

/// The start and the end of a section's code.
type Extent = (Expr, Expr);

/// `ends` are the ends of the sections that have rows in the line table.
pub fn emit(asm: &mut Assembler, version: u8, line_table: Expr, ends: &[Location], source: &Source) {
    let extents: Vec<Extent> =
        ends.iter().map(|&end| (address(asm, asm.start_of(end.section)), address(asm, end))).collect();
    let [info, abbreviation_section, lookup] =
        [".debug_info", ".debug_abbrev", ".debug_aranges"].map(|name| section(asm, name, 0));
    let abbreviations = abbreviations(version, &extents).emit(asm, abbreviation_section);

    let mut out = Record::default();
    let whole = out.open_length();
    out.half_word(version.into());
    match version {
        5.. => out.byte(DW_UT_compile.0).byte(ADDRESS_SIZE).address(abbreviations),
        _ => out.address(abbreviations).byte(ADDRESS_SIZE),
    };
    out.byte(UNIT).address(line_table);
    match extents[..] {
        [(start, end)] => out.address(start).address(end),
        _ => out.word(0).address(ranges(asm, version, &extents)),
    };
    let producer = concat!("wes ", env!("CARGO_PKG_VERSION"));
    for text in [&source.path[..], &source.folder, producer.as_bytes()] {
        out.address(string(asm, ".debug_str", text));
    }
    out.half_word(ASSEMBLY.0);
    for symbol in asm.symbols.all.ids() {
        describe_function(asm, symbol, &mut out);
    }
    out.byte(END).close_length(whole);
    let unit = out.emit(asm, info);

    asm.header_mut(lookup).align = 2 * u32::from(ADDRESS_SIZE);
    lookup_table(unit, &extents).emit(asm, lookup);
}

fn abbreviations(version: u8, extents: &[Extent]) -> Record {
    let offset = if version >= 4 { DW_FORM_sec_offset } else { DW_FORM_data4 };
    let unit = [
        (DW_AT_stmt_list, offset),
        (DW_AT_low_pc, DW_FORM_addr),
        if extents.len() == 1 { (DW_AT_high_pc, DW_FORM_addr) } else { (DW_AT_ranges, offset) },
        (DW_AT_name, DW_FORM_strp),
        (DW_AT_comp_dir, DW_FORM_strp),
        (DW_AT_producer, DW_FORM_strp),
        (DW_AT_language, DW_FORM_data2),
    ];
    let function = [
        (DW_AT_name, DW_FORM_strp),
        (DW_AT_external, DW_FORM_flag),
        (DW_AT_low_pc, DW_FORM_addr),
        (DW_AT_high_pc, DW_FORM_addr),
    ];
    let mut out = Record::default();
    let mut abbreviate = |number: u8, tag: DwTag, children: DwChildren, attributes: &[(DwAt, DwForm)]| {
        out.byte(number).unsigned(tag.0).byte(children.0);
        for (attribute, form) in attributes {
            out.unsigned(attribute.0).unsigned(form.0);
        }
        out.push(&[END, END]);
    };
    abbreviate(UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes, &unit);
    abbreviate(FUNCTION, DW_TAG_subprogram, DW_CHILDREN_no, &function);
    out.byte(END);
    out
}

/// Adds an entry for a symbol, if it is a function with a size.
fn describe_function(asm: &mut Assembler, id: SymbolId, out: &mut Record) {
    let symbol = asm.symbols[id].clone();
    if is_function(&symbol)
        && let Definition::Label(start) = symbol.definition
        && let Some(&size @ 1..) = asm.elf().sizes.get(&id)
    {
        let name = asm.names.bytes(symbol.name).to_vec();
        let start = address(asm, start);
        let is_external = symbol.binding != Binding::Local;
        out.byte(FUNCTION).address(string(asm, ".debug_str", &name)).byte(is_external.into());
        out.address(start).address(start.plus(size.into()));
    }
}

/// The table that leads from an address to its unit.
fn lookup_table(unit: Expr, extents: &[Extent]) -> Record {
    let mut out = Record::default();
    let whole = out.open_length();
    out.half_word(LOOKUP_VERSION).address(unit).byte(ADDRESS_SIZE).byte(SEGMENT_SIZE);
    // The pairs are aligned to their own size.
    out.word(0);
    for &(start, end) in extents {
        out.address(start).word(end.addend as u32);
    }
    out.word(0).word(0).close_length(whole);
    out
}

/// Writes a list of ranges, and gives its address.
fn ranges(asm: &mut Assembler, version: u8, extents: &[Extent]) -> Expr {
    const NO_OFFSET_ENTRIES: u32 = 0;
    let mut out = Record::default();
    if version < 5 {
        for &(start, end) in extents {
            out.address(start).address(end);
        }
        let section = section(asm, ".debug_ranges", 0);
        return out.word(0).word(0).emit(asm, section);
    }
    let whole = out.open_length();
    out.half_word(5).byte(ADDRESS_SIZE).byte(SEGMENT_SIZE).word(NO_OFFSET_ENTRIES);
    let header_size = out.bytes.len();
    for &(start, end) in extents {
        out.byte(DW_RLE_start_length.0).address(start).unsigned(end.addend);
    }
    out.byte(DW_RLE_end_of_list.0).close_length(whole);
    let section = section(asm, ".debug_rnglists", 0);
    out.emit(asm, section).plus(header_size as i64)
}
