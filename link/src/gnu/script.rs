//! What a script says, and the sections that it has been found to take.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashSet;
use wes_core::{Name, NameMap, Names, Sources, Span};

use super::Conventions;
use super::expression::{Expression, Query};
use super::pattern::{FilePattern, Selector};
use crate::linker::SectionRef;

/// One or more linker scripts. With none at all, sections follow one another.
pub struct Script {
    pub(super) conventions: Conventions,
    pub(super) sources: Sources,
    pub(super) names: Names,
    pub(super) statements: Vec<Statement>,
    pub(super) regions: Vec<Region>,
    /// The index of each region, by its name and by its aliases.
    pub(super) region_names: NameMap<usize>,
    pub(super) outputs: Vec<Output>,
    /// The index of the first output section of each name.
    pub(super) output_names: NameMap<usize>,
    pub(super) rules: Vec<InputRule>,
    /// The sections that a rule in `KEEP` matches.
    pub(super) kept: HashSet<SectionRef>,
    /// The names of the output sections whose address an expression asks for.
    pub(super) located: HashSet<Name>,
    pub(super) assignments: Vec<Assignment>,
    pub(super) entry: Option<(Name, Span)>,
    pub(super) externs: Vec<Name>,
    pub(super) search_paths: Vec<PathBuf>,
    /// The assignments of each script, in the order in which loading reaches the scripts.
    pub(super) arrivals: VecDeque<Range<usize>>,
    /// What `PHDRS` declares. Without any, the program headers follow from the addresses.
    pub(super) segments: Vec<Segment>,
    pub(super) barriers: Vec<Barrier>,
    /// The values for `CONSTANT` and `SIZEOF_HEADERS`, and those for `SEGMENT_START`.
    pub(super) constants: NameMap<i64>,
    pub(super) segment_starts: NameMap<i64>,
    /// `FORCE_COMMON_ALLOCATION` and `FORCE_GROUP_ALLOCATION`
    pub(super) allocates_commons: bool,
    pub(super) dissolves_groups: bool,
    /// The link has no script of the user's.
    pub(super) is_built_in: bool,
    /// It has output sections or regions, and not just symbols.
    pub(super) places_sections: bool,
}

/// The numbers are indices into the lists of [`Script`].
pub enum Statement {
    Assign(usize),
    /// An assignment to `.`
    Move(Expression),
    /// `ASSERT`
    Check(Expression),
    Region(usize),
    Output(usize),
    Inputs(usize),
    /// `BYTE`, `LONG` and the like, with the size in bytes.
    Datum(u8, Expression),
    Fill(Filler),
    /// Where a `SECTIONS` block starts.
    Block,
    /// `INSERT`: the statements before it move to an output section of a later script.
    Insert(Side, (Name, Span)),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// An entry of `PHDRS`.
pub struct Segment {
    pub name: Name,
    pub span: Span,
    /// `p_type`
    pub kind: u32,
    /// `FILEHDR` and `PHDRS`
    pub has_file_header: bool,
    pub has_program_headers: bool,
    pub load_address: Option<Expression>,
    pub flags: Option<Expression>,
}

/// Output sections that must not refer to one another.
pub struct Barrier {
    pub span: Span,
    pub sections: Vec<Name>,
    /// With `NOCROSSREFS_TO`, only references to the first are forbidden.
    pub guards_only_first: bool,
}

/// What its inputs must be like for an output section to exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    AllReadOnly,
    AnyWritable,
}

/// The part of an output section in an `OVERLAY`.
pub struct OverlayMember {
    pub is_first: bool,
    /// For the last: the end of the longest, where `.` goes on.
    pub end: Option<Expression>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    /// It replaces an object's definition.
    Plain,
    /// `PROVIDE`: only for a name that is used, and defined nowhere else.
    Provided,
    /// From the command line: likewise, but `DEFINED` counts as a use, and a library's definition yields to it.
    Given,
    /// It stands in an output section whose condition does not hold.
    Withdrawn,
}

pub struct Assignment {
    pub name: Name,
    pub span: Span,
    pub value: Expression,
    pub strength: Strength,
    pub is_hidden: bool,
    /// It takes effect in this link.
    pub is_active: bool,
}

