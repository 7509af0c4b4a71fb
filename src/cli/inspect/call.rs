//! `call`: one call of one tool.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

use super::FLAGS;
use super::visit::{allowed_tools, choose};
use crate::cli::manage::{JSON, exit_code};
use crate::cli::{Args, Command, Options, print, usage};
use crate::config::{Server, Trust};
use crate::hub::only_reads;
use crate::jsonrpc::json;
use crate::link::Client;

pub const CALL: Command = Command {
    name: "call",
    usage: "NAME|URL TOOL [JSON|-]",
    about: "Call a tool, with its arguments as a JSON object, or from stdin",
    flags: FLAGS,
    options: Options::All,
    run,
};

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(3)?;
    let (word, tool) = (args.word(0, "NAME")?, args.word(1, "TOOL")?.to_owned());
    let arguments = arguments(args.words.get(2).map_or("{}", String::as_str)).map_err(usage)?;
    let chosen = choose(Some(word), &args)?;
    chosen.ensure_on()?;
    let mut outcomes = chosen.visit(&args, None, move |server, mut client| {
        let (tool, arguments) = (tool.clone(), arguments.clone());
        async move {
            let result = call(&server, &mut client, &tool, &arguments).await;
            (client, result)
        }
    })?;
    let result = outcomes.pop().and_then(|(_, outcome)| outcome).context("no server was reached")??;
    if args.has(JSON.name) {
        print::json(&result)
    } else {
        show(&result)
    }
    Ok(exit_code(json::get(&result, &["isError"]) != Some("true")))
}

/// The object as one line, otherwise as it was typed.
fn arguments(word: &str) -> Result<String> {
    let text = if word == "-" { io::read_to_string(io::stdin()).context("stdin")? } else { word.to_owned() };
    let object: &RawValue =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the arguments are not JSON")?;
    ensure!(object.get().starts_with('{'), "the arguments must be a JSON object, as in '{{\"name\": \"value\"}}'");
    Ok(object.get().replace(['\n', '\r'], " "))
}

async fn call(server: &Server, client: &mut Client, tool: &str, arguments: &str) -> Result<String> {
    ensure!(server.tools.allows(tool), "'{tool}' is left out by includeTools or excludeTools of '{}'", server.name);
    // Typing the command is a confirmation, so the other levels of trust have nothing to ask.
    if server.trust == Some(Trust::Untrusted) {
        let reads = only_reads(server, &allowed_tools(server, client).await?, tool, arguments);
        ensure!(reads, "'{}' is untrusted, and this call of '{tool}' is not a read", server.name);
    }
    client.result("tools/call", &json::object([("name", &*json::quote(tool)), ("arguments", arguments)])).await
}

/// Text as it is, and a line for each other block.
fn show(result: &str) {
    let blocks = json::get(result, &["content"]).map(json::items).unwrap_or_default();
    if blocks.is_empty() {
        print::text(json::get(result, &["structuredContent"]).unwrap_or_default());
    }
    for block in blocks {
        let inner = json::get(block, &["resource"]).unwrap_or(block);
        match json::text(inner, &["text"]) {
            Some(text) => print::text(text.replace('\t', "    ")),
            None => {
                let facts = [(block, "type"), (inner, "mimeType"), (inner, "uri")];
                let facts: Vec<_> = facts.into_iter().filter_map(|(object, key)| json::text(object, &[key])).collect();
                print::line(format!("[{}]", facts.join(" ")));
            }
        }
    }
}
