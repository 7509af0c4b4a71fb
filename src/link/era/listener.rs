//! List changes and resource subscriptions of a legacy host, as one `subscriptions/listen` stream.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::modern::dress;
use super::{Flow, Sent, meta, step_of};
use crate::jsonrpc::{Id, Message, json};
use crate::link::List;
use crate::transport::{Command, Event, Post, Stamp, Step, Ticket};

/// How long a `resources/subscribe` waits for the stream that will serve it.
const ACKNOWLEDGE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Listener {
    /// The lists whose changes the server announces.
    lists: Vec<List>,
    uris: BTreeSet<String>,
    current: Option<Sent>,
    /// Kept until `current` is acknowledged, so that nothing is missed in between.
    previous: Option<Sent>,
    is_acknowledged: bool,
    /// Replies to the host that wait for that too.
    owed: Vec<(Ticket, Message)>,
    deadline: Option<Instant>,
}

impl Listener {
    pub fn new(discovered: &str) -> Self {
        let announces =
            |list: &List| json::get(discovered, &["capabilities", list.capability(), "listChanged"]) == Some("true");
        let lists = [List::Tools, List::Prompts, List::Resources].into_iter().filter(announces).collect();
        Self {
            lists,
            uris: BTreeSet::new(),
            current: None,
            previous: None,
            is_acknowledged: false,
            owed: Vec::new(),
            deadline: None,
        }
    }

    /// Takes a `resources/subscribe` or `resources/unsubscribe`.
    pub fn change(&mut self, ticket: Ticket, request: &Message, meta: &str, flow: &mut Flow) {
        let uri = json::quote(&request.param_text(&["uri"]).unwrap_or_default());
        let has_changed =
            if request.is("resources/subscribe") { self.uris.insert(uri) } else { self.uris.remove(&uri) };
        let reply = Message::success(request.id().unwrap_or("null"), "{}");
        if !has_changed {
            return flow.complete(ticket, Some(reply));
        }
        flow.step(ticket, Step::Written);
        self.owed.push((ticket, reply));
        self.listen(meta, flow);
    }

    /// Opens a stream for all that is wanted now.
    pub fn listen(&mut self, meta: &str, flow: &mut Flow) {
        match self.current.take() {
            Some(serving) if self.is_acknowledged => self.previous = Some(serving),
            unacknowledged => close(unacknowledged, flow),
        }
        let mut filter: Vec<_> =
            self.lists.iter().map(|list| (format!("{}ListChanged", list.capability()), "true".to_owned())).collect();
        if !self.uris.is_empty() {
            filter.push(("resourceSubscriptions".to_owned(), json::array(&self.uris)));
        }
        if filter.is_empty() {
            return self.settle(flow);
        }
        let params = json::object([("notifications", json::object(filter))]);
        let request = Message::request(Id::fresh().as_str(), "subscriptions/listen", &params);
        (self.current, self.is_acknowledged) = (Some(Sent::send(dress(meta, &request), flow)), false);
        self.deadline = (!self.owed.is_empty()).then_some(flow.now + ACKNOWLEDGE_PATIENCE);
    }

    pub fn stop(&mut self, flow: &mut Flow) {
        [self.current.take(), self.previous.take()].into_iter().flatten().for_each(|sent| flow.abandon(sent.ticket));
        self.settle(flow);
    }

    /// Returns the event if it is for the relay.
    pub fn event(&mut self, event: Event, flow: &mut Flow) -> Option<Event> {
        let is_current = self.current.as_ref().is_some_and(|sent| sent.owns(&event));
        if !is_current && !self.previous.as_ref().is_some_and(|sent| sent.owns(&event)) {
            let Event::Message(message) = &event else { return Some(event) };
            return self.notification(message, is_current, flow).map(Event::Message);
        }
        match step_of(event) {
            Step::Message(message) if message.method().is_some() => {
                return self.notification(&message, is_current, flow).map(Event::Message);
            }
            Step::Message(_) | Step::Failed(_) | Step::Ended if is_current => {
                self.current = None;
                self.settle(flow);
                // A stream that the server served before, and now refuses, hints at another server.
                return self.is_acknowledged.then_some(Event::Doubt);
            }
            _ => {}
        }
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn tick(&mut self, flow: &mut Flow) {
        if self.deadline.is_some_and(|deadline| deadline <= flow.now) {
            self.settle(flow);
        }
    }

    /// A message as a legacy host gets it, if it is to get it.
    fn notification(&mut self, message: &Message, on_current: bool, flow: &mut Flow) -> Option<Message> {
        let subscription = message.param(&["_meta", meta::SUBSCRIPTION]);
        if message.is("notifications/subscriptions/acknowledged") {
            if on_current || self.current.as_ref().zip(subscription).is_some_and(|(sent, id)| sent.id.matches(id)) {
                // A second one means that the stream was down for a while, so anything may have changed.
                let missed = self.lists.iter().filter(|_| self.is_acknowledged);
                flow.up.extend(missed.map(|list| Event::Message(list.changed())));
                self.is_acknowledged = true;
                self.settle(flow);
            }
            return None;
        }
        if subscription.is_none() {
            return Some(message.clone()).filter(|message| !message.cancels().is_some_and(Id::is_own));
        }
        let bare = message.with(&["params", "_meta", meta::SUBSCRIPTION], None);
        let has_more = bare.param(&["_meta"]).is_some_and(|rest| !json::members(rest).is_empty());
        Some(if has_more { bare } else { bare.with(&["params", "_meta"], None) })
    }

    /// The newest stream is in place, or will not be.
    fn settle(&mut self, flow: &mut Flow) {
        self.deadline = None;
        close(self.previous.take(), flow);
        self.owed.drain(..).for_each(|(ticket, reply)| flow.complete(ticket, Some(reply)));
    }
}

/// Over stdio a stream ends by its cancellation, and over HTTP by being closed.
fn close(stream: Option<Sent>, flow: &mut Flow) {
    if let Some(Sent { ticket, id }) = stream {
        let message = Message::cancellation(id.as_str(), "Replaced by another subscription");
        flow.down.push_back(Command::Send(Post { ticket: Ticket::fresh(), message, stamp: Stamp::default() }));
        flow.abandon(ticket);
    }
}
