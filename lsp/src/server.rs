//! The open documents, the programs that they are part of, and keeping both up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_server::{Message, Notification, Request};
use serde::Deserialize;
use serde_json::{Value, json};
use wes::Disk;
use wes::editor::{Checked, Index, Workspace};

use crate::diagnostics::{self, Finding};
use crate::positions::{Extent, Lines, path_of, uri_of};
use crate::settings::{self, CommandLine, SECTIONS, Setup};

struct Document {
    /// As the editor spells it.
    uri: String,
    version: Value,
    /// The inputs of its program. Empty until those have been looked for.
    inputs: Vec<PathBuf>,
}

/// What is known of a program since its last change.
struct Program {
    files: Vec<PathBuf>,
    findings: Vec<Finding>,
    /// Made only when a request needs it.
    index: Option<Arc<Index>>,
}

#[derive(Deserialize)]
struct Change {
    range: Option<Extent>,
    text: String,
}

pub struct Server<'a> {
    pub workspace: Workspace<'static>,
    pub outbox: Vec<Message>,
    command_line: CommandLine<'a>,
    initial_settings: Value,
    asks_for_settings: bool,
    requests_sent: i32,
    documents: BTreeMap<PathBuf, Document>,
    /// By their inputs.
    programs: BTreeMap<Vec<PathBuf>, Program>,
    /// The files whose diagnostics the editor must be sent again.
    unpublished: BTreeSet<PathBuf>,
}

