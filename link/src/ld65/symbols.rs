//! The symbols that the linker itself supplies: weak ones, the tables of constructors, bounds and banks.

use wes_core::annex::{Declared, LinkRequests};
use wes_core::{
    Base, Definition, Evaluator, Expr, Fallible, Fixup, Object, ObjectSection, Origin, Place, RangeRule, SectionHeader,
    SectionKind, Span, SymbolId, Term, error,
};

use super::config::Table;
use super::grammar::{required_symbol, shared_symbol};
use super::{CONFIG, Ld65};
use crate::cc65::ABSOLUTE_BYTES;
use crate::linker::{Definer, ObjectId, Program, SectionRef};

/// What ld65 calls the source of the symbols and tables that it makes itself.
pub const GENERATED: &str = "[linker generated]";

/// Whether an object is one of the inputs, rather than the configuration or the tables.
pub fn is_module(program: &Program, id: ObjectId) -> bool {
    id != CONFIG && program.objects[id].object.path.as_os_str() != GENERATED
}

/// Defines a bound of an area or segment, such as `__BSS_SIZE__`. `span` is the entry's in the configuration.
pub fn define_bound(program: &mut Program, owner: &str, what: &str, value: i64, span: Span) -> Fallible<(), Place> {
    let name = format!("__{owner}_{what}__");
    let global = program.global(name.as_bytes());
    if program.globals[global].definer != Definer::Nothing {
        return Err(error(
            program.place_of(CONFIG, span),
            format!("`define = yes` defines `{name}`, which exists already"),
        )
        .help("rename the area or the segment, or remove the other definition"));
    }
    program.define(global, value);
    Ok(())
}

/// The section that an expression points into, through any imports.
pub fn section_of(
    program: &Program,
    evaluator: &mut Evaluator,
    mut object: ObjectId,
    mut expr: Expr,
) -> Option<SectionRef> {
    for _ in 0..=program.globals.len() {
        let linked = &program.objects[object];
        evaluator.forget();
        match evaluator.evaluate(expr, &linked.object).ok()?.base {
            Base::Section(section) => return Some(SectionRef { object, section }),
            Base::Symbol(symbol) => {
                let Definer::Object(definer, symbol) = program.globals[linked.globals[symbol]?].definer else {
                    return None;
                };
                object = definer;
                expr = Expr::symbol(symbol);
            }
            _ => return None,
        }
    }
    None
}

impl Ld65 {
    pub(super) fn define_weak_symbols(&self, program: &mut Program) {
        let config = &mut program.objects[CONFIG];
        for &(symbol, value) in &self.config.weak {
            let Some(global) = config.globals[symbol].map(|global| &mut program.globals[global]) else { continue };
            if global.definer == Definer::Nothing {
                config.object.symbols[symbol].definition = Definition::Expr(value);
                global.definer = Definer::Object(CONFIG, symbol);
            }
        }
    }

    /// Adds an object with each table whose label something imports.
    pub(super) fn add_tables(&self, program: &mut Program) {
        let mut object = Object::new(GENERATED.as_ref(), program.cpu.clone());
        let mut tables: Vec<&Table> = self.config.tables.iter().collect();
        tables.sort_by_key(|table| table.number);
        for table in tables {
            let label = program.find_global(table.label.as_bytes()).map(|label| &program.globals[label]);
            if label.is_some_and(|label| label.is_required && label.definer == Definer::Nothing) {
                add_table(&mut object, table, program);
            }
        }
        if !object.sections.is_empty() {
            program.add_object(object);
        }
    }

    /// Gives each `.bank(address)` the `bank` of the area in which that address runs.
    pub(super) fn define_banks(&self, program: &mut Program) -> Fallible<(), Place> {
        let mut evaluator = Evaluator::default();
        for object in program.objects.ids() {
            let banks = program.objects[object]
                .object
                .annex::<LinkRequests>()
                .map_or(Vec::new(), |requests| requests.banks.clone());
            for (symbol, address) in banks {
                let bank = self.bank(program, section_of(program, &mut evaluator, object, address), object, symbol)?;
                program.objects[object].object.symbols[symbol].definition = Definition::Expr(Expr::number(bank));
            }
        }
        Ok(())
    }

    fn bank(
        &self,
        program: &mut Program,
        section: Option<SectionRef>,
        object: ObjectId,
        symbol: SymbolId,
    ) -> Fallible<i64, Place> {
        let wrong = |program: &Program, message: &str| {
            let user = &program.objects[object].object;
            error(
                user.sources.place(user.symbols[symbol].span),
                format!("`.bank` in {} {message}", user.path.display()),
            )
        };
        let entry = section.and_then(|section| self.segment_of(program, section)?.entry);
        let entry = entry.ok_or_else(|| {
            wrong(program, "is not of a label in a placed segment").help("`^address` gives bits 16 to 23")
        })?;
        let area = &self.config.areas[self.config.segments[entry].run];
        let bank = area.bank.ok_or_else(|| {
            wrong(program, &format!("needs the bank of memory area `{}`, which has none", area.name))
                .label(program.place_of(CONFIG, area.span), "the area")
                .help("add `bank = NUMBER` to it")
        })?;
        super::placement::setting(program, bank, "the bank", 0..=u32::MAX.into())
    }
}

fn add_table(object: &mut Object, table: &Table, program: &Program) {
    let mut entries = Vec::new();
    for user in program.objects.iter().map(|linked| &linked.object) {
        let requested = user.annex::<LinkRequests>().into_iter().flat_map(|requests| &requests.table_entries);
        let requested = requested.filter(|entry| entry.table == table.number);
        entries.extend(requested.map(|entry| (entry.priority, user.names.bytes(user.symbols[entry.symbol].name))));
    }
    entries.sort_unstable();
    if table.is_decreasing {
        entries.reverse();
    }
    let name = object.names.intern(table.segment.as_bytes());
    let mut section = ObjectSection::new(SectionHeader::new(name, SectionKind::Contents, Origin::Floating, Span::NONE));
    let field = object.fields.push(object.cpu.data_field(16));
    for (_, name) in &entries {
        let expr = Expr::symbol(required_symbol(object, &String::from_utf8_lossy(name), Span::NONE));
        section.relocations.push(Fixup {
            expr,
            span: Span::NONE,
            offset: section.size,
            field,
            rule: RangeRule::Unsigned,
        });
        section.size += u32::from(ABSOLUTE_BYTES);
    }
    section.bytes.resize(section.size as usize, 0);
    let start = Expr { term: Term::Section(object.sections.push(section)), addend: 0 };
    export(object, &table.label, start, Declared { address_bytes: ABSOLUTE_BYTES, is_label: true });
    if let Some(name) = &table.count {
        export(
            object,
            name,
            Expr::number(entries.len() as i64),
            Declared { address_bytes: ABSOLUTE_BYTES, is_label: false },
        );
    }
}

fn export(object: &mut Object, name: &str, value: Expr, declared: Declared) {
    let symbol = shared_symbol(object, name, Span::NONE);
    object.symbols[symbol].definition = Definition::Expr(value);
    object.symbols[symbol].attributes = declared.attributes();
}
