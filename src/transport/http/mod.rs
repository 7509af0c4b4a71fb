//! Streamable HTTP and HTTP+SSE, and finding out which of them a server speaks.

mod body;
pub mod client;
mod peer;
mod refusal;
mod route;
mod sse;
mod stall;
mod streamable;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use self::peer::Peer;
use self::route::Router;
use super::{Command, Event, Reporter, Stamp, Step, Task, Ticket};
use crate::settings::Settings;

/// A stuck server must not delay our exit.
const GOODBYE_LIMIT: Duration = Duration::from_millis(600);

pub struct Http {
    router: Arc<Router>,
    opening: Option<Task>,
    listening: Option<Task>,
    exchanges: Vec<(Ticket, Task)>,
}

impl Http {
    pub(super) fn new(settings: &Settings, reporter: Reporter) -> Result<Self> {
        let router = Arc::new(Router::new(Peer::new(settings, reporter)?));
        Ok(Self { router, opening: None, listening: None, exchanges: Vec::new() })
    }

    pub(super) fn name(&self) -> &'static str {
        if self.router.is_sse() { "HTTP+SSE" } else { "Streamable HTTP" }
    }

    pub(super) fn perform(&mut self, command: Command) {
        let router = self.router.clone();
        match command {
            Command::Open { attended } => {
                self.opening = Some(Task::spawn(async move {
                    let outcome = router.open(attended).await;
                    router.peer.reporter.event(outcome.map_or_else(Event::OpenFailed, |()| Event::Opened));
                }));
            }
            Command::Send(post) => {
                let ticket = post.ticket;
                let exchange = Task::spawn(async move {
                    let last = Box::pin(router.send(&post)).await.unwrap_or_else(Step::Failed);
                    router.peer.reporter.step(ticket, last);
                });
                self.exchanges.retain(|(_, task)| !task.is_finished());
                self.exchanges.push((ticket, exchange));
            }
            Command::Abandon(ticket) => self.exchanges.retain(|(own, _)| *own != ticket),
            Command::Listen(_) if router.is_sse() => {}
            Command::Listen(stamp) => {
                self.listening = Some(Task::spawn(async move { streamable::listen(&router.peer, &stamp).await }));
            }
            Command::Reset => {
                self.listening = None;
                router.drop_stream();
            }
        }
    }

    pub(super) async fn close(self, stamp: Stamp) {
        let router = self.router.clone();
        drop(self);
        router.drop_stream();
        if stamp.session.is_some() {
            tokio::time::timeout(GOODBYE_LIMIT, streamable::end_session(&router.peer, &stamp)).await.ok();
        }
    }
}
