//! Vars: their fields, sizes and addresses.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Fallible, Name, Span, error};

use super::expression::Scope;
use super::storage::{PreviousVar, Storage};
use super::{Header, Meaning, Program, SectionKind, violation};
use crate::ir::{Base, Label, Op, Operation, SectionId, Value};
use crate::sizes;
use crate::sizes::{ABSOLUTE, BYTE, DIRECT, FAR, MEMORY_BYTES, UNSTATED, WORD};
use crate::syntax::{Node, Rule};

const DIRECT_PAGE_BYTES: u32 = 256;

/// What a var's element or a field consists of.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The size that a register must have for it, or [`UNSTATED`].
    pub datum: u8,
    /// The `N` of `[N]`, or 1.
    pub length: u32,
    pub size: u32,
    pub fields: HashMap<Name, Field>,
}

#[derive(Debug)]
pub struct Field {
    pub offset: u32,
    pub layout: Rc<Layout>,
    pub span: Span,
}

impl PartialEq for Field {
    fn eq(&self, other: &Field) -> bool {
        (self.offset, &self.layout) == (other.offset, &other.layout)
    }
}

impl Eq for Field {}

#[derive(Debug)]
pub struct Var {
    /// `None` for an abstract var.
    pub address: Option<Value>,
    /// The size of its address if it states one, or [`UNSTATED`].
    pub prefix: u8,
    pub layout: Rc<Layout>,
    /// The `COUNT` of `* COUNT`.
    pub count: Option<u32>,
}

impl Var {
    /// The size of all its elements.
    pub fn bytes(&self) -> u32 {
        self.layout.size * self.count.unwrap_or(1)
    }

    fn at(self, address: Value) -> Meaning {
        Meaning::Var(Rc::new(Var { address: Some(address), ..self }))
    }
}

/// The bytes of a `size`, `unit_size` or `prefix` node.
pub fn size(node: Node) -> u8 {
    match node.last_word() {
        b"byte" => BYTE,
        b"word" => WORD,
        b"dp" => DIRECT,
        b"abs" => ABSOLUTE,
        _ => FAR,
    }
}

fn within_memory(size: u64, node: Node) -> Fallible<u32> {
    u32::try_from(size).ok().filter(|&size| size <= MEMORY_BYTES).ok_or_else(|| {
        error(node.span(), "this is larger than the 16 MiB that the 65816 can address").help("make it smaller")
    })
}

impl<'a> Program<'a> {
    fn positive(&mut self, node: Node<'a>) -> Fallible<u32> {
        let count = self.number(node.first(), &mut Scope::declaring())?;
        u32::try_from(count).ok().filter(|&count| count > 0).ok_or_else(|| {
            violation("K816-E0141", node.span(), format!("a count must be at least 1, and this is {count}"))
                .help("remove it, or count from 1")
        })
    }

    /// Reads a size and an extent, and steps over them. `inherited` is for a field that states no size.
    fn layout(&mut self, rest: &mut Node<'a>, inherited: u8) -> Fallible<Layout> {
        let stated = rest.take(Rule::size).map(size);
        let datum = stated.unwrap_or(inherited);
        let Some(list) = rest.take(Rule::fields) else {
            let span = rest.take(Rule::span);
            let length = span.map_or(Ok(1), |span| self.positive(span))?;
            let size =
                within_memory(u64::from(length) * u64::from(sizes::stated_or(datum, BYTE)), span.unwrap_or(*rest))?;
            return Ok(Layout { datum, length, size, fields: HashMap::new() });
        };
        let mut whole = Layout { datum: stated.unwrap_or(UNSTATED), length: 1, ..Layout::default() };
        for field in list.all(Rule::field) {
            let name = field.first();
            let offset = whole.size;
            let layout = Rc::new(self.layout(&mut name.next(), sizes::stated_or(datum, BYTE))?);
            whole.size = within_memory(u64::from(offset) + u64::from(layout.size), field)?;
            if let Some(first) = whole.fields.insert(name.name(), Field { offset, layout, span: name.span() }) {
                let twice = error(name.span(), format!("there are two fields `.{}`", name.show()));
                return Err(twice.label(first.span, "this is the other").help("rename one"));
            }
        }
        Ok(whole)
    }

    pub(super) fn variable(&mut self, node: Node<'a>) -> Fallible {
        let mut name = node.first();
        let prefix = name.take(Rule::prefix).map_or(UNSTATED, size);
        let declared = self.declare_variable(node, name, prefix);
        if declared.is_err() && self.defined_in(name.name(), name.unit()).is_none() {
            self.define(name, Meaning::Broken)?;
        }
        declared
    }

