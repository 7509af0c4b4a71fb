//! What a failure leads to. A message goes out again only if it provably did not run.

use std::time::Duration;

use tracing::warn;

use super::Relay;
use super::backlog::{Entry, Origin};
use super::flight::{Flight, Stage};
use crate::jsonrpc::{Kind, Message};
use crate::transport::{Class, Command, Failure, Ticket};

/// How often one message may be throttled, or be challenged, and still go out again.
const MOST_THROTTLES: u32 = 3;
pub const MOST_CHALLENGES: u32 = 6;

impl Relay {
    pub(super) fn failed(&mut self, ticket: Ticket, failure: Failure) {
        let Some(mut flight) = self.flights.take(ticket) else { return };
        let (is_current, is_greeting) = (self.is_current(&flight), flight.entry.is_greeting());
        if flight.entry.origin == Origin::Probe && failure.class != Class::Unauthorized {
            return self.probe_ended(Some(failure));
        }
        match failure.class {
            Class::Unreachable => {
                self.send_again(flight, &failure, self.policy.retries.saturating_add(MOST_CHALLENGES));
                if self.connection.is_up() {
                    self.attempt_failed(failure);
                }
            }
            Class::Unauthorized => {
                if self.connection.is_up() {
                    self.connection.go_down(self.now);
                    self.connection.is_urgent = true;
                }
                if flight.entry.origin == Origin::Probe {
                    self.release_suspects();
                }
                self.send_again(flight, &failure, MOST_CHALLENGES);
            }
            Class::Throttled(wait) => {
                self.throttle(wait);
                if is_greeting && flight.entry.origin == Origin::Replay {
                    return self.attempt_failed(failure);
                }
                self.send_again(flight, &failure, MOST_THROTTLES);
            }
            Class::SessionLost => {
                if is_current {
                    self.lose_session(&failure);
                }
                self.send_in_new_session(flight, &failure);
            }
            Class::Suspect if !is_current => self.judge(flight, failure),
            Class::Suspect if !is_greeting && flight.entry.message.kind() != Kind::Response => {
                flight.stage = Stage::Suspect(failure);
                self.flights.push(flight);
                self.probe();
            }
            _ if is_greeting => self.greeting_failed(flight, failure),
            _ => self.conclude(flight, &failure),
        }
    }

    pub(super) fn throttle(&mut self, wait: Duration) {
        self.throttled_until = self.throttled_until.max(Some(self.now + wait));
    }

    fn send_again(&mut self, mut flight: Flight, failure: &Failure, most: u32) {
        flight.entry.refusals += 1;
        if flight.entry.refusals > most { self.conclude(flight, failure) } else { self.requeue(flight) }
    }

    /// Puts what is still wanted of an unrun message back in its place.
    pub(super) fn requeue(&mut self, flight: Flight) {
        let is_current = self.is_current(&flight);
        let Flight { entry, .. } = flight;
        let is_wanted = |part: &Message| match (part.kind(), part.id()) {
            _ if entry.origin == Origin::Probe || (entry.origin == Origin::Replay && entry.is_greeting()) => false,
            (Kind::Request, Some(id)) if entry.origin == Origin::Host => {
                entry.awaited.iter().any(|own| own.as_str() == id)
            }
            (Kind::Notification, _) if !entry.is_confirmation() && part.cancels().is_none() => true,
            // These mean nothing in another session.
            _ => is_current,
        };
        match entry.message.filter_map(|part| is_wanted(part).then(|| part.clone())) {
            Some(message) if entry.origin == Origin::Replay || entry.is_confirmation() => {
                self.session.replay.push_front(Entry { message, ..entry })
            }
            Some(message) => self.backlog.insert(Entry { message, ..entry }),
            None => self.commands.push_back(Command::Abandon(entry.ticket)),
        }
    }

    /// The end of a flight that will not go out again.
    pub(super) fn conclude(&mut self, flight: Flight, failure: &Failure) {
        if flight.is_settled() {
            warn!("{} was not delivered: {}", flight.entry.label(), failure.cause);
        }
        self.confirmed(&flight);
        self.cancel_questions(Some(flight.entry.ticket));
        self.fail(flight.entry, failure);
    }
}
