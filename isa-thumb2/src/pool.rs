//! Literal pools: the constants that `ldr r0, =value` loads, each section's kept until `.ltorg` or its end.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use wes_core::text::{count, number};
use wes_core::{
    Assembler, Diagnostic, Expr, Fallible, FieldId, Fill, Location, Node, NodeId, RangeRule, ScopeId, SectionId, Span,
    SymbolId, error,
};
use wes_elf::TEMPORARY;

use crate::Thumb;
use crate::immediate::as_word;
use crate::instruction::changeable;
use crate::operands::Arg;

const WORD_BYTES: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LiteralSize {
    Word,
    Doubleword,
}

/// What two literals must have in common to share a slot. As in GNU as, the same 32 bits are not enough: `-2` shares
/// neither with `0xfffffffe` nor with `0 - 2`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LiteralKey {
    value: Expr,
    size: LiteralSize,
    /// It is a number whose first term has a minus sign.
    is_negated: bool,
}

struct Pool {
    start: SymbolId,
    /// `None` is a word that aligns the doubleword after it, and that a later word may take.
    words: Vec<Option<(Expr, Span)>>,
    /// Where those spare words are.
    spare: Vec<usize>,
    /// The first word of each constant.
    slots: HashMap<LiteralKey, usize>,
}

struct Load {
    location: Location,
    slot: Expr,
    /// Stands for the slot in the load's fixups.
    node: NodeId,
    /// That of its widest form.
    field: FieldId,
    span: Span,
}

#[derive(Default)]
pub struct Pools {
    pending: BTreeMap<SectionId, Pool>,
    /// Once a section has pooled a doubleword, GNU as aligns all of its later pools for one too.
    with_doublewords: BTreeSet<SectionId>,
    loads: Vec<Load>,
    /// The ends of the instructions that never fall through, while a pool is pending.
    barriers: Vec<(Location, Span)>,
}

impl Pool {
    fn add_word(&mut self, word: Expr, span: Span) -> usize {
        let index = if self.spare.is_empty() { self.words.len() } else { self.spare.remove(0) };
        self.words.resize(self.words.len().max(index + 1), None);
        self.words[index] = Some((word, span));
        index
    }

    fn add_doubleword(&mut self, key: LiteralKey, span: Span) -> usize {
        let value = key.value.addend;
        if self.words.len() % 2 == 1 {
            self.spare.push(self.words.len());
            self.words.push(None);
        }
        for half in [value as u32, (value >> 32) as u32].map(|half| Expr::number(half.into())) {
            self.slots.entry(LiteralKey { value: half, size: LiteralSize::Word, ..key }).or_insert(self.words.len());
            self.words.push(Some((half, span)));
        }
        self.words.len() - 2
    }
}

impl Pools {
    /// The address at which the current section's next pool will hold a value.
    pub fn slot(&mut self, asm: &mut Assembler, Arg { expr, span, .. }: Arg, size: LiteralSize) -> Fallible<Expr> {
        let value = match (expr.as_number(), size) {
            (None, LiteralSize::Doubleword) => {
                return Err(error(span, "a 64-bit literal must be a number that is known here").help("define it above"));
            }
            (Some(value), LiteralSize::Word) => Expr::number(as_word(value).map(i64::from).ok_or_else(|| {
                error(span, format!("{} does not fit in a register", number(value))).help("mask it with 0xffffffff")
            })?),
            _ => expr,
        };
        if size == LiteralSize::Doubleword {
            self.with_doublewords.insert(asm.current_section());
        }
        let pool = self.pending.entry(asm.current_section()).or_insert_with(|| {
            let start = asm.symbols.add_unlisted(ScopeId::GLOBAL, asm.names.intern(b"$pool"), span);
            asm.symbols[start].attributes = TEMPORARY;
            Pool { start, words: Vec::new(), spare: Vec::new(), slots: HashMap::new() }
        });
        let first_mark = asm.sources.bytes(span).iter().find(|mark| !b"=#([~+ \t".contains(mark));
        let key = LiteralKey { value: expr, size, is_negated: expr.as_number().is_some() && first_mark == Some(&b'-') };
        let index = pool.slots.get(&key).copied().unwrap_or_else(|| {
            let index = match size {
                LiteralSize::Word => pool.add_word(value, span),
                LiteralSize::Doubleword => pool.add_doubleword(key, span),
            };
            pool.slots.insert(key, index);
            index
        });
        Ok(Expr::symbol(pool.start).plus(i64::from(WORD_BYTES) * index as i64))
    }

