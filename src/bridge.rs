//! The plain bridge: stdio on one side, one link on the other.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Notify;
use tracing::info;

use crate::link::{Link, Output, Role, Status};
use crate::settings::{Settings, redacted};
use crate::stdio;

#[derive(PartialEq, Eq)]
pub enum End {
    /// The host ended its input, or stopped us.
    Done,
    ServerNeverCame,
}

pub async fn run(settings: Settings) -> Result<End> {
    let (mut input, output) = stdio::open(settings.max_message);
    let gave_up = Arc::new(Notify::new());
    let link =
        Link::start(&settings, Role::Bridge, output.valve().clone(), sink(&settings, output.clone(), gave_up.clone()))?;

    let forward = async {
        while let Some(message) = input.next().await {
            link.send(message);
            link.intake().opened().await;
        }
        link.finish().await;
    };
    let serve = async {
        tokio::select! { biased; () = gave_up.notified() => End::ServerNeverCame, () = forward => End::Done }
    };
    let end = stdio::until_stopped(&output, serve).await;
    link.close().await;
    stdio::part(&output, end.is_none()).await;
    Ok(end.unwrap_or(End::Done))
}

fn sink(settings: &Settings, output: stdio::Output, gave_up: Arc<Notify>) -> impl FnMut(Output) + use<> {
    // A person who starts us by hand would otherwise see nothing happen.
    let mut url_to_announce = io::stdin().is_terminal().then(|| redacted(&settings.url));
    move |from_link| match from_link {
        Output::Message(message) => output.send(message),
        Output::Status(Status::GaveUp) => gave_up.notify_one(),
        Output::Status(Status::Connected) => {
            if let Some(url) = url_to_announce.take() {
                info!("connected to {url}; waiting for JSON-RPC on stdin (Ctrl+C to quit)");
            }
        }
        Output::Status(_) => {}
    }
}
