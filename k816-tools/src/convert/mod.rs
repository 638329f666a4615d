//! `wes k816 convert`: from ca65 source to K816.
//!
//! Each input is assembled, and its object says what every line made; the text only supplies names, comments and order.
//! The K816 that comes of it is compiled and linked in turn, and compared with the original. Where the two differ the
//! converter says the same thing more plainly, or starts a new section whose header states the widths that the
//! original assumed, and tries again. A statement that nothing cures becomes an `#error`. Last, the whole program is
//! linked before and after, and any difference that has no note fails the conversion.

mod data;
mod declarations;
mod draft;
mod expressions;
mod inlines;
mod module;
mod operands;
mod originals;
mod repair;
mod sections;
mod snippet;
mod structure;
mod symbols;
mod text;
mod unit;
mod writer;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use wes_core::{Files, Object, Report, SourceFile, error};
use wes_driver::{Artifact, Built, Context, Destination, Failure, FileCache, Options};
use wes_link::comparison::{Difference, FormerNames, Snapshot};
use wes_syntax::ca65::{self, Ca65};

use self::declarations::Declarations;
use self::draft::Lost;
use self::module::Module;
use self::originals::Originals;
use self::unit::{Compiler, Unit, Unwritten};
use crate::import_path;

/// Where the units go.
#[derive(Clone, Debug, Default)]
pub enum UnitPaths {
    /// Each beside its source.
    #[default]
    Beside,
    /// All in one folder, each named after its source.
    Folder(PathBuf),
    /// The unit of the only input goes to this file, and those of its includes beside it.
    File(PathBuf),
}

/// A remark on a line of the original.
pub struct Note {
    /// An input, or a file that one includes.
    pub file: PathBuf,
    /// From 1.
    pub line: u32,
    /// What was not carried over, or now has another form.
    pub text: String,
}

/// Control characters are escaped, so that a file's name cannot steer a terminal.
impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for character in format!("{}:{}: note: {}", self.file.display(), self.line, self.text).chars() {
            if character.is_control() {
                write!(out, "{}", character.escape_default())?;
            } else {
                write!(out, "{character}")?;
            }
        }
        Ok(())
    }
}

/// The result of [`convert`]. Nothing has been written yet.
pub struct Converted {
    /// A unit for each input, in order, and then one for each file that they include.
    pub built: Built,
    /// In order of file and line.
    pub notes: Vec<Note>,
    /// The errors of compiling the units. There are some only if something could not be carried over.
    pub check: Vec<Report>,
    /// Every unit was compared with its original, and differs only where it has an `#error` or a note.
    pub is_verified: bool,
}

/// Names the unit of each source file.
fn destinations<'a>(
    sources: impl Iterator<Item = &'a Path>,
    wanted: &UnitPaths,
    files: &dyn Files,
) -> BTreeMap<PathBuf, PathBuf> {
    let mut named = BTreeMap::new();
    let mut taken = HashSet::new();
    for source in sources {
        if named.contains_key(source) {
            continue;
        }
        let in_folder = |folder: &Path| folder.join(source.file_name().unwrap_or_default()).with_extension("kk");
        let mut path = match wanted {
            UnitPaths::Beside => source.with_extension("kk"),
            UnitPaths::Folder(folder) => in_folder(folder),
            UnitPaths::File(file) if named.is_empty() => file.clone(),
            UnitPaths::File(file) => in_folder(file.parent().unwrap_or(Path::new(""))),
        };
        // After `game.s` has taken `game.kk`, `game.inc` gets `game_inc.kk`.
        while !taken.insert(files.canonical(&path)) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let extension = source.extension().unwrap_or_default().to_string_lossy();
            path.set_file_name(format!("{stem}_{extension}.kk"));
        }
        named.insert(source.to_owned(), path);
    }
    named
}

fn formatted(path: &Path, text: String) -> SourceFile {
    let text = wes_k816::format(text.as_bytes()).unwrap_or_else(|| text.into_bytes());
    SourceFile { path: path.to_owned(), text: text.into() }
}

