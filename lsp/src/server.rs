//! The open documents, the programs that they are part of, and keeping both up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::json_rpc::RequestObject;
use gen_lsp_types::{
    ConfigurationItem, ConfigurationParams, ConfigurationRequest, MessageType, PublishDiagnosticsNotification,
    PublishDiagnosticsParams, ShowMessageNotification, ShowMessageParams, Uri,
};
use serde_json::Value;
use wes::editor::{Checked, Index, Workspace};
use wes::{Disk, Registry};

use crate::diagnostics::Finding;
use crate::settings::{self, CommandLine, SECTIONS, Setup};
use crate::transport::Outgoing;
use crate::uris;

struct Document {
    /// As the editor spells it.
    uri: Uri,
    version: Option<i32>,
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

pub struct Server<'a> {
    pub workspace: Workspace<'a>,
    pub outgoing: Vec<Outgoing>,
    pub may_ask_for_settings: bool,
    command_line: CommandLine<'a>,
    initial_settings: Value,
    requests_sent: i32,
    documents: BTreeMap<PathBuf, Document>,
    /// By their inputs.
    programs: BTreeMap<Vec<PathBuf>, Program>,
    /// The files whose diagnostics the editor must be sent again.
    unpublished: BTreeSet<PathBuf>,
}

impl<'a> Server<'a> {
    pub fn new(
        registry: &'a Registry,
        command_line: CommandLine<'a>,
        folders: Vec<PathBuf>,
        initial_settings: Value,
    ) -> Self {
        let mut server = Server {
            workspace: Workspace::new(registry, &Disk, folders),
            outgoing: Vec::new(),
            may_ask_for_settings: false,
            command_line,
            initial_settings,
            requests_sent: 0,
            documents: BTreeMap::new(),
            programs: BTreeMap::new(),
            unpublished: BTreeSet::new(),
        };
        server.configure(&Value::Null);
        server
    }

    pub fn ask_for_settings(&mut self) {
        if self.may_ask_for_settings {
            self.requests_sent += 1;
            let item = |section: &str| ConfigurationItem { scope_uri: None, section: Some(section.into()) };
            let wanted = ConfigurationParams { items: SECTIONS.map(item).into() };
            let request = RequestObject::from_request::<ConfigurationRequest>(self.requests_sent.into(), wanted);
            self.outgoing.push(Outgoing::Call(request));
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
                    let warning = ShowMessageParams { kind: MessageType::Warning, message };
                    self.outgoing.push(Outgoing::notification::<ShowMessageNotification>(warning));
                }
            }
        }
        if let Ok(Setup { options, units }) = (self.command_line)(&accepted) {
            self.workspace.options = options;
            self.workspace.units = units;
        }
        self.start_over();
    }

    /// Forgets all that was learnt from files, which may have changed on disk.
    pub fn start_over(&mut self) {
        self.workspace.forget_disk();
        for document in self.documents.values_mut() {
            document.inputs.clear();
        }
        self.forget_programs(|_, _| true);
    }

    fn forget_programs(&mut self, is_outdated: impl Fn(&Vec<PathBuf>, &Program) -> bool) {
        for (_, program) in self.programs.extract_if(.., |inputs, program| is_outdated(inputs, program)) {
            self.unpublished.extend(program.findings.into_iter().map(|finding| finding.path));
        }
    }

    pub fn path(&self, uri: &Uri) -> PathBuf {
        match self.documents.iter().find(|(_, document)| document.uri == *uri) {
            Some((path, _)) => path.clone(),
            None => {
                let path = self.workspace.resolve(&uris::path_of(uri));
                std::path::absolute(&path).unwrap_or(path)
            }
        }
    }

    pub fn uri(&self, path: &Path) -> Uri {
        self.documents.get(path).map_or_else(|| uris::uri_of(path), |document| document.uri.clone())
    }

    pub fn open(&mut self, uri: Uri) {
        // An editor that names no folder is taken to work in that of its first file.
        if self.workspace.folders.is_empty()
            && let Some(file) = uris::local_path(&uri)
        {
            self.workspace.folders.extend(file.parent().map(Into::into));
            self.workspace.forget_disk();
        }
        self.documents.insert(self.path(&uri), Document { uri, version: None, inputs: Vec::new() });
        // It may be the file that an include could not find.
        self.forget_programs(|_, program| !program.findings.is_empty());
    }

    /// Changes the text of a document, if that is open.
    pub fn edit(&mut self, uri: &Uri, version: Option<i32>, change: impl FnOnce(&mut Vec<u8>)) {
        let path = self.path(uri);
        let Some(document) = self.documents.get_mut(&path) else { return };
        document.version = version;
        self.forget_programs(|_, program| program.files.contains(&path));
        let mut buffer = Vec::from(std::mem::take(self.workspace.buffer(&path)));
        change(&mut buffer);
        *self.workspace.buffer(&path) = buffer.into();
        self.unpublished.insert(path);
    }

    pub fn close(&mut self, uri: &Uri) {
        let path = self.path(uri);
        self.workspace.close(&path);
        self.forget_programs(|_, program| program.files.contains(&path));
        // Its diagnostics are withdrawn now, while the editor's spelling of its URI is still known.
        self.unpublished.remove(&path);
        self.publish(&path);
        self.documents.remove(&path);
    }

    /// Checks every program that has changed, and sends the diagnostics.
    pub fn refresh(&mut self) {
        for path in self.documents.keys().cloned().collect::<Vec<_>>() {
            self.program(&path);
        }
        self.adopt_includes();
        let in_use: BTreeSet<Vec<PathBuf>> = self.documents.values().map(|document| document.inputs.clone()).collect();
        self.forget_programs(|inputs, _| !in_use.contains(inputs));
        for path in std::mem::take(&mut self.unpublished) {
            self.publish(&path);
        }
    }

    /// An include that was opened before the file that includes it joins that program.
    fn adopt_includes(&mut self) {
        for (inputs, program) in &self.programs {
            for file in program.files.iter().filter(|file| !inputs.contains(file) && !self.workspace.is_unit(file)) {
                let alone = std::slice::from_ref(file);
                let includes_it_back = self.programs.get(alone).is_some_and(|own| own.files.contains(&inputs[0]));
                if let Some(document) = self.documents.get_mut(file)
                    && document.inputs == alone
                    && !includes_it_back
                {
                    document.inputs = inputs.clone();
                }
            }
        }
    }

    fn publish(&mut self, path: &Path) {
        let published = PublishDiagnosticsParams {
            uri: self.uri(path),
            version: self.documents.get(path).and_then(|document| document.version),
            diagnostics: self.findings(path).into_iter().map(|finding| finding.diagnostic.clone()).collect(),
        };
        self.outgoing.push(Outgoing::notification::<PublishDiagnosticsNotification>(published));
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
            let findings = self.findings_of(&reports, &inputs[0]);
            self.unpublished.extend(findings.iter().map(|finding| finding.path.clone()));
            self.programs.insert(inputs.clone(), Program { files, findings, index: None });
        }
        inputs
    }

    /// The index of a file's program; or of the file alone, while an error keeps the program from reaching it.
    pub fn index(&mut self, path: &Path) -> Arc<Index> {
        let inputs = self.program(path);
        if let Some(program) = self.programs.get_mut(&inputs) {
            let whole = program.index.get_or_insert_with(|| self.workspace.index(&inputs).into());
            if whole.file(path).is_some() {
                return whole.clone();
            }
        }
        self.workspace.index(&[path.to_owned()]).into()
    }
}
