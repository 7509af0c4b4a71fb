//! The plain bridge.

mod command_line;
mod forwarding;
mod limits;
mod recovery;
mod remote;
mod shutdown;
mod transports;

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::*;

/// A host that has made its handshake through the bridge.
async fn connected(home: &Home, url: &str, flags: &[&str]) -> Host {
    let host = home.host(&[&["--url", url], flags].concat());
    host.handshake(json!({})).await;
    host
}

/// A server that answers the tool `odd` with `respond`.
async fn odd_server(respond: impl Fn(&Exchange) -> Response + Send + Sync + 'static) -> Server {
    Server::scripted(move |exchange, _| (exchange.tool() == "odd").then(|| respond(exchange))).await
}

/// The host's one reply to a call that the server meets with `respond`, after which the session still works.
async fn odd_reply(flags: &[&str], respond: impl Fn(&Exchange) -> Response + Send + Sync + 'static) -> Value {
    let (home, server) = (Home::new(), odd_server(respond).await);
    let host = connected(&home, &server.url(), flags).await;
    let reply = host.call("odd", json!({})).await;
    assert_echoes(&host).await;
    assert_eq!((host.replies(reply["id"].clone()).len(), server.calls("odd").len()), (1, 1));
    reply
}

async fn assert_echoes(host: &Host) {
    assert_eq!(said(&host.call("echo", json!({"say": "思维导图 🧠"})).await), "思维导图 🧠", "{}", host.stderr());
}

#[track_caller]
fn assert_our_error(reply: &Value, part: &str) {
    assert!(reply["error"]["code"] == -32000 && reply["error"]["message"].as_str().unwrap().contains(part), "{reply}");
}

/// An event stream that has these chunks and ends.
fn events(chunks: impl IntoIterator<Item = String>) -> Response {
    let (sender, response) = stream();
    chunks.into_iter().for_each(|chunk| sender.send(chunk).unwrap());
    response
}

/// An event stream that has this chunk and stays open until the client leaves.
fn held(first: String) -> Response {
    let (sender, response) = stream();
    sender.send(first).unwrap();
    tokio::spawn(async move { sender.closed().await });
    response
}

fn with_header(name: &'static str, value: &str, response: Response) -> Response {
    ([(name, value)], response).into_response()
}
