//! What the editor tells the server: of its documents, and of its settings.

use gen_lsp_types::json_rpc::Error;
use gen_lsp_types::{
    DidCloseTextDocumentParams, LogMessageNotification, LogMessageParams, LspNotificationMethod, MessageType, Range,
    Uri,
};
use serde::Deserialize;
use serde_json::Value;

use crate::positions::Lines;
use crate::requests::parse;
use crate::server::Server;
use crate::transport::Outgoing;

/// The parameters of `didOpen`, and of `didChange`, without the fields that the server does not read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opened {
    text_document: OpenedDocument,
}

#[derive(Deserialize)]
struct OpenedDocument {
    uri: Uri,
    version: Option<i32>,
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changed {
    text_document: ChangedDocument,
    content_changes: Vec<Change>,
}

#[derive(Deserialize)]
struct ChangedDocument {
    uri: Uri,
    version: Option<i32>,
}

/// The protocol's own type would take a change with a malformed range for the whole text.
#[derive(Deserialize)]
struct Change {
    /// `None` for the whole document.
    range: Option<Range>,
    text: String,
}

impl Server<'_> {
    pub fn take_notification(&mut self, method: LspNotificationMethod, parameters: Value) {
        // A notification has no reply, so the editor's log is the only place for its fault.
        if let Err(error) = self.apply(method, parameters) {
            let message = format!("wes leaves out `{method}`: {}", error.message);
            let entry = LogMessageParams { kind: MessageType::Error, message };
            self.outgoing.push(Outgoing::notification::<LogMessageNotification>(entry));
        }
    }

    fn apply(&mut self, method: LspNotificationMethod, parameters: Value) -> Result<(), Error> {
        use LspNotificationMethod::*;
        match method {
            Initialized => self.ask_for_settings(),
            TextDocumentDidOpen => {
                let OpenedDocument { uri, version, text } = parse::<Opened>(parameters)?.text_document;
                self.open(uri.clone());
                self.edit(&uri, version, |buffer| *buffer = text.into_bytes());
            }
            TextDocumentDidChange => {
                let Changed { text_document, content_changes } = parse(parameters)?;
                self.edit(&text_document.uri, text_document.version, |buffer| {
                    for change in content_changes {
                        change.apply(buffer);
                    }
                });
            }
            TextDocumentDidClose => self.close(&parse::<DidCloseTextDocumentParams>(parameters)?.text_document.uri),
            TextDocumentDidSave | WorkspaceDidChangeWatchedFiles => self.start_over(),
            // Settings have no fixed shape. An editor that sends none wants to be asked.
            WorkspaceDidChangeConfiguration => match parameters.get("settings") {
                Some(settings) if settings.is_object() => self.configure(settings),
                _ => self.ask_for_settings(),
            },
            _ => {}
        }
        Ok(())
    }
}

impl Change {
    fn apply(self, buffer: &mut Vec<u8>) {
        let replaced = match self.range {
            None => 0..buffer.len(),
            Some(Range { start, end }) => {
                let lines = Lines::new(buffer);
                lines.offset(start)..lines.offset(end.max(start))
            }
        };
        buffer.splice(replaced, self.text.into_bytes());
    }
}
