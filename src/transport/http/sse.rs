//! HTTP+SSE: one GET stream is the session. It names an endpoint to post to, and carries every reply.

use std::sync::Arc;

use tokio::sync::watch;
use url::Url;

use super::body::{self, Events, Item};
use super::peer::{Ask, Peer};
use super::streamable;
use crate::jsonrpc::{Message, code};
use crate::settings::redacted;
use crate::transport::{Class, Event, Failure, Post, Stamp, Step, Task};

#[derive(Clone)]
pub enum Progress {
    Asked,
    /// The response has begun.
    Began,
    Ready(Url),
    Failed(Failure),
}

/// The GET stream, which is closed when this is dropped.
pub struct Stream {
    pub progress: watch::Receiver<Progress>,
    _task: Task,
}

impl Stream {
    pub fn open(peer: Arc<Peer>) -> Self {
        let (report, progress) = watch::channel(Progress::Asked);
        let run = async move {
            let failure = read(&peer, &report).await;
            if let Progress::Ready(_) = report.send_replace(Progress::Failed(failure.clone())) {
                peer.reporter.event(Event::Closed(failure.cause));
            }
        };
        Self { progress, _task: Task::spawn(run) }
    }
}

/// Relays the stream, and returns why it ended.
async fn read(peer: &Peer, report: &watch::Sender<Progress>) -> Failure {
    let (base, mut events) = match streamable::get(peer, &Stamp::default(), None).await {
        Ok(response) => (response.url().clone(), Events::new(peer, response).with_outlines()),
        Err(failure) => return failure,
    };
    report.send_replace(Progress::Began);
    let mut is_ready = false;
    loop {
        match events.next().await {
            Ok(Some(Item::Endpoint(endpoint))) => match resolve(peer, &base, &endpoint) {
                Ok(endpoint) => {
                    is_ready = true;
                    report.send_replace(Progress::Ready(endpoint));
                }
                Err(failure) => return failure,
            },
            Ok(Some(_)) if !is_ready => {}
            Ok(Some(Item::Message(message))) => peer.reporter.event(Event::Message(message)),
            Ok(Some(Item::TooLarge(outline))) => {
                peer.reporter.event(Event::TooLarge(outline, body::over_limit(peer).cause));
            }
            Ok(None) if is_ready => return peer.failure(Class::Unknown, "ended its event stream"),
            Ok(None) => return peer.failure(Class::Refused, "ended its event stream with no endpoint event"),
            Err(failure) => return failure,
        }
    }
}

fn resolve(peer: &Peer, base: &Url, endpoint: &str) -> Result<Url, Failure> {
    match base.join(endpoint.trim()) {
        Ok(url) if url.origin() == peer.settings.url.origin() => Ok(url),
        Ok(url) => {
            let origin = redacted(&url.join("/").unwrap_or(url));
            Err(peer.failure(Class::Unusable, format_args!("names an endpoint on another origin, {origin}")))
        }
        Err(error) => Err(peer.failure(Class::Unusable, format_args!("names an endpoint that is no URL ({error})"))),
    }
}

pub async fn send(peer: &Peer, endpoint: &Url, post: &Post) -> Result<Step, Failure> {
    // This transport is older than the method, and its servers may meet an early request with silence, or hang up.
    if let Some(id) = post.message.request_id().filter(|_| post.message.is("server/discover")) {
        peer.reporter
            .step(post.ticket, Step::Message(Message::failure(id, code::METHOD_NOT_FOUND, "Method not found")));
        return Ok(Step::Ended);
    }
    let mut ask = Ask::post(endpoint, post);
    ask.in_session = true;
    let response = peer.fetch(ask).await?;
    let has_json = response.status() == 200 && body::content_type(&response) == "application/json";
    peer.reporter.step(post.ticket, Step::Handed);
    // Some servers put the reply here, and not on the stream.
    let body = async {
        if let Some(reply) = body::whole(peer, response).await.ok().and_then(|text| Message::parse(text).ok()) {
            peer.reporter.step(post.ticket, Step::Message(reply));
        }
    };
    if has_json {
        body.await
    } else {
        body::linger(body).await
    }
    Ok(Step::Handed)
}
