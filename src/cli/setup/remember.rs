//! Learning a server's catalogue at `install`, so that a host that starts before the server already has its tools.

use std::time::Duration;

use anyhow::Result;

use crate::cli::{PROGRAM, block_on, print};
use crate::link::{Client, List, remembered_greeting};
use crate::settings::{Settings, is_loopback, redacted};
use crate::transport::Failure;

const PATIENCE: Duration = Duration::from_secs(10);
/// A program may have to download itself first.
const PROGRAM_PATIENCE: Duration = Duration::from_secs(60);

/// The same server, for a person who is watching: one attempt, and a limit on silence.
pub fn impatient(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    settings.retries = 0;
    settings.timeout.get_or_insert(if settings.program.is_some() { PROGRAM_PATIENCE } else { PATIENCE });
    settings
}

pub fn remember(servers: &[Settings]) {
    for (at, server) in servers.iter().enumerate() {
        if servers[..at].contains(server) {
            continue;
        }
        let url = redacted(&server.url);
        let is_absent = |error: &anyhow::Error| error.downcast_ref().is_some_and(Failure::is_absence);
        print::line(match block_on(learn(impatient(server))) {
            Ok(1) => format!("Remembered the 1 tool of {url}."),
            Ok(count) => format!("Remembered the {count} tools of {url}."),
            Err(error) if !is_absent(&error) || !is_loopback(&server.url) => {
                format!("Could not list the server's tools: {error:#}. See `{PROGRAM} doctor`.")
            }
            Err(_) if remembered_greeting(server).is_some() => format!("{url} is down; its tools are remembered."),
            Err(_) => {
                let app = server.app_name();
                format!("Nothing answers at {url}. Open {app} before the host, this once, so that its tools are known.")
            }
        });
    }
}

/// Returns the number of tools. With `wait`, the link stores each list that passes through it.
async fn learn(mut settings: Settings) -> Result<usize> {
    settings.wait = true;
    let mut client = Client::connect_unattended(&settings).await?;
    let tools = client.list(List::Tools).await;
    for list in [List::Prompts, List::Resources, List::Templates] {
        if tools.is_ok() && list.is_offered_by(client.greeting()) {
            client.list(list).await.ok();
        }
    }
    client.close().await;
    Ok(tools?.len())
}
