//! Errors for an instruction or operands that a table does not have.

use wes_core::text::alternatives;
use wes_core::{Assembler, Cursor, Diagnostic, Kind, Notation, Span, Token, error};

use crate::codegen::BuiltIn;
use crate::matcher::{Match, Matcher};
use crate::plan::WordCache;
use crate::table::{OperandStyle, PatternPiece, Shape, Spelling, Table};

/// A help lists at most this many forms.
const MOST_LISTED_FORMS: usize = 24;
/// A list this short has room to say what each form means.
const MOST_TITLED_FORMS: usize = 4;

/// The error for something that only other CPUs of the family have. The family lists its preferred member last.
fn needs_other_cpu(table: &Table, others: &[&Table], what: &str, span: Span) -> Option<Box<Diagnostic>> {
    let preferred = others.last()?;
    let simplest = others.iter().min_by_key(|other| other.forms.len())?;
    let kind = simplest.description.split([',', ':']).next().unwrap_or_default();
    let names = alternatives(others.iter().map(|other| &other.name));
    let diagnostic = error(span, format!("{what} needs a {kind}"))
        .help(format!("the CPU here is {}, which lacks it; it exists on {names}", table.name));
    Some(diagnostic.advise_flag("use {}", "-a", &[&preferred.name]))
}

/// The other tables of a family. A CPU that only extends a member has none, since no other would have its additions.
fn siblings<'a>(table: &Table, relatives: &'a [BuiltIn]) -> Vec<&'a Table> {
    let tables = relatives.iter().map(|cpu| &cpu.table);
    let (own, others): (Vec<_>, Vec<_>) = tables.partition(|other| other.name == table.name);
    if own.is_empty() { Vec::new() } else { others }
}

pub fn missing_mnemonic(table: &Table, relatives: &[BuiltIn], name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
    let others: Vec<_> =
        siblings(table, relatives).into_iter().filter(|other| other.find_mnemonic(name).is_some()).collect();
    needs_other_cpu(table, &others, &String::from_utf8_lossy(name), span)
}

/// A known mnemonic with operands that none of its forms takes.
pub struct Mismatch<'a> {
    pub table: &'a Table,
    pub relatives: &'a [BuiltIn],
    pub name: &'a str,
    pub span: Span,
    pub operands: Cursor<'a>,
    pub notation: &'a Notation,
}

impl Mismatch<'_> {
    #[cold]
    pub fn explain(&self, asm: &Assembler) -> Box<Diagnostic> {
        let name = self.name;
        let tokens = self.operands.rest();
        if let Some(at) = tokens.iter().position(|token| token.kind == Kind::INVALID) {
            return Cursor::new(&tokens[at..], self.span).unexpected("an operand", &asm.names);
        }
        if let Some(unpaired) = unpaired_bracket(tokens) {
            return error(unpaired.span, format!("this `{}` has no partner", char::from(unpaired.kind.0)));
        }
        let span = if tokens.is_empty() { self.span } else { self.operands.span() };
        let others = siblings(self.table, self.relatives).into_iter();
        let others: Vec<_> = others.filter(|other| self.suits(other, asm)).collect();
        let subject = format!("{name} with this addressing mode");
        if let Some(diagnostic) = needs_other_cpu(self.table, &others, &subject, span) {
            return diagnostic;
        }
        let mnemonic = self.table.find_mnemonic(name.as_bytes()).unwrap_or_default();
        let mut spellings: Vec<_> = self.table.spellings_of(mnemonic, OperandStyle::of(self.notation)).collect();
        spellings.sort_by_key(|(_, spelling)| spelling.form);
        let message = if tokens.is_empty() {
            format!("{name} needs an operand")
        } else if spellings.iter().all(|(shape, _)| shape.pieces.is_empty()) {
            return error(span, format!("{name} takes no operand")).help("remove it; a comment starts with `;`");
        } else {
            format!("{name} does not take these operands")
        };
        error(span, message).help(format!("write {}", alternatives(self.describe(&spellings))))
    }

    /// Each different way to write the instruction.
    fn describe(&self, spellings: &[(&Shape, &Spelling)]) -> Vec<String> {
        let table = self.table;
        let mut forms = Vec::new();
        for (shape, spelling) in spellings {
            let mut form = format!("`{}`", table.display(spelling));
            let title = table.text(table.form(spelling).title);
            let has_words = shape.pieces.of(&table.pieces).contains(&PatternPiece::Word);
            if spellings.len() <= MOST_TITLED_FORMS && !title.is_empty() && !has_words {
                form += &format!(" ({title})");
            }
            if !forms.contains(&form) && forms.len() < MOST_LISTED_FORMS {
                forms.push(form);
            }
        }
        forms
    }

    /// Whether another table has a form for these operands.
    fn suits(&self, table: &Table, asm: &Assembler) -> bool {
        let Some(mnemonic) = table.find_mnemonic(self.name.as_bytes()) else { return false };
        let shapes = table.shapes_of(mnemonic, OperandStyle::of(self.notation));
        let mut matcher =
            Matcher { table, names: &asm.names, cache: &mut WordCache::default(), notation: self.notation };
        let mut found = Match::default();
        let shape = matcher.shape(shapes, self.operands.rest(), &mut found);
        shape.is_some_and(|shape| table.has_form_for(shape, &found))
    }
}

fn unpaired_bracket(tokens: &[Token]) -> Option<Token> {
    let mut open: Vec<Token> = Vec::new();
    for &token in tokens {
        match token.kind.0 {
            b'(' | b'[' => open.push(token),
            b')' | b']' => match open.pop() {
                Some(opener) if opener.is(b'(') == token.is(b')') => {}
                opener => return opener.or(Some(token)),
            },
            _ => {}
        }
    }
    open.pop()
}
