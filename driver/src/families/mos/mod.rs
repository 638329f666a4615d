//! The 6502 and its relatives, with the objects, libraries and configurations of cc65.

mod link;

use std::ops::Range;
use std::path::PathBuf;

use wes_core::{AssertionKind, Cpu, Decoder, Encoder, Fallible, Object, Place, Report, SourceFile, Syntax, error};
use wes_isa_6502::CPUS;
use wes_isa_defs::TableDecoder;
use wes_link::cc65::{LIBRARY_MAGIC, OBJECT_MAGIC, read_library, read_object, write_object};
use wes_link::linker::Input;
use wes_syntax::ca65::{Ca65, Settings};

use crate::Options;
use crate::family::{Context, CpuEntry, Family, Link};

pub struct Mos;

/// The CPUs that lists show first.
const COMMON: [&str; 6] = ["6502", "6502x", "65sc02", "65c02", "w65c02s", "65816"];

/// The options that come from ca65 and ld65.
#[derive(Clone, Debug, Default)]
pub struct Cc65 {
    pub assembler: Settings,
    /// An ld65 configuration.
    pub config: Option<PathBuf>,
    /// Where that is looked for, after the current folder and the library paths.
    pub config_paths: Vec<PathBuf>,
    /// Finds the configuration folders of a cc65 installation. It is called only if no other folder has the file.
    pub installed_config_paths: Option<fn() -> &'static [PathBuf]>,
    /// Symbols for the linker alone.
    pub exports: Vec<(String, i64)>,
    /// Names that libraries must supply.
    pub imports: Vec<String>,
    /// The inputs whose libraries are searched as one. In order, and none overlapping.
    pub groups: Vec<Range<usize>>,
    /// Of two exports with one name, the first counts.
    pub allows_duplicates: bool,
    /// Where to write ld65's own map, VICE labels and debug file.
    pub map: Option<PathBuf>,
    pub is_map_verbose: bool,
    pub labels: Option<PathBuf>,
    pub debug_file: Option<PathBuf>,
}

pub fn syntax(options: &Options) -> Box<dyn Syntax> {
    Box::new(Ca65(options.cc65.assembler.clone()))
}

impl Family for Mos {
    fn cpus(&self) -> Vec<CpuEntry> {
        let mut cpus: Vec<_> = CPUS.iter().chain(&wes_isa_65816::CPUS).map(CpuEntry::from).collect();
        cpus.sort_by_key(|cpu| COMMON.iter().position(|name| *name == cpu.name).unwrap_or(COMMON.len()));
        cpus
    }

    fn encoder(&self, cpu: &str, _: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        if cpu == wes_isa_65816::table().name {
            return Ok(wes_isa_65816::encoder());
        }
        let entry = CPUS
            .iter()
            .find(|entry| entry.table.name == cpu)
            .ok_or_else(|| error(None, format!("there is no CPU `{cpu}`")))?;
        Ok(wes_isa_6502::encoder(&entry.table))
    }

    fn decoder(&self, cpu: &str, _: &Options) -> Option<Box<dyn Decoder>> {
        if cpu == wes_isa_65816::table().name {
            return Some(wes_isa_65816::decoder());
        }
        Some(Box::new(TableDecoder::new(&CPUS.iter().find(|entry| entry.table.name == cpu)?.table, None)))
    }

    fn syntaxes(&self, cpu: &str) -> &'static [&'static str] {
        if cpu == wes_isa_65816::table().name {
            &["ca65", "wes", "vasm", "k816"]
        } else {
            crate::registry::TABLE_SYNTAXES
        }
    }

    fn object_file(&self, object: &mut Object, options: &Options) -> Fallible<Vec<u8>, Place> {
        match options.format.as_deref() {
            None => write_object(object, options.debug_info),
            Some("elf") if options.debug_info => {
                Err(error(None, "wes writes no debug information into llvm-mos objects")
                    .help("leave out -g, or `-f elf`"))
            }
            Some("elf") => {
                // ELF cannot carry assertions, and the source did not ask for the CPU's.
                object.assertions.retain(|assertion| assertion.kind == AssertionKind::Required);
                wes_link::elf::mos::write_object(object)
            }
            Some(other) => Err(error(None, format!("`{other}` is not a format for objects"))
                .help("leave out -f for ca65's, or write `-f elf`")),
        }
    }

    fn recognize(&self, bytes: &[u8]) -> Option<&'static str> {
        // The magic numbers are letters, so the high byte of the version tells such a file from source.
        let is_cc65 = (bytes.starts_with(OBJECT_MAGIC) || bytes.starts_with(LIBRARY_MAGIC)) && bytes.get(5) == Some(&0);
        (is_cc65 || wes_link::elf::read::machine_of(bytes) == Some(wes_link::elf::mos::MACHINE)).then_some("6502")
    }

    fn read(&self, file: &SourceFile, cpu: &Cpu, context: Context) -> Fallible<Input, Place> {
        if wes_link::elf::read::machine_of(&file.text).is_some() {
            return wes_link::elf::read::mos::read(file, cpu);
        }
        let wants_debug_info = context.options.cc65.debug_file.is_some() || context.options.cc65.labels.is_some();
        if file.text.starts_with(LIBRARY_MAGIC) {
            return read_library(file, cpu, wants_debug_info).map(Input::Library);
        }
        Ok(Input::Object(Box::new(read_object(&file.path, &file.text, cpu, wants_debug_info)?)))
    }

    fn origin(&self, options: &Options) -> Option<i64> {
        options.cc65.config.is_none().then(|| options.origin.unwrap_or(0))
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Result<Link, Vec<Report>> {
        match &context.options.cc65.config {
            Some(config) => link::by_config(config, cpu, inputs, context),
            None => link::in_sequence(cpu, inputs, context.options),
        }
        .map_err(|report| vec![*report])
    }
}
