//! OAuth, as a hook of the HTTP transport. Nothing here runs until a server sends a challenge.
//!
//! This file holds what one process remembers. `remedy` decides what to do about a challenge, `sign_in` runs the flows,
//! and `account` shares their result with other processes.

mod account;
mod assertion;
mod browser;
mod callback;
mod challenge;
mod client;
mod commands;
mod discovery;
mod remedy;
mod scopes;
mod sign_in;
mod store;
mod token;
mod turn;
mod web;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::time::{Instant, timeout};
use tracing::{Instrument, warn};

use self::account::Account;
pub use self::account::finish_refreshes;
use self::challenge::Challenge;
pub use self::commands::{login, logout, paste};
use self::discovery::NoOAuth;
use self::remedy::Tried;
pub use self::remedy::Unattended;
use self::sign_in::{Person, Unanswered};
use self::store::{Grant, now};
use crate::settings::{Settings, redacted};

/// How long a request waits for the refresh of a token that still works.
const EARLY_REFRESH_PATIENCE: Duration = Duration::from_secs(2);
const EARLY_REFRESH_PAUSE_MS: u64 = 10_000;
/// After this long, remedies that did not help may be tried again.
const COOL_DOWN: Duration = Duration::from_secs(60);

pub struct Authorizer {
    settings: Settings,
    memory: Arc<Mutex<Memory>>,
    /// Held while a refresh ahead of expiry is under way.
    renewing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Memory {
    held: Option<(HeaderValue, Grant)>,
    pending: Option<Challenge>,
    /// The pending challenge has been found to need a person.
    parked: Option<Unattended>,
    tried: Option<(Tried, Instant)>,
    /// Our last tab was never used, so another would only pile up.
    tab_ignored: bool,
}

impl Authorizer {
    /// Does no I/O. `None` where the user sends an `Authorization` header of their own.
    pub fn new(settings: &Settings) -> Option<Self> {
        let new = || Self { settings: settings.clone(), memory: Arc::default(), renewing: Arc::default() };
        (!settings.headers.contains_key(AUTHORIZATION)).then(new)
    }

    /// The `Authorization` header for the next request, refreshed if it is about to expire.
    pub async fn bearer(&self) -> Option<HeaderValue> {
        let is_due = self.memory().held.as_ref()?.1.tokens.is_due();
        if is_due {
            Box::pin(self.renew_early()).await;
        }
        self.bearer_as_is()
    }

    /// For a request on our way out, when the answer to a refresh could come too late to be stored.
    pub fn bearer_as_is(&self) -> Option<HeaderValue> {
        self.memory().held.as_ref().map(|(header, _)| header.clone())
    }

    async fn renew_early(&self) {
        let is_live = self.memory().grant().is_some_and(|grant| grant.tokens.is_live());
        let renewal = async {
            let renewing = self.renewing.clone().lock_owned().await;
            let stale = self.memory().grant().filter(|grant| grant.tokens.is_due())?;
            let (account, memory) = (Account::new(&self.settings).ok()?, self.memory.clone());
            let task = async move {
                let outcome = account.renew(stale.clone()).await;
                lock(&memory).renewed(stale, outcome);
                drop(renewing);
            };
            tokio::spawn(task.in_current_span()).await.ok()
        };
        timeout(if is_live { EARLY_REFRESH_PATIENCE } else { web::TIME_LIMIT }, renewal).await.ok();
    }

    /// Sees the head of each response, with the header that its request carried. Returns whether it is a challenge
    /// that [`Self::authorize`] will meet, after which the request is sent again.
    pub fn is_challenge(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        sent: Option<&HeaderValue>,
        in_session: bool,
    ) -> bool {
        let mut memory = self.memory();
        let is_current = sent == memory.held.as_ref().map(|(header, _)| header);
        if status.is_success() {
            memory.tried.take_if(|_| is_current);
            return false;
        }
        let Some(mut challenge) = Challenge::of(status, headers) else { return false };
        // A bare 401 may speak of the session. If it speaks of the token, the next handshake will hear it again.
        let is_ambiguous = in_session && !headers.contains_key(WWW_AUTHENTICATE);
        if memory.tried().found_no_oauth || is_ambiguous && is_current && !memory.can_refresh() {
            return false;
        }
        if is_current {
            if let Some(other) = memory.pending.take().filter(|other| other.lacks_scope == challenge.lacks_scope) {
                challenge.scopes = other.scopes.with(challenge.scopes);
            }
            (memory.pending, memory.parked) = (Some(challenge), None);
        }
        true
    }

