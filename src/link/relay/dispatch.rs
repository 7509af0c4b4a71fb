//! What goes out next: in the host's order, yet side by side.

use std::time::Duration;

use tokio::time::Instant;

use super::Relay;
use super::backlog::{Entry, Origin};
use super::flight::{Flight, Stage};
use super::session::Phase;
use crate::jsonrpc::Kind;
use crate::transport::{Command, Post, Stamp, Ticket};

/// How long a message of a lost session may keep later ones back. If it is refused too, it must go again before them.
const STRAGGLER_PATIENCE: Duration = Duration::from_millis(300);

impl Relay {
    /// Takes one step that is due, and returns whether there was one.
    pub fn advance(&mut self) -> bool {
        if self.next_attempt().is_some_and(|due| due <= self.now) {
            let is_first = !self.connection.has_been_up && self.connection.trouble.is_none();
            let attended = is_first || self.backlog.iter().any(|entry| entry.attended);
            self.connection.begin_attempt(self.now);
            self.commands.push_back(Command::Open { attended: attended && self.policy.may_open_browser });
            return true;
        }
        self.send_cancellations() || self.send_next()
    }

    pub(super) fn next_attempt(&self) -> Option<Instant> {
        let due = self.connection.next_attempt(&self.policy, !self.backlog.is_empty())?;
        Some(self.throttled_until.map_or(due, |until| until.max(due)))
    }

    /// The time before which nothing in order may go out, if something waits for it.
    pub(super) fn held_until(&self) -> Option<Instant> {
        let leader = self.leader.and_then(|ticket| self.flights.get(ticket));
        let has_work = !self.backlog.is_empty() || !self.session.replay.is_empty() || self.session.phase == Phase::Lost;
        if !has_work {
            return None;
        }
        let stragglers =
            self.flights.iter().filter(|flight| !self.is_current(flight) && flight.may_be_overtaken_until().is_some());
        let holds = stragglers.map(|flight| flight.sent + STRAGGLER_PATIENCE);
        let holds = holds.chain(self.throttled_until).chain(leader.and_then(Flight::may_be_overtaken_until));
        holds.max().filter(|until| *until > self.now)
    }

    fn send_next(&mut self) -> bool {
        let is_barrier = |flight: &Flight| {
            let is_handshake = flight.entry.is_greeting() || flight.entry.is_confirmation();
            flight.is_suspect() || (is_handshake && self.is_current(flight))
        };
        if !self.connection.is_up() || self.flights.iter().any(is_barrier) || self.held_until().is_some() {
            return false;
        }
        let Some(entry) = self.next_entry() else { return false };
        self.last_moved = self.now;
        if self.splits_batches && entry.message.kind() == Kind::Batch {
            for part in entry.message.parts() {
                self.leader = Some(self.launch(Entry::new(part.clone(), entry.origin, entry.since)));
            }
        } else {
            self.leader = Some(self.launch(entry));
        }
        true
    }

    fn next_entry(&mut self) -> Option<Entry> {
        if self.session.phase == Phase::Lost && !self.backlog.front().is_some_and(Entry::is_greeting) {
            return Some(Entry::new(self.session.own_greeting()?, Origin::Replay, self.now));
        }
        if let Some(entry) = self.session.replay.pop_front() {
            return Some(entry);
        }
        let needs_room = !self.backlog.front()?.awaited.is_empty();
        let is_crowded =
            self.flights.is_full() && (needs_room || self.flights.iter().any(|flight| flight.entry.awaited.is_empty()));
        if is_crowded { None } else { self.backlog.remove(0) }
    }

    /// Sends the cancellations of one request that they can no longer overtake, and closes its stream.
    fn send_cancellations(&mut self) -> bool {
        let is_due = |flight: &&mut Flight| {
            let is_safe = matches!(flight.stage, Stage::Held)
                || flight.may_be_overtaken_until().is_none_or(|until| until <= self.now);
            !flight.cancellations.is_empty() && is_safe
        };
        let Some(flight) = self.flights.iter_mut().find(is_due) else { return false };
        let (ticket, is_done) = (flight.entry.ticket, flight.entry.awaited.is_empty());
        let is_running =
            flight.generation == self.session.generation && !flight.is_suspect() && self.connection.is_up();
        for cancellation in std::mem::take(&mut flight.cancellations).into_iter().filter(|_| is_running) {
            self.launch(Entry::new(cancellation, Origin::Host, self.now));
        }
        if is_done {
            self.flights.take(ticket);
            self.commands.push_back(Command::Abandon(ticket));
        }
        true
    }

    /// Hands a message to the transport, ahead of all that waits.
    pub(super) fn launch(&mut self, entry: Entry) -> Ticket {
        let mut stamp = if entry.is_greeting() { Stamp::default() } else { self.session.stamp.clone() };
        // A server may ping the host before it answers `initialize`.
        if entry.message.kind() == Kind::Response {
            stamp.session = stamp.session.or_else(|| self.session.offered.clone());
        }
        let ticket = entry.ticket;
        self.commands.push_back(Command::Send(Post { ticket, message: entry.message.clone(), stamp }));
        self.flights.push(Flight::new(entry, self.session.generation, self.now));
        ticket
    }
}
