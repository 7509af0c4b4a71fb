//! How messages reach a server. A transport carries out [`Command`]s and reports [`Event`]s; it decides nothing.

mod child;
mod failure;
pub mod http;
pub mod oauth;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ::http::{HeaderName, HeaderValue};
use anyhow::Result;
use tokio::sync::mpsc;
use tracing::Instrument;

pub use self::failure::{Class, Failure, too_large};
use crate::jsonrpc::Message;
use crate::settings::Settings;
use crate::valve::Valve;

/// Names one message on its way to the server. Later tickets are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl Ticket {
    pub fn fresh() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The protocol's own headers for a message. Only HTTP uses them.
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    pub session: Option<HeaderValue>,
    pub version: Option<HeaderValue>,
    /// What revision 2026-07-28 copies from the body. Empty for every earlier revision.
    pub mirrored: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Debug)]
pub struct Post {
    pub ticket: Ticket,
    pub message: Message,
    pub stamp: Stamp,
}

#[derive(Debug)]
pub enum Command {
    /// Get ready to send: connect, start the program, or sign in, which may involve a person only if `attended`.
    /// Answered by `Opened` or `OpenFailed`, in bounded time.
    Open {
        attended: bool,
    },
    Send(Post),
    /// Stop waiting for this exchange, and close its stream.
    Abandon(Ticket),
    /// The handshake is done: hear what the server says unasked.
    Listen(Stamp),
    /// The session is gone: drop the stream or the process that carried it.
    Reset,
}

#[derive(Clone, Debug)]
pub enum Event {
    Opened,
    OpenFailed(Failure),
    /// `Open` waits for a person; the text says what they must do.
    SigningIn(String),
    /// The stream or the process that was the session has ended, for this cause.
    Closed(String),
    /// Something suggests, and does not prove, that the session is gone.
    Doubt,
    Exchange(Ticket, Step),
    /// A message on the channel that all exchanges share.
    Message(Message),
    /// A message on that channel was over the limit. With its outline, if it could be read.
    TooLarge(Option<Message>, String),
}

/// What happens to one [`Post`].
#[derive(Clone, Debug)]
pub enum Step {
    /// It waits in a layer of the link, and can still be called back.
    Held,
    Written,
    /// The server took it, and may have offered a session id.
    Accepted(Option<HeaderValue>),
    /// The response is a stream, so the server has begun its work.
    Streaming,
    Message(Message),
    /// The server has it, and any reply comes on the shared channel.
    Handed,
    Ended,
    Failed(Failure),
}

impl Step {
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Handed | Self::Ended | Self::Failed(_))
    }
}

/// Where a transport reports. It reads no more from the server while `valve` is shut.
#[derive(Clone)]
pub struct Reporter {
    pub events: mpsc::UnboundedSender<Event>,
    pub valve: Valve,
}

impl Reporter {
    fn event(&self, event: Event) {
        self.events.send(event).ok();
    }

    fn step(&self, ticket: Ticket, step: Step) {
        self.event(Event::Exchange(ticket, step));
    }
}

pub enum Transport {
    Http(http::Http),
    Child(child::Child),
}

impl Transport {
    pub fn new(settings: &Settings, reporter: Reporter) -> Result<Self> {
        Ok(match &settings.program {
            Some(program) => Self::Child(child::Child::new(program.clone(), settings.max_message, reporter)),
            None => Self::Http(http::Http::new(settings, reporter)?),
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Http(http) => http.name(),
            Self::Child(_) => "stdio",
        }
    }

    pub fn perform(&mut self, command: Command) {
        match self {
            Self::Http(http) => http.perform(command),
            Self::Child(child) => child.perform(command),
        }
    }

    /// Ends the session, or the process and all that it started.
    pub async fn close(self, stamp: Stamp) {
        match self {
            Self::Http(http) => http.close(stamp).await,
            Self::Child(child) => child.close().await,
        }
    }
}

/// How often `--wait` looks for an absent server.
pub const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// How long to wait after this many failures in a row: 250 ms, doubling up to 30 s.
pub fn backoff(failures: u32) -> Duration {
    (Duration::from_millis(250) * 2u32.pow(failures.min(7))).min(Duration::from_secs(30))
}

/// A task that ends when this is dropped.
struct Task(tokio::task::JoinHandle<()>);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work.in_current_span()))
    }

    fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
