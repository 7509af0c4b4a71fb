//! An entry once it is resolved: how its server is reached, and how the hub presents it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wildmatch::WildMatch;

use super::{Entry, adapter};
use crate::settings::variables::Variables;
use crate::settings::{Given, OPTIONS, Program, Role, Settings, Spec, choice};

/// Stands in `Settings::url` beside a program, so that no default or variable of the bridge applies.
const NO_URL: &str = "http://stdio.invalid";

#[derive(Clone, PartialEq)]
pub struct Server {
    pub name: String,
    pub settings: Settings,
    pub tools: ToolFilter,
    pub lazy: bool,
    /// `None` leaves the tools as they are.
    pub endpoint_mode: Option<EndpointMode>,
    /// `None` if it is not written.
    pub trust: Option<Trust>,
    /// Kinds that the user has set, by tool.
    pub operations: BTreeMap<String, Kind>,
    /// The server speaks MCP-AQL itself.
    pub direct: bool,
}

/// `includeTools` and `excludeTools`.
#[derive(Clone, Default, PartialEq)]
pub struct ToolFilter {
    include: Option<Vec<WildMatch>>,
    exclude: Vec<WildMatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndpointMode {
    Multi,
    Unified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Untrusted,
    User,
    Developer,
    Admin,
}

/// What an operation does, which is also the MCP-AQL endpoint that takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Create,
    Read,
    Update,
    Delete,
    Execute,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Create, Self::Read, Self::Update, Self::Delete, Self::Execute];

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Execute => "execute",
        }
    }
}

const MODES: &[(&str, Option<EndpointMode>)] =
    &[("multi", Some(EndpointMode::Multi)), ("unified", Some(EndpointMode::Unified)), ("off", None)];
const TRUSTS: &[(&str, Trust)] =
    &[("untrusted", Trust::Untrusted), ("user", Trust::User), ("developer", Trust::Developer), ("admin", Trust::Admin)];

impl ToolFilter {
    /// Whether the tool with this name, the server's own, may be listed and called.
    pub fn allows(&self, tool: &str) -> bool {
        let matches = |patterns: &Vec<WildMatch>| patterns.iter().any(|pattern| pattern.matches(tool));
        self.include.as_ref().is_none_or(matches) && !matches(&self.exclude)
    }
}

impl Server {
    /// A server with no entry: all of its tools, as they are.
    pub fn plain(name: String, settings: Settings) -> Self {
        let (tools, operations) = Default::default();
        Self { name, settings, tools, lazy: false, endpoint_mode: None, trust: None, operations, direct: false }
    }
}

impl Entry {
    /// Fills variables and checks every key. `overrides` are options from the command line.
    pub fn resolve(&self, variables: &Variables, overrides: &Given) -> Result<Server> {
        let patterns = |key| -> Result<Option<Vec<_>>> {
            Ok(self.list(key)?.map(|list| list.iter().map(|pattern| WildMatch::new(pattern.trim())).collect()))
        };
        let kind = |(tool, kind): (String, String)| {
            let kind = choice(kind.trim(), &Kind::ALL.map(|kind| (kind.name(), kind)));
            Ok((tool.clone(), kind.with_context(|| format!("operations: {tool}"))?))
        };
        self.is_disabled()?;
        Ok(Server {
            name: self.name.clone(),
            settings: self.settings(variables, overrides)?,
            tools: ToolFilter {
                include: patterns("includeTools")?,
                exclude: patterns("excludeTools")?.unwrap_or_default(),
            },
            lazy: self.switch("lazy")?.unwrap_or(false),
            endpoint_mode: self.choice("endpointMode", MODES)?.flatten(),
            trust: self.choice("trust", TRUSTS)?,
            operations: self.pairs("operations")?.into_iter().map(kind).collect::<Result<_>>()?,
            direct: self.switch("direct")?.unwrap_or(false),
        })
    }

    fn settings(&self, variables: &Variables, overrides: &Given) -> Result<Settings> {
        ensure!(!self.name.is_empty(), "it has no name");
        ensure!(self.keys.is_object(), "it must be an object, as in {{\"url\": \"...\"}}");
        ensure!(self.get("envFile").is_none(), "envFile is not supported; use \"env\", with ${{NAME}} for secrets");
        let program = self.program(variables)?;
        let mut given = Given::default();
        match program {
            Some(_) => given.push("url", NO_URL),
            None => ensure!(self.text("url")?.is_some(), "it has neither a command nor a url"),
        }
        for spec in OPTIONS {
            let is_for_http = matches!(spec.flag, "url" | "transport") || spec.role == Role::Secret;
            if program.is_none() || !is_for_http {
                given.0.extend(self.option(spec, variables)?.into_iter().map(|value| (spec, value)));
            }
        }
        given
            .0
            .retain(|saved| !overrides.0.iter().any(|typed| header(saved).is_some() && header(saved) == header(typed)));
        given.0.extend(overrides.0.iter().cloned());
        let mut settings = given.resolve(variables).map_err(name_the_key)?;
        settings.name = Some(self.name.clone());
        settings.program = program;
        Ok(settings)
    }

    /// The values of one of the bridge's options, as they would be typed.
    fn option(&self, spec: &Spec, variables: &Variables) -> Result<Vec<String>> {
        let Some(key) = spec.key() else { return Ok(Vec::new()) };
        if spec.flag == "header" {
            return Ok(self.pairs(&key)?.iter().map(|(name, value)| format!("{name}: {value}")).collect());
        }
        let Some(text) = self.text(&key)? else { return Ok(Vec::new()) };
        Ok(vec![match spec.flag {
            "transport" if text.to_lowercase().starts_with("streamable") => "http".to_owned(),
            _ if spec.role == Role::Path => self.locate(&variables.fill(&text).context(key)?).display().to_string(),
            _ => text,
        }])
    }

    fn program(&self, variables: &Variables) -> Result<Option<Program>> {
        let filled = |key| self.text(key)?.map(|text| variables.fill(&text).context(key)).transpose();
        let mut program = match (filled("command")?, filled("adapter")?) {
            (Some(_), Some(_)) => bail!("it has both a command and an adapter; keep one"),
            (Some(command), _) if command.starts_with('~') => adapter::program(self.locate(&command).display(), []),
            (Some(command), _) => adapter::program(command, []),
            (_, Some(spec)) => adapter::resolve(&spec, |path| self.locate(path)).context("adapter")?,
            _ => return Ok(None),
        };
        for argument in self.list("args")?.unwrap_or_default() {
            program.args.push(variables.fill(&argument).context("args")?);
        }
        for (name, value) in self.pairs("env")? {
            let value = variables.fill(&value).with_context(|| format!("env: {name}"))?;
            program.env.push((name, value));
        }
        program.cwd = filled("cwd")?.map(|cwd| self.locate(&cwd)).or_else(|| self.project_folder());
        Ok(Some(program))
    }
}

/// Errors from the table of options start with a flag, where a file has a key.
fn name_the_key(error: anyhow::Error) -> anyhow::Error {
    match error.to_string().strip_prefix("--").and_then(Spec::by_flag).and_then(Spec::key) {
        Some(key) => anyhow!("{key}: {}", error.root_cause()),
        None => error,
    }
}

/// The name of the header that an option sends.
fn header((spec, value): &(&Spec, String)) -> Option<String> {
    Some(value.split_once(':').filter(|_| spec.flag == "header")?.0.trim().to_lowercase())
}
