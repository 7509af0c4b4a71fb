//! The host's side: JSON-RPC lines on stdin and stdout, and the ways in which a host tells us to stop.

#[cfg_attr(unix, path = "polled.rs")]
#[cfg_attr(not(unix), path = "threaded.rs")]
mod descriptors;
mod output;

use std::time::Duration;

use tracing::warn;

pub use self::output::Output;
use crate::jsonrpc::{Kind, Line, Lines, Message, code};
use crate::transport::too_large;

/// How many more answers we take on for a host that is not reading the ones that it has.
const MOST_UNREAD: u32 = 256;
/// How long a host that has told us to stop gets to read our last lines.
const PARTING_LIMIT: Duration = Duration::from_millis(200);

pub struct Input {
    lines: Lines<descriptors::Reader>,
    limit: usize,
    output: Output,
    unread: u32,
}

/// Takes over stdin and stdout. `limit` is the size of the largest message, in bytes.
pub fn open(limit: usize) -> (Input, Output) {
    let output = Output::start();
    let lines = Lines::new(descriptors::reader(), limit);
    (Input { lines, limit, output: output.clone(), unread: 0 }, output)
}

impl Input {
    /// The host's next message, or `None` at the end of input. Lines that are no message are answered here.
    ///
    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            if self.unread >= MOST_UNREAD || !self.output.valve().is_shut() {
                self.output.valve().opened().await;
                self.unread = 0;
            }
            let line = self.lines.next().await.inspect_err(|error| warn!("cannot read stdin: {error}")).ok()??;
            let needs_no_answer = matches!(&line, Line::Message(message) if matches!(message.kind(), Kind::Response | Kind::Notification));
            self.unread += u32::from(!needs_no_answer);
            match line {
                Line::Message(message) => return Some(message),
                Line::Invalid(invalid, _) => self.output.send(invalid.reply()),
                Line::TooLarge(outline) => {
                    let cause = format!("Not sent: {}", too_large(self.limit));
                    warn!("{cause}");
                    let id = outline.as_ref().and_then(Message::id).unwrap_or("null");
                    let error = Message::failure(id, code::BRIDGE, &cause);
                    match outline.as_ref().map(Message::kind) {
                        // It is the server that waits for this one.
                        Some(Kind::Response) => return Some(error),
                        Some(Kind::Notification) => {}
                        _ => self.output.send(error),
                    }
                }
            }
        }
    }
}

/// Runs `serving` until it ends (`Some`), or until the host stops us with a signal or by closing stdout (`None`).
pub async fn until_stopped<T>(output: &Output, serving: impl Future<Output = T>) -> Option<T> {
    // In a task of its own, so that it is not polled again for each message.
    let output = output.clone();
    let signal = signal();
    let mut stopped = tokio::spawn(async move {
        tokio::select! { () = signal => {}, () = output.closed() => {} }
    });
    let outcome = tokio::select! { biased; _ = &mut stopped => None, outcome = serving => Some(outcome) };
    stopped.abort();
    outcome
}

/// Waits until the host has all of our output: for a moment if it has told us to stop, else until it does.
pub async fn part(output: &Output, was_stopped: bool) {
    if was_stopped {
        tokio::time::timeout(PARTING_LIMIT, output.flushed()).await.ok();
    } else {
        until_stopped(output, output.flushed()).await;
    }
}

/// Listens from the moment of the call.
#[cfg(unix)]
pub fn signal() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
    let mut signals: Vec<_> = kinds.into_iter().filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(move |context| {
        let is_raised = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
        if is_raised { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    })
}

#[cfg(not(unix))]
pub async fn signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
