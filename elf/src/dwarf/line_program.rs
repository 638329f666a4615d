//! Encoding the line table as a program for DWARF's line state machine (DWARF 5, section 6.2).

use gimli::constants::*;
use wes_core::Assembler;

use super::lines::{Row, Sequence};
use super::{ADDRESS_SIZE, Record, SEGMENT_SIZE, address};
use crate::DwarfTraits;

/// A *special* opcode adds a row after moving on by some instructions, and by one of `LINE_RANGE` numbers of lines
/// from `LINE_BASE` up. These are the values that GNU as uses.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u32 = 14;
const FIRST_SPECIAL_OPCODE: u32 = 13;
/// How many operands each opcode below the special ones has.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
/// How many instructions `DW_LNS_const_add_pc` moves on by.
const CONSTANT_STEP: u32 = (255 - FIRST_SPECIAL_OPCODE) / LINE_RANGE;

/// Writes the header up to its folders and files. Gives its length for [`Record::close_length`].
pub fn open_header(version: u8, traits: DwarfTraits, out: &mut Record) -> usize {
    const OPERATIONS_PER_INSTRUCTION: u8 = 1;
    const ROWS_ARE_STATEMENTS: u8 = 1;
    out.half_word(version.into());
    if version >= 5 {
        out.byte(ADDRESS_SIZE).byte(SEGMENT_SIZE);
    }
    let header = out.open_length();
    out.byte(traits.code_step);
    if version >= 4 {
        out.byte(OPERATIONS_PER_INSTRUCTION);
    }
    out.push(&[ROWS_ARE_STATEMENTS, LINE_BASE as u8, LINE_RANGE as u8, FIRST_SPECIAL_OPCODE as u8]);
    out.push(&OPERAND_COUNTS);
    header
}

pub fn write_sequence(sequence: &Sequence, asm: &Assembler, traits: DwarfTraits, out: &mut Record) {
    let step = u32::from(traits.code_step);
    let mut last = Row { file: 1, line: 1, ..Row::default() };
    let mut reached = None;
    for &(location, row) in &sequence.rows {
        write_changes(&last, &row, out);
        let offset = asm.offset(location);
        let distance = reached.map(|reached| offset - reached);
        // Setting the address is the only way to start the views afresh where it has not moved.
        let distance = distance.filter(|&distance| distance % step == 0 && (distance != 0 || !row.resets_view));
        if distance.is_none() {
            extended(out, DW_LNE_set_address, ADDRESS_SIZE).address(address(asm, location));
        }
        add_row(i64::from(row.line) - i64::from(last.line), distance.unwrap_or(0) / step, out);
        last = row;
        reached = Some(offset);
    }
    match (asm.offset(sequence.end) - reached.unwrap_or(0)) / step {
        0 => &mut *out,
        CONSTANT_STEP => out.byte(DW_LNS_const_add_pc.0),
        steps => out.byte(DW_LNS_advance_pc.0).unsigned(steps),
    };
    extended(out, DW_LNE_end_sequence, 0);
}

/// Starts an extended opcode, whose operands take `size` bytes.
fn extended(out: &mut Record, opcode: DwLne, size: u8) -> &mut Record {
    out.push(&[0, 1 + size, opcode.0])
}

/// Sets all that a row says but its address and its line.
#[inline]
fn write_changes(last: &Row, row: &Row, out: &mut Record) {
    if row.file != last.file {
        out.byte(DW_LNS_set_file.0).unsigned(row.file);
    }
    if row.column != last.column {
        out.byte(DW_LNS_set_column.0).unsigned(row.column);
    }
    if row.discriminator != 0 {
        let leb128_size = row.discriminator.ilog2() as u8 / 7 + 1;
        extended(out, DW_LNE_set_discriminator, leb128_size).unsigned(row.discriminator);
    }
    if row.isa != last.isa {
        out.byte(DW_LNS_set_isa.0).unsigned(row.isa);
    }
    let switches = [
        (row.is_no_statement != last.is_no_statement, DW_LNS_negate_stmt),
        (row.marks.basic_block, DW_LNS_set_basic_block),
        (row.marks.prologue_end, DW_LNS_set_prologue_end),
        (row.marks.epilogue_begin, DW_LNS_set_epilogue_begin),
    ];
    for (applies, opcode) in switches {
        if applies {
            out.byte(opcode.0);
        }
    }
}

/// Moves on by some lines and instructions, and adds a row.
#[inline]
fn add_row(mut lines: i64, steps: u32, out: &mut Record) {
    let is_far = !(LINE_BASE..LINE_BASE + i64::from(LINE_RANGE)).contains(&lines);
    if is_far {
        out.byte(DW_LNS_advance_line.0).signed(lines);
        lines = 0;
    }
    let without_steps = (lines - LINE_BASE) as u32 + FIRST_SPECIAL_OPCODE;
    let special = |steps: u32| u8::try_from(steps.checked_mul(LINE_RANGE)?.checked_add(without_steps)?).ok();
    if lines == 0 && steps == 0 {
        out.byte(DW_LNS_copy.0);
    } else if let Some(opcode) = special(steps) {
        out.byte(opcode);
    } else if let Some(opcode) = steps.checked_sub(CONSTANT_STEP).and_then(special) {
        out.byte(DW_LNS_const_add_pc.0).byte(opcode);
    } else {
        out.byte(DW_LNS_advance_pc.0).unsigned(steps);
        out.byte(if is_far { DW_LNS_copy.0 } else { without_steps as u8 });
    }
}
