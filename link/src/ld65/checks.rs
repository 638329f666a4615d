//! What ld65 asks of imports, even of those that no byte of the output uses.

use wes_core::annex::Declared;
use wes_core::{Base, Unknown, error};

use crate::cc65::size_name;
use crate::linker::{Definer, Program};

pub fn check_imports(program: &mut Program) {
    for (id, linked) in program.objects.entries() {
        for (symbol, import) in
            linked.object.symbols.all.entries().filter(|(_, symbol)| !symbol.is_defined() && symbol.is_referenced)
        {
            let Some(global) = linked.globals[symbol].map(|global| &program.globals[global]) else { continue };
            let diagnostic = match global.definer {
                _ if program.diagnostics.stopped() => return,
                Definer::Nothing if global.is_required => {
                    program.explain((id, Unknown::Needs(Base::Symbol(symbol))), id, import.span)
                }
                Definer::Object(definer, export) => {
                    let export = &program.objects[definer].object.symbols[export];
                    let [imported, exported] =
                        [import, export].map(|symbol| Declared::from_attributes(symbol.attributes).address_bytes);
                    if imported == exported || imported.min(exported) == 0 {
                        continue;
                    }
                    let name = program.names.show(global.name);
                    let imported = size_name(imported);
                    let exported = size_name(exported);
                    error(
                        program.place_of(id, import.span),
                        format!("`{name}` is imported as {imported}, but exported as {exported}"),
                    )
                    .label(program.place_of(definer, export.span), "exported from here")
                    .help(format!("write `{name}: {exported}` in the import"))
                    .warning()
                }
                _ => continue,
            };
            program.diagnostics.push(diagnostic);
        }
    }
}
