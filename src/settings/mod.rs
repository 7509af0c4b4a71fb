//! Options: one table of them, the values as a person gave them, and the settings that those resolve to.

mod address;
mod table;
pub mod variables;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use http::HeaderMap;
use tracing::level_filters::LevelFilter;
use url::Url;

pub use address::{DEFAULT_URL, URL_VARIABLE, is_loopback, parse_url, redacted, url_from_environment};
pub use table::{OPTIONS, Role, Spec, choice};
use variables::Variables;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportChoice {
    Auto,
    Http,
    Sse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Auto,
    Legacy,
    Modern,
}

/// Everything about how one server is reached. It holds secrets, so it is not `Debug`.
#[derive(Clone, PartialEq)]
pub struct Settings {
    /// Without user and password, which are in `headers`.
    pub url: Url,
    /// A program to run and talk to over stdio, in place of `url`.
    pub program: Option<Program>,
    pub transport: TransportChoice,
    pub protocol: Protocol,
    /// What to call the server in messages. It also tells two accounts at one URL apart.
    pub name: Option<String>,
    pub wait: bool,
    pub retries: u32,
    pub retry_delay: Duration,
    pub timeout: Option<Duration>,
    /// In bytes.
    pub max_message: usize,
    pub headers: HeaderMap,
    pub ca_cert: Option<PathBuf>,
    pub insecure: bool,
    pub oauth: OAuthSettings,
    pub log_level: LevelFilter,
    pub log_file: Option<PathBuf>,
    port: Option<u16>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    /// Added to our own environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<Url>,
    pub client_key: Option<PathBuf>,
    pub client_credentials: bool,
    pub device_code: bool,
    pub scope: Option<String>,
    pub callback_port: Option<u16>,
}

impl Settings {
    /// The defaults, for a server at `url`.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            program: None,
            transport: TransportChoice::Auto,
            protocol: Protocol::Auto,
            name: None,
            wait: false,
            retries: 3,
            retry_delay: Duration::from_secs(1),
            timeout: None,
            max_message: 64 << 20,
            headers: HeaderMap::new(),
            ca_cert: None,
            insecure: false,
            oauth: OAuthSettings::default(),
            log_level: LevelFilter::INFO,
            log_file: None,
            port: None,
        }
    }

    /// What to tell a person to open.
    pub fn app_name(&self) -> &str {
        self.name.as_deref().unwrap_or("Mind Elixir Desktop")
    }
}

/// Options as they were typed or saved, in order, with variables not yet filled. A switch has the value `true`.
#[derive(Clone, Default, PartialEq)]
pub struct Given(pub Vec<(&'static Spec, String)>);

impl Given {
    /// The last value of the option with this long flag.
    pub fn get(&self, flag: &str) -> Option<&str> {
        self.0.iter().rev().find(|(spec, _)| spec.flag == flag).map(|(_, value)| value.as_str())
    }

    /// Adds a value for the option with this long flag.
    pub fn push(&mut self, flag: &str, value: impl Into<String>) {
        self.0.extend(Spec::by_flag(flag).map(|spec| (spec, value.into())));
    }

    /// The same options as command-line arguments.
    pub fn to_args(&self) -> Vec<String> {
        let words = |(spec, value): &(&Spec, String)| match spec.value {
            Some(_) => vec![format!("--{}", spec.flag), value.clone()],
            None if value == "true" => vec![format!("--{}", spec.flag)],
            None => Vec::new(),
        };
        self.0.iter().flat_map(words).collect()
    }

    /// Fills variables and checks each value. An error names the option, and never holds a secret.
    pub fn resolve(&self, variables: &Variables) -> Result<Settings> {
        let mut settings = Settings::new(parse_url(DEFAULT_URL)?);
        if self.get("url").is_none()
            && let Some(url) = url_from_environment()
        {
            settings.url = parse_url(&url).context(URL_VARIABLE)?;
        }
        for (spec, value) in &self.0 {
            let applied = variables.fill(value).and_then(|value| (spec.apply)(&mut settings, value.trim()));
            applied.with_context(|| format!("--{}", spec.flag))?;
        }
        address::settle(&mut settings)?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests;
