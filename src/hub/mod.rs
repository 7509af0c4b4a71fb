//! `serve`: stdio on one side, many links on the other.
//!
//! [`router`] makes every decision. This file is the task that does its I/O.

mod aql;
mod item;
mod member;
mod names;
mod outbox;
mod resources;
mod router;
mod tools;

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep_until};
use tracing::{error, warn};

use self::member::Member;
use self::outbox::{Action, Key};
use self::router::Router;
pub use self::tools::{Preview, only_reads};
use crate::config::{Problem, Update};
use crate::link::{self, Link, Output, Role, Status};
use crate::stdio;
use crate::valve::Valve;

/// The host is not read while this many of its requests wait for a server's list.
const MOST_HELD: usize = 1024;
/// After the end of input, the time for calls to finish. A program must be gone within 3 s, and may take 1.8 s to stop.
const PROGRAM_LIMIT: Duration = Duration::from_millis(1100);

/// Serves until the host ends its input or stops us.
pub async fn run(limit: usize, first: Update, changes: mpsc::Receiver<Update>) {
    let (mut input, output) = stdio::open(limit);
    let (reporter, events) = mpsc::unbounded_channel();
    let mut hub = Hub {
        router: Router::new(Instant::now()),
        links: HashMap::new(),
        closing: JoinSet::new(),
        reporter,
        events,
        output: output.clone(),
        actions: Vec::new(),
        full: None,
        problems: Vec::new(),
    };
    let serve = async {
        hub.update(first);
        hub.serve(&mut input, changes).await;
        hub.finish().await;
    };
    let was_stopped = stdio::until_stopped(&output, serve).await.is_none();
    hub.stop(|_| true);
    hub.closing.join_all().await;
    stdio::part(&output, was_stopped).await;
}

struct Hub {
    router: Router,
    links: HashMap<Key, Link>,
    closing: JoinSet<()>,
    reporter: mpsc::UnboundedSender<(Key, Output)>,
    events: mpsc::UnboundedReceiver<(Key, Output)>,
    output: stdio::Output,
    actions: Vec<Action>,
    /// The intake of a link that was full when it was last sent something.
    full: Option<Valve>,
    /// Those that have been logged.
    problems: Vec<Problem>,
}

impl Hub {
    async fn serve(&mut self, input: &mut stdio::Input, mut changes: mpsc::Receiver<Update>) {
        loop {
            self.carry_out();
            let full = &mut self.full;
            let next = async {
                if let Some(intake) = full {
                    intake.opened().await;
                }
                *full = None;
                input.next().await
            };
            tokio::select! {
                biased;
                // Unconstrained, so that each turn empties the queue however much the links put in.
                Some((key, output)) = unconstrained(self.events.recv()) => self.handle(key, output),
                Some(update) = changes.recv() => self.update(update),
                () = wake_at(self.router.deadline()) => self.router.at(Instant::now()).resume(),
                message = next, if self.router.held() < MOST_HELD => match message {
                    Some(message) => self.router.at(Instant::now()).on_host(message),
                    None => return,
                },
            }
        }
    }

    /// Answers what the host has asked before it ended its input, and stops each server when it is done or late.
    async fn finish(&mut self) {
        self.router.end_input();
        while self.router.held() > 0 {
            self.turn(None).await;
        }
        let since = Instant::now();
        let limit =
            |it: &Member| since + if it.server.settings.program.is_some() { PROGRAM_LIMIT } else { link::FINISH_LIMIT };
        loop {
            self.stop(|member| !member.is_busy() || limit(member) <= Instant::now());
            let Some(next) = self.router.members().iter().map(limit).min() else { return };
            self.turn(Some(next)).await;
        }
    }

    /// Waits for one thing to happen, other than input.
    async fn turn(&mut self, limit: Option<Instant>) {
        self.carry_out();
        tokio::select! {
            Some((key, output)) = unconstrained(self.events.recv()) => self.handle(key, output),
            () = wake_at(self.router.deadline().into_iter().chain(limit).min()) => self.router.at(Instant::now()).resume(),
        }
    }

    fn stop(&mut self, is_due: impl Fn(&Member) -> bool) {
        self.router.stop(is_due);
        self.carry_out();
    }

    fn handle(&mut self, key: Key, output: Output) {
        let router = self.router.at(Instant::now());
        match output {
            Output::Message(message) => router.on_server(key, message),
            Output::Status(Status::Ready(reply)) => router.on_ready(key, reply.result().unwrap_or("{}")),
            Output::Status(Status::Down(_)) => router.on_down(key),
            Output::Status(_) => {}
        }
    }

    fn update(&mut self, Update { servers, problems, refresh }: Update) {
        problems.iter().filter(|problem| !self.problems.contains(problem)).for_each(|problem| warn!("{problem}"));
        self.problems = problems;
        // The link of a lazy server would only list from memory again, so it starts afresh with none.
        let is_asleep =
            |member: &Member| member.server.lazy && !member.is_ready && refresh.contains(&member.server.name);
        self.router.members().iter().filter(|it| is_asleep(it)).for_each(|it| link::forget(&it.server.settings));
        self.router.at(Instant::now()).stop(is_asleep);
        self.router.configure(servers);
        self.router.refresh(&refresh);
    }

    fn carry_out(&mut self) {
        let mut actions = std::mem::take(&mut self.actions);
        self.router.swap_actions(&mut actions);
        let mut has_started = false;
        for action in actions.drain(..) {
            match action {
                Action::ToHost(message) => self.output.send(message),
                Action::ToServer(key, message) => {
                    let Some(link) = self.links.get(&key) else { continue };
                    link.send(message);
                    if link.intake().is_shut() {
                        self.full = Some(link.intake().clone());
                    }
                }
                Action::Start(key) => {
                    self.start(key);
                    has_started = true;
                }
                Action::Stop(key) => {
                    while self.closing.try_join_next().is_some() {}
                    let Some(link) = self.links.remove(&key) else { continue };
                    self.closing.spawn(async move { link.close().await });
                }
            }
        }
        self.actions = actions;
        if has_started {
            self.carry_out();
        }
    }

    fn start(&mut self, key: Key) {
        let Some(Member { server, span, .. }) = self.router.members().iter().find(|it| it.key == key) else { return };
        let _named = span.clone().entered();
        let reporter = self.reporter.clone();
        let sink = move |output| drop(reporter.send((key, output)));
        match Link::start(&server.settings, Role::Hub { lazy: server.lazy }, self.output.valve().clone(), sink) {
            Ok(link) => {
                self.links.insert(key, link);
                // The link of a lazy server answers from memory by itself.
                if let Some(greeting) = (!server.lazy).then(|| link::remembered_greeting(&server.settings)).flatten() {
                    self.router.remember(key, greeting);
                }
            }
            Err(cause) => {
                error!("cannot be used: {cause:#}");
                self.router.stop(|member| member.key == key);
                self.router.resume();
            }
        }
    }
}

async fn wake_at(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests;
