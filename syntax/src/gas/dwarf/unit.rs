//! The compilation unit through which a debugger finds the line table of a source that describes none itself.

use wes_core::elf::is_function;
use wes_core::{Assembler, Binding, Definition, Expr, Location, SymbolId};

use super::{Record, address, section, string};

const ADDRESS: u8 = 0x01;
const DATA2: u8 = 0x05;
const DATA4: u8 = 0x06;
const FLAG: u8 = 0x0c;
const STRING: u8 = 0x0e;
const SECTION_OFFSET: u8 = 0x17;

const NAME: u8 = 0x03;
const LINE_TABLE: u8 = 0x10;
const LOW_PC: u8 = 0x11;
const HIGH_PC: u8 = 0x12;
const LANGUAGE: u8 = 0x13;
const FOLDER: u8 = 0x1b;
const PRODUCER: u8 = 0x25;
const EXTERNAL: u8 = 0x3f;
const RANGES: u8 = 0x55;

/// The code by which debuggers know any assembly language.
const ASSEMBLY: u16 = 0x8001;

pub struct Source {
    pub path: Vec<u8>,
    pub folder: Vec<u8>,
}

/// `ends` are the ends of the sections that have rows in the line table.
pub fn emit(asm: &mut Assembler, version: u8, table: Expr, ends: &[Location], source: &Source) {
    let extents: Vec<(Expr, Expr)> =
        ends.iter().map(|&end| (address(asm, asm.start_of(end.section)), address(asm, end))).collect();
    let [info, abbreviations, lookup] =
        [".debug_info", ".debug_abbrev", ".debug_aranges"].map(|name| section(asm, name, 0));
    let offset = if version >= 4 { SECTION_OFFSET } else { DATA4 };
    let extent: &[u8] = if extents.len() == 1 { &[HIGH_PC, ADDRESS] } else { &[RANGES, offset] };
    let abbreviations = Record::default()
        .push(&[1, 0x11, 1, LINE_TABLE, offset, LOW_PC, ADDRESS])
        .push(extent)
        .push(&[NAME, STRING, FOLDER, STRING, PRODUCER, STRING, LANGUAGE, DATA2, 0, 0])
        .push(&[2, 0x2e, 0, NAME, STRING, EXTERNAL, FLAG, LOW_PC, ADDRESS, HIGH_PC, ADDRESS, 0, 0, 0])
        .emit(asm, abbreviations);

    let mut out = Record::default();
    let whole = out.open_length();
    match version {
        5.. => out.push(&[version, 0, 1, 4]).address(abbreviations),
        _ => out.push(&[version, 0]).address(abbreviations).push(&[4]),
    };
    out.push(&[1]).address(table);
    match extents[..] {
        [(start, end)] => out.address(start).address(end),
        _ => out.word(0).address(ranges(asm, version, &extents)),
    };
    for text in [&source.path[..], &source.folder, concat!("wes ", env!("CARGO_PKG_VERSION")).as_bytes()] {
        out.address(string(asm, ".debug_str", text));
    }
    out.push(&ASSEMBLY.to_le_bytes());
    asm.symbols.all.ids().for_each(|id| describe_function(asm, id, &mut out));
    out.push(&[0]).close_length(whole);
    let unit = out.emit(asm, info);

    let mut out = Record::default();
    let whole = out.open_length();
    out.push(&[2, 0]).address(unit).push(&[4, 0]).word(0);
    for &(start, end) in &extents {
        out.address(start).word(end.addend as u32);
    }
    out.push(&[0; 8]).close_length(whole);
    asm.header_mut(lookup).align = 8;
    out.emit(asm, lookup);
}

fn describe_function(asm: &mut Assembler, id: SymbolId, out: &mut Record) {
    let symbol = asm.symbols[id].clone();
    if let (true, Definition::Label(start)) = (is_function(&symbol), symbol.definition)
        && let Some(&size @ 1..) = asm.elf().sizes.get(&id)
    {
        let (name, start) = (asm.names.bytes(symbol.name).to_vec(), address(asm, start));
        out.push(&[2]).address(string(asm, ".debug_str", &name)).push(&[(symbol.binding != Binding::Local).into()]);
        out.address(start).address(start.plus(size.into()));
    }
}

/// Writes a list of ranges, and gives its address.
fn ranges(asm: &mut Assembler, version: u8, extents: &[(Expr, Expr)]) -> Expr {
    const START_AND_LENGTH: u8 = 7;
    let mut out = Record::default();
    if version < 5 {
        for &(start, end) in extents {
            out.address(start).address(end);
        }
        let section = section(asm, ".debug_ranges", 0);
        return out.push(&[0; 8]).emit(asm, section);
    }
    let whole = out.open_length();
    let header = out.push(&[5, 0, 4, 0]).word(0).bytes.len();
    for &(start, end) in extents {
        out.push(&[START_AND_LENGTH]).address(start).unsigned(end.addend);
    }
    out.push(&[0]).close_length(whole);
    let section = section(asm, ".debug_rnglists", 0);
    out.emit(asm, section).plus(header as i64)
}
