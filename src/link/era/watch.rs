//! `subscriptions/listen` streams over HTTP, which are opened again after a drop.

use std::time::Duration;

use tokio::time::Instant;

use super::Flow;
use crate::jsonrpc::Id;
use crate::transport::{Class, Command, Post, Step, Ticket, WATCH_INTERVAL, backoff};

/// A stream that lasted this long wipes out the failures before it.
const STABLE: Duration = Duration::from_secs(5);

struct Watch {
    post: Post,
    /// When the server last accepted it.
    opened: Option<Instant>,
    failures: u32,
    reopen_at: Option<Instant>,
}

pub struct Watches {
    streams: Vec<Watch>,
    /// `--wait`
    is_watchful: bool,
}

impl Watches {
    pub fn new(is_watchful: bool) -> Self {
        Self { streams: Vec::new(), is_watchful }
    }

    pub fn add(&mut self, post: Post) {
        self.streams.push(Watch { post, opened: None, failures: 0, reopen_at: None });
    }

    pub fn remove(&mut self, ticket: Ticket) {
        self.streams.retain(|watch| watch.post.ticket != ticket);
    }

    /// Returns the step, unless it is a drop that we will mend.
    pub fn step(&mut self, ticket: Ticket, step: Step, now: Instant) -> Option<Step> {
        let Some(watch) = self.streams.iter_mut().find(|watch| watch.post.ticket == ticket) else { return Some(step) };
        // A host can be told that its stream has ended. For a stream of ours there is nobody to tell.
        let is_ours = watch.post.message.id().is_some_and(Id::is_own);
        let is_drop = match &step {
            Step::Accepted(_) => {
                watch.opened = Some(now);
                return Some(step);
            }
            Step::Message(message) if message.method().is_none() && is_ours && message.result().is_some() => {
                return None;
            }
            Step::Message(message) if message.method().is_none() => false,
            Step::Ended => true,
            Step::Failed(failure) => {
                let passes = failure.class.may_pass();
                if is_ours {
                    passes || failure.class == Class::Unauthorized
                } else {
                    passes && (watch.opened.is_some() || watch.failures > 0)
                }
            }
            _ => return Some(step),
        };
        if !is_drop {
            self.remove(ticket);
            return Some(step);
        }
        let was_stable = watch.opened.take().is_some_and(|opened| now - opened >= STABLE);
        watch.failures = if was_stable { 1 } else { watch.failures + 1 };
        let is_awaited = self.is_watchful && matches!(&step, Step::Failed(failure) if failure.is_absence());
        watch.reopen_at = Some(now + if is_awaited { WATCH_INTERVAL } else { backoff(watch.failures - 1) });
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.streams.iter().filter_map(|watch| watch.reopen_at).min()
    }

    pub fn tick(&mut self, flow: &mut Flow) {
        for watch in &mut self.streams {
            if watch.reopen_at.take_if(|at| *at <= flow.now).is_some() {
                flow.down.push_back(Command::Send(watch.post.clone()));
            }
        }
    }
}
