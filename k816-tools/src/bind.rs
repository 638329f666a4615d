//! `wes k816 bind`: K816 declarations for the symbols of a linked program, from ld65's debug file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use wes_core::{Fallible, Files, Place, SourceFile, error};

use super::{import_line, import_path};
use wes_driver::Failure;

#[derive(Clone, Debug, Default)]
pub struct Binding {
    /// Keep only what the module of this source imports.
    pub importer: Option<PathBuf>,
    /// Add the exports that nothing uses.
    pub is_all: bool,
    /// Write the structures instead.
    pub is_layouts: bool,
    /// Write a pinned structure as one var for each member.
    pub is_flat: bool,
    /// Where the result goes, which its imports are relative to.
    pub output: PathBuf,
}

/// The attributes of one line of the debug file.
#[derive(Default)]
struct Record(HashMap<String, String>);

impl Record {
    fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    fn numbers(&self, key: &str) -> impl Iterator<Item = i64> + '_ {
        self.text(key).split('+').filter_map(|text| wes_driver::parse_number(text, 10).ok())
    }

    fn number(&self, key: &str) -> Option<i64> {
        self.numbers(key).next()
    }
}

struct DebugFile<'a> {
    /// By keyword and id.
    records: HashMap<String, BTreeMap<i64, Record>>,
    /// The lines of the sources that can still be read.
    sources: HashMap<i64, Vec<String>>,
    binding: &'a Binding,
}

/// What tells a routine from a variable, gathered once for all symbols.
struct Clues {
    /// The symbols that name a `.proc`.
    procedures: HashSet<i64>,
    /// The segment and offset at which each run of data starts. Data has a type, and instructions have none.
    data_starts: HashSet<(i64, i64)>,
}

fn parse(file: &SourceFile) -> Fallible<HashMap<String, BTreeMap<i64, Record>>, Place> {
    let text = String::from_utf8_lossy(&file.text);
    let mut records = HashMap::<_, BTreeMap<_, _>>::new();
    if !text.starts_with("version\tmajor=2,") {
        return Err(error(None, format!("{} is not a debug file of ld65", file.path.display()))
            .help("assemble with -g, and link with --dbgfile"));
    }
    for (keyword, attributes) in text.lines().filter_map(|line| line.split_once('\t')) {
        let mut is_quoted = false;
        let pairs = attributes.split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        let record = Record(
            pairs
                .filter_map(|pair| pair.split_once('='))
                .map(|(key, value)| (key.into(), value.trim_matches('"').into()))
                .collect(),
        );
        records.entry(keyword.to_owned()).or_default().insert(record.number("id").unwrap_or(0), record);
    }
    Ok(records)
}

