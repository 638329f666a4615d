//! From the arguments of a command line to scripts, objects and libraries, in the order in which they count.
//!
//! The main scripts are read first, since they may name folders to search. Files are then read in parallel, and a file
//! that turns out to be a script brings its own files in at its place.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use wes_core::{Cpu, Fallible, Files, Object, Place, Report, SourceFile, Span, error, parallel};

use super::read::{Piece, Reader};
use super::script::{Script, Statement};
use super::settings::{Argument, Goal, InputFormat, Members, Rules, Settings};
use super::{Backend, Conventions};
use crate::ar::{self, Archive};
use crate::elf::read::MAGIC;
use crate::elf::substitutes;
use crate::linker::Input;

/// Scripts that name scripts among their inputs.
const SCRIPT_DEPTH: usize = 10;
/// Reading this many small objects takes about as long as starting a thread.
const MANY_FILES: usize = 16;
/// How LLVM's intermediate code starts.
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// A file to find and read.
struct Request {
    /// The paths to try, in order.
    paths: Vec<PathBuf>,
    /// What the user has written, and where.
    name: String,
    span: Span,
    kind: RequestKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RequestKind {
    Input(Members),
    Raw,
    Symbols,
}

/// What is at one place of the command line.
enum Step {
    Given(Input),
    Read(Request),
    Script(Piece),
    StartGroup,
    EndGroup,
}

/// The same, once files have been read.
enum Opened {
    Inputs(Vec<Input>),
    /// A file that is neither an object nor an archive.
    Text(SourceFile),
    Script(Piece),
    StartGroup,
    EndGroup,
}

struct Opener<'a> {
    reader: Reader<'a>,
    settings: &'a Settings,
    conventions: Conventions,
    cpu: &'a Cpu,
    files: &'a dyn Files,
    members: Members,
    format: InputFormat,
    /// The inputs of the link, and then those of each group that is open.
    levels: Vec<Vec<Input>>,
    statements: Vec<Statement>,
    /// Under wes's rules, the files that scripts name come last.
    deferred: Vec<Step>,
    /// The files that a rule of a script has brought in ahead of their place.
    taken_early: HashSet<PathBuf>,
}

/// Reads the scripts as one, and opens every file. `given` are inputs that come behind the arguments.
pub fn open(
    given: Vec<Input>,
    settings: &Settings,
    cpu: &Cpu,
    backend: &dyn Backend,
    files: &dyn Files,
) -> Fallible<(Script, Vec<Input>), Place> {
    let conventions = backend.conventions();
    let mut opener = Opener {
        reader: Reader::new(conventions, &settings.folders, files),
        settings,
        conventions,
        cpu,
        files,
        members: Members::default(),
        format: InputFormat::default(),
        levels: vec![Vec::new()],
        statements: Vec::new(),
        deferred: Vec::new(),
        taken_early: HashSet::new(),
    };
    let mut pieces = opener.read_main_scripts()?.into_iter();
    let mut steps = opener.startup_files();
    for argument in &settings.arguments {
        match argument {
            Argument::Script(_) | Argument::Definition(_) => opener.expand_script(pieces.next(), &mut steps),
            _ => opener.expand(argument, Span::NONE, &mut steps),
        }
    }
    steps.extend(given.into_iter().map(Step::Given));
    // What is left is the default script.
    opener.expand_script(pieces.next(), &mut steps);
    opener.run(steps, 0)?;
    while !opener.deferred.is_empty() {
        let steps = std::mem::take(&mut opener.deferred);
        opener.run(steps, 1)?;
    }
    // GNU ld closes a group that is still open at the end.
    while opener.levels.len() > 1 {
        opener.end_group();
    }

    let Opener { reader, mut levels, statements, .. } = opener;
    let inputs = levels.pop().unwrap_or_default();
    let inputs = if settings.rules == Rules::Wes { group_neighbours(inputs) } else { inputs };
    Ok((reader.finish(statements)?, inputs))
}

/// Libraries that follow one another are searched together, so their order does not matter.
fn group_neighbours(inputs: Vec<Input>) -> Vec<Input> {
    let mut grouped = Vec::new();
    for input in inputs {
        match (input, grouped.last_mut()) {
            (library @ Input::Library(_), Some(Input::Group(neighbours))) => neighbours.push(library),
            (library @ Input::Library(_), _) => grouped.push(Input::Group(vec![library])),
            (input, _) => grouped.push(input),
        }
    }
    grouped
}

