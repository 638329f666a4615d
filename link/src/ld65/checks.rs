//! What ld65 asks of imports, even of those that no byte of the output uses.

use wes_core::annex::Declared;
use wes_core::{Base, Diagnostic, Place, SymbolId, Unknown, error};

use crate::cc65::size_name;
use crate::linker::{Definer, ObjectId, Program};

pub fn check_imports(program: &mut Program) {
    for object in program.objects.ids() {
        for symbol in program.object(object).symbols.all.ids() {
            if let Some(complaint) = check_import(program, object, symbol) {
                if program.diagnostics.stopped() {
                    return;
                }
                program.diagnostics.push(complaint);
            }
        }
    }
}

/// `None` if the symbol is no import, or a sound one.
fn check_import(program: &Program, object: ObjectId, symbol: SymbolId) -> Option<Box<Diagnostic<Place>>> {
    let import = &program.object(object).symbols[symbol];
    if import.is_defined() || !import.is_referenced {
        return None;
    }
    let global = &program.globals[program.objects[object].globals[symbol]?];
    if global.definer == Definer::Nothing && global.is_required {
        return Some(program.explain((object, Unknown::Needs(Base::Symbol(symbol))), object, import.span));
    }
    let Definer::Object(definer, export) = global.definer else { return None };
    let export = &program.object(definer).symbols[export];
    let imported = Declared::from_attributes(import.attributes).address_bytes;
    let exported = Declared::from_attributes(export.attributes).address_bytes;
    if imported == exported || imported == 0 || exported == 0 {
        return None;
    }
    let name = program.names.show(global.name);
    let imported = size_name(imported);
    let exported = size_name(exported);
    let clash = error(
        program.place_of(object, import.span),
        format!("`{name}` is imported as {imported}, but exported as {exported}"),
    )
    .label(program.place_of(definer, export.span), "exported from here")
    .help(format!("write `{name}: {exported}` in the import"));
    Some(clash.warning())
}
