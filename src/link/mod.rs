//! One server as a dependable endpoint: give it messages, and each request gets exactly one answer.
//!
//! [`machine`] makes every decision, from events and the time. This file is the task that does its I/O.

mod client;
mod era;
pub mod identity;
mod list;
mod machine;
mod relay;
mod standby;

use std::time::Duration;

use anyhow::Result;
use tokio::sync::{mpsc, oneshot};
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

pub use self::client::Client;
pub use self::list::List;
use self::machine::Machine;
use self::standby::CatalogueFile;
pub use self::standby::{forget, remembered_greeting};
use crate::jsonrpc::Message;
use crate::settings::Settings;
use crate::transport::{Event, Failure, Reporter, Transport};
use crate::valve::Valve;

/// How long requests get to finish after the end of input.
pub const FINISH_LIMIT: Duration = Duration::from_secs(30);

/// Whom a link serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Bridge,
    /// One server of many: it is kept connected, and holds up no list. A lazy one starts on its first call.
    Hub {
        lazy: bool,
    },
    /// A command, which may open a browser for a sign-in only if `attended`.
    Command {
        attended: bool,
    },
}

#[derive(Debug)]
pub enum Output {
    Message(Message),
    Status(Status),
}

#[derive(Clone, Debug)]
pub enum Status {
    Connected,
    /// The handshake is complete, and this was the reply to `initialize`. Comes again after each outage.
    Ready(Message),
    /// An attempt to connect or to shake hands has failed.
    Down(Failure),
    SigningIn,
    /// The server never came, and the link tries no more.
    GaveUp,
}

enum Input {
    Message(Message),
    Finish(oneshot::Sender<()>),
    Describe(oneshot::Sender<(&'static str, String)>),
    Close(oneshot::Sender<()>),
}

/// Dropping it closes the link in the background.
pub struct Link {
    inputs: mpsc::UnboundedSender<Input>,
    intake: Valve,
}

impl Link {
    /// Starts connecting. Nothing more is read from the server while `valve` is shut.
    pub fn start(
        settings: &Settings,
        role: Role,
        valve: Valve,
        sink: impl FnMut(Output) + Send + 'static,
    ) -> Result<Self> {
        let (inputs, input_queue) = mpsc::unbounded_channel();
        let (events, event_queue) = mpsc::unbounded_channel();
        let intake = Valve::default();
        let driver = Driver {
            transport: Transport::new(settings, Reporter { events, valve })?,
            machine: Machine::new(settings, role, Box::new(CatalogueFile::of(settings)), Instant::now()),
            intake: intake.clone(),
            finishing: None,
            sink,
        };
        tokio::spawn(driver.run(input_queue, event_queue).in_current_span());
        Ok(Self { inputs, intake })
    }

    pub fn send(&self, message: Message) {
        self.inputs.send(Input::Message(message)).ok();
    }

    /// Shut while the backlog is full.
    pub fn intake(&self) -> &Valve {
        &self.intake
    }

    /// The name of the transport, and the protocol version that the server speaks on it.
    pub async fn route(&self) -> (&'static str, String) {
        self.ask(Input::Describe).await.unwrap_or_default()
    }

    /// The host has no more to say: waits for what is in flight, up to a limit.
    pub async fn finish(&self) {
        timeout(FINISH_LIMIT, self.ask(Input::Finish)).await.ok();
    }

    /// Fails what is still in flight, and ends the session or the program.
    pub async fn close(&self) {
        self.ask(Input::Close).await;
    }

    async fn ask<T>(&self, input: impl FnOnce(oneshot::Sender<T>) -> Input) -> Option<T> {
        let (reply, replied) = oneshot::channel();
        self.inputs.send(input(reply)).ok()?;
        replied.await.ok()
    }
}

struct Driver<S> {
    machine: Machine,
    transport: Transport,
    intake: Valve,
    finishing: Option<oneshot::Sender<()>>,
    sink: S,
}

impl<S: FnMut(Output)> Driver<S> {
    async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<Input>, mut events: mpsc::UnboundedReceiver<Event>) {
        let timer = sleep(Duration::ZERO);
        tokio::pin!(timer);
        let mut is_armed = false;
        let closed = loop {
            self.carry_out();
            // A timer that is too early costs one idle turn. Moving it costs a system call, on every message.
            if let Some(deadline) = self.machine.deadline().filter(|deadline| !is_armed || *deadline < timer.deadline())
            {
                timer.as_mut().reset(deadline);
                is_armed = true;
            }
            tokio::select! {
                            biased;
                            // Unconstrained, so that each turn empties the queues however much the sources put in.
            Some(event) = unconstrained(events.recv()) => self.machine.event(event, Instant::now()),
                            () = &mut timer, if is_armed => {
                                is_armed = false;
                                self.machine.tick(Instant::now());
                            }
                            input = unconstrained(inputs.recv()) => match input {
                                Some(Input::Message(message)) => self.machine.submit(message, Instant::now()),
                                Some(Input::Finish(finished)) => {
                                    self.finishing = Some(finished);
                                    self.machine.end_input(Instant::now());
                                }
                                Some(Input::Describe(reply)) => drop(reply.send((self.transport.name(), self.machine.version()))),
                                Some(Input::Close(closed)) => break Some(closed),
                                None => break None,
                            },
                        }
        };
        let stamp = self.machine.close(Instant::now());
        self.carry_out();
        self.intake.set_shut(false);
        self.transport.close(stamp).await;
        closed.map(|closed| closed.send(()));
    }

    fn carry_out(&mut self) {
        self.machine.outputs.drain(..).for_each(&mut self.sink);
        self.machine.commands.drain(..).for_each(|command| self.transport.perform(command));
        self.intake.set_shut(self.machine.is_full());
        if let Some(finished) = self.finishing.take_if(|_| self.machine.is_idle()) {
            finished.send(()).ok();
        }
    }
}

#[cfg(test)]
mod tests;
