//! Answers the host from the remembered catalogue while the server is away: not started, lazy, or awaiting a sign-in.

mod catalogue;
mod file;
mod refresh;

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

#[cfg(test)]
pub use self::catalogue::Catalogue;
pub use self::catalogue::Memory;
use self::catalogue::Remembered;
pub use self::file::{CatalogueFile, forget, remembered_greeting};
use self::refresh::Refreshes;
use super::identity::OLDEST_VERSION;
use super::relay::{Relay, SIGN_IN_PATIENCE};
use super::{List, Output, Role, Status};
use crate::jsonrpc::{Id, Kind, Message, code, json};

/// How long one server of many may hold up a list.
const HUB_PATIENCE: Duration = Duration::from_secs(5);
const MOST_PENDING: usize = 1024;

pub struct Standby {
    role: Role,
    remembered: Remembered,
    /// Whether we keep the catalogue up to date, and step in whenever the server is absent.
    is_on_duty: bool,
    is_away: bool,
    signing_in_since: Option<Instant>,
    /// The host's `initialize`, and when it came.
    greeting: Option<(Message, Instant)>,
    /// We answered the handshake, perhaps promising lists that the server lacks.
    has_stood_in: bool,
    /// Requests with the relay that we could answer, and when they came.
    pending: Vec<(Message, Instant)>,
    /// Requests that we answered after they had gone out.
    preempted: Vec<Id>,
    /// Lists that the host has from memory.
    served: BTreeSet<List>,
    /// Lists that the host has from the server, which an outage puts in doubt.
    listed: BTreeSet<List>,
    refreshes: Refreshes,
}

impl Standby {
    pub fn new(wait: bool, role: Role, memory: Box<dyn Memory>) -> Self {
        let mut remembered = Remembered::new(memory);
        Self {
            role,
            is_on_duty: wait || matches!(role, Role::Hub { .. }),
            is_away: role == Role::Hub { lazy: true } && remembered.catalogue().has_lists(),
            remembered,
            signing_in_since: None,
            greeting: None,
            has_stood_in: false,
            pending: Vec::new(),
            preempted: Vec::new(),
            served: BTreeSet::new(),
            listed: BTreeSet::new(),
            refreshes: Refreshes::default(),
        }
    }

    pub fn submit(&mut self, message: Message, relay: &mut Relay, out: &mut Vec<Output>) {
        if let Some(id) = message.cancels() {
            self.take_pending(id);
        } else if self.is_away && self.role != Role::Bridge && message.is("notifications/roots/list_changed") {
            // It will ask for the roots when it starts, and this must not start it.
            return;
        } else if self.could_answer(&message) {
            if message.is("initialize") {
                self.greeting = Some((message.clone(), relay.now));
            }
            if self.is_away {
                return self.answer(&message, relay, out);
            }
            if self.pending.len() < MOST_PENDING {
                self.pending.push((message.clone(), relay.now));
            }
        }
        relay.submit(&message, true);
    }