impl<'a> Server<'a> {
    /// `parameters` are those of `initialize`.
    pub fn new(command_line: CommandLine<'a>, parameters: &Value) -> Self {
        let named = parameters["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let mut folders: Vec<PathBuf> =
            [&parameters["rootUri"]].into_iter().chain(named).filter_map(Value::as_str).map(path_of).collect();
        folders.dedup();
        let mut server = Server {
            workspace: Workspace::new(&Disk, folders),
            outbox: Vec::new(),
            command_line,
            initial_settings: parameters["initializationOptions"].clone(),
            asks_for_settings: parameters["capabilities"]["workspace"]["configuration"] == true,
            requests_sent: 0,
            documents: BTreeMap::new(),
            programs: BTreeMap::new(),
            unpublished: BTreeSet::new(),
        };
        server.configure(&Value::Null);
        server.ask_for_settings();
        server
    }

    fn notify(&mut self, method: &str, parameters: Value) {
        self.outbox.push(Notification::new(method.into(), parameters).into());
    }

    fn ask_for_settings(&mut self) {
        if self.asks_for_settings {
            self.requests_sent += 1;
            let items = json!({ "items": SECTIONS.map(|section| json!({ "section": section })) });
            self.outbox.push(Request::new(self.requests_sent.into(), "workspace/configuration".into(), items).into());
        }
    }

    /// Puts the editor's configuration after its initialization options. A wrong setting is reported and left out.
    pub fn configure(&mut self, configuration: &Value) {
        let mut accepted = Vec::new();
        for words in [&self.initial_settings.clone(), configuration].into_iter().flat_map(settings::words) {
            let all = [&accepted[..], &words].concat();
            match (self.command_line)(&all) {
                Ok(_) => accepted = all,
                Err(why) => {
                    let message = format!("wes leaves out the setting `{}`: {why}", words.join(" "));
                    self.notify("window/showMessage", json!({ "type": 2, "message": message }));
                }
            }
        }
        if let Ok(Setup { options, units }) = (self.command_line)(&accepted) {
            (self.workspace.options, self.workspace.units) = (options, units);
        }
        self.start_over();
    }

    fn start_over(&mut self) {
        self.workspace.forget_disk();
        self.documents.values_mut().for_each(|document| document.inputs.clear());
        self.forget_programs(|_, _| true);
    }

    fn forget_programs(&mut self, is_outdated: impl Fn(&Vec<PathBuf>, &Program) -> bool) {
        for (_, program) in self.programs.extract_if(.., |inputs, program| is_outdated(inputs, program)) {
            self.unpublished.extend(program.findings.into_iter().map(|finding| finding.path));
        }
    }

    pub fn path(&self, parameters: &Value) -> PathBuf {
        self.workspace.resolve(&path_of(parameters["textDocument"]["uri"].as_str().unwrap_or_default()))
    }

    pub fn uri(&self, path: &Path) -> String {
        self.documents.get(path).map_or_else(|| uri_of(path), |document| document.uri.clone())
    }

    pub fn take_note(&mut self, method: &str, mut parameters: Value) {
        match method {
            "textDocument/didOpen" => self.open(&parameters),
            "textDocument/didChange" => {
                let changes = serde_json::from_value(parameters["contentChanges"].take()).unwrap_or_default();
                self.change(&parameters, changes);
            }
            "textDocument/didClose" => {
                let path = self.path(&parameters);
                self.workspace.close(&path);
                self.forget_programs(|_, program| program.files.contains(&path));
                self.documents.remove(&path);
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.start_over(),
            "workspace/didChangeConfiguration" if parameters["settings"].is_object() => {
                self.configure(&parameters["settings"])
            }
            "workspace/didChangeConfiguration" => self.ask_for_settings(),
            _ => {}
        }
    }

    fn open(&mut self, parameters: &Value) {
        let text_of = |key: &str| parameters["textDocument"][key].as_str().unwrap_or_default().to_owned();
        if self.workspace.folders.is_empty() {
            let path = self.path(parameters);
            self.workspace.folders.extend(path.parent().filter(|folder| folder.is_absolute()).map(Into::into));
            self.workspace.forget_disk();
        }
        self.documents
            .insert(self.path(parameters), Document { uri: text_of("uri"), version: Value::Null, inputs: Vec::new() });
        // It may be the file that an include could not find.
        self.forget_programs(|_, program| !program.findings.is_empty());
        self.change(parameters, vec![Change { range: None, text: text_of("text") }]);
    }

    fn change(&mut self, parameters: &Value, changes: Vec<Change>) {
        let path = self.path(parameters);
        let Some(document) = self.documents.get_mut(&path) else { return };
        document.version = parameters["textDocument"]["version"].clone();
        self.forget_programs(|_, program| program.files.contains(&path));
        let mut buffer = Vec::from(std::mem::take(self.workspace.buffer(&path)));
        for Change { range, text } in changes {
            let replaced = range.map_or(0..buffer.len(), |Extent { start, end }| {
                let lines = Lines::new(&buffer);
                lines.offset(start)..lines.offset(end.max(start))
            });
            buffer.splice(replaced, text.into_bytes());
        }
        *self.workspace.buffer(&path) = buffer.into();
        self.unpublished.insert(path);
    }

    /// Checks every program that has changed, and sends the diagnostics.
    pub fn refresh(&mut self) {
        for path in self.documents.keys().cloned().collect::<Vec<_>>() {
            self.program(&path);
        }
        // An include that was opened before the file that includes it joins that program.
        for (inputs, program) in &self.programs {
            for file in program.files.iter().filter(|file| !inputs.contains(file)) {
                let is_alone = |document: &&mut Document| document.inputs == std::slice::from_ref(file);
                let includes_it_back =
                    self.programs.get(std::slice::from_ref(file)).is_some_and(|own| own.files.contains(&inputs[0]));
                if let Some(document) = self
                    .documents
                    .get_mut(file)
                    .filter(is_alone)
                    .filter(|_| !includes_it_back && !wes::editor::is_unit(file))
                {
                    document.inputs = inputs.clone();
                }
            }
        }
        let in_use: BTreeSet<Vec<PathBuf>> = self.documents.values().map(|document| document.inputs.clone()).collect();
        self.forget_programs(|inputs, _| !in_use.contains(inputs));
        for path in std::mem::take(&mut self.unpublished) {
            let mut parameters = json!({ "uri": self.uri(&path), "diagnostics": self.findings(&path).iter().map(|finding| &finding.diagnostic).collect::<Vec<_>>() });
            if let Some(document) = self.documents.get(&path) {
                parameters["version"] = document.version.clone();
            }
            self.notify("textDocument/publishDiagnostics", parameters);
        }
    }

    /// What all programs say of a file, each thing once.
    pub fn findings(&self, path: &Path) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = Vec::new();
        for finding in self.programs.values().flat_map(|program| &program.findings) {
            if finding.path == path && findings.iter().all(|known| known.diagnostic != finding.diagnostic) {
                findings.push(finding);
            }
        }
        findings
    }

    /// Makes sure that a file's program has been checked, and returns its inputs.
    fn program(&mut self, path: &Path) -> Vec<PathBuf> {
        let inputs = match self.documents.get_mut(path) {
            Some(document) if !document.inputs.is_empty() => document.inputs.clone(),
            Some(document) => {
                document.inputs = self.workspace.program_of(path);
                self.unpublished.insert(path.to_owned());
                document.inputs.clone()
            }
            None => self.workspace.program_of(path),
        };
        if !self.programs.contains_key(&inputs) {
            let Checked { reports, files } = self.workspace.check(&inputs);
            let findings = diagnostics::findings(self, &reports, &inputs[0]);
            self.unpublished.extend(findings.iter().map(|finding| finding.path.clone()));
            self.programs.insert(inputs.clone(), Program { files, findings, index: None });
        }
        inputs
    }

    /// The index of a file's program; or of the file alone, while an error keeps the program from reaching it.
    pub fn index(&mut self, path: &Path) -> Arc<Index> {
        let inputs = self.program(path);
        let whole = self
            .programs
            .get_mut(&inputs)
            .map(|program| program.index.get_or_insert_with(|| self.workspace.index(&inputs).into()).clone());
        whole
            .filter(|index| index.file(path).is_some())
            .unwrap_or_else(|| self.workspace.index(&[path.to_owned()]).into())
    }
}
