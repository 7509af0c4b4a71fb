//! What the router wants done. Replies to the members of a batch are gathered here, to leave as a batch.

use std::collections::HashSet;

use crate::jsonrpc::{Id, Kind, Message};

/// Stands for one run of one server. A changed entry gets a new key.
pub type Key = u64;

pub enum Action {
    ToHost(Message),
    ToServer(Key, Message),
    Start(Key),
    Stop(Key),
}

#[derive(Default)]
pub struct Outbox {
    pub actions: Vec<Action>,
    batches: Vec<Batch>,
}

struct Batch {
    request: Message,
    unanswered: HashSet<Id>,
    replies: Vec<Message>,
}

impl Outbox {
    pub fn server(&mut self, key: Key, message: Message) {
        self.actions.push(Action::ToServer(key, message));
    }

    pub fn host(&mut self, message: Message) {
        let id = message.id().filter(|_| message.kind() == Kind::Response);
        if !id.is_some_and(|id| self.settle(id, Some(&message))) {
            self.actions.push(Action::ToHost(message));
        }
    }

    pub fn answer(&mut self, request: &Message, result: &str) {
        self.host(Message::success(request.id().unwrap_or("null"), result));
    }

    pub fn fail(&mut self, request: &Message, code: i64, cause: &str) {
        self.host(Message::failure(request.id().unwrap_or("null"), code, cause));
    }

    pub fn expect_batch(&mut self, request: &Message) {
        let unanswered: HashSet<_> = request.request_ids().collect();
        if !unanswered.is_empty() {
            self.batches.push(Batch { request: request.clone(), unanswered, replies: Vec::new() });
        }
    }

    /// Ends a batch's wait for the request `id`, with its reply unless it was cancelled. False if no batch has it.
    pub fn settle(&mut self, id: &str, reply: Option<&Message>) -> bool {
        let Some(at) = self.batches.iter_mut().position(|it| it.unanswered.remove(&Id::new(id))) else { return false };
        let batch = &mut self.batches[at];
        batch.replies.extend(reply.cloned());
        if batch.unanswered.is_empty() {
            let batch = self.batches.remove(at);
            self.actions.extend(batch.request.regroup(batch.replies).map(Action::ToHost));
        }
        true
    }
}
