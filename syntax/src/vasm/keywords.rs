//! What the first word of a statement means.

use std::sync::LazyLock;

use wes_core::outline::Effect;
use wes_core::{Mnemonic, Name};

use super::Reader;
use crate::shared::conditional::Sense;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    None,
    Instruction(Mnemonic),
    Directive(Directive),
    Macro(u32),
    /// An instruction or directive whose name this macro has too.
    Shadowed(u32),
    Structure(u32),
}

impl Keyword {
    pub fn is_conditional(self) -> bool {
        matches!(self, Keyword::Directive(Directive::If(_) | Directive::Else | Directive::EndIf))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    /// Values of this many bytes.
    Data(u8),
    /// Bytes and strings, at least one.
    Characters,
    /// The same, with a zero after them if the user chooses its older meaning.
    Ascii,
    Address,
    /// Bytes and strings, then this terminator.
    String(u8),
    /// One string with any delimiter; this is added to its last byte.
    Text(u8),
    ModifiedBytes,
    /// Items of this many bytes.
    Space(u8),
    Align,
    Even,
    Org,
    Phase,
    EndPhase,
    PadToOffset,
    Dsect,
    EndDsect,
    Section,
    /// With `-sect` a section's name, and otherwise data.
    TextOrSection,
    DataOrSection,
    SpaceOrSection,
    ZeroSection,
    Assign(Assignment),
    Define,
    Global,
    Weak,
    Local,
    ZeroPage,
    If(Test),
    Else,
    EndIf,
    Include,
    IncludeBinary,
    IncludeFolder,
    Macro,
    EndMacro,
    ExitMacro,
    Repeat,
    EndRepeat,
    Struct,
    EndStruct,
    Inline,
    EndInline,
    Assert,
    Fail,
    End,
    List,
    NoList,
    /// A title, a page break or blank lines for a printed listing.
    ListingLayout,
    Cpu,
    DirectPage,
    /// It would change the output, and wes does not have it.
    Unsupported,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Assignment {
    Once,
    Again,
    ZeroPage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    /// The value, compared with zero.
    Compare(wes_core::BinaryOp),
    Defined(Sense),
    Used(Sense),
    Blank(Sense),
}

/// Each directive with its spellings.
pub static DIRECTIVES: &[(&str, Directive)] = {
    use Directive::*;
    use wes_core::BinaryOp::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
    &[
        ("byte db byt dfb defb fcb di8", Data(1)),
        ("asc", Characters),
        ("ascii", Ascii),
        ("word dw wor wrd dfw defw fdb di16", Data(2)),
        ("dl defl di24", Data(3)),
        ("dd di32", Data(4)),
        ("di64", Data(8)),
        ("addr da defp", Address),
        ("asciiz string", String(0)),
        ("str", String(b'\r')),
        ("fcc defm", Text(0)),
        ("fcs", Text(0x80)),
        ("abyte", ModifiedBytes),
        ("ds blk fill dsb defs reserve spc bsz zmb dc ds8", Space(1)),
        ("blkw dsw ds16", Space(2)),
        ("blkl dsl ds24", Space(3)),
        ("ds32", Space(4)),
        ("ds64", Space(8)),
        ("align", Align),
        ("even", Even),
        ("org", Org),
        ("rorg phase", Phase),
        ("rend dephase", EndPhase),
        ("roffs", PadToOffset),
        ("dsect", Dsect),
        ("dend", EndDsect),
        ("section", Section),
        ("text", TextOrSection),
        ("data", DataOrSection),
        ("bss", SpaceOrSection),
        ("zero", ZeroSection),
        ("equ eq", Assign(Assignment::Once)),
        ("set", Assign(Assignment::Again)),
        ("ezp", Assign(Assignment::ZeroPage)),
        ("defc", Define),
        ("global extern xdef xref lib xlib", Global),
        ("weak", Weak),
        ("local", Local),
        ("zpage", ZeroPage),
        ("if ifne", If(Test::Compare(NotEqual))),
        ("ifeq", If(Test::Compare(Equal))),
        ("ifgt", If(Test::Compare(Greater))),
        ("ifge", If(Test::Compare(GreaterEqual))),
        ("iflt", If(Test::Compare(Less))),
        ("ifle", If(Test::Compare(LessEqual))),
        ("ifdef ifd", If(Test::Defined(Sense::Holds))),
        ("ifndef ifnd", If(Test::Defined(Sense::Fails))),
        ("ifused", If(Test::Used(Sense::Holds))),
        ("ifnused", If(Test::Used(Sense::Fails))),
        ("ifblank", If(Test::Blank(Sense::Holds))),
        ("ifnblank", If(Test::Blank(Sense::Fails))),
        ("else el", Else),
        ("endif ei fi", EndIf),
        ("include", Include),
        ("incbin binary mdat", IncludeBinary),
        ("incdir", IncludeFolder),
        ("macro mac", Macro),
        ("endm endmac endmacro", EndMacro),
        ("exitmacro", ExitMacro),
        ("rept repeat", Repeat),
        ("endr endrep endrepeat", EndRepeat),
        ("struct structure", Struct),
        ("endstruct endstructure", EndStruct),
        ("inline", Inline),
        ("einline", EndInline),
        ("assert", Assert),
        ("fail", Fail),
        ("end", End),
        ("list", List),
        ("nolist", NoList),
        ("nam subttl page space", ListingLayout),
        ("cpu", Cpu),
        ("setdp", DirectPage),
        ("symdepend needs", Unsupported),
    ]
};

/// The directive of this spelling, in any case and with or without a dot.
pub fn find_directive(text: &[u8]) -> Option<Directive> {
    static SPELLINGS: LazyLock<Vec<(&str, Directive)>> = LazyLock::new(sorted_spellings);
    let lower = text.strip_prefix(b".").unwrap_or(text).iter().map(u8::to_ascii_lowercase);
    let index = SPELLINGS.binary_search_by(|(name, _)| name.bytes().cmp(lower.clone())).ok()?;
    Some(SPELLINGS[index].1)
}

fn sorted_spellings() -> Vec<(&'static str, Directive)> {
    let mut spellings = Vec::new();
    for &(names, directive) in DIRECTIVES {
        spellings.extend(names.split(' ').map(|name| (name, directive)));
    }
    spellings.sort_unstable_by_key(|(name, _)| *name);
    spellings
}

pub fn dotted_directives() -> Vec<String> {
    DIRECTIVES.iter().flat_map(|(names, _)| names.split(' ')).map(|name| format!(".{name}")).collect()
}

pub fn effect(word: &[u8]) -> Option<Effect> {
    use Directive::*;
    Some(match find_directive(word)? {
        If(_) | Inline | Dsect => Effect::Opens,
        Repeat => Effect::OpensBody,
        Macro => Effect::OpensMacro,
        Struct => Effect::OpensScope,
        Else => Effect::Divides,
        EndIf | EndInline | EndStruct | EndDsect => Effect::Closes,
        EndMacro | EndRepeat => Effect::ClosesBody,
        Assign(_) => Effect::Assigns,
        Text(_) | TextOrSection | Include | IncludeBinary | IncludeFolder | Assert | Fail | ListingLayout => {
            Effect::TakesText
        }
        _ => Effect::None,
    })
}

impl Reader<'_> {
    #[inline]
    pub(super) fn keyword(&mut self, name: Name) -> Keyword {
        self.keywords.get(name).unwrap_or_else(|| self.classify(name))
    }

    /// Finds what a word means that is not in `keywords` as it is spelt.
    fn classify(&mut self, name: Name) -> Keyword {
        let folded = self.expressions.fold(&mut self.asm, name);
        let lower = self.asm.names.bytes(name).to_ascii_lowercase();
        let built_in = if let Some(mnemonic) = self.find_mnemonic(&lower) {
            Keyword::Instruction(mnemonic)
        } else if let Some(directive) = find_directive(&lower) {
            Keyword::Directive(directive)
        } else {
            return self.keywords.get(folded).unwrap_or(Keyword::None);
        };
        self.keywords.insert(name, built_in);
        built_in
    }

    fn find_mnemonic(&self, lower: &[u8]) -> Option<Mnemonic> {
        if let Some(mnemonic) = self.encoder.lookup(lower) {
            return Some(mnemonic);
        }
        let (_, real) = self.options.synonyms.iter().find(|(synonym, _)| synonym.as_bytes() == lower)?;
        self.encoder.lookup(real.as_bytes())
    }
}
