//! What comes from the host.

use std::time::Duration;

use tokio::time::Instant;
use tracing::{debug, trace};

use super::Relay;
use super::backlog::{Entry, Origin};
use super::connection::State;
use super::session::{Phase, under_own_id};
use crate::jsonrpc::{Id, Kind, Message, code};
use crate::transport::{Class, Command, Failure};

/// How long a full backlog that does not move may keep us from reading the cancellations behind it.
const STUCK_PATIENCE: Duration = Duration::from_secs(10);
/// The same, while the server waits for the host.
const ASKED_PATIENCE: Duration = Duration::from_secs(1);

impl Relay {
    pub fn submit(&mut self, message: &Message, attended: bool) {
        trace!("from host: {}", message.text());
        let questions = self.questions.count();
        let Some(message) = message.filter_map(|part| self.admit(part)) else { return };
        let mut entry = Entry::new(message, Origin::Host, self.now);
        debug!("{} from the host", entry.label());
        entry.attended = attended && !entry.awaited.is_empty() && !entry.message.is("ping");
        if let State::Ended(failure) = &self.connection.state {
            self.fail(entry, &failure.clone());
        } else if self.questions.count() < questions && self.can_reply_at_once(&entry.message) {
            self.launch(entry);
        } else if self.backlog.is_full() && !self.is_full() {
            self.fail(
                entry,
                &Failure::new(Class::Refused, format!("Too many requests wait for {}", self.policy.server)),
            );
        } else {
            self.enqueue(entry);
        }
    }

    /// Whether to stop reading from the host. Once the backlog is stuck we read on, and refuse requests: the line that
    /// would get things moving, a cancellation or a reply that the server waits for, may be among them.
    pub fn is_full(&self) -> bool {
        self.stuck_at().is_some_and(|stuck| self.now < stuck)
    }

    pub(super) fn stuck_at(&self) -> Option<Instant> {
        let patience =
            if self.questions.count() > 0 && self.connection.is_up() { ASKED_PATIENCE } else { STUCK_PATIENCE };
        self.backlog.is_full().then(|| self.last_moved + patience)
    }

    /// Nobody is left to answer the server, and a call that waits for that would never end.
    pub fn end_input(&mut self) {
        self.input_ended = true;
        for question in self.questions.abandon(|_| true) {
            self.refuse_question(question.at_server.as_str(), "The host has closed its input");
        }
    }

    /// Takes back a request that someone else has answered. Returns false if a reply will come all the same.
    pub fn preempt(&mut self, id: &str) -> bool {
        let greeting =
            self.flights.iter_mut().find(|flight| flight.entry.is_greeting() && flight.entry.message.id() == Some(id));
        // The handshake goes on, as ours.
        greeting.map(|flight| flight.entry.origin = Origin::Replay).is_some() || self.withdraw(id)
    }

    /// Takes a request out of the backlog, and returns whether it was there.
    fn withdraw(&mut self, id: &str) -> bool {
        let at = self.backlog.iter().position(|entry| entry.awaited.iter().any(|own| own.is(id)));
        let Some(mut entry) = at.and_then(|at| self.backlog.remove(at)) else { return false };
        entry.awaited.retain(|own| !own.is(id));
        let is_withdrawn = |part: &Message| part.request_id().is_some_and(|own| Id::new(own).is(id));
        match entry.message.filter_map(|part| (!is_withdrawn(part)).then(|| part.clone())) {
            Some(message) => self.backlog.insert(Entry { message, ..entry }),
            None => self.commands.push_back(Command::Abandon(entry.ticket)),
        }
        true
    }

    /// Takes note of a request that someone else has answered in the server's place, so that the server gets it later.
    pub fn owe(&mut self, request: &Message) {
        self.session.note(request);
        if request.is("initialize") {
            self.session.phase = Phase::Lost;
            self.backlog.take_if(Entry::is_confirmation);
        } else if self.session.phase != Phase::Lost && !request.is("ping") {
            self.session.replay.push_back(Entry::new(under_own_id(request), Origin::Replay, self.now));
        }
    }

    pub(super) fn refuse_question(&mut self, id: &str, reason: &str) {
        let refusal = Message::failure(id, code::BRIDGE, reason);
        if self.can_reply_at_once(&refusal) {
            self.launch(Entry::new(refusal, Origin::Host, self.now));
        }
    }

    /// A reply to a question of the translator's needs no connection.
    fn can_reply_at_once(&self, message: &Message) -> bool {
        let is_replies = message.parts().iter().all(|part| part.kind() == Kind::Response);
        let needs_splitting = self.splits_batches && message.kind() == Kind::Batch;
        is_replies && !needs_splitting && (self.connection.is_up() || message.id().is_some_and(Id::is_own))
    }

    /// One part of a line, as it is to be sent, unless it is dealt with here.
    fn admit(&mut self, part: &Message) -> Option<Message> {
        if part.kind() == Kind::Response {
            let now = self.now;
            let held_up = self.flights.iter_mut().filter(|flight| flight.is_held_up_by(&self.questions));
            held_up.for_each(|flight| flight.clock = now);
            return self.questions.answer(part);
        }
        if let Some(id) = part.cancels() {
            return (!self.withdraw(id) && !self.cancel_flight(id, part) && self.connection.is_up())
                .then(|| part.clone());
        }
        if part.is("notifications/initialized") {
            self.session.note(part);
            // The handshake that replaces a lost session includes it.
            return (self.session.phase != Phase::Lost).then(|| part.clone());
        }
        Some(part.clone())
    }

    fn cancel_flight(&mut self, id: &str, cancellation: &Message) -> bool {
        let mut flights = self.flights.iter_mut();
        let Some(flight) = flights.find(|flight| flight.entry.awaited.iter().any(|own| own.is(id))) else {
            return false;
        };
        // The specification forbids cancelling the handshake.
        if !flight.entry.is_greeting() {
            flight.entry.awaited.retain(|own| !own.is(id));
            flight.cancellations.push(cancellation.clone());
        }
        true
    }

    fn enqueue(&mut self, mut entry: Entry) {
        self.last_moved = self.now;
        if self.connection.is_down() && !self.connection.is_urgent {
            if self.backlog.is_empty() && !self.connection.is_starting(&self.policy) {
                self.connection.is_urgent = true;
            } else {
                // It joins attempts that are under way, the last of which has just failed.
                entry.attempts = 1;
            }
        }
        self.backlog.insert(entry);
    }
}
