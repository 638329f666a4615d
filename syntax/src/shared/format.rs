//! The formatter for syntaxes that have a statement on each line.
//!
//! It changes white space at four places: before a line, after its label, after its first word and before its comment.
//! The widths are those that most of the file has already, so a file that is consistent stays as it is.

use std::ops::Range;

use wes_core::outline::{Class, Effect, FirstColumn, Line, Outline, Piece};

const TAB: usize = 8;
/// No indentation or column beyond this is taken as a file's habit, and blocks indent no deeper than it.
const WIDEST: usize = 120;

/// The column after `text`, which starts at `column`.
fn advance(column: usize, text: &[u8]) -> usize {
    text.iter().fold(column, |column, &byte| match byte {
        b'\t' => (column / TAB + 1) * TAB,
        0x80..0xc0 => column,
        _ => column + 1,
    })
}

/// The candidate that most items agree with. The first of equals wins.
fn commonest<C: Copy + Ord, T>(mut candidates: Vec<C>, items: &[T], agrees: impl Fn(C, &T) -> bool) -> Option<C> {
    candidates.sort_unstable();
    candidates.dedup();
    candidates.into_iter().rev().max_by_key(|&candidate| items.iter().filter(|item| agrees(candidate, item)).count())
}

/// What stands between a statement's first word and its operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    /// Spaces, at least one, up to this width.
    Width(usize),
    Tab,
}

impl Gap {
    fn after(self, word: usize) -> &'static [u8] {
        match self {
            Gap::Width(width) => &[b' '; WIDEST][..width.saturating_sub(word).max(1)],
            Gap::Tab => b"\t",
        }
    }
}

/// A line, divided at the places where white space may change.
struct Parts<'a> {
    line: &'a Line,
    labels: &'a [Piece],
    statement: &'a [Piece],
    comment: Option<&'a Piece>,
    /// How many blocks it is inside.
    depth: usize,
    /// It opens, divides or closes a block.
    is_edge: bool,
}

fn whole(pieces: &[Piece]) -> Range<usize> {
    pieces.first().zip(pieces.last()).map_or(0..0, |(first, last)| first.range.start..last.range.end)
}

fn divide(outline: &Outline) -> Vec<Parts<'_>> {
    let mut depth = 0usize;
    let divide = |line| {
        let pieces = outline.pieces_of(line);
        let comment = pieces.last().filter(|last| last.class == Class::Comment);
        let (labels, statement) = pieces[..pieces.len() - usize::from(comment.is_some())].split_at(line.label_pieces);
        let before = depth;
        let mut own = depth;
        let mut is_edge = false;
        for piece in statement {
            let Class::Directive(effect) = piece.class else { continue };
            match effect {
                Effect::Opens | Effect::OpensBody | Effect::OpensMacro | Effect::OpensScope => depth += 1,
                Effect::Closes | Effect::ClosesBody => depth = depth.saturating_sub(1),
                Effect::Divides => own = before.saturating_sub(1),
                _ => continue,
            }
            own = own.min(depth);
            is_edge = true;
        }
        Parts { line, labels, statement, comment, depth: own, is_edge }
    };
    outline.lines.iter().map(divide).collect()
}

struct Formatter<'a> {
    text: &'a [u8],
    first_column: FirstColumn,
    /// Of an instruction outside any block.
    indent: &'a [u8],
    gap: Gap,
}

pub fn format(text: &[u8], outline: &Outline) -> Vec<u8> {
    let lines = divide(outline);
    let mut formatter = Formatter { text, first_column: outline.first_column, indent: b"    ", gap: Gap::Width(0) };
    formatter.learn_habits(&lines);
    let newline: &[u8] = if text.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r")) {
        b"\r\n"
    } else {
        b"\n"
    };
    let mut out = Vec::with_capacity(text.len() + text.len() / 8);
    let mut code = Vec::new();
    let mut rest = &lines[..];
    while !rest.is_empty() {
        // Things line up within a paragraph.
        let (paragraph, after) =
            rest.split_at(rest.iter().position(|parts| parts.line.pieces.is_empty()).map_or(rest.len(), |at| at + 1));
        code.clear();
        let after_labels = formatter.column_after_labels(paragraph);
        let ends: Vec<usize> = paragraph.iter().map(|parts| formatter.code(parts, after_labels, &mut code)).collect();
        let code_of = |index: usize| &code[index.checked_sub(1).map_or(0, |previous| ends[previous])..ends[index]];
        let comments = formatter.trailing_comments(paragraph);
        let widths: Vec<(usize, usize)> =
            comments.iter().map(|&(index, column)| (advance(0, code_of(index)), column)).collect();
        let columns = widths.iter().map(|&(_, column)| column.min(WIDEST)).collect();
        let column = commonest(columns, &widths, |column, &(width, own)| own == column.max(width + 1)).unwrap_or(0);
        let mut comments = comments.iter().peekable();
        let mut last_column = 0;
        for (index, parts) in paragraph.iter().enumerate() {
            let start = out.len();
            let is_trailing = comments.next_if(|(own, _)| *own == index).is_some();
            out.extend_from_slice(code_of(index));
            if let Some(comment) = parts.comment.filter(|_| !parts.is_kept()) {
                let old = formatter.blank_before(parts, comment);
                if is_trailing {
                    last_column = column.max(advance(0, &out[start..]) + 1);
                }
                match old {
                    _ if is_trailing || formatter.continues_comment(paragraph, index) => {
                        formatter.pad(&mut out, start, last_column, old)
                    }
                    [] => {}
                    _ => formatter.indent(parts.depth, false, &mut out),
                }
                out.extend_from_slice(&text[comment.range.clone()]);
            }
            let end = &text[parts.line.range.end..];
            out.extend_from_slice(memchr::memchr(b'\n', end).map_or(newline, |at| &end[..=at]));
        }
        rest = after;
    }
    out
}

