//! Objects for llvm-mos, whose ELF specification this follows.
//!
//! A relocation is one symbol plus a number, with a byte or a word picked last. Whatever else a ca65 object could carry
//! is refused at its line.

use wes_core::annex::{Declared, LinkRequests};
use wes_core::{
    Base, Binding, Definition, Diagnostic, Evaluator, Expr, Fallible, Field, Name, Node, Object, Origin, Place,
    RangeRule, Role, ScopeId, SectionId, SectionKind, Span, Symbol, Term, UnaryOp, Value, error,
};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, TEMPORARY};

use super::{DebugSections, Machine, Measure, Reference};

pub const MACHINE: u16 = 6502;

/// The sections that ca65's standard segments become. Any other keeps its name.
pub const SEGMENTS: [(&str, &str); 5] =
    [("CODE", ".text"), ("RODATA", ".rodata"), ("DATA", ".data"), ("BSS", ".bss"), ("ZEROPAGE", ".zp")];

/// In `sh_flags`, and in `st_other`.
pub const ZERO_PAGE_SECTION: u32 = 0x1000_0000;
pub const ZERO_PAGE_SYMBOL: u8 = 0x20;
/// In [`Symbol::attributes`], clear of the bits of [`wes_elf`].
const IS_ZERO_PAGE: u32 = 1 << 31;

/// `e_flags`: a bit for each group of instructions that the CPU has.
const CPUS: [(&str, u32); 11] = [
    ("6502", 0x0003),
    ("6502x", 0x0007),
    ("65sc02", 0x000b),
    ("65c02", 0x001b),
    ("w65c02s", 0x003b),
    ("65816", 0x012b),
    ("65ce02", 0x041b),
    ("huc6280", 0x081b),
    ("6502dtv", 0x1003),
    ("4510", 0x241b),
    ("45gs02", 0x641b),
];

/// The types of relocation, as `R_MOS_` names them.
pub mod relocation {
    pub const IMM8: u32 = 1;
    pub const ADDR8: u32 = 2;
    pub const ADDR16: u32 = 3;
    pub const ADDR16_LO: u32 = 4;
    pub const ADDR16_HI: u32 = 5;
    pub const PCREL_8: u32 = 6;
    pub const ADDR24: u32 = 7;
    pub const ADDR24_BANK: u32 = 8;
    pub const PCREL_16: u32 = 12;
    pub const FK_DATA_4: u32 = 13;
    pub const FK_DATA_8: u32 = 14;
    pub const IMM16: u32 = 16;
}

/// llvm-mos's library links a step of its start-up code only if an object names it. These are the steps for the sections
/// whose names start in each way.
const START_UP_STEPS: [(&str, &str); 7] = [
    (".data", "__do_copy_data"),
    (".bss", "__do_zero_bss"),
    (".zp.data", "__do_copy_zp_data"),
    (".zp.rodata", "__do_copy_zp_data"),
    (".zp.bss", "__do_zero_zp_bss"),
    (".init_array", "__do_init_array"),
    (".fini_array", "__do_fini_array"),
];

const STACK_STEP: &str = "__do_init_stack";

pub fn is_start_up_step(name: &[u8]) -> bool {
    name == STACK_STEP.as_bytes() || START_UP_STEPS.iter().any(|(_, step)| step.as_bytes() == name)
}

struct Mos {
    flags: u32,
}

/// A run of the bits of a value.
#[derive(Clone, Copy)]
struct Bits {
    from: u8,
    width: u8,
}

/// The bits of a value that a field takes, if they fill it from the lowest on.
fn bits_of(field: &Field) -> Option<Bits> {
    let mut slices = field.used_slices();
    let slice = slices.next()?;
    let fills_field = slice.to == 0 && slice.width == field.size * 8 && field.offset == 0 && slices.next().is_none();
    fills_field.then_some(Bits { from: slice.from, width: slice.width })
}

