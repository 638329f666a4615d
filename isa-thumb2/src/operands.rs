//! Reading an instruction's operands into a flat list, before any form is tried.
//!
//! A name is a register or a keyword only where some form of the mnemonic has one, so `bl s1` calls a function.

use wes_core::{
    Assembler, Cursor, Expr, Fallible, Kind, Name, NameMap, Names, Notation, OperandReader, Role, Span, Token, error,
};

use crate::shape::SHIFTS;
use crate::table::{Class, Entry, MOST_OPERANDS, TABLE};

pub const IP: u8 = 12;
pub const SP: u8 = 13;
pub const LR: u8 = 14;
pub const PC: u8 = 15;
pub const LSL: u8 = 0;
pub const RRX: u8 = 4;

/// The names that the procedure call standard gives to some registers, besides `a1` to `a4` and `v1` to `v8`.
const REGISTER_ALIASES: [(&str, u8); 8] =
    [("wr", 7), ("sb", 9), ("sl", 10), ("fp", 11), ("ip", IP), ("sp", SP), ("lr", LR), ("pc", PC)];
/// No register or other keyword has a longer name.
const LONGEST_KEYWORD: usize = 16;

/// The part of an address that an operand such as `:upper16:name` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub from: u8,
    pub bits: u8,
}

const PARTS: [(&str, Part); 6] = [
    ("lower16", Part { from: 0, bits: 16 }),
    ("upper16", Part { from: 16, bits: 16 }),
    ("lower0_7", Part { from: 0, bits: 8 }),
    ("lower8_15", Part { from: 8, bits: 8 }),
    ("upper0_7", Part { from: 16, bits: 8 }),
    ("upper8_15", Part { from: 24, bits: 8 }),
];

/// What an operand has besides its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// An index into [`SHIFTS`].
    Shift(u8),
    /// The value holds the bits of an `f64`.
    Float,
    /// It is 0, and was written with a minus sign first.
    MinusZero,
    Part(Part),
    /// One of the table's words.
    Word(u16),
}

#[derive(Clone, Copy, Debug)]
pub struct Arg {
    /// A register's number, a list's bit for each register, or a value.
    pub expr: Expr,
    pub span: Span,
    pub detail: Detail,
}

impl Arg {
    #[inline]
    pub const fn new(value: i64, detail: Detail, span: Span) -> Arg {
        Arg { expr: Expr::number(value), span, detail }
    }

