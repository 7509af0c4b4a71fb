//! `${VAR}` and its relatives, in flags and in configuration files.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

/// Where values come from: the environment, and the project's folder if there is one.
#[derive(Clone, Default)]
pub struct Variables {
    /// `${workspaceFolder}`; the working directory if `None`.
    pub workspace: Option<PathBuf>,
}

/// One `${...}` in a text.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    /// Without the `env:` prefix.
    pub name: &'a str,
    pub default: Option<&'a str>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<String> {
        let path = match name {
            "workspaceFolder" => self.workspace.clone().or_else(|| env::current_dir().ok()),
            "userHome" => env::home_dir(),
            _ => return env::var(name).ok(),
        };
        path.map(|path| path.to_string_lossy().into_owned())
    }

    /// Fills `${VAR}`, `${env:VAR}`, `${VAR:-default}`, `${workspaceFolder}` and `${userHome}`, in one pass.
    pub fn fill(&self, mut text: &str) -> Result<String> {
        let mut filled = String::new();
        while let Some((before, Reference { name, default }, after)) = split(text) {
            if name.contains(':') {
                bail!("${{{name}}} is not supported; use an environment variable, as in ${{NAME}}");
            }
            let value = self.get(name).filter(|value| !value.is_empty() || default.is_none());
            let value = value.as_deref().or(default).ok_or_else(|| anyhow!("the variable {name} is not set"))?;
            filled.extend([before, value]);
            text = after;
        }
        Ok(filled + text)
    }
}

/// The variables that `text` refers to.
pub fn references(mut text: &str) -> impl Iterator<Item = Reference<'_>> {
    std::iter::from_fn(move || {
        let (_, reference, after) = split(text)?;
        text = after;
        Some(reference)
    })
}

fn split(text: &str) -> Option<(&str, Reference<'_>, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (inner, after) = rest.split_once('}')?;
    let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
    let name = name.trim();
    Some((before, Reference { name: name.strip_prefix("env:").unwrap_or(name), default }, after))
}
