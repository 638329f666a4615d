//! The 6502 and its relatives, with the objects, libraries and configurations of cc65.

mod link;
mod settings;

use wes_core::{AssertionKind, Cpu, Fallible, Object, Place, SourceFile, error};
use wes_driver::{Context, CpuEntry, Family, FlagGroup, Link, Options, Registry, TableCode};
use wes_isa_6502::PageWrap;
use wes_isa_65816::W65816;
use wes_link::cc65::{DebugInfo, LIBRARY_MAGIC, OBJECT_MAGIC, read_library, read_object, write_object};
use wes_link::linker::Input;

pub use self::settings::Ld65;

/// The name of the family.
pub const FAMILY: &str = "mos";
/// The CPUs that lists show first.
const COMMON: [&str; 6] = ["6502", "6502x", "65sc02", "65c02", "w65c02s", "65816"];

/// Adds the CPUs, and makes that of Ben Eater's computer the default.
pub fn register(registry: &mut Registry) {
    registry.add_family(Mos);
    registry.set_default_cpu("w65c02s");
}

struct Mos;

impl Family for Mos {
    fn name(&self) -> &'static str {
        FAMILY
    }

    fn cpus(&self) -> Vec<CpuEntry> {
        let narrow = TableCode::with_hooks::<PageWrap>();
        let wide = TableCode { decoder: wes_isa_65816::decoder, ..TableCode::with_hooks::<W65816>() };
        let mut cpus: Vec<_> = wes_isa_6502::CPUS.iter().map(|cpu| CpuEntry::of_table(cpu, narrow)).collect();
        for cpu in &wes_isa_65816::CPUS {
            cpus.push(CpuEntry { default_syntax: Some("ca65"), ..CpuEntry::of_table(cpu, wide) });
        }
        cpus.sort_by_key(|cpu| COMMON.iter().position(|name| *name == cpu.name).unwrap_or(COMMON.len()));
        cpus
    }

    fn flags(&self) -> &'static [FlagGroup] {
        settings::FLAG_GROUPS
    }

    fn object_file(&self, object: &mut Object, options: &Options) -> Fallible<Vec<u8>, Place> {
        match options.format.as_deref() {
            None if options.debug_info => write_object(object, DebugInfo::With),
            None => write_object(object, DebugInfo::Without),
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
        let settings = context.options.settings.get::<Ld65>();
        let wants_debug_info = settings.debug_file.is_some() || settings.labels.is_some();
        let debug_info = if wants_debug_info { DebugInfo::With } else { DebugInfo::Without };
        if file.text.starts_with(LIBRARY_MAGIC) {
            return read_library(file, cpu, debug_info).map(Input::Library);
        }
        Ok(Input::Object(Box::new(read_object(&file.path, &file.text, cpu, debug_info)?)))
    }

    fn has_placement_file(&self, options: &Options) -> bool {
        options.settings.get::<Ld65>().config.is_some()
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Fallible<Link, Place> {
        match &context.options.settings.get::<Ld65>().config {
            Some(config) => link::by_config(config, cpu, inputs, context),
            None => link::in_sequence(cpu, inputs, context.options),
        }
    }
}
