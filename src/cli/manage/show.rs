//! What is on disk: `list`, `scopes` and `logs`.

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use super::editor::{GLOBAL, PROJECT, chosen_scope};
use super::lookup::{self, CONFIG, PROJECT_DIR};
use super::{JSON, NO_SERVERS, exit_code, report, table};
use crate::cli::{Args, Command, Options, print};
use crate::config::{Problem, log};

pub const LIST: Command = Command {
    name: "list",
    usage: "",
    about: "List the servers by scope, with secrets hidden",
    flags: &[GLOBAL, PROJECT, CONFIG, PROJECT_DIR, JSON],
    options: Options::None,
    run: list,
};

pub const SCOPES: Command = Command {
    name: "scopes",
    usage: "",
    about: "Show where the user's file and the project's are",
    flags: &[CONFIG, PROJECT_DIR, JSON],
    options: Options::None,
    run: scopes,
};

pub const LOGS: Command = Command {
    name: "logs",
    usage: "[clear]",
    about: "Show the log of `serve`, or clear it",
    flags: &[JSON],
    options: Options::None,
    run: logs,
};

fn list(args: Args) -> Result<ExitCode> {
    args.at_most(0)?;
    let (config, scope) = (lookup::source(&args)?.read(), chosen_scope(&args)?);
    let in_force: HashMap<_, _> = config.entries().into_iter().map(|entry| (&entry.name, entry.scope)).collect();
    let (mut servers, mut rows, mut problems) = (Vec::new(), Vec::new(), config.problems.clone());
    for file in config.files.iter().filter(|file| scope.is_none_or(|scope| scope == file.scope)) {
        for entry in &file.entries {
            let state = if !file.approved {
                "unapproved"
            } else if in_force.get(&entry.name) != Some(&file.scope) {
                "shadowed"
            } else if entry.is_disabled().unwrap_or(false) {
                "off"
            } else if let Err(cause) = entry.check(&config.variables) {
                problems.push(entry.problem(&cause));
                "invalid"
            } else {
                "on"
            };
            let (name, scope, shown) = (entry.name.as_str(), file.scope.name(), entry.masked());
            let target = shown.target();
            servers.push(json!({"name": name, "scope": scope, "state": state, "target": target, "entry": shown.keys}));
            rows.push([scope, name, state, &target].map(str::to_owned).into());
        }
    }
    let causes: Vec<_> = problems.iter().map(Problem::to_string).collect();
    let text = table(&["SCOPE", "NAME", "STATE", "SERVER"], rows, if causes.is_empty() { NO_SERVERS } else { "" });
    report(&args, json!({"servers": servers, "problems": causes}), text);
    causes.iter().for_each(print::note);
    Ok(exit_code(!problems.iter().any(|problem| matches!(problem, Problem::BrokenFile { .. }))))
}

fn scopes(args: Args) -> Result<ExitCode> {
    args.at_most(0)?;
    let source = lookup::source(&args)?;
    let config = source.read();
    let (mut scopes, mut rows) = (Vec::new(), Vec::new());
    for (scope, path) in source.paths() {
        let file = config.files.iter().find(|file| file.scope == scope);
        let state = match file {
            _ if !path.exists() => "absent",
            None => "broken",
            Some(file) if !file.approved => "unapproved",
            Some(_) => "in use",
        };
        let (count, path) = (file.map_or(0, |file| file.entries.len()), path.to_string_lossy());
        scopes.push(json!({"scope": scope.name(), "state": state, "servers": count, "file": path}));
        rows.push([scope.name(), state, &count.to_string(), &path].map(str::to_owned).into());
    }
    report(&args, json!({"scopes": scopes}), table(&["SCOPE", "STATE", "SERVERS", "FILE"], rows, ""));
    config.problems.iter().for_each(|problem| print::note(problem.to_string()));
    Ok(ExitCode::SUCCESS)
}

fn logs(args: Args) -> Result<ExitCode> {
    let clear = args.words.first().is_some_and(|word| word == "clear");
    args.at_most(usize::from(clear))?;
    if clear {
        log::clear().context("cannot clear the log")?;
        report(&args, json!({"cleared": true}), "Cleared the log");
    } else {
        let text = log::read().context("cannot read the log")?;
        report(&args, json!({"lines": text.lines().collect::<Vec<_>>()}), &text);
    }
    Ok(ExitCode::SUCCESS)
}
