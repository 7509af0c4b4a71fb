//! `subscriptions/listen` streams over HTTP, which are opened again after a drop.

use std::time::Duration;

use tokio::time::Instant;

use super::Flow;
use crate::jsonrpc::Id;
use crate::transport::{Class, Command, Post, Step, Ticket, backoff};

/// A stream that lasted this long wipes out the failures before it.
const STABLE: Duration = Duration::from_secs(5);

struct Watch {
    post: Post,
    /// When the server last accepted it.
    opened: Option<Instant>,
    failures: u32,
    reopen_at: Option<Instant>,
}

#[derive(Default)]
pub struct Watches(Vec<Watch>);

impl Watches {
    pub fn add(&mut self, post: Post) {
        self.0.push(Watch { post, opened: None, failures: 0, reopen_at: None });
    }

    pub fn remove(&mut self, ticket: Ticket) {
        self.0.retain(|watch| watch.post.ticket != ticket);
    }

    /// Returns the step, unless it is a drop that we will mend.
    pub fn step(&mut self, ticket: Ticket, step: Step, now: Instant) -> Option<Step> {
        let Some(watch) = self.0.iter_mut().find(|watch| watch.post.ticket == ticket) else { return Some(step) };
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
                let passes = matches!(failure.class, Class::Unreachable | Class::Unknown | Class::Throttled(_));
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
        watch.reopen_at = Some(now + backoff(watch.failures - 1));
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.iter().filter_map(|watch| watch.reopen_at).min()
    }

    pub fn tick(&mut self, flow: &mut Flow) {
        for watch in &mut self.0 {
            if watch.reopen_at.take_if(|at| *at <= flow.now).is_some() {
                flow.down.push_back(Command::Send(watch.post.clone()));
            }
        }
    }
}
