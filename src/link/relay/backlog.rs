//! Messages that wait to be sent, in the order in which the host wrote them.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::jsonrpc::{Id, Message};
use crate::transport::Ticket;

const MOST_ENTRIES: usize = 16384;
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Host,
    /// Ours, to set up a new session as the host had set up the old one.
    Replay,
    /// Ours, to learn whether the session is alive.
    Probe,
}

/// One line's worth of message, from its arrival to its answer.
pub struct Entry {
    pub ticket: Ticket,
    pub message: Message,
    pub origin: Origin,
    /// The requests in it that are still owed an answer.
    pub awaited: Vec<Id>,
    pub since: Instant,
    /// A person is behind it, so it may open a browser.
    pub attended: bool,
    /// The failed attempts to connect, the lost sessions and the other refusals that it has waited out.
    pub attempts: u32,
    pub losses: u32,
    pub refusals: u32,
}

impl Entry {
    pub fn new(message: Message, origin: Origin, since: Instant) -> Self {
        let awaited = message.request_ids().collect();
        let ticket = Ticket::fresh();
        Self { ticket, message, origin, awaited, since, attended: false, attempts: 0, losses: 0, refusals: 0 }
    }

    pub fn is_greeting(&self) -> bool {
        self.message.is("initialize")
    }

    pub fn is_confirmation(&self) -> bool {
        self.message.is("notifications/initialized")
    }

    pub fn is_endless(&self) -> bool {
        self.message.is("subscriptions/listen")
    }

    /// The method and id, for a log.
    pub fn label(&self) -> String {
        let label = |part: &Message| format!("{} {}", part.method().unwrap_or("reply"), part.id().unwrap_or_default());
        self.message.parts().iter().map(|part| label(part).trim_end().to_owned()).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Default)]
pub struct Backlog {
    entries: VecDeque<Entry>,
    bytes: usize,
}

impl Backlog {
    /// Puts a new entry at the end, and one that was refused back in its place.
    pub fn insert(&mut self, entry: Entry) {
        self.bytes += entry.message.text().len();
        self.entries.insert(self.entries.partition_point(|earlier| earlier.ticket <= entry.ticket), entry);
    }

    pub fn remove(&mut self, at: usize) -> Option<Entry> {
        let entry = self.entries.remove(at)?;
        self.bytes -= entry.message.text().len();

        Some(entry)
    }

    pub fn take_if(&mut self, which: impl Fn(&Entry) -> bool) -> VecDeque<Entry> {
        let (taken, kept): (VecDeque<_>, _) = self.entries.drain(..).partition(which);
        self.entries = kept;
        self.bytes -= taken.iter().map(|entry| entry.message.text().len()).sum::<usize>();

        taken
    }

    /// One large message does not fill it, or its own cancellation could not be read.
    pub fn is_full(&self) -> bool {
        self.entries.len() >= MOST_ENTRIES || (self.bytes >= MOST_BYTES && self.entries.len() > 1)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn front(&self) -> Option<&Entry> {
        self.entries.front()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut()
    }
}
