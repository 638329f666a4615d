//! Symbol files.

use std::io::Write;

use super::{Located, Numerals};

pub struct Entry {
    pub value: i64,
    /// With the names of its scopes.
    pub name: Vec<u8>,
    pub is_label: bool,
}

/// Every named symbol that a source or object defines, by value and then by name.
pub fn entries(objects: &[Located]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for Located { object, values, .. } in objects {
        for (id, symbol) in object.symbols.all.entries() {
            let is_predefined =
                symbol.span == wes_core::Span::NONE && !object.lines.is_empty() && symbol.section.is_none();
            let is_listed = symbol.is_defined() && !is_predefined && object.symbols.is_current(id);
            if let Some(value) = values[id]
                && is_listed
                && !object.names.bytes(symbol.name).is_empty()
            {
                entries.push(Entry {
                    value,
                    name: object.symbols.qualified_name(id, &object.names),
                    is_label: symbol.section.is_some(),
                });
            }
        }
    }
    entries.sort_by(|left, right| (left.value, &left.name).cmp(&(right.value, &right.name)));
    entries
}

/// One line each: the value, `label` or `constant`, and the name.
pub fn plain(entries: &[Entry], numerals: Numerals) -> Vec<u8> {
    let mut out = Vec::new();
    for Entry { value, name, is_label } in entries {
        out.extend_from_slice(numerals.show(*value).as_bytes());
        out.extend_from_slice(if *is_label { b"  label     " } else { b"  constant  " });
        out.extend(name.iter().map(|&byte| if byte.is_ascii_control() { b'?' } else { byte }));
        out.push(b'\n');
    }
    out
}

/// Commands for the monitor of the VICE emulator, which other 6502 tools read too. Only values that could be addresses.
pub fn vice(entries: &[Entry], memory_size: i64) -> Vec<u8> {
    let mut out = Vec::new();
    for Entry { value, name, .. } in entries.iter().filter(|entry| (0..memory_size).contains(&entry.value)) {
        let _ = write!(out, "al {value:06X} .");
        // Anything else in a name could end the command, or start another.
        out.extend(name.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte } else { b'_' }));
        out.push(b'\n');
    }
    out
}
