//! Signing in and out on purpose, rather than because a message was refused.

use anyhow::{Context, Result, bail, ensure};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use url::Url;

use super::account::Account;
use super::callback::redirect_uri;
use super::challenge::Challenge;
use super::sign_in::{Person, SignIn};
use super::store::{Grant, Store};
use super::turn::{Note, Request, Turn};
use super::{discovery, remedy, web};
use crate::settings::{Settings, redacted};

/// It starts no session, and servers that leave their handshake open still guard it.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#;

/// Signs in anew; the old tokens stay until that succeeds. Returns false if the server has no sign-in.
///
/// `tell` shows what the person must do, and learns whether [`paste`] can finish it.
pub async fn login(settings: &Settings, tell: impl Fn(&str, bool) + Send + Sync) -> Result<bool> {
    ensure!(!settings.headers.contains_key(AUTHORIZATION), "an Authorization header of your own turns OAuth off");
    let server = redacted(&settings.url);
    let (account, person) = (Account::new(settings)?, Person { tell: &tell, opens_browser: true, ran_login: true });
    let challenge = probe(settings, None).await?;
    let outcome = sign_in(&account, challenge.as_ref(), &person).await;
    let answer = if challenge.is_some() { ", which answered HTTP 401" } else { "" };
    let Some(grant) = outcome.with_context(|| format!("cannot sign in to {server}{answer}"))? else { return Ok(false) };
    let is_refused = probe(settings, Some(&grant)).await?.is_some_and(|challenge| !challenge.lacks_scope);
    ensure!(!is_refused, "{server} answered HTTP 401 to the token of the new sign-in");
    Ok(true)
}

/// A server that has sent no challenge may still guard some calls, and then it has metadata.
async fn sign_in(account: &Account, challenge: Option<&Challenge>, person: &Person<'_>) -> Result<Option<Grant>> {
    let (is_asked, challenge) = (challenge.is_some(), challenge.cloned().unwrap_or_default());
    let resource = &discovery::resource(&account.settings, &challenge).await?;
    let provider = discovery::provider(&account.settings, resource, None).await;
    if !is_asked && resource.is_legacy && !provider.as_ref().is_ok_and(|provider| !provider.is_guess) {
        return Ok(None);
    }
    let provider = &provider?;
    let scopes = remedy::scopes(account, &challenge, resource, None);
    let replaces = account.grant(std::slice::from_ref(&provider.issuer))?.map(|grant| grant.signed_in_at);
    let sign_in = SignIn { account, resource, provider, scopes, missing: None, replaces };
    let is_client = account.settings.oauth.client_credentials;
    if is_client { sign_in.as_client().await } else { sign_in.with(person).await }.map(Some)
}

/// The server's challenge, on either transport.
async fn probe(settings: &Settings, grant: Option<&Grant>) -> Result<Option<Challenge>> {
    for method in [Method::POST, Method::GET] {
        let mut request = web::request(settings, method.clone(), &settings.url)?.headers(settings.headers.clone());
        request = request.header(ACCEPT, "application/json, text/event-stream");
        if method == Method::POST {
            request = request.header(CONTENT_TYPE, "application/json").body(PROBE);
        }
        if let Some(grant) = grant {
            request = request.header(AUTHORIZATION, grant.tokens.header()?);
        }
        let response = web::send(&settings.url, request).await?;
        if !matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
            // Without a session, a bare 401 may speak of that rather than of the token.
            let is_clear = grant.is_none() || response.headers().contains_key(WWW_AUTHENTICATE);
            return Ok(Challenge::of(response.status(), response.headers()).filter(|_| is_clear));
        }
    }
    Ok(None)
}

/// Takes the address at which a browser on another machine ended to the callback, whichever process listens there.
pub async fn paste(settings: &Settings, address: &str) -> Result<()> {
    let Some(Note::Asking(Request { port: Some(port), .. })) = Turn::in_browser(&Store::of(settings)?).note() else {
        bail!("no sign-in is waiting for a browser");
    };
    let (_, query) = address.split_once('?').context("that is not the address that the browser was sent back to")?;
    let url = Url::parse(&format!("{}?{}", redirect_uri(port), query.trim_end_matches(['"', '\'', '>'])))?;
    let response = web::send(&url, web::request(settings, Method::GET, &url)?).await?;
    ensure!(response.status() != StatusCode::BAD_REQUEST, "the state in that address is not that of this sign-in");
    Ok(())
}

/// Removes the tokens and registrations, and returns whether there was a sign-in.
pub async fn logout(settings: &Settings) -> Result<bool> {
    Store::of(settings)?.erase().await
}
