//! What a link by GNU scripts needs to know about its CPU.

use crate::linker::{GlobalId, ObjectId, Program, SectionRef};

/// The names that GNU ld has for one CPU.
#[derive(Clone, Copy, Default)]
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
}

/// A section that the backend has made, and the section behind which it goes.
pub struct Insertion {
    pub section: SectionRef,
    pub after: SectionRef,
}

/// A CPU's part in a link.
pub trait Backend {
    fn conventions(&self) -> Conventions;

    /// Runs once all objects are loaded. The script places any section that this adds to `linker_object`.
    fn begin(&mut self, program: &mut Program, linker_object: ObjectId);

    /// Whether the CPU itself uses a section, though nothing may refer to it.
    fn is_vital(&self, program: &Program, section: SectionRef) -> bool;

    /// Whether a section holds instructions, whatever its flags say.
    fn has_code(&self, program: &Program, section: SectionRef) -> bool;

    /// Runs after each layout, and says whether it has changed any size.
    fn adjust(&mut self, program: &mut Program, insertions: &mut Vec<Insertion>) -> bool;

    /// Runs when every address is final. `entry` is the symbol at which execution starts.
    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>);
}
