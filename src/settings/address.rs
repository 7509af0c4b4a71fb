//! The server's URL: as people type it, and as it may be shown.

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::Settings;

pub const DEFAULT_URL: &str = "http://127.0.0.1:6595/mcp";
pub const URL_VARIABLE: &str = "MIND_ELIXIR_MCP_URL";

/// An empty variable counts as unset.
pub fn url_from_environment() -> Option<String> {
    std::env::var(URL_VARIABLE).ok().filter(|url| !url.trim().is_empty())
}

/// Reads an http(s) URL. With no scheme it is http on loopback and https elsewhere.
pub fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim();
    let shown = without_secrets(text);
    let parse = |text: &str| Url::parse(text).map_err(|error| anyhow!("'{shown}' is not a URL ({error})"));
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    ensure!(!text.starts_with(['/', '.']), "'{shown}' is not a URL (it has no host)");
    let url = if has_scheme {
        parse(text)?
    } else {
        let plain = parse(&format!("http://{text}"))?;
        if is_loopback(&plain) { plain } else { parse(&format!("https://{text}"))? }
    };
    ensure!(matches!(url.scheme(), "http" | "https"), "'{shown}' is not an http or https URL");
    Ok(url)
}

/// Text that may be no URL at all, without what stands where credentials and a query would.
fn without_secrets(text: &str) -> String {
    let head = text.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = head.split_at(head.find("://").map_or(0, |at| at + 3));
    // An `@` after a `?` may end a password that has a `?` in it.
    let rest = if text[head.len()..].contains('@') { "..." } else { rest.rsplit('@').next().unwrap_or_default() };
    [scheme, rest].concat()
}

/// Whether the URL is on this machine. That includes `0.0.0.0`, which servers print as their address.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.to_canonical().is_unspecified(),
        None => false,
    }
}

/// The URL without credentials and query values, for logs and errors.
pub fn redacted(url: &Url) -> String {
    let mask = |pair: &str| pair.split_once('=').map_or("***".to_owned(), |(name, _)| format!("{name}=***"));
    let query = url.query().map(|query| format!("?{}", query.split('&').map(mask).collect::<Vec<_>>().join("&")));
    format!("{}{}{}", url.origin().ascii_serialization(), url.path(), query.unwrap_or_default())
}

/// Applies `--port`, and turns `user:password@` into Basic authentication.
pub(super) fn settle(Settings { url, port, headers, .. }: &mut Settings) -> Result<()> {
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
        let mut value = HeaderValue::try_from(format!("Basic {encoded}"))?;
        value.set_sensitive(true);
        headers.entry(AUTHORIZATION).or_insert(value);
    }
    url.set_fragment(None);
    let port = port.or(url.port());
    url.set_username("")
        .and(url.set_password(None))
        .and(url.set_port(port))
        .map_err(|()| anyhow!("the URL has no host"))
}
