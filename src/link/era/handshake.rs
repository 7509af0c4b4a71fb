//! Finding out a server's era from what becomes of `initialize`.

use std::time::Duration;

use tokio::time::Instant;

use super::modern::Modern;
use super::{Flow, MODERN, Sent, is_modern_refusal, meta, offered_versions, response};
use crate::jsonrpc::{Id, Message, code, json};
use crate::link::identity::{LEGACY_VERSIONS, NEWEST_LEGACY_VERSION};
use crate::settings::Protocol;
use crate::transport::{Command, Post, Step, Ticket};

/// A legacy server may meet `server/discover` with silence.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(6);

pub struct Handshake {
    /// The relay's exchange, which gets the outcome.
    pub ticket: Ticket,
    initialize: Message,
    pub sent: Sent,
    is_discovering: bool,
    has_retried: bool,
    /// What `initialize` got. It stands if discovery fails.
    first_outcome: Option<Step>,
    pub deadline: Option<Instant>,
}

pub enum Verdict {
    Pending,
    /// The exchange is over, with a legacy server or with a failure.
    Legacy,
    Modern(Box<Modern>),
}

impl Handshake {
    pub fn begin(post: Post, protocol: Protocol, flow: &mut Flow) -> Self {
        let mut handshake = Self {
            ticket: post.ticket,
            sent: Sent::new(post.ticket, &post.message),
            initialize: post.message.clone(),
            is_discovering: false,
            has_retried: false,
            first_outcome: None,
            deadline: None,
        };
        if protocol == Protocol::Modern {
            handshake.discover(flow);
        } else {
            flow.down.push_back(Command::Send(post));
        }
        handshake
    }

    pub fn step(&mut self, step: Step, flow: &mut Flow) -> Verdict {
        let is_last = response(&step).is_some() || matches!(step, Step::Ended | Step::Failed(_));
        if !is_last {
            flow.step(self.ticket, step);
            return Verdict::Pending;
        }
        // These say nothing about the era.
        let is_beside_the_point =
            matches!(&step, Step::Failed(failure) if failure.status == Some(401) || failure.class.is_postponement());
        match response(&step).cloned() {
            _ if is_beside_the_point => {
                self.first_outcome = None;
                self.give_up(Some(step), flow)
            }
            Some(reply) if self.is_discovering => self.discovered(&reply, step, flow),
            Some(reply) => self.initialized(&reply, step, flow),
            None => self.give_up(Some(step), flow),
        }
    }

    /// Ends the exchange as `initialize` ended, or else with `last`.
    pub fn give_up(&mut self, last: Option<Step>, flow: &mut Flow) -> Verdict {
        let outcome = self.first_outcome.take().or(last).unwrap_or(Step::Ended);
        let id = self.initialize.id().unwrap_or("null");
        flow.step(
            self.ticket,
            match outcome {
                Step::Message(reply) if self.sent.ticket != self.ticket => Step::Message(reply.with_id(id)),
                other => other,
            },
        );
        Verdict::Legacy
    }

    fn initialized(&mut self, reply: &Message, step: Step, flow: &mut Flow) -> Verdict {
        let settled = reply.result().map(|result| json::text(result, &["protocolVersion"]).unwrap_or_default());
        if settled.is_some_and(|version| !is_modern(&version)) {
            self.first_outcome = None;
            return self.give_up(Some(step), flow);
        }
        self.first_outcome.get_or_insert(step);
        let offered = offered_versions(reply);
        let legacy = LEGACY_VERSIONS.into_iter().find(|version| offered.iter().any(|own| own == version));
        match legacy.filter(|_| !self.has_retried && !offered.iter().any(|own| own == MODERN)) {
            Some(version) => {
                let again = self.initialize.with(&["params", "protocolVersion"], Some(&json::quote(version)));
                (self.sent, self.has_retried) = (Sent::send(again.with_id(Id::fresh().as_str()), flow), true);
            }
            None => self.discover(flow),
        }
        Verdict::Pending
    }

    fn discover(&mut self, flow: &mut Flow) {
        let request = Message::request(Id::fresh().as_str(), "server/discover", "{}");
        self.sent = Sent::send(Modern::new(&self.initialize, "{}").dress(&request), flow);
        self.is_discovering = true;
        let may_be_legacy =
            self.first_outcome.as_ref().and_then(response).is_some_and(|reply| !is_modern_refusal(reply));
        self.deadline = may_be_legacy.then(|| flow.now + DISCOVER_PATIENCE);
    }

    fn discovered(&mut self, reply: &Message, step: Step, flow: &mut Flow) -> Verdict {
        if !self.has_retried && offered_versions(reply).iter().any(|version| version == MODERN) {
            self.has_retried = true;
            self.discover(flow);
            return Verdict::Pending;
        }
        let versions = reply.result().and_then(|result| json::get(result, &["supportedVersions"])).map(json::items);
        let is_ours = |version: &&str| json::string(version).is_some_and(|version| version == MODERN);
        let Some(result) = reply.result().filter(|_| versions.unwrap_or_default().iter().any(is_ours)) else {
            let no_common_version =
                Message::failure("null", code::BRIDGE, &format!("The server does not speak {MODERN}"));
            return self
                .give_up(Some(if reply.error().is_some() { step } else { Step::Message(no_common_version) }), flow);
        };
        flow.complete(self.ticket, Some(welcome(&self.initialize, result)));
        Verdict::Modern(Box::new(Modern::new(&self.initialize, result)))
    }
}

fn is_modern(version: &str) -> bool {
    version.starts_with("20") && version >= MODERN
}

/// The reply to `initialize`, in the host's own version, made from the result of `server/discover`.
fn welcome(initialize: &Message, discovered: &str) -> Message {
    let [capabilities, instructions, own_meta] = json::pick(discovered, ["capabilities", "instructions", "_meta"]);
    let info = own_meta.and_then(|own| json::get(own, &[meta::SERVER_INFO])).or(json::get(discovered, &["serverInfo"]));
    let newest = json::quote(NEWEST_LEGACY_VERSION);
    let members = [
        ("protocolVersion", initialize.param(&["protocolVersion"]).or(Some(&newest))),
        ("capabilities", capabilities.or(Some("{}"))),
        ("serverInfo", info.or(Some(r#"{"name":"unnamed","version":"0"}"#))),
        ("instructions", instructions),
    ];
    let result = json::object(members.into_iter().filter_map(|(key, value)| Some((key, value?))));
    Message::success(initialize.id().unwrap_or("null"), &result)
}