/// Turns ca65 sources into K816 units. It fails if those would give other bytes in a way that no note tells of.
pub fn convert(inputs: &[SourceFile], wanted: &UnitPaths, context: Context) -> Result<Converted, Failure> {
    let files = FileCache::new(context.files);
    let (originals, trial) = Originals::new(inputs, Context { files: &files, ..context })?;
    let objects = trial.result.into_objects();
    let (mut modules, mut declarations) = read_modules(&objects, context.options);

    let included = declarations.included_files();
    let sources = inputs.iter().map(|input| input.path.as_path()).chain(included.iter().map(PathBuf::as_path));
    let paths = destinations(sources, wanted, &files);
    let included_units: Vec<SourceFile> =
        included.iter().map(|file| formatted(&paths[file], declarations.included_text(file))).collect();
    let units = included_units.iter().map(|unit| (files.canonical(&unit.path), unit.text.clone())).collect();
    let importable = Unwritten { units, disk: &files };
    let compiler =
        Compiler { registry: context.registry, files: &importable, former_names: &declarations.former_names() };

    // The units as they are written, and as they are compared: there, filler stands for each `#error`.
    let mut written = Vec::new();
    let mut compared = Vec::new();
    let mut is_verified = true;
    for ((module, input), original) in modules.iter_mut().zip(inputs).zip(originals.objects()?) {
        let path = &paths[&input.path];
        let import = |file: &Path| {
            let unit = &paths[included.get(file)?];
            Some(import_path(unit, path, &files))
        };
        let original = Snapshot::probe(vec![original], &FormerNames::new());
        let unit = Unit { path, original, compiler: &compiler, import: &import };
        let attempt = unit.settle(module, &mut declarations)?;
        require_noted(&attempt.differences, std::slice::from_ref(module), &declarations)?;
        is_verified &= attempt.compiles;
        module.note_losses(&mut declarations);
        written.push(formatted(path, module.draft(&declarations, &import, Lost::AsError).text));
        compared.push(formatted(path, attempt.draft.text));
    }
    written.extend_from_slice(&included_units);
    compared.extend(included_units);

    let whole = compiler.compile(&compared)?;
    is_verified &= !whole.reports.iter().any(Report::is_error);
    let mut check = whole.reports;
    if is_verified {
        let differences = compiler.differences(&originals.snapshot()?, whole.result.into_objects());
        require_noted(&differences, &modules, &declarations)?;
    }
    if written.iter().zip(&compared).any(|(one, other)| one.text != other.text) {
        check = compiler.compile(&written)?.reports;
    }

    let artifacts =
        written.into_iter().map(|unit| Artifact::text(Destination::of(Some(&unit.path)), unit.text)).collect();
    let built = Built { artifacts, reports: trial.reports, dependencies: files.into_paths() };
    Ok(Converted { built, notes: declarations.into_notes(), check: errors_to_fix(check), is_verified })
}

/// Reads the objects, names their symbols and spells their statements.
fn read_modules<'a>(objects: &'a [Object], options: &Options) -> (Vec<Module<'a>>, Declarations) {
    let ca65 = Ca65(options.settings.get::<ca65::Settings>().into_owned());
    let mut modules: Vec<_> = objects.iter().map(|object| Module::read(object, &ca65)).collect();
    let mut declarations = Declarations::new(&modules);
    // The user's own names are all taken before spelling makes up any.
    for module in &mut modules {
        module.name_symbols(&mut declarations);
    }
    for module in &mut modules {
        module.spell(&mut declarations);
    }
    (modules, declarations)
}

/// The errors among the reports of compiling the units, with a last one that says what to do.
fn errors_to_fix(mut reports: Vec<Report>) -> Vec<Report> {
    reports.retain(Report::is_error);
    if !reports.is_empty() {
        let unfinished = error(None, "the converted source does not compile as it is");
        reports.push(*unfinished.help("finish it by hand at the lines above"));
    }
    reports
}

/// `differences` are those of a link of `modules`, in that order.
fn require_noted(differences: &[Difference], modules: &[Module], declarations: &Declarations) -> Result<(), Failure> {
    for difference in differences {
        let unit = difference.section().map_or(0, |section| section.unit);
        // Only the units of included files come after the modules.
        let module = modules.get(unit).unwrap_or(&modules[0]);
        if !module.has_noted(difference, declarations) {
            return Err(Failure::Input(vec![module.explain(difference)]));
        }
    }
    Ok(())
}