    fn declare_variable(&mut self, node: Node<'a>, name: Node<'a>, prefix: u8) -> Fallible {
        let mut rest = name.next();
        let layout = Rc::new(self.layout(&mut rest, UNSTATED)?);
        let count = rest.take(Rule::count).map(|count| self.positive(count)).transpose()?;
        within_memory(u64::from(layout.size) * u64::from(count.unwrap_or(1)), node)?;
        let address = node.child(Rule::expr);
        let var = Var { address: None, prefix, layout, count };
        match node.parent().parent().rule() {
            Rule::abstracts => {
                if prefix != UNSTATED || count.is_some() || address.is_some() || var.layout.fields.is_empty() {
                    let message = "an abstract var is only a list of fields, with no prefix, count or address";
                    return Err(violation("K816-E0136", node.span(), message)
                        .help("write `abstract var NAME[ .field :word ]`, or remove `abstract`"));
                }
                self.define(name, Meaning::Var(Rc::new(var)))?;
                Ok(())
            }
            Rule::externs => {
                if let Some(address) = address {
                    return Err(error(address.span(), "an extern var gets its address from the linker")
                        .help("remove the address, or `extern`"));
                }
                let label = self
                    .pools
                    .labels
                    .push(Label { address_size: sizes::stated_or(prefix, ABSOLUTE), ..Label::default() });
                self.define_extern(name, var.at(label.into()), label)
            }
            _ => self.place_variable(node, name, var),
        }
    }

    /// Gives a var its address, and defines it.
    fn place_variable(&mut self, node: Node<'a>, name: Node<'a>, mut var: Var) -> Fallible {
        let address = node.child(Rule::expr);
        let prefix = var.prefix;
        let bytes = var.bytes();
        let storage = match address {
            Some(address) => Storage::At(self.pinned_address(address)?),
            None if prefix == DIRECT => Storage::DirectPage,
            None if prefix == FAR => {
                return Err(violation("K816-E0139", name.span(), "a far var needs an address")
                    .help(format!("write `var far {} = $7E0000`", name.show())));
            }
            None => self.storage(node, name)?,
        };
        match storage {
            Storage::At(offset) => {
                check_range(offset, prefix, address.unwrap_or(name))?;
                self.units[node.unit()].previous_var = PreviousVar::Pinned(offset + bytes as i32);
                if node.child(Rule::query).is_some() && node.unit() == super::ROOT {
                    let answer = error(name.span(), format!("{} = ${offset:04X}", name.show()));
                    self.report(answer.at_level(wes_core::Level::Note));
                }
                let address = Value { base: Base::Pinned(self.symbols.next_id()), offset };
                self.define(name, var.at(address)).map(drop)
            }
            Storage::Segment => {
                self.units[node.unit()].previous_var = PreviousVar::InSegment;
                let section = self.allocate(node, name, bytes, sizes::stated_or(prefix, ABSOLUTE));
                self.name_section(section, name, var.at(self.sections[section].label.into()))
            }
            Storage::DirectPage => {
                self.units[node.unit()].previous_var = PreviousVar::InDirectPage;
                let section = self.allocate(node, name, bytes, DIRECT);
                self.sections[section].segment = self.loaded.zero_page;
                var.prefix = sizes::stated_or(prefix, DIRECT);
                self.name_section(section, name, var.at(self.sections[section].label.into()))?;
                self.take_from_direct_page(name, bytes)
            }
        }
    }

    fn allocate(&mut self, node: Node<'a>, name: Node<'a>, bytes: u32, address_size: u8) -> SectionId {
        let id = self.add_section(SectionKind::Storage, node, name.name(), Header::default());
        let section = &mut self.sections[id];
        let operations = [Operation::Label(section.label), Operation::Reserve(bytes)];
        section.ops = operations.map(|operation| Op { operation, span: name.span() }).into();
        self.pools.labels[section.label].address_size = address_size;
        id
    }

    fn take_from_direct_page(&mut self, name: Node, bytes: u32) -> Fallible {
        let used = &mut self.units[name.unit()].direct_page_bytes;
        *used = used.saturating_add(bytes);
        if *used > DIRECT_PAGE_BYTES {
            let message = format!("the direct page has {DIRECT_PAGE_BYTES} bytes, and its vars need {used} by here");
            return Err(violation("K816-E0133", name.span(), message).help("remove `dp` from one of them"));
        }
        Ok(())
    }

    fn pinned_address(&mut self, node: Node<'a>) -> Fallible<i32> {
        self.expression(node, &mut Scope::declaring())?.value.number().ok_or_else(|| {
            violation("K816-E0108", node.span(), "only the linker knows this address, so no var can be pinned to it")
                .help("add the offset where the var is used, or make both fields of one var")
        })
    }
}

fn check_range(address: i32, prefix: u8, node: Node) -> Fallible {
    let (end, room) = match prefix {
        DIRECT => (1 << 8, "the direct page"),
        ABSOLUTE => (1 << 16, "bank 0"),
        _ => (1 << 24, "the 24-bit address space"),
    };
    if (0..end).contains(&address) {
        return Ok(());
    }
    Err(error(node.span(), format!("the address {} is outside {room}", super::expression::hex(address)))
        .help("`dp` takes addresses up to $FF, `abs` up to $FFFF and `far` up to $FFFFFF"))
}
