//! Requests that the server has made of the host.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::jsonrpc::{Id, Message};
use crate::transport::Ticket;

/// Beyond this many unanswered, the oldest is forgotten.
const MOST_QUESTIONS: usize = 4096;

pub struct Question {
    pub at_server: Id,
    pub at_host: Id,
    /// The exchange that brought it, if it did not come on the shared channel.
    pub via: Option<Ticket>,
    asked: Instant,
}

#[derive(Default)]
pub struct Questions {
    open: VecDeque<Question>,
    /// A question was left open when its session or stream died. Its id may come again, so from now on the host gets
    /// ids of ours, and a late reply finds no question.
    renames: bool,
    /// The server has cancelled a question, which the host may answer all the same.
    has_withdrawn: bool,
}

impl Questions {
    /// The request, as the host gets it.
    pub fn ask(&mut self, request: &Message, id: &str, via: Option<Ticket>, now: Instant) -> Message {
        self.renames |= self.open.iter().any(|question| question.at_host.is(id));
        let at_host = if self.renames { Id::fresh() } else { Id::new(id) };
        let forwarded = request.with_id(at_host.as_str());
        self.open.drain(..(self.open.len() + 1).saturating_sub(MOST_QUESTIONS));
        self.open.push_back(Question { at_server: Id::new(id), at_host, via, asked: now });
        forwarded
    }

    /// The host's reply, as the server gets it, if it is to get it.
    pub fn answer(&mut self, reply: &Message) -> Option<Message> {
        let id = reply.id().unwrap_or("null");
        match self
            .take(|question| question.at_host.is(id))
            .or_else(|| self.take(|question| question.at_host.matches(id)))
        {
            Some(question) if self.renames => Some(reply.with_id(question.at_server.as_str())),
            _ => (!self.renames).then(|| reply.clone()),
        }
    }

    /// The server's cancellation of the question `id`, as the host gets it, if it is to get it.
    pub fn withdraw(&mut self, cancellation: &Message, id: &str) -> Option<Message> {
        self.has_withdrawn = true;
        match self.take(|question| question.at_server.is(id)) {
            Some(question) if self.renames => {
                Some(cancellation.with(&["params", "requestId"], Some(question.at_host.as_str())))
            }
            _ => (!self.renames).then(|| cancellation.clone()),
        }
    }

    /// Closes these, unanswered.
    pub fn abandon(&mut self, which: impl Fn(&Question) -> bool) -> VecDeque<Question> {
        let (abandoned, open): (VecDeque<_>, _) = self.open.drain(..).partition(which);
        self.open = open;
        self.renames |= self.has_withdrawn || !abandoned.is_empty();
        abandoned
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn any_via(&self, ticket: Ticket) -> bool {
        self.open.iter().any(|question| question.via == Some(ticket))
    }

    pub fn any_shared_since(&self, time: Instant) -> bool {
        self.open.iter().any(|question| question.via.is_none() && question.asked >= time)
    }

    fn take(&mut self, which: impl Fn(&Question) -> bool) -> Option<Question> {
        self.open.remove(self.open.iter().position(which)?)
    }
}