fn is_name(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A declaration, or a comment if K816 cannot have its name.
fn declare(out: &mut String, name: &str, declaration: &str) {
    let _ = match wes_k816::reserved_as(name.as_bytes()).or((!is_name(name)).then_some("not a name")) {
        Some(what) => writeln!(out, "// `{}` is {what} in K816: export it under another name", name.escape_default()),
        None => writeln!(out, "{declaration}"),
    };
}

impl DebugFile<'_> {
    fn all(&self, keyword: &str) -> impl Iterator<Item = &Record> {
        self.records.get(keyword).into_iter().flat_map(BTreeMap::values)
    }

    /// The record that an attribute names, where the two have the same keyword.
    fn follow(&self, record: &Record, key: &str) -> Option<&Record> {
        self.records.get(key)?.get(&record.number(key)?)
    }

    fn module(&self, symbol: &Record) -> Option<i64> {
        self.follow(symbol, "scope")?.number("mod")
    }

    /// The lines that one of a symbol's attributes names, each as its file's lines and its index in them.
    fn lines(&self, symbol: &Record, key: &str) -> Vec<(&[String], usize)> {
        let line = |id| {
            let line = self.records.get("line")?.get(&id)?;
            let lines = self.sources.get(&line.number("file")?)?;
            let index = usize::try_from(line.number("line")?).ok()?.checked_sub(1)?;
            (index < lines.len()).then_some((lines.as_slice(), index))
        };
        symbol.numbers(key).filter_map(line).collect()
    }

    fn mentions(&self, symbol: &Record, key: &str, words: &[&str]) -> bool {
        let has_word = |line: &str| {
            line.split(';')
                .next()
                .unwrap_or_default()
                .split([' ', '\t', ':'])
                .any(|word| words.iter().any(|own| word.eq_ignore_ascii_case(own)))
        };
        self.lines(symbol, key).into_iter().any(|(lines, index)| has_word(&lines[index]))
    }

    fn clues(&self) -> Clues {
        let typed = self.all("span").filter(|span| !span.text("type").is_empty());
        Clues {
            procedures: self.all("scope").filter_map(|scope| scope.number("sym")).collect(),
            data_starts: typed.filter_map(|span| span.number("seg").zip(span.number("start"))).collect(),
        }
    }

    fn is_code(&self, symbol: &Record, importers: &[&Record], clues: &Clues) -> bool {
        let is_procedure = symbol.number("id").is_some_and(|id| clues.procedures.contains(&id));
        let is_called =
            importers.iter().chain([&symbol]).any(|user| self.mentions(user, "ref", &["jsr", "jsl", "jmp", "jml"]));
        let offset = self
            .follow(symbol, "seg")
            .filter(|segment| !segment.text("oname").is_empty())
            .and_then(|segment| symbol.number("val")?.checked_sub(segment.number("start")?));
        let position = symbol.number("seg").zip(offset);
        let is_data = self.lines(symbol, "def").into_iter().any(|(lines, index)| {
            lines[index..].iter().take(2).any(|line| line.contains(".res") || line.contains(".incbin"))
        });
        let starts_instruction = !is_data && position.is_some_and(|position| !clues.data_starts.contains(&position));
        symbol.text("addrsize") != "zeropage" && (is_procedure || is_called || starts_instruction)
    }

    /// The source of each module that was compiled from K816.
    fn k816_units(&self) -> HashMap<i64, &Path> {
        let mut units = HashMap::new();
        for file in self.all("file") {
            let path = Path::new(file.text("name"));
            if wes_k816::EXTENSIONS.iter().any(|own| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(own))) {
                for module in file.numbers("mod") {
                    units.entry(module).or_insert(path);
                }
            }
        }
        units
    }

    /// The width directives around a routine's first line, which may or may not be what it needs.
    fn widths_near(&self, symbol: &Record) -> String {
        let near = self
            .lines(symbol, "def")
            .into_iter()
            .flat_map(|(lines, index)| lines.iter().skip(index.saturating_sub(3)).take(7));
        let words = near.flat_map(|line| line.split(';').next().unwrap_or_default().split_whitespace());
        let widths: Vec<_> =
            words.filter(|word| [".a8", ".a16", ".i8", ".i16"].contains(&&*word.to_ascii_lowercase())).collect();
        if widths.is_empty() { String::new() } else { format!(" // nearby: {}", widths.join(" ")) }
    }

    /// The id and module of each export. The debug file marks only those that are imported; the sources tell the rest.
    fn exports(&self) -> impl Iterator<Item = (i64, i64)> + '_ {
        let imported: BTreeSet<_> = self.all("sym").filter_map(|import| import.number("exp")).collect();
        let mut named = BTreeSet::new();
        for (file, lines) in self.all("file").filter_map(|file| Some((file, self.sources.get(&file.number("id")?)?))) {
            for line in lines.iter().filter_map(|line| line.split(';').next()) {
                let mut words = line.split([' ', '\t', ',', ':', '=']).filter(|word| !word.is_empty());
                let is_export =
                    |word: &str| [".export", ".global"].contains(&word.to_ascii_lowercase().trim_end_matches("zp"));
                if words.next().is_some_and(is_export) {
                    words.for_each(|word| named.extend(file.numbers("mod").map(|module| (module, word))));
                }
            }
        }
        self.all("sym").filter(|symbol| symbol.text("type") != "imp").filter_map(move |symbol| {
            let id = symbol.number("id")?;
            let module = self.module(symbol)?;
            let is_outermost = self.follow(symbol, "scope")?.number("parent").is_none();
            (imported.contains(&id) || is_outermost && named.contains(&(module, symbol.text("name"))))
                .then_some((id, module))
        })
    }

    fn symbols(&self, importer: Option<i64>, files: &dyn Files) -> String {
        let mut wanted = BTreeMap::<i64, Vec<&Record>>::new();
        for import in self.all("sym").filter(|import| importer.is_none() || self.module(import) == importer) {
            import.number("exp").into_iter().for_each(|export| wanted.entry(export).or_default().push(import));
        }
        if self.binding.is_all {
            for (id, _) in self.exports().filter(|&(_, module)| Some(module) != importer) {
                wanted.entry(id).or_default();
            }
        }
        let clues = self.clues();
        let k816_units = self.k816_units();
        let mut imports = BTreeSet::new();
        let mut modules = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (symbol, importers) in
            wanted.iter().filter_map(|(id, importers)| Some((self.records.get("sym")?.get(id)?, importers)))
        {
            let Some(module) = self.module(symbol) else { continue };
            if let Some(unit) = k816_units.get(&module) {
                imports.insert(*unit);
                continue;
            }
            let name = symbol.text("name");
            let size = symbol.text("addrsize");
            let by_size = |near, far| {
                [("zeropage", near), ("far", far), ("long", far)]
                    .into_iter()
                    .find(|(own, _)| *own == size)
                    .map_or("", |(_, text)| text)
            };
            let declaration = match symbol.text("type") {
                "equ" => format!(
                    "extern const {name}{}",
                    if size == "absolute" { ":word" } else { by_size(":byte", ":far") }
                ),
                _ if self.is_code(symbol, importers, &clues) => {
                    format!("extern {}func {name}{}", by_size("", "far "), self.widths_near(symbol))
                }
                _ => format!("extern var {}{name}", by_size("dp ", "far ")),
            };
            modules.entry(module).or_default().insert(name, declaration);
        }
        let mut out = String::new();
        for unit in imports {
            out += &import_line(&import_path(unit, &self.binding.output, files));
            out.push('\n');
        }
        for (module, declarations) in modules {
            let source = self.records.get("mod").and_then(|modules| self.follow(modules.get(&module)?, "file"));
            let _ = writeln!(out, "\n// {}", source.map_or("", |file| file.text("name")));
            declarations.iter().for_each(|(name, declaration)| declare(&mut out, name, declaration));
        }
        out
    }

    /// The members of each scope in order of offset, each with its name, offset and size.
    fn members(&self) -> HashMap<i64, Vec<(&str, i64, i64)>> {
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for symbol in self.all("sym").filter(|symbol| is_name(symbol.text("name"))) {
            if let (Some(scope), Some(offset)) = (symbol.number("scope"), symbol.number("val")) {
                let size = symbol.number("size").unwrap_or(1);
                by_scope.entry(scope).or_default().push((symbol.text("name"), offset, size));
            }
        }
        by_scope.values_mut().for_each(|members| members.sort_by_key(|&(name, offset, _)| (offset, name)));
        by_scope
    }

    fn layouts(&self, importer: Option<i64>) -> String {
        let mut out = String::new();
        let mut seen = BTreeSet::new();
        let mut members_by_scope = self.members();
        for scope in self
            .all("scope")
            .filter(|scope| scope.text("type") == "struct" && (importer.is_none() || scope.number("mod") == importer))
        {
            let name = scope.text("name");
            let Some(members) = scope.number("id").and_then(|id| members_by_scope.remove(&id)) else { continue };
            if !seen.insert(name) {
                continue;
            }
            let (_, first, _) = members[0];
            // Only `.org` can put a member past the structure's own size.
            let is_pinned = members.iter().any(|(_, offset, _)| *offset >= scope.number("size").unwrap_or(0).max(1));
            let suffix = |size: i64| {
                ["", ":byte", ":word", ":far"]
                    .get(size as usize)
                    .map_or_else(|| format!(":byte[{size}]"), |suffix| suffix.to_string())
            };
            out.push('\n');
            if is_pinned && self.binding.is_flat {
                for (member, address, size) in members {
                    declare(
                        &mut out,
                        &format!("{name}_{member}"),
                        &format!("var {name}_{member}{} = ${address:04X}", suffix(size)),
                    );
                }
                continue;
            }
            let mut fields = String::new();
            let mut next = if is_pinned { first } else { 0 };
            let end = (next + scope.number("size").unwrap_or(0), "", 0);
            for (offset, member, size) in
                members.into_iter().map(|(member, offset, size)| (offset, member, size)).chain([end])
            {
                if offset > next && !(is_pinned && member.is_empty()) {
                    let _ = writeln!(fields, "    ._gap_{next:X} :byte[{}]", offset - next);
                }
                let _ = match member {
                    "" => Ok(()),
                    _ if offset < next || size < 1 => {
                        writeln!(fields, "    // .{member} overlaps the field above, at ${offset:X}")
                    }
                    _ => writeln!(fields, "    .{member} {}", suffix(size)),
                };
                next = if offset < next { next } else { offset.saturating_add(size) };
            }
            declare(
                &mut out,
                name,
                &if is_pinned {
                    format!("var {name}[\n{fields}] = ${first:04X}")
                } else {
                    format!("abstract var {name}[\n{fields}]")
                },
            );
        }
        out
    }
}