    pub fn word(word: u16, span: Span) -> Arg {
        Arg::new(TABLE.word(word).number.into(), Detail::Word(word), span)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Args {
    items: [Arg; MOST_OPERANDS],
    count: usize,
    /// That of each item. Past the last they do not count.
    classes: [Class; MOST_OPERANDS],
    /// Two bytes for each item, the last lowest: its class, and what else the choice of candidates depends on.
    signature: u128,
}

impl Default for Args {
    fn default() -> Self {
        let items = [Arg::new(0, Detail::None, Span::NONE); MOST_OPERANDS];
        Self { items, count: 0, classes: [Class::Value; MOST_OPERANDS], signature: 0 }
    }
}

impl Args {
    /// There must be room.
    #[inline(always)]
    pub fn push(&mut self, class: Class, arg: Arg) {
        let variety = match arg.detail {
            Detail::Shift(shift) => shift,
            Detail::Word(word) => TABLE.word(word).class,
            Detail::MinusZero => 1,
            _ => 0,
        };
        self.items[self.count] = arg;
        self.classes[self.count] = class;
        self.signature = self.signature << u16::BITS | u128::from(u16::from_le_bytes([class as u8, variety]));
        self.count += 1;
    }

    #[inline]
    pub fn clear(&mut self) {
        self.count = 0;
        self.signature = 0;
    }

    #[inline]
    pub fn pop(&mut self) {
        self.count -= 1;
        self.signature >>= u16::BITS;
    }

    #[inline]
    pub fn signature(&self) -> u128 {
        self.signature
    }

    #[inline]
    pub fn class(&self, position: usize) -> Class {
        self.classes[position]
    }

    #[inline]
    pub fn has(&self, position: usize, class: Class) -> bool {
        position < self.count && self.classes[position] == class
    }

    /// Whether a comma comes before an operand when it is written out.
    pub fn follows_comma(&self, position: usize) -> bool {
        follows_comma(&self.classes[..self.count], position)
    }
}

/// As [`Args::follows_comma`].
pub fn follows_comma(classes: &[Class], position: usize) -> bool {
    match classes[position] {
        _ if position == 0 => false,
        Class::Close | Class::Writeback => false,
        // The bracket of `d0[1]` has none.
        Class::Open => classes.get(position + 1) != Some(&Class::Value),
        _ => classes[position - 1] != Class::Open,
    }
}

impl std::ops::Deref for Args {
    type Target = [Arg];

    #[inline]
    fn deref(&self) -> &[Arg] {
        &self.items[..self.count]
    }
}

impl std::ops::DerefMut for Args {
    fn deref_mut(&mut self) -> &mut [Arg] {
        &mut self.items[..self.count]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    None,
    Register(Class, u8),
    Shift(u8),
    Word(u16),
}

/// What a name means without any `.req`.
pub fn built_in(name: &[u8]) -> Keyword {
    if name.len() > LONGEST_KEYWORD || !name.first().is_some_and(u8::is_ascii_alphabetic) {
        return Keyword::None;
    }
    let mut buffer = [0; LONGEST_KEYWORD];
    let lower = &mut buffer[..name.len()];
    lower.copy_from_slice(name);
    lower.make_ascii_lowercase();
    let name = str::from_utf8(lower).unwrap_or_default();
    if let Some(register) = numbered_register(name) {
        return register;
    }
    if let Some(&(_, number)) = REGISTER_ALIASES.iter().find(|(alias, _)| *alias == name) {
        return Keyword::Register(Class::Core, number);
    }
    if name == "asl" {
        return Keyword::Shift(LSL);
    }
    if let Some(kind) = SHIFTS.iter().position(|known| *known == name) {
        return Keyword::Shift(kind as u8);
    }
    TABLE.find_word(name.as_bytes(), &Notation::PLAIN).map_or(Keyword::None, Keyword::Word)
}

/// A register that is written as a letter and a number with no leading zero.
fn numbered_register(name: &str) -> Option<Keyword> {
    let (letter, digits) = name.split_at_checked(1)?;
    if digits.len() > 1 && digits.starts_with('0') {
        return None;
    }
    match (letter, digits.parse().ok()?) {
        ("r", number @ 0..16) => Some(Keyword::Register(Class::Core, number)),
        // The arguments a1 to a4 are r0 to r3, and the variables v1 to v8 are r4 to r11.
        ("a", number @ 1..=4) => Some(Keyword::Register(Class::Core, number - 1)),
        ("v", number @ 1..=8) => Some(Keyword::Register(Class::Core, number + 3)),
        ("s", number @ 0..32) => Some(Keyword::Register(Class::Single, number)),
        ("d", number @ 0..32) => Some(Keyword::Register(Class::Double, number)),
        _ => None,
    }
}

/// The meanings of the names seen so far, with those that `.req` gave.
#[derive(Default)]
pub struct Keywords(pub NameMap<Keyword>);

impl Keywords {
    #[inline]
    pub fn of(&mut self, name: Name, names: &Names) -> Keyword {
        self.0.get_or_insert_with(name, || built_in(names.bytes(name)))
    }

    /// The meaning of the next token.
    #[inline]
    pub fn peek(&mut self, cursor: &Cursor, names: &Names) -> Keyword {
        match cursor.rest().first() {
            Some(token) if token.kind == Kind::NAME => self.of(token.name(), names),
            _ => Keyword::None,
        }
    }

    pub fn register(&mut self, cursor: &mut Cursor, names: &Names) -> Fallible<(Class, u8)> {
        let Keyword::Register(class, number) = self.peek(cursor, names) else {
            return Err(cursor.unexpected("a register", names));
        };
        cursor.skip(1);
        Ok((class, number))
    }

    /// Reads `{r0, r4-r7}`, and gives the class of its registers and a bit for each.
    pub fn list(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(Class, u32)> {
        cursor.expect(b'{', &asm.names)?;
        let mut members = 0u32;
        let mut list_class = None;
        loop {
            let start = cursor.peek().span;
            let (class, first) = self.register(cursor, &asm.names)?;
            let (last_class, last) = if cursor.eat(b'-') { self.register(cursor, &asm.names)? } else { (class, first) };
            let span = start.to(cursor.previous());
            if class != last_class || class != *list_class.get_or_insert(class) {
                return Err(error(span, "a list holds registers of one kind").help("use one instruction for each kind"));
            }
            if last < first {
                return Err(error(span, "this range runs backwards").help("put the lower register first"));
            }
            let range = (u32::MAX >> (31 - last)) & (u32::MAX << first);
            if members >> first != 0 {
                let fault = if members & range == 0 { "is out of order" } else { "is in the list already" };
                let help = "registers are transferred in the order of their numbers, each once";
                asm.diagnostics.push(error(span, format!("this register {fault}")).help(help).warning());
            }
            members |= range;
            if !cursor.eat(b',') {
                cursor.expect(b'}', &asm.names)?;
                // `{r0} + {r1}` is one list.
                let continues = matches!(cursor.kind(), Kind(b'+' | b'|')) && cursor.kind_at(1) == Kind(b'{');
                if !continues {
                    return Ok((class, members));
                }
                cursor.skip(2);
            }
        }
    }

    /// Reads the list of `clrm`, in which `apsr` has the place of pc, or that of `vscclrm`, which ends with `vpr`.
    #[cold]
    fn list_to_clear(&mut self, asm: &mut Assembler, cursor: &mut Cursor, is_of_core: bool) -> Fallible<(Class, u32)> {
        let start = cursor.peek().span;
        let last = if is_of_core { "apsr" } else { "vpr" };
        let is_last = |token: &Token| {
            token.kind == Kind::NAME && asm.names.bytes(token.name()).eq_ignore_ascii_case(last.as_bytes())
        };
        let tokens = cursor.rest();
        let registers = match tokens {
            [_, only, close] if is_last(only) && close.is(b'}') => &[],
            [registers @ .., comma, name, close] if comma.is(b',') && is_last(name) && close.is(b'}') => registers,
            _ if is_of_core => tokens,
            _ => return Err(error(cursor.span(), "this list must end with `vpr`").help("write `{s0-s15, vpr}`")),
        };
        let has_last = registers.len() < tokens.len();
        let mut found = (if is_of_core { Class::Core } else { Class::Option }, 0);
        if !registers.is_empty() {
            let closed: Vec<Token> = registers.iter().chain(tokens.last().filter(|_| has_last)).copied().collect();
            found = self.list(asm, &mut Cursor::new(&closed, start))?;
        }
        cursor.skip(tokens.len());
        if is_of_core && found.1 >> PC != 0 {
            return Err(
                error(start.to(cursor.previous()), "pc cannot be cleared").help("write `apsr` to clear the flags")
            );
        }
        Ok((found.0, found.1 | u32::from(is_of_core && has_last) << PC))
    }

    /// Reads all the operands of an instruction into `args`, which starts empty.
    #[inline]
    pub fn read(
        &mut self,
        asm: &mut Assembler,
        entry: &Entry,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
        args: &mut Args,
    ) -> Fallible {
        let mut needs_operand = !cursor.at_end();
        while needs_operand || !cursor.at_end() {
            let start = cursor.peek().span;
            let Some(&expects) = entry.expects.get(args.len()) else {
                return Err(error(cursor.span(), "no instruction has this many operands").help("remove these"));
            };
            let class = match cursor.kind() {
                // The bracket of `d0[1]` follows no comma.
                Kind(b'[') if needs_operand || args.has(args.len() - 1, Class::Double) => Class::Open,
                _ if needs_operand => {
                    let (class, expr, detail) = self.operand(asm, entry, expects, cursor, reader)?;
                    args.push(class, Arg { expr, detail, span: start.to(cursor.previous()) });
                    needs_operand = cursor.eat(b',');
                    continue;
                }
                Kind(b']') => Class::Close,
                Kind(b'!') => Class::Writeback,
                _ => return Err(cursor.unexpected("`,` or the end of the instruction", &asm.names)),
            };
            cursor.skip(1);
            args.push(class, Arg::new(0, Detail::None, start));
            needs_operand = class == Class::Open || cursor.eat(b',');
        }
        Ok(())
    }

    /// `expects` has a bit for each class that some form has here.
    #[inline]
    fn operand(
        &mut self,
        asm: &mut Assembler,
        entry: &Entry,
        expects: u16,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible<(Class, Expr, Detail)> {
        let expected = |class: Class| expects >> class as u16 & 1 != 0;
        if cursor.kind() == Kind(b'+') && cursor.kind_at(1) == Kind::NAME {
            cursor.skip(1);
        }
        let is_value_wrong = !expected(Class::Value);
        // A branch's target is a label, whatever its name.
        let keyword = if expects == 1 << Class::Value as u16 { Keyword::None } else { self.peek(cursor, &asm.names) };
        let (class, number, detail) = match (keyword, cursor.kind()) {
            (Keyword::Register(class, number), _) if is_value_wrong || expected(class) => (class, number, Detail::None),
            (Keyword::Shift(RRX), _) if is_value_wrong || expected(Class::Shift) => {
                (Class::Shift, 0, Detail::Shift(RRX))
            }
            (Keyword::Shift(kind), _) if is_value_wrong || expected(Class::Shift) => {
                cursor.skip(1);
                match self.peek(cursor, &asm.names) {
                    Keyword::Register(Class::Core, number) => (Class::ShiftRegister, number, Detail::Shift(kind)),
                    _ => return Ok((Class::Shift, value(asm, cursor, reader)?.0, Detail::Shift(kind))),
                }
            }
            (Keyword::Word(word), _) if expected(Class::Word) => return Ok(take_word(word, cursor)),
            (_, Kind::NAME) if is_value_wrong && expected(Class::Word) && !expected(Class::Core) => {
                (Class::Word, 0, Detail::None)
            }
            // A coprocessor may go by its number alone.
            (_, Kind::NUMBER) if is_value_wrong && expected(Class::Word) => {
                match built_in(format!("p{}", cursor.peek().value).as_bytes()) {
                    Keyword::Word(word) => return Ok(take_word(word, cursor)),
                    _ => (Class::Word, 0, Detail::None),
                }
            }
            (_, Kind(b'{')) if expected(Class::Option) && !entry.clears => {
                cursor.skip(1);
                let (expr, detail) = value(asm, cursor, reader)?;
                cursor.expect(b'}', &asm.names)?;
                return Ok((Class::Option, expr, detail));
            }
            (_, Kind(b'{')) => {
                let (class, members) = if entry.clears {
                    self.list_to_clear(asm, cursor, expected(Class::List))?
                } else {
                    self.list(asm, cursor)?
                };
                let class = match class {
                    Class::Single => Class::SingleList,
                    Class::Double => Class::DoubleList,
                    Class::Core => Class::List,
                    // The table has `{vpr}` as `{0}`.
                    _ => class,
                };
                return Ok((class, Expr::number(members.into()), Detail::None));
            }
            _ => {
                let class = if cursor.eat(b'=') { Class::Literal } else { Class::Value };
                let (expr, detail) = value(asm, cursor, reader)?;
                return Ok((class, expr, detail));
            }
        };
        cursor.skip(1);
        Ok((class, Expr::number(number.into()), detail))
    }
}

fn take_word(word: u16, cursor: &mut Cursor) -> (Class, Expr, Detail) {
    let Arg { expr, detail, .. } = Arg::word(word, cursor.take().span);
    (Class::Word, expr, detail)
}

/// Reads an immediate or an address, with or without `#`.
#[inline]
fn value(asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible<(Expr, Detail)> {
    cursor.eat(b'#');
    let mut detail = Detail::None;
    match *cursor.rest() {
        [number, ..]
            if number.kind == Kind::NUMBER && matches!(cursor.kind_at(1), Kind::END | Kind::COMMA | Kind(b']')) =>
        {
            return Ok((Expr::number(cursor.take().value), detail));
        }
        [number, ..] if number.kind == Kind::FLOAT => return Ok((Expr::number(cursor.take().value), Detail::Float)),
        [sign, number, ..] if number.kind == Kind::FLOAT && (sign.is(b'-') || sign.is(b'+')) => {
            cursor.skip(2);
            let magnitude = f64::from_bits(number.value as u64);
            let float = if sign.is(b'-') { -magnitude } else { magnitude };
            return Ok((Expr::number(float.to_bits() as i64), Detail::Float));
        }
        [sign, ..] if sign.is(b'-') => detail = Detail::MinusZero,
        [open, name, close, ..] if open.is(b':') && name.kind == Kind::NAME && close.is(b':') => {
            let written = asm.names.bytes(name.name());
            let part = PARTS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(written));
            let unknown = || {
                error(name.span, format!("there is no part `:{}:` of an address", asm.names.show(name.name())))
                    .help(format!("choose {}", wes_core::text::alternatives(PARTS.map(|part| part.0))))
            };
            detail = Detail::Part(part.ok_or_else(unknown)?.1);
            cursor.skip(3);
            cursor.eat(b'#');
        }
        _ => {}
    }
    let expr = reader.operand(asm, cursor, Role::Immediate)?.expr;
    // A call goes through the procedure linkage table if it has to, whether or not it says so.
    if let [open, name, close] = *cursor.rest()
        && (open.is(b'(') && name.kind == Kind::NAME && close.is(b')'))
        && asm.names.bytes(name.name()).eq_ignore_ascii_case(b"plt")
    {
        cursor.skip(3);
    }
    if detail == Detail::MinusZero && expr != Expr::number(0) {
        detail = Detail::None;
    }
    Ok((expr, detail))
}
