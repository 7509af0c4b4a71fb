//! The host's handshake, which we answer ourselves, and ours with each server.

use std::mem;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::Router;
use crate::hub::member::{Member, Pending};
use crate::hub::outbox::Key;
use crate::jsonrpc::{Message, json};
use crate::link::identity::{LEGACY_VERSIONS, NEWEST_LEGACY_VERSION, own_info};

/// How long the first list waits for a server. Its link answers from memory just before.
const FIRST_PATIENCE: Duration = Duration::from_millis(5100);
/// A server's instructions can travel only in the handshake, so it waits a moment for those that are not remembered.
const INSTRUCTIONS_PATIENCE: Duration = Duration::from_millis(300);
/// It waits no longer once servers have sent this many messages.
const MOST_EARLY: usize = 256;

#[derive(Default)]
pub struct Handshake {
    /// The parameters of the `initialize` that servers get.
    params: Option<String>,
    /// Whether the host can show a form, and so put a question to the person.
    pub can_ask: bool,
    unanswered: Option<(Message, Instant)>,
    /// What servers have sent before the host had its answer.
    early: Vec<Message>,
}

impl Handshake {
    pub fn deadline(&self) -> Option<Instant> {
        self.unanswered.as_ref().map(|(_, due)| *due)
    }
}

impl Router {
    /// Takes what is remembered of a server's handshake, so that the host's need not wait for it.
    pub fn remember(&mut self, key: Key, greeting: String) {
        if let Some(at) = self.place(key) {
            self.members[at].greeting.get_or_insert(greeting);
        }
    }

    pub(super) fn initialize(&mut self, request: Message) {
        self.begin(request.params().unwrap_or("{}"));
        if let Some((earlier, _)) = self.handshake.unanswered.replace((request, self.now + INSTRUCTIONS_PATIENCE)) {
            self.out.answer(&earlier, &greeting(&earlier, &self.members));
        }
        self.answer_handshake();
    }

    /// Greets the servers in the name of a host with these parameters, unless that has been done.
    pub(super) fn begin(&mut self, params: &str) {
        if self.handshake.params.is_some() {
            return;
        }
        let mut params = json::splice(params, &["protocolVersion"], Some(&json::quote(version(params))));
        for (key, default) in [("capabilities", json!({})), ("clientInfo", own_info())] {
            if json::get(&params, &[key]).is_none() {
                params = json::splice(&params, &[key], Some(&default.to_string()));
            }
        }
        let elicitation = json::get(&params, &["capabilities", "elicitation"]).filter(|modes| modes.starts_with('{'));
        let [form, url] = json::pick(elicitation.unwrap_or("{}"), ["form", "url"]);
        self.handshake.can_ask = elicitation.is_some() && (form.is_some() || url.is_none());
        self.handshake.params = Some(params);
        (0..self.members.len()).for_each(|at| self.greet(at, FIRST_PATIENCE));
    }

    pub(super) fn greet(&mut self, at: usize, patience: Duration) {
        let (Some(params), Some(member)) = (&self.handshake.params, self.members.get_mut(at)) else { return };
        member.greeting_due = Some(self.now + patience);
        member.ask("initialize", params, Some(Pending::Greeting), &mut self.out);
        self.out.server(member.key, Message::notification("notifications/initialized", None));
    }

    pub(super) fn answer_handshake(&mut self) {
        let is_complete =
            || self.members.iter().all(|member| member.greeting.is_some() || member.greeting_due.is_none());
        let Some((request, _)) = self.handshake.unanswered.take_if(|(_, due)| *due <= self.now || is_complete()) else {
            return;
        };
        self.out.answer(&request, &greeting(&request, &self.members));
        mem::take(&mut self.handshake.early).into_iter().for_each(|message| self.out.host(message));
    }

    /// Passes on a server's request or notification, which must not come before the handshake's answer.
    pub(super) fn tell_host(&mut self, message: Message) {
        match self.handshake.unanswered {
            Some(_) => self.handshake.early.push(message),
            None => self.out.host(message),
        }
        if self.handshake.early.len() >= MOST_EARLY {
            self.handshake.unanswered.iter_mut().for_each(|(_, due)| *due = self.now);
            self.answer_handshake();
        }
    }
}

/// Any server may turn up later, so every capability is declared.
fn greeting(request: &Message, members: &[Member]) -> String {
    let mut greeting = json!({
        "protocolVersion": version(request.params().unwrap_or("{}")),
        "capabilities": {
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "completions": {},
            "logging": {},
        },
        "serverInfo": own_info(),
    });
    let section = |member: &Member| {
        let text = json::text(member.greeting.as_deref()?, &["instructions"]).filter(|text| !text.trim().is_empty())?;
        Some(format!("# {} (its tools and prompts start with {}_)\n\n{text}", member.server.name, member.namer.label()))
    };
    let sections: Vec<_> = members.iter().filter_map(section).collect();
    if !sections.is_empty() {
        greeting["instructions"] = sections.join("\n\n").into();
    }
    greeting.to_string()
}

/// The host's version if we know it, or else our newest.
fn version(params: &str) -> &'static str {
    let asked = json::text(params, &["protocolVersion"]).unwrap_or_default();
    LEGACY_VERSIONS.into_iter().find(|known| *known == asked).unwrap_or(NEWEST_LEGACY_VERSION)
}
