//! The one-line description of a symbol, for a hover.

use wes_core::text::{brief, count};

use super::SymbolKind;
use crate::evaluator::Datum;
use crate::resolve::expression::hex;
use crate::resolve::{Layout, Meaning, Program};
use crate::syntax::{Node, Rule};

/// `name` is the node that declares the symbol.
pub fn describe(program: &Program, name: Node, kind: SymbolKind) -> String {
    let declaration = name.parent();
    let head = head(declaration, kind);
    let prefix = match declaration.ancestors().find(|outer| matches!(outer.rule(), Rule::externs | Rule::abstracts)) {
        Some(outer) => format!("{} ", outer.word().escape_ascii()),
        None => String::new(),
    };
    match (kind, meaning(program, name)) {
        (_, Some(&Meaning::Const { value: value @ ..10, .. })) => format!("const {head} = {value}"),
        (_, Some(&Meaning::Const { value, .. })) => format!("const {head} = {value} ({})", hex(value)),
        (_, Some(Meaning::Evaluated(Datum::Number(value)))) => format!("[ {} = {value} ]", name.show()),
        (_, Some(Meaning::Var(var))) => {
            let size = count(var.bytes().into(), "byte");
            match var.address.and_then(|address| address.number()) {
                Some(address) => format!("{prefix}var {head} = ${address:04X}, {size}"),
                None => format!("{prefix}var {head}, {size}"),
            }
        }
        (SymbolKind::Field, _) => match field(program, name) {
            Some((offset, layout)) => format!("{head}, {} at offset {offset}", count(layout.size.into(), "byte")),
            None => head,
        },
        (SymbolKind::Variable, _) => format!("{prefix}var {head}"),
        (SymbolKind::Constant, _) if declaration.is(Rule::constant) => format!("{prefix}const {head}"),
        (SymbolKind::Constant, _) => format!("[ {} ]", name.show()),
        (SymbolKind::Parameter, _) if declaration.is(Rule::parameter) => format!("parameter {}", declaration.show()),
        (SymbolKind::Parameter, _) => format!("parameter {}", name.show()),
        _ => format!("{prefix}{head}"),
    }
}

/// What the compiler made of this very declaration. There is nothing for one that `#if` skips.
fn meaning<'p>(program: &'p Program, name: Node) -> Option<&'p Meaning> {
    let symbol = &program.symbols[program.defined_in(name.name(), name.unit())?];
    (symbol.node.index == name.index).then_some(&symbol.meaning)
}

/// The text of a declaration up to its body or value, on one line.
fn head(declaration: Node, kind: SymbolKind) -> String {
    let is_body = |part: &Node| match kind {
        SymbolKind::EvaluatorFunction => !part.is(Rule::declared),
        _ => matches!(part.rule(), Rule::block | Rule::entries | Rule::fields | Rule::expr),
    };
    let end = declaration.children().find(is_body).map_or(declaration.range().end, |body| body.range().start);
    let text = brief(&declaration.tree.text[declaration.range().start..end]);
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").trim_end_matches(['=', ' ']).to_owned()
}

/// A field's offset in its var, and its layout.
fn field<'p>(program: &'p Program, name: Node) -> Option<(u32, &'p Layout)> {
    let declarations = name.ancestors().filter(|outer| matches!(outer.rule(), Rule::field | Rule::variable));
    // The names from the field outward to its var.
    let mut path: Vec<_> = declarations.filter_map(|outer| outer.child(Rule::declared)).collect();
    let Meaning::Var(var) = meaning(program, path.pop()?)? else { return None };
    let mut offset = 0;
    let mut layout = &var.layout;
    for name in path.iter().rev() {
        let field = layout.fields.get(&name.name())?;
        offset += field.offset;
        layout = &field.layout;
    }
    Some((offset, layout))
}
