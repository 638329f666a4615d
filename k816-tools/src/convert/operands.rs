//! Spelling each statement in K816: from the original's words where they carry over, and else from the object.

use wes_core::outline::Class;
use wes_core::{
    Base, BinaryOp, Definition, Evaluator, Expr, Fixup, Node, RangeRule, SectionId, SymbolId, Term, UnaryOp, Value,
};
use wes_k816::isa::{Addressing, Form};

use super::declarations::Declarations;
use super::module::{Kind, Module, Named, Part, Spelling};
use super::text::Word;

const PREFIXES: [&str; 4] = ["", "dp ", "abs ", "far "];
const UNITS: [&str; 4] = ["", "byte ", "word ", "far "];

pub fn number(value: i64) -> String {
    if value < 10 { value.to_string() } else { format!("${value:02X}") }
}

pub fn address_size(value: i64) -> u8 {
    1 + u8::from(value > 0xff) + u8::from(value > 0xffff)
}

fn little_endian(bytes: &[u8]) -> i64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte))
}

fn plus(base: Spelling, offset: i64) -> Spelling {
    if offset == 0 { base } else { base.wrapped("", &format!("{offset:+}")) }
}

/// An expression, with the size that K816 gives its address, or 0 if it is not just a place and an offset.
type Formula = (Spelling, u8);

fn grouped((spelling, size): Formula) -> Spelling {
    if size == 0 { spelling.wrapped("(", ")") } else { spelling }
}

