//! Data blocks, and the placement of sections.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Diagnostic, Fallible, error};

use super::{Lowering, closing_brace};
use crate::evaluator::Machine;
use crate::ir::{LabelId, Op, Operation, SectionId, fits};
use crate::resolve::expression::{Root, hex, size};
use crate::resolve::{Program, already_reported, broken};
use crate::syntax::{Node, Rule, literal};
use crate::{limits, load};

/// What earlier entries of a block have set.
#[derive(Default)]
struct Block<'a> {
    /// Of each value, after `byte`, `word` or `far`.
    unit: Option<u8>,
    charset: Option<HashMap<char, i32>>,
    filter: Option<Machine<'a>>,
    /// Where the run after a bare `nocross` began.
    run: Option<(LabelId, Node<'a>)>,
}

/// The most characters of a line whose values make one operation.
const LONGEST_RUN: u32 = 160;

/// A keyword such as `word` may stand before it.
fn is_first_value_of_line(value: Node) -> bool {
    let first = value.tokens().start;
    let starts_line = |token: usize| value.tree.tokens[token].starts_line;
    let is_keyword = |token: usize| matches!(value.tree.token_text(token), b"byte" | b"word" | b"far");
    starts_line(first) || first > 0 && starts_line(first - 1) && is_keyword(first - 1)
}

pub fn misplaced(node: Node) -> Box<Diagnostic> {
    broken("K816-E0111", node.span(), format!("`{}` cannot be here", node.word().escape_ascii())).help(
        "placement goes at the start of a func or naked section, or in a top-level data block outside any `repeat`",
    )
}

impl<'a> Program<'a> {
    /// The final bytes of a data block, for the evaluator.
    pub fn bytes_of(&mut self, id: SectionId, name: Node, user: Node) -> Fallible<Rc<[u8]>> {
        let section = &self.sections[id];
        if section.node.unit() == user.unit() && user.index < section.node.end() {
            return Err(broken("K816-E0154", name.span(), format!("`{}` is not complete here", name.show()))
                .help("the evaluator reads only the data blocks above"));
        }
        if let Some(bytes) = &section.bytes {
            return Ok(bytes.clone());
        }
        let mut ops = Vec::new();
        let start = self.pools.bytes.len();
        let placement = (section.address, section.segment);
        let has_errors = self.quietly(|program| ops = Lowering::run(program, id));
        (self.sections[id].address, self.sections[id].segment) = placement;
        let mut bytes = Vec::new();
        let head = self.sections[id].label;
        let is_plain =
            ops.iter().skip_while(|op| !matches!(op.operation, Operation::Label(label) if label == head)).all(|op| {
                match op.operation {
                    Operation::Bytes(ref range) => {
                        bytes.extend_from_slice(&self.pools.bytes[range.start as usize..range.end as usize])
                    }
                    Operation::Label(_) | Operation::Mark(_) | Operation::SamePage(..) => {}
                    _ => return false,
                }
                true
            });
        self.pools.bytes.truncate(start);
        if has_errors || !is_plain {
            return Err(broken(
                "K816-E0154",
                name.span(),
                format!("the bytes of `{}` are not known at compile time", name.show()),
            )
            .help("the evaluator reads only blocks that have no errors, addresses, padding or code"));
        }
        Ok(self.sections[id].bytes.insert(bytes.into()).clone())
    }
}

