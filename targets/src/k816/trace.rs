//! Making an object that was assembled from the compiler's output look as if it came from the K816 source.

use wes_core::annex::{DebugNotes, FileNote};
use wes_core::{Assembled, LineRecord, Place, Sources, Span};

/// `origins` has a span of `original` for each line that was assembled.
pub fn back(assembled: &mut Assembled, original: Sources, origins: &[Span]) {
    let traced = |place: &Place| original.place(*origins.get(place.line.checked_sub(1)? as usize)?);
    for report in &mut assembled.reports {
        report.place = report.place.as_ref().and_then(traced);
        report.fix = None;
        for mut label in std::mem::take(&mut report.labels) {
            if let Some(place) = traced(&label.place) {
                label.place = place;
                report.labels.push(label);
            }
        }
    }
    let object = &mut assembled.object;
    let files = original.file_spans();
    let moved = object.sources.trace_back(original, origins);
    for symbol in object.symbols.all.iter_mut() {
        symbol.span = object.sources.origin(symbol.span);
    }
    for notes in object.annexes.iter_mut().filter_map(|annex| annex.downcast_mut::<DebugNotes>()) {
        let note = |&file: &Span| {
            let (path, _) = object.sources.line(moved(file).start)?;
            Some(FileNote { path: path.to_owned(), size: file.end - file.start, modified: 0 })
        };
        notes.files = files.iter().filter_map(note).collect();
    }
    if !object.lines.is_empty()
        && let Some(&main) = files.first()
    {
        object.lines = source_lines(&object.lines, &object.sources, moved(main));
    }
}

/// The span of each line of a file, without the white space at its end.
fn line_spans(sources: &Sources, file: Span) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut start = file.start;
    for text in sources.bytes(file).split_inclusive(|&byte| byte == b'\n') {
        spans.push(Span { start, end: start + text.trim_ascii_end().len() as u32 });
        start += text.len() as u32;
    }
    spans
}

/// The part of a statement that is on its first line.
fn first_line(sources: &Sources, statement: Span) -> Span {
    let text = sources.bytes(statement).split(|&byte| byte == b'\n').next().unwrap_or_default();
    Span { end: statement.start + text.trim_ascii_end().len() as u32, ..statement }
}

/// The record for a line with no bytes, at the address where `next` starts.
fn blank(span: Span, next: &LineRecord) -> LineRecord {
    LineRecord { span, bytes: next.bytes.start..next.bytes.start, cycles: Default::default(), ..next.clone() }
}

/// A record for each instruction or run of data, with its whole K816 line, and one for each line that has no bytes.
fn source_lines(generated: &[LineRecord], sources: &Sources, main: Span) -> Vec<LineRecord> {
    let lines = line_spans(sources, main);
    let mut records = Vec::new();
    // How many lines of the file have a record.
    let mut listed = 0;
    for record in generated.iter().filter(|record| !record.bytes.is_empty()) {
        let origin = sources.origin(record.span);
        let inline_call = sources.callers(origin.start).last().map(|(_, call)| call);
        let number = lines.partition_point(|line| line.start <= inline_call.unwrap_or(origin).start);
        // The line that calls an inline has no bytes of its own.
        let blanks_end = if inline_call.is_some() { number } else { number.saturating_sub(1) };
        for &span in lines.get(listed..blanks_end).unwrap_or_default() {
            records.push(blank(span, record));
        }
        listed = listed.max(number);
        // In a copy of an inline there is only the statement, since its line may start outside the copy.
        let span = match lines.get(blanks_end) {
            Some(&line) if inline_call.is_none() => line,
            _ => first_line(sources, origin),
        };
        records.push(LineRecord { span, ..record.clone() });
    }
    if let Some(last) = generated.last() {
        records.extend(lines[listed..].iter().map(|&span| blank(span, last)));
    }
    records
}
