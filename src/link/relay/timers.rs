//! What the clock brings about.

use std::time::Duration;

use tokio::time::Instant;

use super::Relay;
use super::backlog::{Entry, Origin};
use super::connection::State;
use super::flight::Flight;
use super::session::Phase;
use crate::jsonrpc::Message;
use crate::transport::{Class, Command, Failure, Ticket};

/// A legacy server may meet it with silence, and the host needs time to fall back.
const DISCOVER_LIMIT: Duration = Duration::from_secs(8);
const PROBE_LIMIT: Duration = Duration::from_secs(10);

impl Relay {
    /// When something will be due. With nothing under way, that is never.
    pub fn deadline(&self) -> Option<Instant> {
        let expiries = self.flights.iter().filter_map(|flight| self.expiry(flight));
        let cancelled = self.flights.iter().filter(|flight| !flight.cancellations.is_empty());
        let oldest = || self.backlog.iter().find(|entry| !entry.is_greeting());
        let sign_in = self.sign_in().and_then(|(patience, _)| Some(oldest()?.since + patience));
        let stuck = self.stuck_at().filter(|at| *at > self.now);
        let others = [self.next_attempt(), self.held_until(), self.next_health_check(), sign_in, stuck];
        expiries.chain(cancelled.filter_map(Flight::may_be_overtaken_until)).chain(others.into_iter().flatten()).min()
    }

    pub fn tick(&mut self) {
        let now = self.now;
        while let Some(flight) = self.flights.iter().find(|flight| self.expiry(flight).is_some_and(|at| at <= now)) {
            self.time_out(flight.entry.ticket);
        }
        if let Some((patience, task)) = self.sign_in() {
            let failure = Failure::new(Class::Refused, task);
            self.fail_waiting(|entry| !entry.is_greeting() && entry.since + patience <= now, &failure);
        }
        if self.next_health_check().is_some_and(|due| due <= now) {
            self.last_heard = now;
            self.probe();
        }
    }

    fn limit(&self, flight: &Flight) -> Option<Duration> {
        let entry = &flight.entry;
        let is_call = entry.origin == Origin::Host && !entry.awaited.is_empty();
        match entry.origin {
            _ if flight.is_suspect() || entry.is_endless() || !flight.cancellations.is_empty() => None,
            Origin::Probe => Some(PROBE_LIMIT),
            _ if entry.message.is("server/discover") => Some(self.policy.timeout.unwrap_or(DISCOVER_LIMIT)),
            _ if !is_call || entry.is_greeting() => Some(self.policy.handshake_limit),
            // A server that waits for the host is not silent.
            _ => self.policy.timeout.filter(|_| !flight.is_held_up_by(&self.questions)),
        }
    }

    fn expiry(&self, flight: &Flight) -> Option<Instant> {
        Some(flight.clock + self.limit(flight)?)
    }

    fn time_out(&mut self, ticket: Ticket) {
        let Some(flight) = self.flights.get(ticket) else { return };
        let Flight { entry, .. } = flight;
        let limit = self.limit(flight).unwrap_or_default().as_millis();
        let subjects: Vec<_> = entry.message.parts().iter().map(subject).collect();
        let cause = format!("{} timed out: no reply to {} within {limit} ms", self.policy.server, subjects.join(", "));
        let is_cancellable =
            entry.origin == Origin::Host && !entry.is_greeting() && self.is_current(flight) && self.connection.is_up();
        for id in if is_cancellable { entry.awaited.clone() } else { Vec::new() } {
            self.launch(Entry::new(
                Message::cancellation(id.as_str(), "The request timed out"),
                Origin::Host,
                self.now,
            ));
        }
        self.commands.push_back(Command::Abandon(ticket));
        self.failed(ticket, Failure::new(Class::Unknown, cause));
    }

    /// While a person signs in: how long a message may wait for that, and what they must do.
    fn sign_in(&self) -> Option<(Duration, &str)> {
        let State::SigningIn(task) = &self.connection.state else { return None };
        Some((self.policy.sign_in_patience?, task))
    }

    /// A server is checked only when idle: a long call is no sign of bad health.
    fn next_health_check(&self) -> Option<Instant> {
        let is_idle = self.connection.is_up() && self.session.phase == Phase::Ready && self.flights.is_empty();
        Some(self.last_heard + self.policy.health_interval.filter(|_| is_idle)?)
    }
}

/// The method, with the tool or prompt that it names.
fn subject(message: &Message) -> String {
    let method = message.method().unwrap_or("a reply");
    message.param_text(&["name"]).map_or(method.to_owned(), |name| format!("{method} ({name})"))
}
