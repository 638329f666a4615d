//! The longer messages, most of them for habits brought from other assemblers.

use wes_core::text::nearest;
use wes_core::{Cursor, Diagnostic, Kind, Name, Names, Span, Token, error};

use super::jumps::JumpSize;
use super::symbols::{ADDITIONS, Slot, Symbols};
use super::system_calls::is_system_call;
use super::value::Type;

/// How to say what a name means to other assemblers.
fn equivalent(name: &[u8]) -> Option<&'static str> {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    Some(match name.as_str() {
        ".word" => "there is no `.word`: an expression by itself is a word, and `;` separates several",
        ".ascii" | ".asciz" | ".string" => "a string is a statement of its own, written `<text\\0>`",
        ".blkw" | ".blkb" | ".space" => "reserve bytes with `.=.+2`",
        ".else" => "there is no `.else`: close with `.endif`, and open a second `.if`",
        ".end" => "there is no `.end`: remove it",
        ".global" => "it is spelled `.globl`",
        ".include" => "there is no `.include`: name both files on the command line",
        ".macro" | ".rept" => "this syntax has no macros or repeats",
        "ldf" | "ldd" | "stf" | "std" => "floating loads and stores are both `movf`",
        _ if ADDITIONS.contains(&name.as_str()) => {
            "the original `as` lacks this name: define it, or leave out --strictv7"
        }
        _ if is_system_call(&name) => "--sys defines the names of the system calls",
        _ if name.strip_prefix('x').is_some_and(|digits| u32::from_str_radix(digits, 16).is_ok()) => {
            "there is no hexadecimal: `10` is octal, and `10.` is decimal"
        }
        _ => return None,
    })
}

/// Adds the best help for an unknown name: a known name in another case, this syntax's equivalent, or a similar name.
fn advise(diagnostic: Box<Diagnostic>, name: &[u8], known: Vec<&[u8]>, otherwise: &str) -> Box<Diagnostic> {
    if let Some(other_case) = known.iter().find(|known| known.eq_ignore_ascii_case(name) && **known != name) {
        return diagnostic.suggest(Some(String::from_utf8_lossy(other_case).into_owned()));
    }
    if let Some(help) = equivalent(name) {
        return diagnostic.help(help);
    }
    match nearest(name, &known) {
        None => diagnostic.help(otherwise),
        similar => diagnostic.suggest(similar),
    }
}

#[cold]
pub fn undefined(symbols: &mut Symbols, names: &Names, token: Token) -> Box<Diagnostic> {
    let name = token.name();
    let slot = *symbols.slot(token.name());
    if slot.is_assigned {
        return used_too_early(names, name, token.span, slot.span);
    }
    advise(
        error(token.span, format!("`{}` is not defined", names.show(name))),
        names.bytes(name),
        symbols.defined().map(|(name, _)| names.bytes(name)).collect(),
        "define it, or declare it `.globl` if another object does; a comment starts with `/`, not `;`",
    )
}

/// The error for a malformed word that starts with an undefined name, and so was meant as something else.
#[cold]
pub fn unknown_keyword(symbols: &mut Symbols, names: &Names, token: Token) -> Option<Box<Diagnostic>> {
    let name = token.name();
    if symbols.slot(name).value.kind != Type::UNDEFINED {
        return None;
    }
    let what = if names.bytes(name).starts_with(b".") { "directive" } else { "instruction" };
    let unknown = error(token.span, format!("there is no {what} `{}`", names.show(name)));
    let keywords = symbols.defined().filter(|(_, kind)| kind.is_keyword()).map(|(name, _)| names.bytes(name));
    let help = "a label needs a `:` after it, and a comment starts with `/`, not `;`";
    Some(advise(unknown, names.bytes(name), keywords.collect(), help))
}

#[cold]
pub fn used_too_early(names: &Names, name: Name, early: Span, assigned: Span) -> Box<Diagnostic> {
    error(early, format!("`{}` has no value yet: its assignment needs one that comes later still", names.show(name)))
        .label(assigned, "the assignment")
        .help("move the assignment below the definitions of the names that it uses")
}

