//! The smaller accounts of a link, in the layouts of GNU ld's.

use std::fmt::Write;
use std::path::Path;

use hashbrown::HashSet;
use wes_core::{Definition, IdVec};

use super::Gnu;
use crate::ar::Member;
use crate::linker::{Definer, Discard, GlobalId, ObjectId, Program};

/// Where the files start in the table of cross references.
const FILE_COLUMN: usize = 50;

/// A size in the largest unit that divides it.
fn size_with_unit(bytes: i64) -> String {
    for (shift, unit) in [(30, "GB"), (20, "MB"), (10, "KB")] {
        if bytes % (1 << shift) == 0 {
            return format!("{:10} {unit}", bytes >> shift);
        }
    }
    format!("{bytes:11} B")
}

impl Gnu<'_> {
    /// The answers to [`super::Settings::questions`].
    pub fn answers(&self) -> String {
        self.answers.concat()
    }

    /// Whether every section has had an address, so that there is something to make a map of.
    pub fn is_laid_out(&self) -> bool {
        self.is_laid_out
    }

    /// How far each region is filled.
    pub fn memory_usage(&self) -> String {
        let mut text = String::from("Memory region         Used Size  Region Size  %age Used\n");
        for ((region, bounds), end) in
            self.script.regions.iter().zip(&self.layout.regions).zip(&self.layout.region_ends)
        {
            let used = end - bounds.origin;
            let name = self.script.names.show(region.name);
            let _ = write!(text, "{name:>16}: {}{}", size_with_unit(used), size_with_unit(bounds.length));
            if bounds.length != 0 {
                let _ = write!(text, "    {:6.2}%", used as f64 * 100.0 / bounds.length as f64);
            }
            text.push('\n');
        }
        text
    }

    /// Each global symbol, with the file that defines it and then those that name it.
    pub fn cross_references(&self, program: &Program) -> String {
        let mut files: IdVec<GlobalId, Vec<ObjectId>> = program.globals.iter().map(|_| Vec::new()).collect();
        for (id, linked) in program.objects.entries().rev().filter(|&(id, _)| id != self.linker_object) {
            for &global in linked.globals.iter().flatten() {
                let is_definer =
                    matches!(program.globals[global].definer, Definer::Object(definer, _) if definer == id);
                let place = if is_definer { 0 } else { files[global].len() };
                files[global].insert(place, id);
            }
        }
        let mut rows: Vec<_> = files.entries().map(|(global, files)| (program.spelled(global), files)).collect();
        rows.sort();
        let mut text = format!("\nCross Reference Table\n\n{:FILE_COLUMN$}File\n", "Symbol");
        for (name, files) in rows {
            let mut label = name + " ";
            for &file in files {
                let _ = writeln!(
                    text,
                    "{:FILE_COLUMN$}{}",
                    std::mem::take(&mut label),
                    program.object(file).path.display()
                );
            }
        }
        text
    }

    /// The objects, and the archives that have given a member.
    pub fn loaded_files<'a>(&self, program: &'a Program) -> Vec<&'a Path> {
        let objects =
            program.objects.entries().filter(|&(id, _)| id != self.linker_object).map(|(_, linked)| &linked.object);
        let files = objects.map(|object| object.annex().map_or(&*object.path, |Member { archive, .. }| archive));
        let mut seen = HashSet::new();
        files.filter(|&file| seen.insert(file)).collect()
    }

    /// A line for each section that nothing uses.
    pub fn unused_sections(&self, program: &Program) -> String {
        let mut text = String::new();
        for &(at, discard) in &program.discarded {
            if discard == Discard::Unused && program.section(at).size > 0 {
                let name = String::from_utf8_lossy(program.section_name(at));
                let _ = writeln!(
                    text,
                    "removing unused section '{name}' in file '{}'",
                    program.object(at.object).path.display()
                );
            }
        }
        text
    }

    /// A line for each object that names one of some symbols.
    pub fn mentions(&self, program: &Program, names: &[String]) -> String {
        let mut text = String::new();
        let wanted: Vec<_> = names.iter().filter_map(|name| program.find_global(name.as_bytes())).collect();
        for linked in program.objects.iter() {
            for (symbol, global) in linked.object.symbols.all.iter().zip(linked.globals.iter()) {
                let Some(global) = global.filter(|global| wanted.contains(global)) else { continue };
                let how = if symbol.definition == Definition::Undefined { "reference to" } else { "definition of" };
                let _ = writeln!(text, "{}: {how} {}", linked.object.path.display(), program.spelled(global));
            }
        }
        text
    }
}
