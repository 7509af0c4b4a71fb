//! Whether the server can be reached, and when to try again.

use std::time::Duration;

use tokio::time::Instant;

use super::Policy;
use crate::transport::{Class, Failure, WATCH_INTERVAL, backoff};

/// A connection that lasted this long wipes out the failures before it.
const STABLE: Duration = Duration::from_secs(10);

pub enum State {
    Down,
    Opening,
    /// Opening, and waiting for a person to do this.
    SigningIn(String),
    Up,
    /// For good, and why.
    Ended(Failure),
}

pub struct Connection {
    pub state: State,
    /// When the last attempt began, or the connection dropped.
    since: Instant,
    /// The next attempt is due at once.
    pub is_urgent: bool,
    /// It reconnects with nothing to send, because the host would miss what the server says unasked.
    pub is_healing: bool,
    is_dormant: bool,
    pub has_been_up: bool,
    pub failures: u32,
    /// Why it is down, if an attempt has failed since it last served.
    pub trouble: Option<Failure>,
}

/// An app that is starting may answer anything, but a refusal of our credentials or our handshake stands. A
/// `login` elsewhere shows in a file.
fn may_pass_by_itself(failure: &Failure) -> bool {
    failure.class == Class::NeedsPerson || (failure.reply.is_none() && !matches!(failure.status, Some(401 | 403)))
}

impl Connection {
    pub fn new(lazy: bool, now: Instant) -> Self {
        Self {
            state: State::Down,
            since: now,
            is_urgent: !lazy,
            is_healing: false,
            is_dormant: lazy,
            has_been_up: false,
            failures: 0,
            trouble: None,
        }
    }

    pub fn is_up(&self) -> bool {
        matches!(self.state, State::Up)
    }

    pub fn is_down(&self) -> bool {
        matches!(self.state, State::Down)
    }

    pub fn next_attempt(&self, policy: &Policy, has_backlog: bool) -> Option<Instant> {
        let delay = if !self.is_down() {
            return None;
        } else if self.is_urgent {
            Duration::ZERO
        } else if has_backlog || self.is_starting(policy) {
            policy.retry_delay
        } else if self.is_dormant || !(policy.persistent || self.is_healing) {
            return None;
        } else if policy.watchful && self.trouble.as_ref().is_some_and(may_pass_by_itself) {
            WATCH_INTERVAL
        } else {
            backoff(self.failures)
        };
        Some(self.since + delay)
    }

    /// Whether these are the attempts at start-up, after which a missing server ends the process.
    pub fn is_starting(&self, policy: &Policy) -> bool {
        !self.has_been_up && !policy.persistent
    }

    pub fn begin_attempt(&mut self, now: Instant) {
        (self.state, self.since, self.is_urgent, self.is_dormant) = (State::Opening, now, false, false);
    }

    pub fn come_up(&mut self) {
        (self.state, self.has_been_up) = (State::Up, true);
    }

    /// Retries follow the clock: the wait after a failed attempt counts from its start.
    pub fn go_down(&mut self, now: Instant) {
        match self.state {
            State::Ended(_) | State::Down => return,
            State::Up if now - self.since >= STABLE && self.trouble.is_none() => (self.since, self.failures) = (now, 0),
            State::Up => (self.since, self.failures) = (now, self.failures + 1),
            State::Opening | State::SigningIn(_) => self.failures += 1,
        }
        self.state = State::Down;
    }

    pub fn end(&mut self, failure: Failure) {
        self.state = State::Ended(failure);
    }
}
