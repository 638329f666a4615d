//! What the first word of a statement means.

use wes_core::{BinaryOp, Binding, Mnemonic};
use wes_elf::{CommonKind, Visibility};

use crate::shared::conditional::Sense;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Instruction(Mnemonic),
    Directive(Directive),
    /// One of the CPU's directives, by its place in their list.
    OfCpu(u16),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    /// Each size is in bytes.
    Integers(u8),
    Octa,
    Floats(u8),
    Strings {
        size: u8,
        ending: Ending,
    },
    Uleb128,
    Sleb128,
    Rel31,
    Space(u8),
    Fill,
    Nop,
    Incbin,
    Align {
        is_power: bool,
        fill_size: u8,
    },
    /// As `.p2align`, but 0 means a word.
    DefaultAlign,
    Even,
    Org,
    Reloc,

    Section,
    PushSection,
    PopSection,
    Previous,
    /// `.text`, `.data` or `.bss`.
    Standard,
    Subsection,
    Struct,
    Ident,

    Set,
    Equiv,
    Eqv,
    Bind(Binding),
    Visibility(Visibility),
    Type,
    Size,
    Common(CommonKind),
    WeakRef,

    If(Test),
    ElseIf,
    Else,
    EndIf,
    Macro,
    EndMacro,
    ExitMacro,
    PurgeMacro,
    AlternateMacros,
    NoAlternateMacros,
    Repeat,
    Iterate(Over),
    EndRepeat,
    Include,
    End,

    File,
    Loc,
    LineMarker,
    Cfi(CfiName),

    Error,
    Warning,
    Print,
    Fail,
    List,
    NoList,
    /// It changes nothing in an object.
    Inert,
    Unsupported,
}

impl Directive {
    #[inline]
    pub fn is_conditional(self) -> bool {
        matches!(self, Directive::If(_) | Directive::ElseIf | Directive::Else | Directive::EndIf)
    }
}

/// What follows the bytes of a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Nothing,
    Zero,
}

/// What an iteration goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Over {
    /// `.irp`
    Arguments,
    /// `.irpc`
    Characters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// The value, compared with zero.
    Compare(BinaryOp),
    Defined(Sense),
    Blank(Sense),
    SameText(Sense),
    SameString(Sense),
}

/// What follows `.cfi_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CfiName {
    Sections,
    StartProc,
    EndProc,
    DefCfa,
    DefCfaRegister,
    DefCfaOffset,
    AdjustCfaOffset,
    Offset,
    RelOffset,
    ValOffset,
    Register,
    Restore,
    Undefined,
    SameValue,
    RememberState,
    RestoreState,
    ReturnColumn,
    SignalFrame,
    Escape,
    Personality,
    Lsda,
}