/// `files` supplies the sources that the debug file names, as far as they still exist.
pub fn bind(file: &SourceFile, binding: &Binding, files: &dyn Files) -> Result<Vec<u8>, Failure> {
    let mut debug = DebugFile { records: parse(file).map_err(Failure::input)?, sources: HashMap::new(), binding };
    let source = |record: &Record| {
        let name = Path::new(record.text("name"));
        let text = files.read(name).or_else(|_| files.read(&file.path.with_file_name(name))).ok()?;
        Some((record.number("id")?, String::from_utf8_lossy(&text).lines().map(Into::into).collect()))
    };
    debug.sources = debug.all("file").filter_map(source).collect();
    if debug.all("sym").next().is_none() {
        return Err(Failure::input(
            error(None, format!("{} has no symbols", file.path.display())).help("assemble the sources with -g"),
        ));
    }
    let importer = binding.importer.as_ref().map(|source| {
        let is_source = |path: &Path| path.ends_with(source) || source.ends_with(path);
        let files = debug.all("file").filter(|file| is_source(Path::new(file.text("name"))));
        let module = files.flat_map(|file| file.numbers("mod")).min();
        module.ok_or_else(|| {
            error(None, format!("no module of {} was made from {}", file.path.display(), source.display()))
                .help("name the source as it was named to the assembler")
        })
    });
    let importer = importer.transpose().map_err(Failure::input)?;
    let body = if binding.is_layouts { debug.layouts(importer) } else { debug.symbols(importer, files) };
    Ok(format!("// Written by `wes k816 bind`. It knows no register widths: add them to each `extern func`.\n{body}")
        .into_bytes())
}