    pub fn output(&mut self, output: Output, relay: &mut Relay, out: &mut Vec<Output>) {
        match output {
            Output::Message(reply) if reply.kind() == Kind::Response => {
                let reply = self.reply(reply, relay, out);
                out.extend(reply.map(Output::Message));
            }
            Output::Message(_) => out.push(output),
            Output::Status(status) => {
                out.push(Output::Status(status.clone()));
                self.status(status, relay, out);
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let (_, asked) = self.pending.first()?;
        match self.role {
            // The handshake and the first lists share one wait.
            Role::Hub { .. } => {
                let began = self.greeting.as_ref().map(|(_, at)| *at).filter(|at| *asked < *at + HUB_PATIENCE);
                Some(began.unwrap_or(*asked) + HUB_PATIENCE)
            }
            // A host that began with `server/discover` has already waited.
            Role::Bridge => self.signing_in_since.map(|since| since.min(*asked) + SIGN_IN_PATIENCE),
            Role::Command { .. } => None,
        }
    }

    pub fn tick(&mut self, relay: &mut Relay, out: &mut Vec<Output>) {
        if self.deadline().is_some_and(|deadline| deadline <= relay.now) {
            self.is_away |=
                self.signing_in_since.is_some() || self.pending.iter().any(|(request, _)| request.is("initialize"));
            self.answer_pending(relay, out);
            if !self.is_away {
                std::mem::take(&mut self.served).into_iter().for_each(|list| self.refreshes.begin(list, relay));
            }
        }
    }

    fn could_answer(&self, message: &Message) -> bool {
        match message.method().filter(|_| message.kind() == Kind::Request) {
            Some("initialize") => true,
            Some("server/discover") => self.is_on_duty,
            _ if self.greeting.is_none() => false,
            // Off duty, we step in only for a sign-in that holds up the handshake, and for what waits behind that.
            _ if !self.is_on_duty && self.pending.is_empty() => false,
            // With the server there, these are not ours to answer, however long it takes.
            Some("ping" | "logging/setLevel") => self.is_away || self.role == Role::Bridge,
            Some("resources/subscribe" | "resources/unsubscribe") => self.is_away && self.role == Role::Bridge,
            _ => message.kind() == Kind::Request && List::asked_by(message).is_some(),
        }
    }

    fn answer(&mut self, request: &Message, relay: &mut Relay, out: &mut Vec<Output>) {
        let id = request.id().unwrap_or("null");
        let catalogue = self.remembered.catalogue();
        let reply = if let Some(list) = List::asked_by(request) {
            self.served.insert(list);
            self.listed.insert(list);
            Message::success(id, &catalogue.page(list, request.param(&["cursor"])))
        } else if request.is("server/discover") {
            Message::failure(id, code::METHOD_NOT_FOUND, "Method not found")
        } else if request.is("initialize") {
            (self.has_stood_in, self.is_on_duty) = (true, true);
            self.served.insert(List::Tools);
            relay.owe(request);
            announcing_changes(&Message::success(id, &catalogue.greeting(&version_asked(request))))
        } else {
            relay.owe(request);
            Message::success(id, "{}")
        };
        out.push(Output::Message(reply));
    }

    fn answer_pending(&mut self, relay: &mut Relay, out: &mut Vec<Output>) {
        for (request, _) in std::mem::take(&mut self.pending) {
            self.preempted.extend(request.id().filter(|id| !relay.preempt(id)).map(Id::new));
            self.answer(&request, relay, out);
        }
    }

    fn status(&mut self, status: Status, relay: &mut Relay, out: &mut Vec<Output>) {
        self.signing_in_since =
            self.signing_in_since.or(Some(relay.now)).filter(|_| matches!(status, Status::SigningIn));
        match status {
            Status::Down(failure) => {
                let is_absent = self.role == Role::Bridge && self.is_on_duty && failure.is_absence();
                self.is_away |= is_absent || matches!(self.role, Role::Hub { .. });
                if self.is_away {
                    self.served.extend(self.listed.iter().filter(|_| self.role == Role::Bridge));
                    self.answer_pending(relay, out);
                }
            }
            Status::Connected if self.greeting.is_none() => self.is_away = false,
            Status::Ready(welcome) => {
                self.is_away = false;
                self.remember_greeting(&welcome);
                let offer = welcome.result().unwrap_or_default();
                for list in std::mem::take(&mut self.served) {
                    if list.is_offered_by(offer) {
                        self.refreshes.begin(list, relay);
                    } else if self.remembered.replace(list, &[]) {
                        out.push(Output::Message(list.changed()));
                    }
                }
            }
            _ => {}
        }
    }

    /// A reply from the relay, as the host gets it, if it is to get it.
    fn reply(&mut self, reply: Message, relay: &mut Relay, out: &mut Vec<Output>) -> Option<Message> {
        let id = reply.id().unwrap_or("null");
        if let Some(at) = self.preempted.iter().position(|own| own.as_str() == id) {
            self.preempted.remove(at);
            return None;
        }
        if self.refreshes.awaits(id) {
            let changed = self.refreshes.receive(&reply, relay, &mut self.remembered);
            out.extend(changed.map(|list| Output::Message(list.changed())));
            return None;
        }
        let Some(request) = self.take_pending(id).filter(|_| self.is_on_duty) else { return Some(reply) };
        match (List::asked_by(&request), reply.result()) {
            (Some(list), Some(result)) => {
                self.listed.insert(list);
                self.remembered.update(|catalogue| catalogue.set_page(list, request.param(&["cursor"]), result));
            }
            (Some(list), None) if self.has_stood_in && reply.error_code() == Some(code::METHOD_NOT_FOUND) => {
                return Some(Message::success(id, &json::object([(list.key(), "[]")])));
            }
            (None, Some(_)) if request.is("initialize") => {
                self.remember_greeting(&reply);
                return Some(announcing_changes(&reply));
            }
            _ => {}
        }
        Some(reply)
    }

    fn remember_greeting(&mut self, welcome: &Message) {
        if let Some(((request, _), result)) = self.greeting.as_ref().zip(welcome.result()).filter(|_| self.is_on_duty) {
            self.remembered.update(|catalogue| catalogue.set_greeting(&version_asked(request), result));
        }
    }

    fn take_pending(&mut self, id: &str) -> Option<Message> {
        Some(self.pending.remove(self.pending.iter().position(|(request, _)| request.id() == Some(id))?).0)
    }
}

fn version_asked(initialize: &Message) -> String {
    initialize.param_text(&["protocolVersion"]).unwrap_or(OLDEST_VERSION.into()).into_owned()
}

/// A reply to `initialize` that promises `list_changed` for each list that it offers.
fn announcing_changes(welcome: &Message) -> Message {
    let offered =
        List::ALL.into_iter().filter(|list| welcome.result().is_some_and(|result| list.is_offered_by(result)));
    offered.fold(welcome.clone(), |welcome, list| {
        welcome.with(&["result", "capabilities", list.capability(), "listChanged"], Some("true"))
    })
}
