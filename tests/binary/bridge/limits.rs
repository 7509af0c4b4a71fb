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

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_flood_from_the_server_takes_little_memory_and_lets_a_cancellation_through() {
    let chunk = event(notification("flood", json!({}))).repeat(4000);
    let flood = move |_: &Exchange| {
        let chunks = futures_util::stream::repeat(Ok::<_, String>(chunk.clone()));
        with_header("content-type", "text/event-stream", axum::body::Body::from_stream(chunks).into_response())
    };
    let (home, server) = (Home::new(), odd_server(flood).await);
    let mut child =
        home.command(&["--url", &server.url()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    stdin.write_all(format!("{}\n{}\n", hello(json!({})), call(1, "odd", json!({}))).as_bytes()).await.unwrap();
    for _ in 0..30_000 {
        lines.next_line().await.unwrap().unwrap();
    }
    stdin
        .write_all(format!("{}\n", notification("notifications/cancelled", json!({"requestId": 1}))).as_bytes())
        .await
        .unwrap();
    until("cancellation", || server.seen("notifications/cancelled").pop()).await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap();
    let peak_kib: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 48 << 10, "{peak_kib} KiB");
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
