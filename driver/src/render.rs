//! Diagnostics as text: for people, for editors that read one line each, and as JSON.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use serde_json::{Value, json};
use wes_core::{Call, Level, Place, Report, Via};

/// Whether messages for people have ANSI styles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colors {
    /// They have.
    On,
    /// They are plain text.
    Off,
}

/// Who messages are for.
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

/// Writes reports one after another.
pub fn render(reports: &[Report], format: MessageFormat, colors: Colors) -> String {
    let one = |report| match format {
        MessageFormat::Human => human(report, colors),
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

/// One line about the way to a place.
enum Step {
    /// A call or an include, with its `FILE:LINE`.
    Call(Via, String),
    /// So many are left out.
    Hidden(usize),
}

fn steps(place: &Place) -> Vec<Step> {
    let step = |call: &Call| Step::Call(call.via, printable(&format!("{}:{}", call.file.display(), call.line)));
    let mut steps: Vec<Step> = place.calls.iter().map(step).collect();
    let hidden = steps.len().saturating_sub(CALLS_SHOWN);
    if hidden > 1 {
        let start = CALLS_SHOWN / 2;
        steps.splice(start..start + hidden, [Step::Hidden(hidden)]);
    }
    steps
}

fn human(report: &Report, colors: Colors) -> String {
    use annotate_snippets::Level as Shown;
    if report.level == Level::Note {
        return printable(&report.message) + "\n";
    }
    let level = if report.is_error() { Shown::ERROR } else { Shown::WARNING };
    let title = level.primary_title(printable(&report.message));
    let mut group = Group::with_title(match report.code {
        Some(code) => title.id(code),
        None => title,
    });
    let primary = report.place.iter().map(|place| (place, AnnotationKind::Primary, None));
    let others = report.labels.iter().map(|label| (&label.place, AnnotationKind::Context, Some(label.text.as_str())));
    for (place, kind, label) in primary.chain(others) {
        let path = printable(&place.file.to_string_lossy());
        let line = place.line as usize;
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
        for step in steps(place) {
            group = group.element(Shown::NOTE.message(match step {
                Step::Call(Via::Include, at) => format!("included from {at}"),
                Step::Call(Via::Macro, at) => format!("in the macro called at {at}"),
                Step::Call(Via::Repeat, at) => format!("in the repeat at {at}"),
                Step::Hidden(count) => format!("and {count} more calls"),
            }));
        }
    }
    group = group.elements(report.all_help().map(|help| Shown::HELP.message(printable(&help))));
    (if colors == Colors::On { Renderer::styled() } else { Renderer::plain() }).render(&[group]) + "\n\n"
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
    let steps = report.place.iter().flat_map(steps).filter_map(|step| match step {
        Step::Call(Via::Include, at) => Some(format!("{at}: note: included from here")),
        Step::Call(Via::Macro, at) => Some(format!("{at}: note: in the macro called here")),
        Step::Call(Via::Repeat, at) => Some(format!("{at}: note: in the repeat here")),
        Step::Hidden(_) => None,
    });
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
