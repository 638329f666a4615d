//! The map: where every section went, the labels in it, and what is left out.

use std::fmt::Write;

use wes_core::{Id, SectionKind, Space};

use super::usage::Area;
use super::{Located, Numerals};
use crate::linker::{Discard, OutputSection, Program, SectionRef};

pub fn write(outputs: &[OutputSection], objects: &[Located], areas: &[Area], numerals: Numerals) -> String {
    let width = (numerals.address_digits as usize).max("Start".len());
    let range = |start: i64, size: i64| {
        let last = if size > 0 { numerals.show(start + size - 1) } else { String::new() };
        format!("{:>width$}  {last:>width$}  {size:>8}", numerals.show(start))
    };
    let heading = format!("{:>width$}  {:>width$}  {:>8}", "Start", "End", "Size");
    let mut out = format!("{heading}  {:>8}  Memory\n", "Used");
    for area in areas {
        let _ = writeln!(out, "{}  {:>8}  {}", range(area.start, area.size), area.used(), area.name);
    }

    let labels: Vec<_> = objects.iter().map(labels_by_section).collect();
    let mut outputs: Vec<_> = outputs
        .iter()
        .filter(|output| matches!(output.kind, SectionKind::Contents | SectionKind::Reserved) && output.size > 0)
        .collect();
    let space_of = |inputs: &[SectionRef]| {
        inputs.first().map_or(Space::MAIN, |at| objects[at.object.index()].object.sections[at.section].header.space)
    };
    outputs.sort_by_key(|output| (space_of(&output.inputs), output.addresses.run));
    let _ = writeln!(out, "\n{heading}  Section, file, label");
    for OutputSection { name, kind, addresses, size, inputs } in outputs {
        let _ = write!(out, "{}  {name}", range(addresses.run, *size));
        let space = space_of(inputs);
        if space != Space::MAIN {
            let _ = write!(out, " in {}", objects[inputs[0].object.index()].object.cpu.name_of(space));
        }
        if *kind == SectionKind::Reserved {
            out += " (reserved)";
        } else if addresses.load != addresses.run {
            let _ = write!(out, " (loaded at {})", numerals.show(addresses.load));
        }
        out.push('\n');
        for &SectionRef { object, section } in inputs {
            let located = &objects[object.index()];
            let labels = &labels[object.index()][section.index()];
            let size = located.object.cpu.addressing_in(space).units(located.object.sections[section].size);
            if size > 0 {
                let _ = write!(out, "{}    {}", range(located.addresses[section], size), located.object.path.display());
                let own_name =
                    String::from_utf8_lossy(located.object.names.bytes(located.object.sections[section].header.name));
                if !own_name.is_empty() && own_name != **name {
                    let _ = write!(out, "  {own_name}");
                }
                out.push('\n');
            }
            for (address, name) in labels {
                let _ = writeln!(out, "{:>width$}  {:width$}  {:8}      {name}", numerals.show(*address), "", "");
            }
        }
    }
    out
}

/// Why each library member is in the program, and why each section that has a size is not.
pub fn causes(program: &Program) -> String {
    let mut out = String::new();
    let users = program.first_users();
    let mut heading = "\nLibrary member, and what needs it\n";
    for linked in program.objects.iter() {
        let Some(global) = linked.wanted_for else { continue };
        let user = users[global].map(|user| program.object(user).path.display().to_string());
        let user = user.unwrap_or("the linker".into());
        out += std::mem::take(&mut heading);
        let _ = writeln!(out, "{}: {} for {user}", linked.object.path.display(), program.spelled(global));
    }
    let mut heading = "\n    Size  Discarded section, file, reason\n";
    for &(at, discard) in program.discarded.iter().filter(|&&(at, _)| program.section(at).size > 0) {
        let reason = match discard {
            Discard::Unused => "unused",
            Discard::Duplicate => "an earlier file has it",
            Discard::ByRule => "by a rule",
        };
        let name = String::from_utf8_lossy(program.section_name(at));
        out += std::mem::take(&mut heading);
        let _ = writeln!(
            out,
            "{:>8}  {name}  {}  {reason}",
            program.section_size(at),
            program.object(at.object).path.display()
        );
    }
    out
}

/// The labels that belong to no other, by address.
fn labels_by_section(located: &Located) -> Vec<Vec<(i64, String)>> {
    let object = located.object;
    let mut sections = vec![Vec::new(); object.sections.len()];
    for (id, symbol) in object.symbols.all.entries() {
        let name = object.names.show(symbol.name);
        let is_major = symbol.scope == wes_core::ScopeId::GLOBAL && !name.is_empty() && !name.starts_with(['.', '$']);
        if is_major
            && let Some(section) = symbol.section
            && let Some(value) = located.values[id]
        {
            sections[section.index()].push((value, name.into_owned()));
        }
    }
    for labels in sections.iter_mut() {
        labels.sort();
    }
    sections
}
