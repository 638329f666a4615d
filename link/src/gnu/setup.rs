//! Writing what the command line says into the script.

use wes_core::{Name, Span};

use super::expression::{Expression, HEADERS_SIZE, Query};
use super::order::Sort;
use super::pattern::Selector;
use super::script::{Output, Script, Statement, Strength};
use super::settings::Settings;
use crate::elf::executable::headers_size;

impl Script {
    /// Returns how many statements it has put before the script's own.
    pub(super) fn apply(&mut self, settings: &Settings) -> usize {
        self.places_sections = !self.outputs.is_empty() || !self.regions.is_empty();
        let mut own = vec![Statement::Move(Expression::number(settings.origin))];
        for (name, value) in &settings.fallbacks {
            let name = self.names.intern(name.as_bytes());
            own.push(self.add_assignment(name, Span::NONE, Expression::number(*value), Strength::Given));
        }
        let count = own.len();
        self.statements.splice(..0, own);

        if let Some(name) = &settings.entry {
            self.entry = Some((self.names.intern(name.as_bytes()), Span::NONE));
        }
        let requested = settings.undefined.iter().chain(&settings.required);
        self.externs.extend(requested.map(|name| self.names.intern(name.as_bytes())));
        self.set_constants(settings);
        self.set_starts(settings);
        if let Some(sort) = settings.section_order {
            for selector in self.rules.iter_mut().flat_map(|rule| &mut rule.selectors) {
                add_sort(selector, sort);
            }
        }
        self.find_located();
        count
    }

    fn set_constants(&mut self, settings: &Settings) {
        let usual = self.conventions.page_size;
        let page = if settings.is_unpaged && self.is_built_in { 1 } else { settings.page_size.unwrap_or(usual) };
        let common_page = settings.common_page_size.unwrap_or(usual.min(page));
        self.constants.insert(self.names.intern(b"MAXPAGESIZE"), page);
        self.constants.insert(self.names.intern(b"COMMONPAGESIZE"), common_page);
        if !self.segments.is_empty() {
            self.constants.insert(self.names.intern(HEADERS_SIZE.as_bytes()), headers_size(self.segments.len()));
        }
    }

    fn set_starts(&mut self, settings: &Settings) {
        let asked: Vec<Name> = self.expressions().flat_map(|value| value.names(Query::SegmentStart)).collect();
        for (segment, address) in &settings.segment_starts {
            let name = self.names.intern(segment.as_bytes());
            self.segment_starts.insert(name, *address);
            if !asked.contains(&name) && !segment.ends_with("-segment") {
                self.pin(&format!(".{segment}"), *address);
            }
        }
        for (section, address) in &settings.section_starts {
            self.pin(section, *address);
        }
    }

    /// Gives an output section an address. One that the script lacks is added at its end.
    fn pin(&mut self, section: &str, address: i64) {
        let name = self.names.intern(section.as_bytes());
        let index = self.output_names.get(name).unwrap_or_else(|| {
            let index = self.add_output(Output { name, ..Output::default() });
            self.statements.push(Statement::Output(index));
            index
        });
        self.outputs[index].address = Some(Expression::number(address));
        self.outputs[index].is_pinned = true;
    }
}

/// The order of the command line is the only one of a plain pattern, and the second of one that has another.
fn add_sort(selector: &mut Selector, sort: Sort) {
    // The parts of `.init` and `.fini` form one function.
    let is_fixed = selector.keeps_order || matches!(&selector.pattern[..], b".init" | b".fini");
    match selector.sorts[..] {
        [] if !is_fixed => selector.sorts.push(sort),
        [first @ (Sort::Name | Sort::Alignment)] if first != sort => selector.sorts.push(sort),
        _ => {}
    }
}
