//! What has no peer, each beside the plain assembly of the same program.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::rom6502::{Dialect, program};
use crate::race::{Entrant, Workload};

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "formats and views, 31,000 lines", prepare: outputs },
        Workload { name: "editor, 31,000 lines", prepare: editor },
        Workload { name: "editor's memory, 200 lines", prepare: many_edits },
        Workload { name: "microcode", prepare: |_| vec![Entrant::alone("wes", "wes microcode -a sap1 -o out")] },
    ]
}

fn plain(folder: &Path, lines: usize) -> Entrant {
    fs::write(folder.join("rom.s"), program(Dialect::Wes, lines, 1)).unwrap();
    Entrant::alone("wes", "wes rom.s -o rom.bin")
}

fn outputs(folder: &Path) -> Vec<Entrant> {
    let formats = ["binary_text", "hexdump", "ihex", "srec", "logisim", "readmemh", "c", "wozmon"]
        .map(|name| format!("-f {name}"));
    let views = ["--listing", "--symbols", "--map"].map(|option| format!("{option} view"));
    let with =
        |option: &String| Entrant::alone(option.trim_end_matches(" view"), &format!("wes rom.s {option} -o out"));
    let disassembly = Entrant::alone("disasm", "wes disasm --org 0x800 rom.bin -o out");
    [plain(folder, 31_000)].into_iter().chain(formats.iter().chain(&views).map(with)).chain([disassembly]).collect()
}

/// The messages of an editor that asks `method` after each edit, so that no two are checked together.
fn editing(folder: &Path, name: &str, edits: usize, method: &str) -> Entrant {
    let text = fs::read_to_string(folder.join("rom.s")).unwrap();
    let document = json!({ "uri": "untitled:rom.s" });
    let message = |id: Option<usize>, method: &str, parameters: Value| {
        let mut body = json!({ "jsonrpc": "2.0", "method": method, "params": parameters });
        if let Some(id) = id {
            body["id"] = id.into();
        }
        format!("Content-Length: {}\r\n\r\n{body}", body.to_string().len())
    };
    let mut script =
        message(Some(0), "initialize", json!({ "capabilities": {} })) + &message(None, "initialized", json!({}));
    script +=
        &message(None, "textDocument/didOpen", json!({ "textDocument": { "uri": document["uri"], "text": text } }));
    let start = json!({ "line": 1, "character": 8 });
    let end = json!({ "line": 1, "character": 12 });
    let range = json!({ "start": start, "end": end });
    for edit in 0..edits {
        // Every other edit is a mistake.
        let change = json!({ "range": range, "text": if edit % 2 == 0 { "nope" } else { "0x02" } });
        script +=
            &message(None, "textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
        script += &message(Some(edit), method, json!({ "textDocument": document, "range": range, "position": start }));
    }
    script += &(message(Some(0), "shutdown", Value::Null) + &message(None, "exit", Value::Null));
    fs::write(folder.join(format!("{edits}.lsp")), script).unwrap();
    Entrant::alone(name, &format!("wes lsp < {edits}.lsp"))
}

fn editor(folder: &Path) -> Vec<Entrant> {
    vec![
        plain(folder, 31_000),
        Entrant::alone("fmt", "wes fmt < rom.s"),
        editing(folder, "lsp, 20 edits with diagnostics", 20, "textDocument/codeAction"),
        editing(folder, "lsp, 10 edits with a hover", 10, "textDocument/hover"),
    ]
}

fn many_edits(folder: &Path) -> Vec<Entrant> {
    plain(folder, 200);
    let after = |edits| editing(folder, &format!("lsp, {edits} edits"), edits, "textDocument/hover");
    vec![after(100), after(10_000)]
}
