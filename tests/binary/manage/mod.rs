//! The commands that manage and inspect the servers of `serve`.

mod editing;
mod following;
mod project;
mod reaching;
mod transfer;

use serde_json::Value;

use crate::support::{Home, Ran};

const USER_FILE: &str = "state/servers.json";
const PROJECT_FILE: &str = ".mind-elixir-mcp.json";

/// Runs a command line whose words hold no spaces.
async fn run(home: &Home, line: &str) -> Ran {
    home.run(&line.split(' ').collect::<Vec<_>>()).await
}

/// The stderr of a command that must fail.
async fn refusal(home: &Home, line: &str) -> String {
    let ran = run(home, line).await;
    assert!(matches!(ran.code, Some(1 | 2)), "{line}: {ran:?}");
    ran.err
}

fn saved(home: &Home, file: &str) -> Value {
    serde_json::from_str::<Value>(&home.read(file)).unwrap()["mcpServers"].take()
}

/// What `list` says, as `scope name state`.
async fn listed(home: &Home) -> Vec<String> {
    let line = |server: &Value| ["scope", "name", "state"].map(|key| server[key].as_str().unwrap()).join(" ");
    run(home, "list --json").await.json()["servers"].as_array().unwrap().iter().map(line).collect()
}
