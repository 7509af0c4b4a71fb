//! Protocol revision 2026-07-28 ("modern"), as two layers between the relay and the transport.
//!
//! Commands pass down through a layer, and events up. With a legacy host and a legacy server, both pass untouched.

mod call;
mod handshake;
mod listener;
mod marks;
mod mirror;
mod modern;
mod translator;
mod watch;

use std::borrow::Cow;
use std::collections::VecDeque;

use tokio::time::Instant;

pub use self::mirror::Mirror;
pub use self::translator::Translator;
use crate::jsonrpc::{Id, Message, code, json};
use crate::transport::{Command, Event, Post, Stamp, Step, Ticket};

/// The modern revision that we speak. Versions are dates, so they sort.
const MODERN: &str = "2026-07-28";

/// Keys of `_meta`.
mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
}

pub trait Layer {
    fn command(&mut self, command: Command, flow: &mut Flow);
    fn event(&mut self, event: Event, flow: &mut Flow);
    fn deadline(&self) -> Option<Instant>;
    fn tick(&mut self, flow: &mut Flow);
}

/// What a layer passes on, in each direction.
pub struct Flow {
    pub now: Instant,
    pub down: VecDeque<Command>,
    pub up: VecDeque<Event>,
}

impl Flow {
    pub fn new(now: Instant) -> Self {
        Self { now, down: VecDeque::new(), up: VecDeque::new() }
    }

    /// Sends a message of the layer's own.
    fn send(&mut self, message: Message) -> Ticket {
        let ticket = Ticket::fresh();
        self.down.push_back(Command::Send(Post { ticket, message, stamp: Stamp::default() }));
        ticket
    }

    fn abandon(&mut self, ticket: Ticket) {
        self.down.push_back(Command::Abandon(ticket));
    }

    fn step(&mut self, ticket: Ticket, step: Step) {
        self.up.push_back(Event::Exchange(ticket, step));
    }

    /// Ends an exchange in the server's place.
    fn complete(&mut self, ticket: Ticket, reply: Option<Message>) {
        self.up.extend(reply.map(|reply| Event::Exchange(ticket, Step::Message(reply))));
        self.step(ticket, Step::Ended);
    }
}

/// The JSON-RPC response in a step, whether it came in a success or in an HTTP error.
fn response(step: &Step) -> Option<&Message> {
    match step {
        Step::Message(message) => Some(message).filter(|message| message.method().is_none()),
        Step::Failed(failure) => failure.reply.as_ref(),
        _ => None,
    }
}

/// A request of ours on the wire. Over stdio its reply comes on the shared channel, and is known by its id.
#[derive(Clone)]
struct Sent {
    ticket: Ticket,
    id: Id,
}

impl Sent {
    fn new(ticket: Ticket, request: &Message) -> Self {
        Self { ticket, id: Id::new(request.id().unwrap_or("null")) }
    }

    fn send(request: Message, flow: &mut Flow) -> Self {
        Self::new(flow.send(request.clone()), &request)
    }

    fn owns(&self, event: &Event) -> bool {
        match event {
            Event::Exchange(ticket, _) => *ticket == self.ticket,
            Event::Message(reply) => reply.method().is_none() && reply.id().is_some_and(|id| self.id.matches(id)),
            _ => false,
        }
    }
}

/// The step in an event that a [`Sent`] owns.
fn step_of(event: Event) -> Step {
    match event {
        Event::Exchange(_, step) => step,
        Event::Message(message) => Step::Message(message),
        _ => Step::Ended,
    }
}

/// Whether only a modern server gives this error, to a message that it has not run.
fn is_modern_refusal(reply: &Message) -> bool {
    matches!(reply.error_code(), Some(code::HEADER_MISMATCH | code::UNSUPPORTED_VERSION))
}

/// The versions that an "unsupported version" error offers.
fn offered_versions(reply: &Message) -> Vec<Cow<'_, str>> {
    let error = reply.error().filter(|_| reply.error_code() == Some(code::UNSUPPORTED_VERSION));
    let offered = error.and_then(|error| json::get(error, &["data", "supported"]));
    offered.map(json::items).unwrap_or_default().into_iter().filter_map(json::string).collect()
}
