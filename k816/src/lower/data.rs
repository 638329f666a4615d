//! Data blocks.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Fallible, error};

use super::placement::misplaced;
use super::{Lowering, closing_brace};
use crate::evaluator::{Machine, Shadowing};
use crate::ir::{LabelId, Op, Operation, Pools, SectionId, fits};
use crate::resolve::expression::{Root, hex, size};
use crate::resolve::{Program, already_reported, violation};
use crate::sizes::{BYTE, DIRECT};
use crate::syntax::{Node, Rule, literal};
use crate::{limits, load};

/// What earlier entries of a block have set.
#[derive(Default)]
struct Block<'a> {
    /// Of each value, after `byte`, `word` or `far`.
    unit: Option<u8>,
    charset: Option<HashMap<char, i32>>,
    /// The formula of an `evaluator` entry, which every later byte of a string, file or `for` goes through.
    filter: Option<Machine<'a>>,
    /// Where the run after a bare `nocross` began.
    run: Option<(LabelId, Node<'a>)>,
}

/// The most characters of a line whose values make one operation.
const LONGEST_RUN: u32 = 160;

/// Whether a value starts its line, or only a keyword such as `word` stands before it.
fn is_first_value_of_line(value: Node) -> bool {
    let first = value.tokens().start;
    let starts_line = |token: usize| value.tree.tokens[token].starts_line;
    let is_keyword = |token: usize| matches!(value.tree.token_text(token), b"byte" | b"word" | b"far");
    starts_line(first) || (first > 0 && starts_line(first - 1) && is_keyword(first - 1))
}

/// The position of each character in a `charset` string. For one that is there twice, the first counts.
fn charset(string: Node) -> Fallible<HashMap<char, i32>> {
    let mut codes = HashMap::new();
    for (position, character) in literal::string(string)?.chars().enumerate() {
        codes.entry(character).or_insert(position as i32);
    }
    Ok(codes)
}

/// The bytes from the label `head` on. `None` if the linker has a say in any of them.
fn known_bytes(ops: &[Op], head: LabelId, pools: &Pools) -> Option<Vec<u8>> {
    let is_head = |op: &Op| matches!(op.operation, Operation::Label(label) if label == head);
    let mut bytes = Vec::new();
    for op in ops.iter().skip_while(|op| !is_head(op)) {
        match &op.operation {
            Operation::Bytes(range) => bytes.extend_from_slice(pools.bytes_in(range)),
            Operation::Label(_) | Operation::Mark(_) | Operation::SamePage(..) => {}
            _ => return None,
        }
    }
    Some(bytes)
}

impl<'a> Program<'a> {
    /// The final bytes of a data block, for the evaluator.
    pub fn bytes_of(&mut self, id: SectionId, name: Node, user: Node) -> Fallible<Rc<[u8]>> {
        let section = &self.sections[id];
        if section.node.unit() == user.unit() && user.index < section.node.end() {
            return Err(violation("K816-E0154", name.span(), format!("`{}` is not complete here", name.show()))
                .help("the evaluator reads only the data blocks above"));
        }
        if let Some(bytes) = &section.bytes {
            return Ok(bytes.clone());
        }
        // This is a trial. The block is lowered again for the output, so it must leave no bytes or placement behind.
        let pool_length = self.pools.bytes.len();
        let address = section.address;
        let segment = section.segment;
        let mut ops = Vec::new();
        let has_errors = self.quietly(|program| ops = Lowering::run(program, id));
        let bytes = known_bytes(&ops, self.sections[id].label, &self.pools);
        self.pools.bytes.truncate(pool_length);
        let section = &mut self.sections[id];
        section.address = address;
        section.segment = segment;
        match bytes {
            Some(bytes) if !has_errors => Ok(section.bytes.insert(bytes.into()).clone()),
            _ => {
                let message = format!("the bytes of `{}` are not known at compile time", name.show());
                Err(violation("K816-E0154", name.span(), message)
                    .help("the evaluator reads only blocks that have no errors, addresses, padding or code"))
            }
        }
    }
}

