//! Syntax errors, with the K816 spelling of what looks like ca65 and the names of the K65 features that are refused.

use wes_core::{Diagnostic, Diagnostics, Fix, Span, error};

use super::lexer::Class;
use super::{Node, Rule, Tree, idioms};
use crate::limits;

/// ca65's directives, and what K816 has in their place.
const DIRECTIVES: [(&[&str], &str); 20] = [
    (&["byte", "byt"], "`byte 1 2 3` in a `data { }` block"),
    (&["word", "addr"], "`word 1 2 3` in a `data { }` block"),
    (&["faraddr"], "`far NAME` in a `data { }` block"),
    (&["asciiz"], "`\"text\" 0` in a `data { }` block"),
    (&["res"], "`var NAME[SIZE]`"),
    (&["incbin"], "`binary \"file\"` in a `data { }` block"),
    (&["proc", "endproc"], "`func NAME { }`"),
    (&["macro", "mac", "endmacro", "endmac"], "`inline NAME { }`"),
    (&["include"], "`import \"file\"`"),
    (&["import", "importzp", "global", "globalzp"], "`extern func`, `extern var` or `extern const`"),
    (&["export", "exportzp"], "nothing: every top-level name is exported"),
    (&["segment", "code", "data", "rodata", "bss", "zeropage"], "`segment NAME`"),
    (&["a8", "a16", "i8", "i16"], "`@a8`, `@a16`, `@i8` or `@i16`, which emit the `rep` or `sep` too"),
    (&["struct", "endstruct"], "`abstract var NAME[ .field :word ]`"),
    (&["enum", "endenum", "define"], "`const FIRST = 0, SECOND, THIRD`"),
    (&["if", "ifdef", "ifndef", "else", "elseif", "endif"], "`#if`, `#elif`, `#else` and `#endif`"),
    (&["repeat", "endrepeat", "endrep"], "`unroll N { }` in code and `repeat N { }` in data"),
    (&["org"], "`address N` at the start of a section or data block"),
    (&["align"], "`align N`"),
    (&["setcpu", "p816", "smart"], "nothing: the CPU is the 65816, and widths are always tracked"),
];

/// The error for a word that starts a K65 feature which K816 does not have.
pub fn refused_feature(word: &[u8], span: Span) -> Option<Box<Diagnostic>> {
    let help = match word {
        b"bank" => "use `segment NAME`, and place the segments with a linker configuration",
        b"image" | b"tiles" | b"colormode" | b"imgwave" => {
            "convert the picture beforehand, and include it with `binary \"file\"`"
        }
        _ => return None,
    };
    Some(error(span, format!("K65's `{}` is not supported", word.escape_ascii())).help(help))
}

pub fn undocumented(form: &str, span: Span) -> Box<Diagnostic> {
    error(span, format!("K65's `{form}` is an undocumented 6502 opcode, which the 65816 does not have"))
        .help("write the two steps as separate statements")
}

/// For a rule that stands for something missing: what that is, and the advice.
fn wanted(rule: Rule) -> Option<(&'static str, &'static str)> {
    Some(match rule {
        Rule::no_name => ("a name", "a name has letters, digits and `_`, and no digit first"),
        Rule::no_string => ("a string", "write it in double quotes, on one line"),
        Rule::no_value => ("a value", "write a number, a name or `[ expression ]`"),
        Rule::no_operand => ("an operand", "write a value, a var or a label"),
        Rule::no_register => ("`a`, `x` or `y`", "`when` compares one register with the value of each arm"),
        Rule::no_condition => ("a condition", "write one of == != < >= > <= <0 >=0, or a flag such as `c` or `!z`"),
        Rule::no_block => (
            "`{`",
            "the body goes in braces; \
             only `goto`, `break`, `repeat` and `continue` may follow a condition without them",
        ),
        Rule::no_colon => ("`:`", "write `condition ? this : that`"),
        Rule::no_loop_end => (
            "the end of the loop",
            "a loop is `loop { } while C`, `loop { } always` or `loop { } never`; in a .k65 file, `{ } C`",
        ),
        Rule::no_range => ("a range", "write `for k=0..9 eval [ k * 2 ]`"),
        Rule::no_var => ("`var`", "write `abstract var NAME[ .field :word ]`"),
        Rule::no_extern => {
            ("`func`, `var` or `const`", "write `extern func NAME`, `extern var NAME` or `extern const NAME`")
        }
        Rule::no_brace => ("`}`", "add it"),
        Rule::no_bracket => ("`]`", "add it"),
        Rule::no_parenthesis => ("`)`", "add it"),
        _ => return None,
    })
}

/// Whether a node holds tokens that the grammar skipped.
pub fn is_junk(node: Node) -> bool {
    matches!(node.rule(), Rule::junk | Rule::stray | Rule::bad_field | Rule::bad_formula)
}

