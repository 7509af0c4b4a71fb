//! The session: its headers, and what it takes to make another like it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use http::HeaderValue;
use tokio::time::Instant;

use super::backlog::{Entry, Origin};

use crate::jsonrpc::{Id, Message, json};
use crate::link::List;
use crate::link::identity::OLDEST_VERSION;
use crate::transport::{Failure, Stamp};

const FIRST_VERSION: HeaderValue = HeaderValue::from_static(OLDEST_VERSION);
const MOST_SUBSCRIPTIONS: usize = 10_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// The host has made no handshake, and a modern one never will.
    #[default]
    Absent,
    /// The host believes in a session that the server does not have.
    Lost,
    /// `initialize` has succeeded, and `notifications/initialized` is still to come.
    Greeted,
    Ready,
}

pub struct Session {
    pub phase: Phase,
    /// Counts the sessions, so that news of an old one cannot harm its successor.
    pub generation: u64,
    pub stamp: Stamp,
    /// The id that came with a reply to `initialize` that has not yet proved a success.
    pub offered: Option<HeaderValue>,
    /// The server's reply to `initialize`.
    pub welcome: Option<Message>,
    /// Whether it has taken any request of the host's.
    pub has_served: bool,
    /// How the server told us that the last one was gone.
    pub loss: Option<Failure>,
    /// What remains to be sent to set it up as the last one was.
    pub replay: VecDeque<Entry>,
    greeting: Option<Message>,
    confirmation: Option<Message>,
    level: Option<Message>,
    subscriptions: BTreeMap<String, Message>,
    listed: BTreeSet<&'static str>,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            phase: Phase::Absent,
            generation: 0,
            stamp: Stamp { version: Some(FIRST_VERSION), ..Stamp::default() },
            offered: None,
            welcome: None,
            has_served: false,
            loss: None,
            replay: VecDeque::new(),
            greeting: None,
            confirmation: None,
            level: None,
            subscriptions: BTreeMap::new(),
            listed: BTreeSet::new(),
        }
    }
}

impl Session {
    /// Keeps a message of the host's, if a later session will need it.
    pub fn note(&mut self, message: &Message) {
        let uri = || message.param_text(&["uri"]).unwrap_or_default().into_owned();
        match message.method() {
            Some("initialize") => self.greeting = Some(message.clone()),
            Some("notifications/initialized") => self.confirmation = Some(message.clone()),
            Some("logging/setLevel") => self.level = Some(message.clone()),
            Some("resources/subscribe") if self.subscriptions.len() < MOST_SUBSCRIPTIONS => {
                self.subscriptions.insert(uri(), message.clone());
            }
            Some("resources/unsubscribe") => drop(self.subscriptions.remove(&uri())),
            _ => self.listed.extend(List::asked_by(message).map(List::changed_method)),
        }
    }

    /// Takes up the session that a successful `initialize` has made.
    pub fn begin(&mut self, welcome: &Message) {
        let version = welcome.result().and_then(|result| json::text(result, &["protocolVersion"]));
        self.stamp.version = version.and_then(|version| HeaderValue::from_str(&version).ok()).or(Some(FIRST_VERSION));
        self.stamp.session = self.offered.take();
        (self.phase, self.welcome, self.has_served) = (Phase::Greeted, Some(welcome.clone()), false);
        self.generation += 1;
    }

    pub fn lose(&mut self) {
        self.phase = if self.greeting.is_some() { Phase::Lost } else { Phase::Absent };
        self.generation += 1;
        (self.stamp.session, self.offered) = (None, None);
        self.replay.clear();
    }

    /// The host's `initialize`, under an id of ours.
    pub fn own_greeting(&self) -> Option<Message> {
        self.greeting.as_ref().map(under_own_id)
    }

    /// Queues the rest of the host's setting up, and returns the notifications that tell the host to list again.
    pub fn plan_replay(&mut self, now: Instant) -> Vec<Message> {
        let requests = self.level.iter().chain(self.subscriptions.values()).map(under_own_id);
        self.replay = self
            .confirmation
            .iter()
            .cloned()
            .chain(requests)
            .map(|message| Entry::new(message, Origin::Replay, now))
            .collect();
        self.listed.iter().map(|method| Message::notification(method, None)).collect()
    }
}

pub fn under_own_id(request: &Message) -> Message {
    request.with_id(Id::fresh().as_str())
}
