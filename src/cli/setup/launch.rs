//! How an entry starts us: the arguments, and what a host's bare environment must be given.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::args::{self, Parsed};
use crate::cli::{Args, usage};
use crate::config::{self, Config, Problem, Source, secrets};
use crate::hosts::Entry;
use crate::settings::variables::{Reference, Variables, references};
use crate::settings::{DEFAULT_URL, Given, Role, Settings, URL_VARIABLE, url_from_environment};
use crate::state::{self, HOME_VARIABLE};

pub const SERVE: &str = "serve";
/// What we fill ourselves, and what every host passes on.
const ALWAYS_SET: &[&str] =
    &["workspaceFolder", "userHome", "PATH", "HOME", "USER", "APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME"];

#[derive(Clone, PartialEq)]
pub struct Launch {
    /// `None` for the bridge.
    pub hub: Option<Hub>,
    pub given: Given,
}

#[derive(Clone, PartialEq)]
pub struct Hub {
    names: Vec<String>,
    config: Option<PathBuf>,
    project_dir: Option<PathBuf>,
}

impl Launch {
    /// What was typed after `install`, made independent of this shell and its folder.
    pub fn typed(args: &Args, served: Option<&[String]>, project: Option<&Path>) -> Result<Self> {
        let path = |flag| args.value(flag).map(std::path::absolute).transpose();
        let (config, project_dir) = (path("config")?, path("project-dir")?);
        if served.is_none() && (config.is_some() || project_dir.is_some()) {
            return Err(usage("--config and --project-dir go with serve, as in: install cursor serve --config FILE"));
        }
        let project_dir = project_dir.or(project.map(Path::to_owned));
        let hub = served.map(|names| Hub { names: names.to_vec(), config, project_dir });
        let mut given = args.given.clone();
        for (spec, value) in &mut given.0 {
            if (spec.role == Role::Path || spec.flag == "log-file") && !value.starts_with("${") {
                *value = std::path::absolute(value.trim()).context(spec.flag)?.display().to_string();
            }
        }
        if hub.is_none()
            && given.get("url").is_none()
            && let Some(url) = url_from_environment()
        {
            given.push("url", url);
        }
        let launch = Self { hub, given };
        launch.check().map_err(usage)?;
        Ok(launch)
    }

    /// What an entry's arguments say. Those that mean nothing to us are passed over.
    pub fn saved(words: &[String]) -> Self {
        if let Ok(Parsed::Run(command, args)) = parse(words)
            && command.name == SERVE
        {
            let path = |flag| args.value(flag).map(PathBuf::from);
            let hub = Hub { names: args.words.clone(), config: path("config"), project_dir: path("project-dir") };
            return Self { hub: Some(hub), given: args.given };
        }
        let mut given = Given::default();
        for start in 0..words.len() {
            let option = |length| match parse(words.get(start..start + length)?) {
                Ok(Parsed::Run(command, args)) if command.name.is_empty() => Some(args.given.0),
                _ => None,
            };
            given.0.extend(option(1).or_else(|| option(2)).unwrap_or_default());
        }
        Self { hub: None, given }
    }

    /// Adds the options of an `old` bridge that were not typed again, unless this one is for another server.
    pub fn keeping(&self, old: &Self) -> Self {
        let mut launch = self.clone();
        if self.hub.is_none() && old.hub.is_none() && self.given.get("url").is_none() {
            let kept = old.given.0.iter().filter(|(spec, _)| self.given.get(spec.flag).is_none());
            launch.given.0.splice(..0, kept.cloned());
        }
        launch
    }

    pub fn args(&self) -> Vec<String> {
        let mut given = self.given.clone();
        given.0.retain(|(spec, _)| spec.flag != "wait");
        let mut words = vec![if self.hub.is_some() { SERVE } else { "--wait" }.to_owned()];
        if let Some(Hub { names, config, project_dir }) = &self.hub {
            words.extend(names.iter().cloned());
            for (flag, path) in [("--config", config), ("--project-dir", project_dir)] {
                words.extend(path.iter().flat_map(|path| [flag.to_owned(), path.display().to_string()]));
            }
        }
        [words, given.to_args()].concat()
    }

