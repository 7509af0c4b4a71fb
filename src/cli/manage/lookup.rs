//! From the command line to files and servers.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::cli::{Args, Flag, PROGRAM, usage};
use crate::config::{Config, Entry, Problem, Server, Source};
use crate::settings::variables::Variables;
use crate::settings::{Given, redacted};

pub const CONFIG: Flag =
    Flag { name: "config", value: Some("FILE"), help: "Use this file alone, and not the user's or the project's" };
pub const PROJECT_DIR: Flag = Flag {
    name: "project-dir",
    value: Some("DIR"),
    help: "Look for the project's file from here, and not from the working directory",
};

/// The files that [`CONFIG`] and [`PROJECT_DIR`] choose, with all of their servers.
pub fn source(args: &Args) -> Result<Source> {
    Source::new(args.value(CONFIG.name).map(Path::new), args.value(PROJECT_DIR.name).map(Path::new)).map_err(usage)
}

/// The server that `word` names, or the one at that URL, with the options of the command line on top.
pub fn server(word: &str, args: &Args) -> Result<Server> {
    let config = source(args)?.read();
    match entry(&config, word) {
        Ok(entry) => Ok(config.resolve(entry, &args.given)?),
        Err(_) if is_url(word) => at_url(word, &args.given),
        Err(unknown) => Err(unknown),
    }
}

/// A word with only dots is taken for a name, so that a mistyped one is not looked up on the network.
pub fn is_url(word: &str) -> bool {
    word.contains([':', '/'])
}

pub fn at_url(url: &str, options: &Given) -> Result<Server> {
    let mut given = options.clone();
    given.push("url", url);
    let settings = given.resolve(&Variables::default()).map_err(usage)?;
    Ok(Server::plain(redacted(&settings.url), settings))
}

/// The entry in force under this name.
pub fn entry<'a>(config: &'a Config, name: &str) -> Result<&'a Entry> {
    config.entries().into_iter().find(|entry| entry.name == name.trim()).ok_or_else(|| unknown(config, name))
}

/// Says why `name` is not in force.
pub fn unknown(config: &Config, name: &str) -> anyhow::Error {
    let is_written = config.files.iter().any(|file| file.entry(name).is_some());
    let explains = |problem: &&Problem| is_written == matches!(problem, Problem::Unapproved { .. });
    let nearest = config.entries().into_iter().map(|entry| (distance(name, &entry.name), &entry.name)).min();
    let advice = match (config.problems.iter().find(explains), nearest) {
        (Some(problem), _) => problem.to_string(),
        (_, Some((slips @ 0..=2, nearest))) if slips < name.chars().count() => format!("did you mean '{nearest}'?"),
        _ => format!("see `{PROGRAM} list`"),
    };
    let shown = if is_url(name) { "at that URL".to_owned() } else { format!("named '{name}'") };
    anyhow!("there is no server {shown}; {advice}")
}

fn distance(typed: &str, name: &str) -> usize {
    strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase())
}
