//! How attempts to connect and to shake hands turn out.

use tracing::{debug, error, warn};

use super::Relay;
use super::backlog::{Entry, Origin};
use super::connection::State;
use super::flight::Flight;
use super::recovery::MOST_CHALLENGES;
use super::session::Phase;
use crate::link::Status;
use crate::transport::{Class, Command, Failure};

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
        // With no call to find that out, ask whether the session has outlived the outage.
        if self.backlog.is_empty() && self.session.stamp.session.is_some() {
            self.probe();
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
        self.connection.is_urgent = match failure.class {
            // The challenge came from the GET of HTTP+SSE, and the next attempt meets it.
            Class::Unauthorized => self.connection.failures <= MOST_CHALLENGES,
            // A call has come since the attempt began.
            Class::NeedsPerson => self.policy.may_open_browser && self.backlog.iter().any(|entry| entry.attended),
            _ => false,
        };
        if self.connection.is_urgent {
            return;
        }
        if let Class::Throttled(wait) = failure.class {
            self.throttle(wait);
        }
        let is_starting = self.connection.is_starting(&self.policy);
        // A server that is coming back may first cut connections, or have a gateway answer for it.
        let may_pass =
            matches!(failure.class, Class::Unreachable | Class::Throttled(_)) || (failure.is_absence() && !is_starting);
        let retries = if may_pass { self.policy.retries } else { 0 };
        if is_starting && self.connection.failures > retries {
            return self.give_up(failure);
        }
        self.mark_down(failure.clone());
        // With no session id, an outage is the only sign of a restart.
        if self.session.stamp.session.is_none() {
            self.cancel_questions(None);
        }
        self.backlog.iter_mut().for_each(|entry| entry.attempts += 1);
        self.fail_waiting(|entry| entry.attempts > retries, &failure.for_unsent());
    }

    pub(super) fn greeting_failed(&mut self, flight: Flight, failure: Failure) {
        self.session.offered = None;
        if flight.entry.origin == Origin::Replay {
            self.commands.extend([Command::Abandon(flight.entry.ticket), Command::Reset]);
            return self.attempt_failed(failure);
        }
        let is_final = failure.class == Class::Unusable && !self.policy.persistent && self.session.welcome.is_none();
        if is_final {
            self.backlog.insert(flight.entry);
            return self.give_up(failure);
        }
        self.mark_down(failure.clone());
        self.fail(flight.entry, &failure);
        if !self.policy.persistent && self.session.welcome.is_none() && !self.backlog.iter().any(Entry::is_greeting) {
            self.fail_waiting(|_| true, &failure.for_unsent());
        }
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
        self.fail_waiting(|_| true, &failure.for_unsent());
        self.connection.end(failure.for_unsent());
        self.report(Status::GaveUp);
    }
}
