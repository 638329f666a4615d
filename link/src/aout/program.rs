//! Writing a linked a.out.

use wes_core::{Binding, Expr, Fallible, Place, error};

use super::archive::MemberName;
use super::placement::{BLOCK, ENDS, contents, round_up};
use super::{
    ABSOLUTE, BSS, DATA_SEGMENT, FILE_NAME, GLOBAL, Header, Magic, SEGMENTS, TEXT, UNDEFINED, misplaced, push_symbol,
};
use crate::linker::{Definer, ObjectId, Program};

/// Which symbols a program goes without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strip {
    Locals,
    All,
}

/// A program as `ld` writes it.
pub fn write_program(program: &mut Program, magic: Magic, strip: Option<Strip>) -> Fallible<Vec<u8>, Place> {
    for global in program.globals.iter().filter(|global| global.definer == Definer::Nothing) {
        let unused =
            error(None, format!("`{}` is declared `.globl`, but nothing defines it", program.names.show(global.name)));
        let help = "if it is there to draw in a library member, name that library again at the end";
        program.diagnostics.push(unused.help(help).warning());
    }
    let mut symbols = Vec::new();
    if strip.is_none() {
        for object in program.objects.ids() {
            push_locals(program, object, &mut symbols);
        }
    }
    if strip != Some(Strip::All) {
        push_globals(program, &mut symbols);
    }
    let (header, contents) = lay_out(program, magic)?;
    let header = Header { symbols_size: symbols.len(), is_linked: true, ..header };
    Ok([header.to_bytes()?, contents, symbols].concat())
}

/// Only the header, the text and the data.
pub fn write_bare(program: &Program) -> Fallible<Vec<u8>, Place> {
    let (header, contents) = lay_out(program, Magic::Plain)?;
    Ok([header.to_bytes()?, contents].concat())
}

/// The text and the data, and a header for them alone.
fn lay_out(program: &Program, magic: Magic) -> Fallible<(Header, Vec<u8>), Place> {
    let mut next = 0;
    let mut segments = [const { Vec::new() }; SEGMENTS.len()];
    for (segment, bytes) in segments.iter_mut().enumerate() {
        if segment == DATA_SEGMENT {
            next = magic.data_start(next);
        }
        for output in program.outputs.iter().filter(|output| output.name == SEGMENTS[segment]) {
            if output.addresses.run != next {
                let first = output.inputs.first();
                let place = first.and_then(|&at| program.place_of(at.object, program.section(at).header.span));
                return Err(misplaced(place, segment));
            }
            bytes.extend(contents(program, output));
            next += output.size;
        }
    }
    let [mut text, data, bss] = segments;
    if magic != Magic::Plain {
        text.resize(round_up(text.len() as i64, BLOCK) as usize, 0);
    }
    let segment_sizes = [text.len(), data.len(), bss.len()].map(|size| size as i64);
    text.extend(data);
    Ok((Header { magic, segment_sizes, symbols_size: 0, is_linked: false }, text))
}

fn push_locals(program: &mut Program, id: ObjectId, table: &mut Vec<u8>) {
    let linked = &program.objects[id];
    let file = linked.object.path.file_name().unwrap_or_default().as_encoded_bytes();
    let name = linked.object.annex().map_or(file, |MemberName(name)| name);
    push_symbol(table, name, FILE_NAME, linked.addresses.first().copied().flatten().map_or(0, |text| text.run));
    for symbol in linked.object.symbols.all.ids() {
        if program.objects[id].object.symbols[symbol].binding == Binding::Local {
            let value = program.evaluate(id, Expr::symbol(symbol)).unwrap_or(0);
            let object = &program.objects[id].object;
            let symbol = &object.symbols[symbol];
            push_symbol(table, object.names.bytes(symbol.name), symbol.attributes as u16, value);
        }
    }
}

fn push_globals(program: &mut Program, table: &mut Vec<u8>) {
    for global in program.globals.ids() {
        let value = program.global_value(global).unwrap_or(0);
        let name = program.names.bytes(program.globals[global].name);
        let kind = match program.globals[global].definer {
            Definer::Object(object, symbol) => program.objects[object].object.symbols[symbol]
                .section
                .map_or(ABSOLUTE, |section| TEXT + section.0 as u16),
            Definer::Placement => ENDS.iter().position(|end| *end == name).map_or(BSS, |segment| TEXT + segment as u16),
            Definer::Nothing | Definer::Common { .. } => UNDEFINED,
        };
        push_symbol(table, name, GLOBAL | kind, value);
    }
}
