//! K816. As a syntax it is its compiler followed by the ca65 front end, with every span traced back to the K816 source.

mod bind;
mod convert;
mod flat;
mod trace;

use std::path::{Component, Path, PathBuf};

use wes_core::outline::Outline;
use wes_core::{Assembled, Encoder, Object, SourceFile, Syntax, Unit, normalize};
pub use wes_k816::{Entry, Product, Reader, Settings, analysis, format, is_compiler_output, syntax_errors};
use wes_syntax::ca65::Ca65;

pub use self::bind::{Binding, bind};
pub use self::convert::{Converted, Note, Target, convert};
pub(crate) use self::flat::arrange;
use crate::file_cache::FileCache;
use crate::{Artifact, Built, Destination, Failure, Files, Options};

struct K816 {
    settings: Settings,
    reader: Reader,
}

pub(crate) fn syntax(options: &Options) -> Box<dyn Syntax> {
    let is_flat = options.cc65.config.is_none() && !options.objects_only;
    let settings = Settings { defines: options.defines.clone(), ..options.k816.clone() };
    Box::new(K816 { settings, reader: if is_flat { Reader::Flat } else { Reader::Assembler } })
}

impl Syntax for K816 {
    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled {
        let source = &unit.sources[0];
        let wes_k816::Compiled { output, mut reports, sources } =
            wes_k816::compile(source, unit.files, &self.settings, Product::Source(self.reader));
        let Some(output) = output else {
            let object = Object { sources, ..Object::new(&source.path, encoder.cpu()) };
            return Assembled { object, reports, is_laid_out: false, parses: format(&source.text).is_some() };
        };
        let generated = [SourceFile { path: source.path.clone(), text: output.text.into_bytes().into() }];
        let mut assembled = Ca65::default().assemble(&Unit { sources: &generated, defines: &[], ..*unit }, encoder);
        trace::back(&mut assembled, sources, &output.origins);
        if self.reader == Reader::Flat {
            flat::plan(&mut assembled.object, output.pieces);
        }
        reports.append(&mut assembled.reports);
        Assembled { reports, ..assembled }
    }

    fn outline(&self, text: &[u8], _: &dyn Encoder) -> Outline {
        wes_k816::outline(text)
    }

    fn format(&self, text: &[u8], _: &dyn Encoder) -> Vec<u8> {
        format(text).unwrap_or_else(|| text.to_vec())
    }

    fn directives(&self) -> Vec<String> {
        analysis::keywords().into_iter().map(Into::into).collect()
    }
}

/// Compiles one unit to text. The dependencies are its imports, direct or not, and its `binary` files.
pub fn compile(
    source: &SourceFile,
    settings: &Settings,
    product: Product,
    destination: Destination,
    files: &dyn Files,
) -> Result<Built, Failure> {
    let files = FileCache::new(files);
    let compiled = wes_k816::compile(source, &files, settings, product);
    let Some(output) = compiled.output else { return Err(Failure::Input(compiled.reports)) };
    let artifacts = vec![Artifact { destination, bytes: output.text.into_bytes(), is_text: true }];
    Ok(Built { artifacts, reports: compiled.reports, dependencies: files.into_paths() })
}

/// The make rule that has `target` depend on a source and on all that its compilation read.
pub fn make_rule(target: &Path, source: &SourceFile, built: &Built) -> Result<Vec<u8>, Failure> {
    let read: Vec<_> = [&source.path].into_iter().chain(&built.dependencies).map(|path| path.as_path()).collect();
    wes_link::report::make_rule::write(&[target], &read).map_err(Failure::input)
}

/// What the file `importer` must write to import `unit`.
fn import_path(unit: &Path, importer: &Path, files: &dyn Files) -> PathBuf {
    let folder = normalize(importer.parent().unwrap_or(Path::new("")));
    let plain = way_between(&folder, &normalize(unit));
    let real_unit = files.canonical(unit);
    if files.canonical(&importer.with_file_name(&plain)) == real_unit {
        return plain;
    }
    // The importer's folder is a link, or only one of the two paths is absolute.
    way_between(&files.canonical(importer.parent().unwrap_or(Path::new(""))), &real_unit)
}

/// An import has no escapes, so a character that would end its string is replaced, and the file is not found.
fn import_line(path: &Path) -> String {
    let path = path.to_string_lossy().replace('\\', "/");
    format!("import \"{}\"", path.replace(|character: char| character == '"' || character.is_control(), "?"))
}

/// Both are without `.` and `..`.
fn way_between(folder: &Path, path: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    if shared == 0 && path.is_absolute() {
        return path.to_owned();
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}
