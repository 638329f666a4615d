//! Cortex-M, with the objects of GNU as and the scripts of GNU ld.

mod arm;
mod ld;
mod uf2;

use wes_core::{Cpu, Decoder, Encoder, Fallible, Object, Place, SourceFile, Symbol, error};
use wes_driver::{Context, CpuEntry, Family, FlagGroup, Format, Link, Options, Registry, TableCode, Writer};
use wes_link::elf::DebugSections;
pub use wes_link::elf::executable::KeptSymbols;
use wes_link::linker::Input;
use wes_link_arm::Eabi;
pub use wes_link_arm::{DEFAULT_SCRIPT, Imports, Mismatch, Settings as ArmLink, Target2};
#[doc(no_inline)]
pub use {wes_elf as elf, wes_isa_thumb2 as thumb2};

pub use self::arm::{Arm, CORE_FLAGS};
pub use self::ld::{Accounts, Ld};
pub use self::uf2::Uf2;

/// The name of the CPU, and of its family.
pub const CPU: &str = "thumb2";

/// Adds the CPU and its formats.
pub fn register(registry: &mut Registry) {
    let write_elf = Writer::Program(|program, options| {
        wes_link_arm::write_executable(program, options.settings.get::<Ld>().symbols)
    });
    let elf = Format::new("elf", "an ELF executable, for debuggers and QEMU", write_elf);
    registry.add_family(CortexM);
    registry.add_format(Format { family: Some(CPU), default_output: Some("a.out"), ..elf });
    registry.add_format(uf2::FORMAT);
}

struct CortexM;

impl Family for CortexM {
    fn name(&self) -> &'static str {
        CPU
    }

    fn cpus(&self) -> Vec<CpuEntry> {
        vec![CpuEntry::of_table(&wes_isa_thumb2::CPUS[0], TableCode::PLAIN)]
    }

    fn flags(&self) -> &'static [FlagGroup] {
        &[arm::FLAG_GROUP, ld::FLAG_GROUP]
    }

    fn encoder(&self, _: &CpuEntry, options: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        if options.objects_only && options.format.as_deref().is_some_and(|format| format != "elf") {
            return Err(error(None, "a Thumb-2 object is always ELF").help("leave out -f, or -c"));
        }
        Ok(Box::new(options.settings.get::<Arm>().encoder()?))
    }

    fn decoder_flags(&self) -> &'static [FlagGroup] {
        &[arm::FLAG_GROUP]
    }

    fn decoder(&self, _: &CpuEntry, options: &Options) -> Fallible<Option<Box<dyn Decoder>>, Place> {
        Ok(Some(Box::new(options.settings.get::<Arm>().decoder()?)))
    }

    fn reference(&self, _: &CpuEntry, mnemonic: Option<&str>) -> Option<String> {
        let mut rows = wes_isa_thumb2::reference(mnemonic.map(str::to_ascii_lowercase).as_deref());
        if rows.is_empty() {
            return None;
        }
        rows.insert(0, ["Instruction", "Halfwords", "Needs"].map(String::from).to_vec());
        Some(wes_isa_defs::reference::columns(&rows))
    }

    fn has_table_operands(&self) -> bool {
        false
    }

    fn debug_info_needs_lines(&self) -> bool {
        false
    }

    fn object_file(&self, object: &mut Object, options: &Options) -> Fallible<Vec<u8>, Place> {
        let compresses = options.settings.get::<Arm>().compresses_debug_sections;
        let debug = if compresses { DebugSections::Compressed } else { DebugSections::Plain };
        wes_link::elf::write_object(object, &Eabi, debug)
    }

    fn function_address(&self, value: i64) -> i64 {
        // The lowest bit says that the function is Thumb code.
        value & !1
    }

    fn recognize(&self, bytes: &[u8]) -> Option<&'static str> {
        wes_link_arm::recognizes(bytes).then_some(CPU)
    }

    fn read(&self, file: &SourceFile, cpu: &Cpu, context: Context) -> Fallible<Input, Place> {
        if !wes_link_arm::recognizes(&file.text)
            && ld::SCRIPT_EXTENSIONS.iter().any(|known| file.path.extension() == Some(known.as_ref()))
        {
            return Ok(Input::Script(file.clone()));
        }
        wes_link_arm::read(file, cpu, context.files)
    }

    fn script_extensions(&self) -> &'static [&'static str] {
        ld::SCRIPT_EXTENSIONS
    }

    fn has_placement_file(&self, options: &Options) -> bool {
        options.settings.get::<Ld>().has_script()
    }

    fn pointer(&self, symbol: &Symbol, address: i64) -> i64 {
        address | i64::from(wes_elf::is_function(symbol))
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Fallible<Link, Place> {
        ld::link(cpu, inputs, context)
    }
}