impl<'a> Lowering<'_, 'a> {
    /// `align` or `address`.
    pub(super) fn placement(&mut self, node: Node<'a>) -> Fallible {
        let number = self.number(node.first())?;
        let excess = node.first().next();
        if node.is(Rule::address) {
            let address = u32::try_from(number).ok().filter(|&address| address < 1 << 24);
            let address = address.ok_or_else(|| {
                error(node.span(), format!("{} is not an address", hex(number)))
                    .help("an address runs from 0 to $FFFFFF")
            })?;
            return match self.program.sections[self.section].address.replace((address, node.span())) {
                Some((_, first)) => Err(error(node.span(), "a block has only one address")
                    .label(first, "this is the other")
                    .help("start another block here")),
                None => Ok(()),
            };
        }
        let excess = if excess.exists() { self.number(excess)? } else { 0 };
        if !(1..=65536).contains(&number) || number.count_ones() != 1 || !(0..number).contains(&excess) {
            return Err(broken(
                "K816-E0144",
                node.span(),
                "in `align N + M`, N is a power of two up to 65536, and M is less than N",
            )
            .help(format!("here N is {number} and M is {excess}")));
        }
        self.add(Operation::Align(number as u32));
        if excess > 0 {
            self.add(Operation::Reserve(excess as u32));
        }
        Ok(())
    }

    /// A top-level `data` or `binary`.
    pub(super) fn data(&mut self, node: Node<'a>) -> Fallible {
        let head = self.span;
        let label = self.program.sections[self.section].label;
        let Some(entries) = node.child(Rule::entries) else {
            self.place(label);
            return self.binary(node.child(Rule::string).ok_or_else(already_reported)?, &mut Block::default());
        };
        let mut first = entries.first();
        let mut is_first = true;
        while matches!(first.rule(), Rule::segment | Rule::align | Rule::address)
            || first.exists() && !self.program.is_selected(first)
        {
            if self.program.is_selected(first) {
                self.span = first.span();
                match first.rule() {
                    Rule::segment if is_first => self.program.sections[self.section].segment = first.name(),
                    Rule::segment => break,
                    _ => self.placement(first)?,
                }
                is_first = false;
            }
            first = first.next();
        }
        self.span = head;
        self.place(label);
        self.whole_block(first);
        Ok(())
    }

    pub(super) fn data_in_code(&mut self, node: Node<'a>) -> Fallible {
        let over = self.new_label();
        let entries = node.child(Rule::entries).ok_or_else(already_reported)?;
        self.add_jump(over);
        node.child(Rule::declared).map(|name| self.label(name)).transpose()?;
        self.whole_block(entries.first());
        self.span = closing_brace(entries);
        self.place(over);
        Ok(())
    }

    fn whole_block(&mut self, first: Node<'a>) {
        let mut block = Block::default();
        self.entries(first, &mut block);
        self.end_run(&mut block);
    }

    fn entries(&mut self, first: Node<'a>, block: &mut Block<'a>) {
        block.unit = None;
        self.each(first, |this, entry| this.entry(entry, block));
        block.unit = None;
    }

    fn end_run(&mut self, block: &mut Block) {
        if let Some((start, node)) = block.run.take() {
            let end = self.new_label();
            self.ops.extend(
                [Operation::Mark(end), Operation::SamePage(start, end)]
                    .map(|operation| Op { operation, span: node.span() }),
            );
        }
    }

    fn entry(&mut self, node: Node<'a>, block: &mut Block<'a>) -> Fallible {
        if !matches!(node.rule(), Rule::datum | Rule::string | Rule::blank) {
            block.unit = None;
        }
        let is_top_level = self.frame.scope.section.is_none() && self.frame.repetition.is_none();
        match node.rule() {
            Rule::datum => self.datum(node, block.unit)?,
            Rule::blank => self.add_number(0, block.unit.unwrap_or(1), node)?,
            Rule::string => self.string(node, block)?,
            Rule::unit_size => block.unit = Some(size(node)),
            Rule::data_label => drop(self.label(node.first())?),
            Rule::binary => self.binary(node.first(), block)?,
            Rule::for_eval => self.for_eval(node, block)?,
            Rule::evaluator => block.filter = Some(Machine::new(node.first(), &self.frame.scope, true)?),
            Rule::charset => {
                let characters: Vec<char> = literal::string(node.first())?.chars().collect();
                block.charset = Some(
                    characters
                        .into_iter()
                        .enumerate()
                        .rev()
                        .map(|(position, character)| (character, position as i32))
                        .collect(),
                );
            }
            Rule::data_repeat => {
                let count = self.copies(node.first(), 0)?;
                let outer = self.frame.repetition.replace(node);
                for copy in 0..count {
                    if copy == 0 || !self.program.diagnostics.has_errors() {
                        self.entries(node.first().next().first(), block);
                    }
                }
                self.frame.repetition = outer;
            }
            Rule::data_nocross | Rule::code
                if self.frame.repetition.is_some_and(|outer| outer.is(Rule::data_repeat)) =>
            {
                return Err(error(node.head(), format!("`{}` cannot be inside `repeat`", node.word().escape_ascii()))
                    .help("move it out; for code, use `unroll`"));
            }
            Rule::data_nocross if node.first().exists() => {
                self.in_one_page(|this| this.entries(node.first().first(), block))
            }
            Rule::data_nocross => {
                self.end_run(block);
                let start = self.new_label();
                self.add(Operation::Mark(start));
                block.run = Some((start, node));
            }
            Rule::code => {
                self.add(Operation::Code);
                let start = self.ops.len();
                self.block(node.first());
                self.ops[start..]
                    .iter_mut()
                    .filter_map(Op::instruction_mut)
                    .for_each(|instruction| instruction.is_patched = true);
            }
            Rule::align | Rule::address if is_top_level || node.is(Rule::align) && self.frame.repetition.is_none() => {
                // A `nocross` with nothing after it yet is for what follows the placement.
                let waiting = block.run.take_if(|(start, _)| matches!(self.ops.last(), Some(Op { operation: Operation::Mark(last), .. }) if last == start));
                let mark = waiting.and_then(|_| self.ops.pop());
                if node.is(Rule::align) {
                    self.end_run(block);
                }
                self.placement(node)?;
                self.ops.extend(mark);
                block.run = block.run.or(waiting);
            }
            Rule::align | Rule::address => return Err(misplaced(node)),
            Rule::segment => {
                return Err(error(node.span(), "`segment` can only be the first entry of a top-level data block")
                    .help("start another block here"));
            }
            _ => return Err(already_reported()),
        }
        Ok(())
    }

    fn add_bytes(&mut self, bytes: &[u8], node: Node) -> Fallible {
        let pool = &mut self.program.pools.bytes;
        if pool.len() + bytes.len() > limits::DATA_BYTES {
            return Err(error(
                node.head(),
                "the unit's data passes the limit of 16 MiB, which is all that the 65816 can address",
            )
            .fatal());
        }
        let start = pool.len() as u32;
        pool.extend_from_slice(bytes);
        let end = pool.len() as u32;
        let position = self.span.start;
        // The values of one line make one operation, and so one line of the listing.
        let is_same_line = |span: wes_core::Span| {
            span.start == position
                || span.start < position && position - span.start < LONGEST_RUN && !is_first_value_of_line(node)
        };
        match self.ops.last_mut() {
            Some(Op { operation: Operation::Bytes(range), span }) if range.end == start && is_same_line(*span) => {
                range.end = end
            }
            _ => self.add(Operation::Bytes(start..end)),
        }
        Ok(())
    }

    fn add_number(&mut self, number: i32, size: u8, node: Node) -> Fallible {
        if !fits(number, size) {
            return Err(broken(
                "K816-E0109",
                node.span(),
                format!("{} does not fit in {} bits", hex(number), 8 * size),
            )
            .help("write `word` or `far` before the value, or take a part of it with `&<`, `&>` or `[value & $FF]`"));
        }
        self.add_bytes(&number.to_le_bytes()[..size.into()], node)
    }

    fn datum(&mut self, node: Node<'a>, unit: Option<u8>) -> Fallible {
        let term = self.program.expression(node, &mut self.frame.scope)?;
        let size = unit.unwrap_or(if term.root == Root::AddressPart { term.datum.max(1) } else { 1 });
        match term.value {
            value if value.number().is_some() => self.add_number(value.offset, size, node),
            _ if size == 1 && term.is_place() && term.address_size > 1 => {
                Err(broken("K816-E0109", node.span(), "an address does not fit in a byte")
                    .help(format!("write `word {0}`, `&&{0}`, `&<{0}` or `&>{0}`", node.show())))
            }
            value => {
                self.add(Operation::Datum(value, size));
                Ok(())
            }
        }
    }

    /// Adds a number that `evaluator` applies to.
    fn add_filtered(&mut self, mut number: i32, node: Node, block: &mut Block<'a>) -> Fallible {
        if let Some(filter) = &mut block.filter {
            number = filter.apply(self.program, self.program.loaded.names.find(b"x"), number)? & 0xff;
        }
        self.add_number(number, block.unit.unwrap_or(1), node)
    }

    fn string(&mut self, node: Node, block: &mut Block<'a>) -> Fallible {
        for character in literal::string(node)?.chars() {
            let code = match &block.charset {
                None => character as i32,
                Some(charset) => *charset.get(&character).ok_or_else(|| {
                    broken("K816-E0142", node.span(), format!("{character:?} is not in this block's charset"))
                        .help("add it to the charset, or write its code as a number")
                })?,
            };
            self.add_filtered(code, node, block)?;
        }
        Ok(())
    }

    fn binary(&mut self, name: Node, block: &mut Block<'a>) -> Fallible {
        let path = load::beside(&self.program.loaded.files[name.unit()].path, name, self.program.files);
        let bytes = self.program.files.read(&path).map_err(|cause| {
            broken("K816-E0153", name.span(), format!("cannot read {}: {cause}", path.display()))
                .help("the path is relative to the file that names it")
        })?;
        match block.filter {
            None => self.add_bytes(&bytes, name),
            Some(_) => bytes.iter().try_for_each(|&byte| self.add_filtered(byte.into(), name, block)),
        }
    }

    fn for_eval(&mut self, node: Node<'a>, block: &mut Block<'a>) -> Fallible {
        let variable = node.first();
        let from = node.first().next();
        let first = self.number(from)?;
        let last = self.number(from.next())?;
        let mut machine = Machine::new(from.next().next(), &self.frame.scope, true)?;
        for step in 0..=first.abs_diff(last) {
            let value =
                if first <= last { first.wrapping_add_unsigned(step) } else { first.wrapping_sub_unsigned(step) };
            let number = machine.apply(self.program, Some(variable.name()), value)?;
            self.add_filtered(number, node, block)
                .map_err(|misfit| misfit.help(format!("that is for {} = {value}", variable.show())))?;
        }
        Ok(())
    }
}
