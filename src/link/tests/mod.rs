//! The machine on a clock of our own, with no socket.

mod eras;
mod recovery;
mod simulation;
mod standby;
mod startup;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::machine::Machine;
use super::standby::{Catalogue, Memory};
use super::{Output, Role, Status};
use crate::jsonrpc::Message;
use crate::settings::{DEFAULT_URL, Settings, parse_url};
use crate::transport::{Class, Command, Event, Failure, Post, Step};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn message(value: &Value) -> Message {
    Message::parse(value.to_string()).unwrap()
}

fn value(message: &Message) -> Value {
    serde_json::from_str(message.text()).unwrap()
}

fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

fn notice(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
}

fn hello() -> Value {
    request(0, "initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}))
}

fn call(id: u64) -> Value {
    request(id, "tools/call", json!({"name": "add_child", "arguments": {"n": id}}))
}

fn cancel(id: u64) -> Value {
    notice("cancelled", json!({"requestId": id}))
}

fn welcome() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "real"}})
}

fn discovered() -> Value {
    json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {"listChanged": true}}})
}

fn unreachable() -> Failure {
    Failure::new(Class::Unreachable, "not running")
}

/// An HTTP error, with a JSON-RPC error in its body if `code` is not 0.
fn refusal(class: Class, status: u16, code: i64) -> Failure {
    let reply = (code != 0).then(|| Message::failure("null", code, "refused"));
    Failure { class, cause: format!("HTTP {status}"), status: Some(status), reply }
}

#[derive(Clone, Default)]
struct InMemory(Arc<Mutex<Catalogue>>);

impl Memory for InMemory {
    fn load(&self) -> Catalogue {
        self.0.lock().unwrap().clone()
    }

    fn save(&self, catalogue: &Catalogue) {
        *self.0.lock().unwrap() = catalogue.clone();
    }
}

/// Plays the host, the transport and the clock.
struct Rig {
    machine: Machine,
    now: Instant,
    statuses: Vec<Status>,
}

impl Rig {
    fn with(role: Role, memory: &InMemory, adjust: impl FnOnce(&mut Settings)) -> Self {
        let (mut settings, now) = (Settings::new(parse_url(DEFAULT_URL).unwrap()), Instant::now());
        adjust(&mut settings);
        Self { machine: Machine::new(&settings, role, Box::new(memory.clone()), now), now, statuses: Vec::new() }
    }

    fn bridge(adjust: impl FnOnce(&mut Settings)) -> Self {
        Self::with(Role::Bridge, &InMemory::default(), adjust)
    }

    /// Connected, with the handshake done and forgotten.
    fn in_session(mut self) -> Self {
        self.host(hello());
        self.host(notice("initialized", json!({})));
        self.shake_hands("first");
        self.told();
        self
    }

    /// Lets the connection and the handshake that are due succeed.
    fn shake_hands(&mut self, session: &'static str) {
        self.open();
        let greeting = self.expect("initialize");
        self.step(&greeting, Step::Accepted(Some(http::HeaderValue::from_static(session))));
        self.succeed(&greeting, welcome());
        let confirmation = self.expect("notifications/initialized");
        self.step(&confirmation, Step::Accepted(None));
    }

    fn host(&mut self, value: Value) {
        self.machine.submit(message(&value), self.now);
    }

    fn event(&mut self, event: Event) {
        self.machine.event(event, self.now);
    }

    fn step(&mut self, post: &Post, step: Step) {
        self.event(Event::Exchange(post.ticket, step));
    }

    fn succeed(&mut self, post: &Post, result: Value) {
        self.step(post, Step::Message(Message::success(post.message.id().unwrap(), &result.to_string())));
        self.step(post, Step::Ended);
    }

    fn refuse(&mut self, post: &Post, failure: Failure) {
        self.step(post, Step::Failed(failure));
    }

    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.machine.deadline().filter(|deadline| *deadline <= end) {
            self.now = self.now.max(deadline);
            self.machine.tick(self.now);
            assert_ne!(self.machine.deadline(), Some(deadline), "a deadline that stays due would spin");
        }
        self.now = end;
    }

    /// Whether it has asked to connect since the last look, and if so whether with a person at hand.
    fn attempt(&mut self) -> Option<bool> {
        let at = self.machine.commands.iter().position(|command| matches!(command, Command::Open { .. }))?;
        Some(matches!(self.machine.commands.remove(at), Command::Open { attended: true }))
    }

    #[track_caller]
    fn open(&mut self) {
        assert!(self.attempt().is_some(), "no attempt to connect");
        self.event(Event::Opened);
    }

    #[track_caller]
    fn fail_to_open(&mut self) {
        assert!(self.attempt().is_some(), "no attempt to connect");
        self.event(Event::OpenFailed(unreachable()));
    }

    /// What it has sent since the last look.
    fn sent(&mut self) -> Vec<Post> {
        let sends = self.machine.commands.extract_if(.., |command| matches!(command, Command::Send(_)));
        sends.filter_map(|command| if let Command::Send(post) = command { Some(post) } else { None }).collect()
    }

    #[track_caller]
    fn expect(&mut self, method: &str) -> Post {
        let mut sent = self.sent();
        assert_eq!(sent.iter().map(|post| post.message.method().unwrap_or("reply")).collect::<Vec<_>>(), [method]);
        sent.remove(0)
    }

    /// Sends a request as the host, and returns it as it went out.
    #[track_caller]
    fn send(&mut self, request: Value) -> Post {
        let method = request["method"].as_str().unwrap().to_owned();
        self.host(request);
        self.expect(&method)
    }

    fn has_abandoned(&self, post: &Post) -> bool {
        self.machine
            .commands
            .iter()
            .any(|command| matches!(command, Command::Abandon(ticket) if *ticket == post.ticket))
    }

    /// What the host has been told since the last look.
    fn told(&mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        for output in self.machine.outputs.drain(..) {
            match output {
                Output::Message(message) => messages.push(value(&message)),
                Output::Status(status) => self.statuses.push(status),
            }
        }
        messages
    }

    #[track_caller]
    fn told_one(&mut self) -> Value {
        let mut told = self.told();
        assert_eq!(told.len(), 1, "{told:?}");
        told.remove(0)
    }

    /// The text of the one error that the host has been told.
    #[track_caller]
    fn error(&mut self) -> String {
        self.told_one()["error"]["message"].as_str().unwrap().to_owned()
    }
}
