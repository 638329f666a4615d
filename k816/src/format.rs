//! The formatter. It changes only indentation, white space at the ends of lines, and the end of the file.

use std::ops::Range;

use wes_core::{Diagnostics, Names, Report, SourceFile, Sources};

use crate::syntax::lexer::{Class, byte_order_mark_length};
use crate::syntax::{Rule, Tree, UnitId, errors};

const INDENT: usize = 4;

/// In columns, with a tab stop at every indent.
fn width(text: &[u8]) -> usize {
    let mut column = 0;
    for character in String::from_utf8_lossy(text).chars() {
        column += if character == '\t' { INDENT - column % INDENT } else { 1 };
    }
    column
}

/// Why [`format()`] gives nothing for a file.
pub fn syntax_errors(source: &SourceFile) -> Vec<Report> {
    let mut sources = Sources::default();
    let mut diagnostics = Diagnostics::default();
    if let Some((text, span)) = diagnostics.check(sources.add_file(&source.path, source.text.clone(), None)) {
        errors::check(&Tree::parse(UnitId::default(), text, span.start, &mut Names::default()), &mut diagnostics);
    }
    diagnostics.into_reports(&sources)
}

/// Formats source in either dialect. `None` if it does not parse.
pub fn format(source: &[u8]) -> Option<Vec<u8>> {
    let tree = Tree::parse_alone(source);
    if !errors::check(&tree, &mut Diagnostics::default()) {
        return None;
    }
    let const_lists = tree.root().descendants().filter(|node| node.is(Rule::consts));
    let const_lists: Vec<_> = const_lists.map(|list| list.first().tokens().start..list.tokens().end).collect();
    let mut at = byte_order_mark_length(source);
    let mut formatter = Formatter {
        tree: &tree,
        out: source[..at].to_vec(),
        const_lists: &const_lists,
        comments: &tree.comments,
        next_token: 0,
        depth: 0,
        list_column: 0,
        trailing: None,
    };
    let has_only_returns = source.contains(&b'\r') && !source.contains(&b'\n');
    let newline = if has_only_returns { b'\r' } else { b'\n' };
    // A last line without an ending gets that of the line before.
    let mut ending = &b"\n"[..];
    let mut text_end = at;
    for line in source[at..].split_inclusive(|&byte| byte == newline) {
        formatter.line(at..at + line.len());
        ending = ending_of(line).unwrap_or(ending);
        formatter.out.extend_from_slice(ending);
        if !line.trim_ascii().is_empty() {
            text_end = formatter.out.len();
        }
        at += line.len();
    }
    formatter.out.truncate(text_end);
    Some(formatter.out)
}

fn ending_of(line: &[u8]) -> Option<&'static [u8]> {
    [&b"\r\n"[..], b"\n", b"\r"].into_iter().find(|ending| line.ends_with(ending))
}

/// The column of a comment after code. A comment alone on the next line, in the same column, moves with it.
#[derive(Clone, Copy)]
struct TrailingComment {
    old_column: usize,
    new_column: usize,
}

struct Formatter<'a> {
    tree: &'a Tree,
    out: Vec<u8>,
    /// The tokens of each `const` list that is not over yet, from its first name on.
    const_lists: &'a [Range<usize>],
    /// Those that are not over yet.
    comments: &'a [Range<usize>],
    next_token: usize,
    /// How many braces and brackets are open.
    depth: usize,
    /// Where the first name of the last `const` list is, which its other lines line up with.
    list_column: usize,
    trailing: Option<TrailingComment>,
}

impl Formatter<'_> {
    /// What a token adds to the depth.
    fn nesting(&self, token: usize) -> isize {
        match self.tree.token_text(token) {
            _ if self.tree.tokens[token].class != Class::Mark => 0,
            b"{" | b"[" => 1,
            b"}" | b"]" => -1,
            _ => 0,
        }
    }

    /// Writes a line of the source without its ending.
    fn line(&mut self, range: Range<usize>) {
        let line = &self.tree.text[range.clone()];
        let token_count = self.tree.tokens[self.next_token..].partition_point(|token| token.range().start < range.end);
        let tokens = self.next_token..self.next_token + token_count;
        self.comments = &self.comments[self.comments.partition_point(|comment| comment.end <= range.start)..];
        let comments = &self.comments[..self.comments.partition_point(|comment| comment.start < range.end)];
        if comments.first().is_some_and(|first| first.start < range.start) {
            // A line that starts inside a comment keeps its indentation. One that ends inside keeps its end too.
            let ends_in_comment = comments.iter().any(|comment| comment.end >= range.end);
            let ending = ending_of(line).unwrap_or_default();
            let kept = if ends_in_comment { &line[..line.len() - ending.len()] } else { line.trim_ascii_end() };
            self.out.extend_from_slice(kept);
            self.trailing = None;
        } else if line.trim_ascii().is_empty() {
            self.trailing = None;
        } else {
            self.indented_line(range, tokens.clone(), comments.last());
        }
        let opened = tokens.clone().map(|token| self.nesting(token)).sum();
        self.depth = self.depth.saturating_add_signed(opened);
        self.next_token = tokens.end;
    }

    fn indented_line(&mut self, range: Range<usize>, tokens: Range<usize>, last_comment: Option<&Range<usize>>) {
        let source = &self.tree.text;
        let line = &source[range.clone()];
        let text_start = range.end - line.trim_ascii_start().len();
        let old_column = width(&source[range.start..text_start]);
        self.const_lists = &self.const_lists[self.const_lists.partition_point(|list| list.end <= tokens.start)..];
        self.trailing.take_if(|above| !tokens.is_empty() || above.old_column != old_column);

        let padding = vec![b' '; self.column(tokens.clone())];
        self.out.extend_from_slice(&padding);
        self.out.extend_from_slice(line.trim_ascii());

        let new_column = |offset: usize| width(&[&padding, &source[text_start..offset]].concat());
        let lists_so_far = self.const_lists.iter().take_while(|list| list.start < tokens.end);
        if let Some(list) = lists_so_far.last()
            && list.start >= tokens.start
        {
            self.list_column = new_column(self.tree.tokens[list.start].range().start);
        }
        if let Some(last_token) = self.tree.tokens[tokens].last()
            && let Some(comment) = last_comment
            && comment.start >= last_token.range().end
        {
            let old_column = width(&source[range.start..comment.start]);
            self.trailing = Some(TrailingComment { old_column, new_column: new_column(comment.start) });
        }
    }

    /// Where the line with these tokens starts.
    fn column(&self, tokens: Range<usize>) -> usize {
        if let Some(above) = self.trailing {
            return above.new_column;
        }
        let continues_list = self.const_lists.first().is_some_and(|list| list.start < tokens.start);
        if self.depth == 0 && continues_list {
            return self.list_column;
        }
        let closers = tokens.take_while(|&token| self.nesting(token) < 0).count();
        INDENT * self.depth.saturating_sub(closers)
    }
}
