//! Reading the directives for debug information: `.file`, `.loc` and those that start with `.cfi_`.

use wes_core::{Cursor, Fallible, Kind, Name, Span, Token, error};
use wes_elf::{Cfi, FrameSections, FrameStart, LineFile, Loc, Pointer, View};

use super::Reader;
use super::data::long_number;
use super::expression::read_symbol;
use super::keywords::CfiName;
use crate::shared::pratt::Grammar;

/// A word that may follow the numbers of `.loc`.
#[derive(Clone, Copy)]
pub enum LocSetting {
    BasicBlock,
    PrologueEnd,
    EpilogueBegin,
    IsStatement,
    Isa,
    Discriminator,
    View,
}

impl Reader<'_> {
    /// `.file "name"`, or `.file number "folder" "name" md5 checksum`
    pub(super) fn file(&mut self, cursor: &mut Cursor) -> Fallible {
        if cursor.kind() == Kind::STRING {
            self.out.source_file(cursor.take().name());
            return Ok(());
        }
        let span = cursor.span();
        let number = self.count(cursor, "a file's number")?;
        let path = cursor.expect_kind(Kind::STRING, "a file's name in quotes", &self.out.asm.names)?.name();
        let mut file = LineFile { number, folder: None, path, checksum: None };
        if cursor.kind() == Kind::STRING {
            file.folder = Some(path);
            file.path = cursor.take().name();
        }
        if self.eat_word(cursor, b"md5") {
            let checksum = long_number(&self.out.asm, cursor);
            file.checksum = Some(checksum.ok_or_else(|| cursor.unexpected("a checksum", &self.out.asm.names))?);
        }
        self.out.line_file(file, span)
    }

    /// `.loc file line column settings...`
    pub(super) fn loc(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let file = self.count(cursor, "a file's number")?;
        let line = self.count(cursor, "a line's number")?;
        let mut loc = Loc { file, line, ..Loc::default() };
        if cursor.kind() == Kind::NUMBER {
            loc.column = Some(self.count(cursor, "a column")?);
        }
        while cursor.kind() == Kind::NAME {
            match self.loc_setting(cursor.take())? {
                LocSetting::BasicBlock => loc.marks.basic_block = true,
                LocSetting::PrologueEnd => loc.marks.prologue_end = true,
                LocSetting::EpilogueBegin => loc.marks.epilogue_begin = true,
                LocSetting::IsStatement => loc.is_statement = Some(self.number(cursor)? != 0),
                LocSetting::Isa => loc.isa = Some(self.count(cursor, "an instruction set")?),
                LocSetting::Discriminator => loc.discriminator = self.count(cursor, "a discriminator")?,
                LocSetting::View => loc.view = Some(self.view(cursor)?),
            }
        }
        self.out.locate(&loc, span)
    }

    #[inline]
    fn loc_setting(&mut self, word: Token) -> Fallible<LocSetting> {
        match self.loc_settings.get(word.name()) {
            Some(setting) => Ok(setting),
            None => self.find_loc_setting(word.name(), word.span),
        }
    }

    #[cold]
    fn find_loc_setting(&mut self, name: Name, span: Span) -> Fallible<LocSetting> {
        let setting = match self.out.asm.names.bytes(name) {
            b"basic_block" => LocSetting::BasicBlock,
            b"prologue_end" => LocSetting::PrologueEnd,
            b"epilogue_begin" => LocSetting::EpilogueBegin,
            b"is_stmt" => LocSetting::IsStatement,
            b"isa" => LocSetting::Isa,
            b"discriminator" => LocSetting::Discriminator,
            b"view" => LocSetting::View,
            _ => {
                return Err(error(span, "`.loc` has no such setting")
                    .help("choose basic_block, prologue_end, epilogue_begin, is_stmt, isa, discriminator or view"));
            }
        };
        self.loc_settings.insert(name, setting);
        Ok(setting)
    }

    #[inline]
    fn view(&mut self, cursor: &mut Cursor) -> Fallible<View> {
        if cursor.kind() == Kind::NAME {
            let (symbol, _) = read_symbol(&mut self.out.asm, cursor)?;
            return Ok(View::Symbol(symbol));
        }
        let view = if cursor.kind() == Kind(b'-') { View::Reset } else { View::Zero };
        if self.number(cursor)? != 0 {
            return Err(error(cursor.previous(), "a view is a symbol, 0 or -0"));
        }
        Ok(view)
    }

    pub(super) fn cfi(&mut self, name: CfiName, span: Span, cursor: &mut Cursor) -> Fallible {
        let takes_list = matches!(name, CfiName::Restore | CfiName::Undefined | CfiName::Escape);
        loop {
            let cfi = self.read_cfi(name, cursor)?;
            self.out.cfi(cfi, span)?;
            if !takes_list || cursor.at_end() {
                return Ok(());
            }
        }
    }

    fn read_cfi(&mut self, name: CfiName, cursor: &mut Cursor) -> Fallible<Cfi> {
        Ok(match name {
            CfiName::Sections => Cfi::Sections(self.frame_sections(cursor)?),
            CfiName::StartProc if self.eat_word(cursor, b"simple") => Cfi::StartProc(FrameStart::Simple),
            CfiName::StartProc => Cfi::StartProc(FrameStart::Usual),
            CfiName::EndProc => Cfi::EndProc,
            CfiName::DefCfa => Cfi::DefCfa(self.register(cursor)?, self.offset(cursor)?),
            CfiName::DefCfaRegister => Cfi::DefCfaRegister(self.register(cursor)?),
            CfiName::DefCfaOffset => Cfi::DefCfaOffset(self.offset(cursor)?),
            CfiName::AdjustCfaOffset => Cfi::AdjustCfaOffset(self.offset(cursor)?),
            CfiName::Offset => Cfi::Offset(self.register(cursor)?, self.offset(cursor)?),
            CfiName::RelOffset => Cfi::RelOffset(self.register(cursor)?, self.offset(cursor)?),
            CfiName::ValOffset => Cfi::ValOffset(self.register(cursor)?, self.offset(cursor)?),
            CfiName::Register => Cfi::Register(self.register(cursor)?, self.register(cursor)?),
            CfiName::Restore => Cfi::Restore(self.register(cursor)?),
            CfiName::Undefined => Cfi::Undefined(self.register(cursor)?),
            CfiName::SameValue => Cfi::SameValue(self.register(cursor)?),
            CfiName::RememberState => Cfi::RememberState,
            CfiName::RestoreState => Cfi::RestoreState,
            CfiName::ReturnColumn => Cfi::ReturnColumn(self.register(cursor)?),
            CfiName::SignalFrame => Cfi::SignalFrame,
            CfiName::Escape => {
                let byte = self.count(cursor, "a byte")?;
                cursor.eat(b',');
                Cfi::Escape(byte)
            }
            CfiName::Personality => Cfi::Personality(self.pointer(cursor)?),
            CfiName::Lsda => Cfi::Lsda(self.pointer(cursor)?),
        })
    }

    fn frame_sections(&mut self, cursor: &mut Cursor) -> Fallible<FrameSections> {
        let mut sections = FrameSections::default();
        while cursor.kind() == Kind::NAME {
            if self.eat_word(cursor, b".eh_frame") {
                sections.eh_frame = true;
            } else if self.eat_word(cursor, b".debug_frame") {
                sections.debug_frame = true;
            } else {
                return Err(cursor.unexpected("`.eh_frame` or `.debug_frame`", &self.out.asm.names));
            }
            cursor.eat(b',');
        }
        Ok(sections)
    }

    /// A register's name or DWARF's number for it, and any comma after that.
    fn register(&mut self, cursor: &mut Cursor) -> Fallible<u32> {
        cursor.eat(b'%');
        let register = match self.out.with_encoder(|encoder, asm| encoder.dwarf_register(asm, cursor)) {
            Some(register) => register,
            None => self.count(cursor, "a register's number")?,
        };
        cursor.eat(b',');
        Ok(register)
    }

    fn offset(&mut self, cursor: &mut Cursor) -> Fallible<i32> {
        cursor.eat(b'#');
        let (offset, span) = self.expressions.number(&mut self.out.asm, cursor)?;
        i32::try_from(offset).map_err(|_| error(span, "an offset must fit in 32 bits"))
    }

    /// `encoding, address`
    fn pointer(&mut self, cursor: &mut Cursor) -> Fallible<Option<Pointer>> {
        let encoding = self.count(cursor, "an encoding")?;
        if encoding == Pointer::OMITTED {
            return Ok(None);
        }
        let encoding_span = cursor.previous();
        cursor.expect(b',', &self.out.asm.names)?;
        let (target, _) = self.expressions.expression(&mut self.out.asm, cursor)?;
        Pointer::new(encoding, target, encoding_span).map(Some)
    }
}
