//! Who we are to an authorization server: the user's client, a metadata document, or a dynamic registration.

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::callback::redirect_uri;
use super::discovery::{NoOAuth, Provider, is_same_issuer, lists};
use super::scopes::Scopes;
use super::store::{AuthMethod, Binding, Client, Locked, Registration, Store, now};
use super::web::{self, Answer, Refusal};
use crate::settings::{Settings, redacted};
use crate::state;

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// The client that the options name, if the provider can use it.
pub fn given(settings: &Settings, provider: &Provider) -> Result<Option<Client>> {
    let options = &settings.oauth;
    let has_proof = options.client_secret.is_some() || options.client_key.is_some();
    ensure!(has_proof || !options.client_credentials, "--client-credentials needs --client-secret or --client-key");
    ensure!(options.client_id.is_some() || options.client_secret.is_none(), "--client-secret needs --client-id");
    let document = options.client_metadata_url.as_ref().filter(|_| options.client_id.is_none());
    if let Some(url) = document {
        ensure!(url.scheme() == "https" && url.path() != "/", "--client-metadata-url must be HTTPS, with a path");
    }
    let document = document.filter(|_| provider.client_id_metadata_document_supported == Some(true));
    let Some(id) = options.client_id.clone().or(document.map(ToString::to_string)) else {
        ensure!(!has_proof, "--client-key needs --client-id");
        return Ok(None);
    };
    let method = match (&options.client_key, &options.client_secret) {
        (Some(_), _) => AuthMethod::PrivateKeyJwt,
        (_, Some(_)) => method_for_secret(provider),
        _ => AuthMethod::None,
    };
    Ok(Some(Client { id, secret: None, method }))
}

fn method_for_secret(provider: &Provider) -> AuthMethod {
    let takes = |method| lists(&provider.token_endpoint_auth_methods_supported, method) == Some(true);
    match (takes("client_secret_basic"), takes("client_secret_post"), takes("none")) {
        (false, true, _) => AuthMethod::ClientSecretPost,
        (false, false, true) => AuthMethod::None,
        _ => AuthMethod::ClientSecretBasic,
    }
}

/// Ties `--client-id` to the first issuer that it meets: for this server or, if it has a secret, for every server.
pub fn bind(settings: &Settings, store: &Store, locked: &mut Locked, issuer: &str) -> Result<()> {
    let Some(id) = &settings.oauth.client_id else { return Ok(()) };
    let client_digest = state::digest([id, settings.oauth.client_secret.as_deref().unwrap_or(settings.url.as_str())]);
    for record in store.all() {
        let is_at_odds = |old: &&Binding| old.client_digest == client_digest && !is_same_issuer(&old.issuer, issuer);
        if let Some(Binding { issuer: first, .. }) = record.bindings.iter().find(is_at_odds) {
            let server = &record.server;
            bail!("the client {id} belongs to the issuer {first}, not {issuer}; if it has moved, log out of {server}");
        }
    }
    if locked.record.bindings.iter().any(|old| old.client_digest == client_digest) {
        return Ok(());
    }
    locked.record.bindings.push(Binding { client_digest, issuer: issuer.to_owned() });
    locked.save()
}

impl Registration {
    pub fn can_ask(&self, issuer: &str, scopes: &Scopes) -> bool {
        self.issuer == issuer
            && self.expires_at.is_none_or(|end| now() < end)
            && self.scopes.as_ref().is_none_or(|own| own.covers(scopes))
    }
}

/// Registers a client (RFC 7591) that is called back on `port`, or one for the device flow.
pub async fn register(
    settings: &Settings,
    provider: &Provider,
    port: Option<u16>,
    scopes: &Scopes,
) -> Result<Registration> {
    let no_way = || format!("{} registers no clients; register one there, and pass --client-id", provider.issuer);
    let url = web::vetted(&settings.url, provider.registration_endpoint.as_deref().with_context(no_way)?)?;
    let plain = metadata(provider, port);
    let mut scoped = plain.clone();
    if !scopes.is_empty() {
        scoped["scope"] = json!(scopes);
    }
    let mut answer = post(settings, &url, &scoped).await?;
    // Some issuers allow only the scopes that a client registered, and others refuse to register a resource's scopes.
    if scoped != plain && matches!(answer.status.as_u16(), 400 | 403) {
        answer = post(settings, &url, &plain).await?;
    }
    let Some(id) = answer.text("client_id").filter(|_| answer.status.is_success()) else {
        ensure!(!provider.is_guess || answer.is_passing(), NoOAuth);
        bail!("{} did not register us ({}); a client of your own goes in --client-id", redacted(&url), reason(&answer));
    };
    // Issuers differ in how they write the rest, and none of it is worth failing for.
    let secret = answer.text("client_secret").map(str::to_owned);
    let method = match AuthMethod::deserialize(&answer.json["token_endpoint_auth_method"]) {
        _ if secret.is_none() => AuthMethod::None,
        said => said.unwrap_or_else(|_| method_for_secret(provider)),
    };
    let end = answer.json["client_secret_expires_at"].as_u64().filter(|end| *end != 0);
    Ok(Registration {
        issuer: provider.issuer.clone(),
        client: Client { id: id.to_owned(), secret, method },
        port,
        scopes: answer.text("scope").map(Scopes::parse),
        expires_at: end.map(|end| end.saturating_mul(1000)),
    })
}

async fn post(settings: &Settings, url: &Url, metadata: &Value) -> Result<Answer> {
    let request = web::request(settings, Method::POST, url)?.header(CONTENT_TYPE, "application/json");
    web::ask(url, request.body(metadata.to_string())).await
}

fn metadata(provider: &Provider, port: Option<u16>) -> Value {
    let mut grants = vec![if port.is_some() { "authorization_code" } else { DEVICE_GRANT }];
    if lists(&provider.grant_types_supported, "refresh_token") != Some(false) {
        grants.push("refresh_token");
    }
    let needs_secret = lists(&provider.token_endpoint_auth_methods_supported, "none") == Some(false);
    json!({
        "client_name": env!("CARGO_PKG_NAME"),
        "software_version": env!("CARGO_PKG_VERSION"),
        "application_type": "native",
        "grant_types": grants,
        "response_types": Vec::from_iter(port.map(|_| "code")),
        "redirect_uris": Vec::from_iter(port.map(redirect_uri)),
        "token_endpoint_auth_method": if needs_secret { method_for_secret(provider) } else { AuthMethod::None },
    })
}

fn reason(answer: &Answer) -> String {
    let text = |key| answer.text(key).map(str::to_owned);
    let refusal = text("error").map(|code| format!(": {}", Refusal { code, description: text("error_description") }));
    format!("HTTP {}{}", answer.status, refusal.unwrap_or_default())
}
