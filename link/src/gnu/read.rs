//! Reading scripts, with the files that they include.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Fallible, Files, Name, Place, SourceFile, Span, error, limits};

use super::expression::Expression;
use super::grammar::{self, Item, Rule};
use super::order::Sort;
use super::pattern::{FilePattern, Selector};
use super::script::{
    Filler, InputRule, Output, OutputKind, Region, RegionAttributes, Script, Statement, Strength, traits,
};
use super::{Backend, Conventions};

/// Includes inside one another, as in GNU ld.
const INCLUDE_DEPTH: usize = 10;

/// What a script costs against [`limits::EXPANSION_WORK`]. The cost of a byte makes that limit 10 MB.
const WORK_PER_BYTE: u64 = 4;
const WORK_PER_FILE: u64 = 1000;

const COMMANDS: [&str; 11] = [
    "ENTRY",
    "EXTERN",
    "GROUP",
    "INPUT",
    "OUTPUT_ARCH",
    "OUTPUT_FORMAT",
    "REGION_ALIAS",
    "SEARCH_DIR",
    "ASSERT",
    "PROVIDE",
    "PROVIDE_HIDDEN",
];

struct Reader<'a> {
    script: Script,
    files: &'a dyn Files,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
    work: u64,
    /// Each `REGION_ALIAS`, with the region that it stands for.
    aliases: Vec<(Name, (Name, Span))>,
}

impl Script {
    /// Reads scripts as one. They and the files that they name are looked for in `folders` too.
    pub fn read(
        paths: &[PathBuf],
        folders: &[PathBuf],
        files: &dyn Files,
        backend: &dyn Backend,
    ) -> Fallible<Script, Place> {
        let script = Script { conventions: backend.conventions(), search_paths: folders.to_vec(), ..Script::default() };
        let mut reader = Reader { script, files, open: Vec::new(), work: 0, aliases: Vec::new() };
        let read = paths.iter().try_for_each(|path| reader.file(path, None, Rule::script, None));
        match read.and_then(|()| reader.resolve_regions()) {
            Ok(()) => Ok(reader.script),
            Err(diagnostic) => Err(Box::new(reader.script.sources.report(*diagnostic))),
        }
    }

    /// The objects and libraries that the script itself names.
    pub fn input_files(&self, files: &dyn Files) -> Fallible<Vec<SourceFile>, Place> {
        let find = |(name, span): &(String, Span)| {
            let name = name.strip_prefix("-l").map_or(name.clone(), |library| format!("lib{library}.a"));
            let beside = self.sources.line(span.start).and_then(|(script, _)| script.parent());
            self.find(name.as_ref(), beside, *span, files).map_err(|missing| Box::new(self.sources.report(*missing)))
        };
        self.inputs.iter().map(find).collect()
    }

    fn find(&self, name: &Path, beside: Option<&Path>, span: Span, files: &dyn Files) -> Fallible<SourceFile> {
        let folders = self.search_paths.iter().map(PathBuf::as_path).chain(beside);
        for path in [name.to_owned()].into_iter().chain(folders.map(|folder| folder.join(name))) {
            match files.read(&path) {
                Ok(text) => return Ok(SourceFile { path, text }),
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => return Err(error(span, format!("cannot read {}: {cause}", path.display()))),
            }
        }
        Err(error(span, format!("cannot find {}", name.display())).help("check its name, or give its folder with -L"))
    }
}

