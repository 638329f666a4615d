//! Reading scripts, with the files that they include.

mod commands;
mod outputs;
mod rules;

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::text::nearest;
use wes_core::{Fallible, Files, Name, Place, SourceFile, Span, Text, error, limits};

use super::Conventions;
use super::expression::Expression;
use super::grammar::{self, Item, Rule};
use super::script::{InputRule, Region, RegionAttributes, Script, Side, Statement, Strength, traits};
use super::settings::Argument;

/// Includes inside one another, as in GNU ld.
const INCLUDE_DEPTH: usize = 10;

/// What a script costs against [`limits::EXPANSION_WORK`]. The cost of a byte makes that limit 10 MB.
const WORK_PER_BYTE: u64 = 4;
const WORK_PER_FILE: u64 = 1000;

/// What one script adds to a link, with the files that it includes.
pub struct Piece {
    pub file: SourceFile,
    pub statements: Vec<Statement>,
    /// What `INPUT` and `GROUP` name.
    pub files: Vec<(Argument, Span)>,
    /// Its part of the script's lists.
    pub assignments: Range<usize>,
    pub rules: Range<usize>,
    /// The index of its argument. A script that is no argument counts as the last.
    pub position: usize,
}

impl Piece {
    /// Whether it adds to another script, and so does not replace the default one.
    pub fn is_insertion(&self) -> bool {
        self.statements.iter().any(|statement| matches!(statement, Statement::Insert(..)))
    }
}

/// Reads several scripts as one.
pub struct Reader<'a> {
    script: Script,
    files: &'a dyn Files,
    /// How many files are being read inside one another.
    depth: usize,
    work: u64,
    /// Each `REGION_ALIAS`, with the region that it stands for.
    aliases: Vec<(Name, (Name, Span))>,
    /// The files that the current script has named so far.
    named_files: Vec<(Argument, Span)>,
    startup_files: Vec<(Argument, Span)>,
}

/// The first of some paths at which there is a file. `name` is what the user has written.
pub fn first_found(paths: &[PathBuf], name: &str, span: Span, files: &dyn Files) -> Fallible<SourceFile> {
    for path in paths {
        match files.read(path) {
            Ok(text) => return Ok(SourceFile { path: path.clone(), text }),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(cause) => return Err(error(span, format!("cannot read {}: {cause}", path.display()))),
        }
    }
    let is_searched_for = span != Span::NONE || paths != [PathBuf::from(name)] || name.ends_with(".ld");
    let help = if is_searched_for { "check its name, or give its folder with -L" } else { "check its name and folder" };
    Err(error(span, format!("cannot find {name}")).help(help))
}

impl Script {
    /// Where a file may be that a script names at `span`: as named, in a search folder, or beside that script.
    pub(super) fn places_for(&self, name: &Path, span: Span) -> Vec<PathBuf> {
        let beside = self.sources.line(span.start).and_then(|(script, _)| script.parent());
        let folders = self.search_paths.iter().map(PathBuf::as_path).chain(beside);
        [name.to_owned()].into_iter().chain(folders.map(|folder| folder.join(name))).collect()
    }

    pub(super) fn region(&self, (name, span): (Name, Span)) -> Fallible<usize> {
        self.region_names.get(name).ok_or_else(|| {
            let known = self.region_names.iter().map(|(name, _)| self.names.bytes(name));
            error(span, format!("there is no region `{}`", self.names.show(name)))
                .suggest(nearest(self.names.bytes(name), known))
                .help("declare it in MEMORY")
        })
    }
}

impl<'a> Reader<'a> {
    /// Scripts and the files that they name are looked for in `folders` too.
    pub fn new(conventions: Conventions, folders: &[PathBuf], files: &'a dyn Files) -> Self {
        Self {
            script: Script::new(conventions, folders.to_vec()),
            files,
            depth: 0,
            work: 0,
            aliases: Vec::new(),
            named_files: Vec::new(),
            startup_files: Vec::new(),
        }
    }

    pub fn script(&self) -> &Script {
        &self.script
    }

    pub fn read_named(&mut self, name: &Path) -> Fallible<Piece, Place> {
        let file = self.find(name, Span::NONE).map_err(|missing| self.script.sources.report(*missing))?;
        self.piece(file, Rule::script)
    }

    pub fn read_among_inputs(&mut self, file: SourceFile) -> Fallible<Piece, Place> {
        let note = format!("{} is no object and no archive, so it is read as a linker script", file.path.display());
        self.piece(file, Rule::script).map_err(|report| report.help(note))
    }

    pub fn read_built_in(&mut self, text: &'static str) -> Fallible<Piece, Place> {
        self.script.is_built_in = true;
        self.piece(SourceFile { path: "<built-in script>".into(), text: Text::from(text) }, Rule::script)
    }

