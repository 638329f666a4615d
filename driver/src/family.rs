//! A group of related CPUs, as the registry knows it.

use std::sync::Arc;

use wes_core::{Cpu, Decoder, Encoder, Fallible, Object, Place, SourceFile, Symbol, error};
use wes_isa_defs::codegen::BuiltIn;
use wes_isa_defs::{Hooks, Table, TableDecoder, TableEncoder};
use wes_link::image::read::Contents;
use wes_link::linker::{self, Input, Program};
use wes_link::portable::{self, Provenance};
use wes_link::sequential::Sequential;

use crate::{Artifact, Context, FlagGroup, Options};

/// CPUs that share their object format and their way of linking.
///
/// The defaults suit CPUs that tables describe, with wes's own objects and flat images. [`TableFamily`] is such a family.
pub trait Family: Send + Sync {
    /// A name by which formats and flags can tell that they are for these CPUs.
    fn name(&self) -> &'static str;

    /// Its CPUs, in the order in which lists show them.
    fn cpus(&self) -> Vec<CpuEntry>;

    /// Its own flags.
    fn flags(&self) -> &'static [FlagGroup] {
        &[]
    }

    /// The encoder for one of its CPUs. An error is one of the options.
    fn encoder(&self, cpu: &CpuEntry, _options: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        Ok((cpu.code.encoder)(Arc::new(cpu.table.clone())))
    }

    /// Those of its flags that choose among instruction sets, and so matter to a disassembly too.
    fn decoder_flags(&self) -> &'static [FlagGroup] {
        &[]
    }

    /// The decoder for one of its CPUs, if there is one. An error is one of the options.
    fn decoder(&self, cpu: &CpuEntry, _options: &Options) -> Fallible<Option<Box<dyn Decoder>>, Place> {
        Ok(Some((cpu.code.decoder)(Arc::new(cpu.table.clone()))))
    }

    /// A table of every form of one mnemonic, or of all, with its encoding. `None` if there is no such mnemonic.
    fn reference(&self, cpu: &CpuEntry, mnemonic: Option<&str>) -> Option<String> {
        cpu.table.reference_by_name(mnemonic)
    }

    /// Whether its operands are those of a table, so that a syntax need not be made for it.
    fn has_table_operands(&self) -> bool {
        true
    }

    /// The format if the options name none.
    fn default_format(&self) -> &'static str {
        "binary"
    }

    /// The base in which people write its addresses.
    fn radix(&self) -> Radix {
        Radix::Hexadecimal
    }

    /// Whether its debug information is made from [`Object::lines`], which cost time to keep.
    fn debug_info_needs_lines(&self) -> bool {
        true
    }

    /// Writes a relocatable object, in the format that the options name or else in the usual one.
    fn object_file(&self, object: &mut Object, options: &Options) -> Fallible<Vec<u8>, Place> {
        if options.format.is_some() {
            return Err(error(None, format!("{} has only one format for objects", object.cpu.name))
                .help("leave out -f, and give it when linking"));
        }
        if options.debug_info {
            return Err(error(None, format!("objects for {} hold no debug information", object.cpu.name))
                .help("leave out -g; they keep their symbols without it"));
        }
        portable::write_object(object)
    }

    /// The CPU to assume for an object or a library that is in a format of this family's own.
    fn recognize(&self, _bytes: &[u8]) -> Option<&'static str> {
        None
    }

    /// The endings by which an input is a file for this family's linker, and no source.
    fn script_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reads a file that has one of those, that [`Family::recognize`] knows, or that the default of [`Family::object_file`] has written.
    fn read(&self, file: &SourceFile, cpu: &Cpu, _context: Context) -> Fallible<Input, Place> {
        if portable::recognize(&file.text) {
            return portable::read(file, cpu);
        }
        Err(error(None, format!("{} is an object or library for another CPU", file.path.display())).help("check -a"))
    }

    /// For the disassembler: what an executable in a format of this family's own holds.
    fn read_executable(&self, _bytes: &[u8]) -> Option<Contents> {
        None
    }

    /// For the disassembler: the address of a function whose ELF symbol has this value, without any bit that marks it.
    fn function_address(&self, value: i64) -> i64 {
        value
    }

    /// Whether the options name a file that says where sections go.
    fn has_placement_file(&self, _options: &Options) -> bool {
        false
    }

    /// What a pointer to a symbol holds.
    fn pointer(&self, _symbol: &Symbol, address: i64) -> i64 {
        address
    }

    /// Links. By default, sections follow one another from the origin.
    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Fallible<Link, Place> {
        let usual_origin = match inputs.first() {
            Some(Input::Object(first)) => first.annex().map(|Provenance { origin, .. }| *origin),
            _ => None,
        };
        let origin = context.options.origin.or(usual_origin).unwrap_or(cpu.usual_origin());
        Ok(Link::new(linker::link(cpu, inputs, &mut Sequential { origin })))
    }
}

