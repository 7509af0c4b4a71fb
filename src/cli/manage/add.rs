//! `add`: a command line becomes an entry.

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::editor::{Editor, FORCE, GLOBAL, PROJECT, WITH_SECRETS};
use super::lookup::{CONFIG, PROJECT_DIR, is_url};
use super::{JSON, report};
use crate::cli::{Args, Command, Flag, Options, usage};
use crate::config::Entry;
use crate::config::secrets::SCHEMES;

pub const ADD: Command = Command {
    name: "add",
    usage: "NAME URL [HEADER=VALUE...] | NAME [VAR=VALUE...] -- COMMAND [ARG...]",
    about: "Add a server for `serve`, to the user's file unless told otherwise",
    flags: &[
        GLOBAL,
        PROJECT,
        WITH_SECRETS,
        FORCE,
        Flag { name: "env", value: Some("VAR=VALUE"), help: "Set this variable for the command; repeatable" },
        Flag { name: "cwd", value: Some("DIR"), help: "Run the command in this folder" },
        Flag { name: "include-tools", value: Some("A,B*"), help: "Offer only these tools" },
        Flag { name: "exclude-tools", value: Some("A,B*"), help: "Do not offer these tools" },
        Flag { name: "lazy", value: None, help: "Start the server on its first call" },
        Flag { name: "endpoint-mode", value: Some("multi|unified"), help: "Fold its tools into five, or into one" },
        Flag { name: "trust", value: Some("LEVEL"), help: "untrusted, user, developer or admin" },
        CONFIG,
        PROJECT_DIR,
        JSON,
    ],
    options: Options::Server,
    run: add,
};

fn add(args: Args) -> Result<ExitCode> {
    let mut words = args.words.iter().map(String::as_str);
    let name = args.given.get("name").or_else(|| words.next()).ok_or_else(|| usage("NAME is missing; see --help"))?;
    let keys = keys(name, words, &args).map_err(usage)?;
    let editor = Editor::open(&args)?;
    let file = editor.destination()?;
    let entry = Entry::typed(name, keys.into(), &env::current_dir()?).bound_for(&file);
    let unset = entry.check(&editor.config.variables).map_err(usage)?;
    editor.put(&file, &entry)?;
    editor.save(&file)?;
    editor.advise(&entry, &unset);
    let (name, path) = (&entry.name, file.path().display().to_string());
    report(
        &args,
        json!({"added": name, "scope": file.scope.name(), "file": path}),
        format!("Added '{name}' to {path}"),
    );
    Ok(ExitCode::SUCCESS)
}

fn keys<'a>(name: &str, mut words: impl Iterator<Item = &'a str>, args: &'a Args) -> Result<Map<String, Value>> {
    ensure!(!is_url(name), "the name comes first, and has no ':' or '/', as in: add NAME URL");
    ensure!(!name.trim().is_empty() && !name.contains(char::is_control), "NAME must be a line of text");
    let mut keys = Map::new();
    let (mut headers, mut env) = (Map::new(), variables(args.values("env"))?);
    if let Some((command, arguments)) = args.rest.split_first() {
        ensure!(args.given.get("url").is_none(), "give a URL or a command, not both");
        ensure!(args.given.get("header").is_none(), "a command gets no headers; use --env");
        env.extend(variables(words)?);
        keys.extend([("command".to_owned(), json!(command)), ("args".to_owned(), json!(arguments))]);
    } else {
        let url = args.given.get("url").or_else(|| words.next()).context("a URL or `-- COMMAND` is missing")?;
        ensure!(
            url.contains([':', '.', '$']) || url.starts_with("localhost"),
            "'{url}' is not a URL; a command goes after `--`"
        );
        ensure!(env.is_empty() && !args.has("cwd"), "--env and --cwd are for a command");
        headers = read_headers(words)?;
        keys.insert("url".to_owned(), url.trim().into());
    }
    for (spec, value) in &args.given.0 {
        match spec.flag {
            "url" | "name" => {}
            "header" => headers.extend(read_headers([value.as_str()].into_iter())?),
            _ => keys.extend(spec.key().map(|key| (key, typed(spec.value, value)))),
        }
    }
    let tables = [("headers", headers), ("env", env)].into_iter().filter(|(_, table)| !table.is_empty());
    keys.extend(tables.map(|(key, table)| (key.to_owned(), table.into())));
    keys.extend(hub_keys(args));
    Ok(keys)
}

fn hub_keys(args: &Args) -> impl Iterator<Item = (String, Value)> {
    let flags = ["cwd", "include-tools", "exclude-tools", "lazy", "endpoint-mode", "trust"];
    ADD.flags.iter().filter(move |flag| flags.contains(&flag.name)).filter_map(|flag| {
        let text = args.value(flag.name)?;
        let value = if flag.name.ends_with("-tools") {
            text.split(',').map(str::trim).collect()
        } else {
            typed(flag.value, text)
        };
        Some((heck::AsLowerCamelCase(flag.name).to_string(), value))
    })
}

/// An option's value in the JSON type that its placeholder stands for.
fn typed(placeholder: Option<&str>, text: &str) -> Value {
    match (placeholder, text.trim().parse::<u64>()) {
        (None, _) => true.into(),
        (Some("N" | "MS" | "MIB" | "PORT"), Ok(number)) => number.into(),
        _ => text.into(),
    }
}

fn variables<'a>(words: impl Iterator<Item = &'a str>) -> Result<Map<String, Value>> {
    let variable = |word: &str| {
        let (name, value) = word.split_once('=').filter(|(name, _)| is_name(name))?;
        Some((name.to_owned(), value.into()))
    };
    let mistake = "write a variable as VAR=VALUE; and give a URL or a command, not both";
    words.map(variable).collect::<Option<_>>().context(mistake)
}

/// A word that starts no header continues the last, as in `Authorization=Bearer tok`.
fn read_headers<'a>(words: impl Iterator<Item = &'a str>) -> Result<Map<String, Value>> {
    let mut headers: Vec<(&str, String)> = Vec::new();
    for word in words {
        let start = word.split_once(['=', ':']).filter(|(name, _)| is_name(name.trim()));
        // Credentials may hold a `=` or a `:`, and base64 ends in `=`.
        let is_credentials = |name: &str, so_far: &str| {
            SCHEMES.contains(&so_far.to_lowercase().as_str())
                && (name.to_lowercase().ends_with("authorization") || word.ends_with('='))
        };
        match (headers.last_mut(), start) {
            (Some((name, value)), _) if start.is_none() || is_credentials(name, value) => {
                *value = format!("{value} {word}").trim().to_owned();
            }
            (_, Some((name, value))) => headers.push((name.trim(), value.trim().to_owned())),
            _ => bail!("write a header as NAME=VALUE; a command goes after `--`"),
        }
    }
    Ok(headers.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}
