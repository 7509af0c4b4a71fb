//! Requests for a sign-in: where they may go, and how long and how large their answers may be.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response, redirect};
use serde_json::Value;
use url::Url;

use crate::settings::{Settings, is_loopback, redacted};
use crate::transport::http::client;

pub const TIME_LIMIT: Duration = Duration::from_secs(15);
const SIZE_LIMIT: usize = 1 << 20;
const MOST_REDIRECTS: usize = 5;

pub struct Answer {
    pub status: StatusCode,
    /// Null if the body is not JSON.
    pub json: Value,
}

/// Reads a URL that the server at `server`, or its metadata, has named.
pub fn vetted(server: &Url, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| format!("'{}' is not an http or https URL", excerpt(text)))?;
    if is_loopback(&url) {
        ensure!(is_loopback(server), "{} is on loopback, where a remote server may not send us", redacted(&url));
    } else {
        ensure!(url.scheme() == "https", "{} is not HTTPS, which a sign-in requires", redacted(&url));
    }
    Ok(url)
}

/// A request with none of the user's headers, which follows redirects only within its origin.
pub fn request(settings: &Settings, method: Method, url: &Url) -> Result<RequestBuilder> {
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |next| {
        if next.url().origin() == origin && next.previous().len() <= MOST_REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    let client = client::builder(settings, url)?.redirect(redirects).referer(false).timeout(TIME_LIMIT).build()?;
    Ok(client.request(method, url.clone()))
}

pub async fn send(url: &Url, request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| unreachable(url, error))
}

/// Sends a request that should be answered with JSON.
pub async fn ask(url: &Url, request: RequestBuilder) -> Result<Answer> {
    let mut response = send(url, request.header(ACCEPT, "application/json")).await?;
    // Some servers open an event stream at any path.
    let is_endless = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_ref().starts_with(b"text/event-"));
    let mut body = Vec::new();
    while !is_endless && let Some(chunk) = response.chunk().await.map_err(|error| unreachable(url, error))? {
        ensure!(body.len() + chunk.len() <= SIZE_LIMIT, "{} sent more than {} MiB", redacted(url), SIZE_LIMIT >> 20);
        body.extend_from_slice(&chunk);
    }
    let json = serde_json::from_str(String::from_utf8_lossy(&body).trim_start_matches('\u{feff}')).unwrap_or_default();
    Ok(Answer { status: response.status(), json })
}

fn unreachable(url: &Url, error: reqwest::Error) -> anyhow::Error {
    anyhow!("cannot reach {}: {}", redacted(url), client::describe(error))
}

impl Answer {
    /// A member of the body, if it is a text and not empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.json.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Whether the same request may fare better later.
    pub fn is_passing(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 429)
    }
}

/// As much of a server's text as belongs in a message.
pub fn excerpt(text: &str) -> String {
    text.chars().take(300).collect()
}

/// An OAuth error (RFC 6749, 4.1.2.1 and 5.2): the authorization server has said no.
#[derive(Debug)]
pub struct Refusal {
    pub code: String,
    pub description: Option<String>,
}

impl Refusal {
    pub fn is_about_client(&self) -> bool {
        matches!(self.code.as_str(), "invalid_client" | "unauthorized_client")
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the authorization server said {}", excerpt(&self.code))?;
        self.description.iter().try_for_each(|description| write!(out, " ({})", excerpt(description)))
    }
}

impl std::error::Error for Refusal {}
