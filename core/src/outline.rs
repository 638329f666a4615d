//! What a file looks like without assembling it: enough to indent it, colour it and find the word under a cursor.

use std::ops::Range;

/// What a directive does to the text around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    None,
    /// Opens a block, as a conditional does.
    Opens,
    /// Ends one branch and starts the next.
    Divides,
    /// Closes a block.
    Closes,
    /// Opens a body that is collected rather than assembled.
    OpensBody,
    /// Opens a body. The name before or after it is the macro's, and the others are parameters.
    OpensMacro,
    /// Opens a block that the name before or after it stands for.
    OpensScope,
    /// Closes a body that was collected.
    ClosesBody,
    /// Defines a macro on this one line.
    DefinesMacro,
    /// Gives the name before it a value.
    Assigns,
    /// Its operands are text, which the lexer may misread.
    TakesText,
}

/// What a piece of text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A name that is defined as an address.
    Label,
    /// A name that is given a value.
    Constant,
    /// A mnemonic of the CPU.
    Instruction,
    /// A word of the syntax.
    Directive(Effect),
    /// Any other word that starts a statement: a macro, a member of a structure, or data.
    Call,
    /// Any other name.
    Name,
    /// A number.
    Number,
    /// A string or a character.
    String,
    /// Punctuation.
    Mark,
    /// A comment, with its marks.
    Comment,
    /// Text that is no token.
    Invalid,
}

/// A token or a comment.
#[derive(Clone, Debug)]
pub struct Piece {
    /// What it is.
    pub class: Class,
    /// In the file's bytes.
    pub range: Range<usize>,
}

/// A line of the file.
#[derive(Clone, Debug)]
pub struct Line {
    /// In the file's bytes, without the line's end.
    pub range: Range<usize>,
    /// In [`Outline::pieces`].
    pub pieces: Range<usize>,
    /// How many of its pieces come before the statement: labels and their colons.
    pub label_pieces: usize,
    /// It continues a comment or a statement.
    pub is_continued: bool,
    /// White space after the statement's first word may be part of an operand.
    pub has_text: bool,
}

/// What it means when a word without a colon stands in the first column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FirstColumn {
    /// It means the same as anywhere else.
    #[default]
    Nothing,
    /// It may be a label, unless it is an instruction or a directive.
    MaybeLabel,
    /// It is a label.
    Label,
}

/// One file, divided into lines and pieces.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// In the order of the text.
    pub pieces: Vec<Piece>,
    /// Every line, empty ones too.
    pub lines: Vec<Line>,
    /// The syntax's rule for a word that starts a line.
    pub first_column: FirstColumn,
    /// In a macro's body, a parameter has a backslash before it.
    pub marks_parameters: bool,
}

impl Outline {
    /// The lines of a text, with no pieces.
    pub fn of_lines(text: &[u8]) -> Self {
        let mut outline = Self::default();
        let mut start = 0;
        for line in text.split(|&byte| byte == b'\n') {
            let range = start..start + line.strip_suffix(b"\r").unwrap_or(line).len();
            outline.lines.push(Line { range, pieces: 0..0, label_pieces: 0, is_continued: false, has_text: false });
            start += line.len() + 1;
        }
        outline
    }

    /// The pieces of one line.
    pub fn pieces_of(&self, line: &Line) -> &[Piece] {
        &self.pieces[line.pieces.clone()]
    }
}