/// Takes the selectors, such as `<` and `>`, off an expression. Returns the bits that they pick, and what of.
fn strip_selectors(object: &Object, mut expr: Expr) -> Option<(Bits, Expr)> {
    let mut picked = None;
    // Without a circle, no node or symbol is met twice.
    for _ in 0..=object.exprs.nodes.len() + object.symbols.all.len() {
        expr = match expr.term {
            _ if expr.addend != 0 => break,
            Term::Symbol(id) => match object.symbols[id].definition {
                Definition::Expr(inner @ Expr { term: Term::Symbol(_) | Term::Node(_), .. }) => inner,
                _ => break,
            },
            Term::Node(node) => {
                let Node::Unary(UnaryOp::Bits { from, width }, inner, _) = object.exprs.nodes[node] else { break };
                let outer = picked.unwrap_or(Bits { from: 0, width: i64::BITS as u8 });
                if outer.from >= width {
                    break;
                }
                picked = Some(Bits { from: from + outer.from, width: outer.width.min(width - outer.from) });
                inner
            }
            Term::None | Term::Section(_) => break,
        };
    }
    Some((picked?, expr))
}

impl Machine for Mos {
    fn identity(&self) -> (u16, u32) {
        (MACHINE, self.flags)
    }

    fn has_explicit_addends(&self) -> bool {
        true
    }

    fn selector(&self, object: &Object, field: &Field, expr: Expr, evaluator: &mut Evaluator) -> Option<(u32, Expr)> {
        let room = bits_of(field)?;
        if room.from != 0 || field.relative.is_some() {
            return None;
        }
        let (picked, expr) = strip_selectors(object, expr)?;
        if picked.width > room.width {
            return None;
        }
        let kind = match (picked.from, picked.width) {
            (0, 8) => relocation::ADDR16_LO,
            (8, 8) => relocation::ADDR16_HI,
            (16, 8) => relocation::ADDR24_BANK,
            (0, 16) => relocation::ADDR16,
            (0, 24) => relocation::ADDR24,
            (0, 32) => relocation::FK_DATA_4,
            _ => return None,
        };
        Reference::of(expr, object, evaluator)?.origin.is_none().then_some((kind, expr))
    }

    fn relocation(&self, field: &Field, _: &[u8], measure: Measure) -> Option<u32> {
        if measure == Measure::Distance {
            return None;
        }
        let Bits { from, width } = bits_of(field)?;
        Some(match (from, width) {
            (0, 8) if field.relative.is_some() => relocation::PCREL_8,
            (0, 16) if field.relative.is_some() => relocation::PCREL_16,
            _ if field.relative.is_some() => return None,
            (0, 8) if field.role == Role::Address => relocation::ADDR8,
            (0, 8) => relocation::IMM8,
            (0, 16) if field.role == Role::Immediate => relocation::IMM16,
            (0, 16) => relocation::ADDR16,
            (0, 24) => relocation::ADDR24,
            (0, 32) => relocation::FK_DATA_4,
            (0, 64) => relocation::FK_DATA_8,
            (16, 8) => relocation::ADDR24_BANK,
            _ => return None,
        })
    }

    fn symbol_other(&self, symbol: &Symbol) -> u8 {
        if symbol.attributes & IS_ZERO_PAGE == 0 { 0 } else { ZERO_PAGE_SYMBOL }
    }
}

pub fn write_object(object: &mut Object) -> Fallible<Vec<u8>, Place> {
    let (_, flags) = CPUS
        .into_iter()
        .find(|(name, _)| *name == object.cpu.name)
        .ok_or_else(|| error(None, format!("llvm-mos has no CPU `{}`", object.cpu.name)))?;
    check(object).map_err(|diagnostic| Box::new(object.sources.report(*diagnostic)))?;
    for id in object.sections.ids() {
        convert_section(object, id);
    }
    convert_symbols(object);
    request_start_up(object);
    super::write_object(object, &Mos { flags }, DebugSections::Plain)
}

fn cannot_carry(span: Span, what: &str) -> Box<Diagnostic> {
    error(span, format!("an ELF object cannot carry {what}")).help("leave out `-f elf`: a ca65 object can")
}

fn check(object: &Object) -> Fallible {
    if let Some(assertion) = object.assertions.first() {
        return Err(cannot_carry(assertion.span, "an assertion that only the linker can check"));
    }
    if let Some(requests) = object.annex::<LinkRequests>() {
        if let Some(&(bank, _)) = requests.banks.first() {
            return Err(cannot_carry(object.symbols[bank].span, "`.bank`"));
        }
        if let Some(entry) = requests.table_entries.first() {
            return Err(cannot_carry(object.symbols[entry.symbol].span, "a constructor, destructor or interruptor"));
        }
    }
    let mut evaluator = Evaluator::default();
    for (id, symbol) in object.symbols.all.entries().filter(|(_, symbol)| symbol.binding != Binding::Local) {
        if symbol.is_defined()
            && let Ok(Value { base: Base::Symbol(_), .. }) = evaluator.evaluate(Expr::symbol(id), object)
        {
            return Err(cannot_carry(symbol.span, "an export that is defined from an import"));
        }
    }
    match object.sections.iter().find(|section| section.header.origin != Origin::Floating && section.size > 0) {
        Some(section) => Err(error(section.header.span, "an ELF object cannot give a section an address")
            .help("leave the address to the linker's script")),
        None => Ok(()),
    }
}