    pub fn env(&self) -> Result<Vec<(&'static str, String)>> {
        let mut variables = Vec::new();
        if self.hub.is_some() {
            // npx and npm scripts put folders of their own in front.
            let lasts = |folder: &PathBuf| folder.is_absolute() && !folder.iter().any(|name| name == "node_modules");
            let path = env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(lasts))?;
            variables.push(("PATH", path.to_string_lossy().into_owned()));
        }
        // Hosts do not pass on the variables that move our folder.
        if [HOME_VARIABLE, "XDG_CONFIG_HOME"].iter().any(|name| env::var_os(name).is_some_and(|set| !set.is_empty())) {
            variables.push((HOME_VARIABLE, state::home()?.display().to_string()));
        }
        Ok(variables)
    }

    /// The first option that has a secret written out, as it would be with a variable.
    pub fn literal_secret(&self) -> Option<String> {
        self.given.0.iter().filter(|(spec, _)| spec.role != Role::Path).find_map(|(spec, value)| {
            let better = secrets::replace(spec.flag, value, "${TOKEN}");
            (better != *value).then(|| format!("--{} '{better}'", spec.flag))
        })
    }

    /// What is wrong with the files that `serve` would read today.
    pub fn problems(&self) -> Vec<Problem> {
        self.hub.iter().filter_map(|hub| hub.read().ok()).flat_map(|config| config.problems).collect()
    }

    /// The `${VAR}`s that it needs, and that neither the host nor `entry` sets.
    pub fn lacking(&self, entry: &Entry) -> Result<BTreeSet<String>> {
        let mut texts = self.given.to_args();
        if let Some(hub) = &self.hub {
            texts.extend(hub.entries()?.0.iter().map(|server| server.keys.to_string()));
        }
        let needed = texts.iter().flat_map(|text| references(text)).filter(|variable| variable.default.is_none());
        let lacks = |name: &&str| !ALWAYS_SET.contains(name) && entry.variable(name).is_none();
        Ok(needed.map(|variable| variable.name).filter(lacks).map(str::to_owned).collect())
    }

    /// The HTTP servers that it waits for, as far as this shell has their variables.
    pub fn awaited(&self, entry: &Entry) -> Result<Vec<Settings>> {
        let Some(hub) = &self.hub else { return Ok(vec![self.settings(entry)?]) };
        let (entries, variables) = hub.entries()?;
        let servers = entries.iter().filter_map(|server| server.resolve(&variables, &self.given).ok());
        Ok(servers.map(|server| server.settings).filter(|server| server.wait && server.program.is_none()).collect())
    }

    /// The bridge's settings when `entry` starts it.
    pub fn settings(&self, entry: &Entry) -> Result<Settings> {
        let mut given = Given::default();
        given.push("url", entry.variable(URL_VARIABLE).filter(|url| !url.trim().is_empty()).unwrap_or(DEFAULT_URL));
        given.0.extend(self.given.0.iter().map(|(spec, value)| (*spec, with_own_variables(value, entry))));
        given.resolve(&Variables::default())
    }

    /// Finds now the mistakes that a host would hide. A variable may be set for the host alone, so it is no mistake.
    pub fn check(&self) -> Result<()> {
        parse(&self.args())?;
        let literal = self.given.0.iter().filter(|(_, value)| references(value).next().is_none());
        Given(literal.cloned().collect()).resolve(&Variables::default())?;
        self.hub.as_ref().map_or(Ok(()), |hub| hub.read().map(drop))
    }
}

impl Hub {
    fn read(&self) -> Result<Config> {
        Ok(Source::new(self.config.as_deref(), self.project_dir.as_deref())?.read())
    }

    /// The servers that it would start today.
    fn entries(&self) -> Result<(Vec<config::Entry>, Variables)> {
        let config = self.read()?;
        let picked = |entry: &&config::Entry| self.names.is_empty() || self.names.contains(&entry.name);
        let entries = config.entries().into_iter().filter(picked).filter(|entry| !entry.is_disabled().unwrap_or(true));
        Ok((entries.cloned().collect(), config.variables))
    }
}

/// Fills the variables that `entry` sets, and leaves the others to this shell.
fn with_own_variables(text: &str, entry: &Entry) -> String {
    let mut filled = text.to_owned();
    for Reference { name, default } in references(text) {
        let Some(value) = entry.variable(name) else { continue };
        let rest = default.map(|default| format!(":-{default}")).unwrap_or_default();
        for prefix in ["", "env:"] {
            filled = filled.replace(&format!("${{{prefix}{name}{rest}}}"), value);
        }
    }
    filled
}

pub fn parse(words: &[String]) -> Result<Parsed> {
    args::parse(words.iter().map(OsString::from).collect())
}
