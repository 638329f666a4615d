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

/// A construct that each dialect spells its own way.
struct Difference {
    /// The code of the error for K65's spelling in a K816 file.
    code: &'static str,
    k65: &'static str,
    k816: &'static str,
}

const LOOP: Difference = Difference {
    code: "K65-0007",
    k65: "`{ } C`, `{ } always` or `{ } never`",
    k816: "`loop { } while C`, `loop { } always` or `loop { } never`",
};
const GUARD: Difference =
    Difference { code: "K65-0008", k65: "`C { }` or `C goto L`", k816: "`if C { }` or `if C goto L`" };
const FLAG: Difference = Difference { code: "K65-0009", k65: "`c+?` or `c-?`", k816: "`c` or `!c`" };
const OVERFLOW: Difference = Difference { code: "K65-0010", k65: "`<<=` or `>>=`", k816: "`v` or `!v`" };
const STACK: Difference = Difference { code: "K65-0011", k65: "`a!!` or `a??`", k816: "`push a` or `pull a`" };

/// The dialect whose spelling a node has, where the two differ.
fn spelling(node: Node) -> Option<(Dialect, Difference)> {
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
        _ if matches!(spelling(node), Some((Dialect::K816, _))) => "K816's spelling of this",
        _ => return None,
    })
}

pub fn not_in_k65(span: wes_core::Span, what: &str) -> Box<Diagnostic> {
    error(span, format!("K65 does not have {what}")).code("K816-E0160").help("rewrite it, or leave out --strict-k65")
}

/// The error for a spelling that `dialect`, which is the file's, does not have.
fn wrong_spelling(node: Node, dialect: Dialect) -> Option<Box<Diagnostic>> {
    let (written_in, difference) = spelling(node)?;
    if written_in == dialect {
        return None;
    }
    Some(match dialect {
        Dialect::K816 => error(node.head(), "this is K65's spelling, which only a .k65 file may use")
            .code(difference.code)
            .help(format!("write {}", difference.k816)),
        Dialect::K65 => error(node.head(), "this is K816's spelling, which a .k65 file may not use")
            .code("K816-E0180")
            .help(format!("write {}", difference.k65)),
    })
}

/// What `--strict-k65` says of a node that K65 lacks, or gives another meaning.
fn strict_finding(node: Node) -> Option<Box<Diagnostic>> {
    if let Some(what) = extension(node) {
        return Some(not_in_k65(node.head(), what));
    }
    let meaning = match node.rule() {
        Rule::brk => "`%` waits three cycles, but here it is `brk #0`",
        Rule::nops if node.first().exists() => "`* N` waits N cycles, but here it is N `nop`s",
        _ => return None,
    };
    Some(error(node.span(), format!("in K65 {meaning}")).code("K816-W0161").warning())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extensions {
    Allowed,
    /// By `--strict-k65`.
    Refused,
}

pub fn check(tree: &Tree, dialect: Dialect, extensions: Extensions, diagnostics: &mut Diagnostics) {
    for node in tree.root().descendants() {
        if let Some(wrong) = refusal(node).or_else(|| wrong_spelling(node, dialect)) {
            diagnostics.push(wrong);
        } else if extensions == Extensions::Refused
            && let Some(finding) = strict_finding(node)
        {
            diagnostics.push(finding);
        }
    }
}
