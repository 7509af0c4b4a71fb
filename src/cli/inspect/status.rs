//! `status`: whether each server answers, and how.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::FLAGS;
use super::visit::{allowed_tools, choose};
use crate::cli::manage::{NO_SERVERS, exit_code, report, table};
use crate::cli::{Args, Command, Options};
use crate::config::Server;
use crate::link::Client;

const PATIENCE: Duration = Duration::from_secs(10);

pub const STATUS: Command = Command {
    name: "status",
    usage: "[NAME|URL]",
    about: "Reach each server, and show its transport, protocol, tools and latency, or what is wrong",
    flags: FLAGS,
    options: Options::All,
    run: status,
};

struct Health {
    transport: &'static str,
    protocol: String,
    tools: usize,
    /// Of listing the tools.
    milliseconds: f64,
}

fn status(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let chosen = choose(args.words.first().map(String::as_str), &args)?;
    let is_complete = chosen.is_complete;
    let outcomes = chosen.visit(&args, Some(PATIENCE), async |server, mut client| {
        let health = examine(&server, &mut client).await;
        (client, health)
    })?;
    let (servers, rows): (Vec<_>, Vec<_>) = outcomes.iter().map(|(name, outcome)| describe(name, outcome)).unzip();
    let mut text = table(&["NAME", "STATE", "TRANSPORT", "PROTOCOL", "TOOLS", "LATENCY"], rows, NO_SERVERS);
    let failures: Vec<_> =
        outcomes.iter().filter_map(|(name, it)| Some((name, it.as_ref()?.as_ref().err()?))).collect();
    text.extend(failures.iter().map(|(name, cause)| format!("\n{name}: {cause:#}")));
    report(&args, json!({"servers": servers}), text);
    Ok(exit_code(is_complete && failures.is_empty()))
}

async fn examine(server: &Server, client: &mut Client) -> Result<Health> {
    let start = Instant::now();
    let tools = allowed_tools(server, client).await?.len();
    let milliseconds = (start.elapsed().as_secs_f64() * 1e4).round() / 10.0;
    let (transport, protocol) = client.route().await;
    Ok(Health { transport, protocol, tools, milliseconds })
}

/// For scripts, and as a row.
fn describe(name: &str, outcome: &Option<Result<Health>>) -> (Value, Vec<String>) {
    let row = |cells: &[&str]| [name].iter().chain(cells).map(ToString::to_string).collect();
    match outcome {
        None => (json!({"name": name, "state": "off"}), row(&["off"])),
        Some(Err(cause)) => (json!({"name": name, "state": "failed", "error": format!("{cause:#}")}), row(&["failed"])),
        Some(Ok(Health { transport, protocol, tools, milliseconds })) => (
            json!({"name": name, "state": "ok", "transport": transport, "protocolVersion": protocol, "tools": tools,
                "latencyMs": milliseconds}),
            row(&["ok", transport, protocol, &tools.to_string(), &format!("{milliseconds:.1} ms")]),
        ),
    }
}
