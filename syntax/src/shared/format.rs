//! The formatter for syntaxes that have a statement on each line.
//!
//! It changes white space at four places: before a line, after its label, after its first word and before its comment.
//! The widths are those that most of the file has already, so a file that is consistent stays as it is.

use std::ops::Range;

use wes_core::outline::{Class, Effect, FirstColumn, Line, Outline, Piece};

const TAB: usize = 8;
/// No indentation or column beyond this is taken as a file's habit, and blocks indent no deeper than it.
const WIDEST: usize = 120;
/// The same limit for the indentation of an instruction, and for the column of its operands.
const WIDEST_INDENT: usize = 30;
/// A block indents its lines by at most this many spaces.
const WIDEST_STEP: usize = 4;

/// The column after `text`, which starts at `column`.
fn advance(column: usize, text: &[u8]) -> usize {
    text.iter().fold(column, |column, &byte| match byte {
        b'\t' => (column / TAB + 1) * TAB,
        // The later bytes of a character in UTF-8.
        0x80..0xc0 => column,
        _ => column + 1,
    })
}

/// The candidate that most items agree with. The first of equals wins.
fn commonest<C: Copy + Ord, T>(mut candidates: Vec<C>, items: &[T], agrees: impl Fn(C, &T) -> bool) -> Option<C> {
    candidates.sort_unstable();
    candidates.dedup();
    let votes = |&candidate: &C| items.iter().filter(|item| agrees(candidate, item)).count();
    candidates.into_iter().rev().max_by_key(votes)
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
struct DividedLine<'a> {
    line: &'a Line,
    labels: &'a [Piece],
    statement: &'a [Piece],
    comment: Option<&'a Piece>,
    /// How many blocks it is inside.
    depth: usize,
    /// It opens, divides or closes a block.
    is_edge: bool,
}

/// The text from the first piece to the last.
fn whole(pieces: &[Piece]) -> Range<usize> {
    match (pieces.first(), pieces.last()) {
        (Some(first), Some(last)) => first.range.start..last.range.end,
        _ => 0..0,
    }
}

fn divide(outline: &Outline) -> Vec<DividedLine<'_>> {
    let mut lines = Vec::with_capacity(outline.lines.len());
    let mut open_blocks = 0usize;
    for line in &outline.lines {
        let (code, comment) = match outline.pieces_of(line) {
            [code @ .., last] if last.class == Class::Comment => (code, Some(last)),
            code => (code, None),
        };
        let (labels, statement) = code.split_at(line.label_pieces);
        let depth_before = open_blocks;
        let mut depth = open_blocks;
        let mut is_edge = false;
        for piece in statement {
            let Class::Directive(effect) = piece.class else { continue };
            match effect {
                Effect::Opens | Effect::OpensBody | Effect::OpensMacro | Effect::OpensScope => open_blocks += 1,
                Effect::Closes | Effect::ClosesBody => open_blocks = open_blocks.saturating_sub(1),
                Effect::Divides => depth = depth_before.saturating_sub(1),
                _ => continue,
            }
            depth = depth.min(open_blocks);
            is_edge = true;
        }
        lines.push(DividedLine { line, labels, statement, comment, depth, is_edge });
    }
    lines
}

/// Whether a line may start in column 1.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Margin {
    Allowed,
    Forbidden,
}

/// The width of something, and the column where the source has what follows it.
#[derive(Clone, Copy)]
struct Spacing {
    width: usize,
    next_column: usize,
}

impl Spacing {
    /// Whether aligning what follows at `column` would leave it where it is.
    fn agrees_with(self, column: usize) -> bool {
        self.next_column == column.max(self.width + 1)
    }
}

struct Formatter<'a> {
    text: &'a [u8],
    first_column: FirstColumn,
    /// Of an instruction outside any block.
    indent: &'a [u8],
    gap: Gap,
    /// For a last line that has no line end.
    newline: &'a [u8],
}

/// Puts the white space of one file in order.
pub fn format(text: &[u8], outline: &Outline) -> Vec<u8> {
    let lines = divide(outline);
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let newline: &[u8] = if first_line.ends_with(b"\r") { b"\r\n" } else { b"\n" };
    let mut formatter =
        Formatter { text, first_column: outline.first_column, indent: b"    ", gap: Gap::Width(0), newline };
    formatter.learn_indent(&lines);
    formatter.learn_gap(&lines);
    let mut out = Vec::with_capacity(text.len() + text.len() / 8);
    // Things line up within a paragraph, which ends with an empty line.
    for paragraph in lines.split_inclusive(|parts| parts.line.pieces.is_empty()) {
        formatter.paragraph(paragraph, &mut out);
    }
    out
}