fn convert_section(object: &mut Object, id: SectionId) {
    let section = &mut object.sections[id];
    let header = &mut section.header;
    let is_zero_page = Declared::from_attributes(header.attributes).address_bytes == 1;
    let standard = SEGMENTS.iter().find(|(segment, _)| segment.as_bytes() == object.names.bytes(header.name));
    header.name = standard.map_or(header.name, |(_, name)| object.names.intern(name.as_bytes()));
    let name = object.names.bytes(header.name);
    let is_blank = section.gaps.iter().map(|gap| gap.end - gap.start).sum::<u32>() == section.size;
    if section.size == 0 && header.span == Span::NONE && id != SectionId::default() {
        // A standard segment that the source never entered.
        header.kind = SectionKind::Offsets;
    } else if is_blank && (is_zero_page || name == b".bss") {
        header.kind = SectionKind::Reserved;
        section.bytes = Vec::new();
    }
    let is_writable = header.kind == SectionKind::Reserved || name == b".data" || is_zero_page;
    let flags = [
        (header.kind != SectionKind::Metadata, SHF_ALLOC),
        (is_writable, SHF_WRITE),
        (!is_writable && name != b".rodata", SHF_EXECINSTR),
        (is_zero_page, ZERO_PAGE_SECTION),
    ];
    header.attributes = flags.into_iter().filter(|&(is_set, _)| is_set).map(|(_, flag)| flag).sum();
    for fixup in &mut section.relocations {
        let field = &object.fields[fixup.field];
        if field.relative.is_some() {
            // The linker itself measures from the field's end.
            fixup.expr = fixup.expr.plus(field.size.into());
        } else if fixup.rule == RangeRule::Truncate
            && let Some(Bits { from: 0, width: width @ ..=32 }) = bits_of(field)
        {
            fixup.expr = object.exprs.node(Node::Unary(UnaryOp::Bits { from: 0, width }, fixup.expr, fixup.span));
        }
    }
}

fn convert_symbols(object: &mut Object) {
    for id in object.symbols.all.ids() {
        let symbol = &mut object.symbols[id];
        if !symbol.is_defined() && !symbol.is_referenced {
            symbol.binding = Binding::Local;
        }
        if matches!(symbol.definition, Definition::Expr(expr) if expr.term == Term::None) {
            // A label after `.org` is a number.
            symbol.section = None;
        }
        let is_hidden = symbol.name == Name::default() || symbol.span == Span::NONE || symbol.is_variable;
        let is_zero_page = Declared::from_attributes(symbol.attributes).address_bytes == 1;
        symbol.attributes = if is_hidden { TEMPORARY } else { 0 };
        if is_zero_page {
            symbol.attributes |= IS_ZERO_PAGE;
        }
    }
}

/// Imports the steps of the start-up code that the object depends on.
fn request_start_up(object: &mut Object) {
    let has_section = |stem: &str| {
        let mut filled = object.sections.iter().filter(|section| section.size > 0);
        filled.any(|section| object.names.bytes(section.header.name).starts_with(stem.as_bytes()))
    };
    let mut steps: Vec<_> =
        START_UP_STEPS.iter().filter(|(stem, _)| has_section(stem)).map(|&(_, step)| step).collect();
    // These two registers are the pointer of C's stack.
    if is_global(object, b"__rc0") || is_global(object, b"__rc1") {
        steps.push(STACK_STEP);
    }
    for step in steps {
        if !is_global(object, step.as_bytes()) {
            let id = object.symbols.add_version(ScopeId::GLOBAL, object.names.intern(step.as_bytes()), Span::NONE);
            object.symbols[id].binding = Binding::Global;
            object.symbols[id].is_referenced = true;
        }
    }
}

fn is_global(object: &Object, name: &[u8]) -> bool {
    let Some(name) = object.names.find(name) else { return false };
    object.symbols.all.iter().any(|symbol| symbol.name == name && symbol.binding != Binding::Local)
}
