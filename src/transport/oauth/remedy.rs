//! What to do about a challenge: take a stored token, refresh, or sign in, and when to stop trying.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::account::Account;
use super::challenge::Challenge;
use super::discovery::{self, Resource};
use super::scopes::Scopes;
use super::sign_in::{Person, SignIn};
use super::store::Grant;

const MOST_STEP_UPS: u8 = 2;

/// What has been done since the server last accepted a request.
#[derive(Clone, Copy, Default)]
pub struct Tried {
    pub refreshed: bool,
    pub signed_in: bool,
    pub step_ups: u8,
    pub found_no_oauth: bool,
}

/// A sign-in is needed, and no person is at hand.
#[derive(Clone, Debug)]
pub struct Unattended {
    pub issuers: Vec<String>,
    hint: String,
}

impl std::fmt::Display for Unattended {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "to sign in, {}", self.hint)
    }
}

impl std::error::Error for Unattended {}

/// Finds a grant to replace `refused`, and adds what that took to `tried`.
pub async fn find(
    account: &Arc<Account>,
    challenge: &Challenge,
    refused: Option<&Grant>,
    tried: &mut Tried,
    person: Option<&Person<'_>>,
) -> Result<Grant> {
    let resource = discovery::resource(&account.settings, challenge).await?;
    let stored = account.grant(&resource.issuers)?;
    let is_enough = |grant: &&Grant| !challenge.lacks_scope || grant.scopes.covers(&challenge.scopes);
    let is_untried = |grant: &&Grant| refused.is_none_or(|refused| refused.tokens.access != grant.tokens.access);
    let candidate = stored.as_ref().filter(is_enough).filter(is_untried);
    if let Some(grant) = candidate.filter(|grant| grant.tokens.is_live()) {
        return Ok(grant.clone());
    }

    let known_issuer = stored.as_ref().map(|grant| grant.issuer.as_str());
    let provider = discovery::provider(&account.settings, &resource, known_issuer).await?;
    let steps_up = challenge.lacks_scope && stored.is_some() && candidate.is_none();
    let scopes = scopes(account, challenge, &resource, stored.as_ref());
    let hint = account.login_hint();
    if let Some(grant) = &stored {
        if steps_up {
            let asked_in_vain = grant.stepped_up && grant.scopes.covers(&scopes);
            ensure!(
                tried.step_ups < MOST_STEP_UPS && !asked_in_vain,
                "even a sign-in for '{}' was not enough; to sign in again, {hint}",
                grant.scopes
            );
        } else {
            ensure!(!tried.refreshed, "it refuses even a fresh token; to sign in again, {hint}");
            let stale = Grant { token_endpoint: provider.token_endpoint.clone(), ..grant.clone() };
            if let Some(renewed) = account.renew(stale).await? {
                // A token that had run out was not the server's to refuse.
                tried.refreshed = candidate.is_none();
                return Ok(renewed);
            }
            ensure!(!tried.signed_in, "it refuses the token of a new sign-in; to sign in again, {hint}");
        }
    }

    let missing = steps_up.then(|| challenge.scopes.clone());
    let replaces = stored.map(|grant| grant.signed_in_at);
    let sign_in = SignIn { account, resource: &resource, provider: &provider, scopes, missing, replaces };
    let grant = match person {
        _ if account.settings.oauth.client_credentials => sign_in.as_client().await?,
        Some(person) => sign_in.with(person).await?,
        None => {
            let hint = if provider.is_guess { format!("pass a key with --header, or {hint}") } else { hint };
            return Err(Unattended { issuers: resource.issuers, hint }.into());
        }
    };
    *tried = Tried { signed_in: true, step_ups: tried.step_ups + u8::from(steps_up), ..Tried::default() };
    Ok(grant)
}

/// `--scope`, else the challenge's, else the metadata's. A new sign-in keeps what the `earlier` one had.
pub fn scopes(account: &Account, challenge: &Challenge, resource: &Resource, earlier: Option<&Grant>) -> Scopes {
    let own = account.own_scopes();
    if !own.is_empty() && !challenge.lacks_scope {
        return own;
    }
    let wanted = if challenge.scopes.is_empty() { &resource.scopes } else { &challenge.scopes };
    earlier.map_or(own, |grant| grant.scopes.clone()).with(wanted)
}
