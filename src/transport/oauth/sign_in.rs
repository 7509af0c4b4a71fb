//! A new sign-in: in a browser, with a code on another device, or as the client itself.

use std::fmt;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::{Instant, sleep, timeout};
use tracing::info;

use super::account::Account;
use super::callback::{Callback, redirect_uri};
use super::discovery::{Provider, Resource, lists};
use super::scopes::{OFFLINE_ACCESS, Scopes};
use super::store::{Client, Grant, Moment, Registration, Tokens, now};
use super::token::Endpoint;
use super::turn::{Note, Request, Turn};
use super::web::{self, Refusal, excerpt};
use super::{browser, client};
use crate::settings::{Settings, redacted};

/// How long a person has.
pub const PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(100);
/// How long `login` gives the tab of a bridge, before it opens that page itself.
const TAB_PATIENCE: Duration = Duration::from_secs(2);
const STARTING: &str = "Another process is starting the sign-in; wait for it";

pub struct Person<'a> {
    /// Shows them what they must do, and learns whether that ends with a browser coming back to us.
    pub tell: &'a (dyn Fn(&str, bool) + Send + Sync),
    pub opens_browser: bool,
    /// They have asked for this sign-in themselves.
    pub ran_login: bool,
}

#[derive(Debug)]
pub struct Unanswered;

impl fmt::Display for Unanswered {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "nobody signed in within {} minutes", PATIENCE.as_secs() / 60)
    }
}

impl std::error::Error for Unanswered {}

pub struct SignIn<'a> {
    pub account: &'a Account,
    pub resource: &'a Resource,
    pub provider: &'a Provider,
    pub scopes: Scopes,
    /// For a step-up, the scopes that the server misses.
    pub missing: Option<Scopes>,
    /// When the sign-in was made that this one replaces.
    pub replaces: Option<Moment>,
}

