//! A build's reports as the protocol's diagnostics and quick fixes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gen_lsp_types::{
    Code, CodeAction, CodeActionKind, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Range,
    TextEdit, WorkspaceEdit,
};
use wes::{Files, Level, Place, Report, Via};

use crate::positions::Lines;
use crate::server::Server;

pub struct Finding {
    pub path: PathBuf,
    pub diagnostic: Diagnostic,
    pub fix: Option<CodeAction>,
}

struct Located {
    path: PathBuf,
    range: Range,
    /// The file has the place's own text there, rather than a macro's body that made it.
    is_exact: bool,
}

/// The part of a line that `place` marks, if the line has that text.
fn marked_part(text: &[u8], lines: &Lines, line: u32, place: &Place) -> Option<std::ops::Range<usize>> {
    let marked = &place.text[place.highlight.clone()];
    let column = place.column.saturating_sub(1) as usize;
    let part =
        lines.offset_of_character(line, column)..lines.offset_of_character(line, column + marked.chars().count());
    let is_there = !place.text.is_empty() && String::from_utf8_lossy(&text[part.clone()]) == marked;
    is_there.then_some(part)
}

impl Server<'_> {
    /// A report without a place is put at the top of `main`.
    pub fn findings_of(&self, reports: &[Report], main: &Path) -> Vec<Finding> {
        let mut findings = Vec::new();
        for report in reports {
            let own = match &report.place {
                Some(place) => self.locate_place(place),
                None if report.level == Level::Note => continue,
                None => self.locate(main, 1, None),
            };
            let call = report.place.as_ref().and_then(|place| self.outermost_macro_call(place));
            let to_call = call.as_ref().map(|call| self.related(call, "in the macro called here"));
            findings.push(self.finding(report, &own, to_call));
            // Otherwise the file that is being edited would show nothing.
            if let Some(call) = call.filter(|call| call.path != own.path) {
                findings.push(self.finding(report, &call, Some(self.related(&own, "in this line of the macro"))));
            }
        }
        findings
    }

    /// A line of a file, counted from 1, or the part of it that `place` names.
    fn locate(&self, file: &Path, line: u32, place: Option<&Place>) -> Located {
        let path = self.workspace.resolve(file);
        let text = wes::without_editor_marks(self.workspace.read(&path).unwrap_or_default());
        let lines = Lines::new(&text);
        let line = line.saturating_sub(1);
        let exact = place.and_then(|place| marked_part(&text, &lines, line, place));
        let whole = lines.line(line);
        let without_indentation = whole.end - text[whole.clone()].trim_ascii_start().len()..whole.end;
        Located { path, is_exact: exact.is_some(), range: lines.range(exact.unwrap_or(without_indentation)) }
    }

    fn locate_place(&self, place: &Place) -> Located {
        self.locate(&place.file, place.line, Some(place))
    }

    fn outermost_macro_call(&self, place: &Place) -> Option<Located> {
        let calls = place.calls.iter().take_while(|call| call.via != Via::Include);
        let call = calls.filter(|call| call.via == Via::Macro).last()?;
        Some(self.locate(&call.file, call.line, None))
    }

    fn related(&self, located: &Located, message: &str) -> DiagnosticRelatedInformation {
        let location = Location { uri: self.uri(&located.path), range: located.range };
        DiagnosticRelatedInformation { location, message: message.to_owned() }
    }

    fn finding(&self, report: &Report, at: &Located, other_end: Option<DiagnosticRelatedInformation>) -> Finding {
        let severity = match report.level {
            Level::Note => DiagnosticSeverity::Information,
            Level::Warning => DiagnosticSeverity::Warning,
            _ => DiagnosticSeverity::Error,
        };
        let mut message = report.message.clone();
        for help in report.all_help() {
            message += &format!("\nhelp: {help}");
        }
        let labels = report.labels.iter().map(|label| self.related(&self.locate_place(&label.place), &label.text));
        let diagnostic = Diagnostic {
            range: at.range,
            severity: Some(severity),
            code: report.code.map(|code| Code::String(code.into())),
            source: Some("wes".into()),
            message: message.into(),
            related_information: Some(labels.chain(other_end).collect()),
            ..Default::default()
        };
        Finding { path: at.path.clone(), fix: self.quick_fix(report, &diagnostic), diagnostic }
    }

    fn quick_fix(&self, report: &Report, diagnostic: &Diagnostic) -> Option<CodeAction> {
        let fix = report.fix.as_ref()?;
        let Located { path, range, is_exact } = self.locate_place(&fix.place);
        if !is_exact {
            return None;
        }
        let new_text = fix.replacement.clone();
        let title = if new_text.trim().is_empty() { "Remove this".into() } else { format!("Write `{new_text}`") };
        let changes = HashMap::from([(self.uri(&path), vec![TextEdit { range, new_text }])]);
        Some(CodeAction {
            title,
            kind: Some(CodeActionKind::QuickFix),
            is_preferred: Some(true),
            diagnostics: Some(vec![diagnostic.clone()]),
            edit: Some(WorkspaceEdit { changes: Some(changes), ..Default::default() }),
            ..Default::default()
        })
    }
}
