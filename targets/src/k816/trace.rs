//! Making an object that was assembled from the compiler's output look as if it came from the K816 source.

use wes_core::annex::DebugNotes;
use wes_core::{Assembled, LineRecord, Place, Sources, Span};

/// `origins` has a span of `original` for each line that was assembled.
pub fn back(assembled: &mut Assembled, original: Sources, origins: &[Span]) {
    let traced = |place: &Place| original.place(*origins.get(place.line.checked_sub(1)? as usize)?);
    for report in &mut assembled.reports {
        report.place = report.place.as_ref().and_then(traced);
        report.fix = None;
        report.labels.retain_mut(|label| traced(&label.place).map(|place| label.place = place).is_some());
    }
    let object = &mut assembled.object;
    let files = original.file_spans();
    let moved = object.sources.trace_back(original, origins);
    for symbol in object.symbols.all.iter_mut() {
        symbol.span = object.sources.origin(symbol.span);
    }
    for notes in object.annexes.iter_mut().filter_map(|annex| annex.downcast_mut::<DebugNotes>()) {
        let note = |&file: &Span| {
            let path = object.sources.line(moved(file).start)?.0.to_owned();
            Some(wes_core::annex::FileNote { path, size: file.end - file.start, modified: 0 })
        };
        notes.files = files.iter().filter_map(note).collect();
    }
    if let Some(&main) = files.first().filter(|_| !object.lines.is_empty()) {
        object.lines = source_lines(&object.lines, &object.sources, moved(main));
    }
}

/// A record for each instruction or run of data, with its whole K816 line, and one for each line that has no bytes.
fn source_lines(generated: &[LineRecord], sources: &Sources, main: Span) -> Vec<LineRecord> {
    let mut start = main.start;
    let line = |text: &[u8]| {
        let span = Span { start, end: start + text.trim_ascii_end().len() as u32 };
        start += text.len() as u32;
        span
    };
    let all: Vec<Span> = sources.bytes(main).split_inclusive(|&byte| byte == b'\n').map(line).collect();
    let mut records = Vec::new();
    let mut listed = 0;
    let blank = |span, next: &LineRecord| LineRecord {
        span,
        bytes: next.bytes.start..next.bytes.start,
        cycles: Default::default(),
        ..next.clone()
    };
    for record in generated.iter().filter(|record| !record.bytes.is_empty()) {
        let origin = sources.origin(record.span);
        let outermost = sources.callers(origin.start).last().map(|(_, call)| call);
        let number = all.partition_point(|line| line.start <= outermost.unwrap_or(origin).start);
        let before = number.saturating_sub(usize::from(outermost.is_none()));
        records.extend(all.get(listed..before).unwrap_or_default().iter().map(|&span| blank(span, record)));
        listed = listed.max(number);
        // In a copy of an inline there is only the statement, since its line may start outside the copy.
        let first_line = sources.bytes(origin).split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        let statement = Span { end: origin.start + first_line.len() as u32, ..origin };
        records.push(LineRecord {
            span: all.get(before).copied().filter(|_| outermost.is_none()).unwrap_or(statement),
            ..record.clone()
        });
    }
    records
        .extend(generated.last().into_iter().flat_map(|last| all[listed..].iter().map(move |&span| blank(span, last))));
    records
}
