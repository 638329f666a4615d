//! The formatter. It changes only indentation, white space at the ends of lines, and the end of the file.

use wes_core::{Diagnostics, Names, Report, SourceFile, Sources};

use crate::syntax::lexer::Class;
use crate::syntax::{Rule, Tree, UnitId, errors};

const INDENT: usize = 4;

/// In columns, with a tab stop at every indent.
fn width(text: &[u8]) -> usize {
    String::from_utf8_lossy(text)
        .chars()
        .fold(0, |column, character| if character == '\t' { column / INDENT * INDENT + INDENT } else { column + 1 })
}

/// Why [`format`] gives nothing for a file.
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
    let tree = Tree::parse(UnitId::default(), source.to_vec().into(), 1, &mut Names::default());
    errors::check(&tree, &mut Diagnostics::default()).then_some(())?;
    let lists = tree
        .root()
        .descendants()
        .filter(|node| node.is(Rule::consts))
        .map(|list| list.first().tokens().start..list.tokens().end)
        .collect::<Vec<_>>();
    let mut lists = lists.iter().peekable();
    let mut at = if source.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    let newline = if source.contains(&b'\n') || !source.contains(&b'\r') { b'\n' } else { b'\r' };
    let mut out = source[..at].to_vec();
    let mut ending = &b"\n"[..];
    let mut token = 0;
    let mut comment = 0;
    let mut depth = 0usize;
    let mut list_column = 0;
    let mut text_end = at;
    // The column of the trailing comment above, as it was and as it is.
    let mut trailing: Option<(usize, usize)> = None;
    let nesting = |token: usize| match tree.token_text(token) {
        _ if tree.tokens[token].class != Class::Mark => 0,
        b"{" | b"[" => 1,
        b"}" | b"]" => -1,
        _ => 0isize,
    };
    for line in source[at..].split_inclusive(|&byte| byte == newline) {
        let start = at + line.len() - line.trim_ascii_start().len();
        let end = at + line.len();
        let own_ending = [&b"\r\n"[..], b"\n", b"\r"].into_iter().find(|ending| line.ends_with(ending));
        ending = own_ending.unwrap_or(ending);
        let tokens =
            token..token + tree.tokens[token..].iter().take_while(|token| (token.start as usize) < end).count();
        comment += tree.comments[comment..].iter().take_while(|comment| comment.end <= at).count();
        let mut comments = tree.comments[comment..].iter().take_while(|comment| comment.start < end);
        let text = line.trim_ascii();
        let old_column = width(&source[at..start.min(end)]);
        if comments.clone().next().is_some_and(|first| first.start < at) {
            out.extend_from_slice(if comments.any(|comment| comment.end >= end) {
                line.strip_suffix(own_ending.unwrap_or(b"")).unwrap_or(line)
            } else {
                line.trim_ascii_end()
            });
            trailing = None;
        } else if !text.is_empty() {
            while lists.next_if(|list| list.end <= tokens.start).is_some() {}
            let closers = tokens.clone().take_while(|&token| nesting(token) < 0).count();
            let column = match trailing {
                Some((old, new)) if tokens.is_empty() && old == old_column => new,
                _ if depth == 0 && lists.peek().is_some_and(|list| list.start < tokens.start) => list_column,
                _ => INDENT * depth.saturating_sub(closers),
            };
            let padding = vec![b' '; column];
            let new_column = |offset: usize| width(&[&padding, &source[start..offset]].concat());
            if let Some(list) = lists
                .clone()
                .take_while(|list| list.start < tokens.end)
                .filter(|list| list.start >= tokens.start)
                .last()
            {
                list_column = new_column(tree.tokens[list.start].start as usize);
            }
            trailing = match (tokens.clone().last(), comments.last()) {
                (Some(last), Some(comment)) if comment.start >= tree.tokens[last].end as usize => {
                    Some((width(&source[at..comment.start]), new_column(comment.start)))
                }
                (None, _) => trailing.filter(|&(old, _)| old == old_column),
                _ => None,
            };
            out.extend_from_slice(&padding);
            out.extend_from_slice(text);
        } else {
            trailing = None;
        }
        out.extend_from_slice(ending);
        if !text.is_empty() {
            text_end = out.len();
        }
        depth = depth.saturating_add_signed(tokens.clone().map(nesting).sum());
        at = end;
        token = tokens.end;
    }
    out.truncate(text_end);
    Some(out)
}
