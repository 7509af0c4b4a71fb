//! What the servers send, and what their links report.

use std::time::Duration;

use tracing::warn;

use super::Router;
use crate::hub::member::{Pending, Presence, SHORT_PATIENCE};
use crate::hub::outbox::Key;
use crate::hub::tools::Outcome;
use crate::jsonrpc::{Id, Kind, Message, code, json};
use crate::link::List;

const LONGEST_GRACE: Duration = Duration::from_secs(60);
const NO_COMPLETIONS: &str = r#"{"completion":{"values":[]}}"#;

impl Router {
    pub fn on_server(&mut self, key: Key, message: Message) {
        let Some(at) = self.place(key) else { return };
        match message.kind() {
            Kind::Batch => message.parts().iter().for_each(|part| self.on_server(key, part.clone())),
            Kind::Response => self.on_reply(at, message),
            Kind::Request => self.relay_question(key, message),
            Kind::Notification => self.on_notice(at, message),
        }
    }

    /// The server has made a handshake, its first or a later one.
    pub fn on_ready(&mut self, key: Key, greeting: &str) {
        let Some(at) = self.place(key) else { return };
        let member = &mut self.members[at];
        let before = member.greeting.replace(greeting.to_owned());
        // The first time, the link checks what it has listed from memory. After an outage anything may be new.
        let is_known =
            |list: &List| before.as_ref().is_some_and(|before| *list == List::Tools || list.is_offered_by(before));
        let is_news = |list: &List| member.greeting_due.is_none() && (member.is_ready || !is_known(list));
        for list in List::ALL.into_iter().filter(is_news).collect::<Vec<_>>() {
            member.fetch(list, self.now + SHORT_PATIENCE, self.now, &mut self.out);
        }
        // From here on, its link restores these to each new session.
        if !std::mem::replace(&mut member.is_ready, true) {
            if let Some(params) = self.log_level.as_deref().filter(|_| member.has_capability("logging")) {
                member.ask("logging/setLevel", params, None, &mut self.out);
            }
            for uri in self.resources.subscribed(&member.server.name.clone()) {
                member.ask("resources/subscribe", &json::object([("uri", json::quote(uri))]), None, &mut self.out);
            }
        }
        self.set_presence(at, Presence::Up);
    }

    /// An attempt to reach the server has failed. It gets as long to come back as a call would wait for it.
    pub fn on_down(&mut self, key: Key) {
        let Some(at) = self.place(key).filter(|at| self.members[*at].presence == Presence::Up) else { return };
        let settings = &self.members[at].server.settings;
        let grace = settings.retry_delay.saturating_mul(settings.retries).min(LONGEST_GRACE);
        self.set_presence(at, Presence::Failing(self.now + grace));
    }

    fn on_reply(&mut self, at: usize, reply: Message) {
        let member = &mut self.members[at];
        let Some(purpose) = reply.id().and_then(|id| member.pending.remove(&Id::new(id))) else { return };
        let is_own = !purpose.is_for_host();
        let is_unsupported = reply.error_code() == Some(code::METHOD_NOT_FOUND);
        match purpose {
            Pending::Greeting => self.on_greeting(at, &reply),
            Pending::Page(list) => {
                let ended = member.span.clone().in_scope(|| member.take_page(list, &reply, self.now, &mut self.out));
                if ended == Some(true) && member.is_shown() {
                    self.note_change(list);
                }
            }
            Pending::Lookup => {
                member.lookup_due = None;
                member.tools.learn(&reply);
                // The calls that waited go on without it, and a later one asks again.
                if reply.error_code() == Some(code::BRIDGE) {
                    self.resume();
                    self.members[at].tools.unlearn();
                }
            }
            Pending::Call(sequel) => {
                self.resources.note_result(&reply, member.key);
                match member.tools.finish(sequel, reply) {
                    Outcome::Reply(reply) => self.out.host(reply),
                    Outcome::Again(request) => self.serve(request),
                }
            }
            // We declare completions for all, and not every server has them.
            Pending::Completion if is_unsupported => self.out.answer(&reply, NO_COMPLETIONS),
            Pending::Resource(search) if is_unsupported && search.request.is("completion/complete") => {
                self.out.answer(&reply, NO_COMPLETIONS);
            }
            Pending::Prompt | Pending::Completion => {
                self.resources.note_result(&reply, member.key);
                self.out.host(reply);
            }
            Pending::Resource(mut search) if reply.error().is_some() => {
                search.first_error.get_or_insert(reply);
                self.search_on(search);
            }
            Pending::Resource(search) => self.out.host(self.resources.found(search, member, reply)),
        }
        if is_own {
            self.resume();
        }
    }

    fn on_greeting(&mut self, at: usize, reply: &Message) {
        let member = &mut self.members[at];
        let due = member.greeting_due.take().unwrap_or(self.now);
        let Some(greeting) = reply.result() else {
            return warn!(parent: &member.span, "the handshake failed: {}", reply.error_message().unwrap_or_default());
        };
        member.greeting = Some(greeting.to_owned());
        List::ALL.into_iter().for_each(|list| member.fetch(list, due, self.now, &mut self.out));
    }

    fn on_notice(&mut self, at: usize, notice: Message) {
        let member = &mut self.members[at];
        let method = notice.method().unwrap_or_default();
        match (method, notice.cancels()) {
            (_, Some(id)) => self.cancel_question(self.members[at].key, id, &notice),
            ("notifications/message", _) if notice.param(&["logger"]).is_none() => {
                let name = json::quote(&member.server.name);
                self.tell_host(notice.with(&["params", "logger"], Some(&name)));
            }
            ("notifications/resources/updated", _) => {
                self.resources.updated(notice, member).into_iter().for_each(|notice| self.tell_host(notice));
            }
            _ if List::ALL.iter().any(|list| list.changed_method() == method) => {
                for list in List::ALL.into_iter().filter(|list| list.changed_method() == method) {
                    member.fetch(list, self.now + SHORT_PATIENCE, self.now, &mut self.out);
                    self.watched.extend(self.handshake.deadline().is_none().then_some(list.changed_method()));
                }
            }
            _ => self.tell_host(notice),
        }
    }
}
