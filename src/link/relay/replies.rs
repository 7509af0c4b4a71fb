//! What comes from the server.

use tracing::{debug, info, warn};

use super::Relay;
use super::backlog::{Entry, Origin};
use super::flight::{Flight, Stage};
use super::session::Phase;
use crate::jsonrpc::{Id, Kind, Message};
use crate::link::Status;
use crate::transport::{Class, Command, Failure, Step, Ticket};

impl Relay {
    pub(super) fn step(&mut self, ticket: Ticket, step: Step) {
        if let Step::Message(message) = step {
            return self.receive(Some(ticket), &message);
        }
        let Some(flight) = self.flights.find(ticket).filter(|flight| !flight.is_suspect()) else { return };
        let is_current = flight.generation == self.session.generation;
        match step {
            Step::Held if matches!(flight.stage, Stage::Sending) => flight.stage = Stage::Held,
            Step::Streaming => flight.is_streaming = true,
            Step::Written if matches!(flight.stage, Stage::Sending | Stage::Held) => {
                flight.stage = Stage::Written(self.now)
            }
            Step::Held | Step::Written | Step::Message(_) => {}
            Step::Failed(failure) => self.failed(ticket, failure),
            _ if flight.is_settled() => self.delivered(ticket),
            Step::Accepted(session) => {
                flight.stage = Stage::Accepted;
                if flight.entry.is_greeting() {
                    self.session.offered = session;
                }
            }
            Step::Handed if is_current => flight.stage = Stage::Handed,
            Step::Handed | Step::Ended => {
                let cause = format!("{} ended the exchange with no reply", self.policy.server);
                self.failed(ticket, Failure::new(Class::Unknown, cause));
            }
        }
    }

    pub(super) fn receive(&mut self, via: Option<Ticket>, message: &Message) {
        let forwarded = message.filter_map(|part| match (part.kind(), part.id()) {
            (Kind::Response, _) => self.reply(via, part),
            (_, Some(id)) => self.question(via, part, id),
            _ => self.notification(via, part),
        });
        if let Some(message) = forwarded {
            self.tell(message);
        }
    }

    pub(super) fn too_large(&mut self, outline: Option<Message>, cause: String) {
        warn!("{cause}");
        let failure = Failure::new(Class::Unknown, cause);
        let tickets: Vec<Ticket> = match outline {
            Some(reply) if reply.kind() == Kind::Response => {
                self.flights.awaiting(&reply, None).map(|found| found.0).into_iter().collect()
            }
            Some(other) => {
                return other.request_id().into_iter().for_each(|id| self.refuse_question(id, &failure.cause));
            }
            // It may have been the reply to any of these.
            None => {
                let handed = self.flights.iter().filter(|flight| matches!(flight.stage, Stage::Handed));
                handed.map(|flight| flight.entry.ticket).collect()
            }
        };
        tickets.into_iter().for_each(|ticket| self.failed(ticket, failure.clone()));
    }

    /// The server has a message that needs no reply.
    fn delivered(&mut self, ticket: Ticket) {
        let Some(flight) = self.flights.take(ticket) else { return };
        debug!("{} delivered in {:?}", flight.entry.label(), self.now - flight.sent);
        self.confirmed(&flight);
    }

    /// Completes the handshake, if this flight, which is over, was its last message.
    pub(super) fn confirmed(&mut self, flight: &Flight) {
        if flight.entry.is_confirmation() && self.is_current(flight) && self.session.phase == Phase::Greeted {
            self.session.phase = Phase::Ready;
            self.commands.push_back(Command::Listen(self.session.stamp.clone()));
            self.serving();
        }
    }

    /// The server is there, and any session is in place.
    pub(super) fn serving(&mut self) {
        let was_lost = std::mem::take(&mut self.connection.is_healing);
        if self.connection.trouble.take().is_some() || was_lost {
            info!("connected to {}", self.policy.server);
        }
        if let Some(welcome) = self.session.welcome.clone() {
            self.report(Status::Ready(welcome));
        }
    }