    /// Remembers a load that comes next, and gives the expression for its fixups.
    pub fn note_load(&mut self, asm: &mut Assembler, slot: Arg, field: Option<FieldId>, span: Span) -> Expr {
        let (expr, node) = changeable(asm, slot.expr);
        let location = asm.here();
        let span = span.to(slot.span);
        if let Some(field) = field {
            self.loads.push(Load { location, slot: slot.expr, node, field, span });
        }
        expr
    }

    #[inline]
    pub fn note_barrier(&mut self, asm: &Assembler, span: Span) {
        if !self.pending.is_empty() {
            self.barriers.push((asm.here(), span));
        }
    }

    /// After layout: reports the loads that cannot reach their pools.
    pub fn check_reach(&self, asm: &mut Assembler) {
        for load in &self.loads {
            let field = asm.fields()[load.field];
            let address = asm.address(load.location).offset;
            let Ok(slot) = asm.value(load.slot) else { continue };
            let distance = field.distance(slot.offset, address);
            if distance > field.max && !asm.diagnostics.stopped() {
                let furthest_slot = slot.offset - distance + field.max;
                // The slot keeps its place in its pool, wherever that goes, and a halfword may go to aligning the pool.
                let reach = furthest_slot - load.slot.addend - 2;
                asm.diagnostics.push(self.out_of_reach(asm, load, distance, field.max, address..reach));
                // This leaves the fixup to a linker that will not run, which spares a second message.
                asm.exprs.nodes[load.node] = Node::Alias(Expr::number(0));
            }
        }
    }

    #[cold]
    fn out_of_reach(
        &self,
        asm: &Assembler,
        load: &Load,
        distance: i64,
        limit: i64,
        reach: std::ops::Range<i64>,
    ) -> Box<Diagnostic> {
        let distance = count(distance.unsigned_abs(), "byte");
        let far = error(load.span, format!("the literal pool is {distance} ahead; the limit is {limit}"));
        let in_reach = |(location, _): &&(Location, Span)| {
            location.section == load.location.section && reach.contains(&(asm.address(*location).offset - 1))
        };
        let line = |span: Span| asm.sources.line(span.start).map_or(0, |(_, line)| line);
        match self.barriers.iter().rfind(in_reach) {
            Some(&(_, span)) => far
                .label(span, "execution never falls through this")
                .help(format!("put `.ltorg` after line {}", line(span))),
            None => far.help(format!(
                "no branch or return is in reach, so put `b 1f; .ltorg; 1:` after line {}",
                line(load.span)
            )),
        }
    }
}

impl Thumb {
    /// Emits the current section's pool, if it has one.
    pub(crate) fn flush_pool(&mut self, asm: &mut Assembler) -> Fallible {
        let Some(pool) = self.pools.pending.remove(&asm.current_section()) else { return Ok(()) };
        let span = asm.symbols[pool.start].span;
        self.it.close_implicit();
        self.mapping.begin_data(asm);
        // A doubleword is aligned within the section, but only needs the section to be aligned to a word.
        let align = asm.header(asm.current_section()).align.max(WORD_BYTES);
        let has_doublewords = self.pools.with_doublewords.contains(&asm.current_section());
        let boundary = if has_doublewords { 2 * WORD_BYTES } else { WORD_BYTES };
        asm.align(boundary, u32::MAX, Fill::byte(0), span)?;
        asm.header_mut(asm.current_section()).align = align;
        asm.define_label(pool.start, span)?;
        let field = asm.field(asm.cpu.data_field(32));
        for (word, span) in pool.words.into_iter().map(|word| word.unwrap_or((Expr::number(0), span))) {
            asm.emit_value(field, word, RangeRule::AsField, span);
        }
        Ok(())
    }

    pub(crate) fn flush_all_pools(&mut self, asm: &mut Assembler) {
        while let Some(&section) = self.pools.pending.keys().next() {
            asm.switch_section(section);
            let flushed = self.flush_pool(asm);
            asm.diagnostics.check(flushed);
        }
    }
}
