//! `adapter`: an MCP-AQL adapter, named by its folder, its npm package or its git repository.

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::settings::Program;

/// The program that runs the adapter. `locate` makes a path absolute.
pub fn resolve(spec: &str, locate: impl Fn(&str) -> PathBuf) -> Result<Program> {
    if is_local(spec) {
        return local(locate(spec).join("dist").join("server.js"));
    }
    ensure!(!spec.starts_with('-') && !spec.contains(char::is_whitespace), "'{spec}' is not a package name");
    let package = if let Some(url) = git_url(spec) {
        url
    } else if spec.matches(['/', '\\']).count() == usize::from(spec.starts_with('@')) {
        spec.to_owned()
    } else {
        let scoped = spec.trim_start_matches('@');
        bail!("'{spec}' is ambiguous; write './{spec}' for a folder, or '@{scoped}' for an npm package (@scope/name)");
    };
    Ok(program("npx", ["--yes".to_owned(), package]))
}

pub fn program<const N: usize>(command: impl Display, args: [String; N]) -> Program {
    Program { command: command.to_string(), args: args.into(), ..Program::default() }
}

pub fn is_local(spec: &str) -> bool {
    let first = spec.split(['/', '\\']).next().unwrap_or_default();
    matches!(first.as_bytes(), b"" | b"." | b".." | b"~" | [_, b':'])
}

fn local(script: PathBuf) -> Result<Program> {
    let shown = script.display();
    match File::open(&script).and_then(|file| file.metadata()) {
        Ok(found) if found.is_file() => Ok(program("node", [shown.to_string()])),
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            bail!("{shown} is unreadable: {error}")
        }
        Ok(_) => bail!("{shown} is unreadable: it is not a file"),
        Err(_) => bail!("{shown} is missing (not found); check the path, and that the adapter is built"),
    }
}

/// The spec as npx takes it, if it names a repository. npx wants `#ref` where Pi writes `@ref`.
fn git_url(spec: &str) -> Option<String> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| spec.starts_with(prefix));
    if starts(&["github:", "gitlab:", "bitbucket:"]) || (starts(&["https://", "http://"]) && spec.ends_with(".tgz")) {
        return Some(spec.to_owned());
    }
    let bare = spec.strip_prefix("git:").filter(|rest| !rest.starts_with("//")).unwrap_or(spec);
    let (scheme, address) = match bare.split_once("://") {
        Some((scheme, address)) => (scheme.trim_start_matches("git+"), address),
        None if bare.starts_with("git@") && bare.contains(':') => ("ssh", bare),
        None if bare != spec => ("https", bare),
        None => return None,
    };
    let (host, path) = address.split_once('/')?;
    let path = if path.contains('#') { path.to_owned() } else { path.replacen('@', "#", 1) };
    Some(format!("{}{scheme}://{host}/{path}", if scheme == "git" { "" } else { "git+" }))
}
