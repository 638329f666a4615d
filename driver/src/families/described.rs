//! CPUs that users describe, and what can be done with a description: look at it, check it, and make its microcode.

use std::path::Path;

use wes_core::text::nearest;
use wes_core::{Encoder, Fallible, Files, Place, Report, Text, error};
use wes_isa_defs::Definition;
use wes_link::image::Image;
use wes_link::image::formats::FORMATS;

use crate::family::{Context, CpuEntry, Family};
use crate::outputs::{self, Artifact, Destination};
use crate::{Failure, Options, Rom, registry, target};

/// The family of every described CPU. It has no members of its own: each [`target::Arch`] carries its table.
pub struct Described;

impl Family for Described {
    fn cpus(&self) -> Vec<CpuEntry> {
        Vec::new()
    }

    fn encoder(&self, cpu: &str, _: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        Err(error(None, format!("there is no CPU `{cpu}`")))
    }

    fn syntaxes(&self, _: &str) -> &'static [&'static str] {
        registry::TABLE_SYNTAXES
    }
}

/// Whether `-a` names a file rather than a built-in CPU.
pub fn is_path(arch: &str) -> bool {
    arch.contains(['.', '/', '\\'])
}

/// A CPU's description, compiled and checked.
pub struct Description {
    pub(crate) definition: Definition,
    /// The TOML as written.
    pub text: Text,
}

/// The TOML of a built-in CPU, as written.
pub fn built_in_toml(name: &str) -> Result<&'static str, Failure> {
    target::built_in(name).map(|(_, cpu)| cpu.toml)
}

/// A table of every form of one of a CPU's mnemonics, or of all, with its encoding.
pub fn reference(arch: &str, mnemonic: Option<&str>, files: &dyn Files) -> Result<String, Failure> {
    let options = &Options::default();
    let arch = target::Arch::find(arch, Context { options, files })?;
    let (name, encoder) = (mnemonic.unwrap_or_default(), arch.encoder(options)?);
    arch.reference(mnemonic).ok_or_else(|| {
        let unknown = error(None, format!("{} has no instruction `{name}`", arch.name));
        Failure::options(unknown.suggest(nearest(name.as_bytes(), encoder.mnemonics())))
    })
}

impl Description {
    /// `arch` is a built-in CPU's name or the path of a description.
    pub fn load(arch: &str, files: &dyn Files) -> Result<Self, Failure> {
        let (path, text) = if is_path(arch) {
            let unreadable =
                |cause| Failure::input(error(None, format!("cannot read the CPU description {arch}: {cause}")));
            (arch.to_owned(), files.read(Path::new(arch)).map_err(unreadable)?)
        } else {
            let (_, cpu) = target::built_in(arch)?;
            let own_format = || {
                error(None, format!("the table of {arch} has a format of its own"))
                    .help(format!("`wes isa dump {arch}` prints it"))
            };
            cpu.table.ok_or_else(|| Failure::options(own_format()))?;
            (format!("{}.toml", cpu.name), cpu.toml.into())
        };
        let base = |name: &str| {
            registry::find_cpu(name).filter(|(_, cpu)| cpu.table.is_some()).map(|(_, cpu)| cpu.toml.into())
        };
        let definition = wes_isa_defs::load(path.as_ref(), text.clone(), &base).map_err(Failure::Input)?;
        let faults: Vec<Report> = definition.check();
        if faults.is_empty() { Ok(Self { definition, text }) } else { Err(Failure::Input(faults)) }
    }

    /// Checks the microcode too, and says in one line what the description holds.
    pub fn summary(&self) -> Result<String, Failure> {
        let table = &self.definition.table;
        let microcode = self
            .definition
            .has_microcode()
            .then(|| self.definition.control_store())
            .transpose()
            .map_err(Failure::Input)?;
        let microcode = if microcode.is_some() { ", and microcode for all of them" } else { "" };
        Ok(format!("{}: {} mnemonics in {} forms{microcode}\n", table.name, table.mnemonics.len(), table.forms.len()))
    }

    /// The control ROMs, by the format, output and ROM options. The format `table` lists the steps instead.
    pub fn microcode(&self, options: &Options) -> Result<Vec<Artifact>, Failure> {
        let name = options.format.as_deref().unwrap_or("binary");
        let known = || FORMATS.iter().map(|format| (format.name, "")).chain([("table", "")]).collect();
        let format = FORMATS.iter().find(|format| format.name == name);
        if format.is_none() && name != "table" {
            return Err(target::unknown("format", name, known()));
        }
        outputs::check_rom(&options.rom, options.output.as_deref()).map_err(Failure::options)?;
        let store = self.definition.control_store().map_err(Failure::Input)?;
        let Some(format) = format else {
            if options.rom != Rom::default() {
                return Err(Failure::options(
                    error(None, "the ROM options do not apply to a table").help("leave them out"),
                ));
            }
            return Ok(vec![Artifact {
                destination: Destination::of(options.output.as_deref()),
                bytes: store.table().into(),
                is_text: true,
            }]);
        };
        let chips = store.images();
        if chips.len() > 1 && Destination::of(options.output.as_deref()) == Destination::StandardOutput {
            let several = error(None, format!("the microcode takes {} chips, each with its own image", chips.len()));
            return Err(Failure::options(
                several.help("name them with -o: control.bin becomes control.0.bin, control.1.bin, ..."),
            ));
        }
        let image = |bytes: Vec<u8>| {
            options.rom.cut(Image { fill: options.rom.fill.unwrap_or(0), ..Image::from_bytes(0, bytes) })
        };
        let images = chips.into_iter().map(image).collect::<Fallible<Vec<_>, Place>>().map_err(Failure::input)?;
        outputs::of_images(&images.concat(), format, options).map_err(Failure::input)
    }
}

/// The schema of descriptions as JSON Schema, for editors.
pub fn description_schema() -> String {
    format!("{:#}\n", wes_isa_defs::schema::json_schema().as_value())
}
