//! Messages that have been handed to the transport.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use tokio::time::Instant;

use super::backlog::Entry;
use super::questions::Questions;
use crate::jsonrpc::{Id, Message};
use crate::transport::{Failure, Ticket};

/// Each one may hold a socket, and macOS allows a process 256 descriptors.
const MOST_FLIGHTS: usize = 200;
const MOST_BYTES: usize = 128 << 20;
/// The lead that keeps a message first at the server, when no response head has shown that it arrived.
const HEAD_START: Duration = Duration::from_millis(10);
/// How long a message that the server does not read may hold up the next.
const UNWRITTEN_PATIENCE: Duration = Duration::from_secs(12);

pub enum Stage {
    Sending,
    /// A layer below has not let it go yet.
    Held,
    Written(Instant),
    Accepted,
    /// Its reply can only come on the session's shared channel.
    Handed,
    /// Refused; a probe will tell whether for a lost session.
    Suspect(Failure),
}

pub struct Flight {
    pub entry: Entry,
    pub stage: Stage,
    /// Which session it was sent in.
    pub generation: u64,
    pub sent: Instant,
    /// When its time limit last started to run.
    pub clock: Instant,
    /// Whether its response is a stream that has begun.
    pub is_streaming: bool,
    /// The host's cancellations of it, which must not overtake it.
    pub cancellations: Vec<Message>,
}

impl Flight {
    pub fn new(entry: Entry, generation: u64, now: Instant) -> Self {
        Self {
            entry,
            stage: Stage::Sending,
            generation,
            sent: now,
            clock: now,
            is_streaming: false,
            cancellations: Vec::new(),
        }
    }

    /// Until when a later message could still overtake it; `None` once the server has shown that it has it.
    pub fn may_be_overtaken_until(&self) -> Option<Instant> {
        match self.stage {
            Stage::Sending | Stage::Held => Some(self.sent + UNWRITTEN_PATIENCE),
            Stage::Written(at) => Some(at + HEAD_START),
            _ => None,
        }
    }

    /// Whether the server may be waiting for the host before it answers this.
    pub fn is_held_up_by(&self, questions: &Questions) -> bool {
        questions.any_via(self.entry.ticket)
            || (matches!(self.stage, Stage::Handed) && questions.any_shared_since(self.sent))
    }

    /// Nothing more is owed to the host for it, nor to the server.
    pub fn is_settled(&self) -> bool {
        self.entry.awaited.is_empty() && self.cancellations.is_empty()
    }

    pub fn is_suspect(&self) -> bool {
        matches!(self.stage, Stage::Suspect(_))
    }
}

#[derive(Default)]
pub struct Flights(Vec<Flight>);

impl Flights {
    pub fn get(&self, ticket: Ticket) -> Option<&Flight> {
        self.0.iter().rfind(|flight| flight.entry.ticket == ticket)
    }

    pub fn find(&mut self, ticket: Ticket) -> Option<&mut Flight> {
        self.0.iter_mut().rfind(|flight| flight.entry.ticket == ticket)
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<Flight> {
        Some(self.0.remove(self.0.iter().rposition(|flight| flight.entry.ticket == ticket)?))
    }

    pub fn take_if(&mut self, mut which: impl FnMut(&Flight) -> bool) -> Vec<Flight> {
        self.0.extract_if(.., |flight| which(flight)).collect()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MOST_FLIGHTS
            || self.0.iter().map(|flight| flight.entry.message.text().len()).sum::<usize>() >= MOST_BYTES
    }

    /// The flight that awaits `reply`, and which of its requests. The exchange that brought it has the first claim.
    pub fn awaiting(&self, reply: &Message, via: Option<Ticket>) -> Option<(Ticket, usize)> {
        let id = reply.id().unwrap_or("null");
        let search = |flight: &Flight, fits: &dyn Fn(&Id) -> bool| {
            Some((flight.entry.ticket, flight.entry.awaited.iter().position(fits)?))
        };
        let own = via.and_then(|ticket| self.get(ticket));
        own.and_then(|flight| {
            search(flight, &|own| own.as_str() == id).or_else(|| search(flight, &|own| reply.answers(own)))
        })
        .or_else(|| self.0.iter().find_map(|flight| search(flight, &|own| own.as_str() == id)))
        .or_else(|| self.0.iter().find_map(|flight| search(flight, &|own| own.matches(id))))
    }
}

impl Deref for Flights {
    type Target = Vec<Flight>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Flights {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
