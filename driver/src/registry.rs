//! The CPUs, syntaxes and formats that a build can use.

use std::path::Path;
use std::sync::Arc;

use wes_link::image::formats::FORMATS as IMAGE_FORMATS;
use wes_link::portable;

use crate::{Arch, CpuEntry, Family, FlagGroup, Format, Frontend, Options, Radix};

/// The CPUs, syntaxes and formats that a build can use. Lists show them in the order in which they were added.
#[derive(Clone)]
pub struct Registry {
    families: Vec<Arc<dyn Family>>,
    syntaxes: Vec<Frontend>,
    formats: Vec<Format>,
    default_cpu: Option<&'static str>,
}

impl Default for Registry {
    /// A registry with the formats of ROM images, and with no CPU and no syntax.
    fn default() -> Self {
        let formats = IMAGE_FORMATS.iter().map(Format::of_image).collect();
        Self { families: Vec::new(), syntaxes: Vec::new(), formats, default_cpu: None }
    }
}

impl Registry {
    /// Adds some CPUs. Of two with one name, the first counts.
    pub fn add_family(&mut self, family: impl Family + 'static) {
        self.families.push(Arc::new(family));
    }

    /// Adds a syntax. Of two with one name, the first counts.
    pub fn add_syntax(&mut self, syntax: Frontend) {
        self.syntaxes.push(syntax);
    }

    /// Adds a format. Of two with one name for one CPU, the first counts.
    pub fn add_format(&mut self, format: Format) {
        self.formats.push(format);
    }

    /// Chooses the CPU for a build that names none. Otherwise that is the first one.
    pub fn set_default_cpu(&mut self, name: &'static str) {
        self.default_cpu = Some(name);
    }

    /// The CPU for a build that names none. Empty if there is no CPU.
    pub fn default_cpu(&self) -> &'static str {
        self.default_cpu.or_else(|| Some(self.cpus().first()?.name)).unwrap_or_default()
    }

    /// The families.
    pub fn families(&self) -> &[Arc<dyn Family>] {
        &self.families
    }

    /// The CPUs of all families.
    pub fn cpus(&self) -> Vec<CpuEntry> {
        self.families.iter().flat_map(|family| family.cpus()).collect()
    }

    /// The syntaxes.
    pub fn syntaxes(&self) -> &[Frontend] {
        &self.syntaxes
    }

    /// The formats. Not every CPU has every format.
    pub fn formats(&self) -> &[Format] {
        &self.formats
    }

    /// The flags of every syntax, family and format.
    pub fn flag_groups(&self) -> impl Iterator<Item = &'static FlagGroup> {
        let of_syntaxes = self.syntaxes.iter().flat_map(|syntax| syntax.flags);
        let of_families = self.families.iter().flat_map(|family| family.flags());
        of_syntaxes.chain(of_families).chain(self.formats.iter().flat_map(|format| format.flags))
    }

    /// The CPU of this name, in any case, with its family.
    pub fn find_cpu(&self, name: &str) -> Option<(&Arc<dyn Family>, CpuEntry)> {
        self.families.iter().find_map(|family| {
            let cpu = family.cpus().into_iter().find(|cpu| cpu.name.eq_ignore_ascii_case(name))?;
            Some((family, cpu))
        })
    }

    /// The syntax of this name.
    pub fn find_syntax(&self, name: &str) -> Option<&Frontend> {
        self.syntaxes.iter().find(|syntax| syntax.name == name)
    }

    /// The syntax that a file's extension names, in any case.
    pub fn syntax_of_extension(&self, path: &Path) -> Option<&Frontend> {
        let extension = path.extension()?;
        self.syntaxes.iter().find(|syntax| syntax.extensions.iter().any(|own| extension.eq_ignore_ascii_case(own)))
    }

    /// The syntaxes that a CPU can be written in. The first is its default.
    pub fn syntaxes_of(&self, arch: &Arch) -> Vec<&Frontend> {
        let mut syntaxes: Vec<&Frontend> = self.syntaxes.iter().filter(|syntax| arch.takes(syntax)).collect();
        syntaxes.sort_by_key(|syntax| Some(syntax.name) != arch.default_syntax());
        syntaxes
    }

    /// The formats that a family's programs can be written in.
    pub fn formats_of(&self, family: &dyn Family) -> impl Iterator<Item = &Format> {
        let family = family.name();
        self.formats.iter().filter(move |format| format.family.is_none_or(|only| only == family))
    }

    /// Whether a file is an object or a library.
    pub fn is_binary(&self, bytes: &[u8]) -> bool {
        portable::recognize(bytes) || self.recognize(bytes).is_some()
    }

    /// The CPU that an object or a library in a family's own format is for. `None` for any other file.
    pub fn recognize(&self, bytes: &[u8]) -> Option<&'static str> {
        self.families.iter().find_map(|family| family.recognize(bytes))
    }

    /// The CPU whose linker takes a file that has this name's ending.
    pub(crate) fn cpu_of_script(&self, path: &Path) -> Option<&'static str> {
        let extension = path.extension()?.to_str()?;
        let family = self.families.iter().find(|family| family.script_extensions().contains(&extension))?;
        Some(family.cpus().first()?.name)
    }

    /// Whether the options name a file that says where sections go.
    pub fn has_placement_file(&self, options: &Options) -> bool {
        self.families.iter().any(|family| family.has_placement_file(options))
    }

    /// The base of a number in an option that has no prefix: 8 for a CPU whose users think in octal, otherwise 10.
    pub fn bare_number_radix(&self, options: &Options) -> u32 {
        let implied = || self.find_syntax(options.syntax.as_deref()?)?.only_cpu;
        match options.arch.as_deref().or_else(implied).and_then(|name| self.find_cpu(name)) {
            Some((family, _)) if family.radix() == Radix::Octal => 8,
            _ => 10,
        }
    }
}