impl Reader<'_> {
    /// `within` is the output section whose body is being read.
    fn file(&mut self, name: &Path, from: Option<Span>, part: Rule, within: Option<usize>) -> Fallible {
        let beside = self.open.last().and_then(|outer| outer.parent());
        let span = from.unwrap_or(Span::NONE);
        let SourceFile { path, text } = self.script.find(name, beside, span, self.files)?;
        self.work += text.len() as u64 * WORK_PER_BYTE + WORK_PER_FILE;
        if self.open.len() > INCLUDE_DEPTH {
            return Err(error(span, format!("includes nest deeper than the limit of {INCLUDE_DEPTH}"))
                .help("check whether a script includes itself"));
        }
        if self.work > limits::EXPANSION_WORK {
            return Err(error(span, format!("with {}, the scripts pass the limit of 10 MB", path.display())));
        }
        let (bytes, whole) = self.script.sources.add_file(&path, text, from)?;
        let document = grammar::scan(&bytes, whole)?;
        self.open.push(path);
        for item in grammar::items(&document, part)? {
            self.item(&item, part, within)?;
        }
        self.open.pop();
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
            Rule::sections => return item.parts().try_for_each(|item| self.item(&item, Rule::section_part, None)),
            Rule::include => {
                let name = String::from_utf8_lossy(item.first_part().word()).replace('\\', "/");
                return self.file(name.as_ref(), Some(item.span()), part, within);
            }
            Rule::command => return self.command(item),
            Rule::region => self.region(item)?,
            Rule::output => return self.output(item),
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
            Rule::keep => self.add_rule(InputRule { is_kept: true, ..input_rule(&item.first_part(), within) }),
            // Only a.out and COFF need this to gather constructors.
            Rule::inputs if matches!(item.text(), "CONSTRUCTORS" | "SORT(CONSTRUCTORS)") => return Ok(()),
            Rule::inputs => self.add_rule(input_rule(item, within)),
            _ => return Ok(()),
        };
        match within {
            Some(output) => self.script.outputs[output].body.push(statement),
            None => self.script.statements.push(statement),
        }
        Ok(())
    }

    fn command(&mut self, item: &Item) -> Fallible {
        let command = item.first_part();
        let arguments = item.parts().skip(1).collect::<Vec<_>>();
        let text = |item: &Item| String::from_utf8_lossy(item.word()).into_owned();
        let Conventions { architecture, format, .. } = self.script.conventions;
        match (command.text(), &arguments[..]) {
            ("ENTRY", [symbol]) => self.script.entry = Some(self.name(symbol)),
            ("EXTERN", _) => {
                self.script.externs.extend(arguments.iter().map(|symbol| self.script.names.intern(symbol.word())))
            }
            ("GROUP" | "INPUT", _) => self.script.inputs.extend(arguments.iter().map(|file| (text(file), file.span()))),
            ("SEARCH_DIR", [folder]) => self.script.search_paths.push(text(folder).into()),
            ("REGION_ALIAS", [alias, region]) => {
                let alias = (self.name(alias).0, self.name(region));
                self.aliases.push(alias);
            }
            ("OUTPUT_ARCH", [name]) if name.word().starts_with(architecture.as_bytes()) => {}
            ("OUTPUT_FORMAT", [name, ..]) if name.word() == format.as_bytes() => {}
            ("OUTPUT_ARCH" | "OUTPUT_FORMAT", [name, ..]) => {
                return Err(error(name.span(), format!("wes does not support `{}` here", brief(name.word())))
                    .help(format!("scripts are for `{architecture}` and `{format}`; choose another format with -f")));
            }
            (known, _) if COMMANDS.contains(&known) => {
                return Err(error(item.span(), format!("these are not the arguments of `{known}`"))
                    .help("write `ENTRY(name)`, `PROVIDE(name = value)` or `ASSERT(condition, \"message\")`"));
            }
            _ => {
                return Err(error(
                    command.span(),
                    format!("wes does not support the command `{}`", brief(command.word())),
                )
                .suggest(nearest(command.word(), COMMANDS))
                .help(format!("it has {}", alternatives(COMMANDS))));
            }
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

    fn output(&mut self, item: &Item) -> Fallible {
        let title = item.first_part();
        let (name, span) = self.name(&title);
        let kind = if title.word() == b"/DISCARD/" { OutputKind::Discard } else { OutputKind::Normal };
        let index = self.script.add_output(Output { name, span, kind, ..Output::default() });
        self.script.statements.push(Statement::Output(index));
        for part in item.parts().skip(1) {
            match part.rule() {
                Rule::expression => self.script.outputs[index].address = Some(self.expression(&part)?),
                Rule::load_address => self.script.outputs[index].load_address = Some(self.argument(&part)?),
                Rule::alignment => self.script.outputs[index].alignment = Some(self.argument(&part)?),
                Rule::subalignment => self.script.outputs[index].subalignment = Some(self.argument(&part)?),
                Rule::with_input => self.script.outputs[index].aligns_with_input = true,
                Rule::run_region => self.script.outputs[index].region = Some(self.name(&part.first_part())),
                Rule::load_region => self.script.outputs[index].load_region = Some(self.name(&part.first_part())),
                Rule::filling => self.script.outputs[index].filler = Some(self.filler(&part)?),
                Rule::kind if kind != OutputKind::Discard => {
                    self.script.outputs[index].kind = match part.text() {
                        "NOLOAD" => OutputKind::NoLoad,
                        "READONLY" => OutputKind::ReadOnly,
                        _ => OutputKind::Unallocated,
                    }
                }
                _ => self.item(&part, Rule::body_part, Some(index))?,
            }
        }
        let output = &mut self.script.outputs[index];
        if output.load_address.is_some()
            && let Some((_, span)) = output.load_region
        {
            return Err(error(span, "this section has both a load address and a load region").help("remove one `AT`"));
        }
        if output.address.is_none() {
            output.region = output.region.or(output.load_region);
        }
        Ok(())
    }

    /// The digits of a plain hexadecimal number are the pattern, however many they are, even in parentheses.
    fn filler(&mut self, item: &Item) -> Fallible<Filler> {
        let value = item.first_part();
        let bare = value.text().trim_matches(|mark: char| "()".contains(mark) || mark.is_whitespace());
        let digits = bare.strip_prefix("0x").or(bare.strip_prefix("0X")).unwrap_or_default();
        let digits: Vec<u32> =
            digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>().unwrap_or_default();
        if digits.is_empty() {
            return Ok(Filler::Word(self.expression(&value)?));
        }
        let byte = |pair: &[u32]| pair.iter().fold(0, |byte, &digit| byte << 4 | digit as u8);
        Ok(Filler::Bytes(digits.rchunks(2).rev().map(byte).collect()))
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

impl Script {
    pub(super) fn region(&self, (name, span): (Name, Span)) -> Fallible<usize> {
        self.region_names.get(name).ok_or_else(|| {
            let known = self.region_names.iter().map(|(name, _)| self.names.bytes(name));
            error(span, format!("there is no region `{}`", self.names.show(name)))
                .suggest(nearest(self.names.bytes(name), known))
                .help("declare it in MEMORY")
        })
    }
}

fn input_rule(item: &Item, within: Option<usize>) -> InputRule {
    let mut selectors: Vec<_> = item.parts().map(|part| selector(&part)).collect();
    let files = selectors.remove(0);
    if selectors.is_empty() {
        selectors.push(Selector { pattern: b"*".into(), ..Selector::default() });
    }
    InputRule {
        output: within.unwrap_or_default(),
        span: item.span(),
        is_kept: false,
        files: FilePattern::new(&files.pattern),
        excluded: files.excluded,
        sorts_files: !files.sorts.is_empty(),
        selectors,
        sections: Vec::new(),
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

fn selector(item: &Item) -> Selector {
    let mut read = Selector::default();
    for part in item.parts() {
        match part.rule() {
            Rule::exclusion => read.excluded.extend(part.parts().map(|file| FilePattern::new(file.word()))),
            Rule::sort => read.sorts.extend(match part.text() {
                "SORT_BY_ALIGNMENT" => Some(Sort::Alignment),
                "SORT_BY_INIT_PRIORITY" => Some(Sort::Priority),
                "SORT_NONE" => None,
                _ => Some(Sort::Name),
            }),
            Rule::selector => {
                let inner = selector(&part);
                read.pattern = inner.pattern;
                read.excluded.extend(inner.excluded);
                read.sorts.extend(inner.sorts);
            }
            _ => read.pattern = part.word().into(),
        }
    }
    read
}
