//! Compiles the table, and works out what reading a mnemonic's operands needs to know before any form is tried.

#[path = "src/shape.rs"]
#[allow(dead_code, reason = "the library uses the rest")]
mod shape;

use std::fmt::Write;

use wes_isa_defs::codegen::{build_tables, write_generated};
use wes_isa_defs::table::{Class, Table};

use self::shape::{MOST_OPERANDS, NARROW_SIZE, operands_of};

/// The tags, and the sets of registers, that the code names.
const TAGS: [&str; 9] = ["relaxes", "jump", "may_jump", "call", "it", "always", "conditional", "future", "shown"];
const SETS: [&str; 3] = ["any", "s", "d"];
/// The letters of a condition.
const CONDITION_LENGTH: usize = 2;

fn main() {
    let Some(table) = build_tables(&["thumb2"], &|_| None).pop() else { return };
    let mut code = String::new();
    for tag in TAGS {
        let _ = writeln!(code, "pub const TAG_{}: u32 = {};", tag.to_uppercase(), table.tag(tag));
    }
    for name in SETS {
        let operand = table.operands.iter().find(|operand| table.text(operand.type_name) == name);
        let Some(Class::Named(set)) = operand.map(|operand| operand.class) else {
            panic!("the table has no set `{name}`")
        };
        let _ = writeln!(code, "pub const SET_{}: u16 = {set};", name.to_uppercase());
    }
    let entries: Vec<String> = (0..table.mnemonics.len()).map(|mnemonic| entry(&table, mnemonic)).collect();
    let _ = writeln!(code, "pub static ENTRIES: [Entry; {}] = [{}];", entries.len(), entries.join(",\n"));
    write_generated("entries.rs", &code);
}

/// The mnemonic without the condition that its forms hold, or else itself.
fn stem(table: &Table, mnemonic: usize) -> usize {
    let name = table.mnemonic_name(mnemonic);
    if table.rule(table.forms_of(mnemonic)[0].rule).tags & table.tag("conditional") == 0 {
        return mnemonic;
    }
    table.find_mnemonic(&name.as_bytes()[..name.len() - CONDITION_LENGTH]).expect("it exists without a condition too")
}

fn entry(table: &Table, mnemonic: usize) -> String {
    let mut expects = [0u16; MOST_OPERANDS];
    let mut has_narrow = false;
    for form in table.mnemonics[mnemonic].forms.numbers() {
        has_narrow |= table.flat(form).size == NARROW_SIZE && table.form(form).when.set & table.flag("unified") == 0;
        for derivation in table.derivations(form, usize::MAX) {
            for (classes, operand) in expects.iter_mut().zip(operands_of(table, &derivation)) {
                *classes |= 1 << operand.class as u16;
            }
            // Bit 0 stands for the end of the operands.
            expects[operands_of(table, &derivation).len()..].iter_mut().for_each(|classes| *classes |= 1);
        }
    }
    let holds_condition = (0..table.mnemonics.len()).any(|other| other != mnemonic && stem(table, other) == mnemonic);
    let stem = stem(table, mnemonic);
    let clears = table.rule(table.forms_of(mnemonic)[0].rule).tags & table.tag("clears") != 0;
    format!(
        "Entry {{ mnemonic: {mnemonic}, stem: {stem}, holds_condition: {holds_condition}, has_narrow: {has_narrow}, \
         clears: {clears}, expects: {expects:?} }}"
    )
}