    /// Meets the pending challenge, if there is one, in bounded time. It involves a person only if `attended`, and
    /// first tells `waiting` what they must do. It may be dropped at any await.
    pub async fn authorize(&self, attended: bool, waiting: impl Fn(String) + Send + Sync) -> Result<()> {
        let Some(challenge) = self.memory().pending.clone() else { return Ok(()) };
        let outcome = Box::pin(self.meet(&challenge, attended, &waiting)).await;
        let mut memory = self.memory();
        let error = outcome.as_ref().err();
        let unattended = error.and_then(|error| error.downcast_ref::<Unattended>()).filter(|_| !challenge.lacks_scope);
        memory.parked = unattended.cloned();
        memory.pending.take_if(|_| unattended.is_none());
        memory.tab_ignored = error.is_some_and(|error| memory.tab_ignored || error.is::<Unanswered>());
        outcome.with_context(|| match redacted(&self.settings.url) {
            url if challenge.lacks_scope => {
                format!("{url} answered HTTP 403 (insufficient_scope '{}')", challenge.scopes)
            }
            url => format!("{url} answered HTTP 401 Unauthorized"),
        })
    }

    async fn meet(&self, challenge: &Challenge, attended: bool, waiting: &(impl Fn(String) + Sync)) -> Result<()> {
        let account = Account::new(&self.settings)?;
        let (refused, parked, mut tried, opens_browser) = {
            let memory = self.memory();
            (memory.grant(), memory.parked.clone(), memory.tried(), !memory.tab_ignored)
        };
        // Reconnects in the background come often, and only news in the store can change their outcome.
        if let Some(parked) = parked.filter(|_| !attended) {
            let is_news = |grant: Grant| {
                grant.tokens.is_live() && refused.as_ref().is_none_or(|old| old.tokens.access != grant.tokens.access)
            };
            if !account.grant(&parked.issuers)?.is_some_and(is_news) {
                return Err(parked.into());
            }
        }
        let tell = |prompt: &str, _| waiting(format!("{prompt}, or {}", account.login_hint()));
        let person = Person { tell: &tell, opens_browser, ran_login: false };
        let found = remedy::find(&account, challenge, refused.as_ref(), &mut tried, attended.then_some(&person)).await;
        let mut memory = self.memory();
        match found {
            // The request goes again, so that the host gets the server's own words.
            Err(error) if error.is::<NoOAuth>() => {
                warn!("{} answered HTTP 401: {NoOAuth}", redacted(&self.settings.url));
                tried.found_no_oauth = true;
            }
            found => memory.hold(found?)?,
        }
        memory.tried = Some((tried, Instant::now()));
        Ok(())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }
}

fn lock(memory: &Mutex<Memory>) -> MutexGuard<'_, Memory> {
    memory.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    fn grant(&self) -> Option<Grant> {
        self.held.as_ref().map(|(_, grant)| grant.clone())
    }

    fn hold(&mut self, grant: Grant) -> Result<()> {
        self.held = Some((grant.tokens.header()?, grant));
        Ok(())
    }

    fn tried(&self) -> Tried {
        self.tried.filter(|(_, when)| when.elapsed() < COOL_DOWN).map(|(tried, _)| tried).unwrap_or_default()
    }

    fn can_refresh(&self) -> bool {
        let is_renewable = |grant: Grant| grant.client_credentials || grant.tokens.refresh.is_some();
        self.grant().is_some_and(is_renewable) && !self.tried().refreshed
    }

    /// Without a new token we go on with the old one, and leave it to the server to refuse it.
    fn renewed(&mut self, stale: Grant, outcome: Result<Option<Grant>>) {
        let Some((_, held)) = self.held.as_mut().filter(|(_, held)| held.tokens.access == stale.tokens.access) else {
            return;
        };
        held.tokens.renew_at = outcome.is_err().then(|| now() + EARLY_REFRESH_PAUSE_MS);
        if let Err(error) = outcome.and_then(|renewed| renewed.map_or(Ok(()), |grant| self.hold(grant))) {
            warn!("{error:#}");
        } else if self.grant().is_some_and(|grant| grant.tokens.access != stale.tokens.access) {
            // It was about the old token.
            (self.pending, self.parked) = (None, None);
        }
    }
}

#[cfg(test)]
mod tests;