#[cold]
pub fn defined_twice(slot: &Slot, names: &Names, token: Token) -> Box<Diagnostic> {
    let name = names.show(token.name());
    if slot.is_keyword() {
        return error(token.span, format!("`{name}` is a keyword, and cannot be a label")).help("rename the label");
    }
    let help = match slot.span {
        Span::NONE => "--sys or -D defines it: rename the label",
        _ => "rename one of them, or use a temporary label such as `1:`",
    };
    error(token.span, format!("`{name}` is defined twice")).label(slot.span, "the other definition").help(help)
}

#[cold]
pub fn two_operators(span: Span) -> Box<Diagnostic> {
    error(span, "only `+` can have another operator after it").help("put the right side in brackets, as in `4*[-1]`")
}

#[cold]
pub fn no_expression(cursor: &Cursor, names: &Names) -> Box<Diagnostic> {
    let help = match cursor.kind() {
        Kind(b'(') => "expressions are grouped with `[ ]`; parentheses are for registers",
        Kind::STRING => "a string is a statement of its own; one character is written `'c`",
        _ => "add a number or a name; `/` starts a comment, and division is `\\/`",
    };
    cursor.unexpected("an expression", names).help(help)
}

#[cold]
pub fn not_relocatable(left: Type, right: Type, span: Span) -> Box<Diagnostic> {
    error(span, format!("this operation on {} and {} cannot be relocated", left.describe(), right.describe()))
        .help("an address takes only `+` or `-` a number, or `-` another of its segment; `[label^0]` makes it a number")
        .help("operators have no precedence: group with `[ ]`")
}

#[cold]
pub fn branch_away(target: Type, jump_size: Option<JumpSize>, span: Span) -> Box<Diagnostic> {
    let help = if jump_size.is_some() {
        "a jump is sized by its target's number alone, and this one seems near: write `jmp`"
    } else {
        "use `jmp`, after a branch on the opposite condition if need be"
    };
    error(span, format!("a branch stays in its segment, and this is {}", target.describe())).help(help)
}

#[cold]
pub fn jump_misjudged(span: Span) -> Box<Diagnostic> {
    error(span, "this jump was made short on an estimate of the addresses, and does not reach")
        .help("write `jmp`, after a branch on the opposite condition if need be")
}

#[cold]
pub fn size_changed(span: Span) -> Box<Diagnostic> {
    error(span, "this statement changes its size once the later definitions are known")
        .help("define its registers, instructions and sizes above it; to move `.` outside the text, write `.=.+n`")
}

#[cold]
pub fn dot_leaves_segment(value: Type, span: Span) -> Box<Diagnostic> {
    if value.local() == Type::UNDEFINED {
        return error(span, "`.` needs a value that is known here").help("define the names in it above this line");
    }
    error(span, format!("`.` must stay in its segment, and this is {}", value.describe()))
        .help("`.=.+n` reserves bytes, `.=n^.` pads up to n, and `.org n` places the whole segment")
}

/// `gap_end` is the offset in the segment at which the second address would be, if `.` can be moved there.
#[cold]
pub fn second_origin(span: Span, first: Span, gap_end: Option<u16>) -> Box<Diagnostic> {
    let help = match gap_end {
        Some(offset) => format!("to leave a gap up to this address, write `.={offset:o}^.` instead"),
        None => "put the lowest part first and leave gaps with `.=.+n`, or give each part a segment of its own".into(),
    };
    error(span, "`.org` places the whole segment, so this would move what the first one placed")
        .label(first, "the first")
        .help(help)
}

#[cold]
pub fn addition_as_operand(names: &Names, token: Token) -> Box<Diagnostic> {
    let name = names.show(token.name());
    let define =
        if is_system_call(&name) { "--sys defines the system call" } else { "define it, or declare it `.globl`" };
    error(token.span, format!("`{name}` is not defined, except as an instruction"))
        .help(format!("{define}; for the instruction's opcode, write `[{name}^0]`"))
}
