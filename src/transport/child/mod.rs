//! A server that is a program of ours: messages on its stdin and stdout, and its stderr in our log.

mod process;
mod stderr;

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::{Instrument, info};

use self::process::Process;
use self::stderr::Stderr;
use super::{Class, Command, Event, Failure, Post, Reporter, Step, too_large};
use crate::jsonrpc::{Line, Lines};
use crate::settings::Program;

/// How long the pipes of a program that has ended get to empty. Its own children may hold them open.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub struct Child {
    program: Program,
    limit: usize,
    reporter: Reporter,
    running: Option<Running>,
    /// One task for each process that is running or being stopped.
    supervisors: JoinSet<()>,
}

/// Dropping it stops the process.
struct Running {
    posts: mpsc::UnboundedSender<Post>,
    _wanted: oneshot::Sender<()>,
}

impl Child {
    pub(super) fn new(program: Program, limit: usize, reporter: Reporter) -> Self {
        Self { program, limit, reporter, running: None, supervisors: JoinSet::new() }
    }

    pub(super) fn perform(&mut self, command: Command) {
        match command {
            Command::Open { .. } => {
                let started = self.start();
                self.reporter.event(started.map_or_else(Event::OpenFailed, |()| Event::Opened));
            }
            Command::Send(post) => {
                let ticket = post.ticket;
                if self.running.as_ref().is_none_or(|running| running.posts.send(post).is_err()) {
                    self.reporter.step(ticket, unsent(&self.program));
                }
            }
            Command::Reset => self.running = None,
            Command::Abandon(_) | Command::Listen(_) => {}
        }
    }

    pub(super) async fn close(mut self) {
        self.running = None;
        self.supervisors.join_all().await;
    }

    fn start(&mut self) -> Result<(), Failure> {
        if self.running.as_ref().is_some_and(|running| !running.posts.is_closed()) {
            return Ok(());
        }
        let cannot = |error| Failure::new(Class::Unusable, format!("cannot start {}: {error:#}", self.program.command));
        let process = Process::start(&self.program).map_err(cannot)?;
        let ((posts, queue), (wanted, unwanted)) = (mpsc::unbounded_channel(), oneshot::channel());
        let supervisor =
            Supervisor { program: self.program.clone(), limit: self.limit, reporter: self.reporter.clone() };
        while self.supervisors.try_join_next().is_some() {}
        self.supervisors.spawn(supervisor.run(process, queue, unwanted).in_current_span());
        self.running = Some(Running { posts, _wanted: wanted });
        Ok(())
    }
}

fn unsent(program: &Program) -> Step {
    Step::Failed(Failure::new(Class::Unreachable, format!("{} has stopped reading its input", program.command)))
}

struct Supervisor {
    program: Program,
    limit: usize,
    reporter: Reporter,
}

impl Supervisor {
    async fn run(
        self,
        (mut process, stdin, stdout, stderr): process::Started,
        mut queue: mpsc::UnboundedReceiver<Post>,
        mut unwanted: oneshot::Receiver<()>,
    ) {
        let mut stderr = Stderr::drain(stderr, &self.program);
        let mut stdout = Lines::new(stdout, self.limit);
        let mut writing = None;
        let by_itself = tokio::select! {
            biased;
            _ = &mut unwanted => false,
            () = self.write(stdin, &mut queue, &mut writing) => true,
            () = self.read(&mut stdout) => true,
            _ = process.exited() => true,
        };
        if by_itself {
            let last_words = async { tokio::join!(process.exited(), self.read(&mut stdout), stderr.ended()) };
            let is_wanted =
                tokio::select! { biased; _ = unwanted => false, _ = timeout(LAST_WORDS, last_words) => true };
            if is_wanted {
                let fate = process.status().map_or("closed its pipes".to_owned(), |status| format!("ended ({status})"));
                self.reporter.event(Event::Closed(format!("{} {fate}{}", self.program.command, stderr.tail())));
            }
        }
        queue.close();
        for post in writing.into_iter().chain(std::iter::from_fn(|| queue.try_recv().ok())) {
            self.reporter.step(post.ticket, unsent(&self.program));
        }
        // It must not block on a full pipe while it shuts down.
        let discard = async { while let Ok(Some(_)) = stdout.next().await {} };
        let stop = process.stop();
        tokio::pin!(stop);
        tokio::select! { () = &mut stop => {}, () = discard => stop.await }
    }

    /// Writes until the pipe breaks. A post left in `writing` lacks its line end, so it was not read.
    async fn write(
        &self,
        mut stdin: ChildStdin,
        queue: &mut mpsc::UnboundedReceiver<Post>,
        writing: &mut Option<Post>,
    ) {
        while let Some(post) = queue.recv().await {
            let post = writing.insert(post);
            let mut line = bytes::Buf::chain(post.message.text().as_bytes(), &b"\n"[..]);
            if stdin.write_all_buf(&mut line).await.is_err() {
                return;
            }
            self.reporter.step(post.ticket, Step::Handed);
            *writing = None;
        }
    }

    async fn read(&self, stdout: &mut Lines<ChildStdout>) {
        while let Ok(Some(line)) = stdout.next().await {
            match line {
                Line::Message(message) => self.reporter.event(Event::Message(message)),
                Line::Invalid(_, start) => info!("skipped on stdout: {}", stderr::masked(&start, &self.program)),
                Line::TooLarge(outline) => self.reporter.event(Event::TooLarge(outline, too_large(self.limit))),
            }
            self.reporter.valve.opened().await;
        }
    }
}
