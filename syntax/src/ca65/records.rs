//! `.struct`, `.union` and `.enum`. While one is open, its lines define members instead of being statements.

use wes_core::annex::ScopeKind;
use wes_core::{BinaryOp, Cursor, Expr, Fallible, Kind, Node, Span, SymbolId, error, limits};

use super::Reader;
use super::keywords::{Datum, Keyword, Layout};
use super::scopes::SymbolKind;

/// The largest record, and the largest offset in one.
const LARGEST_RECORD: u32 = 0xff_ffff;

pub struct Record {
    pub span: Span,
    has_scope: bool,
    kind: RecordKind,
}

enum RecordKind {
    Members {
        layout: Layout,
        /// Of the next member.
        offset: u32,
        size: u32,
        /// The member of an outer record that this one is.
        member: Option<SymbolId>,
    },
    Enumeration(NextValue),
}

/// The value of an enumeration's next member: `steps` past the last value that was stated.
#[derive(Clone, Copy)]
struct NextValue {
    base: Expr,
    steps: i64,
}

impl Record {
    pub fn closer(&self) -> &'static str {
        match self.kind {
            RecordKind::Members { layout: Layout::Struct, .. } => ".endstruct",
            RecordKind::Members { layout: Layout::Union, .. } => ".endunion",
            RecordKind::Enumeration(_) => ".endenum",
        }
    }
}

