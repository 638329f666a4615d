//! What the grammar takes but a dialect does not: the other dialect's spellings, and all that `--strict-k65` forbids.

use std::path::Path;

use wes_core::{Diagnostic, Diagnostics, error};

use super::errors::undocumented;
use super::{Node, Rule, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    K816,
    K65,
}

impl Dialect {
    pub fn of(path: &Path) -> Dialect {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("k65")) {
            Dialect::K65
        } else {
            Dialect::K816
        }
    }
}

/// The forms that each dialect spells its own way: the rule's code, K65's spelling and K816's.
const LOOP: [&str; 3] =
    ["K65-0007", "`{ } C`, `{ } always` or `{ } never`", "`loop { } while C`, `loop { } always` or `loop { } never`"];
const GUARD: [&str; 3] = ["K65-0008", "`C { }` or `C goto L`", "`if C { }` or `if C goto L`"];
const FLAG: [&str; 3] = ["K65-0009", "`c+?` or `c-?`", "`c` or `!c`"];
const OVERFLOW: [&str; 3] = ["K65-0010", "`<<=` or `>>=`", "`v` or `!v`"];
const STACK: [&str; 3] = ["K65-0011", "`a!!` or `a??`", "`push a` or `pull a`"];

fn spelling(node: Node) -> Option<(Dialect, [&'static str; 3])> {
    let is_wrapper = || matches!(node.parent().rule(), Rule::nocross | Rule::switch);
    Some(match node.rule() {
        Rule::k65_loop => (Dialect::K65, LOOP),
        Rule::loop_statement => (Dialect::K816, LOOP),
        Rule::forever | Rule::once if is_wrapper() => (Dialect::K65, LOOP),
        Rule::k65_tests if node.parent().is(Rule::if_statement) => (Dialect::K65, GUARD),
        Rule::k65_tests if !node.parent().is(Rule::k65_loop) => (Dialect::K65, LOOP),
        Rule::tests if node.parent().is(Rule::k65_loop) => (Dialect::K816, LOOP),
        Rule::if_word => (Dialect::K816, GUARD),
        Rule::condition => match node.text() {
            b"<<=" | b">>=" => (Dialect::K65, OVERFLOW),
            [.., b'?'] => (Dialect::K65, FLAG),
            [.., last] if last.is_ascii_alphabetic() => (Dialect::K816, FLAG),
            _ => return None,
        },
        Rule::k65_stack => (Dialect::K65, STACK),
        Rule::stack => (Dialect::K816, STACK),
        _ => return None,
    })
}

/// What K65 has and the 65816 cannot do.
fn refusal(node: Node) -> Option<Box<Diagnostic>> {
    match node.rule() {
        Rule::action if node.text() == b"?" && node.next().text().starts_with(b"--") => {
            Some(undocumented("a?--m", node.parent().span()))
        }
        Rule::flag_statement if node.child(Rule::k65_stack).is_some() => Some(
            error(node.span(), format!("K65's `{}` is not supported: a flag is not a stack operand", node.show()))
                .help("push or pull the whole status register, `p`"),
        ),
        Rule::flag_statement | Rule::condition if node.letter() == b'o' => Some(
            error(node.span(), format!("K65's `{}` is not supported", node.show())).help("the overflow flag is `v`"),
        ),
        _ => None,
    }
}

/// The name of a construct that K65 lacks.
fn extension(node: Node) -> Option<&'static str> {
    Some(match node.rule() {
        Rule::number if matches!(node.letter(), b'$' | b'%') => "`$` and `%` literals",
        Rule::native => "mnemonics",
        Rule::widths => "register widths",
        Rule::parameters | Rule::outputs | Rule::arguments => "contracts and parameters",
        Rule::segment => "`segment`",
        Rule::import => "`import`",
        Rule::externs => "`extern`",
        Rule::consts => "`const`",
        Rule::abstracts => "`abstract var`",
        Rule::fields | Rule::member => "fields",
        Rule::size | Rule::measure => "sizes and views",
        Rule::prefix => "address size prefixes",
        Rule::count => "repeat counts",
        Rule::span if !node.parent().is(Rule::variable) => "subscripts",
        Rule::unit_size => "`byte`, `word` and `far` data",
        Rule::unary if node.text().starts_with(b"&&") => "`&&` and `&&&`",
        Rule::hash | Rule::base => "`#` and `&` before an operand",
        Rule::condition if matches!(node.text(), b">" | b"<=") => "`>` and `<=`",
        Rule::joiner => "chained conditions",
        Rule::when => "`when`",
        Rule::unroll => "`unroll`",
        Rule::loop_jump if node.text() == b"continue" => "`continue`",
        _ => return spelling(node).filter(|(dialect, _)| *dialect == Dialect::K816).map(|_| "K816's spelling of this"),
    })
}

pub fn not_in_k65(span: wes_core::Span, what: &str) -> Box<Diagnostic> {
    error(span, format!("K65 does not have {what}")).code("K816-E0160").help("rewrite it, or leave out --strict-k65")
}

pub fn check(tree: &Tree, dialect: Dialect, is_strict: bool, diagnostics: &mut Diagnostics) {
    for node in tree.root().descendants() {
        if let Some(refused) = refusal(node) {
            diagnostics.push(refused);
        } else if let Some((_, [code, k65, k816])) = spelling(node).filter(|(own, _)| *own != dialect) {
            diagnostics.push(match dialect {
                Dialect::K816 => error(node.head(), "this is K65's spelling, which only a .k65 file may use")
                    .code(code)
                    .help(format!("write {k816}")),
                Dialect::K65 => error(node.head(), "this is K816's spelling, which a .k65 file may not use")
                    .code("K816-E0180")
                    .help(format!("write {k65}")),
            });
        } else if !is_strict {
        } else if let Some(what) = extension(node) {
            diagnostics.push(not_in_k65(node.head(), what));
        } else if node.is(Rule::brk) || node.is(Rule::nops) && node.first().exists() {
            let meaning = if node.is(Rule::brk) {
                "`%` waits three cycles, but here it is `brk #0`"
            } else {
                "`* N` waits N cycles, but here it is N `nop`s"
            };
            diagnostics.push(error(node.span(), format!("in K65 {meaning}")).code("K816-W0161").warning());
        }
    }
}