impl<'a> Lowering<'_, 'a> {
    /// A top-level `data` or `binary`.
    pub(super) fn data(&mut self, node: Node<'a>) -> Fallible {
        let head = self.span;
        let label = self.program.sections[self.section].label;
        let Some(entries) = node.child(Rule::entries) else {
            self.place(label);
            return self.binary(node.child(Rule::string).ok_or_else(already_reported)?, &mut Block::default());
        };
        let first = self.leading_data_placement(entries.first())?;
        self.span = head;
        self.place(label);
        self.whole_block(first);
        Ok(())
    }

    pub(super) fn data_in_code(&mut self, node: Node<'a>) -> Fallible {
        let over = self.new_label();
        let entries = node.child(Rule::entries).ok_or_else(already_reported)?;
        self.add_jump(over);
        if let Some(name) = node.child(Rule::declared) {
            self.label(name)?;
        }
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
            self.ops.push(Op { operation: Operation::Mark(end), span: node.span() });
            self.ops.push(Op { operation: Operation::SamePage(start, end), span: node.span() });
        }
    }

    fn entry(&mut self, node: Node<'a>, block: &mut Block<'a>) -> Fallible {
        if !matches!(node.rule(), Rule::datum | Rule::string | Rule::blank) {
            block.unit = None;
        }
        let is_repeated = self.frame.repetition.is_some();
        let is_in_code = self.frame.scope.section.is_some();
        let is_in_repeat = self.frame.repetition.is_some_and(|outer| outer.is(Rule::data_repeat));
        match node.rule() {
            Rule::datum => self.datum(node, block.unit)?,
            Rule::blank => self.add_number(0, block.unit.unwrap_or(BYTE), node)?,
            Rule::string => self.string(node, block)?,
            Rule::unit_size => block.unit = Some(size(node)),
            Rule::data_label => {
                self.label(node.first())?;
            }
            Rule::binary => self.binary(node.first(), block)?,
            Rule::for_eval => self.for_eval(node, block)?,
            Rule::evaluator => block.filter = Some(Machine::new(node.first(), &self.frame.scope, Shadowing::Allowed)?),
            Rule::charset => block.charset = Some(charset(node.first())?),
            Rule::data_repeat => {
                let count = self.copies(node.first(), 0)?;
                self.repeat(node, count, |this| this.entries(node.first().next().first(), block));
            }
            Rule::data_nocross | Rule::code if is_in_repeat => {
                return Err(error(node.head(), format!("`{}` cannot be inside `repeat`", node.word().escape_ascii()))
                    .help("move it out; for code, use `unroll`"));
            }
            Rule::data_nocross if node.first().exists() => {
                self.in_one_page(|this| this.entries(node.first().first(), block))
            }
            Rule::data_nocross => self.start_run(node, block),
            Rule::code => self.code_entry(node.first()),
            Rule::align | Rule::address if is_repeated => return Err(misplaced(node)),
            Rule::address if is_in_code => return Err(misplaced(node)),
            Rule::align | Rule::address => self.placement_entry(node, block)?,
            Rule::segment => {
                return Err(error(node.span(), "`segment` can only be the first entry of a top-level data block")
                    .help("start another block here"));
            }
            _ => return Err(already_reported()),
        }
        Ok(())
    }

    fn start_run(&mut self, nocross: Node<'a>, block: &mut Block<'a>) {
        self.end_run(block);
        let start = self.new_label();
        self.add(Operation::Mark(start));
        block.run = Some((start, nocross));
    }

    /// Code among data keeps its bytes as written.
    fn code_entry(&mut self, body: Node<'a>) {
        self.add(Operation::Code);
        let start = self.ops.len();
        self.block(body);
        for instruction in self.ops[start..].iter_mut().filter_map(Op::instruction_mut) {
            instruction.is_patched = true;
        }
    }

    fn placement_entry(&mut self, node: Node<'a>, block: &mut Block<'a>) -> Fallible {
        // A `nocross` with nothing after it yet is for what follows the placement.
        let last = self.ops.last().map(|op| &op.operation);
        let waiting = block.run.take_if(|(start, _)| matches!(last, Some(Operation::Mark(mark)) if mark == start));
        let mark = if waiting.is_some() { self.ops.pop() } else { None };
        if node.is(Rule::align) {
            self.end_run(block);
        }
        self.placement(node)?;
        self.ops.extend(mark);
        block.run = block.run.or(waiting);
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
            let is_close_behind = span.start < position && position - span.start < LONGEST_RUN;
            span.start == position || (is_close_behind && !is_first_value_of_line(node))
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
            return Err(violation(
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
        let natural_size = if term.root == Root::AddressPart { term.datum.max(BYTE) } else { BYTE };
        let size = unit.unwrap_or(natural_size);
        match term.value {
            value if value.number().is_some() => self.add_number(value.offset, size, node),
            _ if size == BYTE && term.is_place() && term.address_size > DIRECT => {
                Err(violation("K816-E0109", node.span(), "an address does not fit in a byte")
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
        self.add_number(number, block.unit.unwrap_or(BYTE), node)
    }

    fn string(&mut self, node: Node, block: &mut Block<'a>) -> Fallible {
        for character in literal::string(node)?.chars() {
            let code = match &block.charset {
                None => character as i32,
                Some(charset) => *charset.get(&character).ok_or_else(|| {
                    violation("K816-E0142", node.span(), format!("{character:?} is not in this block's charset"))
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
            violation("K816-E0153", name.span(), format!("cannot read {}: {cause}", path.display()))
                .help("the path is relative to the file that names it")
        })?;
        if block.filter.is_none() {
            return self.add_bytes(&bytes, name);
        }
        for &byte in bytes.iter() {
            self.add_filtered(byte.into(), name, block)?;
        }
        Ok(())
    }

    fn for_eval(&mut self, node: Node<'a>, block: &mut Block<'a>) -> Fallible {
        let variable = node.first();
        let from = node.first().next();
        let first = self.number(from)?;
        let last = self.number(from.next())?;
        let mut machine = Machine::new(from.next().next(), &self.frame.scope, Shadowing::Allowed)?;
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
