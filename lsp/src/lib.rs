//! The language server: the Language Server Protocol on one side, [`wes::editor`] on the other.
//!
//! `transport` reads and writes messages, and `session` follows the protocol's life cycle. `notifications` and
//! `requests` handle each method, with the open documents and their programs that `server` keeps.

mod diagnostics;
mod notifications;
mod positions;
mod requests;
mod semantic_tokens;
mod server;
mod session;
mod settings;
mod transport;
mod uris;

use std::error::Error;
use std::io;
use std::sync::mpsc;
use std::thread;

use self::session::{Ending, Session};
pub use self::settings::{CommandLine, Setup};

/// How many messages may wait. Each may hold a whole document, so more would only take memory.
const READ_AHEAD: usize = 64;

/// Serves one editor on standard input and output. It is an error if the editor leaves without asking to shut down.
pub fn serve(registry: &wes::Registry, command_line: CommandLine) -> Result<(), Box<dyn Error>> {
    // With a thread that reads ahead, the loop can tell whether more messages are waiting.
    let (sender, incoming) = mpsc::sync_channel(READ_AHEAD);
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(message) = transport::read(&mut input) {
            if sender.send(message).is_err() {
                break;
            }
        }
    });

    let mut session = Session::new(registry, command_line);
    let mut output = io::stdout().lock();
    loop {
        let waiting = incoming.try_recv().ok();
        // Edits that have queued up are checked together.
        if waiting.is_none() {
            session.catch_up();
        }
        for message in session.take_outgoing() {
            transport::write(&mut output, &message)?;
        }
        let ending = match waiting.or_else(|| incoming.recv().ok()) {
            Some(message) => session.handle(message),
            None => Some(session.ending()),
        };
        match ending {
            None => {}
            Some(Ending::Orderly) => return Ok(()),
            Some(Ending::Abrupt) => return Err("the editor left without asking to shut down".into()),
        }
    }
}
