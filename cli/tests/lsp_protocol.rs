//! `wes lsp` answers a message that is wrong with an error and goes on, and takes any URI.

mod support;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use support::{Scratch, stderr};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const SERVER_NOT_INITIALIZED: i64 = -32002;

fn frame(body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.as_ref().len()).as_bytes(), body.as_ref()].concat()
}

fn request(id: i64, method: &str, parameters: Value) -> Vec<u8> {
    frame(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": parameters }).to_string())
}

fn notification(method: &str, parameters: Value) -> Vec<u8> {
    frame(json!({ "jsonrpc": "2.0", "method": method, "params": parameters }).to_string())
}

fn open(uri: &str, text: &str) -> Vec<u8> {
    let document = json!({ "uri": uri, "languageId": "asm", "version": 1, "text": text });
    notification("textDocument/didOpen", json!({ "textDocument": document }))
}

fn definition(uri: &str, line: u32, character: u32) -> Vec<u8> {
    let position = json!({ "line": line, "character": character });
    request(1, "textDocument/definition", json!({ "textDocument": { "uri": uri }, "position": position }))
}

/// Everything that the server says to a script, which must end it in good order.
fn run(scratch: &Scratch, script: &[u8]) -> Vec<Value> {
    let mut command = scratch.command("wes lsp");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    server.stdin.take().unwrap().write_all(script).unwrap();
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let printed = String::from_utf8(output.stdout).unwrap();
    let bodies = printed.split("Content-Length: ").skip(1).map(|part| part.split_once("\r\n\r\n").unwrap().1);
    bodies.map(|body| serde_json::from_str(body).unwrap()).collect()
}

/// What the server says between its answers to `initialize` and `shutdown`.
fn conversation(scratch: &Scratch, root: Option<&str>, middle: &[Vec<u8>]) -> Vec<Value> {
    let greeting = request(0, "initialize", json!({ "rootUri": root, "capabilities": {} }));
    let script = [
        greeting,
        notification("initialized", json!({})),
        middle.concat(),
        request(2, "shutdown", Value::Null),
        notification("exit", Value::Null),
    ];
    let mut messages = run(scratch, &script.concat());
    assert_eq!(messages.pop(), Some(json!({ "jsonrpc": "2.0", "id": 2, "result": null })));
    assert_eq!(messages.remove(0)["result"]["serverInfo"]["name"], "wes");
    messages
}

/// Checks that no document has a diagnostic, and gives the first place in the answer to [`definition`].
fn found(messages: &[Value]) -> &Value {
    let (answer, published) = messages.split_last().unwrap();
    assert!(!published.is_empty(), "{answer}");
    assert!(published.iter().all(|message| message["params"]["diagnostics"] == json!([])), "{published:?}");
    &answer["result"][0]
}

#[test]
fn a_wrong_message_gets_an_error_and_the_server_goes_on() {
    let no_position = json!({ "textDocument": { "uri": "file:///a.s" } });
    let wrong = [
        (frame("{ not json"), Value::Null, PARSE_ERROR),
        (frame(""), Value::Null, PARSE_ERROR),
        (frame(b"\"\xff\""), Value::Null, PARSE_ERROR),
        (frame("[".repeat(1_000)), Value::Null, PARSE_ERROR),
        (b"Content-Length: many\r\n\r\n{}".to_vec(), Value::Null, PARSE_ERROR),
        (b"Content-Length: 99999999999999\r\n\r\n{}".to_vec(), Value::Null, PARSE_ERROR),
        (b"Content-Type: text\r\n\r\n{}".to_vec(), Value::Null, PARSE_ERROR),
        (frame("[]"), Value::Null, INVALID_REQUEST),
        (frame(r#"{ "id": 1.5, "method": "shutdown" }"#), Value::Null, INVALID_REQUEST),
        (frame(r#"{ "id": "x", "method": 7 }"#), json!("x"), INVALID_REQUEST),
        (request(1, "initialize", json!({})), json!(1), INVALID_REQUEST),
        (request(1 << 40, "wes/unknown", json!({})), json!(1i64 << 40), METHOD_NOT_FOUND),
        (request(1, "textDocument/hover", no_position), json!(1), INVALID_PARAMS),
        (request(1, "textDocument/formatting", json!(3)), json!(1), INVALID_PARAMS),
    ];
    for (message, id, code) in wrong {
        let said = conversation(&Scratch::new(), None, std::slice::from_ref(&message));
        let errors: Vec<_> = said.iter().map(|reply| (reply.get("id"), reply["error"]["code"].as_i64())).collect();
        assert_eq!(errors, [(Some(&id), Some(code))], "{}", message.escape_ascii());
    }
}

#[test]
fn a_wrong_notification_is_logged_and_changes_nothing() {
    let uri = "untitled:1";
    let change = json!({ "textDocument": { "uri": uri }, "contentChanges": [{ "range": 3, "text": "" }] });
    let script = [
        open(uri, "top: jmp top\n"),
        notification("textDocument/didChange", change),
        notification("$/unknown", json!({})),
        definition(uri, 0, 10),
    ];
    let (logged, rest): (Vec<_>, Vec<_>) = conversation(&Scratch::new(), None, &script)
        .into_iter()
        .partition(|said| said["method"] == "window/logMessage");
    assert_eq!(logged.len(), 1);
    assert_eq!(found(&rest)["uri"], uri);
}

#[test]
fn requests_are_refused_before_initialize_and_after_shutdown() {
    let script = [
        definition("untitled:1", 0, 0),
        request(0, "initialize", json!({ "rootUri": 3 })),
        request(0, "initialize", json!({})),
        request(2, "shutdown", Value::Null),
        definition("untitled:1", 0, 0),
        notification("exit", Value::Null),
    ];
    let codes: Vec<_> =
        run(&Scratch::new(), &script.concat()).iter().map(|said| said["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(SERVER_NOT_INITIALIZED), Some(INVALID_PARAMS), None, None, Some(INVALID_REQUEST)]);
}

#[test]
fn server_survives_half_a_surrogate_pair() {
    let uri = "untitled:1";
    // A half, a pair, the other half, and an escaped backslash before what looks like one.
    let text = r#"\"\ud83d\ud83d\ude00\ude00\", top ; \\ud83d\ntop: nop\n"#;
    let opening = format!(
        r#"{{ "method": "textDocument/didOpen", "params": {{ "textDocument": {{ "uri": "{uri}", "text": "{text}" }} }} }}"#
    );
    let messages = conversation(&Scratch::new(), None, &[frame(opening), definition(uri, 0, 8)]);
    assert_eq!(found(&messages)["range"]["start"]["line"], 1);
}

#[test]
#[cfg(unix)]
fn server_takes_a_uri_with_one_slash() {
    for scheme in ["file:", "file://", "file://localhost", "FILE://"] {
        let scratch = Scratch::new();
        scratch.write("é #1.inc", "top: nop\n");
        let folder = scratch.path("").display().to_string();
        let uri = format!("{scheme}{folder}my%20rom.s");
        let script = [open(&uri, "; wes: -x ca65\n.include \"é #1.inc\"\njmp top\n"), definition(&uri, 2, 5)];
        let messages = conversation(&scratch, Some(&format!("{scheme}{folder}")), &script);
        assert_eq!(messages[0]["params"]["uri"], uri);
        assert_eq!(found(&messages)["uri"], format!("file://{folder}%C3%A9%20%231.inc"));
    }
}

#[test]
fn documents_that_are_no_local_files_are_read_from_their_buffers() {
    for folder in ["file://host/share", "vscode-vfs://github/owner/my%20repo", "git:/work"] {
        let [main, library] = ["main.k816", "lib.k816"].map(|name| format!("{folder}/{name}"));
        let script = [
            open(&library, "const LIMIT = 3\n"),
            open(&main, "import \"lib.k816\"\nmain { a = LIMIT }\n"),
            definition(&main, 1, 12),
        ];
        for root in [Some(folder), None] {
            assert_eq!(found(&conversation(&Scratch::new(), root, &script))["uri"], library);
        }
    }
}

#[test]
fn an_unsaved_document_keeps_its_text_when_a_file_is_opened() {
    let scratch = Scratch::new();
    let file = format!("file://{}", scratch.path("sub/a.s").display());
    for uri in ["untitled:Untitled-1", "not a uri"] {
        let script = [open(uri, "top: jmp top\n"), open(&file, "nop\n"), definition(uri, 0, 10)];
        assert_eq!(found(&conversation(&scratch, None, &script))["uri"], uri);
    }
}
