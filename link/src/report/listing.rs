//! The listing: each source line with its final address, its bytes and, where the CPU's table has them, its cycles.

use std::io::Write;
use std::path::Path;

use wes_core::{ByteOrder, Cycles, LineRecord, Via};

use super::{Located, Numerals};

/// The widths of the columns.
struct Columns {
    numerals: Numerals,
    order: ByteOrder,
    /// Bytes are shown in groups of this many.
    group: usize,
    group_digits: u32,
    groups_per_row: usize,
    has_cycles: bool,
}

pub fn write(objects: &[Located], numerals: Numerals) -> Vec<u8> {
    let mut out = Vec::new();
    for located in objects.iter().filter(|located| !located.object.lines.is_empty()) {
        let cpu = &located.object.cpu;
        let group = if numerals.is_octal() { 2 } else { cpu.unit_bytes() as usize };
        let columns = Columns {
            numerals,
            order: cpu.byte_order,
            group,
            group_digits: (group as u32 * 8).div_ceil(numerals.bits),
            groups_per_row: if group == 1 { 4 } else { 3 },
            has_cycles: located.object.lines.iter().any(|line| line.cycles.least > 0),
        };
        columns.object(located, &mut out);
    }
    out
}

impl Columns {
    fn object(&self, located: &Located, out: &mut Vec<u8>) {
        let object = located.object;
        let sources = &located.object.sources;
        // A line without bytes shows the label or constant that it defines.
        let defined = object.symbols.all.entries().filter(|(_, symbol)| symbol.is_defined());
        let mut defined: Vec<_> = defined
            .filter_map(|(id, symbol)| Some((symbol.span.start, located.values[id]?, symbol.section.is_some())))
            .collect();
        defined.sort_unstable();
        let (mut file, mut previous): (Option<&Path>, _) = (None, None);
        for line in object.lines.iter().filter(|line| !line.hidden) {
            let Some((path, number)) = sources.line(line.span.start) else { continue };
            let depth = sources.callers(line.span.start).take(9).take_while(|(via, _)| *via != Via::Include).count();
            if depth == 0 && file.replace(path).is_none_or(|file| file.as_os_str() != path.as_os_str()) {
                let _ = writeln!(out, "{}{}:", if out.is_empty() { "" } else { "\n" }, path.display());
            }
            let bytes = object.sections[line.section]
                .bytes
                .get(line.bytes.start as usize..line.bytes.end as usize)
                .unwrap_or_default();
            let symbol = defined
                .get(defined.partition_point(|(at, ..)| *at < line.span.start))
                .filter(|(at, ..)| line.span.contains(*at));
            let start = out.len();
            let address = located.address(line.address);
            let (first, rest) = bytes.split_at(bytes.len().min(self.group * self.groups_per_row));
            match symbol {
                _ if !line.bytes.is_empty() => self.row(address, first, out),
                Some(&(_, value, true)) => self.row(value, &[], out),
                Some(&(_, value, false)) => drop(write!(
                    out,
                    "{:width$}  = {}",
                    "",
                    self.numerals.show(value),
                    width = self.numerals.address_digits as usize
                )),
                None => {}
            }
            // Statements that share a line show its text once.
            let text = if previous.replace(line.span) == Some(line.span) && depth == 0 {
                &[][..]
            } else {
                sources.bytes(line.span)
            };
            self.source(line, (number, depth), text, start, out);
            self.more_rows(address + object.cpu.units(first.len() as u32), rest, object.cpu.unit_bytes() as usize, out);
        }
    }

    fn row(&self, address: i64, bytes: &[u8], out: &mut Vec<u8>) {
        self.numerals.push(out, address as u64, self.numerals.address_digits);
        out.push(b' ');
        for group in bytes.chunks(self.group) {
            let word = self.order.read(group);
            out.push(b' ');
            self.numerals.push(
                out,
                word,
                if group.len() == self.group {
                    self.group_digits
                } else {
                    (group.len() as u32 * 8).div_ceil(self.numerals.bits)
                },
            );
        }
    }

    /// Completes the row that began at `start` with the cycles, the line's number, a `+` if it is expanded, and its text.
    fn source(&self, line: &LineRecord, (number, depth): (u32, usize), text: &[u8], start: usize, out: &mut Vec<u8>) {
        let mut column =
            start + self.numerals.address_digits as usize + 1 + self.groups_per_row * (self.group_digits as usize + 1);
        let mut right_aligned = |text: &[u8], width: usize, out: &mut Vec<u8>| {
            column += width;
            out.resize((out.len() + 1).max(column - text.len().min(width)), b' ');
            out.extend_from_slice(text);
        };
        let Cycles { least, most } = line.cycles;
        let mut digits = itoa::Buffer::new();
        match least {
            _ if !self.has_cycles => {}
            0 => right_aligned(b"", 6, out),
            _ if most > least => right_aligned(format!("{least}-{most}").as_bytes(), 6, out),
            _ => right_aligned(digits.format(least).as_bytes(), 6, out),
        }
        right_aligned(digits.format(number).as_bytes(), 7, out);
        out.extend_from_slice(if depth > 0 { b"+ " } else { b"  " });
        out.extend_from_slice(text);
        out.truncate(start + out[start..].trim_ascii_end().len());
        out.push(b'\n');
    }

    /// The bytes that did not fit beside the source. A `*` stands for rows like the one before.
    fn more_rows(&self, address: i64, bytes: &[u8], unit: usize, out: &mut Vec<u8>) {
        let size = self.group * self.groups_per_row;
        let mut previous = &[][..];
        let mut repeats = 0;
        for (index, row) in bytes.chunks(size).enumerate() {
            repeats = if std::mem::replace(&mut previous, row) == row { repeats + 1 } else { 0 };
            if repeats == 0 || (index + 1) * size >= bytes.len() {
                self.row(address + (index * size / unit) as i64, row, out);
                out.push(b'\n');
            } else if repeats == 1 {
                out.extend_from_slice(b"*\n");
            }
        }
    }
}
