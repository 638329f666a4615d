//! Input section descriptions, such as `*crt0.o(SORT(.text.*))`.

use object::elf;
use wes_core::Fallible;

use super::commands::{named_constant, unknown_constant};
use crate::gnu::grammar::{Item, Rule};
use crate::gnu::order::Sort;
use crate::gnu::pattern::{FilePattern, Selector};
use crate::gnu::script::InputRule;

/// The flags that `INPUT_SECTION_FLAGS` knows on every CPU.
const FLAGS: [(&str, u32); 11] = [
    ("SHF_WRITE", elf::SHF_WRITE.0 as u32),
    ("SHF_ALLOC", elf::SHF_ALLOC.0 as u32),
    ("SHF_EXECINSTR", elf::SHF_EXECINSTR.0 as u32),
    ("SHF_MERGE", elf::SHF_MERGE.0 as u32),
    ("SHF_STRINGS", elf::SHF_STRINGS.0 as u32),
    ("SHF_INFO_LINK", elf::SHF_INFO_LINK.0 as u32),
    ("SHF_LINK_ORDER", elf::SHF_LINK_ORDER.0 as u32),
    ("SHF_OS_NONCONFORMING", elf::SHF_OS_NONCONFORMING.0 as u32),
    ("SHF_GROUP", elf::SHF_GROUP.0 as u32),
    ("SHF_TLS", elf::SHF_TLS.0 as u32),
    ("SHF_EXCLUDE", elf::SHF_EXCLUDE.0 as u32),
];

/// `own_flags` are the CPU's own names for flags of sections.
pub fn read(item: &Item, within: Option<usize>, own_flags: &[(&str, u32)]) -> Fallible<InputRule> {
    let mut selectors: Vec<_> =
        item.parts().filter(|part| part.rule() == Rule::selector).map(|part| selector(&part)).collect();
    let files = selectors.remove(0);
    if selectors.is_empty() {
        selectors.push(Selector { pattern: b"*".into(), keeps_order: true, ..Selector::default() });
    }
    let mut rule = InputRule {
        output: within.unwrap_or_default(),
        span: item.span(),
        files: FilePattern::new(&files.pattern),
        excluded: files.excluded,
        sorts_files: !files.sorts.is_empty(),
        selectors,
        ..InputRule::default()
    };
    for flag in item.parts().filter(|part| part.rule() == Rule::filter).flat_map(|filter| filter.parts()) {
        let known = [&FLAGS[..], own_flags].concat();
        let name = flag.text().trim_start_matches('!');
        let bit = named_constant(name, &known).ok_or_else(|| unknown_constant(&flag, &known, "flag of a section"))?;
        if name == flag.text() {
            rule.needed_flags |= bit;
        } else {
            rule.barred_flags |= bit;
        }
    }
    Ok(rule)
}

fn selector(item: &Item) -> Selector {
    let mut read = Selector::default();
    for part in item.parts() {
        match part.rule() {
            Rule::exclusion => read.excluded.extend(part.parts().map(|file| FilePattern::new(file.word()))),
            Rule::sort => match part.text() {
                "SORT_BY_ALIGNMENT" => read.sorts.push(Sort::Alignment),
                "SORT_BY_INIT_PRIORITY" => read.sorts.push(Sort::Priority),
                "SORT_NONE" => read.keeps_order = true,
                _ => read.sorts.push(Sort::Name),
            },
            Rule::selector => {
                let inner = selector(&part);
                read.pattern = inner.pattern;
                read.excluded.extend(inner.excluded);
                read.sorts.extend(inner.sorts);
            }
            _ => read.pattern = part.word().into(),
        }
    }
    read
}
