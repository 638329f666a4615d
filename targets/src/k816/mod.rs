//! K816. As a syntax it is its compiler followed by the ca65 front end, with every span traced back to the K816 source.

mod flat;
mod names;
mod trace;

use std::path::Path;

use wes_core::outline::Outline;
use wes_core::{Assembled, Encoder, Fallible, Files, Object, Place, SourceFile, Syntax, Unit, error};
use wes_driver::{Artifact, Built, Destination, Failure, FileCache, Flag, FlagGroup, Frontend, Options};
pub use wes_k816::{Entry, Product, Reader, Settings, analysis, format, is_compiler_output, syntax_errors};
pub use wes_k816_tools::{Binding, Converted, Note, UnitPaths, bind, convert};
use wes_syntax::ca65::Ca65;

pub(crate) use self::flat::arrange;
use crate::mos::Ld65;

/// The syntax `k816`. Its settings are a [`Settings`].
pub const FRONTEND: Frontend = Frontend {
    only_cpu: Some("65816"),
    extensions: wes_k816::EXTENSIONS,
    flags: &[FlagGroup::new("K816", FLAGS)],
    hexadecimal_prefix: "$",
    is_free_form: true,
    analyze: Some(names::analyze),
    ..Frontend::new("k816", "K816, the high-level assembler for the 65816", syntax)
};

const FLAGS: &[Flag] = &[
    Flag::switch("--no-opt", "Leave the optimizer off", |options| {
        options.settings.get_mut::<Settings>().no_optimizer = true;
    }),
    Flag::text(
        "--entry",
        "AXES",
        "The state in which `main` and interrupt handlers start [default: native,a8,i8]",
        set_entry,
    ),
    Flag::switch("--strict-k65", "Refuse what K65 does not have", |options| {
        options.settings.get_mut::<Settings>().strict_k65 = true;
    }),
];

fn set_entry(options: &mut Options, axes: &str) -> Fallible<(), Place> {
    let entry = axes.parse().map_err(|why| error(None, format!("--entry {axes}: {why}")))?;
    options.settings.get_mut::<Settings>().entry = entry;
    Ok(())
}

/// The compiler's settings in some options, with their `-D` symbols.
pub fn settings_of(options: &Options) -> Settings {
    Settings { defines: options.defines.clone(), ..options.settings.get::<Settings>().into_owned() }
}

struct K816 {
    settings: Settings,
    reader: Reader,
}

fn syntax(options: &Options) -> Box<dyn Syntax> {
    let is_flat = options.settings.get::<Ld65>().config.is_none() && !options.objects_only;
    let reader = if is_flat { Reader::Flat } else { Reader::Assembler };
    Box::new(K816 { settings: settings_of(options), reader })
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
            flat::plan(&mut assembled.object, output.parts);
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
    let artifacts = vec![Artifact::text(destination, output.text)];
    Ok(Built { artifacts, reports: compiled.reports, dependencies: files.into_paths() })
}

/// The make rule that has `target` depend on a source and on all that its compilation read.
pub fn make_rule(target: &Path, source: &SourceFile, built: &Built) -> Result<Vec<u8>, Failure> {
    let read: Vec<_> = [&source.path].into_iter().chain(&built.dependencies).map(|path| path.as_path()).collect();
    wes_link::report::make_rule::write(&[target], &read).map_err(Failure::input)
}