/// What a section is like, as the attributes of a region test it: a set of these.
pub mod traits {
    /// It has addresses in memory.
    pub const ALLOCATED: u8 = 1;
    /// It has bytes, unlike `.bss`.
    pub const CONTENTS: u8 = 2;
    pub const READ_ONLY: u8 = 4;
    pub const CODE: u8 = 8;
    pub const DATA: u8 = 16;
    pub const THREAD_LOCAL: u8 = 32;
    /// With both of these, a section is part of the image.
    pub const LOADED: u8 = ALLOCATED | CONTENTS;
}

pub struct Region {
    pub name: Name,
    pub span: Span,
    pub origin: Expression,
    pub length: Expression,
    pub attributes: RegionAttributes,
}

/// A section that names no region goes to the first that wants one of its [`traits`] and shuns none.
#[derive(Clone, Copy, Default)]
pub struct RegionAttributes {
    pub wants: u8,
    pub shuns: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum OutputKind {
    #[default]
    Normal,
    NoLoad,
    ReadOnly,
    /// `COPY`, `INFO` or `DSECT`: it has addresses, but takes up no memory.
    Unallocated,
    Discard,
}

impl OutputKind {
    /// The [`traits`] of an output section of this kind, from those of what it holds.
    pub fn apply(self, held: u8) -> u8 {
        match self {
            OutputKind::NoLoad => held & !traits::CONTENTS,
            OutputKind::Unallocated => held & !traits::ALLOCATED,
            OutputKind::ReadOnly => held | traits::READ_ONLY,
            OutputKind::Normal | OutputKind::Discard => held,
        }
    }
}

#[derive(Clone)]
pub enum Filler {
    Bytes(Vec<u8>),
    /// Four bytes, the highest first.
    Word(Expression),
}

#[derive(Default)]
pub struct Output {
    pub name: Name,
    pub span: Span,
    pub kind: OutputKind,
    pub address: Option<Expression>,
    pub load_address: Option<Expression>,
    pub alignment: Option<Expression>,
    pub subalignment: Option<Expression>,
    pub aligns_with_input: bool,
    pub region: Option<(Name, Span)>,
    pub load_region: Option<(Name, Span)>,
    pub filler: Option<Filler>,
    pub body: Vec<Statement>,
    pub condition: Option<Condition>,
    pub overlay: Option<OverlayMember>,
    /// The `sh_type` that `TYPE` gives it.
    pub section_type: Option<u32>,
    /// The names behind it, each with a colon.
    pub segments: Vec<(Name, Span)>,
    /// The command line gives it an address, so it exists even if it is empty.
    pub is_pinned: bool,
    /// The [`traits`] of an empty section that GNU ld would add here. It is aligned to a word.
    pub placeholder: Option<u8>,
}

/// An input section description, such as `KEEP(*(.vectors))`.
#[derive(Default)]
pub struct InputRule {
    pub output: usize,
    pub span: Span,
    pub is_kept: bool,
    pub files: FilePattern,
    pub excluded: Vec<FilePattern>,
    pub sorts_files: bool,
    pub selectors: Vec<Selector>,
    /// From `INPUT_SECTION_FLAGS`: the `sh_flags` that a section must have, and those that it must lack.
    pub needed_flags: u32,
    pub barred_flags: u32,
    /// What it has taken, in the order of placement.
    pub sections: Vec<SectionRef>,
}

impl Script {
    pub(super) fn new(conventions: Conventions, search_paths: Vec<PathBuf>) -> Self {
        Self {
            conventions,
            sources: Sources::default(),
            names: Names::default(),
            statements: Vec::new(),
            regions: Vec::new(),
            region_names: NameMap::default(),
            outputs: Vec::new(),
            output_names: NameMap::default(),
            rules: Vec::new(),
            kept: HashSet::new(),
            located: HashSet::new(),
            assignments: Vec::new(),
            entry: None,
            externs: Vec::new(),
            search_paths,
            arrivals: VecDeque::new(),
            segments: Vec::new(),
            barriers: Vec::new(),
            constants: NameMap::default(),
            segment_starts: NameMap::default(),
            allocates_commons: false,
            dissolves_groups: false,
            is_built_in: false,
            places_sections: false,
        }
    }

    pub(super) fn add_output(&mut self, output: Output) -> usize {
        self.output_names.get_or_insert_with(output.name, || self.outputs.len());
        self.outputs.push(output);
        self.outputs.len() - 1
    }

