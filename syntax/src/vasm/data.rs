//! Data, reserved space, and structures, which record both to emit them again.

use std::rc::Rc;

use wes_core::{
    BinaryOp, Cursor, Definition, Expr, Fallible, Fill, Kind, Name, Operand, RangeRule, ScopeId, Span, Token, Width,
    error,
};

use super::Reader;
use super::expression::Placeholder;
use super::keywords::Keyword;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

/// Emitting one item of a structure costs as much work as reading this many tokens.
const ITEM_WORK: u64 = 4;

/// What one operand of a data directive emits.
#[derive(Clone)]
pub enum Item {
    /// A value of this many bytes.
    Value(u8, Operand),
    Text(Vec<u8>, Span),
    /// The terminator of a string, which is no field of its own.
    Terminator(u8),
    Space {
        count: Expr,
        size: u8,
        value: Option<Operand>,
        span: Span,
    },
}

/// The items of a structure, as its defaults.
pub type Structure = Rc<[Item]>;

/// A structure whose definition is being read.
pub struct OpenStructure {
    pub name: Token,
    pub items: Vec<Item>,
    /// The label that locals belonged to before it.
    pub owner: Name,
}

impl Reader<'_> {
    #[inline]
    fn put(&mut self, item: Item) -> Fallible {
        match &item {
            Item::Value(size, value) => self.data.emit(&mut self.asm, *size, value.expr, value.rule, value.span),
            Item::Text(text, span) => self.data.emit_text(&mut self.asm, text, *span)?,
            Item::Terminator(byte) => self.data.emit_text(&mut self.asm, &[*byte], Span::NONE)?,
            &Item::Space { count, size, value, span } => self.emit_space(count, size, value, span)?,
        }
        if let Some(open) = &mut self.sections.structure {
            open.items.push(item);
        }
        Ok(())
    }

    /// Emits `count` items of `size` bytes each.
    fn emit_space(&mut self, mut count: Expr, size: u8, value: Option<Operand>, span: Span) -> Fallible {
        let mut fill = Fill::byte(self.options.space_fill);
        if let Some(value) = value {
            if let Some(number) = self.asm.number(value.expr) {
                fill = self.data.fill(&mut self.asm, size, number, value.rule, value.span)?;
            } else {
                // The value comes later, so the first item carries it and the others copy that.
                let mut copies = self.asm.number_now(count, span)?;
                let start = self.asm.here();
                if copies > 0 {
                    self.data.emit(&mut self.asm, size, value.expr, value.rule, value.span);
                    copies -= 1;
                }
                fill = Fill::Copies(start, self.asm.here());
                count = Expr::number(copies);
            }
        }
        let size = self.data.size(&mut self.asm, size);
        self.asm.emit_space(count, size, fill, span)
    }

    /// Reads a string, or a value of `size` bytes.
    #[inline]
    fn item(&mut self, cursor: &mut Cursor, size: u8) -> Fallible<Item> {
        if cursor.kind() == Kind::STRING && size == 1 {
            let string = cursor.take();
            return Ok(Item::Text(self.asm.names.bytes(string.name()).to_vec(), string.span));
        }
        Ok(Item::Value(size, self.expressions.selected(&mut self.asm, cursor)?))
    }

    /// A list of items. With none, it reserves one.
    #[inline]
    pub(super) fn data_list(&mut self, cursor: &mut Cursor, size: u8) -> Fallible {
        if cursor.at_end() {
            return self.put(Item::Space { count: Expr::number(1), size, value: None, span: cursor.previous() });
        }
        loop {
            let item = self.item(cursor, size)?;
            self.put(item)?;
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    /// A list of bytes and strings that must not be empty.
    pub(super) fn characters(&mut self, cursor: &mut Cursor) -> Fallible {
        if cursor.at_end() {
            return Err(cursor.unexpected("a string", &self.asm.names));
        }
        self.data_list(cursor, 1)
    }

    pub(super) fn string(&mut self, cursor: &mut Cursor, terminator: u8) -> Fallible {
        self.characters(cursor)?;
        self.put(Item::Terminator(terminator))
    }

    /// A string between two of any character. `mark` is added to its last byte.
    pub(super) fn delimited_text(&mut self, scanner: &mut Scanner, mark: u8) -> Fallible {
        scanner.skip_blanks();
        let start = scanner.at;
        let mut text = self.lexer.string(scanner).map_err(|why| error(scanner.span_from(start), why))?;
        if let Some(last) = text.last_mut() {
            *last = last.wrapping_add(mark);
        }
        self.put(Item::Text(text, scanner.span_from(start)))
    }

    /// `count[, value]`
    pub(super) fn space(&mut self, cursor: &mut Cursor, size: u8) -> Fallible {
        let (count, span) = self.expressions.expression(&mut self.asm, cursor)?;
        let value = if cursor.eat(b',') { Some(self.expressions.selected(&mut self.asm, cursor)?) } else { None };
        self.put(Item::Space { count, size, value, span })
    }

    /// `.abyte modifier, items`: the modifier is added to each byte or, if it has `._` in it, replaces each.
    pub(super) fn modified_bytes(&mut self, cursor: &mut Cursor) -> Fallible {
        let length = cursor.rest().iter().position(|token| token.kind == Kind::COMMA).unwrap_or(cursor.rest().len());
        let modifier = Cursor::new(&cursor.rest()[..length], cursor.previous());
        cursor.skip(length);
        cursor.expect(b',', &self.asm.names)?;
        loop {
            let values = match self.item(cursor, 1)? {
                Item::Text(text, span) => {
                    let character = |byte: u8| Operand {
                        expr: Expr::number(byte.into()),
                        span,
                        width: Width::ByValue,
                        rule: RangeRule::AsField,
                    };
                    text.into_iter().map(character).collect()
                }
                Item::Value(_, value) => vec![value],
                _ => Vec::new(),
            };
            for mut value in values {
                self.input.charge(length as u64, value.span)?;
                value.expr = self.modify(value.expr, modifier)?;
                self.put(Item::Value(1, value))?;
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    /// Applies the modifier of `.abyte` to one byte.
    fn modify(&mut self, byte: Expr, mut modifier: Cursor) -> Fallible<Expr> {
        self.expressions.placeholder = Some(Placeholder { value: byte, is_used: false });
        let result = self.expressions.expression(&mut self.asm, &mut modifier);
        let replaces = self.expressions.placeholder.take().is_some_and(|placeholder| placeholder.is_used);
        let (result, span) = result?;
        modifier.expect_end(&self.asm.names)?;
        if replaces {
            return Ok(result);
        }
        self.asm.exprs.binary(BinaryOp::Add, byte, result, span)
    }

    pub(super) fn begin_structure(&mut self, name: Token) -> Fallible {
        if let Some(open) = &self.sections.structure {
            return Err(error(name.span, "structures cannot be defined inside one another")
                .label(open.name.span, "this one is still open"));
        }
        let name = Token::named(name.kind, self.expressions.fold(&mut self.asm, name.name()), name.span);
        let owner = std::mem::replace(&mut self.expressions.locals.owner, name.name());
        self.open_structure(OpenStructure { name, items: Vec::new(), owner });
        Ok(())
    }

    pub(super) fn end_structure(&mut self, span: Span) -> Fallible {
        let size = self.asm.address_expr(self.asm.here());
        let OpenStructure { name, items, owner } =
            self.close_structure().ok_or_else(|| error(span, "no `.struct` is open here"))?;
        self.expressions.locals.owner = owner;
        if self.keyword(name.name()) == Keyword::None {
            self.keywords.insert(name.name(), Keyword::Structure(self.structures.len() as u32));
            self.structures.push(items.into());
        }
        let symbol = self.asm.symbols.mention(ScopeId::GLOBAL, name.name(), name.span);
        self.asm.define(symbol, Definition::Expr(size), name.span)
    }

    /// A structure's name as a statement: its items, with those that are given replaced.
    pub(super) fn emit_structure(&mut self, index: u32, cursor: &mut Cursor) -> Fallible {
        let defaults = self.structures[index as usize].clone();
        self.input.charge(defaults.len() as u64 * ITEM_WORK, cursor.previous())?;
        for default in defaults.iter().cloned() {
            if let Item::Terminator(_) = default {
                self.put(default)?;
                continue;
            }
            let item = match default {
                _ if matches!(cursor.kind(), Kind::COMMA | Kind::END) => default,
                Item::Value(size, _) => Item::Value(size, self.expressions.selected(&mut self.asm, cursor)?),
                Item::Space { count, size, span, .. } => {
                    Item::Space { count, size, span, value: Some(self.expressions.selected(&mut self.asm, cursor)?) }
                }
                Item::Text(text, _) => self.text_field(cursor, text.len())?,
                Item::Terminator(_) => default,
            };
            self.put(item)?;
            if !cursor.at_end() {
                cursor.expect(b',', &self.asm.names)?;
            }
        }
        cursor.expect_end(&self.asm.names).map_err(|extra| extra.help("the structure has no more fields"))
    }

    /// A string or number in place of a structure's string, padded to its length.
    fn text_field(&mut self, cursor: &mut Cursor, length: usize) -> Fallible<Item> {
        let (mut text, span) = match self.item(cursor, 1)? {
            Item::Value(_, Operand { expr, span, .. }) => {
                // A number stands for its four bytes, lowest first, without the zeros at the top.
                let mut bytes = (self.asm.number_now(expr, span)? as u32).to_le_bytes().to_vec();
                while bytes.last() == Some(&0) {
                    bytes.pop();
                }
                (bytes, span)
            }
            Item::Text(text, span) => (text, span),
            other => return Ok(other),
        };
        if text.len() > length {
            return Err(error(span, format!("this takes {} bytes, and the field has {length}", text.len()))
                .help("shorten it, or lengthen the field's default"));
        }
        text.resize(length, 0);
        Ok(Item::Text(text, span))
    }
}