impl Reader<'_> {
    /// Opens a scope if a name follows, and says whether one did.
    fn record_scope(&mut self, kind: ScopeKind, span: Span, cursor: &mut Cursor) -> Fallible<bool> {
        if self.records.len() >= limits::BLOCK_DEPTH {
            return Err(error(span, format!("structs nest deeper than the limit of {}", limits::BLOCK_DEPTH)).fatal());
        }
        if cursor.kind() != Kind::NAME {
            return Ok(false);
        }
        let name = cursor.take();
        let start = self.segments.mark(&self.asm);
        self.context.scopes.open(&mut self.asm, name.name(), kind, name.span, start)?;
        Ok(true)
    }

    pub(super) fn open_enumeration(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let has_scope = self.record_scope(ScopeKind::Enumeration, span, cursor)?;
        self.records.push(Record {
            span,
            has_scope,
            kind: RecordKind::Enumeration(NextValue { base: Expr::number(0), steps: 0 }),
        });
        Ok(())
    }

    pub(super) fn open_record(
        &mut self,
        layout: Layout,
        member: Option<SymbolId>,
        span: Span,
        cursor: &mut Cursor,
    ) -> Fallible {
        let has_scope = self.record_scope(ScopeKind::Structure, span, cursor)?;
        let offset = match self.records.last() {
            Some(&Record { kind: RecordKind::Members { offset, .. }, .. }) if !has_scope => offset,
            _ => 0,
        };
        self.records.push(Record { span, has_scope, kind: RecordKind::Members { layout, offset, size: 0, member } });
        Ok(())
    }

    /// A line inside a record.
    pub(super) fn member(&mut self, cursor: &mut Cursor) -> Fallible {
        let first = cursor.peek();
        let Some(record) = self.records.last() else { return Ok(()) };
        if first.kind == Kind::NAME
            && let Some(index) = self.context.macros.get(first.name())
        {
            cursor.skip(1);
            return self.call_macro(index, first.span, cursor);
        }
        match (Keyword::of(&first), &record.kind) {
            (Some(keyword), _) if keyword.is_conditional() => self.directive(keyword, cursor),
            (Some(Keyword::EndEnum), RecordKind::Enumeration(_)) => self.close_record(cursor),
            (Some(Keyword::EndRecord(closed)), RecordKind::Members { layout, .. }) if closed == *layout => {
                self.close_record(cursor)
            }
            (_, &RecordKind::Enumeration(next)) => self.enumerator(next, cursor),
            (_, &RecordKind::Members { offset, .. }) => self.field(offset, cursor),
        }
    }

    fn close_record(&mut self, cursor: &mut Cursor) -> Fallible {
        let span = cursor.take().span;
        let Some(record) = self.records.pop() else { return Ok(()) };
        let RecordKind::Members { size, member, .. } = record.kind else {
            if record.has_scope {
                self.close_scope(None);
            }
            return Ok(());
        };
        if record.has_scope {
            self.close_scope(Some(size));
        }
        self.add_member(member, size.into(), span)
    }

    /// `name[ = value]`
    fn enumerator(&mut self, mut next: NextValue, cursor: &mut Cursor) -> Fallible {
        if cursor.kind() != Kind::NAME {
            return Err(cursor.unexpected("the name of a member, or `.endenum`", &self.asm.names));
        }
        let (symbol, span) = self.context.symbol(&mut self.asm, cursor)?;
        if cursor.eat(b'=') {
            let (base, _) = self.context.value(&mut self.asm, cursor)?;
            next = NextValue { base, steps: 0 };
        }
        let NextValue { base, steps } = next;
        if let Some(record) = self.records.last_mut() {
            record.kind = RecordKind::Enumeration(NextValue { base, steps: steps + 1 });
        }
        // ca65 keeps the sum, so whatever is computed from the member is at least as wide as the base.
        let value = match base.as_number() {
            Some(0x100..) if steps > 0 => {
                self.asm.exprs.node(Node::Binary(BinaryOp::Add, base, Expr::number(steps), span))
            }
            _ => base.plus(steps),
        };
        self.context.scopes.define(&mut self.asm, symbol, value, SymbolKind::Equate, span)
    }

    /// `[name] storage`
    fn field(&mut self, offset: u32, cursor: &mut Cursor) -> Fallible {
        let mut member = None;
        if cursor.kind() == Kind::NAME {
            let (symbol, span) = self.context.symbol(&mut self.asm, cursor)?;
            self.context.scopes.define(&mut self.asm, symbol, Expr::number(offset.into()), SymbolKind::Equate, span)?;
            member = Some(symbol);
        }
        let before = *cursor;
        let token = cursor.take();
        let unit = match Keyword::of(&token) {
            Some(Keyword::Data(datum)) if !matches!(datum, Datum::Literal | Datum::Part(_)) => datum.bytes().into(),
            Some(Keyword::Res) if cursor.at_end() => return Err(cursor.unexpected("a count", &self.asm.names)),
            Some(Keyword::Res) => 1,
            Some(Keyword::Tag) => self.record_size(cursor)?,
            Some(Keyword::Record(layout)) => return self.open_record(layout, member, token.span, cursor),
            Some(Keyword::Org) => {
                let origin = self.context.bounded(&mut self.asm, cursor, "the offset", 0, LARGEST_RECORD)?;
                if let Some(Record { kind: RecordKind::Members { offset, .. }, .. }) = self.records.last_mut() {
                    *offset = origin;
                }
                return Ok(());
            }
            _ => {
                let closer = self.records.last().map_or("", Record::closer);
                return Err(before.unexpected("the size of a member", &self.asm.names).help(format!(
                    "a member is a name without a colon, then `.byte`, `.word`, `.res` or `.tag`; `{closer}` ends the list"
                )));
            }
        };
        let count = if cursor.at_end() {
            1
        } else {
            self.context.bounded(&mut self.asm, cursor, "the count", 1, LARGEST_RECORD)?
        };
        self.add_member(member, u64::from(unit) * u64::from(count), token.span)
    }

    fn add_member(&mut self, member: Option<SymbolId>, bytes: u64, span: Span) -> Fallible {
        let Some(Record { kind: RecordKind::Members { layout, offset, size, .. }, .. }) = self.records.last_mut()
        else {
            return Ok(());
        };
        let too_large =
            || error(span, format!("this makes the record larger than the limit of {LARGEST_RECORD} bytes"));
        let bytes = u32::try_from(bytes).ok().filter(|&bytes| bytes <= LARGEST_RECORD).ok_or_else(too_large)?;
        match layout {
            Layout::Struct => {
                let new_offset = offset.checked_add(bytes).ok_or_else(too_large)?;
                *size = size.checked_add(bytes).ok_or_else(too_large)?;
                *offset = new_offset;
            }
            Layout::Union => *size = bytes.max(*size),
        }
        if let Some(member) = member {
            self.context.scopes.state_mut(member).measure(bytes);
        }
        Ok(())
    }
}