    /// Reads `NAME=EXPRESSION`.
    pub fn read_definition(&mut self, text: &str) -> Fallible<Piece, Place> {
        let file = SourceFile { path: "--defsym".into(), text: Text::from(text.to_owned()) };
        self.piece(file, Rule::definition).map_err(|mut report| {
            report.help = vec!["write a name, `=` and an expression, as in --defsym=top=0x2000+0x40".into()];
            report
        })
    }

    /// What `STARTUP` names.
    pub fn take_startup_files(&mut self) -> Vec<(Argument, Span)> {
        std::mem::take(&mut self.startup_files)
    }

    /// Records that the script with these assignments is the next among the inputs.
    pub fn note_arrival(&mut self, assignments: Range<usize>) {
        self.script.arrivals.push_back(assignments);
    }

    /// `statements` are those of all the pieces, in the order in which they run.
    pub fn finish(mut self, statements: Vec<Statement>) -> Fallible<Script, Place> {
        self.script.statements = statements;
        if let Some((_, span)) = self.startup_files.first() {
            let late = error(*span, "only a main script can have `STARTUP`").help("name this script with -T");
            return Err(self.script.sources.report(*late).into());
        }
        match self.resolve_regions().and_then(|()| self.script.check_segment_names()) {
            Ok(()) => Ok(self.script),
            Err(diagnostic) => Err(self.script.sources.report(*diagnostic).into()),
        }
    }

    fn piece(&mut self, file: SourceFile, part: Rule) -> Fallible<Piece, Place> {
        let first_assignment = self.script.assignments.len();
        let first_rule = self.script.rules.len();
        let read = self.file(file.clone(), None, part, None);
        read.map_err(|diagnostic| self.script.sources.report(*diagnostic))?;
        Ok(Piece {
            file,
            statements: std::mem::take(&mut self.script.statements),
            files: std::mem::take(&mut self.named_files),
            assignments: first_assignment..self.script.assignments.len(),
            rules: first_rule..self.script.rules.len(),
            position: usize::MAX,
        })
    }

    fn find(&self, name: &Path, span: Span) -> Fallible<SourceFile> {
        first_found(&self.script.places_for(name, span), &name.to_string_lossy(), span, self.files)
    }