    pub(super) fn add_assignment(
        &mut self,
        name: Name,
        span: Span,
        value: Expression,
        strength: Strength,
    ) -> Statement {
        let is_active = strength == Strength::Plain;
        self.assignments.push(Assignment { name, span, value, strength, is_hidden: false, is_active });
        Statement::Assign(self.assignments.len() - 1)
    }

    pub(super) fn rules_of(&self, output: usize) -> impl Iterator<Item = usize> {
        let rule = |statement: &Statement| if let Statement::Inputs(rule) = statement { Some(*rule) } else { None };
        self.outputs[output].body.iter().filter_map(rule)
    }

    pub(super) fn sections_of(&self, output: usize) -> impl Iterator<Item = SectionRef> {
        self.rules_of(output).flat_map(|rule| self.rules[rule].sections.iter().copied())
    }

    /// The region for a section that names none.
    pub(super) fn suitable_region(&self, mut held: u8) -> Option<usize> {
        use traits::{ALLOCATED, CODE, DATA, READ_ONLY};
        if held & (ALLOCATED | READ_ONLY | CODE) == ALLOCATED {
            held |= DATA;
        }
        self.regions
            .iter()
            .position(|region| region.attributes.wants & held != 0 && region.attributes.shuns & held == 0)
    }

    pub(super) fn find_located(&mut self) {
        let asked =
            self.expressions().flat_map(|value| value.names(Query::Address).chain(value.names(Query::LoadAddress)));
        self.located = asked.collect();
    }

    /// The sections that any rule has taken.
    pub(super) fn taken_sections(&self) -> impl Iterator<Item = SectionRef> {
        self.rules.iter().flat_map(|rule| rule.sections.iter().copied())
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.other_expressions().chain(self.assignments.iter().map(|assignment| &assignment.value))
    }

    /// The expressions that every link evaluates, which leaves out those of `PROVIDE` and of the command line.
    pub(super) fn unconditional_expressions(&self) -> impl Iterator<Item = &Expression> {
        let plain = self.assignments.iter().filter(|assignment| assignment.strength == Strength::Plain);
        self.other_expressions().chain(plain.map(|assignment| &assignment.value))
    }

    /// Whether an output section is more than patterns that match nothing: it holds something, or its address is asked for.
    pub(super) fn exists(&self, index: usize) -> bool {
        let output = &self.outputs[index];
        self.sections_of(index).next().is_some()
            || output.body.iter().any(|statement| !matches!(statement, Statement::Inputs(_)))
            || output.placeholder.is_some()
            || output.is_pinned
            || self.located.contains(&output.name)
    }

    /// The outputs in the order of the script, `/DISCARD/` included.
    pub(super) fn all_outputs(&self) -> impl Iterator<Item = usize> {
        let output = |statement: &Statement| if let Statement::Output(index) = statement { Some(*index) } else { None };
        self.statements.iter().filter_map(output)
    }

    /// The outputs in the order of placement.
    pub(super) fn order(&self) -> impl Iterator<Item = usize> {
        self.all_outputs().filter(|&index| self.outputs[index].kind != OutputKind::Discard)
    }

    /// Every expression but those of the assignments to symbols.
    pub(super) fn other_expressions(&self) -> impl Iterator<Item = &Expression> {
        let statements = self.statements.iter().chain(self.outputs.iter().flat_map(|output| &output.body));
        let of_statements = statements.filter_map(|statement| match statement {
            Statement::Move(value) | Statement::Check(value) | Statement::Datum(_, value) => Some(value),
            Statement::Fill(Filler::Word(value)) => Some(value),
            _ => None,
        });
        let of_outputs = self.outputs.iter().flat_map(|output| {
            let filler = if let Some(Filler::Word(value)) = &output.filler { Some(value) } else { None };
            let attributes = [&output.address, &output.load_address, &output.alignment, &output.subalignment];
            attributes.into_iter().flatten().chain(filler)
        });
        let of_regions = self.regions.iter().flat_map(|region| [&region.origin, &region.length]);
        let of_segments = self.segments.iter().flat_map(|segment| [&segment.load_address, &segment.flags]).flatten();
        of_statements.chain(of_outputs).chain(of_regions).chain(of_segments)
    }
}
