//! Streamable HTTP: a POST for each message, a GET stream for what the server starts, and DELETE at the end.

use std::time::Duration;

use http::Method;
use reqwest::Response;
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::body::{self, Events, Item};
use super::peer::{Ask, Peer, SESSION_ID};
use crate::jsonrpc::{Id, Message};
use crate::transport::{Class, Event, Failure, Post, Stamp, Step, WATCH_INTERVAL, backoff};

/// How long a request that got an empty response may wait for a reply on the GET stream.
const STRAY_REPLY_PATIENCE: Duration = Duration::from_secs(2);
/// How often in a row a cut stream may be picked up and bring nothing, and a GET stream that worked may be refused.
const MOST_EMPTY_POLLS: u32 = 8;
const MOST_REFUSALS: u32 = 3;
/// How soon after its head a stream must bring an error, for that to count as a refusal.
const AT_ONCE: Duration = Duration::from_millis(50);
/// A stream that lasted this long was no failure, even if it carried nothing.
const HEALTHY_STREAM: Duration = Duration::from_secs(2);

/// A POST that the server has accepted.
pub struct Exchange<'a> {
    peer: &'a Peer,
    post: &'a Post,
    awaited: Vec<Id>,
    head_at: Instant,
    fresh_connection: bool,
}

pub async fn send<'a>(peer: &'a Peer, post: &'a Post) -> Result<(Exchange<'a>, Response), Failure> {
    let fresh_connection = peer.stalls.wants_fresh_connection();
    let mut ask = Ask::post(&peer.settings.url, post);
    ask.fresh_connection = fresh_connection;
    let response = peer.fetch(ask).await?;
    let awaited = post.message.request_ids().collect();
    Ok((Exchange { peer, post, awaited, head_at: Instant::now(), fresh_connection }, response))
}

impl Exchange<'_> {
    /// Relays what the response carries, until each request has its reply.
    pub async fn relay(mut self, response: Response) -> Result<Step, Failure> {
        let session = response.headers().get(SESSION_ID).cloned();
        self.peer.reporter.step(self.post.ticket, Step::Accepted(session.clone()));
        if self.awaited.is_empty() {
            body::linger(body::whole(self.peer, response)).await;
        } else if body::is_event_stream(&response) {
            let stamp = Stamp { session: self.post.stamp.session.clone().or(session), ..self.post.stamp.clone() };
            self.relay_events(Events::new(self.peer, response), &stamp).await?;
        } else {
            self.relay_body(response).await?;
        }
        Ok(Step::Ended)
    }

    async fn relay_body(&mut self, response: Response) -> Result<(), Failure> {
        let (status, content_type) = (response.status(), body::content_type(&response));
        let text = body::whole(self.peer, response).await?;
        let did = match Message::parse(text) {
            Ok(message) => {
                self.deliver(message);
                return Ok(());
            }
            Err(_) if status == 202 || status == 204 => {
                if self.post.stamp.session.is_some() {
                    sleep(STRAY_REPLY_PATIENCE).await;
                }
                format!("answered HTTP {status} and gave no reply")
            }
            Err(invalid) => format!("answered HTTP {status} ({content_type}) with a body that is {invalid}"),
        };
        Err(Failure { status: Some(status.as_u16()), ..self.peer.failure(Class::Unknown, did) })
    }

    async fn relay_events(&mut self, mut events: Events<'_>, stamp: &Stamp) -> Result<(), Failure> {
        let mut pace = Pace::default();
        let mut next = events.next().await;
        // An error that is all that a stream has to say, and at once, is a refusal in another wrapping.
        let is_refusal = matches!(&next, Ok(Some(Item::Message(message))) if message.error().is_some());
        if !is_refusal || events.last_id().is_some() || self.head_at.elapsed() > AT_ONCE {
            self.peer.reporter.step(self.post.ticket, Step::Streaming);
        }
        loop {
            match next {
                Ok(Some(Item::Message(message))) => self.deliver(message),
                Ok(Some(Item::TooLarge(_))) => return Err(body::over_limit(self.peer)),
                Ok(Some(Item::Endpoint(_))) => {}
                end => {
                    let ended = || self.peer.failure(Class::Unknown, "ended its stream with no reply");
                    let cut = end.err().unwrap_or_else(ended);
                    Box::pin(self.resume(&mut events, stamp, &mut pace)).await.ok_or(cut)?;
                }
            }
            if self.awaited.is_empty() {
                break;
            }
            next = events.next().await;
        }
        body::linger(async {
            while let Ok(Some(Item::Message(message))) = events.next().await {
                self.peer.reporter.step(self.post.ticket, Step::Message(message));
            }
        })
        .await;
        Ok(())
    }

    /// Picks up a cut stream after its last event. Revision 2026-07-28 has no such thing.
    async fn resume(&self, events: &mut Events<'_>, stamp: &Stamp, pace: &mut Pace) -> Option<()> {
        events.last_id().filter(|_| stamp.mirrored.is_empty())?;
        pace.stream_ended(events);
        let mut delay = (pace.failures < MOST_EMPTY_POLLS).then(|| events.retry().unwrap_or(backoff(0)))?;
        for _ in 0..=self.peer.settings.retries {
            sleep(delay).await;
            match get(self.peer, stamp, events.last_id()).await {
                Ok(response) => {
                    events.resume(response);
                    pace.stream_began();
                    return Some(());
                }
                Err(failure) if is_passing(&failure) => delay = self.peer.settings.retry_delay,
                Err(_) => break,
            }
        }
        None
    }

    fn deliver(&mut self, message: Message) {
        for part in message.parts() {
            if let Some(at) = self.awaited.iter().position(|id| part.answers(id)) {
                self.awaited.swap_remove(at);
            }
        }
        if self.awaited.is_empty() {
            self.peer.stalls.observe(self.head_at.elapsed(), self.fresh_connection);
        }
        self.peer.reporter.step(self.post.ticket, Step::Message(message));
    }
}