impl Parts<'_> {
    /// Whether all from the first word to the line's end stays as it is.
    fn is_kept(&self) -> bool {
        self.line.has_text || self.line.is_continued
    }
}

impl<'a> Formatter<'a> {
    fn blank_before(&self, parts: &Parts, piece: &Piece) -> &'a [u8] {
        let earlier = parts.labels.iter().chain(parts.statement).rfind(|other| other.range.end <= piece.range.start);
        &self.text[earlier.map_or(parts.line.range.start, |other| other.range.end)..piece.range.start]
    }

    fn column_of(&self, parts: &Parts, piece: &Piece) -> usize {
        advance(0, &self.text[parts.line.range.start..piece.range.start])
    }

    /// The length of a line's instruction and what follows it, if there are operands.
    fn operand_gap(&self, parts: &Parts) -> Option<(usize, &'a [u8])> {
        let [word, operand, ..] = parts.statement else { return None };
        let gap = &self.text[word.range.end..operand.range.start];
        (word.class == Class::Instruction && !gap.is_empty() && !parts.is_kept()).then_some((word.range.len(), gap))
    }

    fn learn_habits(&mut self, lines: &[Parts]) {
        let is_plain = |parts: &&Parts| {
            parts.labels.is_empty()
                && !parts.line.is_continued
                && self.level(parts.depth, false) == 1
                && parts.statement.first().is_some_and(|first| first.class == Class::Instruction)
        };
        let indents = lines.iter().filter(is_plain).map(|parts| self.blank_before(parts, &parts.statement[0]));
        let indents: Vec<&[u8]> = indents.collect();
        let is_regular =
            |indent: &&[u8]| (1..=WIDEST / 4).contains(&indent.len()) && indent.iter().all(|&byte| byte == indent[0]);
        let candidates = indents.iter().copied().filter(is_regular).collect();
        self.indent = commonest(candidates, &indents, |candidate, indent| candidate == *indent).unwrap_or(self.indent);

        let gaps: Vec<(usize, &[u8])> = lines.iter().filter_map(|parts| self.operand_gap(parts)).collect();
        let habit = |&(word, gap): &(usize, &[u8])| match gap {
            b" " => Gap::Width(0),
            _ if gap.contains(&b'\t') => Gap::Tab,
            _ => Gap::Width((word + gap.len()).min(WIDEST / 4)),
        };
        self.gap = commonest(gaps.iter().map(habit).collect(), &gaps, |habit, &(word, gap)| habit.after(word) == gap)
            .unwrap_or(self.gap);
    }

    /// How many steps a line is indented. The first block's own lines stand in the margin, where a syntax allows that.
    fn level(&self, depth: usize, may_be_in_margin: bool) -> usize {
        match self.first_column {
            FirstColumn::Label => depth + 1,
            _ => depth.max((!may_be_in_margin).into()),
        }
    }

    fn indentation(&self, depth: usize, may_be_in_margin: bool) -> impl Iterator<Item = u8> + use<> {
        let step = if self.indent[0] == b'\t' { 1 } else { self.indent.len().min(4) };
        let width =
            self.level(depth, may_be_in_margin).checked_sub(1).map_or(0, |more| self.indent.len() + more * step);
        std::iter::repeat_n(self.indent[0], width.min(WIDEST))
    }

    fn indent(&self, depth: usize, may_be_in_margin: bool, out: &mut Vec<u8>) {
        out.extend(self.indentation(depth, may_be_in_margin));
    }

    /// Where a line's instruction would start if it had no label.
    fn column(&self, parts: &Parts) -> usize {
        self.indentation(parts.depth, false).fold(0, |column, byte| advance(column, &[byte]))
    }

    /// Where statements start after a label, if this paragraph is a table with a column of its own.
    fn column_after_labels(&self, paragraph: &[Parts]) -> Option<usize> {
        let measure = |parts: &Parts| {
            let first = parts.statement.first()?;
            let label = &self.text[whole(parts.labels)];
            let own = (!label.is_empty()).then(|| (advance(0, label), self.column_of(parts, first)));
            (!parts.line.is_continued).then(|| (own, self.column(parts)))
        };
        let lines: Vec<_> = paragraph.iter().filter_map(measure).collect();
        let columns = lines.iter().filter_map(|(own, _)| Some(Some(own.as_ref()?.1.min(WIDEST))));
        let agrees = |column: Option<usize>, &(own, usual): &(Option<(usize, usize)>, usize)| match own {
            Some((label, own)) => own == column.unwrap_or(usual).max(label + 1),
            None => column.is_none(),
        };
        commonest(columns.chain([None]).collect(), &lines, agrees).flatten()
    }

    /// Goes on to a column, or by one space if that is past. The `old` white space is used if it gets there.
    fn pad(&self, out: &mut Vec<u8>, line_start: usize, column: usize, old: &[u8]) {
        let here = advance(0, &out[line_start..]);
        if advance(here, old) == column && !old.is_empty() {
            out.extend_from_slice(old);
        } else if self.indent[0] == b'\t' && column.is_multiple_of(TAB) && here < column {
            out.extend(std::iter::repeat_n(b'\t', column / TAB - here / TAB));
        } else {
            out.extend(std::iter::repeat_n(b' ', column.saturating_sub(here).max(1)));
        }
    }

    /// Appends a line without a comment that may move, and returns the new length.
    fn code(&self, parts: &Parts, after_labels: Option<usize>, out: &mut Vec<u8>) -> usize {
        let text = self.text;
        let line = parts.line;
        let start = out.len();
        if line.is_continued {
            let kept = &text[line.range.clone()];
            out.extend_from_slice(if line.has_text { kept } else { kept.trim_ascii_end() });
            return out.len();
        }
        out.extend_from_slice(&text[whole(parts.labels)]);
        let Some(first) = parts.statement.first() else {
            out.extend_from_slice(if line.has_text { &text[whole(parts.labels).end..line.range.end] } else { &[] });
            return out.len();
        };
        let old = self.blank_before(parts, first);
        let is_in_margin = first.range.start == line.range.start;
        match (first.class, self.first_column) {
            _ if !parts.labels.is_empty() => self.pad(out, start, after_labels.unwrap_or(self.column(parts)), old),
            (Class::Constant, FirstColumn::Label) => {}
            (_, FirstColumn::Label) | (Class::Call, FirstColumn::MaybeLabel) if is_in_margin => {}
            (Class::Constant, _) => self.indent(parts.depth, true, out),
            (Class::Directive(_) | Class::Mark, _) => self.indent(parts.depth, parts.is_edge || is_in_margin, out),
            _ => self.indent(parts.depth, false, out),
        }
        let end = if line.has_text { line.range.end } else { whole(parts.statement).end };
        match self.operand_gap(parts) {
            Some((word, _)) => {
                let operands = parts.statement[1].range.start..end;
                out.extend([&text[first.range.clone()], self.gap.after(word), &text[operands]].into_iter().flatten());
            }
            None => out.extend_from_slice(&text[first.range.start..end]),
        }
        out.len()
    }

    /// The lines that have both code and a comment that may move, each with that comment's column.
    fn trailing_comments(&self, paragraph: &[Parts]) -> Vec<(usize, usize)> {
        let trailing = |(index, parts): (usize, &Parts)| {
            let comment = parts.comment.filter(|_| parts.line.pieces.len() > 1 && !parts.is_kept())?;
            Some((index, self.column_of(parts, comment)))
        };
        paragraph.iter().enumerate().filter_map(trailing).collect()
    }

    /// Whether a line is a comment that starts right under one which follows code.
    fn continues_comment(&self, paragraph: &[Parts], index: usize) -> bool {
        let column =
            |parts: &Parts| parts.comment.filter(|_| !parts.is_kept()).map(|comment| self.column_of(parts, comment));
        let mut above =
            paragraph[..index].iter().rev().take(WIDEST).take_while(|above| column(above) == column(&paragraph[index]));
        above.any(|above| above.line.pieces.len() > 1)
    }
}
