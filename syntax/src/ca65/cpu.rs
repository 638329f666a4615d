//! The CPU that is selected, and which names it takes for itself.

use wes_core::text::alternatives;
use wes_core::{Cursor, Diagnostic, Encoder, Fallible, Mnemonic, Name, NameMap, Names, Span, Token, error};

use super::Reader;
use super::functions::string;
use super::instruction::Quirk;
use super::systems::{PROCESSORS, Processor};
use crate::shared::advice::advise_cpu_directive;

/// A longer mnemonic is known only in lower case.
const LONGEST_MNEMONIC: usize = 32;

/// A register of the 65816 whose width can change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Register {
    Accumulator,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegisterWidth {
    Bits8,
    Bits16,
}

/// What a name means to the selected CPU.
#[derive(Clone, Copy)]
pub enum Word {
    /// Nothing, so a symbol or a macro may have it.
    Free,
    Register,
    Instruction(Mnemonic, Quirk),
}

pub struct Cpus {
    pub current: Processor,
    /// The unit is for a CPU that ca65 does not have, which takes the place of `none`. Its operands go by value.
    pub is_described: bool,
    /// A directive has selected it, so the command line's choice no longer counts.
    is_selected_by_source: bool,
    /// The register widths of the 65816, which outlast a switch to another CPU.
    pub accumulator_width: RegisterWidth,
    pub index_width: RegisterWidth,
    /// By processor. Filled with the lower-case words when it is first selected; other spellings join as they are met.
    words: [NameMap<Word>; PROCESSORS.len()],
}

/// Each CPU's encoder, once it has been selected.
pub type Encoders = [Option<Box<dyn Encoder>>; PROCESSORS.len()];

impl Cpus {
    /// Starts with `processor`. For `None`, the encoder is that of a described CPU.
    pub fn new(processor: Option<Processor>, encoder: Option<&dyn Encoder>, names: &mut Names) -> Self {
        let mut cpus = Self {
            current: processor.unwrap_or(Processor::None),
            is_described: processor.is_none(),
            is_selected_by_source: false,
            accumulator_width: RegisterWidth::Bits8,
            index_width: RegisterWidth::Bits8,
            words: Default::default(),
        };
        cpus.learn(encoder, names);
        cpus
    }

    /// Whether the selected CPU is the unit's described one.
    fn uses_described(&self) -> bool {
        self.is_described && self.current == Processor::None
    }

    /// Enters the registers and mnemonics of the selected CPU.
    fn learn(&mut self, encoder: Option<&dyn Encoder>, names: &mut Names) {
        let has_quirks = !self.uses_described();
        let words = &mut self.words[self.current as usize];
        if !self.is_described {
            for register in self.current.registers() {
                words.insert(names.intern(register.as_bytes()), Word::Register);
                words.insert(names.intern(register.to_ascii_uppercase().as_bytes()), Word::Register);
            }
        }
        let Some(encoder) = encoder else { return };
        for name in encoder.mnemonics().into_iter().filter(|name| !self.current.is_foreign(name)) {
            if let Some(mnemonic) = encoder.lookup(name.as_bytes()) {
                let quirk = if has_quirks { Quirk::of(name) } else { Quirk::None };
                words.insert(names.intern(name.as_bytes()), Word::Instruction(mnemonic, quirk));
            }
        }
    }

    /// What a name is, unless it is a spelling that [`Cpus::word`] has not met. Registers are always known.
    #[inline]
    pub fn known_word(&self, name: Name) -> Option<Word> {
        self.words[self.current as usize].get(name)
    }

    #[inline]
    pub fn word(&mut self, names: &Names, name: Name) -> Word {
        self.known_word(name).unwrap_or_else(|| self.word_in_other_case(names, name))
    }

    /// Looks a name such as `LDA` up in lower case, and remembers what it finds.
    fn word_in_other_case(&mut self, names: &Names, name: Name) -> Word {
        let text = names.bytes(name);
        if text.len() > LONGEST_MNEMONIC || !text.iter().any(u8::is_ascii_uppercase) {
            return Word::Free;
        }
        let mut buffer = [0; LONGEST_MNEMONIC];
        let lower = &mut buffer[..text.len()];
        lower.copy_from_slice(text);
        lower.make_ascii_lowercase();
        let Some(word) = names.find(lower).and_then(|lower| self.known_word(lower)) else { return Word::Free };
        // A macro's `.local` name has the text of another name, but is never a mnemonic.
        if names.find(text) != Some(name) {
            return Word::Free;
        }
        self.words[self.current as usize].insert(name, word);
        word
    }
}

