//! All of a link's decisions, with no I/O. From the host down:
//!
//! - `standby` answers for a server that is away;
//! - `relay` holds the backlog, the requests in flight and the session;
//! - `translator` makes a modern server look like a legacy one;
//! - `mirror` binds modern messages to HTTP.

use tokio::time::Instant;

use super::era::{Flow, Layer, Mirror, Translator};
use super::relay::{Policy, Relay};
use super::standby::{Memory, Standby};
use super::{Output, Role};
use crate::jsonrpc::Message;
use crate::settings::Settings;
use crate::transport::{Command, Event, Stamp};

pub struct Machine {
    standby: Standby,
    relay: Relay,
    translator: Translator,
    mirror: Mirror,
    /// What has come out of the translator, and out of the mirror.
    upper: Flow,
    lower: Flow,
    pub outputs: Vec<Output>,
    pub commands: Vec<Command>,
}

impl Machine {
    pub fn new(settings: &Settings, role: Role, memory: Box<dyn Memory>, now: Instant) -> Self {
        let mut machine = Self {
            standby: Standby::new(settings.wait, role, memory),
            relay: Relay::new(Policy::new(settings, role), now),
            translator: Translator::new(settings.protocol),
            mirror: Mirror::new(settings),
            upper: Flow::new(now),
            lower: Flow::new(now),
            outputs: Vec::new(),
            commands: Vec::new(),
        };
        machine.settle();
        machine
    }

    pub fn submit(&mut self, message: Message, now: Instant) {
        self.set_time(now);
        self.standby.submit(message, &mut self.relay, &mut self.outputs);
        self.settle();
    }

    pub fn event(&mut self, event: Event, now: Instant) {
        self.set_time(now);
        self.mirror.event(event, &mut self.lower);
        self.settle();
    }

    pub fn tick(&mut self, now: Instant) {
        self.set_time(now);
        self.standby.tick(&mut self.relay, &mut self.outputs);
        self.relay.tick();
        self.translator.tick(&mut self.upper);
        self.mirror.tick(&mut self.lower);
        self.settle();
    }

    /// When [`Self::tick`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let layers =
            [self.standby.deadline(), self.relay.deadline(), self.translator.deadline(), self.mirror.deadline()];
        layers.into_iter().flatten().min()
    }

    pub fn end_input(&mut self, now: Instant) {
        self.set_time(now);
        self.relay.end_input();
        self.settle();
    }

    /// Fails all that is unanswered, and returns the session that is left to end.
    pub fn close(&mut self, now: Instant) -> Stamp {
        self.set_time(now);
        let stamp = self.relay.close();
        self.settle();
        stamp
    }

    /// The protocol version on the server's side.
    pub fn version(&self) -> String {
        self.translator.version().or(self.relay.version()).unwrap_or_default().to_owned()
    }

    pub fn is_full(&self) -> bool {
        self.relay.is_full()
    }

    pub fn is_idle(&self) -> bool {
        self.relay.is_idle()
    }

    fn set_time(&mut self, now: Instant) {
        (self.relay.now, self.upper.now, self.lower.now) = (now, now, now);
    }

    /// Passes things between the layers until all are at rest.
    fn settle(&mut self) {
        loop {
            if let Some(event) = self.upper.up.pop_front() {
                self.relay.splits_batches = self.translator.version().is_some();
                self.relay.event(event);
            } else if let Some(output) = self.relay.outputs.pop_front() {
                self.standby.output(output, &mut self.relay, &mut self.outputs);
            } else if let Some(command) = self.upper.down.pop_front() {
                self.mirror.command(command, &mut self.lower);
            } else if let Some(command) = self.relay.commands.pop_front() {
                self.translator.command(command, &mut self.upper);
            } else if let Some(event) = self.lower.up.pop_front() {
                self.translator.event(event, &mut self.upper);
            } else if !self.relay.advance() {
                return self.commands.extend(self.lower.down.drain(..));
            }
        }
    }
}
