//! What the driver needs to know about a group of related CPUs.

use wes_core::{Cpu, Decoder, Encoder, Fallible, Files, Object, Place, SourceFile, error};
use wes_isa_defs::{Table, TableDecoder};
use wes_link::linker::{self, Input, Program};
use wes_link::sequential::Sequential;

use crate::{Artifact, Options};

/// A built-in CPU.
#[derive(Clone, Copy, Debug)]
pub struct CpuEntry {
    pub name: &'static str,
    pub description: &'static str,
    /// Its instruction table as written.
    pub toml: &'static str,
    /// That table compiled, if it is one that a user's CPU can extend.
    pub table: Option<&'static Table>,
}

impl From<&'static wes_isa_defs::codegen::BuiltIn> for CpuEntry {
    fn from(cpu: &'static wes_isa_defs::codegen::BuiltIn) -> Self {
        Self { name: &cpu.table.name, description: &cpu.table.description, toml: cpu.toml, table: Some(&cpu.table) }
    }
}

/// A format that needs more of a program than its image.
pub struct ProgramFormat {
    pub name: &'static str,
    pub description: &'static str,
    pub is_text: bool,
    /// The output file if none is named; `None` for standard output.
    pub default_output: Option<&'static str>,
    pub write: fn(&mut Program, &Options) -> Fallible<Vec<u8>, Place>,
}

/// What a family's hooks may use.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub options: &'a Options,
    pub files: &'a dyn Files,
}

/// The result of a link.
pub struct Link {
    pub program: Program,
    /// The files that `binary` means, where the placement lays them out itself. The first is the main output.
    pub binary: Option<Vec<Artifact>>,
    /// Further files to write, whatever the format.
    pub extras: Vec<Artifact>,
}

/// CPUs that share their syntaxes, object format and way of linking. The defaults suit one that has only flat images.
pub trait Family: Sync {
    fn cpus(&self) -> Vec<CpuEntry>;

    /// `cpu` is one of [`Family::cpus`]. An error is one of the options.
    fn encoder(&self, cpu: &str, options: &Options) -> Fallible<Box<dyn Encoder>, Place>;

    /// By default the one that the CPU's table drives.
    fn decoder(&self, cpu: &str, _options: &Options) -> Option<Box<dyn Decoder>> {
        Some(Box::new(TableDecoder::new(self.cpus().iter().find(|entry| entry.name == cpu)?.table?, None)))
    }

    /// A table of every form of one mnemonic, or of all, with its encoding. `None` if there is no such mnemonic.
    fn reference(&self, cpu: &str, mnemonic: Option<&str>) -> Option<String> {
        reference(self.cpus().iter().find(|entry| entry.name == cpu)?.table?, mnemonic)
    }

    /// The syntaxes that a CPU can be written in; the first is its default.
    fn syntaxes(&self, cpu: &str) -> &'static [&'static str];

    /// Its formats besides those of images.
    fn formats(&self) -> &'static [ProgramFormat] {
        &[]
    }

    fn default_format(&self) -> &'static str {
        "binary"
    }

    /// The base in which people write its addresses: 8 or 16.
    fn radix(&self) -> u32 {
        16
    }

    /// Whether its debug information is made from [`Object::lines`], which cost time to keep.
    fn debug_info_needs_lines(&self) -> bool {
        true
    }

    /// Writes a relocatable object, in the format that the options name or else in the usual one.
    fn object_file(&self, object: &mut Object, _options: &Options) -> Fallible<Vec<u8>, Place> {
        Err(error(None, format!("{} has no object format", object.cpu.name))
            .help("leave out -c, and name all the sources in one command"))
    }

    /// The CPU to assume for an input that is one of this family's objects or libraries.
    fn recognize(&self, _bytes: &[u8]) -> Option<&'static str> {
        None
    }

    /// Reads a file that [`Family::recognize`] knows.
    fn read(&self, file: &SourceFile, _cpu: &Cpu, _context: Context) -> Fallible<Input, Place> {
        Err(error(None, format!("{} is an object or library for another CPU", file.path.display())).help("check -a"))
    }

    /// Where the first source's first section will be, if that is known before linking.
    fn origin(&self, options: &Options) -> Option<i64> {
        Some(options.origin.unwrap_or(0))
    }

    /// What a pointer to a symbol holds.
    fn pointer(&self, _symbol: &wes_core::Symbol, address: i64) -> i64 {
        address
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Result<Link, Vec<wes_core::Report>> {
        Ok(link_sequentially(cpu, inputs, context.options))
    }
}

pub fn reference(table: &Table, mnemonic: Option<&str>) -> Option<String> {
    let find = |name: &str| table.find_mnemonic(name.to_ascii_lowercase().as_bytes()).map(Some);
    Some(table.reference(mnemonic.map_or(Some(None), find)?))
}

/// Links with no configuration or script.
pub fn link_sequentially(cpu: Cpu, inputs: Vec<Input>, options: &Options) -> Link {
    let program = linker::link(cpu, inputs, &mut Sequential { origin: options.origin.unwrap_or(0) });
    Link { program, binary: None, extras: Vec::new() }
}
