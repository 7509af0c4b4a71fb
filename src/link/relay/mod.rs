//! The heart of a link: the backlog, the requests in flight and the session.
//!
//! `Relay`'s methods are grouped by what prompts them: the host (`intake`), a chance to send (`dispatch`), the server
//! (`replies`), a failure (`recovery`, `attempts`, `loss`) and the clock (`timers`). The other files hold its parts.

mod attempts;
mod backlog;
mod connection;
mod dispatch;
mod flight;
mod intake;
mod loss;
mod policy;
mod questions;
mod recovery;
mod replies;
mod session;
mod timers;

use std::collections::VecDeque;

use tokio::time::Instant;
use tracing::{debug, trace};

use self::backlog::{Backlog, Entry, Origin};
use self::connection::Connection;
use self::flight::{Flight, Flights};
pub use self::policy::{Policy, SIGN_IN_PATIENCE};
use self::questions::Questions;
use self::session::Session;
use super::{Output, Status};
use crate::jsonrpc::{Id, Message, code};
use crate::transport::{Class, Command, Event, Failure, Stamp, Ticket};

pub struct Relay {
    pub now: Instant,
    pub outputs: VecDeque<Output>,
    pub commands: VecDeque<Command>,
    /// The server takes no batches.
    pub splits_batches: bool,
    policy: Policy,
    connection: Connection,
    session: Session,
    backlog: Backlog,
    flights: Flights,
    questions: Questions,
    /// The message that went out last in order. The next one waits until it is safely ahead.
    leader: Option<Ticket>,
    /// Nothing goes out before this, as the server asked.
    throttled_until: Option<Instant>,
    last_heard: Instant,
    /// When a message last entered the backlog or left it for the server.
    last_moved: Instant,
    input_ended: bool,
}

impl Relay {
    pub fn new(policy: Policy, now: Instant) -> Self {
        Self {
            now,
            outputs: VecDeque::new(),
            commands: VecDeque::new(),
            splits_batches: false,
            connection: Connection::new(policy.lazy, now),
            policy,
            session: Session::default(),
            backlog: Backlog::default(),
            flights: Flights::default(),
            questions: Questions::default(),
            leader: None,
            throttled_until: None,
            last_heard: now,
            last_moved: now,
            input_ended: false,
        }
    }

    pub fn event(&mut self, event: Event) {
        self.last_heard = self.now;
        match event {
            Event::Opened => self.opened(),
            Event::OpenFailed(failure) => self.attempt_failed(failure),
            Event::SigningIn(task) => self.signing_in(task),
            Event::Closed(cause) => self.closed(cause),
            Event::Doubt if self.connection.is_down() => self.connection.is_urgent = true,
            Event::Doubt => self.probe(),
            Event::Exchange(ticket, step) => self.step(ticket, step),
            Event::Message(message) => self.receive(None, &message),
            Event::TooLarge(outline, cause) => self.too_large(outline, cause),
        }
    }

    /// Whether nothing that the host sent is still under way. A stream that it listens to never ends.
    pub fn is_idle(&self) -> bool {
        let entries = self.backlog.iter().chain(self.flights.iter().map(|flight| &flight.entry));
        entries.filter(|entry| entry.origin == Origin::Host).all(Entry::is_endless)
    }

    /// Fails all that is unanswered, stops for good, and returns the session that is left to end.
    pub fn close(&mut self) -> Stamp {
        let stopped = |class| Failure::new(class, "The bridge stopped before the server answered");
        for flight in self.flights.take_if(|_| true) {
            self.fail(flight.entry, &stopped(Class::Unknown));
        }
        self.fail_waiting(|_| true, &stopped(Class::Refused));
        self.connection.end(stopped(Class::Refused));
        self.session.stamp.clone()
    }

    pub fn version(&self) -> Option<&str> {
        self.session.stamp.version.as_ref()?.to_str().ok()
    }

    fn tell(&mut self, message: Message) {
        trace!("to host: {}", message.text());
        self.outputs.push_back(Output::Message(message));
    }

    fn report(&mut self, status: Status) {
        self.outputs.push_back(Output::Status(status));
    }

    /// The end of a message that got no reply: each of its requests gets the server's error, or ours.
    fn fail(&mut self, entry: Entry, failure: &Failure) {
        debug!("{} failed after {:?}: {}", entry.label(), self.now - entry.since, failure.cause);
        self.commands.push_back(Command::Abandon(entry.ticket));
        if entry.origin != Origin::Host || (entry.is_endless() && self.input_ended) {
            return;
        }
        let may_have_run =
            failure.class == Class::Unknown || (failure.class == Class::Suspect && failure.status >= Some(500));
        let text =
            if may_have_run { format!("{}. The call may have run.", failure.cause) } else { failure.cause.clone() };
        let theirs = failure.reply.as_ref().map_or(&[][..], Message::parts);
        let error = |id: &Id| match theirs.iter().find(|reply| theirs.len() == 1 || reply.answers(id)) {
            Some(reply) => reply.with_id(id.as_str()),
            None => Message::failure(id.as_str(), code::BRIDGE, &text),
        };
        if let Some(errors) = entry.message.regroup(entry.awaited.iter().map(error).collect()) {
            self.tell(errors);
        }
    }

    fn fail_waiting(&mut self, which: impl Fn(&Entry) -> bool, failure: &Failure) {
        for entry in self.backlog.take_if(which) {
            self.fail(entry, failure);
        }
    }

    fn is_current(&self, flight: &Flight) -> bool {
        flight.generation == self.session.generation
    }
}
