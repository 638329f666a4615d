//! The CPU that is selected, and which names it takes for itself.

use wes_core::text::alternatives;
use wes_core::{Cursor, Diagnostic, Encoder, Fallible, Mnemonic, Name, NameMap, Names, Span, error};

use super::Reader;
use super::functions::string;
use super::instruction::Quirk;
use super::systems::{PROCESSORS, Processor};

/// A longer one is known only in lower case.
const LONGEST_MNEMONIC: usize = 32;

#[derive(Clone, Copy)]
pub enum Word {
    Free,
    Register,
    Instruction(Mnemonic, Quirk),
}

pub struct Cpus {
    pub current: Processor,
    /// The unit is for a CPU that ca65 does not have, which takes the place of `none`. Its operands go by value.
    pub is_described: bool,
    /// The register widths of the 65816, which outlast a switch to another CPU.
    pub has_wide_accumulator: bool,
    pub has_wide_index: bool,
    /// By processor. Filled with the lower-case words when it is first selected; other spellings join as they are met.
    words: [NameMap<Word>; PROCESSORS.len()],
}

/// Each CPU's encoder, once it has been selected.
pub type Encoders = [Option<Box<dyn Encoder>>; PROCESSORS.len()];

impl Cpus {
    pub fn new(processor: Processor, is_described: bool, encoder: Option<&dyn Encoder>, names: &mut Names) -> Self {
        let mut cpus = Self {
            current: processor,
            is_described,
            has_wide_accumulator: false,
            has_wide_index: false,
            words: Default::default(),
        };
        cpus.learn(encoder, names);
        cpus
    }

    fn learn(&mut self, encoder: Option<&dyn Encoder>, names: &mut Names) {
        let words = &mut self.words[self.current as usize];
        for register in self.current.registers().iter().filter(|_| !self.is_described) {
            words.insert(names.intern(register.as_bytes()), Word::Register);
            words.insert(names.intern(register.to_ascii_uppercase().as_bytes()), Word::Register);
        }
        let Some(encoder) = encoder else { return };
        for name in encoder.mnemonics().into_iter().filter(|name| !self.current.is_foreign(name)) {
            if let Some(mnemonic) = encoder.lookup(name.as_bytes()) {
                let quirk =
                    if self.is_described && self.current == Processor::None { Quirk::None } else { Quirk::of(name) };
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
        self.known_word(name).unwrap_or_else(|| self.respelled(names, name))
    }

    fn respelled(&mut self, names: &Names, name: Name) -> Word {
        let text = names.bytes(name);
        let mut lower = [0; LONGEST_MNEMONIC];
        let Some(lower) = lower.get_mut(..text.len()).filter(|_| text.iter().any(u8::is_ascii_uppercase)) else {
            return Word::Free;
        };
        lower.copy_from_slice(text);
        lower.make_ascii_lowercase();
        // A macro's local name reads like another, but is never a mnemonic.
        let word =
            names.find(lower).and_then(|lower| self.known_word(lower)).filter(|_| names.find(text) == Some(name));
        word.inspect(|&word| self.words[self.current as usize].insert(name, word)).unwrap_or(Word::Free)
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
        if is_new {
            self.context.cpus.learn(encoder.as_deref(), &mut self.asm.names);
        }
        Ok(())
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
        let is_described = self.context.cpus.is_described && self.context.cpus.current == Processor::None;
        let Some(encoder) = self.encoders[Processor::None as usize].as_mut().filter(|_| is_described) else {
            return Ok(false);
        };
        let token = cursor.take();
        let name = self.asm.names.bytes(token.name())[1..].to_ascii_lowercase();
        encoder.directive(&mut self.asm, &name, token.span, cursor, &mut self.context)
    }

    /// `.a8`, `.a16`, `.i8` and `.i16`
    pub(super) fn set_width(&mut self, directive: &str, span: Span) -> Fallible {
        let cpus = &mut self.context.cpus;
        let Some(encoder) = self.encoders[cpus.current as usize].as_mut().filter(|_| cpus.current == Processor::W65816)
        else {
            return Err(error(span, "only the 65816 has register widths").advise_flag(
                "put `.p816` above, or use {}",
                "-a",
                &["65816"],
            ));
        };
        *if directive.starts_with('a') { &mut cpus.has_wide_accumulator } else { &mut cpus.has_wide_index } =
            directive.ends_with("16");
        encoder
            .directive(&mut self.asm, directive.as_bytes(), span, &mut Cursor::new(&[], span), &mut self.context)
            .map(drop)
    }
}