impl Module<'_> {
    /// The words of a constant expression, and the address size of its first name if that is a place.
    fn words(&self, words: &[Word], is_visible: impl Fn(SymbolId) -> bool) -> Option<(String, Option<u8>)> {
        let mut text = String::new();
        let mut sizes = Vec::new();
        let mut follows_value = false;
        for (index, word) in words.iter().enumerate() {
            let is_scope = |word: &Word| word.text == "::" || word.text == ":";
            match (word.class, word.text.as_str()) {
                _ if is_scope(word) || words.get(index + 1).is_some_and(is_scope) => continue,
                (Class::Number, digits)
                    if !digits.contains('_') && (!digits.ends_with(['h', 'H'])) && !digits.starts_with('\'') =>
                {
                    text.push_str(digits)
                }
                (_, quoted)
                    if matches!(quoted.as_bytes(), [b'\'', b' '..=b'[' | b']'..=b'~', b'\'']) && quoted != "'''" =>
                {
                    text.push_str(quoted)
                }
                (Class::Mark, "<" | ">") if !follows_value => text.extend(["&", &word.text]),
                (Class::Mark, "+" | "-" | "*" | "&" | "|" | "^" | "<<" | ">>") if follows_value => {
                    text.extend([" ", &word.text, " "])
                }
                (Class::Mark, "-" | "~" | "(" | ")") => text.push_str(&word.text),
                _ => match self
                    .references
                    .get(&word.end)
                    .filter(|&&symbol| is_visible(symbol))
                    .and_then(|symbol| self.named.get(symbol))?
                {
                    Named::Const(name) => text.push_str(name),
                    Named::Place(name, size) => {
                        text.push_str(name);
                        sizes.push(*size);
                    }
                    Named::Label(_) => return None,
                },
            }
            follows_value = word.class != Class::Mark || word.text == ")";
        }
        follows_value.then(|| (text, sizes.first().copied()))
    }

    /// An equate's expression, if K816's precedence cannot read it otherwise.
    pub fn equate_words(&self, words: &[Word], is_visible: impl Fn(SymbolId) -> bool) -> Option<String> {
        let mut marks = words
            .iter()
            .filter(|word| word.class == Class::Mark && !["(", ")", "::"].contains(&&*word.text))
            .map(|word| &*word.text);
        let first = marks.clone().next();
        let is_safe = marks.clone().all(|mark| ["+", "-", "*"].contains(&mark))
            || marks.all(|mark| Some(mark) == first && ["&", "|", "<<"].contains(&mark));
        self.words(words, is_visible)
            .filter(|_| is_safe && !words.iter().any(|word| word.text.starts_with('\'')))
            .map(|(text, _)| text)
    }

    fn label(&mut self, section: SectionId, offset: i64, all: &mut Declarations) -> Formula {
        let (label, distance) = self.label_near(section, offset, |wish| all.fresh(wish));
        (plus(Spelling(vec![Part::Label(label)]), distance), 2)
    }

    /// An expression that is left to the linker. `&<` and its kin are values, so an address does without them.
    fn formula(&mut self, expr: Expr, is_address: bool, depth: u32, all: &mut Declarations) -> Option<Formula> {
        let object = self.object;
        let deeper = Some(depth + 1).filter(|&depth| depth < 12)?;
        let is_named =
            matches!(expr.term, Term::Symbol(symbol) if self.named.contains_key(&object.symbols.behind_alias(symbol)));
        if let (false, Ok(Value { base: Base::Absolute, offset })) =
            (is_named, Evaluator::default().evaluate(expr, object))
        {
            return Some((Spelling::of(number(offset)), 2));
        }
        let (base, size) = match expr.term {
            Term::None => return None,
            Term::Section(section) => return Some(self.label(section, expr.addend, all)),
            Term::Symbol(symbol) => {
                match (self.named.get(&object.symbols.behind_alias(symbol)), object.symbols[symbol].definition) {
                    (Some(Named::Label(label)), _) => (Spelling(vec![Part::Label(*label)]), 2),
                    (Some(Named::Place(name, size)), _) => (Spelling::of(name), *size),
                    (Some(Named::Const(name)), _) => (Spelling::of(name), 2),
                    (None, Definition::Expr(inner)) => {
                        return self.formula(inner.plus(expr.addend), is_address, deeper, all);
                    }
                    (None, _) => return None,
                }
            }
            Term::Node(node) => match object.exprs.nodes[node] {
                Node::Alias(inner) => return self.formula(inner.plus(expr.addend), is_address, deeper, all),
                Node::Unary(operator, inner, _) => {
                    let inner = grouped(self.formula(inner, is_address, deeper, all)?);
                    let spelling = match operator {
                        UnaryOp::Negate => inner.wrapped("-(", ")"),
                        UnaryOp::Complement => inner.wrapped("~(", ")"),
                        UnaryOp::Bits { from: 0, width: 8 } if !is_address => inner.wrapped("&<", ""),
                        UnaryOp::Bits { from: 8, width: 8 } if !is_address => inner.wrapped("&>", ""),
                        UnaryOp::Bits { from: 0, width: 16 } if !is_address => inner.wrapped("&&", ""),
                        UnaryOp::Bits { from: 0, width } => {
                            inner.wrapped("", &format!(" & ${:X}", (1u64 << width) - 1))
                        }
                        UnaryOp::Bits { from, width } => {
                            inner.wrapped("", &format!(" >> {from} & ${:X}", (1u64 << width) - 1))
                        }
                        _ => return None,
                    };
                    (spelling, 0)
                }
                Node::Binary(BinaryOp::Divide, left, right, _) => {
                    (self.quotient(left, right, is_address, deeper, all)?, 0)
                }
                Node::Binary(operator, left, right, _) => {
                    let sign = match operator {
                        BinaryOp::Add => " + ",
                        BinaryOp::Subtract => " - ",
                        BinaryOp::Multiply => " * ",
                        BinaryOp::ShiftLeft => " << ",
                        BinaryOp::ShiftRight | BinaryOp::LogicalShiftRight => " >> ",
                        BinaryOp::And => " & ",
                        BinaryOp::Or => " | ",
                        BinaryOp::Xor => " ^ ",
                        _ => return None,
                    };
                    let [left, right] = [left, right].map(|side| {
                        self.formula(side, is_address, deeper, all)
                            .map(|(spelling, size)| (spelling.0.len(), (spelling, size)))
                    });
                    let [left, right] = [left?, right?]
                        .map(|(parts, (spelling, size))| grouped((spelling, if parts > 1 { 0 } else { size })));
                    (left.wrapped("", sign).then(right), 0)
                }
                Node::Location(_) => return None,
            },
        };
        Some(if expr.addend == 0 { (base, size) } else { (plus(grouped((base, size)), expr.addend), size) })
    }

    /// K816 cannot leave a division to the linker, but a shift does for a power of two.
    fn quotient(
        &mut self,
        dividend: Expr,
        divisor: Expr,
        is_address: bool,
        depth: u32,
        all: &mut Declarations,
    ) -> Option<Spelling> {
        let divisor = Evaluator::default().evaluate(divisor, self.object).ok()?.as_absolute()?;
        if divisor <= 0 || divisor.count_ones() != 1 {
            return None;
        }
        let is_address_alone = Evaluator::default().evaluate(dividend, self.object).is_ok();
        let (dividend, _) = self.formula(dividend, is_address, depth, all)?;
        let mut dividend = if dividend.0.len() > 1 { dividend.wrapped("(", ")") } else { dividend };
        if !is_address_alone {
            // A shift rounds down and a division toward zero, so a negative dividend is raised first.
            let raise = dividend.clone().wrapped(" + (", &format!(" >> 31 & {})", divisor - 1));
            dividend = dividend.then(raise).wrapped("(", ")");
        }
        Some(dividend.wrapped("", &format!(" >> {}", divisor.ilog2())))
    }

    fn relocated_value(&mut self, fixup: &Fixup, all: &mut Declarations) -> Option<Formula> {
        let value = self.formula(fixup.expr, false, 0, all)?;
        Some(match (fixup.rule == RangeRule::Truncate, self.object.fields[fixup.field].bits) {
            (true, 8) => (grouped(value).wrapped("&<", ""), 0),
            (true, 16) => (grouped(value).wrapped("&&", ""), 0),
            _ => value,
        })
    }

    fn operand(&mut self, index: usize, form: Form, all: &mut Declarations) -> Option<Vec<Spelling>> {
        let section = self.statements[index].section;
        let range = self.statements[index].bytes.clone();
        let bytes = &self.bytes(section, &range)[1..];
        let relocations = self.relocations(section, &range);
        let is_plain = matches!(form.addressing, Addressing::Plain | Addressing::PlainX | Addressing::PlainY)
            && form.mnemonic.0[0] != b'j';
        let prefix = |natural: u8| {
            let is_near_jump_to_far_name = form.addressing == Addressing::Plain && natural == 3;
            if natural != form.size && (is_plain || is_near_jump_to_far_name || form.size == 1) {
                PREFIXES[usize::from(form.size)]
            } else {
                ""
            }
        };
        let is_value = matches!(form.addressing, Addressing::Immediate | Addressing::Stack | Addressing::StackY);
        Some(match (form.addressing, relocations) {
            (Addressing::Implied, _) => vec![Spelling::default()],
            (Addressing::Relative, []) => {
                let distance = little_endian(bytes) << (64 - 8 * bytes.len()) >> (64 - 8 * bytes.len());
                let (target, _) = self.label(section, i64::from(range.end) + distance, all);
                self.statements[index].target = target.labels().next().filter(|_| target.0.len() == 1);
                vec![target]
            }
            (Addressing::Move, _) => {
                let [to, from] =
                    [1, 2].map(|offset| match relocations.iter().find(|fixup| fixup.offset == range.start + offset) {
                        Some(fixup) if self.object.fields[fixup.field].bits > 8 => {
                            Some(grouped(self.formula(fixup.expr, false, 0, all)?).wrapped("#", " >> 16"))
                        }
                        Some(fixup) => Some(self.relocated_value(fixup, all)?.0.wrapped("#", "")),
                        None => Some(Spelling::of(number(bytes[offset as usize - 1].into()))),
                    });
                vec![from?.wrapped("", ",").then(to?)]
            }
            (_, [fixup]) if is_value => vec![self.relocated_value(fixup, all)?.0],
            (_, [fixup]) => {
                let (address, mut natural) = self.formula(fixup.expr, true, 0, all)?;
                let is_in_direct_page = |label: usize| self.is_direct_page(self.labels[label].section);
                if form.size == 1
                    && natural == 2
                    && address.labels().all(is_in_direct_page)
                    && address.labels().count() == 1
                {
                    natural = 1;
                }
                let guard =
                    if natural == 0 && matches!(address.0.first(), Some(Part::Text(text)) if text.starts_with('(')) {
                        "0 + "
                    } else {
                        ""
                    };
                let stated = if form.addressing == Addressing::Relative { "" } else { prefix(0) };
                let mask = format!(" & ${:X}", (1u32 << (8 * form.size)) - 1);
                let readable = address.clone().wrapped(
                    &format!("{}{guard}", if form.addressing == Addressing::Relative { "" } else { prefix(natural) }),
                    "",
                );
                vec![
                    readable,
                    address.clone().wrapped(&format!("{stated}{guard}"), ""),
                    grouped((address, natural)).wrapped(&format!("{stated}0 + "), &mask),
                ]
            }
            (_, []) => {
                let value = little_endian(bytes);
                let words = &self.statements[index].line.words;
                let (before, after) = form.addressing.affixes();
                let is_prefix = |word: &Word| word.text.ends_with(':') && word.text.len() <= 2;
                let start = words.iter().take(3).rposition(is_prefix).map_or(1 + before.len(), |colon| colon + 1);
                let written = words
                    .get(start..words.len().saturating_sub(after.len()))
                    .and_then(|words| self.words(words, |_| true));
                // `&<` and `&>` make a value, which would turn an address into an immediate.
                let written = written.filter(|(text, _)| is_value || !text.contains("&<") && !text.contains("&>"));
                let written = written.map(|(text, size)| {
                    if is_value { text } else { format!("{}{text}", prefix(size.unwrap_or(address_size(value)))) }
                });
                let plain = format!(
                    "{}${value:01$X}",
                    if is_value { "" } else { prefix(address_size(value)) },
                    2 * bytes.len()
                );
                written.into_iter().chain([plain]).map(Spelling::of).collect()
            }
            _ => return None,
        })
    }

    pub fn is_direct_page(&self, section: SectionId) -> bool {
        self.object.names.bytes(self.object.sections[section].header.name) == b"ZEROPAGE"
    }

    fn instruction(&mut self, index: usize, form: Form, all: &mut Declarations) -> Option<Vec<Spelling>> {
        let (before, after) = form.addressing.affixes();
        let head =
            format!("{}{}{before}", form.mnemonic, if form.addressing == Addressing::Implied { "" } else { " " });
        let native = self.operand(index, form, all)?.into_iter().map(|operand| operand.wrapped(&head, after));
        let switch = match self.bytes(self.statements[index].section, &self.statements[index].bytes) {
            [_, 0x20] => [("rep", "@a16"), ("sep", "@a8")],
            [_, 0x10] => [("rep", "@i16"), ("sep", "@i8")],
            _ => return Some(native.collect()),
        };
        let switch = switch
            .into_iter()
            .filter(|(mnemonic, _)| *mnemonic == form.mnemonic.as_str())
            .map(|(_, width)| Spelling::of(width));
        Some(switch.chain(native).collect())
    }

    /// As in `.dbyt`.
    fn is_high_byte_first(&self, fixup: &Fixup) -> bool {
        let field = &self.object.fields[fixup.field];
        let mut bytes = [0; 2];
        field.size == 2 && field.write(0x0100, RangeRule::Truncate, &mut bytes).is_ok() && bytes == [1, 0]
    }

    /// The entries for the bytes of a line, from the object alone.
    fn plain_data(&mut self, index: usize, all: &mut Declarations) -> Option<Spelling> {
        let section = self.statements[index].section;
        let range = self.statements[index].bytes.clone();
        let bytes = self.bytes(section, &range);
        let mut relocations = self.relocations(section, &range).iter().peekable();
        let natural = match &*self.statements[index].line.directive() {
            "word" | "addr" if bytes.len() % 2 == 0 => 2,
            "faraddr" if bytes.len() % 3 == 0 => 3,
            _ => 1,
        };
        let mut out = Spelling::default();
        let mut at = 0;
        let mut unit = 0;
        let mut count = 0;
        while at < bytes.len() {
            let (size, value) = match relocations.next_if(|fixup| fixup.offset as usize <= range.start as usize + at) {
                Some(fixup) if self.is_high_byte_first(fixup) => {
                    let value = grouped(self.formula(fixup.expr, false, 0, all)?);
                    let gap = if count == 0 { "" } else { " " };
                    out = out
                        .then(value.clone().wrapped(&format!("{gap}byte &>("), ")"))
                        .then(value.wrapped(" &<(", ")"));
                    unit = 1;
                    at += 2;
                    count += 1;
                    continue;
                }
                Some(fixup) => {
                    (usize::from(self.object.fields[fixup.field].bits / 8), grouped(self.relocated_value(fixup, all)?))
                }
                None => (
                    natural,
                    Spelling::of(format!("${:01$X}", little_endian(bytes.get(at..at + natural)?), 2 * natural)),
                ),
            };
            let (size, value) = if size == 4 {
                (4, value.clone().wrapped("word &&(", ") (").then(value.wrapped("", " >> 16)")))
            } else {
                (size, value)
            };
            let keyword = if std::mem::replace(&mut unit, size) == size { "" } else { UNITS.get(size).unwrap_or(&"") };
            let gap = if count == 0 {
                ""
            } else if count % 16 == 0 {
                "\n"
            } else {
                " "
            };
            out = out.then(value.wrapped(&format!("{gap}{keyword}"), ""));
            at = at + size.max(1);
            count = count + 1;
        }
        Some(out)
    }

    /// The entries for a line of data, in its own words.
    fn written_data(&self, index: usize) -> Option<Spelling> {
        let line = &self.statements[index].line;
        let (unit, end) = match &*line.directive() {
            "byte" | "byt" => ("byte", ""),
            "asciiz" => ("byte", " 0"),
            "word" | "addr" => ("word", ""),
            "faraddr" => ("far", ""),
            _ => return None,
        };
        let entry = |words: &[Word]| match words {
            [word] if word.text.starts_with('"') => word.text.is_ascii().then(|| word.text.replace('\\', "\\\\")),
            _ => self.words(words, |_| true).map(|(text, _)| if words.len() > 1 { format!("({text})") } else { text }),
        };
        let entries = line.words[1..].split(|word| word.text == ",").map(entry).collect::<Option<Vec<_>>>()?;
        Some(Spelling::of(format!("{unit} {}{end}", entries.join(" "))))
    }

    /// An `align` that gives the padding of an `.align`, from the object alone.
    fn plain_alignment(&self, index: usize) -> Spelling {
        let statement = &self.statements[index];
        let of_section = self.object.sections[statement.section].header.align;
        let boundary = 1u32 << (statement.bytes.end | of_section).trailing_zeros();
        Spelling::of(format!("align {boundary}"))
    }

    fn alignment(&self, index: usize) -> Vec<Spelling> {
        let statement = &self.statements[index];
        let mut spellings = Vec::new();
        if let Some((boundary, _)) = self.words(&statement.line.words[1..], |_| true) {
            spellings.push(Spelling::of(format!("align ({boundary})")));
        }
        spellings.push(self.plain_alignment(index));
        spellings
    }

    fn data(&mut self, index: usize, all: &mut Declarations) -> Option<Vec<Spelling>> {
        let plain = self.plain_data(index, all)?;
        let statement = &self.statements[index];
        // K816's padding has no fill value, so this one's is data, and the `align` after it adds none.
        if statement.line.directive() == "align" {
            return Some(vec![plain.wrapped("", "\n").then(self.plain_alignment(index))]);
        }
        let mut spellings = Vec::new();
        if self.relocations(statement.section, &statement.bytes).is_empty() {
            spellings.extend(self.written_data(index));
        }
        spellings.push(plain);
        Some(spellings)
    }

    pub fn spell(&mut self, all: &mut Declarations) {
        for index in 0..self.statements.len() {
            let spellings = match self.statements[index].kind {
                Kind::Instruction(form) => self.instruction(index, form, all),
                Kind::Data => self.data(index, all),
                Kind::Align => Some(self.alignment(index)),
                Kind::Reserve => Some(vec![Spelling::default()]),
            };
            self.note_oddities(index, all);
            self.statements[index].is_lost = spellings.is_none();
            self.statements[index].spellings = spellings.unwrap_or_else(|| vec![Spelling::default()]);
        }
    }

    fn note_oddities(&self, index: usize, all: &mut Declarations) {
        let statement = &self.statements[index];
        let (file, _) = statement.site;
        let input = self.files[0].0;
        if file != input && all.has_unit(file) {
            let note = format!("an import brings no bytes, so this file's are in the unit of {}", input.display());
            all.note((file, 1), note);
        }
        if self.has_odd_alignment(statement.section) && statement.line.directive() == "align" {
            let alignment = self.object.sections[statement.section].header.align;
            let note = format!(
                "K816 aligns only to powers of two, so this padding is fixed: \
                 link the unit's part of the segment at a multiple of {alignment}"
            );
            all.note(statement.site, note);
        }
    }
}
