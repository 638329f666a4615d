//! The words that start with a dot.

use wes_core::{BinaryOp, Kind, Level, Token};

use super::cpu::{Register, RegisterWidth};
use super::lexer::{KEYWORD, LOGICAL_XOR, MODULO, REWRITE};
use super::sizes::Size;
use super::systems::Processor;
use crate::shared::conditional::Sense;

// The numbers of the linker's tables that have names.
pub const CONSTRUCTORS: u8 = 0;
pub const DESTRUCTORS: u8 = 1;
pub const INTERRUPTORS: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    Align,
    Asciiz,
    Assert,
    AutoImport,
    Case,
    Charmap,
    Dbg,
    DebugInfo,
    Define,
    DeleteMacro,
    Else,
    ElseIf,
    End,
    EndEnum,
    EndIf,
    EndMacro,
    EndProc,
    EndRepeat,
    EndScope,
    Enum,
    ExitMacro,
    Feature,
    FileOption,
    IncBin,
    Include,
    LineCont,
    List,
    ListingLayout,
    Local,
    LocalChar,
    MacPack,
    Macro,
    Org,
    ParamCount,
    PopCharmap,
    PopCpu,
    PopSeg,
    Proc,
    PushCharmap,
    PushCpu,
    PushSeg,
    ReferTo,
    Reloc,
    Repeat,
    Res,
    Scope,
    Segment,
    Set,
    SetCpu,
    Smart,
    Tag,
    Undefine,
    Cpu(Processor),
    Data(Datum),
    Record(Layout),
    EndRecord(Layout),
    Function(Function),
    If(Test, Sense),
    Message(Level),
    /// Another spelling of this kind of token.
    Operator(Kind),
    Rewrite(Rewrite),
    Share(Sharing, Size),
    /// Switches to the segment of this name.
    Standard(&'static str),
    /// Enters a symbol in this table of the linker's, or in the one that an argument names.
    Table(Option<u8>),
    Variable(Variable),
    Width(Register, RegisterWidth),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Datum {
    Byte,
    /// A byte whose strings the character map leaves alone.
    Literal,
    Word,
    BigWord,
    Address,
    FarAddress,
    DoubleWord,
    /// The byte of a value that starts at this bit.
    Part(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Struct,
    Union,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    AddressSize,
    Bank,
    /// Some bits of a value, such as `.hibyte`.
    Bits {
        from: u8,
        width: u8,
    },
    Blank,
    Capability,
    Constant,
    Defined,
    DefinedMacro,
    ExactMatch,
    /// `.min` or `.max`
    Extreme(BinaryOp),
    IsMnemonic,
    Match,
    Referenced,
    SizeOf,
    StringAt,
    StringLength,
    TokenCount,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Value,
    Blank,
    Constant,
    Defined,
    Referenced,
    Cpu(Processor),
}

/// A function whose result is tokens. It is applied before its line is parsed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    Concat,
    Ident,
    Left,
    Mid,
    Right,
    Sprintf,
    String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Export,
    Import,
    /// An import that counts even if nothing uses it.
    ForcedImport,
    /// An export if the unit defines the symbol, and otherwise an import.
    Global,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    AccumulatorBits,
    IndexBits,
    Cpu,
    Time,
    Version,
}

/// Sorted by name. The value of a keyword's token is its place here.
pub static KEYWORDS: &[(&str, Keyword)] = &[
    (".a16", Keyword::Width(Register::Accumulator, RegisterWidth::Bits16)),
    (".a8", Keyword::Width(Register::Accumulator, RegisterWidth::Bits8)),
    (".addr", Keyword::Data(Datum::Address)),
    (".addrsize", Keyword::Function(Function::AddressSize)),
    (".align", Keyword::Align),
    (".and", Keyword::Operator(Kind::LOGICAL_AND)),
    (".asciiz", Keyword::Asciiz),
    (".asize", Keyword::Variable(Variable::AccumulatorBits)),
    (".assert", Keyword::Assert),
    (".autoimport", Keyword::AutoImport),
    (".bank", Keyword::Function(Function::Bank)),
    (".bankbyte", Keyword::Function(Function::Bits { from: 16, width: 8 })),
    (".bankbytes", Keyword::Data(Datum::Part(16))),
    (".bitand", Keyword::Operator(Kind(b'&'))),
    (".bitnot", Keyword::Operator(Kind(b'~'))),
    (".bitor", Keyword::Operator(Kind(b'|'))),
    (".bitxor", Keyword::Operator(Kind(b'^'))),
    (".blank", Keyword::Function(Function::Blank)),
    (".bss", Keyword::Standard("BSS")),
    (".byt", Keyword::Data(Datum::Byte)),
    (".byte", Keyword::Data(Datum::Byte)),
    (".cap", Keyword::Function(Function::Capability)),
    (".capability", Keyword::Function(Function::Capability)),
    (".case", Keyword::Case),
    (".charmap", Keyword::Charmap),
    (".code", Keyword::Standard("CODE")),
    (".concat", Keyword::Rewrite(Rewrite::Concat)),
    (".condes", Keyword::Table(None)),
    (".const", Keyword::Function(Function::Constant)),
    (".constructor", Keyword::Table(Some(CONSTRUCTORS))),
    (".cpu", Keyword::Variable(Variable::Cpu)),
    (".data", Keyword::Standard("DATA")),
    (".dbg", Keyword::Dbg),
    (".dbyt", Keyword::Data(Datum::BigWord)),
    (".debuginfo", Keyword::DebugInfo),
    (".def", Keyword::Function(Function::Defined)),
    (".define", Keyword::Define),
    (".defined", Keyword::Function(Function::Defined)),
    (".definedmacro", Keyword::Function(Function::DefinedMacro)),
    (".delmac", Keyword::DeleteMacro),
    (".delmacro", Keyword::DeleteMacro),
    (".destructor", Keyword::Table(Some(DESTRUCTORS))),
    (".dword", Keyword::Data(Datum::DoubleWord)),
    (".else", Keyword::Else),
    (".elseif", Keyword::ElseIf),
    (".end", Keyword::End),
    (".endenum", Keyword::EndEnum),
    (".endif", Keyword::EndIf),
    (".endmac", Keyword::EndMacro),
    (".endmacro", Keyword::EndMacro),
    (".endproc", Keyword::EndProc),
    (".endrep", Keyword::EndRepeat),
    (".endrepeat", Keyword::EndRepeat),
    (".endscope", Keyword::EndScope),
    (".endstruct", Keyword::EndRecord(Layout::Struct)),
    (".endunion", Keyword::EndRecord(Layout::Union)),
    (".enum", Keyword::Enum),
    (".error", Keyword::Message(Level::Error)),
    (".exitmac", Keyword::ExitMacro),
    (".exitmacro", Keyword::ExitMacro),
    (".export", Keyword::Share(Sharing::Export, Size::UNKNOWN)),
    (".exportzp", Keyword::Share(Sharing::Export, Size::ZERO_PAGE)),
    (".faraddr", Keyword::Data(Datum::FarAddress)),
    (".fatal", Keyword::Message(Level::Fatal)),
    (".feature", Keyword::Feature),
    (".fileopt", Keyword::FileOption),
    (".fopt", Keyword::FileOption),
    (".forceimport", Keyword::Share(Sharing::ForcedImport, Size::UNKNOWN)),
    (".global", Keyword::Share(Sharing::Global, Size::UNKNOWN)),
    (".globalzp", Keyword::Share(Sharing::Global, Size::ZERO_PAGE)),
    (".hibyte", Keyword::Function(Function::Bits { from: 8, width: 8 })),
    (".hibytes", Keyword::Data(Datum::Part(8))),
    (".hiword", Keyword::Function(Function::Bits { from: 16, width: 16 })),
    (".i16", Keyword::Width(Register::Index, RegisterWidth::Bits16)),
    (".i8", Keyword::Width(Register::Index, RegisterWidth::Bits8)),
    (".ident", Keyword::Rewrite(Rewrite::Ident)),
    (".if", Keyword::If(Test::Value, Sense::Holds)),
    (".ifblank", Keyword::If(Test::Blank, Sense::Holds)),
    (".ifconst", Keyword::If(Test::Constant, Sense::Holds)),
    (".ifdef", Keyword::If(Test::Defined, Sense::Holds)),
    (".ifnblank", Keyword::If(Test::Blank, Sense::Fails)),
    (".ifnconst", Keyword::If(Test::Constant, Sense::Fails)),
    (".ifndef", Keyword::If(Test::Defined, Sense::Fails)),
    (".ifnref", Keyword::If(Test::Referenced, Sense::Fails)),
    (".ifp02", Keyword::If(Test::Cpu(Processor::Nmos), Sense::Holds)),
    (".ifp02x", Keyword::If(Test::Cpu(Processor::Undocumented), Sense::Holds)),
    (".ifp4510", Keyword::If(Test::Cpu(Processor::C4510), Sense::Holds)),
    (".ifp45gs02", Keyword::If(Test::Cpu(Processor::Gs02), Sense::Holds)),
    (".ifp6280", Keyword::If(Test::Cpu(Processor::Huc6280), Sense::Holds)),
    (".ifp816", Keyword::If(Test::Cpu(Processor::W65816), Sense::Holds)),
    (".ifpc02", Keyword::If(Test::Cpu(Processor::C02), Sense::Holds)),
    (".ifpce02", Keyword::If(Test::Cpu(Processor::Ce02), Sense::Holds)),
    (".ifpdtv", Keyword::If(Test::Cpu(Processor::Dtv), Sense::Holds)),
    (".ifpm740", Keyword::If(Test::Cpu(Processor::M740), Sense::Holds)),
    (".ifpsc02", Keyword::If(Test::Cpu(Processor::Sc02), Sense::Holds)),
    (".ifpsweet16", Keyword::If(Test::Cpu(Processor::Sweet16), Sense::Holds)),
    (".ifpwc02", Keyword::If(Test::Cpu(Processor::W65c02), Sense::Holds)),
    (".ifref", Keyword::If(Test::Referenced, Sense::Holds)),
    (".import", Keyword::Share(Sharing::Import, Size::UNKNOWN)),
    (".importzp", Keyword::Share(Sharing::Import, Size::ZERO_PAGE)),
    (".incbin", Keyword::IncBin),
    (".include", Keyword::Include),
    (".interruptor", Keyword::Table(Some(INTERRUPTORS))),
    (".isize", Keyword::Variable(Variable::IndexBits)),
    (".ismnem", Keyword::Function(Function::IsMnemonic)),
    (".ismnemonic", Keyword::Function(Function::IsMnemonic)),
    (".left", Keyword::Rewrite(Rewrite::Left)),
    (".linecont", Keyword::LineCont),
    (".list", Keyword::List),
    (".listbytes", Keyword::ListingLayout),
    (".literal", Keyword::Data(Datum::Literal)),
    (".lobyte", Keyword::Function(Function::Bits { from: 0, width: 8 })),
    (".lobytes", Keyword::Data(Datum::Part(0))),
    (".local", Keyword::Local),
    (".localchar", Keyword::LocalChar),
    (".loword", Keyword::Function(Function::Bits { from: 0, width: 16 })),
    (".mac", Keyword::Macro),
    (".macpack", Keyword::MacPack),
    (".macro", Keyword::Macro),
    (".match", Keyword::Function(Function::Match)),
    (".max", Keyword::Function(Function::Extreme(BinaryOp::Max))),
    (".mid", Keyword::Rewrite(Rewrite::Mid)),
    (".min", Keyword::Function(Function::Extreme(BinaryOp::Min))),
    (".mod", Keyword::Operator(MODULO)),
    (".not", Keyword::Operator(Kind(b'!'))),
    (".null", Keyword::Standard("NULL")),
    (".or", Keyword::Operator(Kind::LOGICAL_OR)),
    (".org", Keyword::Org),
    (".out", Keyword::Message(Level::Note)),
    (".p02", Keyword::Cpu(Processor::Nmos)),
    (".p02x", Keyword::Cpu(Processor::Undocumented)),
    (".p4510", Keyword::Cpu(Processor::C4510)),
    (".p45gs02", Keyword::Cpu(Processor::Gs02)),
    (".p6280", Keyword::Cpu(Processor::Huc6280)),
    (".p816", Keyword::Cpu(Processor::W65816)),
    (".pagelen", Keyword::ListingLayout),
    (".pagelength", Keyword::ListingLayout),
    (".paramcount", Keyword::ParamCount),
    (".pc02", Keyword::Cpu(Processor::C02)),
    (".pce02", Keyword::Cpu(Processor::Ce02)),
    (".pdtv", Keyword::Cpu(Processor::Dtv)),
    (".pm740", Keyword::Cpu(Processor::M740)),
    (".popcharmap", Keyword::PopCharmap),
    (".popcpu", Keyword::PopCpu),
    (".popseg", Keyword::PopSeg),
    (".proc", Keyword::Proc),
    (".psc02", Keyword::Cpu(Processor::Sc02)),
    (".psweet16", Keyword::Cpu(Processor::Sweet16)),
    (".pushcharmap", Keyword::PushCharmap),
    (".pushcpu", Keyword::PushCpu),
    (".pushseg", Keyword::PushSeg),
    (".pwc02", Keyword::Cpu(Processor::W65c02)),
    (".ref", Keyword::Function(Function::Referenced)),
    (".referenced", Keyword::Function(Function::Referenced)),
    (".referto", Keyword::ReferTo),
    (".refto", Keyword::ReferTo),
    (".reloc", Keyword::Reloc),
    (".repeat", Keyword::Repeat),
    (".res", Keyword::Res),
    (".right", Keyword::Rewrite(Rewrite::Right)),
    (".rodata", Keyword::Standard("RODATA")),
    (".scope", Keyword::Scope),
    (".segment", Keyword::Segment),
    (".set", Keyword::Set),
    (".setcpu", Keyword::SetCpu),
    (".shl", Keyword::Operator(Kind::SHIFT_LEFT)),
    (".shr", Keyword::Operator(Kind::SHIFT_RIGHT)),
    (".sizeof", Keyword::Function(Function::SizeOf)),
    (".smart", Keyword::Smart),
    (".sprintf", Keyword::Rewrite(Rewrite::Sprintf)),
    (".strat", Keyword::Function(Function::StringAt)),
    (".string", Keyword::Rewrite(Rewrite::String)),
    (".strlen", Keyword::Function(Function::StringLength)),
    (".struct", Keyword::Record(Layout::Struct)),
    (".tag", Keyword::Tag),
    (".tcount", Keyword::Function(Function::TokenCount)),
    (".time", Keyword::Variable(Variable::Time)),
    (".undef", Keyword::Undefine),
    (".undefine", Keyword::Undefine),
    (".union", Keyword::Record(Layout::Union)),
    (".version", Keyword::Variable(Variable::Version)),
    (".warning", Keyword::Message(Level::Warning)),
    (".word", Keyword::Data(Datum::Word)),
    (".xmatch", Keyword::Function(Function::ExactMatch)),
    (".xor", Keyword::Operator(LOGICAL_XOR)),
    (".zeropage", Keyword::Standard("ZEROPAGE")),
];

impl Keyword {
    #[inline]
    pub fn of(token: &Token) -> Option<Keyword> {
        match token.kind {
            KEYWORD | REWRITE => Some(KEYWORDS[token.value as usize].1),
            _ => None,
        }
    }

    #[inline]
    pub fn is_conditional(self) -> bool {
        matches!(self, Keyword::If(..) | Keyword::ElseIf | Keyword::Else | Keyword::EndIf)
    }
}

/// The name of a keyword's token.
pub fn spelling(token: &Token) -> &'static str {
    KEYWORDS[token.value as usize].0
}

/// The kind and value of the token for a word in any case.
pub fn find(word: &[u8]) -> Option<(Kind, i64)> {
    let index =
        KEYWORDS.binary_search_by(|(name, _)| name.bytes().cmp(word.iter().map(u8::to_ascii_lowercase))).ok()?;
    Some(match KEYWORDS[index].1 {
        Keyword::Operator(kind) => (kind, 0),
        Keyword::Rewrite(_) => (REWRITE, index as i64),
        _ => (KEYWORD, index as i64),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_sorted() {
        assert!(super::KEYWORDS.is_sorted_by_key(|(name, _)| name));
    }
}
