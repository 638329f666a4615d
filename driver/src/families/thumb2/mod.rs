//! Cortex-M, with the syntax and the objects of GNU as.

mod link;
mod object;

use wes_core::{Cpu, Decoder, Encoder, Fallible, Object, Place, Report, SourceFile, Symbol, Syntax, error};
use wes_isa_thumb2::{ImplicitIt, Selection, Thumb, ThumbDecoder};
use wes_link::linker::Input;
use wes_syntax::gas::Gas;

pub use self::link::Ld;
use crate::Options;
use crate::family::{Context, CpuEntry, Family, Link, ProgramFormat};

/// The options that come from GNU as. Names are GNU's.
#[derive(Clone, Debug, Default)]
pub struct Arm {
    /// A core, such as `cortex-m33`. It wins over the architecture.
    pub cpu: Option<String>,
    pub architecture: Option<String>,
    pub fpu: Option<String>,
    /// A conditional instruction outside an IT block gets one.
    pub implicit_it: bool,
    /// `-mthumb`. Thumb is all that there is, but GNU as aligns the first section without this.
    pub starts_in_thumb: bool,
    pub compresses_debug_sections: bool,
    pub gas: Gas,
}

impl Arm {
    pub(crate) fn chooses_core(&self) -> bool {
        self.cpu.is_some() || self.architecture.is_some() || self.fpu.is_some() || self.implicit_it
    }

    fn selection(&self) -> Fallible<Selection, Place> {
        let mut selection = Selection::default();
        self.architecture.iter().try_for_each(|name| selection.set_architecture(name, None))?;
        self.cpu.iter().try_for_each(|name| selection.set_core(name, None))?;
        self.fpu.iter().try_for_each(|name| selection.set_unit(name, None))?;
        Ok(selection)
    }
}

pub fn syntax(options: &Options) -> Box<dyn Syntax> {
    Box::new(options.arm.gas.clone())
}

pub struct Thumb2;

impl Family for Thumb2 {
    fn cpus(&self) -> Vec<CpuEntry> {
        let description = "Thumb-2 for Cortex-M: ARMv6-M, ARMv7-M and ARMv8-M";
        vec![CpuEntry { name: "thumb2", description, toml: wes_isa_thumb2::TOML, table: None }]
    }

    fn encoder(&self, _: &str, options: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        if options.objects_only && options.format.as_deref().is_some_and(|format| format != "elf") {
            return Err(error(None, "a Thumb-2 object is always ELF").help("leave out -f, or -c"));
        }
        let implicit_it = if options.arm.implicit_it { ImplicitIt::Always } else { ImplicitIt::Never };
        Ok(Box::new(Thumb::new(options.arm.selection()?, implicit_it, options.arm.starts_in_thumb)))
    }

    fn decoder(&self, _: &str, _: &Options) -> Option<Box<dyn Decoder>> {
        Some(Box::new(ThumbDecoder::default()))
    }

    fn reference(&self, _: &str, mnemonic: Option<&str>) -> Option<String> {
        let rows = wes_isa_thumb2::reference(mnemonic.map(str::to_ascii_lowercase).as_deref());
        let heading = ["Instruction", "Halfwords", "Needs"].map(String::from).to_vec();
        (!rows.is_empty()).then(|| wes_isa_defs::reference::columns(&[vec![heading], rows].concat()))
    }

    fn syntaxes(&self, _: &str) -> &'static [&'static str] {
        &["gas"]
    }

    fn debug_info_needs_lines(&self) -> bool {
        false
    }

    fn object_file(&self, object: &mut Object, options: &Options) -> Fallible<Vec<u8>, Place> {
        wes_link::elf::write_object(object, &object::Eabi, options.arm.compresses_debug_sections)
    }

    fn formats(&self) -> &'static [ProgramFormat] {
        link::FORMATS
    }

    fn recognize(&self, bytes: &[u8]) -> Option<&'static str> {
        link::recognizes(bytes).then_some("thumb2")
    }

    fn read(&self, file: &SourceFile, cpu: &Cpu, _: Context) -> Fallible<Input, Place> {
        link::read(file, cpu)
    }

    fn origin(&self, options: &Options) -> Option<i64> {
        options.ld.scripts.is_empty().then(|| options.origin.unwrap_or(0))
    }

    fn pointer(&self, symbol: &Symbol, address: i64) -> i64 {
        address | i64::from(wes_elf::is_function(symbol))
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Result<Link, Vec<Report>> {
        link::link(cpu, inputs, context).map_err(|report| vec![*report])
    }
}
