//! ca65's range check: a value left to the linker must fit its field by its address size, whatever it turns out to be.

use wes_core::{Diagnostic, Diagnostics, Field, Fixup, Object, RangeRule, Role, SectionId, error};

use super::instruction::BANK_MAY_DROP;
use super::scopes::Scopes;
use super::settings::Settings;
use super::sizes::{Size, SizeAnalyzer};
use crate::shared::advice;

/// Checks every relocation, unless `--relax-checks` is given, and settles which of them drop their bank.
pub fn check_relocations(object: &mut Object, scopes: &Scopes, settings: &Settings) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    for section in object.sections.ids() {
        for index in 0..object.sections[section].relocations.len() {
            let relocation = object.sections[section].relocations[index];
            let field = &object.fields[relocation.field];
            if relocation.rule == RangeRule::Truncate {
                continue;
            }
            let mut analyzer = SizeAnalyzer::of_object(&object.exprs, &object.symbols, scopes);
            let (mut size, is_constant) = analyzer.size(relocation.expr);
            if field.relative.is_some() {
                size = size.max(scopes.segment_sizes[section]);
            }
            let needs_linker = field.relative.is_some() || !is_constant;
            if needs_linker && size.bits() > field.bits && !settings.relax_checks && !diagnostics.stopped() {
                diagnostics.push(too_wide(object, section, relocation, field, size));
            }
            let drops_bank = relocation.rule == BANK_MAY_DROP && field.bits == Size::ABSOLUTE.bits() && needs_linker;
            if relocation.rule != RangeRule::WithinBank {
                let rule = if drops_bank { RangeRule::Truncate } else { RangeRule::Unsigned };
                object.sections[section].relocations[index].rule = rule;
            }
        }
    }
    diagnostics
}

#[cold]
fn too_wide(object: &Object, section: SectionId, relocation: Fixup, field: &Field, size: Size) -> Box<Diagnostic> {
    let diagnostic = if field.relative.is_some() {
        let segment = object.names.show(object.sections[section].header.name);
        error(relocation.span, format!("a branch cannot leave its segment, `{segment}`"))
            .help("branch on the opposite condition around a `jmp`, as `jeq` and its kin of `.macpack longbranch` do")
    } else {
        let message =
            format!("this is {} address of {} bits, and only {} fit here", with_article(size), size.bits(), field.bits);
        let too_wide = error(relocation.span, message);
        let declare = "declare it as zero page: `.importzp`, or `.segment \"NAME\": zeropage`";
        match (field.bits, field.role) {
            (8, Role::Immediate | Role::Data) => too_wide
                .help(advice::byte_selectors(field, object.sources.bytes(relocation.span)))
                .help(format!("if it is in the zero page, {declare}")),
            (8, _) => too_wide.help(format!("take a byte of it with `<` or `>`, or {declare}")),
            _ => too_wide.help(
                "take its low word with `.loword()`, or write `f:` before it where the instruction has a long form",
            ),
        }
    };
    diagnostic.trace(relocation.expr, &object.exprs, &object.symbols, &object.names)
}

pub fn range_advice(field: &Field, value: i64, written: &[u8]) -> Option<String> {
    if (field.min..0).contains(&value) && matches!(field.role, Role::Immediate | Role::Data) {
        let unsigned = value & field.max;
        return Some(format!("write it as `${unsigned:x}`, or allow negative values with `.feature force_range`"));
    }
    if advice::is_address_in_a_byte(field, value, written) {
        return Some(advice::byte_selectors(field, written));
    }
    advice::binary_digits(field, written, "%")
}

fn with_article(size: Size) -> String {
    let article = if size == Size::ABSOLUTE { "an" } else { "a" };
    format!("{article} {}", size.name())
}
