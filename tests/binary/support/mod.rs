//! What the tests share: a scratch home, a host that drives the binary, and a scripted server.

mod home;
mod host;
mod server;

use std::time::Duration;

pub use home::{BINARY, Home, Ran};
pub use host::{Host, call, hello, notification, request, said};
pub use server::{Exchange, Server, event, failure, free_port, reply, stream, success, text};

/// How long a test waits for something that must happen. It is not a measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until `look` finds something.
pub async fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match look() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(3)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("no {what}"))
}