    fn reply(&mut self, via: Option<Ticket>, reply: &Message) -> Option<Message> {
        // On the shared channel, an error that names no request is about the last one sent.
        let claimant = via.or(self.leader.filter(|_| reply.is_anonymous()));
        let Some((ticket, at)) = self.flights.awaiting(reply, claimant) else {
            debug!("dropped a reply to {}, which nobody awaits", reply.id().unwrap_or("nothing"));
            return None;
        };
        if let Some(failure) = self.as_failure(ticket, via, reply) {
            self.failed(ticket, failure);
            return None;
        }
        let flight = self.flights.find(ticket)?;
        let id = flight.entry.awaited.remove(at);
        let (origin, request) = (flight.entry.origin, request_of(&flight.entry, &id)?);
        debug!("{} {id} answered in {:?}", request.method().unwrap_or_default(), self.now - flight.entry.since);
        if flight.is_settled() {
            // Its own stream would wait on for a reply that has come another way.
            if matches!(flight.stage, Stage::Accepted) && via != Some(ticket) {
                self.commands.push_back(Command::Abandon(ticket));
            }
            self.flights.take(ticket);
        }
        if origin == Origin::Host && reply.result().is_some() {
            self.session.note(&request);
        }
        match origin {
            Origin::Probe => self.probe_ended(None),
            _ if request.is("initialize") => self.greeted(origin, reply),
            // It came too late to count as a refusal, but the next call may be spared.
            Origin::Host if self.session.stamp.session.is_some() && speaks_of_session(reply) => self.probe(),
            Origin::Host => self.session.has_served = true,
            Origin::Replay => {}
        }
        (origin == Origin::Host).then(|| reply.with_id(id.as_str()))
    }

    /// An error that is more than an answer: a handshake that failed, or a hint that the session is lost.
    fn as_failure(&self, ticket: Ticket, via: Option<Ticket>, reply: &Message) -> Option<Failure> {
        let flight = self.flights.get(ticket).filter(|_| reply.error().is_some())?;
        // A call whose stream has begun may have run, whatever the stream says later.
        let is_refusal = via == Some(ticket) && (!flight.is_streaming || flight.entry.origin == Origin::Probe);
        let is_batch = flight.entry.message.kind() == Kind::Batch;
        let refuses_all = is_refusal && (!is_batch || reply.is_anonymous());
        let in_session = self.session.stamp.session.is_some() || !self.is_current(flight);
        let (class, did) = if flight.entry.is_greeting() {
            (Class::Refused, "refused the handshake")
        } else if refuses_all && in_session && speaks_of_session(reply) {
            (Class::Suspect, "refused the session")
        } else if refuses_all && is_batch {
            (Class::Refused, "refused the batch")
        } else {
            return None;
        };
        let cause = format!("{} {did} (error {})", self.policy.server, reply.error_code().unwrap_or_default());
        Some(Failure { class, cause, status: Some(200), reply: Some(reply.clone()) })
    }

    fn greeted(&mut self, origin: Origin, welcome: &Message) {
        self.session.begin(welcome);
        if origin == Origin::Replay {
            for changed in self.session.plan_replay(self.now) {
                self.tell(changed);
            }
        }
    }

    fn question(&mut self, via: Option<Ticket>, request: &Message, id: &str) -> Option<Message> {
        debug!("{} {id} from the server", request.method().unwrap_or_default());
        let asker = via.and_then(|ticket| self.flights.get(ticket));
        if asker.is_some_and(|flight| !self.is_current(flight)) && !Id::is_own(id) {
            return None;
        }
        if self.input_ended {
            self.refuse_question(id, "The host has closed its input");
            return None;
        }
        Some(self.questions.ask(request, id, via, self.now))
    }

    fn notification(&mut self, via: Option<Ticket>, notification: &Message) -> Option<Message> {
        debug!("{} from the server", notification.method().unwrap_or_default());
        if let Some(id) = notification.cancels() {
            return self.questions.withdraw(notification, id);
        }
        if self.policy.timeout.is_some() && notification.is("notifications/progress") {
            let token = Id::new(notification.param(&["progressToken"]).unwrap_or_default());
            let has_token =
                |part: &Message| part.param(&["_meta", "progressToken"]).is_some_and(|own| token.matches(own));
            let is_about = |entry: &Entry| via == Some(entry.ticket) || entry.message.parts().iter().any(has_token);
            self.flights.iter_mut().filter(|flight| is_about(&flight.entry)).for_each(|flight| flight.clock = self.now);
        }
        Some(notification.clone())
    }
}

fn speaks_of_session(reply: &Message) -> bool {
    reply.error().is_some_and(|error| error.to_ascii_lowercase().contains("session"))
}

fn request_of(entry: &Entry, id: &Id) -> Option<Message> {
    entry.message.parts().iter().find(|part| part.request_id() == Some(id.as_str())).cloned()
}
