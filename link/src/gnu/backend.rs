//! What a link by GNU scripts needs to know about its CPU.

use super::numbering::SectionNumbers;
use super::settings::Goal;
use crate::ar::ReadObject;
use crate::linker::{GlobalId, ObjectId, Program, SectionRef};

/// The names and the habits that GNU ld has for one CPU.
#[derive(Clone, Copy)]
pub struct Conventions {
    /// How the argument of `OUTPUT_ARCH` starts.
    pub architecture: &'static str,
    /// The argument of `OUTPUT_FORMAT`.
    pub format: &'static str,
    /// The section of the unwind index. Orphans whose names start with this form one table, which an unwinder searches.
    pub unwind_index: Option<&'static str>,
    /// The section that describes an object to other tools, and is no part of the image.
    pub attributes: Option<&'static str>,
    /// The empty code sections that GNU ld adds before all inputs. They decide where orphans go.
    pub stub_sections: &'static [&'static str],
    /// The CPU's own flags of sections, for `INPUT_SECTION_FLAGS`.
    pub section_flags: &'static [(&'static str, u32)],
    /// `CONSTANT(MAXPAGESIZE)`
    pub page_size: i64,
    /// The scripts for a link that names none, to a program and to an object.
    pub program_script: &'static str,
    pub object_script: &'static str,
    /// Whether the CPU itself uses a section, though nothing may refer to it.
    pub is_vital: fn(&Program, SectionRef) -> bool,
    pub read_object: ReadObject,
    /// Reads a linked program as an object that has only its symbols.
    pub read_symbols: ReadObject,
}

/// A section that the backend has made, and where it goes.
pub struct Insertion {
    pub section: SectionRef,
    pub place: InsertionPlace,
}

#[derive(Clone, Copy)]
pub enum InsertionPlace {
    After(SectionRef),
    /// Behind all else in the output section of this name. The text is the help if the script has none.
    EndOf(&'static str, &'static str),
}

/// A CPU's part in a link.
pub trait Backend {
    fn conventions(&self) -> Conventions;

    /// Runs once all objects are loaded. The script places any section that this adds to `linker_object`.
    fn begin(&mut self, program: &mut Program, linker_object: ObjectId, goal: Goal);

    /// The symbols that something outside the program uses.
    fn exported(&self) -> Vec<GlobalId>;

    /// Whether a section holds instructions, whatever its flags say.
    fn has_code(&self, program: &Program, section: SectionRef) -> bool;

    /// Runs after each layout, and says whether it has changed any size.
    fn adjust(&mut self, program: &mut Program, numbers: &SectionNumbers, insertions: &mut Vec<Insertion>) -> bool;

    /// Runs when every address is final. `entry` is the symbol at which execution starts.
    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>);
}
