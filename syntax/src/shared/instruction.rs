//! What a statement's first word may be, when the syntax itself does not know it.

use wes_core::text::{brief, nearest};
use wes_core::{Assembler, Definition, Diagnostic, Encoder, Expr, ScopeId, Span, Unit, error};

/// The error for a word that is no instruction, directive or macro. `others` are the directives and macros.
#[cold]
pub fn unknown<'a>(
    encoder: &'a dyn Encoder,
    name: &[u8],
    span: Span,
    others: impl IntoIterator<Item = &'a [u8]>,
) -> Box<Diagnostic> {
    let lower = name.to_ascii_lowercase();
    encoder.explain_missing(&lower, span).filter(|_| encoder.lookup(&lower).is_none()).unwrap_or_else(|| {
        let candidates = encoder.mnemonics().into_iter().map(str::as_bytes).chain(others);
        let what = if name.starts_with(b".") { "directive" } else { "instruction or macro" };
        let unknown = error(span, format!("there is no {what} `{}`", brief(name)));
        match nearest(name, candidates) {
            None if !name.starts_with(b".") => {
                unknown.help("a label needs a `:` after it, and a macro must be defined before its first use")
            }
            similar => unknown.suggest(similar),
        }
    })
}

/// Defines the symbols from the command line. Of two with one name, the later wins.
pub fn predefine(asm: &mut Assembler, unit: &Unit) {
    for (name, value) in unit.defines {
        let symbol = asm.symbols.mention(ScopeId::GLOBAL, asm.names.intern(name.as_bytes()), Span::NONE);
        asm.symbols[symbol].definition = Definition::Expr(Expr::number(*value));
    }
}