impl DividedLine<'_> {
    /// Whether all from the first word to the line's end stays as it is.
    fn is_kept(&self) -> bool {
        self.line.has_text || self.line.is_continued
    }

    /// Its comment, if that may move.
    fn movable_comment(&self) -> Option<&Piece> {
        if self.is_kept() { None } else { self.comment }
    }

    /// Whether it has more than a comment.
    fn has_code(&self) -> bool {
        !self.labels.is_empty() || !self.statement.is_empty()
    }
}

impl<'a> Formatter<'a> {
    fn paragraph(&self, paragraph: &[DividedLine], out: &mut Vec<u8>) {
        // The comments' column depends on the width of the formatted code, so all code is formatted first.
        let after_labels = self.column_after_labels(paragraph);
        let mut all_code = Vec::new();
        let mut code_ranges = Vec::with_capacity(paragraph.len());
        let mut trailing_comments = Vec::new();
        for parts in paragraph {
            let start = all_code.len();
            self.code(parts, after_labels, &mut all_code);
            code_ranges.push(start..all_code.len());
            if parts.has_code()
                && let Some(comment) = parts.movable_comment()
            {
                let width = advance(0, &all_code[start..]);
                trailing_comments.push(Spacing { width, next_column: self.column_of(parts, comment) });
            }
        }
        let columns = trailing_comments.iter().map(|spacing| spacing.next_column.min(WIDEST)).collect();
        let column = commonest(columns, &trailing_comments, |column, spacing| spacing.agrees_with(column)).unwrap_or(0);

        let mut last_column = 0;
        for (index, parts) in paragraph.iter().enumerate() {
            let start = out.len();
            out.extend_from_slice(&all_code[code_ranges[index].clone()]);
            if let Some(comment) = parts.movable_comment() {
                let old = self.blank_before(parts, comment);
                if parts.has_code() {
                    last_column = column.max(advance(0, &out[start..]) + 1);
                    self.pad(out, start, last_column, old);
                } else if self.continues_comment(paragraph, index) {
                    self.pad(out, start, last_column, old);
                } else if !old.is_empty() {
                    self.indent(parts.depth, Margin::Forbidden, out);
                }
                out.extend_from_slice(&self.text[comment.range.clone()]);
            }
            out.extend_from_slice(self.line_end(parts.line));
        }
    }

