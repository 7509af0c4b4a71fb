//! A legacy session, kept up on behalf of a modern server.

use tokio::time::Instant;

use super::call::{Call, Next};
use super::listener::Listener;
use super::{Flow, Layer, MODERN, meta, step_of};
use crate::jsonrpc::{Id, Kind, Message, json};
use crate::transport::{Command, Event, Post, Step};

pub struct Modern {
    /// What each request carries in its `_meta`, as a JSON object.
    meta: String,
    calls: Vec<Call>,
    listener: Listener,
}

impl Modern {
    pub fn new(initialize: &Message, discovered: &str) -> Self {
        let version = json::quote(MODERN);
        let members = [
            (meta::VERSION, Some(version.as_str())),
            (meta::CLIENT_INFO, initialize.param(&["clientInfo"])),
            (meta::CAPABILITIES, initialize.param(&["capabilities"]).or(Some("{}"))),
        ];
        let meta = json::object(members.into_iter().filter_map(|(key, value)| Some((key, value?))));
        Self { meta, calls: Vec::new(), listener: Listener::new(discovered) }
    }

    /// Starts afresh after another handshake. Calls that are between rounds go on.
    pub fn renew(&mut self, new: Self) {
        (self.meta, self.listener) = (new.meta, new.listener);
    }

    /// The server is no longer modern, so no call can have another round.
    pub fn end(self, flow: &mut Flow) {
        for call in self.calls.into_iter().filter(|call| !call.is_first_try()) {
            flow.step(call.ticket, Step::Ended);
            call.abandon(flow);
        }
    }

    /// The request with our `_meta` added to its own.
    pub fn dress(&self, request: &Message) -> Message {
        dress(&self.meta, request)
    }

    fn request(&mut self, Post { ticket, message, .. }: Post, flow: &mut Flow) {
        let id = message.id().unwrap_or("null");
        let done = || Some(Message::success(id, "{}"));
        match message.method().unwrap_or_default() {
            // A probe of our own must reach the server.
            "ping" if Id::is_own(id) => {
                self.calls.push(Call::begin(ticket, self.dress(&Message::request(id, "server/discover", "{}")), flow));
            }
            "ping" => flow.complete(ticket, done()),
            "logging/setLevel" => {
                self.meta = json::splice(&self.meta, &[meta::LOG_LEVEL], message.param(&["level"]));
                flow.complete(ticket, done());
            }
            "resources/subscribe" | "resources/unsubscribe" => self.listener.change(ticket, &message, &self.meta, flow),
            _ => match self.calls.iter_mut().find(|call| call.ticket == ticket) {
                Some(refused) => refused.send_again(flow),
                None => self.calls.push(Call::begin(ticket, self.dress(&message), flow)),
            },
        }
    }

    fn notification(&mut self, mut post: Post, flow: &mut Flow) {
        let is_gone = matches!(
            post.message.method(),
            Some("notifications/initialized" | "notifications/roots/list_changed" | "notifications/progress")
        );
        if let Some(id) = post.message.cancels() {
            let running = self.calls.iter().find_map(|call| call.running_as(id));
            let Some(running) = running else { return flow.complete(post.ticket, None) };
            post.message = post.message.with(&["params", "requestId"], Some(running.as_str()));
        }
        if is_gone { flow.complete(post.ticket, None) } else { flow.down.push_back(Command::Send(post)) }
    }

    fn follow(&mut self, at: usize, next: Next) {
        if next == Next::Done {
            self.calls.swap_remove(at);
        }
    }
}

pub fn dress(meta: &str, request: &Message) -> Message {
    let merged = request.param(&["_meta"]).map(|own| {
        json::members(meta)
            .into_iter()
            .fold(own.to_owned(), |own, (key, value)| json::splice(&own, &[&key], Some(value)))
    });
    request.with(&["params", "_meta"], Some(merged.as_deref().unwrap_or(meta)))
}

impl Layer for Modern {
    fn command(&mut self, command: Command, flow: &mut Flow) {
        match command {
            Command::Send(post) if post.message.kind() == Kind::Request => self.request(post, flow),
            Command::Send(post) if post.message.kind() == Kind::Notification => self.notification(post, flow),
            Command::Send(Post { ticket, message, .. }) => {
                flow.complete(ticket, None);
                let asked =
                    self.calls.iter_mut().enumerate().find_map(|(at, call)| Some((at, call.answered(&message, flow)?)));
                asked.into_iter().for_each(|(at, next)| self.follow(at, next));
            }
            Command::Abandon(ticket) => match self.calls.iter().position(|call| call.ticket == ticket) {
                Some(at) => self.calls.swap_remove(at).abandon(flow),
                None => flow.abandon(ticket),
            },
            Command::Listen(_) => self.listener.listen(&self.meta, flow),
            Command::Reset => {
                self.listener.stop(flow);
                flow.down.push_back(command);
            }
            Command::Open { .. } => flow.down.push_back(command),
        }
    }

    fn event(&mut self, event: Event, flow: &mut Flow) {
        if let Some((at, call)) = self.calls.iter_mut().enumerate().find(|(_, call)| call.owns(&event)) {
            let next = call.step(step_of(event), flow);
            return self.follow(at, next);
        }
        // The end of a round that another has followed is not the end of the call.
        let is_stale = matches!(&event, Event::Exchange(ticket, step)
            if !matches!(step, Step::Message(_)) && self.calls.iter().any(|call| call.ticket == *ticket));
        if !is_stale && let Some(event) = self.listener.event(event, flow) {
            flow.up.push_back(event);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.listener.deadline()
    }

    fn tick(&mut self, flow: &mut Flow) {
        self.listener.tick(flow);
    }
}
