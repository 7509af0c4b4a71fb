//! Finding out that the session is lost, and starting on another.

use tracing::info;

use super::Relay;
use super::backlog::{Entry, Origin};
use super::flight::{Flight, Stage};
use super::questions::Question;
use super::session::Phase;
use crate::jsonrpc::{Id, Kind, Message, code};
use crate::transport::{Class, Command, Failure, Ticket};

/// How often one message may find the session lost, and still go out again.
const MOST_LOSSES: u32 = 2;

impl Relay {
    /// The stream or the process that was the session has ended.
    pub(super) fn closed(&mut self, cause: String) {
        // While we replace a session, this can only be late news of it.
        if self.connection.is_up() || self.session.phase != Phase::Lost {
            self.session_ended(&Failure::new(Class::Unknown, cause));
            self.connection.is_healing = self.session.phase == Phase::Lost;
        }
    }

    /// Asks the server, with a `ping`, whether the session is alive.
    pub(super) fn probe(&mut self) {
        if !self.connection.is_up() || !matches!(self.session.phase, Phase::Greeted | Phase::Ready) {
            self.release_suspects();
        } else if !self.flights.iter().any(|flight| flight.entry.origin == Origin::Probe) {
            self.launch(Entry::new(Message::request(Id::fresh().as_str(), "ping", "{}"), Origin::Probe, self.now));
        }
    }

    /// The `ping` was answered, or it failed.
    pub(super) fn probe_ended(&mut self, failure: Option<Failure>) {
        let Some(failure) = failure else { return self.release_suspects() };
        let has_suspects = self.flights.iter().any(Flight::is_suspect);
        let is_confirmed = |flight: &Flight| matches!(&flight.stage, Stage::Suspect(own) if is_alike(own, &failure));
        let is_lost = match failure.class {
            Class::SessionLost => true,
            Class::Suspect if has_suspects => self.flights.iter().any(is_confirmed),
            Class::Suspect => failure.code() != Some(code::METHOD_NOT_FOUND),
            // A server may be too busy with a call to answer.
            Class::Unknown => self.flights.is_empty() && self.policy.health_interval.is_some(),
            _ => false,
        };
        if is_lost {
            self.lose_session(&failure);
            self.connection.is_healing |= !has_suspects;
        } else {
            self.release_suspects();
            if failure.class == Class::Unreachable && self.connection.is_up() {
                self.attempt_failed(failure);
            }
        }
    }

    pub(super) fn lose_session(&mut self, failure: &Failure) {
        self.commands.push_back(Command::Reset);
        self.session_ended(failure);
    }

    fn session_ended(&mut self, failure: &Failure) {
        if self.session.phase == Phase::Ready {
            info!("the session is lost: {}", failure.cause);
        }
        let was_fruitless = !self.session.has_served && self.session.phase != Phase::Lost;
        self.session.lose();
        self.session.loss = Some(failure.clone());
        if self.connection.is_up() {
            self.connection.go_down(self.now);
        }
        self.connection.is_healing = false;
        self.cancel_questions(None);
        let is_void = |entry: &Entry| entry.message.kind() == Kind::Response;
        let is_replayed = self.session.phase == Phase::Lost;
        self.backlog.take_if(|entry| is_void(entry) || (is_replayed && entry.is_confirmation()));
        if was_fruitless {
            self.backlog.iter_mut().for_each(|entry| entry.losses += 1);
            self.fail_waiting(|entry| entry.losses > MOST_LOSSES, &failure.for_unsent());
        }
        self.connection.is_urgent = !self.backlog.is_empty();
        let dies_with_it = |flight: &Flight| {
            matches!(flight.stage, Stage::Handed | Stage::Suspect(_)) || flight.entry.origin != Origin::Host
        };
        for flight in self.flights.take_if(dies_with_it) {
            let cut = Failure::new(Class::Unknown, failure.cause.clone());
            match &flight.stage {
                Stage::Suspect(own) => {
                    let own = own.clone();
                    self.judge(flight, own);
                }
                _ if flight.entry.is_greeting() => self.greeting_failed(flight, cut),
                _ => self.fail(flight.entry, &cut),
            }
        }
    }

    /// Cancels the server's questions at the host: those of one exchange, or all. The translator looks after its own.
    pub(super) fn cancel_questions(&mut self, via: Option<Ticket>) {
        let is_dead =
            |question: &Question| (via.is_none() || question.via == via) && !Id::is_own(question.at_server.as_str());
        for question in self.questions.abandon(is_dead) {
            self.tell(Message::cancellation(question.at_host.as_str(), "The server is no longer waiting"));
        }
    }

    /// Decides on a suspect refusal from a session that is known to be lost.
    pub(super) fn judge(&mut self, flight: Flight, failure: Failure) {
        // A 4xx ran nothing. A 503, or an error in a 200, counts only if it is how this server turns a session away.
        let is_unrun = matches!(failure.status, Some(400..500))
            || self.session.loss.as_ref().is_some_and(|loss| is_alike(loss, &failure));
        if is_unrun { self.send_in_new_session(flight, &failure) } else { self.conclude(flight, &failure) }
    }

    /// The session is alive, or we cannot tell: the refusals were about the messages themselves.
    pub(super) fn release_suspects(&mut self) {
        for mut flight in self.flights.take_if(Flight::is_suspect) {
            if let Stage::Suspect(failure) = std::mem::replace(&mut flight.stage, Stage::Accepted) {
                self.conclude(flight, &failure);
            }
        }
    }

    pub(super) fn send_in_new_session(&mut self, mut flight: Flight, failure: &Failure) {
        flight.entry.losses += 1;
        let is_own_greeting = flight.entry.is_greeting() && flight.entry.origin == Origin::Replay;
        if is_own_greeting {
            self.attempt_failed(failure.clone().reclassed(Class::Unreachable));
        } else if flight.entry.losses > MOST_LOSSES {
            self.fail(flight.entry, failure);
        } else {
            self.requeue(flight);
            self.connection.is_urgent = self.connection.is_down() && !self.backlog.is_empty();
        }
    }
}

fn is_alike(one: &Failure, other: &Failure) -> bool {
    (one.class, one.status, one.code()) == (other.class, other.status, other.code())
}