impl SignIn<'_> {
    pub async fn as_client(&self) -> Result<Grant> {
        let client = self.given_client().await?.context("--client-credentials needs --client-id")?;
        let tokens = self.endpoint(&client)?.client_credentials(&self.scopes).await?;
        self.keep(&client, tokens).await
    }

    /// Asks the person, or waits while another process does. A sign-in that appears in the store ends either.
    pub async fn with(mut self, person: &Person<'_>) -> Result<Grant> {
        let offers_refresh = lists(&self.provider.scopes_supported, OFFLINE_ACCESS) == Some(true);
        // Alone, it would take the place of the issuer's default scopes.
        if offers_refresh && !self.scopes.is_empty() && self.account.own_scopes().is_empty() {
            self.scopes = self.scopes.with(OFFLINE_ACCESS);
        }
        let elsewhere = async {
            loop {
                sleep(POLL).await;
                if let Some(grant) = self.made_elsewhere()? {
                    return Ok(grant);
                }
            }
        };
        tokio::select! { biased; outcome = self.in_turn(person) => outcome, outcome = elsewhere => outcome }
    }

    fn made_elsewhere(&self) -> Result<Option<Grant>> {
        let grant = self.account.grant(std::slice::from_ref(&self.provider.issuer))?;
        let is_enough = |grant: &Grant| self.missing.as_ref().is_none_or(|missing| grant.scopes.covers(missing));
        Ok(grant.filter(|grant| Some(grant.signed_in_at) != self.replaces && is_enough(grant)))
    }

    async fn in_turn(&self, person: &Person<'_>) -> Result<Grant> {
        let store = &self.account.store;
        let turn = if self.uses_device() { Turn::on_device(store) } else { Turn::in_browser(store) };
        let _lock = match turn.take()? {
            Some(lock) => lock,
            None => timeout(PATIENCE, self.wait_for(&turn, person)).await.map_err(|_| Unanswered)??,
        };
        if let Some(grant) = self.made_elsewhere()? {
            return Ok(grant);
        }
        turn.clear();
        let outcome = self.afresh_once(&turn, person).await;
        match &outcome {
            Ok(_) => turn.clear(),
            Err(error) if error.is::<Unanswered>() => turn.leave(&Note::Unanswered)?,
            Err(error) => turn.leave(&Note::Failed(format!("{error:#}")))?,
        }
        outcome
    }

    /// Passes the holder's prompt on until the turn is free. Its failure is ours: one refusal must not open more tabs.
    async fn wait_for(&self, turn: &Turn<'_>, person: &Person<'_>) -> Result<File> {
        let mut told = None;
        // A person runs `login` because the bridge's tab never came up, or has been closed.
        let mut own_tab = person.ran_login.then(|| Instant::now() + TAB_PATIENCE);
        loop {
            sleep(POLL).await;
            let request = match (turn.take()?, turn.note()) {
                (Some(_), Some(Note::Failed(cause))) => return Err(anyhow!(cause)),
                (Some(_), Some(Note::Unanswered)) => return Err(Unanswered.into()),
                (Some(lock), _) => return Ok(lock),
                (None, Some(Note::Asking(request))) => request,
                (None, _) if told.is_some() => continue,
                (None, _) => Request { prompt: STARTING.to_owned(), ..Request::default() },
            };
            if told.as_ref() != Some(&request) {
                (person.tell)(&request.prompt, request.port.is_some());
            }
            if let Some(page) = &request.unseen
                && own_tab.take_if(|due| *due <= Instant::now()).is_some()
            {
                browser::open(&web::vetted(&self.account.settings.url, page)?);
            }
            told = Some(request);
        }
    }

    fn uses_device(&self) -> bool {
        self.account.settings.oauth.device_code || self.provider.authorization_endpoint.is_none()
    }

    /// Runs the flow, and once more with a new registration if the issuer has forgotten the stored one.
    async fn afresh_once(&self, turn: &Turn<'_>, person: &Person<'_>) -> Result<Grant> {
        let mut may_repeat = self.registrations()?.next().is_some() && self.account.settings.oauth.client_id.is_none();
        loop {
            let outcome = if self.uses_device() {
                self.on_device(turn, person).await
            } else {
                self.in_browser(turn, person).await
            };
            let Err(error) = &outcome else { return outcome };
            let is_disowned = error.downcast_ref().is_some_and(Refusal::is_about_client);
            // An issuer tells only the browser that it does not know a client, so silence may mean the same.
            if is_disowned || error.is::<Unanswered>() {
                let mut locked = self.account.store.lock().await?;
                locked.record.registrations.retain(|old| old.issuer != self.provider.issuer);
                locked.save()?;
            }
            if !(is_disowned && std::mem::take(&mut may_repeat)) {
                return outcome;
            }
        }
    }

    async fn in_browser(&self, turn: &Turn<'_>, person: &Person<'_>) -> Result<Grant> {
        let Provider { issuer, authorization_endpoint, code_challenge_methods_supported: methods, .. } = self.provider;
        ensure!(lists(methods, "S256") == Some(true), "{issuer} does not offer PKCE with S256");
        let url = web::vetted(&self.account.settings.url, authorization_endpoint.as_deref().unwrap_or_default())?;
        let callback = self.listen().await?;
        let client = self.client(Some(callback.port)).await?;
        let endpoint = self.endpoint(&client)?;
        let authorization = endpoint.authorization(url, redirect_uri(callback.port), &self.scopes)?;
        let prompt = self.prompt(format!("open {} in a browser", authorization.url));
        let unseen = (!person.ran_login).then(|| authorization.url.to_string());
        ask(turn, person, Request { prompt, port: Some(callback.port), unseen })?;
        if person.opens_browser {
            browser::open(&authorization.url);
        }
        let visit = timeout(PATIENCE, callback.visit(&authorization.state)).await.map_err(|_| Unanswered)??;
        let code = visit.code(self.provider);
        let outcome = async { self.keep(&client, endpoint.exchange_code(authorization, code?).await?).await }.await;
        visit.answer(&outcome).await;
        outcome
    }

    async fn on_device(&self, turn: &Turn<'_>, person: &Person<'_>) -> Result<Grant> {
        let server = &self.account.settings.url;
        let no_flow = || format!("{} does not offer the device code flow", self.provider.issuer);
        let url = web::vetted(server, self.provider.device_authorization_endpoint.as_deref().with_context(no_flow)?)?;
        let client = self.client(None).await?;
        let endpoint = self.endpoint(&client)?;
        let code = endpoint.device_code(url, &self.scopes).await?;
        let page = code.verification_uri_complete().map_or(code.verification_uri().as_str(), |page| page.secret());
        let (page, user_code) = (web::vetted(server, page)?, excerpt(code.user_code().secret()));
        let prompt = self.prompt(format!("open {page} on any device, with the code {user_code}"));
        ask(turn, person, Request { prompt, ..Request::default() })?;
        let tokens = timeout(PATIENCE, endpoint.await_device(&code)).await.map_err(|_| Unanswered)??;
        self.keep(&client, tokens).await
    }

    fn prompt(&self, task: String) -> String {
        let Settings { name, url, .. } = &self.account.settings;
        format!("To sign in to {}, {task}", name.as_deref().unwrap_or(url.authority()))
    }

    /// Listens on `--callback-port`, else on the port that was registered if it is free, else on any.
    async fn listen(&self) -> Result<Callback> {
        if let Some(port) = self.account.settings.oauth.callback_port {
            return Callback::bind(port).await.with_context(|| format!("cannot listen on --callback-port {port}"));
        }
        let registered = self.registrations()?.find_map(|registration| registration.port);
        match Callback::bind(registered.unwrap_or(0)).await {
            Ok(callback) => Ok(callback),
            Err(_) => Callback::bind(0).await.context("cannot listen on loopback"),
        }
    }

    fn registrations(&self) -> Result<impl Iterator<Item = Registration>> {
        let stored = self.account.store.read()?.registrations;
        Ok(stored.into_iter().filter(|registration| registration.can_ask(&self.provider.issuer, &self.scopes)))
    }

    async fn given_client(&self) -> Result<Option<Client>> {
        let Account { settings, store } = self.account;
        let client = client::given(settings, self.provider)?;
        client::bind(settings, store, &mut store.lock().await?, &self.provider.issuer)?;
        Ok(client)
    }

    async fn client(&self, port: Option<u16>) -> Result<Client> {
        let stored = self.registrations()?.find(|registration| registration.port == port);
        if let Some(client) = self.given_client().await?.or(stored.map(|registration| registration.client)) {
            return Ok(client);
        }
        let new = client::register(&self.account.settings, self.provider, port, &self.scopes).await?;
        let mut locked = self.account.store.lock().await?;
        locked.record.registrations.retain(|old| old.issuer != new.issuer || old.port.is_some() != port.is_some());
        locked.record.registrations.push(new.clone());
        locked.save().map(|()| new.client)
    }

    fn endpoint<'a>(&'a self, client: &'a Client) -> Result<Endpoint<'a>> {
        let Provider { issuer, token_endpoint, .. } = self.provider;
        Endpoint::new(&self.account.settings, issuer, token_endpoint, &self.resource.id, client)
    }

    async fn keep(&self, client: &Client, tokens: Tokens) -> Result<Grant> {
        let grant = Grant {
            issuer: self.provider.issuer.clone(),
            token_endpoint: self.provider.token_endpoint.clone(),
            resource: self.resource.id.clone(),
            client: client.clone(),
            client_credentials: self.account.settings.oauth.client_credentials,
            scopes: self.scopes.clone(),
            stepped_up: self.missing.is_some(),
            signed_in_at: now(),
            tokens,
        };
        let mut locked = self.account.store.lock().await?;
        self.account.keep(&mut locked.record, &grant);
        locked.save()?;
        info!("signed in to {}", redacted(&self.account.settings.url));
        Ok(grant)
    }
}

fn ask(turn: &Turn, person: &Person, request: Request) -> Result<()> {
    turn.leave(&Note::Asking(request.clone()))?;
    (person.tell)(&request.prompt, request.port.is_some());
    Ok(())
}
