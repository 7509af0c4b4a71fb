//! Size limits and logs.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;

const ONE_MIB: &[&str] = &["--max-message", "1"];

fn huge(id: &Value) -> Value {
    json!({"result": text(&"x".repeat(2 << 20)), "jsonrpc": "2.0", "id": id})
}

#[tokio::test]
async fn a_reply_over_the_limit_fails_its_own_request() {
    assert_our_error(&odd_reply(ONE_MIB, |exchange| reply(200, huge(exchange.id()))).await, "1 MiB");
    assert_our_error(&odd_reply(ONE_MIB, |exchange| events([event(huge(exchange.id()))])).await, "1 MiB");
    assert_our_error(&odd_reply(ONE_MIB, |exchange| super::remote::gzipped(&huge(exchange.id()))).await, "1 MiB");
}

#[tokio::test]
async fn on_a_shared_stream_it_fails_no_other() {
    let (home, server) = (Home::new(), odd_server(|_| reply(202, "")).await);
    let host = connected(&home, &server.at("/sse"), ONE_MIB).await;
    host.send(format!("{}\n{}", call(1, "odd", json!({})), call(2, "odd", json!({}))));
    assert_echoes(&host).await;
    server.push(huge(&json!(2))).await;
    server.push(success(&json!(1), text("fine"))).await;
    assert_our_error(&host.reply(2).await, "1 MiB");
    assert_eq!(said(&host.reply(1).await), "fine");
}

#[tokio::test]
async fn a_request_over_the_limit_is_refused_under_its_id() {
    let (home, server) = (Home::new(), Server::plain().await);
    let host = connected(&home, &server.url(), ONE_MIB).await;
    host.send(
        json!({"method": "tools/call", "params": {"id": 9, "name": "x".repeat(2 << 20)}, "jsonrpc": "2.0", "id": 5}),
    );
    assert_our_error(&host.reply(5).await, "1 MiB");
    assert_echoes(&host).await;
}

#[tokio::test]
async fn text_from_a_server_cannot_forge_a_line_in_either_log() {
    let (home, server) = (Home::new(), Server::plain().await);
    let mut host = connected(&home, &server.url(), &["--log-level", "DEBUG", "--log-file", "logs/bridge.log"]).await;
    server.push(notification("a\nforged \u{1b}[2J\u{9b}", json!({"body": "private"}))).await;
    until("notification", || host.lines().get(1).cloned()).await;
    host.end_input();
    host.exit().await;
    let file = std::fs::read_dir(home.path("logs")).unwrap().next().unwrap().unwrap().path();
    for log in [host.stderr(), std::fs::read_to_string(file).unwrap()] {
        assert!(log.contains("a\\nforged") && log.contains("initialize 0 answered in"), "{log}");
        assert!(!log.contains(['\u{1b}', '\u{9b}']) && !log.contains("private"), "{log}");
    }
}

#[tokio::test]
async fn an_unread_stderr_stops_no_call_and_no_exit() {
    let (home, server) = (Home::new(), Server::plain().await);
    let mut command = home.command(&["--url", &server.url(), "--log-level", "trace"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let calls = (1..=400).map(|id| call(id, "echo", json!({"pad": "x".repeat(500)})));
    let input: String = std::iter::once(hello(json!({}))).chain(calls).map(|message| format!("{message}\n")).collect();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let (mut lines, mut count) = (BufReader::new(child.stdout.take().unwrap()).lines(), 0);
    while tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().is_some() {
        count += 1;
    }
    assert_eq!((count, child.wait().await.unwrap().code()), (401, Some(0)));
}