#[cold]
pub fn lacking(processor: Processor, span: Span) -> Box<Diagnostic> {
    error(span, format!("wes has no instruction set for {}", PROCESSORS[processor as usize].0))
        .help("`.setcpu \"none\"` lets macros define the instructions")
}

impl Reader<'_> {
    pub(super) fn select_cpu(&mut self, processor: Processor, span: Span) -> Fallible {
        let encoder = &mut self.encoders[processor as usize];
        let is_new = encoder.is_none();
        if is_new && processor != Processor::None && !processor.is_lacking() {
            *encoder = Some((self.unit.cpus)(&processor.arch()).ok_or_else(|| lacking(processor, span))?);
        }
        self.context.cpus.current = processor;
        self.context.cpus.is_selected_by_source = true;
        if is_new {
            self.context.cpus.learn(encoder.as_deref(), &mut self.asm.names);
        }
        Ok(())
    }

    /// Advises `.setcpu` in place of a flag for another CPU, if the source would override that flag.
    #[cold]
    pub(super) fn with_advice_that_holds(&self, failure: Box<Diagnostic>) -> Box<Diagnostic> {
        if !self.context.cpus.is_selected_by_source {
            return failure;
        }
        advise_cpu_directive(failure, |arch| {
            let (name, _) = PROCESSORS.into_iter().find(|(_, processor)| processor.arch() == arch)?;
            Some(format!(".setcpu \"{name}\""))
        })
    }

    /// Adds advice to the error of an instruction whose operand is written as only the 65816 has it.
    #[cold]
    pub(super) fn with_advice_on_65816(&self, failure: Box<Diagnostic>, operand: &[Token]) -> Box<Diagnostic> {
        let text = |token: &Token| self.asm.sources.bytes(token.span).to_ascii_lowercase();
        let is_long = operand.first().is_some_and(|first| first.is(b'[') || text(first) == b"f:");
        let is_on_stack = operand.windows(2).any(|pair| pair[0].is(b',') && text(&pair[1]) == b"s");
        let is_predecessor = matches!(self.context.cpus.current, Processor::Nmos | Processor::C02 | Processor::W65c02);
        if !is_predecessor || !(is_long || is_on_stack) || !failure.flag_advice.is_empty() {
            return failure;
        }
        failure.advise_flag("if this is an addressing mode of the 65816, use {}", "-a", &["65816"])
    }

    /// `.setcpu "name"`
    pub(super) fn set_cpu(&mut self, cursor: &mut Cursor) -> Fallible {
        let span = cursor.peek().span;
        let processor = Processor::named(string(&self.asm, cursor)?).ok_or_else(|| {
            error(span, "ca65 has no CPU of this name")
                .help(format!("choose {}", alternatives(PROCESSORS.map(|(name, _)| name))))
        })?;
        self.select_cpu(processor, span)
    }

    /// Carries out a directive that a described CPU has of its own. Returns false if there is none.
    pub(super) fn described_directive(&mut self, cursor: &mut Cursor) -> Fallible<bool> {
        if !self.context.cpus.uses_described() {
            return Ok(false);
        }
        let Some(encoder) = &mut self.encoders[Processor::None as usize] else { return Ok(false) };
        let token = cursor.take();
        let name = self.asm.names.bytes(token.name())[1..].to_ascii_lowercase();
        encoder.directive(&mut self.asm, &name, token.span, cursor, &mut self.context)
    }

    /// `.a8`, `.a16`, `.i8` and `.i16`
    pub(super) fn set_width(&mut self, register: Register, width: RegisterWidth, span: Span) -> Fallible {
        self.unfollowed_status = None;
        let cpus = &mut self.context.cpus;
        let (Processor::W65816, Some(encoder)) = (cpus.current, &mut self.encoders[cpus.current as usize]) else {
            let wrong_cpu = error(span, "only the 65816 has register widths");
            return Err(wrong_cpu.advise_flag("put `.p816` above, or use {}", "-a", &["65816"]));
        };
        match register {
            Register::Accumulator => cpus.accumulator_width = width,
            Register::Index => cpus.index_width = width,
        }
        // The encoder has a directive of its own for each.
        let directive: &[u8] = match (register, width) {
            (Register::Accumulator, RegisterWidth::Bits8) => b"a8",
            (Register::Accumulator, RegisterWidth::Bits16) => b"a16",
            (Register::Index, RegisterWidth::Bits8) => b"i8",
            (Register::Index, RegisterWidth::Bits16) => b"i16",
        };
        encoder.directive(&mut self.asm, directive, span, &mut Cursor::new(&[], span), &mut self.context)?;
        Ok(())
    }
}
