//! What a failure leads to. A message goes out again only if it provably did not run.

use tracing::{debug, error, info, warn};

use super::Relay;
use super::backlog::{Entry, Origin};
use super::connection::State;
use super::flight::{Flight, Stage};
use super::session::Phase;
use crate::jsonrpc::{Id, Kind, Message};
use crate::link::Status;
use crate::transport::{Class, Command, Failure, Ticket};

/// How often one message may find the session lost, be throttled, or be challenged, and still go out again.
const MOST_LOSSES: u32 = 2;
const MOST_THROTTLES: u32 = 3;
const MOST_CHALLENGES: u32 = 6;

impl Relay {
    pub(super) fn opened(&mut self) {
        if !matches!(self.connection.state, State::Opening | State::SigningIn(_)) {
            return;
        }
        debug!("reached {}", self.policy.server);
        self.connection.come_up();
        self.report(Status::Connected);
        if matches!(self.session.phase, Phase::Absent | Phase::Ready) {
            self.serving();
        }
    }

    pub(super) fn signing_in(&mut self, task: String) {
        if matches!(self.connection.state, State::Opening | State::SigningIn(_)) {
            warn!("{task}");
            self.connection.state = State::SigningIn(task);
            self.report(Status::SigningIn);
        }
    }

    /// An attempt to connect, or to shake hands in the host's name, has failed.
    pub(super) fn attempt_failed(&mut self, failure: Failure) {
        self.connection.go_down(self.now);
        // The challenge came from the GET of HTTP+SSE, and the next attempt meets it.
        self.connection.is_urgent = failure.class == Class::Unauthorized && self.connection.failures <= MOST_CHALLENGES;
        if self.connection.is_urgent {
            return;
        }
        let is_starting = self.connection.is_starting(&self.policy);
        // A server that is coming back may first cut connections, or have a gateway answer for it.
        let may_pass =
            matches!(failure.class, Class::Unreachable | Class::Throttled(_)) || (failure.is_absence() && !is_starting);
        let retries = if may_pass { self.policy.retries } else { 0 };
        let is_final = is_starting && self.connection.failures > retries;

        if is_final {
            return self.give_up(failure);
        }
        self.mark_down(failure.clone());
        // With no session id, an outage is the only sign of a restart.
        if self.session.stamp.session.is_none() {
            self.cancel_questions();
        }
        self.backlog.iter_mut().for_each(|entry| entry.attempts += 1);
        self.fail_waiting(|entry| entry.attempts > retries, &unrun(&failure));
    }

    /// The stream or the process that was the session has ended.
    pub(super) fn closed(&mut self, cause: String) {
        // While we replace a session, this can only be late news of it.
        if self.connection.is_up() || self.session.phase != Phase::Lost {
            self.session_ended(&Failure::new(Class::Unknown, cause));
            self.connection.is_healing = self.session.phase == Phase::Lost;
        }
    }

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
                self.throttled_until = self.throttled_until.max(Some(self.now + wait));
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
            Class::Suspect => !has_suspects || self.flights.iter().any(is_confirmed),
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

    fn lose_session(&mut self, failure: &Failure) {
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
        self.cancel_questions();
        let is_void = |entry: &Entry| entry.message.kind() == Kind::Response;
        let is_replayed = self.session.phase == Phase::Lost;
        self.backlog.take_if(|entry| is_void(entry) || (is_replayed && entry.is_confirmation()));
        if was_fruitless {
            self.backlog.iter_mut().for_each(|entry| entry.losses += 1);
            self.fail_waiting(|entry| entry.losses > MOST_LOSSES, &unrun(failure));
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

    fn cancel_questions(&mut self) {
        for question in self.questions.abandon() {
            self.tell(Message::cancellation(question.at_host.as_str(), "The server's session has ended"));
        }
    }

    /// Decides on a suspect refusal from a session that is known to be lost.
    fn judge(&mut self, flight: Flight, failure: Failure) {
        // A 4xx ran nothing. A 503, or an error in a 200, counts only if it is how this server turns a session away.
        let is_unrun = matches!(failure.status, Some(400..500))
            || self.session.loss.as_ref().is_some_and(|loss| is_alike(loss, &failure));
        if is_unrun { self.send_in_new_session(flight, &failure) } else { self.conclude(flight, &failure) }
    }

    /// The session is alive, or we cannot tell: the refusals were about the messages themselves.
    fn release_suspects(&mut self) {
        for mut flight in self.flights.take_if(Flight::is_suspect) {
            if let Stage::Suspect(failure) = std::mem::replace(&mut flight.stage, Stage::Accepted) {
                self.conclude(flight, &failure);
            }
        }
    }

    fn send_in_new_session(&mut self, mut flight: Flight, failure: &Failure) {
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

    fn send_again(&mut self, mut flight: Flight, failure: &Failure, most: u32) {
        flight.entry.refusals += 1;
        if flight.entry.refusals > most { self.conclude(flight, failure) } else { self.requeue(flight) }
    }

    /// Puts what is still wanted of an unrun message back in its place.
    fn requeue(&mut self, flight: Flight) {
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
            Some(message) => self.backlog.insert(Entry { message, ..entry }, self.now),
            None => self.commands.push_back(Command::Abandon(entry.ticket)),
        }
    }

    /// The end of a flight that will not go out again.
    pub(super) fn conclude(&mut self, flight: Flight, failure: &Failure) {
        if flight.entry.awaited.is_empty() && flight.cancellations.is_empty() {
            warn!("{} was not delivered: {}", flight.entry.label(), failure.cause);
        }
        self.confirmed(&flight);
        self.fail(flight.entry, failure);
    }

    pub(super) fn greeting_failed(&mut self, flight: Flight, failure: Failure) {
        self.session.offered = None;
        if flight.entry.origin == Origin::Replay {
            self.commands.extend([Command::Abandon(flight.entry.ticket), Command::Reset]);
            return self.attempt_failed(failure);
        }
        let is_final = failure.class == Class::Unusable && !self.policy.persistent && self.session.welcome.is_none();
        if is_final {
            self.backlog.insert(flight.entry, self.now);
            return self.give_up(failure);
        }
        self.mark_down(failure.clone());
        self.fail(flight.entry, &failure);
    }

    fn mark_down(&mut self, failure: Failure) {
        let is_news = self.connection.trouble.as_ref().is_none_or(|known| known.cause != failure.cause);
        if is_news && !self.connection.is_starting(&self.policy) {
            warn!("{}", failure.cause);
        }
        self.connection.trouble = Some(failure.clone());
        self.report(Status::Down(failure));
    }

    fn give_up(&mut self, failure: Failure) {
        error!("{}", failure.cause);
        self.report(Status::Down(failure.clone()));
        self.fail_waiting(|_| true, &unrun(&failure));
        self.connection.end(unrun(&failure));
        self.report(Status::GaveUp);
    }
}

/// What to tell a message that was only waiting: it has not run, whatever became of the attempt.
fn unrun(failure: &Failure) -> Failure {
    Failure::new(Class::Refused, failure.cause.clone())
}

fn is_alike(one: &Failure, other: &Failure) -> bool {
    (one.class, one.status, one.code()) == (other.class, other.status, other.code())
}