impl Opener<'_> {
    /// One piece for each script and each definition among the arguments, and a last one for any default script.
    fn read_main_scripts(&mut self) -> Fallible<Vec<Piece>, Place> {
        let mut pieces = Vec::new();
        let mut needs_default = self.settings.rules == Rules::Gnu;
        for (position, argument) in self.settings.arguments.iter().enumerate() {
            match argument {
                Argument::Script(path) => {
                    let piece = self.reader.read_named(path)?;
                    needs_default &= piece.is_insertion();
                    pieces.push(Piece { position, ..piece });
                }
                Argument::Definition(text) => pieces.push(self.reader.read_definition(text)?),
                _ => {}
            }
        }
        if needs_default {
            pieces.push(match (&self.settings.default_script, self.settings.goal) {
                (Some(path), _) => self.reader.read_named(path)?,
                (None, Goal::Program) => self.reader.read_built_in(self.conventions.program_script)?,
                (None, Goal::Object) => self.reader.read_built_in(self.conventions.object_script)?,
            });
        }
        Ok(pieces)
    }

    fn startup_files(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (argument, span) in self.reader.take_startup_files() {
            self.expand(&argument, span, &mut steps);
        }
        steps
    }

    /// `span` is the place in a script that names the argument, if one does.
    fn expand(&mut self, argument: &Argument, span: Span, steps: &mut Vec<Step>) {
        let kind = match self.format {
            InputFormat::Recognized => RequestKind::Input(self.members),
            InputFormat::Raw => RequestKind::Raw,
        };
        let script = self.reader.script();
        let request = |path: &Path, kind| {
            let paths = if span == Span::NONE { vec![path.into()] } else { script.places_for(path, span) };
            Step::Read(Request { paths, name: path.display().to_string(), span, kind })
        };
        match argument {
            Argument::File(path) if span == Span::NONE && self.taken_early.remove(path) => {}
            Argument::File(path) => steps.push(request(path, kind)),
            Argument::Symbols(path) => steps.push(request(path, RequestKind::Symbols)),
            Argument::Library(name) => {
                let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), str::to_owned);
                let paths = if self.settings.rules == Rules::Wes {
                    script.places_for(file.as_ref(), span)
                } else {
                    script.search_paths.iter().map(|folder| folder.join(&file)).collect()
                };
                steps.push(Step::Read(Request { paths, name: file, span, kind }));
            }
            Argument::StartGroup => steps.push(Step::StartGroup),
            Argument::EndGroup => steps.push(Step::EndGroup),
            Argument::Members(members) => self.members = *members,
            Argument::Format(format) => self.format = *format,
            Argument::Script(_) | Argument::Definition(_) => unreachable!("these have been read already"),
        }
    }

    fn expand_script(&mut self, piece: Option<Piece>, steps: &mut Vec<Step>) {
        let Some(mut piece) = piece else { return };
        let mut own = Vec::new();
        for (argument, span) in std::mem::take(&mut piece.files) {
            self.expand(&argument, span, &mut own);
        }
        match self.settings.rules {
            Rules::Wes => self.deferred.append(&mut own),
            Rules::Gnu => self.request_files_of_rules(&piece, &mut own),
        }
        steps.push(Step::Script(piece));
        steps.append(&mut own);
    }

    /// A rule that names a file without wildcards, such as `start.o(.text)` or `libc.a(*)`, brings it in.
    fn request_files_of_rules(&mut self, piece: &Piece, steps: &mut Vec<Step>) {
        let script = self.reader.script();
        for rule in &script.rules[piece.rules.clone()] {
            let Some(name) = rule.files.plain_name() else { continue };
            let path = PathBuf::from(&*String::from_utf8_lossy(name));
            let is_asked = |step: &Step| matches!(step, Step::Read(request) if Path::new(&request.name) == path);
            let mut listed =
                self.settings.arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
                    Argument::File(file) if file.ends_with(&path) => Some((index, file)),
                    _ => None,
                });
            let paths = match listed.next() {
                _ if steps.iter().any(is_asked) || self.taken_early.contains(&path) => continue,
                Some((index, file)) if *file == path && index > piece.position && !name.ends_with(b".a") => {
                    vec![path.clone()]
                }
                Some(_) => continue,
                None => script.places_for(&path, rule.span),
            };
            // A name that is no file's is a member's or a misspelled keyword. It is checked when the inputs are known.
            if paths.iter().any(|path| self.files.read(path).is_ok()) {
                let name = path.display().to_string();
                steps.push(Step::Read(Request {
                    paths,
                    name,
                    span: rule.span,
                    kind: RequestKind::Input(self.members),
                }));
                self.taken_early.insert(path);
            }
        }
    }

    fn run(&mut self, steps: Vec<Step>, depth: usize) -> Fallible<(), Place> {
        let reading = FileReader { script: self.reader.script(), cpu: self.cpu, files: self.files };
        let is_worth_threads = steps.iter().filter(|step| matches!(step, Step::Read(_))).count() >= MANY_FILES;
        let open = |step| reading.open(step);
        let opened = if is_worth_threads { parallel::map(steps, open) } else { steps.into_iter().map(open).collect() };
        for opened in opened {
            match opened? {
                Opened::Inputs(inputs) => self.add(inputs),
                Opened::Text(file) if depth == SCRIPT_DEPTH => {
                    let message = format!("scripts name one another deeper than the limit of {SCRIPT_DEPTH}");
                    return Err(
                        error(None, message).help(format!("check whether {} names itself", file.path.display()))
                    );
                }
                Opened::Text(file) => {
                    let piece = self.reader.read_among_inputs(file)?;
                    let mut steps = Vec::new();
                    self.expand_script(Some(piece), &mut steps);
                    self.run(steps, depth + 1)?;
                }
                Opened::Script(piece) => {
                    let Piece { file, mut statements, assignments, .. } = piece;
                    self.statements.append(&mut statements);
                    self.reader.note_arrival(assignments);
                    if self.settings.rules == Rules::Gnu {
                        self.add([Input::Script(file)]);
                    }
                }
                Opened::StartGroup => self.levels.push(Vec::new()),
                Opened::EndGroup => self.end_group(),
            }
        }
        Ok(())
    }

    fn add(&mut self, inputs: impl IntoIterator<Item = Input>) {
        self.levels.last_mut().expect("the outermost level stays").extend(inputs);
    }

    /// A group within a group adds nothing, so groups never nest in the result.
    fn end_group(&mut self) {
        let depth = self.levels.len();
        let Some(inputs) = self.levels.pop_if(|_| depth > 1) else { return };
        if depth == 2 && self.settings.rules == Rules::Gnu {
            self.add([Input::Group(inputs)]);
        } else {
            self.add(inputs);
        }
    }
}

