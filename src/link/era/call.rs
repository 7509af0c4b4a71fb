//! One request of a legacy host to a modern server, over as many rounds as the server needs input for.

use super::{Flow, MODERN, Sent, offered_versions, response};
use crate::jsonrpc::{Id, Message, code, json};
use crate::transport::{Class, Command, Event, Failure, Post, Stamp, Step, Ticket};

const MOST_ROUNDS: u32 = 10;

#[derive(PartialEq, Eq)]
pub enum Next {
    Wait,
    Done,
}

pub struct Call {
    /// The relay's exchange, which lasts over all rounds.
    pub ticket: Ticket,
    id: Id,
    /// This round's request.
    request: Message,
    sent: Option<Sent>,
    rounds: u32,
    has_retried: bool,
    /// What the host is being asked: our id, and the server's key for it.
    questions: Vec<(Id, String)>,
}

impl Call {
    pub fn begin(ticket: Ticket, request: Message, flow: &mut Flow) -> Self {
        let sent = Sent::new(ticket, &request);
        flow.down.push_back(Command::Send(Post { ticket, message: request.clone(), stamp: Stamp::default() }));
        Self {
            ticket,
            id: sent.id.clone(),
            request,
            sent: Some(sent),
            rounds: 0,
            has_retried: false,
            questions: Vec::new(),
        }
    }

    /// Sends this round's request, under a new id.
    pub fn send_again(&mut self, flow: &mut Flow) {
        self.sent = Some(Sent::send(self.request.with_id(Id::fresh().as_str()), flow));
    }

    /// Whether the relay's own exchange still carries it, under the host's id.
    pub fn is_first_try(&self) -> bool {
        self.sent.as_ref().is_some_and(|sent| sent.ticket == self.ticket)
    }

    pub fn owns(&self, event: &Event) -> bool {
        self.sent.as_ref().is_some_and(|sent| sent.owns(event))
    }

    /// The id under which the server is running the host's request `id`, if this is it.
    pub fn running_as(&self, id: &str) -> Option<&Id> {
        self.sent.as_ref().filter(|_| self.id.is(id)).map(|sent| &sent.id)
    }

    pub fn step(&mut self, step: Step, flow: &mut Flow) -> Next {
        if !self.has_retried
            && response(&step).is_some_and(|reply| offered_versions(reply).iter().any(|own| own == MODERN))
        {
            self.has_retried = true;
            self.send_again(flow);
            return Next::Wait;
        }
        let (step, next) = match step {
            Step::Message(reply) if self.sent.as_ref().is_some_and(|sent| reply.answers(&sent.id)) => {
                return self.replied(&reply, flow);
            }
            Step::Failed(failure) => {
                self.sent = None;
                // The relay may send it again, and then the rounds so far must not be repeated.
                let next = if self.rounds == 0 { Next::Done } else { Next::Wait };
                (Step::Failed(suspecting_era(failure)), next)
            }
            Step::Ended => (step, Next::Done),
            _ => (step, Next::Wait),
        };
        flow.step(self.ticket, step);
        next
    }

    /// Takes the host's reply, if it is to a question of this call.
    pub fn answered(&mut self, reply: &Message, flow: &mut Flow) -> Option<Next> {
        let at = self.questions.iter().position(|(id, _)| reply.id().is_some_and(|own| id.matches(own)))?;
        let (_, key) = self.questions.remove(at);
        let Some(answer) = reply.result() else {
            self.withdraw_questions(flow);
            return Some(self.finish(reply, flow));
        };
        self.request = self.request.with(&["params", "inputResponses", &key], Some(answer));
        if self.questions.is_empty() {
            self.send_again(flow);
        }
        Some(Next::Wait)
    }

    pub fn abandon(mut self, flow: &mut Flow) {
        self.withdraw_questions(flow);
        flow.abandon(self.sent.map_or(self.ticket, |sent| sent.ticket));
    }

    fn replied(&mut self, reply: &Message, flow: &mut Flow) -> Next {
        // The search spares a second pass over a large result.
        let may_need_input = |result: &&str| memchr::memmem::find(result.as_bytes(), b"input_required").is_some();
        let result = reply.result().filter(may_need_input).unwrap_or("{}");
        let [kind, requests, state] = json::pick(result, ["resultType", "inputRequests", "requestState"]);
        if kind != Some("\"input_required\"") {
            return self.finish(reply, flow);
        }
        self.rounds += 1;
        if self.rounds > MOST_ROUNDS {
            let text = format!("The server still asked for input after {MOST_ROUNDS} rounds");
            return self.finish(&Message::failure("null", code::BRIDGE, &text), flow);
        }
        self.sent = None;
        let state = state.filter(|state| *state != "null");
        self.request = self.request.with(&["params", "inputResponses"], None).with(&["params", "requestState"], state);
        for (key, request) in json::members(requests.unwrap_or_default()) {
            let id = Id::fresh();
            flow.step(self.ticket, Step::Message(question(&id, request)));
            self.questions.push((id, key.into_owned()));
        }
        if self.questions.is_empty() {
            self.send_again(flow);
        }
        Next::Wait
    }

    fn finish(&self, reply: &Message, flow: &mut Flow) -> Next {
        flow.complete(self.ticket, Some(reply.with_id(self.id.as_str())));
        Next::Done
    }

    fn withdraw_questions(&mut self, flow: &mut Flow) {
        for (id, _) in self.questions.drain(..) {
            flow.up.push_back(Event::Message(Message::cancellation(id.as_str(), "The call has ended")));
        }
    }
}

/// One of `inputRequests`, as a request to a legacy host.
fn question(id: &Id, request: &str) -> Message {
    let method = json::text(request, &["method"]).unwrap_or_default();
    let question = Message::request(id.as_str(), &method, json::get(request, &["params"]).unwrap_or("{}"));
    let lacks_id = question.param(&["mode"]) == Some("\"url\"") && question.param(&["elicitationId"]).is_none();
    if lacks_id { question.with(&["params", "elicitationId"], Some(id.as_str())) } else { question }
}

/// A refusal that no modern server would give means that the server may have restarted as a legacy one.
pub fn suspecting_era(failure: Failure) -> Failure {
    let class = match (failure.class, failure.status, failure.code()) {
        (Class::Refused, _, Some(code::UNSUPPORTED_VERSION)) if is_legacy_offer(&failure) => Class::SessionLost,
        (_, _, Some(-32022..=-32020 | code::METHOD_NOT_FOUND)) => failure.class,
        (Class::Refused | Class::Unusable, Some(400 | 404 | 405 | 422), _) => Class::Suspect,
        (class, ..) => class,
    };
    failure.reclassed(class)
}

fn is_legacy_offer(failure: &Failure) -> bool {
    let offered = failure.reply.as_ref().map(offered_versions).unwrap_or_default();
    !offered.is_empty() && offered.iter().all(|version| **version < *MODERN)
}
