//! From a challenge to an authorization server: RFC 9728, RFC 8414, OpenID Connect, and the defaults of 2025-03-26.

use anyhow::{Context, Result, anyhow, ensure};
use http::{HeaderMap, HeaderValue, Method};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::challenge::Challenge;
use super::scopes::Scopes;
use super::web::{self, excerpt};
use crate::settings::{Settings, redacted};

const MOST_ISSUERS: usize = 4;

/// The MCP server, as OAuth sees it.
pub struct Resource {
    /// The value of the `resource` parameter.
    pub id: String,
    pub issuers: Vec<String>,
    pub scopes: Scopes,
    /// It has no metadata, so by revision 2025-03-26 its own origin is the issuer.
    pub is_legacy: bool,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: Option<String>,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// An authorization server's metadata. Its endpoints go through [`web::vetted`] where they are used.
#[derive(Default, Deserialize)]
pub struct Provider {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    /// There is no metadata, and these are the default endpoints.
    #[serde(skip)]
    pub is_guess: bool,
}

/// The server has no metadata and registers no clients, so its 401 is about something else.
#[derive(Debug)]
pub struct NoOAuth;

impl std::fmt::Display for NoOAuth {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("it offers no OAuth sign-in; if it takes a key, pass that with --header")
    }
}

impl std::error::Error for NoOAuth {}

/// Whether a list of the metadata has `item`; `None` if the list is absent.
pub fn lists(list: &Option<Vec<String>>, item: &str) -> Option<bool> {
    list.as_ref().map(|list| list.iter().any(|own| own == item))
}

/// Issuers are compared as text, except that a bare origin may end in a slash.
pub fn is_same_issuer(one: &str, other: &str) -> bool {
    let is_slashed = |bare: &str, full: &str| full.strip_suffix('/') == Some(bare) && bare.matches('/').count() == 2;
    one == other || is_slashed(one, other) || is_slashed(other, one)
}

pub async fn resource(settings: &Settings, challenge: &Challenge) -> Result<Resource> {
    let server = &settings.url;
    let named = challenge.resource_metadata.as_deref().map(|text| match server.join(text) {
        Ok(url) if url.origin() == server.origin() => Ok(url),
        _ => web::vetted(server, text),
    });
    let named = named.transpose()?;
    let usual = [server.path().trim_end_matches('/'), ""];
    let usual = usual.map(|path| at_path(server, &format!("/.well-known/oauth-protected-resource{path}")));
    let found = first_document::<ResourceMetadata>(settings, named.iter().chain(&usual), &settings.headers).await?;
    let Some(metadata) = found else {
        return named.map_or_else(|| Ok(legacy(server)), |url| Err(anyhow!("{} holds no metadata", redacted(&url))));
    };
    let id = metadata.resource.context("its metadata names no resource")?;
    ensure!(stands_for(&id, server), "its metadata is for another resource, {}", excerpt(&id));
    let scopes = metadata.scopes_supported.unwrap_or_default().join(" ").into();
    let issuers = metadata.authorization_servers.into_iter().take(MOST_ISSUERS).collect();
    Ok(Resource { id, issuers, scopes, is_legacy: false })
}

fn legacy(server: &Url) -> Resource {
    let origin = server.origin().ascii_serialization();
    let id = if server.path() == "/" { origin.clone() } else { format!("{origin}{}", server.path()) };
    Resource { id, issuers: vec![origin], scopes: Scopes::default(), is_legacy: true }
}

/// Whether `resource` is the server's URL, or a folder above it.
pub fn stands_for(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|url| {
        url.origin() == server.origin() && url.fragment().is_none() && folder(server).starts_with(&folder(&url))
    })
}

/// The `known` issuer, where we have a sign-in; or else the first of the resource's that has valid metadata.
pub async fn provider(settings: &Settings, resource: &Resource, known: Option<&str>) -> Result<Provider> {
    let mut first_error = None;
    for issuer in &resource.issuers {
        if known.is_some_and(|known| !is_same_issuer(issuer, known)) {
            continue;
        }
        match metadata(settings, issuer, resource.is_legacy).await {
            Ok(provider) => return Ok(provider),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!("its metadata names no authorization server")))
}

async fn metadata(settings: &Settings, issuer: &str, is_legacy: bool) -> Result<Provider> {
    let url = web::vetted(&settings.url, issuer)?;
    let path = url.path().trim_end_matches('/');
    let places = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let places = places.map(|path| at_path(&url, &path));
    let mut headers = HeaderMap::new();
    if is_legacy {
        headers.insert("mcp-protocol-version", HeaderValue::from_static("2025-03-26"));
    }
    let mut provider = match first_document(settings, places.iter(), &headers).await? {
        None if is_legacy => default_endpoints(issuer),
        found => found.with_context(|| format!("the authorization server {} has no metadata", redacted(&url)))?,
    };
    let claimed = &provider.issuer;
    ensure!(
        is_same_issuer(claimed, issuer),
        "the metadata of {} is for another issuer, {}",
        redacted(&url),
        excerpt(claimed)
    );
    if is_legacy {
        // That revision requires PKCE, and does not require saying so.
        provider.code_challenge_methods_supported.get_or_insert_with(|| vec!["S256".to_owned()]);
    }
    Ok(provider)
}

fn default_endpoints(origin: &str) -> Provider {
    Provider {
        issuer: origin.to_owned(),
        token_endpoint: format!("{origin}/token"),
        authorization_endpoint: Some(format!("{origin}/authorize")),
        registration_endpoint: Some(format!("{origin}/register")),
        is_guess: true,
        ..Provider::default()
    }
}

fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

/// Tries each place in turn. `own_headers` go only to the MCP server's origin. An outage is an error, not an absence.
async fn first_document<T: DeserializeOwned>(
    settings: &Settings,
    places: impl Iterator<Item = &Url>,
    own_headers: &HeaderMap,
) -> Result<Option<T>> {
    let (mut tried, mut outage) = (Vec::new(), None);
    for url in places {
        if tried.contains(&url) {
            continue;
        }
        tried.push(url);
        let mut request = web::request(settings, Method::GET, url)?;
        if url.origin() == settings.url.origin() {
            request = request.headers(own_headers.clone());
        }
        let answer = web::ask(url, request).await?;
        if answer.is_passing() {
            outage = outage.or(Some(anyhow!("{} answered HTTP {}", redacted(url), answer.status)));
        } else if let Some(document) = T::deserialize(&answer.json).ok().filter(|_| answer.status.is_success()) {
            return Ok(Some(document));
        }
    }
    outage.map_or(Ok(None), Err)
}
