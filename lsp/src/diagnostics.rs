//! A build's reports as the protocol's diagnostics and quick fixes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wes::{Files, Level, Place, Report, Via};

use crate::positions::{Extent, Lines};
use crate::server::Server;

pub struct Finding {
    pub path: PathBuf,
    pub extent: Extent,
    pub diagnostic: Value,
    /// A code action.
    pub fix: Option<Value>,
}

struct Located {
    path: PathBuf,
    extent: Extent,
    /// The file has the place's own text there, rather than a macro's body that made it.
    is_exact: bool,
}

/// A line of a file, or the part of it that `place` names.
fn locate(server: &Server, file: &Path, line: u32, place: Option<&Place>) -> Located {
    let path = server.workspace.resolve(file);
    let text = wes::without_editor_marks(server.workspace.read(&path).unwrap_or_default());
    let (lines, line) = (Lines::new(&text), line.saturating_sub(1));
    let exact = place.and_then(|place| {
        let (start, marked) = (place.column.saturating_sub(1) as usize, &place.text[place.highlight.clone()]);
        let [start, end] =
            [start, start + marked.chars().count()].map(|column| lines.offset_of_character(line, column));
        (String::from_utf8_lossy(&text[start..end]) == marked && !place.text.is_empty()).then_some(start..end)
    });
    let whole = lines.line(line);
    let trimmed = whole.end - text[whole].trim_ascii_start().len()..lines.line(line).end;
    Located { path, is_exact: exact.is_some(), extent: lines.extent(exact.unwrap_or(trimmed)) }
}

/// A report without a place is put at the top of `main`.
pub fn findings(server: &Server, reports: &[Report], main: &Path) -> Vec<Finding> {
    let at = |place: &Place| locate(server, &place.file, place.line, Some(place));
    let related = |located: &Located, message: &str| json!({ "location": { "uri": server.uri(&located.path), "range": located.extent }, "message": message });
    let mut findings = Vec::new();
    for report in reports.iter().filter(|report| report.place.is_some() || report.level != Level::Note) {
        let own = report.place.as_ref().map_or_else(|| locate(server, main, 1, None), at);
        let calls = report.place.iter().flat_map(|place| &place.calls).take_while(|call| call.via != Via::Include);
        let call =
            calls.filter(|call| call.via == Via::Macro).last().map(|call| locate(server, &call.file, call.line, None));
        let labels: Vec<Value> = report.labels.iter().map(|label| related(&at(&label.place), &label.text)).collect();
        let mut add = |located: &Located, other: Option<Value>| {
            let mut diagnostic = json!({
                "range": located.extent,
                "severity": match report.level { Level::Note => 3, Level::Warning => 2, _ => 1 },
                "source": "wes",
                "message": report.help.iter().fold(report.message.clone(), |text, help| format!("{text}\nhelp: {help}")),
                "relatedInformation": labels.iter().chain(&other).collect::<Vec<_>>(),
            });
            if let Some(code) = report.code {
                diagnostic["code"] = code.into();
            }
            let fix =
                report.fix.as_ref().map(|fix| (at(&fix.place), &fix.replacement)).filter(|(place, _)| place.is_exact);
            let fix = fix.map(|(place, replacement)| {
                json!({
                    "title": match replacement.trim() {
                        "" => "Remove this".into(),
                        _ => format!("Write `{replacement}`"),
                    },
                    "kind": "quickfix",
                    "isPreferred": true,
                    "diagnostics": [diagnostic],
                    "edit": { "changes": { server.uri(&place.path): [{ "range": place.extent, "newText": replacement }] } },
                })
            });
            findings.push(Finding { path: located.path.clone(), extent: located.extent, diagnostic, fix });
        };
        add(&own, call.as_ref().map(|call| related(call, "in the macro called here")));
        // Otherwise the file that is being edited would show nothing.
        if let Some(call) = call.filter(|call| call.path != own.path) {
            add(&call, Some(related(&own, "in this line of the macro")));
        }
    }
    findings
}
