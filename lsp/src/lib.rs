//! The language server: the Language Server Protocol on one side, [`wes::editor`] on the other.

mod diagnostics;
mod positions;
mod requests;
mod semantic_tokens;
mod server;
mod settings;

use std::error::Error;

use lsp_server::{Connection, ErrorCode, Message, Response};
use serde_json::{Value, json};

use self::server::Server;
pub use self::settings::{CommandLine, Setup};

fn capabilities() -> Value {
    json!({
        "textDocumentSync": { "openClose": true, "change": 2, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "renameProvider": { "prepareProvider": true },
        "completionProvider": { "triggerCharacters": [".", "@"] },
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        "documentFormattingProvider": true,
        "semanticTokensProvider": { "legend": semantic_tokens::legend(), "full": true },
    })
}

/// Serves one editor on standard input and output. It is an error if the editor leaves without asking to shut down.
pub fn serve(command_line: CommandLine) -> Result<(), Box<dyn Error>> {
    let (connection, threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start()?;
    let about = json!({ "name": "wes", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(id, json!({ "capabilities": capabilities(), "serverInfo": about }))?;
    let mut server = Server::new(command_line, &parameters);
    let mut is_shut_down = false;
    loop {
        // Edits that have queued up are checked together.
        if connection.receiver.is_empty() {
            server.refresh();
        }
        for message in server.outbox.drain(..) {
            connection.sender.send(message)?;
        }
        let answer = match connection.receiver.recv()? {
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                server.take_note(&notification.method, notification.params);
                continue;
            }
            Message::Response(response) => {
                response.response_result.into_iter().for_each(|sections| server.configure(&sections));
                continue;
            }
            Message::Request(request) if is_shut_down => {
                Response::new_err(request.id, ErrorCode::InvalidRequest as i32, "the server has shut down".into())
            }
            Message::Request(request) => {
                is_shut_down = request.method == "shutdown";
                server.refresh();
                Response { id: request.id, response_result: server.answer(&request.method, request.params) }
            }
        };
        server.outbox.push(answer.into());
    }
    drop(connection);
    threads.join()?;
    if is_shut_down { Ok(()) } else { Err("the editor left without asking to shut down".into()) }
}