/// Keeps the GET stream open for as long as the server offers one.
pub async fn listen(peer: &Peer, stamp: &Stamp) {
    let mut stream: Option<Events> = None;
    let mut pace = Pace::default();
    let mut refusals = 0;
    loop {
        let mut longest_delay = Duration::MAX;
        match (get(peer, stamp, stream.as_ref().and_then(Events::last_id)).await, &mut stream) {
            (Ok(response), _) => {
                let events = match &mut stream {
                    Some(events) => {
                        events.resume(response);
                        events
                    }
                    none => none.insert(Events::new(peer, response).with_outlines()),
                };
                refusals = 0;
                pace.stream_began();
                relay_unasked(peer, events).await;
                pace.stream_ended(events);
            }
            // A server that has not yet noticed the end of our last stream refuses a second with 409.
            (Err(failure), worked) if is_passing(&failure) || (worked.is_some() && failure.status == Some(409)) => {
                pace.failures += 1;
                if peer.settings.wait && failure.is_absence() {
                    longest_delay = WATCH_INTERVAL;
                }
            }
            // It was offered before, so the trouble may be the event id, or the session.
            (Err(failure), Some(events)) if refusals < MOST_REFUSALS && failure.status != Some(405) => {
                events.forget_last_id();
                peer.reporter.event(Event::Doubt);
                (refusals, pace.failures) = (refusals + 1, refusals + 1);
            }
            (Err(failure), _) => return debug!("no GET stream: {}", failure.cause),
        }
        sleep(pace.delay(stream.as_ref().and_then(Events::retry)).min(longest_delay)).await;
    }
}

async fn relay_unasked(peer: &Peer, events: &mut Events<'_>) {
    while let Ok(Some(item)) = events.next().await {
        match item {
            Item::Message(message) => peer.reporter.event(Event::Message(message)),
            Item::TooLarge(outline) => peer.reporter.event(Event::TooLarge(outline, body::over_limit(peer).cause)),
            Item::Endpoint(_) => {}
        }
    }
}

pub async fn end_session(peer: &Peer, stamp: &Stamp) {
    peer.fetch(Ask::new(Method::DELETE, &peer.settings.url, stamp)).await.ok();
}

/// Opens an event stream at the server's URL.
pub async fn get(peer: &Peer, stamp: &Stamp, last_event_id: Option<&str>) -> Result<Response, Failure> {
    let response = peer.fetch(Ask::new(Method::GET, &peer.settings.url, stamp).after_event(last_event_id)).await?;
    if body::is_event_stream(&response) {
        return Ok(response);
    }
    let did =
        format!("answered HTTP {} with {}, not an event stream", response.status(), body::content_type(&response));
    Err(peer.failure(Class::Refused, did))
}

/// Whether a GET that failed like this may succeed later.
fn is_passing(failure: &Failure) -> bool {
    failure.class.may_pass() && failure.status != Some(501)
}

/// When to open a stream again: after the server's `retry` time, or later if that keeps coming to nothing.
#[derive(Default)]
struct Pace {
    failures: u32,
    began: Option<Instant>,
    last_id: Option<String>,
}

impl Pace {
    fn stream_began(&mut self) {
        self.began = Some(Instant::now());
    }

    fn stream_ended(&mut self, events: &Events) {
        let lasted = self.began.is_none_or(|began| began.elapsed() >= HEALTHY_STREAM);
        let advanced = events.last_id() != self.last_id.as_deref();
        self.failures = if lasted || advanced { 0 } else { self.failures + 1 };
        self.last_id = events.last_id().map(str::to_owned);
    }

    fn delay(&self, retry: Option<Duration>) -> Duration {
        match retry {
            Some(retry) if self.failures == 0 => retry.max(Duration::from_millis(10)),
            _ => backoff(self.failures).max(retry.unwrap_or_default()),
        }
    }
}
