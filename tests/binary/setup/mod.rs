//! `install`, `uninstall` and `doctor`, always in a scratch home.

mod doctor;
mod files;
mod install;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{Home, Ran, free_port};

const CURSOR: &str = ".cursor/mcp.json";
const CODEX: &str = ".codex/config.toml";

/// A home whose entries go to a port that nothing listens on, so that no test reaches a real Mind Elixir Desktop.
struct Desk {
    home: Home,
    port: String,
}

impl Deref for Desk {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Desk {
    fn new() -> Self {
        Self { home: Home::new(), port: free_port().to_string() }
    }

    async fn install(&self, args: &[&str]) -> Ran {
        self.run(&[&["install", "--port", &self.port], args].concat()).await
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Cursor's entry of the default name.
    fn entry(&self) -> Value {
        self.json(CURSOR)["mcpServers"]["mind-elixir"].clone()
    }

    fn give_cursor(&self, servers: Value) {
        self.write(CURSOR, format!("{:#}\n", json!({"mcpServers": servers})));
    }
}

/// Asserts the exit code, and that stderr has each of `parts`.
#[track_caller]
fn refused(ran: &Ran, code: i32, parts: &[&str]) {
    assert_eq!(ran.code, Some(code), "{ran:?}");
    assert!(parts.iter().all(|part| ran.err.contains(part)), "{parts:?} in {ran:?}");
}
