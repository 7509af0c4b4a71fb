//! `tools`, `resources` and `prompts`. With `--json`, each definition keeps the server's bytes.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::FLAGS;
use super::visit::{allowed_tools, choose};
use crate::cli::manage::{JSON, exit_code, table};
use crate::cli::{Args, Command, Options, print};
use crate::config::Server;
use crate::hub::Preview;
use crate::jsonrpc::json;
use crate::link::{Client, List};

const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_SUMMARY: usize = 80;

pub const TOOLS: Command = Command {
    name: "tools",
    usage: "[NAME|URL]",
    about: "List the tools of a server or of all, with their kinds and the size of their definitions",
    flags: FLAGS,
    options: Options::All,
    run: |args| list(&args, List::Tools, &["SERVER", "TOOL", "KIND", "DESCRIPTION"]),
};

pub const RESOURCES: Command = Command {
    name: "resources",
    about: "List the resources and resource templates of a server, or of all",
    run: |args| list(&args, List::Resources, &["SERVER", "URI", "NAME", "DESCRIPTION"]),
    ..TOOLS
};

pub const PROMPTS: Command = Command {
    name: "prompts",
    about: "List the prompts of a server, or of all",
    run: |args| list(&args, List::Prompts, &["SERVER", "PROMPT", "ARGUMENTS", "DESCRIPTION"]),
    ..TOOLS
};

/// What one server offers.
#[derive(Default)]
struct Listing {
    /// For scripts, with values as JSON source.
    members: Vec<(&'static str, String)>,
    rows: Vec<[String; 3]>,
    footnote: Option<String>,
}

fn list(args: &Args, list: List, headings: &[&str]) -> Result<ExitCode> {
    args.at_most(1)?;
    let word = args.words.first().map(String::as_str);
    let chosen = choose(word, args)?;
    if word.is_some() {
        chosen.ensure_on()?;
    }
    let mut succeeded = chosen.is_complete;
    let outcomes = chosen.visit(args, Some(PATIENCE), move |server, mut client| async move {
        let listing = match list {
            List::Tools => tools(&server, &mut client).await,
            List::Prompts => prompts(&mut client).await,
            List::Resources | List::Templates => resources(&mut client).await,
        };
        (client, listing)
    })?;

    let (mut servers, mut rows, mut footnotes) = (Vec::new(), Vec::new(), String::new());
    for (name, outcome) in outcomes.into_iter().filter_map(|(name, outcome)| Some((name, outcome?))) {
        let listing = outcome.unwrap_or_else(|cause| {
            succeeded = false;
            print::note(format!("{name}: {cause:#}"));
            Listing { members: vec![("error", json::quote(&format!("{cause:#}")))], ..Listing::default() }
        });
        servers.push(json::object([("name", json::quote(&name))].into_iter().chain(listing.members)));
        rows.extend(listing.rows.into_iter().map(|row| [name.clone()].into_iter().chain(row).collect()));
        footnotes.extend(listing.footnote.map(|footnote| format!("\n{name}: {footnote}")));
    }
    if args.has(JSON.name) {
        print::json(json::object([("servers", json::array(servers))]));
    } else if succeeded || !rows.is_empty() {
        print::text(table(headings, rows, &format!("There are no {}", list.key())) + &footnotes);
    }
    Ok(exit_code(succeeded))
}

async fn tools(server: &Server, client: &mut Client) -> Result<Listing> {
    let tools = allowed_tools(server, client).await?;
    let Preview { kinds, before, multi, unified } = Preview::of(server, &tools);
    let kinds: serde_json::Map<_, _> = kinds.into_iter().map(|(name, kind)| (name, kind.name().into())).collect();
    let row = |tool: &String| {
        let name = field(tool, "name");
        let kind = kinds.get(&name).and_then(|kind| kind.as_str()).unwrap_or_default().to_owned();
        [name, kind, summary(tool)]
    };
    let sizes =
        format!("{before} bytes of definitions as listed; folded, {multi} in multi mode and {unified} in unified mode");
    Ok(Listing {
        rows: tools.iter().map(row).collect(),
        footnote: (!tools.is_empty()).then_some(sizes),
        members: vec![
            (List::Tools.key(), json::array(&tools)),
            ("kinds", json!(kinds).to_string()),
            ("bytes", json!({"listed": before, "multi": multi, "unified": unified}).to_string()),
        ],
    })
}

async fn resources(client: &mut Client) -> Result<Listing> {
    let mut listing = Listing::default();
    for (list, address) in [(List::Resources, "uri"), (List::Templates, "uriTemplate")] {
        let items = client.list(list).await?;
        listing.rows.extend(items.iter().map(|item| [field(item, address), field(item, "name"), summary(item)]));
        listing.members.push((list.key(), json::array(items)));
    }
    Ok(listing)
}

async fn prompts(client: &mut Client) -> Result<Listing> {
    let prompts = client.list(List::Prompts).await?;
    let argument = |argument: &str| match json::get(argument, &["required"]) {
        Some("true") => field(argument, "name"),
        _ => format!("[{}]", field(argument, "name")),
    };
    let row = |prompt: &String| {
        let arguments = json::get(prompt, &["arguments"]).map(json::items).unwrap_or_default();
        [field(prompt, "name"), arguments.into_iter().map(argument).collect::<Vec<_>>().join(" "), summary(prompt)]
    };
    let members = vec![(List::Prompts.key(), json::array(&prompts))];
    Ok(Listing { members, rows: prompts.iter().map(row).collect(), footnote: None })
}

fn field(item: &str, key: &str) -> String {
    json::text(item, &[key]).unwrap_or_default().into_owned()
}

/// The start of its description.
fn summary(item: &str) -> String {
    let description = field(item, "description").split_whitespace().collect::<Vec<_>>().join(" ");
    match description.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => format!("{}...", &description[..end]),
        None => description,
    }
}
