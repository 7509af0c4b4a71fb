//! The plain bridge: stdio on one side, one link on the other.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tracing::info;

use crate::link::{Link, Output, Role, Status};
use crate::settings::{Settings, redacted};
use crate::stdio;

/// When we give up at once, the first request may still be on its way. It gets its error too.
const LAST_CALL: Duration = Duration::from_millis(100);

#[derive(PartialEq, Eq)]
pub enum End {
    /// The host ended its input, or stopped us.
    Done,
    ServerNeverCame,
}

pub async fn run(settings: Settings) -> Result<End> {
    let (mut input, output) = stdio::open(settings.max_message);
    let (give_up, mut gave_up) = watch::channel(false);
    let link = Link::start(&settings, Role::Bridge, output.valve().clone(), sink(&settings, output.clone(), give_up))?;

    let forward = async {
        while let Some(message) = input.next().await {
            link.send(message);
            link.intake().opened().await;
        }
        link.finish().await;
    };
    let last_call = async {
        gave_up.changed().await.ok();
        tokio::time::sleep(LAST_CALL).await;
    };
    let serve = async {
        tokio::select! { biased; () = forward => {}, () = last_call => {} }
    };
    let was_stopped = stdio::until_stopped(&output, serve).await.is_none();
    link.close().await;
    stdio::part(&output, was_stopped).await;
    Ok(if *gave_up.borrow() { End::ServerNeverCame } else { End::Done })
}

fn sink(settings: &Settings, output: stdio::Output, give_up: watch::Sender<bool>) -> impl FnMut(Output) + use<> {
    // A person who starts us by hand would otherwise see nothing happen.
    let mut url_to_announce = io::stdin().is_terminal().then(|| redacted(&settings.url));
    move |from_link| match from_link {
        Output::Message(message) => output.send(message),
        Output::Status(Status::GaveUp) => drop(give_up.send_replace(true)),
        Output::Status(Status::Connected) => {
            if let Some(url) = url_to_announce.take() {
                info!("connected to {url}; waiting for JSON-RPC on stdin (Ctrl+C to quit)");
            }
        }
        Output::Status(_) => {}
    }
}
