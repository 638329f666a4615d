//! What a command line adds to the scripts.

use std::path::PathBuf;

pub use super::order::Sort;

/// The options of a link. The default is a program whose sections follow one another from address 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The scripts, and any files besides the inputs that the caller has read itself, in order.
    pub arguments: Vec<Argument>,
    /// Whose rules hold where those of wes and of GNU ld differ.
    pub rules: Rules,
    /// What the link makes.
    pub goal: Goal,
    /// Where libraries and scripts are looked for.
    pub folders: Vec<PathBuf>,
    /// Under [`Rules::Gnu`]: the script to use in place of the built-in one, if no other is given.
    pub default_script: Option<PathBuf>,
    /// Where `.` starts.
    pub origin: i64,
    /// Values for symbols that no object of the command line defines.
    pub fallbacks: Vec<(String, i64)>,
    /// The symbol or the address at which execution starts, in place of the script's.
    pub entry: Option<String>,
    /// Names that libraries must supply, and that are in use.
    pub undefined: Vec<String>,
    /// The same, but it is an error if nothing defines one.
    pub required: Vec<String>,
    /// A reference to one of these means `__wrap_NAME`, and `__real_NAME` means the name itself.
    pub wrapped: Vec<String>,
    /// The addresses of output sections, by name.
    pub section_starts: Vec<(String, i64)>,
    /// The values for `SEGMENT_START`. One that no script asks for is the address of the section `.NAME`.
    pub segment_starts: Vec<(String, i64)>,
    /// Drop the sections that nothing uses.
    pub collects_garbage: bool,
    /// Every exported symbol counts as used.
    pub keeps_exported: bool,
    /// Leave out the debug information.
    pub strips_debug_sections: bool,
    /// A second definition of a name is passed over.
    pub allows_duplicates: bool,
    /// Sections may share addresses in any way.
    pub allows_overlaps: bool,
    /// What becomes of sections that no rule takes.
    pub orphans: OrphanHandling,
    /// How every list of sections is sorted, besides what it says itself.
    pub section_order: Option<Sort>,
    /// The order of common symbols.
    pub common_order: CommonOrder,
    /// With [`Goal::Object`]: common symbols get their space now.
    pub allocates_commons: bool,
    /// With [`Goal::Object`]: the members of groups become ordinary sections.
    pub dissolves_groups: bool,
    /// `CONSTANT(MAXPAGESIZE)`, if it is not the usual one.
    pub page_size: Option<i64>,
    /// `CONSTANT(COMMONPAGESIZE)`, likewise.
    pub common_page_size: Option<i64>,
    /// The built-in script leaves no page between code and data.
    pub is_unpaged: bool,
    /// Add a note that identifies the program.
    pub build_id: Option<BuildId>,
    /// Symbols for which to say what keeps them in the program.
    pub questions: Vec<String>,
    /// Messages and maps have the names of C++ and Rust as the objects do.
    pub keeps_names_mangled: bool,
    /// GNU ld would have loaded a plugin, which changes the order of its veneers.
    pub has_plugin: bool,
}

/// One of the things on a command line whose order matters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// An object, an archive, or a script that adds to the main one.
    File(PathBuf),
    /// What follows `-l`: `c` for `libc.a`, or `:` and the whole name of a file.
    Library(String),
    /// A main script, as `-T` names it.
    Script(PathBuf),
    /// `NAME=EXPRESSION`
    Definition(String),
    /// A linked program, of which only the symbols count.
    Symbols(PathBuf),
    /// Libraries from here on are searched until none has more to give.
    StartGroup,
    /// The end of such a group.
    EndGroup,
    /// Which members the archives from here on give.
    Members(Members),
    /// How the files from here on are read.
    Format(InputFormat),
}

/// Which members an archive gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Members {
    /// Those that define a name which is lacking.
    #[default]
    Needed,
    /// All of them.
    All,
}

/// How a file is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InputFormat {
    /// By what it is.
    #[default]
    Recognized,
    /// Its bytes become a section.
    Raw,
}

/// Whose rules hold where those of wes and of GNU ld differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rules {
    /// The order of libraries and scripts does not matter. Without a script, sections follow one another.
    #[default]
    Wes,
    /// Each input counts at its place. Without a script, a built-in one gives the layout that GNU ld's does.
    Gnu,
}

/// What a link makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// A program, with every address final.
    #[default]
    Program,
    /// One object, for a later link.
    Object,
}

/// What becomes of a section that no rule takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OrphanHandling {
    /// It goes beside sections of its kind.
    #[default]
    Place,
    /// The same, with a warning.
    Warn,
    /// It is an error.
    Error,
    /// It is left out.
    Discard,
}

/// The order of common symbols in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommonOrder {
    /// Whatever their alignment.
    #[default]
    Unsorted,
    /// The least aligned first.
    Ascending,
    /// The most aligned first.
    Descending,
}

/// What identifies a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BuildId {
    /// The SHA-1 hash of its sections.
    Sha1,
    /// Their MD5 hash.
    Md5,
    /// These bytes.
    Given(Vec<u8>),
}
