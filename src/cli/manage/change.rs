//! Commands that change what a running hub does: `remove`, `connect`, `disconnect`, `approve` and `refresh`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::editor::{Editor, GLOBAL, PROJECT, chosen_scope};
use super::lookup::{self, CONFIG, PROJECT_DIR};
use super::{JSON, NO_SERVERS, report};
use crate::cli::{Args, Command, Flag, Options, print};
use crate::config::{Lock, PROJECT_FILE, Scope, ServerFile, request_refresh};

const FLAGS: &[Flag] = &[GLOBAL, PROJECT, CONFIG, PROJECT_DIR, JSON];

pub const REMOVE: Command = Command {
    name: "remove",
    usage: "NAME",
    about: "Remove a server",
    flags: FLAGS,
    options: Options::None,
    run: remove,
};

pub const CONNECT: Command = Command {
    name: "connect",
    usage: "[NAME]",
    about: "Switch a server on, or all of them; a running `serve` follows",
    flags: FLAGS,
    options: Options::None,
    run: |args| switch(&args, true),
};

pub const DISCONNECT: Command = Command {
    name: "disconnect",
    about: "Switch a server off, or all of them; a running `serve` follows",
    run: |args| switch(&args, false),
    ..CONNECT
};

pub const APPROVE: Command = Command {
    name: "approve",
    usage: "",
    about: "Show the project's file, and allow its servers to run",
    flags: &[PROJECT_DIR, JSON],
    options: Options::None,
    run: approve,
};

pub const REFRESH: Command = Command {
    name: "refresh",
    usage: "[NAME]",
    about: "Have every running `serve` list a server's tools again, or those of all",
    flags: &[CONFIG, PROJECT_DIR, JSON],
    options: Options::None,
    run: refresh,
};

fn remove(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let editor = Editor::open(&args)?;
    let (file, entry) = editor.find(args.word(0, "NAME")?, chosen_scope(&args)?)?;
    file.remove(entry);
    editor.save(file)?;
    let (name, path) = (&entry.name, file.path().display().to_string());
    let json = json!({"removed": name, "scope": file.scope.name(), "file": path});
    report(&args, json, format!("Removed '{name}' from {path}"));
    Ok(ExitCode::SUCCESS)
}

fn switch(args: &Args, on: bool) -> Result<ExitCode> {
    args.at_most(1)?;
    let (editor, scope) = (Editor::open(args)?, chosen_scope(args)?);
    editor.ensure_readable(scope)?;
    let names: Vec<_> = match (args.words.first(), scope) {
        (Some(name), _) => vec![name],
        (None, None) => editor.config.entries().into_iter().map(|entry| &entry.name).collect(),
        (None, Some(_)) => {
            let entries = editor.config.files.iter().flat_map(|file| &file.entries);
            entries.filter(|entry| Some(entry.scope) == scope).map(|entry| &entry.name).collect()
        }
    };
    let found = names.iter().map(|name| editor.find(name, scope)).collect::<Result<Vec<_>>>()?;
    for (file, entry) in found.iter().filter(|(_, entry)| entry.keys.is_object()) {
        file.set_disabled(entry, !on)?;
    }
    let is_touched = |file: &&ServerFile| found.iter().any(|(touched, _)| touched.scope == file.scope);
    editor.config.files.iter().filter(is_touched).try_for_each(|file| editor.save(file))?;

    let state = if on { "on" } else { "off" };
    let lines: String = names.iter().map(|name| format!("'{name}' is {state}\n")).collect();
    report(args, json!({state: names}), if names.is_empty() { NO_SERVERS } else { &lines });
    Ok(ExitCode::SUCCESS)
}

fn approve(args: Args) -> Result<ExitCode> {
    args.at_most(0)?;
    let project = lookup::source(&args)?.paths().pop().filter(|(_, path)| path.exists());
    let (_, path) = project.with_context(|| format!("there is no {PROJECT_FILE} in this folder or above it"))?;
    let file = ServerFile::open(&path, Scope::Project)?;
    // Shown as it is understood and in full, so that neither a comment nor a mask can hide what would run.
    let servers: Map<_, _> = file.entries.iter().map(|entry| (entry.name.clone(), entry.keys.clone())).collect();
    let (servers, path) = (Value::from(servers), path.display().to_string());
    let shown = format!("{path} runs or connects to these servers:\n{servers:#}");
    let must_ask = !file.approved && io::stdin().is_terminal();
    if must_ask {
        shown.lines().for_each(print::note);
        let answer = print::ask("Approve? [y/N]").unwrap_or_default().to_lowercase();
        ensure!(answer == "y" || answer == "yes", "not approved");
    }
    file.approve(&Lock::take()?)?;
    let text = if must_ask { "Approved".to_owned() } else { format!("{shown}\nApproved") };
    report(&args, json!({"approved": path, "servers": servers}), text);
    Ok(ExitCode::SUCCESS)
}

fn refresh(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let editor = Editor::open(&args)?;
    let entry = args.words.first().map(|name| lookup::entry(&editor.config, name)).transpose()?;
    let name = entry.map(|entry| entry.name.as_str());
    request_refresh(name, &editor.lock)?;
    let what = name.map_or("all servers".to_owned(), |name| format!("'{name}'"));
    report(&args, json!({"refresh": name.unwrap_or("*")}), format!("Asked every running `serve` to list {what} again"));
    Ok(ExitCode::SUCCESS)
}
