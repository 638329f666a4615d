//! Diagnostics as text: for people, for editors that read one line each, and as JSON.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use serde_json::{Value, json};
use wes_core::{Call, Level, Place, Report, Via};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageFormat {
    /// With the source line and a caret.
    #[default]
    Human,
    /// `FILE:LINE:COLUMN: error: message`, as compilers write it.
    Compact,
    /// One object a line.
    Json,
}

/// A chain of calls is shown up to this long, from both of its ends.
const CALLS_SHOWN: usize = 10;

/// Writes reports one after another. `color` puts ANSI styles into the human form.
pub fn render(reports: &[Report], format: MessageFormat, color: bool) -> String {
    let one = |report| match format {
        MessageFormat::Human => human(report, color),
        MessageFormat::Compact => compact(report),
        MessageFormat::Json => json(report).to_string() + "\n",
    };
    reports.iter().map(one).collect()
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Note => "note",
        Level::Warning => "warning",
        Level::Error | Level::Fatal => "error",
    }
}

/// Text from a source or a file name must not steer the terminal or break a line.
fn printable(text: &str) -> String {
    text.chars()
        .map(|character| if character.is_control() && character != '\t' { '\u{fffd}' } else { character })
        .collect()
}

fn via_name(via: Via) -> &'static str {
    match via {
        Via::Include => "include",
        Via::Macro => "macro",
        Via::Repeat => "repeat",
    }
}

/// The steps to a place, each with its `FILE:LINE`. A step of `None` stands for several that are left out.
fn calls(place: Option<&Place>) -> Vec<(Option<String>, String)> {
    let calls = place.map_or(&[][..], |place| &place.calls);
    let step = |call: &Call| {
        let how = match call.via {
            Via::Include => "included from",
            Via::Macro => "in the macro called at",
            Via::Repeat => "in the repeat at",
        };
        (Some(printable(&format!("{}:{}", call.file.display(), call.line))), how.to_owned())
    };
    let Some(hidden) = calls.len().checked_sub(CALLS_SHOWN).filter(|&hidden| hidden > 1) else {
        return calls.iter().map(step).collect();
    };
    let (inner, outer) = (&calls[..CALLS_SHOWN / 2], &calls[calls.len() - CALLS_SHOWN / 2..]);
    inner.iter().map(step).chain([(None, format!("and {hidden} more calls"))]).chain(outer.iter().map(step)).collect()
}

fn human(report: &Report, color: bool) -> String {
    use annotate_snippets::Level as Shown;
    if report.level == Level::Note {
        return printable(&report.message) + "\n";
    }
    let level = if report.is_error() { Shown::ERROR } else { Shown::WARNING };
    let title = level.primary_title(printable(&report.message));
    let mut group = Group::with_title(report.code.into_iter().fold(title, |title, code| title.id(code)));
    let primary = report.place.iter().map(|place| (place, AnnotationKind::Primary, None));
    let others = report.labels.iter().map(|label| (&label.place, AnnotationKind::Context, Some(label.text.as_str())));
    for (place, kind, label) in primary.chain(others) {
        let (path, line) = (printable(&place.file.to_string_lossy()), place.line as usize);
        let is_whole_line = place.text[..place.highlight.start].chars().count() + 1 == place.column as usize;
        if place.text.is_empty() || !is_whole_line {
            group = group.element(Origin::path(path.clone()).line(line).char_column(place.column as usize));
        }
        if !place.text.is_empty() {
            let snippet = Snippet::source(place.text.as_str()).line_start(line).path(is_whole_line.then_some(path));
            group = group.element(snippet.annotation(kind.span(place.highlight.clone()).label(label)));
        } else if let Some(label) = label {
            group = group.element(Shown::NOTE.message(printable(label)));
        }
        for (at, how) in calls(Some(place)) {
            group =
                group.element(Shown::NOTE.message([Some(how), at].into_iter().flatten().collect::<Vec<_>>().join(" ")));
        }
    }
    group = group.elements(report.all_help().map(|help| Shown::HELP.message(printable(&help))));
    (if color { Renderer::styled() } else { Renderer::plain() }).render(&[group]) + "\n\n"
}

fn compact(report: &Report) -> String {
    let at = |place: Option<&Place>| {
        place.map_or("wes".into(), |place| format!("{}:{}:{}", place.file.display(), place.line, place.column))
    };
    let code = report.code.map(|code| format!("[{code}]")).unwrap_or_default();
    let mut first = format!("{}: {}{code}: {}", at(report.place.as_ref()), level_name(report.level), report.message);
    for help in report.all_help() {
        let _ = write!(first, " ({help})");
    }
    let steps = calls(report.place.as_ref())
        .into_iter()
        .filter_map(|(at, how)| Some(format!("{}: note: {} here", at?, how.trim_end_matches(" at"))));
    let labels = report.labels.iter().map(|label| format!("{}: note: {}", at(Some(&label.place)), label.text));
    [first].into_iter().chain(steps).chain(labels).map(|line| printable(&line) + "\n").collect()
}

fn json(report: &Report) -> Value {
    let place = |place: &Place| {
        let call =
            |call: &Call| json!({ "kind": via_name(call.via), "file": call.file.to_string_lossy(), "line": call.line });
        json!({
            "file": place.file.to_string_lossy(),
            "line": place.line,
            "column": place.column,
            "end_column": place.column as usize + place.text[place.highlight.clone()].chars().count(),
            "calls": place.calls.iter().map(call).collect::<Value>(),
        })
    };
    let with = |mut object: Value, key: &str, text: &str| {
        object[key] = text.into();
        object
    };
    let mut object = report.place.as_ref().map_or(json!({}), place);
    object["level"] = level_name(report.level).into();
    if let Some(code) = report.code {
        object["code"] = code.into();
    }
    object["help"] = report.all_help().collect();
    object["labels"] = report.labels.iter().map(|label| with(place(&label.place), "message", &label.text)).collect();
    object["fix"] = report.fix.as_ref().map(|fix| with(place(&fix.place), "replacement", &fix.replacement)).into();
    with(object, "message", &report.message)
}