/// The base in which people write addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Radix {
    /// Then a bare number in an option is octal too.
    Octal = 8,
    /// Then a bare number in an option is decimal.
    Hexadecimal = 16,
}

/// A CPU that has a name in the registry.
#[derive(Clone, Copy, Debug)]
pub struct CpuEntry {
    /// What `-a` calls it.
    pub name: &'static str,
    /// One line for `--help`.
    pub description: &'static str,
    /// Its instruction table as written.
    pub toml: &'static str,
    /// That table compiled.
    pub table: &'static Table,
    /// A description that extends this CPU, and comes between it and any user's that does.
    pub overlay: Option<&'static str>,
    /// The code that goes with the table. A CPU that extends this one inherits it.
    pub code: TableCode,
    /// Its usual syntax. Without one, that is the first in the registry that takes it.
    pub default_syntax: Option<&'static str>,
}

impl CpuEntry {
    /// The entry for a table that a build script has compiled.
    pub fn of_table(cpu: &'static BuiltIn, code: TableCode) -> Self {
        let BuiltIn { table, toml } = cpu;
        Self {
            name: &table.name,
            description: &table.description,
            toml,
            table,
            overlay: None,
            code,
            default_syntax: None,
        }
    }
}

/// Makes the encoder and the decoder for a table.
#[derive(Clone, Copy, Debug)]
pub struct TableCode {
    /// Makes the encoder.
    pub encoder: fn(Arc<Table>) -> Box<dyn Encoder>,
    /// Makes the decoder.
    pub decoder: fn(Arc<Table>) -> Box<dyn Decoder>,
}

impl TableCode {
    /// For a table that says all there is to say.
    pub const PLAIN: TableCode = TableCode::with_hooks::<()>();

    /// For a table whose encoder needs these hooks.
    pub const fn with_hooks<H: Hooks + 'static>() -> Self {
        Self {
            encoder: |table| Box::new(TableEncoder::<H>::new(table)),
            decoder: |table| Box::new(TableDecoder::new(table, None)),
        }
    }
}

/// A family that is no more than some tables.
#[derive(Clone, Copy, Debug)]
pub struct TableFamily {
    /// See [`Family::name`].
    pub name: &'static str,
    /// The tables.
    pub cpus: &'static [BuiltIn],
    /// The code that goes with each.
    pub code: TableCode,
}

impl Family for TableFamily {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpus(&self) -> Vec<CpuEntry> {
        self.cpus.iter().map(|cpu| CpuEntry::of_table(cpu, self.code)).collect()
    }
}

/// The result of a link.
pub struct Link {
    /// The program, with any errors in its diagnostics.
    pub program: Program,
    /// The files of the default format, where the placement lays them out itself. The first is the main output.
    pub default_output: Option<Vec<Artifact>>,
    /// Further files to write, whatever the format. After an error, only those for a stream are written, and after an
    /// overflow those that are text too.
    pub extras: Vec<Artifact>,
}

impl Link {
    /// A link that makes no files of its own.
    pub fn new(program: Program) -> Self {
        Self { program, default_output: None, extras: Vec::new() }
    }
}