/// Each directive after its names, which lack their dots.
#[rustfmt::skip]
const DIRECTIVES: &[(&str, Directive)] = {
    use Directive::*;
    &[
        ("byte dc.b", Integers(1)), ("2byte hword short dc dc.w", Integers(2)),
        ("4byte word long int dc.l dc.a", Integers(4)), ("8byte quad", Integers(8)), ("octa", Octa),
        ("float16", Floats(2)), ("float single dc.s", Floats(4)), ("double dc.d", Floats(8)),
        ("ascii", Strings { size: 1, ending: Ending::Nothing }),
        ("asciz string string8", Strings { size: 1, ending: Ending::Zero }),
        ("string16", Strings { size: 2, ending: Ending::Zero }),
        ("string32", Strings { size: 4, ending: Ending::Zero }),
        ("string64", Strings { size: 8, ending: Ending::Zero }),
        ("uleb128", Uleb128), ("sleb128", Sleb128), ("rel31", Rel31),
        ("space skip zero ds.b dcb.b", Space(1)), ("ds ds.w dcb dcb.w", Space(2)), ("ds.l ds.s dcb.l", Space(4)),
        ("ds.d", Space(8)), ("fill", Fill), ("nop", Nop), ("incbin", Incbin), ("align", DefaultAlign), ("even", Even),
        ("p2align", Align { is_power: true, fill_size: 1 }), ("balign", Align { is_power: false, fill_size: 1 }),
        ("p2alignw", Align { is_power: true, fill_size: 2 }), ("balignw", Align { is_power: false, fill_size: 2 }),
        ("p2alignl", Align { is_power: true, fill_size: 4 }), ("balignl", Align { is_power: false, fill_size: 4 }),
        ("org", Org), ("reloc", Reloc),

        ("section sect", Section), ("pushsection", PushSection), ("popsection", PopSection), ("previous", Previous),
        ("text data bss", Standard), ("subsection", Subsection), ("struct offset", Struct), ("ident", Ident),

        ("set equ", Set), ("equiv", Equiv), ("eqv", Eqv), ("global globl xdef", Bind(Binding::Global)),
        ("weak", Bind(Binding::Weak)), ("local", Bind(Binding::Local)),
        ("internal", Visibility(self::Visibility::Internal)),
        ("hidden", Visibility(self::Visibility::Hidden)), ("protected", Visibility(self::Visibility::Protected)),
        ("type", Type), ("size", Size),
        ("comm common", Common(CommonKind::Shared)), ("lcomm", Common(CommonKind::Local)), ("weakref", WeakRef),

        ("if ifne", If(Test::Compare(BinaryOp::NotEqual))), ("ifeq", If(Test::Compare(BinaryOp::Equal))),
        ("iflt", If(Test::Compare(BinaryOp::Less))), ("ifle", If(Test::Compare(BinaryOp::LessEqual))),
        ("ifgt", If(Test::Compare(BinaryOp::Greater))), ("ifge", If(Test::Compare(BinaryOp::GreaterEqual))),
        ("ifdef", If(Test::Defined(Sense::Holds))), ("ifndef ifnotdef", If(Test::Defined(Sense::Fails))),
        ("ifb", If(Test::Blank(Sense::Holds))), ("ifnb", If(Test::Blank(Sense::Fails))),
        ("ifc", If(Test::SameText(Sense::Holds))), ("ifnc", If(Test::SameText(Sense::Fails))),
        ("ifeqs", If(Test::SameString(Sense::Holds))), ("ifnes", If(Test::SameString(Sense::Fails))),
        ("elseif", ElseIf), ("else elsec", Else), ("endif endc", EndIf),
        ("macro", Macro), ("endm", EndMacro), ("exitm mexit", ExitMacro), ("purgem", PurgeMacro),
        ("altmacro", AlternateMacros), ("noaltmacro", NoAlternateMacros), ("rept rep", Repeat),
        ("irp irep", Iterate(Over::Arguments)), ("irpc irepc", Iterate(Over::Characters)),
        ("endr", EndRepeat), ("include", Include), ("end", End),

        ("file", File), ("loc", Loc), ("linefile", LineMarker),
        ("cfi_sections", Cfi(CfiName::Sections)), ("cfi_startproc", Cfi(CfiName::StartProc)),
        ("cfi_endproc", Cfi(CfiName::EndProc)), ("cfi_def_cfa", Cfi(CfiName::DefCfa)),
        ("cfi_def_cfa_register", Cfi(CfiName::DefCfaRegister)), ("cfi_def_cfa_offset", Cfi(CfiName::DefCfaOffset)),
        ("cfi_adjust_cfa_offset", Cfi(CfiName::AdjustCfaOffset)), ("cfi_offset", Cfi(CfiName::Offset)),
        ("cfi_rel_offset", Cfi(CfiName::RelOffset)), ("cfi_val_offset", Cfi(CfiName::ValOffset)),
        ("cfi_register", Cfi(CfiName::Register)), ("cfi_restore", Cfi(CfiName::Restore)),
        ("cfi_undefined", Cfi(CfiName::Undefined)), ("cfi_same_value", Cfi(CfiName::SameValue)),
        ("cfi_remember_state", Cfi(CfiName::RememberState)), ("cfi_restore_state", Cfi(CfiName::RestoreState)),
        ("cfi_return_column", Cfi(CfiName::ReturnColumn)), ("cfi_signal_frame", Cfi(CfiName::SignalFrame)),
        ("cfi_escape", Cfi(CfiName::Escape)), ("cfi_personality", Cfi(CfiName::Personality)),
        ("cfi_lsda", Cfi(CfiName::Lsda)),

        ("error err abort", Error), ("warning", Warning), ("print", Print), ("fail", Fail),
        ("list", List), ("nolist", NoList),
        ("extern xref func endfunc addrsig addrsig_sym line title sbttl ttl psize eject page nopage plen llen spc", Inert),
        ("symver stabs stabn stabd desc version linkonce vtable_entry vtable_inherit gnu_attribute tls_common mri nops \
          attach_to_group loc_mark_labels bundle_align_mode bundle_lock bundle_unlock extend ldouble packed bfloat16 \
          float16_format dc.x dcb.d dcb.s dcb.x ds.p ds.x rva cfi_label cfi_window_save cfi_val_encoded_addr", Unsupported),
    ]
};

/// `name` is in lower case, with its dot.
pub fn find_directive(name: &[u8]) -> Option<Directive> {
    let name = name.strip_prefix(b".")?;
    let has_name = |names: &str| names.as_bytes().split(|&byte| byte == b' ').any(|known| known == name);
    DIRECTIVES.iter().find(|(names, _)| has_name(names)).map(|&(_, directive)| directive)
}

/// With their dots.
pub fn directive_names() -> impl Iterator<Item = String> {
    let usable = DIRECTIVES.iter().filter(|(_, directive)| *directive != Directive::Unsupported);
    usable.flat_map(|(names, _)| names.split(' ')).map(|name| format!(".{name}"))
}
