//! One request to the server: its headers, its credentials and its redirects.

use std::sync::OnceLock;

use anyhow::Result;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::Full;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::{Body, Client, Request, Response};
use url::Url;

use super::stall::StallGuard;
use super::{body, client, refusal};
use crate::settings::{Settings, is_loopback, redacted};
use crate::transport::oauth::Authorizer;
use crate::transport::{Class, Failure, Post, Reporter, Stamp, Step};

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const MOST_REDIRECTS: usize = 5;

pub struct Peer {
    pub settings: Settings,
    pub reporter: Reporter,
    pub authorizer: Option<Authorizer>,
    pub stalls: StallGuard,
    /// Not given to the client, which would parse the URL again to look in it.
    cookies: Jar,
    pooled: Client,
    unpooled: OnceLock<Option<Client>>,
}

/// A request, in a form that can be made again after a redirect.
pub struct Ask<'a> {
    method: Method,
    url: &'a Url,
    stamp: &'a Stamp,
    post: Option<&'a Post>,
    last_event_id: Option<HeaderValue>,
    /// Whether the request names a session, in a header or in its URL.
    pub in_session: bool,
    pub fresh_connection: bool,
}

impl<'a> Ask<'a> {
    pub fn new(method: Method, url: &'a Url, stamp: &'a Stamp) -> Self {
        let in_session = stamp.session.is_some();
        Self { method, url, stamp, post: None, last_event_id: None, in_session, fresh_connection: false }
    }

    pub fn post(url: &'a Url, post: &'a Post) -> Self {
        Self { post: Some(post), ..Self::new(Method::POST, url, &post.stamp) }
    }

    pub fn after_event(self, id: Option<&str>) -> Self {
        Self { last_event_id: id.and_then(|id| id.try_into().ok()), ..self }
    }
}

impl Peer {
    pub fn new(settings: &Settings, reporter: Reporter) -> Result<Self> {
        Ok(Self {
            pooled: client::builder(settings, &settings.url)?.build()?,
            unpooled: OnceLock::new(),
            authorizer: Authorizer::new(settings),
            stalls: StallGuard::new(is_loopback(&settings.url)),
            settings: settings.clone(),
            reporter,
            cookies: Jar::default(),
        })
    }

    /// A failure whose cause reads "<the server's URL> <did>".
    pub fn failure(&self, class: Class, did: impl std::fmt::Display) -> Failure {
        Failure::new(class, format!("{} {did}", redacted(&self.settings.url)))
    }

    /// Makes the request, and returns its response if that is a success.
    pub async fn fetch(&self, ask: Ask<'_>) -> Result<Response, Failure> {
        let bearer = match &self.authorizer {
            Some(authorizer) if ask.method == Method::DELETE => authorizer.bearer_as_is(),
            Some(authorizer) => authorizer.bearer().await,
            None => None,
        };
        let mut url = ask.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let sending = self.client(ask.fresh_connection).execute(self.request(&ask, url, bearer.clone()));
            let response = sending.await.map_err(|error| client::failure(&self.settings, error))?;
            if response.headers().contains_key(SET_COOKIE) {
                self.cookies.set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), response.url());
            }
            match self.redirect(&ask, &response)? {
                Some(target) => url = target,
                None => return self.check(&ask, response, bearer).await,
            }
        }
        Err(self.failure(Class::Refused, "redirects in a loop"))
    }

    fn client(&self, fresh_connection: bool) -> &Client {
        let build = || client::builder(&self.settings, &self.settings.url).ok()?.pool_max_idle_per_host(0).build().ok();
        fresh_connection.then(|| self.unpooled.get_or_init(build).as_ref()).flatten().unwrap_or(&self.pooled)
    }

    fn request(&self, ask: &Ask, url: Url, bearer: Option<HeaderValue>) -> Request {
        let mut headers = HeaderMap::with_capacity(12);
        let accept =
            if ask.method == Method::GET { "text/event-stream" } else { "application/json, text/event-stream" };
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        if ask.post.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        if !self.settings.headers.is_empty() {
            headers.extend(self.settings.headers.clone());
        }
        let own = [
            (SESSION_ID, ask.stamp.session.clone()),
            (PROTOCOL_VERSION, ask.stamp.version.clone()),
            (LAST_EVENT_ID, ask.last_event_id.clone()),
            (AUTHORIZATION, bearer),
            (COOKIE, self.cookies_for(&url)),
            (CONNECTION, ask.fresh_connection.then(|| HeaderValue::from_static("close"))),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in own.chain(ask.stamp.mirrored.iter().cloned()) {
            headers.insert(name, value);
        }
        let mut request = Request::new(ask.method.clone(), url);
        *request.headers_mut() = headers;
        *request.body_mut() = ask.post.map(|post| {
            let (post, reporter) = (post.clone(), self.reporter.clone());
            Body::wrap(Full::new(Bytes::from_owner(Outgoing { post, reporter })))
        });
        request
    }

    /// The server's cookies, after any that the user sends.
    fn cookies_for(&self, url: &Url) -> Option<HeaderValue> {
        let kept = self.cookies.cookies(url)?;
        let all: Vec<_> =
            self.settings.headers.get_all(COOKIE).iter().chain([&kept]).map(HeaderValue::as_bytes).collect();
        all.join(&b"; "[..]).try_into().ok()
    }

    fn redirect(&self, ask: &Ask, response: &Response) -> Result<Option<Url>, Failure> {
        let status = response.status();
        let location = || response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok();
        let Some(target) = status.is_redirection().then(location).flatten() else { return Ok(None) };
        let keeps_method = matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let objection = if target.origin() != self.settings.url.origin() {
            "on another origin"
        } else if !keeps_method && ask.method != Method::GET {
            "in a way that drops the message"
        } else {
            return Ok(Some(target));
        };
        let did = format!("redirects (HTTP {status}) to {}, {objection}; nothing was sent there", redacted(&target));
        Err(self.failure(Class::Refused, did))
    }

    async fn check(&self, ask: &Ask<'_>, response: Response, bearer: Option<HeaderValue>) -> Result<Response, Failure> {
        let (status, headers) = (response.status(), response.headers());
        let is_challenge = |oauth: &Authorizer| oauth.is_challenge(status, headers, bearer.as_ref(), ask.in_session);
        // What a side stream gets must not lead to a sign-in, nor clear the record of one that did not help.
        let counts = ask.post.is_some() || (ask.stamp.version.is_none() && !status.is_success());
        let challenged = counts && self.authorizer.as_ref().is_some_and(is_challenge);
        if status.is_success() {
            return Ok(response);
        }
        let headers = headers.clone();
        let body = body::of_refusal(self, response).await;
        let failure = refusal::classify(&self.settings.url, status, &headers, body, ask.in_session);
        Err(if challenged { failure.reclassed(Class::Unauthorized) } else { failure })
    }
}

/// A request's body. The client lets go of it when it has been written to the socket.
struct Outgoing {
    post: Post,
    reporter: Reporter,
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        self.post.message.text().as_bytes()
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.reporter.step(self.post.ticket, Step::Written);
    }
}
