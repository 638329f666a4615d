//! Which crate may use which, as ARCHITECTURE.md says.

mod support;

use std::process::Command;

use serde_json::Value;

fn may_use(user: &str, used: &str) -> bool {
    match user {
        "wes-core" => false,
        "wes-isa-defs" | "wes-syntax" | "wes-link" => used == "wes-core",
        "wes-isa-65816" => ["wes-core", "wes-isa-defs", "wes-isa-6502"].contains(&used),
        "wes-k816" => ["wes-core", "wes-isa-defs", "wes-isa-65816"].contains(&used),
        _ if user.starts_with("wes-isa-") => ["wes-core", "wes-isa-defs"].contains(&used),
        "wes-lsp" | "wes-fuzz" => used == "wes",
        "wes-cli" => ["wes", "wes-lsp"].contains(&used),
        _ => !["wes-lsp", "wes-cli"].contains(&used),
    }
}

#[test]
fn crates_depend_only_on_those_below_them() {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(support::repository(""))
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut arrows = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let own = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|used| used["path"].is_string() && used["kind"] != "dev");
        for used in own {
            let (user, used) = (package["name"].as_str().unwrap(), used["name"].as_str().unwrap());
            assert!(may_use(user, used), "{user} must not use {used}");
            arrows += 1;
        }
    }
    assert!(arrows > 20);
}
