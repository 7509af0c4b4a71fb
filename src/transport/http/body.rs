//! Reading a response: whole, or event by event, within the size limit and no faster than the host reads.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use tracing::warn;

use super::client;
use super::peer::Peer;
use crate::jsonrpc::{Message, Outline};
use crate::transport::{Class, Failure, too_large};

/// How long a response may stay open once it has given us all that we need.
const LINGER: Duration = Duration::from_millis(100);
/// So that streams which are never closed do not pile up sockets.
static LINGERING: Semaphore = Semaphore::const_new(8);
/// Large messages take turns, so that the first are done, and can shut the valve, before all are in memory. One that
/// has stalled holds up the others for a moment only.
static GATHERING: Semaphore = Semaphore::const_new(4);
const LARGE: usize = 512 << 10;
const TURN_PATIENCE: Duration = Duration::from_secs(1);
const REFUSAL_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub fn content_type(response: &Response) -> String {
    let value = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("no content type");
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_event_stream(response: &Response) -> bool {
    content_type(response) == "text/event-stream"
}

/// A response, read no faster than the host reads what it yields.
struct Source<'a> {
    peer: &'a Peer,
    response: Response,
    /// Bytes read since the last whole message.
    gathered: usize,
    turn: Option<SemaphorePermit<'static>>,
}

impl<'a> Source<'a> {
    fn new(peer: &'a Peer, response: Response) -> Self {
        Self { peer, response, gathered: 0, turn: None }
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        // A refusal is acted on even while the host does not read.
        if self.response.status().is_success() {
            self.peer.reporter.valve.opened().await;
        }
        consume_budget().await;
        let chunk = self.response.chunk().await.map_err(|error| client::failure(&self.peer.settings, error))?;
        let was_small = self.gathered <= LARGE;
        self.gathered += chunk.as_ref().map_or(0, Bytes::len);
        if was_small && self.gathered > LARGE {
            self.turn = timeout(TURN_PATIENCE, GATHERING.acquire()).await.ok().and_then(Result::ok);
        }
        Ok(chunk)
    }

    fn end_message(&mut self) {
        (self.gathered, self.turn) = (0, None);
    }
}

pub fn over_limit(peer: &Peer) -> Failure {
    peer.failure(Class::Unknown, format_args!("sent too much: {}", too_large(peer.settings.max_message)))
}

pub async fn whole(peer: &Peer, response: Response) -> Result<String, Failure> {
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if announced > peer.settings.max_message {
        return Err(over_limit(peer));
    }
    let (mut source, mut body) = (Source::new(peer, response), Vec::with_capacity(announced));
    while let Some(chunk) = source.next_chunk().await? {
        if body.len() + chunk.len() > peer.settings.max_message {
            return Err(over_limit(peer));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8(body).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The body of an HTTP error, or nothing if it is slow to come: the status already says enough.
pub async fn of_refusal(peer: &Peer, response: Response) -> String {
    let read = async {
        if !is_event_stream(&response) {
            return whole(peer, response).await.ok();
        }
        match Events::new(peer, response).next().await.ok()?? {
            Item::Message(message) => Some(message.text().to_owned()),
            _ => None,
        }
    };
    timeout(REFUSAL_PATIENCE, read).await.ok().flatten().unwrap_or_default()
}

/// Gives `rest`, which reads a response to its end, a moment to finish, so that the connection can be used again.
pub async fn linger(rest: impl Future) {
    // The end is usually one turn of the scheduler away, and setting a timer costs a system call.
    let patience = async {
        tokio::task::yield_now().await;
        if let Ok(_permit) = LINGERING.try_acquire() {
            tokio::time::sleep(LINGER).await;
        }
    };
    tokio::select! { biased; _ = rest => {}, () = patience => {} }
}

pub enum Item {
    Message(Message),
    /// HTTP+SSE: where to post.
    Endpoint(String),
    TooLarge(Option<Message>),
}

/// An event stream, which may go on over several responses.
pub struct Events<'a> {
    source: Source<'a>,
    chunk: Bytes,
    decoder: SseDecoder,
    retry: Option<Duration>,
    /// The event being read, where the stream is shared and an event over the limit must be traced to its request.
    outline: Option<Outline>,
    overflowing: bool,
}

impl<'a> Events<'a> {
    pub fn new(peer: &'a Peer, response: Response) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::new(peer.settings.max_message).unwrap_or(NonZeroUsize::MIN));
        Self {
            source: Source::new(peer, response),
            chunk: Bytes::new(),
            decoder,
            retry: None,
            outline: None,
            overflowing: false,
        }
    }

    pub fn with_outlines(self) -> Self {
        Self { outline: Some(Outline::default()), ..self }
    }

    pub fn resume(&mut self, response: Response) {
        self.decoder.reconnect();
        (self.source, self.chunk) = (Source::new(self.source.peer, response), Bytes::new());
    }

    pub fn last_id(&self) -> Option<&str> {
        self.decoder.last_event_id().map(AsRef::as_ref)
    }

    pub fn forget_last_id(&mut self) {
        self.decoder.clear();
    }

    /// How long the server asked us to wait before we reconnect.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    pub async fn next(&mut self) -> Result<Option<Item>, Failure> {
        consume_budget().await;
        loop {
            while self.chunk.has_remaining() {
                if let Some(item) = self.decode() {
                    self.source.end_message();
                    return Ok(Some(item));
                }
            }
            match self.source.next_chunk().await? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(None),
            }
        }
    }

    fn decode(&mut self) -> Option<Item> {
        let Some(outline) = &mut self.outline else {
            let event = self.decoder.next(&mut self.chunk)?;
            return event.map_or(Some(Item::TooLarge(None)), |event| self.interpret(event));
        };
        // Line by line, so that we see where an event ends even when the decoder has given up on it.
        let line = memchr::memchr2(b'\r', b'\n', &self.chunk).map_or(self.chunk.len(), |end| end + 1);
        let mut rest = &self.chunk[..line];
        let event = self.decoder.next(&mut rest);
        let read = self.chunk.split_to(line - rest.len());
        outline.feed(&read);
        match event {
            Some(Ok(event)) => {
                *outline = Outline::default();
                return self.interpret(event);
            }
            Some(Err(_)) => self.overflowing = true,
            None => {}
        }
        let ended = self.overflowing && matches!(read.last(), Some(b'\r' | b'\n'));
        self.overflowing &= !ended;
        ended.then(|| Item::TooLarge(std::mem::take(outline).finish()))
    }

    fn interpret(&mut self, event: SseEvent) -> Option<Item> {
        match event {
            SseEvent::Retry(milliseconds) => {
                self.retry = Some(Duration::from_millis(milliseconds.into()).min(LONGEST_RETRY));
                None
            }
            SseEvent::Message(event) if event.event == "endpoint" => Some(Item::Endpoint(event.data)),
            // An empty event only sets the id to resume from.
            SseEvent::Message(event) if event.event != "message" || event.data.trim().is_empty() => None,
            SseEvent::Message(event) => {
                let parsed = Message::parse(event.data);
                parsed.inspect_err(|invalid| warn!("skipped an event that is {invalid}")).ok().map(Item::Message)
            }
        }
    }
}
