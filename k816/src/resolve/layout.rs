//! Vars: their fields, sizes and addresses.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Fallible, Name, Span, error};

use super::expression::Scope;
use super::{Header, Meaning, Program, SectionKind, broken};
use crate::ir::{Base, Label, Op, Operation, Value};
use crate::syntax::{Node, Rule};

const MEMORY: u32 = 1 << 24;

/// What a var's element or a field consists of.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The size that a register must have for it, or 0 if it makes no claim.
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
    /// The size of its address if it states one, or 0.
    pub prefix: u8,
    pub layout: Rc<Layout>,
    pub count: Option<u32>,
}

/// The bytes of a `size`, `unit_size` or `prefix` node.
pub fn size(node: Node) -> u8 {
    match node.last_word() {
        b"byte" | b"dp" => 1,
        b"word" | b"abs" => 2,
        _ => 3,
    }
}

fn within_memory(size: u64, node: Node) -> Fallible<u32> {
    u32::try_from(size).ok().filter(|&size| size <= MEMORY).ok_or_else(|| {
        error(node.span(), "this is larger than the 16 MiB that the 65816 can address").help("make it smaller")
    })
}

impl<'a> Program<'a> {
    fn positive(&mut self, node: Node<'a>) -> Fallible<u32> {
        let count = self.number(node.first(), &mut Scope::declaring())?;
        u32::try_from(count).ok().filter(|&count| count > 0).ok_or_else(|| {
            broken("K816-E0141", node.span(), format!("a count must be at least 1, and this is {count}"))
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
            let size = within_memory(u64::from(length) * u64::from(datum.max(1)), span.unwrap_or(*rest))?;
            return Ok(Layout { datum, length, size, fields: HashMap::new() });
        };
        let mut whole = Layout { datum: stated.unwrap_or(0), length: 1, ..Layout::default() };
        for field in list.all(Rule::field) {
            let (name, offset) = (field.first(), whole.size);
            let layout = Rc::new(self.layout(&mut name.next(), datum.max(1))?);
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
        let prefix = name.take(Rule::prefix).map_or(0, size);
        let declared = self.declare_variable(node, name, prefix);
        if declared.is_err() && self.own(name.name(), name.unit()).is_none() {
            self.define(name, Meaning::Broken)?;
        }
        declared
    }

    fn declare_variable(&mut self, node: Node<'a>, name: Node<'a>, prefix: u8) -> Fallible {
        let mut rest = name.next();
        let layout = Rc::new(self.layout(&mut rest, 0)?);
        let count = rest.take(Rule::count).map(|count| self.positive(count)).transpose()?;
        let bytes = within_memory(u64::from(layout.size) * u64::from(count.unwrap_or(1)), node)?;
        let (address, is_abstract) = (rest.take(Rule::expr), node.parent().parent().is(Rule::abstracts));
        let has_fields = !layout.fields.is_empty();
        let var = |address| Meaning::Var(Rc::new(Var { address, prefix, layout, count }));
        if is_abstract {
            if prefix != 0 || count.is_some() || address.is_some() || !has_fields {
                return Err(broken(
                    "K816-E0136",
                    node.span(),
                    "an abstract var is only a list of fields, with no prefix, count or address",
                )
                .help("write `abstract var NAME[ .field :word ]`, or remove `abstract`"));
            }
            return self.define(name, var(None)).map(drop);
        }
        let address_size = if prefix == 0 { 2 } else { prefix };
        if node.parent().parent().is(Rule::externs) {
            if let Some(address) = address {
                return Err(error(address.span(), "an extern var gets its address from the linker")
                    .help("remove the address, or `extern`"));
            }
            let label = self.pools.labels.push(Label { address_size, ..Label::default() });
            return self.define_extern(name, var(Some(label.into())), label);
        }
        if let Some(address) = address {
            let offset = self.pinned_address(address, prefix)?;
            if rest.is(Rule::query) && node.unit() == super::ROOT {
                self.report(
                    error(name.span(), format!("{} = ${offset:04X}", name.show())).at_level(wes_core::Level::Note),
                );
            }
            return self
                .define(name, var(Some(Value { base: Base::Pinned(self.symbols.next_id()), offset })))
                .map(drop);
        }
        if prefix == 3 {
            return Err(broken("K816-E0139", name.span(), "a far var needs an address")
                .help(format!("write `var far {} = $7E0000`", name.show())));
        }
        let id = self.add_section(SectionKind::Storage, node, name.name(), Header::default());
        let section = &mut self.sections[id];
        let label = section.label;
        section.ops = [Operation::Label(label), Operation::Reserve(bytes)]
            .map(|operation| Op { operation, span: name.span() })
            .into();
        self.pools.labels[label].address_size = address_size;
        self.name_section(id, name, var(Some(label.into())))?;
        if prefix == 1 {
            self.sections[id].segment = self.loaded.zero_page;
            let used = &mut self.units[node.unit()].direct_page_bytes;
            *used = used.saturating_add(bytes);
            if *used > 256 {
                return Err(broken(
                    "K816-E0133",
                    name.span(),
                    format!("the direct page has 256 bytes, and its vars need {used} by here"),
                )
                .help("remove `dp` from one of them"));
            }
        }
        Ok(())
    }

    fn pinned_address(&mut self, node: Node<'a>, prefix: u8) -> Fallible<i32> {
        let Some(address) = self.expression(node, &mut Scope::declaring())?.value.number() else {
            return Err(broken(
                "K816-E0108",
                node.span(),
                "only the linker knows this address, so no var can be pinned to it",
            )
            .help("add the offset where the var is used, or make both fields of one var"));
        };
        let (size, room) =
            [(3, "the 24-bit address space"), (1, "the direct page"), (2, "bank 0"), (3, "the 24-bit address space")]
                [usize::from(prefix)];
        if !(0..1 << (8 * size)).contains(&address) {
            return Err(error(
                node.span(),
                format!("the address {} is outside {room}", super::expression::hex(address)),
            )
            .help("`dp` takes addresses up to $FF, `abs` up to $FFFF and `far` up to $FFFFFF"));
        }
        Ok(address)
    }
}
