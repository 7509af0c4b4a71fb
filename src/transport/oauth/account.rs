//! The stored sign-in that the settings refer to: finding it, keeping it, and renewing it once for all processes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::RwLock;
use tokio::time::timeout;
use tracing::{Instrument, debug, info, warn};

use super::client;
use super::discovery::is_same_issuer;
use super::scopes::Scopes;
use super::store::{Grant, Record, Store};
use super::token::Endpoint;
use super::web::Refusal;
use crate::settings::{Settings, redacted};

/// Hosts kill a program that takes much longer to end.
const PARTING_LIMIT: Duration = Duration::from_secs(2);

/// Each refresh shares this, from its request until its answer is stored.
static REFRESHES: RwLock<()> = RwLock::const_new(());

/// For the end of the process: the issuer may have replaced a refresh token already, and we have yet to store it.
pub async fn finish_refreshes() {
    timeout(PARTING_LIMIT, REFRESHES.write()).await.ok();
}

pub struct Account {
    pub settings: Settings,
    pub store: Store,
}

impl Account {
    pub fn new(settings: &Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { store: Store::of(settings)?, settings: settings.clone() }))
    }

    /// What `--scope` asks for.
    pub fn own_scopes(&self) -> Scopes {
        Scopes::parse(self.settings.oauth.scope.as_deref().unwrap_or_default())
    }

    /// The newest grant from one of `issuers` that fits the settings.
    pub fn grant(&self, issuers: &[String]) -> Result<Option<Grant>> {
        let is_ours = |grant: &Grant| issuers.iter().any(|issuer| self.is_ours(grant, issuer));
        let grant = self.store.read()?.grants.into_iter().rfind(is_ours);
        Ok(grant.filter(|grant| grant.scopes.covers(&self.own_scopes())))
    }

    fn is_ours(&self, grant: &Grant, issuer: &str) -> bool {
        let options = &self.settings.oauth;
        is_same_issuer(&grant.issuer, issuer)
            && grant.client_credentials == options.client_credentials
            && options.client_id.as_ref().is_none_or(|id| *id == grant.client.id)
    }

    /// Puts `grant` in the place of the one that it succeeds.
    pub fn keep(&self, record: &mut Record, grant: &Grant) {
        let place = record.grants.iter().rposition(|old| self.is_ours(old, &grant.issuer));
        place.map(|place| record.grants.remove(place));
        record.grants.push(grant.clone());
    }

    /// Replaces the tokens of `stale`, unless another process has. `None` if only a new sign-in can.
    ///
    /// It runs to its end even if the caller leaves: the answer may hold the only valid refresh token.
    pub async fn renew(self: &Arc<Self>, stale: Grant) -> Result<Option<Grant>> {
        let account = self.clone();
        let renewal = tokio::spawn(async move { account.renew_under_lock(stale).await }.in_current_span());
        renewal.await?.context("the token could not be refreshed")
    }

    async fn renew_under_lock(&self, stale: Grant) -> Result<Option<Grant>> {
        let mut locked = self.store.lock().await?;
        let Some(mut grant) = self.grant(std::slice::from_ref(&stale.issuer))? else { return Ok(None) };
        if grant.tokens.access != stale.tokens.access && !grant.tokens.is_due() {
            return Ok(Some(grant));
        }
        if grant.signed_in_at == stale.signed_in_at {
            grant.token_endpoint = stale.token_endpoint;
        }
        client::bind(&self.settings, &self.store, &mut locked, &grant.issuer)?;
        let endpoint =
            Endpoint::new(&self.settings, &grant.issuer, &grant.token_endpoint, &grant.resource, &grant.client)?;
        let _under_way = REFRESHES.read().await;
        let outcome = match &grant.tokens.refresh {
            _ if grant.client_credentials => Ok(endpoint.client_credentials(&grant.scopes).await?),
            Some(refresh_token) => endpoint.refresh(refresh_token).await,
            None => return Ok(None),
        };
        match outcome {
            Ok(tokens) => grant.tokens = tokens,
            Err(error) => {
                let refusal: Refusal = error.downcast()?;
                info!("the sign-in to {} has ended: {refusal}", redacted(&self.settings.url));
                if refusal.is_about_client() {
                    locked.record.registrations.retain(|old| old.client.id != grant.client.id);
                }
                // A mistyped `--client-secret` says nothing against the token.
                let is_dead = refusal.is_about_client() && self.settings.oauth.client_id.is_none();
                if is_dead || refusal.code == "invalid_grant" {
                    grant.tokens.refresh = None;
                    self.keep(&mut locked.record, &grant);
                }
                return locked.save().map(|()| None);
            }
        }
        debug!("refreshed the token");
        self.keep(&mut locked.record, &grant);
        locked.save().unwrap_or_else(|error| warn!("{error:#}"));
        Ok(Some(grant))
    }

    /// The command that signs in to this account, for messages.
    pub fn login_hint(&self) -> String {
        let Settings { url, name, oauth, .. } = &self.settings;
        let word = |text: &str| {
            let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_.:/".contains(c));
            if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
        };
        let name = name.as_ref().map(|name| format!(" --name {}", word(name))).unwrap_or_default();
        let options = if *oauth == Default::default() { "" } else { " with the same OAuth options" };
        format!("run `{} login {}{name}`{options}", env!("CARGO_PKG_NAME"), word(&redacted(url)))
    }
}
