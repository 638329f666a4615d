//! What a symbol's `attributes` hold in an ELF object: its type, its visibility and some flags.

use wes_core::{Assembler, Binding, Definition, Expr, Id, Location, Name, ScopeId, Span, Symbol, SymbolId, Term};

use crate::STT_FUNC;

/// The bits that hold its `STT_` type.
pub const SYMBOL_TYPE: u32 = 0xf;
/// The bits that hold its `STV_` visibility.
pub const VISIBILITY: u32 = 0x30;
/// The visibility of a symbol that only its own program sees, in the place of [`VISIBILITY`].
pub const STV_HIDDEN: u32 = 0x20;
/// It is written only if a relocation has to name it.
pub const TEMPORARY: u32 = 0x40;
/// Its binding is `STB_GNU_UNIQUE`.
pub const UNIQUE: u32 = 0x80;
/// Its type follows from how it is used, and was never stated.
pub const IMPLIED_TYPE: u32 = 0x100;
/// A relocation names it, and never its section or its value in its place.
pub const NAMED: u32 = 0x200;

/// How many symbols that are defined as one another are followed, since they may form a circle.
pub(crate) const LONGEST_ALIAS_CHAIN: usize = 64;

/// Sets an `STT_` type, which may include [`IMPLIED_TYPE`].
pub fn set_symbol_type(symbol: &mut Symbol, kind: u32) {
    symbol.attributes = symbol.attributes & !(SYMBOL_TYPE | IMPLIED_TYPE) | kind;
}

/// Whether a symbol's type is stated or implied to be a function.
pub fn is_function(symbol: &Symbol) -> bool {
    symbol.attributes & SYMBOL_TYPE == STT_FUNC
}

/// Whether a distance to a symbol is one to a function. To GNU as, a local one is a plain label there without `.type`.
pub fn is_function_at_distance(symbol: &Symbol) -> bool {
    is_function(symbol) && (symbol.attributes & IMPLIED_TYPE == 0 || symbol.binding != Binding::Local)
}

/// Makes a symbol a function, if it is none yet.
pub fn imply_function(symbol: &mut Symbol) {
    if !is_function(symbol) {
        set_symbol_type(symbol, STT_FUNC | IMPLIED_TYPE);
    }
}

/// Finds or adds the symbol of a name. One that starts with `.L` or `..` is [`TEMPORARY`].
#[inline(always)]
pub fn named_symbol(asm: &mut Assembler, name: Name, span: Span) -> SymbolId {
    let known = asm.symbols.all.len();
    let id = asm.symbols.mention(ScopeId::GLOBAL, name, span);
    let is_new = id.index() == known;
    if is_new && matches!(asm.names.bytes(name), [b'.', b'L' | b'.', ..]) {
        asm.symbols[id].attributes = TEMPORARY;
    }
    id
}

/// Adds a [`TEMPORARY`] symbol that no name finds. Messages call it `name`.
pub fn temporary_symbol(asm: &mut Assembler, name: Name, span: Span) -> SymbolId {
    let id = asm.symbols.add_unlisted(ScopeId::GLOBAL, name, span);
    asm.symbols[id].attributes = TEMPORARY;
    id
}

/// A label and a fixed distance from it.
#[derive(Clone, Copy, Debug)]
pub struct NearLabel {
    /// The label.
    pub symbol: SymbolId,
    /// Where the label is.
    pub location: Location,
    /// The distance.
    pub addend: i64,
}

/// The label that an expression is a fixed distance from.
#[inline]
pub fn label_behind(asm: &Assembler, mut expr: Expr) -> Option<NearLabel> {
    for _ in 0..LONGEST_ALIAS_CHAIN {
        let Term::Symbol(symbol) = expr.term else { return None };
        match asm.symbols[symbol].definition {
            Definition::Label(location) => return Some(NearLabel { symbol, location, addend: expr.addend }),
            Definition::Expr(inner) => expr = inner.plus(expr.addend),
            _ => return None,
        }
    }
    None
}
