//! The protocol's life cycle: `initialize`, then any messages, then `shutdown` and `exit`.

use gen_lsp_types::json_rpc::{Id, ResponseObject};
use gen_lsp_types::{
    CodeActionKind, CodeActionOptions, CompletionOptions, ErrorCodes, InitializeRequest, InitializeResult,
    LspNotificationMethod, LspRequestMethod, RenameOptions, SemanticTokensOptions, ServerCapabilities, ServerInfo,
    ShutdownRequest, TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};
use serde::Deserialize;
use serde_json::Value;

use crate::requests::parse;
use crate::server::Server;
use crate::settings::CommandLine;
use crate::transport::{Incoming, Outgoing, error};
use crate::{semantic_tokens, uris};

pub enum Ending {
    Orderly,
    /// Without `shutdown`.
    Abrupt,
}

pub struct Session<'a> {
    registry: &'a wes::Registry,
    command_line: CommandLine<'a>,
    state: State<'a>,
    outgoing: Vec<Outgoing>,
}

enum State<'a> {
    Uninitialized,
    Serving(Box<Server<'a>>),
    ShutDown,
}

/// The part of `InitializeParams` that matters here. An editor is not turned away for a fault in the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Greeting {
    root_uri: Option<Uri>,
    workspace_folders: Option<Vec<Folder>>,
    initialization_options: Value,
    capabilities: Option<ClientCapabilities>,
}

#[derive(Deserialize)]
struct Folder {
    uri: Uri,
}

#[derive(Deserialize)]
struct ClientCapabilities {
    workspace: Option<WorkspaceCapabilities>,
}

#[derive(Deserialize)]
struct WorkspaceCapabilities {
    configuration: Option<bool>,
}

impl<'a> Session<'a> {
    pub fn new(registry: &'a wes::Registry, command_line: CommandLine<'a>) -> Self {
        Session { registry, command_line, state: State::Uninitialized, outgoing: Vec::new() }
    }

    /// Does the work that was put off while messages were waiting.
    pub fn catch_up(&mut self) {
        if let State::Serving(server) = &mut self.state {
            server.refresh();
            self.outgoing.append(&mut server.outgoing);
        }
    }

    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        if let State::Serving(server) = &mut self.state {
            self.outgoing.append(&mut server.outgoing);
        }
        std::mem::take(&mut self.outgoing)
    }

    /// What it means if the editor leaves now.
    pub fn ending(&self) -> Ending {
        if matches!(self.state, State::ShutDown) { Ending::Orderly } else { Ending::Abrupt }
    }

    /// Returns how the session has ended, if it has.
    pub fn handle(&mut self, message: Incoming) -> Option<Ending> {
        match message {
            Incoming::Malformed { id, error } => self.outgoing.push(Outgoing::error(id, error)),
            Incoming::Request { id, method, parameters } => {
                // The editor gets the diagnostics of its edits before any answer that depends on them.
                self.catch_up();
                let response = self.respond(id, &method, parameters);
                self.outgoing.push(Outgoing::Response(response));
            }
            Incoming::Notification { method, parameters } => {
                let method = LspNotificationMethod::from(&*method);
                if method == LspNotificationMethod::Exit {
                    return Some(self.ending());
                }
                if let State::Serving(server) = &mut self.state {
                    server.take_notification(method, parameters);
                }
            }
            Incoming::Response(result) => {
                // The server asks only for its configuration.
                if let (State::Serving(server), Some(configuration)) = (&mut self.state, result) {
                    server.configure(&configuration);
                }
            }
        }
        None
    }

    fn respond(&mut self, id: Id, method: &str, parameters: Value) -> ResponseObject {
        let refusal = match (&mut self.state, LspRequestMethod::from(method)) {
            (State::Uninitialized, LspRequestMethod::Initialize) => match parse(parameters) {
                Ok(greeting) => {
                    self.initialize(greeting);
                    return ResponseObject::from_success::<InitializeRequest>(id, about_server());
                }
                Err(refusal) => refusal,
            },
            (State::Uninitialized, _) => error(ErrorCodes::ServerNotInitialized, "`initialize` must come first"),
            (State::Serving(_), LspRequestMethod::Initialize) => {
                error(ErrorCodes::InvalidRequest, "the server has been initialized already")
            }
            (State::Serving(_), LspRequestMethod::Shutdown) => {
                self.state = State::ShutDown;
                return ResponseObject::from_success::<ShutdownRequest>(id, ());
            }
            (State::Serving(server), method) => return server.respond(id, method, parameters),
            (State::ShutDown, _) => error(ErrorCodes::InvalidRequest, "the server has shut down"),
        };
        ResponseObject::from_error(id, refusal)
    }

    fn initialize(&mut self, greeting: Greeting) {
        let named = greeting.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        let mut folders: Vec<_> = greeting.root_uri.into_iter().chain(named).map(|uri| uris::path_of(&uri)).collect();
        folders.retain(|folder| folder.has_root());
        folders.dedup();
        let mut server = Server::new(self.registry, self.command_line, folders, greeting.initialization_options);
        let workspace = greeting.capabilities.and_then(|capabilities| capabilities.workspace);
        server.may_ask_for_settings = workspace.is_some_and(|workspace| workspace.configuration == Some(true));
        self.state = State::Serving(Box::new(server));
    }
}

fn about_server() -> InitializeResult {
    let synchronization = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Incremental),
        save: Some(true.into()),
        ..Default::default()
    };
    let rename = RenameOptions { prepare_provider: Some(true), ..Default::default() };
    let completion = CompletionOptions { trigger_characters: Some(vec![".".into(), "@".into()]), ..Default::default() };
    let fixes = CodeActionOptions { code_action_kinds: Some(vec![CodeActionKind::QuickFix]), ..Default::default() };
    let tokens =
        SemanticTokensOptions { legend: semantic_tokens::legend(), full: Some(true.into()), ..Default::default() };
    let capabilities = ServerCapabilities {
        text_document_sync: Some(synchronization.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(true.into()),
        references_provider: Some(true.into()),
        document_highlight_provider: Some(true.into()),
        document_symbol_provider: Some(true.into()),
        workspace_symbol_provider: Some(true.into()),
        rename_provider: Some(rename.into()),
        completion_provider: Some(completion),
        code_action_provider: Some(fixes.into()),
        document_formatting_provider: Some(true.into()),
        semantic_tokens_provider: Some(tokens.into()),
        ..Default::default()
    };
    let server_info = ServerInfo { name: "wes".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    InitializeResult { capabilities, server_info: Some(server_info) }
}
