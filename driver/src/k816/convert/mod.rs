//! `wes k816 convert`: from ca65 source to K816.
//!
//! Each input is assembled, and its object says what every line made; the text only supplies names, comments and order.
//! The K816 that comes of it is assembled in turn and compared with the original, statement by statement. Where the
//! two differ the converter says the same thing more plainly, or starts a new section whose header states the widths
//! that the original assumed, and tries again.

mod declarations;
mod inlines;
mod module;
mod operands;
mod sections;
mod text;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wes_core::{Assembled, Files, MemoryFiles, Report, SourceFile, Syntax, Unit, error};
use wes_k816::Reader;
use wes_syntax::ca65::Ca65;

use self::declarations::Declarations;
use self::module::Module;
use super::{K816, Settings, relative_path};
use crate::file_cache::FileCache;
use crate::{Artifact, Built, Destination, Failure, Options, registry};

/// Where the units go.
#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Each beside its source.
    #[default]
    Beside,
    Folder(PathBuf),
    /// That of the only input, with those of its includes beside it.
    File(PathBuf),
}

/// A remark on a line of the original.
pub struct Note {
    pub file: PathBuf,
    pub line: u32,
    pub text: String,
}

pub struct Converted {
    /// A unit for each input, in order, and then one for each file that they include.
    pub built: Built,
    pub notes: Vec<Note>,
    /// What compiling the units has to say. There is an error only if something could not be carried over.
    pub check: Vec<Report>,
}

fn assemble(syntax: &dyn Syntax, source: &SourceFile, options: &Options, files: &dyn Files) -> Assembled {
    let unit = Unit {
        sources: std::slice::from_ref(source),
        files,
        include_paths: &options.include_paths,
        defines: &options.defines,
        cpus: &|name| registry::find_cpu(name).and_then(|(family, cpu)| family.encoder(cpu.name, options).ok()),
        origin: None,
        is_whole_program: false,
        record_lines: true,
        debug_info: true,
    };
    syntax.assemble(&unit, wes_isa_65816::encoder())
}

/// The bytes of each section, and where they are left to the linker.
fn contents(assembled: &Assembled) -> impl Iterator<Item = (&[u8], Vec<u32>)> {
    assembled
        .object
        .sections
        .iter()
        .map(|section| (&section.bytes[..], section.relocations.iter().map(|fixup| fixup.offset).collect()))
}

/// Names the unit of each source file.
fn destinations<'a>(sources: impl Iterator<Item = &'a Path>, target: &Target) -> BTreeMap<PathBuf, PathBuf> {
    let (mut named, mut taken) = (BTreeMap::new(), Vec::new());
    for source in sources {
        let own = |folder: &Path| folder.join(source.file_name().unwrap_or_default()).with_extension("kk");
        let mut path = match target {
            Target::Beside => source.with_extension("kk"),
            Target::Folder(folder) => own(folder),
            Target::File(file) if named.is_empty() => file.clone(),
            Target::File(file) => own(file.parent().unwrap_or(Path::new(""))),
        };
        while taken.contains(&path) {
            let [stem, kind] = [path.file_stem(), source.extension()]
                .map(|part| part.unwrap_or_default().to_string_lossy().into_owned());
            path.set_file_name(format!("{stem}_{kind}.kk"));
        }
        named.entry(source.to_owned()).or_insert_with(|| {
            taken.push(path.clone());
            path
        });
    }
    named
}

pub fn convert(
    inputs: &[SourceFile],
    target: &Target,
    options: &Options,
    files: &dyn Files,
) -> Result<Converted, Failure> {
    let (files, ca65) = (FileCache::new(files), Ca65(options.cc65.assembler.clone()));
    let (mut objects, mut reports) = (Vec::new(), Vec::new());
    for input in inputs {
        let assembled = assemble(&ca65, input, options, &files);
        objects.push(assembled.object);
        reports.extend(assembled.reports);
    }
    if reports.iter().any(Report::is_error) {
        return Err(Failure::Input(reports));
    }
    let mut modules: Vec<_> = objects.iter().map(|object| Module::read(object, &ca65)).collect();
    let mut declarations = Declarations::new(&modules);
    modules.iter_mut().for_each(|module| module.name_symbols(&mut declarations));
    modules.iter_mut().for_each(|module| module.spell(&mut declarations));

    let included = declarations.included_files();
    let paths = destinations(
        inputs.iter().map(|input| input.path.as_path()).chain(included.iter().map(PathBuf::as_path)),
        target,
    );
    let (mut written, mut artifacts) = (MemoryFiles::default(), Vec::new());
    let unit = |path: &Path, text: Vec<u8>| {
        let bytes = wes_k816::format(&text).unwrap_or(text);
        Artifact { destination: Destination::of(Some(path)), bytes, is_text: true }
    };
    for file in &included {
        let text = declarations.included_text(file);
        written.insert(&paths[file], text.clone());
        artifacts.push(unit(&paths[file], text));
    }
    let compiler = K816 { settings: Settings { no_optimizer: true, ..Settings::default() }, reader: Reader::Assembler };
    let mut check = Vec::new();
    for (index, (module, input)) in modules.iter_mut().zip(inputs).enumerate() {
        let path = &paths[&input.path];
        let import = |file: &Path| {
            paths.get(file).filter(|_| included.iter().any(|own| own == file)).map(|unit| relative_path(unit, path))
        };
        let attempt = |module: &Module, declarations: &Declarations| {
            let draft = module.draft(declarations, &import);
            let source = SourceFile { path: path.clone(), text: draft.text.clone().into_bytes().into() };
            (assemble(&compiler, &source, &Options::default(), &written), draft)
        };
        let (mut assembled, mut draft) = attempt(module, &declarations);
        while module.repair(&draft, &assembled, path) {
            (assembled, draft) = attempt(module, &declarations);
        }
        module.note_differences(&draft, &assembled, &mut declarations);
        for inline in module.possible_inlines(&mut declarations).into_iter().filter(|_| assembled.is_laid_out) {
            module.inlines.push(inline);
            let (other, with_inline) = attempt(module, &declarations);
            if other.is_laid_out && contents(&other).eq(contents(&assembled)) {
                draft = with_inline;
            } else {
                module.inlines.pop();
            }
        }
        module.inlines.iter().for_each(|inline| declarations.note_inline(inline.site));
        // The lines of the messages are to be those of the file as it is written.
        let artifact = unit(path, draft.text.into_bytes());
        if assembled.reports.iter().any(Report::is_error) {
            let source = SourceFile { path: path.clone(), text: artifact.bytes.clone().into() };
            check.extend(
                assemble(&compiler, &source, &Options::default(), &written)
                    .reports
                    .into_iter()
                    .filter(Report::is_error),
            );
        }
        artifacts.insert(index, artifact);
    }
    if !check.is_empty() {
        check.push(
            *error(None, "the converted source does not compile as it is")
                .help("the notes say what could not be carried over"),
        );
    }
    let built = Built { artifacts, reports, dependencies: files.into_paths() };
    Ok(Converted { built, notes: declarations.into_notes(), check })
}
