//! JSON-RPC messages on a stream of bytes. No input is fatal: what cannot be read is reported, and reading goes on.

use std::io::{self, BufRead, Read, Write};

use gen_lsp_types::json_rpc::{Error, Id, RequestObject, ResponseObject};
use gen_lsp_types::{ErrorCodes, Notification};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wes::Disk;

const LENGTH_FIELD: &[u8] = b"content-length:";
/// A longer line is read in parts, so that text that is no header cannot fill the memory.
const LONGEST_HEADER_LINE: u64 = 1 << 20;
const LONGEST_MESSAGE: u64 = Disk::LARGEST;

pub enum Incoming {
    Request {
        id: Id,
        method: String,
        parameters: Value,
    },
    Notification {
        method: String,
        parameters: Value,
    },
    /// The editor's answer to a request of the server's. `None` if it is an error.
    Response(Option<Value>),
    Malformed {
        id: Id,
        error: Error,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outgoing {
    /// A request or a notification.
    Call(RequestObject),
    Response(ResponseObject),
}

impl Outgoing {
    pub fn notification<N: Notification>(parameters: N::Params) -> Self {
        Outgoing::Call(RequestObject::from_notification::<N>(parameters))
    }

    pub fn error(id: Id, error: Error) -> Self {
        Outgoing::Response(ResponseObject::from_error(id, error))
    }
}

pub fn error(code: ErrorCodes, message: impl Into<String>) -> Error {
    Error { code, message: message.into(), data: None }
}

pub fn write(output: &mut impl Write, message: &Outgoing) -> io::Result<()> {
    let body = serde_json::to_string(message)?;
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let unreadable = |why: String| Incoming::Malformed { id: Id::Null, error: error(ErrorCodes::ParseError, why) };
    let length = match read_header(input)? {
        Some(length) if length <= LONGEST_MESSAGE => length,
        Some(_) => return Some(unreadable(format!("a message may have at most {} MiB", LONGEST_MESSAGE >> 20))),
        None => return Some(unreadable("the header has no Content-Length that is a number".into())),
    };
    let mut body = Vec::new();
    if input.take(length).read_to_end(&mut body).ok()? as u64 != length {
        return None;
    }
    replace_lone_surrogates(&mut body);
    Some(match serde_json::from_slice(&body) {
        Ok(message) => classify(message),
        Err(why) => unreadable(format!("the message is not JSON: {why}")),
    })
}

/// Reads up to a blank line, and gives the length of the body if the header states one.
fn read_header(input: &mut impl BufRead) -> Option<Option<u64>> {
    let mut length = None;
    let mut has_started = false;
    loop {
        let mut line = Vec::new();
        if input.take(LONGEST_HEADER_LINE).read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        line.make_ascii_lowercase();
        let line = line.trim_ascii();
        if line.is_empty() && has_started {
            return Some(length);
        }
        has_started |= !line.is_empty();
        // After a wrong header, the rest of its message stands before this field.
        if let Some(start) = memmem::rfind(line, LENGTH_FIELD) {
            length = String::from_utf8_lossy(&line[start + LENGTH_FIELD.len()..]).trim().parse().ok();
        }
    }
}

/// Editors hold text as UTF-16, and may send half of a pair. Leaving the message out would put the server's copy of
/// the document out of step, so the half becomes U+FFFD, which has the same width.
fn replace_lone_surrogates(json: &mut [u8]) {
    const ESCAPE_LENGTH: usize = 6;
    let code_unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + ESCAPE_LENGTH)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut next = 0;
    while let Some(distance) = json.get(next..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        let at = next + distance;
        next = at + 2;
        match code_unit(json, at) {
            Some(0xd800..=0xdbff) if matches!(code_unit(json, at + ESCAPE_LENGTH), Some(0xdc00..=0xdfff)) => {
                next = at + 2 * ESCAPE_LENGTH;
            }
            Some(0xd800..=0xdfff) => json[at..at + ESCAPE_LENGTH].copy_from_slice(b"\\ufffd"),
            _ => {}
        }
    }
}

fn classify(message: Value) -> Incoming {
    let invalid = |id, why: &str| Incoming::Malformed { id, error: error(ErrorCodes::InvalidRequest, why) };
    let Value::Object(mut fields) = message else { return invalid(Id::Null, "a message must be an object") };
    let Ok(id) = fields.get("id").map(Id::deserialize).transpose() else {
        return invalid(Id::Null, "`id` must be an integer or a string");
    };
    let parameters = fields.remove("params").unwrap_or_default();
    match (fields.remove("method"), id) {
        (Some(Value::String(method)), Some(id)) => Incoming::Request { id, method, parameters },
        (Some(Value::String(method)), None) => Incoming::Notification { method, parameters },
        (None, _) if fields.contains_key("result") || fields.contains_key("error") => {
            Incoming::Response(fields.remove("result"))
        }
        (_, id) => invalid(id.unwrap_or(Id::Null), "`method` must be a string"),
    }
}
