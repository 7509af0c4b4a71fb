//! The hub's decisions: messages and the time go in, and actions come out. Nothing here does I/O.

mod from_host;
mod from_server;
mod handshake;
mod questions;

use std::collections::{HashSet, VecDeque};
use std::mem;

use tokio::time::Instant;
use tracing::warn;

use self::handshake::Handshake;
use self::questions::Questions;
use super::member::{Member, Presence, SHORT_PATIENCE};
use super::names::Namer;
use super::outbox::{Action, Key, Outbox};
use super::resources::Resources;
use crate::config::Server;
use crate::jsonrpc::{Message, code};
use crate::link::List;

pub struct Router {
    /// In the order of the configuration.
    members: Vec<Member>,
    last_key: Key,
    now: Instant,
    /// When the waiting requests were last looked at.
    resumed: Instant,
    out: Outbox,
    handshake: Handshake,
    questions: Questions,
    resources: Resources,
    /// The host's requests that wait for a server's list, the oldest first.
    waiting: VecDeque<Message>,
    /// The parameters of the host's last `logging/setLevel`.
    log_level: Option<String>,
    /// The `list_changed` methods that the host has a use for, and those that are to be sent.
    watched: HashSet<&'static str>,
    changed: Vec<&'static str>,
    has_input_ended: bool,
}

impl Router {
    pub fn new(now: Instant) -> Self {
        Self {
            members: Vec::new(),
            last_key: 0,
            now,
            resumed: now,
            out: Outbox::default(),
            handshake: Handshake::default(),
            questions: Questions::default(),
            resources: Resources::default(),
            waiting: VecDeque::new(),
            log_level: None,
            watched: HashSet::new(),
            changed: Vec::new(),
            has_input_ended: false,
        }
    }

    /// Sets the time for what comes next.
    pub fn at(&mut self, now: Instant) -> &mut Self {
        self.now = now;
        self
    }

    /// Hands over what is to be done, in exchange for an empty list.
    pub fn swap_actions(&mut self, empty: &mut Vec<Action>) {
        for method in self.changed.drain(..).filter(|_| !self.has_input_ended) {
            self.out.host(Message::notification(method, None));
        }
        mem::swap(&mut self.out.actions, empty);
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Makes `servers` the hub's. Those that are as they were are left alone.
    pub fn configure(&mut self, servers: Vec<Server>) {
        let namers = Namer::for_all(&servers.iter().map(|server| server.name.as_str()).collect::<Vec<_>>());
        let (mut kept, gone): (Vec<_>, _) =
            mem::take(&mut self.members).into_iter().partition(|member| servers.contains(&member.server));
        gone.into_iter().for_each(|member| self.dismiss(member));
        for (server, namer) in servers.into_iter().zip(namers) {
            let Some(at) = kept.iter().position(|member| member.server.name == server.name) else {
                self.last_key += 1;
                self.out.actions.push(Action::Start(self.last_key));
                self.members.push(Member::new(self.last_key, server, namer));
                self.greet(self.members.len() - 1, SHORT_PATIENCE);
                continue;
            };
            let mut member = kept.remove(at);
            if mem::replace(&mut member.namer, namer) != member.namer {
                List::ALL.into_iter().for_each(|list| member.name(list));
                member.lists_in_use().into_iter().for_each(|list| self.note_change(list));
            }
            self.members.push(member);
        }
        self.resume();
    }

    /// Has the named servers list again.
    pub fn refresh(&mut self, names: &[String]) {
        for member in self.members.iter_mut().filter(|member| names.contains(&member.server.name)) {
            for list in List::ALL {
                member.fetch(list, self.now + SHORT_PATIENCE, self.now, &mut self.out);
            }
        }
    }

    /// When [`Self::resume`] is to be called, unless something happens first.
    pub fn deadline(&self) -> Option<Instant> {
        let awaited = |member: &Member| List::ALL.map(|list| member.due(list)).into_iter().chain([member.lookup_due]);
        let dues = self.members.iter().flat_map(awaited).flatten().filter(|due| *due > self.resumed);
        let for_waiting = if self.waiting.is_empty() { None } else { dues.min() };
        let failing = self.members.iter().filter_map(|member| match member.presence {
            Presence::Failing(due) => Some(due),
            _ => None,
        });
        failing.chain(for_waiting).chain(self.handshake.deadline()).min()
    }

    /// Goes on with whatever was waiting, as far as it can.
    pub fn resume(&mut self) {
        self.resumed = self.now;
        self.answer_handshake();
        for at in 0..self.members.len() {
            if matches!(self.members[at].presence, Presence::Failing(due) if due <= self.now) {
                self.set_presence(at, Presence::Gone);
            }
        }
        for member in &mut self.members {
            if member.lookup_due.take_if(|due| *due <= self.now).is_some() {
                warn!(parent: &member.span, "introspect has no answer yet; endpoints are guessed from names");
                member.tools.learn(&Message::success("0", "{}"));
            }
        }
        mem::take(&mut self.waiting).into_iter().for_each(|request| self.serve(request));
    }

    /// How many of the host's requests are held here.
    pub fn held(&self) -> usize {
        self.waiting.len() + usize::from(self.handshake.deadline().is_some())
    }

    /// The host has no more to say, so it can answer no question and needs no `list_changed`.
    pub fn end_input(&mut self) {
        self.has_input_ended = true;
        self.handshake.can_ask = false;
        let unanswerable: Vec<_> = self.questions.keys().cloned().collect();
        unanswerable.iter().for_each(|id| self.take_answer(&questions::no_host(id.as_str())));
    }

    /// Stops the servers that `is_due` picks, and answers in their place.
    pub fn stop(&mut self, is_due: impl Fn(&Member) -> bool) {
        let (gone, kept) = mem::take(&mut self.members).into_iter().partition::<Vec<_>, _>(is_due);
        self.members = kept;
        gone.into_iter().for_each(|member| self.dismiss(member));
    }

    fn dismiss(&mut self, member: Member) {
        let cause = format!("The server '{}' was stopped. The call may have run.", member.server.name);
        for (id, _) in member.pending.iter().filter(|(_, purpose)| purpose.is_for_host()) {
            self.out.host(Message::failure(id.as_str(), code::BRIDGE, &cause));
        }
        self.withdraw_questions(&member);
        member.lists_in_use().into_iter().for_each(|list| self.note_change(list));
        self.out.actions.push(Action::Stop(member.key));
    }

    fn set_presence(&mut self, at: usize, presence: Presence) {
        let member = &mut self.members[at];
        let was_shown = member.is_shown();
        member.presence = presence;
        if member.is_shown() != was_shown {
            member.lists_in_use().into_iter().for_each(|list| self.note_change(list));
        }
    }

    fn note_change(&mut self, list: List) {
        if self.watched.contains(list.changed_method()) && !self.changed.contains(&list.changed_method()) {
            self.changed.push(list.changed_method());
        }
    }

    fn place(&self, key: Key) -> Option<usize> {
        self.members.iter().position(|member| member.key == key)
    }
}