/// What reading one file needs. Several threads share it.
struct FileReader<'a> {
    script: &'a Script,
    cpu: &'a Cpu,
    files: &'a dyn Files,
}

impl FileReader<'_> {
    fn open(&self, step: Step) -> Fallible<Opened, Place> {
        Ok(match step {
            Step::Given(Input::Script(file)) => Opened::Text(file),
            Step::Given(input) => Opened::Inputs(vec![input]),
            Step::Read(request) => self.read(&request)?,
            Step::Script(piece) => Opened::Script(piece),
            Step::StartGroup => Opened::StartGroup,
            Step::EndGroup => Opened::EndGroup,
        })
    }

    fn read(&self, request: &Request) -> Fallible<Opened, Place> {
        let found = super::read::first_found(&request.paths, &request.name, request.span, self.files);
        let file = found.map_err(|missing| self.script.sources.report(*missing))?;
        let read_object = self.script.conventions.read_object;
        let one = |object: Object| Opened::Inputs(vec![Input::Object(Box::new(object))]);
        let members = match request.kind {
            RequestKind::Raw => return Ok(one(substitutes::raw_bytes(&file, self.cpu))),
            RequestKind::Symbols => {
                return Ok(one((self.script.conventions.read_symbols)(&file.path, &file.text, self.cpu)?));
            }
            RequestKind::Input(members) => members,
        };
        if file.text.starts_with(MAGIC) || file.text.starts_with(BITCODE_MAGIC) {
            return Ok(one(read_object(&file.path, &file.text, self.cpu)?));
        }
        if !ar::recognizes(&file.text) {
            return refuse_unless_text(&file).map(|()| Opened::Text(file));
        }
        let archive = Archive::new(&file, self.cpu, read_object, self.files)?;
        if members == Members::Needed {
            return Ok(Opened::Inputs(vec![Input::Library(Box::new(archive))]));
        }
        let member = |offset| Ok(Input::Object(Box::new(archive.read_at(offset)?)));
        Ok(Opened::Inputs(archive.offsets()?.into_iter().map(member).collect::<Fallible<_, Place>>()?))
    }
}

/// A failed build may leave an object empty, and as a script that would silently add nothing.
fn refuse_unless_text(file: &SourceFile) -> Result<(), Box<Report>> {
    let is_named_object = file.path.extension().is_some_and(|extension| extension == "o" || extension == "obj");
    let fault = if file.text.is_empty() && is_named_object {
        "is empty"
    } else if file.text.contains(&0) {
        "is not an object, an archive or a linker script"
    } else {
        return Ok(());
    };
    Err(error(None, format!("{} {fault}", file.path.display())).help("make it again from its source, for this CPU"))
}
