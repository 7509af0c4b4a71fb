//! Requests to the host: those of servers, under ids of ours, and our own confirmations.

use std::collections::HashMap;

use serde_json::json;

use super::Router;
use crate::hub::member::Member;
use crate::hub::outbox::Key;
use crate::hub::tools::Call;
use crate::jsonrpc::{Id, Message, code, json};

const MOST_OPEN: usize = 1024;
const PROGRESS_TOKEN: [&str; 3] = ["params", "_meta", "progressToken"];

/// By the id that the host sees.
pub type Questions = HashMap<Id, (Key, Question)>;

pub enum Question {
    /// As the server sent it.
    Relayed(Message),
    /// With the host's request, and the call that a yes lets through.
    Confirmation(Message, Call),
}

impl Router {
    pub(super) fn relay_question(&mut self, key: Key, request: Message) {
        let own_id = request.id().unwrap_or("null");
        if request.is("ping") {
            return self.out.server(key, Message::success(own_id, "{}"));
        }
        if self.has_input_ended {
            return self.out.server(key, no_host(own_id));
        }
        if self.questions.values().filter(|(asker, _)| *asker == key).count() >= MOST_OPEN {
            return self.out.server(key, Message::failure(own_id, code::BRIDGE, "Too many requests await the host"));
        }
        let id = Id::fresh();
        let mut relayed = request.with_id(id.as_str());
        // Two servers may choose the same token as well.
        if request.param(&PROGRESS_TOKEN[1..]).is_some() {
            relayed = relayed.with(&PROGRESS_TOKEN, Some(id.as_str()));
        }
        self.questions.insert(id, (key, Question::Relayed(request)));
        self.tell_host(relayed);
    }

    pub(super) fn confirm(&mut self, key: Key, question: &str, request: Message, call: Call) {
        if self.questions.len() >= MOST_OPEN {
            return self.out.fail(&request, code::BRIDGE, "Too many calls await a confirmation. This one has not run.");
        }
        let id = Id::fresh();
        let params = json!({"message": question, "requestedSchema": {"type": "object", "properties": {}}});
        self.tell_host(Message::request(id.as_str(), "elicitation/create", &params.to_string()));
        self.questions.insert(id, (key, Question::Confirmation(request, call)));
    }

    pub(super) fn take_answer(&mut self, answer: &Message) {
        match answer.id().and_then(|id| self.questions.remove(&Id::new(id))) {
            Some((key, Question::Relayed(request))) => {
                self.out.server(key, answer.with_id(request.id().unwrap_or("null")));
            }
            // The host has declared a capability that it lacks.
            Some((_, Question::Confirmation(request, _))) if answer.error_code() == Some(code::METHOD_NOT_FOUND) => {
                self.handshake.can_ask = false;
                self.serve(request);
            }
            Some((key, Question::Confirmation(request, call))) => {
                let Some(at) = self.place(key) else { return };
                let plan = self.members[at].tools.decide(call, is_yes(answer));
                self.follow(at, request, plan);
            }
            None => {}
        }
    }

    /// The host's progress with a server's request.
    pub(super) fn relay_progress(&mut self, progress: &Message) {
        let question = progress.param(&["progressToken"]).and_then(|token| self.questions.get(&Id::new(token)));
        if let Some((key, Question::Relayed(request))) = question {
            self.out.server(*key, progress.with(&["params", "progressToken"], request.param(&PROGRESS_TOKEN[1..])));
        }
    }

    /// A server takes back its request `id`.
    pub(super) fn cancel_question(&mut self, key: Key, id: &str, notice: &Message) {
        let cancelled = self.questions.extract_if(|_, (asker, question)| {
            *asker == key && matches!(question, Question::Relayed(request) if has_id(request, id))
        });
        let notices: Vec<_> =
            cancelled.map(|(id, _)| notice.with(&["params", "requestId"], Some(id.as_str()))).collect();
        notices.into_iter().for_each(|notice| self.tell_host(notice));
    }

    /// The host takes back its call `id`, which may await a confirmation.
    pub(super) fn cancel_confirmation(&mut self, id: &str) {
        let is_it = |question: &Question| matches!(question, Question::Confirmation(request, _) if has_id(request, id));
        for (id, _) in self.questions.extract_if(|_, (_, question)| is_it(question)) {
            self.out.host(Message::cancellation(id.as_str(), "The call was cancelled"));
        }
    }

    pub(super) fn withdraw_questions(&mut self, member: &Member) {
        let cause = format!("The server '{}' was stopped.", member.server.name);
        for (id, (_, question)) in self.questions.extract_if(|_, (key, _)| *key == member.key) {
            self.out.host(Message::cancellation(id.as_str(), &cause));
            if let Question::Confirmation(request, _) = question {
                self.out.fail(&request, code::BRIDGE, &format!("{cause} The call has not run."));
            }
        }
    }
}

pub fn no_host(id: &str) -> Message {
    Message::failure(id, code::BRIDGE, "The host has closed its input")
}

pub fn has_id(request: &Message, id: &str) -> bool {
    request.id().is_some_and(|own| Id::new(own).is(id))
}

/// Our form has no fields. A host that adds a box to tick all the same may send it back unticked.
fn is_yes(answer: &Message) -> bool {
    let [action, content] = json::pick(answer.result().unwrap_or("{}"), ["action", "content"]);
    action == Some(r#""accept""#) && json::members(content.unwrap_or("{}")).iter().all(|(_, value)| *value != "false")
}