/// Reports the first error of each line, and says whether the text is free of them.
pub fn check(tree: &Tree, diagnostics: &mut Diagnostics) -> bool {
    if let Some(at) = tree.too_deep {
        let message = format!("this nests deeper than the limit of {}", limits::NESTING);
        diagnostics.push(error(tree.span(at..at + 1), message).fatal());
        return false;
    }
    if let Some(at) = tree.open_comment {
        diagnostics.push(error(tree.span(at..at + 2), "this comment is never closed").help("add `*/`"));
        return false;
    }
    let mut reported_to = None;
    for node in tree.root().descendants().filter(|node| is_junk(*node) || wanted(node.rule()).is_some()) {
        let at = node.range().start;
        if reported_to.is_some_and(|end| at <= end) || diagnostics.stopped() {
            continue;
        }
        let line_end = memchr::memchr(b'\n', &tree.text[at..]).map_or(tree.text.len(), |length| at + length);
        reported_to = Some(line_end);
        diagnostics.push(explain(node));
    }
    reported_to.is_none()
}

/// The most helpful error for a node that is junk, or stands for something missing.
fn explain(node: Node) -> Box<Diagnostic> {
    if let Some(hint) = comment_hint(node) {
        return hint;
    }
    if !node.is(Rule::no_brace)
        && let Some(hint) = idioms::recognize(node)
    {
        return hint;
    }
    plain(node)
}

/// The error to give in place of any other at `node`, if that looks like part of a `;` comment.
pub fn comment_hint(node: Node) -> Option<Box<Diagnostic>> {
    let tree = node.tree;
    let at = node.tokens().start.min(node.tokens().end.saturating_sub(1));
    let start = tree.line_start(at);
    // A statement's own `;` touches it, and a comment's usually does not.
    let is_apart = |index: usize| index == start || tree.tokens[index - 1].end < tree.tokens[index].start;
    let mark = (start..=at).find(|&index| tree.token_text(index) == b";" && is_apart(index))?;
    let place = tree.span(tree.tokens[mark].range());
    let mut hint = error(place, "`;` separates statements, and does not start a comment").help("write `//`");
    hint.fix = Some(Fix { place, replacement: "//".into() });
    Some(hint)
}

fn plain(node: Node) -> Box<Diagnostic> {
    if let Some((what, help)) = wanted(node.rule()) {
        let expected = error(node.span(), format!("expected {what} here")).help(help);
        return match node.rule() {
            Rule::no_brace => error(node.parent().head(), "this `{` is never closed").help("add `}`"),
            Rule::no_bracket | Rule::no_parenthesis => expected.label(node.parent().head(), "to close this"),
            _ => expected,
        };
    }
    // The lexer makes a mark of a quote that it finds no end for.
    let starts_with_quote = matches!(node.word(), [b'"' | b'\'', ..]);
    if starts_with_quote && node.tree.tokens[node.tokens().start].class == Class::Mark {
        return error(node.head(), "this quote is never closed").help("close it on the same line");
    }
    let (what, help) = match node.parent().rule() {
        Rule::unit if node.is(Rule::stray) => return error(node.head(), "this closes nothing").help("remove it"),
        Rule::unit => (
            "a declaration",
            "a file holds const, var, func, naked, inline, data, segment, import and extern; statements go in a func",
        ),
        Rule::entries => {
            ("a data entry", "entries need no commas, and each value is an atom: write `[A | B]` to compute one")
        }
        Rule::fields => ("a field", "write `.name`, `.name :word`, `.name :byte [4]` or `.name [ .inner ]`"),
        Rule::arms => ("an arm", "write `VALUE { }`, `VALUE, VALUE { }` or `else { }`"),
        Rule::bracket | Rule::sequence => ("an expression", "inside `[ ]` the operators are those of C"),
        _ if matches!(node.word(), b"var" | b"const" | b"segment" | b"import" | b"extern" | b"abstract") => {
            ("a statement", "a declaration belongs outside any section; is a `}` missing above?")
        }
        _ if node.word() == b"/" => ("a statement", "division belongs to the evaluator: write `[ A / B ]`"),
        _ => ("a statement", "a statement is an instruction, or a form such as `a = m`, `m = a`, `a+m` or `x++`"),
    };
    error(node.head(), format!("expected {what}, not `{}`", wes_core::text::brief(node.word()))).help(help)
}

/// The error for `.name`, if ca65 has such a directive.
pub fn directive(name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
    let is_named = |names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()));
    let (_, instead) = DIRECTIVES.iter().find(|(names, _)| is_named(names))?;
    Some(error(span, format!("`.{}` is a directive of ca65", name.escape_ascii())).help(format!("K816 has {instead}")))
}
