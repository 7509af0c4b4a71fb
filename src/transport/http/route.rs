//! Which HTTP transport the server speaks: a guess from the path, corrected until the first success.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use url::Url;

use super::peer::Peer;
use super::sse::{self, Progress, Stream};
use super::{body, client, streamable};
use crate::settings::{Protocol, TransportChoice};
use crate::transport::oauth::Unattended;
use crate::transport::{Class, Event, Failure, Post, Step};

/// How long a guess of HTTP+SSE gets for the head of its GET, and again for the `endpoint` event.
const GUESS_PATIENCE: Duration = Duration::from_secs(1);
/// How long the `endpoint` event may take when there is no other way left.
const ENDPOINT_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Streamable,
    Sse,
    Unsure { sse_first: bool },
}

struct State {
    route: Route,
    stream: Option<Stream>,
}

pub struct Router {
    pub peer: Arc<Peer>,
    state: Mutex<State>,
}

impl Router {
    pub fn new(peer: Peer) -> Self {
        let route = match (peer.settings.transport, peer.settings.protocol) {
            (TransportChoice::Sse, _) => Route::Sse,
            (TransportChoice::Http, _) | (_, Protocol::Modern) => Route::Streamable,
            _ => Route::Unsure { sse_first: !peer.settings.url.path().trim_end_matches('/').ends_with("/mcp") },
        };
        Self { peer: Arc::new(peer), state: Mutex::new(State { route, stream: None }) }
    }

    pub fn is_sse(&self) -> bool {
        self.route() == Route::Sse
    }

    pub fn drop_stream(&self) {
        self.state().stream = None;
    }

    pub async fn open(&self, attended: bool) -> Result<(), Failure> {
        if let Some(authorizer) = &self.peer.authorizer {
            let signed_in =
                authorizer.authorize(attended, |task| self.peer.reporter.event(Event::SigningIn(task))).await;
            signed_in.map_err(|error| {
                let class = if error.is::<Unattended>() { Class::NeedsPerson } else { Class::Refused };
                Failure { status: Some(401), ..Failure::new(class, format!("{error:#}")) }
            })?;
        }
        match self.route() {
            Route::Sse => self.endpoint(self.stream()).await.map(drop),
            Route::Unsure { sse_first: true } => self.try_sse().await,
            _ => self.knock().await,
        }
    }

    pub async fn send(&self, post: &Post) -> Result<Step, Failure> {
        let route = self.route();
        if route == Route::Sse {
            let gone = || self.peer.failure(Class::Unreachable, "has closed its event stream");
            let Some(Progress::Ready(endpoint)) = self.progress() else { return Err(gone()) };
            return sse::send(&self.peer, &endpoint, post).await;
        }
        let failure = match streamable::send(&self.peer, post).await {
            // A web page is no sign of Streamable HTTP.
            Ok((_, response)) if route != Route::Streamable && body::content_type(&response) == "text/html" => {
                self.peer.failure(Class::Unusable, format_args!("answered HTTP {} with a web page", response.status()))
            }
            Ok((exchange, response)) => {
                self.settle(Route::Streamable);
                return exchange.relay(response).await;
            }
            Err(failure) => failure,
        };
        Box::pin(self.reroute(post, route, failure)).await
    }