    fn line_end(&self, line: &Line) -> &'a [u8] {
        let rest = &self.text[line.range.end..];
        memchr::memchr(b'\n', rest).map_or(self.newline, |feed| &rest[..=feed])
    }

    fn blank_before(&self, parts: &DividedLine, piece: &Piece) -> &'a [u8] {
        let earlier = parts.labels.iter().chain(parts.statement).rfind(|other| other.range.end <= piece.range.start);
        &self.text[earlier.map_or(parts.line.range.start, |other| other.range.end)..piece.range.start]
    }

    fn column_of(&self, parts: &DividedLine, piece: &Piece) -> usize {
        advance(0, &self.text[parts.line.range.start..piece.range.start])
    }

    /// The length of a line's instruction and what follows it, if there are operands.
    fn operand_gap(&self, parts: &DividedLine) -> Option<(usize, &'a [u8])> {
        let [word, operand, ..] = parts.statement else { return None };
        let gap = &self.text[word.range.end..operand.range.start];
        if word.class != Class::Instruction || gap.is_empty() || parts.is_kept() {
            return None;
        }
        Some((word.range.len(), gap))
    }

    /// Adopts the indentation that most instructions outside blocks have.
    fn learn_indent(&mut self, lines: &[DividedLine]) {
        let mut indents = Vec::new();
        for parts in lines {
            if let Some(first) = parts.statement.first()
                && first.class == Class::Instruction
                && parts.labels.is_empty()
                && !parts.line.is_continued
                && self.level(parts.depth, Margin::Forbidden) == 1
            {
                indents.push(self.blank_before(parts, first));
            }
        }
        let is_regular = |indent: &&[u8]| {
            (1..=WIDEST_INDENT).contains(&indent.len()) && indent.iter().all(|&byte| byte == indent[0])
        };
        let candidates = indents.iter().copied().filter(is_regular).collect();
        self.indent = commonest(candidates, &indents, |candidate, indent| candidate == *indent).unwrap_or(self.indent);
    }

    /// Adopts the gap that most instructions have before their operands.
    fn learn_gap(&mut self, lines: &[DividedLine]) {
        let gaps: Vec<(usize, &[u8])> = lines.iter().filter_map(|parts| self.operand_gap(parts)).collect();
        let habit = |&(word, gap): &(usize, &[u8])| match gap {
            b" " => Gap::Width(0),
            _ if gap.contains(&b'\t') => Gap::Tab,
            _ => Gap::Width((word + gap.len()).min(WIDEST_INDENT)),
        };
        self.gap = commonest(gaps.iter().map(habit).collect(), &gaps, |habit, &(word, gap)| habit.after(word) == gap)
            .unwrap_or(self.gap);
    }

    /// How many steps a line is indented. The first block's own lines stand in the margin, where a syntax allows that.
    fn level(&self, depth: usize, margin: Margin) -> usize {
        match self.first_column {
            FirstColumn::Label => depth + 1,
            _ if margin == Margin::Allowed => depth,
            _ => depth.max(1),
        }
    }

    fn indentation(&self, depth: usize, margin: Margin) -> impl Iterator<Item = u8> + use<> {
        let step = if self.indent[0] == b'\t' { 1 } else { self.indent.len().min(WIDEST_STEP) };
        let width = match self.level(depth, margin) {
            0 => 0,
            level => self.indent.len() + (level - 1) * step,
        };
        std::iter::repeat_n(self.indent[0], width.min(WIDEST))
    }

    fn indent(&self, depth: usize, margin: Margin, out: &mut Vec<u8>) {
        out.extend(self.indentation(depth, margin));
    }

    /// Where a line's instruction would start if it had no label.
    fn column(&self, parts: &DividedLine) -> usize {
        self.indentation(parts.depth, Margin::Forbidden).fold(0, |column, byte| advance(column, &[byte]))
    }

    /// Where statements start after a label, if this paragraph is a table with a column of its own.
    fn column_after_labels(&self, paragraph: &[DividedLine]) -> Option<usize> {
        // For each statement: its label's spacing, if it has a label, and its column without one.
        let mut statements = Vec::new();
        // `None` is the candidate for no common column.
        let mut candidates = vec![None];
        for parts in paragraph.iter().filter(|parts| !parts.line.is_continued) {
            let Some(first) = parts.statement.first() else { continue };
            let label = &self.text[whole(parts.labels)];
            let mut spacing = None;
            if !label.is_empty() {
                let next_column = self.column_of(parts, first);
                spacing = Some(Spacing { width: advance(0, label), next_column });
                candidates.push(Some(next_column.min(WIDEST)));
            }
            statements.push((spacing, self.column(parts)));
        }
        let winner = commonest(candidates, &statements, |candidate, &(spacing, usual)| match spacing {
            Some(spacing) => spacing.agrees_with(candidate.unwrap_or(usual)),
            None => candidate.is_none(),
        });
        winner.flatten()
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

    /// Appends a line without a comment that may move.
    fn code(&self, parts: &DividedLine, after_labels: Option<usize>, out: &mut Vec<u8>) {
        let text = self.text;
        let line = parts.line;
        let start = out.len();
        if line.is_continued {
            let kept = &text[line.range.clone()];
            out.extend_from_slice(if line.has_text { kept } else { kept.trim_ascii_end() });
            return;
        }
        out.extend_from_slice(&text[whole(parts.labels)]);
        let Some(first) = parts.statement.first() else {
            if line.has_text {
                out.extend_from_slice(&text[whole(parts.labels).end..line.range.end]);
            }
            return;
        };
        let old = self.blank_before(parts, first);
        let is_in_margin = first.range.start == line.range.start;
        match (first.class, self.first_column) {
            _ if !parts.labels.is_empty() => self.pad(out, start, after_labels.unwrap_or(self.column(parts)), old),
            (Class::Constant, FirstColumn::Label) => {}
            (_, FirstColumn::Label) | (Class::Call, FirstColumn::MaybeLabel) if is_in_margin => {}
            (Class::Constant, _) => self.indent(parts.depth, Margin::Allowed, out),
            (Class::Directive(_) | Class::Mark, _) if parts.is_edge || is_in_margin => {
                self.indent(parts.depth, Margin::Allowed, out)
            }
            _ => self.indent(parts.depth, Margin::Forbidden, out),
        }
        let end = if line.has_text { line.range.end } else { whole(parts.statement).end };
        match self.operand_gap(parts) {
            Some((word, _)) => {
                out.extend_from_slice(&text[first.range.clone()]);
                out.extend_from_slice(self.gap.after(word));
                out.extend_from_slice(&text[parts.statement[1].range.start..end]);
            }
            None => out.extend_from_slice(&text[first.range.start..end]),
        }
    }

    /// Whether a line is a comment that starts right under one which follows code.
    fn continues_comment(&self, paragraph: &[DividedLine], index: usize) -> bool {
        let column = |parts: &DividedLine| parts.movable_comment().map(|comment| self.column_of(parts, comment));
        // The limit keeps the time for a long run of comments linear.
        for above in paragraph[..index].iter().rev().take(WIDEST) {
            if column(above) != column(&paragraph[index]) {
                break;
            }
            if above.has_code() {
                return true;
            }
        }
        false
    }
}