    /// `within` is the output section whose body is being read.
    fn file(&mut self, file: SourceFile, from: Option<Span>, part: Rule, within: Option<usize>) -> Fallible {
        let SourceFile { path, text } = file;
        let span = from.unwrap_or(Span::NONE);
        self.work += text.len() as u64 * WORK_PER_BYTE + WORK_PER_FILE;
        if self.depth > INCLUDE_DEPTH {
            return Err(error(span, format!("includes nest deeper than the limit of {INCLUDE_DEPTH}"))
                .help("check whether a script includes itself"));
        }
        if self.work > limits::EXPANSION_WORK {
            return Err(error(span, format!("with {}, the scripts pass the limit of 10 MB", path.display())));
        }
        let (bytes, whole) = self.script.sources.add_file(&path, text, from)?;
        let document = grammar::scan(&bytes, whole)?;
        self.depth += 1;
        for item in grammar::items(&document, part)? {
            self.item(&item, part, within)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn name(&mut self, item: &Item) -> (Name, Span) {
        (self.script.names.intern(item.word()), item.span())
    }

    fn expression(&mut self, item: &Item) -> Fallible<Expression> {
        Expression::read(item, &mut self.script.names)
    }

    /// The expression that is the only part of an item.
    fn argument(&mut self, item: &Item) -> Fallible<Expression> {
        self.expression(&item.first_part())
    }

    fn item(&mut self, item: &Item, part: Rule, within: Option<usize>) -> Fallible {
        let statement = match item.rule() {
            Rule::memory => return item.parts().try_for_each(|item| self.item(&item, Rule::memory_part, None)),
            Rule::sections => {
                self.script.statements.push(Statement::Block);
                return item.parts().try_for_each(|item| self.item(&item, Rule::section_part, None));
            }
            Rule::segments => return item.parts().try_for_each(|item| self.segment(&item)),
            Rule::insert => {
                let [side, place] = item.first_parts();
                Statement::Insert(if side.text() == "AFTER" { Side::After } else { Side::Before }, self.name(&place))
            }
            Rule::switch => {
                self.switch(item);
                return Ok(());
            }
            Rule::include => {
                let name = String::from_utf8_lossy(item.first_part().word()).replace('\\', "/");
                let file = self.find(name.as_ref(), item.span())?;
                return self.file(file, Some(item.span()), part, within);
            }
            Rule::command => return self.command(item),
            Rule::region => self.region(item)?,
            Rule::output => return self.output(item).map(drop),
            Rule::overlay => return self.overlay(item),
            Rule::assignment => self.assignment(item, "")?,
            Rule::provision => {
                let [word, assignment] = item.first_parts();
                self.assignment(&assignment, word.text())?
            }
            Rule::check => Statement::Check(self.expression(item)?),
            Rule::datum => {
                let [width, value] = item.first_parts();
                let size = match width.text() {
                    "BYTE" => 1,
                    "SHORT" => 2,
                    "LONG" => 4,
                    _ => 8,
                };
                Statement::Datum(size, self.expression(&value)?)
            }
            Rule::fill => Statement::Fill(self.filler(item)?),
            Rule::keep => {
                let rule = rules::read(&item.first_part(), within, self.script.conventions.section_flags)?;
                self.add_rule(InputRule { is_kept: true, ..rule })
            }
            // Only a.out and COFF need this to gather constructors.
            Rule::inputs if matches!(item.text(), "CONSTRUCTORS" | "SORT(CONSTRUCTORS)") => return Ok(()),
            Rule::inputs => self.add_rule(rules::read(item, within, self.script.conventions.section_flags)?),
            _ => return Ok(()),
        };
        match within {
            Some(output) => self.script.outputs[output].body.push(statement),
            None => self.script.statements.push(statement),
        }
        Ok(())
    }

    /// `wrapper` is `PROVIDE`, `PROVIDE_HIDDEN`, `HIDDEN` or nothing.
    fn assignment(&mut self, item: &Item, wrapper: &str) -> Fallible<Statement> {
        let [target, operator, value] = item.first_parts();
        let (name, span) = self.name(&target);
        let is_dot = target.text() == ".";
        let symbol = if is_dot { None } else { Some(name) };
        let value = self.expression(&value)?.compounded(operator.text(), symbol, span);
        if is_dot && !wrapper.is_empty() {
            return Err(error(span, format!("`{wrapper}` is for symbols")).help("write `. = value;`"));
        } else if is_dot {
            return Ok(Statement::Move(value));
        }
        let strength = if wrapper.starts_with("PROVIDE") { Strength::Provided } else { Strength::Plain };
        let statement = self.script.add_assignment(name, span, value, strength);
        if let Statement::Assign(index) = statement {
            self.script.assignments[index].is_hidden = wrapper.ends_with("HIDDEN");
        }
        Ok(statement)
    }

    fn region(&mut self, item: &Item) -> Fallible<Statement> {
        let parts: Vec<_> = item.parts().collect();
        let [name, access @ .., origin, length] = &parts[..] else { unreachable!("the grammar has these parts") };
        let (name, span) = self.name(name);
        let attributes = match access.first() {
            Some(access) => read_attributes(access)?,
            None => RegionAttributes::default(),
        };
        if let Some(first) = self.script.region_names.get(name) {
            return Err(error(span, format!("there are two regions named `{}`", self.script.names.show(name)))
                .label(self.script.regions[first].span, "the first")
                .help("rename or remove one"));
        }
        let origin = self.expression(origin)?;
        let length = self.expression(length)?;
        let index = self.script.regions.len();
        self.script.region_names.insert(name, index);
        self.script.regions.push(Region { name, span, origin, length, attributes });
        Ok(Statement::Region(index))
    }

    fn add_rule(&mut self, rule: InputRule) -> Statement {
        self.script.rules.push(rule);
        Statement::Inputs(self.script.rules.len() - 1)
    }

    /// Regions may be named before they are declared.
    fn resolve_regions(&mut self) -> Fallible {
        for &(alias, region) in &self.aliases {
            let index = self.script.region(region)?;
            self.script.region_names.insert(alias, index);
        }
        for output in &self.script.outputs {
            for region in [output.region, output.load_region].into_iter().flatten() {
                self.script.region(region)?;
            }
        }
        Ok(())
    }
}

/// Reads the attributes of a region, such as `rx!w`.
fn read_attributes(attributes: &Item) -> Fallible<RegionAttributes> {
    let mut region = RegionAttributes::default();
    let mut is_negated = false;
    for letter in attributes.text().chars() {
        let named = match letter.to_ascii_lowercase() {
            'r' => traits::READ_ONLY,
            'w' => traits::DATA,
            'x' => traits::CODE,
            'a' => traits::ALLOCATED,
            'i' | 'l' => traits::CONTENTS,
            ' ' => continue,
            '!' => {
                is_negated = !is_negated;
                continue;
            }
            _ => {
                return Err(error(attributes.span(), format!("`{letter}` is no attribute of a region"))
                    .help("choose from r, w, x, a, i and l"));
            }
        };
        if is_negated {
            region.shuns |= named;
        } else {
            region.wants |= named;
        }
    }
    Ok(region)
}
