//! The table of options. Flags, configuration keys, the help and what `install` writes all come from it.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use heck::ToLowerCamelCase;
use http::{HeaderName, HeaderValue};
use tracing::level_filters::LevelFilter;

use super::{Protocol, Settings, TransportChoice, parse_url};

pub struct Spec {
    pub flag: &'static str,
    pub short: Option<char>,
    /// What the help calls its value; `None` for a switch.
    pub value: Option<&'static str>,
    pub role: Role,
    pub help: &'static str,
    pub(super) apply: fn(&mut Settings, &str) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// About one server.
    Server,
    /// About one server, and the value may be a secret.
    Secret,
    /// About one server, and the value is a path.
    Path,
    /// About the whole process, so it has no key in a server's entry.
    Process,
}

impl Spec {
    pub fn by_flag(flag: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|spec| spec.flag == flag)
    }

    /// Its key in a server's entry: the flag in camel case, or the name that other tools' files already use.
    pub fn key(&self) -> Option<String> {
        match self.flag {
            _ if self.role == Role::Process => None,
            "header" => Some("headers".to_owned()),
            "transport" => Some("type".to_owned()),
            flag => Some(flag.to_lower_camel_case()),
        }
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.flag == other.flag
    }
}

/// `[short] flag [VALUE], role, help, |settings, text| effect;`
macro_rules! options {
    ($([$($short:literal)?] $flag:literal $($value:literal)?, $role:ident, $help:literal,
       |$settings:ident, $text:ident| $effect:expr;)*) => {
        &[$(Spec {
            flag: $flag,
            short: options!(@optional $($short)?),
            value: options!(@optional $($value)?),
            role: Role::$role,
            help: $help,
            apply: |$settings, $text| {
                $effect;
                Ok(())
            },
        }),*]
    };
    (@optional) => { None };
    (@optional $given:literal) => { Some($given) };
}

pub static OPTIONS: &[Spec] = options! {
    ['u'] "url" "URL", Server, "The server (default: $MIND_ELIXIR_MCP_URL, else http://127.0.0.1:6595/mcp)",
        |s, text| s.url = parse_url(text)?;
    ['p'] "port" "PORT", Server, "Change the port of that URL",
        |s, text| s.port = Some(port(text)?);
    ['t'] "transport" "sse|http|auto", Server, "HTTP+SSE, Streamable HTTP, or find out (default: auto)",
        |s, text| s.transport = choice(text, TRANSPORTS)?;
    [] "protocol" "auto|legacy|modern", Server, "The server's protocol era (default: auto)",
        |s, text| s.protocol = choice(text, PROTOCOLS)?;
    [] "wait", Server, "Serve the host while the server is down, and connect when it is up",
        |s, text| s.wait = choice(text, SWITCH)?;
    [] "name" "NAME", Server, "What messages call the server (default: Mind Elixir Desktop)",
        |s, text| s.name = Some(text.to_owned());
    [] "retries" "N", Server, "Further attempts after a failure to connect (default: 3)",
        |s, text| s.retries = number(text)?;
    [] "retry-delay" "MS", Server, "Time between those attempts (default: 1000)",
        |s, text| s.retry_delay = milliseconds(text)?;
    [] "timeout" "MS", Server, "Fail a request that is silent for this long (default: none)",
        |s, text| s.timeout = Some(milliseconds(text)?).filter(|time| !time.is_zero());
    [] "max-message" "MIB", Server, "The largest message in either direction (default: 64)",
        |s, text| s.max_message = mebibytes(text)?;
    ['H'] "header" "'NAME: VALUE'", Secret, "Send this header; repeatable; ${VAR} is filled from the environment",
        |s, text| add_header(s, text)?;
    [] "ca-cert" "FILE", Path, "Also trust the certificates in this PEM file",
        |s, text| s.ca_cert = Some(text.into());
    [] "insecure", Server, "Do not check the server's certificate",
        |s, text| s.insecure = choice(text, SWITCH)?;
    [] "client-id" "ID", Server, "OAuth: a client that is already registered",
        |s, text| s.oauth.client_id = Some(text.to_owned());
    [] "client-secret" "SECRET", Secret, "OAuth: that client's secret; write it as ${VAR}",
        |s, text| s.oauth.client_secret = Some(text.to_owned());
    [] "client-metadata-url" "URL", Server, "OAuth: a client ID metadata document",
        |s, text| s.oauth.client_metadata_url = Some(parse_url(text)?);
    [] "client-credentials", Server, "OAuth: sign in as the client itself, with no person",
        |s, text| s.oauth.client_credentials = choice(text, SWITCH)?;
    [] "client-key" "FILE", Path, "OAuth: the client's private key (PEM), for private_key_jwt",
        |s, text| s.oauth.client_key = Some(text.into());
    [] "device-code", Server, "OAuth: sign in with a code typed on another device",
        |s, text| s.oauth.device_code = choice(text, SWITCH)?;
    [] "scope" "SCOPES", Server, "OAuth: the scopes to ask for, separated by spaces",
        |s, text| s.oauth.scope = Some(text.to_owned());
    [] "callback-port" "PORT", Server, "OAuth: the loopback port that the browser returns to",
        |s, text| s.oauth.callback_port = Some(port(text)?);
    [] "log-level" "LEVEL", Process, "off, error, warn, info, debug or trace (default: info)",
        |s, text| s.log_level = choice(text, LEVELS)?;
    [] "log-file" "PATH", Process, "Also log to PATH.<date>, keeping seven days",
        |s, text| s.log_file = Some(text.into());
};

const SWITCH: &[(&str, bool)] = &[("true", true), ("false", false)];
const TRANSPORTS: &[(&str, TransportChoice)] =
    &[("sse", TransportChoice::Sse), ("http", TransportChoice::Http), ("auto", TransportChoice::Auto)];
const PROTOCOLS: &[(&str, Protocol)] =
    &[("auto", Protocol::Auto), ("legacy", Protocol::Legacy), ("modern", Protocol::Modern)];
const LEVELS: &[(&str, LevelFilter)] = &[
    ("off", LevelFilter::OFF),
    ("error", LevelFilter::ERROR),
    ("warn", LevelFilter::WARN),
    ("info", LevelFilter::INFO),
    ("debug", LevelFilter::DEBUG),
    ("trace", LevelFilter::TRACE),
];

/// The choice that `text` names, in any letter case.
pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found.map(|(_, value)| *value).ok_or_else(|| anyhow!("'{text}' is not one of {}", names()))
}

fn number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| anyhow!("'{text}' is not a whole number in range"))
}

fn milliseconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_millis(number::<u32>(text)?.into()))
}

fn mebibytes(text: &str) -> Result<usize> {
    let size: usize = number(text)?;
    ensure!((1..=2047).contains(&size), "'{text}' is not from 1 to 2047");
    Ok(size << 20)
}

fn port(text: &str) -> Result<u16> {
    text.parse().ok().filter(|port| *port != 0).ok_or_else(|| anyhow!("'{text}' is not a port from 1 to 65535"))
}

fn add_header(settings: &mut Settings, text: &str) -> Result<()> {
    let Some((name, value)) = text.split_once(':') else { bail!("write it as 'Name: value'") };
    let name = HeaderName::from_str(name.trim()).map_err(|_| anyhow!("the text before ':' is not a header name"))?;
    let mut value = HeaderValue::from_str(value.trim())
        .map_err(|_| anyhow!("the value of {name} has a line break or another control character"))?;
    value.set_sensitive(true);
    settings.headers.append(name, value);
    Ok(())
}