    /// A POST to the server's URL has failed. If that shows Streamable HTTP to be wrong, tries the other.
    async fn reroute(&self, post: &Post, route: Route, failure: Failure) -> Result<Step, Failure> {
        // A guard in front of either transport may word its 401 as a JSON-RPC error.
        if failure.reply.is_some() && failure.status != Some(401) {
            self.settle(Route::Streamable);
            return Err(failure);
        }
        let wrong_place =
            matches!((failure.class, failure.status), (Class::Refused, Some(400 | 404 | 405)) | (Class::Unusable, _));
        let Route::Unsure { sse_first } = route else {
            return Err(if wrong_place { failure.reclassed(Class::Unusable) } else { failure });
        };
        let earlier = match self.progress() {
            Some(Progress::Failed(earlier)) if sse_first => Some(earlier),
            _ => None,
        };
        match earlier {
            Some(earlier) if wrong_place => Err(earlier.reclassed(Class::Unusable)),
            Some(earlier) if failure.status.is_some() => {
                Err(Failure { cause: format!("{} to POST (to GET: {})", failure.cause, earlier.cause), ..failure })
            }
            // HTTP+SSE would refuse it too, only later.
            None if wrong_place && !post.message.is("server/discover") => match self.endpoint(self.stream()).await {
                Ok(endpoint) => sse::send(&self.peer, &endpoint, post).await,
                Err(second) if matches!(second.class, Class::Unauthorized | Class::Unusable | Class::Throttled(_)) => {
                    Err(second)
                }
                Err(second) => Err(if sse_first { second } else { failure }.reclassed(Class::Unusable)),
            },
            _ => Err(failure),
        }
    }

    /// Tests the guess of HTTP+SSE. Unless that proves right, the first message tries Streamable HTTP.
    async fn try_sse(&self) -> Result<(), Failure> {
        let mut progress = self.stream();
        timeout(GUESS_PATIENCE, progress.wait_for(|now| !matches!(now, Progress::Asked))).await.ok();
        timeout(GUESS_PATIENCE, progress.wait_for(|now| !matches!(now, Progress::Began))).await.ok();
        let reached = progress.borrow().clone();
        match reached {
            Progress::Asked => self.knock().await,
            Progress::Ready(_) => self.endpoint(progress).await.map(drop),
            Progress::Failed(failure)
                if matches!(
                    failure.class,
                    Class::Unreachable | Class::Unauthorized | Class::Unusable | Class::Throttled(_)
                ) =>
            {
                Err(failure)
            }
            Progress::Began | Progress::Failed(_) => Ok(()),
        }
    }

    async fn knock(&self) -> Result<(), Failure> {
        let began = Instant::now();
        client::knock(&self.peer.settings).await?;
        self.peer.stalls.connected_in(began.elapsed());
        Ok(())
    }

    /// Waits for the stream's `endpoint` event, which settles on HTTP+SSE.
    async fn endpoint(&self, mut progress: watch::Receiver<Progress>) -> Result<Url, Failure> {
        let limit = self.peer.settings.timeout.unwrap_or(ENDPOINT_LIMIT).min(ENDPOINT_LIMIT);
        let is_final = |now: &Progress| matches!(now, Progress::Ready(_) | Progress::Failed(_));
        timeout(limit, progress.wait_for(is_final)).await.ok();
        let reached = progress.borrow().clone();
        match reached {
            Progress::Ready(endpoint) => {
                self.settle(Route::Sse);
                Ok(endpoint)
            }
            Progress::Failed(failure) => Err(failure),
            Progress::Asked | Progress::Began => {
                self.drop_stream();
                Err(self.peer.failure(Class::Refused, format_args!("sent no endpoint event within {limit:?}")))
            }
        }
    }

    /// The HTTP+SSE stream, opened anew unless it is still alive.
    fn stream(&self) -> watch::Receiver<Progress> {
        let mut state = self.state();
        state.stream.take_if(|stream| matches!(*stream.progress.borrow(), Progress::Failed(_)));
        state.stream.get_or_insert_with(|| Stream::open(self.peer.clone())).progress.clone()
    }

    fn progress(&self) -> Option<Progress> {
        self.state().stream.as_ref().map(|stream| stream.progress.borrow().clone())
    }

    fn settle(&self, route: Route) {
        let mut state = self.state();
        if let Route::Unsure { .. } = state.route {
            state.route = route;
            state.stream.take_if(|_| route == Route::Streamable);
        }
    }

    fn route(&self) -> Route {
        self.state().route
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
